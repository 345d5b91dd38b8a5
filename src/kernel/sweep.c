/* The loops of maps and reductions. */
#include "base/narrow_float.h"
#include "kernel/lowering.h"
#include "scalar/math.h"
#include "scalar/narrow.h"

/* Loops with less work than this stay inside one row; a longer vector axis is cut to about this. */
enum { ROW_WORK = FRIT_GRAIN / 4 };

static frit_expr resolve_load(frit_rewriter *rewriter, frit_expr load) {
    const frit_plan *plan = rewriter->data;
    const frit_buffer *buffer = frit_plan_buffer_of(plan, load);
    frit_axes at = {0};
    for (int i = 1; i < load->count; i++)
        frit_axes_push(&at, frit_rewrite(rewriter, load->operands[i]));
    frit_expr address = frit_buffer_address(plan->pool, buffer, at.items);
    return frit_expr_load(buffer->whole->id, frit_float_carrier(load->dtype),
                          frit_rewrite(rewriter, load->operands[0]), 1, &address);
}

static frit_expr resolve_rule(frit_rewriter *rewriter, frit_expr a) {
    if (a->op == FRIT_SCALAR_LOAD) return resolve_load(rewriter, a);
    const frit_plan *plan = rewriter->data;
    unsigned kept = (frit_target_widens_halves(plan->settings.target) ? FRIT_FROM_F16 : 0) |
                    (frit_is_for_gpu(plan) ? FRIT_F32_TO_HALVES : 0);
    if (!frit_scalar_is_function(a->op)) return frit_narrow_expand(rewriter, a, kept);
    frit_expr x = frit_rewrite(rewriter, a->operands[0]);
    return frit_math_expand(a->op, x,
                            a->count == 2 ? frit_rewrite(rewriter, a->operands[1]) : NULL);
}

frit_expr frit_resolve(const frit_plan *plan, frit_expr a) {
    frit_rewriter rewriter =
        frit_rewriter_new(frit_arena_child(plan->arena), resolve_rule, (void *)plan);
    a = frit_rewrite(&rewriter, a);
    frit_arena_free(rewriter.done.arena);
    return a;
}

frit_assignments frit_resolve_stores(const frit_plan *plan, const frit_nest *nest) {
    frit_assignments stores = {0};
    for (int i = 0; i < nest->stores.count; i++) {
        const frit_store *store = &nest->stores.items[i];
        FRIT_PUSH(plan->arena, &stores,
                  (frit_assignment){frit_resolve(plan, frit_store_place(store)),
                                    frit_resolve(plan, store->value)});
    }
    return stores;
}

void frit_sweep_substitute(frit_sweep *sweep, int count, const frit_expr *from,
                           const frit_expr *to) {
    if (sweep->term) sweep->term = frit_expr_substitute(sweep->term, count, from, to);
    for (int i = 0; i < sweep->stores.count; i++) {
        frit_assignment *store = &sweep->stores.items[i];
        store->place = frit_expr_substitute(store->place, count, from, to);
        store->value = frit_expr_substitute(store->value, count, from, to);
    }
}

frit_assignments frit_stores_at(frit_arena *arena, frit_assignments stores, int count,
                                const frit_expr *from, const frit_expr *to) {
    frit_sweep copy = {.stores = {FRIT_COPY(arena, frit_assignment, stores.items, stores.count),
                                  stores.count, stores.count}};
    frit_sweep_substitute(&copy, count, from, to);
    return copy.stores;
}

static void sweep_spans(frit_cursor cursor, const frit_sweep *sweep, int count,
                        const frit_lane_span *spans) {
    if (sweep->term && sweep->cross.counter) {
        frit_reduce_neighbours(cursor, sweep, spans[0]);
        return;
    }
    frit_expr totals[FRIT_MAX_ABREAST] = {0};
    if (sweep->term) frit_lower_reduction(cursor, sweep, count, spans, totals);
    for (int i = 0; i < count; i++) {
        if (sweep->cross.counter) {
            frit_store_square(cursor, sweep->stores, spans[i], sweep->cross);
        } else {
            frit_store_span(cursor, sweep->stores, spans[i], sweep->total, totals[i]);
        }
    }
}

