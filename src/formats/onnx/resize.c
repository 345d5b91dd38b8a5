/* Resize, one axis at a time: each output is the input at some place, or a weighted sum of the
 * inputs around it. A known scale is kept as a fraction, so that a place which lies exactly on or
 * between two pixels is found to, and so that a symbolic extent can be scaled. */
#include <math.h>
#include <string.h>

#include "formats/onnx/extents.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/places.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/shapes.h"

enum { X, REGION, SCALES, SIZES }; /* the inputs */
enum { LARGEST_SCALE = 1 << 20 };

typedef enum filter { NEAREST, LINEAR, CUBIC } filter;
/* The oldest operators round up where they shrink an axis, and down where they enlarge it. */
typedef enum rounding { HALF_DOWN, HALF_UP, DOWN, UP, OUTWARD } rounding;
typedef enum policy { STRETCH, NOT_LARGER, NOT_SMALLER } policy;
typedef enum mapping {
    CENTRES,
    CENTRES_OR_FIRST,
    CENTRES_SYMMETRIC,
    CORNERS,
    CROP,
    STARTS,
    CENTRES_TO_STARTS
} mapping;

typedef struct method {
    frit_onnx_node *node;
    frit_graph *graph;
    filter filter;
    rounding rounding;
    mapping mapping;
    policy policy;
    double cubic_slope, outside;
    bool antialias, exclude_outside;
} method;

/* An axis goes from one extent to another, at a scale of `gained / per`. */
typedef struct change {
    int axis;
    frit_expr from, to, gained, per;
    frit_value scale;      /* in place of the fraction, if it depends on data; otherwise NULL */
    frit_value begin, end; /* of the region that is cropped, where 0 and 1 are the edges */
} change;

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

/* A float32 scale is off by up to a part in 2^24. What lies that near to a whole number is taken to
 * be it, as it would be with the fraction that was meant. */
static frit_value snapped(frit_value x) {
    frit_graph *graph = x->node->graph;
    frit_value whole = unary(FRIT_OP_ROUND_EVEN, x);
    frit_value error = with(FRIT_OP_MUL, with(FRIT_OP_ADD, unary(FRIT_OP_ABS, x), 1), 0x1p-24);
    frit_value distance = unary(FRIT_OP_ABS, frit_op_sub(graph, x, whole));
    return frit_op_where(graph, frit_op_greater(graph, distance, error), x, whole);
}

static frit_expr read_size(frit_onnx_node *node, frit_value size) {
    return frit_onnx_read(node, frit_op_convert(node->graph, size, FRIT_I64), NULL);
}

/* ---- Reading the node ---- */

/* Upsample and the first Resize have scales as their second input, and one attribute. */
static bool is_old(const frit_onnx_node *node) {
    return node->opset < 11 || strcmp(node->op->name, "Upsample") == 0;
}

static method read_method(frit_onnx_node *node) {
    static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const mappings[] = {
        "half_pixel",         "pytorch_half_pixel", "half_pixel_symmetric", "align_corners",
        "tf_crop_and_resize", "asymmetric",         "tf_half_pixel_for_nn", NULL};
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    method how = {node, node->graph, .filter = (filter)frit_onnx_choice(node, "mode", filters),
                  .rounding = OUTWARD, .mapping = STARTS};
    if (is_old(node)) return how;
    how.rounding = (rounding)frit_onnx_choice(node, "nearest_mode", roundings);
    how.mapping = (mapping)frit_onnx_choice(node, "coordinate_transformation_mode", mappings);
    how.cubic_slope = frit_onnx_real(node, "cubic_coeff_a", -0.75);
    how.antialias = frit_onnx_integer(node, "antialias", 0);
    how.exclude_outside = frit_onnx_integer(node, "exclude_outside", 0);
    how.policy = (policy)frit_onnx_choice(node, "keep_aspect_ratio_policy", policies);
    how.outside = frit_onnx_real(node, "extrapolation_value", 0);
    if (frit_onnx_has_input(node, REGION)) frit_onnx_input(node, REGION);
    return how;
}

static bool is_given(frit_onnx_node *node, int input) {
    return frit_onnx_has_input(node, input) &&
           !frit_type_is_empty(frit_onnx_input(node, input)->type);
}

