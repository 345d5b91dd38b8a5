/* The named ops, written as text and run on the evaluator. Expected values are worked by hand. */
#include "support/graph_text.h"

#include <math.h>
#include <string.h>

#include "eval/eval.h"
#include "graph/parse.h"
#include "graph/verify.h"
#include "ops/named.h"
#include "ops/pointwise.h"
#include "transform/transform.h"

static frit_graph *build(frit_arena *arena, const char *text) {
    frit_graph *graph = graph_empty(arena);
    const char *whole = frit_format(arena, "frit 1\n%s\noutput %%y\n", text);
    frit_parse_graph(graph, "t.frit", (frit_bytes){whole, strlen(whole)}, frit_build_named);
    frit_graph_verify(graph);
    return graph;
}

/* `op` over literals, which are separated by semicolons, and with `attributes`. */
static const char *call_text(frit_arena *arena, const char *op, const char *literals,
                             const char *attributes) {
    frit_text text = {.arena = arena};
    int count = 0;
    for (const char *at = literals; *at; count++) {
        int length = (int)strcspn(at, ";");
        frit_text_print(&text, "%%%d = literal %.*s\n", count, length, at);
        at += length + (at[length] == ';');
    }
    frit_text_print(&text, "%%y%s = %s", strcmp(op, "frexp") == 0 ? ", %exponent" : "", op);
    for (int i = 0; i < count; i++) frit_text_print(&text, "%s %%%d", i ? "," : "", i);
    frit_text_print(&text, " %s", attributes);
    return frit_text_string(&text);
}

static frit_tensor evaluate(frit_arena *arena, const char *text) {
    frit_tensor result;
    frit_evaluate(&(frit_evaluation){.arena = arena}, build(arena, text), NULL, &result);
    return result;
}

/* Floats are written to 7 digits, and may be off by one in the last two. Zeros keep their signs. */
static bool agrees(frit_dtype dtype, frit_number got, frit_number wanted) {
    if (!frit_dtype_is(dtype, FRIT_FLOATS)) return got.integer == wanted.integer;
    if (isnan(wanted.real)) return isnan(got.real);
    if (isinf(wanted.real)) return got.real == wanted.real;
    return !signbit(got.real) == !signbit(wanted.real) &&
           fabs(got.real - wanted.real) <= 1e-6 * fabs(wanted.real);
}

static void assert_gives(frit_arena *arena, const char *text, const char *literal) {
    frit_tensor got = evaluate(arena, text);
    frit_tensor wanted = evaluate(arena, frit_format(arena, "%%y = literal %s", literal));
    assert_string_equal(frit_tensor_type_text(arena, &got), frit_tensor_type_text(arena, &wanted));
    for (int64_t i = 0; i < frit_element_count(got.rank, got.shape); i++) {
        frit_number number = frit_number_load(got.dtype, got.data, i);
        if (!agrees(got.dtype, number, frit_number_load(got.dtype, wanted.data, i)))
            fail_msg("%s\nelement %d is %.9g, and should be as in %s", text, (int)i,
                     frit_dtype_is(got.dtype, FRIT_FLOATS) ? number.real : (double)number.integer,
                     literal);
    }
}

typedef struct example {
    const char *op, *literals, *attributes, *result;
} example;

#define MATRIX "f32[2,3] [1,2,3,4,5,6]"
#define IMAGE "f32[1,1,3,3] [1,2,3,4,5,6,7,8,9]"
#define ROW "f32[1,1,5] [1,2,3,4,5]"

