/* Whatever is the same along the reduced axes, such as a reciprocal, is computed before it is
 * broadcast back. */
#include "ops/norms.h"

#include "ops/axes.h"
#include "ops/complex.h"
#include "ops/composite.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/shapes.h"

/* x op reduced, along the composition's axes. */
static frit_value combine(const frit_composition *c, frit_primitive op, frit_value x,
                          frit_value reduced) {
    frit_value spread = frit_op_unreduce(c->region, reduced, x, c->attributes->axes);
    return frit_op_binary(c->region, op, x, spread);
}

static frit_value reduce(const frit_composition *c, frit_primitive op, frit_value x) {
    return frit_op_reduce(c->region, op, x, c->attributes->axes, false);
}

static frit_value less_its_maximum(const frit_composition *c) {
    return combine(c, FRIT_OP_SUB, c->inputs[0], reduce(c, FRIT_OP_REDUCE_MAX, c->inputs[0]));
}

static void softmax(const frit_composition *c) {
    frit_value powers = frit_op_unary(c->region, FRIT_OP_EXP, less_its_maximum(c));
    frit_value share = frit_op_reciprocal(c->region, reduce(c, FRIT_OP_REDUCE_SUM, powers));
    frit_op_yield(c, combine(c, FRIT_OP_MUL, powers, share));
}

/* log(sum(exp(shifted))). The maximum's own term, which is 1, is kept out of the sum. It would
 * swallow the small ones, and round the logarithm of a near certainty to 0. */
static frit_value log_of_total(const frit_composition *c, frit_value shifted) {
    frit_graph *region = c->region;
    frit_value is_top = frit_op_with_scalar(region, FRIT_OP_EQUAL, shifted, 0);
    frit_value tops =
        reduce(c, FRIT_OP_REDUCE_SUM, frit_op_convert(region, is_top, shifted->type.dtype));
    frit_value lesser = frit_op_where(region, is_top, frit_op_scalar_like(region, shifted, 0),
                                      frit_op_unary(region, FRIT_OP_EXP, shifted));
    frit_value rest = frit_op_add(region, reduce(c, FRIT_OP_REDUCE_SUM, lesser),
                                  frit_op_with_scalar(region, FRIT_OP_SUB, tops, 1));
    return frit_op_unary(region, FRIT_OP_LOG1P, rest);
}

static void log_softmax(const frit_composition *c) {
    frit_value shifted = less_its_maximum(c);
    frit_op_yield(c, combine(c, FRIT_OP_SUB, shifted, log_of_total(c, shifted)));
}

/* Its steps are those of log_softmax, so its gradient finds them done. */
static void logsumexp(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value top = reduce(c, FRIT_OP_REDUCE_MAX, c->inputs[0]);
    frit_value sum = frit_op_add(region, top, log_of_total(c, less_its_maximum(c)));
    frit_op_yield(c, frit_op_where(region, frit_op_is_inf(region, top), top, sum));
}

static frit_value root_of_sum(frit_graph *graph, frit_value x, double epsilon) {
    return frit_op_unary(graph, FRIT_OP_SQRT, frit_op_with_scalar(graph, FRIT_OP_ADD, x, epsilon));
}

frit_value frit_op_inverse_rms(frit_graph *graph, frit_value x, frit_integers axes,
                               double epsilon) {
    frit_value mean_square = frit_op_mean(graph, frit_op_mul(graph, x, x), axes, false);
    return frit_op_reciprocal(graph, root_of_sum(graph, mean_square, epsilon));
}

static void yield_normalized(const frit_composition *c, frit_value x) {
    frit_graph *region = c->region;
    frit_extents shape = frit_shape_of(x);
    x = combine(c, FRIT_OP_MUL, x,
                frit_op_inverse_rms(region, x, c->attributes->axes, c->attributes->epsilon));
    if (c->count > 1) x = frit_op_mul(region, x, frit_op_broadcast_to(region, c->inputs[1], shape));
    if (c->count > 2) x = frit_op_add(region, x, frit_op_broadcast_to(region, c->inputs[2], shape));
    frit_op_yield(c, x);
}

