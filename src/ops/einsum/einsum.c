/* The op `einsum`. What concerns one tensor alone is done here: diagonals, extents of 1, and sums
 * over labels that one operand has. What remains is a network of distinct labels, which is ordered
 * and then emitted step by step. */
#include <limits.h>

#include "ops/checks.h"
#include "ops/diagonals.h"
#include "ops/einsum/equation.h"
#include "ops/einsum/order.h"
#include "ops/einsum/steps.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/rows.h"
#include "ops/shapes.h"

enum { SYMBOL_SIZE = 64 }; /* what the order takes a symbol to be */

/* ---- One tensor at a time. Each of these changes `labels` as it does the value. ---- */

/* An axis of extent 1 is the same for every value of its label, so it needs none. */
static frit_value without_units(frit_graph *graph, frit_value x, frit_labels *labels) {
    frit_labels kept = {0};
    for (int axis = 0; axis < labels->count; axis++)
        if (!frit_expr_is(x->type.shape[axis], 1))
            FRIT_PUSH(graph->arena, &kept, labels->items[axis]);
    *labels = kept;
    return frit_op_squeeze(graph, x, frit_unit_axes(graph, x));
}

/* `axes` go, and their label comes last so many times. */
static frit_labels moved_last(frit_graph *graph, frit_labels labels, frit_integers axes,
                              int times) {
    frit_integers others = frit_axes_except(graph, axes, labels.count);
    frit_labels moved = {0};
    for (int i = 0; i < others.count + times; i++)
        FRIT_PUSH(graph->arena, &moved,
                  labels.items[i < others.count ? others.items[i] : *axes.items]);
    return moved;
}

static frit_value without_repeats(frit_graph *graph, frit_value x, frit_labels *labels) {
    for (int axis = 0; axis < labels->count;) {
        int64_t pair[] = {axis, frit_label_place(*labels, labels->items[axis], axis + 1)};
        if (pair[1] < 0) {
            axis++;
            continue;
        }
        x = frit_op_diagonal(graph, x, (frit_integers){2, pair}, frit_expr_index(graph->pool, 0));
        *labels = moved_last(graph, *labels, (frit_integers){2, pair}, 1);
    }
    return x;
}

/* Builds a diagonal for each repeat in `wanted`. */
static frit_value with_repeats(frit_graph *graph, frit_value x, frit_labels *labels,
                               frit_labels wanted) {
    for (int i = 0; i < wanted.count; i++) {
        if (frit_label_place(wanted, wanted.items[i], 0) == i) continue;
        int64_t axis = frit_label_place(*labels, wanted.items[i], 0), rank = labels->count;
        x = frit_op_move_axis(graph, x, (int)axis, (int)rank - 1);
        x = frit_op_embed_diagonal(graph, x, frit_axes_range(graph, (int)rank - 1, (int)rank + 1),
                                   frit_expr_index(graph->pool, 0));
        *labels = moved_last(graph, *labels, (frit_integers){1, &axis}, 2);
    }
    return x;
}

/* `uses` counts, by label, the operands and the output that have it. */
static frit_value without_private(frit_graph *graph, frit_value x, frit_labels *labels,
                                  const int *uses) {
    frit_labels private = {0};
    for (int i = 0; i < labels->count; i++)
        if (uses[labels->items[i]] == 1) FRIT_PUSH(graph->arena, &private, labels->items[i]);
    if (!private.count) return x;
    frit_integers axes = frit_labelled_axes(graph, *labels, private);
    *labels = frit_labels_except(graph->arena, *labels, private);
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, x, axes, false);
}

/* The operands as the network takes them. The equation's terms are changed to match. */
static const frit_value *prepared(const call *c, const frit_equation *equation) {
    frit_graph *graph = c->graph;
    frit_value *operands = FRIT_NEW(graph->arena, frit_value, c->count);
    int *uses = FRIT_NEW(graph->arena, int, equation->label_count);
    for (int i = 0; i < equation->output.count; i++) uses[equation->output.items[i]]++;
    for (int i = 0; i < c->count; i++) {
        frit_labels *labels = &equation->terms[i];
        frit_value x = without_repeats(graph, without_units(graph, c->in[i], labels), labels);
        operands[i] =
            frit_op_broadcast_to(graph, x, frit_labelled_shape(graph, equation->extents, *labels));
        for (int axis = 0; axis < labels->count; axis++) uses[labels->items[axis]]++;
    }
    for (int i = 0; i < c->count; i++)
        operands[i] = without_private(graph, operands[i], &equation->terms[i], uses);
    return operands;
}

