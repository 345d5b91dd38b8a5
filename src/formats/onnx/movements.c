/* Operators that move, cut out or repeat elements. */
#include <inttypes.h>

#include "formats/onnx/node.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

static frit_expr integer(const frit_onnx_node *node, int64_t value) {
    return frit_expr_index(node->graph->pool, value);
}

static void check_length(const frit_onnx_node *node, const char *name, int length, int wanted) {
    if (length != wanted)
        FRIT_ONNX_INVALID(node, "%s has %d items, but must have %d", name, length, wanted);
}

static frit_value identity(frit_onnx_node *node) {
    return frit_onnx_input(node, 0);
}

/* A 0 stands for the input's extent at the same place. A symbolic extent is taken as it is, so a
 * run in which it is 0 and that would matter is refused. */
static frit_expr reshaped_extent(frit_onnx_node *node, frit_type from, int axis, frit_expr asked) {
    if (frit_expr_is(asked, 0) && axis >= from.rank)
        FRIT_ONNX_INVALID(node, "the 0 at place %d of the shape has no input axis to copy", axis);
    if (frit_expr_is(asked, 0)) return from.shape[axis];
    if (axis < from.rank && asked != from.shape[axis]) {
        frit_expr zero = integer(node, 0);
        frit_expr agrees =
            frit_expr_or(frit_expr_ne(asked, zero), frit_expr_eq(from.shape[axis], zero));
        frit_graph_require(node->graph, agrees, "the extent %s must not be 0, which would mean %s",
                           frit_expr_text(node->importer->scratch, asked),
                           frit_expr_text(node->importer->scratch, from.shape[axis]));
    }
    return asked;
}

static frit_value reshape(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_extents asked = frit_onnx_extents_input(node, 1);
    if (frit_onnx_integer(node, "allowzero", 0)) return frit_op_reshape(node->graph, x, asked);
    frit_expr *shape = FRIT_NEW(node->importer->scratch, frit_expr, asked.count);
    for (int axis = 0; axis < asked.count; axis++)
        shape[axis] = reshaped_extent(node, x->type, axis, asked.items[axis]);
    return frit_op_reshape(node->graph, x, (frit_extents){asked.count, shape});
}

static frit_value flatten(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    int64_t given = frit_onnx_integer(node, "axis", 1);
    int rank = x->type.rank;
    int axis = given == rank ? rank : frit_axis_resolve(node->graph, "flatten", given, rank);
    frit_expr shape[] = {integer(node, 1), integer(node, 1)};
    for (int i = 0; i < rank; i++)
        shape[i >= axis] = frit_expr_mul(shape[i >= axis], x->type.shape[i]);
    return frit_op_reshape(node->graph, x, (frit_extents){2, shape});
}

/* Without axes, the rank would depend on whether a symbol is 1; runs in which it is are refused. */
static frit_value squeeze(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_integers axes = frit_onnx_moved_integers(node, "axes", 13, 1);
    if (axes.count || frit_onnx_has_input(node, 1)) return frit_op_squeeze(node->graph, x, axes);
    for (int axis = 0; axis < x->type.rank; axis++)
        if (!frit_expr_is_constant(x->type.shape[axis]))
            frit_graph_require(node->graph, frit_expr_ne(x->type.shape[axis], integer(node, 1)),
                               "with no axes given, the symbolic extent %s must not be 1",
                               frit_expr_text(node->importer->scratch, x->type.shape[axis]));
    return frit_op_squeeze(node->graph, x, frit_unit_axes(node->graph, x));
}

static frit_value unsqueeze(frit_onnx_node *node) {
    frit_integers axes = frit_onnx_moved_integers(node, "axes", 13, 1);
    if (!axes.count && !frit_onnx_has_input(node, 1))
        FRIT_ONNX_INVALID(node, "the axes are missing");
    return frit_op_unsqueeze(node->graph, frit_onnx_input(node, 0), axes);
}

