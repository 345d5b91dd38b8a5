/* Extents that depend on data. */
#include <math.h>

#include "graph/readings.h"
#include "ops/pointwise.h"
#include "ops/rows.h"
#include "ops/shapes.h"

/* Ties go up. The fraction is exact, whereas adding a half would round. */
static frit_value rounded_size(frit_graph *graph, frit_value size) {
    frit_value magnitude = frit_op_unary(graph, FRIT_OP_ABS, size);
    frit_value is_finite = frit_op_with_scalar(graph, FRIT_OP_LESS, magnitude, INFINITY);
    frit_attributes fault = {.message = "dynamic_truncate: the size is not finite"};
    frit_emit_node(graph, FRIT_OP_CHECK, 1, &is_finite, &fault, NULL);
    frit_value whole = frit_op_unary(graph, FRIT_OP_FLOOR, size);
    frit_value goes_down =
        frit_op_with_scalar(graph, FRIT_OP_LESS, frit_op_sub(graph, size, whole), 0.5);
    return frit_op_where(graph, goes_down, whole,
                         frit_op_with_scalar(graph, FRIT_OP_ADD, whole, 1));
}

/* Reads a size into a new symbol, which has the name that the call gives, if it gives one. */
static frit_expr read_named(const call *c, frit_value size, frit_expr bound) {
    frit_graph *graph = c->graph;
    if (!c->a.name) return frit_graph_read_extent(graph, size, bound, "kept");
    int known = graph->pool->symbols.count;
    frit_attributes reading = {.value = frit_expr_symbol(graph->pool, c->a.name), .bound = bound};
    if (reading.value->tag != known)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: there is already a symbol named %s",
                        c->op->name, frit_expr_text(graph->arena, reading.value));
    frit_emit_node(graph, FRIT_OP_READ_EXTENT, 1, &size, &reading, NULL);
    return reading.value;
}

static frit_value dynamic_truncate(call *c) {
    frit_graph *graph = c->graph;
    frit_value x = c->in[0], size = c->in[1];
    int along = frit_axis_resolve(graph, "dynamic_truncate", c->a.axis, x->type.rank);
    if (size->type.rank || !frit_dtype_is(size->type.dtype, FRIT_FLOATS | FRIT_INTEGERS))
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "dynamic_truncate: the size is %s, and should be a number of rank 0",
                        frit_type_text(graph->arena, size->type));
    /* As a float, a u64 saturates instead of wrapping. */
    if (size->type.dtype == FRIT_U64) size = frit_op_convert(graph, size, FRIT_F64);
    if (frit_dtype_is(size->type.dtype, FRIT_FLOATS)) size = rounded_size(graph, size);
    frit_expr kept = read_named(c, frit_op_convert(graph, size, FRIT_I64), x->type.shape[along]);
    return frit_op_slice_axis(graph, x, along, frit_expr_index(graph->pool, 0), kept, 1);
}

/* clang-format off */
static const named_op rows[] = {
    {"dynamic_truncate", USE("x, size axis=0 name=new", 2, 2, 0, HAS(AXIS) | HAS(NAME), dynamic_truncate), .keeps_halves = true,
     .meaning = "The first `size` positions along `axis`, whose extent is the new symbol `name`; the size is rounded, with ties up, and clamped to the axis"},
};
/* clang-format on */

const frit_op_rows frit_truncation_rows = {FRIT_COUNT(rows), rows};
