/* Where the time of a run goes. */
#ifndef FRIT_RUNTIME_PROFILE_H
#define FRIT_RUNTIME_PROFILE_H

#include "runtime/context.h"
#include "runtime/machine.h"
#include "runtime/stopwatch.h"
#include "schedule/account.h"

enum { FRIT_MAX_PROFILED_RUNS = 1000 };

/* The times are medians over the runs. */
typedef struct frit_timed_step {
    frit_account account;
    frit_lap lap;   /* in the run whose whole time was the median */
    double seconds; /* from its start to its end */
    double busy;    /* the mean of the seconds that the threads spent in it */
} frit_timed_step;

typedef struct frit_profile {
    const frit_program *program;
    const int64_t *sizes; /* of its symbols */
    const frit_target *target;
    const char *gpu;   /* its model; NULL for the cpu */
    int threads, runs; /* a GPU has no threads */
    frit_machine machine;
    double seconds; /* of a run, from its first step to its last */
    int count;
    frit_timed_step *steps;
} frit_profile;

/* Times `runs` runs on the context's inputs, or with 0 as many as fit in about a second. They are
 * made aside, so that none of the caller's memory changes. */
frit_profile frit_profile_measure(frit_arena *arena, frit_context *context, int runs);

/* Generates it again, by step. */
const frit_step_code *frit_code_of_steps(frit_arena *arena, const frit_program *program);

#endif
