// A host in C++ for two exports. It runs `net` as real-time code would: in static memory, on a
// small stack, and where any system call but read, write and exit ends the process. Then it does so
// on pools of its own. It reads x and ids, and writes y after each run.
#include "net/model.h"
#include "other/model.h"

#include <assert.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 3, BATCH = 2, LENGTH = 37, STACK_BYTES = 4096, PAINTED = 1 << 16 };

alignas(NET_ALIGNMENT) static char workspace[NET_WORKSPACE_BYTES(THREADS)];
alignas(NET_ALIGNMENT) static char prepared[NET_PREPARED_BYTES];
alignas(8) static char weights[1 << 20];
static float x[BATCH * 16 * 12 * 12], y[BATCH * LENGTH * 40];
static int64_t ids[BATCH * LENGTH];
static size_t weights_bytes;
static net_context context;

static void prepare_and_run() {
    net_sizes sizes = {};
    sizes.batch = BATCH;
    sizes.length = LENGTH;
    net_inputs inputs = {x, ids};
    net_outputs outputs = {y};
    assert(net_prepare(&context, weights, weights_bytes, prepared, sizeof prepared) == NET_OK);
    for (int run = 0; run < 2; run++) {
        memset(y, 0xff, sizeof y);
        assert(net_run(&context, &sizes, &inputs, &outputs) == NET_OK);
    }
    assert(write(1, y, sizeof y) == sizeof y);
}

__attribute__((noinline)) static int paint_or_measure(bool paints) {
    char stack[PAINTED];
    volatile char *bytes = stack;
    __asm__ volatile("" : "+r"(bytes));
    int clean = 0;
    for (int i = 0; paints && i < PAINTED; i++) bytes[i] = 0x5a;
    while (clean < PAINTED && bytes[clean] == 0x5a) clean++;
    return PAINTED - clean;
}

static void run_confined() {
    pid_t child = fork();
    if (child == 0) {
        assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
        paint_or_measure(true);
        prepare_and_run();
        syscall(SYS_exit, paint_or_measure(false) > STACK_BYTES);
    }
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

struct errand {
    void (*work)(void *job, int i);
    void *job;
    int i;
};

static void *do_errand(void *data) {
    const errand *own = static_cast<errand *>(data);
    own->work(own->job, own->i);
    return nullptr;
}

static void on_new_threads(void *calls, int threads, void (*work)(void *, int), void *job) {
    ++*static_cast<int *>(calls);
    pthread_t started[THREADS];
    errand errands[THREADS];
    for (int i = 0; i < threads; i++) {
        errands[i] = {work, job, i};
        assert(pthread_create(&started[i], nullptr, do_errand, &errands[i]) == 0);
    }
    for (int i = 0; i < threads; i++) pthread_join(started[i], nullptr);
}

static void backwards_in_turn(void *calls, int threads, void (*work)(void *, int), void *job) {
    ++*static_cast<int *>(calls);
    while (threads-- > 0) work(job, threads);
}

static void run_on(net_pool *pool) {
    int calls = 0;
    context.threads = THREADS;
    context.pool = pool;
    context.pool_data = &calls;
    prepare_and_run();
    assert(calls > 0);
}

int main() {
    FILE *file = fopen("net/model.weights", "rb");
    weights_bytes = fread(weights, 1, sizeof weights, file);
    fclose(file);
    assert(fread(x, sizeof x, 1, stdin) == 1 && fread(ids, sizeof ids, 1, stdin) == 1);
    net_sizes largest = {};
    largest.batch = 4;
    largest.length = 64;
    assert(net_workspace_bytes(&largest, THREADS) == sizeof workspace);
    assert(net_run_workspace_bytes(&largest, 0) == NET_RUN_WORKSPACE_BYTES(0));
    context.workspace = workspace;
    context.workspace_bytes = sizeof workspace;

    other_context other = {};
    other.workspace = workspace;
    other.workspace_bytes = sizeof workspace;
    assert(other_prepare(&other, weights, weights_bytes, prepared, sizeof prepared) ==
           OTHER_ERROR_WEIGHTS);

    run_confined();
    run_on(on_new_threads);
    run_on(backwards_in_turn);
}