/* clang-format off */
static const example examples[] = {
    {"add", "f32[2,1] [10,20]; f32[3] [1,2,3]", "", "f32[2,3] [11,12,13,21,22,23]"},
    {"add", "u8[1] [200]; i8[1] [100]", "", "i16[1] [300]"},
    {"add", "f32[0,1] []; f32[2] [1,2]", "", "f32[0,2] []"},
    {"mul", "i32[2] [1,2]; f32[] 0.5", "", "f64[2] [0.5,1]"},
    {"div", "i8[2] [1,-7]; i8[] 2", "", "f64[2] [0.5,-3.5]"},
    {"sqrt", "i16[1] [9]", "", "f32[1] [3]"},
    {"floor", "i32[1] [-3]", "", "i32[1] [-3]"},
    {"where", "bool[2,1] [1,0]; i8[2] [1,2]; f32[] 9", "", "f32[2,2] [1,2,9,9]"},
    {"less", "i64[3] [-1,9007199254740992,5]; u64[3] [0,9007199254740993,5]", "", "bool[3] [1,1,0]"},
    {"less_equal", "u64[2] [0,5]; i8[2] [-1,5]", "", "bool[2] [0,1]"},
    {"equal", "i64[1] [-1]; u64[1] [18446744073709551615]", "", "bool[1] [0]"},
    {"not_equal", "u64[1] [18446744073709551615]; i64[1] [-1]", "", "bool[1] [1]"},
    {"greater", "f32[3] [1,2,nan]; f32[] 1", "", "bool[3] [0,1,0]"},
    {"greater_equal", "f32[3] [1,0,nan]; f32[] 1", "", "bool[3] [1,0,0]"},
    {"is_nan", "f32[3] [nan,inf,0]", "", "bool[3] [1,0,0]"},
    {"is_inf", "f32[4] [nan,inf,-inf,3e38]", "", "bool[4] [0,1,1,0]"},
    {"is_inf", "i64[1] [9223372036854775807]", "", "bool[1] [0]"},
    {"div_floor", "i32[6] [7,-7,7,-7,-6,-5]; i32[6] [2,2,-2,-2,2,0]", "", "i32[6] [3,-4,-4,3,-3,0]"},
    {"div_floor", "u8[1] [255]; u8[1] [2]", "", "u8[1] [127]"},
    {"div_floor", "f64[6] [1,-1,0,-1,1,-1]; f64[6] [0.1,0.1,-2,0,inf,inf]", "", "f64[6] [9,-10,-0,-inf,0,-1]"},
    {"rem_floor", "i32[6] [7,-7,7,-7,-6,-5]; i32[6] [3,3,-3,-3,3,0]", "", "i32[6] [1,2,-2,-1,0,-5]"},
    {"rem_floor", "f32[6] [5.5,-5.5,4,-4,1,-1]; f32[6] [2,2,-2,2,0,inf]", "", "f32[6] [1.5,0.5,-0,0,nan,inf]"},
    {"reciprocal", "f32[3] [4,-0,inf]", "", "f32[3] [0.25,-inf,0]"},
    {"real", "c64[2] [1-2j,3j]", "", "f32[2] [1,0]"},
    {"conj", "c64[2] [1-2j,3]", "", "c64[2] [1+2j,3-0j]"},
    {"clamp", "f32[4] [-2,0.5,7,nan]; f32[] 0; f32[] 6", "", "f32[4] [0,0.5,6,nan]"},
    {"clone", "i8[2] [1,2]", "", "i8[2] [1,2]"},
    {"update_aliases", "i8[2] [1,2]", "", "i8[2] [1,2]"},
    {"item", "i8[1,1] [7]", "", "i8[] 7"},
    {"trunc", "f32[3] [1.7,-0.7,-2.5]", "", "f32[3] [1,-0,-2]"},
    {"round_away", "f32[3] [0.5,-2.5,-0.4]", "", "f32[3] [1,-3,-0]"},
    {"sign", "f32[3] [-4,-0,nan]", "nan_to_zero=true", "f32[3] [-1,0,0]"},
    {"sign", "bool[2] [true,false]", "", "bool[2] [true,false]"},
    {"signbit", "i8[2] [-1,0]", "", "bool[2] [true,false]"},
    {"is_finite", "f32[3] [1,inf,nan]", "", "bool[3] [true,false,false]"},
    {"copysign", "i8[2] [3,-4]; f32[] -0", "", "f32[2] [-3,-4]"},
    {"nextafter", "f32[2] [0,2]; f32[] 2", "", "f32[2] [1e-45,2]"},
    {"frexp", "f32[2] [-6,0]", "", "f32[2] [-0.75,0]"},
    {"square", "i8[2] [-3,16]", "", "i8[2] [9,0]"},
    {"rsqrt", "i8[2] [4,0]", "", "f32[2] [0.5,inf]"},
    {"logaddexp", "f32[3] [0,1000,-inf]; f32[] 0", "", "f32[3] [0.6931472,1000,0]"},
    {"lerp", "u8[2] [4,0]; u8[] 2; f32[] 0.25", "", "f32[2] [3.5,0.5]"},
    {"convert_checked", "f32[2] [-128.5,127.5]", "dtype=i8", "i8[2] [-128,127]"},
    {"erfinv", "f32[1] [0.5]", "", "f32[1] [0.4769363]"},
    {"erfcinv", "f32[1] [1.5]", "", "f32[1] [-0.4769363]"},
    {"ndtri", "f64[1] [0.975]", "", "f64[1] [1.959964]"},
    {"digamma", "i8[2] [1,2]", "", "f32[2] [-0.5772157,0.4227843]"},
    {"zeta", "f32[] 2; f32[2] [1,0.5]", "", "f32[2] [1.644934,4.934802]"},
    {"relu", "f32[3] [-1,2,nan]", "", "f32[3] [0,2,nan]"},
    {"sigmoid", "f32[4] [0,1,-200,200]", "", "f32[4] [0.5,0.7310586,0,1]"},
    {"gelu", "f64[3] [1,-1,30]", "", "f64[3] [0.8413447,-0.1586553,30]"},
    {"gelu_tanh", "f64[3] [1,-1,30]", "", "f64[3] [0.8411920,-0.1588080,30]"},

    {"iota", "", "shape=[2,2] axis=-1", "i64[2,2] [0,1,0,1]"},
    {"reshape", MATRIX, "shape=[-1,2]", "f32[3,2] [1,2,3,4,5,6]"},
    {"transpose", MATRIX, "", "f32[3,2] [1,4,2,5,3,6]"},
    {"transpose", MATRIX, "axes=[-1,0]", "f32[3,2] [1,4,2,5,3,6]"},
    {"broadcast", "i8[2] [1,2]", "shape=[2,2]", "i8[2,2] [1,2,1,2]"},
    {"broadcast", "i8[2] [1,2]", "shape=[2,2] axes=[-2]", "i8[2,2] [1,1,2,2]"},
    {"slice", MATRIX, "shape=[1,2]", "f32[1,2] [1,2]"},
    {"unfold", "i8[3] [1,2,3]", "axis=-1 window=[2]", "i8[2,2] [1,2,2,3]"},
    {"pad", "i8[1] [7]", "low=[2]", "i8[3] [0,0,7]"},
    {"pad", "f32[1] [7]; i64[] 3", "high=[1]", "f32[2] [7,3]"},
    {"concat", "i8[1,1] [1]; f32[1,2] [2,3]", "axis=-1", "f32[1,3] [1,2,3]"},
    {"take", MATRIX "; i32[] -1", "axis=-1", "f32[2] [3,6]"},
    {"squeeze", "i8[1,2,1] [1,2]", "", "i8[2] [1,2]"},
    {"squeeze", "i8[1,2,1] [1,2]", "axis=-1", "i8[1,2] [1,2]"},
    {"unsqueeze", "i8[2] [1,2]", "axes=[-1,0]", "i8[1,2,1] [1,2]"},
    {"expand", "i8[2,1] [1,2]", "shape=[1,1,2]", "i8[1,2,2] [1,1,2,2]"},
    {"split", MATRIX, "sizes=[3] axis=-1", MATRIX},

    {"reduce_sum", MATRIX, "axes=[-1,0]", "f32[] 21"},
    {"sum", MATRIX, "axis=0 keep_axes=true", "f32[1,3] [5,7,9]"},
    {"sum", "u8[2] [200,100]", "", "u64[] 300"},
    {"sum", "bool[3] [1,0,1]", "", "i64[] 2"},
    {"prod", "i8[2] [100,-100]", "", "i64[] -10000"},
    {"max", MATRIX, "axes=[1]", "f32[2] [3,6]"},
    {"min", MATRIX, "keep_axes=true", "f32[1,1] [1]"},
    {"mean", MATRIX, "axes=[-1] keep_axes=true", "f32[2,1] [2,5]"},
    {"mean", "u8[2] [255,254]", "", "f64[] 254.5"},

    {"softmax", "f32[2,2] [1000,1000,0,-inf]", "", "f32[2,2] [0.5,0.5,1,0]"},
    {"softmax", "f32[2,2] [0,5,1,5]", "axis=0", "f32[2,2] [0.2689414,0.5,0.7310586,0.5]"},
    {"log_softmax", "f32[3] [0,0,-1000]", "", "f32[3] [-0.6931472,-0.6931472,-1000.693]"},
    {"log_softmax", "f32[2] [20,0]", "", "f32[2] [-2.061154e-9,-20]"},
    {"logsumexp", "f32[4,2] [1000,1000,0,-20,-inf,-inf,inf,inf]", "axis=1", "f32[4] [1000.693,2.061154e-9,-inf,inf]"},
    {"cross_entropy", "f32[2,2] [0,1,5,5];i64[2] [0,-100]", "bounds=drop", "f32[2] [1.313262,0]"},
    {"layer_norm", "f32[2] [9997,10003]", "epsilon=16", "f32[2] [-0.6,0.6]"},
    {"layer_norm", "f32[2,2] [1,3,8,2]; f32[2] [2,3]; f32[] 10", "epsilon=0", "f32[2,2] [8,13,12,7]"},
    {"rms_norm", "f32[2] [1,7]; f32[] 10", "epsilon=0", "f32[2] [2,14]"},
    {"batch_norm", "f32[1,2,2] [1,3,5,9]; f32[2] [2,3]; f32[2] [10,20]; f32[2] [1,5]; f32[2] [3,15]",
     "epsilon=1", "f32[1,2,2] [10,12,20,23]"},

    {"dot", MATRIX "; i8[3] [1,0,-1]", "left_sum=[-1] right_sum=[0]", "f32[2] [-2,-2]"},
    {"einsum", MATRIX "; i8[3] [1,0,-1]", "equation=\"ij,j->ii\"", "f32[2,2] [-2,0,0,-2]"},
    {"matmul", MATRIX "; f32[3,1] [1,1,1]", "", "f32[2,1] [6,15]"},
    {"matmul", "f32[2] [1,2]; f32[2] [3,4]", "", "f32[] 11"},
    {"matmul", "f32[2] [1,10]; f32[2,2,1] [1,2,3,4]", "", "f32[2,1] [21,43]"},
    {"matmul", "f32[1,2] [1,10]; f32[2,2,1] [1,2,3,4]", "", "f32[2,1,1] [21,43]"},
    {"matmul", "i32[2,1,1,1] [1,2]; i32[2,1,1] [3,5]", "", "i32[2,2,1,1] [3,5,6,10]"},
    {"conv", IMAGE "; f32[1,1,2,2] [1,0,0,10]; f32[1] [100]", "", "f32[1,1,2,2] [151,162,184,195]"},
    {"conv", ROW "; f32[1,1,2] [1,10]", "steps=[2] dilations=[2] low=[1] high=[1]", "f32[1,1,3] [20,42,4]"},
    {"conv", "f32[1,2,2] [1,2,3,4]; f32[4,1,1] [1,10,100,1000]", "groups=2",
     "f32[1,4,2] [1,2,10,20,300,400,3000,4000]"},
    {"max_pool", IMAGE, "window=[2,2]", "f32[1,1,2,2] [5,6,8,9]"},
    {"max_pool", "i8[1,1,2] [-5,-7]", "window=[2] low=[1] high=[1]", "i8[1,1,3] [-5,-5,-7]"},
    {"max_pool", ROW, "window=[2] steps=[2] round_up=true", "f32[1,1,3] [2,4,5]"},
    {"max_pool", ROW, "window=[2] steps=[2] low=[1] high=[1] round_up=true", "f32[1,1,3] [1,3,5]"},
    {"average_pool", ROW, "window=[3] steps=[2] low=[1] high=[1]", "f32[1,1,3] [1.5,3,4.5]"},
    {"average_pool", ROW, "window=[4] steps=[2] low=[1] high=[1] round_up=true count_padding=true",
     "f32[1,1,3] [1.5,3.5,3]"},

    {"zeros", "", "shape=[2] dtype=i8", "i8[2] [0,0]"},
    {"ones", "", "shape=[2]", "f32[2] [1,1]"},
    {"full", "i32[] 7", "shape=[2] dtype=f64", "f64[2] [7,7]"},
    {"arange", "", "start=7 stop=0 step=-3", "i64[3] [7,4,1]"},
    {"flip", MATRIX, "axis=1", "f32[2,3] [3,2,1,6,5,4]"},
    {"swap_axes", MATRIX, "axes=[0,-1]", "f32[3,2] [1,4,2,5,3,6]"},
    {"reshape_column_major", MATRIX, "shape=[3,2]", "f32[3,2] [1,5,4,3,2,6]"},
    {"tile", "i8[2] [1,2]", "repeats=[2]", "i8[4] [1,2,1,2]"},
    {"repeat", "i8[2] [1,2]", "repeats=[2] axis=0", "i8[4] [1,1,2,2]"},
    {"pad", "i8[3] [1,2,3]", "low=[-1] high=[1] interior=[1]", "i8[5] [0,2,0,3,0]"},
    {"pad_to_match", "i8[1] [5];f32[3] [1,2,3]", "", "i8[3] [5,0,0]"},
    {"slice_assign", "i8[4] [1,2,3,4];i8[2] [8,9]", "starts=[3] steps=[-2]", "i8[4] [1,9,3,8]"},
    {"diagonal", MATRIX, "offset=1", "f32[2] [2,6]"},
    {"embed_diagonal", "i8[1] [5]", "offset=-1", "i8[2,2] [0,0,5,0]"},
    {"tril", MATRIX, "", "f32[2,3] [1,0,0,4,5,0]"},
    {"triu", MATRIX, "k=1", "f32[2,3] [0,2,3,0,0,6]"},
    {"gather_elements", MATRIX ";i64[1,2] [2,3]", "axis=1 bounds=drop", "f32[1,2] [3,0]"},
    {"take_along_axis", MATRIX ";i64[1,1] [-1]", "", "f32[2,1] [3,6]"},
    {"scatter_elements", MATRIX ";i32[1,2] [1,1];f32[] 2", "axis=1 combine=mul", "f32[2,3] [1,8,3,4,5,6]"},
    {"index", MATRIX ";i64[2] [0,1];i64[] 7", "bounds=clamp", "f32[2] [3,6]"},
    {"index_put", MATRIX ";f32[] 9;i64[1] [1]", "axis=1", "f32[2,3] [1,9,3,4,9,6]"},
    {"gather_windows", MATRIX ";i64[2,2] [0,1,1,5]", "window=[1,2] bounds=clamp", "f32[2,1,2] [2,3,5,6]"},
    {"scatter_windows", "i8[3] [1,2,3];i64[2,1] [0,2];i8[2,2] [5,5,7,7]", "combine=add bounds=drop", "i8[3] [6,7,3]"},
    {"dynamic_slice", MATRIX ";i32[2] [1,1]", "shape=[1,2]", "f32[1,2] [5,6]"},
    {"dynamic_update_slice", "i8[3] [1,2,3];i8[2] [8,9];i64[1] [5]", "bounds=clamp", "i8[3] [1,8,9]"},
    {"argmax", "f32[4] [1,nan,inf,nan]", "", "i64[] 1"},
    {"argmin", "i8[2,2] [3,2,1,1]", "", "i64[] 2"},
    {"var", MATRIX, "axis=1 correction=1", "f32[2] [1,1]"},
    {"std", "i8[2] [1,5]", "", "f64[] 2"},
    {"cumulative_sum", "i8[2] [100,100]", "include_initial=true", "i64[3] [0,100,200]"},
    {"cumulative_prod", MATRIX, "", "f32[2,3] [1,2,6,4,20,120]"},
    {"cumulative_max", "f32[4] [2,1,nan,3]", "", "f32[4] [2,2,nan,nan]"},
    {"cumulative_min", "i8[3] [2,3,1]", "", "i8[3] [2,2,1]"},
    {"sort", "f32[4] [nan,0,-0,-1]", "", "f32[4] [-1,0,-0,nan]"},
    {"embedding", MATRIX ";i64[1] [1]", "", "f32[1,3] [4,5,6]"},
    {"embedding_backward", "f32[3,1] [1,2,4];i64[3] [1,0,1]", "shape=[3,1] padding_index=0 scale_by_frequency=true", "f32[3,1] [0,2.5,0]"},
    {"linear", "f32[3] [1,0,1];" MATRIX ";f32[2] [10,20]", "", "f32[2] [14,30]"},
    {"cross", "i32[3] [1,2,3];i32[3] [4,5,6]", "", "i32[3] [-3,6,-3]"},
    {"conv_transpose", "f32[1,1,2] [1,10];f32[1,1,3] [1,2,3]", "steps=[2]", "f32[1,1,5] [1,2,13,20,30]"},
    {"grid_sample", ROW ";f32[1,2,1] [0.25,1.25]", "align_corners=true", "f32[1,1,2] [3.5,2.5]"},
    /* Random123's known answer: 6627e8d5 e169c58d bc57ac4c 9b00dbd8. */
    {"philox", "u32[4] [0,0,0,0];u32[2] [0,0]", "", "u32[4] [1713891541,3781805453,3159862348,2600524760]"},

    {"quantize", "f32[3] [1,-5,99];f32[] 2", "dtype=i4", "i4[3] [0,-2,7]"},
    {"dequantize", "i4[3] [1,-2,7];f32[2] [2,0.5]", "block=[2]", "f32[3] [2,-4,3.5]"},
    {"calibrate", "f32[3] [7,-14,0]", "dtype=i4 symmetric=true block=[2]", "f32[2] [2,0.1]"},
    {"pack_words", "i4[3] [1,-1,2]", "", "u32[1] [753]"},
    {"unpack_words", "u32[1] [753]", "dtype=i4 length=3", "i4[3] [1,-1,2]"},
};

