/* From numbers to codes and back, and the operators that do one other thing in between. */
#include "formats/onnx/quantized.h"

#include <inttypes.h>
#include <string.h>

#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

static frit_value as_single(frit_value x) {
    frit_graph *graph = x->node->graph;
    if (frit_unit_axes(graph, x).count < x->type.rank) return x;
    return frit_op_reshape(graph, x, (frit_extents){0});
}

/* A scale may be a float8. */
static frit_value computable(frit_value scale) {
    return frit_dtype_is(scale->type.dtype, FRIT_KIND_STORAGE) ? as_dtype(scale, FRIT_F32) : scale;
}

static frit_value zero_input(frit_onnx_node *node, int index, frit_value codes) {
    if (!frit_onnx_has_input(node, index)) return NULL;
    return as_single(frit_onnx_input_like(node, index, codes));
}

static frit_value scale_input(frit_onnx_node *node, int index) {
    frit_value scale = frit_onnx_input(node, index);
    frit_op_insist(node->graph, node->op->name, "a scale", scale,
                   frit_dtype_is_real(scale->type.dtype), "be of floats");
    return as_single(computable(scale));
}

static void check_bytes(frit_onnx_node *node, frit_dtype dtype) {
    if (dtype != FRIT_I8 && dtype != FRIT_U8)
        FRIT_ONNX_UNSUPPORTED(node, "codes of %s are not supported", frit_dtypes[dtype].name);
}

frit_quantized frit_onnx_quantized_input(frit_onnx_node *node, int codes, int scale, int zero) {
    frit_quantized x = {.codes = frit_onnx_input(node, codes)};
    check_bytes(node, x.codes->type.dtype);
    if (scale >= 0) x.scale = as_dtype(scale_input(node, scale), FRIT_F32);
    x.zero = zero_input(node, zero, x.codes);
    return x;
}

/* ---- The arithmetic ---- */

static frit_value fitted(frit_value each, frit_value x) {
    return frit_op_broadcast_to(x->node->graph, as_dtype(each, x->type.dtype), frit_shape_of(x));
}

frit_value frit_onnx_dequantize(frit_quantized x) {
    frit_value y = as_dtype(x.codes, FRIT_F32);
    if (x.zero) y = BOTH(SUB, y, fitted(x.zero, y));
    return BOTH(MUL, y, fitted(x.scale, y));
}

static frit_value clamped(frit_value x, double low, double high) {
    return frit_op_clamp(x->node->graph, x, like(x, low), like(x, high));
}

/* The codes for numbers that have been divided by their scales. */
static frit_value encoded(frit_value x, frit_value zero, frit_dtype dtype, bool saturates) {
    bool is_whole = !frit_dtype_is_real(dtype);
    x = as_dtype(x, frit_dtypes[x->type.dtype].wide);
    if (is_whole) x = OF(ROUND_EVEN, x);
    if (zero) x = BOTH(ADD, x, fitted(zero, x));
    if (!is_whole && saturates)
        x = clamped(x, -frit_dtype_largest(dtype), frit_dtype_largest(dtype));
    return as_dtype(x, dtype);
}

frit_value frit_onnx_requantize(frit_onnx_node *node, frit_value x, int place, frit_dtype dtype) {
    frit_value zero = NULL;
    if (frit_onnx_has_input(node, place + 1)) {
        zero = as_single(frit_onnx_input(node, place + 1));
        dtype = zero->type.dtype;
    }
    check_bytes(node, dtype);
    return encoded(BOTH(DIV, x, fitted(scale_input(node, place), x)), zero, dtype, true);
}

/* The most that x reaches above 0, and below it. Rows go first, since they can be reduced while
 * their producer has them in cache. */
static frit_value reaches(frit_value x) {
    frit_graph *graph = x->node->graph;
    int rank = x->type.rank + 1;
    x = frit_op_unsqueeze(graph, x, frit_axes_range(graph, 0, 1));
    frit_integers last = frit_axes_range(graph, rank > 2 ? rank - 1 : rank, rank);
    frit_value both[] = {frit_op_reduce(graph, FRIT_OP_REDUCE_MAX, x, last, false),
                         OF(NEG, frit_op_reduce(graph, FRIT_OP_REDUCE_MIN, x, last, false))};
    x = frit_op_concat(graph, 2, both, 0);
    x = frit_op_reduce(graph, FRIT_OP_REDUCE_MAX, x, frit_axes_range(graph, 1, x->type.rank),
                       false);
    return WITH(MAXIMUM, x, 0);
}

