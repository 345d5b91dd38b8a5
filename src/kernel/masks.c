#include "kernel/masks.h"

/* Comparisons are made in 32 bits, on indices clamped to what all the lanes together can span. */
enum { LONGEST_STRIDE = 1 << 20, REACH = LONGEST_STRIDE * FRIT_MAX_LANES };

frit_placing frit_placing_in_order(int lanes) {
    frit_placing placing = {.lanes = lanes};
    for (int i = 0; i < lanes; i++) placing.at[i] = i;
    return placing;
}

frit_placing frit_placing_of(int lanes, const int64_t *offsets, int64_t start) {
    frit_placing placing = {.lanes = lanes};
    for (int i = 0; i < lanes; i++) {
        placing.at[i] = -1;
        for (int lane = 0; lane < lanes; lane++)
            if (offsets[lane] == start + i) placing.at[i] = lane;
    }
    return placing;
}

frit_expr frit_placed_lanes(frit_pool *pool, frit_placing placing) {
    frit_expr placed[FRIT_MAX_LANES];
    for (int i = 0; i < placing.lanes; i++) placed[i] = frit_expr_bool(pool, placing.at[i] >= 0);
    return frit_expr_vector(placed, placing.lanes);
}

static bool is_all_true(frit_expr mask) {
    return mask->op == FRIT_SCALAR_SPLAT && frit_expr_is(mask->operands[0], true);
}

frit_expr frit_mask_and(frit_expr a, frit_expr b) {
    return is_all_true(a) ? b : is_all_true(b) ? a : frit_expr_and(a, b);
}

/* 0 < first + stride * lane  ->  -stride * lane < first */
static frit_expr is_positive(frit_expr index, frit_expr lane, frit_placing placing) {
    frit_pool *pool = index->pool;
    frit_expr stride = frit_expr_stride(index, lane), zero = frit_expr_index(pool, 0);
    if (!stride || !frit_expr_is_constant(stride) || stride->range.min < -LONGEST_STRIDE ||
        stride->range.max > LONGEST_STRIDE)
        return NULL;
    frit_expr first = frit_expr_substitute(index, 1, &lane, &zero), steps[FRIT_MAX_LANES];
    first = frit_expr_min(frit_expr_max(first, frit_expr_index(pool, -REACH)),
                          frit_expr_index(pool, REACH));
    first = frit_expr_cast(first, FRIT_I32);
    for (int i = 0; i < placing.lanes; i++)
        steps[i] = frit_expr_integer(first, -stride->number.integer * placing.at[i]);
    return frit_expr_lt(frit_expr_vector(steps, placing.lanes),
                        frit_expr_splat(first, placing.lanes));
}

frit_expr frit_lane_mask(frit_expr condition, frit_expr lane, frit_placing placing) {
    if (!frit_expr_uses(condition, lane)) return frit_expr_splat(condition, placing.lanes);
    const frit_expr *sides = condition->operands;
    if (condition->op == FRIT_SCALAR_AND) {
        frit_expr left = frit_lane_mask(sides[0], lane, placing),
                  right = frit_lane_mask(sides[1], lane, placing);
        return left && right ? frit_mask_and(left, right) : NULL;
    }
    if ((condition->op != FRIT_SCALAR_LT && condition->op != FRIT_SCALAR_LE) ||
        sides[0]->dtype != FRIT_INDEX)
        return NULL;
    return is_positive(
        frit_expr_plus(frit_expr_sub(sides[1], sides[0]), condition->op == FRIT_SCALAR_LE), lane,
        placing);
}
