/* Operators that lay elements out in a fixed pattern. */
#include "formats/onnx/extents.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Blocks of pixels. They lie among the channels as [row, column, channel] in the mode DCR, and
 * as [channel, row, column] in the mode CRD. ---- */

/* Where each axis of [batch, channel, block row, row, block column, column] goes. */
static frit_integers order_in_depth(frit_onnx_node *node) {
    static const int64_t orders[][6] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    frit_value x = frit_onnx_input(node, 0);
    frit_op_insist(node->graph, node->op->name, "the input", x, x->type.rank == 4, "have 4 axes");
    return (frit_integers){
        6, orders[frit_onnx_choice(node, "mode", (const char *[]){"DCR", "CRD", NULL})]};
}

static frit_expr block_size(frit_onnx_node *node) {
    return frit_expr_index(node->graph->pool, frit_onnx_count(node, "blocksize", 0));
}

/* The extent of an axis of the input over a divisor, which must go into it. */
static frit_expr divided(frit_onnx_node *node, int axis, frit_expr divisor) {
    frit_value x = frit_onnx_input(node, 0);
    frit_expr rest = frit_expr_rem(x->type.shape[axis], divisor);
    frit_op_require(node->graph, node->op->name, "the input", x,
                    frit_expr_eq(rest, frit_expr_index(rest->pool, 0)), "hold whole blocks");
    return frit_expr_div(x->type.shape[axis], divisor);
}

static frit_value space_to_depth(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_integers order = order_in_depth(node);
    frit_expr size = block_size(node), rows = divided(node, 2, size);
    frit_expr shape[] = {
        x->type.shape[0], x->type.shape[1], rows, size, divided(node, 3, size), size};
    x = frit_op_transpose(graph, frit_op_reshape(graph, x, (frit_extents){6, shape}), order);
    return frit_op_merge_axes(graph, x, 1, 4);
}

static frit_value depth_to_space(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_integers order = order_in_depth(node);
    frit_expr size = block_size(node), channels = divided(node, 1, frit_expr_mul(size, size));
    frit_expr in_space[] = {x->type.shape[0], channels, x->type.shape[2], size,
                            x->type.shape[3], size};
    frit_expr in_depth[6];
    for (int axis = 0; axis < 6; axis++) in_depth[axis] = in_space[order.items[axis]];
    x = frit_op_untranspose(graph, frit_op_reshape(graph, x, (frit_extents){6, in_depth}), order);
    return frit_op_merge_axes(graph, frit_op_merge_axes(graph, x, 4, 6), 2, 4);
}

/* ---- The others ---- */

/* An odd excess is cropped from the end, and an odd lack is padded there. */
static frit_value center_crop_pad(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_extents shape = frit_onnx_extents_input(node, 1);
    frit_integers axes = frit_onnx_integers(node, "axes");
    axes = axes.count ? frit_axes_resolve(graph, node->op->name, axes, x->type.rank)
                      : frit_axes_range(graph, 0, x->type.rank);
    frit_onnx_check_length(node, "shape", shape.count, axes.count);
    frit_expr zero = frit_expr_index(graph->pool, 0);
    for (int i = 0; i < axes.count; i++) {
        frit_expr lack = frit_expr_sub(shape.items[i], x->type.shape[axes.items[i]]);
        frit_expr low = frit_expr_select(frit_expr_lt(lack, zero), frit_expr_over_up(lack, 2),
                                         frit_expr_over(lack, 2));
        x = frit_op_pad_axis(graph, x, like(x, 0), (int)axes.items[i], low,
                             frit_expr_sub(lack, low));
    }
    return x;
}

static frit_value eye_like(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_op_insist(graph, node->op->name, "the input", x, x->type.rank == 2, "have 2 axes");
    frit_value diagonal = BOTH(SUB, frit_op_iota(graph, frit_shape_of(x), 1),
                               frit_op_iota(graph, frit_shape_of(x), 0));
    frit_number k = {.integer = frit_onnx_integer(node, "k", 0)};
    return as_dtype(BOTH(EQUAL, diagonal, frit_op_scalar(graph, FRIT_I64, k)),
                    frit_onnx_dtype_attribute(node, "dtype", x->type.dtype));
}

/* Negative indices count from the end only from opset 11. */
static frit_value one_hot(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value indices = frit_onnx_input(node, 0), values = frit_onnx_input(node, 2);
    frit_expr depth = frit_onnx_size_input(node, 1);
    frit_op_require_shape(graph, node->op->name, "the values", values,
                          frit_extents_filled(graph, 1, 2));
    int rank = indices->type.rank + 1;
    int axis = frit_axis_resolve(graph, node->op->name, frit_onnx_integer(node, "axis", -1), rank);
    bool has_sign = node->opset >= 11 && !frit_dtype_is(indices->type.dtype, FRIT_KIND_UNSIGNED);
    indices = frit_op_unsqueeze(graph, as_dtype(indices, FRIT_I64),
                                frit_axes_range(graph, axis, axis + 1));
    if (has_sign)
        indices = choose(WITH(LESS, indices, 0), BOTH(ADD, indices, frit_op_extent(graph, depth)),
                         indices);
    return choose(BOTH(EQUAL, indices, frit_op_count_along(graph, depth, axis, rank)),
                  frit_op_component(graph, values, 1), frit_op_component(graph, values, 0));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_patterns[] = {
    {"SpaceToDepth",  space_to_depth,  FRIT_EVERY, 0},
    {"DepthToSpace",  depth_to_space,  FRIT_EVERY, 0},
    {"CenterCropPad", center_crop_pad, FRIT_EVERY, 0},
    {"EyeLike",       eye_like,        FRIT_EVERY, 0},
    {"OneHot",        one_hot,         FRIT_ANY,   0},
    {0},
};
/* clang-format on */
