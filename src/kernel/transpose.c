/* Maps that read along one axis and write along another. They go in squares: a strided load becomes
 * dense loads along the cross axis, turned by shuffles, and a strided store the reverse. */
#include "kernel/lowering.h"

enum { MAX_OPS = 12 }; /* each is repeated for every row of the square */

static bool turns(frit_expr load, frit_expr vector_axis, frit_expr cross, int lanes) {
    if (load->op != FRIT_SCALAR_LOAD || frit_is_dense_along(load, vector_axis, lanes)) return false;
    frit_expr stride = frit_expr_stride(load->operands[1], cross);
    return stride && frit_expr_is(stride, 1) && frit_expr_is(load->operands[0], true);
}

frit_expr frit_find_cross_axis(const frit_plan *plan, const frit_sweep *sweep) {
    if (sweep->term || sweep->serial.count || sweep->lanes == 1) return NULL;
    frit_expr_list ops = frit_sweep_ops(plan->arena, sweep);
    for (int i = sweep->axes.count - 1; i >= 0 && ops.count <= MAX_OPS; i--) {
        frit_expr axis = sweep->axes.items[i];
        for (int j = 0;
             j < ops.count && axis != sweep->vector_axis && axis->extent->range.max >= sweep->lanes;
             j++)
            if (turns(ops.items[j], sweep->vector_axis, axis, sweep->lanes)) return axis;
    }
    return NULL;
}

/* Swaps blocks across the diagonal, from the largest to single elements. */
static void transpose(frit_expr *rows, int lanes) {
    for (int size = lanes / 2; size > 0; size /= 2)
        for (int top = 0; top < lanes; top++) {
            if (top & size) continue;
            frit_expr a = rows[top], b = rows[top + size];
            rows[top] = frit_expr_weave(a, b, size, false);
            rows[top + size] = frit_expr_weave(a, b, size, true);
        }
}

static frit_expr at_position(frit_expr a, frit_lane_span span, int position) {
    frit_expr at = frit_expr_plus(span.base, position);
    return frit_expr_substitute(a, 1, &span.counter, &at);
}

/* The vectors along the cross axis, one for each position of the span. */
static void cross_vectors(frit_expr load, frit_lane_span span, frit_lane_span cross,
                          frit_expr *vectors) {
    for (int i = 0; i < span.lanes; i++)
        vectors[i] = frit_vectorize(at_position(load, span, i), cross);
}

static void store_whole_square(frit_cursor cursor, frit_assignment store, frit_lane_span span,
                               frit_lane_span cross, frit_assignments *out) {
    frit_arena *arena = cursor.plan->arena;
    frit_expr values[FRIT_MAX_LANES], places[FRIT_MAX_LANES];
    frit_expr_list loads = {0}, strided = {0};
    frit_expr_collect(arena, store.value, FRIT_SCALAR_LOAD, &loads);
    for (int i = 0; i < loads.count; i++)
        if (turns(loads.items[i], span.counter, cross.counter, span.lanes))
            FRIT_PUSH(arena, &strided, loads.items[i]);
    frit_expr *gathered = FRIT_NEW(arena, frit_expr, strided.count * span.lanes),
              *turned = FRIT_NEW(arena, frit_expr, strided.count * span.lanes);
    for (int i = 0, at = 0; i < strided.count; i++, at += span.lanes) {
        for (int row = 0; row < span.lanes; row++)
            gathered[at + row] = frit_vectorize(at_position(strided.items[i], cross, row), span);
        cross_vectors(strided.items[i], span, cross, turned + at);
        transpose(turned + at, span.lanes);
    }
    for (int row = 0; row < span.lanes; row++) {
        values[row] =
            frit_expr_substitute(frit_vectorize(at_position(store.value, cross, row), span),
                                 strided.count * span.lanes, gathered, turned);
        places[row] = frit_vectorize(at_position(store.place, cross, row), span);
    }
    if (turns(store.place, span.counter, cross.counter, span.lanes)) {
        cross_vectors(store.place, span, cross, places);
        transpose(values, span.lanes);
    }
    for (int row = 0; row < span.lanes; row++)
        FRIT_PUSH(arena, out, (frit_assignment){places[row], values[row]});
}

void frit_store_square(frit_cursor cursor, frit_assignments stores, frit_lane_span span,
                       frit_lane_span cross) {
    bool is_whole = frit_expr_is(span.count, span.lanes);
    frit_assignments vectors = {0};
    for (int i = 0; i < stores.count && is_whole; i++)
        store_whole_square(cursor, stores.items[i], span, cross, &vectors);
    for (int i = 0; i < vectors.count; i++)
        is_whole &= vectors.items[i].place->op == FRIT_SCALAR_LOAD_VECTOR;
    if (is_whole) {
        frit_assign_all(cursor, vectors);
    } else {
        frit_expr end = frit_expr_plus(cross.base, cross.lanes);
        frit_store_span(frit_open_range(cursor, cross.counter, cross.base, end, 1), stores, span,
                        NULL, NULL);
    }
}