/* Runs over the groups [begin, end) of `abreast` whole vectors each. */
static void sweep_groups(frit_cursor cursor, const frit_sweep *sweep, int abreast, frit_expr begin,
                         frit_expr end) {
    frit_expr groups =
        frit_expr_over(frit_counter_extent(sweep->vector_axis), (int64_t)abreast * sweep->lanes);
    frit_expr group = frit_new_counter(&cursor, groups);
    frit_lane_span spans[FRIT_MAX_ABREAST];
    for (int i = 0; i < abreast; i++)
        spans[i] = frit_whole_span(
            sweep->vector_axis, frit_expr_plus(frit_expr_times(group, abreast), i), sweep->lanes);
    sweep_spans(frit_open_range(cursor, group, begin, frit_expr_min(end, groups), 0), sweep,
                abreast, spans);
}

void frit_sweep_vectors(frit_cursor cursor, const frit_sweep *sweep, frit_expr begin, frit_expr end,
                        frit_expr is_last) {
    int abreast = frit_reduction_abreast(cursor.plan, sweep);
    frit_expr whole = frit_expr_over(frit_counter_extent(sweep->vector_axis), sweep->lanes);
    frit_lane_span tail = frit_tail_span(sweep->vector_axis, sweep->lanes);
    sweep_groups(cursor, sweep, abreast, frit_expr_over(begin, abreast),
                 frit_expr_over_up(end, abreast));
    if (abreast > 1 && !frit_expr_is(frit_expr_modulo(whole, abreast), 0))
        sweep_groups(frit_open_branch(cursor, is_last, NULL), sweep, 1,
                     frit_expr_times(frit_expr_over(whole, abreast), abreast), whole);
    is_last = frit_expr_and(is_last, frit_span_exists(tail));
    if (!frit_expr_is(is_last, false))
        sweep_spans(frit_open_branch(cursor, is_last, NULL), sweep, 1, &tail);
}

/* Runs over one strip of the cross axis: all its positions together, unless it is short. */
static void sweep_strip(frit_cursor cursor, frit_sweep sweep, frit_expr strip, frit_expr begin,
                        frit_expr end, frit_expr is_last) {
    frit_expr cross = sweep.cross.counter;
    int width = sweep.cross.lanes;
    frit_expr whole = frit_expr_over(cross->extent, width);
    frit_cursor rest;
    cursor = frit_open_branch(cursor, frit_expr_lt(strip, whole), &rest);
    sweep.cross = frit_whole_span(cross, strip, width);
    frit_sweep_vectors(cursor, &sweep, begin, end, is_last);
    if (frit_expr_is(frit_expr_modulo(cross->extent, width), 0)) return;
    sweep.cross = (frit_lane_span){0};
    frit_sweep_vectors(
        frit_open_range(rest, cross, frit_expr_times(whole, width), cross->extent, 0), &sweep,
        begin, end, is_last);
}

/* Opens the leading loops as rows, keeping small inner ones as plain loops. */
static frit_cursor open_outer_loops(frit_cursor cursor, const frit_sweep *sweep,
                                    const frit_axes *loops, frit_expr work) {
    int rows = loops->count;
    for (; rows > 0; rows--) {
        frit_expr more = frit_expr_mul(work, frit_counter_extent(loops->items[rows - 1]));
        if (more->range.max > ROW_WORK) break;
        work = more;
    }
    cursor = frit_open_rows(cursor, rows, loops->items, work);
    cursor = frit_open_loops(cursor, loops->count - rows, loops->items + rows);
    return frit_open_loops(cursor, sweep->serial.count, sweep->serial.items);
}

/* A piece that serial loops come back to must be whole cache lines, or threads would share them. */
static int64_t vectors_in_piece(const frit_plan *plan, const frit_sweep *sweep,
                                frit_expr element_work) {
    frit_sweep alone = *sweep; /* as a short strip of a cross axis is */
    alone.cross = (frit_lane_span){0};
    int64_t unit = frit_reduction_abreast(plan, &alone);
    if (sweep->serial.count &&
        frit_is_dense_along(sweep->stores.items[0].place, sweep->vector_axis, sweep->lanes))
        unit = FRIT_MAX_ABREAST;
    return unit * (1 + (int64_t)(ROW_WORK / ((double)(unit * sweep->lanes) *
                                             frit_plan_estimate(plan, element_work))));
}

