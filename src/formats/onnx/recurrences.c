/* Operators whose definition goes a step at a time, in forms that need few steps. */
#include <math.h>

#include "formats/onnx/node.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/formula.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/shapes.h"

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

/* clang-format off */
const frit_onnx_operator frit_onnx_recurrences[] = {
    {"LogCumSumExp", log_cumulative_sum_exp, FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
