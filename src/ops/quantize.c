/* Quantization without zero points: a code times the scale of its block is about the number that it
 * stands for. */
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/codes.h"
#include "ops/constants.h"
#include "ops/elementary.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/rows.h"
#include "ops/shapes.h"

#define REFUSE(c, format, ...)                                                                     \
    frit_graph_fail((c)->graph, FRIT_ERROR_ARGUMENT, "%s: " format, (c)->op->name, __VA_ARGS__)

static void check_float(const call *c, const char *role, frit_dtype dtype) {
    if (!frit_dtype_is(dtype, FRIT_FLOATS))
        REFUSE(c, "%s must be of f16, bf16, f32 or f64, not %s", role, frit_dtypes[dtype].name);
}

static void check_codes(const call *c, frit_dtype dtype) {
    if (frit_dtypes[dtype].bits > 8 || dtype == FRIT_BOOL)
        REFUSE(c, "codes are numbers of at most 8 bits, unlike %s", frit_dtypes[dtype].name);
}

/* ---- Schemes ---- */

typedef struct code_range {
    double low, high;
} code_range;

static code_range range_of_codes(const call *c) {
    frit_dtype dtype = c->a.dtype;
    check_codes(c, dtype);
    if (frit_dtype_is_real(dtype) && dtype != FRIT_F8E8M0)
        return (code_range){-frit_dtype_largest(dtype), frit_dtype_largest(dtype)};
    double low = (double)frit_number_lowest(dtype).integer,
           high = (double)frit_number_highest(dtype).integer;
    if (low == 0 || dtype == FRIT_F8E8M0)
        REFUSE(c, "with no zero point, codes need a sign, which %s lacks", frit_dtypes[dtype].name);
    return (code_range){c->a.symmetric ? -high : low, high};
}

static void check_block(const call *c) {
    frit_op_require_length(c->graph, c->op->name, "block", c->a.block.count, rank_of(c));
    for (int axis = 0; axis < rank_of(c); axis++)
        frit_graph_require(c->graph,
                           frit_expr_lt(frit_expr_index(c->graph->pool, 0), c->a.block.items[axis]),
                           "%s: the block %s must have elements", c->op->name,
                           frit_shape_text(c->graph->arena, c->a.block));
}

/* The scale of each element of the first operand. */
static frit_value spread(const call *c, frit_value scales) {
    frit_extents shape = frit_shape_of(c->in[0]);
    if (!GIVEN(c, BLOCK)) return frit_op_fit(c->graph, c->op->name, "the scales", scales, shape);
    check_block(c);
    frit_expr blocks[FRIT_MAX_RANK];
    for (int axis = 0; axis < shape.count; axis++)
        blocks[axis] = frit_block_count(shape.items[axis], c->a.block.items[axis]);
    frit_op_require_shape(c->graph, c->op->name, "the scales", scales,
                          (frit_extents){shape.count, blocks});
    for (int axis = 0; axis < shape.count; axis++) {
        scales = frit_op_stretch_blocks(c->graph, scales, axis, c->a.block.items[axis]);
        scales = frit_op_join_blocks(c->graph, scales, axis, shape.items[axis]);
    }
    return scales;
}

/* ---- Quantizing ---- */

static frit_value quantize(call *c) {
    frit_graph *graph = c->graph;
    check_float(c, "x", c->in[0]->type.dtype);
    check_float(c, "the scales", c->in[1]->type.dtype);
    code_range range = range_of_codes(c);
    bool is_whole = !frit_dtype_is_real(c->a.dtype);
    if (c->a.ties_away && !is_whole)
        REFUSE(c, "ties_away is for integers, not %s", frit_dtypes[c->a.dtype].name);
    const frit_value *wide = frit_op_promote(graph, FRIT_F32, 2, c->in);
    frit_value x = frit_op_div(graph, wide[0], spread(c, wide[1]));
    x = frit_op_clamp(graph, x, frit_op_scalar_like(graph, x, range.low),
                      frit_op_scalar_like(graph, x, range.high));
    if (is_whole)
        x = c->a.ties_away ? frit_op_round_away(graph, x)
                           : frit_op_unary(graph, FRIT_OP_ROUND_EVEN, x);
    return frit_op_convert(graph, x, c->a.dtype);
}

static frit_value dequantize(call *c) {
    frit_graph *graph = c->graph;
    frit_dtype dtype = GIVEN(c, DTYPE) ? c->a.dtype : c->in[1]->type.dtype;
    check_codes(c, c->in[0]->type.dtype);
    check_float(c, "the scales", c->in[1]->type.dtype);
    check_float(c, "the result", dtype);
    frit_value scales = *frit_op_promote(graph, frit_dtypes[dtype].wide, 1, &c->in[1]);
    frit_value codes = frit_op_convert(graph, c->in[0], scales->type.dtype);
    return frit_op_convert(graph, frit_op_mul(graph, codes, spread(c, scales)), dtype);
}

