/* Reductions. Several accumulators hide each other's latency: they take turns along the reduced
 * axis, or go side by side along a free one. A long float sum is cut into blocks, whose sums are
 * added with their rounding errors kept, so that it does not drift. */
#include "kernel/lowering.h"
#include "schedule/pointwise.h"

enum {
    ACCUMULATORS = 4,
    MOST_ACCUMULATORS = 2 * ACCUMULATORS - 1,
    MAX_REPEATED_OPS = 12, /* a longer term hides the latency by itself */
    BLOCK_STEPS = 128,
    MAX_WRITTEN_TERMS = 32,
    MAX_WRITTEN_OPS = 320,
};

/* The state for one span of the free axes. */
typedef struct tally {
    frit_lane_span span;
    frit_expr accumulators[MOST_ACCUMULATORS];
    frit_expr sum, error; /* of the finished blocks */
} tally;

typedef struct reduction {
    const frit_sweep *sweep;
    frit_expr axis; /* the innermost reduced one */
    int step;       /* its positions in one step: the lanes, if the vectors run along it */
    int turns;      /* accumulators in each tally */
    bool strict, in_blocks;
    frit_expr identity;
    int count;
    tally tallies[FRIT_MAX_ABREAST];
} reduction;

static frit_expr combine(const reduction *state, frit_expr total, frit_expr term) {
    return frit_accumulate(state->sweep->combine, state->strict, total, term);
}

static frit_expr term_at(const reduction *state, frit_lane_span span, frit_expr step) {
    if (state->step > 1)
        return frit_vectorize(state->sweep->term, frit_whole_span(state->axis, step, state->step));
    return frit_vectorize(frit_expr_substitute(state->sweep->term, 1, &state->axis, &step), span);
}

/* On a GPU the tallies are the lanes of one load, and so go in one statement. */
static void take_steps(frit_cursor cursor, const reduction *state, frit_expr first, int steps) {
    frit_assignments together = {0};
    for (const tally *each = state->tallies; each < state->tallies + state->count; each++)
        for (int i = 0; i < steps; i++) {
            frit_expr term = term_at(state, each->span, frit_expr_plus(first, i));
            frit_assignment step = {each->accumulators[i],
                                    combine(state, each->accumulators[i], term)};
            if (frit_is_for_gpu(cursor.plan)) {
                FRIT_PUSH(cursor.plan->arena, &together, step);
            } else {
                frit_assign(cursor, step.place, step.value);
            }
        }
    frit_assign_all(cursor, together);
}

/* Idle lanes give the identity. */
static void take_tail(frit_cursor cursor, const reduction *state) {
    frit_lane_span tail = frit_tail_span(state->axis, state->step);
    if (frit_expr_is(tail.count, 0)) return;
    frit_expr count = frit_expr_cast(tail.count, FRIT_I32), numbers[FRIT_MAX_LANES];
    for (int lane = 0; lane < tail.lanes; lane++) numbers[lane] = frit_expr_integer(count, lane);
    frit_expr active =
        frit_expr_lt(frit_expr_vector(numbers, tail.lanes), frit_expr_splat(count, tail.lanes));
    frit_expr term =
        frit_expr_select(active, frit_vectorize(state->sweep->term, tail), state->identity);
    frit_expr last = state->tallies[0].accumulators[state->turns - 1];
    frit_assign(frit_open_branch(cursor, frit_span_exists(tail), NULL), last,
                combine(state, last, term));
}

static frit_expr combine_all(const reduction *state, const frit_expr *parts, int count) {
    if (count == 1) return parts[0];
    frit_expr left = combine_all(state, parts, count / 2);
    return combine(state, left, combine_all(state, parts + count / 2, count - count / 2));
}

static void clear_accumulators(frit_cursor cursor, const reduction *state, const tally *each) {
    for (int i = 0; i < state->turns; i++)
        frit_assign(cursor, each->accumulators[i], state->identity);
}