static void rms_norm(const frit_composition *c) {
    yield_normalized(c, c->inputs[0]);
}

/* Two passes, so that the variance survives a mean far from zero. */
static void layer_norm(const frit_composition *c) {
    frit_value mean = frit_op_mean(c->region, c->inputs[0], c->attributes->axes, false);
    yield_normalized(c, combine(c, FRIT_OP_SUB, c->inputs[0], mean));
}

static void batch_norm(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value x = c->inputs[0], scale = c->inputs[1], bias = c->inputs[2], mean = c->inputs[3];
    frit_extents shape = frit_shape_of(x);
    frit_integers axis = {1, &c->attributes->axis};
    scale = frit_op_div(region, scale, root_of_sum(region, c->inputs[4], c->attributes->epsilon));
    x = frit_op_sub(region, x, frit_op_broadcast(region, mean, shape, axis));
    x = frit_op_mul(region, x, frit_op_broadcast(region, scale, shape, axis));
    frit_op_yield(c, frit_op_add(region, x, frit_op_broadcast(region, bias, shape, axis)));
}

static frit_value emit_over_axes(frit_graph *graph, const char *name, frit_meaning *meaning,
                                 int count, const frit_value *operands,
                                 frit_attributes attributes) {
    frit_op_refuse_complex(graph, name, count, operands);
    attributes.given |= FRIT_HAS(AXES);
    attributes.axes = frit_axes_sorted(graph, name, attributes.axes, operands[0]->type.rank);
    operands = frit_op_promote(graph, FRIT_F32, count, operands);
    return frit_op_composite(graph, name, meaning, count, operands, attributes);
}

frit_value frit_op_softmax(frit_graph *graph, frit_value x, frit_integers axes) {
    return emit_over_axes(graph, "softmax", softmax, 1, &x, (frit_attributes){.axes = axes});
}

frit_value frit_op_log_softmax(frit_graph *graph, frit_value x, frit_integers axes) {
    frit_attributes attributes = {.axes = axes};
    return emit_over_axes(graph, "log_softmax", log_softmax, 1, &x, attributes);
}

frit_value frit_op_logsumexp(frit_graph *graph, frit_value x, frit_integers axes, bool keep_axes) {
    frit_attributes attributes = {.axes = axes};
    frit_value y = emit_over_axes(graph, "logsumexp", logsumexp, 1, &x, attributes);
    return keep_axes ? frit_op_unsqueeze(graph, y, y->node->attributes.axes) : y;
}

frit_value frit_op_layer_norm(frit_graph *graph, int count, const frit_value *operands,
                              frit_integers axes, double epsilon) {
    frit_attributes attributes = {.given = FRIT_HAS(EPSILON), .axes = axes, .epsilon = epsilon};
    return emit_over_axes(graph, "layer_norm", layer_norm, count, operands, attributes);
}

frit_value frit_op_rms_norm(frit_graph *graph, int count, const frit_value *operands,
                            frit_integers axes, double epsilon) {
    frit_attributes attributes = {.given = FRIT_HAS(EPSILON), .axes = axes, .epsilon = epsilon};
    return emit_over_axes(graph, "rms_norm", rms_norm, count, operands, attributes);
}

frit_value frit_op_batch_norm(frit_graph *graph, const frit_value operands[5], int64_t axis,
                              double epsilon) {
    frit_op_refuse_complex(graph, "batch_norm", 5, operands);
    axis = frit_axis_resolve(graph, "batch_norm", axis, operands[0]->type.rank);
    for (int i = 1; i < 5; i++)
        if (operands[i]->type.rank != 1)
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                            "batch_norm: scale, bias, mean and variance need rank 1, but one is %s",
                            frit_type_text(graph->arena, operands[i]->type));
    frit_attributes attributes = {
        .given = FRIT_HAS(AXIS) | FRIT_HAS(EPSILON), .axis = axis, .epsilon = epsilon};
    operands = frit_op_promote(graph, FRIT_F32, 5, operands);
    return frit_op_composite(graph, "batch_norm", batch_norm, 5, operands, attributes);
}
