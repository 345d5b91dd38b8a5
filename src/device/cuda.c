/* CUDA's driver API, in the device's primary context, which is also that of CUDA's runtime and so
 * of PyTorch. Each call leaves the thread's current context as it was. */
#include "device/cuda_api.h"
#include "device/driver.h"
#include "device/nvrtc.h"
#include "device/vendor.h"

enum { MOST_PARAMETERS = 512 }; /* of 8 bytes, in the 4 KB that every version allows */

static struct { FRIT_CUDA_CALLS(FRIT_AS_POINTER) } api;

static frit_vendor vendor = {.what = "CUDA's driver",
                             .files = (const char *const[]){"libcuda.so.1", NULL},
                             .names = (const char *const[]){FRIT_CUDA_CALLS(FRIT_AS_NAME) NULL},
                             .functions = &api};

typedef struct cuda_device {
    frit_device device;
    void *context;
    int architecture;
} cuda_device;

static cuda_device *own(frit_device *device) {
    return (cuda_device *)device;
}

static void check(frit_error *error, const char *call, int code) {
    if (!code) return;
    const char *reason;
    if (api.cuGetErrorString(code, &reason)) reason = "an unknown error";
    bool is_memory = code == FRIT_CUDA_ERROR_OUT_OF_MEMORY;
    frit_raise(error, is_memory ? FRIT_ERROR_MEMORY : FRIT_ERROR_DEVICE, "%s%s gives \"%s\" (%d)",
               is_memory ? "the device has too little memory: " : "", call, reason, code);
}

static int enter(frit_device *device) {
    return api.cuCtxPushCurrent_v2(own(device)->context);
}

static int leave(int code) {
    (void)api.cuCtxPopCurrent_v2(&(void *){NULL});
    return code;
}

static void check_entered(frit_error *error, frit_device *device) {
    check(error, "cuCtxPushCurrent", enter(device));
}

