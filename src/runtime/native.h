/* A graph as machine code: generated, compiled, loaded and prepared. */
#ifndef FRIT_RUNTIME_NATIVE_H
#define FRIT_RUNTIME_NATIVE_H

#include "eval/host.h"
#include "runtime/station.h"

typedef struct frit_prebuilt frit_prebuilt;

typedef struct frit_native {
    const frit_prebuilt *prebuilt; /* if not NULL, it has the code and the faults */
    const frit_gpu_code *gpu;      /* if not NULL, the code only launches its kernels */
    frit_counts counts;
    frit_measure_function *measure;
    frit_epoch_function *measure_epoch; /* NULL if no extent is read */
    frit_entry_function *run;
    void **constants;
    char *prepared;
    struct frit_fault_site *faults;
    int fault_count;
    struct frit_call_site *calls;
    bool calls_user; /* whose code may want the threads for itself */
} frit_native;

/* Keeps in `arena` only what running needs. The graph's weights must outlive the arena. `copy` is
 * a copy of the graph made with the same choices. */
frit_native *frit_native_create(frit_arena *arena, frit_graph *copy, const frit_graph *graph,
                                const frit_choices *choices);

/* Runs on the sizes, tensors and memory of the team's call, and raises any fault. */
void frit_native_run(const frit_native *native, frit_team *team, const frit_host *host,
                     frit_error *error);

#endif
