/* Maps that read along one axis and write along another. A work group reads a square into shared
 * memory by rows and takes it out by columns, so that both coalesce. */
#include "kernel/gpu/squad.h"

enum { MOST_SQUARES = 3, NARROW = 2, BANK_BYTES = 4 };

enum { READ, WRITTEN };

typedef struct turning {
    frit_expr axes[2];
    frit_expr corner[2]; /* of the square, along those */
    int side;
    int count;
    frit_expr loads[MOST_SQUARES];
} turning;

static bool is_long(const frit_plan *plan, frit_expr axis) {
    return frit_plan_estimate(plan, axis->extent) >= FRIT_WARP / 2.0;
}

static turning find_turning(const frit_plan *plan, const frit_sweep *sweep) {
    turning found = {.axes[WRITTEN] = sweep->axes.items[sweep->axes.count - 1]};
    frit_expr_list loads = {0};
    for (int i = 0; i < sweep->stores.count; i++)
        frit_expr_collect(plan->arena, sweep->stores.items[i].value, FRIT_SCALAR_LOAD, &loads);
    for (int axis = 0; axis < sweep->axes.count - 1 && !found.count; axis++) {
        found.axes[READ] = sweep->axes.items[axis];
        if (!is_long(plan, found.axes[READ]) || !is_long(plan, found.axes[WRITTEN])) continue;
        for (int i = 0; i < loads.count && found.count < MOST_SQUARES; i++) {
            frit_expr load = loads.items[i];
            if (frit_lies_along(load, found.axes[READ]) &&
                frit_expr_uses(load, found.axes[WRITTEN]) &&
                !frit_lies_along(load, found.axes[WRITTEN]))
                found.loads[found.count++] = load;
        }
    }
    return found;
}

/* A row of the square is a cache line, if the axes are that long. */
static int choose_side(const frit_plan *plan, const turning *job) {
    bool is_narrow = true;
    for (int i = 0; i < job->count; i++)
        is_narrow &= frit_dtypes[job->loads[i]->dtype].size <= NARROW;
    for (int i = 0; i < 2; i++)
        is_narrow &= frit_plan_estimate(plan, job->axes[i]->extent) > FRIT_WARP;
    return is_narrow ? 2 * FRIT_WARP : FRIT_WARP;
}

/* The rows are one bank longer than the side, so that a column lies in all the banks. */
static frit_expr new_square(frit_cursor cursor, const turning *job, frit_dtype dtype) {
    int size = frit_dtypes[dtype].size;
    int64_t pitch = job->side + (size < BANK_BYTES ? BANK_BYTES / size : 1);
    frit_expr row = frit_expr_modulo(job->axes[WRITTEN], job->side),
              column = frit_expr_modulo(job->axes[READ], job->side);
    return frit_load_at(frit_new_shared(cursor, dtype, job->side * pitch),
                        frit_expr_add(frit_expr_times(row, pitch), column));
}

/* The threads go over the square, with neighbours along one of its axes. */
static void sweep_square(frit_cursor cursor, frit_squad squad, const turning *job, int along,
                         frit_sweep sweep) {
    frit_pool *pool = cursor.plan->pool;
    frit_bundle bundle = frit_choose_bundle(&cursor, &sweep, job->axes[along], FRIT_FIT_ALWAYS);
    frit_axes loops = {0}, counters = {2, {job->axes[!along], bundle.number}};
    frit_axes_push(&loops, frit_new_counter(&cursor, frit_expr_index(pool, job->side)));
    frit_axes_push(&loops,
                   frit_new_counter(&cursor, frit_expr_index(pool, job->side / bundle.lanes)));
    frit_axes at = frit_share_out(&cursor, squad, &loops, NULL);
    at.items[0] = frit_expr_add(job->corner[!along], at.items[0]);
    at.items[1] = frit_expr_add(frit_expr_over(job->corner[along], bundle.lanes), at.items[1]);
    for (int i = 0; i < 2; i++)
        cursor = frit_open_branch(
            cursor, frit_expr_lt(at.items[i], frit_counter_extent(counters.items[i])), NULL);
    sweep.stores = frit_bundle_stores(cursor.plan, sweep.stores, bundle);
    frit_sweep_substitute(&sweep, 2, counters.items, at.items);
    frit_assign_all(cursor, sweep.stores);
}

static frit_cursor open_squares(frit_cursor cursor, const frit_sweep *sweep, turning *job) {
    frit_axes loops = {0};
    for (int i = 0; i < sweep->axes.count - 1; i++)
        if (sweep->axes.items[i] != job->axes[READ]) frit_axes_push(&loops, sweep->axes.items[i]);
    for (int i = 0; i < 2; i++) {
        frit_expr square =
            frit_new_counter(&cursor, frit_expr_over_up(job->axes[i]->extent, job->side));
        frit_axes_push(&loops, square);
        job->corner[i] = frit_expr_times(square, job->side);
    }
    return frit_open_groups(cursor, &loops);
}

bool frit_squad_transpose(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    turning job = find_turning(cursor.plan, &sweep);
    if (!job.count || !frit_enabled(&cursor.plan->settings, FRIT_OPTIMIZE_VECTORIZE)) return false;
    job.side = choose_side(cursor.plan, &job);
    cursor = open_squares(cursor, &sweep, &job);
    frit_sweep reading = {.axes = sweep.axes};
    frit_expr turned[MOST_SQUARES];
    for (int i = 0; i < job.count; i++) {
        turned[i] = new_square(cursor, &job, job.loads[i]->dtype);
        FRIT_PUSH(cursor.plan->arena, &reading.stores, (frit_assignment){turned[i], job.loads[i]});
    }
    sweep_square(cursor, squad, &job, READ, reading);
    frit_add_barrier(cursor);
    FRIT_EACH(frit_assignment, each, sweep.stores)
        each->value = frit_expr_substitute(each->value, job.count, job.loads, turned);
    sweep_square(cursor, squad, &job, WRITTEN, sweep);
    return true;
}
