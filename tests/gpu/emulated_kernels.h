/* What CUDA C needs in order to be C++ for this processor. A work group's threads are fibers, which
 * take turns from barrier to barrier, and a warp's from shuffle to shuffle. An address on the
 * "device" has a bit set that no host address has, so that the host crashes if it follows one. */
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
#define __CUDA_ARCH__ 900
#define asm(...) to = converted(#__VA_ARGS__, from)

static struct { unsigned x; } blockIdx, threadIdx;

static float __int_as_float(int bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float converted(const char *, unsigned short bits) {
    _Float16 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A pair of one float. To bfloat16, it is the nearer of its two neighbours, or the even one. */
static unsigned converted(const char *instruction, float value) {
    unsigned short bits;
    _Float16 half = value;
    memcpy(&bits, &half, sizeof bits);
    if (strstr(instruction, "bf16")) {
        unsigned wide;
        memcpy(&wide, &value, sizeof wide);
        unsigned below = wide >> 16, rest = wide & 0xffff;
        bits = below + (rest > 0x8000 || (rest == 0x8000 && below % 2));
    }
    return (value != value ? 0x7fffu : bits) * 0x10001u;
}

static int __clzll(long long a) {
    return a ? __builtin_clzll(a) : 64;
}

static int __popcll(unsigned long long a) {
    return __builtin_popcountll(a);
}

enum { WARP = 32 };
static ucontext_t scheduler, fibers[1024];
static unsigned waiting, shuffling; /* at a barrier, and at a shuffle */
static bool is_in_fiber;

static void wait_among(unsigned &count) {
    if (!is_in_fiber) abort(); /* the first thread met no barrier or shuffle */
    count++;
    swapcontext(&fibers[threadIdx.x], &scheduler);
}

static void __syncthreads() {
    wait_among(waiting);
}

/* A thread may be one shuffle ahead of another, so they use two places by turns. */
static unsigned shuffles[1024];

template <class T> static T __shfl_xor_sync(unsigned, T value, int bit) {
    static T offered[2][1024];
    T *place = offered[shuffles[threadIdx.x]++ % 2];
    place[threadIdx.x] = value;
    wait_among(shuffling);
    if (bit >= WARP) abort();
    return place[threadIdx.x ^ bit];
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

/* Takes a warp to its next barrier, or to its end. */
static void run_warp(unsigned first, bool backward) {
    do {
        shuffling = 0;
        for (unsigned i = 0; i < WARP; i++) resume(first + (backward ? WARP - 1 - i : i));
        if (shuffling % WARP) abort(); /* not all have reached the shuffle */
    } while (shuffling);
}

/* Fibers are slow, so there are none if the first thread runs to its end. */
static bool needs_fibers(unsigned threads) {
    waiting = shuffling = 0, is_in_fiber = true;
    start_fiber(0), resume(0);
    is_in_fiber = waiting || shuffling;
    for (unsigned thread = 1; thread < threads; thread++)
        is_in_fiber ? (start_fiber(thread), thread < WARP ? resume(thread) : void())
                    : (threadIdx.x = thread, body());
    return is_in_fiber;
}

/* Threads go forward and backward by turns, so that a missing barrier shows. */
static void run_group(unsigned threads) {
    if (!needs_fibers(threads)) return;
    if (shuffling % WARP) abort();
    if (shuffling) run_warp(0, false);
    for (unsigned first = WARP; first < threads; first += WARP) run_warp(first, false);
    for (bool backward = true; waiting; backward = !backward) {
        if (waiting != threads) abort(); /* not all have reached the barrier */
        waiting = 0;
        for (unsigned i = 0; i < threads; i += WARP)
            run_warp(backward ? threads - WARP - i : i, backward);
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
