#include "ops/shapes.h"

#include "ops/axes.h"
#include "ops/composite.h"

static bool has_shape(frit_value x, frit_extents shape) {
    return frit_type_equal(x->type, (frit_type){x->type.dtype, shape.count, shape.items});
}

const char *frit_shape_text(frit_arena *arena, frit_extents shape) {
    frit_text text = {.arena = arena};
    frit_text_print(&text, "[");
    for (int axis = 0; axis < shape.count; axis++) {
        if (axis) frit_text_print(&text, ",");
        frit_expr_print(&text, shape.items[axis]);
    }
    frit_text_print(&text, "]");
    return frit_text_string(&text);
}

/* NULL if they cannot meet. */
static frit_expr meet_extents(frit_expr a, frit_expr b) {
    if (a == b || frit_expr_is(b, 1)) return a;
    if (frit_expr_is(a, 1)) return b;
    if (frit_expr_is_constant(b)) return frit_expr_is_constant(a) ? NULL : b;
    return frit_expr_is_constant(a) ? a : frit_expr_stretch(a, b);
}

frit_extents frit_shape_meet(frit_graph *graph, const char *op, frit_extents a, frit_extents b) {
    int rank = a.count > b.count ? a.count : b.count;
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, rank);
    frit_expr one = frit_expr_index(graph->pool, 1);
    for (int back = 1; back <= rank; back++) {
        shape[rank - back] = meet_extents(back <= a.count ? a.items[a.count - back] : one,
                                          back <= b.count ? b.items[b.count - back] : one);
        if (!shape[rank - back])
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: shapes %s and %s do not broadcast", op,
                            frit_shape_text(graph->arena, a), frit_shape_text(graph->arena, b));
    }
    return (frit_extents){rank, shape};
}

frit_extents frit_shape_complete(frit_graph *graph, frit_value x, frit_extents shape) {
    frit_expr others = frit_expr_index(graph->pool, 1);
    int open = -1;
    bool ambiguous = false;
    for (int axis = 0; axis < shape.count; axis++) {
        if (frit_expr_is(shape.items[axis], -1)) {
            ambiguous |= open >= 0;
            open = axis;
        } else {
            ambiguous |= frit_expr_is(shape.items[axis], 0);
            others = frit_expr_mul(others, shape.items[axis]);
        }
    }
    if (open < 0) return shape;
    if (ambiguous)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "reshape: the -1 in %s is ambiguous beside a 0 or another -1",
                        frit_shape_text(graph->arena, shape));
    frit_expr *completed = FRIT_COPY(graph->arena, frit_expr, shape.items, shape.count);
    completed[open] =
        frit_expr_div(frit_expr_product(graph->pool, x->type.rank, x->type.shape), others);
    return (frit_extents){shape.count, completed};
}

frit_value frit_op_reshape(frit_graph *graph, frit_value x, frit_extents shape) {
    shape = frit_shape_complete(graph, x, shape);
    if (has_shape(x, shape)) return x;
    return frit_emit(graph, FRIT_OP_RESHAPE, 1, &x, &(frit_attributes){.shape = shape});
}

frit_value frit_op_group_axis(frit_graph *graph, frit_value x, int axis, int64_t groups) {
    frit_expr shape[FRIT_MAX_RANK + 1];
    for (int i = 0; i < x->type.rank; i++) shape[i + (i > axis)] = x->type.shape[i];
    shape[axis] = frit_expr_index(graph->pool, groups);
    shape[axis + 1] = frit_expr_over(x->type.shape[axis], groups);
    return frit_op_reshape(graph, x, (frit_extents){x->type.rank + 1, shape});
}

frit_value frit_op_transpose(frit_graph *graph, frit_value x, frit_integers axes) {
    axes = frit_axes_resolve(graph, "transpose", axes, x->type.rank);
    bool moves = axes.count != x->type.rank;
    for (int i = 0; i < axes.count; i++) moves |= axes.items[i] != i;
    if (!moves) return x;
    return frit_emit(graph, FRIT_OP_TRANSPOSE, 1, &x, &(frit_attributes){.axes = axes});
}

frit_value frit_op_move_axis(frit_graph *graph, frit_value x, int from, int to) {
    int64_t axes[FRIT_MAX_RANK];
    for (int axis = 0, next = 0; axis < x->type.rank; axis++) {
        if (next == from) next++;
        axes[axis] = axis == to ? from : next++;
    }
    return frit_op_transpose(graph, x, (frit_integers){x->type.rank, axes});
}

frit_value frit_op_squeeze(frit_graph *graph, frit_value x, frit_integers axes) {
    axes = frit_axes_resolve(graph, "squeeze", axes, x->type.rank);
    frit_expr one = frit_expr_index(graph->pool, 1);
    for (int i = 0; i < axes.count; i++)
        frit_graph_require(graph, frit_expr_eq(x->type.shape[axes.items[i]], one),
                           "squeeze: axis %d of %s must have extent 1", (int)axes.items[i],
                           frit_type_text(graph->arena, x->type));
    frit_integers kept = frit_axes_except(graph, axes, x->type.rank);
    return frit_op_reshape(graph, x, frit_extents_at(graph, x, kept));
}

frit_value frit_op_merge_axes(frit_graph *graph, frit_value x, int first, int end) {
    frit_expr merged = frit_expr_product(graph->pool, end - first, x->type.shape + first);
    frit_extents shape =
        frit_extents_join(graph, (frit_extents){first, x->type.shape}, (frit_extents){1, &merged});
    shape =
        frit_extents_join(graph, shape, (frit_extents){x->type.rank - end, x->type.shape + end});
    return frit_op_reshape(graph, x, shape);
}