/* Ops with two results. The draws all follow from that block of Philox, whose halves are, as
 * fractions, 0.3990465 and 0.7357128. */
#define SEED_ZERO "u64[2] [0,0]"
static const struct {
    example first;
    const char *second;
} pairs[] = {
    {{"var_mean", "f32[2] [1,5]", "", "f32[] 4"}, "f32[] 3"},
    {{"top_k", "i8[4] [1,7,3,7]", "k=3", "i8[3] [7,7,3]"}, "i64[3] [1,3,2]"},
    {{"random_bits", SEED_ZERO, "shape=[] dtype=u8", "u8[] 102"}, "u64[2] [0,1]"},
    {{"random_uniform", SEED_ZERO, "shape=[]", "f32[] 0.3990465"}, "u64[2] [0,1]"},
    {{"random_normal", SEED_ZERO, "shape=[] dtype=f64", "f64[] -0.121518"}, "u64[2] [0,1]"},
    {{"random_bernoulli", SEED_ZERO ";f32[] 0.4", "", "bool[] true"}, "u64[2] [0,1]"},
    {{"dropout", SEED_ZERO ";f32[] 3;f32[] 0.25", "", "f32[] 4"}, "u64[2] [0,1]"},
    {{"random_integers", SEED_ZERO ";i8[] -50;i8[] 50", "shape=[]", "i64[] -11"}, "u64[2] [0,1]"},
    {{"random_multinomial", SEED_ZERO ";f32[4] [3,0,1,6]", "replacement=true", "i64[1] [2]"}, "u64[2] [0,1]"},
};
/* clang-format on */

