/* Resize, one axis at a time: each output is the input at some place, or a weighted sum of the
 * inputs around it. A scale is kept as a fraction, so that a place which lies exactly on or between
 * two pixels is found to, and so that a symbolic extent can be scaled. */
#include <math.h>

#include "formats/onnx/node.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/places.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/shapes.h"

enum { X, REGION, SCALES, SIZES }; /* the inputs */
enum { LARGEST_SCALE = 1 << 20 };

typedef enum filter { NEAREST, LINEAR, CUBIC } filter;
typedef enum rounding { HALF_DOWN, HALF_UP, DOWN, UP } rounding;
typedef enum mapping {
    CENTRES,
    CENTRES_OR_FIRST,
    CENTRES_SYMMETRIC,
    CORNERS,
    STARTS,
    CENTRES_TO_STARTS
} mapping;

typedef struct method {
    frit_graph *graph;
    filter filter;
    rounding rounding;
    mapping mapping;
    double cubic_slope;
    bool antialias, exclude_outside;
} method;

/* An axis goes from one extent to another, at a scale of `gained / per`. */
typedef struct change {
    int axis;
    frit_expr from, to, gained, per;
} change;

/* ---- Reading the node ---- */

static method read_method(frit_onnx_node *node) {
    static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const mappings[] = {"half_pixel",
                                           "pytorch_half_pixel",
                                           "half_pixel_symmetric",
                                           "align_corners",
                                           "asymmetric",
                                           "tf_half_pixel_for_nn",
                                           NULL};
    static const char *const policies[] = {"stretch", NULL};
    method how = {node->graph, .filter = (filter)frit_onnx_choice(node, "mode", filters)};
    how.rounding = (rounding)frit_onnx_choice(node, "nearest_mode", roundings);
    how.mapping = (mapping)frit_onnx_choice(node, "coordinate_transformation_mode", mappings);
    how.cubic_slope = frit_onnx_real(node, "cubic_coeff_a", -0.75);
    how.antialias = frit_onnx_integer(node, "antialias", 0);
    how.exclude_outside = frit_onnx_integer(node, "exclude_outside", 0);
    frit_onnx_choice(node, "keep_aspect_ratio_policy", policies);
    /* These two apply only to tf_crop_and_resize. */
    frit_onnx_attribute(node, "extrapolation_value", FRIT_ONNX_REAL);
    if (frit_onnx_has_input(node, REGION)) frit_onnx_input(node, REGION);
    return how;
}

static bool is_given(frit_onnx_node *node, int input) {
    return frit_onnx_has_input(node, input) &&
           !frit_type_is_empty(frit_onnx_input(node, input)->type);
}

/* The first convergent of its continued fraction that rounds to the scale: 7/10 for 0.7f. */
static void scale_by(frit_onnx_node *node, change *c, frit_expr given) {
    if (!frit_expr_is_constant(given) || given->dtype != FRIT_F32)
        FRIT_ONNX_UNSUPPORTED(node, "the scales must be constants of float32");
    double scale = given->number.real, rest = scale;
    if (!(scale >= 1.0 / LARGEST_SCALE && scale <= LARGEST_SCALE))
        FRIT_ONNX_INVALID(node, "the scale %g is not between 2^-20 and 2^20", scale);
    double gained = 1, per = 0, earlier_gained = 0, earlier_per = 1;
    while (per == 0 || (float)(gained / per) != (float)scale) {
        double whole = floor(rest);
        double next_gained = whole * gained + earlier_gained, next_per = whole * per + earlier_per;
        earlier_gained = gained, earlier_per = per, gained = next_gained, per = next_per;
        if (rest > whole) rest = 1 / (rest - whole);
    }
    c->gained = frit_expr_index(node->graph->pool, (int64_t)gained);
    c->per = frit_expr_index(node->graph->pool, (int64_t)per);
    frit_expr longest = frit_expr_index(node->graph->pool, INT64_MAX / (int64_t)gained);
    frit_graph_require(node->graph, frit_expr_le(c->from, longest),
                       "axis %d must be short enough to scale by %g", c->axis, scale);
    c->to = frit_expr_over(frit_expr_mul(c->from, c->gained), (int64_t)per);
}

/* ---- Where each output lies in the input ---- */

static frit_value real(frit_graph *graph, frit_expr extent) {
    return frit_op_convert(graph, frit_op_extent(graph, extent), FRIT_F64);
}

static frit_value counting(frit_graph *graph, frit_expr count) {
    return frit_op_convert(graph, frit_op_iota(graph, (frit_extents){1, &count}, 0), FRIT_F64);
}

