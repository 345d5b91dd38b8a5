#include "jit/plans.h"

#include <string.h>

enum {
    LARGE_WORKSPACE = 1 << 20, /* bytes, which a plan keeps only while it is in use */
    RECENT_USES = 32,
};

/* ---- Patterns ---- */

static bool fits(frit_pattern pattern, const int64_t *numbers) {
    for (int i = 0; i < pattern.count; i++) {
        int symbol = pattern.symbols[i];
        if (numbers[i] != (symbol < 0 ? pattern.numbers[i] : numbers[symbol])) return false;
    }
    return true;
}

/* The narrowest pattern that fits the batch and all that `old` did, which may be NULL. Numbers that
 * have always been equal share a symbol. */
static frit_pattern widened(frit_arena *arena, const frit_pattern *old, const frit_batch *batch) {
    int count = batch->numbers.count;
    const int64_t *numbers = batch->numbers.items;
    int *symbols = FRIT_NEW(arena, int, count);
    for (int i = 0; i < count; i++) {
        symbols[i] = -1;
        if (!old || (old->symbols[i] < 0 && old->numbers[i] == numbers[i])) continue;
        int first = 0;
        while (numbers[first] != numbers[i] || old->numbers[first] != old->numbers[i] ||
               old->symbols[first] != old->symbols[i])
            first++;
        symbols[i] = first;
    }
    return (frit_pattern){count, FRIT_COPY(arena, int64_t, numbers, count), symbols};
}

static bool could_be_sizes(frit_word_list numbers) {
    for (int i = 0; i < numbers.count; i++)
        if (numbers.items[i] > FRIT_MAX_ELEMENTS || numbers.items[i] < -FRIT_MAX_ELEMENTS)
            return false;
    return true;
}

/* ---- Compiling ---- */

static void release_context(void *data) {
    frit_batch_plan *plan = data;
    frit_context_destroy(plan->context);
    plan->context = NULL;
}

typedef struct compilation {
    frit_plans *plans;
    const frit_batch *batch;
    const frit_pattern *old;
    frit_arena *arena;
    frit_batch_plan *plan;
} compilation;

static frit_choices choices_for(frit_choices choices, const frit_depot *depot) {
    if (!depot) return choices;
    choices.device = depot->place;
    choices.settings.target = depot->place.driver->target;
    choices.targets = 0;
    return choices;
}

static void compile(void *data) {
    compilation *job = data;
    frit_arena *arena = job->arena, *work = frit_arena_child(arena);
    frit_word_list form = job->batch->form, extra = {0};
    frit_pattern pattern = widened(arena, job->old, job->batch);
    frit_graph *graph = frit_batch_graph(work, job->batch, pattern, &extra);
    frit_batch_graph_check(graph, job->batch, pattern);
    frit_choices choices = choices_for(job->plans->choices, job->batch->depot);
    frit_program *program = frit_program_in(arena, graph, &choices);
    job->plans->compilations++;

    job->plan = FRIT_NEW(arena, frit_batch_plan, 1);
    *job->plan = (frit_batch_plan){
        .arena = arena,
        .form = {FRIT_COPY(arena, int64_t, form.items, form.count), form.count, form.count},
        .pattern = pattern,
        .program = program,
        .extra_inputs = {extra.count, FRIT_COPY(arena, int64_t, extra.items, extra.count)}};
    frit_arena_defer(arena, release_context, job->plan);
    frit_arena_free(work);
}

/* NULL if the ops refuse the symbols that it would take to widen `old`. */
static frit_batch_plan *new_plan(frit_plans *plans, const frit_batch *batch,
                                 const frit_pattern *old) {
    frit_error *error = frit_arena_error(plans->arena);
    compilation job = {plans, batch, old, frit_arena_child(plans->arena), NULL};
    if (frit_try(error, compile, &job)) return job.plan;
    frit_arena_free(job.arena);
    if (old && (error->status == FRIT_ERROR_ARGUMENT || error->status == FRIT_ERROR_UNSUPPORTED))
        return NULL;
    frit_raise_again(error);
}

/* ---- The cache ---- */