GRAPH_TEST(test_examples_with_two_results) {
    for (int i = 0; i < FRIT_COUNT(pairs); i++) {
        const example *e = &pairs[i].first;
        const char *text = call_text(arena, e->op, e->literals, e->attributes);
        const char *call = strstr(text, "%y =");
        int before = (int)(call - text);
        assert_gives(arena, frit_format(arena, "%.*s%%y, %%z%s", before, text, call + 2),
                     e->result);
        assert_gives(arena, frit_format(arena, "%.*s%%z, %s", before, text, call), pairs[i].second);
    }
}

GRAPH_TEST(test_examples) {
    for (const example *e = examples; e < examples + FRIT_COUNT(examples); e++)
        assert_gives(arena, call_text(arena, e->op, e->literals, e->attributes), e->result);
}

static void test_every_composition_has_an_example(void **state) {
    (void)state;
    for (int index = FRIT_OP_COUNT; index < frit_named_op_count(); index++) {
        frit_op_description op = frit_named_op(index);
        /* These need a context, and have test_effects.c and test_selections.py. */
        bool found = strcmp(op.name, "copy") == 0 || strcmp(op.name, "dynamic_truncate") == 0 ||
                     strcmp(op.name, "nonzero") == 0 || strcmp(op.name, "compress") == 0;
        for (int i = 0; i < FRIT_COUNT(examples); i++)
            found |= strcmp(examples[i].op, op.name) == 0;
        for (int i = 0; i < FRIT_COUNT(pairs); i++)
            found |= strcmp(pairs[i].first.op, op.name) == 0;
        if (!found) fail_msg("%s has no example", op.name);
        assert_int_equal(frit_primitive_named(op.name), FRIT_OP_COUNT);
    }
}

