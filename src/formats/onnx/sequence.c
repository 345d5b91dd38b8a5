#include "formats/onnx/sequence.h"

#include "graph/readings.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/creation.h"
#include "ops/places.h"
#include "ops/selections.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum { LONGEST_UNSTACKED = 1024 };

static frit_onnx_binding binding_for(frit_importer *importer, frit_onnx_sequence sequence) {
    return (frit_onnx_binding){.sequence =
                                   FRIT_COPY(importer->scratch, frit_onnx_sequence, &sequence, 1)};
}

frit_onnx_binding frit_onnx_list_of(frit_importer *importer, frit_dtype dtype,
                                    frit_value_list items) {
    for (int i = 0; i < items.count; i++)
        if (items.items[i]->type.dtype != dtype)
            frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "a sequence of %s cannot hold %s",
                            frit_dtypes[dtype].name,
                            frit_type_text(importer->scratch, items.items[i]->type));
    return binding_for(importer, (frit_onnx_sequence){.dtype = dtype, .items = items});
}

frit_onnx_binding frit_onnx_parts_of(frit_importer *importer, frit_value whole, int axis,
                                     frit_expr part) {
    frit_onnx_sequence cut = {
        .dtype = whole->type.dtype, .whole = whole, .axis = axis, .part = part};
    frit_expr length = frit_onnx_sequence_length(importer, &cut);
    if (!frit_expr_is_constant(length) || length->number.integer > LONGEST_UNSTACKED)
        return binding_for(importer, cut);
    frit_value_list items = {0};
    for (int i = 0; i < length->number.integer; i++)
        FRIT_PUSH(importer->scratch, &items,
                  frit_onnx_sequence_item(importer, &cut, frit_expr_index(length->pool, i)));
    return frit_onnx_list_of(importer, cut.dtype, items);
}

frit_expr frit_onnx_sequence_length(const frit_importer *importer,
                                    const frit_onnx_sequence *sequence) {
    if (!sequence->whole) return frit_expr_index(importer->graph->pool, sequence->items.count);
    frit_expr extent = sequence->whole->type.shape[sequence->axis];
    return sequence->part ? frit_block_count(extent, sequence->part) : extent;
}

bool frit_onnx_sequence_is_ragged(const frit_onnx_sequence *sequence) {
    for (int axis = 0; axis < FRIT_MAX_RANK; axis++)
        if (sequence->sizes[axis]) return true;
    return false;
}

/* The start of an axis, up to a size that is data. */
static frit_value trimmed(frit_value x, int axis, frit_value size) {
    frit_graph *graph = x->node->graph;
    frit_expr extent = frit_graph_read_extent(graph, size, x->type.shape[axis], "size");
    return frit_op_slice_axis(graph, x, axis, frit_expr_index(graph->pool, 0), extent, 1);
}

/* `whole` less its padding, along all the items' axes but one. They must agree along those. */
static frit_value evened(frit_graph *graph, const frit_onnx_sequence *sequence, int except) {
    frit_value x = sequence->whole;
    for (int axis = 0; axis < FRIT_MAX_RANK; axis++) {
        frit_value sizes = sequence->sizes[axis];
        if (!sizes || axis == except) continue;
        frit_value most = frit_emit(graph, FRIT_OP_REDUCE_MAX, 1, &sizes,
                                    &(frit_attributes){.axes = frit_axes_range(graph, 0, 1)});
        frit_value agree = BOTH(EQUAL, sizes, most);
        frit_attributes fault = {.message =
                                     "what a loop stacks changes its shape between iterations"};
        frit_emit_node(graph, FRIT_OP_CHECK, 1, &agree, &fault, NULL);
        x = trimmed(x, axis + 1, most);
    }
    return x;
}

