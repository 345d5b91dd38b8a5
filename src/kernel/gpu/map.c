/* Maps. Neighbouring threads take neighbouring elements, so that their moves coalesce. */
#include "kernel/gpu/squad.h"

static void store_at(frit_cursor cursor, frit_sweep sweep, const frit_axes *loops,
                     const frit_axes *at) {
    frit_sweep_substitute(&sweep, loops->count, loops->items, at->items);
    frit_assign_all(cursor, sweep.stores);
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
    frit_expr extent = bundle.axis->extent, first = frit_expr_times(at.items[last], bundle.lanes);
    if (frit_expr_is(frit_expr_modulo(extent, bundle.lanes), 0)) {
        store_at(cursor, whole, &loops, &at);
        return;
    }
    frit_cursor rest;
    frit_expr fits = frit_expr_le(frit_expr_plus(first, bundle.lanes), extent);
    store_at(frit_open_branch(cursor, fits, &rest), whole, &loops, &at);
    store_at(frit_open_range(rest, bundle.axis, first, extent, 1), sweep, &loops, &at);
}

void frit_squad_map(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    if (sweep.axes.count && squad.size > 1) {
        if (frit_is_outermost(cursor) && frit_squad_transpose(cursor, squad, sweep)) return;
        frit_bundle bundle =
            frit_choose_bundle(&cursor, &sweep, sweep.axes.items[sweep.axes.count - 1]);
        if (bundle.lanes > 1) {
            map_bundles(cursor, squad, sweep, bundle);
            return;
        }
    }
    frit_axes at = frit_share_out(&cursor, squad, &sweep.axes, NULL);
    store_at(cursor, sweep, &sweep.axes, &at);
}
