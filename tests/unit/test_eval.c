/* The evaluator against values worked out by hand from the catalogue's definitions. Each case is a
 * program whose last two values, %got and %want, must have equal types and equal bits. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "eval/eval.h"
#include "frit/frit.h"
#include "graph/parse.h"
#include "graph/weights.h"

typedef struct example {
    frit_graph *graph;
    const char *text;
    const int64_t *sizes;
    const frit_tensor *inputs;
    frit_observer *observe;
    void *data;
    frit_tensor outputs[2];
} example;

static void parse_and_evaluate(void *data) {
    example *e = data;
    const char *text = frit_format(e->graph->arena, "frit 1\n%s\n", e->text);
    frit_parse_graph(e->graph, "case", (frit_bytes){text, strlen(text)}, NULL);
    frit_evaluation evaluation = {
        .arena = e->graph->arena, .sizes = e->sizes, .observe = e->observe, .data = e->data};
    frit_evaluate(&evaluation, e->graph, e->inputs, e->outputs);
}

static bool same_element(const frit_tensor *a, const frit_tensor *b, int64_t i) {
    frit_number x = frit_number_load(a->dtype, a->data, i),
                y = frit_number_load(b->dtype, b->data, i);
    return x.integer == y.integer ||
           (frit_dtype_is(a->dtype, FRIT_FLOATS) && isnan(x.real) && isnan(y.real));
}

static void expect_example(example e, const char *wanted) {
    e.graph = frit_graph_new();
    frit_arena *arena = e.graph->arena;
    e.text =
        frit_format(arena, "%s\n%%want = literal %s\noutput %%got\noutput %%want", e.text, wanted);
    if (!frit_try(e.graph->error, parse_and_evaluate, &e))
        fail_msg("%s\n%s", e.graph->error->message, e.text);
    assert_string_equal(frit_tensor_type_text(arena, &e.outputs[0]),
                        frit_tensor_type_text(arena, &e.outputs[1]));
    for (int64_t i = frit_element_count(e.outputs[0].rank, e.outputs[0].shape); i-- > 0;)
        if (!same_element(&e.outputs[0], &e.outputs[1], i))
            fail_msg("element %d differs in\n%s", (int)i, e.text);
    frit_graph_free(e.graph);
}

#define X(literal) "%x = literal " literal "\n"
#define Y(literal) "%y = literal " literal "\n"
#define EXPECT(values, op, wanted) expect_example((example){.text = values "%got = " op}, wanted)

static void expect_fault(const char *text, const char *message) {
    example e = {.graph = frit_graph_new(), .text = text};
    assert_false(frit_try(e.graph->error, parse_and_evaluate, &e));
    assert_string_equal(e.graph->error->message, message);
    assert_int_equal(e.graph->error->status, FRIT_ERROR_FAULT);
    frit_graph_free(e.graph);
}

static void test_rounding_keeps_signs(void **state) {
    (void)state;
#define HALVES X("f32[6] [-2.5, -0.5, -0, 0.5, 1.5, inf]")
    EXPECT(HALVES, "floor %x", "f32[6] [-3, -1, -0, 0, 1, inf]");
    EXPECT(HALVES, "ceil %x", "f32[6] [-2, -0, -0, 1, 2, inf]");
    EXPECT(HALVES, "round_even %x", "f32[6] [-2, -0, -0, 0, 2, inf]");
    EXPECT(HALVES, "neg %x", "f32[6] [2.5, 0.5, 0, -0.5, -1.5, -inf]");
    EXPECT(HALVES, "abs %x", "f32[6] [2.5, 0.5, 0, 0.5, 1.5, inf]");
}

static void test_functions(void **state) {
    (void)state;
#define POINTS X("f32[4] [-inf, -0, 1, 2]")
    EXPECT(POINTS, "sqrt %x", "f32[4] [nan, -0, 1, 1.41421356237]");
    EXPECT(POINTS, "exp %x", "f32[4] [0, 1, 2.71828182846, 7.38905609893]");
    EXPECT(POINTS, "log %x", "f32[4] [nan, -inf, 0, 0.69314718056]");
    EXPECT(POINTS, "tanh %x", "f32[4] [-1, -0, 0.76159415596, 0.96402758008]");
    EXPECT(POINTS, "erf %x", "f32[4] [-1, -0, 0.84270079295, 0.99532226502]");
    EXPECT(POINTS, "sin %x", "f32[4] [nan, -0, 0.84147098481, 0.90929742683]");
    EXPECT(POINTS, "cos %x", "f32[4] [nan, 1, 0.54030230587, -0.41614683655]");
    EXPECT(POINTS Y("f32[4] [3, -1, nan, -2]"), "pow %x, %y", "f32[4] [-inf, -inf, 1, 0.25]");
}

static void test_float_arithmetic_rounds_to_its_dtype(void **state) {
    (void)state;
#define PAIRS X("f32[4] [16777216, -0, 3e38, -7]") Y("f32[4] [1, -0, 3e38, 2]")
    EXPECT(PAIRS, "add %x, %y", "f32[4] [16777216, -0, inf, -5]");
    EXPECT(PAIRS, "sub %x, %y", "f32[4] [16777215, 0, 0, -9]");
    EXPECT(PAIRS, "mul %x, %y", "f32[4] [16777216, 0, inf, -14]");
    EXPECT(PAIRS, "div %x, %y", "f32[4] [16777216, nan, 1, -3.5]");
    EXPECT(PAIRS, "rem_trunc %x, %y", "f32[4] [0, nan, 0, -1]");
}

static void test_integers_wrap_and_never_trap(void **state) {
    (void)state;
#define BYTES X("i8[4] [-128, 127, -7, 5]") Y("i8[4] [-1, 2, 2, 0]")
    EXPECT(BYTES, "add %x, %y", "i8[4] [127, -127, -5, 5]");
    EXPECT(BYTES, "sub %x, %y", "i8[4] [-127, 125, -9, 5]");
    EXPECT(BYTES, "mul %x, %y", "i8[4] [-128, -2, -14, 0]");
    EXPECT(BYTES, "div_trunc %x, %y", "i8[4] [-128, 63, -3, 0]");
    EXPECT(BYTES, "rem_trunc %x, %y", "i8[4] [0, 1, -1, 5]");
    EXPECT(BYTES, "abs %x", "i8[4] [-128, 127, 7, 5]");
    EXPECT(BYTES, "not %x", "i8[4] [127, -128, 6, -6]");
    EXPECT(BYTES, "and %x, %y", "i8[4] [-128, 2, 0, 0]");
    EXPECT(BYTES, "or %x, %y", "i8[4] [-1, 127, -5, 5]");
    EXPECT(BYTES, "xor %x, %y", "i8[4] [127, 125, -5, 5]");
#define LOWEST X("i64[] -9223372036854775808") Y("i64[] -1")
    EXPECT(LOWEST, "div_trunc %x, %y", "i64[] -9223372036854775808");
    EXPECT(LOWEST, "rem_trunc %x, %y", "i64[] 0");
    EXPECT(LOWEST, "neg %x", "i64[] -9223372036854775808");
#define HIGHEST X("u64[] 18446744073709551615") Y("u64[] 2")
    EXPECT(HIGHEST, "div_trunc %x, %y", "u64[] 9223372036854775807");
    EXPECT(HIGHEST, "abs %x", "u64[] 18446744073709551615");
    EXPECT(HIGHEST, "minimum %x, %y", "u64[] 2");
    EXPECT(X("bool[2] [0, 1]"), "not %x", "bool[2] [1, 0]");
}

static void test_comparisons_with_nan_and_zeros(void **state) {
    (void)state;
#define RIVALS X("f64[5] [nan, 1, -0, 0, 1]") Y("f64[5] [1, nan, 0, -0, 2]")
    EXPECT(RIVALS, "maximum %x, %y", "f64[5] [nan, nan, -0, 0, 2]");
    EXPECT(RIVALS, "minimum %x, %y", "f64[5] [nan, nan, -0, 0, 1]");
    EXPECT(RIVALS, "equal %x, %y", "bool[5] [0, 0, 1, 1, 0]");
    EXPECT(RIVALS, "not_equal %x, %y", "bool[5] [1, 1, 0, 0, 1]");
    EXPECT(RIVALS, "less %x, %y", "bool[5] [0, 0, 0, 0, 1]");
    EXPECT(RIVALS, "less_equal %x, %y", "bool[5] [0, 0, 1, 1, 1]");
    EXPECT(RIVALS "%c = literal bool[5] [0, 1, 1, 0, 0]\n", "where %c, %x, %y",
           "f64[5] [1, 1, -0, -0, 2]");
}

static void test_conversions(void **state) {
    (void)state;
#define REALS X("f64[6] [nan, -inf, -1.9, -0, 200.9, 1e19]")
    EXPECT(REALS, "convert %x dtype=i8", "i8[6] [0, -128, -1, 0, 127, 127]");
    EXPECT(REALS, "convert %x dtype=u8", "u8[6] [0, 0, 0, 0, 200, 255]");
    EXPECT(REALS, "convert %x dtype=u64", "u64[6] [0, 0, 0, 0, 200, 10000000000000000000]");
    EXPECT(REALS, "convert %x dtype=bool", "bool[6] [1, 1, 1, 0, 1, 1]");
    EXPECT(X("f64[] 9223372036854775808"), "convert %x dtype=i64", "i64[] 9223372036854775807");
    EXPECT(X("f64[2] [1e39, -1e-50]"), "convert %x dtype=f32", "f32[2] [inf, -0]");
    EXPECT(X("i16[2] [-1, 256]"), "convert %x dtype=u8", "u8[2] [255, 0]");
    EXPECT(X("i16[2] [0, 256]"), "convert %x dtype=bool", "bool[2] [0, 1]");
    EXPECT(X("u64[] 18446744073709551615"), "convert %x dtype=f64", "f64[] 18446744073709551616");
    /* 2^60 + 2^36 + 1 is just past a tie, which a double would forget. */
    EXPECT(X("i64[] 1152921573326323713"), "convert %x dtype=f32", "f32[] 1152921642045800448");
}

