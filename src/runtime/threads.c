/* Each thread starts on its own contiguous share of the tasks, so that in successive kernels it
 * meets the data that it has just written. It takes them a few at a time, and then helps with the
 * others' shares, so a thread that is late, slow or missing holds nobody up.
 *
 * Starting and ending a parallel region takes some microseconds, so a run of many steps has just
 * one. Its first thread takes the steps, and posts each kernel on a board that the others watch. */
#include "runtime/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define IS_SINGLE_THREADED __libc_single_threaded
#else
#define IS_SINGLE_THREADED false
#endif

typedef struct frit_share {
    alignas(FRIT_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
} frit_share;

static void run_alone(frit_call *call, frit_kernel_function *kernel, void *const *buffers,
                      int64_t tasks) {
    if (tasks > 0) kernel(call, buffers, call->scratch, 0, tasks);
}

#ifdef _OPENMP

enum {
    HELPINGS_PER_SHARE = 16,
    STEPS_WORTH_A_BOARD = 3,
    SPINS = 1000,  /* some tens of microseconds */
    YIELDS = 2000, /* about a millisecond, if no other thread wants the processor */
    NAP_NANOSECONDS = 100000,
};

/* A forked child inherits OpenMP's record of its threads but not the threads, and would wait for
 * them for ever. The host may have started them, so any thread in the parent's past counts. */
static atomic_bool had_threads;
static bool threads_are_lost; /* written only in a child, while it has one thread */

static void before_fork(void) {
    had_threads = !IS_SINGLE_THREADED;
}

static void in_child(void) {
    threads_are_lost |= had_threads;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    (void)pthread_atfork(before_fork, NULL, in_child);
}

typedef struct job {
    frit_team *team;
    frit_kernel_function *kernel;
    void *const *buffers;
    int64_t helping;
    int64_t faulty_task, fault, fault_value; /* of the earliest helping that had a fault */
} job;

static void keep_fault(job *work, frit_call *own, int64_t task) {
#pragma omp critical(frit_fault)
    if (!work->fault || task < work->faulty_task) {
        work->faulty_task = task;
        work->fault = own->fault;
        work->fault_value = own->fault_value;
    }
    own->fault = 0;
}

/* Each thread has a copy of the call, so that kernels can report faults without a race. */
static void serve(job *work, int thread) {
    const frit_team *team = work->team;
    frit_call own = team->call;
    own.parallel = run_alone;
    own.scratch += thread * team->scratch_bytes;
    own.fault = 0;
    for (int turn = 0; turn < team->threads; turn++) {
        frit_share *share = &team->shares[(thread + turn) % team->threads];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
            int64_t first =
                atomic_fetch_add_explicit(&share->next, work->helping, memory_order_relaxed);
            if (first >= share->end) break;
            int64_t last = share->end - first > work->helping ? first + work->helping : share->end;
            work->kernel(&own, work->buffers, own.scratch, first, last);
            if (own.fault) keep_fault(work, &own, first);
        }
    }
}

/* ---- One region for many steps ---- */

typedef struct frit_board {
    alignas(FRIT_ALIGNMENT) atomic_uint_fast64_t notice; /* a new odd number while a job is open */
    job *work;
    atomic_bool is_over;
    alignas(FRIT_ALIGNMENT) atomic_int helpers; /* the threads that may be looking at the job */
} frit_board;

