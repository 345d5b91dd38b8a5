/* Doing once what depends only on frozen weights, without holding them twice. */
#ifndef FRIT_RUNTIME_PREPARE_H
#define FRIT_RUNTIME_PREPARE_H

#include "graph/weights.h"
#include "runtime/threads.h"

/* The constants of a plan, and what must be done to the weights around each step of preparing. */
typedef struct frit_preparation {
    void **constants; /* in the ABI's order */
    int step_count;
    struct frit_errands *errands; /* for each step */
    char *stage;                  /* where weights that cannot be read in place are put in turn */
} frit_preparation;

/* The constants are kept in `arena`, and all else in the plan's. */
frit_preparation frit_preparation_of(frit_arena *arena, const frit_plan *plan,
                                     const frit_weights *weights);

/* Like entry(&team->call), for frit_entry_prepare. */
void frit_preparation_run(const frit_preparation *preparation, frit_team *team,
                          frit_entry_function *entry);

#endif
