#include "ops/windows.h"

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/composite.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/shapes.h"

enum { LEADING = 2, MOST_SPATIAL = 3 }; /* the batch and the channel lead */

#define SLIDING (FRIT_HAS(STEPS) | FRIT_HAS(DILATIONS) | FRIT_HAS(LOW) | FRIT_HAS(HIGH))

static int spatial_rank(frit_graph *graph, const char *op, frit_value x) {
    int spatial = x->type.rank - LEADING;
    if (spatial < 1 || spatial > MOST_SPATIAL)
        frit_graph_fail(graph, spatial < 1 ? FRIT_ERROR_ARGUMENT : FRIT_ERROR_UNSUPPORTED,
                        "%s: %s must have a batch, a channel and 1 to %d spatial axes", op,
                        frit_type_text(graph->arena, x->type), MOST_SPATIAL);
    return spatial;
}

frit_attributes frit_op_sliding(frit_graph *graph, const char *op, frit_value x,
                                const frit_attributes *given) {
    int spatial = spatial_rank(graph, op, x);
    frit_integers ones = frit_integers_filled(graph, spatial, 1);
    frit_extents zeros = frit_extents_filled(graph, spatial, 0);
    frit_attributes a = {.given = SLIDING,
                         .steps = given->steps.count ? given->steps : ones,
                         .dilations = given->dilations.count ? given->dilations : ones,
                         .low = given->low.count ? given->low : zeros,
                         .high = given->high.count ? given->high : zeros};
    if (a.steps.count != spatial || a.dilations.count != spatial || a.low.count != spatial ||
        a.high.count != spatial)
        frit_graph_fail(
            graph, FRIT_ERROR_ARGUMENT,
            "%s: steps, dilations and padding need one item for each of %d spatial axes", op,
            spatial);
    for (int i = 0; i < spatial; i++)
        if (a.steps.items[i] < 1 || a.dilations.items[i] < 1)
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: steps and dilations must be positive",
                            op);
    return a;
}

static frit_value pad_last_axes(frit_graph *graph, frit_value x, frit_value fill, frit_extents low,
                                frit_extents high) {
    int rank = x->type.rank, first = rank - low.count;
    frit_expr all_low[FRIT_MAX_RANK], all_high[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        all_low[axis] = axis < first ? frit_expr_index(graph->pool, 0) : low.items[axis - first];
        all_high[axis] = axis < first ? frit_expr_index(graph->pool, 0) : high.items[axis - first];
    }
    return frit_op_pad(graph, x, fill, (frit_extents){rank, all_low},
                       (frit_extents){rank, all_high});
}

static frit_value unfold_last_axes(frit_graph *graph, frit_value x, frit_extents window,
                                   const frit_attributes *a) {
    frit_attributes attributes = {
        .axes = frit_axes_range(graph, x->type.rank - window.count, x->type.rank),
        .window = window,
        .steps = a->steps,
        .dilations = a->dilations};
    return frit_emit(graph, FRIT_OP_UNFOLD, 1, &x, &attributes);
}

/* ---- Convolution ---- */

/* Sums over the channel, which is axis `channel` of both, and over the window. The axes before it
 * are x's batch and w's out channel, and with groups the group of each. */
static frit_value correlate(const frit_composition *c, frit_value x, frit_value w, int channel) {
    int spatial = w->type.rank - channel - 1;
    frit_extents window = {spatial, w->type.shape + channel + 1};
    int64_t x_axes[1 + MOST_SPATIAL] = {channel};
    for (int i = 0; i < spatial; i++) x_axes[1 + i] = x->type.rank + i;
    frit_attributes attributes = {.left_batch = frit_axes_range(c->region, 1, channel),
                                  .right_batch = frit_axes_range(c->region, 0, channel - 1),
                                  .left_sum = {1 + spatial, x_axes},
                                  .right_sum = frit_axes_range(c->region, channel, w->type.rank)};
    return frit_op_dot(c->region, unfold_last_axes(c->region, x, window, c->attributes), w,
                       attributes);
}

static frit_value correlate_groups(const frit_composition *c, frit_value x, frit_value w) {
    frit_graph *region = c->region;
    int64_t groups = c->attributes->groups;
    int rank = x->type.rank;
    frit_value x_groups = frit_op_group_axis(region, x, 1, groups);
    frit_value w_groups = frit_op_group_axis(region, w, 0, groups);
    frit_value y = frit_op_move_axis(region, correlate(c, x_groups, w_groups, 2), 0, rank - 1);
    frit_expr *shape = FRIT_COPY(region->arena, frit_expr, y->type.shape, rank);
    shape[rank - 1] = w->type.shape[0];
    return frit_op_reshape(region, y, (frit_extents){rank, shape});
}

