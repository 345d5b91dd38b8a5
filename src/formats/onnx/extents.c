#include "formats/onnx/extents.h"

#include "graph/bounds.h"
#include "graph/readings.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

enum { LONGEST_LIST = 4096 };

/* ---- Sizes ---- */

static frit_interval interval_of(const frit_onnx_node *node, frit_value size) {
    return frit_value_interval(&(frit_table){.arena = node->importer->scratch}, size);
}

frit_expr frit_onnx_read(frit_onnx_node *node, frit_value size, frit_expr bound) {
    frit_expr known = frit_onnx_known_scalar(node->importer, size);
    if (known) return known;
    if (!bound) bound = frit_onnx_bound_by_magnitude(node->importer, size);
    if (!bound) {
        frit_expr high = interval_of(node, size).high;
        if (high->range.max <= FRIT_MAX_ELEMENTS)
            bound = frit_expr_max(high, frit_expr_index(high->pool, 0));
    }
    return frit_graph_read_extent(node->graph, size, bound, "size");
}

void frit_onnx_check(frit_onnx_node *node, frit_value condition, const char *message) {
    frit_expr known =
        condition->type.rank ? NULL : frit_onnx_known_scalar(node->importer, condition);
    if (known) {
        frit_graph_require(node->graph, known, "%s", message);
    } else {
        frit_attributes fault = {.message = message};
        frit_emit_node(node->graph, FRIT_OP_CHECK, 1, &condition, &fault, NULL);
    }
}

void frit_onnx_check_sequence_lengths(frit_onnx_node *node, frit_value lengths, frit_expr longest) {
    frit_graph *graph = node->graph;
    frit_value held = frit_op_clamp(graph, lengths, frit_op_scalar_like(graph, lengths, 0),
                                    frit_op_extent(graph, longest));
    frit_onnx_check(node, frit_op_binary(graph, FRIT_OP_EQUAL, lengths, held),
                    "sequence_lens has a length that is negative, or longer than the input");
}

frit_expr frit_onnx_read_natural(frit_onnx_node *node, frit_value size, const char *message) {
    if (!frit_onnx_known_scalar(node->importer, size) && interval_of(node, size).low->range.min < 0)
        frit_onnx_check(
            node,
            frit_op_greater_equal(node->graph, size, frit_op_scalar_like(node->graph, size, 0)),
            message);
    return frit_onnx_read(node, size, NULL);
}

/* ---- Lists ---- */

static const char *about(const frit_onnx_node *node, int index, const char *what) {
    return frit_format(node->importer->scratch, "input %s %s",
                       frit_onnx_quote(node->importer, node->source->inputs[index]), what);
}

static frit_value element_of(frit_graph *graph, frit_value x, int index) {
    frit_value flat = frit_op_reshape(graph, x, frit_extents_filled(graph, 1, -1));
    frit_value one = frit_op_slice_axis(graph, flat, 0, frit_expr_index(graph->pool, index),
                                        frit_expr_index(graph->pool, 1), 1);
    return frit_op_reshape(graph, x->type.rank ? one : x, (frit_extents){0});
}

/* An item that has only been moved is taken from where it was computed, so that it is one value
 * in whichever list it turns up. */
static frit_value item_of(frit_onnx_node *node, frit_value list, int index) {
    frit_known known = frit_onnx_known(node->importer, list);
    frit_onnx_part part = known.parts ? known.parts[index] : (frit_onnx_part){0};
    if (part.known && part.known->dtype == FRIT_INDEX)
        return frit_op_convert(node->graph, frit_op_extent(node->graph, part.known),
                               list->type.dtype);
    bool is_at_hand = part.source && part.source->node->graph == node->graph;
    return is_at_hand ? element_of(node->graph, part.source, part.index)
                      : element_of(node->graph, list, index);
}

frit_value_list frit_onnx_items_input(frit_onnx_node *node, int index) {
    frit_value list = frit_onnx_input(node, index);
    const char *type = frit_type_text(node->importer->scratch, list->type);
    if (list->type.rank > 1)
        FRIT_ONNX_INVALID(node, "%s %s, but must be a list", about(node, index, "is"), type);
    if (node->list_length && !frit_type_is_static(list->type)) {
        frit_expr wanted = frit_expr_index(node->graph->pool, node->list_length);
        list = frit_op_conform(node->graph, node->op->name, "each list", list,
                               (frit_type){list->type.dtype, 1, &wanted});
    }
    frit_expr length = frit_expr_product(node->graph->pool, list->type.rank, list->type.shape);
    if (!frit_expr_is_constant(length) || length->number.integer > LONGEST_LIST)
        FRIT_ONNX_UNSUPPORTED(node, "%s %s, but must have a fixed length of at most %d",
                              about(node, index, "is"), type, LONGEST_LIST);
    frit_value_list items = {0};
    for (int i = 0; i < length->number.integer; i++)
        FRIT_PUSH(node->importer->scratch, &items, item_of(node, list, i));
    return items;
}

