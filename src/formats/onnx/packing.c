/* Pack and Unpack. Each group of codes is the digits of one number, and the numbers lie end to end
 * in a row of words, lowest bits first. */
#include "formats/onnx/extents.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/codes.h"
#include "ops/creation.h"
#include "ops/places.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

typedef struct scheme {
    int axis;
    int64_t radix;
    frit_expr digits; /* in a number */
    int width;        /* of a number, in bits */
} scheme;

static scheme read_scheme(frit_onnx_node *node) {
    int64_t bits = frit_onnx_integer(node, "bits", 0), radix = frit_onnx_integer(node, "radix", 0);
    int64_t digits = frit_onnx_integer(node, "group_size", 0);
    if (bits >= 1 && bits <= 8 && !radix && !digits) {
        radix = (int64_t)1 << bits;
        digits = 1;
    } else if (bits || radix < 2 || radix > 256 || digits < 1) {
        FRIT_ONNX_INVALID(node, "it needs bits from 1 to 8, or else a radix from 2 to 256 and a "
                                "positive group_size");
    }
    int64_t numbers = 1;
    for (int64_t i = 0; i < digits; i++)
        if (__builtin_mul_overflow(numbers, radix, &numbers))
            FRIT_ONNX_INVALID(node, "radix to the power of group_size must be below 2^63");
    int axis = frit_axis_resolve(node->graph, node->op->name, frit_onnx_integer(node, "axis", -1),
                                 frit_onnx_input(node, 0)->type.rank);
    return (scheme){axis, radix, frit_expr_index(node->graph->pool, digits),
                    64 - __builtin_clzll((uint64_t)numbers - 1)};
}

/* What each digit is worth, as u64. */
static frit_value place_values(frit_graph *graph, scheme s) {
    frit_tensor values = frit_tensor_new(graph->arena, FRIT_U64, 1, &s.digits->number.integer);
    uint64_t *each = values.data;
    for (int i = 0; i < values.shape[0]; i++) each[i] = i ? each[i - 1] * (uint64_t)s.radix : 1;
    return frit_op_literal(graph, &values);
}

static frit_value sum_last(frit_value x) {
    frit_graph *graph = x->node->graph;
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, x, frit_integers_filled(graph, 1, -1), false);
}

/* Reads the last axis as one run of bits, `from` in each element, and cuts it into `count` elements
 * of `to` bits, as u64. Each is the sum of the few that it overlaps, shifted into place. */
static frit_value recut(frit_value x, int from, int to, frit_expr count) {
    frit_graph *graph = x->node->graph;
    frit_expr overlapped = frit_expr_index(graph->pool, (to + from - 2) / from + 1);
    frit_value start = WITH(MUL, frit_op_count_along(graph, count, 0, 2), to);
    frit_value places =
        BOTH(ADD, WITH(DIV_TRUNC, start, from), frit_op_count_along(graph, overlapped, 1, 2));
    frit_value rise = as_dtype(BOTH(SUB, WITH(MUL, places, from), start), FRIT_U64);
    x = as_dtype(frit_op_take_bounded(graph, x, places, -1, FRIT_BOUNDS_DROP), FRIT_U64);
    /* A shift by a negative count gives 0. */
    x = sum_last(BOTH(OR, BOTH(SHIFT_LEFT, x, rise), BOTH(SHIFT_RIGHT, x, OF(NEG, rise))));
    frit_number mask = {.integer = INT64_MAX >> (63 - to)};
    return BOTH(AND, x, frit_op_scalar(graph, FRIT_U64, mask));
}

static int word_bits(frit_onnx_node *node, frit_dtype word) {
    if (word != FRIT_U8 && word != FRIT_U32)
        FRIT_ONNX_INVALID(node, "the words must be uint8 or uint32");
    return frit_dtypes[word].bits;
}

static frit_expr words_for(frit_expr numbers, scheme s, int bits) {
    return frit_expr_over_up(frit_expr_times(numbers, s.width), bits);
}

/* Whether the codes are plain fields, of which no word splits any. */
static bool is_aligned(scheme s) {
    return frit_expr_is(s.digits, 1) && 8 % s.width == 0;
}

static frit_value pack(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_op_require_dtype(graph, node->op->name, "the codes", x, FRIT_U8);
    scheme s = read_scheme(node);
    frit_dtype word = frit_onnx_dtype_attribute(node, "output_type", FRIT_U8);
    int bits = word_bits(node, word), last = x->type.rank - 1;
    if (is_aligned(s)) return frit_op_pack_codes(graph, x, s.width, word, s.axis);
    x = frit_op_cut_blocks(graph, frit_op_move_axis(graph, x, s.axis, last), last, s.digits);
    x = sum_last(BOTH(MUL, x, place_values(graph, s)));
    x = recut(x, s.width, bits, words_for(x->type.shape[last], s, bits));
    return frit_op_move_axis(graph, as_dtype(x, word), last, s.axis);
}

static frit_value unpack(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    scheme s = read_scheme(node);
    int bits = word_bits(node, x->type.dtype), last = x->type.rank - 1;
    frit_expr count = frit_onnx_size_input(node, 1), numbers = frit_block_count(count, s.digits);
    frit_op_require_shape(graph, node->op->name, "the words", x,
                          frit_extents_with(graph, x, s.axis, words_for(numbers, s, bits)));
    if (is_aligned(s)) return frit_op_unpack_codes(graph, x, s.width, s.axis, count);
    x = recut(frit_op_move_axis(graph, x, s.axis, last), bits, s.width, numbers);
    x = frit_op_stretch_blocks(graph, x, last, s.digits);
    x = WITH(REM_TRUNC, BOTH(DIV_TRUNC, x, place_values(graph, s)), (double)s.radix);
    x = frit_op_join_blocks(graph, as_dtype(x, FRIT_U8), last, count);
    return frit_op_move_axis(graph, x, last, s.axis);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_packing[] = {
    {"Pack",   pack,   FRIT_KIND_UNSIGNED, 0},
    {"Unpack", unpack, FRIT_KIND_UNSIGNED, 0},
    {0},
};
/* clang-format on */
