/* In the place of CUDA's driver: one device, which runs the libraries of emulated_nvrtc.cpp. Work
 * waits on its stream until that is synchronized, so that a missing wait shows. A real cubin is
 * taken if it is for this device, but its kernels do nothing. */
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
    NOT_READY = 600,
    LAUNCH_FAILED = 719,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901
};

/* What tests read and set. */
extern "C" {
int emulated_architecture = atoi(getenv("EMULATED_ARCHITECTURE") ?: "90");
int emulated_launches_fail, emulated_most_allocations = INT_MAX;
int emulated_launches, emulated_replays, emulated_transfers, emulated_waits, emulated_allocations;
int emulated_kernel_delay, emulated_library_delay; /* seconds that each adds to the clock */
int emulated_captures_fail, emulated_libraries_decline, emulated_library_calls;
void *emulated_last_stream;
}

namespace {

using graph = std::vector<std::function<void()>>;

struct entry {
    int count;
    void (*run)(unsigned groups, unsigned threads, const long *values);
};

struct moment {
    void *stream;
    std::chrono::steady_clock::time_point time; /* 0 until the stream reaches it */
};

using event = std::shared_ptr<moment>;

std::recursive_mutex lock;
std::map<void *, graph> queued, captured;
std::chrono::seconds delay;
thread_local int depth; /* of the stack of contexts */

char *flipped(const void *address) {
    return (char *)((long)address ^ 1L << 62);
}

void drain(void *stream) {
    for (auto &work : std::exchange(queued[stream], {})) work();
}

graph &work_of(void *stream) {
    return captured.count(stream) ? captured[stream] : queued[emulated_last_stream = stream];
}

int enqueue(void *stream, std::function<void()> work) {
    work_of(stream).push_back(work);
    return 0;
}

int transfer(void *stream, void *to, const void *from, size_t bytes) {
    emulated_transfers++;
    return enqueue(stream, [=] { memcpy(to, from, bytes); });
}

struct launch {
    const entry *kernel;
    unsigned groups[3], threads[3], shared;
    void **parameters, **extra;
};

int add(graph &work, launch given) {
    unsigned groups = given.groups[0], threads = given.threads[0];
    unsigned others = given.groups[1] * given.groups[2] * given.threads[1] * given.threads[2];
    if (!groups || groups >> 31 || !threads || threads > 1024 || others != 1 || given.extra)
        return INVALID_VALUE;
    if (emulated_launches_fail) return LAUNCH_FAILED;
    std::vector<long> values;
    for (int i = 0; i < given.kernel->count; i++) values.push_back(*(long *)given.parameters[i]);
    emulated_launches++;
    work.push_back([=] {
        given.kernel->run(groups, threads, values.data());
        delay += std::chrono::seconds(emulated_kernel_delay);
    });
    return 0;
}

/* A node is its number, from 1, and must follow the one before it. */
bool follows(size_t *node, const graph &made, const size_t *before, size_t count) {
    bool is_next = made.empty() ? count == 0 : count == 1 && *before == made.size();
    *node = made.size() + 1;
    return is_next;
}

} // namespace

#define IN_CONTEXT                                                                                 \
    std::lock_guard held(lock);                                                                    \
    if (depth != 1) return INVALID_CONTEXT