frit_value_list frit_onnx_integer_items_input(frit_onnx_node *node, int index) {
    frit_type type = frit_onnx_input(node, index)->type;
    if (!frit_dtype_is(type.dtype, FRIT_KIND_SIGNED) || type.rank > 1)
        FRIT_ONNX_INVALID(node, "%s %s, but must be a list of integers", about(node, index, "is"),
                          frit_type_text(node->importer->scratch, type));
    frit_value_list items = frit_onnx_items_input(node, index);
    for (int i = 0; i < items.count; i++)
        items.items[i] = frit_op_convert(node->graph, items.items[i], FRIT_I64);
    return items;
}

frit_extents frit_onnx_extents_input(frit_onnx_node *node, int index) {
    frit_value_list items = frit_onnx_integer_items_input(node, index);
    frit_expr *extents = FRIT_NEW(node->importer->scratch, frit_expr, items.count);
    const char *message = about(node, index, "has a negative item");
    for (int i = 0; i < items.count; i++)
        extents[i] = frit_onnx_read_natural(node, items.items[i], message);
    return (frit_extents){items.count, extents};
}

frit_expr frit_onnx_size_input(frit_onnx_node *node, int index) {
    frit_value_list items = frit_onnx_items_input(node, index);
    if (items.count != 1) FRIT_ONNX_INVALID(node, "%s", about(node, index, "must be one number"));
    const char *message = about(node, index, "must not be negative");
    frit_expr size = frit_onnx_read_natural(
        node, frit_op_convert(node->graph, items.items[0], FRIT_I64), message);
    frit_graph_require(node->graph, frit_expr_le(frit_expr_index(size->pool, 0), size), "%s",
                       message);
    return size;
}

frit_value_list frit_onnx_moved_items(frit_onnx_node *node, const char *name, int since,
                                      int index) {
    frit_value_list items = {0};
    if (node->opset >= since)
        return frit_onnx_has_input(node, index) ? frit_onnx_integer_items_input(node, index)
                                                : items;
    frit_integers given = frit_onnx_integers(node, name);
    for (int i = 0; i < given.count; i++)
        FRIT_PUSH(node->importer->scratch, &items,
                  frit_op_scalar(node->graph, FRIT_I64, (frit_number){given.items[i]}));
    return items;
}

/* Symbols are never negative, so an offset is the difference of two, of which one is 0. */
static frit_expr read_offset(frit_onnx_node *node, frit_value offset) {
    frit_expr above = frit_onnx_read(node, offset, NULL);
    if (frit_onnx_known_scalar(node->importer, offset) ||
        interval_of(node, offset).low->range.min >= 0)
        return above;
    offset = frit_op_with_scalar(node->graph, FRIT_OP_MAXIMUM, offset, -(double)FRIT_MAX_ELEMENTS);
    frit_value below = frit_op_unary(node->graph, FRIT_OP_NEG, offset);
    return frit_expr_sub(above, frit_onnx_read(node, below, NULL));
}

frit_extents frit_onnx_moved_offsets(frit_onnx_node *node, const char *name, int since, int index) {
    frit_value_list items = frit_onnx_moved_items(node, name, since, index);
    frit_expr *offsets = FRIT_NEW(node->importer->scratch, frit_expr, items.count);
    for (int i = 0; i < items.count; i++) offsets[i] = read_offset(node, items.items[i]);
    return (frit_extents){items.count, offsets};
}

/* ---- Axes ---- */

static frit_expr read_axis(frit_onnx_node *node, frit_value axis, int rank) {
    frit_graph *graph = node->graph;
    frit_expr known = frit_onnx_known_scalar(node->importer, axis);
    if (known && frit_expr_is_constant(known))
        return frit_expr_index(
            graph->pool, frit_axis_resolve(graph, node->op->name, known->number.integer, rank));
    frit_value is_axis =
        frit_op_binary(graph, FRIT_OP_AND,
                       frit_op_greater(graph, axis, frit_op_scalar_like(graph, axis, -rank - 1)),
                       frit_op_with_scalar(graph, FRIT_OP_LESS, axis, rank));
    frit_onnx_check(
        node, is_axis,
        frit_format(node->importer->scratch, "an axis is out of range for rank %d", rank));
    if (rank <= 1) return frit_expr_index(graph->pool, 0);
    frit_value from_start = frit_op_rem_floor(graph, axis, frit_op_scalar_like(graph, axis, rank));
    return frit_onnx_read(node, from_start, frit_expr_index(graph->pool, rank - 1));
}