/* The product has its channels last, which is also the layout that kernels want. */
static void conv(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value x = c->inputs[0], w = c->inputs[1];
    x = pad_last_axes(region, x, frit_op_scalar_like(region, x, 0), c->attributes->low,
                      c->attributes->high);
    frit_value y = c->attributes->groups == 1 ? correlate(c, x, w, 1) : correlate_groups(c, x, w);
    y = frit_op_move_axis(region, y, y->type.rank - 1, 1);
    if (c->count > 2) {
        frit_integers channel = frit_axes_range(region, 1, 2);
        y = frit_op_add(region, y,
                        frit_op_broadcast(region, c->inputs[2], frit_shape_of(y), channel));
    }
    frit_op_yield(c, y);
}

static void check_filters(frit_graph *graph, frit_type x, frit_type w, int64_t groups) {
    if (groups < 1) frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "conv: groups must be positive");
    frit_expr fits = frit_expr_bool(graph->pool, false);
    if (w.rank == x.rank)
        fits = frit_expr_and(
            frit_expr_eq(x.shape[1], frit_expr_times(w.shape[1], groups)),
            frit_expr_eq(frit_expr_modulo(w.shape[0], groups), frit_expr_index(graph->pool, 0)));
    frit_graph_require(graph, fits, "conv: filters %s do not suit %s with groups=%lld",
                       frit_type_text(graph->arena, w), frit_type_text(graph->arena, x),
                       (long long)groups);
}

static void check_bias(frit_graph *graph, frit_type w, frit_type bias) {
    frit_expr fits = bias.rank == 1 ? frit_expr_eq(bias.shape[0], w.shape[0])
                                    : frit_expr_bool(graph->pool, false);
    frit_graph_require(graph, fits, "conv: bias %s does not suit filters %s",
                       frit_type_text(graph->arena, bias), frit_type_text(graph->arena, w));
}

frit_value frit_op_conv(frit_graph *graph, int count, const frit_value *operands,
                        frit_attributes attributes) {
    frit_attributes a = frit_op_sliding(graph, "conv", operands[0], &attributes);
    a.given |= FRIT_HAS(GROUPS);
    a.groups = attributes.groups;
    check_filters(graph, operands[0]->type, operands[1]->type, a.groups);
    if (count > 2) check_bias(graph, operands[1]->type, operands[2]->type);
    operands = frit_op_promote(graph, FRIT_BOOL, count, operands);
    return frit_op_composite(graph, "conv", conv, count, operands, a);
}

/* The windows are the left operand, which is read in place, so they are never copied out. */
frit_value frit_op_conv_filters(frit_graph *graph, frit_value x, frit_value y, frit_extents shape,
                                const frit_attributes *a) {
    int spatial = shape.count - LEADING;
    x = pad_last_axes(graph, x, frit_op_scalar_like(graph, x, 0), a->low, a->high);
    x = unfold_last_axes(graph, frit_op_group_axis(graph, x, 1, a->groups),
                         (frit_extents){spatial, shape.items + LEADING}, a);
    frit_integers group = frit_integers_filled(graph, 1, 1);
    frit_integers pixels = frit_integers_join(graph, frit_integers_filled(graph, 1, 0),
                                              frit_axes_range(graph, 3, 3 + spatial));
    frit_attributes axes = {
        .left_batch = group, .right_batch = group, .left_sum = pixels, .right_sum = pixels};
    frit_value w = frit_op_dot(graph, x, frit_op_group_axis(graph, y, 1, a->groups), axes);
    return frit_op_reshape(graph, frit_op_move_axis(graph, w, w->type.rank - 1, 1), shape);
}

/* ---- Pooling ---- */

/* The padding after each spatial axis that makes exactly the wanted windows fit. */
static frit_extents pool_overhang(frit_graph *graph, frit_value x, const frit_attributes *a) {
    if (!a->round_up) return a->high;
    frit_expr *high = FRIT_NEW(graph->arena, frit_expr, a->high.count);
    for (int i = 0; i < a->high.count; i++) {
        int64_t step = a->steps.items[i];
        frit_expr end = frit_expr_add(a->low.items[i], x->type.shape[LEADING + i]);
        frit_expr reach =
            frit_expr_times(frit_expr_plus(a->window.items[i], -1), a->dilations.items[i]);
        frit_expr span = frit_expr_plus(reach, 1);
        frit_expr room = frit_expr_sub(frit_expr_add(end, a->high.items[i]), span);
        frit_expr last = frit_expr_min(frit_expr_over_up(room, step),
                                       frit_expr_over(frit_expr_plus(end, -1), step));
        frit_expr needed = frit_expr_sub(frit_expr_add(frit_expr_times(last, step), span), end);
        high[i] = frit_expr_max(needed, frit_expr_index(graph->pool, 0));
    }
    return (frit_extents){a->high.count, high};
}