#define MATRIX X("i32[2,3] [[1, 2, 3], [4, 5, 6]]")

static void test_views(void **state) {
    (void)state;
    EXPECT(MATRIX, "reshape %x shape=[3,1,2]", "i32[3,1,2] [1, 2, 3, 4, 5, 6]");
    EXPECT(X("u8[1,2,3] [1, 2, 3, 4, 5, 6]"), "transpose %x axes=[2,0,1]",
           "u8[3,1,2] [1, 4, 2, 5, 3, 6]");
    EXPECT(X("i16[2,1] [1, 2]"), "broadcast %x shape=[2,2,2] axes=[1,2]",
           "i16[2,2,2] [1, 1, 2, 2, 1, 1, 2, 2]");
    EXPECT(MATRIX, "slice %x shape=[2,2] starts=[1,0] steps=[-1,2]", "i32[2,2] [4, 6, 1, 3]");
    EXPECT(MATRIX, "slice %x shape=[0,1] starts=[99,0] steps=[1,1]", "i32[0,1] []");
    EXPECT(X("i8[6] [0, 1, 2, 3, 4, 5]"), "unfold %x axes=[0] window=[2] steps=[2] dilations=[3]",
           "i8[2,2] [0, 3, 2, 5]");
    EXPECT(MATRIX, "unfold %x axes=[1,0] window=[2,2] steps=[1,1] dilations=[1,1]",
           "i32[1,2,2,2] [1, 4, 2, 5, 2, 5, 3, 6]");
    EXPECT("", "iota shape=[2,3,1] axis=1", "i64[2,3,1] [0, 1, 2, 0, 1, 2]");
}

