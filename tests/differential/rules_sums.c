/* Rules for reductions, contractions, and the compositions that are made of them. */
#include <string.h>

#include "rules.h"

enum { WORK = 40 }; /* products in a contraction, for each element of the budget */

static const frit_attributes none = {0};

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* ---- Reductions ---- */

/* Often the last axis alone, as in most models. */
static frit_attributes draw_reduced_axes(drawing *d, frit_value x, int fewest) {
    int rank = x->type.rank;
    integer_list axes = {0};
    if (rank > 0 && chance(d->dice, 45)) {
        FRIT_PUSH(d->arena, &axes, rank - 1);
    } else {
        axes = draw_axes(d, rank, between(d->dice, chance(d->dice, 85) ? rank > 0 : fewest, rank));
    }
    return (frit_attributes){.given = HAS(AXES), .axes = as_integers(axes)};
}

frit_value draw_reduce(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, chance(d->dice, 90));
    return apply_to(d, r->op, x, draw_reduced_axes(d, x, 0));
}

/* With its axes kept, the result can meet its operand again. */
frit_value draw_reduction(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_attributes a = draw_reduced_axes(d, x, 1);
    a.given |= HAS(KEEP_AXES);
    a.keep_axes = chance(d->dice, 70);
    return apply_to(d, r->op, x, a);
}

frit_value draw_softmax(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    return apply_to(d, r->op, x, draw_reduced_axes(d, x, 1));
}

static frit_value draw_vector(drawing *d, frit_value x, frit_expr extent) {
    return draw_leaf(d, x->type.dtype, (frit_expr_list){&extent, 1, 1});
}

frit_value draw_norm(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1), operands[3] = {x};
    int count = between(d->dice, 1, 3);
    for (int i = 1; i < count; i++)
        operands[i] = draw_vector(d, x, x->type.shape[x->type.rank - 1]);
    return apply(d, r->op, count, operands, draw_reduced_axes(d, x, 1));
}

frit_value draw_batch_norm(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 2), operands[5] = {x};
    for (int i = 1; i < 5; i++) operands[i] = draw_vector(d, x, x->type.shape[1]);
    operands[4] = apply_to(d, "abs", operands[4], none);
    return apply(d, r->op, 5, operands, none);
}

/* ---- Products ---- */

/* How many columns y may have, where x has rows of `depth` terms. */
static int64_t most_columns(const drawing *d, frit_value x, int64_t depth) {
    int64_t count = volume(d, frit_shape_of(x)), room = 2 * d->budget;
    return least(WORK * d->budget / count, least(room / depth, room * depth / count));
}

static frit_extents extents_at(drawing *d, frit_value x, frit_integers axes) {
    frit_expr_list extents = {0};
    for (int i = 0; i < axes.count; i++)
        FRIT_PUSH(d->arena, &extents, x->type.shape[axes.items[i]]);
    return as_extents(extents);
}

/* Integers are often widened from 8 or 16 bits first, as in a quantized model. */
static frit_value multiply(drawing *d, const rule *r, int count, frit_value *operands,
                           frit_attributes a) {
    static const frit_dtype narrow[] = {FRIT_I8, FRIT_U8, FRIT_I16};
    if (frit_dtype_is(operands[0]->type.dtype, FRIT_INTEGERS) && chance(d->dice, 70))
        for (int i = 0; i < count; i++)
            operands[i] =
                converted(d, converted(d, operands[i], ONE_OF(d->dice, narrow)), FRIT_I32);
    return apply(d, r->op, count, operands, a);
}

/* Any axes of x are batch axes, then summed axes; and y has them, and its own, in any order. */
frit_value draw_dot(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, chance(d->dice, 90) ? 2 : 0);
    int rank = x->type.rank;
    int sums = (int)least(rank, chance(d->dice, 70) ? 1 : between(d->dice, 0, 3));
    int batches = (int)least(rank - sums, chance(d->dice, 55) ? 0 : between(d->dice, 1, 2));
    int paired = batches + sums, own = chance(d->dice, 70) ? 1 : between(d->dice, 0, 2);
    integer_list left = draw_permutation(d, rank);
    integer_list right = draw_permutation(d, paired + own);
    frit_attributes a = {.given =
                             HAS(LEFT_BATCH) | HAS(RIGHT_BATCH) | HAS(LEFT_SUM) | HAS(RIGHT_SUM),
                         .left_batch = {batches, left.items},
                         .right_batch = {batches, right.items},
                         .left_sum = {sums, left.items + batches},
                         .right_sum = {sums, right.items + batches}};

    frit_extents shared = extents_at(d, x, (frit_integers){paired, left.items});
    int64_t limit = least(most_columns(d, x, volume(d, extents_at(d, x, a.left_sum))),
                          2 * d->budget / volume(d, shared));
    frit_expr_list columns = draw_shape(d, own, limit);
    frit_expr_list shape = {FRIT_NEW(d->arena, frit_expr, right.count), right.count, right.count};
    for (int i = 0; i < right.count; i++)
        shape.items[right.items[i]] = i < paired ? shared.items[i] : columns.items[i - paired];
    return multiply(d, r, 2, (frit_value[]){x, draw_shaped(d, x->type.dtype, shape)}, a);
}

