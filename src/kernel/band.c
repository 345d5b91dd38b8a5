/* Nests as they are within one band of their rows. Unlike a plan's, these may have the constant 0
 * among their counters, where a band is one iteration. */
#include "kernel/lowering.h"

enum { COLUMNS_AT_ONCE = 16 }; /* that a mask hides or shows; whole panels of most tiles */

/* Has one of a nest's loops run `count` times, from `start`. */
static void restrict_loop(frit_arena *arena, frit_nest *nest, frit_expr counter, frit_expr start,
                          frit_expr count) {
    frit_expr own = frit_expr_variable(counter->tag, count), position = frit_expr_add(start, own);
    frit_axes *axes = counter->tag < FRIT_FIRST_REDUCED_TAG ? &nest->axes : &nest->reduced;
    for (int i = 0; i < axes->count; i++)
        if (axes->items[i] == counter) axes->items[i] = own;
    frit_expr *parts[] = {&nest->term, &nest->factor, &nest->hidden};
    for (int i = 0; i < FRIT_COUNT(parts); i++)
        if (*parts[i]) *parts[i] = frit_expr_substitute(*parts[i], 1, &counter, &position);
    nest->stores.items = FRIT_COPY(arena, frit_store, nest->stores.items, nest->stores.count);
    FRIT_EACH(frit_store, store, nest->stores) {
        store->value = frit_expr_substitute(store->value, 1, &counter, &position);
        for (int axis = 0; axis < store->at.count; axis++)
            store->at.items[axis] =
                frit_expr_substitute(store->at.items[axis], 1, &counter, &position);
    }
}

static void restrict_to_band(frit_arena *arena, frit_nest *nest, frit_sharing shared,
                             frit_expr band) {
    frit_expr rows = nest->axes.items[shared.loops], zero = frit_expr_index(rows->pool, 0);
    frit_expr own = frit_expr_times(band, shared.band),
              start = frit_expr_max(frit_expr_plus(own, nest->margins.start), zero),
              end = frit_expr_plus(own, shared.band + nest->margins.end);
    frit_expr count =
        frit_expr_min(frit_expr_sub(end, start), frit_expr_sub(frit_counter_extent(rows), start));
    restrict_loop(arena, nest, rows, start, frit_expr_max(count, zero));
}

/* The last group of columns that some row of the band can see, or 0. */
static frit_expr find_last_seen(frit_cursor cursor, const frit_nest *nest, int loops) {
    const frit_plan *plan = cursor.plan;
    frit_expr group = frit_expr_cast(frit_expr_over(nest->stops_early, COLUMNS_AT_ONCE), FRIT_I32);
    frit_expr zero = frit_expr_integer(group, 0), last;
    frit_sweep sweep = {.combine = FRIT_OP_MAXIMUM,
                        .term = frit_expr_select(frit_resolve(plan, nest->hidden), zero, group),
                        .total = zero,
                        .vector_axis = nest->stops_early};
    for (int depth = loops; depth < nest->axes.count; depth++)
        frit_axes_push_counter(&sweep.reduced, nest->axes.items[depth]);
    sweep.lanes = frit_widest_lanes(plan, &sweep, sweep.vector_axis);
    frit_lane_span scalar = frit_scalar_span(plan->pool);
    frit_lower_reduction(cursor, &sweep, 1, &scalar, &last);
    return frit_expr_cast(frit_expr_max(last, zero), FRIT_INDEX);
}

/* The counter is of the hidden groups, so that estimates, which take it as 0, are of them all. */
static frit_expr count_seen_columns(frit_cursor *cursor, const frit_nest *nest, int loops) {
    frit_expr columns = nest->stops_early->extent, one = frit_expr_index(columns->pool, 1);
    frit_expr groups = frit_expr_max(frit_expr_over_up(columns, COLUMNS_AT_ONCE), one),
              last = find_last_seen(*cursor, nest, loops),
              hidden = frit_new_counter(cursor, groups);
    frit_let(*cursor, hidden, frit_expr_sub(frit_expr_sub(groups, one), last));
    return frit_expr_min(columns, frit_expr_times(frit_expr_sub(groups, hidden), COLUMNS_AT_ONCE));
}

void frit_enter_band(frit_cursor *cursor, frit_nest **nests, int count, frit_sharing shared,
                     frit_expr band) {
    frit_arena *arena = cursor->plan->arena;
    frit_expr seen = NULL;
    for (int n = 0; n < count; n++) {
        frit_nest *nest = nests[n] = FRIT_COPY(arena, frit_nest, nests[n], 1);
        restrict_to_band(arena, nest, shared, band);
        if (nest->hidden && nest->tile.batch_axes == shared.loops)
            seen = count_seen_columns(cursor, nest, shared.loops);
        if (seen && nest->stops_early)
            restrict_loop(arena, nest, nest->stops_early, frit_expr_index(seen->pool, 0), seen);
    }
}