void frit_plans_reset(frit_plans *plans, const frit_choices *choices) {
    while (plans->count) frit_arena_free(plans->items[--plans->count]->arena);
    plans->choices.cache = NULL;
    frit_arena *arena = frit_arena_renew(&plans->settings, plans->arena);
    const char *cache = choices->cache ? frit_format(arena, "%s", choices->cache) : NULL;
    plans->choices = *choices;
    plans->choices.cache = cache;
    plans->choices.bindings = plans->choices.limits = (frit_binding_list){0};
}

uint64_t frit_batch_hash(const frit_batch *batch) {
    return frit_hash_bytes(0, batch->form.items, batch->form.count * sizeof(int64_t));
}

/* The place of the form's plan, or -1. */
static int find(const frit_plans *plans, frit_word_list form, uint64_t hash) {
    for (int i = 0; i < plans->count; i++)
        if (plans->hashes[i] == hash && plans->items[i]->form.count == form.count &&
            memcmp(plans->items[i]->form.items, form.items, form.count * sizeof(int64_t)) == 0)
            return i;
    return -1;
}

bool frit_plans_know(const frit_plans *plans, const frit_batch *batch) {
    return find(plans, batch->form, frit_batch_hash(batch)) >= 0;
}

static int least_recent(const frit_plans *plans) {
    int oldest = 0;
    for (int i = 1; i < plans->count; i++)
        if (plans->items[i]->last_use < plans->items[oldest]->last_use) oldest = i;
    return oldest;
}

static frit_batch_plan *keep(frit_plans *plans, int place, uint64_t hash, frit_batch_plan *plan) {
    if (place < 0) place = plans->count < FRIT_MOST_PLANS ? plans->count : least_recent(plans);
    if (place < plans->count) frit_arena_free(plans->items[place]->arena);
    if (place == plans->count) plans->count++;
    plans->hashes[place] = hash;
    return plans->items[place] = plan;
}

static frit_batch_plan *plan_for(frit_plans *plans, frit_batch *batch) {
    uint64_t hash = frit_batch_hash(batch);
    int place = find(plans, batch->form, hash);
    if (place < 0) return keep(plans, place, hash, new_plan(plans, batch, NULL));

    frit_batch_plan *known = plans->items[place];
    if (could_be_sizes(batch->numbers)) {
        if (fits(known->pattern, batch->numbers.items)) return known;
        frit_batch_plan *wider = known->is_rigid ? NULL : new_plan(plans, batch, &known->pattern);
        if (wider) return keep(plans, place, hash, wider);
        known->is_rigid = true;
    }
    known->last_use = plans->clock;
    for (int i = 0; i < batch->numbers.count; i++)
        FRIT_PUSH(plans->arena, &batch->form, batch->numbers.items[i]);
    hash = frit_batch_hash(batch);
    place = find(plans, batch->form, hash);
    return place < 0 ? keep(plans, place, hash, new_plan(plans, batch, NULL)) : plans->items[place];
}

bool frit_plan_give_up_symbols(frit_batch_plan *plan) {
    bool any = false;
    for (int i = 0; i < plan->pattern.count; i++) {
        any |= plan->pattern.symbols[i] >= 0;
        plan->pattern.symbols[i] = -1;
    }
    plan->is_rigid |= any;
    return any;
}

void frit_plans_release_workspaces(frit_plans *plans) {
    for (int i = 0; i < plans->count; i++) release_context(plans->items[i]);
}

/* A GPU's are kept until memory runs out, since giving one back waits for the device. */
static void release_idle_workspaces(frit_plans *plans) {
    for (int i = 0; i < plans->count; i++) {
        frit_batch_plan *plan = plans->items[i];
        if (plan->context && !plan->program->choices.device.driver &&
            plan->context->team.memory.capacity > LARGE_WORKSPACE &&
            plans->clock - plan->last_use > RECENT_USES)
            release_context(plan);
    }
}

frit_batch_plan *frit_plans_provide(frit_plans *plans, frit_batch *batch) {
    frit_batch_plan *plan = plan_for(plans, batch);
    plan->last_use = ++plans->clock;
    if (plans->clock % RECENT_USES == 0) release_idle_workspaces(plans);
    if (!plan->context) plan->context = frit_context_create(plan->program);
    if (!plan->context)
        frit_raise(frit_arena_error(plans->arena), FRIT_ERROR_MEMORY, "out of memory");
    return plan;
}