static void test_joins_and_gathers(void **state) {
    (void)state;
    EXPECT(MATRIX Y("i32[] 9"), "pad %x, %y low=[1,-1] high=[-1,1]", "i32[2,3] [9, 9, 9, 2, 3, 9]");
    EXPECT(MATRIX Y("i32[] 9"), "pad %x, %y low=[0,-5] high=[0,3]", "i32[2,1] [9, 9]");
    EXPECT(MATRIX Y("i32[2,1] [7, 8]") "%z = literal i32[2,0] []\n", "concat %y, %z, %x axis=1",
           "i32[2,4] [7, 1, 2, 3, 8, 4, 5, 6]");
    EXPECT(MATRIX Y("i64[2,1] [-1, 0]"), "take %x, %y axis=1", "i32[2,2,1] [3, 1, 6, 4]");
    EXPECT(MATRIX Y("i32[] -2"), "take %x, %y axis=0", "i32[3] [1, 2, 3]");
}

static void test_scatters_of_nothing_do_not_walk_the_other_axes(void **state) {
    (void)state;
    EXPECT(X("f32[1099511627776,1,0] []") Y("f32[1099511627776,0] []") "%i = literal i64[] 0\n",
           "scatter %x, %i, %y axis=1 combine=add", "f32[1099511627776,1,0] []");
}