/* The first convergent of its continued fraction that rounds to the scale: 7/10 for 0.7f. */
static void scale_by_fraction(frit_onnx_node *node, change *c, double scale) {
    double rest = scale;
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

static void scale_by(frit_onnx_node *node, change *c, frit_value scale) {
    frit_graph *graph = node->graph;
    if (scale->type.dtype != FRIT_F32) FRIT_ONNX_INVALID(node, "the scales must be float32");
    frit_expr known = frit_onnx_known_scalar(node->importer, scale);
    if (known && known->dtype == FRIT_F32) {
        scale_by_fraction(node, c, known->number.real);
        return;
    }
    c->scale = frit_op_convert(graph, scale, FRIT_F64);
    frit_value is_moderate = with(
        FRIT_OP_LESS_EQUAL, unary(FRIT_OP_ABS, unary(FRIT_OP_LOG2, c->scale)), log2(LARGEST_SCALE));
    frit_onnx_check(node, is_moderate, "a scale is not between 2^-20 and 2^20");
    c->to = read_size(
        node, unary(FRIT_OP_FLOOR, snapped(frit_op_mul(graph, real(graph, c->from), c->scale))));
}

static frit_value_list read_scales(frit_onnx_node *node) {
    if (node->opset >= 9) return frit_onnx_items_input(node, is_old(node) ? 1 : SCALES);
    const Frit__Onnx__Attribute *given = frit_onnx_attribute(node, "scales", FRIT_ONNX_REALS);
    frit_value_list scales = {0};
    for (size_t i = 0; given && i < given->n_reals; i++)
        FRIT_PUSH(node->importer->scratch, &scales,
                  frit_op_scalar(node->graph, FRIT_F32, (frit_number){.real = given->reals[i]}));
    return scales;
}

/* Gives every axis the least or the greatest of the scales, and rounds the sizes to suit. */
static void keep_aspect_ratio(policy wanted, int count, change *changes) {
    frit_expr gained = changes[0].gained, per = changes[0].per;
    for (int i = 1; i < count; i++) {
        frit_expr own = frit_expr_mul(changes[i].gained, per),
                  best = frit_expr_mul(gained, changes[i].per);
        frit_expr wins = wanted == NOT_LARGER ? frit_expr_lt(own, best) : frit_expr_lt(best, own);
        gained = frit_expr_select(wins, changes[i].gained, gained);
        per = frit_expr_select(wins, changes[i].per, per);
    }
    for (change *c = changes; c < changes + count; c++) {
        frit_expr doubled = frit_expr_times(frit_expr_mul(c->from, gained), 2);
        *c = (change){c->axis, c->from,
                      frit_expr_div(frit_expr_add(doubled, per), frit_expr_times(per, 2)),
                      .gained = gained, .per = per};
    }
}

static void read_region(frit_onnx_node *node, int count, change *changes) {
    frit_value_list region = frit_onnx_items_input(node, REGION);
    frit_onnx_check_length(node, "roi", region.count, 2 * count);
    for (int i = 0; i < count; i++) {
        changes[i].begin = frit_op_convert(node->graph, region.items[i], FRIT_F64);
        changes[i].end = frit_op_convert(node->graph, region.items[count + i], FRIT_F64);
    }
}

static const change *read_changes(const method *how, frit_value x, frit_integers axes) {
    frit_onnx_node *node = how->node;
    bool has_scales = is_old(node) || is_given(node, SCALES);
    if (!is_old(node) && has_scales == is_given(node, SIZES))
        FRIT_ONNX_INVALID(node, "it needs either scales or sizes");
    frit_value_list scales = has_scales ? read_scales(node) : (frit_value_list){0};
    frit_extents sizes = has_scales ? (frit_extents){0} : frit_onnx_extents_input(node, SIZES);
    if (scales.count + sizes.count != axes.count)
        FRIT_ONNX_INVALID(node, "it has %d %s for %d axes", scales.count + sizes.count,
                          has_scales ? "scales" : "sizes", axes.count);
    change *changes = FRIT_NEW(node->importer->scratch, change, axes.count);
    for (int i = 0; i < axes.count; i++) {
        change *c = &changes[i];
        *c = (change){(int)axes.items[i], .from = x->type.shape[axes.items[i]]};
        if (has_scales) scale_by(node, c, scales.items[i]);
        if (!has_scales) c->to = c->gained = sizes.items[i], c->per = c->from;
    }
    if (sizes.count && how->policy != STRETCH) keep_aspect_ratio(how->policy, axes.count, changes);
    if (how->mapping == CROP) read_region(node, axes.count, changes);
    return changes;
}

/* ---- Where each output lies in the input ---- */

static frit_value gained_of(frit_graph *graph, change c) {
    return c.scale ? c.scale : real(graph, c.gained);
}

static frit_value per_of(frit_graph *graph, change c) {
    return real(graph, c.scale ? frit_expr_index(graph->pool, 1) : c.per);
}

/* Output i lies at (i * step + start) / unit, in which only the division rounds. */
static frit_value places_of(const method *how, change c) {
    frit_graph *graph = how->graph;
    frit_value gained = gained_of(graph, c), per = per_of(graph, c);
    frit_value from = real(graph, c.from), to = real(graph, c.to),
               zero = frit_op_scalar_like(graph, to, 0);
    frit_value step = with(FRIT_OP_MUL, per, 2), unit = with(FRIT_OP_MUL, gained, 2);
    frit_value start = frit_op_sub(graph, per, gained), is_single = with(FRIT_OP_LESS_EQUAL, to, 1);
    switch (how->mapping) {
    case CENTRES: break;
    case CENTRES_OR_FIRST: start = frit_op_where(graph, is_single, zero, start); break;
    case CENTRES_SYMMETRIC:
        start = frit_op_add(
            graph, start,
            frit_op_sub(graph, frit_op_mul(graph, from, gained), frit_op_mul(graph, to, per)));
        break;
    case CORNERS:
    case CROP:
        step = with(FRIT_OP_SUB, from, 1), start = zero;
        unit = with(FRIT_OP_MAXIMUM, with(FRIT_OP_SUB, to, 1), 1);
        break;
    case STARTS: start = zero; break;
    case CENTRES_TO_STARTS: /* An axis at a scale of 1 stays as it is. */
        start = frit_op_where(graph, with(FRIT_OP_EQUAL, start, 0), zero, per);
        break;
    }
    if (how->mapping == CROP) { /* A single output lies in the middle of the region. */
        frit_value middle = with(FRIT_OP_MUL, frit_op_add(graph, c.begin, c.end), 0.5);
        start = frit_op_mul(graph, frit_op_where(graph, is_single, middle, c.begin),
                            frit_op_mul(graph, step, unit));
        step = frit_op_mul(graph, step, frit_op_sub(graph, c.end, c.begin));
    }
    frit_value steps = frit_op_mul(graph, counting(graph, c.to), step);
    return frit_op_div(graph, frit_op_add(graph, steps, start), unit);
}

/* The edge goes on for ever. */
static frit_value read_at(frit_value x, frit_value pixels, int axis) {
    frit_graph *graph = x->node->graph;
    return frit_op_take_bounded(graph, x, frit_op_convert(graph, pixels, FRIT_I64), axis,
                                FRIT_BOUNDS_CLAMP);
}

/* ---- The nearest pixel ---- */

static bool has_fixed_scale(change c) {
    return !c.scale && frit_expr_is_constant(c.gained) && frit_expr_is_constant(c.per);
}

/* How many times each pixel is repeated, if that is all that happens; otherwise 0. */
static int64_t repeats_of(const method *how, change c) {
    bool to_centres = how->mapping <= CENTRES_SYMMETRIC && how->rounding <= HALF_UP;
    bool to_starts = how->mapping >= STARTS && (how->rounding == DOWN || how->rounding == OUTWARD);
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
    frit_graph *graph = how->graph;
    double shift = how->rounding == HALF_DOWN ? -0.5 : how->rounding == HALF_UP ? 0.5 : 0;
    frit_value places = with(FRIT_OP_ADD, places_of(how, c), shift);
    if (c.scale) places = snapped(places);
    frit_value below = unary(FRIT_OP_FLOOR, places), above = unary(FRIT_OP_CEIL, places);
    if (how->rounding != OUTWARD)
        return read_at(x, how->rounding == HALF_UP || how->rounding == DOWN ? below : above,
                       c.axis);
    frit_value shrinks = frit_op_greater(graph, per_of(graph, c), gained_of(graph, c));
    return read_at(x, frit_op_where(graph, shrinks, above, below), c.axis);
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
static frit_value stretch_of(const method *how, change c) {
    frit_graph *graph = how->graph;
    frit_value one = real(graph, frit_expr_index(graph->pool, 1)), gained = gained_of(graph, c);
    if (!how->antialias) return one;
    gained = frit_op_where(graph, with(FRIT_OP_EQUAL, gained, 0), one, gained);
    return with(FRIT_OP_MAXIMUM, frit_op_div(graph, per_of(graph, c), gained), 1);
}

static frit_value interpolate(const method *how, frit_value x, change c) {
    frit_graph *graph = how->graph;
    int support = how->filter == LINEAR ? 1 : 2;
    frit_value stretch = stretch_of(how, c);
    frit_expr reach =
        read_size(how->node, unary(FRIT_OP_CEIL, with(FRIT_OP_MUL, stretch, support)));
    frit_integers second = frit_axes_range(graph, 1, 2);
    frit_value places = frit_op_unsqueeze(graph, places_of(how, c), second);
    frit_value first =
        frit_op_sub(graph, unary(FRIT_OP_FLOOR, places), real(graph, frit_expr_plus(reach, -1)));
    frit_value pixels = frit_op_add(graph, first, counting(graph, frit_expr_times(reach, 2)));
    frit_value distances = unary(FRIT_OP_ABS, frit_op_sub(graph, pixels, places));
    frit_value weights = weights_at(how, frit_op_div(graph, distances, stretch));
    if (how->exclude_outside) {
        frit_value zero = frit_op_scalar_like(graph, weights, 0);
        weights = frit_op_where(graph, with(FRIT_OP_LESS, pixels, 0), zero, weights);
        weights = frit_op_where(graph, frit_op_greater(graph, real(graph, c.from), pixels), weights,
                                zero);
    }
    if (how->exclude_outside || !frit_expr_is(reach, support))
        weights = frit_op_div(graph, weights,
                              frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, weights, second, true));
    frit_value taps = read_at(x, pixels, c.axis);
    weights = frit_op_broadcast(graph, frit_op_convert(graph, weights, x->type.dtype),
                                frit_shape_of(taps), frit_axes_range(graph, c.axis, c.axis + 2));
    /* The axis may turn out to be a batch that stays as it is, whose NaNs must not spread. */
    if (!has_fixed_scale(c) || how->mapping == CROP)
        taps = frit_op_where(graph, with(FRIT_OP_EQUAL, weights, 0), weights, taps);
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, frit_op_mul(graph, taps, weights),
                          frit_axes_range(graph, c.axis + 1, c.axis + 2), false);
}

