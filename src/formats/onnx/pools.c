/* Pooling, and the operators that put windows back where they came from. */
#include "formats/onnx/sliding.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/overlap.h"
#include "ops/places.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"
#include "ops/statistics.h"
#include "ops/windows.h"

/* With auto_pad, the specification gives the same extents whatever ceil_mode is. */
static frit_attributes read_pooling(frit_onnx_node *node) {
    frit_extents window = frit_extents_from(node->graph, frit_onnx_integers(node, "kernel_shape"));
    frit_attributes attributes = frit_onnx_sliding(node, frit_onnx_input(node, 0), window);
    attributes.round_up =
        frit_onnx_flag(node, "ceil_mode", false) && frit_onnx_padding(node) == EXPLICIT;
    return attributes;
}

static frit_value reduce_taps(frit_primitive op, frit_value windows, const frit_attributes *a) {
    frit_graph *graph = windows->node->graph;
    int rank = windows->type.rank;
    return frit_op_reduce(graph, op, windows, frit_axes_range(graph, rank - a->window.count, rank),
                          false);
}

static frit_expr element_count(frit_graph *graph, frit_extents shape) {
    return frit_expr_product(graph->pool, shape.count, shape.items);
}

/* Each element's place in row-major order. */
static frit_value numbered(frit_graph *graph, frit_extents shape) {
    return frit_op_reshape(graph, frit_op_count_along(graph, element_count(graph, shape), 0, 1),
                           shape);
}

/* The place in x of the first largest element of each window, or of its first NaN. */
static frit_value places_of_largest(frit_value x, frit_value largest, const frit_attributes *a) {
    frit_graph *graph = x->node->graph;
    frit_value last =
        frit_op_extent(graph, frit_expr_plus(element_count(graph, frit_shape_of(x)), -1));
    frit_value windows = frit_op_pool_windows(graph, x, like(x, 0), a);
    frit_value places = frit_op_pool_windows(graph, numbered(graph, frit_shape_of(x)), last, a);
    largest = frit_op_broadcast(graph, largest, frit_shape_of(windows),
                                frit_axes_range(graph, 0, x->type.rank));
    frit_value holds = BOTH(OR, BOTH(EQUAL, windows, largest), frit_op_is_nan(graph, windows));
    return reduce_taps(FRIT_OP_REDUCE_MIN, choose(holds, places, last), a);
}

/* The same places, if each channel of x were in column-major order. */
static frit_value in_column_major(frit_value places, frit_value x) {
    frit_graph *graph = x->node->graph;
    int rank = x->type.rank;
    int64_t order[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) order[axis] = axis < 2 ? axis : rank + 1 - axis;
    frit_integers axes = {rank, order};
    frit_value table =
        frit_op_transpose(graph, numbered(graph, frit_extents_at(graph, x, axes)), axes);
    return frit_op_take(graph, frit_op_merge_axes(graph, table, 0, rank), places, 0);
}

static frit_value max_pool(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_attributes a = read_pooling(node);
    frit_value y = frit_op_max_pool(node->graph, x, a);
    bool column_major = frit_onnx_flag(node, "storage_order", false);
    if (frit_onnx_has_output(node, 1)) {
        frit_value places = places_of_largest(x, y, &a);
        node->outputs[1] = column_major ? in_column_major(places, x) : places;
    }
    return y;
}

static frit_value average_pool(frit_onnx_node *node) {
    frit_attributes attributes = read_pooling(node);
    attributes.count_padding = frit_onnx_flag(node, "count_include_pad", false);
    return frit_op_average_pool(node->graph, frit_onnx_input(node, 0), attributes);
}

/* ---- Lp norms ---- */

static frit_value powers(frit_value x, double p) {
    return p == 2 ? BOTH(MUL, x, x) : p == 1 ? OF(ABS, x) : WITH(POW, OF(ABS, x), p);
}

static frit_value root(frit_value sum, double p) {
    return p == 2 ? frit_op_root_of_squares(sum) : p == 1 ? sum : WITH(POW, sum, 1 / p);
}

static frit_value lp_pool(frit_onnx_node *node) {
    double p = (double)frit_onnx_count(node, "p", 2);
    frit_value x = frit_onnx_input(node, 0);
    frit_attributes a = read_pooling(node);
    frit_value windows = frit_op_pool_windows(node->graph, powers(x, p), like(x, 0), &a);
    return root(reduce_taps(FRIT_OP_REDUCE_SUM, windows, &a), p);
}

/* ---- Whole channels ---- */

static frit_integers spatial_axes(frit_onnx_node *node) {
    int rank = frit_onnx_input(node, 0)->type.rank;
    if (rank < 2) FRIT_ONNX_INVALID(node, "the input needs a batch axis and a channel axis");
    return frit_axes_range(node->graph, 2, rank);
}

