#include "ops/creation.h"

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/rows.h"
#include "ops/shapes.h"

static frit_value zero_or_one(frit_graph *graph, frit_dtype dtype, bool one) {
    frit_value truth = frit_op_scalar(graph, FRIT_BOOL, (frit_number){.integer = one});
    return frit_op_convert(graph, truth, dtype);
}

frit_value frit_op_zeros(frit_graph *graph, frit_dtype dtype, frit_extents shape) {
    return frit_op_broadcast_to(graph, zero_or_one(graph, dtype, false), shape);
}

frit_value frit_op_count_along(frit_graph *graph, frit_expr extent, int axis, int rank) {
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, rank);
    for (int i = 0; i < rank; i++) shape[i] = i == axis ? extent : frit_expr_index(graph->pool, 1);
    return frit_op_iota(graph, (frit_extents){rank, shape}, axis);
}

frit_value frit_op_count_narrowly(frit_graph *graph, frit_expr extent) {
    return frit_op_convert(graph, frit_op_count_along(graph, extent, 0, 1),
                           extent->range.max < INT32_MAX ? FRIT_I32 : FRIT_I64);
}

static frit_value filled(const call *c, frit_value fill) {
    frit_op_require_sizes(c->graph, c->op->name, "shape", c->a.shape);
    return frit_op_fit(c->graph, c->op->name, "the fill", fill, c->a.shape);
}

static frit_value zeros(call *c) {
    return filled(c, zero_or_one(c->graph, GIVEN(c, DTYPE) ? c->a.dtype : FRIT_F32, false));
}

static frit_value ones(call *c) {
    return filled(c, zero_or_one(c->graph, GIVEN(c, DTYPE) ? c->a.dtype : FRIT_F32, true));
}

/* Bools, integers, floats, and then complex numbers. */
static int generality(frit_dtype dtype) {
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX)) return 3;
    return frit_dtype_is_real(dtype) ? 2 : dtype != FRIT_BOOL;
}

static frit_value full(call *c) {
    frit_value fill = c->in[0];
    frit_dtype dtype = GIVEN(c, DTYPE) ? c->a.dtype : fill->type.dtype;
    frit_op_insist(
        c->graph, "full", "the fill", fill, generality(fill->type.dtype) <= generality(dtype),
        frit_format(c->graph->arena, "be of a kind that %s holds", frit_dtypes[dtype].name));
    return filled(c, frit_op_convert(c->graph, fill, dtype));
}

/* Whether `dtype` has room for an index. */
static frit_expr holds(frit_dtype dtype, frit_expr value) {
    frit_pool *pool = value->pool;
    if (dtype == FRIT_I64 || frit_dtype_is_real(frit_dtype_part(dtype)))
        return frit_expr_bool(pool, true);
    frit_expr above = frit_expr_le(frit_expr_index(pool, frit_number_lowest(dtype).integer), value);
    if (dtype == FRIT_U64) return above;
    frit_expr highest = frit_expr_index(pool, frit_number_highest(dtype).integer);
    return frit_expr_and(above, frit_expr_le(value, highest));
}

static frit_value arange(call *c) {
    frit_graph *graph = c->graph;
    frit_dtype dtype = GIVEN(c, DTYPE) ? c->a.dtype : FRIT_I64;
    frit_expr zero = frit_expr_index(graph->pool, 0), start = GIVEN(c, START) ? c->a.start : zero;
    int64_t step = GIVEN(c, STEP) ? c->a.step : 1;
    if (step == 0 || step == INT64_MIN)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "arange: step cannot be %lld", (long long)step);
    frit_expr span = frit_expr_times(frit_expr_sub(c->a.stop, start), step > 0 ? 1 : -1);
    frit_expr count = frit_expr_max(frit_expr_over_up(span, step > 0 ? step : -step), zero);
    frit_expr last = frit_expr_add(start, frit_expr_times(frit_expr_plus(count, -1), step));
    frit_expr fits = frit_expr_and(holds(dtype, start), holds(dtype, last));
    frit_graph_require(graph, frit_expr_or(fits, frit_expr_eq(count, zero)),
                       "arange: %s must hold the numbers from %s to %s", frit_dtypes[dtype].name,
                       frit_expr_text(graph->arena, start), frit_expr_text(graph->arena, last));
    frit_value strides = frit_op_mul(graph, frit_op_count_along(graph, count, 0, 1),
                                     frit_op_extent(graph, frit_expr_index(graph->pool, step)));
    return frit_op_convert(graph, frit_op_add(graph, strides, frit_op_extent(graph, start)), dtype);
}

/* clang-format off */
static const named_op rows[] = {
    {"zeros", USE("shape=[..] dtype=f32", 0, 0, HAS(SHAPE), HAS(DTYPE), zeros),
     .meaning = "A tensor of zeros"},
    {"ones", USE("shape=[..] dtype=f32", 0, 0, HAS(SHAPE), HAS(DTYPE), ones),
     .meaning = "A tensor of ones"},
    {"full", USE("fill shape=[..] dtype=same", 1, 1, HAS(SHAPE), HAS(DTYPE), full),
     .meaning = "The fill at every place; `dtype` may not be of a narrower kind than the fill's"},
    {"arange", USE("start=0 stop=.. step=1 dtype=i64", 0, 0,
                   HAS(STOP), HAS(START) | HAS(STEP) | HAS(DTYPE), arange),
     .meaning = "The integers start, start + step, ... that come before `stop`"},
};
/* clang-format on */

const frit_op_rows frit_creation_rows = {FRIT_COUNT(rows), rows};
