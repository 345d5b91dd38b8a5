/* Scatters. The updates to one place must keep their order. So the indices are sorted, which is
 * stable and brings those updates together, and one thread in each line makes them all. */
#include "kernel/gpu/squad.h"

enum { FEW_UPDATES = 32 }; /* which a thread makes sooner than they are sorted */

/* Its expressions are of `update`, a counter over all the indices. */
typedef struct scatter {
    frit_expr update, count;
    frit_expr key; /* the address in the first line */
    frit_assignment store;
    const frit_buffer *order;
} scatter;

static frit_expr at_update(const scatter *job, frit_expr a, frit_expr update) {
    return frit_expr_substitute(a, 1, &job->update, &update);
}

static frit_expr update_of_rank(const scatter *job, frit_expr rank) {
    return frit_expr_cast(frit_load_at(job->order, rank), FRIT_INDEX);
}

static frit_expr fix_update(frit_cursor *cursor, const scatter *job, frit_expr rank) {
    return frit_fix_counter(cursor, update_of_rank(job, rank), job->count);
}

/* Whether there is an update of the rank that is one `step` from `rank`, with this key. */
static frit_expr has_twin(frit_cursor *cursor, const scatter *job, frit_expr rank, int step,
                          frit_expr key) {
    frit_expr beside =
        frit_expr_max(frit_expr_min(frit_expr_plus(rank, step), frit_expr_plus(job->count, -1)),
                      frit_expr_index(rank->pool, 0));
    frit_expr rival = at_update(job, job->key, fix_update(cursor, job, beside));
    return frit_expr_and(frit_expr_ne(beside, rank), frit_expr_eq(rival, key));
}

static void combine_run(frit_cursor cursor, const scatter *job, frit_expr rank, frit_expr end,
                        frit_expr place) {
    frit_expr total = frit_hold(cursor, place), next = frit_new_counter(&cursor, job->count),
              value = frit_expr_substitute(job->store.value, 1, &job->store.place, &total);
    frit_cursor inside = frit_open_range(cursor, next, rank, end, 0);
    value = at_update(job, value, fix_update(&inside, job, next));
    frit_assign(inside, total, value);
    frit_assign(cursor, place, total);
}

/* Of the updates to one place, the last sets it, or the first combines them all. */
static void make_updates(frit_cursor cursor, const scatter *job, frit_expr rank, bool sets) {
    frit_expr own = fix_update(&cursor, job, rank), place = at_update(job, job->store.place, own),
              key = frit_hold(cursor, at_update(job, job->key, own));
    frit_expr is_idle = has_twin(&cursor, job, rank, sets ? 1 : -1, key);
    cursor = frit_open_branch(cursor, frit_expr_unary(FRIT_SCALAR_NOT, is_idle), NULL);
    if (sets) {
        frit_assign(cursor, place, at_update(job, job->store.value, own));
        return;
    }
    frit_expr next = frit_expr_plus(rank, 1), probe = frit_new_register(cursor, FRIT_INDEX, 1),
              limit = frit_expr_select(has_twin(&cursor, job, rank, 1, key), job->count, next);
    frit_expr is_same = frit_expr_eq(at_update(job, job->key, update_of_rank(job, probe)), key);
    combine_run(cursor, job, rank, frit_search(cursor, next, limit, probe, is_same), place);
}

static scatter describe(const frit_plan *plan, const frit_nest *nest, frit_expr count) {
    scatter job = {.update = frit_expr_variable(FRIT_FIRST_REDUCED_TAG, count), .count = count};
    frit_sweep sweep = {.stores = frit_resolve_stores(plan, nest)};
    frit_axes at = frit_counters_at(job.update, nest->reduced.count, nest->reduced.items),
              first = nest->axes;
    frit_sweep_substitute(&sweep, at.count, nest->reduced.items, at.items);
    job.store = sweep.stores.items[0];
    for (int i = 0; i < first.count; i++) first.items[i] = frit_expr_index(plan->pool, 0);
    job.key = frit_expr_cast(frit_expr_substitute(job.store.place->operands[1], first.count,
                                                  nest->axes.items, first.items),
                             FRIT_I64);
    return job;
}

bool frit_sorted_scatter(frit_cursor cursor, const frit_nest *nest) {
    const frit_plan *plan = cursor.plan;
    const frit_axes *lines = &nest->axes;
    frit_expr count = frit_axes_size(plan->pool, &nest->reduced);
    if (count->range.max <= FEW_UPDATES ||
        frit_axes_size(plan->pool, lines)->range.min >= FRIT_ENOUGH_THREADS)
        return false;
    scatter job = describe(plan, nest, count);
    job.order = frit_new_scratch(cursor, FRIT_I64, count);
    cursor = frit_next_kernel(
        frit_sort_lines(cursor, &(frit_sort){.along = job.update,
                                             .key = job.key,
                                             .result = frit_load_at(job.order, job.update)}));
    /* Neighbouring threads take neighbouring lines, if those lie side by side. */
    frit_expr rank = frit_new_counter(&cursor, count);
    frit_axes loops = *lines;
    frit_axes_push(&loops, rank);
    if (lines->count && frit_lies_along(job.store.place, lines->items[lines->count - 1])) {
        loops.items[lines->count] = lines->items[lines->count - 1];
        loops.items[lines->count - 1] = rank;
    }
    make_updates(frit_open_threads(cursor, &loops), &job, rank, nest->combine == FRIT_COMBINE_SET);
    return true;
}
