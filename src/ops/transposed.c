/* One product gives what each pixel of x contributes through each tap of the window, and those
 * are added where they land. No zero is multiplied, whatever the steps. */
#include "ops/transposed.h"

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/composite.h"
#include "ops/overlap.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/rows.h"
#include "ops/shapes.h"
#include "ops/windows.h"

enum { LEADING = 2 }; /* the batch and the channel */

static const char op[] = "conv_transpose";

static frit_extents spatial_shape(frit_value x) {
    return (frit_extents){x->type.rank - LEADING, x->type.shape + LEADING};
}

/* From the first place that spatial axis i contributes to, through the last. */
static frit_expr reach(frit_value x, frit_value w, const frit_attributes *a, int i) {
    frit_expr pixels = frit_expr_plus(spatial_shape(x).items[i], -1);
    frit_expr taps = frit_expr_plus(spatial_shape(w).items[i], -1);
    return frit_expr_plus(frit_expr_add(frit_expr_times(pixels, a->steps.items[i]),
                                        frit_expr_times(taps, a->dilations.items[i])),
                          1);
}

static frit_expr result_extent(frit_value x, frit_value w, const frit_attributes *a, int i) {
    return frit_expr_sub(frit_expr_add(reach(x, w, a, i), a->output_padding.items[i]),
                         frit_expr_add(a->low.items[i], a->high.items[i]));
}

/* [batch, pixels..., taps..., out channel] */
static frit_value contributions(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value x = c->inputs[0], w = c->inputs[1];
    int64_t groups = c->attributes->groups;
    frit_value filters = frit_op_group_axis(region, w, 0, groups);
    filters = frit_op_move_axis(region, filters, 2, filters->type.rank - 1);
    frit_attributes axes = {.left_batch = frit_integers_filled(region, 1, 1),
                            .right_batch = frit_integers_filled(region, 1, 0),
                            .left_sum = frit_integers_filled(region, 1, 2),
                            .right_sum = frit_integers_filled(region, 1, 1)};
    frit_value y = frit_op_dot(region, frit_op_group_axis(region, x, 1, groups), filters, axes);
    int channel = y->type.rank - 2;
    y = frit_op_move_axis(region, y, 0, channel);
    frit_extents shape =
        frit_extents_with(region, y, channel, frit_expr_times(w->type.shape[1], groups));
    return frit_op_reshape(region, y, (frit_extents){channel + 1, shape.items});
}

static void spread_out(const frit_composition *c) {
    frit_graph *region = c->region;
    const frit_attributes *a = c->attributes;
    int spatial = a->steps.count;
    frit_value y = contributions(c);
    for (int i = 0; i < spatial; i++) {
        frit_overlap how = {.axis = 1 + i,
                            .tap_axis = 1 + spatial,
                            .step = a->steps.items[i],
                            .dilation = a->dilations.items[i],
                            .start = a->low.items[i],
                            .extent = result_extent(c->inputs[0], c->inputs[1], a, i)};
        y = frit_op_overlap_add(region, y, how);
    }
    if (c->count > 2)
        y = frit_op_add(region, y, frit_op_broadcast_to(region, c->inputs[2], frit_shape_of(y)));
    frit_op_yield(c, frit_op_move_axis(region, y, spatial + 1, 1));
}

static void check_filters(frit_graph *graph, frit_value x, frit_value w, int64_t groups) {
    if (groups < 1) frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: groups must be positive", op);
    frit_expr fits = frit_expr_bool(graph->pool, false), zero = frit_expr_index(graph->pool, 0);
    if (w->type.rank == x->type.rank)
        fits = frit_expr_and(frit_expr_eq(x->type.shape[1], w->type.shape[0]),
                             frit_expr_eq(frit_expr_modulo(w->type.shape[0], groups), zero));
    frit_graph_require(graph, fits, "%s: filters %s do not suit %s with groups=%lld", op,
                       frit_type_text(graph->arena, w->type), frit_type_text(graph->arena, x->type),
                       (long long)groups);
}

frit_value frit_op_conv_transpose(frit_graph *graph, int count, const frit_value *operands,
                                  frit_attributes attributes) {
    operands = frit_op_promote(graph, FRIT_BOOL, count, operands);
    frit_value x = operands[0], w = operands[1];
    frit_attributes a = frit_op_sliding(graph, op, x, &attributes);
    int spatial = a.steps.count;
    a.given |= HAS(GROUPS) | HAS(OUTPUT_PADDING);
    a.groups = attributes.groups;
    a.output_padding = attributes.output_padding.count ? attributes.output_padding
                                                       : frit_extents_filled(graph, spatial, 0);
    frit_op_require_length(graph, op, "output_padding", a.output_padding.count, spatial);
    frit_op_require_sizes(graph, op, "output_padding", a.output_padding);
    frit_op_insist(graph, op, "x", x, x->type.dtype != FRIT_BOOL, "be of numbers");
    check_filters(graph, x, w, a.groups);
    frit_expr channels = frit_expr_times(w->type.shape[1], a.groups);
    if (count > 2)
        frit_op_require_shape(graph, op, "the bias", operands[2], (frit_extents){1, &channels});
    for (int i = 0; i < spatial; i++)
        frit_op_require(graph, op, "x", x,
                        frit_expr_le(frit_expr_index(graph->pool, 0), result_extent(x, w, &a, i)),
                        "reach as far as `low` and `high` crop");
    return frit_op_composite(graph, op, spread_out, count, operands, a);
}

static frit_value conv_transpose(call *c) {
    if (!GIVEN(c, GROUPS)) c->a.groups = 1;
    return frit_op_conv_transpose(c->graph, c->count, c->in, c->a);
}

/* clang-format off */
static const named_op rows[] = {
    {op, USE("x, w[, bias] steps=[1..] dilations=[1..] low=[0..] high=[0..] output_padding=[0..] "
             "groups=1", 2, 3, 0,
             HAS(STEPS) | HAS(DILATIONS) | HAS(LOW) | HAS(HIGH) | HAS(OUTPUT_PADDING) | HAS(GROUPS),
             conv_transpose),
     .meaning = "The transpose of `conv`, of x[n,c,..] with w[c,out/groups,..]; `low` and `high` "
                "crop the result, and `output_padding` lengthens it"},
};
/* clang-format on */

const frit_op_rows frit_transposed_rows = {FRIT_COUNT(rows), rows};
