/* Operators that select as many elements as the data decides. */
#include "ops/selections.h"

#include "formats/onnx/extents.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/creation.h"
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

/* clang-format off */
const frit_onnx_operator frit_onnx_selections[] = {
    {"NonZero",  nonzero,  FRIT_VALUES, 0},
    {"Compress", compress, FRIT_EVERY,  0},
    {0},
};
/* clang-format on */
