#include "ops/arrangements.h"

#include <stdlib.h>

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/rows.h"
#include "ops/shapes.h"

/* ---- Orders ---- */

frit_value frit_op_flip(frit_graph *graph, frit_value x, int axis) {
    frit_expr extent = x->type.shape[axis];
    return frit_op_slice_axis(graph, x, axis, frit_expr_plus(extent, -1), extent, -1);
}

frit_value frit_op_untranspose(frit_graph *graph, frit_value x, frit_integers axes) {
    int64_t *inverse = FRIT_NEW(graph->arena, int64_t, axes.count);
    for (int i = 0; i < axes.count; i++) inverse[axes.items[i]] = i;
    return frit_op_transpose(graph, x, (frit_integers){axes.count, inverse});
}

static frit_value flip(call *c) {
    frit_integers axes = axes_or_all(c);
    frit_value x = c->in[0];
    for (int i = 0; i < axes.count; i++) x = frit_op_flip(c->graph, x, (int)axes.items[i]);
    return x;
}

static frit_value swap_axes(call *c) {
    frit_op_require_length(c->graph, "swap_axes", "axes", c->a.axes.count, 2);
    int a = frit_axis_resolve(c->graph, "swap_axes", c->a.axes.items[0], rank_of(c));
    int b = frit_axis_resolve(c->graph, "swap_axes", c->a.axes.items[1], rank_of(c));
    int64_t axes[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank_of(c); axis++) axes[axis] = axis;
    axes[a] = b;
    axes[b] = a;
    return frit_op_transpose(c->graph, c->in[0], (frit_integers){rank_of(c), axes});
}

static frit_value reshape_column_major(call *c) {
    frit_graph *graph = c->graph;
    frit_value x = c->in[0];
    frit_extents shape = frit_shape_complete(graph, x, c->a.shape);
    frit_expr same = frit_expr_eq(frit_expr_product(graph->pool, shape.count, shape.items),
                                  frit_expr_product(graph->pool, x->type.rank, x->type.shape));
    frit_op_require(graph, c->op->name, "x", x, same,
                    frit_format(graph->arena, "have as many elements as %s",
                                frit_shape_text(graph->arena, shape)));
    frit_expr *reversed = FRIT_NEW(graph->arena, frit_expr, shape.count);
    for (int i = 0; i < shape.count; i++) reversed[i] = shape.items[shape.count - 1 - i];
    x = frit_op_transpose(graph, x, frit_axes_reversed(graph, x->type.rank));
    x = frit_op_reshape(graph, x, (frit_extents){shape.count, reversed});
    return frit_op_transpose(graph, x, frit_axes_reversed(graph, shape.count));
}

/* ---- Repeats ---- */

/* The copies lie along a new axis, just before `axis` or just after it, and the two are merged. */
static frit_value multiply_axis(frit_graph *graph, frit_value x, int axis, frit_expr times,
                                int new_axis) {
    if (frit_expr_is(times, 1)) return x;
    frit_expr extent = frit_expr_mul(x->type.shape[axis], times);
    frit_value copies = frit_op_unsqueeze(graph, x, frit_integers_filled(graph, 1, new_axis));
    copies = frit_op_broadcast_to(graph, copies, frit_extents_with(graph, copies, new_axis, times));
    return frit_op_reshape(graph, copies, frit_extents_with(graph, x, axis, extent));
}

frit_value frit_op_tile(frit_graph *graph, frit_value x, frit_extents repeats) {
    frit_op_require_sizes(graph, "tile", "repeats", repeats);
    if (repeats.count > x->type.rank)
        x = frit_op_unsqueeze(graph, x, frit_axes_range(graph, 0, repeats.count - x->type.rank));
    for (int i = 0, axis = x->type.rank - repeats.count; i < repeats.count; i++, axis++)
        x = multiply_axis(graph, x, axis, repeats.items[i], axis);
    return x;
}

