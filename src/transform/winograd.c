/* Convolutions by 3x3 filters in Winograd's form (Lavin and Gray, 2015). A tile of m by m outputs
 * is
 *
 *     A' [ (G w G') * (B' x B) ] A
 *
 * which has (m + 2)^2 multiplications for each pair of channels, in place of 9 m^2. Summed over the
 * channels, those are a batch of matrix products. It is all written with ordinary ops, so the
 * weights' part is prepared once, and what follows the convolution fuses as it did. */
#include <math.h>

#include "graph/control.h"
#include "graph/weights.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "transform/facts.h"
#include "transform/transform.h"

enum {
    WINDOW = 3,
    MOST_POINTS = 6,
    TYPICAL_SIDE = 64,
    /* In the time of one multiply-add: */
    WEIGHT_COST = 16,    /* reading a weight from memory */
    TRANSFORM_COST = 32, /* making or unmaking one transformed element */
};

/* ---- The matrices, by Toom and Cook's interpolation ---- */

/* Besides these, the last point is infinity. The rounding errors grow quickly with the tile, and
 * depend on the points: these make A and B exact, and do better than small integers. */
static const double small_points[] = {0, 1, -1}, large_points[] = {0, 0.625, -0.625, 1.5, -1.5};

typedef struct matrices {
    int outputs, points;
    float input[MOST_POINTS * MOST_POINTS];  /* B' */
    float filter[MOST_POINTS * WINDOW];      /* G */
    float output[MOST_POINTS * MOST_POINTS]; /* A' */
} matrices;

/* The coefficients of the product of (x - p) over all points but one; and its value at that one. */
static double multiply_out(const double *points, int count, int omitted, float *coefficients) {
    double value = 1;
    coefficients[0] = 1;
    for (int i = 0, degree = 0; i < count; i++) {
        if (i == omitted) continue;
        for (int power = ++degree; power >= 0; power--)
            coefficients[power] =
                (power ? coefficients[power - 1] : 0) - (float)points[i] * coefficients[power];
        if (omitted < count) value *= points[omitted] - points[i];
    }
    return value;
}

static float power_of_point(const double *points, int count, int point, int power, int highest,
                            double scale) {
    return (float)(point < count ? pow(points[point], power) / scale : power == highest);
}

static matrices matrices_for(int outputs) {
    matrices made = {.outputs = outputs, .points = outputs + WINDOW - 1};
    const double *points = outputs == 2 ? small_points : large_points;
    int finite = made.points - 1;
    for (int point = 0; point <= finite; point++) {
        double scale =
            multiply_out(points, finite, point, &made.input[(ptrdiff_t)point * made.points]);
        for (int i = 0; i < WINDOW; i++)
            made.filter[point * WINDOW + i] =
                power_of_point(points, finite, point, i, WINDOW - 1, scale);
        for (int i = 0; i < outputs; i++)
            made.output[i * made.points + point] =
                power_of_point(points, finite, point, i, outputs - 1, 1);
    }
    return made;
}

/* ---- The ops ---- */

#define AXES(...)                                                                                  \
    ((frit_integers){FRIT_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})

static frit_value matrix(frit_graph *graph, float *values, int rows, int columns) {
    return frit_op_literal(graph, &(frit_tensor){FRIT_F32, 2, {rows, columns}, values});
}

/* The terms of m times x's last axis, with m's rows as a new axis at `place`. */
static frit_value terms_of(frit_value m, frit_value x, int place) {
    frit_graph *graph = x->node->graph;
    x = frit_op_unsqueeze(graph, x, AXES(place));
    frit_extents shape = frit_extents_with(graph, x, place, m->type.shape[0]);
    return frit_op_mul(graph, frit_op_broadcast(graph, m, shape, AXES(place, shape.count - 1)), x);
}

static frit_value total(frit_value terms) {
    return frit_op_reduce(terms->node->graph, FRIT_OP_REDUCE_SUM, terms, AXES(terms->type.rank - 1),
                          false);
}

/* Multiplies the tiles along one axis by B'. Its rows become a new axis at `place`. */
static frit_value transform_tiles(frit_value b, frit_value x, int axis, int place, int step) {
    frit_attributes tiles = {.axes = AXES(axis),
                             .window = {1, b->type.shape},
                             .steps = AXES(step),
                             .dilations = AXES(1)};
    return total(terms_of(b, frit_emit(x->node->graph, FRIT_OP_UNFOLD, 1, &x, &tiles), place));
}

/* x[n,c,h,w] as [n,tile,point,point,tile,c], so that a product reads a row of tiles in one run. */
static frit_value transform_input(frit_value x, matrices *m) {
    frit_graph *graph = x->node->graph;
    x = frit_op_move_axis(graph, x, 1, 3);
    frit_extents none = frit_extents_filled(graph, 4, 0);
    frit_expr *high = FRIT_COPY(graph->arena, frit_expr, none.items, none.count);
    for (int axis = 1; axis <= 2; axis++) {
        frit_expr outputs = frit_expr_plus(x->type.shape[axis], 1 - WINDOW);
        high[axis] = frit_expr_sub(
            frit_expr_times(frit_expr_over_up(outputs, m->outputs), m->outputs), outputs);
    }
    x = frit_op_pad(graph, x, frit_op_scalar_like(graph, x, 0), none, (frit_extents){4, high});
    frit_value b = matrix(graph, m->input, m->points, m->points);
    return transform_tiles(b, transform_tiles(b, x, 1, 2, m->outputs), 3, 3, m->outputs);
}

