/* What `conv` makes of filters with two or three spatial axes and no groups:
 * dot(unfold(pad(x)), filters). All its tensors have their channels innermost, as tensor cores
 * want. */
#include "ops/axes.h"
#include "ops/shapes.h"
#include "ops/windows.h"
#include "transform/offers/offers.h"
#include "transform/rules.h"

enum { LEADING = 2 }; /* the batch and the channel */

static frit_value convolve(int count, const frit_value *operands, const frit_attributes *a) {
    return frit_op_conv(operands[0]->node->graph, count, operands, *a);
}

static bool is_convolution(frit_graph *graph, const frit_node *dot) {
    if (dot->op != FRIT_OP_DOT || dot->operands[0]->node->op != FRIT_OP_UNFOLD) return false;
    const frit_node *unfold = dot->operands[0]->node;
    int rank = unfold->operands[0]->type.rank, spatial = rank - LEADING;
    if (spatial < 2 || rank > FRIT_MAX_OFFERED || dot->operands[1]->type.rank != rank) return false;
    frit_integers summed = frit_integers_join(graph, frit_axes_range(graph, 1, LEADING),
                                              frit_axes_range(graph, rank, rank + spatial));
    return !dot->attributes.left_batch.count &&
           frit_integers_equal(unfold->attributes.axes, frit_axes_range(graph, LEADING, rank)) &&
           frit_integers_equal(dot->attributes.left_sum, summed) &&
           frit_integers_equal(dot->attributes.right_sum, frit_axes_range(graph, 1, rank));
}

static bool pads_with_zeros(const frit_node *pad) {
    frit_number fill;
    if (pad->op != FRIT_OP_PAD || !frit_value_is_uniform(pad->operands[1], &fill) || fill.real != 0)
        return false;
    for (int axis = 0; axis < pad->results->type.rank; axis++) {
        frit_expr low = pad->attributes.low.items[axis], high = pad->attributes.high.items[axis];
        if (low->range.min < 0 || high->range.min < 0 ||
            (axis < LEADING && !(frit_expr_is(low, 0) && frit_expr_is(high, 0))))
            return false;
    }
    return true;
}

/* Gives what is inside the padding. */
static frit_value take_padding(frit_graph *graph, frit_value x, frit_attributes *a) {
    int spatial = x->type.rank - LEADING;
    a->low = a->high = frit_extents_filled(graph, spatial, 0);
    if (!pads_with_zeros(x->node)) return x;
    a->low.items = x->node->attributes.low.items + LEADING;
    a->high.items = x->node->attributes.high.items + LEADING;
    return x->node->operands[0];
}

static frit_integers channels_last(frit_graph *graph, int rank) {
    frit_integers outer = frit_axes_except(graph, frit_axes_range(graph, 1, LEADING), rank);
    return frit_integers_join(graph, outer, frit_axes_range(graph, 1, LEADING));
}

bool frit_match_convolution(const frit_offering *offering, frit_value value, frit_match *match) {
    frit_graph *graph = offering->into;
    const frit_node *dot = value->node;
    if (!is_convolution(graph, dot) || !frit_is_worth_a_call(dot)) return false;
    const frit_node *unfold = dot->operands[0]->node;
    *match = (frit_match){.kind = FRIT_OFFER_CONVOLUTION,
                          .meaning = convolve,
                          .attributes = {.given = FRIT_HAS(STEPS) | FRIT_HAS(DILATIONS) |
                                                  FRIT_HAS(LOW) | FRIT_HAS(HIGH),
                                         .steps = unfold->attributes.steps,
                                         .dilations = unfold->attributes.dilations,
                                         .groups = 1},
                          .count = 2,
                          .order = frit_axes_range(graph, 0, value->type.rank)};
    frit_value factors[] = {take_padding(graph, unfold->operands[0], &match->attributes),
                            dot->operands[1]};
    if (!frit_take_factors(offering, factors, match->operands)) return false;
    for (int i = 0; i <= match->count; i++)
        match->orders[i] = channels_last(graph, value->type.rank);
    match->dtype = frit_result_dtype(offering, value, match->operands[0]);
    return true;
}