static frit_value largest_in_blocks(const call *c, frit_value sizes) {
    frit_graph *graph = c->graph;
    if (!GIVEN(c, BLOCK))
        return frit_op_reduce(graph, FRIT_OP_REDUCE_MAX, sizes, axes_or_all(c), false);
    check_block(c);
    for (int axis = rank_of(c) - 1; axis >= 0; axis--) {
        sizes = frit_op_cut_blocks(graph, sizes, axis, c->a.block.items[axis]);
        sizes = frit_op_reduce(graph, FRIT_OP_REDUCE_MAX, sizes,
                               frit_axes_range(graph, axis + 1, axis + 2), false);
    }
    return sizes;
}

/* Any scale but 0 would do for a block of zeros; this one is Burn's. */
static frit_value calibrate(call *c) {
    frit_graph *graph = c->graph;
    check_float(c, "x", c->in[0]->type.dtype);
    code_range range = range_of_codes(c);
    frit_value sizes =
        frit_op_unary(graph, FRIT_OP_ABS, *frit_op_promote(graph, FRIT_F32, 1, c->in));
    frit_value scales = frit_op_with_scalar(graph, FRIT_OP_DIV, largest_in_blocks(c, sizes),
                                            (range.high - range.low) / 2);
    scales = frit_op_convert(graph, scales, c->in[0]->type.dtype);
    return frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_LESS_EQUAL, scales, 0),
                         frit_op_scalar_like(graph, scales, 0.1), scales);
}

/* ---- Words ---- */

static frit_value pack_words(call *c) {
    frit_dtype dtype = c->in[0]->type.dtype;
    check_codes(c, dtype);
    return frit_op_pack_codes(c->graph, frit_op_encode(c->graph, c->in[0], dtype),
                              frit_dtypes[dtype].bits, FRIT_U32, axis_or_last(c));
}

static frit_value unpack_words(call *c) {
    frit_graph *graph = c->graph;
    check_codes(c, c->a.dtype);
    frit_op_require_dtype(graph, c->op->name, "the words", c->in[0], FRIT_U32);
    int axis = axis_or_last(c), bits = frit_dtypes[c->a.dtype].bits;
    frit_expr room = frit_expr_times(c->in[0]->type.shape[axis], 32 / bits);
    frit_expr length = GIVEN(c, LENGTH) ? c->a.length : room;
    frit_op_require(graph, c->op->name, "the words", c->in[0], frit_expr_le(length, room),
                    "hold `length` codes");
    frit_value codes = frit_op_unpack_codes(graph, c->in[0], bits, axis, length);
    return frit_op_convert(graph, frit_op_decode(graph, codes, c->a.dtype), c->a.dtype);
}

/* clang-format off */
static const named_op rows[] = {
    {"quantize", USE("x, scales dtype=.. block=none symmetric=false ties_away=false", 2, 2,
                     HAS(DTYPE), HAS(BLOCK) | HAS(SYMMETRIC) | HAS(TIES_AWAY), quantize),
     .keeps_halves = true,
     .meaning = "x / scales, clamped and rounded to `dtype`; scales broadcast, or are one per `block`"},
    {"dequantize", USE("codes, scales dtype=scales block=none", 2, 2,
                       0, HAS(DTYPE) | HAS(BLOCK), dequantize), .keeps_halves = true,
     .meaning = "codes * scales, as floats; scales broadcast, or are one per `block`"},
    {"calibrate", USE("x dtype=.. block=none symmetric=false", 1, 1,
                      HAS(DTYPE), HAS(BLOCK) | HAS(SYMMETRIC), calibrate), .keeps_halves = true,
     .meaning = "Scales for codes of `dtype`: 2 max|x| / (highest - lowest), of each `block` or of all"},
    {"pack_words", USE("codes axis=-1", 1, 1, 0, HAS(AXIS), pack_words),
     .meaning = "Codes in u32 words along `axis`, lowest bits first; zeros fill the last word"},
    {"unpack_words", USE("words dtype=.. axis=-1 length=all", 1, 1,
                         HAS(DTYPE), HAS(AXIS) | HAS(LENGTH), unpack_words),
     .meaning = "The first `length` codes of `dtype` that u32 words hold along `axis`"},
};
/* clang-format on */

const frit_op_rows frit_quantization_rows = {FRIT_COUNT(rows), rows};
