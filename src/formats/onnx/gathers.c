/* Operators that read and write elements at indices that are data. */
#include "formats/onnx/node.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/indexing.h"
#include "ops/shapes.h"

static frit_value gather(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0), indices = frit_onnx_input(node, 1);
    return frit_op_take(node->graph, x, indices, frit_onnx_integer(node, "axis", 0));
}

static frit_places elements(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0), indices = frit_onnx_input(node, 1);
    return frit_places_of_elements(node->graph, node->op->name, x, indices,
                                   frit_onnx_integer(node, "axis", 0), FRIT_BOUNDS_ERROR);
}

/* The last axis of the indices holds a coordinate for each of x's axes after the batch axes. */
static frit_places coordinates(frit_onnx_node *node, int64_t batch) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), indices = frit_onnx_input(node, 1);
    frit_extents shape = {indices->type.rank - 1, indices->type.shape};
    if (batch < 0 || batch > shape.count)
        FRIT_ONNX_INVALID(node, "the indices need an axis after %lld batch axes", (long long)batch);
    frit_expr depth = indices->type.shape[shape.count];
    if (!frit_expr_is_constant(depth) || depth->number.integer < 1 ||
        batch + depth->number.integer > x->type.rank)
        FRIT_ONNX_UNSUPPORTED(node,
                              "the last extent of the indices must be a constant from 1 to %d",
                              x->type.rank - (int)batch);
    frit_places places = frit_places_in(graph, x, shape, FRIT_BOUNDS_ERROR);
    for (int axis = 0; axis < batch; axis++) {
        frit_graph_require(graph, frit_expr_le(shape.items[axis], x->type.shape[axis]),
                           "the indices must not be longer than the data along axis %d", axis);
        frit_places_add(&places, axis, frit_op_iota(graph, shape, axis));
    }
    for (int i = 0; i < depth->number.integer; i++)
        frit_places_index(&places, (int)batch + i, frit_op_component(graph, indices, i));
    return places;
}

static frit_value gather_elements(frit_onnx_node *node) {
    frit_places places = elements(node);
    return frit_places_read(&places);
}

static frit_value gather_nd(frit_onnx_node *node) {
    frit_places places = coordinates(node, frit_onnx_integer(node, "batch_dims", 0));
    return frit_places_read(&places);
}

static frit_value scatter(frit_onnx_node *node, frit_places places) {
    static const char *const reductions[] = {"none", "add", "mul", "min", "max", NULL};
    int reduction = frit_onnx_choice(node, "reduction", reductions);
    frit_value updates = frit_onnx_input_like(node, 2, places.x);
    frit_op_require_shape(node->graph, node->op->name, "the updates", updates,
                          frit_places_shape(&places));
    return frit_places_write(&places, updates, reduction ? reductions[reduction] : "set");
}

static frit_value scatter_elements(frit_onnx_node *node) {
    return scatter(node, elements(node));
}

static frit_value scatter_nd(frit_onnx_node *node) {
    return scatter(node, coordinates(node, 0));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_gathers[] = {
    {"Gather",          gather,           FRIT_EVERY, 0},
    {"GatherElements",  gather_elements,  FRIT_EVERY, 0},
    {"GatherND",        gather_nd,        FRIT_EVERY, 0},
    {"ScatterElements", scatter_elements, FRIT_EVERY, 0},
    {"ScatterND",       scatter_nd,       FRIT_EVERY, 0},
    {0},
};
/* clang-format on */