/* ---- The operators ---- */

static bool is_constant(const method *how, frit_value x, double number) {
    frit_expr known = frit_onnx_known_scalar(how->node->importer, x);
    return known && known->dtype == FRIT_F64 && known->number.real == number;
}

static bool changes_nothing(const method *how, change c) {
    if (c.scale || c.gained != c.per) return false;
    return how->mapping != CROP || (is_constant(how, c.begin, 0) && is_constant(how, c.end, 1));
}

static frit_value fill_outside(const method *how, frit_value y, change c) {
    frit_graph *graph = how->graph;
    frit_value places = places_of(how, c), last = real(graph, frit_expr_plus(c.from, -1));
    frit_value is_outside = frit_op_binary(graph, FRIT_OP_OR, with(FRIT_OP_LESS, places, 0),
                                           frit_op_greater(graph, places, last));
    is_outside = frit_op_broadcast(graph, is_outside, frit_shape_of(y),
                                   frit_integers_filled(graph, 1, c.axis));
    frit_value fill = frit_op_scalar(graph, FRIT_F32, (frit_number){.real = how->outside});
    return frit_op_where(graph, is_outside, frit_op_convert(graph, fill, y->type.dtype), y);
}

static frit_value resize(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    method how = read_method(node);
    frit_value x = frit_onnx_input(node, X);
    frit_dtype dtype = x->type.dtype;
    if (how.filter != NEAREST && !frit_dtype_is(dtype, FRIT_FLOATS))
        FRIT_ONNX_UNSUPPORTED(node, "only floats can be interpolated");
    if (how.filter != NEAREST) x = *frit_op_promote(graph, FRIT_F32, 1, &x);
    frit_integers axes = frit_onnx_integers(node, "axes");
    axes = axes.count ? frit_axes_resolve(graph, node->op->name, axes, x->type.rank)
                      : frit_axes_range(graph, 0, x->type.rank);
    const change *changes = read_changes(&how, x, axes);
    for (int i = axes.count - 1; i >= 0; i--)
        if (!changes_nothing(&how, changes[i]))
            x = (how.filter == NEAREST ? nearest : interpolate)(&how, x, changes[i]);
    for (int i = 0; i < axes.count && how.mapping == CROP; i++)
        if (!changes_nothing(&how, changes[i])) x = fill_outside(&how, x, changes[i]);
    return frit_op_convert(graph, x, dtype);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_resizes[] = {
    {"Resize",   resize, FRIT_EVERY, 0},
    {"Upsample", resize, FRIT_EVERY, 0},
    {0},
};
/* clang-format on */
