/* Products. A work group computes a block of the result, and each of its threads a tile of that in
 * registers. The group goes down the depth a slab at a time, which it first copies from both
 * factors to shared memory. That copy evaluates the factors' own expressions, so windows, padding
 * and narrow weights need nothing more. */
#include "kernel/gpu/squad.h"
#include "schedule/pointwise.h"

enum { SLAB = 16, MOST_EACH = 8, SIDES = 2 };

/* The rows, or the columns. */
typedef struct side {
    frit_expr element; /* of its factor */
    frit_axes axes;
    frit_expr count, start; /* of all its positions, and of the block's */
    frit_expr thread;       /* along this side of the group */
    int each, lanes;        /* positions that a thread has, and how many of them lie together */
    const frit_buffer *slab;
} side;

typedef struct product {
    const frit_nest *nest;
    frit_squad group;
    frit_expr depth;
    side sides[SIDES];
    frit_expr sums[MOST_EACH][MOST_EACH];
} product;

static int width_of(const side *own) {
    return own->each * FRIT_GROUP_SIDE;
}

/* A little more than the width, so that a column of the slab does not lie in one bank. */
static int pitch_of(const side *own) {
    return width_of(own) + own->lanes;
}

static side describe(frit_cursor cursor, frit_expr element, const frit_expr *axes, int count,
                     int each) {
    const frit_plan *plan = cursor.plan;
    int fitting = plan->settings.target->vector_bytes / frit_dtypes[element->dtype].size;
    side own = {.element = frit_resolve(plan, element),
                .count = frit_counters_size(plan->pool, count, axes),
                .each = each,
                .lanes = each < fitting ? each : fitting};
    for (int i = 0; i < count; i++) frit_axes_push(&own.axes, axes[i]);
    own.slab = frit_new_shared(cursor, element->dtype, (int64_t)SLAB * pitch_of(&own));
    return own;
}

static frit_cursor open_blocks(frit_cursor cursor, product *job) {
    frit_axes loops = job->nest->axes;
    loops.count = job->nest->tile.batch_axes;
    for (side *own = job->sides; own < job->sides + SIDES; own++) {
        frit_expr block = frit_new_counter(&cursor, frit_expr_over_up(own->count, width_of(own)));
        frit_axes_push(&loops, block);
        own->start = frit_expr_times(block, width_of(own));
    }
    job->sides[0].thread = frit_expr_over(job->group.member, FRIT_GROUP_SIDE);
    job->sides[1].thread = frit_expr_modulo(job->group.member, FRIT_GROUP_SIDE);
    return frit_open_groups(cursor, &loops);
}

/* Where in the block a thread has its position number `which`. */
static frit_expr position_of(const side *own, frit_expr which) {
    frit_expr vector = frit_expr_add(
        frit_expr_times(frit_expr_over(which, own->lanes), FRIT_GROUP_SIDE), own->thread);
    return frit_expr_add(frit_expr_times(vector, own->lanes), frit_expr_modulo(which, own->lanes));
}

/* Puts an expression at a flat position of some loops, or at their last if that is past the end. */
static frit_expr at_most_last(frit_cursor *cursor, frit_expr a, const frit_axes *loops,
                              frit_expr position) {
    frit_expr count = frit_axes_size(a->pool, loops);
    position = frit_fix_counter(cursor, frit_expr_min(position, frit_expr_plus(count, -1)), count);
    frit_axes at = frit_counters_at(position, loops->count, loops->items);
    return frit_expr_substitute(a, loops->count, loops->items, at.items);
}

/* Past the depth there are zeros. Past the rows or columns anything will do. */
static void fill_slab(frit_cursor cursor, const product *job, const side *own, frit_expr start) {
    frit_pool *pool = cursor.plan->pool;
    const frit_axes *reduced = &job->nest->reduced;
    bool is_deep = frit_reads_along(cursor.plan->arena, own->element, reduced->items[1]);
    frit_axes loops = {.count = 2};
    loops.items[is_deep] = frit_new_counter(&cursor, frit_expr_index(pool, SLAB));
    loops.items[!is_deep] = frit_new_counter(&cursor, frit_expr_index(pool, width_of(own)));
    frit_axes at = frit_share_out(&cursor, job->group, &loops, NULL);
    frit_expr down = at.items[is_deep], across = at.items[!is_deep],
              depth = frit_expr_add(start, down);
    frit_expr value = at_most_last(&cursor, own->element, reduced, depth);
    value = at_most_last(&cursor, value, &own->axes, frit_expr_add(own->start, across));
    if (!frit_expr_is(frit_expr_modulo(job->depth, SLAB), 0))
        value =
            frit_expr_select(frit_expr_lt(depth, job->depth), value, frit_expr_integer(value, 0));
    frit_expr place = frit_expr_add(frit_expr_times(down, pitch_of(own)), across);
    frit_assign(cursor, frit_load_at(own->slab, place), value);
}

