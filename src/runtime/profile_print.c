/* A profile as a table, and as a trace. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/profile.h"

/* ---- Ops ---- */

static bool same_origin(const frit_node *a, const frit_node *b) {
    return a->origin && b->origin ? strcmp(a->origin, b->origin) == 0 : a->origin == b->origin;
}

static void print_escaped(frit_text *text, const char *string, bool only_ascii) {
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        bool escapes = *at < ' ' || *at == 0x7f || (only_ascii && *at > 0x7f);
        frit_text_print(text, escapes ? "\\x%02x" : "%c", *at);
    }
}

/* Prints the distinct ops from `first` on that have its origin, and marks all of those done. */
static void print_origin(frit_text *text, frit_node_list ops, int first, bool *done) {
    bool named[FRIT_OP_COUNT] = {0};
    for (int i = first; i < ops.count; i++) {
        frit_primitive op = ops.items[i]->op;
        if (!same_origin(ops.items[i], ops.items[first])) continue;
        if (!named[op]) frit_text_print(text, "%s%s", i > first ? ", " : "", frit_ops[op].name);
        named[op] = done[i] = true;
    }
    if (!ops.items[first]->origin) return;
    frit_text_print(text, " at ");
    print_escaped(text, ops.items[first]->origin, false);
}

typedef FRIT_LIST(const char *) lines;

/* One for each origin, such as "dot, add at model.frit:3". */
static lines lines_of(frit_arena *arena, frit_node_list ops) {
    lines found = {0};
    bool *done = FRIT_NEW(arena, bool, ops.count);
    for (int i = 0; i < ops.count; i++) {
        if (done[i]) continue;
        frit_text line = {.arena = arena};
        print_origin(&line, ops, i, done);
        FRIT_PUSH(arena, &found, line.bytes);
    }
    return found;
}

/* ---- The table ---- */

/* Steps that run one kernel over the same loops, with their figures added up. */
typedef struct group {
    int first;
    int64_t count;
    double seconds, busy, flops, single_flops, bytes;
} group;

typedef FRIT_LIST(group) groups;

static void add_step(group *sum, const frit_timed_step *step) {
    sum->count += step->lap.times;
    sum->seconds += step->seconds;
    sum->busy += step->busy;
    sum->flops += step->account.flops;
    sum->single_flops += step->account.single_flops;
    sum->bytes += step->account.bytes;
}

static bool are_alike(const frit_timed_step *a, const frit_timed_step *b) {
    return a->lap.kernel && a->lap.kernel == b->lap.kernel &&
           strcmp(a->account.loops, b->account.loops) == 0;
}

static int slowest_first(const void *a, const void *b) {
    const group *left = a, *right = b;
    if (left->seconds != right->seconds) return left->seconds < right->seconds ? 1 : -1;
    return left->first - right->first;
}

static groups groups_of(frit_arena *arena, const frit_profile *profile) {
    groups all = {0};
    for (int i = 0; i < profile->count; i++) {
        if (!profile->steps[i].lap.times) continue;
        int at = 0;
        while (at < all.count &&
               !are_alike(&profile->steps[all.items[at].first], &profile->steps[i]))
            at++;
        if (at == all.count) FRIT_PUSH(arena, &all, (group){.first = i});
        add_step(&all.items[at], &profile->steps[i]);
    }
    if (all.count) qsort(all.items, (size_t)all.count, sizeof *all.items, slowest_first);
    return all;
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static void print_figures(frit_text *text, const frit_profile *profile, group row, group total) {
    const frit_machine *machine = &profile->machine;
    double idle = row.busy < row.seconds ? 1 - row.busy / row.seconds : 0;
    frit_text_print(text, "%10.3f %5.1f%% %5lld %10.1f %8.1f ", 1e3 * row.seconds,
                    100 * ratio(row.seconds, total.seconds), (long long)row.count,
                    1e6 * ratio(row.seconds, (double)row.count),
                    1e-9 * ratio(row.flops, row.seconds));
    if (!profile->gpu)
        frit_text_print(text, "%4.0f%% ",
                        100 * ratio(row.single_flops, row.seconds * machine->flops));
    frit_text_print(text, "%7.1f %5.0f%% ", 1e-9 * ratio(row.bytes, row.seconds),
                    100 * ratio(row.bytes, row.seconds * machine->bytes));
    if (!profile->gpu) frit_text_print(text, "%4.0f%% ", 100 * idle);
    frit_text_print(text, " ");
}

static void print_machine(frit_text *text, const frit_profile *profile) {
    frit_text_print(text, "machine: %s on ", profile->target->name);
    if (profile->gpu) {
        print_escaped(text, profile->gpu, false);
        frit_text_print(text, "; a copy moves %.1f GB/s\n", 1e-9 * profile->machine.bytes);
    } else {
        frit_text_print(text, "%d thread%s; peak %.1f GFLOP/s of f32, memory %.1f GB/s\n",
                        profile->threads, profile->threads == 1 ? "" : "s",
                        1e-9 * profile->machine.flops, 1e-9 * profile->machine.bytes);
    }
}

void frit_profile_print(frit_text *text, const frit_profile *profile) {
    frit_arena *work = frit_arena_child(text->arena);
    group total = {0};
    for (int i = 0; i < profile->count; i++) add_step(&total, &profile->steps[i]);
    print_machine(text, profile);
    frit_text_print(text, "run: %.3f ms, the median of %d; %.4g GFLOP, %.4g MB\n\n",
                    1e3 * profile->seconds, profile->runs, 1e-9 * total.flops, 1e-6 * total.bytes);
    frit_text_print(text, "        ms  share steps    us each  GFLOP/s%s    GB/s memory%s\n",
                    profile->gpu ? "" : "  peak", profile->gpu ? "" : "  idle");
    print_figures(text, profile, total, total);
    frit_text_print(text, "all steps\n");
    groups all = groups_of(work, profile);
    for (int i = 0; i < all.count; i++) {
        const frit_account *account = &profile->steps[all.items[i].first].account;
        print_figures(text, profile, all.items[i], total);
        frit_text_print(text, "step %d: %s\n", all.items[i].first, account->loops);
        lines ops = lines_of(work, account->ops);
        for (int j = 0; j < ops.count; j++) frit_text_print(text, "%24s%s\n", "", ops.items[j]);
    }
    frit_arena_free(work);
}

/* ---- The trace ---- */

static void release(void *value) {
    json_decref(value);
}

/* Given UTF-8, Jansson fails for no other reason. */
static void require_memory(const frit_arena *arena, bool enough) {
    if (!enough)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_MEMORY, "out of memory for the trace");
}

