/* The tangents of the reductions, scans and scatters that multiply, or take the largest or least.
 * Products never divide, so that they are right through zeros, to any order. */
#include "derive/engine.h"
#include "graph/rebuild.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/scans.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Extremes ---- */

static frit_value attains(frit_value x, frit_value extreme) {
    return BOTH(OR, BOTH(EQUAL, x, extreme), BOTH(NOT_EQUAL, x, x));
}

static frit_value only_where(frit_value condition, frit_value t) {
    return choose(condition, t, like(t, 0));
}

static frit_value of_reduced_extreme(frit_primal *p, int operand, frit_value t, int result) {
    frit_integers axes = p->attributes->axes;
    frit_value x = p->in[operand];
    frit_value hits = attains(x, frit_op_unreduce(p->graph, p->out[result], x, axes));
    frit_value count = WITH(MAXIMUM, frit_sum_over(as_dtype(hits, t->type.dtype), axes), 1);
    return BOTH(DIV, frit_sum_over(only_where(hits, t), axes), count);
}

static frit_value of_running_extreme(frit_primal *p, int operand, frit_value t, int result) {
    int axis = (int)p->attributes->axis;
    frit_value places = frit_op_iota(p->graph, frit_shape_of(t), axis);
    places = only_where(attains(p->in[operand], p->out[result]), places);
    return frit_op_gather_elements(p->graph, t, frit_op_running(p->graph, places, axis, "max"),
                                   axis);
}

static frit_value of_scattered_extreme(frit_primal *p, int operand, frit_value t, int result) {
    int64_t axis = p->attributes->axis;
    frit_value indices = p->in[1], out = p->out[result];
    frit_value met = frit_op_take(p->graph, out, indices, axis);
    met = frit_graph_respell(p->graph, met, frit_shape_of(p->in[2]));
    frit_value stays = attains(p->in[0], out), wins = attains(p->in[2], met);
    frit_value count = frit_scatter_onto(as_dtype(stays, t->type.dtype), indices,
                                         as_dtype(wins, t->type.dtype), axis, "add");
    t = only_where(operand ? wins : stays, t);
    if (operand) t = frit_scatter_onto(frit_zeros_like(out), indices, t, axis, "add");
    return BOTH(DIV, t, count);
}

/* ---- Products ---- */

/* Each element becomes the one `distance` before it, or `fill` if there is none. */
static frit_value shifted(frit_value x, int axis, int64_t distance, double fill) {
    frit_graph *graph = x->node->graph;
    return frit_op_pad_axis(graph, x, like(x, fill), axis, frit_expr_index(graph->pool, distance),
                            frit_expr_index(graph->pool, -distance));
}

/* Recurrences are solved by doubling the distance, a fixed number of times. */
static int64_t longest(const frit_primal *p, frit_expr extent) {
    static const int64_t limit = (int64_t)1 << 32;
    if (frit_expr_is_constant(extent) || extent->range.max <= limit) return extent->range.max;
    frit_graph_require(p->graph, frit_expr_le(extent, frit_expr_index(p->graph->pool, limit)),
                       "%s: the derivative of a product takes at most 2^32 factors",
                       frit_ops[p->node->op].name);
    return limit;
}

static frit_value product_before(frit_value x, int axis) {
    return shifted(frit_op_running(x->node->graph, x, axis, "mul"), axis, 1, 1);
}

static frit_value of_reduced_product(frit_primal *p, int operand, frit_value t, int result) {
    (void)result;
    frit_graph *graph = p->graph;
    frit_integers axes = p->attributes->axes;
    if (!axes.count) return t;
    frit_integers kept = frit_axes_except(graph, axes, t->type.rank);
    frit_integers order = frit_integers_join(graph, kept, axes);
    int last = kept.count;
    frit_value x = frit_op_transpose(graph, p->in[operand], order);
    frit_value lines = frit_op_merge_axes(graph, x, last, x->type.rank);
    frit_value after = product_before(frit_op_flip(graph, lines, last), last);
    frit_value others = BOTH(MUL, product_before(lines, last), frit_op_flip(graph, after, last));
    others = frit_op_untranspose(graph, frit_op_reshape(graph, others, frit_shape_of(x)), order);
    return frit_sum_over(BOTH(MUL, t, others), axes);
}

