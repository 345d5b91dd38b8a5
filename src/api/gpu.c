/* A caller's handle on a GPU. */
#include "frit/gpu.h"

#include <stdlib.h>

#include "api/handles.h"

struct frit_gpu {
    frit_error error;
    frit_queue queue; /* it has no device if opening failed */
};

typedef struct request {
    frit_gpu *gpu;
    frit_direction direction;
    void *to;
    const void *from;
    size_t bytes;
} request;

static frit_status attempt(void (*body)(void *data), request *asked) {
    frit_gpu *gpu = asked->gpu;
    if (!gpu || !gpu->queue.device) return frit_gpu_status(gpu);
    frit_error_clear(&gpu->error);
    frit_try(&gpu->error, body, asked);
    return gpu->error.status;
}

typedef struct opening {
    frit_gpu *gpu;
    frit_arena *arena;
    const char *name;
} opening;

static void open_device(void *data) {
    const opening *asked = data;
    frit_place place = frit_place_named(asked->arena, asked->name);
    if (!place.driver)
        frit_raise(&asked->gpu->error, FRIT_ERROR_ARGUMENT, "\"%s\" is not a GPU", asked->name);
    asked->gpu->queue.device = place.driver->open(&asked->gpu->error, place.number);
}

frit_gpu *frit_gpu_open(const char *name) {
    frit_gpu *gpu = calloc(1, sizeof *gpu);
    frit_arena *arena = gpu ? frit_arena_new(&gpu->error) : NULL;
    if (!arena) {
        free(gpu);
        return NULL;
    }
    frit_try(&gpu->error, open_device, &(opening){gpu, arena, name});
    frit_arena_free(arena);
    return gpu;
}

void frit_gpu_free(frit_gpu *gpu) {
    free(gpu);
}

frit_status frit_gpu_status(const frit_gpu *gpu) {
    return gpu ? gpu->error.status : FRIT_ERROR_ARGUMENT;
}

const char *frit_gpu_error(const frit_gpu *gpu) {
    return gpu ? gpu->error.message : "the handle of the GPU is NULL";
}

const char *frit_gpu_model(const frit_gpu *gpu) {
    return gpu && gpu->queue.device ? gpu->queue.device->model : "";
}

static void allocate(void *data) {
    request *asked = data;
    frit_device *device = asked->gpu->queue.device;
    asked->to =
        device->driver->allocate(&asked->gpu->error, device, asked->bytes ? asked->bytes : 1);
}

void *frit_gpu_allocate(frit_gpu *gpu, size_t bytes) {
    request asked = {.gpu = gpu, .bytes = bytes};
    attempt(allocate, &asked);
    return asked.to;
}

void frit_gpu_release(frit_gpu *gpu, void *address) {
    if (gpu && gpu->queue.device && address)
        gpu->queue.device->driver->release(gpu->queue.device, address);
}

static void move(void *data) {
    const request *asked = data;
    frit_gpu *gpu = asked->gpu;
    if (asked->bytes) frit_require_given(&gpu->error, asked->to, "the destination");
    if (asked->bytes) frit_require_given(&gpu->error, asked->from, "the source");
    frit_device_move(&gpu->error, gpu->queue, asked->direction, asked->to, asked->from,
                     asked->bytes);
}

frit_status frit_gpu_upload(frit_gpu *gpu, void *address, const void *from, size_t bytes) {
    return attempt(move, &(request){gpu, FRIT_UPLOAD, address, from, bytes});
}

frit_status frit_gpu_download(frit_gpu *gpu, void *to, const void *address, size_t bytes) {
    return attempt(move, &(request){gpu, FRIT_DOWNLOAD, to, address, bytes});
}

frit_status frit_gpu_copy(frit_gpu *gpu, void *to, const void *from, size_t bytes) {
    return attempt(move, &(request){gpu, FRIT_WITHIN_DEVICE, to, from, bytes});
}

static void wait_for(void *data) {
    frit_gpu *gpu = ((const request *)data)->gpu;
    gpu->queue.device->driver->wait(&gpu->error, gpu->queue);
}

frit_status frit_gpu_wait(frit_gpu *gpu) {
    return attempt(wait_for, &(request){.gpu = gpu});
}

static void set_stream(void *data) {
    const request *asked = data;
    frit_queue_set_stream(&asked->gpu->error, &asked->gpu->queue, asked->to);
}

frit_status frit_gpu_set_stream(frit_gpu *gpu, void *stream) {
    return attempt(set_stream, &(request){.gpu = gpu, .to = stream});
}
