/* Maps that read along one axis and write along another. A work group reads a square into shared
 * memory by rows and takes it out by columns, so that both coalesce. */
#include "kernel/gpu/squad.h"

enum {
    SIDE = FRIT_WARP,
    PITCH = SIDE + 1, /* so that a column lies in all the banks */
    MOST_SQUARES = 3,
};

typedef struct turning {
    frit_expr read_axis, written_axis;
    frit_expr corner[2]; /* of the square, along those two */
    int count;
    frit_expr loads[MOST_SQUARES];
} turning;

static bool is_long(const frit_plan *plan, frit_expr axis) {
    return frit_plan_estimate(plan, axis->extent) >= SIDE / 2.0;
}

static turning find_turning(const frit_plan *plan, const frit_sweep *sweep) {
    turning found = {.written_axis = sweep->axes.items[sweep->axes.count - 1]};
    frit_expr_list loads = {0};
    for (int i = 0; i < sweep->stores.count; i++)
        frit_expr_collect(plan->arena, sweep->stores.items[i].value, FRIT_SCALAR_LOAD, &loads);
    for (int axis = 0; axis < sweep->axes.count - 1 && !found.count; axis++) {
        found.read_axis = sweep->axes.items[axis];
        if (!is_long(plan, found.read_axis) || !is_long(plan, found.written_axis)) continue;
        for (int i = 0; i < loads.count && found.count < MOST_SQUARES; i++) {
            frit_expr load = loads.items[i];
            if (frit_lies_along(load, found.read_axis) &&
                frit_expr_uses(load, found.written_axis) &&
                !frit_lies_along(load, found.written_axis))
                found.loads[found.count++] = load;
        }
    }
    return found;
}

/* Opens the threads' loop over the square, with neighbours along one axis, and sets `place` to each
 * one's in shared memory. */
static frit_cursor open_square(frit_cursor cursor, frit_squad squad, const turning *job,
                               bool is_reading, frit_expr *place) {
    frit_expr side = frit_expr_index(cursor.plan->pool, SIDE);
    frit_axes loops = {0};
    for (int i = 0; i < 2; i++) frit_axes_push(&loops, frit_new_counter(&cursor, side));
    frit_axes at = frit_share_out(&cursor, squad, &loops, NULL);
    frit_expr axes[] = {job->read_axis, job->written_axis},
              within[] = {at.items[is_reading], at.items[!is_reading]};
    *place = frit_expr_add(frit_expr_times(within[1], PITCH), within[0]);
    for (int i = 0; i < 2; i++) {
        frit_expr position = frit_expr_add(job->corner[i], within[i]);
        cursor = frit_open_branch(cursor, frit_expr_lt(position, axes[i]->extent), NULL);
        frit_add_statement(
            cursor, (frit_statement){.kind = FRIT_LET, .subject = axes[i], .begin = position});
    }
    return cursor;
}

static frit_cursor open_squares(frit_cursor cursor, const frit_sweep *sweep, turning *job) {
    frit_axes loops = {0};
    for (int i = 0; i < sweep->axes.count - 1; i++)
        if (sweep->axes.items[i] != job->read_axis) frit_axes_push(&loops, sweep->axes.items[i]);
    frit_expr axes[] = {job->read_axis, job->written_axis};
    for (int i = 0; i < 2; i++) {
        frit_expr square = frit_new_counter(&cursor, frit_expr_over_up(axes[i]->extent, SIDE));
        frit_axes_push(&loops, square);
        job->corner[i] = frit_expr_times(square, SIDE);
    }
    return frit_open_groups(cursor, &loops);
}

bool frit_squad_transpose(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    turning job = find_turning(cursor.plan, &sweep);
    if (!job.count || !frit_enabled(&cursor.plan->settings, FRIT_OPTIMIZE_VECTORIZE)) return false;
    cursor = open_squares(cursor, &sweep, &job);
    const frit_buffer *squares[MOST_SQUARES];
    frit_expr place, turned[MOST_SQUARES];
    frit_cursor reading = open_square(cursor, squad, &job, true, &place);
    for (int i = 0; i < job.count; i++) {
        squares[i] = frit_new_shared(cursor, job.loads[i]->dtype, (int64_t)SIDE * PITCH);
        frit_assign(reading, frit_load_at(squares[i], place), job.loads[i]);
    }
    frit_add_barrier(cursor);
    frit_cursor writing = open_square(cursor, squad, &job, false, &place);
    for (int i = 0; i < job.count; i++) turned[i] = frit_load_at(squares[i], place);
    for (frit_assignment *each = sweep.stores.items; each < sweep.stores.items + sweep.stores.count;
         each++)
        each->value = frit_expr_substitute(each->value, job.count, job.loads, turned);
    frit_assign_all(writing, sweep.stores);
    return true;
}