static int64_t line_of_vectors(const frit_plan *plan) {
    return FRIT_ALIGNMENT / plan->settings.target->vector_bytes;
}

/* The vector axis goes innermost. Where threads must share it, it is cut into pieces. So it is when
 * squares are turned, so that a few rows are followed at a time, and whole lines are written. */
static void lower_across(frit_cursor cursor, const frit_sweep *sweep, frit_expr element_work) {
    const frit_plan *plan = cursor.plan;
    frit_expr extent = sweep->vector_axis->extent,
              vectors = frit_expr_over_up(extent, sweep->lanes);
    frit_expr begin = frit_expr_index(plan->pool, 0), end = vectors,
              is_last = frit_expr_bool(plan->pool, true);
    frit_expr cross = sweep->cross.counter, strip = NULL;
    bool turns = cross && !sweep->term;
    frit_axes loops = {0};
    for (int i = 0; i < sweep->axes.count; i++)
        if (sweep->axes.items[i] != sweep->vector_axis && sweep->axes.items[i] != cross)
            frit_axes_push(&loops, sweep->axes.items[i]);
    if (cross) element_work = frit_expr_times(element_work, sweep->cross.lanes);
    int64_t piece_length =
        turns ? line_of_vectors(plan) : vectors_in_piece(plan, sweep, element_work);
    if ((turns || frit_is_outermost(cursor)) && vectors->range.max > 2 * piece_length) {
        frit_expr pieces = frit_expr_over_up(vectors, piece_length),
                  piece = frit_new_counter(&cursor, pieces);
        frit_axes_push(&loops, piece);
        begin = frit_expr_times(piece, piece_length);
        end = frit_expr_plus(begin, piece_length);
        is_last = frit_expr_eq(frit_expr_plus(piece, 1), pieces);
        extent = frit_expr_min(extent, frit_expr_index(plan->pool, piece_length * sweep->lanes));
    }
    if (cross)
        frit_axes_push(&loops, strip = frit_new_counter(
                                   &cursor, frit_expr_over_up(cross->extent, sweep->cross.lanes)));
    cursor = open_outer_loops(cursor, sweep, &loops, frit_expr_mul(extent, element_work));
    if (cross) {
        sweep_strip(cursor, *sweep, strip, begin, end, is_last);
    } else {
        frit_sweep_vectors(cursor, sweep, begin, end, is_last);
    }
}

frit_sweep frit_sweep_of(const frit_plan *plan, const frit_nest *nest, int fixed) {
    frit_sweep sweep = {
        .combine = nest->combine, .total = nest->total, .stores = frit_resolve_stores(plan, nest)};
    *(nest->kind == FRIT_NEST_SERIAL ? &sweep.serial : &sweep.reduced) = nest->reduced;
    if (nest->kind == FRIT_NEST_REDUCE) sweep.term = frit_resolve(plan, nest->term);
    for (int i = fixed; i < nest->axes.count; i++)
        frit_axes_push_counter(&sweep.axes, nest->axes.items[i]);
    frit_merge_axes(&sweep, &sweep.axes);
    frit_merge_axes(&sweep, &sweep.reduced);
    return sweep;
}

void frit_lower_sweep(frit_cursor cursor, const frit_nest *nest, int fixed) {
    const frit_plan *plan = cursor.plan;
    frit_sweep sweep = frit_sweep_of(plan, nest, fixed);
    frit_choose_vectors(plan, &sweep);
    sweep.cross = frit_find_neighbours(plan, &sweep);
    if (!sweep.cross.counter) frit_write_out_reduction(plan, &sweep);
    frit_expr element_work = frit_nest_work(plan, nest, nest->axes.count);
    if (sweep.vector_axis && !frit_sweep_reduces_in_vectors(&sweep)) {
        if (!sweep.term)
            sweep.cross = (frit_lane_span){.counter = frit_find_cross_axis(plan, &sweep),
                                           .lanes = sweep.lanes};
        lower_across(cursor, &sweep, element_work);
    } else {
        frit_lane_span scalar = frit_scalar_span(plan->pool);
        sweep_spans(open_outer_loops(cursor, &sweep, &sweep.axes, element_work), &sweep, 1,
                    &scalar);
    }
}