static frit_extents read_axes(frit_onnx_node *node, frit_value_list items, int rank) {
    if (items.count > rank)
        FRIT_ONNX_INVALID(node, "%d axes are too many for rank %d", items.count, rank);
    frit_expr *axes = FRIT_NEW(node->importer->scratch, frit_expr, items.count);
    for (int i = 0; i < items.count; i++) {
        axes[i] = read_axis(node, items.items[i], rank);
        for (int j = 0; j < i; j++)
            frit_graph_require(node->graph, frit_expr_ne(axes[i], axes[j]),
                               "an axis is named twice");
    }
    return (frit_extents){items.count, axes};
}

frit_extents frit_onnx_moved_axes(frit_onnx_node *node, const char *name, int since, int index,
                                  int rank) {
    return read_axes(node, frit_onnx_moved_items(node, name, since, index), rank);
}

frit_expr frit_onnx_axis_input(frit_onnx_node *node, int index, int rank) {
    frit_value_list items = frit_onnx_integer_items_input(node, index);
    if (items.count != 1) FRIT_ONNX_INVALID(node, "there must be one axis");
    return read_axes(node, items, rank).items[0];
}

static frit_expr is_at(frit_expr axis, int place) {
    return frit_expr_eq(axis, frit_expr_index(axis->pool, place));
}

frit_expr frit_onnx_is_among(frit_graph *graph, int axis, frit_extents axes) {
    frit_expr found = frit_expr_bool(graph->pool, false);
    for (int i = 0; i < axes.count; i++) found = frit_expr_or(found, is_at(axes.items[i], axis));
    return found;
}

frit_expr frit_onnx_extent_along(frit_value x, frit_expr axis) {
    frit_expr extent = x->type.rank ? x->type.shape[0] : frit_expr_index(axis->pool, 1);
    for (int place = 1; place < x->type.rank; place++)
        extent = frit_expr_select(is_at(axis, place), x->type.shape[place], extent);
    return extent;
}

/* How many of the axes before `axis` are not among `axes`. */
static frit_expr others_before(frit_graph *graph, int axis, frit_extents axes) {
    frit_expr count = frit_expr_index(graph->pool, axis), place = count;
    for (int i = 0; i < axes.count; i++)
        count = frit_expr_sub(count, frit_expr_select(frit_expr_lt(axes.items[i], place),
                                                      frit_expr_index(graph->pool, 1),
                                                      frit_expr_index(graph->pool, 0)));
    return count;
}

/* The axis that lands at a place is the last one with that many others before it. */
frit_extents frit_onnx_shape_without(frit_value x, frit_extents axes) {
    frit_graph *graph = x->node->graph;
    int rank = x->type.rank - axes.count;
    frit_expr *shape = FRIT_COPY(graph->arena, frit_expr, x->type.shape, rank);
    for (int place = 0; place < rank; place++)
        for (int axis = place + 1; axis <= place + axes.count; axis++)
            shape[place] = frit_expr_select(is_at(others_before(graph, axis, axes), place),
                                            x->type.shape[axis], shape[place]);
    return (frit_extents){rank, shape};
}

frit_extents frit_onnx_shape_with_ones(frit_value x, frit_extents axes) {
    frit_graph *graph = x->node->graph;
    int rank = x->type.rank + axes.count;
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, rank);
    for (int axis = 0; axis < rank; axis++)
        shape[axis] =
            frit_expr_select(frit_onnx_is_among(graph, axis, axes), frit_expr_index(graph->pool, 1),
                             frit_onnx_extent_along(x, others_before(graph, axis, axes)));
    return (frit_extents){rank, shape};
}

frit_onnx_line frit_onnx_line_along(frit_value x, frit_expr axis) {
    if (frit_expr_is_constant(axis)) return (frit_onnx_line){x, (int)axis->number.integer, x, axis};
    frit_pool *pool = axis->pool;
    frit_expr one = frit_expr_index(pool, 1), shape[] = {one, frit_onnx_extent_along(x, axis), one};
    for (int i = 0; i < x->type.rank; i++) {
        frit_expr place = frit_expr_index(pool, i), extent = x->type.shape[i];
        shape[0] =
            frit_expr_mul(shape[0], frit_expr_select(frit_expr_lt(place, axis), extent, one));
        shape[2] =
            frit_expr_mul(shape[2], frit_expr_select(frit_expr_lt(axis, place), extent, one));
    }
    return (frit_onnx_line){frit_op_reshape(x->node->graph, x, (frit_extents){3, shape}), 1, x,
                            axis};
}

frit_value frit_onnx_line_restore(frit_onnx_line line, frit_value y) {
    if (frit_expr_is_constant(line.original_axis)) return y;
    frit_type type = line.original->type;
    frit_expr shape[FRIT_MAX_RANK], length = y->type.shape[line.axis];
    bool is_resized = length != line.x->type.shape[line.axis];
    for (int axis = 0; axis < type.rank; axis++)
        shape[axis] =
            is_resized ? frit_expr_select(is_at(line.original_axis, axis), length, type.shape[axis])
                       : type.shape[axis];
    return frit_op_reshape(y->node->graph, y, (frit_extents){type.rank, shape});
}