/* Matrices as deep as the budget allows beside a few register tiles of rows. */
static frit_value draw_deep_matrices(drawing *d, unsigned kinds) {
    frit_dtype dtype = draw_dtype(d, kinds);
    frit_expr_list shape = {0};
    if (chance(d->dice, 30)) FRIT_PUSH(d->arena, &shape, draw_extent(d, 3));
    frit_expr depth = draw_extent(d, least(d->budget / 13, 2053));
    int64_t room = d->budget / volume(d, as_extents(shape)) / volume(d, (frit_extents){1, &depth});
    FRIT_PUSH(d->arena, &shape, draw_extent(d, least(room, 131)));
    FRIT_PUSH(d->arena, &shape, depth);
    return draw_leaf(d, dtype, shape);
}

frit_value draw_matmul(drawing *d, const rule *r) {
    bool fresh = d->values.count == 0 || chance(d->dice, d->budget > 8000 ? 70 : 10);
    frit_value x = fresh ? draw_deep_matrices(d, r->kinds) : draw_operand(d, r->kinds, 1);
    int rank = x->type.rank;
    frit_expr depth = x->type.shape[rank - 1];
    if (rank > 1 && volume(d, frit_shape_of(x)) <= 600 && chance(d->dice, 20)) {
        int64_t *axes = FRIT_NEW(d->arena, int64_t, rank);
        for (int i = 0; i < rank; i++) axes[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
        frit_attributes swapped = {.given = HAS(AXES), .axes = {rank, axes}};
        return apply(d, r->op, 2, (frit_value[]){x, apply_to(d, "transpose", x, swapped)}, none);
    }

    frit_expr_list shape = {0};
    for (int axis = chance(d->dice, 50) ? 0 : rank; axis < rank - 2; axis++)
        FRIT_PUSH(d->arena, &shape, chance(d->dice, 80) ? x->type.shape[axis] : constant(d, 1));
    FRIT_PUSH(d->arena, &shape, depth);
    int64_t limit = least(most_columns(d, x, volume(d, (frit_extents){1, &depth})),
                          2 * d->budget / volume(d, as_extents(shape)));
    if (shape.count > 1 || chance(d->dice, 92)) FRIT_PUSH(d->arena, &shape, draw_extent(d, limit));
    return multiply(d, r, 2, (frit_value[]){x, draw_shaped(d, x->type.dtype, shape)}, none);
}

/* x, and small operands that have some of its labels and one of their own, `z`. */
frit_value draw_einsum(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1), operands[4] = {x};
    int rank = x->type.rank, count = between(d->dice, 1, 4);
    frit_expr own = draw_extent(d, least(9, 2 * d->budget / volume(d, frit_shape_of(x))));
    frit_text equation = {.arena = d->arena};
    for (int axis = 0; axis < rank; axis++) frit_text_print(&equation, "%c", 'a' + axis);
    for (int i = 1; i < count; i++) {
        integer_list axes = draw_permutation(d, rank);
        frit_expr_list shape = {0};
        FRIT_PUSH(d->arena, &shape, own);
        frit_text_print(&equation, ",z");
        for (int shared = between(d->dice, 0, (int)least(rank, 2)); shared > 0; shared--) {
            FRIT_PUSH(d->arena, &shape, x->type.shape[axes.items[shared - 1]]);
            frit_text_print(&equation, "%c", 'a' + (int)axes.items[shared - 1]);
        }
        operands[i] = draw_shaped(d, x->type.dtype, shape);
    }
    integer_list output = draw_permutation(d, rank + (count > 1 && rank < MOST_AXES));
    frit_text_print(&equation, "->");
    for (int i = 0; i < output.count; i++)
        if (chance(d->dice, 65))
            frit_text_print(&equation, "%c",
                            output.items[i] < rank ? 'a' + (int)output.items[i] : 'z');
    return apply(
        d, r->op, count, operands,
        (frit_attributes){.given = HAS(EQUATION), .equation = frit_text_string(&equation)});
}

/* ---- Windows ---- */

