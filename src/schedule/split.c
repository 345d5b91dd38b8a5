#include "schedule/split.h"

enum { FEWEST_PIECES = 8 }; /* that repay a second kernel */

/* ---- Runs: reduced counters that the term takes as the digits of one number ---- */

typedef struct runs {
    frit_axes counters;
    int starts[FRIT_MAX_AXES + 1]; /* of each, among the reduced counters; then their end */
} runs;

static bool continues(const frit_plan *plan, frit_expr term, frit_expr outer, frit_expr inner) {
    frit_expr_list parts = {0};
    frit_expr_collect(plan->arena, term, FRIT_SCALAR_LOAD, &parts);
    frit_expr_collect(plan->arena, term, FRIT_SCALAR_CAST, &parts);
    for (int i = 0; i < parts.count; i++) {
        frit_expr part = parts.items[i], index = part->operands[0];
        if (part->op == FRIT_SCALAR_LOAD) {
            if (frit_expr_uses(index, outer) || frit_expr_uses(index, inner)) return false;
            index = frit_buffer_address(plan->pool, frit_plan_buffer_of(plan, part),
                                        part->operands + 1);
        }
        if (index->dtype == FRIT_INDEX && !frit_counters_continue(index, outer, inner))
            return false;
    }
    return true;
}

static runs find_runs(const frit_plan *plan, const frit_axes *reduced, frit_expr term) {
    runs found = {0};
    for (int first = 0, last = 1; last <= reduced->count; last++) {
        if (last < reduced->count &&
            continues(plan, term, reduced->items[last - 1], reduced->items[last]))
            continue;
        frit_axes_push(&found.counters,
                       frit_expr_variable(
                           reduced->items[first]->tag,
                           frit_counters_size(plan->pool, last - first, reduced->items + first)));
        first = found.starts[found.counters.count] = last;
    }
    return found;
}

/* ---- Cutting ---- */

/* The runs inside run `place` go whole into each piece, with `length` positions of that one. */
typedef struct cut {
    runs runs;
    const frit_axes *reduced;
    int place;
    int64_t length;
} cut;

/* A length that divides the extent leaves nothing over, and so needs one kernel less. */
static int64_t even_length(frit_expr extent, int64_t wanted) {
    if (!frit_expr_is_constant(extent)) return wanted;
    for (int64_t length = wanted; 2 * length > wanted; length--)
        if (extent->number.integer % length == 0) return length;
    return wanted;
}

static cut choose_cut(const frit_plan *plan, const frit_axes *reduced, frit_expr term,
                      int64_t length) {
    cut chosen = {.runs = find_runs(plan, reduced, term), .reduced = reduced};
    const frit_expr *counters = chosen.runs.counters.items;
    chosen.place = chosen.runs.counters.count - 1;
    FRIT_ASSERT(frit_arena_error(plan->arena), chosen.place >= 0);
    for (; chosen.place > 0 && counters[chosen.place]->extent->range.max < length; chosen.place--)
        length /= counters[chosen.place]->extent->range.max;
    chosen.length = even_length(counters[chosen.place]->extent, length);
    return chosen;
}

/* In each line of the cut run, `count` pieces of `length` positions, from `start` on. Their stage
 * has no buffer yet. */
static frit_pieces pieces_of(const cut *where, const frit_stage *result, frit_expr start,
                             frit_expr count, frit_expr length) {
    frit_pool *pool = start->pool;
    frit_axes along = where->runs.counters;
    frit_expr within = frit_expr_variable(along.items[where->place]->tag, length);
    frit_pieces pieces = {.stage = {.at = result->at}};
    along.items[where->place] = frit_expr_variable(0, count);
    frit_expr piece = frit_expr_variable(result->at.count,
                                         frit_counters_size(pool, where->place + 1, along.items));
    frit_axes_push(&pieces.stage.at, piece);
    frit_axes_push_counter(&pieces.reduced, within);
    frit_axes at = frit_counters_at(piece, where->place + 1, along.items);
    at.items[where->place] =
        frit_expr_add(start, frit_expr_add(frit_expr_mul(at.items[where->place], length), within));
    for (int run = 0; run < along.count; run++) {
        if (run > where->place) frit_axes_push(&pieces.reduced, at.items[run] = along.items[run]);
        int first = where->runs.starts[run], digits = where->runs.starts[run + 1] - first;
        frit_axes own = frit_counters_at(at.items[run], digits, where->reduced->items + first);
        for (int i = 0; i < digits; i++) frit_axes_push(&pieces.at, own.items[i]);
    }
    return pieces;
}

static frit_expr count_of(const frit_pieces *pieces) {
    return frit_counter_extent(pieces->stage.at.items[pieces->stage.at.count - 1]);
}

/* The pieces are outermost, so that threads share no cache lines but at the ends of their tasks. */
static void add_buffers(frit_scheduler *scheduler, frit_split *split, const frit_buffer *result) {
    frit_axes shape = result->shape;
    int last = shape.count;
    frit_expr start = frit_expr_index(scheduler->pool, 0);
    frit_axes_push(&shape, frit_expr_add(count_of(&split->kinds[0]),
                                         split->count > 1 ? count_of(&split->kinds[1]) : start));
    frit_buffer *whole = frit_buffer_new(scheduler, result->node, result->dtype,
                                         (frit_extents){shape.count, shape.items});
    for (int i = 0; i < split->count; i++) {
        frit_buffer *part = split->kinds[i].stage.buffer =
            frit_part_new(scheduler, whole, last, start, count_of(&split->kinds[i]));
        for (int place = 0; place <= last; place++)
            part->order[place] = whole->order[place] = place ? result->order[place - 1] : last;
        start = frit_expr_add(start, count_of(&split->kinds[i]));
    }
}

