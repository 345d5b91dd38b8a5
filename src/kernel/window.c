/* Reductions over sliding windows, such as pooling and depthwise convolution. A few neighbours
 * along an axis on which the windows overlap are reduced together, with their taps along it written
 * out. Equal expressions are one, so each element and each weight is then loaded once for them all.
 */
#include "kernel/lowering.h"
#include "schedule/pointwise.h"

enum {
    FEWEST_NEIGHBOURS = 4,
    MOST_NEIGHBOURS = 8,
    LONG_WINDOW = 5,
    CROWDING_BYTES = 2048,
    FEWEST_VECTORS = 3,  /* along a line, for its inside to have code of its own */
    MOST_TAPS = 11,      /* along the axis */
    MOST_TERMS = 128,    /* in a window: they are added one by one */
    MOST_TERM_OPS = 16,  /* each is repeated for every tap of every neighbour */
    MOST_STORE_OPS = 48, /* likewise, for every neighbour */
};

/* Taps this far apart fall in one or two sets of the first-level cache, and so evict each other
 * before the next vector can use the rest of their lines. Only long windows make up for that. */
static bool crowds_cache(frit_expr load, frit_expr spacing, frit_expr tap) {
    return tap->extent->number.integer < LONG_WINDOW &&
           frit_expr_is(frit_expr_modulo(spacing, CROWDING_BYTES / frit_dtypes[load->dtype].size),
                        0);
}

/* Whether a step along `axis` moves a load as far as some of the taps do. */
static bool overlaps(frit_expr load, frit_expr axis, frit_expr tap) {
    frit_expr step = frit_expr_stride(load->operands[1], axis),
              spacing = frit_expr_stride(load->operands[1], tap);
    if (!step || !spacing || frit_expr_is(step, 0) || crowds_cache(load, spacing, tap))
        return false;
    for (int64_t taps = 1; taps < tap->extent->number.integer; taps++)
        if (step == frit_expr_times(spacing, taps) || step == frit_expr_times(spacing, -taps))
            return true;
    return false;
}

/* The place among the reduced axes of the taps that overlap along a free axis, or -1. */
static int find_taps(const frit_plan *plan, const frit_sweep *sweep, frit_expr axis) {
    frit_expr_list loads = {0};
    frit_expr_collect(plan->arena, sweep->term, FRIT_SCALAR_LOAD, &loads);
    for (int place = 0; place < sweep->reduced.count; place++) {
        frit_expr tap = sweep->reduced.items[place];
        if (!frit_expr_is_constant(tap->extent) || tap->extent->range.max > MOST_TAPS) continue;
        for (int i = 0; i < loads.count; i++)
            if (overlaps(loads.items[i], axis, tap)) return place;
    }
    return -1;
}

/* A count that divides the extent needs no second loop for the rest. */
static int neighbours_along(frit_expr extent) {
    for (int count = MOST_NEIGHBOURS; count > FEWEST_NEIGHBOURS; count--)
        if (frit_expr_is(frit_expr_modulo(extent, count), 0)) return count;
    return FEWEST_NEIGHBOURS;
}

static bool is_small(const frit_plan *plan, const frit_sweep *sweep) {
    int term_ops = frit_count_ops(plan->arena, sweep->term);
    return frit_axes_size(plan->pool, &sweep->reduced)->range.max <= MOST_TERMS &&
           term_ops <= MOST_TERM_OPS &&
           frit_sweep_ops(plan->arena, sweep).count - term_ops <= MOST_STORE_OPS;
}

frit_lane_span frit_find_neighbours(const frit_plan *plan, const frit_sweep *sweep) {
    if (!sweep->term || sweep->lanes <= 1 || frit_sweep_reduces_in_vectors(sweep) ||
        !is_small(plan, sweep))
        return (frit_lane_span){0};
    for (int i = sweep->axes.count - 1; i >= 0; i--) {
        frit_expr axis = sweep->axes.items[i];
        if (axis != sweep->vector_axis && axis->extent->range.max >= FEWEST_NEIGHBOURS &&
            find_taps(plan, sweep, axis) >= 0)
            return (frit_lane_span){.counter = axis, .lanes = neighbours_along(axis->extent)};
    }
    return (frit_lane_span){0};
}

typedef struct strip {
    const frit_sweep *sweep;
    frit_lane_span span;
    frit_expr tap;
    frit_expr totals[MOST_NEIGHBOURS];
} strip;

static void take_taps(frit_cursor cursor, const strip *state, frit_expr term) {
    const frit_sweep *sweep = state->sweep;
    frit_assignments updates = {0};
    for (int i = 0; i < sweep->cross.lanes; i++) {
        frit_expr total = state->totals[i];
        for (int tap = 0; tap < state->tap->extent->number.integer; tap++) {
            frit_expr from[] = {sweep->cross.counter, state->tap},
                      to[] = {frit_expr_plus(sweep->cross.base, i),
                              frit_expr_index(term->pool, tap)};
            total = frit_accumulate(
                sweep->combine, cursor.plan->settings.strict, total,
                frit_vectorize(frit_expr_substitute(term, 2, from, to), state->span));
        }
        FRIT_PUSH(cursor.plan->arena, &updates, (frit_assignment){state->totals[i], total});
    }
    frit_assign_all(cursor, updates);
}

