/* Long reductions with too few results to share among threads, or down large matrices. Their terms
 * are cut into pieces, by the extents alone. Each piece gives a partial result, and a second
 * reduction combines those. */
#ifndef FRIT_SCHEDULE_SPLIT_H
#define FRIT_SCHEDULE_SPLIT_H

#include "schedule/scheduler.h"

/* For threads, or for a GPU's work groups, to share a reduction as it is. */
enum { FRIT_ENOUGH_TASKS = 4, FRIT_ENOUGH_GROUPS = 128 };

/* Pieces of one length: the whole ones, or what those leave over. */
typedef struct frit_pieces {
    frit_stage stage;  /* the result's axes, and a last one that counts the pieces */
    frit_axes reduced; /* the counters within a piece */
    frit_axes at;      /* in terms of those, the counters of the whole reduction */
} frit_pieces;

typedef struct frit_split {
    int count; /* 0 if it is better left whole */
    frit_pieces kinds[2];
} frit_split;

/* `reduced` is in the order of the loops over `term`. A piece gets about `length` terms; a length
 * of 0 leaves the reduction whole. */
frit_split frit_split_reduction(frit_scheduler *scheduler, const frit_stage *result,
                                const frit_axes *reduced, frit_expr term, int64_t length);

/* Adds the reduction of the partial results, once the pieces have been added. */
void frit_add_partials(frit_scheduler *scheduler, const frit_split *split, frit_primitive combine,
                       frit_stage *result);

#endif
