#include "runtime/contest.h"

#include <string.h>

enum { MOST_METHODS = 1024, ROUNDS = 2 };

typedef enum verdict { UNTRIED, FOR_LIBRARY, FOR_OWN } verdict;

/* ---- Tables by offer ---- */

static bool are_same(const void *a, const void *b) {
    return memcmp(a, b, sizeof(frit_offered)) == 0;
}

/* The item of so many bytes, which starts as zeros. */
static void *item_for(frit_table *table, const frit_offered *offer, size_t bytes) {
    uint64_t hash = frit_hash_bytes(0, offer, sizeof *offer);
    void *item = frit_table_find(table, hash, are_same, offer);
    if (item) return item;
    item = frit_allocate(table->arena, 1, bytes);
    frit_table_put(table, hash, are_same, FRIT_COPY(table->arena, frit_offered, offer, 1), item);
    return item;
}

static verdict *verdict_on(frit_contests *contests, const frit_offered *offer) {
    frit_offered rounded = *offer;
    for (frit_view *view = rounded.tensors; view <= rounded.tensors + offer->count; view++)
        for (int axis = 0; axis < view->rank; axis++) {
            view->shape[axis] = __builtin_clzll((uint64_t)view->shape[axis]);
            view->strides[axis] = view->strides[axis] == 1;
        }
    contests->verdicts.arena = contests->workshop.arena;
    return item_for(&contests->verdicts, &rounded, sizeof(verdict));
}

bool frit_contests_tidy(frit_contests *contests) {
    if (contests->methods.count < MOST_METHODS) return false;
    frit_arena_free(contests->methods.arena);
    contests->methods = (frit_table){0};
    return true;
}

/* ---- The library's side ---- */

typedef struct entrant {
    bool is_known;
    const frit_method *method; /* NULL if the library declines */
} entrant;

typedef struct trial {
    frit_contests *contests;
    const frit_bid *bid;
    frit_work work;
    const frit_method *method;
} trial;

static frit_error *error_of(const trial *job) {
    return frit_arena_error(job->contests->workshop.arena);
}

/* False if a library could not take the tensors. */
static bool gather_work(const frit_bid *bid, frit_work *work) {
    const frit_call *call = bid->call;
    work->stream = bid->queue.stream;
    work->room = call->workspace + -(uintptr_t)call->workspace % FRIT_LIBRARY_ALIGNMENT;
    for (int i = 0; i <= bid->offer->count; i++) {
        const frit_view *view = &bid->offer->tensors[i];
        work->addresses[i] = i < bid->offer->count ? call->inputs[i] : call->outputs[0];
        if ((uintptr_t)work->addresses[i] % FRIT_OFFERED_ALIGNMENT) return false;
        for (int axis = 0; axis < view->rank; axis++)
            if (view->shape[axis] < 1) return false;
    }
    return true;
}

/* Some refusals come only when the work is queued. */
static void try_method(void *data) {
    trial *job = data;
    job->method =
        frit_method_new(job->contests->methods.arena, &job->contests->workshop, job->bid->offer);
    frit_method_run(error_of(job), job->method, job->work, NULL);
}

static const frit_method *method_for(trial *job) {
    frit_table *methods = &job->contests->methods;
    if (!methods->arena) methods->arena = frit_arena_child(job->contests->workshop.arena);
    entrant *found = item_for(methods, job->bid->offer, sizeof *found);
    if (found->is_known || job->bid->is_recording) return found->method;
    if (frit_try(error_of(job), try_method, job)) found->method = job->method;
    frit_error_clear(error_of(job));
    found->is_known = true;
    return found->method;
}

/* ---- Timing ---- */

/* The first round of frit's own kernels loads them, and may hold contests of its own. */
static verdict hold_contest(const trial *job) {
    const frit_bid *bid = job->bid;
    const frit_driver *driver = bid->queue.device->driver;
    frit_arena *arena = frit_arena_child(job->contests->workshop.arena);
    void *marks[3];
    for (int round = 0; round < ROUNDS; round++) {
        marks[0] = driver->mark(arena, bid->queue);
        bid->own(bid->call);
        if (bid->call->fault) frit_raise_again(error_of(job));
        marks[1] = driver->mark(arena, bid->queue);
        frit_method_run(error_of(job), job->method, job->work, NULL);
        marks[2] = driver->mark(arena, bid->queue);
    }
    double own = driver->between(error_of(job), bid->queue.device, marks[0], marks[1]),
           library = driver->between(error_of(job), bid->queue.device, marks[1], marks[2]);
    frit_arena_free(arena);
    return library <= own ? FOR_LIBRARY : FOR_OWN;
}

const frit_method *frit_contests_decide(frit_contests *contests, const frit_bid *bid,
                                        frit_work *work) {
    if (!gather_work(bid, work)) return NULL;
    trial job = {contests, bid, *work, NULL};
    verdict *known = verdict_on(contests, bid->offer);
    job.method = *known == FOR_OWN ? NULL : method_for(&job);
    if (job.method && *known == UNTRIED && !bid->is_recording) *known = hold_contest(&job);
    return *known == FOR_LIBRARY ? job.method : NULL;
}