GRAPH_TEST(test_split_has_a_result_for_each_size) {
    assert_gives(arena, "%x = literal " MATRIX "\n%a, %y, %c = split %x sizes=[1,2,0] axis=1",
                 "f32[2,2] [2,3,5,6]");
}

/* NumPy's promote_types, with f32 in place of its float16. */
static void test_promotion(void **state) {
    (void)state;
    static const frit_dtype cases[][3] = {
        {FRIT_BOOL, FRIT_U8, FRIT_U8},  {FRIT_I8, FRIT_I32, FRIT_I32},
        {FRIT_U8, FRIT_I8, FRIT_I16},   {FRIT_U8, FRIT_I32, FRIT_I32},
        {FRIT_U32, FRIT_I8, FRIT_I64},  {FRIT_U64, FRIT_I8, FRIT_F64},
        {FRIT_U16, FRIT_U64, FRIT_U64}, {FRIT_U16, FRIT_F32, FRIT_F32},
        {FRIT_I32, FRIT_F32, FRIT_F64}, {FRIT_I64, FRIT_F32, FRIT_F64},
        {FRIT_I8, FRIT_F64, FRIT_F64},  {FRIT_F32, FRIT_F64, FRIT_F64}};
    for (int i = 0; i < FRIT_COUNT(cases); i++) {
        assert_int_equal(frit_dtype_promote(cases[i][0], cases[i][1]), cases[i][2]);
        assert_int_equal(frit_dtype_promote(cases[i][1], cases[i][0]), cases[i][2]);
    }
}