static frit_expr read_slab(const side *own, frit_expr down, int which) {
    frit_pool *pool = down->pool;
    frit_expr first = frit_expr_index(pool, which - which % own->lanes);
    frit_expr place = frit_expr_add(frit_expr_times(down, pitch_of(own)), position_of(own, first));
    if (own->lanes == 1) return frit_load_at(own->slab, place);
    return frit_expr_lane(frit_expr_load_vector(own->slab->id, own->slab->dtype, own->lanes,
                                                frit_expr_index(pool, own->lanes), place),
                          which % own->lanes);
}

static void multiply_slabs(frit_cursor cursor, const product *job) {
    const frit_plan *plan = cursor.plan;
    frit_expr down = frit_new_counter(&cursor, frit_expr_index(plan->pool, SLAB));
    frit_assignments steps = {0};
    for (int row = 0; row < job->sides[0].each; row++)
        for (int column = 0; column < job->sides[1].each; column++) {
            frit_expr sum = job->sums[row][column],
                      term = frit_expr_mul(read_slab(&job->sides[0], down, row),
                                           read_slab(&job->sides[1], down, column));
            FRIT_PUSH(plan->arena, &steps,
                      (frit_assignment){
                          sum, frit_accumulate(FRIT_OP_ADD, plan->settings.strict, sum, term)});
        }
    frit_assign_all(frit_open_loops(cursor, 1, &down), steps);
}

/* The sums go to an array, so that the epilogue is a loop and is not written out for each. */
static void finish_tile(frit_cursor cursor, const product *job) {
    frit_pool *pool = cursor.plan->pool;
    int rows = job->sides[0].each, columns = job->sides[1].each;
    const frit_buffer *tile = frit_new_array(cursor, FRIT_IN_PRIVATE, job->nest->total->dtype,
                                             frit_expr_index(pool, (int64_t)rows * columns));
    for (int i = 0; i < rows * columns; i++)
        frit_assign(cursor, frit_load_at(tile, frit_expr_index(pool, i)),
                    job->sums[i / columns][i % columns]);
    frit_sweep sweep = {.stores = frit_resolve_stores(cursor.plan, job->nest)};
    frit_expr place = frit_expr_index(pool, 0);
    for (const side *own = job->sides; own < job->sides + SIDES; own++) {
        frit_expr which = frit_new_counter(&cursor, frit_expr_index(pool, own->each)),
                  position = frit_expr_add(own->start, position_of(own, which));
        cursor = frit_open_branch(frit_open_loops(cursor, 1, &which),
                                  frit_expr_lt(position, own->count), NULL);
        frit_axes at = frit_counters_at(frit_fix_counter(&cursor, position, own->count),
                                        own->axes.count, own->axes.items);
        frit_sweep_substitute(&sweep, own->axes.count, own->axes.items, at.items);
        place = frit_expr_add(frit_expr_times(place, own->each), which);
    }
    frit_sweep_substitute(&sweep, 1, &job->nest->total, (frit_expr[]){frit_load_at(tile, place)});
    frit_assign_all(cursor, sweep.stores);
}

void frit_group_product(frit_cursor cursor, const frit_nest *nest) {
    const frit_tile *tile = &nest->tile;
    const frit_expr *rows = nest->axes.items + tile->batch_axes, *columns = rows + tile->row_axes;
    product job = {.nest = nest,
                   .group = frit_open_group(&cursor, FRIT_GROUP_SIDE * FRIT_GROUP_SIDE),
                   .depth = frit_counters_size(cursor.plan->pool, 2, nest->reduced.items)};
    job.sides[0] = describe(cursor, nest->term, rows, tile->row_axes, tile->rows);
    job.sides[1] = describe(cursor, nest->factor, columns,
                            nest->axes.count - tile->batch_axes - tile->row_axes, tile->vectors);
    cursor = open_blocks(cursor, &job);
    for (int row = 0; row < tile->rows; row++)
        for (int column = 0; column < tile->vectors; column++)
            job.sums[row][column] = frit_hold(cursor, frit_expr_integer(nest->total, 0));
    frit_expr slab = frit_new_counter(&cursor, frit_expr_over_up(job.depth, SLAB));
    frit_cursor inside = frit_open_loops(cursor, 1, &slab);
    for (int i = 0; i < SIDES; i++)
        fill_slab(inside, &job, &job.sides[i], frit_expr_times(slab, SLAB));
    frit_add_barrier(inside);
    multiply_slabs(inside, &job);
    frit_add_barrier(inside);
    finish_tile(cursor, &job);
}