frit_quantized frit_onnx_quantize_dynamically(frit_value x) {
    frit_value both = reaches(x), below = frit_op_component(x->node->graph, both, 1);
    frit_value range = BOTH(ADD, frit_op_component(x->node->graph, both, 0), below);
    frit_value scale = override(WITH(DIV, range, UINT8_MAX), WITH(EQUAL, range, 0), 1);
    frit_value zero = encoded(BOTH(DIV, below, scale), NULL, FRIT_U8, true);
    return (frit_quantized){encoded(BOTH(DIV, x, scale), zero, FRIT_U8, true), scale, zero};
}

/* ---- QuantizeLinear and DequantizeLinear ---- */

frit_value frit_onnx_spread_blocks(frit_onnx_node *node, frit_value each, frit_value x, int axis,
                                   int64_t length) {
    frit_graph *graph = node->graph;
    if (length < 1 || length > FRIT_MAX_ELEMENTS)
        FRIT_ONNX_INVALID(node, "block_size cannot be %" PRId64, length);
    frit_expr block = frit_expr_index(graph->pool, length), extent = x->type.shape[axis];
    frit_op_require_shape(graph, node->op->name, "the scales and zero points", each,
                          frit_extents_with(graph, x, axis, frit_block_count(extent, block)));
    return frit_op_join_blocks(graph, frit_op_stretch_blocks(graph, each, axis, block), axis,
                               extent);
}

/* A scale or a zero for the tensor, each place along an axis, or each block. */
static frit_value spread(frit_onnx_node *node, frit_value each, frit_value x) {
    frit_graph *graph = node->graph;
    int64_t given = frit_onnx_integer(node, "axis", 1);
    int64_t length = frit_onnx_integer(node, "block_size", 0);
    if (!each || !each->type.rank) return each;
    int axis =
        frit_axis_resolve(graph, node->op->name, x->type.rank == 1 ? 0 : given, x->type.rank);
    each = as_dtype(each, frit_dtype_promote(frit_dtypes[each->type.dtype].wide, FRIT_F32));
    if (length) return frit_onnx_spread_blocks(node, each, x, axis, length);
    frit_op_require_shape(graph, node->op->name, "the scales and zero points", each,
                          (frit_extents){1, x->type.shape + axis});
    return frit_op_broadcast(graph, each, frit_shape_of(x), frit_axes_range(graph, axis, axis + 1));
}

/* For these operators, 0 is the same as no attribute. */
static frit_dtype dtype_attribute(frit_onnx_node *node, const char *name, frit_dtype otherwise) {
    return frit_onnx_integer(node, name, 0) ? frit_onnx_dtype_attribute(node, name, otherwise)
                                            : otherwise;
}

static bool is_code(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_INTEGERS | FRIT_KIND_STORAGE) && frit_dtypes[dtype].bits <= 32;
}

static frit_value quantize_linear(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0),
               scale = as_single(computable(frit_onnx_input(node, 1)));
    frit_value zero = frit_onnx_has_input(node, 2) ? as_single(frit_onnx_input(node, 2)) : NULL;
    frit_dtype dtype = dtype_attribute(node, "output_dtype", zero ? zero->type.dtype : FRIT_U8);
    frit_dtype precision =
        dtype_attribute(node, "precision", is_real(scale) ? scale->type.dtype : FRIT_F64);
    if (!is_code(dtype) || (zero && zero->type.dtype != dtype))
        FRIT_ONNX_INVALID(node, "its codes cannot be of %s", frit_dtypes[dtype].name);
    if (!frit_dtype_is(precision, FRIT_FLOATS))
        FRIT_ONNX_INVALID(node, "precision must be a float type");
    x = as_dtype(x, precision);
    x = BOTH(DIV, x, fitted(spread(node, scale, x), x));
    return encoded(x, spread(node, zero, x), dtype, frit_onnx_flag(node, "saturate", true));
}

static frit_value dequantize_linear(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0), scale = scale_input(node, 1);
    frit_dtype dtype = dtype_attribute(node, "output_dtype", scale->type.dtype);
    if (!is_code(x->type.dtype) || !frit_dtype_is(dtype, FRIT_FLOATS))
        FRIT_ONNX_INVALID(node, "codes of %s cannot become %s", frit_dtypes[x->type.dtype].name,
                          frit_dtypes[dtype].name);
    frit_quantized parts = {x, spread(node, scale, x), spread(node, zero_input(node, 2, x), x)};
    return as_dtype(frit_onnx_dequantize(parts), dtype);
}