static void assert_type(frit_arena *arena, const char *text, const char *type) {
    assert_string_equal(frit_type_text(arena, build(arena, text)->outputs.items[0].value->type),
                        type);
}

GRAPH_TEST(test_symbolic_types) {
    assert_type(arena, "%a = input f32[n,1]\n%b = input f32[4,n]\n%y = add %a, %b", "f32[4,n]");
    assert_type(arena, "%a = input f32[b,n,12]\n%y = reshape %a shape=[b,n,-1,4]", "f32[b,n,3,4]");
    assert_type(
        arena,
        "%a = input f32[b,2,h]\n%w = input f32[4,1,3]\n%y = conv %a, %w groups=2 low=[1] high=[1]",
        "f32[b,4,h]");
}

GRAPH_TEST(test_two_symbols_stretch_at_run_time) {
    frit_graph *graph = build(arena, "%a = input i8[m]\n%b = input i8[n]\n%y = sub %a, %b");
    frit_tensor one = {FRIT_I8, 1, {1}, (int8_t[]){10}}, two = {FRIT_I8, 1, {2}, (int8_t[]){1, 2}},
                y;
    frit_evaluate(&(frit_evaluation){.arena = arena, .sizes = (int64_t[]){1, 2}}, graph,
                  (frit_tensor[]){one, two}, &y);
    assert_memory_equal(y.data, ((int8_t[]){9, 8}), 2);
    frit_evaluate(&(frit_evaluation){.arena = arena, .sizes = (int64_t[]){2, 1}}, graph,
                  (frit_tensor[]){two, one}, &y);
    assert_memory_equal(y.data, ((int8_t[]){-9, -8}), 2);

    int64_t all_hold = 1, holds;
    for (int i = 0; i < graph->requirements.count; i++) {
        assert_true(
            frit_expr_evaluate(graph->requirements.items[i].condition, (int64_t[]){2, 3}, &holds));
        all_hold &= holds;
    }
    assert_false(all_hold);
}

