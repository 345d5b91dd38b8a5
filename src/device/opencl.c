/* OpenCL 1.2. It has buffers and no addresses, so each buffer is given a range of the host's
 * address space that nothing else can have, and an address is looked up when it is used. */
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "device/driver.h"
#include "device/opencl_api.h"
#include "device/vendor.h"

static struct { FRIT_OPENCL_CALLS(FRIT_AS_POINTER) } api;

static frit_vendor vendor = {.what = "OpenCL",
                             .files = (const char *const[]){"libOpenCL.so.1", NULL},
                             .names = (const char *const[]){FRIT_OPENCL_CALLS(FRIT_AS_NAME) NULL},
                             .functions = &api};

typedef struct opencl_device {
    frit_device device;
    void *id, *context, *queue;
    bool divides_exactly;
    size_t parameter_bytes;
    pthread_mutex_t lock; /* of the buffers, and of every kernel's arguments */
    void *buffers;        /* a tree of them */
} opencl_device;

static opencl_device *own(frit_device *device) {
    return (opencl_device *)device;
}

static void check(frit_error *error, const char *call, int code) {
    if (!code) return;
    const char *name = "an error";
#define X(id, value) name = code == (value) ? #id : name;
    FRIT_OPENCL_ERRORS(X)
#undef X
    bool is_memory = code == FRIT_CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                     code == FRIT_CL_OUT_OF_HOST_MEMORY || code == FRIT_CL_INVALID_BUFFER_SIZE;
    frit_raise(error, is_memory ? FRIT_ERROR_MEMORY : FRIT_ERROR_DEVICE, "%s%s gives %s (%d)",
               is_memory ? "the device has too little memory: " : "", call, name, code);
}

#define CALL(error, function, ...) check(error, #function, api.function(__VA_ARGS__))

/* ---- Devices ---- */

/* Those of every platform, GPUs first. A platform with none of a kind gives an error. */
static int list_devices(void **ids) {
    static const uint64_t kinds[] = {FRIT_CL_DEVICE_TYPE_GPU, FRIT_CL_DEVICE_TYPE_ACCELERATOR,
                                     FRIT_CL_DEVICE_TYPE_CPU};
    void *platforms[FRIT_MAX_DEVICES];
    uint32_t platform_count, count = 0, found;
    if (api.clGetPlatformIDs(FRIT_MAX_DEVICES, platforms, &platform_count)) return 0;
    for (int kind = 0; kind < FRIT_COUNT(kinds); kind++)
        for (uint32_t i = 0; i < platform_count && i < FRIT_MAX_DEVICES; i++)
            if (count < FRIT_MAX_DEVICES &&
                !api.clGetDeviceIDs(platforms[i], kinds[kind], FRIT_MAX_DEVICES - count,
                                    ids + count, &found))
                count += found;
    return (int)count;
}

static void describe(frit_error *error, opencl_device *cl) {
    uint64_t singles, doubles = 0;
    size_t threads;
    CALL(error, clGetDeviceInfo, cl->id, FRIT_CL_DEVICE_NAME, sizeof cl->device.model,
         cl->device.model, NULL);
    CALL(error, clGetDeviceInfo, cl->id, FRIT_CL_DEVICE_SINGLE_FP_CONFIG, sizeof singles, &singles,
         NULL);
    CALL(error, clGetDeviceInfo, cl->id, FRIT_CL_DEVICE_DOUBLE_FP_CONFIG, sizeof doubles, &doubles,
         NULL);
    CALL(error, clGetDeviceInfo, cl->id, FRIT_CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof threads,
         &threads, NULL);
    CALL(error, clGetDeviceInfo, cl->id, FRIT_CL_DEVICE_MAX_PARAMETER_SIZE,
         sizeof cl->parameter_bytes, &cl->parameter_bytes, NULL);
    if (threads < FRIT_GROUP)
        frit_raise(error, FRIT_ERROR_DEVICE,
                   "%s has work groups of only %zu threads, and frit needs %d", cl->device.model,
                   threads, FRIT_GROUP);
    cl->divides_exactly = singles & FRIT_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    cl->device.has_f64 = doubles != 0;
}

static opencl_device devices[FRIT_MAX_DEVICES];

