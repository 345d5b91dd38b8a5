/* Matrix products and convolutions of 8-bit codes, which are exact in 32 bits. Each operand is
 * widened from 16 bits or fewer, which is what the scheduler's integer tile asks for. */
#include "formats/onnx/quantized.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

static frit_value fitted(frit_value each, frit_value x) {
    return frit_op_broadcast_to(x->node->graph, each, frit_shape_of(x));
}

/* The codes less their zeros, as i32 by way of i16. */
static frit_value centred(frit_quantized x) {
    frit_value y = as_dtype(x.codes, FRIT_I16);
    if (x.zero) y = BOTH(SUB, y, fitted(as_dtype(x.zero, FRIT_I16), y));
    return as_dtype(y, FRIT_I32);
}

/* A list of scales or zeros, laid along one axis of the codes. */
static frit_value along(frit_value each, frit_value codes, int axis) {
    if (!each || each->type.rank != 1 || axis < 0 || axis >= codes->type.rank) return each;
    frit_graph *graph = each->node->graph;
    return frit_op_unsqueeze(graph, each, frit_axes_range(graph, 1, codes->type.rank - axis));
}

/* ---- Matrix products ---- */

/* Less its zeros, a matrix of weights would need 9 bits. So it keeps its codes, made signed, and
 * the zeros come off the result: a (b - z) = a b - z sum(a). */
static frit_value times_bytes(frit_value a, frit_quantized b) {
    frit_graph *graph = a->node->graph;
    frit_value zero = b.zero ? as_dtype(b.zero, FRIT_I32) : like(a, 0);
    if (b.codes->type.dtype == FRIT_U8) {
        b.codes = as_dtype(WITH(XOR, b.codes, -INT8_MIN), FRIT_I8);
        zero = WITH(ADD, zero, INT8_MIN);
    }
    frit_value y = frit_op_matmul(graph, a, as_dtype(b.codes, FRIT_I32));
    frit_integers last = frit_axes_range(graph, a->type.rank - 1, a->type.rank);
    frit_value sums = frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, a, last, true);
    return BOTH(SUB, y, BOTH(MUL, fitted(sums, y), fitted(zero, y)));
}

static frit_value integer_matmul(frit_quantized a, frit_quantized b) {
    a.zero = along(a.zero, a.codes, a.codes->type.rank - 2);
    frit_value left = centred(a);
    if (b.codes->type.rank == 2 && (!b.zero || b.zero->type.rank < 2)) return times_bytes(left, b);
    return frit_op_matmul(left->node->graph, left, centred(b));
}

static frit_value scaled(frit_value sums, frit_value scale) {
    return frit_onnx_dequantize((frit_quantized){.codes = sums, .scale = scale});
}

frit_value frit_onnx_quantized_matmul(frit_quantized a, frit_quantized b) {
    frit_value sums = integer_matmul(a, b);
    return scaled(sums, BOTH(MUL, along(a.scale, a.codes, a.codes->type.rank - 2), b.scale));
}

static frit_value matmul_integer(frit_onnx_node *node) {
    frit_quantized a = frit_onnx_quantized_input(node, 0, -1, 2);
    return integer_matmul(a, frit_onnx_quantized_input(node, 1, -1, 3));
}

static frit_value linear_matmul(frit_onnx_node *node) {
    frit_quantized a = frit_onnx_quantized_input(node, 0, 1, 2);
    frit_value y = frit_onnx_quantized_matmul(a, frit_onnx_quantized_input(node, 3, 4, 5));
    return frit_onnx_requantize(node, y, 6, a.codes->type.dtype);
}

static frit_value with_bias(frit_onnx_node *node, frit_value y, int index) {
    if (!frit_onnx_has_input(node, index)) return y;
    return frit_onnx_add_bias(node, y, as_dtype(frit_onnx_input(node, index), y->type.dtype));
}

static frit_value dynamic_matmul(frit_onnx_node *node) {
    frit_quantized a = frit_onnx_quantize_dynamically(frit_onnx_input(node, 0));
    return with_bias(node, frit_onnx_quantized_matmul(a, frit_onnx_quantized_input(node, 1, 2, 3)),
                     4);
}

static frit_value matmul_to_float(frit_onnx_node *node) {
    frit_quantized a = frit_onnx_quantized_input(node, 0, 2, 4);
    frit_value y = frit_onnx_quantized_matmul(a, frit_onnx_quantized_input(node, 1, 3, 5));
    return as_dtype(with_bias(node, y, 6), frit_onnx_input(node, 2)->type.dtype);
}

static frit_quantized matrix_input(frit_onnx_node *node, int place, const char *transposes) {
    frit_quantized x = frit_onnx_quantized_input(node, place, place + 1, place + 2);
    frit_op_insist(node->graph, node->op->name, "each factor", x.codes, x.codes->type.rank == 2,
                   "have rank 2");
    if (frit_onnx_integer(node, transposes, 0))
        x.codes = frit_op_move_axis(node->graph, x.codes, 0, 1);
    return x;
}

static frit_value gemm(frit_onnx_node *node) {
    frit_quantized a = matrix_input(node, 0, "transA"), b = matrix_input(node, 3, "transB");
    frit_value sums = with_bias(node, integer_matmul(a, b), 6);
    frit_value scale = WITH(MUL, along(a.scale, a.codes, 0), frit_onnx_real(node, "alpha", 1));
    frit_value y = scaled(sums, BOTH(MUL, scale, b.scale));
    return frit_onnx_has_input(node, 7) ? frit_onnx_requantize(node, y, 7, a.codes->type.dtype) : y;
}

/* ---- Convolutions ---- */

static frit_value integer_conv(frit_onnx_node *node, frit_quantized x, frit_quantized w,
                               frit_value bias) {
    if ((x.zero && x.zero->type.rank) || (x.scale && x.scale->type.rank))
        FRIT_ONNX_INVALID(node, "the input must have one scale and one zero point");
    w.zero = along(w.zero, w.codes, 0);
    frit_value input = centred(x), filters = centred(w);
    return frit_onnx_apply(node, "Conv", 3, (frit_value[]){input, filters, bias});
}

static frit_value conv_integer(frit_onnx_node *node) {
    frit_quantized x = frit_onnx_quantized_input(node, 0, -1, 2);
    return integer_conv(node, x, frit_onnx_quantized_input(node, 1, -1, 3), NULL);
}

static frit_value linear_conv(frit_onnx_node *node) {
    frit_quantized x = frit_onnx_quantized_input(node, 0, 1, 2),
                   w = frit_onnx_quantized_input(node, 3, 4, 5);
    frit_value sums = integer_conv(node, x, w, frit_onnx_optional_input(node, 8));
    frit_value y = scaled(sums, along(BOTH(MUL, x.scale, w.scale), sums, 1));
    return frit_onnx_requantize(node, y, 6, x.codes->type.dtype);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_integer_products[] = {
    {"MatMulInteger", matmul_integer, 0, 0},
    {"QLinearMatMul", linear_matmul,  0, 0},
    {"ConvInteger",   conv_integer,   0, 0},
    {"QLinearConv",   linear_conv,    0, 0},
    {0},
};

const frit_onnx_operator frit_microsoft_integer_products[] = {
    {"DynamicQuantizeMatMul", dynamic_matmul,  FRIT_FLOATS, 0},
    {"MatMulIntegerToFloat",  matmul_to_float, 0,           0},
    {"QGemm",                 gemm,            0,           0},
    {0},
};
/* clang-format on */
