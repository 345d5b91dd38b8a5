/* Activation functions. */
#include "ops/activations.h"

#include "formats/onnx/node.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/elementary.h"
#include "ops/norms.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"
#include "ops/statistics.h"

static frit_value times(frit_graph *graph, frit_value x, double factor) {
    return factor == 1 ? x : frit_op_with_scalar(graph, FRIT_OP_MUL, x, factor);
}

/* x, with `below` in place of its negative elements. */
static frit_value below_zero(frit_graph *graph, frit_value x, frit_value below) {
    return frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_LESS, x, 0), below, x);
}

static frit_value relu(frit_onnx_node *node) {
    return frit_op_relu(node->graph, frit_onnx_input(node, 0));
}

static frit_value leaky_relu(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return below_zero(node->graph, x, times(node->graph, x, frit_onnx_real(node, "alpha", 0.01)));
}

static frit_value parametric_relu(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_value slope =
        frit_op_broadcast_to(graph, frit_onnx_input_like(node, 1, x), frit_shape_of(x));
    return below_zero(graph, x, frit_op_mul(graph, x, slope));
}

static frit_value thresholded_relu(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_value threshold = frit_op_scalar_like(graph, x, frit_onnx_real(node, "alpha", 1));
    return frit_op_where(graph, frit_op_greater(graph, x, threshold), x,
                         frit_op_scalar_like(graph, x, 0));
}

/* x where it is not negative, and alpha * (exp(exponent) - 1) elsewhere. The unused powers
 * are kept from overflowing, which would make the gradient NaN. */
static frit_value exponential_unit(frit_graph *graph, frit_value x, frit_value exponent,
                                   double alpha) {
    exponent = frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_LESS, x, 0), exponent,
                             frit_op_scalar_like(graph, x, 0));
    frit_value power = frit_op_unary(graph, FRIT_OP_EXP, exponent);
    return below_zero(graph, x,
                      times(graph, frit_op_with_scalar(graph, FRIT_OP_SUB, power, 1), alpha));
}

static frit_value elu(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return exponential_unit(node->graph, x, x, frit_onnx_real(node, "alpha", 1));
}

static frit_value selu(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_value unit =
        exponential_unit(node->graph, x, x, frit_onnx_real(node, "alpha", 1.67326324));
    return times(node->graph, unit, frit_onnx_real(node, "gamma", 1.05070099));
}

static frit_value celu(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    double alpha = frit_onnx_real(node, "alpha", 1);
    return exponential_unit(node->graph, x, frit_op_with_scalar(node->graph, FRIT_OP_DIV, x, alpha),
                            alpha);
}

static frit_value sigmoid(frit_onnx_node *node) {
    return frit_op_unary(node->graph, FRIT_OP_SIGMOID, frit_onnx_input(node, 0));
}

static frit_value swish(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_value scaled = times(node->graph, x, frit_onnx_real(node, "alpha", 1));
    return frit_op_mul(node->graph, x, frit_op_unary(node->graph, FRIT_OP_SIGMOID, scaled));
}

static frit_value ramp(frit_graph *graph, frit_value x, double slope, double offset) {
    frit_value line = frit_op_with_scalar(graph, FRIT_OP_ADD, times(graph, x, slope), offset);
    return frit_op_clamp(graph, line, frit_op_scalar_like(graph, x, 0),
                         frit_op_scalar_like(graph, x, 1));
}

static frit_value hard_sigmoid(frit_onnx_node *node) {
    double slope = frit_onnx_real(node, "alpha", 0.2), offset = frit_onnx_real(node, "beta", 0.5);
    return ramp(node->graph, frit_onnx_input(node, 0), slope, offset);
}

static frit_value hard_swish(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return frit_op_mul(node->graph, x, ramp(node->graph, x, 1.0 / 6, 0.5));
}

static frit_value softplus(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return frit_op_logaddexp(node->graph, x, frit_op_scalar_like(node->graph, x, 0));
}

static frit_value mish(frit_onnx_node *node) {
    frit_value gate = frit_op_unary(node->graph, FRIT_OP_TANH, softplus(node));
    return frit_op_mul(node->graph, frit_onnx_input(node, 0), gate);
}

static frit_value softsign(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), size = frit_op_unary(graph, FRIT_OP_ABS, x);
    return frit_op_div(graph, x, frit_op_with_scalar(graph, FRIT_OP_ADD, size, 1));
}

static frit_value gelu(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    bool approximate =
        frit_onnx_choice(node, "approximate", (const char *[]){"none", "tanh", NULL});
    return approximate ? frit_op_gelu_tanh(node->graph, x) : frit_op_gelu(node->graph, x);
}

