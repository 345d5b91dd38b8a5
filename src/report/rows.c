#include "report/rows.h"

#include <stdlib.h>
#include <string.h>

static void add_step(frit_arena *arena, frit_row *row, const frit_profile *profile, int number) {
    const frit_timed_step *step = &profile->steps[number];
    if (!row->account) row->account = &step->account;
    FRIT_PUSH(arena, &row->steps, number);
    row->count += step->lap.times;
    row->seconds += step->seconds;
    row->busy += step->busy;
    row->flops += step->account.flops;
    row->single_flops += step->account.single_flops;
    row->bytes += step->account.bytes;
}

static bool are_alike(const frit_timed_step *a, const frit_timed_step *b) {
    return a->lap.kernel && a->lap.kernel == b->lap.kernel &&
           strcmp(a->account.loops, b->account.loops) == 0;
}

static int slowest_first(const void *a, const void *b) {
    const frit_row *left = a, *right = b;
    if (left->seconds != right->seconds) return left->seconds < right->seconds ? 1 : -1;
    return left->steps.items[0] - right->steps.items[0];
}

frit_rows frit_rows_of(frit_arena *arena, const frit_profile *profile) {
    frit_rows rows = {0};
    for (int i = 0; i < profile->count; i++) {
        if (!profile->steps[i].lap.times) continue;
        int at = 0;
        while (at < rows.list.count &&
               !are_alike(&profile->steps[rows.list.items[at].steps.items[0]], &profile->steps[i]))
            at++;
        if (at == rows.list.count) FRIT_PUSH(arena, &rows.list, (frit_row){0});
        add_step(arena, &rows.list.items[at], profile, i);
        add_step(arena, &rows.total, profile, i);
    }
    if (rows.list.count)
        qsort(rows.list.items, (size_t)rows.list.count, sizeof(frit_row), slowest_first);
    return rows;
}

frit_shares frit_shares_of(const frit_profile *profile, const frit_row *row) {
    return (frit_shares){.peak =
                             frit_ratio(row->single_flops, row->seconds * profile->machine.flops),
                         .memory = frit_ratio(row->bytes, row->seconds * profile->machine.bytes),
                         .idle = row->busy < row->seconds ? 1 - row->busy / row->seconds : 0};
}

const char *frit_row_kind(const frit_row *row) {
    switch (row->account->kind) {
    case FRIT_NEST_PRODUCT: return "product";
    case FRIT_NEST_REDUCE: return "reduce";
    case FRIT_NEST_MAP: return "map";
    case FRIT_NEST_HOST: return row->flops > 0 ? "product" : "other"; /* a library's */
    default: return "other";
    }
}