/* The tangent at i is x[i] times the tangent at i - 1, plus t[i] times the product at i - 1. */
static frit_value of_running_product(frit_primal *p, int operand, frit_value t, int result) {
    int axis = (int)p->attributes->axis;
    frit_value factors = p->in[operand];
    int64_t length = longest(p, t->type.shape[axis]);
    t = BOTH(MUL, t, shifted(p->out[result], axis, 1, 1));
    for (int64_t distance = 1; distance < length; distance *= 2) {
        t = BOTH(ADD, t, BOTH(MUL, factors, shifted(t, axis, distance, 0)));
        factors = BOTH(MUL, factors, shifted(factors, axis, distance, 1));
    }
    return t;
}

/* The updates of a scatter in one line, sorted by their indices. */
typedef struct runs {
    int axis;
    int64_t length;
    frit_value indices;
} runs;

/* The element `distance` away if it has the same index, and otherwise 1. */
static frit_value neighbour(const runs *sorted, frit_value x, int64_t distance) {
    frit_graph *graph = x->node->graph;
    frit_value same = BOTH(EQUAL, sorted->indices, shifted(sorted->indices, 0, distance, -1));
    same = frit_op_broadcast(graph, same, frit_shape_of(x),
                             frit_integers_filled(graph, 1, sorted->axis));
    return choose(same, shifted(x, sorted->axis, distance, 1), like(x, 1));
}

static frit_value product_to_one_side(const runs *sorted, frit_value x, int side) {
    x = neighbour(sorted, x, side);
    for (int64_t distance = 1; distance + 1 < sorted->length; distance *= 2)
        x = BOTH(MUL, x, neighbour(sorted, x, side * distance));
    return x;
}

static frit_value of_scattered_product(frit_primal *p, int operand, frit_value t, int result) {
    frit_graph *graph = p->graph;
    int axis = (int)p->attributes->axis;
    frit_value x = p->in[0], zeros = frit_zeros_like(p->out[result]);
    if (!operand)
        return BOTH(MUL, t,
                    frit_scatter_onto(WITH(ADD, zeros, 1), p->in[1], p->in[2], axis, "mul"));
    frit_expr count = frit_expr_product(graph->pool, p->in[1]->type.rank, p->in[1]->type.shape);
    frit_value places = frit_op_iota(graph, (frit_extents){1, &x->type.shape[axis]}, 0);
    places =
        frit_op_reshape(graph, frit_op_take(graph, places, p->in[1], 0), (frit_extents){1, &count});
    frit_value order = frit_op_ranking(graph, places, 0, false);
    runs sorted = {axis, longest(p, count), frit_op_take(graph, places, order, 0)};
    frit_extents shape = frit_extents_with(graph, x, axis, count);
    frit_value updates = frit_op_take(graph, frit_op_reshape(graph, p->in[2], shape), order, axis);
    frit_value others = BOTH(MUL, product_to_one_side(&sorted, updates, 1),
                             product_to_one_side(&sorted, updates, -1));
    t = BOTH(MUL, frit_op_take(graph, frit_op_reshape(graph, t, shape), order, axis), others);
    return BOTH(MUL, x, frit_scatter_onto(zeros, sorted.indices, t, axis, "add"));
}

/* ---- The table ---- */

const frit_derivative *frit_combining_rule(const frit_node *node) {
    static const frit_derivative rules[FRIT_FAMILY_COUNT][2] = {
        [FRIT_FAMILY_REDUCE] = {{.tangent = of_reduced_extreme}, {.tangent = of_reduced_product}},
        [FRIT_FAMILY_SCAN] = {{.tangent = of_running_extreme}, {.tangent = of_running_product}},
        [FRIT_FAMILY_SCATTER] = {{.tangent = of_scattered_extreme},
                                 {.tangent = of_scattered_product}},
    };
    bool multiplies = frit_node_family(node) == FRIT_FAMILY_REDUCE
                          ? node->op == FRIT_OP_REDUCE_PROD
                          : frit_combiner_named(node->attributes.combine) == FRIT_OP_MUL;
    return &rules[frit_node_family(node)][multiplies];
}