static void test_a_packed_weight_can_be_read_as_its_bytes(void **state) {
    (void)state;
    example e = {.graph = frit_graph_new(),
                 .text = "%w = weight u8[3]\n%y = convert %w dtype=i32\noutput %y"};
    frit_tensor codes = {FRIT_I4, 2, {2, 3}, (uint8_t[]){0x21, 0x43, 0xf5}};
    frit_weights_insert_copy(frit_graph_weights(e.graph), e.graph->error, "w", codes);
    assert_true(frit_try(e.graph->error, parse_and_evaluate, &e));
    assert_memory_equal(e.outputs[0].data, ((int32_t[]){0x21, 0x43, 0xf5}), 3 * sizeof(int32_t));
    frit_graph_free(e.graph);
}

static void test_reductions(void **state) {
    (void)state;
    EXPECT(MATRIX, "reduce_sum %x axes=[0]", "i32[3] [5, 7, 9]");
    EXPECT(MATRIX, "reduce_prod %x axes=[0,1]", "i32[] 720");
    EXPECT(MATRIX, "reduce_min %x axes=[1]", "i32[2] [1, 4]");
    EXPECT(X("u8[2] [200, 100]"), "reduce_sum %x axes=[0]", "u8[] 44");
    EXPECT(X("f32[2,2] [1, nan, -3, -2]"), "reduce_max %x axes=[1]", "f32[2] [nan, -2]");
    EXPECT(X("f32[3] [16777216, 1, 1]"), "reduce_sum %x axes=[0]", "f32[] 16777218");
    EXPECT(X("f64[3] [9007199254740992, 1, 1]"), "reduce_sum %x axes=[0]",
           "f64[] 9007199254740994");
    EXPECT(X("f32[] -0"), "reduce_sum %x axes=[]", "f32[] 0");
    EXPECT(X("f32[1,0] []"), "reduce_max %x axes=[1]", "f32[1] [-inf]");
    EXPECT(X("f32[0] []"), "reduce_prod %x axes=[0]", "f32[] 1");
    EXPECT(X("bool[0] []"), "reduce_min %x axes=[0]", "bool[] true");
}

static void test_contractions(void **state) {
    (void)state;
#define UNBATCHED "dot %x, %y left_batch=[] right_batch=[] "
    EXPECT(MATRIX Y("i32[2,2] [1, 10, 100, 1000]"), UNBATCHED "left_sum=[0] right_sum=[1]",
           "i32[3,2] [41, 4100, 52, 5200, 63, 6300]");
    EXPECT(X("f64[2] [1, 2]") Y("f64[2] [3, 4]"), UNBATCHED "left_sum=[] right_sum=[]",
           "f64[2,2] [3, 4, 6, 8]");
    EXPECT(X("f32[3] [4096, 1, 1]") Y("f32[3] [4096, 1, 1]"),
           UNBATCHED "left_sum=[0] right_sum=[0]", "f32[] 16777218");
    EXPECT(X("f32[1,0] []") Y("f32[0] []"), UNBATCHED "left_sum=[1] right_sum=[0]", "f32[1] [0]");
    EXPECT(MATRIX Y("i32[3,2] [1, 2, 10, 20, 100, 200]"),
           "dot %x, %y left_batch=[0] right_batch=[1] left_sum=[1] right_sum=[0]",
           "i32[2] [321, 1308]");
}

