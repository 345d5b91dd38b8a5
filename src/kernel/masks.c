#include "kernel/masks.h"

/* Comparisons are made in 32 bits, on indices clamped to what all the lanes together can span. */
enum { LONGEST_STRIDE = 1 << 20, REACH = LONGEST_STRIDE * FRIT_MAX_LANES };

/* The lanes on either side of a place, which are one where it is a lane's own. */
static frit_range lanes_around(frit_spread spread, int place) {
    int64_t offset = spread.start + place, lane = offset / spread.step;
    return (frit_range){lane, lane + (offset % spread.step != 0)};
}

/* 0 < first + stride * lane  ->  -stride * lane < first */
static frit_expr is_positive(frit_expr index, frit_expr lane, frit_spread spread) {
    frit_pool *pool = index->pool;
    frit_expr stride = frit_expr_stride(index, lane), zero = frit_expr_index(pool, 0);
    if (!stride || !frit_expr_is_constant(stride) || stride->range.min < -LONGEST_STRIDE ||
        stride->range.max > LONGEST_STRIDE)
        return NULL;
    frit_expr first = frit_expr_substitute(index, 1, &lane, &zero), steps[FRIT_MAX_LANES];
    first = frit_expr_min(frit_expr_max(first, frit_expr_index(pool, -REACH)),
                          frit_expr_index(pool, REACH));
    first = frit_expr_cast(first, FRIT_I32);
    int64_t fall = -stride->number.integer;
    for (int place = 0; place < spread.lanes; place++) {
        frit_range around = lanes_around(spread, place);
        steps[place] = frit_expr_integer(first, fall * (fall > 0 ? around.max : around.min));
    }
    return frit_expr_lt(frit_expr_vector(steps, spread.lanes),
                        frit_expr_splat(first, spread.lanes));
}

frit_expr frit_lane_mask(frit_expr condition, frit_expr lane, frit_spread spread) {
    if (!frit_expr_uses(condition, lane)) return frit_expr_splat(condition, spread.lanes);
    const frit_expr *sides = condition->operands;
    if (condition->op == FRIT_SCALAR_AND) {
        frit_expr left = frit_lane_mask(sides[0], lane, spread),
                  right = frit_lane_mask(sides[1], lane, spread);
        return left && right ? frit_expr_and(left, right) : NULL;
    }
    if ((condition->op != FRIT_SCALAR_LT && condition->op != FRIT_SCALAR_LE) ||
        sides[0]->dtype != FRIT_INDEX)
        return NULL;
    return is_positive(
        frit_expr_plus(frit_expr_sub(sides[1], sides[0]), condition->op == FRIT_SCALAR_LE), lane,
        spread);
}
