/* Reductions. A squad is a grid: some of its threads are side by side on different results, and the
 * others share each result's terms. Neighbours go along whichever lies along memory, and take it in
 * bundles. The partial results then meet, in an order that depends on the extents alone. */
#include "kernel/gpu/squad.h"
#include "schedule/pointwise.h"

enum {
    FEW_TERMS = 16,   /* which are not worth sharing */
    FAN_IN = 16,      /* partial results that one thread combines between barriers */
    LINE_THREADS = 8, /* whose bundles fill a cache line */
};

typedef struct grid {
    frit_squad results, terms;
    int distance; /* between the threads that share a result */
} grid;

/* Those of one thread, which has a result in each lane. */
typedef struct totals {
    int count;
    frit_expr items[FRIT_MOST_BUNDLED];
} totals;

static grid choose_grid(const frit_plan *plan, frit_squad squad, const frit_sweep *sweep,
                        bool along_memory, int lanes) {
    frit_expr terms = frit_axes_size(plan->pool, &sweep->reduced),
              results = frit_axes_size(plan->pool, &sweep->axes);
    double wide = frit_plan_estimate(plan, results) / lanes;
    if (terms->range.max <= FEW_TERMS || (!along_memory && wide >= FRIT_ENOUGH_THREADS * lanes))
        return (grid){squad, {frit_expr_index(plan->pool, 0), 1}, 1};
    int abreast =
        along_memory ? 1 : frit_threads_for(wide, 1, lanes > 1 ? LINE_THREADS : FRIT_WARP);
    double wanted = frit_expr_is_constant(terms)
                        ? frit_threads_per_row((double)terms->number.integer, results)
                        : FRIT_GROUP;
    int sharing = frit_threads_for(wanted, 1, squad.size > abreast ? squad.size / abreast : 1);
    abreast = squad.size / sharing;
    int inner = along_memory ? sharing : abreast;
    frit_expr near = frit_expr_modulo(squad.member, inner),
              far = frit_expr_over(squad.member, inner);
    return along_memory ? (grid){{far, abreast}, {near, sharing}, 1}
                        : (grid){{near, abreast}, {far, sharing}, abreast};
}

static frit_expr combine(const frit_plan *plan, const frit_sweep *sweep, frit_expr a, frit_expr b) {
    return frit_accumulate(sweep->combine, plan->settings.strict, a, b);
}

/* ---- A thread's own terms ---- */

/* It folds to one of them once the lane is known. */
static frit_expr by_lane(frit_expr lane, int count, const frit_expr *values) {
    frit_expr chosen = values[0];
    for (int i = 1; i < count; i++)
        chosen =
            frit_expr_select(frit_expr_eq(lane, frit_expr_index(lane->pool, i)), values[i], chosen);
    return chosen;
}

/* Makes each bundle of the last reduced axis into one term. */
static frit_sweep with_bundled_terms(const frit_plan *plan, frit_sweep sweep, frit_bundle bundle) {
    frit_expr term = sweep.term;
    sweep.term = frit_in_lane(plan, term, bundle, 0);
    for (int lane = 1; lane < bundle.lanes; lane++)
        sweep.term = combine(plan, &sweep, sweep.term, frit_in_lane(plan, term, bundle, lane));
    sweep.reduced.items[sweep.reduced.count - 1] = bundle.number;
    return sweep;
}

/* Leaves a sweep with the terms that one member has: every so many of them all. */
static void deal_terms(frit_cursor *cursor, frit_squad squad, frit_sweep *sweep) {
    frit_pool *pool = cursor->plan->pool;
    frit_axes all = sweep->reduced;
    frit_expr count = frit_axes_size(pool, &all),
              turn = frit_new_counter(cursor, frit_expr_over_up(count, squad.size));
    frit_expr place = frit_expr_add(frit_expr_times(turn, squad.size), squad.member);
    bool is_even = frit_expr_is(frit_expr_modulo(count, squad.size), 0);
    frit_axes at = frit_counters_at(
        is_even ? place : frit_expr_min(place, frit_expr_plus(count, -1)), all.count, all.items);
    sweep->term = frit_expr_substitute(sweep->term, all.count, all.items, at.items);
    if (!is_even)
        sweep->term =
            frit_expr_select(frit_expr_lt(place, count), sweep->term,
                             frit_combiner_identity(pool, sweep->combine, sweep->total->dtype));
    sweep->reduced.count = 0;
    frit_axes_push_counter(&sweep->reduced, turn);
}

