/* Scans. A work group goes along some lines a tile at a time. Each thread scans a stretch of the
 * tile in shared memory, and the stretches' totals are scanned by doubling. A few long lines are
 * cut into pieces: one kernel finds each piece's total, and in the next a group starts from those
 * before its own. Terms are regrouped by the extents alone, and never change places. */
#include "kernel/gpu/squad.h"
#include "schedule/pointwise.h"

enum {
    STRETCH = 7,       /* odd, so that the threads' stretches start in different banks */
    MOST_GROUPS = 512, /* that pieces are cut for */
    FEWEST_TILES = 2,  /* in a piece */
};

typedef struct scan {
    const frit_nest *nest;
    frit_expr along, term, result, identity;
    bool along_memory;
    int abreast, sharing; /* lines in a group, and threads along each */
    frit_expr blocks, pieces, piece_length;

    /* In the kernel that is being made: */
    frit_expr line, member; /* in the group, and along that line */
    frit_expr block, piece, has_line;
    frit_expr carry; /* all that is before the tile */
    const frit_buffer *tile, *totals;
} scan;

static frit_expr combine(const scan *job, frit_expr a, frit_expr b) {
    return frit_pointwise(job->nest->combine, a->dtype, (frit_expr[]){a, b});
}

/* In shared memory that has `length` places for each line, neighbours' places are side by side. */
static frit_expr slot(const scan *job, const frit_buffer *buffer, int length, frit_expr place) {
    return frit_load_at(
        buffer, job->along_memory ? frit_expr_add(frit_expr_times(job->line, length), place)
                                  : frit_expr_add(frit_expr_times(place, job->abreast), job->line));
}

static frit_expr in_tile(const scan *job, frit_expr place) {
    return slot(job, job->tile, job->sharing * STRETCH, place);
}

/* The totals pass back and forth between two halves. */
static frit_expr total_of(const scan *job, frit_expr step, frit_expr member) {
    frit_expr half = frit_expr_times(frit_expr_modulo(step, 2), job->sharing);
    return slot(job, job->totals, 2 * job->sharing, frit_expr_add(half, member));
}

/* That of the member so far before; or the identity, if there is none. */
static frit_expr total_before(const scan *job, frit_expr step, frit_expr member,
                              frit_expr distance) {
    frit_expr other =
        frit_expr_max(frit_expr_sub(member, distance), frit_expr_index(step->pool, 0));
    return frit_expr_select(frit_expr_le(distance, member), total_of(job, step, other),
                            job->identity);
}

/* Opens a thread's loop over its places in a tile, which are beside those of its neighbours. */
static frit_expr each_place(frit_cursor *cursor, const scan *job) {
    frit_expr turn = frit_new_counter(cursor, frit_expr_index(job->along->pool, STRETCH));
    *cursor = frit_open_loops(*cursor, 1, &turn);
    return frit_expr_add(frit_expr_times(turn, job->sharing), job->member);
}

static void fill_tile(frit_cursor cursor, const scan *job, frit_expr counter, frit_expr term,
                      frit_expr start, frit_expr end) {
    frit_expr place = each_place(&cursor, job), position = frit_expr_add(start, place);
    frit_expr inside = frit_fix_counter(&cursor, frit_expr_min(position, frit_expr_plus(end, -1)),
                                        counter->extent);
    frit_assign(cursor, in_tile(job, place),
                frit_expr_select(frit_expr_lt(position, end),
                                 frit_expr_substitute(term, 1, &counter, &inside), job->identity));
}