static void test_symbols_take_the_sizes_of_the_run(void **state) {
    (void)state;
    frit_tensor one = {.dtype = FRIT_I64, .rank = 1, .shape = {1}, .data = (int64_t[]){5}};
    frit_tensor three = {.dtype = FRIT_I64, .rank = 1, .shape = {3}, .data = (int64_t[]){1, 2, 3}};
    example stretched = {.text = "%x = input i64[n]\n%y = input i64[m]\n"
                                 "%wide = broadcast %x shape=[m] axes=[0]\n"
                                 "%size = extent value=10*m + n\n"
                                 "%got = pad %wide, %size low=[n] high=[0]",
                         .sizes = (int64_t[]){1, 3},
                         .inputs = (frit_tensor[]){one, three}};
    expect_example(stretched, "i64[4] [31, 5, 5, 5]");
}

static void count_node(const frit_node *node, const frit_tensor *results, void *data) {
    if (node->result_count > 0) assert_int_equal(results->dtype, FRIT_I32);
    ((int *)data)[node->op]++;
}

/* The region's first result is its operand, which is freed before that result is read. */
static void test_regions_outlive_their_operands(void **state) {
    (void)state;
    int seen[FRIT_OP_COUNT] = {0};
    example e = {.text = MATRIX "%same, %twice = composite %x name=pair {\n"
                                "%a = input i32[2,3]\n%b = add %a, %a\noutput %a\noutput %b\n}\n"
                                "%got = mul %same, %twice",
                 .observe = count_node,
                 .data = seen};
    expect_example(e, "i32[2,3] [2, 8, 18, 32, 50, 72]");
    assert_int_equal(seen[FRIT_OP_COMPOSITE], 1);
    assert_int_equal(seen[FRIT_OP_MUL], 1);
    assert_int_equal(seen[FRIT_OP_ADD], 0);
}

static void test_faults_name_their_origin(void **state) {
    (void)state;
    expect_fault(MATRIX Y("i64[2] [2, 3]") "%z = take %x, %y axis=1\noutput %z",
                 "case:4: take: index 3 is out of range for an axis of extent 3");
    expect_fault(X("f32[0,2] []") Y("i32[] -3") "%z = take %x, %y axis=1\noutput %z",
                 "case:4: take: index -3 is out of range for an axis of extent 2");
    expect_fault(X("bool[2] [1, 0]") "check %x message=\"100%s wrong\"\noutput %x",
                 "case:3: check: 100%s wrong");
    EXPECT(X("bool[2] [1, 1]") "check %x message=\"wrong\"\n", "not %x", "bool[2] [0, 0]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rounding_keeps_signs),
        cmocka_unit_test(test_functions),
        cmocka_unit_test(test_float_arithmetic_rounds_to_its_dtype),
        cmocka_unit_test(test_integers_wrap_and_never_trap),
        cmocka_unit_test(test_comparisons_with_nan_and_zeros),
        cmocka_unit_test(test_conversions),
        cmocka_unit_test(test_views),
        cmocka_unit_test(test_joins_and_gathers),
        cmocka_unit_test(test_scatters_of_nothing_do_not_walk_the_other_axes),
        cmocka_unit_test(test_a_packed_weight_can_be_read_as_its_bytes),
        cmocka_unit_test(test_reductions),
        cmocka_unit_test(test_contractions),
        cmocka_unit_test(test_symbols_take_the_sizes_of_the_run),
        cmocka_unit_test(test_regions_outlive_their_operands),
        cmocka_unit_test(test_faults_name_their_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
