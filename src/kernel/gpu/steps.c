/* A step as kernels of work groups. No kernel has an atomic operation, so every run gives the same
 * bits. */
#include "kernel/gpu/squad.h"

void frit_squad_sweep(frit_cursor cursor, frit_squad squad, frit_sweep sweep) {
    frit_write_out_reduction(cursor.plan, &sweep);
    (sweep.term ? frit_squad_reduce : frit_squad_map)(cursor, squad, sweep);
}

static void lower_rows(frit_cursor cursor, const frit_step *step) {
    frit_pool *pool = cursor.plan->pool;
    frit_axes shared = step->nests.items[0]->axes;
    shared.count = step->nests.items[1]->shared.loops;
    frit_squad squad = {frit_expr_index(pool, 0), 1};
    if (step->threads == 1) {
        cursor = frit_open_threads(cursor, &shared);
    } else {
        squad = frit_open_group(&cursor, step->threads);
        cursor = frit_open_groups(cursor, &shared);
    }
    for (int n = 0; n < step->nests.count; n++) {
        if (n > 0 && squad.size > 1) frit_add_barrier(cursor);
        frit_squad_sweep(cursor, squad,
                         frit_sweep_of(cursor.plan, step->nests.items[n], shared.count));
    }
}

/* A thread goes along each line. */
static void lower_serial(frit_cursor cursor, const frit_nest *nest) {
    if (frit_nest_scatters(nest) && frit_sorted_scatter(cursor, nest)) return;
    cursor = frit_open_threads(cursor, &nest->axes);
    frit_assign_all(frit_open_loops(cursor, nest->reduced.count, nest->reduced.items),
                    frit_resolve_stores(cursor.plan, nest));
}

/* Steps are queued before it is known that an earlier one has faulted, and most may as well run.
 * But a check would hide that fault, a scatter may have no place for its updates, and the inputs
 * must stay as they were. */
static bool could_do_harm(const frit_step *step) {
    for (int n = 0; n < step->nests.count; n++) {
        const frit_nest *nest = step->nests.items[n];
        if (nest->kind == FRIT_NEST_CHECK || frit_nest_scatters(nest)) return true;
        for (int i = 0; i < nest->stores.count; i++)
            if (nest->stores.items[i].buffer->whole->storage == FRIT_IN_INPUT) return true;
    }
    return false;
}

void frit_lower_for_gpu(frit_cursor cursor, const frit_step *step) {
    const frit_nest *nest = step->nests.items[0];
    /* In a loop, a later step of the region may have come first. */
    cursor.kernel->heeds_faults =
        (cursor.module->can_fault || cursor.plan->owner) && could_do_harm(step);
    if (step->nests.count > 1) {
        lower_rows(cursor, step);
        return;
    }
    switch (nest->kind) {
    case FRIT_NEST_CHECK: frit_group_check(cursor, nest); break;
    case FRIT_NEST_SCAN: frit_group_scan(cursor, nest); break;
    case FRIT_NEST_SERIAL: lower_serial(cursor, nest); break;
    case FRIT_NEST_SORT: frit_group_sort(cursor, nest); break;
    case FRIT_NEST_PRODUCT: frit_group_product(cursor, nest); break;
    default: {
        frit_squad group = frit_open_group(&cursor, FRIT_GROUP);
        frit_squad_sweep(cursor, group, frit_sweep_of(cursor.plan, nest, 0));
    }
    }
}
