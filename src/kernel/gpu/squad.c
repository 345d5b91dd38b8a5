/* Sharing loops among threads. */
#include "kernel/gpu/squad.h"

frit_squad frit_open_group(frit_cursor *cursor, int size) {
    cursor->kernel->thread = frit_new_counter(cursor, frit_expr_index(cursor->plan->pool, size));
    return (frit_squad){cursor->kernel->thread, size};
}

frit_cursor frit_next_kernel(frit_cursor cursor) {
    frit_kernel *next = cursor.kernel->next = FRIT_NEW(cursor.plan->arena, frit_kernel, 1);
    next->scratch_bytes = cursor.kernel->scratch_bytes;
    next->heeds_faults = cursor.kernel->heeds_faults;
    return (frit_cursor){cursor.plan, cursor.module, next, &next->body, FRIT_FIRST_FREE_TAG};
}

frit_cursor frit_open_groups(frit_cursor cursor, const frit_axes *loops) {
    return frit_open_rows(cursor, loops->count, loops->items,
                          frit_expr_index(cursor.plan->pool, FRIT_GRAIN));
}

frit_cursor frit_open_threads(frit_cursor cursor, const frit_axes *loops) {
    frit_expr count = frit_axes_size(cursor.plan->pool, loops);
    int threads = frit_threads_for((double)count->range.max, FRIT_WARP, FRIT_GROUP / 2);
    frit_squad group = frit_open_group(&cursor, threads);
    frit_axes at = frit_share_out(&cursor, group, loops, NULL);
    for (int i = 0; i < loops->count; i++) frit_let(cursor, loops->items[i], at.items[i]);
    return cursor;
}

frit_expr frit_fix_counter(frit_cursor *cursor, frit_expr value, frit_expr extent) {
    frit_expr counter = frit_new_counter(cursor, extent);
    if (frit_expr_is_constant(counter)) return counter;
    frit_statement scope = {.kind = FRIT_BRANCH, .subject = frit_expr_bool(value->pool, true)};
    cursor->block = &frit_add_statement(*cursor, scope)->body;
    frit_let(*cursor, counter, value);
    return counter;
}

frit_axes frit_share_out(frit_cursor *cursor, frit_squad squad, const frit_axes *loops,
                         frit_expr *has_place) {
    frit_pool *pool = cursor->plan->pool;
    frit_expr count = frit_axes_size(pool, loops);
    frit_expr turn = frit_new_counter(cursor, frit_expr_over_up(count, squad.size));
    *cursor = frit_open_groups(*cursor, &(frit_axes){1, {turn}});
    frit_expr place = frit_expr_add(frit_expr_times(turn, squad.size), squad.member);
    bool is_even = frit_expr_is(frit_expr_modulo(count, squad.size), 0);
    frit_expr exists = is_even ? frit_expr_bool(pool, true) : frit_expr_lt(place, count);
    if (has_place) {
        *has_place = exists;
        if (!is_even) place = frit_expr_min(place, frit_expr_plus(count, -1));
    } else {
        *cursor = frit_open_branch(*cursor, exists, NULL);
    }
    return frit_counters_at(frit_fix_counter(cursor, place, count), loops->count, loops->items);
}

void frit_add_barrier(frit_cursor cursor) {
    frit_add_statement(cursor, (frit_statement){.kind = FRIT_BARRIER});
}

const frit_buffer *frit_new_shared(frit_cursor cursor, frit_dtype dtype, int64_t elements) {
    return frit_new_array(cursor, FRIT_IN_SHARED, dtype,
                          frit_expr_index(cursor.plan->pool, elements));
}
