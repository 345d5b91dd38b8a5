/* Operators that cut a part out of a tensor, or put a frame around it. */
#include <inttypes.h>

#include "formats/onnx/extents.h"
#include "graph/readings.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/places.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

static frit_extents axes_or_first(frit_onnx_node *node, int since, int index, int rank, int count) {
    frit_extents axes = frit_onnx_moved_axes(node, "axes", since, index, rank);
    if (axes.count) return axes;
    frit_integers first = frit_axes_range(node->graph, 0, count);
    return frit_extents_from(node->graph,
                             frit_axes_resolve(node->graph, node->op->name, first, rank));
}

static frit_expr is_at(frit_extents axes, int item, int axis) {
    return frit_expr_eq(axes.items[item], frit_expr_index(axes.items[item]->pool, axis));
}

/* ---- Slice ---- */

/* A bound counted from the start. Those past any extent, such as INT64_MAX, are brought near. */
static frit_expr from_start(frit_expr bound, frit_expr extent) {
    if (bound->range.min >= FRIT_MAX_ELEMENTS) return extent;
    if (bound->range.max < -FRIT_MAX_ELEMENTS) return frit_expr_index(bound->pool, -1);
    if (bound->op == FRIT_SCALAR_SELECT) { /* perhaps of such a one */
        bound = frit_expr_max(bound, frit_expr_index(bound->pool, -FRIT_MAX_ELEMENTS - 1));
        bound = frit_expr_min(bound, frit_expr_index(bound->pool, FRIT_MAX_ELEMENTS));
    }
    frit_expr negative = frit_expr_lt(bound, frit_expr_index(bound->pool, 0));
    return frit_expr_select(negative, frit_expr_add(bound, extent), bound);
}

static int64_t step_within_limit(int64_t step) {
    if (step < -FRIT_MAX_ELEMENTS) return -FRIT_MAX_ELEMENTS;
    return step > FRIT_MAX_ELEMENTS ? FRIT_MAX_ELEMENTS : step;
}

/* Clamping only on the side that can matter keeps extents simple; crossed bounds give 0 anyway. */
static frit_value slice_by_extents(frit_graph *graph, frit_value x, int axis, frit_expr start,
                                   frit_expr end, int64_t step) {
    frit_expr extent = x->type.shape[axis], zero = frit_expr_index(graph->pool, 0), first, span;
    start = from_start(start, extent);
    end = from_start(end, extent);
    if (step > 0) {
        first = frit_expr_max(start, zero);
        end = frit_expr_min(end, extent);
        span = frit_expr_min(frit_expr_sub(end, start), end);
    } else {
        first = frit_expr_min(frit_expr_max(start, zero), frit_expr_plus(extent, -1));
        span = frit_expr_sub(first, frit_expr_max(end, frit_expr_index(graph->pool, -1)));
    }
    frit_expr count = frit_expr_max(frit_expr_over_up(span, imaxabs(step)), zero);
    return frit_op_slice_axis(graph, x, axis, first, count, step);
}

typedef struct cut {
    frit_value start, end, step;
} cut;

static frit_value within_limit(frit_graph *graph, frit_value number) {
    double limit = (double)FRIT_MAX_ELEMENTS + 1;
    return frit_op_clamp(graph, number, frit_op_scalar_like(graph, number, -limit),
                         frit_op_scalar_like(graph, number, limit));
}

static frit_value position(frit_graph *graph, frit_value bound, frit_value extent, frit_value least,
                           frit_value most) {
    bound = within_limit(graph, bound);
    bound = frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_LESS, bound, 0),
                          frit_op_add(graph, bound, extent), bound);
    return frit_op_binary(graph, FRIT_OP_MINIMUM,
                          frit_op_binary(graph, FRIT_OP_MAXIMUM, bound, least), most);
}

/* The first position and the count are worked out as tensors, and only they are read. */
static frit_value slice_by_data(frit_onnx_node *node, frit_value x, int axis, cut c,
                                int64_t fixed_step) {
    frit_graph *graph = node->graph;
    frit_expr bound = x->type.shape[axis];
    frit_value step = within_limit(graph, c.step), extent = frit_op_extent(graph, bound);
    frit_value zero = frit_op_scalar_like(graph, step, 0);
    frit_value sign = frit_op_clamp(graph, step, frit_op_scalar_like(graph, step, -1),
                                    frit_op_scalar_like(graph, step, 1));
    frit_value shift = frit_op_binary(graph, FRIT_OP_MINIMUM, sign, zero);
    frit_value most = frit_op_add(graph, extent, shift);
    frit_value first = position(graph, c.start, extent, zero, most);
    frit_value span = frit_op_sub(graph, position(graph, c.end, extent, shift, most), first);
    frit_value steps = frit_op_binary(
        graph, FRIT_OP_DIV_TRUNC, frit_op_add(graph, span, frit_op_sub(graph, step, sign)), step);
    frit_expr count =
        frit_onnx_read(node, frit_op_binary(graph, FRIT_OP_MAXIMUM, steps, zero), bound);
    if (fixed_step)
        return frit_op_slice_axis(graph, x, axis, frit_onnx_read(node, first, bound), count,
                                  fixed_step);
    frit_value offsets = frit_op_mul(graph, frit_op_count_along(graph, count, 0, 1), step);
    return frit_op_take_bounded(graph, x, frit_op_add(graph, offsets, first), axis,
                                FRIT_BOUNDS_CLAMP);
}