/* Integers go through float64, since the attributes need not be whole. */
static frit_value shrink(frit_onnx_node *node) {
    frit_value given = frit_onnx_input(node, 0),
               x = is_real(given) ? given : as_dtype(given, FRIT_F64);
    double bias = frit_onnx_real(node, "bias", 0), edge = frit_onnx_real(node, "lambd", 0.5);
    frit_value y = choose(BOTH(LESS, like(x, edge), x), WITH(SUB, x, bias), like(x, 0));
    return as_dtype(choose(WITH(LESS, x, -edge), WITH(ADD, x, bias), y), given->type.dtype);
}

static frit_value gated(frit_onnx_node *node, frit_value gate) {
    frit_value x = frit_onnx_input_like(node, 1, gate);
    frit_op_require_shape(node->graph, node->op->name, "B", x, frit_shape_of(gate));
    return BOTH(MUL, gate, x);
}

static frit_value gated_by_gelu(frit_onnx_node *node) {
    return gated(node, gelu(node));
}

static frit_value gated_by_swish(frit_onnx_node *node) {
    return gated(node, swish(node));
}

/* Before opset 13, the axis and all those after it count as one. */
static frit_integers softmax_axes(frit_onnx_node *node) {
    int rank = frit_onnx_input(node, 0)->type.rank;
    bool flattens = node->opset < 13;
    int axis = frit_axis_resolve(node->graph, "softmax",
                                 frit_onnx_integer(node, "axis", flattens ? 1 : -1), rank);
    return frit_axes_range(node->graph, axis, flattens ? rank : axis + 1);
}

static frit_value softmax(frit_onnx_node *node) {
    return frit_op_softmax(node->graph, frit_onnx_input(node, 0), softmax_axes(node));
}

static frit_value log_softmax(frit_onnx_node *node) {
    return frit_op_log_softmax(node->graph, frit_onnx_input(node, 0), softmax_axes(node));
}

static frit_value hardmax(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_integers axes = softmax_axes(node);
    int axis = (int)axes.items[0];
    frit_value rows = frit_op_merge_axes(graph, x, axis, axis + axes.count);
    frit_expr zero = frit_expr_index(graph->pool, 0);
    frit_expr lack =
        frit_expr_max(frit_expr_sub(frit_expr_plus(zero, 1), rows->type.shape[axis]), zero);
    frit_value filled = frit_op_pad_axis(graph, rows, like(x, 0), axis, zero, lack); /* if empty */
    frit_value first =
        frit_op_position_of_extreme(graph, node->op->name, FRIT_OP_REDUCE_MAX, filled, axis, false);
    frit_value is_first = BOTH(EQUAL, frit_op_iota(graph, frit_shape_of(rows), axis),
                               frit_op_unsqueeze(graph, first, (frit_integers){1, axes.items}));
    return frit_op_reshape(graph, as_dtype(is_first, x->type.dtype), frit_shape_of(x));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_activations[] = {
    {"Relu",            relu,             FRIT_NUMBERS, 0},
    {"LeakyRelu",       leaky_relu,       FRIT_FLOATS,  0},
    {"PRelu",           parametric_relu,  FRIT_NUMBERS, 0},
    {"ThresholdedRelu", thresholded_relu, FRIT_FLOATS,  0},
    {"Elu",             elu,              FRIT_FLOATS,  0},
    {"Selu",            selu,             FRIT_FLOATS,  0},
    {"Celu",            celu,             FRIT_FLOATS,  0},
    {"Sigmoid",         sigmoid,          FRIT_FLOATS,  0},
    {"Swish",           swish,            FRIT_FLOATS,  0},
    {"HardSigmoid",     hard_sigmoid,     FRIT_FLOATS,  0},
    {"HardSwish",       hard_swish,       FRIT_FLOATS,  0},
    {"Softplus",        softplus,         FRIT_FLOATS,  0},
    {"Mish",            mish,             FRIT_FLOATS,  0},
    {"Softsign",        softsign,         FRIT_FLOATS,  0},
    {"Gelu",            gelu,             FRIT_FLOATS,  0},
    {"Shrink",          shrink,           FRIT_NUMBERS, 0},
    {"GeGLU",           gated_by_gelu,    FRIT_FLOATS,  0},
    {"SwiGLU",          gated_by_swish,   FRIT_FLOATS,  0},
    {"Hardmax",         hardmax,          FRIT_FLOATS,  0},
    {"Softmax",         softmax,          FRIT_FLOATS,  0},
    {"LogSoftmax",      log_softmax,      FRIT_FLOATS,  0},
    {0},
};
/* clang-format on */