static frit_value tile(call *c) {
    if (!GIVEN(c, AXES)) return frit_op_tile(c->graph, c->in[0], c->a.repeats);
    frit_integers axes = frit_axes_resolve(c->graph, "tile", c->a.axes, rank_of(c));
    frit_op_require_length(c->graph, "tile", "repeats", c->a.repeats.count, axes.count);
    frit_expr repeats[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank_of(c); axis++)
        repeats[axis] = frit_expr_index(c->graph->pool, 1);
    for (int i = 0; i < axes.count; i++) repeats[axes.items[i]] = c->a.repeats.items[i];
    return frit_op_tile(c->graph, c->in[0], (frit_extents){rank_of(c), repeats});
}

static frit_value repeat(call *c) {
    frit_integers axes = frit_axes_resolve(c->graph, "repeat", c->a.axes, rank_of(c));
    frit_op_require_length(c->graph, "repeat", "repeats", c->a.repeats.count, axes.count);
    frit_op_require_sizes(c->graph, "repeat", "repeats", c->a.repeats);
    frit_value x = c->in[0];
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i];
        x = multiply_axis(c->graph, x, axis, c->a.repeats.items[i], axis + 1);
    }
    return x;
}

frit_value frit_op_unfold_axis(frit_graph *graph, frit_value x, int axis, frit_expr window,
                               int64_t step) {
    frit_attributes sliding = {.axes = frit_integers_filled(graph, 1, axis),
                               .window = {1, &window},
                               .steps = {1, &step},
                               .dilations = frit_integers_filled(graph, 1, 1)};
    return frit_emit(graph, FRIT_OP_UNFOLD, 1, &x, &sliding);
}

/* ---- Padding ---- */

frit_value frit_op_pad_axis(frit_graph *graph, frit_value x, frit_value fill, int axis,
                            frit_expr low, frit_expr high) {
    int rank = x->type.rank;
    frit_expr lows[FRIT_MAX_RANK], highs[FRIT_MAX_RANK];
    for (int i = 0; i < rank; i++) lows[i] = highs[i] = frit_expr_index(graph->pool, 0);
    lows[axis] = low;
    highs[axis] = high;
    return frit_op_pad(graph, x, fill, (frit_extents){rank, lows}, (frit_extents){rank, highs});
}

/* Every element is followed by a gap, and the last gap is cut off. */
static frit_value space_out(frit_graph *graph, frit_value x, frit_value fill, int axis,
                            frit_expr gap) {
    frit_expr extent = x->type.shape[axis], zero = frit_expr_index(graph->pool, 0);
    frit_expr gaps = frit_expr_mul(frit_expr_max(frit_expr_plus(extent, -1), zero), gap);
    if (frit_expr_is(gaps, 0)) return x;
    frit_value cells = frit_op_unsqueeze(graph, x, frit_integers_filled(graph, 1, axis + 1));
    cells = frit_op_pad_axis(graph, cells, fill, axis + 1, zero, gap);
    frit_expr merged = frit_expr_mul(extent, frit_expr_plus(gap, 1));
    cells = frit_op_reshape(graph, cells, frit_extents_with(graph, x, axis, merged));
    return frit_op_slice_axis(graph, cells, axis, zero, frit_expr_add(extent, gaps), 1);
}

frit_value frit_op_pad_interior(frit_graph *graph, frit_value x, frit_value fill,
                                frit_extents interior) {
    frit_op_require_length(graph, "pad", "interior", interior.count, x->type.rank);
    frit_op_require_sizes(graph, "pad", "interior", interior);
    for (int axis = 0; axis < interior.count; axis++)
        x = space_out(graph, x, fill, axis, interior.items[axis]);
    return x;
}

static frit_value pad_to_match(call *c) {
    frit_value x = c->in[0], reference = c->in[1];
    int axis = frit_axis_resolve(c->graph, c->op->name, c->a.axis, x->type.rank);
    int along = frit_axis_resolve(c->graph, c->op->name, c->a.axis, reference->type.rank);
    frit_expr zero = frit_expr_index(c->graph->pool, 0);
    frit_expr lacking = frit_expr_sub(reference->type.shape[along], x->type.shape[axis]);
    return frit_op_pad_axis(c->graph, x, frit_op_scalar_like(c->graph, x, 0), axis, zero,
                            frit_expr_max(lacking, zero));
}

