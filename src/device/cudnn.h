/* cuDNN's descriptors, from which cudnn_graphs.c says what is to be done and cudnn.c finds how. */
#ifndef FRIT_DEVICE_CUDNN_H
#define FRIT_DEVICE_CUDNN_H

#include "device/cudnn_api.h"
#include "device/methods.h"

typedef struct frit_setting {
    int attribute, type;
    int64_t count; /* one with none is left out */
    const void *values;
} frit_setting;

/* FRIT_ONE(TENSOR_UNIQUE_ID, INT64, int64_t, 7) */
#define FRIT_MANY(attribute, type, count, values)                                                  \
    { FRIT_CUDNN_ATTR_##attribute, FRIT_CUDNN_TYPE_##type, count, values }
#define FRIT_ONE(attribute, type, c_type, value) FRIT_MANY(attribute, type, 1, &(c_type){value})
#define FRIT_PART(attribute, descriptor)                                                           \
    FRIT_MANY(attribute, BACKEND_DESCRIPTOR, (descriptor) != NULL, &(void *){descriptor})

/* A finished descriptor, which lasts as long as the arena. */
void *frit_describe(frit_arena *owner, int kind, int count, const frit_setting *settings);

#define FRIT_SETTINGS(...)                                                                         \
    FRIT_COUNT(((frit_setting[]){__VA_ARGS__})), ((frit_setting[]){__VA_ARGS__})
#define FRIT_DESCRIBE(owner, kind, ...)                                                            \
    frit_describe(owner, FRIT_CUDNN_BACKEND_##kind##_DESCRIPTOR, FRIT_SETTINGS(__VA_ARGS__))

typedef FRIT_LIST(void *) frit_operations;

/* The offer's tensors are numbered from 1. Attention's scale is the next, a float on the host. */
frit_operations frit_cudnn_operations(frit_arena *owner, const frit_offered *offer);

#endif
