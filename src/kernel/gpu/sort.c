/* A stable merge sort of each line by a work group, from the bottom up. In each pass, every element
 * finds its own place, by a binary search in the run that its own is merged with. */
#include "kernel/gpu/squad.h"

enum { LONGEST_ON_CHIP = 512 };

/* Keys and their positions pass back and forth between the two halves of a line's room. */
typedef struct sort {
    frit_squad group;
    frit_expr along, length;
    const frit_buffer *keys, *positions;
    frit_expr room; /* where the line's starts */
} sort;

static frit_expr half_for(const sort *s, frit_expr pass) {
    return frit_expr_add(s->room, frit_expr_mul(frit_expr_modulo(pass, 2), s->length));
}

static frit_expr each_element(frit_cursor *cursor, const sort *s) {
    return frit_share_out(cursor, s->group, &(frit_axes){1, {s->along}}, NULL).items[0];
}

static frit_expr as_integer(frit_expr index) {
    return frit_expr_cast(index, FRIT_I64);
}

static frit_expr count_passes(const sort *s) {
    frit_expr last = as_integer(
        frit_expr_max(frit_expr_plus(s->length, -1), frit_expr_index(s->along->pool, 0)));
    return frit_expr_cast(
        frit_expr_sub(frit_expr_integer(last, 64), frit_expr_unary(FRIT_SCALAR_CLZ, last)),
        FRIT_INDEX);
}

/* Narrows [low, high) to the first key that goes after `key`. A tie goes after if `yields`. */
static void search(frit_cursor cursor, const sort *s, frit_expr pass, frit_expr key,
                   frit_expr yields, const frit_expr bounds[2]) {
    frit_expr low = bounds[0], high = bounds[1], step = frit_new_counter(&cursor, pass->extent);
    cursor =
        frit_open_range(cursor, step, frit_expr_index(pass->pool, 0), frit_expr_plus(pass, 1), 1);
    cursor = frit_open_branch(cursor, frit_expr_lt(low, high), NULL);
    frit_expr middle = frit_hold(cursor, frit_expr_over(frit_expr_add(low, high), 2)),
              other = frit_load_at(s->keys, frit_expr_add(half_for(s, pass), middle));
    frit_expr is_before =
        frit_expr_or(frit_expr_lt(other, key), frit_expr_and(yields, frit_expr_eq(other, key)));
    frit_cursor after;
    frit_assign(frit_open_branch(cursor, is_before, &after), low, frit_expr_plus(middle, 1));
    frit_assign(after, high, middle);
}

static void merge(frit_cursor cursor, const sort *s, frit_expr pass) {
    frit_expr one = frit_expr_integer(as_integer(pass), 1), own = each_element(&cursor, s);
    frit_expr bit = frit_expr_binary(FRIT_SCALAR_SHIFT_LEFT, one, as_integer(pass));
    frit_expr start = frit_expr_and(as_integer(own), frit_expr_unary(FRIT_SCALAR_NEG, bit));
    frit_expr width = frit_hold(cursor, frit_expr_cast(bit, FRIT_INDEX)),
              other = frit_hold(cursor, frit_expr_cast(frit_expr_xor(start, bit), FRIT_INDEX));
    frit_expr is_right = frit_expr_lt(other, own), first = frit_expr_min(other, s->length),
              from = frit_expr_add(half_for(s, pass), own);
    frit_expr key = frit_hold(cursor, frit_load_at(s->keys, from)), low = frit_hold(cursor, first),
              high = frit_hold(cursor, frit_expr_min(frit_expr_add(other, width), s->length));
    search(cursor, s, pass, key, is_right, (frit_expr[]){low, high});
    frit_expr place = frit_expr_add(frit_expr_select(is_right, frit_expr_sub(own, width), own),
                                    frit_expr_sub(low, first));
    frit_expr to = frit_expr_add(half_for(s, frit_expr_plus(pass, 1)), place);
    frit_assign(cursor, frit_load_at(s->keys, to), key);
    frit_assign(cursor, frit_load_at(s->positions, to), frit_load_at(s->positions, from));
}

static const frit_buffer *new_room(frit_cursor cursor, const sort *s) {
    if (s->length->range.max <= LONGEST_ON_CHIP)
        return frit_new_shared(cursor, FRIT_I64, 2 * s->length->range.max);
    frit_expr lines = frit_counter_extent(cursor.kernel->row);
    return frit_new_scratch(cursor, FRIT_I64, frit_expr_times(frit_expr_mul(lines, s->length), 2));
}

void frit_group_sort(frit_cursor cursor, const frit_nest *nest) {
    const frit_plan *plan = cursor.plan;
    frit_expr zero = frit_expr_index(plan->pool, 0);
    sort s = {.along = nest->reduced.items[0], .length = nest->reduced.items[0]->extent};
    s.group = frit_open_group(&cursor,
                              frit_threads_for((double)s.length->range.max, FRIT_WARP, FRIT_GROUP));
    cursor = frit_open_rows(cursor, nest->axes.count, nest->axes.items,
                            frit_expr_index(plan->pool, FRIT_GRAIN));
    s.keys = new_room(cursor, &s);
    s.positions = new_room(cursor, &s);
    s.room = s.keys->storage == FRIT_IN_SHARED
                 ? zero
                 : frit_expr_times(frit_expr_mul(cursor.kernel->row, s.length), 2);

    frit_cursor fill = cursor;
    frit_expr own = each_element(&fill, &s), place = frit_expr_add(s.room, own);
    frit_assign(fill, frit_load_at(s.keys, place),
                frit_expr_substitute(frit_resolve(plan, nest->term), 1, &s.along, &own));
    frit_assign(fill, frit_load_at(s.positions, place), as_integer(own));
    frit_add_barrier(cursor);

    frit_expr passes = count_passes(&s),
              pass = frit_new_counter(&cursor, frit_expr_index(plan->pool, 64));
    frit_cursor each_pass = frit_open_range(cursor, pass, zero, passes, 1);
    merge(each_pass, &s, pass);
    frit_add_barrier(each_pass);

    own = each_element(&cursor, &s);
    place = frit_resolve(plan, frit_store_place(nest->stores.items));
    frit_assign(cursor, frit_expr_substitute(place, 1, &s.along, &own),
                frit_load_at(s.positions, frit_expr_add(half_for(&s, passes), own)));
}
