/* Conditions on indices as vectors of bools, so that the edge of a pad is vector code too. */
#ifndef FRIT_KERNEL_MASKS_H
#define FRIT_KERNEL_MASKS_H

#include "kernel/lowering.h"

/* Which lane of a span each position of a vector stands for, or -1 for none. */
typedef struct frit_placing {
    int lanes;
    int at[FRIT_MAX_LANES];
} frit_placing;

frit_placing frit_placing_in_order(int lanes);

/* For the vector at `start` in memory, where the lanes are at `offsets`. */
frit_placing frit_placing_of(int lanes, const int64_t *offsets, int64_t start);

/* True at the positions that stand for a lane. */
frit_expr frit_placed_lanes(frit_pool *pool, frit_placing placing);

/* NULL unless `condition` is a conjunction of comparisons that move steadily with `lane`. */
frit_expr frit_lane_mask(frit_expr condition, frit_expr lane, frit_placing placing);

frit_expr frit_mask_and(frit_expr a, frit_expr b);

#endif
