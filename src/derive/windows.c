/* The derivatives of convolutions and of max_pool. A convolution and a transposed one are each
 * other's gradients, and the gradient of their filters is one product. */
#include "ops/windows.h"

#include <math.h>

#include "derive/rules.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/complex.h"
#include "ops/creation.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"
#include "ops/transposed.h"

enum { LEADING = 2, CHANNEL = 1 }; /* the batch and the channel lead */
enum { IMAGE, FILTERS, BIAS };

/* ---- Convolutions ---- */

static frit_value convolution_tangent(frit_primal *p, int operand, frit_value t, int result) {
    frit_graph *graph = p->graph;
    if (operand == BIAS)
        return frit_op_broadcast(graph, t, frit_shape_of(p->out[result]),
                                 frit_integers_filled(graph, 1, CHANNEL));
    frit_value factors[] = {p->in[IMAGE], p->in[FILTERS]};
    factors[operand] = t;
    bool is_transposed = p->attributes->given & FRIT_HAS(OUTPUT_PADDING);
    return (is_transposed ? frit_op_conv_transpose : frit_op_conv)(graph, 2, factors,
                                                                   *p->attributes);
}

static frit_value bias_cotangent(const frit_primal *p, frit_value g) {
    return frit_unbroadcast(g, frit_shape_of(p->in[BIAS]),
                            frit_integers_filled(p->graph, 1, CHANNEL));
}

static frit_expr window_span(frit_value w, const frit_attributes *a, int i) {
    frit_expr taps = w->type.shape[LEADING + i];
    return frit_expr_plus(frit_expr_times(frit_expr_plus(taps, -1), a->dilations.items[i]), 1);
}

/* The op's attributes, with the `high` that fits a window over `fine` for each pixel of `coarse`,
 * and leaves nothing over. It may be negative. */
static frit_attributes fitted_exactly(const frit_primal *p, frit_value fine, frit_value coarse) {
    frit_attributes a = *p->attributes;
    frit_expr *high = FRIT_NEW(p->graph->arena, frit_expr, a.steps.count);
    for (int i = 0; i < a.steps.count; i++) {
        frit_expr last =
            frit_expr_times(frit_expr_plus(coarse->type.shape[LEADING + i], -1), a.steps.items[i]);
        frit_expr reach = frit_expr_add(last, window_span(p->in[FILTERS], &a, i));
        high[i] =
            frit_expr_sub(reach, frit_expr_add(a.low.items[i], fine->type.shape[LEADING + i]));
    }
    a.high.items = high;
    return a;
}

/* The filters turned about in space, with the in and out channels of each group exchanged. */
static frit_value mirrored(frit_graph *graph, frit_value w, int64_t groups) {
    frit_expr channels[] = {frit_expr_times(w->type.shape[1], groups),
                            frit_expr_over(w->type.shape[0], groups)};
    frit_extents window = {w->type.rank - LEADING, w->type.shape + LEADING};
    for (int axis = LEADING; axis < w->type.rank; axis++) w = frit_op_flip(graph, w, axis);
    w = frit_op_move_axis(graph, frit_op_group_axis(graph, w, 0, groups), 2, 1);
    return frit_op_reshape(graph, w, frit_extents_join(graph, (frit_extents){2, channels}, window));
}

/* With steps of 1, a transposed convolution is a plain one, which stores nothing for each tap. */
static frit_value spread_back(frit_graph *graph, frit_value g, frit_value w, frit_attributes a) {
    int spatial = a.steps.count;
    frit_expr *low = FRIT_NEW(graph->arena, frit_expr, spatial);
    frit_expr *high = FRIT_NEW(graph->arena, frit_expr, spatial);
    for (int i = 0; i < spatial; i++) {
        if (a.steps.items[i] != 1) return frit_op_conv_transpose(graph, 2, (frit_value[]){g, w}, a);
        frit_expr margin = frit_expr_plus(window_span(w, &a, i), -1);
        low[i] = frit_expr_sub(margin, a.low.items[i]);
        high[i] = frit_expr_sub(margin, a.high.items[i]);
    }
    a.low.items = low;
    a.high.items = high;
    return frit_op_conv(graph, 2, (frit_value[]){g, mirrored(graph, w, a.groups)}, a);
}

static frit_value conv_cotangent(frit_primal *p, int operand, const frit_value *cotangents) {
    frit_graph *graph = p->graph;
    frit_value g = cotangents[0], x = p->in[IMAGE], w = p->in[FILTERS];
    if (operand == BIAS) return bias_cotangent(p, g);
    if (operand == IMAGE)
        return spread_back(graph, g, frit_op_conj(graph, w), fitted_exactly(p, x, g));
    return frit_op_conv_filters(graph, frit_op_conj(graph, x), g, frit_shape_of(w), p->attributes);
}

static frit_value transposed_cotangent(frit_primal *p, int operand, const frit_value *cotangents) {
    frit_graph *graph = p->graph;
    frit_value g = cotangents[0], x = p->in[IMAGE], w = p->in[FILTERS];
    if (operand == BIAS) return bias_cotangent(p, g);
    frit_attributes a = fitted_exactly(p, g, x);
    if (operand == IMAGE)
        return frit_op_conv(graph, 2, (frit_value[]){g, frit_op_conj(graph, w)}, a);
    return frit_op_conv_filters(graph, g, frit_op_conj(graph, x), frit_shape_of(w), &a);
}

/* ---- Pooling ---- */

/* Each window follows its first largest element, or its first NaN. The padding is chosen so that
 * it is neither. */
static frit_value max_pool(frit_primal *p, int operand, frit_value t, int result) {
    frit_graph *graph = p->graph;
    const frit_attributes *a = p->attributes;
    frit_value x = p->in[operand], y = p->out[result];
    frit_value windows = frit_op_pool_windows(graph, x, like(x, NAN), a);
    frit_integers taps = frit_axes_range(graph, y->type.rank, windows->type.rank);
    frit_value holds = BOTH(OR, BOTH(EQUAL, windows, frit_op_unreduce(graph, y, windows, taps)),
                            frit_op_is_nan(graph, frit_op_pool_windows(graph, x, like(x, 0), a)));

    frit_expr count = frit_expr_product(graph->pool, a->window.count, a->window.items);
    frit_value tap = frit_op_reshape(graph, frit_op_count_narrowly(graph, count), a->window);
    frit_value none = frit_op_scalar(graph, tap->type.dtype, frit_number_highest(tap->type.dtype));
    frit_value first =
        frit_op_reduce(graph, FRIT_OP_REDUCE_MIN, choose(holds, tap, none), taps, false);

    frit_value is_first = BOTH(EQUAL, tap, frit_op_unreduce(graph, first, windows, taps));
    frit_value chosen = choose(is_first, frit_op_pool_windows(graph, t, like(t, 0), a), like(t, 0));
    return frit_sum_over(chosen, taps);
}

static const frit_derivative rows[] = {
    {"conv", .tangent = convolution_tangent, .cotangent = conv_cotangent},
    {"conv_transpose", .tangent = convolution_tangent, .cotangent = transposed_cotangent},
    {"max_pool", .tangent = max_pool},
};

const frit_derivative_rows frit_window_derivatives = {FRIT_COUNT(rows), rows};