static json_t *owned(frit_arena *arena, json_t *value) {
    require_memory(arena, value != NULL);
    frit_arena_defer(arena, release, value);
    return value;
}

static void append(frit_arena *arena, json_t *array, json_t *item) {
    require_memory(arena, json_array_append_new(array, item) == 0);
}

/* A path or a name may have any bytes, and JSON takes only UTF-8. */
static json_t *string_of(frit_arena *arena, const char *line) {
    json_t *string = json_string(line);
    if (string) return string;
    frit_text escaped = {.arena = arena};
    print_escaped(&escaped, line, true);
    return json_string(escaped.bytes);
}

static json_t *details_of(frit_arena *arena, const frit_timed_step *step, int position) {
    json_t *ops = owned(arena, json_array());
    lines found = lines_of(arena, step->account.ops);
    for (int i = 0; i < found.count; i++) append(arena, ops, string_of(arena, found.items[i]));
    return owned(arena,
                 json_pack("{s:i, s:O, s:I, s:f, s:f, s:f}", "step", position, "ops", ops, "tasks",
                           (json_int_t)step->lap.tasks, "flops", step->account.flops, "bytes",
                           step->account.bytes, "median_us", 1e6 * step->seconds));
}

static json_t *event_of(const char *name, int track, frit_interval when, double origin,
                        json_t *details) {
    return json_pack("{s:s, s:s, s:i, s:i, s:f, s:f, s:O*}", "name", name, "ph", "X", "pid", 1,
                     "tid", track, "ts", 1e6 * (when.begin - origin), "dur",
                     1e6 * (when.end - when.begin), "args", details);
}

static json_t *track_of(const char *name, int track) {
    return json_pack("{s:s, s:s, s:i, s:i, s:{s:s}}", "name", "thread_name", "ph", "M", "pid", 1,
                     "tid", track, "args", "name", name);
}

/* The first track has the steps, and the others have each thread's part of them. */
static json_t *events_of(frit_arena *arena, const frit_profile *profile) {
    enum { STEPS_TRACK = 1 };
    json_t *events = owned(arena, json_array());
    append(arena, events, track_of("steps", STEPS_TRACK));
    for (int thread = 0; thread < profile->threads; thread++)
        append(arena, events,
               track_of(frit_format(arena, "thread %d", thread), STEPS_TRACK + 1 + thread));
    double origin = 0;
    for (int i = 0; i < profile->count; i++) {
        const frit_timed_step *step = &profile->steps[i];
        const char *name = step->account.loops;
        if (!step->lap.times) continue;
        if (origin == 0) origin = step->lap.whole.begin;
        append(arena, events,
               event_of(name, STEPS_TRACK, step->lap.whole, origin, details_of(arena, step, i)));
        for (int thread = 0; thread < profile->threads; thread++)
            if (step->lap.threads[thread].begin != 0)
                append(arena, events,
                       event_of(name, STEPS_TRACK + 1 + thread, step->lap.threads[thread], origin,
                                NULL));
    }
    return events;
}

static json_t *machine_of(frit_arena *arena, const frit_profile *profile) {
    const frit_machine *machine = &profile->machine;
    const char *target = profile->target->name;
    if (profile->gpu)
        return owned(arena,
                     json_pack("{s:s, s:o, s:f}", "target", target, "gpu",
                               string_of(arena, profile->gpu), "bytes_per_second", machine->bytes));
    return owned(arena,
                 json_pack("{s:s, s:i, s:f, s:f}", "target", target, "threads", profile->threads,
                           "flops_per_second", machine->flops, "bytes_per_second", machine->bytes));
}

void frit_profile_trace(frit_text *text, const frit_profile *profile) {
    frit_arena *work = frit_arena_child(text->arena);
    const json_t *trace =
        owned(work, json_pack("{s:O, s:O}", "traceEvents", events_of(work, profile), "otherData",
                              machine_of(work, profile)));
    size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(15),
           length = json_dumpb(trace, NULL, 0, flags);
    char *bytes = FRIT_NEW(work, char, length);
    require_memory(work, length && json_dumpb(trace, bytes, length, flags) == length);
    frit_text_append(text, bytes, length);
    frit_text_print(text, "\n");
    frit_arena_free(work);
}
