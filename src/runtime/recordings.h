/* The latest kinds of run on a GPU, by all that their launches depend on. One that comes a second
 * time is recorded, and replayed from then on. Several are kept, since a caller whose allocator
 * takes turns with a few addresses never repeats the run just before. */
#ifndef FRIT_RUNTIME_RECORDINGS_H
#define FRIT_RUNTIME_RECORDINGS_H

#include "device/driver.h"

enum { FRIT_KEPT_RUNS = 8 };

/* What a call has, of each of these. */
typedef struct frit_counts {
    int sizes, inputs, outputs;
} frit_counts;

typedef struct frit_known_run {
    int64_t *signature;
    int64_t times, last_time; /* that it has come, and when */
    frit_arena *arena;        /* of its recording */
    void *recording;          /* or NULL */
} frit_known_run;

typedef struct frit_recordings {
    frit_known_run runs[FRIT_KEPT_RUNS];
    int64_t *signature; /* of the current run */
    int64_t time;
} frit_recordings;

/* Counts this run. A new kind takes the place of the one that has been away the longest. */
frit_known_run *frit_recordings_note(frit_recordings *all, frit_arena *arena, const frit_call *call,
                                     frit_counts counts);

void frit_recordings_forget(frit_recordings *all);

#endif