/* w[k,c,3,3] as [point,point,c,k] */
static frit_value transform_filters(frit_value w, matrices *m) {
    frit_graph *graph = w->node->graph;
    frit_value g = matrix(graph, m->filter, m->points, WINDOW);
    w = total(terms_of(g, frit_op_transpose(graph, w, AXES(3, 1, 0, 2)), 0));
    return total(terms_of(g, frit_op_move_axis(graph, w, 1, 3), 1));
}

/* Multiplies y's last axis by A', and joins its rows to the tiles along `axis`, up to `extent`. */
static frit_value join_tiles(frit_value a, frit_value y, int axis, frit_expr extent) {
    frit_graph *graph = y->node->graph;
    frit_extents joined =
        frit_extents_with(graph, y, axis, frit_expr_mul(y->type.shape[axis], a->type.shape[0]));
    y = frit_op_reshape(graph, terms_of(a, y, axis + 1), joined);
    return total(frit_op_slice_axis(graph, y, axis, frit_expr_index(graph->pool, 0), extent, 1));
}

static frit_value in_tiles(frit_value x, frit_value w, frit_type result, int outputs) {
    frit_graph *graph = x->node->graph;
    matrices m = matrices_for(outputs);
    frit_attributes over_channels = {.left_batch = AXES(2, 3),
                                     .right_batch = AXES(0, 1),
                                     .left_sum = AXES(5),
                                     .right_sum = AXES(2)};
    x = transform_input(x, &m);
    frit_value y = frit_op_dot(graph, x, transform_filters(w, &m), over_channels);
    frit_value a = matrix(graph, m.output, outputs, m.points);
    y = join_tiles(a, frit_op_transpose(graph, y, AXES(2, 3, 4, 1, 5, 0)), 1, result.shape[1]);
    return join_tiles(a, frit_op_move_axis(graph, y, 3, 4), 2, result.shape[2]);
}

/* ---- Where it pays ---- */

static bool is_frozen_weight(frit_value w) {
    while (frit_node_family(w->node) == FRIT_FAMILY_VIEW) w = w->node->operands[0];
    return w->node->op == FRIT_OP_WEIGHT &&
           frit_weight_is_frozen(w->node->graph->weights, w->node->attributes.name);
}

/* Whether a node is what `conv` makes of 3x3 float32 filters, with no steps, dilations or groups.
 */
static bool is_plain_convolution(const frit_node *node) {
    if (node->op != FRIT_OP_DOT || node->results->type.dtype != FRIT_F32) return false;
    const frit_node *unfold = node->operands[0]->node;
    const frit_attributes *dot = &node->attributes, *windows = &unfold->attributes;
    return unfold->op == FRIT_OP_UNFOLD && unfold->results->type.rank == 6 &&
           node->results->type.rank == 4 && !dot->left_batch.count &&
           frit_integers_equal(dot->left_sum, AXES(1, 4, 5)) &&
           frit_integers_equal(dot->right_sum, AXES(1, 2, 3)) &&
           frit_integers_equal(windows->axes, AXES(2, 3)) &&
           frit_integers_equal(windows->steps, AXES(1, 1)) &&
           frit_integers_equal(windows->dilations, AXES(1, 1)) &&
           frit_expr_is(windows->window.items[0], WINDOW) &&
           frit_expr_is(windows->window.items[1], WINDOW) &&
           frit_type_is_static(node->operands[1]->type) && is_frozen_weight(node->operands[1]);
}

static double size_or(frit_expr extent, double otherwise) {
    return frit_expr_is_constant(extent) ? (double)extent->number.integer : otherwise;
}

/* A tile of one output stands for the direct form. */
static double cost_of(const frit_node *node, int outputs) {
    const frit_expr *result = node->results->type.shape, *filters = node->operands[1]->type.shape;
    double tiles = size_or(result[0], 1) * ceil(size_or(result[1], TYPICAL_SIDE) / outputs) *
                   ceil(size_or(result[2], TYPICAL_SIDE) / outputs);
    double to = size_or(filters[0], 0), from = size_or(filters[1], 0),
           points = outputs + WINDOW - 1;
    return points * points *
           (from * to * (tiles + WEIGHT_COST) +
            (outputs > 1) * tiles * (from + to) * TRANSFORM_COST);
}

static bool rewrite(frit_graph *into, const frit_node *node, const frit_value *operands,
                    frit_value *results, void *data) {
    (void)into, (void)data;
    if (!is_plain_convolution(node) || frit_type_is_empty(node->results->type)) return false;
    int best = 1;
    for (int outputs = 2; outputs <= MOST_POINTS - WINDOW + 1; outputs += 2)
        if (cost_of(node, outputs) < 0.9 * cost_of(node, best)) best = outputs;
    if (best > 1)
        results[0] =
            in_tiles(operands[0]->node->operands[0], operands[1], node->results->type, best);
    return best > 1;
}

frit_graph *frit_use_winograd(frit_graph *graph) {
    if (!frit_has_node(graph, is_plain_convolution)) return graph;
    return frit_graph_rebuild(frit_graph_with_regions(graph, frit_use_winograd), rewrite, NULL);
}
