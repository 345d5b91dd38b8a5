/* Conditions on indices as vectors of bools, so that the edge of a pad is vector code too. */
#ifndef FRIT_KERNEL_MASKS_H
#define FRIT_KERNEL_MASKS_H

#include "kernel/lowering.h"

/* The lanes of a span, `step` elements apart in memory, as a vector loaded `start` elements from
 * the first of them sees them. */
typedef struct frit_spread {
    int lanes;
    int64_t step, start;
} frit_spread;

/* Where in that vector a condition on `lane` holds: at a lane's own place, or between two lanes for
 * which it does. NULL unless it is a conjunction of comparisons that move steadily with `lane`. */
frit_expr frit_lane_mask(frit_expr condition, frit_expr lane, frit_spread spread);

#endif
