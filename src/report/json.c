/* Checks and profiles for scripts, with the fields that docs/cli.md promises. */
#include <jansson.h>
#include <math.h>

#include "report/report.h"
#include "report/words.h"

/* ---- Values ---- */

static void release(void *value) {
    json_decref(value);
}

/* Given UTF-8, Jansson fails for no other reason. */
static void require_memory(const frit_arena *arena, bool enough) {
    if (!enough) frit_raise(frit_arena_error(arena), FRIT_ERROR_MEMORY, "out of memory for JSON");
}

static json_t *owned(frit_arena *arena, json_t *value) {
    require_memory(arena, value != NULL);
    frit_arena_defer(arena, release, value);
    return value;
}

static void append(frit_arena *arena, json_t *array, json_t *item) {
    require_memory(arena, json_array_append(array, item) == 0);
}

/* A name may have any bytes, and JSON takes only UTF-8. */
static json_t *string_of(frit_arena *arena, const char *name) {
    json_t *string = json_string(name);
    return owned(arena, string ? string : json_string(frit_legible(arena, name)));
}

static json_t *number_or_null(frit_arena *arena, bool exists, double number) {
    return exists && isfinite(number) ? owned(arena, json_real(number)) : json_null();
}

/* Prints the value, and frees the arena that it is in. */
static void finish(frit_text *text, frit_arena *work, json_t *value) {
    size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(15),
           length = json_dumpb(owned(work, value), NULL, 0, flags);
    char *bytes = FRIT_NEW(work, char, length);
    require_memory(work, length && json_dumpb(value, bytes, length, flags) == length);
    frit_text_append(text, bytes, length);
    frit_text_print(text, "\n");
    frit_arena_free(work);
}

/* ---- Checks ---- */

static json_t *verdict_of(frit_arena *arena, const frit_verdict *verdict) {
    return owned(arena,
                 json_pack("{s:O, s:I, s:O, s:O}", "name", string_of(arena, verdict->name),
                           "differing", (json_int_t)verdict->wrong, "largest_difference",
                           number_or_null(arena, verdict->holds_floats, verdict->largest), "limit",
                           number_or_null(arena, verdict->holds_floats, verdict->limit)));
}

void frit_print_verdicts_json(frit_text *text, const frit_comparison *comparison) {
    frit_arena *work = frit_arena_child(text->arena);
    json_t *results = owned(work, json_array());
    for (int i = 0; i < comparison->verdicts.count; i++)
        append(work, results, verdict_of(work, &comparison->verdicts.items[i]));
    bool agrees = !*comparison->mismatch;
    finish(text, work,
           json_pack("{s:b, s:O, s:O}", "agrees", agrees, "cause",
                     agrees ? json_null() : string_of(work, comparison->mismatch), "results",
                     results));
}

/* ---- Profiles ---- */

static json_t *op_of(frit_arena *arena, const frit_node *node) {
    return owned(arena, json_pack("{s:s, s:O}", "name", frit_ops[node->op].name, "origin",
                                  node->origin ? string_of(arena, node->origin) : json_null()));
}

static json_t *details_of(frit_arena *arena, const frit_timed_step *step, int position) {
    json_t *ops = owned(arena, json_array());
    for (int i = 0; i < step->account.ops.count; i++)
        append(arena, ops, op_of(arena, step->account.ops.items[i]));
    return owned(arena,
                 json_pack("{s:i, s:s, s:O, s:I, s:I, s:f, s:f, s:f}", "step", position, "loops",
                           step->account.loops, "ops", ops, "times", (json_int_t)step->lap.times,
                           "tasks", (json_int_t)step->lap.tasks, "flops", step->account.flops,
                           "bytes", step->account.bytes, "median_us", 1e6 * step->seconds));
}

static json_t *machine_of(frit_arena *arena, const frit_profile *profile) {
    const frit_machine *machine = &profile->machine;
    const char *target = profile->target->name;
    if (profile->gpu)
        return owned(arena,
                     json_pack("{s:s, s:O, s:f}", "target", target, "gpu",
                               string_of(arena, profile->gpu), "bytes_per_second", machine->bytes));
    return owned(arena,
                 json_pack("{s:s, s:i, s:f, s:f}", "target", target, "threads", profile->threads,
                           "flops_per_second", machine->flops, "bytes_per_second", machine->bytes));
}

void frit_print_profile_json(frit_text *text, const frit_profile *profile) {
    frit_arena *work = frit_arena_child(text->arena);
    json_t *steps = owned(work, json_array());
    for (int i = 0; i < profile->count; i++)
        if (profile->steps[i].lap.times)
            append(work, steps, details_of(work, &profile->steps[i], i));
    finish(text, work,
           json_pack("{s:O, s:i, s:f, s:O}", "machine", machine_of(work, profile), "runs",
                     profile->runs, "median_us", 1e6 * profile->seconds, "steps", steps));
}

/* ---- Traces ---- */

static json_t *event_of(frit_arena *arena, const char *name, int track, frit_interval when,
                        double origin, json_t *details) {
    return owned(arena, json_pack("{s:s, s:s, s:i, s:i, s:f, s:f, s:O*}", "name", name, "ph", "X",
                                  "pid", 1, "tid", track, "ts", 1e6 * (when.begin - origin), "dur",
                                  1e6 * (when.end - when.begin), "args", details));
}

static json_t *track_of(frit_arena *arena, const char *name, int track) {
    return owned(arena, json_pack("{s:s, s:s, s:i, s:i, s:{s:s}}", "name", "thread_name", "ph", "M",
                                  "pid", 1, "tid", track, "args", "name", name));
}

/* The first track has the steps, and the others have each thread's part of them. */
static json_t *events_of(frit_arena *arena, const frit_profile *profile) {
    enum { STEPS_TRACK = 1 };
    json_t *events = owned(arena, json_array());
    append(arena, events, track_of(arena, "steps", STEPS_TRACK));
    for (int thread = 0; thread < profile->threads; thread++)
        append(arena, events,
               track_of(arena, frit_format(arena, "thread %d", thread), STEPS_TRACK + 1 + thread));
    double origin = 0;
    for (int i = 0; i < profile->count; i++) {
        const frit_timed_step *step = &profile->steps[i];
        const char *name = step->account.loops;
        if (!step->lap.times) continue;
        if (origin == 0) origin = step->lap.whole.begin;
        append(arena, events,
               event_of(arena, name, STEPS_TRACK, step->lap.whole, origin,
                        details_of(arena, step, i)));
        for (int thread = 0; thread < profile->threads; thread++)
            if (step->lap.threads[thread].begin != 0)
                append(arena, events,
                       event_of(arena, name, STEPS_TRACK + 1 + thread, step->lap.threads[thread],
                                origin, NULL));
    }
    return events;
}

void frit_print_trace(frit_text *text, const frit_profile *profile) {
    frit_arena *work = frit_arena_child(text->arena);
    json_t *events = events_of(work, profile);
    finish(text, work,
           json_pack("{s:O, s:O}", "traceEvents", events, "otherData", machine_of(work, profile)));
}
