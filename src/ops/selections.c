#include "ops/selections.h"

#include <math.h>

#include "graph/readings.h"
#include "ops/arrangements.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/places.h"
#include "ops/pointwise.h"
#include "ops/rows.h"
#include "ops/scans.h"
#include "ops/shapes.h"

/* Ties go up. The fraction is exact, whereas adding a half would round. */
static frit_value rounded_size(frit_graph *graph, frit_value size) {
    frit_value magnitude = frit_op_unary(graph, FRIT_OP_ABS, size);
    frit_value is_finite = frit_op_with_scalar(graph, FRIT_OP_LESS, magnitude, INFINITY);
    frit_op_check(graph, "dynamic_truncate", is_finite, "the size is not finite");
    frit_value whole = frit_op_unary(graph, FRIT_OP_FLOOR, size);
    frit_value goes_down =
        frit_op_with_scalar(graph, FRIT_OP_LESS, frit_op_sub(graph, size, whole), 0.5);
    return frit_op_where(graph, goes_down, whole,
                         frit_op_with_scalar(graph, FRIT_OP_ADD, whole, 1));
}

/* Reads a size into a symbol, which is new if it has a name. */
static frit_expr read_named(frit_graph *graph, const char *name, frit_value size, frit_expr bound) {
    if (!name) return frit_graph_read_extent(graph, size, bound, "kept");
    int known = graph->pool->symbols.count;
    frit_attributes reading = {.value = frit_expr_symbol(graph->pool, name), .bound = bound};
    if (reading.value->tag != known)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "there is already a symbol named %s",
                        frit_expr_text(graph->arena, reading.value));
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
    frit_expr kept =
        read_named(graph, c->a.name, frit_op_convert(graph, size, FRIT_I64), x->type.shape[along]);
    return frit_op_slice_axis(graph, x, along, frit_expr_index(graph->pool, 0), kept, 1);
}

/* The next selected element follows the last one at which so many have been selected. So each
 * element puts the position after its own at its running count, and the last to do so wins. */
frit_value frit_op_nonzero_positions(frit_graph *graph, frit_value x, const char *name) {
    frit_value mask = frit_op_convert(graph, x, FRIT_BOOL);
    mask = frit_op_reshape(graph, mask, frit_extents_filled(graph, 1, -1));
    frit_expr length = mask->type.shape[0];
    frit_expr zero = frit_expr_index(graph->pool, 0), one = frit_expr_index(graph->pool, 1);
    frit_value after =
        frit_op_with_scalar(graph, FRIT_OP_ADD, frit_op_count_narrowly(graph, length), 1);
    frit_value none = frit_op_scalar_like(graph, after, 0);
    frit_value counts =
        frit_op_running(graph, frit_op_convert(graph, mask, after->type.dtype), 0, "add");
    frit_value total = frit_op_slice_axis(
        graph, frit_op_pad_axis(graph, counts, none, 0, one, zero), 0, length, one, 1);
    total = frit_op_convert(graph, frit_op_reshape(graph, total, (frit_extents){0}), FRIT_I64);
    frit_expr count = read_named(graph, name, total, length), room = frit_expr_plus(count, 1);
    frit_value found = frit_op_broadcast_to(graph, none, (frit_extents){1, &room});
    found = frit_op_scatter_bounded(graph, found, counts, after, 0, "set", FRIT_BOUNDS_CLAMP);
    return frit_op_convert(graph, frit_op_slice_axis(graph, found, 0, zero, count, 1), FRIT_I64);
}

frit_value frit_op_coordinates(frit_graph *graph, frit_value positions, frit_extents shape) {
    frit_value columns[FRIT_MAX_RANK];
    frit_value rest = frit_op_unsqueeze(graph, positions, frit_axes_range(graph, 1, 2));
    if (!shape.count)
        return frit_op_zeros(graph, FRIT_I64,
                             frit_extents_with(graph, rest, 1, frit_expr_index(graph->pool, 0)));
    for (int axis = shape.count - 1; axis > 0; axis--) {
        frit_value extent = frit_op_extent(graph, shape.items[axis]);
        columns[axis] = frit_op_binary(graph, FRIT_OP_REM_TRUNC, rest, extent);
        rest = frit_op_binary(graph, FRIT_OP_DIV_TRUNC, rest, extent);
    }
    columns[0] = rest;
    return frit_op_concat(graph, shape.count, columns, 1);
}

static frit_value nonzero(call *c) {
    frit_value positions = frit_op_nonzero_positions(c->graph, c->in[0], c->a.name);
    return frit_op_coordinates(c->graph, positions, frit_shape_of(c->in[0]));
}

static frit_value compress(call *c) {
    frit_graph *graph = c->graph;
    frit_value x = c->in[0], mask = c->in[1];
    int rank = x->type.rank, covered = mask->type.rank;
    int axis = c->a.axis ? frit_axis_resolve(graph, "compress", c->a.axis, rank) : 0;
    frit_op_require_dtype(graph, "compress", "the mask", mask, FRIT_BOOL);
    frit_op_insist(graph, "compress", "the mask", mask, axis + covered <= rank,
                   "fit among the axes of x");
    frit_op_require_shape(graph, "compress", "the mask", mask,
                          (frit_extents){covered, x->type.shape + axis});
    frit_value positions = frit_op_nonzero_positions(graph, mask, c->a.name);
    return frit_op_take_bounded(graph, frit_op_merge_axes(graph, x, axis, axis + covered),
                                positions, axis, FRIT_BOUNDS_CLAMP);
}

/* clang-format off */
static const named_op rows[] = {
    {"dynamic_truncate", USE("x, size axis=0 name=new", 2, 2, 0, HAS(AXIS) | HAS(NAME), dynamic_truncate), .keeps_halves = true,
     .meaning = "The first `size` positions along `axis`, whose extent is the new symbol `name`; the size is rounded, with ties up, and clamped to the axis"},
    {"nonzero", USE("x name=new", 1, 1, 0, HAS(NAME), nonzero), .keeps_halves = true,
     .meaning = "A row of i64 coordinates for each element that is not zero, in row-major order; their number is the new symbol `name`"},
    {"compress", USE("x, mask axis=0 name=new", 2, 2, 0, HAS(AXIS) | HAS(NAME), compress), .keeps_halves = true,
     .meaning = "The slices of x where a mask is true, as in x[mask]; the mask's axes, from `axis` on, become one, whose extent is the new symbol `name`"},
};
/* clang-format on */

const frit_op_rows frit_selection_rows = {FRIT_COUNT(rows), rows};