static frit_value with(frit_primitive op, frit_value x, double y) {
    return frit_op_with_scalar(x->node->graph, op, x, y);
}

static frit_value unary(frit_primitive op, frit_value x) {
    return frit_op_unary(x->node->graph, op, x);
}

/* Output i lies at (i * step + start) / unit, in which only the division rounds. */
static frit_value places_of(const method *how, change c) {
    frit_graph *graph = how->graph;
    frit_expr zero = frit_expr_index(graph->pool, 0), one = frit_expr_index(graph->pool, 1);
    frit_expr step = frit_expr_times(c.per, 2), unit = frit_expr_times(c.gained, 2);
    frit_expr start = frit_expr_sub(c.per, c.gained);
    switch (how->mapping) {
    case CENTRES: break;
    case CENTRES_OR_FIRST: start = frit_expr_select(frit_expr_le(c.to, one), zero, start); break;
    case CENTRES_SYMMETRIC:
        start = frit_expr_add(
            start, frit_expr_sub(frit_expr_mul(c.from, c.gained), frit_expr_mul(c.to, c.per)));
        break;
    case CORNERS:
        step = frit_expr_plus(c.from, -1), start = zero;
        unit = frit_expr_max(frit_expr_plus(c.to, -1), one);
        break;
    case STARTS: start = zero; break;
    case CENTRES_TO_STARTS: start = c.per; break;
    }
    frit_value steps = frit_op_mul(graph, counting(graph, c.to), real(graph, step));
    return frit_op_div(graph, frit_op_add(graph, steps, real(graph, start)), real(graph, unit));
}

/* The edge goes on for ever. */
static frit_value read_at(frit_value x, frit_value pixels, int axis) {
    frit_graph *graph = x->node->graph;
    return frit_op_take_bounded(graph, x, frit_op_convert(graph, pixels, FRIT_I64), axis,
                                FRIT_BOUNDS_CLAMP);
}

/* ---- The nearest pixel ---- */

static bool has_fixed_scale(change c) {
    return frit_expr_is_constant(c.gained) && frit_expr_is_constant(c.per);
}

/* How many times each pixel is repeated, if that is all that happens; otherwise 0. */
static int64_t repeats_of(const method *how, change c) {
    bool to_centres = how->mapping <= CENTRES_SYMMETRIC && how->rounding <= HALF_UP;
    bool to_starts = how->mapping >= STARTS && how->rounding == DOWN;
    if (!(to_centres || to_starts) || !has_fixed_scale(c)) return 0;
    int64_t gained = c.gained->number.integer, per = c.per->number.integer;
    return per > 0 && gained % per == 0 ? gained / per : 0;
}

static frit_value repeat(frit_value x, change c, int64_t repeats) {
    frit_graph *graph = x->node->graph;
    frit_value y = frit_op_unsqueeze(graph, x, frit_integers_filled(graph, 1, c.axis + 1));
    y = frit_op_broadcast_to(
        graph, y, frit_extents_with(graph, y, c.axis + 1, frit_expr_index(graph->pool, repeats)));
    return frit_op_reshape(graph, y, frit_extents_with(graph, x, c.axis, c.to));
}

static frit_value nearest(const method *how, frit_value x, change c) {
    int64_t repeats = repeats_of(how, c);
    if (repeats) return repeat(x, c, repeats);
    static const double shifts[] = {[HALF_DOWN] = -0.5, [HALF_UP] = 0.5, [DOWN] = 0, [UP] = 0};
    bool is_floor = how->rounding == HALF_UP || how->rounding == DOWN;
    frit_value places = with(FRIT_OP_ADD, places_of(how, c), shifts[how->rounding]);
    return read_at(x, unary(is_floor ? FRIT_OP_FLOOR : FRIT_OP_CEIL, places), c.axis);
}

/* ---- Interpolation ---- */

/* A triangle; or Keys's cubic, which is (1 - d)(1 + d - (a + 2) d^2), then a (d - 1)(d - 2)^2. */
static frit_value weights_at(const method *how, frit_value distance) {
    frit_graph *graph = how->graph;
    frit_value d = with(FRIT_OP_MINIMUM, distance, how->filter == LINEAR ? 1 : 2);
    frit_value triangle = with(FRIT_OP_ADD, unary(FRIT_OP_NEG, d), 1);
    if (how->filter == LINEAR) return triangle;
    frit_value bend = with(FRIT_OP_MUL, frit_op_mul(graph, d, d), how->cubic_slope + 2);
    frit_value near = frit_op_sub(graph, with(FRIT_OP_ADD, d, 1), bend);
    frit_value left = with(FRIT_OP_SUB, d, 2);
    frit_value far = with(FRIT_OP_MUL, frit_op_mul(graph, left, left), -how->cubic_slope);
    return frit_op_mul(graph, triangle, frit_op_where(graph, with(FRIT_OP_LESS, d, 1), near, far));
}

