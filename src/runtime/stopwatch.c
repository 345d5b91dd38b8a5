#include "runtime/stopwatch.h"

#include <stdalign.h>

#include "base/clock.h"
#include "runtime/marks.h"

/* One thread's part of the current step, on a cache line of its own. */
typedef struct frit_shift {
    alignas(FRIT_ALIGNMENT) frit_interval busy;
} frit_shift;

frit_stopwatch frit_stopwatch_new(frit_arena *arena, int count, int threads) {
    return (frit_stopwatch){.count = count,
                            .shifts = frit_allocate_data(arena, threads * sizeof(frit_shift))};
}

void frit_stopwatch_wind(frit_stopwatch *stopwatch, frit_arena *arena, int threads) {
    stopwatch->laps = FRIT_NEW(arena, frit_lap, stopwatch->count);
    for (int i = 0; i < stopwatch->count; i++)
        stopwatch->laps[i].threads = FRIT_NEW(arena, frit_interval, threads);
}

typedef struct proxy {
    frit_call call; /* first, so that its functions can find the rest */
    frit_team *team;
    frit_kernel_function *kernel;
    void *const *buffers;
    int launched; /* the kernels of the current step so far */
} proxy;

static void time_tasks(frit_call *call, void *const *buffers, char *scratch, int64_t first,
                       int64_t last) {
    const proxy *step = buffers[0];
    frit_interval *busy =
        &step->team->stopwatch->shifts[frit_team_thread(step->team, scratch)].busy;
    if (busy->begin == 0) busy->begin = frit_seconds();
    step->kernel(call, step->buffers, scratch, first, last);
    busy->end = frit_seconds();
}

static void extend(frit_interval *sum, frit_interval more) {
    if (sum->begin == 0) sum->begin = sum->end = more.begin;
    sum->end += more.end - more.begin;
}

void frit_stopwatch_add(frit_stopwatch *stopwatch, frit_lap *lap, frit_interval whole) {
    extend(&lap->whole, whole);
    if (stopwatch->whole.begin == 0) stopwatch->whole.begin = whole.begin;
    stopwatch->whole.end = whole.end;
}

static void add_threads(const frit_team *team, frit_lap *lap) {
    for (int thread = 0; thread < team->threads; thread++) {
        extend(&lap->threads[thread], team->stopwatch->shifts[thread].busy);
        team->stopwatch->shifts[thread].busy = (frit_interval){0};
    }
    if (!lap->kernel) lap->threads[0] = lap->whole;
}

static double begin_step(const proxy *step) {
    if (step->team->stopwatch->marks) frit_marks_begin_step(step->team);
    return frit_seconds();
}

static void end_step(proxy *step, int64_t tasks, double began) {
    frit_interval whole = {began, frit_seconds()};
    frit_team *team = step->team;
    frit_stopwatch *stopwatch = team->stopwatch;
    if (step->call.step < stopwatch->count) {
        frit_lap *lap = &stopwatch->laps[step->call.step];
        lap->kernel = step->kernel;
        lap->tasks = tasks;
        if (!stopwatch->code || ++step->launched >= stopwatch->code[step->call.step].kernels) {
            step->launched = 0;
            step->call.step++;
            lap->times++;
        }
        if (stopwatch->marks) {
            frit_marks_end_step(team, lap);
        } else {
            frit_stopwatch_add(stopwatch, lap, whole);
            add_threads(team, lap);
        }
    }
    step->call.fault = team->call.fault;
}

static void time_kernel(frit_call *call, frit_kernel_function *kernel, void *const *buffers,
                        int64_t tasks) {
    proxy *step = (proxy *)call;
    step->kernel = kernel;
    step->buffers = buffers;
    frit_call *real = &step->team->call;
    uintptr_t workspace = (uintptr_t)real->workspace;
    double began = begin_step(step);
    real->parallel(real, time_tasks, (void *[]){step}, tasks);
    end_step(step, tasks, began);
    /* Reading an extent may move it, but never within a region, which has a part of its own. */
    if ((uintptr_t)real->workspace != workspace) step->call.workspace = real->workspace;
}

static void time_host(frit_call *call, int64_t number, void *const *buffers) {
    proxy *step = (proxy *)call;
    step->kernel = NULL;
    double began = begin_step(step);
    step->team->call.host(&step->team->call, number, buffers);
    end_step(step, 1, began);
}

void frit_stopwatch_run(frit_team *team, frit_entry_function *entry) {
    proxy step = {.call = team->call, .team = team};
    step.call.parallel = time_kernel;
    step.call.host = time_host;
    step.call.step = 0;
    team->stopwatch->whole = (frit_interval){0};
    if (team->stopwatch->marks) frit_marks_begin_run(team);
    entry(&step.call);
    if (!team->call.fault) { /* a branch or a loop may have found one */
        team->call.fault = step.call.fault;
        team->call.fault_value = step.call.fault_value;
    }
    if (team->stopwatch->marks) frit_marks_end_run(team);
}
