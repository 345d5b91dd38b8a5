/* A method is a library's way of doing one offer, at its very sizes. cuBLASLt does products, and
 * cuDNN the rest. */
#ifndef FRIT_DEVICE_METHODS_H
#define FRIT_DEVICE_METHODS_H

#include "device/driver.h"
#include "device/vendor.h"
#include "target/offers.h"

enum { FRIT_OFFERED_ALIGNMENT = 16 }; /* of each tensor */

typedef struct frit_work {
    void *stream;
    void *addresses[FRIT_MAX_OFFERED];
    void *room; /* of FRIT_LIBRARY_ROOM bytes */
} frit_work;

/* Each function is called with the device's context current, and raises if the library refuses. */
typedef struct frit_provider {
    frit_vendor *vendor;
    void *(*open)(frit_arena *owner, frit_device *device);
    void *(*plan)(frit_arena *owner, frit_device *device, void *handle, const frit_offered *offer);
    void (*run)(frit_error *error, void *handle, void *plan, const frit_work *work);
} frit_provider;

extern const frit_provider frit_cublas, frit_cudnn;

/* Whether the library for such work is installed. It loads that. */
bool frit_has_provider(frit_offer_kind kind);

/* One caller's handles, which are opened as they are needed. */
typedef struct frit_workshop {
    frit_arena *arena;
    frit_device *device;
    void *handles[2];
} frit_workshop;

typedef struct frit_method frit_method;

/* It lasts as long as the workshop's arena, or as `owner`, whichever ends first. */
frit_method *frit_method_new(frit_arena *owner, frit_workshop *workshop, const frit_offered *offer);

/* Queues the work, or adds it to a recording if that is not NULL. */
void frit_method_run(frit_error *error, const frit_method *method, frit_work work, void *recording);

#endif
