#include "ops/statistics.h"

#include <math.h>

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/complex.h"
#include "ops/composite.h"
#include "ops/elementary.h"
#include "ops/reductions.h"
#include "ops/rows.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Extremes ---- */

frit_value frit_op_position_of_extreme(frit_graph *graph, const char *op, frit_primitive reduction,
                                       frit_value x, int64_t axis, bool last) {
    int along = frit_axis_resolve(graph, op, axis, x->type.rank);
    frit_integers axes = frit_axes_range(graph, along, along + 1);
    frit_graph_require(graph, frit_expr_lt(frit_expr_index(graph->pool, 0), x->type.shape[along]),
                       "%s: axis %d must not be empty", op, along);
    frit_value extreme =
        frit_op_unreduce(graph, frit_op_reduce(graph, reduction, x, axes, false), x, axes);
    frit_value holds =
        frit_op_binary(graph, FRIT_OP_OR, frit_op_binary(graph, FRIT_OP_EQUAL, x, extreme),
                       frit_op_is_nan(graph, x));
    /* Some position holds, so the rest may count as the worst one. That keeps all in range. */
    frit_value worst = frit_op_extent(graph, last ? frit_expr_index(graph->pool, 0)
                                                  : frit_expr_plus(x->type.shape[along], -1));
    frit_value positions =
        frit_op_where(graph, holds, frit_op_iota(graph, frit_shape_of(x), along), worst);
    return frit_op_reduce(graph, last ? FRIT_OP_REDUCE_MAX : FRIT_OP_REDUCE_MIN, positions, axes,
                          false);
}

/* The axes are first merged into a last one. */
static frit_value position_of_extreme(const call *c, frit_primitive reduction) {
    frit_graph *graph = c->graph;
    frit_value x = c->in[0];
    frit_integers axes = axes_or_all(c), others = frit_axes_except(graph, axes, x->type.rank);
    frit_expr count = frit_size_along(graph, x, axes);
    frit_op_insist(graph, c->op->name, "x", x, frit_dtype_is(x->type.dtype, FRIT_ANY), "be real");
    frit_op_require(graph, c->op->name, "x", x,
                    frit_expr_lt(frit_expr_index(graph->pool, 0), count),
                    "have elements along the axes");
    x = frit_op_transpose(graph, x, frit_integers_join(graph, others, axes));
    x = frit_op_merge_axes(graph, x, others.count, x->type.rank);
    frit_value y = frit_op_position_of_extreme(graph, c->op->name, reduction, x, -1, false);
    return c->a.keep_axes ? frit_op_unsqueeze(graph, y, axes) : y;
}

static frit_value argmax(call *c) {
    return position_of_extreme(c, FRIT_OP_REDUCE_MAX);
}

static frit_value argmin(call *c) {
    return position_of_extreme(c, FRIT_OP_REDUCE_MIN);
}

/* ---- Variance ---- */

static frit_value mean_of(const frit_composition *c) {
    return frit_op_mean(c->region, c->inputs[0], c->attributes->axes, false);
}

/* The count less the correction, and at least 0. */
static frit_value degrees_of_freedom(const frit_composition *c, frit_dtype dtype) {
    frit_graph *region = c->region;
    frit_value count =
        frit_op_extent(region, frit_size_along(region, c->inputs[0], c->attributes->axes));
    frit_value free = frit_op_with_scalar(
        region, FRIT_OP_SUB, frit_op_convert(region, count, FRIT_F64), c->attributes->correction);
    return frit_op_convert(region, frit_op_with_scalar(region, FRIT_OP_MAXIMUM, free, 0), dtype);
}

/* Two passes, so that it survives a mean far from zero. */
static frit_value variance_of(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_integers axes = c->attributes->axes;
    frit_value x = c->inputs[0];
    frit_value distance = frit_op_sub(region, x, frit_op_unreduce(region, mean_of(c), x, axes));
    frit_value square = frit_op_square(region, frit_op_real(region, distance));
    if (frit_is_complex(x))
        square =
            frit_op_add(region, square, frit_op_square(region, frit_op_imag(region, distance)));
    frit_value sum = frit_op_reduce(region, FRIT_OP_REDUCE_SUM, square, axes, false);
    return frit_op_div(region, sum, degrees_of_freedom(c, sum->type.dtype));
}

static void yield_reduced(const frit_composition *c, frit_value y) {
    const frit_attributes *a = c->attributes;
    frit_op_yield(c, a->keep_axes ? frit_op_unsqueeze(c->region, y, a->axes) : y);
}

static void var(const frit_composition *c) {
    yield_reduced(c, variance_of(c));
}

static void var_mean(const frit_composition *c) {
    yield_reduced(c, variance_of(c));
    yield_reduced(c, mean_of(c));
}

frit_value frit_op_root_of_squares(frit_value sum) {
    frit_value is_zero = WITH(EQUAL, sum, 0);
    return override(OF(SQRT, override(sum, is_zero, 1)), is_zero, 0);
}

static void std(const frit_composition *c) {
    yield_reduced(c, frit_op_root_of_squares(variance_of(c)));
}

static frit_value spread(call *c) {
    frit_value x = c->in[0];
    if (!isfinite(c->a.correction))
        frit_graph_fail(c->graph, FRIT_ERROR_ARGUMENT, "%s: correction cannot be %g", c->op->name,
                        c->a.correction);
    if (frit_dtype_is(x->type.dtype, FRIT_BITS)) x = frit_op_convert(c->graph, x, FRIT_F64);
    c->a.axes = axes_or_all(c);
    c->a.given = c->op->optional;
    return frit_op_composite(c->graph, c->op->name, c->op->region, 1, &x, c->a);
}

#define POSITION(builder)                                                                          \
    USE("x axes=all keep_axes=false", 1, 1, 0, HAS(AXES) | HAS(KEEP_AXES), builder)
#define SPREAD(meaning)                                                                            \
    USE("x axes=all correction=0 keep_axes=false", 1, 1, 0,                                        \
        HAS(AXES) | HAS(CORRECTION) | HAS(KEEP_AXES), spread),                                     \
        .region = (meaning)

/* clang-format off */
static const named_op rows[] = {
    {"argmax", POSITION(argmax),
     .meaning = "The row-major position over `axes` of the first largest element, or first NaN"},
    {"argmin", POSITION(argmin),
     .meaning = "The row-major position over `axes` of the first smallest element, or first NaN"},
    {"var", SPREAD(var),
     .meaning = "The sum of squared distances from the mean, over max(count - correction, 0)"},
    {"var_mean", SPREAD(var_mean), .meaning = "Two results: `var` and the mean"},
    {"std", SPREAD(std), .meaning = "The square root of `var`"},
};
/* clang-format on */

const frit_op_rows frit_statistics_rows = {FRIT_COUNT(rows), rows};
