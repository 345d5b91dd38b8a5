#include "device/driver.h"

typedef struct holding {
    frit_device *device;
    void *address;
} holding;

static void release(void *data) {
    const holding *held = data;
    held->device->driver->release(held->device, held->address);
}

void *frit_device_allocate(frit_arena *owner, frit_device *device, size_t bytes) {
    holding *held = FRIT_NEW(owner, holding, 1);
    *held = (holding){device,
                      device->driver->allocate(frit_arena_error(owner), device, bytes ? bytes : 1)};
    frit_arena_defer(owner, release, held);
    return held->address;
}

void frit_device_move(frit_error *error, frit_queue queue, frit_direction direction, void *to,
                      const void *from, size_t bytes) {
    const frit_driver *driver = queue.device->driver;
    if (!bytes || to == from) return;
    (direction == FRIT_UPLOAD     ? driver->upload
     : direction == FRIT_DOWNLOAD ? driver->download
                                  : driver->copy)(error, queue, to, from, bytes);
}

void frit_queue_set_stream(frit_error *error, frit_queue *queue, void *stream) {
    if (!queue || queue->device->driver != &frit_cuda_driver)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "only CUDA has streams");
    queue->stream = stream;
}