/* Sets the registers in `own`. The term is of `lane`, if there are several. */
static void reduce_alone(frit_cursor cursor, frit_squad squad, frit_sweep sweep, frit_expr lane,
                         const totals *own) {
    frit_pool *pool = cursor.plan->pool;
    if (squad.size > 1) deal_terms(&cursor, squad, &sweep);
    frit_lane_span spans[FRIT_MOST_BUNDLED];
    frit_expr values[FRIT_MOST_BUNDLED],
        identity = frit_combiner_identity(pool, sweep.combine, sweep.total->dtype);
    for (int i = 0; i < own->count; i++) {
        spans[i] = (frit_lane_span){lane, frit_expr_index(pool, i), frit_expr_index(pool, 1), 1};
        values[i] = combine(cursor.plan, &sweep, identity,
                            frit_expr_substitute(sweep.term, 1, &lane, &spans[i].base));
    }
    if (sweep.reduced.count) frit_lower_reduction(cursor, &sweep, own->count, spans, values);
    for (int i = 0; i < own->count; i++) frit_assign(cursor, own->items[i], values[i]);
}

/* ---- Where they meet ---- */

/* CUDA's threads can read each other's registers. Returns how many have met. */
static int gather_in_warp(frit_cursor cursor, grid threads, const frit_sweep *sweep,
                          const totals *own) {
    int met = 1;
    if (cursor.plan->settings.target->instructions != FRIT_CUDA) return met;
    for (; met < threads.terms.size && met * threads.distance < FRIT_WARP; met *= 2)
        FRIT_EACH(const frit_expr, total, *own) {
            frit_expr other = frit_new_register(cursor, (*total)->dtype, 1),
                      apart = frit_expr_index(other->pool, (int64_t)met * threads.distance);
            frit_add_statement(cursor, (frit_statement){.kind = FRIT_EXCHANGE,
                                                        .subject = other,
                                                        .begin = *total,
                                                        .end = apart});
            frit_assign(cursor, *total, combine(cursor.plan, sweep, *total, other));
        }
    return met;
}

/* One member in every `met` has a partial result. Each total is then right only in the first. */
static void gather_in_group(frit_cursor cursor, frit_squad squad, grid threads, int met,
                            const frit_sweep *sweep, totals *own) {
    const frit_buffer *partials =
        frit_new_shared(cursor, sweep->total->dtype, (int64_t)squad.size * own->count);
    for (int count = threads.terms.size / met; count > 1;) {
        frit_expr left = frit_expr_index(cursor.plan->pool, (int64_t)count * met);
        frit_cursor writing =
            frit_open_branch(cursor, frit_expr_lt(threads.terms.member, left), NULL);
        int taken = count < FAN_IN ? count : FAN_IN;
        count /= taken;
        for (int lane = 0; lane < own->count; lane++) {
            frit_expr place = frit_expr_plus(squad.member, (int64_t)lane * squad.size),
                      *total = &own->items[lane];
            frit_assign(writing, frit_load_at(partials, place), *total);
            *total = frit_load_at(partials, place);
            for (int i = 1; i < taken; i++) {
                place = frit_expr_plus(place, (int64_t)count * met * threads.distance);
                *total = combine(cursor.plan, sweep, *total, frit_load_at(partials, place));
            }
        }
        frit_add_barrier(cursor);
    }
}

/* ---- The whole ---- */

typedef struct reduction {
    frit_sweep sweep;
    frit_bundle down, across; /* of its terms, or of its results */
    frit_axes loops;          /* over those results, or their bundles */
    frit_expr lane;
    grid threads;
} reduction;

