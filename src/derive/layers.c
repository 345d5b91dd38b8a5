/* The derivatives of softmax and its kin, the norms and embeddings. Each tangent is arranged so
 * that its transpose is the gradient that one would write by hand. */
#include "ops/layers.h"

#include <math.h>

#include "derive/rules.h"
#include "ops/axes.h"
#include "ops/creation.h"
#include "ops/norms.h"
#include "ops/places.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* These three work along the op's axes, and give the shape of its first operand. */
static frit_value spread(const frit_primal *p, frit_value reduced) {
    return frit_op_unreduce(p->graph, reduced, p->in[0], p->attributes->axes);
}

static frit_value total(const frit_primal *p, frit_value x) {
    return spread(p, frit_sum_over(x, p->attributes->axes));
}

static frit_value mean(const frit_primal *p, frit_value x) {
    return spread(p, frit_op_mean(p->graph, x, p->attributes->axes, false));
}

/* ---- Softmax ---- */

/* The gradient is y (g - sum(g y)). */
static frit_value softmax(frit_primal *p, int operand, frit_value t, int result) {
    (void)operand;
    frit_value y = p->out[result], weighed = BOTH(MUL, y, t);
    return BOTH(SUB, weighed, BOTH(MUL, y, total(p, weighed)));
}

/* The gradient is g - exp(y) sum(g). */
static frit_value log_softmax(frit_primal *p, int operand, frit_value t, int result) {
    (void)operand;
    return BOTH(SUB, t, total(p, BOTH(MUL, OF(EXP, p->out[result]), t)));
}

/* Softmax, from the maximum and the sum that the op has found. Unlike exp(x - logsumexp(x)), it
 * keeps its digits when x is large. */
static frit_value shares(const frit_primal *p, frit_integers axes) {
    return OF(EXP, frit_op_log_softmax(p->graph, p->in[0], axes));
}

static frit_value logsumexp(frit_primal *p, int operand, frit_value t, int result) {
    (void)operand;
    frit_integers axes = p->attributes->axes;
    frit_value is_nothing = spread(p, WITH(EQUAL, p->out[result], -INFINITY));
    return frit_sum_over(BOTH(MUL, t, override(shares(p, axes), is_nothing, 0)), axes);
}

/* The gradient is g (softmax - one_hot), which needs no scatter. Classes are numbered from 1, as a
 * dropped label reads 0. */
static frit_value cross_entropy(frit_primal *p, int operand, frit_value t, int result) {
    (void)result;
    frit_graph *graph = p->graph;
    frit_value logits = p->in[operand];
    frit_integers axis = {1, &p->attributes->axis};
    frit_value classes =
        WITH(ADD, frit_op_count_narrowly(graph, logits->type.shape[*axis.items]), 1);
    frit_bounds bounds = frit_bounds_named(graph, "cross_entropy", p->attributes->bounds);
    frit_value label = frit_op_unreduce(
        graph, frit_op_take_bounded(graph, classes, p->in[1], 0, bounds), logits, axis);
    frit_value is_label =
        BOTH(EQUAL, label, frit_op_broadcast(graph, classes, frit_shape_of(logits), axis));
    frit_value slope = BOTH(SUB, shares(p, axis), as_dtype(is_label, logits->type.dtype));
    return frit_sum_over(BOTH(MUL, t, override(slope, WITH(EQUAL, label, 0), 0)), axis);
}

/* ---- Norms ---- */

/* With r the inverse deviation, z the normalized x and h the cotangent times the scale, the
 * gradient is r (h - z mean(h z) - mean(h)); rms_norm lacks the last term. */
static frit_value normalized(const frit_primal *p, int operand, frit_value t, bool is_centred) {
    frit_graph *graph = p->graph;
    const frit_attributes *a = p->attributes;
    frit_value x = p->in[0];
    frit_extents shape = frit_shape_of(x);
    if (operand == 2) return frit_op_broadcast_to(graph, t, shape);
    frit_value z =
        (is_centred ? frit_op_layer_norm : frit_op_rms_norm)(graph, 1, &x, a->axes, a->epsilon);
    if (operand == 1) return BOTH(MUL, z, frit_op_broadcast_to(graph, t, shape));

    if (is_centred) x = BOTH(SUB, x, mean(p, x));
    t = BOTH(MUL, t, spread(p, frit_op_inverse_rms(graph, x, a->axes, a->epsilon)));
    frit_value along = BOTH(MUL, z, mean(p, BOTH(MUL, z, t)));
    t = BOTH(SUB, is_centred ? BOTH(SUB, t, mean(p, t)) : t, along);
    return p->count > 1 ? BOTH(MUL, t, frit_op_broadcast_to(graph, p->in[1], shape)) : t;
}

static frit_value layer_norm(frit_primal *p, int operand, frit_value t, int result) {
    (void)result;
    return normalized(p, operand, t, true);
}

static frit_value rms_norm(frit_primal *p, int operand, frit_value t, int result) {
    (void)result;
    return normalized(p, operand, t, false);
}

/* ---- Embeddings ---- */

/* The gradient is that of `embedding_backward`. A 16-bit float may hold a row's mean, but neither
 * its sum nor its count. */
static frit_value embedding(frit_primal *p, int operand, frit_value t, int result) {
    (void)operand, (void)result;
    frit_value rows = p->attributes->scale_by_frequency ? frit_op_widen_narrow(p->graph, t) : t;
    rows = frit_op_weigh_rows(p->graph, rows, p->in[1], p->attributes);
    return as_dtype(frit_op_take(p->graph, rows, p->in[1], 0), t->type.dtype);
}

static const frit_derivative rows[] = {
    {"softmax", .tangent = softmax},       {"log_softmax", .tangent = log_softmax},
    {"logsumexp", .tangent = logsumexp},   {"cross_entropy", .tangent = cross_entropy},
    {"layer_norm", .tangent = layer_norm}, {"rms_norm", .tangent = rms_norm},
    {"embedding", .tangent = embedding},
};

const frit_derivative_rows frit_layer_derivatives = {FRIT_COUNT(rows), rows};
