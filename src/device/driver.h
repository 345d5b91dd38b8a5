/* What frit asks of a GPU, whether CUDA or OpenCL serves it. Every function raises on the error
 * that it is given or on its arena's, with a message that names the call and the cause. Any thread
 * may make any call.
 *
 * An address in a device's memory is a pointer that the host may add to and compare, and must never
 * follow. */
#ifndef FRIT_DEVICE_DRIVER_H
#define FRIT_DEVICE_DRIVER_H

#include "backend/code.h"
#include "base/file.h"

typedef struct frit_driver frit_driver;

/* A driver's own record of a device starts with this. It lasts as long as the process. */
typedef struct frit_device {
    const frit_driver *driver;
    char model[256]; /* in the maker's words */
    bool has_f64;
} frit_device;

/* Work that is put on a queue is done in order. */
typedef struct frit_queue {
    frit_device *device;
    void *stream; /* a CUstream; NULL for the device's own */
} frit_queue;

struct frit_driver {
    const frit_target *target;

    /* Loads the driver's library if need be. The same number gives the same device. */
    frit_device *(*open)(frit_error *error, int number);

    /* Memory is aligned to at least 64 bytes. It may be released while queued work still uses it.
     */
    void *(*allocate)(frit_error *error, frit_device *device, size_t bytes);
    void (*release)(frit_device *device, void *address);

    /* Whether so many bytes are the device's. It is NULL if the driver cannot tell. */
    bool (*holds)(frit_device *device, const void *address, size_t bytes);

    /* No count of bytes is 0. The first three return once they, and all earlier work, are done. */
    void (*wait)(frit_error *error, frit_queue queue);
    void (*upload)(frit_error *error, frit_queue queue, void *to, const void *from, size_t bytes);
    void (*download)(frit_error *error, frit_queue queue, void *to, const void *from, size_t bytes);
    void (*copy)(frit_error *error, frit_queue queue, void *to, const void *from, size_t bytes);

    /* A binary for `load`, and a text that changes whenever the binary would. Both are NULL for a
     * driver that loads source, and has a cache of its own. */
    frit_bytes (*build)(frit_arena *arena, frit_device *device, const char *source);
    const char *(*builder)(frit_arena *arena, frit_device *device);

    /* Gives the handles of kernel_0 and those after it, which last as long as the arena. */
    void **(*load)(frit_arena *owner, frit_device *device, frit_bytes code, int kernels);
    void (*launch)(frit_error *error, frit_queue queue, void *kernel,
                   const frit_dispatch *dispatch);

    /* A mark is the moment when a queue has done all before it, and lasts as long as the arena.
     * `between` waits for the later one, and gives seconds. Making a mark may wait too. */
    void *(*mark)(frit_arena *owner, frit_queue queue);
    double (*between)(frit_error *error, frit_device *device, void *earlier, void *later);

    /* A recording is a chain of launches, which are made by each replay. None is added after the
     * first replay. These are NULL if the driver cannot record. */
    void *(*new_recording)(frit_arena *owner, frit_device *device);
    void (*record)(frit_error *error, void *recording, void *kernel, const frit_dispatch *dispatch);
    void (*replay)(frit_error *error, frit_queue queue, void *recording);

    /* Whether the stream's owner is making a recording of it, which allows no replay or wait. It is
     * called only for a queue that has a stream. */
    bool (*is_captured)(frit_error *error, frit_queue queue);
};

extern const frit_driver frit_cuda_driver, frit_opencl_driver;

/* ---- driver.c: the same for any driver, and for any number of bytes ---- */

void *frit_device_allocate(frit_arena *owner, frit_device *device, size_t bytes);

typedef enum frit_direction { FRIT_UPLOAD, FRIT_DOWNLOAD, FRIT_WITHIN_DEVICE } frit_direction;

void frit_device_move(frit_error *error, frit_queue queue, frit_direction direction, void *to,
                      const void *from, size_t bytes);

/* Raises unless the queue is on a device that has streams. */
void frit_queue_set_stream(frit_error *error, frit_queue *queue, void *stream);

#endif
