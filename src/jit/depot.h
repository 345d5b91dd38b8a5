/* A stream's memory on one GPU. Giving memory back to a driver waits for the device, so a piece (a
 * lot) that an array has done with is kept for the next one of its size. All of a stream's work on
 * a device is on one queue, so the next array's kernels come after the last one's. */
#ifndef FRIT_JIT_DEPOT_H
#define FRIT_JIT_DEPOT_H

#include "runtime/place.h"

enum { FRIT_SIZES_PER_DOUBLING = 8, FRIT_LOT_SIZES = 48 * FRIT_SIZES_PER_DOUBLING };

typedef struct frit_lot {
    struct frit_lot *next;
    void *address;
    int size_class;
} frit_lot;

typedef struct frit_depot {
    struct frit_depot *next;
    frit_arena *arena;
    const char *name; /* "cuda" for the first device, and then "cuda:1" */
    frit_place place;
    frit_queue queue;
    frit_context *scribe; /* of jit/numbers.h; NULL until it is needed */
    frit_lot *idle[FRIT_LOT_SIZES];
} frit_depot;

/* Start one as `frit_depots depots = {.arena = arena}`. */
typedef struct frit_depots {
    frit_arena *arena, *work;
    frit_depot *first;
} frit_depots;

/* Opens the device if need be. NULL stands for "cpu", here and below. */
frit_depot *frit_depot_named(frit_depots *depots, const char *name);

static inline const char *frit_depot_name(const frit_depot *depot) {
    return depot ? depot->name : "cpu";
}

frit_lot *frit_depot_take(frit_error *error, frit_depot *depot, size_t bytes);
void frit_depot_put_back(frit_depot *depot, frit_lot *lot);

/* Gives the idle lots back to their drivers. */
void frit_depots_clear(frit_depots *depots);

/* Copies bytes between any two places. It waits unless both are one GPU. */
void frit_depots_move(frit_depots *depots, const frit_depot *destination, void *to,
                      const frit_depot *origin, const void *from, size_t bytes);

#endif
