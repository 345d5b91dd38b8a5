/* GroupedMatMul, the product of a mixture of experts. Each row is listed once for every group that
 * it selects. The list is sorted by group into blocks, and a block is multiplied by one matrix. So
 * no row meets a matrix that it did not select, and the rows of a block share the reading of one.
 */
#include "formats/onnx/node.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/scans.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum { FEW_ROWS = 8, LONGEST_BLOCK = 96 };

typedef struct routes {
    frit_expr block_count, block_length;
    frit_value slots;  /* for each selection, its place among the rows of all blocks */
    frit_value groups; /* for each block */
} routes;

static frit_value sum_along(frit_value x, int axis) {
    frit_graph *graph = x->node->graph;
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, as_dtype(x, FRIT_I64),
                          frit_axes_range(graph, axis, axis + 1), false);
}

/* Each block reads a whole matrix, and each group's last block may be nearly empty. So a block
 * holds a group's fair share of a few rows, and about a quarter of its share of many. */
static frit_expr block_length(frit_expr count, frit_expr group_count) {
    frit_expr share =
        frit_expr_div(count, frit_expr_max(group_count, frit_expr_index(count->pool, 1)));
    frit_expr length =
        frit_expr_min(frit_expr_plus(share, 1), frit_expr_plus(frit_expr_over(share, 4), FEW_ROWS));
    return frit_expr_min(length, frit_expr_index(count->pool, LONGEST_BLOCK));
}

static routes route(frit_value selected, frit_expr group_count) {
    frit_graph *graph = selected->node->graph;
    frit_expr count = selected->type.shape[0], length = block_length(count, group_count);
    frit_expr spare = frit_expr_mul(group_count, frit_expr_plus(length, -1));
    frit_expr block_count = frit_expr_div(frit_expr_add(count, spare), length);

    frit_value column = frit_op_unsqueeze(graph, selected, frit_axes_range(graph, 1, 2));
    frit_value marks =
        as_dtype(BOTH(EQUAL, column, frit_op_count_along(graph, group_count, 1, 2)), FRIT_I64);
    frit_value rows = frit_op_extent(graph, length);
    frit_value blocks = BOTH(DIV_TRUNC, BOTH(ADD, sum_along(marks, 0), WITH(SUB, rows, 1)), rows);
    frit_value ends = frit_op_running(graph, blocks, 0, "add");
    frit_value earlier = WITH(SUB, frit_op_running(graph, marks, 0, "add"), 1);
    frit_value slots = BOTH(ADD, BOTH(MUL, BOTH(SUB, ends, blocks), rows), earlier);
    frit_value passed =
        sum_along(BOTH(LESS_EQUAL, ends, frit_op_count_along(graph, block_count, 0, 2)), 1);
    return (routes){block_count, length, sum_along(BOTH(MUL, slots, marks), 1),
                    BOTH(MINIMUM, passed, frit_op_extent(graph, frit_expr_plus(group_count, -1)))};
}

/* [block, row, depth]. The slots that no selection fills hold the first row. */
static frit_value rows_in_blocks(frit_value x, frit_value indices, routes r) {
    frit_graph *graph = x->node->graph;
    frit_extents shape = {2, (frit_expr[]){r.block_count, r.block_length}};
    frit_value owners =
        frit_op_merge_axes(graph, frit_op_iota(graph, frit_shape_of(indices), 0), 0, 2);
    frit_value sources = frit_op_merge_axes(graph, frit_op_zeros(graph, FRIT_I64, shape), 0, 2);
    sources = frit_op_scatter_bounded(graph, sources, r.slots, owners, 0, "set", FRIT_BOUNDS_ERROR);
    return frit_op_take(graph, x, frit_op_reshape(graph, sources, shape), 0);
}

static frit_value grouped_matmul(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    const char *op = node->op->name;
    frit_value x = frit_onnx_input(node, 0), w = frit_onnx_input_like(node, 1, x);
    frit_value indices = frit_onnx_input(node, 2);
    frit_op_require_indices(graph, op, indices);
    if (x->type.rank != 2 || w->type.rank != 3 || indices->type.rank != 2)
        FRIT_ONNX_INVALID(node, "the input, the weights and the indices must have 2, 3 and 2 axes");
    frit_op_require_shape(graph, op, "the indices", indices,
                          frit_extents_with(graph, indices, 0, x->type.shape[0]));
    int depth_axis = frit_onnx_integer(node, "transB", 0) ? 2 : 1;
    frit_expr group_count = w->type.shape[0], width = w->type.shape[3 - depth_axis];
    indices = frit_op_take(graph, frit_op_count_along(graph, group_count, 0, 1), indices, 0);

    routes r = route(frit_op_merge_axes(graph, indices, 0, 2), group_count);
    frit_attributes axes = {.left_batch = frit_integers_filled(graph, 1, 0),
                            .right_batch = frit_integers_filled(graph, 1, 0),
                            .left_sum = frit_integers_filled(graph, 1, 2),
                            .right_sum = frit_integers_filled(graph, 1, depth_axis)};
    frit_value y = frit_op_dot(graph, rows_in_blocks(x, indices, r),
                               frit_op_take(graph, w, r.groups, 0), axes);
    y = frit_op_take(graph, frit_op_merge_axes(graph, y, 0, 2),
                     frit_op_reshape(graph, r.slots, frit_shape_of(indices)), 0);
    if (!frit_onnx_has_input(node, 3)) return y;
    frit_value bias = frit_onnx_input_like(node, 3, x);
    frit_op_require_shape(graph, op, "the bias", bias,
                          (frit_extents){2, (frit_expr[]){group_count, width}});
    return BOTH(ADD, y, frit_op_take(graph, bias, indices, 0));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_experts[] = {
    {"GroupedMatMul", grouped_matmul, FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
