/* The limits of this machine, as generated code meets them. */
#ifndef FRIT_RUNTIME_MACHINE_H
#define FRIT_RUNTIME_MACHINE_H

#include "runtime/pipeline.h"

typedef struct frit_machine {
    double flops; /* of f32 in a second, by multiply-adds in registers */
    double bytes; /* read in a second, from memory beyond the caches */
} frit_machine;

/* Measures them on so many threads, for the chosen target. */
frit_machine frit_machine_measure(frit_arena *arena, const frit_choices *choices, int threads);

#endif
