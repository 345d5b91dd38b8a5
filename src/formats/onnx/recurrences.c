/* Operators whose definition goes a step at a time. */
#include <math.h>

#include "formats/onnx/node.h"
#include "graph/control.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"
#include "ops/statistics.h"

/* ---- LogCumSumExp. No running sum can serve, since no one scale suits all its terms. ---- */

enum { BLOCK = 8, MOST_LEVELS = 6 };

/* Each prefix of the last axis on its own, which takes quadratic time. */
static frit_value each_prefix(frit_value x) {
    frit_graph *graph = x->node->graph;
    int rank = x->type.rank;
    frit_expr length = x->type.shape[rank - 1];
    frit_value is_later = BOTH(LESS, frit_op_count_along(graph, length, 1, 2),
                               frit_op_count_along(graph, length, 0, 2));
    frit_value terms = frit_op_unsqueeze(graph, x, frit_integers_filled(graph, 1, -1));
    return frit_op_logsumexp(graph, override(terms, is_later, -INFINITY),
                             frit_integers_filled(graph, 1, -2), false);
}

/* The prefixes within blocks, each joined to the total of the blocks before it. Those totals are
 * the prefixes of a row that is a block's length shorter. */
static frit_value log_running_sums(frit_value x) {
    frit_graph *graph = x->node->graph;
    int last = x->type.rank - 1, levels = 0;
    frit_expr zero = frit_expr_index(graph->pool, 0), block = frit_expr_index(graph->pool, BLOCK);
    frit_value within[MOST_LEVELS];
    frit_expr lengths[MOST_LEVELS];
    for (; levels < MOST_LEVELS && x->type.shape[last]->range.max > BLOCK; levels++) {
        lengths[levels] = x->type.shape[last];
        within[levels] = each_prefix(frit_op_cut_blocks(graph, x, last, block));
        x = frit_op_component(graph, within[levels], BLOCK - 1);
    }
    for (x = each_prefix(x); levels-- > 0;) {
        frit_value before = frit_op_pad_axis(graph, x, like(x, -INFINITY), last,
                                             frit_expr_plus(zero, 1), frit_expr_plus(zero, -1));
        x = frit_op_logaddexp(graph, within[levels],
                              frit_op_stretch_blocks(graph, before, last, block));
        x = frit_op_join_blocks(graph, x, last, lengths[levels]);
    }
    return x;
}

static frit_value log_cumulative_sum_exp(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    int last = x->type.rank - 1;
    int axis =
        frit_axis_resolve(graph, node->op->name, frit_onnx_integer(node, "axis", 0), last + 1);
    return frit_op_move_axis(graph, log_running_sums(frit_op_move_axis(graph, x, axis, last)), last,
                             axis);
}

/* ---- Det, by Gaussian elimination with partial pivoting ---- */

/* Every step has the same types: a column that is done leaves at the left, and a row that has been
 * the pivot's stays where it is. */
typedef struct elimination {
    frit_value matrix;  /* [..., row, column] */
    frit_value is_open; /* [..., row]: it has not yet been the pivot's */
    frit_value product; /* [...], in float64: of the pivots, with the signs of their exchanges */
} elimination;

static frit_value with_axis(frit_value x, int axis) {
    return frit_op_unsqueeze(x->node->graph, x, frit_integers_filled(x->node->graph, 1, axis));
}

static elimination eliminate_column(elimination e) {
    frit_graph *graph = e.matrix->node->graph;
    int last = e.matrix->type.rank - 1;
    frit_expr order = e.matrix->type.shape[last];
    frit_value column = frit_op_component(graph, e.matrix, 0);
    frit_value sizes = choose(e.is_open, OF(ABS, column), like(column, -1));
    frit_value chosen = with_axis(
        frit_op_position_of_extreme(graph, "Det", FRIT_OP_REDUCE_MAX, sizes, -1, false), -1);
    frit_value row = frit_op_gather_elements(
        graph, e.matrix,
        frit_op_broadcast_to(
            graph, with_axis(chosen, -1),
            frit_extents_with(graph, e.matrix, last - 1, frit_expr_index(graph->pool, 1))),
        -2);
    frit_value pivot = frit_op_component(graph, row, 0);

    /* To come first among the open rows, it would pass each of those above it. */
    frit_value rows = frit_op_count_along(graph, order, 0, 1);
    frit_value signs =
        override(like(e.product, 1), BOTH(AND, e.is_open, BOTH(LESS, rows, chosen)), -1);
    signs = frit_op_reduce(graph, FRIT_OP_REDUCE_PROD, signs, frit_integers_filled(graph, 1, -1),
                           false);

    frit_value shares = BOTH(DIV, column, override(pivot, WITH(EQUAL, pivot, 0), 1));
    frit_value rest = BOTH(SUB, e.matrix, BOTH(MUL, with_axis(shares, -1), row));
    return (elimination){
        frit_op_pad_axis(graph, rest, like(rest, 0), last, frit_expr_index(graph->pool, -1),
                         frit_expr_index(graph->pool, 1)),
        BOTH(AND, e.is_open, BOTH(NOT_EQUAL, rows, chosen)),
        BOTH(MUL, BOTH(MUL, e.product, signs), frit_op_component(graph, pivot, 0))};
}

static frit_value determinant(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    int rank = x->type.rank;
    frit_op_insist(graph, "Det", "the input", x, rank >= 2, "have at least 2 axes");
    frit_expr order = x->type.shape[rank - 1];
    frit_extents square = frit_extents_with(graph, x, rank - 2, order);
    x = frit_op_conform(graph, "Det", "the input", x,
                        (frit_type){x->type.dtype, rank, square.items});
    /* A matrix of no rows has the determinant of [[1]], in which there is a pivot to find. */
    frit_expr zero = frit_expr_index(graph->pool, 0);
    frit_expr lack = frit_expr_max(frit_expr_sub(frit_expr_plus(zero, 1), order), zero);
    for (int axis = rank - 2; axis < rank; axis++)
        x = frit_op_pad_axis(graph, x, like(x, 1), axis, zero, lack);
    square = frit_shape_of(x);

    frit_body body = frit_body_new(graph);
    elimination e = {.matrix = frit_body_carry(&body, x)};
    e.is_open = frit_body_carry(
        &body, OF(NOT, frit_op_zeros(graph, FRIT_BOOL, (frit_extents){rank - 1, square.items})));
    e.product = frit_body_carry(
        &body,
        WITH(ADD, frit_op_zeros(graph, FRIT_F64, (frit_extents){rank - 2, square.items}), 1));
    e = eliminate_column(e);
    frit_body_yield(&body, e.matrix);
    frit_body_yield(&body, e.is_open);
    frit_body_yield(&body, e.product);
    return as_dtype(&frit_emit_loop(&body, order, false)->results[2], x->type.dtype);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_recurrences[] = {
    {"LogCumSumExp", log_cumulative_sum_exp, FRIT_FLOATS, 0},
    {"Det",          determinant,            FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
