/* A program does not keep its plan, so it is scheduled again here to say what its steps are. */
#include "runtime/profile.h"

#include <stdlib.h>

#include "base/clock.h"
#include "runtime/marks.h"

enum { FEWEST_RUNS = 5, SECONDS = 1 };

typedef struct trial {
    const frit_lap *laps;
    double seconds;
} trial;

typedef FRIT_LIST(trial) trials;

static void run(void *context) {
    frit_context_run(context);
}

static void run_aside(frit_context *aside, frit_error *error) {
    if (!frit_try(&aside->error, run, aside)) frit_raise_from(error, &aside->error);
}

const frit_step_code *frit_code_of_steps(frit_arena *arena, const frit_program *program) {
    return frit_pipeline_run(arena, program->graph, &program->choices, FRIT_STAGE_SOURCE)
        .code.steps;
}

static trials time_runs(frit_arena *arena, frit_context *aside, frit_marks *marks, int steps,
                        int runs) {
    frit_error *error = frit_arena_error(arena);
    frit_stopwatch stopwatch = frit_stopwatch_new(arena, steps, aside->threads);
    stopwatch.marks = marks;
    if (marks) stopwatch.code = frit_code_of_steps(arena, aside->program);
    aside->team.stopwatch = &stopwatch;
    trials made = {0};
    double until = frit_seconds() + SECONDS;
    while (made.count < (runs                     ? runs
                         : frit_seconds() < until ? FRIT_MAX_PROFILED_RUNS
                                                  : FEWEST_RUNS)) {
        frit_stopwatch_wind(&stopwatch, arena, aside->threads);
        run_aside(aside, error);
        FRIT_PUSH(arena, &made,
                  (trial){stopwatch.laps, stopwatch.whole.end - stopwatch.whole.begin});
    }
    aside->team.stopwatch = NULL;
    return made;
}

static int by_seconds(const void *a, const void *b) {
    double left = ((const trial *)a)->seconds, right = ((const trial *)b)->seconds;
    return (left > right) - (left < right);
}

static trial median(trials all) {
    qsort(all.items, (size_t)all.count, sizeof *all.items, by_seconds);
    return all.items[all.count / 2];
}

static double length_of(frit_interval interval) {
    return interval.end - interval.begin;
}

/* This reuses the seconds of the trials. */
static void summarize(frit_timed_step *step, int position, trials all, int threads) {
    for (int i = 0; i < all.count; i++)
        all.items[i].seconds = length_of(all.items[i].laps[position].whole);
    step->seconds = median(all).seconds;
    for (int i = 0; i < all.count; i++) {
        all.items[i].seconds = 0;
        for (int thread = 0; thread < threads; thread++)
            all.items[i].seconds += length_of(all.items[i].laps[position].threads[thread]);
    }
    step->busy = threads ? median(all).seconds / threads : step->seconds;
}

static void count_repeats(frit_timed_step *step) {
    step->account.flops *= (double)step->lap.times;
    step->account.single_flops *= (double)step->lap.times;
    step->account.bytes *= (double)step->lap.times;
}

frit_profile frit_profile_measure(frit_arena *arena, frit_context *context, int runs) {
    const frit_program *program = context->program;
    if (!program->native)
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "the reference device has no kernels, so there is nothing to profile");
    if (program->native->prebuilt)
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "a library does not say what its kernels are; profile its .weights file");
    if (runs < 0 || runs > FRIT_MAX_PROFILED_RUNS)
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "the number of runs must be from 1 to %d, not %d", FRIT_MAX_PROFILED_RUNS, runs);
    frit_context_size(context);
    const frit_plan *plan =
        frit_pipeline_run(arena, program->graph, &program->choices, FRIT_STAGE_PLAN).plan;
    const frit_station *station = frit_station_of(&context->team.call);
    frit_profile profile = {.program = program,
                            .target = plan->settings.target,
                            .gpu = station ? station->queue.device->model : NULL,
                            .threads = station ? 0 : context->threads,
                            .count = plan->all_steps.count};

    frit_arena *work = frit_arena_child(arena);
    frit_context *aside = frit_context_aside(context, program, work);
    run_aside(aside, &context->error);
    frit_copier copier = station ? frit_copier_measure(work, station->queue) : (frit_copier){0};
    trials all =
        time_runs(work, aside, station ? frit_marks_new(work, &copier) : NULL, profile.count, runs);
    trial typical = median(all);
    profile.runs = all.count;
    profile.seconds = typical.seconds;
    profile.steps = FRIT_NEW(arena, frit_timed_step, profile.count);
    profile.sizes = FRIT_COPY(arena, int64_t, aside->sizes, program->graph->pool->symbols.count);
    const frit_account *accounts = frit_plan_accounts(plan, aside->sizes);
    for (int i = 0; i < profile.count; i++) {
        profile.steps[i] = (frit_timed_step){.account = accounts[i], .lap = typical.laps[i]};
        profile.steps[i].lap.threads =
            FRIT_COPY(arena, frit_interval, typical.laps[i].threads, profile.threads);
        count_repeats(&profile.steps[i]);
        summarize(&profile.steps[i], i, all, profile.threads);
    }
    profile.machine =
        station ? copier.machine : frit_machine_measure(arena, &program->choices, profile.threads);
    frit_arena_free(work);
    return profile;
}
