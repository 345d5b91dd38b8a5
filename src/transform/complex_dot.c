/* A product of complex matrices as one product of real ones (Van Zee's "1m" method). The larger
 * factor is read as the pairs that it is, and each element of the other becomes a 2x2 block:
 *
 *     (a  b) ( c  d)  =  (ac - bd  ad + bc)
 *            (-d  c)
 *
 * So the result comes out in pairs too. Where a factor is a vector, the blocks would be used too
 * little to repay making them, and there are four real products of the parts. */
#include "ops/axes.h"
#include "ops/products.h"
#include "ops/shapes.h"
#include "transform/parts.h"

static frit_value contracted(const frit_node *dot, frit_value x, frit_value y) {
    return frit_emit(graph_of(x), FRIT_OP_DOT, 2, (frit_value[]){x, y}, &dot->attributes);
}

static frit_parts by_parts(const frit_node *node, frit_parts z, frit_parts w) {
    return (frit_parts){sub(contracted(node, z.re, w.re), contracted(node, z.im, w.im)),
                        add(contracted(node, z.re, w.im), contracted(node, z.im, w.re))};
}

typedef struct factor {
    frit_parts parts;
    frit_integers batch, sum;
    int free_axes;
    int64_t free_size; /* the most that it can be */
    double sign;       /* of its imaginary part, so that a conjugate is read in place too */
} factor;

static factor factor_of(frit_parts z, frit_integers batch, frit_integers sum) {
    frit_graph *graph = graph_of(z.re);
    frit_integers paired = frit_integers_join(graph, batch, sum);
    frit_integers own = frit_axes_except(graph, paired, z.re->type.rank);
    bool is_conjugate = z.im->node->op == FRIT_OP_NEG;
    return (factor){.parts = {z.re, is_conjugate ? z.im->node->operands[0] : z.im},
                    .batch = batch,
                    .sum = sum,
                    .free_axes = own.count,
                    .free_size = frit_size_along(graph, z.re, own)->range.max,
                    .sign = is_conjugate ? -1 : 1};
}

static frit_value with_signs(frit_value pairs, double first, double second) {
    if (first == second) return first < 0 ? negated(pairs) : pairs;
    frit_value signs[] = {like(pairs, first), like(pairs, second)};
    for (int i = 0; i < 2; i++)
        signs[i] =
            frit_op_unsqueeze(graph_of(pairs), signs[i], frit_axes_range(graph_of(pairs), 0, 1));
    return mul(pairs, frit_op_concat(graph_of(pairs), 2, signs, 0));
}

/* The blocks of w, as two last axes, for a factor with this sign. */
static frit_value blocks_of(const factor *w, double sign) {
    frit_value pairs = frit_pairs_of_parts(w->parts);
    frit_graph *graph = graph_of(pairs);
    int last = pairs->type.rank - 1;
    frit_value turned = frit_op_slice_axis(graph, pairs, last, frit_expr_index(graph->pool, 1),
                                           frit_expr_index(graph->pool, 2), -1);
    frit_value rows[] = {with_signs(pairs, 1, w->sign), with_signs(turned, -sign * w->sign, sign)};
    for (int i = 0; i < 2; i++)
        rows[i] = frit_op_unsqueeze(graph, rows[i], frit_axes_range(graph, last, last + 1));
    return frit_op_concat(graph, 2, rows, last);
}

static frit_integers with_pair_axis(const factor *z) {
    frit_graph *graph = graph_of(z->parts.re);
    int rank = z->parts.re->type.rank;
    return frit_integers_join(graph, z->sum, frit_axes_range(graph, rank, rank + 1));
}

static frit_value in_pairs(const factor *z, const factor *w) {
    frit_attributes attributes = {.left_batch = z->batch,
                                  .right_batch = w->batch,
                                  .left_sum = with_pair_axis(z),
                                  .right_sum = with_pair_axis(w)};
    frit_value pairs = frit_pairs_of_parts(z->parts);
    return frit_op_dot(graph_of(pairs), pairs, blocks_of(w, z->sign), attributes);
}

static frit_value in_pairs_swapped(const factor *z, const factor *w) {
    frit_value pairs = in_pairs(w, z);
    int64_t axes[FRIT_MAX_RANK], batch = z->batch.count, free_axes = z->free_axes + w->free_axes;
    for (int axis = 0; axis < pairs->type.rank; axis++) {
        bool is_free = axis >= batch && axis < batch + free_axes;
        axes[axis] = is_free ? batch + (axis - batch + w->free_axes) % free_axes : axis;
    }
    return frit_op_transpose(graph_of(pairs), pairs, (frit_integers){pairs->type.rank, axes});
}

frit_parts frit_parts_dot(const frit_node *node, frit_parts z, frit_parts w) {
    const frit_attributes *dot = &node->attributes;
    factor left = factor_of(z, dot->left_batch, dot->left_sum),
           right = factor_of(w, dot->right_batch, dot->right_sum);
    bool swaps = right.free_size / 2 > left.free_size;
    frit_type kept = (swaps ? w : z).re->type, expanded = (swaps ? z : w).re->type;
    if (left.free_size <= 1 || right.free_size <= 1 || kept.rank + 1 > FRIT_MAX_RANK ||
        expanded.rank + 2 > FRIT_MAX_RANK || node->results->type.rank + 1 > FRIT_MAX_RANK)
        return by_parts(node, z, w);
    return frit_parts_of_pairs((swaps ? in_pairs_swapped : in_pairs)(&left, &right),
                               frit_shape_of(node->results));
}