/* Returns the number of steps, after which each total includes all those before it. */
static frit_expr scan_tile(frit_cursor cursor, const scan *job) {
    frit_pool *pool = cursor.plan->pool;
    frit_expr own = frit_hold(cursor, job->identity),
              turn = frit_new_counter(&cursor, frit_expr_index(pool, STRETCH)),
              element = in_tile(job, frit_expr_add(frit_expr_times(job->member, STRETCH), turn));
    frit_cursor inside = frit_open_loops(cursor, 1, &turn);
    frit_assign(inside, own, combine(job, own, element));
    frit_assign(inside, element, own);
    frit_assign(cursor, total_of(job, frit_expr_index(pool, 0), job->member), own);
    frit_add_barrier(cursor);

    frit_expr steps = frit_expr_index(pool, __builtin_ctz((unsigned)job->sharing)),
              step = frit_new_counter(&cursor, steps);
    cursor = frit_open_loops(cursor, 1, &step);
    frit_expr before = total_before(job, step, job->member, frit_power_of_two(step));
    frit_assign(cursor, total_of(job, frit_expr_plus(step, 1), job->member),
                combine(job, before, total_of(job, step, job->member)));
    frit_add_barrier(cursor);
    return steps;
}

static void store_tile(frit_cursor cursor, const scan *job, frit_expr steps, frit_expr start,
                       frit_expr end) {
    frit_expr place = each_place(&cursor, job), position = frit_expr_add(start, place);
    frit_expr before =
        total_before(job, steps, frit_expr_over(place, STRETCH), frit_expr_index(place->pool, 1));
    cursor =
        frit_open_branch(cursor, frit_expr_and(job->has_line, frit_expr_lt(position, end)), NULL);
    frit_assign(cursor, frit_expr_substitute(job->result, 1, &job->along, &position),
                combine(job, combine(job, job->carry, before), in_tile(job, place)));
}

/* Takes a term into the carry, for [begin, end) of a counter. */
static void go_along(frit_cursor cursor, const scan *job, frit_expr counter, frit_expr term,
                     frit_expr begin, frit_expr end, bool stores) {
    frit_pool *pool = cursor.plan->pool;
    int length = job->sharing * STRETCH;
    frit_expr tile = frit_new_counter(&cursor, frit_expr_over_up(counter->extent, length)),
              start = frit_expr_add(begin, frit_expr_times(tile, length));
    cursor = frit_open_range(cursor, tile, frit_expr_index(pool, 0),
                             frit_expr_over_up(frit_expr_sub(end, begin), length), 0);
    fill_tile(cursor, job, counter, term, start, end);
    frit_add_barrier(cursor);
    frit_expr steps = scan_tile(cursor, job);
    if (stores) store_tile(cursor, job, steps, start, end);
    frit_assign(
        cursor, job->carry,
        combine(job, job->carry, total_of(job, steps, frit_expr_index(pool, job->sharing - 1))));
    frit_add_barrier(cursor);
}

/* Gives a work group to each of the first `pieces` of each block of lines. */
static frit_cursor open_pieces(frit_cursor cursor, scan *job, frit_expr pieces) {
    const frit_axes *axes = &job->nest->axes;
    frit_expr thread = frit_open_group(&cursor, FRIT_GROUP).member;
    int inner = job->along_memory ? job->sharing : job->abreast;
    frit_expr near = frit_expr_modulo(thread, inner), far = frit_expr_over(thread, inner);
    job->line = job->along_memory ? far : near;
    job->member = job->along_memory ? near : far;
    job->block = frit_new_counter(&cursor, job->blocks);
    job->piece = frit_new_counter(&cursor, pieces);
    cursor = frit_open_groups(cursor, &(frit_axes){2, {job->block, job->piece}});
    frit_expr count = frit_axes_size(thread->pool, axes),
              line = frit_expr_add(frit_expr_times(job->block, job->abreast), job->line);
    job->has_line = frit_expr_lt(line, count);
    line = frit_fix_counter(&cursor, frit_expr_min(line, frit_expr_plus(count, -1)), count);
    frit_axes at = frit_counters_at(line, axes->count, axes->items);
    for (int i = 0; i < axes->count; i++) frit_let(cursor, axes->items[i], at.items[i]);
    job->tile = frit_new_shared(cursor, job->term->dtype, (int64_t)FRIT_GROUP * STRETCH);
    job->totals = frit_new_shared(cursor, job->term->dtype, (int64_t)FRIT_GROUP * 2);
    job->carry = frit_hold(cursor, job->identity);
    return cursor;
}

