#include "ops/blocks.h"

#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/shapes.h"

/* x's shape, with `removed` extents from `axis` on replaced by `added`. */
static frit_extents spliced(frit_graph *graph, frit_value x, int axis, int removed,
                            frit_extents added) {
    frit_expr_list shape = {0};
    for (int i = 0; i < axis; i++) FRIT_PUSH(graph->arena, &shape, x->type.shape[i]);
    for (int i = 0; i < added.count; i++) FRIT_PUSH(graph->arena, &shape, added.items[i]);
    for (int i = axis + removed; i < x->type.rank; i++)
        FRIT_PUSH(graph->arena, &shape, x->type.shape[i]);
    return (frit_extents){shape.count, shape.items};
}

frit_expr frit_block_count(frit_expr extent, frit_expr length) {
    return frit_expr_div(frit_expr_plus(frit_expr_add(extent, length), -1), length);
}

frit_value frit_op_cut_blocks(frit_graph *graph, frit_value x, int axis, frit_expr length) {
    frit_expr blocks = frit_block_count(x->type.shape[axis], length);
    frit_expr lacking = frit_expr_sub(frit_expr_mul(blocks, length), x->type.shape[axis]);
    x = frit_op_pad_axis(graph, x, frit_op_scalar_like(graph, x, 0), axis,
                         frit_expr_index(graph->pool, 0), lacking);
    return frit_op_reshape(
        graph, x, spliced(graph, x, axis, 1, (frit_extents){2, (frit_expr[]){blocks, length}}));
}

frit_value frit_op_stretch_blocks(frit_graph *graph, frit_value x, int axis, frit_expr length) {
    frit_extents shape = spliced(graph, x, axis + 1, 0, (frit_extents){1, &length});
    frit_integers within = frit_axes_range(graph, axis + 1, axis + 2);
    return frit_op_broadcast(graph, x, shape, frit_axes_except(graph, within, shape.count));
}

frit_value frit_op_join_blocks(frit_graph *graph, frit_value x, int axis, frit_expr count) {
    frit_expr whole = frit_expr_mul(x->type.shape[axis], x->type.shape[axis + 1]);
    x = frit_op_reshape(graph, x, spliced(graph, x, axis, 2, (frit_extents){1, &whole}));
    return frit_op_slice_axis(graph, x, axis, frit_expr_index(graph->pool, 0), count, 1);
}