static frit_value global_average_pool(frit_onnx_node *node) {
    return frit_op_mean(node->graph, frit_onnx_input(node, 0), spatial_axes(node), true);
}

static frit_value global_max_pool(frit_onnx_node *node) {
    return frit_op_reduce(node->graph, FRIT_OP_REDUCE_MAX, frit_onnx_input(node, 0),
                          spatial_axes(node), true);
}

static frit_value global_lp_pool(frit_onnx_node *node) {
    double p = (double)frit_onnx_count(node, "p", 2);
    frit_value terms = powers(frit_onnx_input(node, 0), p);
    return root(frit_op_reduce(node->graph, FRIT_OP_REDUCE_SUM, terms, spatial_axes(node), true),
                p);
}

/* ---- The ways back ---- */

static frit_extents unpooled_shape(frit_onnx_node *node, frit_value x) {
    frit_attributes a = read_pooling(node);
    if (frit_onnx_has_input(node, 2)) return frit_onnx_extents_input(node, 2);
    frit_expr *shape = FRIT_COPY(node->importer->scratch, frit_expr, x->type.shape, x->type.rank);
    for (int i = 0; i < a.window.count; i++) {
        frit_expr starts = frit_expr_times(frit_expr_plus(shape[2 + i], -1), a.steps.items[i]);
        shape[2 + i] = frit_expr_sub(frit_expr_add(starts, a.window.items[i]),
                                     frit_expr_add(a.low.items[i], a.high.items[i]));
    }
    return (frit_extents){x->type.rank, shape};
}

static frit_value max_unpool(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), places = frit_onnx_input(node, 1);
    frit_extents shape = unpooled_shape(node, x);
    frit_onnx_check_length(node, "output_shape", shape.count, x->type.rank);
    frit_op_require_sizes(graph, node->op->name, "the output's shape", shape);
    frit_op_require_shape(graph, node->op->name, "the indices", places, frit_shape_of(x));
    frit_value y =
        frit_op_merge_axes(graph, frit_op_zeros(graph, x->type.dtype, shape), 0, shape.count);
    return frit_op_reshape(
        graph, frit_op_scatter_bounded(graph, y, places, x, 0, "set", FRIT_BOUNDS_ERROR), shape);
}

static frit_value columns_to_image(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_extents image = frit_onnx_extents_input(node, 1);
    frit_extents block = frit_onnx_extents_input(node, 2);
    frit_op_insist(graph, node->op->name, "the input", x, x->type.rank == 3, "have 3 axes");
    frit_expr taps = element_count(graph, block), one = frit_expr_index(graph->pool, 1);
    frit_expr leading[] = {x->type.shape[0],
                           frit_expr_div(x->type.shape[1], frit_expr_max(taps, one))};
    frit_value y = frit_op_zeros(graph, x->type.dtype,
                                 frit_extents_join(graph, (frit_extents){2, leading}, image));
    frit_attributes a = frit_onnx_sliding(node, y, block);

    /* The columns are the windows of the image, with their taps first. */
    int spatial = block.count;
    frit_value windows = frit_op_pool_windows(graph, y, like(y, 0), &a);
    frit_extents counts = {spatial, windows->type.shape + 2};
    frit_expr wanted[] = {leading[0], frit_expr_mul(leading[1], taps),
                          element_count(graph, counts)};
    frit_op_require_shape(graph, node->op->name, "the input", x, (frit_extents){3, wanted});
    frit_expr split[] = {leading[0], leading[1], taps, wanted[2]};
    y = frit_op_move_axis(graph, frit_op_reshape(graph, x, (frit_extents){4, split}), 2, 3);
    y = frit_op_reshape(graph, y, frit_shape_of(windows));
    for (int i = 0; i < spatial; i++)
        y = frit_op_overlap_add(graph, y,
                                (frit_overlap){.axis = 2 + i,
                                               .tap_axis = 2 + spatial,
                                               .step = a.steps.items[i],
                                               .dilation = a.dilations.items[i],
                                               .start = a.low.items[i],
                                               .extent = image.items[i]});
    return y;
}

/* clang-format off */
const frit_onnx_operator frit_onnx_pools[] = {
    {"MaxPool",            max_pool,            FRIT_NUMBERS, 0},
    {"AveragePool",        average_pool,        FRIT_FLOATS,  0},
    {"LpPool",             lp_pool,             FRIT_FLOATS,  0},
    {"GlobalMaxPool",      global_max_pool,     FRIT_FLOATS,  0},
    {"GlobalAveragePool",  global_average_pool, FRIT_FLOATS,  0},
    {"GlobalLpPool",       global_lp_pool,      FRIT_FLOATS,  0},
    {"MaxUnpool",          max_unpool,          FRIT_FLOATS,  0},
    {"Col2Im",             columns_to_image,    FRIT_ALGEBRA, 0},
    {0},
};
/* clang-format on */