/* Against aliasing, the filter is stretched by as much as the axis shrinks. */
static double stretch_of(const method *how, change c) {
    if (!how->antialias) return 1;
    if (!has_fixed_scale(c))
        frit_graph_fail(how->graph, FRIT_ERROR_UNSUPPORTED,
                        "antialias needs a scale that does not depend on symbols");
    return fmax(1, (double)c.per->number.integer / fmax(1, (double)c.gained->number.integer));
}

static frit_value interpolate(const method *how, frit_value x, change c) {
    frit_graph *graph = how->graph;
    double stretch = stretch_of(how, c), reach = ceil(stretch * (how->filter == LINEAR ? 1 : 2));
    frit_integers second = frit_axes_range(graph, 1, 2);
    frit_value places = frit_op_unsqueeze(graph, places_of(how, c), second);
    frit_value first = with(FRIT_OP_ADD, unary(FRIT_OP_FLOOR, places), 1 - reach);
    frit_value pixels = frit_op_add(
        graph, first, counting(graph, frit_expr_index(graph->pool, 2 * (int64_t)reach)));
    frit_value distances = unary(FRIT_OP_ABS, frit_op_sub(graph, pixels, places));
    frit_value weights = weights_at(how, with(FRIT_OP_DIV, distances, stretch));
    if (how->exclude_outside) {
        frit_value zero = frit_op_scalar_like(graph, weights, 0);
        weights = frit_op_where(graph, with(FRIT_OP_LESS, pixels, 0), zero, weights);
        weights = frit_op_where(graph, frit_op_greater(graph, real(graph, c.from), pixels), weights,
                                zero);
    }
    if (how->exclude_outside || stretch > 1)
        weights = frit_op_div(graph, weights,
                              frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, weights, second, true));
    frit_value taps = read_at(x, pixels, c.axis);
    weights = frit_op_broadcast(graph, frit_op_convert(graph, weights, x->type.dtype),
                                frit_shape_of(taps), frit_axes_range(graph, c.axis, c.axis + 2));
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, frit_op_mul(graph, taps, weights),
                          frit_axes_range(graph, c.axis + 1, c.axis + 2), false);
}

static frit_value resize(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    if (node->opset < 11) FRIT_ONNX_UNSUPPORTED(node, "it is supported from opset 11 on");
    method how = read_method(node);
    frit_value x = frit_onnx_input(node, X);
    frit_dtype dtype = x->type.dtype;
    if (how.filter != NEAREST && !frit_dtype_is(dtype, FRIT_FLOATS))
        FRIT_ONNX_UNSUPPORTED(node, "only floats can be interpolated");
    if (how.filter != NEAREST) x = *frit_op_promote(graph, FRIT_F32, 1, &x);
    bool has_scales = is_given(node, SCALES);
    if (has_scales == is_given(node, SIZES))
        FRIT_ONNX_INVALID(node, "it needs either scales or sizes");
    frit_extents given =
        has_scales ? frit_onnx_known_input(node, SCALES) : frit_onnx_extents_input(node, SIZES);
    frit_integers axes = frit_onnx_integers(node, "axes");
    axes = axes.count ? frit_axes_resolve(graph, node->op->name, axes, x->type.rank)
                      : frit_axes_range(graph, 0, x->type.rank);
    if (given.count != axes.count)
        FRIT_ONNX_INVALID(node, "it has %d %s for %d axes", given.count,
                          has_scales ? "scales" : "sizes", axes.count);
    for (int i = axes.count - 1; i >= 0; i--) {
        frit_expr from = x->type.shape[axes.items[i]];
        change c = {(int)axes.items[i], from, given.items[i], given.items[i], from};
        if (has_scales) scale_by(node, &c, given.items[i]);
        if (c.gained == c.per) continue;
        x = how.filter == NEAREST ? nearest(&how, x, c) : interpolate(&how, x, c);
    }
    return frit_op_convert(graph, x, dtype);
}

const frit_onnx_operator frit_onnx_resizes[] = {{"Resize", resize, FRIT_EVERY, 0}, {0}};
