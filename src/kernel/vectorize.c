/* From scalar expressions to vector ones. The counter becomes base + lane, the algebra of indices
 * simplifies that, and a load whose address then grows by 1 with the lane is one vector load.
 * Whatever else moves with the lane through an index is put together lane by lane. */
#include "kernel/masks.h"

enum { SMALLEST_SHUFFLED = 4 }; /* bytes: not every target can shuffle narrower lanes */

frit_lane_span frit_scalar_span(frit_pool *pool) {
    frit_expr zero = frit_expr_index(pool, 0);
    return (frit_lane_span){zero, zero, frit_expr_index(pool, 1), 1};
}

frit_lane_span frit_whole_span(frit_expr counter, frit_expr vector, int lanes) {
    return (frit_lane_span){counter, frit_expr_times(vector, lanes),
                            frit_expr_index(counter->pool, lanes), lanes};
}

frit_lane_span frit_tail_span(frit_expr counter, int lanes) {
    frit_expr extent = frit_counter_extent(counter);
    return (frit_lane_span){counter, frit_expr_times(frit_expr_over(extent, lanes), lanes),
                            frit_expr_modulo(extent, lanes), lanes};
}

frit_expr frit_span_exists(frit_lane_span span) {
    return frit_expr_lt(frit_expr_index(span.count->pool, 0), span.count);
}

typedef struct widening {
    frit_lane_span span;
    frit_expr lane;
    frit_expr total, reduced; /* a stand-in for a lane of the vector `reduced`; or NULL */
} widening;

static widening widening_for(frit_lane_span span) {
    return (widening){.span = span, .lane = frit_expr_variable(FRIT_LANE_TAG, span.count)};
}

static frit_expr in_terms_of_lane(const widening *state, frit_expr a) {
    frit_expr position = frit_expr_add(state->span.base, state->lane);
    return frit_expr_substitute(a, 1, &state->span.counter, &position);
}

frit_expr frit_step_between_lanes(frit_expr load, frit_expr counter, int lanes) {
    if (lanes == 1) return frit_expr_index(load->pool, 1);
    frit_expr vector = frit_expr_variable(
        counter->tag, frit_expr_plus(frit_expr_over_up(counter->extent, lanes), 1));
    widening state = widening_for(frit_whole_span(counter, vector, lanes));
    frit_expr stride = frit_expr_stride(in_terms_of_lane(&state, load->operands[1]), state.lane);
    return stride ? stride : frit_expr_index(load->pool, -1);
}

bool frit_is_dense_along(frit_expr load, frit_expr counter, int lanes) {
    frit_range step = frit_step_between_lanes(load, counter, lanes)->range;
    return step.min >= 0 && step.max <= 1;
}

bool frit_is_shuffled_along(frit_expr load, frit_expr counter) {
    frit_expr stride = frit_expr_stride(load->operands[1], counter);
    return stride && (frit_expr_is(stride, 2) || frit_expr_is(stride, -1)) &&
           frit_dtypes[load->dtype].size >= SMALLEST_SHUFFLED;
}

/* Lanes past the count repeat the last one, and so stay inside every buffer. */
static frit_expr at_lane(const widening *state, frit_expr a, int lane) {
    frit_expr which = frit_expr_index(a->pool, lane);
    if (lane > 0) which = frit_expr_min(which, frit_expr_plus(state->span.count, -1));
    frit_expr from[] = {state->lane, state->total},
              to[] = {which, state->total ? frit_expr_lane(state->reduced, lane) : NULL};
    return frit_expr_substitute(a, state->total ? 2 : 1, from, to);
}

static frit_expr lane_by_lane(const widening *state, frit_expr a) {
    frit_expr scalars[FRIT_MAX_LANES];
    for (int lane = 0; lane < state->span.lanes; lane++) scalars[lane] = at_lane(state, a, lane);
    return frit_expr_vector(scalars, state->span.lanes);
}

static frit_expr dense_load(const widening *state, frit_expr load, frit_expr guard) {
    frit_expr count = frit_expr_select(guard, state->span.count, frit_expr_index(load->pool, 0));
    return frit_expr_load_vector(load->tag, load->dtype, state->span.lanes, count,
                                 at_lane(state, load->operands[1], 0));
}

/* NULL if the lanes are not evenly spaced, or not all under one guard. */
static frit_expr lane_stride(const widening *state, frit_expr load) {
    return frit_expr_uses(load->operands[0], state->lane)
               ? NULL
               : frit_expr_stride(load->operands[1], state->lane);
}

