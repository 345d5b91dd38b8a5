/* Loads and stores of up to 16 bytes. The arithmetic between them stays scalar. */
#include "kernel/gpu/squad.h"

enum {
    MOST_LANES = 8,
    MOST_OPS = 1024,    /* in all the lanes together */
    FEW_ELEMENTS = 4096 /* which had better have a thread each */
};

bool frit_lies_along(frit_expr load, frit_expr axis) {
    frit_expr stride =
        frit_expr_is_constant(axis) ? NULL : frit_expr_stride(load->operands[1], axis);
    return stride && frit_expr_is(stride, 1);
}

bool frit_reads_along(frit_arena *arena, frit_expr a, frit_expr axis) {
    frit_expr_list loads = {0};
    frit_expr_collect(arena, a, FRIT_SCALAR_LOAD, &loads);
    for (int i = 0; i < loads.count; i++)
        if (frit_lies_along(loads.items[i], axis)) return true;
    return false;
}

/* A region's inputs and outputs may be slices, which start anywhere. */
static bool starts_aligned(const frit_plan *plan, const frit_module *module, frit_expr load) {
    frit_storage storage = module->buffers.items[load->tag]->storage;
    return !plan->owner || (storage != FRIT_IN_INPUT && storage != FRIT_IN_OUTPUT);
}

/* The vector that holds a load's lanes, or NULL. */
static frit_expr vector_of(const frit_plan *plan, frit_expr load, frit_bundle bundle) {
    if (bundle.lanes == 1 || load->dtype == FRIT_BOOL || !frit_expr_is(load->operands[0], true) ||
        !frit_lies_along(load, bundle.axis) || !starts_aligned(plan, bundle.module, load))
        return NULL;
    frit_expr first = frit_expr_times(bundle.number, bundle.lanes),
              address = frit_expr_substitute(load->operands[1], 1, &bundle.axis, &first);
    if (!frit_expr_is(frit_expr_modulo(address, bundle.lanes), 0)) return NULL;
    return frit_expr_load_vector(load->tag, load->dtype, bundle.lanes,
                                 frit_expr_index(plan->pool, bundle.lanes), address);
}

static int widest_lanes(const frit_plan *plan, frit_expr_list parts, frit_expr axis) {
    int lanes = MOST_LANES;
    for (int i = 0; i < parts.count; i++) {
        frit_expr part = parts.items[i];
        if (part->op != FRIT_SCALAR_LOAD || !frit_lies_along(part, axis)) continue;
        int fitting = plan->settings.target->vector_bytes / frit_dtypes[part->dtype].size;
        if (fitting < lanes) lanes = fitting;
    }
    while (lanes > 1 && lanes * parts.count > MOST_OPS) lanes /= 2;
    return lanes;
}

/* Scalar moves in a bundle are no longer beside those of the neighbouring threads, so most of the
 * moves must be vectors. */
static bool pays(const frit_plan *plan, frit_expr_list parts, frit_bundle bundle) {
    int balance = 0;
    for (int i = 0; i < parts.count; i++)
        if (parts.items[i]->op == FRIT_SCALAR_LOAD && frit_expr_uses(parts.items[i], bundle.axis))
            balance += vector_of(plan, parts.items[i], bundle) ? 1 : -1;
    return balance > 0;
}

frit_bundle frit_choose_bundle(frit_cursor *cursor, const frit_sweep *sweep, frit_expr axis) {
    const frit_plan *plan = cursor->plan;
    frit_bundle single = {axis, axis, 1, cursor->module};
    frit_expr elements =
        frit_expr_mul(frit_counters_size(plan->pool, sweep->axes.count, sweep->axes.items),
                      frit_counters_size(plan->pool, sweep->reduced.count, sweep->reduced.items));
    int64_t few = frit_is_outermost(*cursor) ? FEW_ELEMENTS : cursor->kernel->thread->range.max + 1;
    if (!frit_enabled(&plan->settings, FRIT_OPTIMIZE_VECTORIZE) || elements->range.max <= few)
        return single;
    frit_expr_list parts = frit_sweep_ops(plan->arena, sweep);
    int lanes = widest_lanes(plan, parts, axis);
    frit_bundle bundle = {axis, frit_new_counter(cursor, frit_expr_over_up(axis->extent, lanes)),
                          lanes, cursor->module};
    return axis->extent->range.max >= lanes && pays(plan, parts, bundle) ? bundle : single;
}

typedef struct one_lane {
    const frit_plan *plan;
    frit_bundle bundle;
    int lane;
} one_lane;

static frit_expr take_lane(frit_rewriter *rewriter, frit_expr a) {
    const one_lane *state = rewriter->data;
    frit_bundle bundle = state->bundle;
    if (!frit_expr_uses(a, bundle.axis)) return a;
    if (a == bundle.axis)
        return frit_expr_plus(frit_expr_times(bundle.number, bundle.lanes), state->lane);
    frit_expr vector = a->op == FRIT_SCALAR_LOAD ? vector_of(state->plan, a, bundle) : NULL;
    return vector ? frit_expr_lane(vector, state->lane) : NULL;
}

frit_expr frit_in_lane(const frit_plan *plan, frit_expr a, frit_bundle bundle, int lane) {
    frit_rewriter rewriter = frit_rewriter_new(frit_arena_child(plan->arena), take_lane,
                                               &(one_lane){plan, bundle, lane});
    a = frit_rewrite(&rewriter, a);
    frit_arena_free(rewriter.done.arena);
    return a;
}

frit_assignments frit_bundle_stores(const frit_plan *plan, frit_assignments stores,
                                    frit_bundle bundle) {
    frit_assignments bundled = {0};
    for (const frit_assignment *each = stores.items; each < stores.items + stores.count; each++) {
        frit_expr vector = vector_of(plan, each->place, bundle), values[MOST_LANES];
        for (int lane = 0; lane < bundle.lanes; lane++) {
            values[lane] = frit_in_lane(plan, each->value, bundle, lane);
            if (vector) continue;
            FRIT_PUSH(
                plan->arena, &bundled,
                (frit_assignment){frit_in_lane(plan, each->place, bundle, lane), values[lane]});
        }
        if (vector)
            FRIT_PUSH(plan->arena, &bundled,
                      (frit_assignment){vector, frit_expr_vector(values, bundle.lanes)});
    }
    return bundled;
}
