/* One caller's state on a GPU: it serves the driver's launches, copies, fetches and offers. */
#ifndef FRIT_RUNTIME_STATION_H
#define FRIT_RUNTIME_STATION_H

#include "runtime/contest.h"
#include "runtime/gpu_code.h"
#include "runtime/recordings.h"
#include "runtime/threads.h"

typedef struct frit_station {
    struct frit_gpu_call hooks; /* first, so that call->gpu leads to the rest */
    frit_queue queue;
    frit_arena *arena;
    const frit_gpu_code *code;
    bool is_clear;     /* its status has no fault */
    frit_arena *visit; /* for the tensors of the last call to the host */
    frit_contests contests;
    frit_recordings recordings;
    void *unfinished; /* a recording that takes the launches; or NULL */
    bool is_captured; /* this run goes into a recording of the caller's */
} frit_station;

/* Has the team's call run on the GPU, and its memory be there. All is kept in `arena`. */
frit_station *frit_station_new(frit_arena *arena, const frit_gpu_code *code, frit_team *team);

/* Like entry(&team->call). It returns once the work is queued, unless the code can fault. */
void frit_station_run(frit_team *team, frit_entry_function *entry, frit_counts counts);

/* For what generated code calls, through which no error may unwind. Calls body(data) unless the
 * call has a fault, and makes an error its fault. */
void frit_station_attempt(frit_call *call, void (*body)(void *data), void *data);

/* Whether no kernel has faulted so far, which it waits to know. Otherwise the call has the fault.
 */
bool frit_station_is_sound(frit_call *call);

static inline frit_station *frit_station_of(const frit_call *call) {
    return (frit_station *)call->gpu;
}

#endif