static void go_along_piece(frit_cursor cursor, const scan *job, bool stores) {
    frit_expr begin = frit_expr_mul(job->piece, job->piece_length),
              end = frit_expr_min(frit_expr_add(begin, job->piece_length), job->along->extent);
    go_along(cursor, job, job->along, job->term, begin, end, stores);
}

static frit_expr total_of_piece(const scan *job, const frit_buffer *totals, frit_expr piece) {
    frit_expr group = frit_expr_add(frit_expr_mul(job->block, job->pieces), piece);
    return frit_load_at(totals, frit_expr_add(frit_expr_times(group, job->abreast), job->line));
}

static frit_expr at_least(frit_expr a, int64_t least) {
    return frit_expr_max(a, frit_expr_index(a->pool, least));
}

static void cut(const frit_plan *plan, scan *job) {
    frit_expr lines = frit_axes_size(plan->pool, &job->nest->axes), length = job->along->extent;
    job->along_memory = frit_lies_along(job->result, job->along);
    int abreast = job->along_memory ? 1 : frit_threads_for((double)lines->range.max, 1, FRIT_WARP);
    job->sharing = frit_threads_for((double)length->range.max / STRETCH, 2, FRIT_GROUP / abreast);
    job->abreast = FRIT_GROUP / job->sharing;
    job->blocks = frit_expr_over_up(lines, job->abreast);
    frit_expr tiles = frit_expr_over_up(length, (int64_t)job->sharing * STRETCH),
              wanted =
                  frit_expr_div(frit_expr_index(plan->pool, MOST_GROUPS), at_least(job->blocks, 1)),
              each = at_least(frit_divide_up(tiles, at_least(wanted, 1)), FEWEST_TILES);
    bool is_whole = tiles->range.max <= FEWEST_TILES || wanted->range.max <= 1;
    job->pieces = is_whole ? frit_expr_index(plan->pool, 1) : frit_divide_up(tiles, each);
    job->piece_length = is_whole ? length : frit_expr_times(each, (int64_t)job->sharing * STRETCH);
}

void frit_group_scan(frit_cursor cursor, const frit_nest *nest) {
    const frit_plan *plan = cursor.plan;
    scan job = {.nest = nest,
                .along = nest->reduced.items[0],
                .term = frit_resolve(plan, nest->term),
                .result = frit_resolve(plan, frit_store_place(nest->stores.items)),
                .identity = frit_combiner_identity(plan->pool, nest->combine, nest->total->dtype)};
    /* 0 + -0 is not -0. */
    if (nest->combine == FRIT_OP_ADD) job.identity = frit_expr_unary(FRIT_SCALAR_NEG, job.identity);
    cut(plan, &job);
    if (frit_expr_is(job.pieces, 1)) {
        go_along_piece(open_pieces(cursor, &job, job.pieces), &job, true);
        return;
    }
    const frit_buffer *totals = frit_new_scratch(
        cursor, job.term->dtype, frit_expr_index(plan->pool, (int64_t)MOST_GROUPS * job.abreast));
    cursor = open_pieces(cursor, &job, at_least(frit_expr_plus(job.pieces, -1), 0));
    go_along_piece(cursor, &job, false);
    frit_assign(
        frit_open_branch(cursor, frit_expr_lt(job.member, frit_expr_index(plan->pool, 1)), NULL),
        total_of_piece(&job, totals, job.piece), job.carry);

    cursor = open_pieces(frit_next_kernel(cursor), &job, job.pieces);
    frit_expr earlier = frit_new_counter(&cursor, job.pieces);
    go_along(cursor, &job, earlier, total_of_piece(&job, totals, earlier),
             frit_expr_index(plan->pool, 0), job.piece, false);
    go_along_piece(cursor, &job, true);
}