/* Knuth's two-sum gives exactly what adding the block lost. */
static void finish_block(frit_cursor cursor, const reduction *state, const tally *each) {
    frit_expr block = combine_all(state, each->accumulators, state->turns);
    frit_expr sum = frit_expr_add(each->sum, block), taken = frit_expr_sub(sum, each->sum);
    frit_expr lost = frit_expr_add(frit_expr_sub(each->sum, frit_expr_sub(sum, taken)),
                                   frit_expr_sub(block, taken));
    frit_assignments updates = {0};
    FRIT_PUSH(cursor.plan->arena, &updates, (frit_assignment){each->sum, sum});
    FRIT_PUSH(cursor.plan->arena, &updates,
              (frit_assignment){each->error, frit_expr_add(each->error, lost)});
    frit_assign_all(cursor, updates);
    clear_accumulators(cursor, state, each);
}

/* What does not fill a round of the accumulators goes first, so that every block ends a loop. */
static void walk_axis(frit_cursor cursor, const reduction *state, bool in_blocks) {
    frit_expr steps = frit_expr_over(frit_counter_extent(state->axis), state->step),
              rounds = frit_expr_over(steps, state->turns);
    frit_expr begin = frit_expr_index(steps->pool, 0), end = rounds;
    take_tail(cursor, state);
    frit_cursor rest = cursor;
    frit_expr step = frit_new_counter(&rest, steps);
    take_steps(frit_open_range(rest, step, frit_expr_times(rounds, state->turns), steps, 0), state,
               step, 1);
    if (in_blocks) {
        frit_expr block =
            frit_new_counter(&cursor, frit_expr_max(frit_expr_over_up(rounds, BLOCK_STEPS),
                                                    frit_expr_plus(begin, 1)));
        cursor = frit_open_loops(cursor, 1, &block);
        begin = frit_expr_times(block, BLOCK_STEPS);
        end = frit_expr_min(frit_expr_plus(begin, BLOCK_STEPS), rounds);
    }
    frit_expr round = frit_new_counter(&cursor, rounds);
    take_steps(frit_open_range(cursor, round, begin, end, 0), state,
               frit_expr_times(round, state->turns), state->turns);
    for (int i = 0; i < state->count && in_blocks; i++)
        finish_block(cursor, state, &state->tallies[i]);
}

/* Where the innermost axis is short, a block is as many of the loops around it as fit in one. */
static void walk_axes(frit_cursor cursor, const reduction *state) {
    const frit_axes *axes = &state->sweep->reduced;
    int last = axes->count - 1, outer = last;
    int64_t longest = state->axis->extent->range.max;
    if (longest > FRIT_MAX_ELEMENTS) longest = FRIT_MAX_ELEMENTS; /* a range may have no bound */
    int64_t rounds = longest / state->step / state->turns + 1;
    for (; outer > 0 && axes->items[outer - 1]->extent->range.max <= BLOCK_STEPS / rounds; outer--)
        rounds *= axes->items[outer - 1]->extent->range.max;
    cursor = frit_open_loops(cursor, outer, axes->items);
    walk_axis(frit_open_loops(cursor, last - outer, axes->items + outer), state,
              state->in_blocks && outer == last);
    for (int i = 0; i < state->count && state->in_blocks && outer < last; i++)
        finish_block(cursor, state, &state->tallies[i]);
}

/* Halves the vector until its first lane holds all of them. */
static frit_expr combine_lanes(const reduction *state, frit_expr vector) {
    for (int distance = vector->lanes / 2; distance > 0; distance /= 2) {
        frit_expr swapped[FRIT_MAX_LANES];
        for (int lane = 0; lane < vector->lanes; lane++)
            swapped[lane] = frit_expr_lane(vector, lane ^ distance);
        vector = combine(state, vector, frit_expr_vector(swapped, vector->lanes));
    }
    return frit_expr_lane(vector, 0);
}

static bool is_worth_repeating(const frit_plan *plan, const frit_sweep *sweep) {
    return frit_count_ops(plan->arena, sweep->term) <= MAX_REPEATED_OPS;
}

/* Side by side, vectors share their guards and addresses, and use whole cache lines of a column. */
int frit_reduction_abreast(const frit_plan *plan, const frit_sweep *sweep) {
    if (!sweep->term || sweep->cross.counter || !is_worth_repeating(plan, sweep)) return 1;
    frit_expr vectors = frit_expr_over(sweep->vector_axis->extent, sweep->lanes);
    int ops = frit_sweep_ops(plan->arena, sweep).count;
    int most = ops <= MAX_REPEATED_OPS                 ? FRIT_MAX_ABREAST
               : ops <= MAX_WRITTEN_OPS / ACCUMULATORS ? ACCUMULATORS
                                                       : 1;
    if (!frit_expr_is_constant(vectors)) return most < ACCUMULATORS ? most : ACCUMULATORS;
    for (int even = most; even >= ACCUMULATORS; even--)
        if (vectors->number.integer % even == 0) return even;
    return vectors->number.integer > most ? most
           : vectors->number.integer > 1  ? (int)vectors->number.integer
                                          : 1;
}

