/* The parts of CUDA's driver API and of NVRTC that frit uses, under the names that their libraries
 * export. Every handle is a pointer, and so is an address on a device. */
#ifndef FRIT_DEVICE_CUDA_API_H
#define FRIT_DEVICE_CUDA_API_H

#include <stddef.h>

#include "device/constants.h"

/* CUDA_KERNEL_NODE_PARAMS_v2 */
typedef struct frit_kernel_node {
    void *function;
    unsigned groups[3], threads[3], shared_bytes;
    void **parameters, **extra;
    void *kernel, *context;
} frit_kernel_node;

#define FRIT_CUDA_CALLS(X)                                                                         \
    X(int, cuInit, (unsigned))                                                                     \
    X(int, cuGetErrorString, (int, const char **))                                                 \
    X(int, cuDeviceGetCount, (int *))                                                              \
    X(int, cuDeviceGet, (int *, int))                                                              \
    X(int, cuDeviceGetName, (char *, int, int))                                                    \
    X(int, cuDeviceGetAttribute, (int *, int, int))                                                \
    X(int, cuDevicePrimaryCtxRetain, (void **, int))                                               \
    X(int, cuCtxPushCurrent_v2, (void *))                                                          \
    X(int, cuCtxPopCurrent_v2, (void **))                                                          \
    X(int, cuCtxSynchronize, (void))                                                               \
    X(int, cuMemAlloc_v2, (void **, size_t))                                                       \
    X(int, cuMemFree_v2, (void *))                                                                 \
    X(int, cuMemcpyHtoDAsync_v2, (void *, const void *, size_t, void *))                           \
    X(int, cuMemcpyDtoHAsync_v2, (void *, const void *, size_t, void *))                           \
    X(int, cuMemcpyDtoDAsync_v2, (void *, const void *, size_t, void *))                           \
    X(int, cuStreamSynchronize, (void *))                                                          \
    X(int, cuStreamCreate, (void **, unsigned))                                                    \
    X(int, cuStreamDestroy_v2, (void *))                                                           \
    X(int, cuStreamBeginCapture_v2, (void *, int))                                                 \
    X(int, cuStreamIsCapturing, (void *, int *))                                                   \
    X(int, cuStreamEndCapture, (void *, void **))                                                  \
    X(int, cuEventCreate, (void **, unsigned))                                                     \
    X(int, cuEventRecord, (void *, void *))                                                        \
    X(int, cuEventSynchronize, (void *))                                                           \
    X(int, cuEventElapsedTime, (float *, void *, void *))                                          \
    X(int, cuEventDestroy_v2, (void *))                                                            \
    X(int, cuModuleLoadData, (void **, const void *))                                              \
    X(int, cuModuleUnload, (void *))                                                               \
    X(int, cuModuleGetFunction, (void **, void *, const char *))                                   \
    X(int, cuLaunchKernel,                                                                         \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,       \
       void **, void **))                                                                          \
    X(int, cuGraphCreate, (void **, unsigned))                                                     \
    X(int, cuGraphAddKernelNode_v2,                                                                \
      (void **, void *, void *const *, size_t, const frit_kernel_node *))                          \
    X(int, cuGraphAddChildGraphNode, (void **, void *, void *const *, size_t, void *))             \
    X(int, cuGraphInstantiateWithFlags, (void **, void *, unsigned long long))                     \
    X(int, cuGraphDestroy, (void *))                                                               \
    X(int, cuGraphLaunch, (void *, void *))                                                        \
    X(int, cuGraphExecDestroy, (void *))

#define FRIT_NVRTC_CALLS(X)                                                                        \
    X(int, nvrtcVersion, (int *, int *))                                                           \
    X(const char *, nvrtcGetErrorString, (int))                                                    \
    X(int, nvrtcCreateProgram,                                                                     \
      (void **, const char *, const char *, int, const char *const *, const char *const *))        \
    X(int, nvrtcDestroyProgram, (void **))                                                         \
    X(int, nvrtcCompileProgram, (void *, int, const char *const *))                                \
    X(int, nvrtcGetProgramLogSize, (void *, size_t *))                                             \
    X(int, nvrtcGetProgramLog, (void *, char *))                                                   \
    X(int, nvrtcGetCUBINSize, (void *, size_t *))                                                  \
    X(int, nvrtcGetCUBIN, (void *, char *))

#define FRIT_CUDA_CONSTANTS(X)                                                                     \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                           \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

enum { FRIT_CUDA_CONSTANTS(FRIT_AS_ENUMERATOR) };

#endif