static frit_value slice_axis(frit_onnx_node *node, frit_value x, int axis, cut c, bool is_certain) {
    frit_expr start = frit_onnx_known_scalar(node->importer, c.start);
    frit_expr end = frit_onnx_known_scalar(node->importer, c.end);
    frit_expr step = frit_onnx_known_scalar(node->importer, c.step);
    if (step && frit_expr_is(step, 0)) FRIT_ONNX_INVALID(node, "a step is 0");
    int64_t fixed_step =
        step && frit_expr_is_constant(step) ? step_within_limit(step->number.integer) : 0;
    if (start && end && fixed_step && is_certain)
        return slice_by_extents(node->graph, x, axis, start, end, fixed_step);
    frit_onnx_check(node, frit_op_with_scalar(node->graph, FRIT_OP_NOT_EQUAL, c.step, 0),
                    "a step is 0");
    return slice_by_data(node, x, axis, c, fixed_step);
}

static frit_value chosen_if(frit_graph *graph, frit_expr condition, frit_value x, frit_value y) {
    if (frit_expr_is_constant(condition)) return frit_expr_is(condition, true) ? x : y;
    frit_value flag =
        frit_op_extent(graph, frit_expr_select(condition, frit_expr_index(graph->pool, 1),
                                               frit_expr_index(graph->pool, 0)));
    return frit_op_where(graph, frit_op_convert(graph, flag, FRIT_BOOL), x, y);
}

/* The lists are equally long, so one whose length is fixed settles it for all. Where none is,
 * they were sliced out of a table of offsets, one item each. */
static int shared_length(frit_onnx_node *node) {
    for (int i = 1; i <= 4 && node->opset >= 10; i++) {
        if (!frit_onnx_has_input(node, i)) continue;
        frit_type type = frit_onnx_input(node, i)->type;
        if (type.rank == 1 && frit_type_is_static(type) &&
            type.shape[0]->range.max <= FRIT_MAX_RANK)
            return (int)type.shape[0]->number.integer;
    }
    return 1;
}

static frit_value slice(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    node->list_length = shared_length(node);
    frit_value_list starts = frit_onnx_moved_items(node, "starts", 10, 1);
    frit_value_list ends = frit_onnx_moved_items(node, "ends", 10, 2);
    frit_value_list steps = frit_onnx_has_input(node, 4) ? frit_onnx_integer_items_input(node, 4)
                                                         : (frit_value_list){0};
    if (!starts.count && !frit_onnx_has_input(node, 1))
        FRIT_ONNX_INVALID(node, "the starts are missing");
    frit_extents axes = axes_or_first(node, 10, 3, x->type.rank, starts.count);
    frit_onnx_check_length(node, "ends", ends.count, starts.count);
    frit_onnx_check_length(node, "axes", axes.count, starts.count);
    if (frit_onnx_has_input(node, 4))
        frit_onnx_check_length(node, "steps", steps.count, starts.count);
    cut whole = {frit_op_scalar(graph, FRIT_I64, (frit_number){0}),
                 frit_op_scalar(graph, FRIT_I64, (frit_number){FRIT_MAX_ELEMENTS}),
                 frit_op_scalar(graph, FRIT_I64, (frit_number){1})};
    for (int axis = 0; axis < x->type.rank; axis++) {
        frit_expr is_cut = frit_onnx_is_among(graph, axis, axes);
        if (frit_expr_is(is_cut, false)) continue;
        cut c = whole;
        for (int i = 0; i < axes.count; i++) {
            frit_expr is_here = is_at(axes, i, axis);
            c.start = chosen_if(graph, is_here, starts.items[i], c.start);
            c.end = chosen_if(graph, is_here, ends.items[i], c.end);
            if (steps.count) c.step = chosen_if(graph, is_here, steps.items[i], c.step);
        }
        x = slice_axis(node, x, axis, c, frit_expr_is(is_cut, true));
    }
    return x;
}

/* ---- Pad ---- */

typedef enum padding { CONSTANT, REFLECT, EDGE, WRAP } padding;

static frit_value pad_fill(frit_onnx_node *node, frit_value x) {
    if (node->opset < 11) {
        frit_number value = {.real = frit_onnx_real(node, "value", 0)};
        return frit_op_convert(node->graph, frit_op_scalar(node->graph, FRIT_F32, value),
                               x->type.dtype);
    }
    if (frit_onnx_has_input(node, 2)) return frit_onnx_scalar_input(node, 2, x->type.dtype);
    return frit_op_scalar_like(node->graph, x, 0);
}

/* A long sum of symbols that were read is read again, as one. A product of several such sums, as in
 * an address, would have too many terms. */
