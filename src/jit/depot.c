#include "jit/depot.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "runtime/memory.h"

enum { FINEST_STEP = 64, LARGEST_RELAY = 1 << 24 }; /* bytes */

/* ---- Lots ---- */

static size_t bytes_of(int size_class) {
    size_t steps = FRIT_SIZES_PER_DOUBLING + size_class % FRIT_SIZES_PER_DOUBLING;
    return steps * FINEST_STEP << size_class / FRIT_SIZES_PER_DOUBLING;
}

static int class_of(frit_error *error, size_t bytes) {
    if (bytes > bytes_of(FRIT_LOT_SIZES - 1))
        frit_raise(error, FRIT_ERROR_MEMORY, "the device has too little memory for %zu bytes",
                   bytes);
    int size_class = 0;
    while (bytes_of(size_class + FRIT_SIZES_PER_DOUBLING - 1) < bytes)
        size_class += FRIT_SIZES_PER_DOUBLING;
    while (bytes_of(size_class) < bytes) size_class++;
    return size_class;
}

static bool clear(frit_depot *depot) {
    bool any = false;
    for (int i = 0; i < FRIT_LOT_SIZES; i++) {
        for (frit_lot *lot; (lot = depot->idle[i]); any = true) {
            depot->idle[i] = lot->next;
            depot->queue.device->driver->release(depot->queue.device, lot->address);
            free(lot);
        }
    }
    return any;
}

void frit_depots_clear(frit_depots *depots) {
    for (frit_depot *depot = depots->first; depot; depot = depot->next) clear(depot);
}

typedef struct order {
    frit_error *error;
    frit_device *device;
    frit_lot *lot;
} order;

static void allocate(void *data) {
    const order *asked = data;
    asked->lot->address = asked->device->driver->allocate(asked->error, asked->device,
                                                          bytes_of(asked->lot->size_class));
}

frit_lot *frit_depot_take(frit_error *error, frit_depot *depot, size_t bytes) {
    int size_class = class_of(error, bytes);
    frit_lot *lot = depot->idle[size_class];
    if (lot) {
        depot->idle[size_class] = lot->next;
        return lot;
    }
    lot = malloc(sizeof *lot);
    if (!lot) frit_raise(error, FRIT_ERROR_MEMORY, "out of memory");
    lot->size_class = size_class;
    order asked = {error, depot->queue.device, lot};
    if (frit_try(error, allocate, &asked) || (clear(depot) && frit_try(error, allocate, &asked)))
        return lot;
    free(lot);
    frit_raise_again(error);
}

void frit_depot_put_back(frit_depot *depot, frit_lot *lot) {
    lot->next = depot->idle[lot->size_class];
    depot->idle[lot->size_class] = lot;
}

/* ---- Devices ---- */

static void close_depot(void *depot) {
    clear(depot);
}

static frit_depot *find(const frit_depots *depots, const char *name) {
    frit_depot *depot = depots->first;
    while (depot && strcmp(depot->name, name) != 0) depot = depot->next;
    return depot;
}

static frit_depot *open_depot(frit_depots *depots, frit_place place, const char *name) {
    frit_device *device = place.driver->open(frit_arena_error(depots->arena), place.number);
    frit_depot *depot = FRIT_NEW(depots->arena, frit_depot, 1);
    depot->next = depots->first;
    depot->name = frit_format(depots->arena, "%s", name);
    depot->arena = depots->arena;
    depot->place = place;
    depot->queue.device = device;
    frit_arena_defer(depots->arena, close_depot, depot);
    return depots->first = depot;
}

frit_depot *frit_depot_named(frit_depots *depots, const char *name) {
    frit_depot *known = find(depots, name);
    if (known || strcmp(name, "cpu") == 0) return known;
    frit_arena *work = frit_arena_renew(&depots->work, depots->arena);
    frit_place place = frit_place_named(work, name);
    if (!place.driver)
        frit_raise(frit_arena_error(work), FRIT_ERROR_ARGUMENT,
                   "the device \"%s\" has no memory of its own; its tensors are on \"cpu\"", name);
    const char *kind = frit_format(work, "%.*s", (int)strcspn(name, ":"), name);
    const char *plain = place.number ? frit_format(work, "%s:%d", kind, place.number) : kind;
    known = find(depots, plain);
    return known ? known : open_depot(depots, place, plain);
}

/* ---- Transfers ---- */

static void relay(frit_depots *depots, frit_queue destination, char *to, frit_queue origin,
                  const char *from, size_t bytes) {
    frit_arena *work = frit_arena_renew(&depots->work, depots->arena);
    size_t most = bytes < LARGEST_RELAY ? bytes : LARGEST_RELAY;
    void *room = frit_allocate_data(work, most);
    for (size_t done = 0; done < bytes; done += most) {
        size_t piece = bytes - done < most ? bytes - done : most;
        frit_device_move(frit_arena_error(work), origin, FRIT_DOWNLOAD, room, from + done, piece);
        frit_device_move(frit_arena_error(work), destination, FRIT_UPLOAD, to + done, room, piece);
    }
    frit_arena_renew(&depots->work, depots->arena);
}

void frit_depots_move(frit_depots *depots, const frit_depot *destination, void *to,
                      const frit_depot *origin, const void *from, size_t bytes) {
    frit_error *error = frit_arena_error(depots->arena);
    if (!bytes) return;
    if (origin && destination && origin != destination) {
        relay(depots, destination->queue, to, origin->queue, from, bytes);
    } else if (origin) {
        frit_device_move(error, origin->queue, destination ? FRIT_WITHIN_DEVICE : FRIT_DOWNLOAD, to,
                         from, bytes);
    } else if (destination) {
        frit_device_move(error, destination->queue, FRIT_UPLOAD, to, from, bytes);
    } else {
        memcpy(to, from, bytes);
    }
}
