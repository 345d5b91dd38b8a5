/* Each point has 1, 2 or 4 taps along each axis of the image. Every combination of taps reads a row
 * of channels, and the rows are weighted and summed. */
#include "ops/sampling.h"

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/composite.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/rows.h"
#include "ops/shapes.h"

enum { LEADING = 2, MOST_SPATIAL = 3 };

typedef enum kernel { LINEAR, NEAREST, CUBIC } kernel;
typedef enum edge { ZEROS, BORDER, REFLECTION } edge;

static const char op[] = "grid_sample";
static const char *const kernels[] = {"linear", "nearest", "cubic", NULL};
static const char *const edges[] = {"zeros", "border", "reflection", NULL};
static const int tap_counts[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = 4};

typedef struct sampler {
    frit_graph *graph;
    kernel kernel;
    edge edge;
    bool aligned;
} sampler;

static sampler sampler_of(frit_graph *graph, const frit_attributes *a) {
    return (sampler){graph, (kernel)frit_op_choice(graph, op, "mode", a->mode, kernels),
                     (edge)frit_op_choice(graph, op, "bounds", a->bounds, edges), a->align_corners};
}

static frit_value affine(sampler s, frit_value x, double scale, double shift) {
    return frit_op_with_scalar(s.graph, FRIT_OP_ADD,
                               frit_op_with_scalar(s.graph, FRIT_OP_MUL, x, scale), shift);
}

static frit_value real_extent(sampler s, frit_expr extent, frit_value like) {
    return frit_op_convert(s.graph, frit_op_extent(s.graph, extent), like->type.dtype);
}

/* Mirrors at -1 and at 1 repeat every 4. Taking off whole periods is exact. */
static frit_value folded(sampler s, frit_value g) {
    frit_graph *graph = s.graph;
    frit_value periods =
        frit_op_unary(graph, FRIT_OP_ROUND_EVEN, frit_op_with_scalar(graph, FRIT_OP_MUL, g, 0.25));
    g = frit_op_sub(graph, g, frit_op_with_scalar(graph, FRIT_OP_MUL, periods, 4));
    return frit_op_clamp(graph, g, affine(s, g, -1, -2), affine(s, g, -1, 2));
}

static frit_value in_pixels(sampler s, frit_value g, frit_expr extent) {
    frit_graph *graph = s.graph;
    if (s.edge == REFLECTION) g = folded(s, g);
    frit_value p = frit_op_mul(graph, affine(s, g, 0.5, 0.5),
                               real_extent(s, frit_expr_plus(extent, -s.aligned), g));
    return s.aligned ? p : frit_op_with_scalar(graph, FRIT_OP_SUB, p, 0.5);
}

/* Far coordinates are drawn in to where no tap touches the image, or to its edge; but a cubic
 * kernel meets the edge tap by tap. */
static frit_value drawn_in(sampler s, frit_value p, frit_expr extent) {
    frit_graph *graph = s.graph;
    int margin = s.edge == ZEROS || s.kernel == CUBIC ? 3 : 0;
    return frit_op_clamp(graph, p, frit_op_scalar_like(graph, p, -margin),
                         real_extent(s, frit_expr_plus(extent, margin - 1), p));
}

/* The taps lie along `axis`. */
static frit_value taps_around(sampler s, frit_value p, int axis) {
    frit_graph *graph = s.graph;
    if (s.kernel == NEAREST) return frit_op_unary(graph, FRIT_OP_ROUND_EVEN, p);
    frit_expr count = frit_expr_index(graph->pool, tap_counts[s.kernel]);
    frit_value steps = frit_op_with_scalar(graph, FRIT_OP_SUB,
                                           frit_op_count_along(graph, count, axis, p->type.rank),
                                           s.kernel == CUBIC);
    return frit_op_add(graph, frit_op_unary(graph, FRIT_OP_FLOOR, p),
                       frit_op_convert(graph, steps, p->type.dtype));
}

