#include "ops/axes.h"

#include <inttypes.h>

int frit_axis_resolve(const frit_graph *graph, const char *op, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "%s: axis %" PRId64 " is out of range for rank %d", op, axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

frit_integers frit_axes_resolve(frit_graph *graph, const char *op, frit_integers axes, int rank) {
    int64_t *resolved = FRIT_NEW(graph->arena, int64_t, axes.count);
    bool *seen = FRIT_NEW(graph->arena, bool, rank);
    for (int i = 0; i < axes.count; i++) {
        int axis = frit_axis_resolve(graph, op, axes.items[i], rank);
        if (seen[axis])
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: axis %d is given twice", op, axis);
        seen[axis] = true;
        resolved[i] = axis;
    }
    return (frit_integers){axes.count, resolved};
}

frit_integers frit_axes_sorted(frit_graph *graph, const char *op, frit_integers axes, int rank) {
    frit_integers others = frit_axes_except(graph, frit_axes_resolve(graph, op, axes, rank), rank);
    return frit_axes_except(graph, others, rank);
}

frit_integers frit_axes_range(frit_graph *graph, int first, int end) {
    int64_t *axes = FRIT_NEW(graph->arena, int64_t, end - first);
    for (int axis = first; axis < end; axis++) axes[axis - first] = axis;
    return (frit_integers){end - first, axes};
}

frit_integers frit_axes_reversed(frit_graph *graph, int rank) {
    int64_t *axes = FRIT_NEW(graph->arena, int64_t, rank);
    for (int axis = 0; axis < rank; axis++) axes[axis] = rank - 1 - axis;
    return (frit_integers){rank, axes};
}

frit_integers frit_axes_except(frit_graph *graph, frit_integers axes, int rank) {
    bool *listed = FRIT_NEW(graph->arena, bool, rank);
    for (int i = 0; i < axes.count; i++) listed[axes.items[i]] = true;
    int64_t *others = FRIT_NEW(graph->arena, int64_t, rank);
    int count = 0;
    for (int axis = 0; axis < rank; axis++)
        if (!listed[axis]) others[count++] = axis;
    return (frit_integers){count, others};
}

bool frit_integers_equal(frit_integers a, frit_integers b) {
    bool same = a.count == b.count;
    for (int i = 0; i < a.count && same; i++) same = a.items[i] == b.items[i];
    return same;
}

int frit_integers_find(frit_integers list, int64_t wanted) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] == wanted) return i;
    return -1;
}

bool frit_extents_are_zero(frit_extents extents) {
    for (int i = 0; i < extents.count; i++)
        if (!frit_expr_is(extents.items[i], 0)) return false;
    return true;
}

frit_integers frit_integers_filled(frit_graph *graph, int count, int64_t value) {
    int64_t *items = FRIT_NEW(graph->arena, int64_t, count);
    for (int i = 0; i < count; i++) items[i] = value;
    return (frit_integers){count, items};
}

frit_extents frit_extents_filled(frit_graph *graph, int count, int64_t value) {
    return frit_extents_from(graph, frit_integers_filled(graph, count, value));
}

frit_extents frit_extents_from(frit_graph *graph, frit_integers values) {
    frit_expr *items = FRIT_NEW(graph->arena, frit_expr, values.count);
    for (int i = 0; i < values.count; i++) items[i] = frit_expr_index(graph->pool, values.items[i]);
    return (frit_extents){values.count, items};
}

frit_integers frit_integers_join(frit_graph *graph, frit_integers a, frit_integers b) {
    int64_t *items = FRIT_NEW(graph->arena, int64_t, a.count + b.count);
    for (int i = 0; i < a.count; i++) items[i] = a.items[i];
    for (int i = 0; i < b.count; i++) items[a.count + i] = b.items[i];
    return (frit_integers){a.count + b.count, items};
}

frit_extents frit_extents_join(frit_graph *graph, frit_extents a, frit_extents b) {
    frit_expr *items = FRIT_NEW(graph->arena, frit_expr, a.count + b.count);
    for (int i = 0; i < a.count; i++) items[i] = a.items[i];
    for (int i = 0; i < b.count; i++) items[a.count + i] = b.items[i];
    return (frit_extents){a.count + b.count, items};
}

frit_extents frit_extents_at(frit_graph *graph, frit_value x, frit_integers axes) {
    frit_expr *items = FRIT_NEW(graph->arena, frit_expr, axes.count);
    for (int i = 0; i < axes.count; i++) items[i] = x->type.shape[axes.items[i]];
    return (frit_extents){axes.count, items};
}

frit_extents frit_extents_with(frit_graph *graph, frit_value x, int axis, frit_expr extent) {
    frit_expr *items = FRIT_COPY(graph->arena, frit_expr, x->type.shape, x->type.rank);
    items[axis] = extent;
    return (frit_extents){x->type.rank, items};
}

frit_expr frit_size_along(frit_graph *graph, frit_value x, frit_integers axes) {
    return frit_expr_product(graph->pool, axes.count, frit_extents_at(graph, x, axes).items);
}
