/* Maps. Neighbouring threads take neighbouring elements, so that their moves coalesce. */
#include "kernel/gpu/squad.h"

enum { SPREAD = 4, MOST_SPREAD_OPS = 64 };

static frit_assignments stores_at(const frit_plan *plan, frit_sweep sweep, const frit_axes *loops,
                                  const frit_axes *at) {
    return frit_stores_at(plan->arena, sweep.stores, loops->count, loops->items, at->items);
}

/* In place of a bundle that is not aligned, elements that are as far apart as there are bundles. */
static frit_cursor open_scattered(frit_cursor cursor, frit_bundle bundle, frit_expr number) {
    frit_expr lane = frit_new_counter(&cursor, frit_expr_index(number->pool, bundle.lanes));
    frit_expr position =
        frit_expr_add(frit_expr_mul(lane, frit_counter_extent(bundle.number)), number);
    cursor = frit_open_branch(
        frit_open_range(cursor, lane, frit_expr_index(number->pool, 0), lane->extent, 1),
        frit_expr_lt(position, bundle.axis->extent), NULL);
    frit_let(cursor, bundle.axis, position);
    return cursor;
}

/* The thread whose bundle is cut short by the end of the axis does its elements one by one. */
static void map_bundles(frit_cursor cursor, frit_squad squad, frit_sweep sweep,
                        frit_bundle bundle) {
    int last = sweep.axes.count - 1;
    frit_axes loops = sweep.axes;
    loops.items[last] = bundle.number;
    frit_axes at = frit_share_out(&cursor, squad, &loops, NULL);
    frit_sweep whole = sweep;
    whole.stores = frit_bundle_stores(cursor.plan, sweep.stores, bundle);
    frit_expr extent = bundle.axis->extent, first = frit_expr_times(at.items[last], bundle.lanes),
              fits = frit_bundles_fill_axis(bundle);
    if (!bundle.must_fill && !frit_expr_is(fits, true))
        fits = frit_expr_le(frit_expr_plus(first, bundle.lanes), extent);
    frit_cursor rest;
    frit_assign_all(frit_open_branch(cursor, fits, &rest),
                    stores_at(cursor.plan, whole, &loops, &at));
    rest = bundle.must_fill ? open_scattered(rest, bundle, at.items[last])
                            : frit_open_range(rest, bundle.axis, first, extent, 1);
    frit_assign_all(rest, stores_at(cursor.plan, sweep, &loops, &at));
}

/* One scalar for each thread would leave too few bytes on their way to fill the bus. So a thread
 * has several, a group apart, and loads them all before it stores any. */
static void map_spread(frit_cursor cursor, frit_squad squad, frit_sweep sweep, frit_expr count) {
    int64_t each = (int64_t)SPREAD * squad.size;
    frit_expr group = frit_new_counter(&cursor, frit_expr_over_up(count, each));
    cursor = frit_open_groups(cursor, &(frit_axes){1, {group}});
    frit_assignments all = {0};
    for (int64_t apart = 0; apart < each; apart += squad.size) {
        frit_expr place =
            frit_expr_add(frit_expr_plus(frit_expr_times(group, each), apart), squad.member);
        frit_axes at = frit_counters_at(
            frit_fix_counter(&cursor, frit_expr_min(place, frit_expr_plus(count, -1)), count),
            sweep.axes.count, sweep.axes.items);
        frit_assignments stores = stores_at(cursor.plan, sweep, &sweep.axes, &at);
        FRIT_EACH(frit_assignment, one, stores) {
            one->place = frit_expr_load(one->place->tag, one->place->dtype,
                                        frit_expr_lt(place, count), 1, one->place->operands + 1);
            FRIT_PUSH(cursor.plan->arena, &all, *one);
        }
    }
    frit_assign_all(cursor, all);
}

static bool map_in_bulk(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    const frit_plan *plan = cursor.plan;
    if (!sweep.axes.count || squad.size == 1) return false;
    if (frit_is_outermost(cursor) && frit_squad_transpose(cursor, squad, sweep)) return true;
    frit_bundle bundle =
        frit_choose_bundle(&cursor, &sweep, sweep.axes.items[sweep.axes.count - 1], FRIT_FIT_ANY);
    frit_expr count = frit_axes_size(plan->pool, &sweep.axes);
    if (bundle.lanes > 1) {
        map_bundles(cursor, squad, sweep, bundle);
        return true;
    }
    if (!frit_is_outermost(cursor) ||
        frit_plan_estimate(plan, count) < SPREAD * FRIT_ENOUGH_THREADS ||
        frit_sweep_ops(plan->arena, &sweep).count > MOST_SPREAD_OPS)
        return false;
    map_spread(cursor, squad, sweep, count);
    return true;
}

void frit_squad_map(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    if (map_in_bulk(cursor, squad, sweep)) return;
    frit_axes at = frit_share_out(&cursor, squad, &sweep.axes, NULL);
    frit_assign_all(cursor, stores_at(cursor.plan, sweep, &sweep.axes, &at));
}