static frit_value part_at(frit_graph *graph, const frit_onnx_sequence *cut, frit_expr position) {
    frit_value x = cut->whole;
    if (!cut->part) {
        x = frit_op_slice_axis(graph, x, cut->axis, position, frit_expr_index(graph->pool, 1), 1);
        x = frit_op_squeeze(graph, x, frit_axes_range(graph, cut->axis, cut->axis + 1));
        for (int axis = 0; axis < x->type.rank; axis++)
            if (cut->sizes[axis])
                x = trimmed(
                    x, axis,
                    frit_op_take(graph, cut->sizes[axis], frit_op_extent(graph, position), 0));
        return x;
    }
    frit_expr start = frit_expr_mul(position, cut->part);
    frit_expr rest = frit_expr_sub(x->type.shape[cut->axis], start);
    return frit_op_slice_axis(
        graph, x, cut->axis, start,
        frit_expr_is(cut->part, 1) ? cut->part : frit_expr_min(cut->part, rest), 1);
}

/* The items are laid end to end, and the position selects a start and a shape. */
static frit_value any_item(frit_importer *importer, frit_value_list items, frit_expr position) {
    frit_graph *graph = importer->graph;
    int rank = items.items[0]->type.rank;
    frit_expr *shape = FRIT_COPY(importer->scratch, frit_expr, items.items[0]->type.shape, rank);
    frit_value *flat = FRIT_NEW(importer->scratch, frit_value, items.count);
    frit_expr start = frit_expr_index(graph->pool, 0), passed = start;
    for (int i = 0; i < items.count; i++) {
        frit_type type = items.items[i]->type;
        if (type.rank != rank)
            frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED,
                            "a position that is not a constant needs items of one rank");
        frit_expr is_chosen = frit_expr_eq(position, frit_expr_index(graph->pool, i));
        for (int axis = 0; axis < rank; axis++)
            shape[axis] = frit_expr_select(is_chosen, type.shape[axis], shape[axis]);
        start = frit_expr_select(is_chosen, passed, start);
        flat[i] = frit_op_merge_axes(graph, items.items[i], 0, rank);
        passed = frit_expr_add(passed, flat[i]->type.shape[0]);
    }
    frit_value item = frit_op_slice_axis(graph, frit_op_concat(graph, items.count, flat, 0), 0,
                                         start, frit_expr_product(graph->pool, rank, shape), 1);
    return frit_op_reshape(graph, item, (frit_extents){rank, shape});
}

static bool have_one_type(frit_value_list items) {
    for (int i = 1; i < items.count; i++)
        if (!frit_type_equal(items.items[i]->type, items.items[0]->type)) return false;
    return true;
}

frit_value frit_onnx_sequence_item(frit_importer *importer, const frit_onnx_sequence *sequence,
                                   frit_expr position) {
    frit_graph *graph = importer->graph;
    if (sequence->whole) return part_at(graph, sequence, position);
    if (frit_expr_is_constant(position)) return sequence->items.items[position->number.integer];
    if (!have_one_type(sequence->items)) return any_item(importer, sequence->items, position);
    return frit_op_take(graph, frit_onnx_sequence_stack(importer, sequence),
                        frit_op_extent(graph, position), 0);
}

frit_value frit_onnx_sequence_stack(frit_importer *importer, const frit_onnx_sequence *sequence) {
    frit_graph *graph = importer->graph;
    frit_value x = evened(graph, sequence, -1);
    if (!x) {
        int count = sequence->items.count;
        frit_value *rows = FRIT_NEW(importer->scratch, frit_value, count);
        for (int i = 0; i < count; i++)
            rows[i] =
                frit_op_unsqueeze(graph, sequence->items.items[i], frit_axes_range(graph, 0, 1));
        return frit_op_concat(graph, count, rows, 0);
    }
    if (sequence->part) {
        frit_expr extent = x->type.shape[sequence->axis];
        frit_expr covered = frit_expr_mul(frit_block_count(extent, sequence->part), sequence->part);
        frit_graph_require(
            graph, frit_expr_eq(covered, extent),
            "the parts of a sequence whose length is not fixed must be equally long");
        x = frit_op_cut_blocks(graph, x, sequence->axis, sequence->part);
    }
    return frit_op_move_axis(graph, x, sequence->axis, 0);
}