extern "C" {

/* For the stand-ins of the libraries. */
int emulated_library_work(void *stream, const std::function<void()> &work) {
    IN_CONTEXT;
    return enqueue(stream, [=] {
        work();
        emulated_library_calls++;
        delay += std::chrono::seconds(emulated_library_delay);
    });
}

/* For calls whose work does not matter. */
int emulated_success() {
    return 0;
}

int emulated_handle(void **made) {
    *made = &lock;
    return 0;
}

int cuInit(unsigned flags) {
    return flags ? INVALID_VALUE : 0;
}

/* NVRTC asks for the driver's cache with this. */
int cuGetExportTable(const void **, const void *) {
    return NOT_FOUND;
}

int cuGetErrorString(int code, const char **text) {
    *text = code == LAUNCH_FAILED ? "unspecified launch failure" : "out of memory";
    return code == LAUNCH_FAILED || code == OUT_OF_MEMORY ? 0 : INVALID_VALUE;
}

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

int cuDeviceGet(int *device, int number) {
    return *device = number;
}

int cuDeviceGetName(char *name, int size, int) {
    snprintf(name, size, "an emulated GPU");
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int) {
    *value = attribute == 75 ? emulated_architecture / 10 : emulated_architecture % 10;
    return attribute == 75 || attribute == 76 ? 0 : INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(void **context, int) {
    *context = &lock;
    return 0;
}

int cuCtxPushCurrent_v2(void *context) {
    depth++;
    return context == &lock ? 0 : INVALID_CONTEXT;
}

int cuCtxPopCurrent_v2(void **) {
    return depth-- > 0 ? 0 : INVALID_CONTEXT;
}

int cuCtxSynchronize() {
    IN_CONTEXT;
    emulated_waits++;
    for (auto &each : queued) drain(each.first);
    return 0;
}

int cuStreamSynchronize(void *stream) {
    IN_CONTEXT;
    if (captured.count(stream)) return CAPTURE_UNSUPPORTED;
    emulated_waits++;
    drain(stream);
    return 0;
}

int cuStreamCreate(char **stream, unsigned) {
    IN_CONTEXT;
    *stream = new char;
    return 0;
}

int cuStreamDestroy_v2(char *stream) {
    IN_CONTEXT;
    delete stream;
    return 0;
}

/* The default stream cannot be captured. */
int cuStreamBeginCapture_v2(void *stream, int) {
    IN_CONTEXT;
    return stream && captured.emplace(stream, graph()).second ? 0 : INVALID_VALUE;
}

int cuStreamIsCapturing(void *stream, int *status) {
    IN_CONTEXT;
    *status = (int)captured.count(stream);
    return 0;
}

int cuStreamEndCapture(void *stream, graph **made) {
    IN_CONTEXT;
    auto ended = captured.extract(stream);
    if (!ended || emulated_captures_fail) return ended ? CAPTURE_INVALIDATED : INVALID_VALUE;
    *made = new graph(ended.mapped());
    return 0;
}

int cuMemAlloc_v2(void **address, size_t bytes) {
    IN_CONTEXT;
    void *memory;
    if (!bytes) return INVALID_VALUE;
    if (emulated_allocations >= emulated_most_allocations) return OUT_OF_MEMORY;
    if (bytes > 1UL << 32 || posix_memalign(&memory, 256, bytes)) return OUT_OF_MEMORY;
    *address = flipped(memset(memory, 0xa5, bytes));
    emulated_allocations++;
    return 0;
}

int cuMemFree_v2(void *address) {
    IN_CONTEXT;
    free(flipped(address));
    emulated_allocations--;
    return 0;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    IN_CONTEXT;
    return transfer(stream, flipped(to), from, bytes);
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    IN_CONTEXT;
    return transfer(stream, to, flipped(from), bytes);
}

/* A real copy between places that overlap in part would not fail, but give anything. */
int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    IN_CONTEXT;
    if (to != from && (size_t)labs((long)to - (long)from) < bytes) return INVALID_VALUE;
    return enqueue(stream, [=] { memcpy(flipped(to), flipped(from), bytes); });
}

int cuEventCreate(event **made, unsigned) {
    IN_CONTEXT;
    *made = new event;
    return 0;
}

int cuEventRecord(event *given, void *stream) {
    IN_CONTEXT;
    event fresh = *given = std::make_shared<moment>(moment{stream, {}});
    return enqueue(stream, [=] { fresh->time = std::chrono::steady_clock::now() + delay; });
}

int cuEventSynchronize(const event *given) {
    return cuStreamSynchronize((*given)->stream);
}

int cuEventElapsedTime(float *milliseconds, const event *start, const event *end) {
    IN_CONTEXT;
    for (const event *each : {start, end})
        if (!(*each)->time.time_since_epoch().count()) return NOT_READY;
    *milliseconds = std::chrono::duration<float, std::milli>((*end)->time - (*start)->time).count();
    return 0;
}

int cuEventDestroy_v2(event *given) {
    IN_CONTEXT;
    delete given;
    return 0;
}

int cuModuleLoadData(void **module, const char *image) {
    IN_CONTEXT;
    *module = &lock;
    if (memcmp(image, ELFMAG, SELFMAG) == 0)
        return ((const Elf64_Ehdr *)image)->e_machine == EM_CUDA ? 0 : INVALID_IMAGE;
    char path[] = "/tmp/frit-emulated-XXXXXX";
    size_t length = *(const size_t *)image;
    int file = mkstemp(path);
    bool written = write(file, image + sizeof length, length) == (ssize_t)length;
    *module = written ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
    close(file), unlink(path);
    return *module ? 0 : INVALID_IMAGE;
}

/* The library stays, since a later one with the number of its file would be taken for it. */
int cuModuleUnload(void *) {
    IN_CONTEXT;
    return 0;
}

int cuModuleGetFunction(void **kernel, void *module, const char *name) {
    IN_CONTEXT;
    static entry idle = {0, [](unsigned, unsigned, const long *) {}};
    *kernel = module == &lock ? &idle : dlsym(module, ("entry_" + std::string(name)).c_str());
    return *kernel ? 0 : NOT_FOUND;
}

int cuLaunchKernel(const entry *kernel, unsigned groups, unsigned y, unsigned z, unsigned threads,
                   unsigned height, unsigned layers, unsigned shared, void *stream,
                   void **parameters, void **extra) {
    IN_CONTEXT;
    return add(work_of(stream),
               {kernel, {groups, y, z}, {threads, height, layers}, shared, parameters, extra});
}

int cuGraphCreate(graph **made, unsigned) {
    IN_CONTEXT;
    *made = new graph;
    return 0;
}

int cuGraphAddKernelNode_v2(size_t *node, graph *made, const size_t *before, size_t count,
                            const launch *given) {
    IN_CONTEXT;
    return follows(node, *made, before, count) ? add(*made, *given) : INVALID_VALUE;
}

int cuGraphAddChildGraphNode(size_t *node, graph *made, const size_t *before, size_t count,
                             const graph *child) {
    IN_CONTEXT;
    if (!follows(node, *made, before, count)) return INVALID_VALUE;
    made->push_back([copy = *child] {
        for (const auto &work : copy) work();
    });
    return 0;
}

int cuGraphInstantiateWithFlags(graph **ready, const graph *made, unsigned long long) {
    IN_CONTEXT;
    *ready = new graph(*made);
    return 0;
}

int cuGraphLaunch(const graph *ready, void *stream) {
    IN_CONTEXT;
    if (captured.count(stream)) return CAPTURE_UNSUPPORTED;
    emulated_replays++;
    for (const auto &work : *ready) enqueue(stream, work);
    return 0;
}

int cuGraphDestroy(graph *made) {
    IN_CONTEXT;
    delete made;
    return 0;
}

int cuGraphExecDestroy(graph *ready) {
    return cuGraphDestroy(ready);
}
}
