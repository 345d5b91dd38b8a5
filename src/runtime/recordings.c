#include "runtime/recordings.h"

#include <string.h>

static int length_of(frit_counts counts) {
    return counts.sizes + FRIT_MAX_CAPACITIES + counts.inputs + counts.outputs + 2;
}

static void sign(int64_t *next, const frit_call *call, frit_counts counts) {
    for (int i = 0; i < counts.sizes; i++) *next++ = call->sizes[i];
    for (int i = 0; i < FRIT_MAX_CAPACITIES; i++) *next++ = call->capacities[i];
    for (int i = 0; i < counts.inputs; i++) *next++ = (intptr_t)call->inputs[i];
    for (int i = 0; i < counts.outputs; i++) *next++ = (intptr_t)call->outputs[i];
    *next++ = (intptr_t)call->workspace;
    *next = (intptr_t)call->scratch;
}

static void forget(frit_known_run *run) {
    frit_arena_free(run->arena);
    *run = (frit_known_run){.signature = run->signature};
}

static frit_known_run *place_for(frit_recordings *all, size_t bytes) {
    frit_known_run *oldest = all->runs;
    for (frit_known_run *run = all->runs; run < all->runs + FRIT_KEPT_RUNS; run++) {
        if (memcmp(run->signature, all->signature, bytes) == 0) return run;
        if (run->last_time < oldest->last_time) oldest = run;
    }
    forget(oldest);
    memcpy(oldest->signature, all->signature, bytes);
    return oldest;
}

frit_known_run *frit_recordings_note(frit_recordings *all, frit_arena *arena, const frit_call *call,
                                     frit_counts counts) {
    size_t length = (size_t)length_of(counts);
    if (!all->signature) {
        all->signature = FRIT_NEW(arena, int64_t, (FRIT_KEPT_RUNS + 1) * length);
        for (int i = 0; i < FRIT_KEPT_RUNS; i++)
            all->runs[i].signature = all->signature + (i + 1) * length;
    }
    sign(all->signature, call, counts);
    frit_known_run *run = place_for(all, length * sizeof(int64_t));
    run->times++;
    run->last_time = ++all->time;
    return run;
}

void frit_recordings_forget(frit_recordings *all) {
    for (int i = 0; i < FRIT_KEPT_RUNS; i++) forget(&all->runs[i]);
}
