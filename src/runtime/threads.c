/* OpenMP's threads, as the crew of crew.def. */
#include "runtime/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "base/environment.h"

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define IS_SINGLE_THREADED __libc_single_threaded
#else
#define IS_SINGLE_THREADED false
#endif

static void run_alone(frit_call *call, frit_kernel_function *kernel, void *const *buffers,
                      int64_t tasks) {
    if (tasks > 0) kernel(call, buffers, call->scratch, 0, tasks);
}

#ifdef _OPENMP

#include "runtime/crew.def"
_Static_assert(sizeof(frit_share) == FRIT_ALIGNMENT, "a share is a cache line");

enum {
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

static void give_way(int *waits) {
    if (*waits >= SPINS + YIELDS) {
        (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    } else {
        ++*waits;
        (void)sched_yield();
    }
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
        watch_board(&board, omp_get_thread_num());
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

    frit_job job = {call, team->shares, threads, team->scratch_bytes, kernel, buffers, 0};
    deal_tasks(&job, tasks);
    team->shared_steps++;
    if (team->board) {
        post_job(team->board, &job, 0);
    } else {
        /* Always the whole team: libgomp ends the threads that a smaller one leaves out. */
#pragma omp parallel num_threads(threads)
        serve_job(&job, omp_get_thread_num());
    }
    finish_job(&job);
}

#else
#define run_together run_alone

void frit_team_gather(frit_team *team, void (*body)(void *data), void *data) {
    (void)team;
    body(data);
}
#endif

/* Each thread has a cache line for its share. What overflows is more than can be had. */
static size_t team_bytes(int threads, int64_t workspace_bytes, int64_t scratch_bytes) {
    size_t each = FRIT_ALIGNMENT + (size_t)scratch_bytes, all;
    return __builtin_mul_overflow(each, threads, &all) || all > PTRDIFF_MAX
               ? SIZE_MAX
               : all + (size_t)workspace_bytes;
}

void frit_team_equip(frit_team *team, frit_arena *owner, int threads, int64_t workspace_bytes,
                     int64_t scratch_bytes) {
    if (team->call.gpu) threads = 1; /* which only launches */
    if (!scratch_bytes) scratch_bytes = FRIT_ALIGNMENT;
    char *memory = frit_room_reserve(&team->memory, owner,
                                     team_bytes(threads, workspace_bytes, scratch_bytes));
    team->threads = threads;
    team->scratch_bytes = scratch_bytes;
    team->shares = (struct frit_share *)memory;
    team->call.parallel = run_together;
    team->call.workspace = memory + (size_t)threads * FRIT_ALIGNMENT;
    team->call.scratch = team->call.workspace + workspace_bytes;
}

void frit_team_enlarge(frit_team *team, frit_arena *owner, int64_t workspace_bytes,
                       int64_t scratch_bytes) {
    int64_t in_use = team->call.scratch - team->call.workspace;
    if (workspace_bytes < in_use) workspace_bytes = in_use;
    if (scratch_bytes < team->scratch_bytes) scratch_bytes = team->scratch_bytes;
    frit_room_enlarge(&team->memory, owner,
                      team_bytes(team->threads, workspace_bytes, scratch_bytes),
                      team_bytes(team->threads, in_use, 0));
    frit_team_equip(team, owner, team->threads, workspace_bytes, scratch_bytes);
}

int frit_thread_count(frit_error *error, int wanted) {
    if (wanted < 0 || wanted > FRIT_MAX_THREADS)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the thread count must be from 1 to %d, not %d",
                   FRIT_MAX_THREADS, wanted);
    if (wanted) return wanted;
    int count = frit_environment_number(error, "FRIT_THREADS", 1, FRIT_MAX_THREADS, 0);
    return count ? count : frit_usable_processors();
}