/* Where a load is wanted in the vector that starts `start` elements from its first lane. */
static frit_expr load_mask(const widening *state, frit_expr load, int64_t start) {
    frit_expr step = frit_expr_stride(load->operands[1], state->lane), count = state->span.count;
    if (!step) return NULL;
    frit_spread spread = {state->span.lanes, step->number.integer, start};
    frit_expr mask = frit_lane_mask(load->operands[0], state->lane, spread);
    if (!mask || frit_expr_is(count, spread.lanes)) return mask;
    frit_expr any = frit_expr_variable(FRIT_LANE_TAG, frit_expr_index(load->pool, spread.lanes));
    return frit_expr_and(mask, frit_lane_mask(frit_expr_lt(any, count), any, spread));
}

/* That vector, or NULL. Memory between two lanes that are wanted can be read too. */
static frit_expr load_from(const widening *state, frit_expr load, int64_t start) {
    int lanes = state->span.lanes;
    frit_expr guard = load->operands[0], count = state->span.count;
    frit_expr which = frit_expr_is(count, lanes) && !frit_expr_uses(guard, state->lane)
                          ? frit_expr_select(guard, count, frit_expr_index(load->pool, 0))
                          : load_mask(state, load, start);
    if (!which) return NULL;
    return frit_expr_load_vector(load->tag, load->dtype, lanes, which,
                                 frit_expr_plus(at_lane(state, load->operands[1], 0), start));
}

/* Each lane's distance from the first, if those are constants. */
static bool find_offsets(const widening *state, frit_expr address, int64_t *offsets) {
    frit_expr stride = frit_expr_stride(address, state->lane), first = at_lane(state, address, 0);
    for (int lane = 0; lane < state->span.lanes; lane++) {
        frit_expr offset = stride ? frit_expr_times(stride, lane)
                                  : frit_expr_sub(at_lane(state, address, lane), first);
        if (!frit_expr_is_constant(offset)) return false;
        offsets[lane] = offset->number.integer;
    }
    return true;
}

/* Lanes that lie within two vectors' reach, as the parts of complex numbers, reversed axes and
 * windows that step by 2 do, are shuffled out of the vectors at the two ends of that reach. NULL if
 * they do not. */
static frit_expr nearby_load(const widening *state, frit_expr load) {
    int lanes = state->span.lanes;
    int64_t offsets[FRIT_MAX_LANES], low = 0, high = 0;
    if (frit_dtypes[load->dtype].size < SMALLEST_SHUFFLED ||
        !find_offsets(state, load->operands[1], offsets))
        return NULL;
    bool in_order = true;
    for (int lane = 0; lane < lanes; lane++) {
        low = offsets[lane] < low ? offsets[lane] : low;
        high = offsets[lane] > high ? offsets[lane] : high;
        in_order &= offsets[lane] == lane;
    }
    if (high - low < lanes - 1 || high - low >= 2 * (int64_t)lanes) return NULL;
    int64_t starts[] = {low, high + 1 - lanes};
    frit_expr ends[] = {load_from(state, load, starts[0]), load_from(state, load, starts[1])},
              scalars[FRIT_MAX_LANES];
    if (!ends[0] || in_order) return ends[0];
    for (int lane = 0; lane < lanes; lane++) {
        int end = offsets[lane] >= low + lanes;
        scalars[lane] = frit_expr_lane(ends[end], (int)(offsets[lane] - starts[end]));
    }
    return frit_expr_vector(scalars, lanes);
}

static frit_expr widen_load(const widening *state, frit_expr load) {
    frit_expr stride = lane_stride(state, load), guard = load->operands[0];
    if (!stride || stride->range.min < 0 || stride->range.max > 1) {
        frit_expr nearby = nearby_load(state, load);
        return nearby ? nearby : lane_by_lane(state, load);
    }
    /* A broadcast from a symbolic extent has a stride of 0 or 1 that only the run knows. */
    frit_expr moves = frit_expr_eq(stride, frit_expr_index(load->pool, 1));
    return frit_expr_select(moves, dense_load(state, load, frit_expr_and(guard, moves)),
                            frit_expr_splat(at_lane(state, load, 0), state->span.lanes));
}

