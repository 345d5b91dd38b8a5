/* What NVIDIA's libraries need of the driver. */
#ifndef FRIT_DEVICE_CUDA_H
#define FRIT_DEVICE_CUDA_H

#include "device/driver.h"

/* Calls body(data) with the device's context current. */
void frit_cuda_within(frit_error *error, frit_device *device, void (*body)(void *data), void *data);

/* A place for a handle. Unless that is NULL, it is destroyed with the arena, once the device is
 * idle. */
void **frit_cuda_slot(frit_arena *owner, frit_device *device, int (*destroy)(void *handle));

/* Adds to a recording all that body(data) puts on the stream in `*stream`, which this sets. */
void frit_cuda_capture(frit_error *error, void *recording, void **stream, void (*body)(void *data),
                       void *data);

#endif
