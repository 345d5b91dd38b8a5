/* Operators that select as many elements as the data decides. */
#include "ops/selections.h"

#include "formats/onnx/node.h"
#include "graph/control.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/places.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/scans.h"
#include "ops/shapes.h"

static frit_value nonzero(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_value positions = frit_op_nonzero_positions(graph, x, NULL);
    return frit_op_move_axis(graph, frit_op_coordinates(graph, positions, frit_shape_of(x)), 1, 0);
}

/* The attribute `axis`. Without it, x is flattened. */
static int axis_or_flat(frit_onnx_node *node, frit_value *x) {
    const Frit__Onnx__Attribute *given = frit_onnx_attribute(node, "axis", FRIT_ONNX_INTEGER);
    if (given)
        return frit_axis_resolve(node->graph, node->op->name, given->integer, (*x)->type.rank);
    *x = frit_op_reshape(node->graph, *x, frit_extents_filled(node->graph, 1, -1));
    return 0;
}

static frit_value compress(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), condition = frit_onnx_input(node, 1);
    if (condition->type.dtype != FRIT_BOOL || condition->type.rank != 1)
        FRIT_ONNX_INVALID(node, "the condition is %s, but must be a list of bools",
                          frit_type_text(node->importer->scratch, condition->type));
    int axis = axis_or_flat(node, &x);
    frit_expr length = frit_expr_min(condition->type.shape[0], x->type.shape[axis]);
    condition = frit_op_slice_axis(graph, condition, 0, frit_expr_index(graph->pool, 0), length, 1);
    return frit_op_take(graph, x, frit_op_nonzero_positions(graph, condition, NULL), axis);
}

/* ---- Unique: a stable sort brings equal slices together, with the first of each in front. ---- */

static frit_value pick(frit_value x, frit_value positions) {
    return frit_op_take_bounded(x->node->graph, x, positions, 0, FRIT_BOUNDS_CLAMP);
}

/* Undoes pick() by a permutation. */
static frit_value put_back(frit_value x, frit_value order) {
    frit_graph *graph = x->node->graph;
    return frit_op_scatter_bounded(graph, frit_op_zeros(graph, x->type.dtype, frit_shape_of(x)),
                                   order, x, 0, "set", FRIT_BOUNDS_CLAMP);
}

/* Rows are sorted by each column in turn, from the last. */
static frit_value order_of_rows(frit_graph *graph, frit_value rows) {
    frit_extents length = {1, rows->type.shape};
    frit_expr width = rows->type.shape[1];
    if (frit_expr_is(width, 1))
        return frit_op_ranking(graph, frit_op_reshape(graph, rows, length), 0, false);
    frit_body body = frit_body_new(graph);
    frit_value order = frit_body_carry(&body, frit_op_iota(graph, length, 0));
    frit_value column = frit_body_slice(&body, frit_op_move_axis(graph, rows, 1, 0));
    frit_body_yield(&body, pick(order, frit_op_ranking(body.graph, pick(column, order), 0, false)));
    return frit_emit_loop(&body, width, true)->results;
}

/* Whether each of the sorted rows differs from the one before it. NaNs count as equal. */
static frit_value starts_a_group(frit_graph *graph, frit_value sorted) {
    frit_value at = frit_op_iota(graph, (frit_extents){1, sorted->type.shape}, 0);
    frit_value before = pick(sorted, frit_op_with_scalar(graph, FRIT_OP_SUB, at, 1));
    frit_value differs = frit_op_binary(graph, FRIT_OP_NOT_EQUAL, sorted, before);
    frit_value is_number =
        frit_op_binary(graph, FRIT_OP_OR, frit_op_binary(graph, FRIT_OP_EQUAL, sorted, sorted),
                       frit_op_binary(graph, FRIT_OP_EQUAL, before, before));
    differs = frit_op_reduce(graph, FRIT_OP_REDUCE_MAX,
                             frit_op_binary(graph, FRIT_OP_AND, differs, is_number),
                             frit_axes_range(graph, 1, 2), false);
    return frit_op_binary(graph, FRIT_OP_OR, differs,
                          frit_op_with_scalar(graph, FRIT_OP_EQUAL, at, 0));
}

typedef struct groups {
    frit_value firsts, counts; /* for each group */
    frit_value inverse;        /* for each row, its group */
} groups;

static groups sorted_groups(frit_graph *graph, frit_value rows) {
    frit_value order = order_of_rows(graph, rows),
               is_start = starts_a_group(graph, pick(rows, order));
    frit_value starts = frit_op_nonzero_positions(graph, is_start, NULL);
    frit_value ends =
        frit_op_pad_axis(graph, starts, frit_op_extent(graph, rows->type.shape[0]), 0,
                         frit_expr_index(graph->pool, -1), frit_expr_index(graph->pool, 1));
    frit_value begun = frit_op_running(graph, frit_op_convert(graph, is_start, FRIT_I64), 0, "add");
    return (groups){pick(order, starts), frit_op_sub(graph, ends, starts),
                    put_back(frit_op_with_scalar(graph, FRIT_OP_SUB, begun, 1), order)};
}

static groups in_order_of_appearance(frit_graph *graph, groups sorted) {
    frit_value order = frit_op_ranking(graph, sorted.firsts, 0, false);
    frit_value places = put_back(frit_op_iota(graph, frit_shape_of(order), 0), order);
    return (groups){pick(sorted.firsts, order), pick(sorted.counts, order),
                    pick(places, sorted.inverse)};
}

static frit_value unique(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    int axis = axis_or_flat(node, &x);
    frit_value rows = frit_op_move_axis(graph, x, axis, 0);
    frit_expr shape[] = {rows->type.shape[0],
                         frit_expr_product(graph->pool, x->type.rank - 1, rows->type.shape + 1)};
    groups found = sorted_groups(graph, frit_op_reshape(graph, rows, (frit_extents){2, shape}));
    if (!frit_onnx_flag(node, "sorted", true)) found = in_order_of_appearance(graph, found);
    frit_value others[] = {found.firsts, found.inverse, found.counts};
    for (int i = 1; i < node->output_count && i <= FRIT_COUNT(others); i++)
        node->outputs[i] = others[i - 1];
    return frit_op_take_bounded(graph, x, found.firsts, axis, FRIT_BOUNDS_CLAMP);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_selections[] = {
    {"NonZero",  nonzero,  FRIT_VALUES, 0},
    {"Compress", compress, FRIT_EVERY,  0},
    {"Unique",   unique,   FRIT_ANY,    0},
    {0},
};
/* clang-format on */
