/* Checks. The first fault is at the least of the places that fail, which is a reduction. Each work
 * group has a piece of the places; if there are several, one more group takes the least of theirs.
 * So only one thread ever reports, once all the others have read the status. */
#include "kernel/gpu/squad.h"

enum { PIECE = 16 * FRIT_GROUP };

/* Opens a branch for the first thread, which has the least `term` over a counter in `*least`. */
static frit_cursor find_least(frit_cursor cursor, frit_squad group, frit_expr counter,
                              frit_expr term, frit_expr *least) {
    frit_sweep sweep = {.combine = FRIT_OP_MINIMUM,
                        .term = term,
                        .total = frit_expr_register(term->pool, 0, FRIT_I64, 1)};
    *least = frit_new_register(cursor, FRIT_I64, 1);
    frit_axes_push_counter(&sweep.reduced, counter);
    FRIT_PUSH(cursor.plan->arena, &sweep.stores, (frit_assignment){*least, sweep.total});
    frit_squad_sweep(cursor, group, sweep);
    return frit_open_branch(cursor, frit_expr_lt(group.member, frit_expr_index(term->pool, 1)),
                            NULL);
}

static frit_expr at_place(frit_cursor cursor, const frit_nest *nest, frit_expr a, frit_expr place) {
    frit_axes at = frit_counters_at(place, nest->axes.count, nest->axes.items);
    return frit_expr_substitute(frit_resolve(cursor.plan, a), at.count, nest->axes.items, at.items);
}

static void report(frit_cursor cursor, const frit_nest *nest, frit_expr least, frit_expr count) {
    frit_expr place = frit_expr_cast(least, FRIT_INDEX);
    cursor = frit_open_branch(cursor, frit_expr_lt(place, count), NULL);
    frit_expr value = at_place(cursor, nest, nest->factor, frit_fix_counter(&cursor, place, count));
    frit_add_fault(cursor, nest, value);
}

static void compare_pieces(frit_cursor cursor, const frit_nest *nest, const frit_buffer *firsts,
                           frit_expr count) {
    frit_pool *pool = cursor.plan->pool;
    frit_squad group = frit_open_group(&cursor, FRIT_GROUP);
    frit_expr one = frit_expr_index(pool, 1), pieces = firsts->shape.items[0], least;
    frit_expr once = frit_new_counter(
        &cursor, frit_expr_select(frit_expr_lt(one, pieces), one, frit_expr_index(pool, 0)));
    frit_expr piece = frit_new_counter(&cursor, pieces);
    cursor = frit_open_groups(cursor, &(frit_axes){1, {once}});
    cursor = find_least(cursor, group, piece, frit_load_at(firsts, piece), &least);
    report(cursor, nest, least, count);
}

void frit_group_check(frit_cursor cursor, const frit_nest *nest) {
    frit_pool *pool = cursor.plan->pool;
    frit_expr count = frit_axes_size(pool, &nest->axes), size = frit_expr_index(pool, PIECE), least;
    frit_squad group =
        frit_open_group(&cursor, frit_threads_for((double)count->range.max, FRIT_WARP, FRIT_GROUP));
    frit_expr piece = frit_new_counter(&cursor, frit_expr_over_up(count, PIECE)),
              within = frit_new_counter(&cursor, frit_expr_min(count, size));
    cursor = frit_open_groups(cursor, &(frit_axes){1, {piece}});
    frit_expr place = frit_expr_min(frit_expr_add(frit_expr_times(piece, PIECE), within),
                                    frit_expr_plus(count, -1));
    frit_expr term = frit_expr_select(at_place(cursor, nest, nest->term, place), count, place);
    frit_cursor one_of_many;
    cursor = find_least(cursor, group, within, frit_expr_cast(term, FRIT_I64), &least);
    report(frit_open_branch(cursor, frit_expr_le(count, size), &one_of_many), nest, least, count);
    if (count->range.max <= PIECE) return;
    const frit_buffer *firsts = frit_new_scratch(cursor, FRIT_I64, piece->extent);
    frit_assign(one_of_many, frit_load_at(firsts, piece), least);
    compare_pieces(frit_next_kernel(cursor), nest, firsts, count);
}