static frit_expr assuming(frit_expr term, frit_expr condition, bool holds) {
    return frit_expr_substitute(term, 1, &condition,
                                (frit_expr[]){frit_expr_bool(term->pool, holds)});
}

/* The comparisons of indices in a term that are the same for all the neighbours and taps. */
static frit_expr_list shared_conditions(frit_arena *arena, const strip *state, frit_expr term) {
    frit_expr_list all = {0}, shared = {0};
    frit_expr_collect(arena, term, FRIT_SCALAR_LT, &all);
    frit_expr_collect(arena, term, FRIT_SCALAR_LE, &all);
    FRIT_EACH(const frit_expr, each, all)
        if ((*each)->operands[0]->dtype == FRIT_INDEX && !frit_expr_uses(*each, state->tap) &&
            !frit_expr_uses(*each, state->sweep->cross.counter))
            FRIT_PUSH(arena, &shared, *each);
    return shared;
}

/* Vectors that are clear of a pad's edges need no masks, where there are enough of them to matter.
 */
static void take_vectors(frit_cursor cursor, const strip *state, frit_expr term) {
    frit_lane_span span = state->span;
    frit_expr inside = term, is_inside = frit_expr_bool(term->pool, true),
              last = frit_expr_plus(span.base, span.lanes - 1);
    frit_expr_list conditions = {0};
    if (frit_expr_is(span.count, span.lanes) &&
        span.counter->extent->range.max / span.lanes >= FEWEST_VECTORS)
        conditions = shared_conditions(cursor.plan->arena, state, term);
    for (int i = 0; i < conditions.count; i++) {
        frit_expr condition = conditions.items[i];
        if (!frit_expr_stride(condition->operands[0], span.counter) ||
            !frit_expr_stride(condition->operands[1], span.counter))
            continue;
        inside = assuming(inside, condition, true);
        is_inside = frit_expr_and(
            is_inside, frit_expr_and(frit_expr_substitute(condition, 1, &span.counter, &span.base),
                                     frit_expr_substitute(condition, 1, &span.counter, &last)));
    }
    frit_cursor edge;
    take_taps(frit_open_branch(cursor, is_inside, &edge), state, inside);
    if (!frit_expr_is(is_inside, true)) take_taps(edge, state, term);
}

/* A line of a window that lies wholly in a pad is so for all the neighbours and lanes. It is tested
 * for once, by the conditions that leave the same term when any of them fails. */
static void take_line(frit_cursor cursor, const strip *state) {
    frit_expr term = state->sweep->term, inside = term, outside = NULL,
              is_inside = frit_expr_bool(term->pool, true);
    frit_expr_list conditions = shared_conditions(cursor.plan->arena, state, term);
    for (int i = 0; i < conditions.count; i++) {
        frit_expr condition = conditions.items[i], failed = assuming(term, condition, false);
        if (frit_expr_uses(condition, state->span.counter) || (outside && failed != outside))
            continue;
        outside = failed;
        inside = assuming(inside, condition, true);
        is_inside = frit_expr_and(is_inside, condition);
    }
    frit_cursor otherwise;
    take_vectors(frit_open_branch(cursor, is_inside, &otherwise), state, inside);
    if (outside) take_taps(otherwise, state, outside);
}

static void store_neighbour(frit_cursor cursor, const strip *state, int which) {
    const frit_sweep *sweep = state->sweep;
    frit_expr position = frit_expr_plus(sweep->cross.base, which);
    frit_assignments stores =
        frit_stores_at(cursor.plan->arena, sweep->stores, 1, &sweep->cross.counter, &position);
    frit_store_span(cursor, stores, state->span, sweep->total, state->totals[which]);
}

void frit_reduce_neighbours(frit_cursor cursor, const frit_sweep *sweep, frit_lane_span span) {
    int taps = find_taps(cursor.plan, sweep, sweep->cross.counter);
    strip state = {.sweep = sweep, .span = span, .tap = sweep->reduced.items[taps]};
    frit_expr identity = frit_expr_splat(
        frit_combiner_identity(cursor.plan->pool, sweep->combine, sweep->total->dtype), span.lanes);
    for (int i = 0; i < sweep->cross.lanes; i++) state.totals[i] = frit_hold(cursor, identity);
    frit_cursor line = cursor;
    for (int i = 0; i < sweep->reduced.count; i++)
        if (i != taps) line = frit_open_loops(line, 1, &sweep->reduced.items[i]);
    take_line(line, &state);
    for (int i = 0; i < sweep->cross.lanes; i++) store_neighbour(cursor, &state, i);
}
