#include "ops/places.h"

#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

frit_bounds frit_bounds_named(frit_graph *graph, const char *op, const char *text) {
    static const char *const names[] = {"error", "clamp", "drop", NULL};
    return (frit_bounds)frit_op_choice(graph, op, "bounds", text, names);
}

const char *frit_combine_named(frit_graph *graph, const char *op, const char *text) {
    static const char *const names[] = {"set", "add", "mul", "min", "max", NULL};
    return names[frit_op_choice(graph, op, "combine", text, names)];
}

void frit_op_require_indices(frit_graph *graph, const char *op, frit_value indices) {
    frit_dtype dtype = indices->type.dtype;
    frit_op_insist(graph, op, "the indices", indices, dtype == FRIT_I32 || dtype == FRIT_I64,
                   "be i32 or i64");
}

/* ---- Along one axis. To drop, x gains a slice of zeros, and stray indices are sent there. ---- */

static frit_value is_inside(frit_graph *graph, frit_value indices, frit_expr extent) {
    frit_value zero = frit_op_scalar_like(graph, indices, 0);
    return frit_op_binary(graph, FRIT_OP_AND, frit_op_greater_equal(graph, indices, zero),
                          frit_op_greater(graph, frit_op_extent(graph, extent), indices));
}

static frit_value clamped(frit_graph *graph, frit_value indices, frit_expr extent) {
    return frit_op_clamp(graph, indices, frit_op_scalar_like(graph, indices, 0),
                         frit_op_extent(graph, frit_expr_plus(extent, -1)));
}

static frit_value redirected(frit_graph *graph, frit_value indices, frit_expr extent,
                             frit_bounds bounds) {
    if (bounds == FRIT_BOUNDS_ERROR) return indices;
    if (bounds == FRIT_BOUNDS_CLAMP) return clamped(graph, indices, extent);
    return frit_op_where(graph, is_inside(graph, indices, extent), indices,
                         frit_op_extent(graph, extent));
}

static frit_value with_spare(frit_graph *graph, frit_value x, int axis, frit_bounds bounds) {
    if (bounds != FRIT_BOUNDS_DROP) return x;
    return frit_op_pad_axis(graph, x, frit_op_scalar_like(graph, x, 0), axis,
                            frit_expr_index(graph->pool, 0), frit_expr_index(graph->pool, 1));
}

frit_value frit_op_take_bounded(frit_graph *graph, frit_value x, frit_value indices, int64_t axis,
                                frit_bounds bounds) {
    int along = frit_axis_resolve(graph, "take", axis, x->type.rank);
    if (bounds != FRIT_BOUNDS_ERROR) frit_op_require_indices(graph, "take", indices);
    indices = redirected(graph, indices, x->type.shape[along], bounds);
    return frit_op_take(graph, with_spare(graph, x, along, bounds), indices, along);
}

frit_value frit_op_scatter_bounded(frit_graph *graph, frit_value x, frit_value indices,
                                   frit_value updates, int64_t axis, const char *combine,
                                   frit_bounds bounds) {
    int along = frit_axis_resolve(graph, "scatter", axis, x->type.rank);
    if (bounds != FRIT_BOUNDS_ERROR) frit_op_require_indices(graph, "scatter", indices);
    frit_expr extent = x->type.shape[along];
    frit_value operands[] = {with_spare(graph, x, along, bounds),
                             redirected(graph, indices, extent, bounds), updates};
    frit_attributes attributes = {.axis = along, .combine = combine};
    frit_value y = frit_emit(graph, FRIT_OP_SCATTER, 3, operands, &attributes);
    return frit_op_slice_axis(graph, y, along, frit_expr_index(graph->pool, 0), extent, 1);
}

/* ---- Along several ---- */

frit_places frit_places_in(frit_graph *graph, frit_value x, frit_extents shape,
                           frit_bounds bounds) {
    return (frit_places){graph, x, bounds, .offsets = frit_op_zeros(graph, FRIT_I64, shape)};
}

frit_value frit_places_confine(frit_places *places, frit_value indices, frit_expr extent) {
    frit_graph *graph = places->graph;
    if (places->bounds == FRIT_BOUNDS_ERROR) /* `take` does the checking, and the wording */
        return frit_op_take(graph, frit_op_count_along(graph, extent, 0, 1), indices, 0);
    if (places->bounds == FRIT_BOUNDS_CLAMP) return clamped(graph, indices, extent);
    frit_value inside = is_inside(graph, indices, extent);
    places->kept = places->kept ? frit_op_binary(graph, FRIT_OP_AND, places->kept, inside) : inside;
    return frit_op_convert(graph, indices, FRIT_I64);
}

void frit_places_add(frit_places *places, int axis, frit_value positions) {
    frit_graph *graph = places->graph;
    frit_value extent = frit_op_extent(graph, places->x->type.shape[axis]);
    positions = frit_op_broadcast_to(graph, positions, frit_shape_of(places->offsets));
    places->offsets = frit_op_add(graph, frit_op_mul(graph, places->offsets, extent), positions);
    places->axes = frit_integers_join(graph, places->axes, frit_integers_filled(graph, 1, axis));
}

void frit_places_index(frit_places *places, int axis, frit_value indices) {
    frit_places_add(places, axis,
                    frit_places_confine(places, indices, places->x->type.shape[axis]));
}

static frit_integers other_axes(const frit_places *places) {
    return frit_axes_except(places->graph, places->axes, places->x->type.rank);
}

frit_extents frit_places_shape(const frit_places *places) {
    return frit_extents_join(places->graph, frit_shape_of(places->offsets),
                             frit_extents_at(places->graph, places->x, other_axes(places)));
}

static frit_integers placed_first(const frit_places *places) {
    return frit_integers_join(places->graph, places->axes, other_axes(places));
}

/* x as a list of slices. */
static frit_value merged(const frit_places *places) {
    frit_graph *graph = places->graph;
    frit_value x = frit_op_transpose(graph, places->x, placed_first(places));
    return frit_op_merge_axes(graph, x, 0, places->axes.count);
}

/* The offsets, with -1 for a place that is dropped. */
static frit_value marked_offsets(const frit_places *places) {
    frit_graph *graph = places->graph;
    if (!places->kept) return places->offsets;
    frit_value kept = frit_op_broadcast_to(graph, places->kept, frit_shape_of(places->offsets));
    return frit_op_where(graph, kept, places->offsets,
                         frit_op_scalar_like(graph, places->offsets, -1));
}

static frit_bounds bounds_of_offsets(const frit_places *places) {
    return places->kept ? FRIT_BOUNDS_DROP : FRIT_BOUNDS_ERROR;
}

frit_value frit_places_read(const frit_places *places) {
    return frit_op_take_bounded(places->graph, merged(places), marked_offsets(places), 0,
                                bounds_of_offsets(places));
}

frit_value frit_places_write(const frit_places *places, frit_value updates, const char *combine) {
    frit_graph *graph = places->graph;
    frit_integers order = placed_first(places);
    frit_value y = frit_op_scatter_bounded(graph, merged(places), marked_offsets(places), updates,
                                           0, combine, bounds_of_offsets(places));
    y = frit_op_reshape(graph, y, frit_extents_at(graph, places->x, order));
    return frit_op_untranspose(graph, y, order);
}