frit_value frit_op_pool_windows(frit_graph *graph, frit_value x, frit_value fill,
                                const frit_attributes *a) {
    frit_value padded = pad_last_axes(graph, x, fill, a->low, pool_overhang(graph, x, a));
    return unfold_last_axes(graph, padded, a->window, a);
}

static frit_value reduce_taps(const frit_composition *c, frit_primitive op, frit_value windows) {
    int rank = windows->type.rank;
    frit_integers taps = frit_axes_range(c->region, rank - c->attributes->window.count, rank);
    return frit_op_reduce(c->region, op, windows, taps, false);
}

static frit_value pool(const frit_composition *c, frit_primitive op, frit_number neutral) {
    frit_value x = c->inputs[0], fill = frit_op_scalar(c->region, x->type.dtype, neutral);
    return reduce_taps(c, op, frit_op_pool_windows(c->region, x, fill, c->attributes));
}

static void max_pool(const frit_composition *c) {
    frit_op_yield(c, pool(c, FRIT_OP_REDUCE_MAX, frit_number_lowest(c->inputs[0]->type.dtype)));
}

/* How many elements each window averages: the sum over a tensor of ones where elements count. */
static frit_value window_sizes(const frit_composition *c) {
    frit_graph *region = c->region;
    const frit_attributes *a = c->attributes;
    frit_value x = c->inputs[0];
    frit_extents overhang = pool_overhang(region, x, a);
    int spatial = a->window.count;
    frit_expr zero = frit_expr_index(region->pool, 0);
    frit_expr counted[MOST_SPATIAL], low[MOST_SPATIAL] = {0}, high[MOST_SPATIAL] = {0};
    for (int i = 0; i < spatial; i++) {
        frit_expr before = a->count_padding ? a->low.items[i] : zero;
        frit_expr after =
            a->count_padding ? frit_expr_min(a->high.items[i], overhang.items[i]) : zero;
        counted[i] = frit_expr_add(x->type.shape[LEADING + i], frit_expr_add(before, after));
        low[i] = frit_expr_sub(a->low.items[i], before);
        high[i] = frit_expr_sub(overhang.items[i], after);
    }
    frit_value ones = frit_op_broadcast_to(region, frit_op_scalar_like(region, x, 1),
                                           (frit_extents){spatial, counted});
    frit_value padded = pad_last_axes(region, ones, frit_op_scalar_like(region, x, 0),
                                      (frit_extents){spatial, low}, (frit_extents){spatial, high});
    if (padded != ones)
        return reduce_taps(c, FRIT_OP_REDUCE_SUM, unfold_last_axes(region, padded, a->window, a));
    frit_value whole =
        frit_op_extent(region, frit_expr_product(region->pool, spatial, a->window.items));
    return frit_op_convert(region, whole, x->type.dtype);
}

static void average_pool(const frit_composition *c) {
    frit_value sums = pool(c, FRIT_OP_REDUCE_SUM, (frit_number){0});
    frit_op_yield(c, frit_op_div(c->region, sums, window_sizes(c)));
}

static frit_attributes pooling(frit_graph *graph, const char *op, frit_value x,
                               const frit_attributes *given) {
    int spatial = spatial_rank(graph, op, x);
    if (given->window.count != spatial)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "%s: the window needs one item for each of %d spatial axes", op, spatial);
    frit_attributes a = frit_op_sliding(graph, op, x, given);
    /* A last window that hangs over the end would read what had been cropped. */
    if (given->round_up) frit_op_require_sizes(graph, op, "with round_up, high", a.high);
    a.given |= FRIT_HAS(WINDOW) | FRIT_HAS(ROUND_UP);
    a.window = given->window;
    a.round_up = given->round_up;
    return a;
}

frit_value frit_op_max_pool(frit_graph *graph, frit_value x, frit_attributes attributes) {
    frit_attributes a = pooling(graph, "max_pool", x, &attributes);
    return frit_op_composite(graph, "max_pool", max_pool, 1, &x, a);
}

frit_value frit_op_average_pool(frit_graph *graph, frit_value x, frit_attributes attributes) {
    frit_attributes a = pooling(graph, "average_pool", x, &attributes);
    a.given |= FRIT_HAS(COUNT_PADDING);
    a.count_padding = attributes.count_padding;
    const frit_value *real = frit_op_promote(graph, FRIT_F32, 1, &x);
    return frit_op_composite(graph, "average_pool", average_pool, 1, real, a);
}