static frit_value polynomial(sampler s, frit_value x, const double coefficients[4]) {
    frit_value y = frit_op_scalar_like(s.graph, x, coefficients[0]);
    for (int i = 1; i < 4; i++)
        y = frit_op_with_scalar(s.graph, FRIT_OP_ADD, frit_op_mul(s.graph, y, x), coefficients[i]);
    return y;
}

/* The cubic is Keys's, with a = -3/4. A point on a pixel has the slope of the stretch after it,
 * which `abs` would lose. */
static frit_value weight_at(sampler s, frit_value offset) {
    static const double near[] = {1.25, -2.25, 0, 1}, far[] = {-0.75, 3.75, -6, 3};
    frit_value distance =
        frit_op_where(s.graph, frit_op_with_scalar(s.graph, FRIT_OP_LESS, offset, 0),
                      frit_op_unary(s.graph, FRIT_OP_NEG, offset), offset);
    if (s.kernel == LINEAR) return affine(s, distance, -1, 1);
    return frit_op_where(s.graph, frit_op_with_scalar(s.graph, FRIT_OP_LESS_EQUAL, distance, 1),
                         polynomial(s, distance, near), polynomial(s, distance, far));
}

/* The mirrors stand on the outer pixels if the corners are aligned, and otherwise beside them. */
static frit_value mirrored(sampler s, frit_value taps, frit_expr extent) {
    frit_graph *graph = s.graph;
    frit_expr period = frit_expr_max(frit_expr_times(frit_expr_plus(extent, -s.aligned), 2),
                                     frit_expr_index(graph->pool, 1));
    taps = frit_op_rem_floor(graph, taps, frit_op_extent(graph, period));
    frit_value image =
        frit_op_sub(graph, frit_op_extent(graph, frit_expr_plus(period, -!s.aligned)), taps);
    return frit_op_binary(graph, FRIT_OP_MINIMUM, taps, image);
}

/* The index of the pixel that each tap reads; one outside the image reads 0. */
static frit_value pixels_of(sampler s, frit_value taps, frit_expr extent) {
    frit_graph *graph = s.graph;
    taps = frit_op_convert(graph, taps, FRIT_I64);
    if (s.kernel != CUBIC || s.edge == ZEROS) return taps;
    if (s.edge == REFLECTION) return mirrored(s, taps, extent);
    return frit_op_clamp(graph, taps, frit_op_scalar_like(graph, taps, 0),
                         frit_op_extent(graph, frit_expr_plus(extent, -1)));
}

/* [batch, points..., channel], given the points' coordinates along each axis, in pixels. */
static frit_value interpolate(sampler s, frit_value x, const frit_value *coordinates) {
    frit_graph *graph = s.graph;
    int spatial = x->type.rank - LEADING, first_tap = coordinates[0]->type.rank;
    frit_extents shape =
        frit_extents_join(graph, frit_shape_of(coordinates[0]),
                          frit_extents_filled(graph, spatial, tap_counts[s.kernel]));
    frit_integers tap_axes = frit_axes_range(graph, first_tap, shape.count);
    frit_places places = frit_places_in(graph, x, shape, FRIT_BOUNDS_DROP);
    frit_places_add(&places, 0, frit_op_iota(graph, shape, 0));
    frit_value weights = frit_op_scalar_like(graph, x, 1);
    for (int i = 0; i < spatial; i++) {
        frit_expr extent = x->type.shape[LEADING + i];
        frit_value p = frit_op_unsqueeze(graph, drawn_in(s, coordinates[i], extent), tap_axes);
        frit_value taps = taps_around(s, p, first_tap + i);
        frit_places_index(&places, LEADING + i, pixels_of(s, taps, extent));
        if (s.kernel != NEAREST)
            weights = frit_op_mul(graph, weights, weight_at(s, frit_op_sub(graph, p, taps)));
    }
    frit_value rows = frit_places_read(&places);
    if (s.kernel == NEAREST) return frit_op_squeeze(graph, rows, tap_axes);
    weights = frit_op_unsqueeze(graph, weights, frit_integers_filled(graph, 1, -1));
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, frit_op_mul(graph, rows, weights), tap_axes,
                          false);
}