/* The bounds of their product need not show it: those of two such extents reach far below 0. */
static bool never_iterates(const frit_axes *counters) {
    for (int i = 0; i < counters->count; i++)
        if (counters->items[i]->extent->range.max < 1) return true;
    return false;
}

frit_split frit_split_reduction(frit_scheduler *scheduler, const frit_stage *result,
                                const frit_axes *reduced, frit_expr term, int64_t length) {
    frit_split split = {0};
    frit_pool *pool = scheduler->pool;
    if (!frit_may(scheduler, FRIT_OPTIMIZE_SPLIT) || result->buffer->frozen || !length ||
        frit_axes_size(pool, reduced)->range.max / length < FEWEST_PIECES ||
        never_iterates(reduced))
        return split;
    cut where = choose_cut(scheduler->plan, reduced, term, length);
    frit_expr extent = where.runs.counters.items[where.place]->extent,
              whole = frit_expr_over(extent, where.length),
              rest = frit_expr_modulo(extent, where.length);
    split.kinds[split.count++] = pieces_of(&where, result, frit_expr_index(pool, 0), whole,
                                           frit_expr_index(pool, where.length));
    if (!frit_expr_is(rest, 0))
        split.kinds[split.count++] = pieces_of(&where, result, frit_expr_times(whole, where.length),
                                               frit_expr_index(pool, 1), rest);
    add_buffers(scheduler, &split, result->buffer);
    return split;
}

void frit_add_partials(frit_scheduler *scheduler, const frit_split *split, frit_primitive combine,
                       frit_stage *result) {
    frit_buffer *partials = split->kinds[0].stage.buffer->whole;
    frit_axes at = result->at;
    frit_nest nest = {.combine = combine};
    frit_expr piece = frit_expr_variable(FRIT_FIRST_REDUCED_TAG, partials->shape.items[at.count]);
    frit_axes_push(&at, piece);
    frit_axes_push_counter(&nest.reduced, piece);
    nest.term = frit_expr_load(partials->id, partials->dtype, frit_expr_bool(scheduler->pool, true),
                               at.count, at.items);
    frit_add_whole_reduction(scheduler, nest, result);
}

/* ---- Plain reductions ---- */

enum {
    COLUMNS_IN_TASK = 64,
    SHORTEST_PIECE = 128, /* so that the partial results are few beside the terms */
    WIDE_ROW = 512,
    MANY_TERMS = 1 << 21, /* that repay the partial results of so few rows */
    GROUP_PIECE = 16 * FRIT_GROUP,
    STREAMED_ROWS = 8, /* that the first-level cache has ways for, wherever they lie */
};

/* A symbolic length may well be short, so it is cut only if there are hardly any results. */
static int64_t length_for_groups(int64_t results, frit_expr terms, bool lie_side_by_side) {
    int64_t enough = frit_expr_is_constant(terms) ? FRIT_ENOUGH_GROUPS : FRIT_ENOUGH_TASKS;
    if (lie_side_by_side) return results < enough ? GROUP_PIECE : 0;
    if (results >= enough * FRIT_GROUP) return 0;
    return GROUP_PIECE / (results < FRIT_WARP ? results : FRIT_WARP);
}

/* How many terms a piece should have, or 0 for no pieces. */
static int64_t choose_length(const frit_plan *plan, const frit_nest *nest, frit_expr results) {
    frit_expr load = frit_largest_load(plan, nest->term),
              terms = frit_axes_size(plan->pool, &nest->reduced);
    double step =
        load ? frit_load_step(plan, load, nest->reduced.items[nest->reduced.count - 1]) : 0;
    int64_t most = results->range.max;
    if (frit_is_for_gpu(plan)) return length_for_groups(most, terms, step <= 1);
    /* Processors do not fetch ahead down a column, so wide rows are read along, a few at a time. */
    if (frit_expr_is_constant(results) && most >= WIDE_ROW && step >= (double)most &&
        terms->range.min >= MANY_TERMS / most)
        return STREAMED_ROWS;
    /* Unless the terms lie side by side, the vectors run across neighbouring results. */
    if (most > (int64_t)(FRIT_ENOUGH_TASKS - 1) * (step > 1 ? COLUMNS_IN_TASK : 1)) return 0;
    return FRIT_GRAIN / most > SHORTEST_PIECE ? FRIT_GRAIN / most : SHORTEST_PIECE;
}

bool frit_add_split_reduction(frit_scheduler *scheduler, const frit_nest *nest,
                              frit_stage *result) {
    frit_expr results = frit_axes_size(scheduler->pool, &result->at);
    if (!nest->reduced.count || !results->range.max) return false;
    frit_split split = frit_split_reduction(scheduler, result, &nest->reduced, nest->term,
                                            choose_length(scheduler->plan, nest, results));
    for (frit_pieces *each = split.kinds; each < split.kinds + split.count; each++) {
        frit_nest piece = {.combine = nest->combine,
                           .reduced = each->reduced,
                           .term = frit_expr_substitute(nest->term, each->at.count,
                                                        nest->reduced.items, each->at.items)};
        frit_add_whole_reduction(scheduler, piece, &each->stage);
    }
    if (split.count) frit_add_partials(scheduler, &split, nest->combine, result);
    return split.count;
}