static frit_value dynamic_quantize_linear(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_op_require_dtype(node->graph, node->op->name, "x", x, FRIT_F32);
    frit_quantized y = frit_onnx_quantize_dynamically(x);
    frit_onnx_give(node, 1, y.scale);
    frit_onnx_give(node, 2, y.zero);
    return y.codes;
}

/* ---- QLinear operators: a standard one, on the numbers that codes stand for ---- */

/* The codes at `place`, with the scale and the zero after them. */
static frit_value numbers_at(frit_onnx_node *node, int place) {
    return frit_onnx_dequantize(frit_onnx_quantized_input(node, place, place + 1, place + 2));
}

static frit_value plainly(frit_onnx_node *node, int count, const frit_value *inputs) {
    return frit_onnx_apply(node, node->op->name + strlen("QLinear"), count, inputs);
}

static frit_value codes_like_first(frit_onnx_node *node, frit_value y, int place) {
    return frit_onnx_requantize(node, y, place, frit_onnx_input(node, 0)->type.dtype);
}

static frit_value unary(frit_onnx_node *node) {
    frit_value x = numbers_at(node, 0);
    return codes_like_first(node, plainly(node, 1, &x), 3);
}

static frit_value binary(frit_onnx_node *node) {
    frit_value x = numbers_at(node, 0), y = numbers_at(node, 3);
    return codes_like_first(node, plainly(node, 2, (frit_value[]){x, y}), 6);
}

static frit_value pool(frit_onnx_node *node) {
    frit_value x = numbers_at(node, 0);
    if (x->type.rank < 3) FRIT_ONNX_INVALID(node, "the input needs at least 3 axes");
    int channel = frit_onnx_flag(node, "channels_last", false) ? x->type.rank - 1 : 1;
    x = frit_op_move_axis(node->graph, x, channel, 1);
    return codes_like_first(node, frit_op_move_axis(node->graph, plainly(node, 1, &x), 1, channel),
                            3);
}

static frit_value softmax(frit_onnx_node *node) {
    frit_value x = numbers_at(node, 0);
    int rank = x->type.rank;
    int axis =
        frit_axis_resolve(node->graph, node->op->name, frit_onnx_integer(node, "axis", -1), rank);
    int end = frit_onnx_required_integer(node, "opset") < 13 ? rank : axis + 1;
    return codes_like_first(
        node, frit_op_softmax(node->graph, x, frit_axes_range(node->graph, axis, end)), 3);
}

static frit_value concat(frit_onnx_node *node) {
    frit_value_list parts = {0};
    for (int place = 2; place < node->input_count; place += 3)
        FRIT_PUSH(node->importer->scratch, &parts, numbers_at(node, place));
    return frit_onnx_requantize(node, plainly(node, parts.count, parts.items), 0, FRIT_U8);
}

static frit_value where(frit_onnx_node *node) {
    frit_value condition = frit_onnx_input(node, 0), x = numbers_at(node, 1);
    frit_value y = plainly(node, 3, (frit_value[]){condition, x, numbers_at(node, 4)});
    return frit_onnx_requantize(node, y, 7, FRIT_U8);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_quantization[] = {
    {"QuantizeLinear",        quantize_linear,         FRIT_ANY, 0},
    {"DequantizeLinear",      dequantize_linear,       0,        0},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 0,        0},
    {0},
};

const frit_onnx_operator frit_microsoft_quantization[] = {
    {"QuantizeLinear",           quantize_linear,   FRIT_ANY, 0},
    {"DequantizeLinear",         dequantize_linear, 0,        0},
    {"QLinearSigmoid",           unary,             0,        0},
    {"QLinearLeakyRelu",         unary,             0,        0},
    {"QLinearAdd",               binary,            0,        0},
    {"QLinearMul",               binary,            0,        0},
    {"QLinearAveragePool",       pool,              0,        0},
    {"QLinearGlobalAveragePool", pool,              0,        0},
    {"QLinearSoftmax",           softmax,           0,        0},
    {"QLinearConcat",            concat,            0,        0},
    {"QLinearWhere",             where,             0,        0},
    {0},
};
/* clang-format on */
