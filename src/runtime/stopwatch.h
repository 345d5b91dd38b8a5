/* Timing the steps of a run. The stopwatch stands between generated code and its team, so the code
 * that is timed is the very code of any other run. */
#ifndef FRIT_RUNTIME_STOPWATCH_H
#define FRIT_RUNTIME_STOPWATCH_H

#include "runtime/threads.h"

typedef struct frit_interval {
    double begin, end; /* both 0 if it never began */
} frit_interval;

/* The intervals of a step that is taken again grow by as long as it takes. */
typedef struct frit_lap {
    frit_kernel_function *kernel; /* NULL for a call to the host */
    int64_t tasks, times;
    frit_interval whole;
    frit_interval *threads; /* from each one's first task to its last */
} frit_lap;

typedef struct frit_marks frit_marks;

typedef struct frit_stopwatch {
    frit_lap *laps;      /* one for each step, which the next run fills */
    int count;           /* of those */
    frit_interval whole; /* of the last run, from its first step to its last */
    struct frit_shift *shifts;
    frit_marks *marks; /* if not NULL, the steps are timed by these on a GPU, with no threads */
    const frit_step_code *code; /* there too, since a step may launch several kernels */
} frit_stopwatch;

/* For runs of `count` steps. */
frit_stopwatch frit_stopwatch_new(frit_arena *arena, int count, int threads);

/* Gives it fresh laps, so that the caller can keep the last ones. */
void frit_stopwatch_wind(frit_stopwatch *stopwatch, frit_arena *arena, int threads);

/* Counts an interval to a step of the current run. */
void frit_stopwatch_add(frit_stopwatch *stopwatch, frit_lap *lap, frit_interval whole);

/* Like entry(&team->call), but timed by the team's stopwatch. */
void frit_stopwatch_run(frit_team *team, frit_entry_function *entry);

#endif