frit_value frit_op_unslice(frit_graph *graph, frit_value part, frit_extents shape,
                           const frit_attributes *slice) {
    frit_value fill = frit_op_scalar_like(graph, part, 0);
    const int64_t *steps = slice->steps.items;
    frit_expr low[FRIT_MAX_RANK], high[FRIT_MAX_RANK];
    for (int axis = 0; axis < shape.count; axis++)
        if (steps[axis] < 0) part = frit_op_flip(graph, part, axis);
    for (int axis = 0; axis < shape.count; axis++) {
        frit_expr gap = frit_expr_index(graph->pool, llabs(steps[axis]) - 1);
        part = space_out(graph, part, fill, axis, gap);
        frit_expr span = part->type.shape[axis];
        low[axis] = slice->starts.items[axis];
        if (steps[axis] < 0) low[axis] = frit_expr_sub(low[axis], frit_expr_plus(span, -1));
        high[axis] = frit_expr_sub(shape.items[axis], frit_expr_add(low[axis], span));
    }
    return frit_op_pad(graph, part, fill, (frit_extents){shape.count, low},
                       (frit_extents){shape.count, high});
}

static frit_value slice_assign(call *c) {
    frit_graph *graph = c->graph;
    const char *op = c->op->name;
    frit_value x = c->in[0], update = c->in[1];
    if (!GIVEN(c, SHAPE)) c->a.shape = frit_shape_of(update);
    if (!GIVEN(c, STARTS)) c->a.starts = frit_extents_filled(graph, rank_of(c), 0);
    if (!GIVEN(c, STEPS)) c->a.steps = frit_integers_filled(graph, rank_of(c), 1);
    frit_op_require_length(graph, op, "the slice's shape", c->a.shape.count, rank_of(c));
    frit_emit(graph, FRIT_OP_SLICE, 1, &x, &c->a); /* only for its checks and requirements */
    frit_op_require_dtype(graph, op, "the update", update, x->type.dtype);
    update = frit_op_fit(graph, op, "the update", update, c->a.shape);
    frit_value truth = frit_op_scalar(graph, FRIT_BOOL, (frit_number){.integer = true});
    frit_value covered = frit_op_unslice(graph, frit_op_broadcast_to(graph, truth, c->a.shape),
                                         frit_shape_of(x), &c->a);
    return frit_op_where(graph, covered, frit_op_unslice(graph, update, frit_shape_of(x), &c->a),
                         x);
}

/* clang-format off */
static const named_op rows[] = {
    {"flip", USE("x axes=all", 1, 1, 0, HAS(AXES), flip), .keeps_halves = true,
     .meaning = "x with the order along each of `axes` reversed"},
    {"swap_axes", USE("x axes=[..]", 1, 1, HAS(AXES), 0, swap_axes), .keeps_halves = true,
     .meaning = "x with two axes exchanged"},
    {"reshape_column_major", USE("x shape=[..]", 1, 1, HAS(SHAPE), 0, reshape_column_major),
     .keeps_halves = true,
     .meaning = "The same elements, read and laid out with the first axis fastest, as `shape`"},
    {"tile", USE("x repeats=[..] axes=last", 1, 1, HAS(REPEATS), HAS(AXES), tile),
     .keeps_halves = true,
     .meaning = "Copies of x end to end along each of `axes`: a b becomes a b a b"},
    {"repeat", USE("x repeats=[..] axes=[..]", 1, 1, HAS(REPEATS) | HAS(AXES), 0, repeat),
     .keeps_halves = true,
     .meaning = "Copies of each element in a row along each of `axes`: a b becomes a a b b"},
    {"pad_to_match", USE("x, reference axis=0", 2, 2, 0, HAS(AXIS), pad_to_match),
     .keeps_halves = true,
     .meaning = "x with zeros appended along `axis` until it is at least as long as the reference"},
    {"slice_assign", USE("x, update shape=same starts=[0..] steps=[1..]", 2, 2,
                         0, HAS(SHAPE) | HAS(STARTS) | HAS(STEPS), slice_assign),
     .keeps_halves = true,
     .meaning = "x with the update, broadcast to `shape`, in place of what `slice` would read"},
};
/* clang-format on */

const frit_op_rows frit_arrangement_rows = {FRIT_COUNT(rows), rows};