/* The ops of a program once its composites are inlined, without the sources. */
static void assert_primitives(frit_arena *arena, const char *text, const char *names) {
    frit_node_list order = frit_graph_order(frit_decompose(build(arena, text)), arena);
    frit_text found = {.arena = arena};
    for (int i = 0; i < order.count; i++)
        if (order.items[i]->operand_count)
            frit_text_print(&found, "%s%s", found.length ? " " : "",
                            frit_ops[order.items[i]->op].name);
    assert_string_equal(frit_text_string(&found), names);
}

GRAPH_TEST(test_forms_that_scheduling_relies_on) {
    assert_primitives(arena, "%x = input f32[b,n,8]\n%w = input f32[8,4]\n%y = matmul %x, %w",
                      "dot");
    assert_primitives(arena, "%x = input f32[b,n,8]\n%w = input f32[b,8,n]\n%y = matmul %x, %w",
                      "dot");
    assert_primitives(arena, "%x = input f32[b,n]\n%y = softmax %x",
                      "reduce_max broadcast sub exp broadcast reduce_sum div broadcast mul");
    assert_primitives(arena, "%x = input f32[1,4,9,9]\n%w = input f32[8,4,3,3]\n%y = conv %x, %w",
                      "unfold dot transpose");
    assert_primitives(
        arena,
        "%x = input f32[1,4,9,9]\n%w = input f32[4,1,3,3]\n%y = conv %x, %w groups=4 low=[1,1]",
        "pad reshape unfold reshape dot transpose reshape transpose");
}

