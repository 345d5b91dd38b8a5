/* GPUs and their memory. A program that is compiled for "cuda" or "opencl" runs on the host's
 * memory like any other, which each run then copies. Tensors that stay on the device are bound with
 * the functions here:
 *
 *     frit_gpu *gpu = frit_gpu_open("cuda");
 *     void *x = frit_gpu_allocate(gpu, sizeof numbers);
 *     frit_gpu_upload(gpu, x, numbers, sizeof numbers);
 *     frit_set_device_input(context, "x", FRIT_F32, 1, (int64_t[]){1000}, NULL, x);
 *
 * An address in a device's memory may be added to, and must never be followed. For CUDA it is a
 * CUdeviceptr of the device's primary context, so any library's memory will do.
 *
 * Work on a device is queued, and is done in order. Unless a stream is set, all of frit's work on
 * one device shares one queue, which for CUDA is the default stream. */
#ifndef FRIT_GPU_H
#define FRIT_GPU_H

#include "frit/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct frit_gpu frit_gpu; /* one caller's handle on a device, with its last error */

/* `name` is "cuda" or "opencl", or "cuda:1" for a second device. It returns NULL only if there is
 * no memory; ask frit_gpu_status() how it went. That error sticks, and others do not. */
FRIT_API frit_gpu *frit_gpu_open(const char *name);
FRIT_API void frit_gpu_free(frit_gpu *gpu);
FRIT_API frit_status frit_gpu_status(const frit_gpu *gpu);
FRIT_API const char *frit_gpu_error(const frit_gpu *gpu);
FRIT_API const char *frit_gpu_model(const frit_gpu *gpu); /* in the maker's words; or "" */

/* NULL if it fails. The memory is the caller's to release, through any handle on the same device.
 */
FRIT_API void *frit_gpu_allocate(frit_gpu *gpu, size_t bytes);
FRIT_API void frit_gpu_release(frit_gpu *gpu, void *address);

/* Each of these waits for the work that is queued before it. */
FRIT_API frit_status frit_gpu_upload(frit_gpu *gpu, void *address, const void *from, size_t bytes);
FRIT_API frit_status frit_gpu_download(frit_gpu *gpu, void *to, const void *address, size_t bytes);
FRIT_API frit_status frit_gpu_wait(frit_gpu *gpu);

/* Queues a copy between two places in the device's memory, which must not overlap in part. */
FRIT_API frit_status frit_gpu_copy(frit_gpu *gpu, void *to, const void *from, size_t bytes);

/* Queues later work on the caller's CUstream, or on the default one if that is NULL. Before a
 * context changes streams, its work on the old one must be done. A stream must last until the
 * context is freed or has another, since whoever shares its weights may wait for it. */
FRIT_API frit_status frit_gpu_set_stream(frit_gpu *gpu, void *stream);
FRIT_API frit_status frit_context_set_stream(frit_context *context, void *stream);

/* As frit_set_writable_input() and frit_set_output(), for memory of the program's device. It must
 * be dense and row-major, unless it is a cache that grows in place. frit_output_data() gives the
 * address of such an output.
 *
 * A run that has only such tensors returns once its work is queued, unless the program can fault,
 * calls the host, or has a branch, a loop or an extent that depends on data; or the workspace must
 * grow; or a weight has changed on the host or on another device; or work on another stream uses a
 * weight that one of the two writes. */
FRIT_API frit_status frit_set_device_input(frit_context *context, const char *name,
                                           frit_dtype dtype, int rank, const int64_t *shape,
                                           const int64_t *strides, void *address);
FRIT_API frit_status frit_set_device_output(frit_context *context, const char *name,
                                            frit_dtype dtype, int rank, const int64_t *shape,
                                            const int64_t *strides, void *address);

#ifdef __cplusplus
}
#endif

#endif
