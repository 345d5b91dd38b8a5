/* Operators that read and write elements at indices that are data. */
#include "formats/onnx/extents.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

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
        frit_graph_require(graph, frit_expr_eq(shape.items[axis], x->type.shape[axis]),
                           "the indices must be as long as the data along axis %d", axis);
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

/* Of each element and its updates. They are added in 64 bits, and integers round down. */
static frit_value scatter_mean(frit_onnx_node *node, frit_places places, frit_value updates) {
    frit_graph *graph = node->graph;
    frit_value x = places.x;
    frit_op_insist(graph, node->op->name, "the data", x, frit_dtype_is(x->type.dtype, FRIT_NUMBERS),
                   "be of real numbers");
    places.x = is_real(x) ? as_dtype(x, FRIT_F64) : frit_op_widen_whole(graph, x);
    frit_value sums = frit_places_write(&places, as_dtype(updates, places.x->type.dtype), "add");
    places.x = frit_op_broadcast_to(graph, like(sums, 1), frit_shape_of(x));
    frit_value counts = frit_places_write(
        &places, frit_op_broadcast_to(graph, like(sums, 1), frit_shape_of(updates)), "add");
    return as_dtype(is_real(x) ? BOTH(DIV, sums, counts) : frit_op_div_floor(graph, sums, counts),
                    x->type.dtype);
}

static frit_value scatter(frit_onnx_node *node, frit_places places) {
    enum { MEAN = 1 };
    static const char *const reductions[] = {"none", "mean", "add", "mul", "min", "max", NULL};
    int reduction = frit_onnx_choice(node, "reduction", reductions);
    frit_value updates = frit_onnx_input_like(node, 2, places.x);
    frit_op_require_shape(node->graph, node->op->name, "the updates", updates,
                          frit_places_shape(&places));
    if (reduction == MEAN) return scatter_mean(node, places, updates);
    return frit_places_write(&places, updates, reduction ? reductions[reduction] : "set");
}

static frit_value scatter_elements(frit_onnx_node *node) {
    return scatter(node, elements(node));
}

static frit_value scatter_nd(frit_onnx_node *node) {
    return scatter(node, coordinates(node, 0));
}

/* Input `index`, which has an i64 for each place along `axis` of x, as a tensor of rank `rank`. */
static frit_value for_each_sample(frit_onnx_node *node, int index, const char *role, frit_value x,
                                  int axis, int rank) {
    frit_graph *graph = node->graph;
    frit_value given = frit_op_conform(graph, node->op->name, role, frit_onnx_input(node, index),
                                       (frit_type){FRIT_I64, 1, x->type.shape + axis});
    return frit_op_unsqueeze(graph, given,
                             frit_axes_except(graph, frit_axes_range(graph, axis, axis + 1), rank));
}

/* The places of x that have their own coordinates before `axis`, and these indices along it. */
static frit_places along_axis(frit_value x, int axis, frit_value indices) {
    frit_graph *graph = x->node->graph;
    frit_extents shape = frit_extents_with(graph, x, axis, indices->type.shape[axis]);
    shape.count = axis + 1;
    frit_places places = frit_places_in(graph, x, shape, FRIT_BOUNDS_ERROR);
    for (int i = 0; i < axis; i++) frit_places_add(&places, i, frit_op_iota(graph, shape, i));
    frit_places_index(&places, axis, indices);
    return places;
}

static frit_value tensor_scatter(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    const char *op = node->op->name;
    frit_value x = frit_onnx_input(node, 0), updates = frit_onnx_input_like(node, 1, x);
    int axis = frit_axis_resolve(graph, op, frit_onnx_integer(node, "axis", -2), x->type.rank);
    if (!axis || updates->type.rank != x->type.rank)
        FRIT_ONNX_INVALID(node, "the axis must not be 0, and the update needs the cache's rank");
    frit_value indices = frit_op_count_along(graph, updates->type.shape[axis], axis, axis + 1);
    if (frit_onnx_has_input(node, 2))
        indices = BOTH(ADD, indices, for_each_sample(node, 2, "the indices", x, 0, axis + 1));
    if (frit_onnx_choice(node, "mode", (const char *[]){"linear", "circular", NULL}))
        indices = frit_op_rem_floor(graph, indices, frit_op_extent(graph, x->type.shape[axis]));
    frit_places places = along_axis(x, axis, indices);
    frit_op_require_shape(graph, op, "the update", updates, frit_places_shape(&places));
    return frit_places_write(&places, updates, "set");
}

static frit_value reverse_sequence(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    int time = frit_onnx_flag(node, "time_axis", false);
    if (frit_onnx_flag(node, "batch_axis", true) == time || x->type.rank < 2)
        FRIT_ONNX_INVALID(node, "the batch and the time must be the input's first two axes");
    x = frit_op_move_axis(graph, x, time, 1);
    frit_value lengths = for_each_sample(node, 1, "the lengths", x, 0, 2);
    frit_onnx_check_sequence_lengths(node, lengths, x->type.shape[1]);
    frit_value step = frit_op_count_along(graph, x->type.shape[1], 1, 2);
    frit_places places = along_axis(
        x, 1, choose(BOTH(LESS, step, lengths), WITH(SUB, BOTH(SUB, lengths, step), 1), step));
    return frit_op_move_axis(graph, frit_places_read(&places), 1, time);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_gathers[] = {
    {"Gather",          gather,           FRIT_EVERY, 0},
    {"GatherElements",  gather_elements,  FRIT_EVERY, 0},
    {"GatherND",        gather_nd,        FRIT_EVERY, 0},
    {"ScatterElements", scatter_elements, FRIT_EVERY, 0},
    {"ScatterND",       scatter_nd,       FRIT_EVERY, 0},
    {"Scatter",         scatter_elements, FRIT_EVERY, 0},
    {"TensorScatter",   tensor_scatter,   FRIT_EVERY, 0},
    {"ReverseSequence", reverse_sequence, FRIT_EVERY, 0},
    {0},
};
/* clang-format on */
