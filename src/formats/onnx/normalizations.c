/* Operators that divide a tensor by some measure of its spread. */
#include <math.h>

#include "formats/onnx/node.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/elementary.h"
#include "ops/norms.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/statistics.h"

static double read_epsilon(frit_onnx_node *node) {
    return frit_onnx_real(node, "epsilon", 1e-5);
}

static frit_dtype stash_dtype(frit_onnx_node *node) {
    frit_dtype dtype = frit_onnx_dtype(node->importer, frit_onnx_integer(node, "stash_type", 1));
    if (!frit_dtype_is(dtype, FRIT_FLOATS))
        FRIT_ONNX_INVALID(node, "stash_type must be a float type");
    return dtype;
}

/* The input in the precision of its statistics, which is never less than its own. */
static frit_value stashed_input(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return *frit_op_promote(node->graph, stash_dtype(node), 1, &x);
}

static frit_value in_input_dtype(frit_onnx_node *node, frit_value y) {
    return frit_op_convert(node->graph, y, frit_onnx_input(node, 0)->type.dtype);
}

static frit_integers trailing_axes(frit_onnx_node *node, int rank) {
    int first =
        frit_axis_resolve(node->graph, node->op->name, frit_onnx_integer(node, "axis", -1), rank);
    return frit_axes_range(node->graph, first, rank);
}

static void give_statistics(frit_onnx_node *node, frit_value x, frit_integers axes) {
    frit_graph *graph = node->graph;
    frit_value mean = frit_op_mean(graph, x, axes, false);
    frit_value centred = frit_op_sub(graph, x, frit_op_unreduce(graph, mean, x, axes));
    frit_value statistics[] = {mean, frit_op_inverse_rms(graph, centred, axes, read_epsilon(node))};
    for (int i = 0; i < 2; i++)
        if (frit_onnx_has_output(node, 1 + i))
            node->outputs[1 + i] = frit_op_convert(
                graph, frit_op_unsqueeze(graph, statistics[i], axes), stash_dtype(node));
}

static frit_value layer_norm(frit_onnx_node *node) {
    frit_value x = stashed_input(node), scale = frit_onnx_input(node, 1);
    frit_value bias = frit_onnx_optional_input(node, 2);
    frit_integers axes = trailing_axes(node, x->type.rank);
    if (node->output_count > 1) give_statistics(node, x, axes);
    frit_value operands[] = {x, scale, bias};
    return in_input_dtype(
        node, frit_op_layer_norm(node->graph, bias ? 3 : 2, operands, axes, read_epsilon(node)));
}

/* The result has the scale's dtype. So the rule's row lists none, which would round it to X's. */
static frit_value rms_norm(frit_onnx_node *node) {
    frit_value given = frit_onnx_input(node, 0), scale = frit_onnx_input(node, 1);
    if (!frit_dtype_is(given->type.dtype, FRIT_FLOATS) ||
        !frit_dtype_is(scale->type.dtype, FRIT_FLOATS))
        FRIT_ONNX_INVALID(node, "the input and the scale must be floats");
    frit_value x = stashed_input(node);
    frit_integers axes = trailing_axes(node, x->type.rank);
    frit_value y =
        frit_op_rms_norm(node->graph, 2, (frit_value[]){x, scale}, axes, read_epsilon(node));
    return frit_op_convert(node->graph, y, scale->type.dtype);
}

/* Puts the batch's own statistics in place of operands 3 and 4, the running ones. Outputs 1 and 2
 * are those moved toward the batch's, and before opset 14, outputs 3 and 4 are the batch's. */
