/* softmax(q k * scale + mask) v, from 16-bit floats to the same. The library keeps the scores on
 * the chip. It builds a kernel for each size, so only known sizes are offered. */
#include <math.h>

#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/norms.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/shapes.h"
#include "transform/offers/offers.h"
#include "transform/rules.h"

enum { RANK = 4, LAST = RANK - 1, MASK = 3 };

static frit_value attend(int count, const frit_value *operands, const frit_attributes *a) {
    frit_graph *graph = operands[0]->node->graph;
    frit_value scores = frit_op_with_scalar(
        graph, FRIT_OP_MUL, frit_op_matmul(graph, operands[0], operands[1]), a->scale);
    if (count > MASK)
        scores = frit_op_add(graph, scores,
                             frit_op_broadcast_to(graph, operands[MASK], frit_shape_of(scores)));
    frit_value shares = frit_op_softmax(graph, scores, frit_axes_range(graph, LAST, RANK));
    return frit_op_matmul(graph, shares, operands[2]);
}

/* ---- The steps, from the last. Each gives NULL unless the value is as expected. ---- */

static bool is_used(const frit_offering *offering, frit_value value, int times) {
    return value && offering->uses[value->id].count == times;
}

static frit_value operand_of(frit_value value, frit_primitive op, int operand) {
    return value && value->node->op == op ? value->node->operands[operand] : NULL;
}

static bool is_single_or_half(frit_value value) {
    return value && (value->type.dtype == FRIT_F32 || frit_dtype_is_half(value->type.dtype));
}

/* A model may round each step to 16 bits, where the library does not. A `where` is then among the
 * narrow values, since it is not widened. */
static frit_value unrounded(const frit_offering *offering, frit_value value) {
    for (;;) {
        frit_value source = operand_of(value, FRIT_OP_CONVERT, 0);
        if (!is_single_or_half(source) || !is_used(offering, source, 1)) return value;
        value = source;
    }
}

static bool is_by_heads(frit_graph *graph, frit_value value) {
    if (!value || value->node->op != FRIT_OP_DOT) return false;
    const frit_node *dot = value->node;
    const frit_attributes *a = &dot->attributes;
    frit_integers heads = frit_axes_range(graph, 0, 2);
    for (int side = 0; side < 2; side++) {
        frit_type type = dot->operands[side]->type;
        if (type.rank != RANK || !frit_type_is_static(type)) return false;
    }
    return frit_integers_equal(a->left_batch, heads) &&
           frit_integers_equal(a->right_batch, heads) &&
           frit_integers_equal(a->left_sum, frit_axes_range(graph, LAST, RANK)) &&
           frit_integers_equal(a->right_sum, frit_axes_range(graph, 2, LAST));
}

static frit_value under_spreading(frit_graph *graph, frit_value value) {
    frit_value row = operand_of(value, FRIT_OP_BROADCAST, 0);
    return row && frit_integers_equal(value->node->attributes.axes, frit_axes_range(graph, 0, LAST))
               ? row
               : NULL;
}

static bool reduces_rows(frit_graph *graph, frit_value value, frit_primitive op, frit_value x) {
    return x && operand_of(value, op, 0) == x &&
           frit_integers_equal(value->node->attributes.axes, frit_axes_range(graph, LAST, RANK));
}

static bool is_all(frit_value value, double wanted) {
    frit_number number;
    return value && frit_value_is_uniform(value, &number) && number.real == wanted;
}

static frit_value under_softmax(const frit_offering *offering, frit_value shares) {
    frit_graph *graph = offering->into;
    frit_value powers = operand_of(shares, FRIT_OP_MUL, 0);
    frit_value share = under_spreading(graph, operand_of(shares, FRIT_OP_MUL, 1));
    frit_value shifted = operand_of(powers, FRIT_OP_EXP, 0);
    frit_value scores = operand_of(shifted, FRIT_OP_SUB, 0);
    frit_value top = under_spreading(graph, operand_of(shifted, FRIT_OP_SUB, 1));
    frit_value total = operand_of(share, FRIT_OP_DIV, 1);
    bool is_softmax = is_all(operand_of(share, FRIT_OP_DIV, 0), 1) &&
                      reduces_rows(graph, total, FRIT_OP_REDUCE_SUM, powers) &&
                      reduces_rows(graph, top, FRIT_OP_REDUCE_MAX, scores);
    return is_softmax && is_used(offering, shares, 1) && is_used(offering, powers, 2) &&
                   is_used(offering, total, 1) && is_used(offering, scores, 2)
               ? scores
               : NULL;
}

/* ---- The mask and the scale ---- */

