/* Where a program runs. */
#ifndef FRIT_RUNTIME_PLACE_H
#define FRIT_RUNTIME_PLACE_H

#include "device/driver.h"

/* All zeros is the CPU. */
typedef struct frit_place {
    bool is_reference;         /* the evaluator */
    const frit_driver *driver; /* of a GPU */
    int number;                /* among that driver's */
} frit_place;

/* "cpu", "reference", "cuda", "opencl"; or one of the last two and a number, as in "cuda:1". */
frit_place frit_place_named(frit_arena *arena, const char *name);

#endif