static frit_expr shortened(frit_graph *graph, frit_expr extent) {
    bool is_long = extent->op == FRIT_SCALAR_ADD && extent->depth > 3;
    if (!is_long || frit_extent_awaits(graph, extent) < 0) return extent;
    frit_expr zero = frit_expr_index(graph->pool, 0);
    frit_graph_require(graph, frit_expr_le(zero, extent), "the pads leave a negative extent");
    return frit_graph_read_extent(graph, frit_op_extent(graph, extent), frit_expr_max(extent, zero),
                                  "size");
}

/* `count` slices from position `start` of an axis that goes on for ever. */
static frit_value margin(frit_value x, int axis, padding mode, frit_expr start, frit_expr count) {
    frit_graph *graph = x->node->graph;
    frit_expr extent = x->type.shape[axis];
    frit_value at =
        frit_op_add(graph, frit_op_count_along(graph, count, 0, 1), frit_op_extent(graph, start));
    if (mode == WRAP) at = frit_op_rem_floor(graph, at, frit_op_extent(graph, extent));
    if (mode == REFLECT) {
        frit_value period = frit_op_extent(graph, frit_expr_times(frit_expr_plus(extent, -1), 2));
        at = frit_op_rem_floor(graph, at, period);
        at = frit_op_binary(graph, FRIT_OP_MINIMUM, at, frit_op_sub(graph, period, at));
    }
    return frit_op_take_bounded(graph, x, at, axis, FRIT_BOUNDS_CLAMP);
}

/* Negative amounts crop first, and the margins are made of what is left. */
static frit_value continue_axis(frit_value x, int axis, padding mode, frit_expr low,
                                frit_expr high) {
    frit_graph *graph = x->node->graph;
    frit_expr zero = frit_expr_index(graph->pool, 0);
    if (low == zero && high == zero) return x;
    frit_expr before = frit_expr_max(low, zero), after = frit_expr_max(high, zero);
    frit_expr first = frit_expr_max(frit_expr_times(low, -1), zero);
    frit_expr kept =
        frit_expr_add(frit_expr_sub(x->type.shape[axis], first), frit_expr_min(high, zero));
    kept = shortened(graph, kept);
    x = frit_op_slice_axis(graph, x, axis, first, kept, 1);
    frit_graph_require(
        graph,
        frit_expr_or(frit_expr_lt(zero, kept), frit_expr_eq(frit_expr_add(before, after), zero)),
        "axis %d has no elements to pad with", axis);
    frit_expr start = frit_expr_times(before, -1), margins = frit_expr_add(before, after);
    if (frit_extent_awaits(graph, margins) >= 0)
        return margin(x, axis, mode, start, shortened(graph, frit_expr_add(kept, margins)));
    frit_value parts[3];
    int count = 0;
    if (before != zero) parts[count++] = margin(x, axis, mode, start, before);
    parts[count++] = x;
    if (after != zero) parts[count++] = margin(x, axis, mode, kept, after);
    return frit_op_concat(graph, count, parts, axis);
}

static frit_value frame(frit_value x, frit_value fill, const frit_expr *low, frit_expr *high) {
    frit_graph *graph = x->node->graph;
    int rank = x->type.rank;
    for (int axis = 0; axis < rank; axis++) {
        if (frit_expr_is(low[axis], 0) && frit_expr_is(high[axis], 0)) continue;
        frit_expr end = frit_expr_add(low[axis], x->type.shape[axis]);
        high[axis] = frit_expr_sub(shortened(graph, frit_expr_add(end, high[axis])), end);
    }
    return frit_op_pad(graph, x, fill, (frit_extents){rank, low}, (frit_extents){rank, high});
}

static frit_value pad(frit_onnx_node *node) {
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), fill = pad_fill(node, x);
    int rank = x->type.rank;
    padding mode = (padding)frit_onnx_choice(node, "mode", modes);
    frit_extents pads = frit_onnx_moved_offsets(node, "pads", 11, 1);
    frit_extents axes = axes_or_first(node, 0, 3, rank, frit_onnx_has_input(node, 3) ? 0 : rank);
    frit_onnx_check_length(node, "pads", pads.count, 2 * axes.count);
    frit_expr low[FRIT_MAX_RANK], high[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        low[axis] = high[axis] = frit_expr_index(graph->pool, 0);
        for (int i = 0; i < axes.count; i++) {
            low[axis] = frit_expr_select(is_at(axes, i, axis), pads.items[i], low[axis]);
            high[axis] =
                frit_expr_select(is_at(axes, i, axis), pads.items[axes.count + i], high[axis]);
        }
    }
    if (mode == CONSTANT) return frame(x, fill, low, high);
    for (int axis = 0; axis < rank; axis++) x = continue_axis(x, axis, mode, low[axis], high[axis]);
    return x;
}

/* clang-format off */
const frit_onnx_operator frit_onnx_parts[] = {
    {"Slice", slice, FRIT_EVERY, 0},
    {"Pad",   pad,   FRIT_EVERY, 0},
    {0},
};
/* clang-format on */