static void use_batch_statistics(frit_onnx_node *node, frit_value operands[5]) {
    frit_graph *graph = node->graph;
    frit_value x = *frit_op_promote(graph, FRIT_F32, 1, operands); /* 16 bits hold no square */
    frit_integers axes = frit_axes_except(graph, frit_axes_range(graph, 1, 2), x->type.rank);
    frit_value mean = frit_op_mean(graph, x, axes, false);
    frit_value centred = frit_op_sub(graph, x, frit_op_unreduce(graph, mean, x, axes));
    frit_value current[] = {mean, frit_op_mean(graph, frit_op_square(graph, centred), axes, false)};
    double momentum = frit_onnx_real(node, "momentum", 0.9);
    for (int i = 0; i < 2; i++) {
        frit_type stated = frit_onnx_value(node->importer, node->source->inputs[3 + i])->type;
        frit_op_require_shape(graph, node->op->name, "a statistic", operands[3 + i],
                              frit_shape_of(mean));
        frit_value running = frit_op_convert(graph, operands[3 + i], x->type.dtype);
        running = frit_op_add(graph, frit_op_with_scalar(graph, FRIT_OP_MUL, running, momentum),
                              frit_op_with_scalar(graph, FRIT_OP_MUL, current[i], 1 - momentum));
        operands[3 + i] = current[i];
        for (int output = 1 + i; output < (node->opset < 14 ? 5 : 3); output += 2) {
            frit_value statistic = output < 3 ? running : current[i];
            if (frit_onnx_has_output(node, output))
                node->outputs[output] = frit_op_convert(
                    graph,
                    frit_op_reshape(graph, statistic, (frit_extents){stated.rank, stated.shape}),
                    stated.dtype);
        }
    }
}

/* Before opset 14, training is told by the outputs. An input of rank 1 has one channel, and with
 * spatial=0 each element of a sample is a channel. */
static frit_value batch_norm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value operands[5];
    for (int i = 0; i < 5; i++) operands[i] = frit_onnx_input(node, i);
    frit_extents shape = frit_shape_of(operands[0]);
    if (!shape.count) FRIT_ONNX_INVALID(node, "the input needs a batch axis");
    if (!frit_onnx_flag(node, "spatial", true) || shape.count == 1) {
        frit_expr flat[] = {shape.items[0],
                            frit_expr_product(graph->pool, shape.count - 1, shape.items + 1)};
        for (int i = 0; i < 5; i++)
            operands[i] = frit_op_reshape(
                graph, operands[i], i ? (frit_extents){1, flat + 1} : (frit_extents){2, flat});
    }
    frit_onnx_attribute(node, "momentum", FRIT_ONNX_REAL);
    if (node->opset < 14 ? frit_onnx_has_output(node, 1)
                         : frit_onnx_flag(node, "training_mode", false))
        use_batch_statistics(node, operands);
    frit_value y = frit_op_batch_norm(graph, operands, 1, read_epsilon(node));
    return in_input_dtype(node, frit_op_reshape(graph, y, shape));
}

/* y * scale + bias, where inputs 1 and 2 hold those for each place along axis 1. */
static frit_value scale_channels(frit_onnx_node *node, frit_value y) {
    frit_graph *graph = node->graph;
    frit_integers channel = frit_axes_range(graph, 1, 2);
    frit_value scale =
        frit_op_broadcast(graph, frit_onnx_input_like(node, 1, y), frit_shape_of(y), channel);
    frit_value bias =
        frit_op_broadcast(graph, frit_onnx_input_like(node, 2, y), frit_shape_of(y), channel);
    return frit_op_add(graph, frit_op_mul(graph, y, scale), bias);
}

static void check_channels(frit_onnx_node *node) {
    if (frit_onnx_input(node, 0)->type.rank < 2)
        FRIT_ONNX_INVALID(node, "the input needs a batch axis and a channel axis");
}

/* Over all axes after the second. */
static frit_value normalize_channels(frit_onnx_node *node, frit_value x) {
    frit_integers axes = frit_axes_range(node->graph, 2, x->type.rank);
    return in_input_dtype(node, frit_op_layer_norm(node->graph, 1, &x, axes, read_epsilon(node)));
}

static frit_value instance_norm(frit_onnx_node *node) {
    check_channels(node);
    return scale_channels(node, normalize_channels(node, frit_onnx_input(node, 0)));
}