static void wait_a_little(int *waits) {
    if (*waits >= SPINS + YIELDS) {
        (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    } else if ((*waits)++ >= SPINS) {
        (void)sched_yield();
    } else {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb");
#endif
    }
}

/* A helper signs on and then reads the notice again; the poster changes the notice and then counts
 * the helpers. So one of them always sees the other, and no job ends under a helper. */
static void watch(frit_board *board, int thread) {
    uint_fast64_t served = 0;
    for (int waits = 0; !board->is_over;) {
        uint_fast64_t notice = board->notice;
        if (notice % 2 == 0 || notice == served) {
            wait_a_little(&waits);
            continue;
        }
        board->helpers++;
        if (board->notice == notice) serve(board->work, thread);
        board->helpers--;
        served = notice;
        waits = 0;
    }
}

static void post(frit_board *board, job *work) {
    board->work = work;
    board->notice++;
    serve(work, 0);
    board->notice++;
    for (int waits = 0; board->helpers;) wait_a_little(&waits);
}

void frit_team_gather(frit_team *team, void (*body)(void *data), void *data) {
    bool is_worth_it =
        team->shared_steps >= STEPS_WORTH_A_BOARD && team->threads > 1 && !threads_are_lost;
    team->shared_steps = 0;
    if (!is_worth_it) {
        body(data);
        return;
    }
    frit_board board = {0};
    team->board = &board;
#pragma omp parallel num_threads(team->threads)
    if (omp_get_thread_num() == 0) {
        body(data);
        board.is_over = true;
    } else {
        watch(&board, omp_get_thread_num());
    }
    team->board = NULL;
}

static void run_together(frit_call *call, frit_kernel_function *kernel, void *const *buffers,
                         int64_t tasks) {
    frit_team *team = (frit_team *)call;
    int threads = team->threads;
    if (tasks <= 1 || threads == 1 || threads_are_lost) {
        run_alone(call, kernel, buffers, tasks);
        return;
    }

    for (int i = 0; i < threads; i++) {
        int64_t first = (tasks * i + threads - 1) / threads;
        atomic_store_explicit(&team->shares[i].next, first, memory_order_relaxed);
        team->shares[i].end = (tasks * (i + 1) + threads - 1) / threads;
    }
    job work = {.team = team, .kernel = kernel, .buffers = buffers};
    work.helping = 1 + tasks / threads / HELPINGS_PER_SHARE;

    team->shared_steps++;
    if (team->board) {
        post(team->board, &work);
    } else {
        /* Always the whole team: libgomp ends the threads that a smaller one leaves out. */
#pragma omp parallel num_threads(threads)
        serve(&work, omp_get_thread_num());
    }

    if (work.fault && !call->fault) {
        call->fault = work.fault;
        call->fault_value = work.fault_value;
    }
}

#else
#define run_together run_alone

void frit_team_gather(frit_team *team, void (*body)(void *data), void *data) {
    (void)team;
    body(data);
}
#endif

void frit_team_equip(frit_team *team, frit_arena *owner, int threads, int64_t workspace_bytes,
                     int64_t scratch_bytes) {
    if (!scratch_bytes) scratch_bytes = FRIT_ALIGNMENT;
    size_t share_bytes = threads * sizeof(frit_share);
    size_t bytes = share_bytes + (size_t)workspace_bytes + threads * (size_t)scratch_bytes;
    char *memory = frit_room_reserve(&team->memory, owner, bytes);
    team->threads = threads;
    team->scratch_bytes = scratch_bytes;
    team->shares = (frit_share *)memory;
    team->call.parallel = run_together;
    team->call.workspace = memory + share_bytes;
    team->call.scratch = team->call.workspace + workspace_bytes;
}

int frit_usable_processors(void) {
    cpu_set_t usable;
    long count = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable)
                                                                   : sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : count > FRIT_MAX_THREADS ? FRIT_MAX_THREADS : (int)count;
}

int frit_thread_count(frit_error *error, int wanted) {
    if (wanted < 0 || wanted > FRIT_MAX_THREADS)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the thread count must be from 1 to %d, not %d",
                   FRIT_MAX_THREADS, wanted);
    if (wanted) return wanted;
    const char *setting = getenv("FRIT_THREADS");
    if (!setting || !*setting) return frit_usable_processors();
    char *end;
    long count = strtol(setting, &end, 10);
    if (*end || count < 1 || count > FRIT_MAX_THREADS)
        frit_raise(error, FRIT_ERROR_ARGUMENT,
                   "FRIT_THREADS must be a number from 1 to %d, not \"%s\"", FRIT_MAX_THREADS,
                   setting);
    return (int)count;
}