/* x[batch, channels, spatial axes...], with a known number of channels. */
static frit_value draw_image(drawing *d, unsigned kinds) {
    frit_value last = d->values.count ? d->values.items[d->values.count - 1].value : NULL;
    if (last && last->type.rank >= 3 && last->type.rank <= 5 &&
        frit_expr_is_constant(last->type.shape[1]) && !frit_expr_is(last->type.shape[1], 0)) {
        d->values.items[d->values.count - 1].used = true;
        return converted(d, last, draw_dtype(d, kinds));
    }
    static const int spatial_ranks[] = {1, 2, 2, 2, 2, 2, 3};
    int spatial = ONE_OF(d->dice, spatial_ranks);
    frit_expr_list shape = {0};
    FRIT_PUSH(d->arena, &shape, draw_extent(d, 2));
    int64_t channels = draw_size(d, least(d->budget / 30, 97));
    FRIT_PUSH(d->arena, &shape, constant(d, channels ? channels : 3));
    frit_expr_list area = draw_shape(d, spatial, d->budget / 2 / volume(d, as_extents(shape)) + 30);
    for (int i = 0; i < spatial; i++) FRIT_PUSH(d->arena, &shape, area.items[i]);
    return draw_leaf(d, draw_dtype(d, kinds), shape);
}

/* Windows that fit in every round, once x is padded. */
static frit_attributes draw_sliding(drawing *d, frit_value x) {
    static const int64_t lengths[] = {1, 1, 2, 3, 3, 3, 3, 5};
    frit_expr_list window = {0}, low = {0}, high = {0};
    integer_list steps = {0}, dilations = {0};
    for (int axis = 2; axis < x->type.rank; axis++) {
        int64_t length = ONE_OF(d->dice, lengths), dilation = chance(d->dice, 85) ? 1 : 2;
        int64_t before = chance(d->dice, 70) ? length / 2 : between(d->dice, 0, length - 1);
        int64_t after = chance(d->dice, 70) ? before : between(d->dice, 0, length - 1);
        int64_t missing =
            (length - 1) * dilation + 1 - before - smallest_size(d, x->type.shape[axis]);
        FRIT_PUSH(d->arena, &window, constant(d, length));
        FRIT_PUSH(d->arena, &low, constant(d, before));
        FRIT_PUSH(d->arena, &high, constant(d, missing > after ? missing : after));
        FRIT_PUSH(d->arena, &steps, chance(d->dice, 65) ? 1 : between(d->dice, 2, 3));
        FRIT_PUSH(d->arena, &dilations, dilation);
    }
    return (frit_attributes){.given = HAS(STEPS) | HAS(DILATIONS) | HAS(LOW) | HAS(HIGH),
                             .window = as_extents(window),
                             .steps = as_integers(steps),
                             .dilations = as_integers(dilations),
                             .low = as_extents(low),
                             .high = as_extents(high)};
}

/* Dense, depthwise or in between. */
static int64_t draw_groups(drawing *d, int64_t channels) {
    if (chance(d->dice, 45)) return 1;
    if (chance(d->dice, 50)) return channels;
    int64_t groups = between(d->dice, 2, 4);
    while (channels % groups != 0) groups--;
    return groups;
}

frit_value draw_conv(drawing *d, const rule *r) {
    frit_value x = draw_image(d, r->kinds), operands[3] = {x};
    frit_attributes a = draw_sliding(d, x);
    int64_t channels = x->type.shape[1]->number.integer, taps = volume(d, a.window);
    a.given |= HAS(GROUPS);
    a.groups = draw_groups(d, channels);

    int64_t limit = least(most_columns(d, x, channels) / a.groups,
                          2 * WORK * d->budget / volume(d, frit_shape_of(x)) / taps);
    bool depthwise = a.groups == channels && channels > 1 && chance(d->dice, 75);
    frit_expr_list shape = {0};
    FRIT_PUSH(d->arena, &shape, constant(d, a.groups * (depthwise ? 1 : draw_size(d, limit))));
    FRIT_PUSH(d->arena, &shape, constant(d, channels / a.groups));
    for (int i = 0; i < a.window.count; i++) FRIT_PUSH(d->arena, &shape, a.window.items[i]);
    a.window = (frit_extents){0};
    operands[1] = chance(d->dice, 50)
                      ? add_leaf(d, LEAF_FROZEN, x->type.dtype, shape, draw_recipe(d, d->style))
                      : draw_leaf(d, x->type.dtype, shape);
    int count = between(d->dice, 2, 3);
    if (count == 3) operands[2] = draw_vector(d, x, shape.items[0]);
    return apply(d, r->op, count, operands, a);
}

frit_value draw_pool(drawing *d, const rule *r) {
    frit_value x = draw_image(d, r->kinds);
    frit_attributes a = draw_sliding(d, x);
    a.given |= HAS(WINDOW) | HAS(ROUND_UP);
    a.round_up = chance(d->dice, 25);
    if (strcmp(r->op, "average_pool") == 0) {
        a.given |= HAS(COUNT_PADDING);
        a.count_padding = chance(d->dice, 50);
    }
    return apply_to(d, r->op, x, a);
}