static frit_value transpose(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_integers axes = frit_onnx_integers(node, "perm");
    int64_t reversed[FRIT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++) reversed[axis] = x->type.rank - 1 - axis;
    return frit_op_transpose(node->graph, x,
                             axes.count ? axes : (frit_integers){x->type.rank, reversed});
}

static frit_value expand(frit_onnx_node *node) {
    return frit_op_expand(node->graph, frit_onnx_input(node, 0), frit_onnx_extents_input(node, 1));
}

static frit_value tile(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_extents repeats = frit_onnx_extents_input(node, 1);
    check_length(node, "repeats", repeats.count, x->type.rank);
    return frit_op_tile(node->graph, x, repeats);
}

static frit_value concat(frit_onnx_node *node) {
    frit_value *parts = FRIT_NEW(node->importer->scratch, frit_value, node->input_count);
    for (int i = 0; i < node->input_count; i++) parts[i] = frit_onnx_input(node, i);
    return frit_op_concat(node->graph, node->input_count, parts,
                          frit_onnx_required_integer(node, "axis"));
}

/* From opset 18 the parts need not come out even, and the last is then the smallest. */
static frit_extents equal_parts(frit_onnx_node *node, frit_expr extent) {
    int count = node->output_count;
    frit_expr *sizes = FRIT_NEW(node->importer->scratch, frit_expr, count);
    frit_expr each = frit_expr_over_up(extent, count);
    for (int i = 0; i < count; i++) sizes[i] = each;
    if (node->opset >= 18)
        sizes[count - 1] = frit_expr_sub(extent, frit_expr_times(each, count - 1));
    return (frit_extents){count, sizes};
}

static frit_value split(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    int axis =
        frit_axis_resolve(node->graph, "split", frit_onnx_integer(node, "axis", 0), x->type.rank);
    if (frit_onnx_integer(node, "num_outputs", node->output_count) != node->output_count)
        FRIT_ONNX_INVALID(node, "num_outputs is not the number of outputs, %d", node->output_count);
    frit_extents sizes = frit_onnx_moved_extents(node, "split", 13, 1);
    if (!sizes.count) sizes = equal_parts(node, x->type.shape[axis]);
    check_length(node, "split", sizes.count, node->output_count);
    frit_value parts = frit_op_split(node->graph, x, axis, sizes);
    for (int i = 0; i < sizes.count; i++) node->outputs[i] = parts + i;
    return parts;
}

/* A bound counted from the start. Those past any extent, such as INT64_MAX, are brought near. */
static frit_expr from_start(frit_expr bound, frit_expr extent) {
    if (bound->range.min >= FRIT_MAX_ELEMENTS) return extent;
    if (bound->range.max < -FRIT_MAX_ELEMENTS) return frit_expr_index(bound->pool, -1);
    frit_expr negative = frit_expr_lt(bound, frit_expr_index(bound->pool, 0));
    return frit_expr_select(negative, frit_expr_add(bound, extent), bound);
}

/* Clamping only on the side that can matter keeps extents simple; crossed bounds give 0 anyway. */
static frit_value slice_axis(frit_graph *graph, frit_value x, int axis, frit_expr start,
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
    int64_t stride =
        step < -FRIT_MAX_ELEMENTS || step > FRIT_MAX_ELEMENTS ? FRIT_MAX_ELEMENTS : imaxabs(step);
    frit_expr count = frit_expr_max(frit_expr_over_up(span, stride), zero);
    return frit_op_slice_axis(graph, x, axis, first, count, step < 0 ? -stride : stride);
}