static void *set_up(frit_error *error, int number) {
    void *ids[FRIT_MAX_DEVICES], *platform;
    frit_check_device_number(error, "OpenCL", number, list_devices(ids));
    opencl_device cl = {.device.driver = &frit_opencl_driver, .id = ids[number]};
    describe(error, &cl);
    CALL(error, clGetDeviceInfo, cl.id, FRIT_CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    int code;
    cl.context = api.clCreateContext((intptr_t[]){FRIT_CL_CONTEXT_PLATFORM, (intptr_t)platform, 0},
                                     1, &cl.id, NULL, NULL, &code);
    check(error, "clCreateContext", code);
    cl.queue = api.clCreateCommandQueue(cl.context, cl.id, 0, &code);
    check(error, "clCreateCommandQueue", code);
    devices[number] = cl;
    pthread_mutex_init(&devices[number].lock, NULL);
    return &devices[number];
}

static frit_device *open_device(frit_error *error, int number) {
    return frit_vendor_device(error, &vendor, number, set_up);
}

/* ---- Memory ---- */

typedef struct buffer {
    char *address;
    size_t bytes;
    void *object;
} buffer;

/* The end of a buffer counts as in it, since an empty tensor may lie there. */
static int compare_buffers(const void *left, const void *right) {
    const buffer *a = left, *b = right;
    uintptr_t first = (uintptr_t)a->address, second = (uintptr_t)b->address;
    return first + a->bytes < second ? -1 : second + b->bytes < first;
}

/* The caller holds the lock. */
static buffer *find_buffer(opencl_device *cl, const void *address) {
    buffer **found = tfind(&(buffer){.address = (char *)address}, &cl->buffers, compare_buffers);
    return found ? *found : NULL;
}

static void discard(buffer *own) {
    if (own->address != MAP_FAILED) (void)munmap(own->address, own->bytes + 1);
    (void)api.clReleaseMemObject(own->object);
}

static void *allocate(frit_error *error, frit_device *device, size_t bytes) {
    opencl_device *cl = own(device);
    int code;
    buffer fresh = {
        .bytes = bytes,
        .object = api.clCreateBuffer(cl->context, FRIT_CL_MEM_READ_WRITE, bytes, NULL, &code)};
    check(error, "clCreateBuffer", code);
    fresh.address = mmap(NULL, bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    buffer *kept = fresh.address != MAP_FAILED ? malloc(sizeof *kept) : NULL;
    if (kept) *kept = fresh;
    pthread_mutex_lock(&cl->lock);
    bool is_kept = kept && tsearch(kept, &cl->buffers, compare_buffers);
    pthread_mutex_unlock(&cl->lock);
    if (is_kept) return fresh.address;
    discard(&fresh);
    free(kept);
    frit_raise(error, FRIT_ERROR_MEMORY, "out of memory");
}

static void release(frit_device *device, void *address) {
    opencl_device *cl = own(device);
    pthread_mutex_lock(&cl->lock);
    buffer *found = find_buffer(cl, address);
    if (found) (void)tdelete(found, &cl->buffers, compare_buffers);
    pthread_mutex_unlock(&cl->lock);
    if (found) discard(found);
    free(found);
}

static bool holds(frit_device *device, const void *address, size_t bytes) {
    pthread_mutex_lock(&own(device)->lock);
    const buffer *found = find_buffer(own(device), address);
    bool fits = found && bytes <= found->bytes - (size_t)((const char *)address - found->address);
    pthread_mutex_unlock(&own(device)->lock);
    return fits;
}

typedef struct place {
    void *object; /* NULL if the address is in no buffer */
    size_t offset;
} place;

static place place_of(opencl_device *cl, const void *address) {
    const buffer *found = find_buffer(cl, address);
    return found ? (place){found->object, (size_t)((const char *)address - found->address)}
                 : (place){0};
}

static place look_up(frit_error *error, frit_queue queue, const void *address) {
    opencl_device *cl = own(queue.device);
    pthread_mutex_lock(&cl->lock);
    place found = place_of(cl, address);
    pthread_mutex_unlock(&cl->lock);
    if (!found.object)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the address is not in the device's memory");
    return found;
}

static void wait_for(frit_error *error, frit_queue queue) {
    CALL(error, clFinish, own(queue.device)->queue);
}

static void upload(frit_error *error, frit_queue queue, void *to, const void *from, size_t bytes) {
    place target = look_up(error, queue, to);
    CALL(error, clEnqueueWriteBuffer, own(queue.device)->queue, target.object, true, target.offset,
         bytes, from, 0, NULL, NULL);
}

static void download(frit_error *error, frit_queue queue, void *to, const void *from,
                     size_t bytes) {
    place source = look_up(error, queue, from);
    CALL(error, clEnqueueReadBuffer, own(queue.device)->queue, source.object, true, source.offset,
         bytes, to, 0, NULL, NULL);
}

static void copy(frit_error *error, frit_queue queue, void *to, const void *from, size_t bytes) {
    place source = look_up(error, queue, from), target = look_up(error, queue, to);
    CALL(error, clEnqueueCopyBuffer, own(queue.device)->queue, source.object, target.object,
         source.offset, target.offset, bytes, 0, NULL, NULL);
}

/* ---- Kernels ---- */

static void release_program(void *program) {
    (void)api.clReleaseProgram(program);
}

static void release_kernel(void *kernel) {
    (void)api.clReleaseKernel(kernel);
}

static _Noreturn void report_log(frit_arena *arena, const opencl_device *cl, void *program) {
    frit_error *error = frit_arena_error(arena);
    size_t length;
    CALL(error, clGetProgramBuildInfo, program, cl->id, FRIT_CL_PROGRAM_BUILD_LOG, 0, NULL,
         &length);
    char *log = FRIT_NEW(arena, char, length + 1);
    CALL(error, clGetProgramBuildInfo, program, cl->id, FRIT_CL_PROGRAM_BUILD_LOG, length, log,
         NULL);
    frit_raise(error, FRIT_ERROR_COMPILER, "OpenCL's compiler failed:\n%s", log);
}

static void **load(frit_arena *owner, frit_device *device, frit_bytes source, int count) {
    const opencl_device *cl = own(device);
    frit_error *error = frit_arena_error(owner);
    int code;
    void *program =
        api.clCreateProgramWithSource(cl->context, 1, &source.data, &source.length, &code);
    check(error, "clCreateProgramWithSource", code);
    frit_arena_defer(owner, release_program, program);
    const char *options = cl->divides_exactly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    code = api.clBuildProgram(program, 1, &cl->id, options, NULL, NULL);
    if (code == FRIT_CL_BUILD_PROGRAM_FAILURE) report_log(owner, cl, program);
    check(error, "clBuildProgram", code);
    void **kernels = FRIT_NEW(owner, void *, count);
    for (int i = 0; i < count; i++) {
        kernels[i] = api.clCreateKernel(program, frit_format(owner, "kernel_%d", i), &code);
        check(error, "clCreateKernel", code);
        frit_arena_defer(owner, release_kernel, kernels[i]);
    }
    return kernels;
}

/* An offset is a long, and so has the bytes of a size_t. */
static int set_arguments(opencl_device *cl, void *kernel, const frit_dispatch *dispatch) {
    uint32_t next = 0;
    int code = 0;
    for (int i = 0; i < dispatch->address_count && !code; i++) {
        place where = place_of(cl, dispatch->addresses[i]);
        code = api.clSetKernelArg(kernel, next++, sizeof where.object, &where.object);
        if (!code) code = api.clSetKernelArg(kernel, next++, sizeof where.offset, &where.offset);
    }
    for (int i = 0; i < dispatch->number_count && !code; i++)
        code = api.clSetKernelArg(kernel, next++, sizeof(int64_t), &dispatch->numbers[i]);
    return code;
}

static void launch(frit_error *error, frit_queue queue, void *kernel,
                   const frit_dispatch *dispatch) {
    opencl_device *cl = own(queue.device);
    size_t group = (size_t)dispatch->threads, all = group * (size_t)dispatch->groups;
    if ((2 * dispatch->address_count + dispatch->number_count) * sizeof(int64_t) >
        cl->parameter_bytes)
        frit_raise(error, FRIT_ERROR_UNSUPPORTED,
                   "a kernel has %d tensors, which is too many for %s", dispatch->address_count - 1,
                   cl->device.model);
    pthread_mutex_lock(&cl->lock);
    int unset = set_arguments(cl, kernel, dispatch);
    int code =
        unset ? 0
              : api.clEnqueueNDRangeKernel(cl->queue, kernel, 1, NULL, &all, &group, 0, NULL, NULL);
    pthread_mutex_unlock(&cl->lock);
    check(error, "clSetKernelArg", unset);
    check(error, "clEnqueueNDRangeKernel", code);
    CALL(error, clFlush, cl->queue); /* or it might not start until something waits */
}

/* ---- Marks, on the host's clock: the device's would slow the queue for all its users ---- */

static void *mark(frit_arena *owner, frit_queue queue) {
    double *now = FRIT_NEW(owner, double, 1);
    wait_for(frit_arena_error(owner), queue);
    *now = frit_seconds();
    return now;
}

static double between(frit_error *error, frit_device *device, void *earlier, void *later) {
    (void)error, (void)device;
    return *(const double *)later - *(const double *)earlier;
}

const frit_driver frit_opencl_driver = {
    .target = &frit_opencl_target,
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .holds = holds,
    .wait = wait_for,
    .upload = upload,
    .download = download,
    .copy = copy,
    .load = load,
    .launch = launch,
    .mark = mark,
    .between = between,
};