#define PLAIN_CALL(error, function, ...) check(error, #function, api.function(__VA_ARGS__))
#define CALL(error, device, function, ...)                                                         \
    (check_entered(error, device), check(error, #function, leave(api.function(__VA_ARGS__))))

/* ---- Devices ---- */

static cuda_device devices[FRIT_MAX_DEVICES];

static void *set_up(frit_error *error, int number) {
    cuda_device cuda = {.device = {.driver = &frit_cuda_driver, .has_f64 = true}};
    int count, handle, major, minor;
    PLAIN_CALL(error, cuInit, 0);
    PLAIN_CALL(error, cuDeviceGetCount, &count);
    frit_check_device_number(error, "CUDA", number, count);
    PLAIN_CALL(error, cuDeviceGet, &handle, number);
    PLAIN_CALL(error, cuDeviceGetName, cuda.device.model, sizeof cuda.device.model, handle);
    PLAIN_CALL(error, cuDeviceGetAttribute, &major,
               FRIT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle);
    PLAIN_CALL(error, cuDeviceGetAttribute, &minor,
               FRIT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
    PLAIN_CALL(error, cuDevicePrimaryCtxRetain, &cuda.context, handle);
    cuda.architecture = 10 * major + minor;
    devices[number] = cuda;
    return &devices[number];
}

static frit_device *open_device(frit_error *error, int number) {
    return frit_vendor_device(error, &vendor, number, set_up);
}

/* Queued work may still use what is given back, on any stream. */
static void give_back(frit_device *device, int (*destroy)(void *), void *handle) {
    if (!handle || enter(device)) return;
    (void)api.cuCtxSynchronize();
    (void)leave(destroy(handle));
}

typedef struct held_handle {
    frit_device *device;
    void *handle; /* NULL until it is made */
} held_handle;

static held_handle *hold(frit_arena *owner, frit_device *device, void (*let_go)(void *held)) {
    held_handle *held = FRIT_COPY(owner, held_handle, &(held_handle){.device = device}, 1);
    frit_arena_defer(owner, let_go, held);
    return held;
}

/* ---- Memory ---- */

static void *allocate(frit_error *error, frit_device *device, size_t bytes) {
    void *address;
    CALL(error, device, cuMemAlloc_v2, &address, bytes);
    return address;
}

static void release(frit_device *device, void *address) {
    give_back(device, api.cuMemFree_v2, address);
}

static void wait_for(frit_error *error, frit_queue queue) {
    CALL(error, queue.device, cuStreamSynchronize, queue.stream);
}

/* Memory that the caller has pinned would be read after the call returns, hence the wait. */
static void upload(frit_error *error, frit_queue queue, void *to, const void *from, size_t bytes) {
    CALL(error, queue.device, cuMemcpyHtoDAsync_v2, to, from, bytes, queue.stream);
    wait_for(error, queue);
}

static void download(frit_error *error, frit_queue queue, void *to, const void *from,
                     size_t bytes) {
    CALL(error, queue.device, cuMemcpyDtoHAsync_v2, to, from, bytes, queue.stream);
    wait_for(error, queue);
}

static void copy(frit_error *error, frit_queue queue, void *to, const void *from, size_t bytes) {
    CALL(error, queue.device, cuMemcpyDtoDAsync_v2, to, from, bytes, queue.stream);
}

/* ---- Kernels ---- */

static frit_bytes build(frit_arena *arena, frit_device *device, const char *source) {
    return frit_nvrtc_build(arena, own(device)->architecture, source);
}

static const char *builder(frit_arena *arena, frit_device *device) {
    return frit_nvrtc_identity(arena, own(device)->architecture);
}

static void unload(void *data) {
    const held_handle *loaded = data;
    give_back(loaded->device, api.cuModuleUnload, loaded->handle);
}

static void **load(frit_arena *owner, frit_device *device, frit_bytes cubin, int count) {
    frit_error *error = frit_arena_error(owner);
    held_handle *loaded = hold(owner, device, unload);
    CALL(error, device, cuModuleLoadData, &loaded->handle, cubin.data);
    void **kernels = FRIT_NEW(owner, void *, count);
    for (int i = 0; i < count; i++) {
        const char *name = frit_format(owner, "kernel_%d", i);
        CALL(error, device, cuModuleGetFunction, &kernels[i], loaded->handle, name);
    }
    return kernels;
}

static void list_parameters(frit_error *error, const frit_dispatch *dispatch, void **parameters) {
    int count = dispatch->address_count;
    if (count + dispatch->number_count > MOST_PARAMETERS)
        frit_raise(error, FRIT_ERROR_UNSUPPORTED,
                   "a kernel has %d tensors, which is too many for CUDA", count - 1);
    for (int i = 0; i < count; i++) parameters[i] = (void *)&dispatch->addresses[i];
    for (int i = 0; i < dispatch->number_count; i++)
        parameters[count + i] = (void *)&dispatch->numbers[i];
}

static void launch(frit_error *error, frit_queue queue, void *kernel,
                   const frit_dispatch *dispatch) {
    void *parameters[MOST_PARAMETERS];
    list_parameters(error, dispatch, parameters);
    CALL(error, queue.device, cuLaunchKernel, kernel, (unsigned)dispatch->groups, 1, 1,
         (unsigned)dispatch->threads, 1, 1, 0, queue.stream, parameters, NULL);
}

/* ---- Events ---- */

static void destroy_event(void *data) {
    const held_handle *event = data;
    if (event->handle && !enter(event->device)) (void)leave(api.cuEventDestroy_v2(event->handle));
}

static void *mark(frit_arena *owner, frit_queue queue) {
    held_handle *event = hold(owner, queue.device, destroy_event);
    CALL(frit_arena_error(owner), queue.device, cuEventCreate, &event->handle, 0);
    CALL(frit_arena_error(owner), queue.device, cuEventRecord, event->handle, queue.stream);
    return event->handle;
}

static double between(frit_error *error, frit_device *device, void *earlier, void *later) {
    float milliseconds;
    CALL(error, device, cuEventSynchronize, later);
    CALL(error, device, cuEventElapsedTime, &milliseconds, earlier, later);
    return milliseconds / 1e3;
}

/* ---- Graphs ---- */

/* It is built node by node. Capturing a stream would fail whenever another thread, of any library,
 * waited for the device. */
typedef struct chain {
    frit_device *device;
    void *graph, *last_node, *ready;
} chain;

/* A graph that is running is freed once it ends, so this need not wait. */
static void discard(void *recording) {
    const chain *tape = recording;
    if (!tape->graph || enter(tape->device)) return;
    if (tape->ready) (void)api.cuGraphExecDestroy(tape->ready);
    (void)leave(api.cuGraphDestroy(tape->graph));
}

static void *new_recording(frit_arena *owner, frit_device *device) {
    chain *fresh = FRIT_COPY(owner, chain, &(chain){.device = device}, 1);
    frit_arena_defer(owner, discard, fresh);
    CALL(frit_arena_error(owner), device, cuGraphCreate, &fresh->graph, 0);
    return fresh;
}

static void record(frit_error *error, void *recording, void *kernel,
                   const frit_dispatch *dispatch) {
    chain *tape = recording;
    void *parameters[MOST_PARAMETERS], *before = tape->last_node;
    list_parameters(error, dispatch, parameters);
    frit_kernel_node node = {.function = kernel,
                             .groups = {(unsigned)dispatch->groups, 1, 1},
                             .threads = {(unsigned)dispatch->threads, 1, 1},
                             .parameters = parameters};
    CALL(error, tape->device, cuGraphAddKernelNode_v2, &tape->last_node, tape->graph,
         before ? &before : NULL, before != NULL, &node);
}

static void replay(frit_error *error, frit_queue queue, void *recording) {
    chain *tape = recording;
    if (!tape->ready)
        CALL(error, queue.device, cuGraphInstantiateWithFlags, &tape->ready, tape->graph, 0);
    CALL(error, queue.device, cuGraphLaunch, tape->ready, queue.stream);
}

const frit_driver frit_cuda_driver = {
    .target = &frit_cuda_target,
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .wait = wait_for,
    .upload = upload,
    .download = download,
    .copy = copy,
    .build = build,
    .builder = builder,
    .load = load,
    .launch = launch,
    .mark = mark,
    .between = between,
    .new_recording = new_recording,
    .record = record,
    .replay = replay,
};