static frit_value slice(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_extents starts = frit_onnx_moved_extents(node, "starts", 10, 1);
    frit_extents ends = frit_onnx_moved_extents(node, "ends", 10, 2);
    frit_integers axes = frit_onnx_moved_integers(node, "axes", 10, 3);
    frit_integers steps = frit_onnx_has_input(node, 4)
                              ? frit_onnx_integers_input(node, 4)
                              : frit_integers_filled(graph, starts.count, 1);
    if (!starts.count && !frit_onnx_has_input(node, 1))
        FRIT_ONNX_INVALID(node, "the starts are missing");
    if (!axes.count) axes = frit_axes_range(graph, 0, starts.count);
    check_length(node, "ends", ends.count, starts.count);
    check_length(node, "axes", axes.count, starts.count);
    check_length(node, "steps", steps.count, starts.count);
    axes = frit_axes_resolve(graph, "slice", axes, x->type.rank);
    for (int i = 0; i < axes.count; i++) {
        if (!steps.items[i]) FRIT_ONNX_INVALID(node, "a step is 0");
        x = slice_axis(graph, x, (int)axes.items[i], starts.items[i], ends.items[i],
                       steps.items[i]);
    }
    return x;
}

static frit_value pad_fill(frit_onnx_node *node, frit_value x) {
    if (node->opset < 11) {
        frit_number value = {.real = frit_onnx_real(node, "value", 0)};
        return frit_op_convert(node->graph, frit_op_scalar(node->graph, FRIT_F32, value),
                               x->type.dtype);
    }
    if (frit_onnx_has_input(node, 2)) return frit_onnx_scalar_input(node, 2, x->type.dtype);
    return frit_op_scalar_like(node->graph, x, 0);
}

static frit_value pad(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    int rank = x->type.rank;
    frit_onnx_choice(node, "mode", (const char *[]){"constant", NULL});
    frit_extents pads = frit_onnx_moved_extents(node, "pads", 11, 1);
    frit_integers axes = frit_onnx_has_input(node, 3) ? frit_onnx_integers_input(node, 3)
                                                      : frit_axes_range(graph, 0, rank);
    axes = frit_axes_resolve(graph, "pad", axes, rank);
    check_length(node, "pads", pads.count, 2 * axes.count);
    frit_expr low[FRIT_MAX_RANK], high[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) low[axis] = high[axis] = integer(node, 0);
    for (int i = 0; i < axes.count; i++) {
        low[axes.items[i]] = pads.items[i];
        high[axes.items[i]] = pads.items[axes.count + i];
    }
    return frit_op_pad(graph, x, pad_fill(node, x), (frit_extents){rank, low},
                       (frit_extents){rank, high});
}

static frit_value triangle(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    if (x->type.rank < 2) FRIT_ONNX_INVALID(node, "the input needs at least 2 axes");
    frit_extents matrix = {2, x->type.shape + x->type.rank - 2};
    frit_value diagonal =
        frit_op_sub(graph, frit_op_iota(graph, matrix, 1), frit_op_iota(graph, matrix, 0));
    frit_value edge = frit_onnx_has_input(node, 1) ? frit_onnx_scalar_input(node, 1, FRIT_I64)
                                                   : frit_op_scalar_like(graph, diagonal, 0);
    frit_value kept = frit_onnx_integer(node, "upper", 1)
                          ? frit_op_greater_equal(graph, diagonal, edge)
                          : frit_op_greater_equal(graph, edge, diagonal);
    return frit_op_where(graph, kept, x, frit_op_scalar_like(graph, x, 0));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_movements[] = {
    {"Identity",  identity,  FRIT_EVERY,  0},
    {"Reshape",   reshape,   FRIT_EVERY,  0},
    {"Flatten",   flatten,   FRIT_EVERY,  0},
    {"Squeeze",   squeeze,   FRIT_EVERY,  0},
    {"Unsqueeze", unsqueeze, FRIT_EVERY,  0},
    {"Transpose", transpose, FRIT_EVERY,  0},
    {"Expand",    expand,    FRIT_EVERY,  0},
    {"Tile",      tile,      FRIT_EVERY,  0},
    {"Concat",    concat,    FRIT_EVERY,  0},
    {"Split",     split,     FRIT_EVERY,  0},
    {"Slice",     slice,     FRIT_EVERY,  0},
    {"Pad",       pad,       FRIT_EVERY,  0},
    {"Trilu",     triangle,  FRIT_EVERY,  0},
    {0},
};
/* clang-format on */