/* Comparisons and conversions of indices. Those that move steadily need not go lane by lane. */
static frit_expr widen_from_indices(const widening *state, frit_expr a) {
    int lanes = state->span.lanes;
    frit_expr mask = frit_lane_mask(a, state->lane, (frit_spread){.lanes = lanes, .step = 1});
    if (mask) return mask;
    frit_expr stride = frit_expr_stride(a->operands[0], state->lane), steps[FRIT_MAX_LANES];
    if (a->op != FRIT_SCALAR_CAST || !frit_dtype_is(a->dtype, FRIT_INTEGERS) || !stride)
        return lane_by_lane(state, a);
    for (int lane = 0; lane < lanes; lane++)
        steps[lane] = frit_expr_mul(frit_expr_cast(stride, a->dtype), frit_expr_integer(a, lane));
    return frit_expr_add(frit_expr_splat(at_lane(state, a, 0), lanes),
                         frit_expr_vector(steps, lanes));
}

static frit_expr widen(frit_rewriter *rewriter, frit_expr a) {
    const widening *state = rewriter->data;
    if (!frit_expr_uses(a, state->lane)) return frit_expr_splat(a, state->span.lanes);
    if (a == state->total) return state->reduced;
    if (a->op == FRIT_SCALAR_LOAD) return widen_load(state, a);
    if (a->operands[0]->dtype == FRIT_INDEX) return widen_from_indices(state, a);
    if (a->op != FRIT_SCALAR_SELECT || frit_expr_uses(a->operands[0], state->lane)) return NULL;
    frit_expr chosen = frit_rewrite(rewriter, a->operands[1]);
    return frit_expr_select(a->operands[0], chosen, frit_rewrite(rewriter, a->operands[2]));
}

frit_expr frit_vectorize(frit_expr a, frit_lane_span span) {
    widening state = widening_for(span);
    frit_rewriter rewriter = frit_rewriter_new(frit_arena_child(a->pool->arena), widen, &state);
    a = frit_rewrite(&rewriter, in_terms_of_lane(&state, a));
    frit_arena_free(rewriter.done.arena);
    return a;
}

/* ---- Stores ---- */

static void add_vector_store(const widening *state, frit_assignments *out, frit_expr place,
                             frit_expr value) {
    frit_arena *arena = place->pool->arena;
    frit_expr stride = frit_expr_is_constant(state->lane) ? NULL : lane_stride(state, place);
    if (stride && frit_expr_is(stride, 1)) {
        FRIT_PUSH(arena, out,
                  (frit_assignment){dense_load(state, place, place->operands[0]), value});
        return;
    }
    for (int lane = 0; lane < state->span.lanes && lane < state->span.count->range.max; lane++) {
        frit_expr active = frit_expr_lt(frit_expr_index(place->pool, lane), state->span.count);
        frit_expr address = at_lane(state, place->operands[1], lane);
        FRIT_PUSH(arena, out,
                  (frit_assignment){frit_expr_load(place->tag, place->dtype, active, 1, &address),
                                    frit_expr_lane(value, lane)});
    }
}

/* Whether two whole vectors go to alternate elements, as the parts of complex numbers do. */
static bool interleave(const widening *state, frit_expr first, frit_expr second) {
    int lanes = state->span.lanes;
    if (lanes == 1 || !frit_expr_is(state->span.count, lanes) || first->tag != second->tag ||
        frit_dtypes[first->dtype].size < SMALLEST_SHUFFLED)
        return false;
    frit_expr stride = lane_stride(state, first);
    return stride && frit_expr_is(stride, 2) && first->operands[0] == second->operands[0] &&
           frit_expr_plus(first->operands[1], 1) == second->operands[1];
}

static void add_interleaved_stores(const widening *state, frit_assignments *out, frit_expr place,
                                   const frit_expr values[2]) {
    int lanes = state->span.lanes;
    for (int start = 0; start < 2 * lanes; start += lanes) {
        frit_expr scalars[FRIT_MAX_LANES];
        for (int i = 0; i < lanes; i++) scalars[i] = frit_expr_lane(values[i % 2], (start + i) / 2);
        frit_expr address = frit_expr_plus(place->operands[1], start), guard = place->operands[0];
        frit_expr half =
            dense_load(state, frit_expr_load(place->tag, place->dtype, guard, 1, &address), guard);
        FRIT_PUSH(place->pool->arena, out,
                  (frit_assignment){half, frit_expr_vector(scalars, lanes)});
    }
}

