/* One axis at a time: each output is the input at some place, or a weighted sum of the inputs
 * around it. */
#include "formats/onnx/resampling.h"

#include "formats/onnx/extents.h"
#include "ops/axes.h"
#include "ops/places.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

static frit_value real(frit_graph *graph, frit_expr extent) {
    return frit_op_convert(graph, frit_op_extent(graph, extent), FRIT_F64);
}

static frit_value counting(frit_graph *graph, frit_expr count) {
    return frit_op_convert(graph, frit_op_iota(graph, (frit_extents){1, &count}, 0), FRIT_F64);
}

/* A float32 scale is off by up to a part in 2^24. What lies that near to a whole number is taken to
 * be it, as it would be with the fraction that was meant. */
static frit_value snapped(frit_value x) {
    frit_graph *graph = x->node->graph;
    frit_value whole = OF(ROUND_EVEN, x);
    frit_value error = WITH(MUL, WITH(ADD, OF(ABS, x), 1), 0x1p-24);
    frit_value distance = OF(ABS, frit_op_sub(graph, x, whole));
    return frit_op_where(graph, frit_op_greater(graph, distance, error), x, whole);
}

frit_value frit_onnx_scaled_size(frit_expr from, frit_value scale) {
    frit_graph *graph = scale->node->graph;
    frit_value size = snapped(frit_op_mul(graph, real(graph, from), scale));
    return frit_op_convert(graph, size, FRIT_I64);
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
    frit_value step = WITH(MUL, per, 2), unit = WITH(MUL, gained, 2);
    frit_value start = frit_op_sub(graph, per, gained), is_single = WITH(LESS_EQUAL, to, 1);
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
        step = WITH(SUB, from, 1), start = zero;
        unit = WITH(MAXIMUM, WITH(SUB, to, 1), 1);
        break;
    case STARTS: start = zero; break;
    case CENTRES_TO_STARTS: /* An axis at a scale of 1 stays as it is. */
        start = frit_op_where(graph, WITH(EQUAL, start, 0), zero, per);
        break;
    }
    if (how->mapping == CROP) { /* A single output lies in the middle of the region. */
        frit_value middle = WITH(MUL, frit_op_add(graph, c.begin, c.end), 0.5);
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
    frit_value places = WITH(ADD, places_of(how, c), shift);
    if (c.scale) places = snapped(places);
    frit_value below = OF(FLOOR, places), above = OF(CEIL, places);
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
    frit_value d = WITH(MINIMUM, distance, how->filter == LINEAR ? 1 : 2);
    frit_value triangle = WITH(ADD, OF(NEG, d), 1);
    if (how->filter == LINEAR) return triangle;
    frit_value bend = WITH(MUL, frit_op_mul(graph, d, d), how->cubic_slope + 2);
    frit_value near = frit_op_sub(graph, WITH(ADD, d, 1), bend);
    frit_value left = WITH(SUB, d, 2);
    frit_value far = WITH(MUL, frit_op_mul(graph, left, left), -how->cubic_slope);
    return frit_op_mul(graph, triangle, frit_op_where(graph, WITH(LESS, d, 1), near, far));
}

/* Against aliasing, the filter is stretched by as much as the axis shrinks. */
static frit_value stretch_of(const method *how, change c) {
    frit_graph *graph = how->graph;
    frit_value one = real(graph, frit_expr_index(graph->pool, 1)), gained = gained_of(graph, c);
    if (!how->antialias) return one;
    gained = frit_op_where(graph, WITH(EQUAL, gained, 0), one, gained);
    return WITH(MAXIMUM, frit_op_div(graph, per_of(graph, c), gained), 1);
}

static frit_value interpolate(const method *how, frit_value x, change c) {
    frit_graph *graph = how->graph;
    int support = how->filter == LINEAR ? 1 : 2;
    frit_value stretch = stretch_of(how, c);
    frit_value width = OF(CEIL, WITH(MUL, stretch, support));
    frit_expr reach = frit_onnx_read(how->node, frit_op_convert(graph, width, FRIT_I64), NULL);
    frit_integers second = frit_axes_range(graph, 1, 2);
    frit_value places = frit_op_unsqueeze(graph, places_of(how, c), second);
    frit_value first =
        frit_op_sub(graph, OF(FLOOR, places), real(graph, frit_expr_plus(reach, -1)));
    frit_value pixels = frit_op_add(graph, first, counting(graph, frit_expr_times(reach, 2)));
    frit_value distances = OF(ABS, frit_op_sub(graph, pixels, places));
    frit_value weights = weights_at(how, frit_op_div(graph, distances, stretch));
    if (how->exclude_outside) {
        frit_value zero = frit_op_scalar_like(graph, weights, 0);
        weights = frit_op_where(graph, WITH(LESS, pixels, 0), zero, weights);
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
        taps = frit_op_where(graph, WITH(EQUAL, weights, 0), weights, taps);
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, frit_op_mul(graph, taps, weights),
                          frit_axes_range(graph, c.axis + 1, c.axis + 2), false);
}

/* ---- All axes ---- */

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
    frit_value is_outside = frit_op_binary(graph, FRIT_OP_OR, WITH(LESS, places, 0),
                                           frit_op_greater(graph, places, last));
    is_outside = frit_op_broadcast(graph, is_outside, frit_shape_of(y),
                                   frit_integers_filled(graph, 1, c.axis));
    frit_value fill = frit_op_scalar(graph, FRIT_F32, (frit_number){.real = how->outside});
    return frit_op_where(graph, is_outside, frit_op_convert(graph, fill, y->type.dtype), y);
}

frit_value frit_onnx_resample(const method *how, frit_value x, int count, const change *changes) {
    for (int i = count - 1; i >= 0; i--)
        if (!changes_nothing(how, changes[i]))
            x = (how->filter == NEAREST ? nearest : interpolate)(how, x, changes[i]);
    for (int i = 0; i < count && how->mapping == CROP; i++)
        if (!changes_nothing(how, changes[i])) x = fill_outside(how, x, changes[i]);
    return x;
}
