/* What CUDA C needs in order to be C++ for this processor. A work group's threads are fibers, which
 * take turns from barrier to barrier. An address on the "device" has a bit set that no host address
 * has, so that the host crashes if it follows one. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

#undef NAN
#undef INFINITY
#undef INT64_MIN
#undef UINT64_C
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define asm(...) wide = widened(half)

static struct { unsigned x; } blockIdx, threadIdx;

static float __int_as_float(int bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float widened(unsigned short bits) {
    _Float16 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int __clzll(long long a) {
    return a ? __builtin_clzll(a) : 64;
}

static int __popcll(unsigned long long a) {
    return __builtin_popcountll(a);
}

static ucontext_t scheduler, fibers[1024];
static unsigned waiting; /* at a barrier */
static bool is_in_fiber;

static void __syncthreads() {
    if (!is_in_fiber) abort(); /* the first thread met no barrier */
    waiting++;
    swapcontext(&fibers[threadIdx.x], &scheduler);
}

static void (*body)();

static void start_fiber(unsigned thread) {
    static char stacks[1024][1 << 16];
    getcontext(&fibers[thread]);
    fibers[thread].uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
    fibers[thread].uc_link = &scheduler;
    makecontext(&fibers[thread], body, 0);
}

static void resume(unsigned thread) {
    threadIdx.x = thread;
    swapcontext(&scheduler, &fibers[thread]);
}

/* Threads go forward and backward by turns, so that a missing barrier shows. */
static void run_group(unsigned threads) {
    waiting = 0, is_in_fiber = true;
    start_fiber(0), resume(0);
    is_in_fiber = waiting;
    for (unsigned thread = 1; thread < threads; thread++)
        is_in_fiber ? (start_fiber(thread), resume(thread)) : (threadIdx.x = thread, body());
    for (bool backward = true; waiting; backward = !backward) {
        if (waiting != threads) abort(); /* not all have reached the barrier */
        waiting = 0;
        for (unsigned i = 0; i < threads; i++) resume(backward ? threads - 1 - i : i);
    }
}

template <class T> static T argument(long value) {
    if constexpr (std::is_pointer_v<T>) value ^= value ? 1L << 62 : 0;
    return (T)value;
}

template <class... A, size_t... I>
static void call(void (*kernel)(A...), const long *values, std::index_sequence<I...>) {
    kernel(argument<A>(values[I])...);
}

struct entry {
    int count; /* of its parameters */
    void (*run)(unsigned groups, unsigned threads, const long *values);
};

template <auto kernel, class... A> static constexpr entry entry_for(void (*)(A...)) {
    return {sizeof...(A), [](unsigned groups, unsigned threads, const long *values) {
                static const long *given;
                given = values;
                body = [] { call(kernel, given, std::index_sequence_for<A...>{}); };
                for (blockIdx.x = groups; blockIdx.x-- > 0;) run_group(threads);
            }};
}
