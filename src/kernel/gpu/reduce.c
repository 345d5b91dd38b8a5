/* Reductions. A squad is a grid: some of its threads are side by side on different results, and the
 * others share each result's terms. Neighbours go along whichever lies along memory. The partial
 * results then meet in shared memory, in an order that depends on the extents alone. */
#include "kernel/gpu/squad.h"
#include "schedule/pointwise.h"

enum {
    TERMS_EACH = 4, /* that a thread should have */
    FEW_TERMS = 16, /* which are not worth sharing */
    FAN_IN = 16,    /* partial results that one thread combines between barriers */
};

typedef struct grid {
    frit_squad results, terms;
    int distance; /* between the threads that share a result */
} grid;

static grid choose_grid(const frit_plan *plan, frit_squad squad, const frit_sweep *sweep) {
    frit_expr count = frit_counters_size(plan->pool, sweep->reduced.count, sweep->reduced.items);
    double terms = frit_expr_is_constant(count) ? frit_plan_estimate(plan, count) : FRIT_GRAIN,
           results = frit_plan_estimate(
               plan, frit_counters_size(plan->pool, sweep->axes.count, sweep->axes.items));
    bool along_memory =
        frit_reads_along(plan->arena, sweep->term, sweep->reduced.items[sweep->reduced.count - 1]);
    if (count->range.max <= FEW_TERMS || (!along_memory && results >= FRIT_ENOUGH_THREADS))
        return (grid){squad, {frit_expr_index(plan->pool, 0), 1}, 1};
    int abreast = along_memory ? 1 : frit_threads_for(results, 1, FRIT_WARP);
    int sharing =
        frit_threads_for(terms / TERMS_EACH, 1, squad.size > abreast ? squad.size / abreast : 1);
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

/* Makes a bundle of terms into one term, if they fill the last reduced axis. */
static void bundle_terms(frit_cursor *cursor, frit_sweep *sweep) {
    frit_expr *axis = &sweep->reduced.items[sweep->reduced.count - 1], term = sweep->term;
    frit_bundle bundle = frit_choose_bundle(cursor, sweep, *axis);
    if (bundle.lanes == 1 || !frit_expr_is(frit_expr_modulo((*axis)->extent, bundle.lanes), 0))
        return;
    sweep->term = frit_in_lane(cursor->plan, term, bundle, 0);
    for (int lane = 1; lane < bundle.lanes; lane++)
        sweep->term = combine(cursor->plan, sweep, sweep->term,
                              frit_in_lane(cursor->plan, term, bundle, lane));
    *axis = bundle.number;
}

/* Leaves a sweep with the terms that one member has: every so many of them all. */
static void deal_terms(frit_cursor *cursor, frit_squad squad, frit_sweep *sweep) {
    frit_pool *pool = cursor->plan->pool;
    frit_axes all = sweep->reduced;
    frit_expr count = frit_counters_size(pool, all.count, all.items),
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

static frit_expr reduce_alone(frit_cursor cursor, const frit_sweep *sweep) {
    frit_span scalar = frit_scalar_span(cursor.plan->pool);
    frit_expr total =
        frit_combiner_identity(cursor.plan->pool, sweep->combine, sweep->total->dtype);
    if (!sweep->reduced.count) return combine(cursor.plan, sweep, total, sweep->term);
    frit_lower_reduction(cursor, sweep, 1, &scalar, &total);
    return total;
}

/* The total is right only in the first of the threads that share it. */
static frit_expr gather(frit_cursor cursor, frit_squad squad, grid threads, const frit_sweep *sweep,
                        frit_expr own) {
    const frit_buffer *partials = frit_new_shared(cursor, own->dtype, squad.size);
    for (int count = threads.terms.size; count > 1;) {
        frit_expr is_left = frit_expr_lt(threads.terms.member, frit_expr_index(own->pool, count));
        frit_assign(frit_open_branch(cursor, is_left, NULL), frit_load_at(partials, squad.member),
                    own);
        frit_add_barrier(cursor);
        int taken = count < FAN_IN ? count : FAN_IN;
        count /= taken;
        own = frit_load_at(partials, squad.member);
        for (int i = 1; i < taken; i++) {
            frit_expr other = frit_expr_plus(squad.member, (int64_t)i * count * threads.distance);
            own = combine(cursor.plan, sweep, own, frit_load_at(partials, other));
        }
    }
    return own;
}

void frit_squad_reduce(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    grid threads = choose_grid(cursor.plan, squad, &sweep);
    bool is_shared = threads.terms.size > 1, is_inner = !frit_is_outermost(cursor);
    if (is_shared) bundle_terms(&cursor, &sweep);
    if (is_shared) deal_terms(&cursor, threads.terms, &sweep);
    frit_expr stores = frit_expr_bool(cursor.plan->pool, true);
    frit_axes at =
        frit_share_out(&cursor, threads.results, &sweep.axes, is_shared ? &stores : NULL);
    frit_sweep_substitute(&sweep, sweep.axes.count, sweep.axes.items, at.items);
    frit_expr total = reduce_alone(cursor, &sweep);
    if (is_shared) total = gather(cursor, squad, threads, &sweep, total);
    frit_expr is_first = frit_expr_lt(threads.terms.member, frit_expr_index(total->pool, 1));
    frit_cursor first = frit_open_branch(cursor, frit_expr_and(stores, is_first), NULL);
    total = frit_hold(first, total);
    frit_sweep_substitute(&sweep, 1, &sweep.total, &total);
    frit_assign_all(first, sweep.stores);
    /* The next turn writes the partial results again. */
    if (is_shared && is_inner && sweep.axes.count) frit_add_barrier(cursor);
}