frit_value frit_op_unsqueeze(frit_graph *graph, frit_value x, frit_integers axes) {
    int rank = x->type.rank + axes.count;
    axes = frit_axes_resolve(graph, "unsqueeze", axes, rank);
    frit_integers kept = frit_axes_except(graph, axes, rank);
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, rank);
    for (int i = 0; i < axes.count; i++) shape[axes.items[i]] = frit_expr_index(graph->pool, 1);
    for (int i = 0; i < kept.count; i++) shape[kept.items[i]] = x->type.shape[i];
    return frit_op_reshape(graph, x, (frit_extents){rank, shape});
}

frit_integers frit_unit_axes(frit_graph *graph, frit_value x) {
    int64_t *axes = FRIT_NEW(graph->arena, int64_t, x->type.rank);
    int count = 0;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (frit_expr_is(x->type.shape[axis], 1)) axes[count++] = axis;
    return (frit_integers){count, axes};
}

frit_value frit_op_broadcast(frit_graph *graph, frit_value x, frit_extents shape,
                             frit_integers axes) {
    if (has_shape(x, shape)) return x;
    frit_attributes attributes = {.shape = shape, .axes = axes};
    return frit_emit(graph, FRIT_OP_BROADCAST, 1, &x, &attributes);
}

frit_value frit_op_broadcast_to(frit_graph *graph, frit_value x, frit_extents shape) {
    if (x->type.rank > shape.count)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "broadcast: %s has more axes than %s",
                        frit_type_text(graph->arena, x->type),
                        frit_shape_text(graph->arena, shape));
    frit_integers last = frit_axes_range(graph, shape.count - x->type.rank, shape.count);
    return frit_op_broadcast(graph, x, shape, last);
}

frit_value frit_op_expand(frit_graph *graph, frit_value x, frit_extents shape) {
    frit_extents met = frit_shape_meet(graph, "expand", frit_shape_of(x), shape);
    for (int back = 1; back <= shape.count; back++) {
        frit_expr asked = shape.items[shape.count - back];
        frit_expr is_one = frit_expr_eq(asked, frit_expr_index(graph->pool, 1));
        frit_expr is_met = frit_expr_eq(asked, met.items[met.count - back]);
        frit_graph_require(graph, frit_expr_or(is_one, is_met), "expand: %s does not stretch to %s",
                           frit_type_text(graph->arena, x->type),
                           frit_shape_text(graph->arena, shape));
    }
    return frit_op_broadcast_to(graph, x, met);
}

frit_value frit_op_slice_axis(frit_graph *graph, frit_value x, int axis, frit_expr start,
                              frit_expr count, int64_t step) {
    if (frit_expr_is(start, 0) && count == x->type.shape[axis] && step == 1) return x;
    int rank = x->type.rank;
    frit_expr shape[FRIT_MAX_RANK], starts[FRIT_MAX_RANK];
    int64_t steps[FRIT_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        shape[i] = i == axis ? count : x->type.shape[i];
        starts[i] = i == axis ? start : frit_expr_index(graph->pool, 0);
        steps[i] = i == axis ? step : 1;
    }
    frit_attributes attributes = {
        .shape = {rank, shape}, .starts = {rank, starts}, .steps = {rank, steps}};
    return frit_emit(graph, FRIT_OP_SLICE, 1, &x, &attributes);
}

static void split(const frit_composition *c) {
    int axis = (int)c->attributes->axis;
    frit_expr start = frit_expr_index(c->region->pool, 0);
    for (int i = 0; i < c->attributes->sizes.count; i++) {
        frit_expr size = c->attributes->sizes.items[i];
        frit_op_yield(c, frit_op_slice_axis(c->region, c->inputs[0], axis, start, size, 1));
        start = frit_expr_add(start, size);
    }
}

frit_value frit_op_split(frit_graph *graph, frit_value x, int64_t axis, frit_extents sizes) {
    axis = frit_axis_resolve(graph, "split", axis, x->type.rank);
    if (!sizes.count) frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "split: there are no sizes");
    frit_expr total = frit_expr_index(graph->pool, 0);
    for (int i = 0; i < sizes.count; i++) total = frit_expr_add(total, sizes.items[i]);
    frit_graph_require(graph, frit_expr_eq(total, x->type.shape[axis]),
                       "split: the sizes %s must add up to axis %d of %s",
                       frit_shape_text(graph->arena, sizes), (int)axis,
                       frit_type_text(graph->arena, x->type));
    frit_attributes attributes = {
        .given = FRIT_HAS(AXIS) | FRIT_HAS(SIZES), .axis = axis, .sizes = sizes};
    return frit_op_composite(graph, "split", split, 1, &x, attributes);
}

frit_value frit_op_pad(frit_graph *graph, frit_value x, frit_value fill, frit_extents low,
                       frit_extents high) {
    if (frit_extents_are_zero(low) && frit_extents_are_zero(high)) return x;
    frit_attributes attributes = {.low = low, .high = high};
    return frit_emit(graph, FRIT_OP_PAD, 2, (frit_value[]){x, fill}, &attributes);
}

frit_value frit_op_concat(frit_graph *graph, int count, const frit_value *parts, int64_t axis) {
    axis = frit_axis_resolve(graph, "concat", axis, parts[0]->type.rank);
    if (count == 1) return parts[0];
    return frit_emit(graph, FRIT_OP_CONCAT, count, parts, &(frit_attributes){.axis = axis});
}

frit_value frit_op_take(frit_graph *graph, frit_value x, frit_value indices, int64_t axis) {
    frit_attributes attributes = {.axis = frit_axis_resolve(graph, "take", axis, x->type.rank)};
    return frit_emit(graph, FRIT_OP_TAKE, 2, (frit_value[]){x, indices}, &attributes);
}