/* A copy that is broadcast to no more heads and samples than it has. */
static frit_value compact(const frit_offering *offering, frit_value value) {
    frit_graph *graph = offering->into;
    const frit_node *node = value->node;
    if (node->op != FRIT_OP_BROADCAST) return offering->copies[value->id];
    frit_value source = offering->copies[node->operands[0]->id];
    frit_expr *shape = FRIT_COPY(graph->arena, frit_expr, value->type.shape, RANK);
    shape[0] = shape[1] = frit_expr_index(graph->pool, 1);
    frit_integers axes = node->attributes.axes;
    for (int i = 0; i < axes.count && axes.items[i] < 2; i++)
        if (!frit_expr_is(source->type.shape[i], 1))
            shape[axes.items[i]] = value->type.shape[axes.items[i]];
    return frit_op_broadcast(graph, source, (frit_extents){RANK, shape}, axes);
}

/* Gives the scores before a mask, and a copy of what that adds to them. */
static frit_value under_mask(const frit_offering *offering, frit_value scores, frit_dtype half,
                             frit_value *mask) {
    frit_graph *graph = offering->into;
    if (scores->node->op == FRIT_OP_ADD) {
        *mask = compact(offering, scores->node->operands[1]);
        if (frit_narrowed(*mask)->type.dtype == half) *mask = frit_narrowed(*mask);
        return scores->node->operands[0];
    }
    for (int hidden = 1; hidden <= 2; hidden++) {
        if (!is_all(operand_of(scores, FRIT_OP_WHERE, hidden), -INFINITY)) continue;
        frit_value sides[] = {frit_op_scalar(graph, half, (frit_number){.real = -INFINITY}),
                              frit_op_scalar(graph, half, (frit_number){.real = 0})};
        *mask = frit_op_where(graph, compact(offering, scores->node->operands[0]),
                              sides[hidden - 1], sides[2 - hidden]);
        return scores->node->operands[3 - hidden];
    }
    return scores;
}

static frit_value under_scale(frit_value scores, double *scale) {
    const frit_node *node = scores->node;
    frit_number number;
    if ((node->op != FRIT_OP_MUL && node->op != FRIT_OP_DIV) ||
        !frit_value_is_uniform(node->operands[1], &number))
        return scores;
    *scale = node->op == FRIT_OP_MUL ? number.real : 1 / number.real;
    return node->operands[0];
}

/* ---- The whole ---- */

static const frit_node *find_first_product(const frit_offering *offering, const frit_node *last,
                                           frit_match *match) {
    frit_value scores = under_softmax(offering, unrounded(offering, last->operands[0]));
    if (!scores) return NULL;
    scores =
        under_mask(offering, unrounded(offering, scores), match->dtype, &match->operands[MASK]);
    scores =
        unrounded(offering, under_scale(unrounded(offering, scores), &match->attributes.scale));
    return is_by_heads(offering->into, scores) && isnormal((float)match->attributes.scale)
               ? scores->node
               : NULL;
}

/* The samples go outermost, and one axis innermost; the heads may come before or after the other.
 */
static frit_integers usable_order(frit_integers likely, int innermost) {
    static const int64_t orders[2][2][RANK] = {{{0, 1, 3, 2}, {0, 3, 1, 2}},
                                               {{0, 1, 2, 3}, {0, 2, 1, 3}}};
    return (frit_integers){RANK, orders[innermost == LAST][likely.items[2] == 1]};
}

bool frit_match_attention(const frit_offering *offering, frit_value value, frit_match *match) {
    frit_graph *graph = offering->into;
    if (!is_by_heads(graph, value) || !frit_is_worth_a_call(value->node)) return false;
    frit_destination wanted = frit_destination_of(offering, value);
    if (!frit_dtype_is_half(wanted.dtype)) return false;
    *match = (frit_match){.kind = FRIT_OFFER_ATTENTION,
                          .meaning = attend,
                          .attributes = {.given = FRIT_HAS(SCALE), .scale = 1},
                          .dtype = wanted.dtype,
                          .order = usable_order(wanted.order, LAST)};
    const frit_node *first = find_first_product(offering, value->node, match);
    if (!first) return false;
    frit_value sources[] = {first->operands[0], first->operands[1], value->node->operands[1]};
    for (int i = 0; i < MASK; i++) {
        match->operands[i] = frit_narrowed_copy(offering, sources[i]);
        match->orders[i] = usable_order(frit_likely_order(sources[i]), i == 1 ? LAST - 1 : LAST);
        if (match->operands[i]->type.dtype != wanted.dtype) return false;
    }
    match->count = MASK + (match->operands[MASK] != NULL);
    match->orders[MASK] = frit_axes_range(graph, 0, RANK);
    match->orders[match->count] = match->order;
    return true;
}
