/* A stable merge sort, from the bottom up. In each pass, every element finds its own place, by a
 * binary search in the run that its own is merged with. A work group sorts one piece of a line in
 * shared memory, and each later pass is a launch with a thread for every element. */
#include "kernel/gpu/squad.h"

enum { PIECE_PASSES = 10, PIECE = 1 << PIECE_PASSES };

/* Keys and their positions pass back and forth between the two halves of a line's room. */
typedef struct room {
    const frit_buffer *keys, *positions;
    frit_expr start, half;
    frit_expr length; /* of what is sorted there */
} room;

typedef struct element {
    frit_expr key, position, place;
} element;

static frit_expr address_in(const room *where, frit_expr pass, frit_expr place) {
    frit_expr half = frit_expr_mul(frit_expr_modulo(pass, 2), where->half);
    return frit_expr_add(frit_expr_add(where->start, half), place);
}

static element element_at(const room *where, frit_expr pass, frit_expr place) {
    frit_expr address = address_in(where, pass, place);
    return (element){frit_load_at(where->keys, address), frit_load_at(where->positions, address),
                     place};
}

static void put(frit_cursor cursor, const room *where, frit_expr pass, element own) {
    element to = element_at(where, pass, own.place);
    frit_assign(cursor, to.key, own.key);
    frit_assign(cursor, to.position, frit_expr_cast(own.position, to.position->dtype));
}

static frit_expr count_passes(frit_expr runs) {
    return frit_bit_length(frit_expr_max(frit_expr_plus(runs, -1), frit_expr_index(runs->pool, 0)));
}

/* The element that is at `own` before a pass, with its place after it. */
static element merged(frit_cursor cursor, const room *where, frit_expr pass, frit_expr own) {
    frit_expr width = frit_hold(cursor, frit_power_of_two(pass)),
              bit = frit_expr_cast(width, FRIT_I64),
              start = frit_expr_and(frit_expr_cast(own, FRIT_I64),
                                    frit_expr_unary(FRIT_SCALAR_NEG, bit)),
              other = frit_hold(cursor, frit_expr_cast(frit_expr_xor(start, bit), FRIT_INDEX));
    frit_expr is_right = frit_expr_lt(other, own), first = frit_expr_min(other, where->length),
              probe = frit_new_register(cursor, FRIT_INDEX, 1);
    element moved = element_at(where, pass, own);
    frit_expr key = moved.key = frit_hold(cursor, moved.key),
              rival = element_at(where, pass, probe).key;
    frit_expr is_before =
        frit_expr_or(frit_expr_lt(rival, key), frit_expr_and(is_right, frit_expr_eq(rival, key)));
    frit_expr passed = frit_search(
        cursor, first, frit_expr_min(frit_expr_add(other, width), where->length), probe, is_before);
    moved.place = frit_expr_add(frit_expr_select(is_right, frit_expr_sub(own, width), own),
                                frit_expr_sub(passed, first));
    return moved;
}

/* After the last pass an element's position is the result. */
static void hand_on(frit_cursor cursor, const frit_sort *sort, const room *line, frit_expr pass,
                    frit_expr is_sorted, element own) {
    frit_cursor unsorted;
    frit_assign(frit_open_branch(cursor, is_sorted, &unsorted),
                frit_expr_substitute(sort->result, 1, &sort->along, &own.place), own.position);
    if (line->keys) put(unsorted, line, pass, own);
}

static frit_expr each_place(frit_cursor *cursor, frit_squad group, frit_expr length) {
    frit_expr place = frit_new_counter(cursor, length);
    return frit_share_out(cursor, group, &(frit_axes){1, {place}}, NULL).items[0];
}

static void sort_pieces(frit_cursor cursor, const frit_sort *sort, const room *line) {
    frit_pool *pool = cursor.plan->pool;
    int64_t most = line->keys ? PIECE : line->length->range.max;
    frit_squad group =
        frit_open_group(&cursor, frit_threads_for((double)most, FRIT_WARP, FRIT_GROUP));
    frit_expr zero = frit_expr_index(pool, 0), size = frit_expr_index(pool, PIECE),
              piece = frit_new_counter(&cursor, frit_expr_over_up(line->length, PIECE)),
              first = frit_expr_times(piece, PIECE);
    frit_axes loops = sort->lines;
    frit_axes_push(&loops, piece);
    cursor = frit_open_groups(cursor, &loops);
    room chip = {frit_new_shared(cursor, FRIT_I64, 2 * most),
                 frit_new_shared(cursor, FRIT_I16, 2 * most), zero, frit_expr_index(pool, most),
                 frit_expr_min(frit_expr_sub(line->length, first), size)};

    frit_cursor inside = cursor;
    frit_expr own = each_place(&inside, group, chip.length), at = frit_expr_add(first, own);
    put(inside, &chip, zero,
        (element){frit_expr_substitute(sort->key, 1, &sort->along, &at), own, own});
    frit_add_barrier(cursor);

    frit_expr passes = count_passes(chip.length),
              pass = frit_new_counter(&cursor, frit_expr_index(pool, PIECE_PASSES));
    frit_cursor each_pass = inside = frit_open_range(cursor, pass, zero, passes, 0);
    own = each_place(&inside, group, chip.length);
    put(inside, &chip, frit_expr_plus(pass, 1), merged(inside, &chip, pass, own));
    frit_add_barrier(each_pass);

    element done = element_at(&chip, passes, each_place(&cursor, group, chip.length));
    done.position =
        frit_expr_add(frit_expr_cast(done.position, FRIT_I64), frit_expr_cast(first, FRIT_I64));
    done.place = frit_expr_add(first, done.place);
    hand_on(cursor, sort, line, frit_expr_index(pool, PIECE_PASSES),
            frit_expr_le(line->length, size), done);
}

static void merge_pieces(frit_cursor cursor, const frit_sort *sort, const room *line) {
    cursor.kernel->launch =
        frit_new_counter(&cursor, count_passes(frit_expr_over_up(line->length, PIECE)));
    frit_expr pass = frit_expr_plus(cursor.kernel->launch, PIECE_PASSES),
              next = frit_expr_plus(pass, 1);
    frit_axes loops = sort->lines;
    frit_axes_push(&loops, sort->along);
    cursor = frit_open_threads(cursor, &loops);
    hand_on(cursor, sort, line, next, frit_expr_le(line->length, frit_power_of_two(next)),
            merged(cursor, line, pass, sort->along));
}

frit_cursor frit_sort_lines(frit_cursor cursor, const frit_sort *sort) {
    frit_pool *pool = cursor.plan->pool;
    frit_expr length = sort->along->extent, size = frit_expr_times(length, 2);
    room line = {.start = frit_expr_mul(frit_flat_position(pool, &sort->lines), size),
                 .half = length,
                 .length = length};
    if (length->range.max > PIECE) {
        size = frit_expr_mul(size, frit_axes_size(pool, &sort->lines));
        line.keys = frit_new_scratch(cursor, FRIT_I64, size);
        line.positions = frit_new_scratch(cursor, FRIT_I64, size);
    }
    sort_pieces(cursor, sort, &line);
    if (line.keys) merge_pieces(cursor = frit_next_kernel(cursor), sort, &line);
    return cursor;
}

void frit_group_sort(frit_cursor cursor, const frit_nest *nest) {
    frit_sort_lines(cursor,
                    &(frit_sort){nest->axes, nest->reduced.items[0],
                                 frit_resolve(cursor.plan, nest->term),
                                 frit_resolve(cursor.plan, frit_store_place(nest->stores.items))});
}