frit_value frit_onnx_sequence_join(frit_importer *importer, const frit_onnx_sequence *sequence,
                                   int64_t axis) {
    frit_graph *graph = importer->graph;
    if (!sequence->whole)
        return frit_op_concat(graph, sequence->items.count, sequence->items.items, axis);
    int rank = sequence->whole->type.rank - !sequence->part;
    int along = frit_axis_resolve(graph, "ConcatFromSequence", axis, rank);
    if (sequence->part && along == sequence->axis) return sequence->whole;
    frit_value sizes = sequence->sizes[along];
    frit_value stack =
        sizes ? evened(graph, sequence, along) : frit_onnx_sequence_stack(importer, sequence);
    frit_value joined =
        frit_op_merge_axes(graph, frit_op_move_axis(graph, stack, 0, along), along, along + 2);
    if (!sizes) return joined;
    frit_value is_filled =
        BOTH(LESS, frit_op_count_along(graph, stack->type.shape[along + 1], 1, 2),
             frit_op_unsqueeze(graph, sizes, frit_axes_range(graph, 1, 2)));
    return frit_op_take_bounded(graph, joined, frit_op_nonzero_positions(graph, is_filled, NULL),
                                along, FRIT_BOUNDS_CLAMP);
}

/* ---- Joining stacks whose items may differ in shape ---- */

/* Pads the items along an axis, and notes what their extents were. */
static void pad_items(frit_onnx_sequence *stack, int axis, frit_expr capacity) {
    frit_value x = stack->whole;
    frit_graph *graph = x->node->graph;
    frit_expr extent = x->type.shape[axis + 1];
    if (!stack->sizes[axis])
        stack->sizes[axis] = frit_op_broadcast_to(graph, frit_op_extent(graph, extent),
                                                  (frit_extents){1, x->type.shape});
    stack->whole = frit_op_pad_axis(graph, x, like(x, 0), axis + 1, frit_expr_index(graph->pool, 0),
                                    frit_expr_sub(capacity, extent));
}

static frit_onnx_sequence join_stacks(frit_onnx_sequence a, frit_onnx_sequence b) {
    frit_graph *graph = a.whole->node->graph;
    if (a.whole->type.rank != b.whole->type.rank || a.dtype != b.dtype)
        frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED,
                        "a sequence whose length is not fixed needs items of one rank and dtype");
    for (int axis = 0; axis < a.whole->type.rank - 1; axis++) {
        frit_expr first = a.whole->type.shape[axis + 1], second = b.whole->type.shape[axis + 1];
        if (first == second && !a.sizes[axis] && !b.sizes[axis]) continue;
        pad_items(&a, axis, frit_expr_max(first, second));
        pad_items(&b, axis, frit_expr_max(first, second));
        a.sizes[axis] = frit_op_concat(graph, 2, (frit_value[]){a.sizes[axis], b.sizes[axis]}, 0);
    }
    a.whole = frit_op_concat(graph, 2, (frit_value[]){a.whole, b.whole}, 0);
    return a;
}

frit_onnx_sequence frit_onnx_stack_of_one(frit_value item) {
    frit_graph *graph = item->node->graph;
    return (frit_onnx_sequence){.dtype = item->type.dtype,
                                .whole =
                                    frit_op_unsqueeze(graph, item, frit_axes_range(graph, 0, 1))};
}

frit_onnx_binding frit_onnx_sequence_extend(frit_importer *importer,
                                            const frit_onnx_sequence *first,
                                            frit_onnx_sequence rest) {
    for (int i = first->items.count - 1; i >= 0; i--)
        rest = join_stacks(frit_onnx_stack_of_one(first->items.items[i]), rest);
    if (!first->whole) return binding_for(importer, rest);
    frit_onnx_sequence stack = *first;
    if (!frit_onnx_sequence_is_ragged(first))
        stack = (frit_onnx_sequence){.dtype = first->dtype,
                                     .whole = frit_onnx_sequence_stack(importer, first)};
    return binding_for(importer, join_stacks(stack, rest));
}