/* The scale and bias are for each group before opset 21, and for each channel from then on. */
static frit_value group_norm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    check_channels(node);
    frit_value x = stashed_input(node);
    int64_t groups = frit_onnx_count(node, "num_groups", 0);
    frit_value y = normalize_channels(node, frit_op_group_axis(graph, x, 1, groups));
    if (node->opset < 21) return frit_op_reshape(graph, scale_channels(node, y), frit_shape_of(x));
    return scale_channels(node, frit_op_reshape(graph, y, frit_shape_of(x)));
}

/* ---- The older ones ---- */

static frit_value mean_variance_norm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_integers axes = frit_onnx_attribute(node, "axes", FRIT_ONNX_INTEGERS)
                             ? frit_onnx_integers(node, "axes")
                             : (frit_integers){3, (int64_t[]){0, 2, 3}};
    if (!axes.count) axes = frit_axes_range(graph, 0, x->type.rank);
    frit_value centred = frit_op_sub(graph, x, frit_op_mean(graph, x, axes, true));
    frit_value deviation =
        frit_op_root_of_squares(frit_op_mean(graph, frit_op_square(graph, centred), axes, true));
    return frit_op_div(
        graph, centred,
        frit_op_with_scalar(graph, FRIT_OP_ADD, deviation, frit_onnx_real(node, "epsilon", 1e-9)));
}

static frit_value lp_norm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    int64_t p = frit_onnx_integer(node, "p", 2);
    if (p != 1 && p != 2) FRIT_ONNX_INVALID(node, "p must be 1 or 2");
    frit_value terms = p == 1 ? frit_op_unary(graph, FRIT_OP_ABS, x) : frit_op_square(graph, x);
    frit_integers axis = frit_integers_filled(graph, 1, frit_onnx_integer(node, "axis", -1));
    frit_value norm = frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, terms, axis, true);
    if (p == 2) norm = frit_op_root_of_squares(norm);
    frit_value is_zero = frit_op_with_scalar(graph, FRIT_OP_EQUAL, norm, 0);
    return frit_op_div(
        graph, x, frit_op_where(graph, is_zero, frit_op_scalar_like(graph, x, INFINITY), norm));
}

static frit_value local_response_norm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    check_channels(node);
    frit_value x = frit_onnx_input(node, 0);
    int64_t size = frit_onnx_count(node, "size", 0);
    frit_value padded = frit_op_pad_axis(graph, x, frit_op_scalar_like(graph, x, 0), 1,
                                         frit_expr_index(graph->pool, (size - 1) / 2),
                                         frit_expr_index(graph->pool, size / 2));
    frit_value windows = frit_op_unfold_axis(graph, frit_op_square(graph, padded), 1,
                                             frit_expr_index(graph->pool, size), 1);
    frit_value base = frit_op_mean(graph, windows, frit_integers_filled(graph, 1, -1), false);
    base = frit_op_with_scalar(graph, FRIT_OP_MUL, base, frit_onnx_real(node, "alpha", 1e-4));
    base = frit_op_with_scalar(graph, FRIT_OP_ADD, base, frit_onnx_real(node, "bias", 1));
    return frit_op_mul(
        graph, x,
        frit_op_with_scalar(graph, FRIT_OP_POW, base, -frit_onnx_real(node, "beta", 0.75)));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_normalizations[] = {
    {"LayerNormalization",        layer_norm,          FRIT_FLOATS, 0},
    {"RMSNormalization",          rms_norm,            0,           0},
    {"BatchNormalization",        batch_norm,          FRIT_FLOATS, 0},
    {"InstanceNormalization",     instance_norm,       FRIT_FLOATS, 0},
    {"GroupNormalization",        group_norm,          FRIT_FLOATS, 0},
    {"MeanVarianceNormalization", mean_variance_norm,  FRIT_FLOATS, 0},
    {"LpNormalization",           lp_norm,             FRIT_FLOATS, 0},
    {"LRN",                       local_response_norm, FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