static reduction describe(frit_cursor *cursor, frit_squad squad, frit_sweep sweep) {
    const frit_plan *plan = cursor->plan;
    frit_expr last = sweep.reduced.items[sweep.reduced.count - 1],
              zero = frit_expr_index(plan->pool, 0);
    reduction job = {
        sweep, {last, last, .lanes = 1}, {zero, zero, .lanes = 1}, .loops = sweep.axes};
    bool along_memory = frit_reads_along(plan->arena, sweep.term, last),
         is_long = frit_axes_size(plan->pool, &sweep.reduced)->range.max > FEW_TERMS;
    if (!along_memory && is_long && sweep.axes.count && frit_is_outermost(*cursor)) {
        frit_expr *axis = &job.loops.items[sweep.axes.count - 1];
        if (frit_reads_along(plan->arena, sweep.term, *axis))
            *axis =
                (job.across = frit_choose_bundle(cursor, &sweep, *axis, FRIT_FIT_ALWAYS)).number;
    }
    job.threads = choose_grid(plan, squad, &sweep, along_memory, job.across.lanes);
    if (along_memory && job.threads.terms.size > 1)
        job.down = frit_choose_bundle(cursor, &sweep, last, FRIT_FIT_WHEN_RUN);
    job.lane = frit_new_counter(cursor, frit_expr_index(plan->pool, job.across.lanes));
    return job;
}

static totals reduce_own_terms(frit_cursor cursor, const reduction *job, const frit_axes *at) {
    const frit_plan *plan = cursor.plan;
    totals own = {.count = job->across.lanes}, terms = {0};
    frit_sweep plain = job->sweep;
    for (int i = 0; i < own.count; i++) {
        own.items[i] = frit_new_register(cursor, plain.total->dtype, 1);
        terms.items[i] = frit_in_lane(plan, plain.term, job->across, i);
    }
    plain.term = by_lane(job->lane, own.count, terms.items);
    frit_sweep forms[] = {with_bundled_terms(plan, plain, job->down), plain};
    frit_cursor sides[] = {cursor, cursor};
    if (job->down.must_fill)
        sides[0] = frit_open_branch(cursor, frit_bundles_fill_axis(job->down), &sides[1]);
    for (int i = 0; i <= job->down.must_fill; i++) {
        forms[i].term = frit_expr_substitute(forms[i].term, at->count, job->loops.items, at->items);
        reduce_alone(sides[i], job->threads.terms, forms[i], job->lane, &own);
    }
    return own;
}

static void store_results(frit_cursor cursor, const reduction *job, const frit_axes *at,
                          totals own) {
    frit_sweep sweep = {.stores = job->sweep.stores};
    for (int i = 0; i < own.count; i++) own.items[i] = frit_hold(cursor, own.items[i]);
    frit_expr total = by_lane(frit_expr_modulo(job->across.axis, own.count), own.count, own.items);
    frit_sweep_substitute(&sweep, 1, &job->sweep.total, &total);
    sweep.stores = frit_bundle_stores(cursor.plan, sweep.stores, job->across);
    frit_sweep_substitute(&sweep, at->count, job->loops.items, at->items);
    frit_assign_all(cursor, sweep.stores);
}

void frit_squad_reduce(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    bool is_inner = !frit_is_outermost(cursor);
    reduction job = describe(&cursor, squad, sweep);
    frit_squad terms = job.threads.terms;
    frit_expr stores = frit_expr_bool(cursor.plan->pool, true);
    frit_axes at =
        frit_share_out(&cursor, job.threads.results, &job.loops, terms.size > 1 ? &stores : NULL);
    totals own = reduce_own_terms(cursor, &job, &at);
    int met = gather_in_warp(cursor, job.threads, &sweep, &own);
    if (met < terms.size) gather_in_group(cursor, squad, job.threads, met, &sweep, &own);
    frit_expr is_first = frit_expr_lt(terms.member, frit_expr_index(stores->pool, 1));
    store_results(frit_open_branch(cursor, frit_expr_and(stores, is_first), NULL), &job, &at, own);
    /* The next turn writes the partial results again. */
    if (met < terms.size && is_inner && sweep.axes.count) frit_add_barrier(cursor);
}