/* ---- The order ---- */

static const double *label_sizes(frit_graph *graph, const frit_equation *equation) {
    frit_integers symbols = frit_integers_filled(graph, graph->pool->symbols.count, SYMBOL_SIZE);
    double *sizes = FRIT_NEW(graph->arena, double, equation->label_count);
    for (int label = 0; label < equation->label_count; label++) {
        int64_t size;
        if (!frit_expr_evaluate(equation->extents[label], symbols.items, &size))
            size = FRIT_MAX_ELEMENTS;
        sizes[label] = size > 1 ? (double)size : 1;
    }
    return sizes;
}

/* Each pair names two places in the list of live tensors. They leave it, and their result joins its
 * end. NumPy writes the path of a single operand as [0]. */
static void follow_path(frit_graph *graph, frit_network *network, frit_integers path) {
    if (network->live_count == 1 && path.count == 1 && path.items[0] == 0) return;
    frit_op_require_length(graph, "einsum", "path", path.count, 2 * (network->live_count - 1));
    for (int i = 0; i < path.count; i += 2) {
        long long a = path.items[i], b = path.items[i + 1];
        int count = network->live_count;
        if (a == b || a < 0 || b < 0 || a >= count || b >= count)
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                            "einsum: step %d of the path must name two of the %d tensors that are "
                            "left, from 0, unlike (%lld, %lld)",
                            i / 2, count, a, b);
        frit_network_contract(network, frit_network_live(network, (int)a),
                              frit_network_live(network, (int)b));
    }
}

/* ---- The whole ---- */

static frit_value einsum(call *c) {
    frit_graph *graph = c->graph;
    frit_equation equation = frit_equation_read(graph, c->a.equation, c->count, c->in);
    c->in = frit_op_promote(graph, FRIT_BOOL, c->count, c->in);
    if (!frit_dtype_is(c->in[0]->type.dtype, FRIT_ALGEBRA))
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "einsum: not defined for %s",
                        frit_type_text(graph->arena, c->in[0]->type));
    const frit_value *operands = prepared(c, &equation);

    frit_labels wanted = {0};
    for (int axis = 0; axis < equation.output.count; axis++)
        if (!frit_expr_is(equation.extents[equation.output.items[axis]], 1))
            FRIT_PUSH(graph->arena, &wanted, equation.output.items[axis]);
    frit_labels labels = frit_labels_distinct(graph->arena, wanted);

    frit_arena *scratch = frit_arena_child(graph->arena);
    frit_network network =
        frit_network_new(scratch, equation.label_count, label_sizes(graph, &equation), labels);
    for (int i = 0; i < c->count; i++) frit_network_add(&network, equation.terms[i]);
    if (GIVEN(c, PATH)) {
        follow_path(graph, &network, c->a.path);
    } else {
        frit_network_order(&network);
    }
    frit_value y = frit_emit_network(graph, &network, equation.extents, c->count, operands);
    frit_arena_free(scratch);

    y = with_repeats(graph, y, &labels, wanted);
    y = frit_op_transpose(graph, y, frit_labelled_axes(graph, labels, wanted));
    return frit_op_reshape(graph, y, frit_labelled_shape(graph, equation.extents, equation.output));
}

/* clang-format off */
static const named_op rows[] = {
    {"einsum", USE("x, ... equation=\"..\" path=best", 1, INT_MAX, HAS(EQUATION), HAS(PATH), einsum),
     .meaning = "Sums of products over labelled axes, as in \"ij,jk->ik\", taken two operands at a time"},
};
/* clang-format on */

const frit_op_rows frit_einsum_rows = {FRIT_COUNT(rows), rows};
