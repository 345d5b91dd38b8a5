#include "ops/scans.h"

#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/composite.h"
#include "ops/constants.h"
#include "ops/indexing.h"
#include "ops/pointwise.h"
#include "ops/rows.h"
#include "ops/shapes.h"

static void require_order(frit_graph *graph, const char *op, frit_value x) {
    frit_op_insist(graph, op, "x", x, frit_dtype_is(x->type.dtype, FRIT_ANY), "be real");
}

/* ---- Running totals ---- */

frit_value frit_op_running(frit_graph *graph, frit_value x, int64_t axis, const char *combine) {
    frit_attributes attributes = {.axis = frit_axis_resolve(graph, "scan", axis, x->type.rank),
                                  .combine = combine};
    return frit_emit(graph, FRIT_OP_SCAN, 1, &x, &attributes);
}

static void yield_totals(const frit_composition *c, frit_value totals, double initial) {
    frit_graph *region = c->region;
    frit_expr added = frit_expr_index(region->pool, c->attributes->include_initial);
    frit_op_yield(c, frit_op_pad_axis(region, totals, frit_op_scalar_like(region, totals, initial),
                                      (int)c->attributes->axis, added,
                                      frit_expr_index(region->pool, 0)));
}

/* Floats are added in double precision, so that long sums do not drift. */
static void sums(const frit_composition *c) {
    frit_value x = c->inputs[0];
    frit_dtype dtype = x->type.dtype;
    if (!frit_dtype_is(dtype, FRIT_BITS)) x = *frit_op_promote(c->region, FRIT_F64, 1, &x);
    frit_value totals = frit_op_running(c->region, x, c->attributes->axis, "add");
    yield_totals(c, frit_op_convert(c->region, totals, dtype), 0);
}

static void products(const frit_composition *c) {
    yield_totals(c, frit_op_running(c->region, c->inputs[0], c->attributes->axis, "mul"), 1);
}

static frit_value cumulative(frit_graph *graph, const char *op, frit_meaning *meaning, frit_value x,
                             int64_t axis, bool include_initial) {
    frit_attributes attributes = {.given = HAS(AXIS) | HAS(INCLUDE_INITIAL),
                                  .axis = frit_axis_resolve(graph, op, axis, x->type.rank),
                                  .include_initial = include_initial};
    return frit_op_composite(graph, op, meaning, 1, &x, attributes);
}

frit_value frit_op_cumulative_sum(frit_graph *graph, frit_value x, int64_t axis,
                                  bool include_initial) {
    return cumulative(graph, "cumulative_sum", sums, x, axis, include_initial);
}

frit_value frit_op_cumulative_prod(frit_graph *graph, frit_value x, int64_t axis,
                                   bool include_initial) {
    return cumulative(graph, "cumulative_prod", products, x, axis, include_initial);
}

static frit_value cumulative_widened(call *c) {
    frit_value x = frit_op_widen_whole(c->graph, c->in[0]);
    return cumulative(c->graph, c->op->name, c->op->region, x, axis_or_last(c),
                      c->a.include_initial);
}

static frit_value cumulative_max(call *c) {
    require_order(c->graph, c->op->name, c->in[0]);
    return frit_op_running(c->graph, c->in[0], axis_or_last(c), "max");
}

static frit_value cumulative_min(call *c) {
    require_order(c->graph, c->op->name, c->in[0]);
    return frit_op_running(c->graph, c->in[0], axis_or_last(c), "min");
}

/* ---- Sorting ---- */

frit_value frit_op_ranking(frit_graph *graph, frit_value x, int64_t axis, bool descending) {
    frit_attributes attributes = {.axis = frit_axis_resolve(graph, "argsort", axis, x->type.rank),
                                  .descending = descending};
    return frit_emit(graph, FRIT_OP_ARGSORT, 1, &x, &attributes);
}

static frit_value ranking_of(const frit_composition *c) {
    return frit_op_ranking(c->region, c->inputs[0], c->attributes->axis, c->attributes->descending);
}

static void yield_values(const frit_composition *c, frit_value positions) {
    frit_op_yield(c,
                  frit_op_gather_elements(c->region, c->inputs[0], positions, c->attributes->axis));
}

static void sorted(const frit_composition *c) {
    yield_values(c, ranking_of(c));
}

static void foremost(const frit_composition *c) {
    frit_value positions =
        frit_op_slice_axis(c->region, ranking_of(c), (int)c->attributes->axis,
                           frit_expr_index(c->region->pool, 0), c->attributes->k, 1);
    yield_values(c, positions);
    frit_op_yield(c, positions);
}

static frit_value sort(call *c) {
    require_order(c->graph, "sort", c->in[0]);
    c->a.axis = axis_or_last(c);
    c->a.given = c->op->optional;
    return frit_op_composite(c->graph, "sort", sorted, 1, c->in, c->a);
}

frit_value frit_op_top_k(frit_graph *graph, frit_value x, frit_expr k, int64_t axis, bool largest) {
    require_order(graph, "top_k", x);
    int along = frit_axis_resolve(graph, "top_k", axis, x->type.rank);
    frit_expr fits = frit_expr_and(frit_expr_le(frit_expr_index(graph->pool, 0), k),
                                   frit_expr_le(k, x->type.shape[along]));
    frit_graph_require(graph, fits, "top_k: k=%s must be from 0 to the extent of axis %d of %s",
                       frit_expr_text(graph->arena, k), along,
                       frit_type_text(graph->arena, x->type));
    frit_attributes attributes = {.given = HAS(AXIS) | HAS(K) | HAS(DESCENDING),
                                  .axis = along,
                                  .k = k,
                                  .descending = largest};
    return frit_op_composite(graph, "top_k", foremost, 1, &x, attributes);
}

static frit_value top_k(call *c) {
    return frit_op_top_k(c->graph, c->in[0], c->a.k, axis_or_last(c),
                         !GIVEN(c, DESCENDING) || c->a.descending);
}

#define TOTALS(meaning)                                                                            \
    USE("x axis=-1 include_initial=false", 1, 1, 0, HAS(AXIS) | HAS(INCLUDE_INITIAL),              \
        cumulative_widened),                                                                       \
        .region = (meaning)

/* clang-format off */
static const named_op rows[] = {
    {"cumulative_sum", TOTALS(sums),
     .meaning = "Running sums, in double precision or widened to 64 bits; the initial one is 0"},
    {"cumulative_prod", TOTALS(products),
     .meaning = "Running products; bools and integers widen to 64 bits; the initial one is 1"},
    {"cumulative_max", USE("x axis=-1", 1, 1, 0, HAS(AXIS), cumulative_max),
     .meaning = "The largest so far; NaN from the first NaN on"},
    {"cumulative_min", USE("x axis=-1", 1, 1, 0, HAS(AXIS), cumulative_min),
     .meaning = "The smallest so far; NaN from the first NaN on"},
    {"sort", USE("x axis=-1 descending=false", 1, 1, 0, HAS(AXIS) | HAS(DESCENDING), sort),
     .meaning = "x in the order of `argsort`"},
    {"top_k", USE("x k=.. axis=-1 descending=true", 1, 1,
                  HAS(K), HAS(AXIS) | HAS(DESCENDING), top_k), .region = foremost,
     .meaning = "Two results: the first `k` of `sort`, and of `argsort`"},
};
/* clang-format on */

const frit_op_rows frit_scan_rows = {FRIT_COUNT(rows), rows};
