/* A step as a kernel of work groups. No kernel has an atomic operation, so every run gives the same
 * bits. */
#include "kernel/gpu/squad.h"

static void lower_sweep(frit_cursor cursor, frit_squad squad, const frit_nest *nest, int fixed) {
    frit_sweep sweep = frit_sweep_of(cursor.plan, nest, fixed);
    frit_write_out_reduction(cursor.plan, &sweep);
    (sweep.term ? frit_squad_reduce : frit_squad_map)(cursor, squad, sweep);
}

/* Gives each thread one place of some loops, and fixes their counters there. */
static frit_cursor open_threads(frit_cursor cursor, const frit_axes *loops) {
    frit_expr count = frit_counters_size(cursor.plan->pool, loops->count, loops->items);
    int threads = frit_threads_for((double)count->range.max, FRIT_WARP, FRIT_GROUP / 2);
    frit_squad group = frit_open_group(&cursor, threads);
    frit_axes at = frit_share_out(&cursor, group, loops, NULL);
    for (int i = 0; i < loops->count; i++)
        frit_add_statement(
            cursor,
            (frit_statement){.kind = FRIT_LET, .subject = loops->items[i], .begin = at.items[i]});
    return cursor;
}

static void lower_rows(frit_cursor cursor, const frit_step *step) {
    frit_pool *pool = cursor.plan->pool;
    frit_axes shared = step->nests.items[0]->axes;
    shared.count = step->nests.items[1]->shared.loops;
    frit_squad squad = {frit_expr_index(pool, 0), 1};
    if (step->threads == 1) {
        cursor = open_threads(cursor, &shared);
    } else {
        squad = frit_open_group(&cursor, step->threads);
        cursor =
            frit_open_rows(cursor, shared.count, shared.items, frit_expr_index(pool, FRIT_GRAIN));
    }
    for (int n = 0; n < step->nests.count; n++) {
        if (n > 0 && squad.size > 1) frit_add_barrier(cursor);
        lower_sweep(cursor, squad, step->nests.items[n], shared.count);
    }
}

/* A thread that finds a fault goes back to look for the first. All such threads find the same. */
static void lower_check(frit_cursor cursor, const frit_nest *nest) {
    frit_squad group = frit_open_group(&cursor, FRIT_GROUP);
    frit_axes at = frit_share_out(&cursor, group, &nest->axes, NULL);
    frit_expr holds = frit_expr_substitute(frit_resolve(cursor.plan, nest->term), nest->axes.count,
                                           nest->axes.items, at.items);
    frit_search_for_fault(frit_open_branch(cursor, frit_expr_unary(FRIT_SCALAR_NOT, holds), NULL),
                          nest);
}

/* A prime, so that it divides no stride. */
static int64_t count_owners(const frit_plan *plan, const frit_nest *scatter) {
    enum { ENOUGH_THREADS = 32768, UPDATES_EACH = 8 };
    static const int64_t primes[] = {1021, 251, 61, 13};
    double lines = frit_plan_estimate(
               plan, frit_counters_size(plan->pool, scatter->axes.count, scatter->axes.items)),
           updates = frit_plan_estimate(plan, frit_counters_size(plan->pool, scatter->reduced.count,
                                                                 scatter->reduced.items));
    for (int i = 0; i < FRIT_COUNT(primes); i++)
        if ((double)primes[i] * lines <= ENOUGH_THREADS &&
            (double)primes[i] * UPDATES_EACH <= updates)
            return primes[i];
    return 1;
}

/* A thread goes along each line. A line of a scatter has several, which all read every index, and
 * each make the updates to the places that they own. So updates to one place keep their order. */
static void lower_serial(frit_cursor cursor, const frit_nest *nest) {
    const frit_plan *plan = cursor.plan;
    frit_assignments stores = frit_resolve_stores(plan, nest);
    int64_t owners = nest->term ? count_owners(plan, nest) : 1;
    frit_expr owner = frit_new_counter(&cursor, frit_expr_index(plan->pool, owners)),
              first_line[FRIT_MAX_AXES];
    frit_axes loops = {0};
    frit_axes_push_counter(&loops, owner);
    for (int i = 0; i < nest->axes.count; i++) {
        frit_axes_push(&loops, nest->axes.items[i]);
        first_line[i] = frit_expr_index(plan->pool, 0);
    }
    frit_expr place = frit_expr_substitute(stores.items->place->operands[1], nest->axes.count,
                                           nest->axes.items, first_line);
    cursor =
        frit_open_loops(open_threads(cursor, &loops), nest->reduced.count, nest->reduced.items);
    frit_assign_all(
        frit_open_branch(cursor, frit_expr_eq(frit_expr_modulo(place, owners), owner), NULL),
        stores);
}

void frit_lower_for_gpu(frit_cursor cursor, const frit_step *step) {
    const frit_nest *nest = step->nests.items[0];
    if (step->nests.count > 1) {
        lower_rows(cursor, step);
        return;
    }
    switch (nest->kind) {
    case FRIT_NEST_CHECK: lower_check(cursor, nest); break;
    case FRIT_NEST_SERIAL: lower_serial(cursor, nest); break;
    case FRIT_NEST_SORT: frit_group_sort(cursor, nest); break;
    case FRIT_NEST_PRODUCT: frit_group_product(cursor, nest); break;
    default: {
        frit_squad group = frit_open_group(&cursor, FRIT_GROUP);
        lower_sweep(cursor, group, nest, 0);
    }
    }
}
