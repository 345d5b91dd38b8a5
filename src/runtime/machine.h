/* The limits of this machine, as generated code meets them. */
#ifndef FRIT_RUNTIME_MACHINE_H
#define FRIT_RUNTIME_MACHINE_H

#include "runtime/pipeline.h"

typedef struct frit_machine {
    double flops; /* of f32 in a second, by multiply-adds in registers; 0 for a GPU */
    double bytes; /* read in a second from memory beyond the caches; or a GPU's, read and written */
} frit_machine;

/* Measures them on so many threads, for the chosen target. */
frit_machine frit_machine_measure(frit_arena *arena, const frit_choices *choices, int threads);

/* Copies between two buffers on a GPU, which together are larger than its caches. */
typedef struct frit_copier {
    frit_queue queue;
    void *buffers[2];
    double seconds; /* of one copy, at best */
    frit_machine machine;
} frit_copier;

frit_copier frit_copier_measure(frit_arena *arena, frit_queue queue);
void frit_copier_queue(frit_error *error, const frit_copier *copier, int copies);

#endif