/* The places are still scalar, and the values are vectors. */
static frit_assignments vector_stores(const widening *state, frit_assignments stores) {
    frit_assignments out = {0};
    for (const frit_assignment *each = stores.items, *end = each + stores.count; each < end;
         each++) {
        if (each + 1 < end && interleave(state, each[0].place, each[1].place)) {
            add_interleaved_stores(state, &out, each->place,
                                   (frit_expr[]){each[0].value, each[1].value});
            each++;
        } else {
            add_vector_store(state, &out, each->place, each->value);
        }
    }
    return out;
}

/* Comparisons that move steadily with the lane, such as those at the edge of a pad, hold for all
 * lanes or none if they agree at both ends. Returns when all do, and maps each to its first. */
static frit_expr find_steady_conditions(const widening *state, frit_assignments stores,
                                        frit_rewriter *steady) {
    frit_arena *arena = steady->done.arena;
    frit_expr_list found = {0};
    for (int i = 0; i < stores.count; i++) {
        frit_expr_collect(arena, stores.items[i].value, FRIT_SCALAR_LT, &found);
        frit_expr_collect(arena, stores.items[i].value, FRIT_SCALAR_LE, &found);
    }
    frit_expr agree = frit_expr_bool(state->lane->pool, true);
    for (int i = 0; i < found.count; i++) {
        frit_expr condition = found.items[i], *sides = (frit_expr *)condition->operands;
        if (sides[0]->dtype != FRIT_INDEX || !frit_expr_uses(condition, state->lane) ||
            !frit_expr_stride(sides[0], state->lane) || !frit_expr_stride(sides[1], state->lane))
            continue;
        frit_expr first = at_lane(state, condition, 0),
                  last = at_lane(state, condition, state->span.lanes - 1);
        frit_rewriter_map(steady, condition, first);
        if (first != last)
            agree =
                frit_expr_and(agree, frit_expr_unary(FRIT_SCALAR_NOT, frit_expr_xor(first, last)));
    }
    return agree;
}

/* A vector of totals is a register, which shows no counter inside. So scalar code holds a stand-in
 * that moves with the lane, a load from no buffer, which widening and at_lane() both replace. */
static frit_expr stand_in_for(widening *state, frit_expr reduced) {
    if (frit_expr_is_constant(state->lane)) return frit_expr_lane(reduced, 0);
    state->reduced = reduced;
    return state->total = frit_expr_load(-1, reduced->dtype, frit_expr_bool(reduced->pool, true), 1,
                                         &state->lane);
}

static void store_widened(frit_cursor cursor, widening *state, frit_assignments scalar,
                          frit_rewriter *first) {
    frit_rewriter widened = frit_rewriter_new(first->done.arena, widen, state);
    frit_assignments vector = {0};
    for (int i = 0; i < scalar.count; i++) {
        frit_expr value = frit_rewrite(&widened, frit_rewrite(first, scalar.items[i].value));
        FRIT_PUSH(cursor.plan->arena, &vector, (frit_assignment){scalar.items[i].place, value});
    }
    frit_assign_all(cursor, vector_stores(state, vector));
}

void frit_store_span(frit_cursor cursor, frit_assignments stores, frit_lane_span span,
                     frit_expr total, frit_expr reduced) {
    frit_arena *arena = cursor.plan->arena, *temporary = frit_arena_child(arena);
    widening state = widening_for(span);
    frit_rewriter steady = frit_rewriter_new(temporary, NULL, NULL),
                  unchanged = frit_rewriter_new(temporary, NULL, NULL);
    frit_expr stand_in = reduced ? stand_in_for(&state, reduced) : NULL;
    frit_assignments scalar = {0};
    for (int i = 0; i < stores.count; i++) {
        frit_expr value = in_terms_of_lane(&state, stores.items[i].value);
        FRIT_PUSH(
            arena, &scalar,
            (frit_assignment){in_terms_of_lane(&state, stores.items[i].place),
                              frit_expr_substitute(value, reduced != NULL, &total, &stand_in)});
    }
    if (!reduced) {
        frit_cursor edge;
        frit_expr agree = find_steady_conditions(&state, scalar, &steady);
        cursor = frit_open_branch(cursor, agree, &edge);
        if (!frit_expr_is(agree, true)) store_widened(edge, &state, scalar, &unchanged);
    }
    store_widened(cursor, &state, scalar, &steady);
    frit_arena_free(temporary);
}