/* A short line of vectors that outer loops come back to is one round, in which each vector's guards
 * are the same every time. */
static int count_turns(const frit_plan *plan, const reduction *state) {
    if (state->count > 1 || !is_worth_repeating(plan, state->sweep)) return 1;
    int64_t steps = state->axis->extent->range.max / state->step;
    if (steps > MOST_ACCUMULATORS) return ACCUMULATORS;
    return steps > 1 && state->step > 1 && state->sweep->reduced.count > 1 ? (int)steps : 1;
}

static tally start_tally(frit_cursor cursor, const reduction *state, frit_lane_span span) {
    tally fresh = {.span = span};
    for (int i = 0; i < state->turns; i++)
        fresh.accumulators[i] = frit_hold(cursor, state->identity);
    if (state->in_blocks) {
        fresh.sum = frit_hold(cursor, state->identity);
        fresh.error = frit_hold(cursor, state->identity);
    }
    return fresh;
}

static frit_expr finish_tally(frit_cursor cursor, const reduction *state, const tally *each) {
    frit_expr total = combine_all(state, each->accumulators, state->turns);
    /* The error is NaN once the sum is not finite. */
    if (state->in_blocks)
        total = frit_expr_select(frit_expr_eq(each->error, each->error),
                                 frit_expr_add(each->sum, each->error), each->sum);
    return frit_hold(cursor, state->step > 1 ? combine_lanes(state, total) : total);
}

void frit_lower_reduction(frit_cursor cursor, const frit_sweep *sweep, int count,
                          const frit_lane_span *spans, frit_expr *totals) {
    const frit_plan *plan = cursor.plan;
    frit_dtype dtype = sweep->total->dtype;
    reduction state = {.sweep = sweep,
                       .axis = sweep->reduced.items[sweep->reduced.count - 1],
                       .count = count,
                       .step = frit_sweep_reduces_in_vectors(sweep) ? sweep->lanes : 1,
                       .strict = plan->settings.strict};
    int64_t steps = frit_axes_size(plan->pool, &sweep->reduced)->range.max / state.step;
    state.turns = count_turns(plan, &state);
    state.in_blocks = sweep->combine == FRIT_OP_ADD && frit_dtype_is(dtype, FRIT_FLOATS) &&
                      steps / state.turns > BLOCK_STEPS;
    state.identity = frit_expr_splat(frit_combiner_identity(plan->pool, sweep->combine, dtype),
                                     state.step * spans[0].lanes);
    for (int i = 0; i < count; i++) state.tallies[i] = start_tally(cursor, &state, spans[i]);
    walk_axes(cursor, &state);
    for (int i = 0; i < count; i++) totals[i] = finish_tally(cursor, &state, &state.tallies[i]);
}

void frit_write_out_reduction(const frit_plan *plan, frit_sweep *sweep) {
    if (!sweep->term || frit_sweep_reduces_in_vectors(sweep)) return;
    frit_expr terms = frit_axes_size(plan->pool, &sweep->reduced);
    if (!frit_expr_is_constant(terms) || terms->number.integer > MAX_WRITTEN_TERMS ||
        (terms->number.integer > 1 &&
         terms->number.integer * frit_count_ops(plan->arena, sweep->term) > MAX_WRITTEN_OPS))
        return;
    frit_expr total = frit_combiner_identity(plan->pool, sweep->combine, sweep->total->dtype);
    for (int64_t i = 0; i < terms->number.integer; i++) {
        frit_axes at = frit_counters_at(frit_expr_index(plan->pool, i), sweep->reduced.count,
                                        sweep->reduced.items);
        total = frit_accumulate(
            sweep->combine, plan->settings.strict, total,
            frit_expr_substitute(sweep->term, at.count, sweep->reduced.items, at.items));
    }
    sweep->term = NULL;
    sweep->reduced.count = 0;
    frit_sweep_substitute(sweep, 1, &sweep->total, &total);
}