typedef struct attempt {
    frit_arena *arena;
    const char *text;
} attempt;

static void try_building(void *data) {
    const attempt *a = data;
    build(a->arena, a->text);
}

/* clang-format off */
static const example misuses[] = {
    {"frobnicate", MATRIX, "", "there is no op named \"frobnicate\"; `frit ops` lists them"},
    {"add", MATRIX, "", "add: it was given 1 operand; its form is `add x, y`"},
    {"relu", MATRIX, "axis=1", "relu: it has no attribute `axis`; its form is `relu x`"},
    {"expand", MATRIX, "", "expand: it needs the attribute `shape`; its form is `expand x shape=[..]`"},
    {"add", MATRIX "; f32[2] [1,2]", "", "add: shapes [2,3] and [2] do not broadcast (given f32[2,3] and f32[2])"},
    {"sum", MATRIX, "axes=[2]", "sum: axis 2 is out of range for rank 2 (given f32[2,3])"},
    {"softmax", MATRIX, "axes=[1,-1]", "softmax: axis 1 is given twice (given f32[2,3])"},
    {"reshape", MATRIX, "shape=[-1,-1]", "reshape: the -1 in [-1,-1] is ambiguous beside a 0 or another -1 (given f32[2,3])"},
    {"squeeze", MATRIX, "axis=0", "squeeze: axis 0 of f32[2,3] must have extent 1"},
    {"split", MATRIX, "sizes=[1]", "split: the sizes [1] must add up to axis 0 of f32[2,3]"},
    {"matmul", MATRIX ";" MATRIX, "", "matmul: the inner extents of f32[2,3] by f32[2,3] must be equal"},
    {"conv", ROW "; f32[1,2,1] [1,1]", "", "conv: filters f32[1,2,1] do not suit f32[1,1,5] with groups=1"},
    {"max_pool", ROW, "window=[2] steps=[0]", "max_pool: steps and dilations must be positive (given f32[1,1,5])"},
    {"max_pool", ROW, "window=[2] high=[-2] round_up=true", "max_pool: with round_up, high=[-2] must hold nothing negative (given f32[1,1,5])"},
    {"relu", "c64[1] [1j]", "", "relu: not defined for c64[1]"},
    {"max_pool", "c64[1,1,2] [1,2]", "window=[2]", "max_pool: not defined for c64[1,1,2]"},
    {"linear", "f16[1] [1]; f16[1] [1]", "", "linear: w must have rank 2, unlike f16[1]"},
    {"rms_norm", MATRIX "; f32[2] [1,2]", "", "rms_norm: in its broadcast, axis 0 of f32[2] does not stretch to axis 1 of f32[2,3]"},
    {"max_pool", MATRIX, "window=[]", "max_pool: f32[2,3] must have a batch, a channel and 1 to 3 spatial axes"},
};
/* clang-format on */

GRAPH_TEST(test_misuses) {
    for (const example *e = misuses; e < misuses + FRIT_COUNT(misuses); e++) {
        attempt a = {arena, call_text(arena, e->op, e->literals, e->attributes)};
        const char *message =
            frit_format(arena, "t.frit:%d:6: %s", strchr(e->literals, ';') ? 4 : 3, e->result);
        assert_raises(arena, try_building, &a, FRIT_ERROR_ARGUMENT, message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_examples),
        cmocka_unit_test(test_examples_with_two_results),
        cmocka_unit_test(test_every_composition_has_an_example),
        cmocka_unit_test(test_split_has_a_result_for_each_size),
        cmocka_unit_test(test_promotion),
        cmocka_unit_test(test_symbolic_types),
        cmocka_unit_test(test_two_symbols_stretch_at_run_time),
        cmocka_unit_test(test_forms_that_scheduling_relies_on),
        cmocka_unit_test(test_misuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
