/* Complex values as they lie in memory: real tensors with a last axis of 2. */
#include "ops/shapes.h"
#include "transform/parts.h"

frit_extents frit_shape_of_pairs(frit_graph *graph, frit_extents shape, int64_t extent) {
    int merged = shape.count == FRIT_MAX_RANK, rank = shape.count + 1 - merged;
    frit_expr *items = FRIT_NEW(graph->arena, frit_expr, rank);
    for (int axis = 0; axis < rank - 1; axis++) items[axis] = shape.items[axis + merged];
    if (merged) items[0] = frit_expr_mul(shape.items[0], shape.items[1]);
    items[rank - 1] = frit_expr_index(graph->pool, extent);
    return (frit_extents){rank, items};
}

static frit_value part_of_pairs(frit_value pairs, int which, frit_extents shape) {
    frit_graph *graph = graph_of(pairs);
    frit_value column =
        frit_op_slice_axis(graph, pairs, pairs->type.rank - 1, frit_expr_index(graph->pool, which),
                           frit_expr_index(graph->pool, 1), 1);
    return frit_op_reshape(graph, column, shape);
}

frit_parts frit_parts_of_pairs(frit_value pairs, frit_extents shape) {
    frit_value re = part_of_pairs(pairs, 0, shape);
    return (frit_parts){re, part_of_pairs(pairs, 1, shape)};
}

/* Nodes are interned, so the parts are those of some pairs if taking them again gives the same. */
frit_value frit_pairs_behind(frit_parts z) {
    const frit_node *reshape = z.re->node;
    if (reshape->op != FRIT_OP_RESHAPE || reshape->operands[0]->node->op != FRIT_OP_SLICE ||
        z.re->type.rank == FRIT_MAX_RANK)
        return NULL;
    frit_value pairs = reshape->operands[0]->node->operands[0];
    frit_extents shape = frit_shape_of_pairs(graph_of(pairs), frit_shape_of(z.re), 2);
    if (!frit_type_equal(pairs->type, (frit_type){pairs->type.dtype, shape.count, shape.items}))
        return NULL;
    frit_parts again = frit_parts_of_pairs(pairs, frit_shape_of(z.re));
    return again.re == z.re && again.im == z.im ? pairs : NULL;
}

frit_value frit_pairs_of_parts(frit_parts z) {
    frit_value pairs = frit_pairs_behind(z);
    if (pairs) return pairs;
    frit_graph *graph = graph_of(z.re);
    frit_extents column = frit_shape_of_pairs(graph, frit_shape_of(z.re), 1);
    frit_value columns[] = {frit_op_reshape(graph, z.re, column),
                            frit_op_reshape(graph, z.im, column)};
    return frit_op_concat(graph, 2, columns, -1);
}
