/* CUDA's driver API, in the device's primary context, which is also that of CUDA's runtime and so
 * of PyTorch. Each call leaves the thread's current context as it was. */
#include "device/cuda.h"

#include "device/cuda_api.h"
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

void frit_cuda_within(frit_error *error, frit_device *device, void (*body)(void *data),
                      void *data) {
    check_entered(error, device);
    if (leave(!frit_try(error, body, data))) frit_raise_again(error);
}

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

typedef struct slot {
    frit_device *device;
    int (*destroy)(void *handle);
    void *handle;
} slot;

static void give_back_slot(void *data) {
    const slot *held = data;
    give_back(held->device, held->destroy, held->handle);
}

static void destroy_at_once(void *data) {
    const slot *held = data;
    if (held->handle && !enter(held->device)) (void)leave(held->destroy(held->handle));
}

static void **new_slot(frit_arena *owner, slot empty, void (*let_go)(void *held)) {
    slot *held = FRIT_COPY(owner, slot, &empty, 1);
    frit_arena_defer(owner, let_go, held);
    return &held->handle;
}

void **frit_cuda_slot(frit_arena *owner, frit_device *device, int (*destroy)(void *handle)) {
    return new_slot(owner, (slot){device, destroy, NULL}, give_back_slot);
}

/* For what the driver itself keeps until its work is done: events, streams and graphs. */
static void **prompt_slot(frit_arena *owner, frit_device *device, int (*destroy)(void *handle)) {
    return new_slot(owner, (slot){device, destroy, NULL}, destroy_at_once);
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

static void **load(frit_arena *owner, frit_device *device, frit_bytes cubin, int count) {
    frit_error *error = frit_arena_error(owner);
    void **module = frit_cuda_slot(owner, device, api.cuModuleUnload);
    CALL(error, device, cuModuleLoadData, module, cubin.data);
    void **kernels = FRIT_NEW(owner, void *, count);
    for (int i = 0; i < count; i++) {
        const char *name = frit_format(owner, "kernel_%d", i);
        CALL(error, device, cuModuleGetFunction, &kernels[i], *module, name);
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

static void *mark(frit_arena *owner, frit_queue queue) {
    void **event = prompt_slot(owner, queue.device, api.cuEventDestroy_v2);
    CALL(frit_arena_error(owner), queue.device, cuEventCreate, event, 0);
    CALL(frit_arena_error(owner), queue.device, cuEventRecord, *event, queue.stream);
    return *event;
}

static double between(frit_error *error, frit_device *device, void *earlier, void *later) {
    float milliseconds;
    CALL(error, device, cuEventSynchronize, later);
    CALL(error, device, cuEventElapsedTime, &milliseconds, earlier, later);
    return milliseconds / 1e3;
}

/* ---- Graphs ---- */

/* It is built node by node. Capturing a stream fails whenever another thread, of any library, waits
 * for the device, so that is done only for the calls of libraries, one at a time. */
typedef struct chain {
    frit_device *device;
    void **graph, **ready;
    void **stream; /* for capturing */
    void *last_node;
} chain;

static void *new_recording(frit_arena *owner, frit_device *device) {
    chain fresh = {device, prompt_slot(owner, device, api.cuGraphDestroy),
                   prompt_slot(owner, device, api.cuGraphExecDestroy),
                   prompt_slot(owner, device, api.cuStreamDestroy_v2), NULL};
    CALL(frit_arena_error(owner), device, cuGraphCreate, fresh.graph, 0);
    return FRIT_COPY(owner, chain, &fresh, 1);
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
    CALL(error, tape->device, cuGraphAddKernelNode_v2, &tape->last_node, *tape->graph,
         before ? &before : NULL, before != NULL, &node);
}

void frit_cuda_capture(frit_error *error, void *recording, void **stream, void (*body)(void *data),
                       void *data) {
    chain *tape = recording;
    void *captured = NULL, *before = tape->last_node;
    if (!*tape->stream)
        CALL(error, tape->device, cuStreamCreate, tape->stream, FRIT_CU_STREAM_NON_BLOCKING);
    *stream = *tape->stream;
    CALL(error, tape->device, cuStreamBeginCapture_v2, *stream,
         FRIT_CU_STREAM_CAPTURE_MODE_RELAXED);
    check_entered(error, tape->device);
    bool succeeded = frit_try(error, body, data);
    int code = api.cuStreamEndCapture(*stream, &captured);
    if (!code)
        code = api.cuGraphAddChildGraphNode(&tape->last_node, *tape->graph, before ? &before : NULL,
                                            before != NULL, captured);
    (void)leave(captured ? api.cuGraphDestroy(captured) : 0);
    if (!succeeded) frit_raise_again(error);
    check(error, "capturing a stream", code);
}

static void replay(frit_error *error, frit_queue queue, void *recording) {
    const chain *tape = recording;
    if (!*tape->ready)
        CALL(error, queue.device, cuGraphInstantiateWithFlags, tape->ready, *tape->graph, 0);
    CALL(error, queue.device, cuGraphLaunch, *tape->ready, queue.stream);
}

static bool is_captured(frit_error *error, frit_queue queue) {
    int status;
    CALL(error, queue.device, cuStreamIsCapturing, queue.stream, &status);
    return status != 0;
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
    .is_captured = is_captured,
};
