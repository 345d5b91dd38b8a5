/* A stable merge sort of each line, from the bottom up. Keys and their positions pass back and
 * forth between the two halves of a thread's scratch. */
#include "kernel/lowering.h"

typedef struct sort {
    frit_expr length;
    const frit_buffer *keys, *positions;
    frit_expr width, half; /* registers: of the sorted runs, and where they start */
} sort;

/* Without a branch, since the order of random keys cannot be predicted. */
static void merge(frit_cursor cursor, const sort *s, frit_expr start) {
    frit_arena *arena = cursor.plan->arena;
    frit_expr middle = frit_hold(cursor, frit_expr_min(frit_expr_add(start, s->width), s->length));
    frit_expr end = frit_hold(cursor, frit_expr_min(frit_expr_add(middle, s->width), s->length));
    frit_expr left = frit_hold(cursor, start), right = frit_hold(cursor, middle),
              next = frit_new_counter(&cursor, s->length);
    cursor = frit_open_range(cursor, next, start, end, 0);
    frit_expr in_order = frit_expr_le(frit_load_at(s->keys, frit_expr_add(s->half, left)),
                                      frit_load_at(s->keys, frit_expr_add(s->half, right)));
    frit_expr takes_left =
        frit_expr_and(frit_expr_lt(left, middle), frit_expr_or(frit_expr_le(end, right), in_order));
    frit_expr step = frit_hold(cursor, frit_expr_select(takes_left, frit_expr_index(start->pool, 1),
                                                        frit_expr_index(start->pool, 0)));
    frit_expr from = frit_expr_add(frit_expr_add(s->half, right),
                                   frit_expr_mul(step, frit_expr_sub(left, right)));
    frit_expr to = frit_expr_add(frit_expr_sub(s->length, s->half), next);
    frit_assignments moves = {0};
    FRIT_PUSH(arena, &moves,
              (frit_assignment){frit_load_at(s->keys, to), frit_load_at(s->keys, from)});
    FRIT_PUSH(arena, &moves,
              (frit_assignment){frit_load_at(s->positions, to), frit_load_at(s->positions, from)});
    FRIT_PUSH(arena, &moves, (frit_assignment){left, frit_expr_add(left, step)});
    FRIT_PUSH(arena, &moves,
              (frit_assignment){right, frit_expr_plus(frit_expr_sub(right, step), 1)});
    frit_assign_all(cursor, moves);
}

static void merge_all(frit_cursor cursor, const sort *s) {
    frit_pool *pool = cursor.plan->pool;
    frit_expr pass = frit_new_counter(
        &cursor, frit_expr_index(pool, 64 - __builtin_clzll((uint64_t)s->length->range.max | 1)));
    cursor = frit_open_branch(frit_open_loops(cursor, 1, &pass), frit_expr_lt(s->width, s->length),
                              NULL);
    frit_expr doubled = frit_expr_times(s->width, 2), pair = frit_new_counter(&cursor, s->length);
    frit_expr pairs = frit_divide_up(s->length, doubled);
    merge(frit_open_range(cursor, pair, frit_expr_index(pool, 0), pairs, 0), s,
          frit_expr_mul(pair, doubled));
    frit_assign(cursor, s->half, frit_expr_sub(s->length, s->half));
    frit_assign(cursor, s->width, doubled);
}

void frit_lower_sort(frit_cursor cursor, const frit_nest *nest) {
    const frit_plan *plan = cursor.plan;
    frit_expr along = nest->reduced.items[0], length = along->extent;
    /* A merge looks one key past the end of a run that it has used up. */
    frit_expr room = frit_expr_plus(frit_expr_times(length, 2), 1);
    sort s = {.length = length,
              .keys = frit_new_scratch(cursor, FRIT_I64, room),
              .positions = frit_new_scratch(cursor, FRIT_I64, room)};
    cursor =
        frit_open_rows(cursor, nest->axes.count, nest->axes.items, frit_expr_times(length, 64));
    frit_cursor fill = frit_open_loops(cursor, 1, &along);
    frit_assign(fill, frit_load_at(s.keys, along), frit_resolve(plan, nest->term));
    frit_assign(fill, frit_load_at(s.positions, along), frit_expr_cast(along, FRIT_I64));
    s.width = frit_hold(cursor, frit_expr_index(plan->pool, 1));
    s.half = frit_hold(cursor, frit_expr_index(plan->pool, 0));
    merge_all(cursor, &s);
    frit_expr place = frit_resolve(plan, frit_store_place(nest->stores.items));
    frit_assign(frit_open_loops(cursor, 1, &along), place,
                frit_load_at(s.positions, frit_expr_add(s.half, along)));
}