frit_value frit_op_interpolate(frit_graph *graph, frit_value x, const frit_value *coordinates) {
    return interpolate((sampler){graph, LINEAR, ZEROS, true}, x, coordinates);
}

/* A point that is not finite reads 0, or the centre if the border is repeated. */
static void sample(const frit_composition *c) {
    frit_graph *region = c->region;
    sampler s = sampler_of(region, c->attributes);
    frit_value grid = c->inputs[1], zero = frit_op_scalar_like(region, grid, 0);
    frit_value finite = frit_op_reduce(region, FRIT_OP_REDUCE_MIN, frit_op_is_finite(region, grid),
                                       frit_integers_filled(region, 1, -1), true);
    grid = frit_op_where(region, finite, grid, zero);
    frit_value x = c->inputs[0], *coordinates = FRIT_NEW(region->arena, frit_value, MOST_SPATIAL);
    for (int i = 0, spatial = x->type.rank - LEADING; i < spatial; i++)
        coordinates[i] = in_pixels(s, frit_op_component(region, grid, spatial - 1 - i),
                                   x->type.shape[LEADING + i]);
    frit_value y = interpolate(s, x, coordinates);
    if (s.edge != BORDER) y = frit_op_where(region, finite, y, zero);
    frit_op_yield(c, frit_op_move_axis(region, y, y->type.rank - 1, 1));
}

#define SAMPLING (HAS(MODE) | HAS(BOUNDS) | HAS(ALIGN_CORNERS))

frit_value frit_op_grid_sample(frit_graph *graph, frit_value x, frit_value grid,
                               frit_attributes attributes) {
    int spatial = x->type.rank - LEADING;
    frit_op_insist(graph, op, "x", x, spatial >= 1 && spatial <= MOST_SPATIAL,
                   "have a batch, a channel and 1 to 3 spatial axes");
    frit_op_insist(graph, op, "x", x, frit_dtype_is(x->type.dtype, FRIT_FLOATS), "be of floats");
    frit_op_insist(graph, op, "the grid", grid,
                   frit_dtype_is(grid->type.dtype, FRIT_FLOATS) && grid->type.rank == x->type.rank,
                   frit_format(graph->arena, "be of floats, with rank %d", x->type.rank));
    frit_expr *shape = FRIT_COPY(graph->arena, frit_expr, grid->type.shape, grid->type.rank);
    shape[0] = x->type.shape[0];
    shape[spatial + 1] = frit_expr_index(graph->pool, spatial);
    frit_op_require_shape(graph, op, "the grid", grid, (frit_extents){grid->type.rank, shape});
    sampler s = sampler_of(graph, &attributes);
    frit_attributes a = {.given = SAMPLING,
                         .mode = kernels[s.kernel],
                         .bounds = edges[s.edge],
                         .align_corners = s.aligned};
    return frit_op_composite(graph, op, sample, 2,
                             frit_op_promote(graph, FRIT_BOOL, 2, (frit_value[]){x, grid}), a);
}

static frit_value grid_sample(call *c) {
    return frit_op_grid_sample(c->graph, c->in[0], c->in[1], c->a);
}

/* clang-format off */
static const named_op rows[] = {
    {op, USE("x, grid mode=linear bounds=zeros align_corners=false", 2, 2, 0, SAMPLING, grid_sample),
     .meaning = "x[n,c,..] at the points grid[n,..,xyz], where -1 and 1 span it; `mode` is "
                "nearest, linear or cubic, and `bounds` zeros, border or reflection"},
};
/* clang-format on */

const frit_op_rows frit_sampling_rows = {FRIT_COUNT(rows), rows};
