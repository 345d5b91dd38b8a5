/* Loads and stores of up to 16 bytes. The arithmetic between them stays scalar. */
#include "kernel/gpu/squad.h"

enum {
    MOST_VECTORS = 2,   /* of one tensor, in a bundle */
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

static frit_storage storage_of(frit_bundle bundle, frit_expr load) {
    return bundle.module->buffers.items[load->tag]->storage;
}

static int lanes_in_vector(const frit_plan *plan, frit_expr load) {
    return plan->settings.target->vector_bytes / frit_dtypes[load->dtype].size;
}

/* A region's inputs and outputs may be slices, which start anywhere. */
static bool is_aligned(const frit_plan *plan, frit_bundle bundle, frit_expr load, frit_expr address,
                       int lanes) {
    frit_storage storage = storage_of(bundle, load);
    if (plan->owner && (storage == FRIT_IN_INPUT || storage == FRIT_IN_OUTPUT)) return false;
    frit_expr extent = bundle.axis->extent,
              filled = frit_expr_times(frit_expr_over(extent, bundle.lanes), bundle.lanes);
    if (bundle.must_fill) address = frit_expr_substitute(address, 1, &extent, &filled);
    return frit_expr_is(frit_expr_modulo(address, lanes), 0);
}

/* The vector that holds one of a load's lanes, or NULL. */
static frit_expr vector_of(const frit_plan *plan, frit_expr load, frit_bundle bundle, int lane) {
    if (bundle.lanes == 1 || load->dtype == FRIT_BOOL || !frit_expr_is(load->operands[0], true) ||
        !frit_lies_along(load, bundle.axis))
        return NULL;
    int lanes = lanes_in_vector(plan, load);
    if (lanes > bundle.lanes) lanes = bundle.lanes;
    frit_expr first =
                  frit_expr_plus(frit_expr_times(bundle.number, bundle.lanes), lane - lane % lanes),
              address = frit_expr_substitute(load->operands[1], 1, &bundle.axis, &first);
    if (!is_aligned(plan, bundle, load, address, lanes)) return NULL;
    return frit_expr_load_vector(load->tag, load->dtype, lanes, frit_expr_index(plan->pool, lanes),
                                 address);
}

/* Enough to fill a vector of the narrowest elements. */
static int widest_lanes(const frit_plan *plan, frit_expr_list parts, frit_expr axis) {
    int lanes = 1, most = FRIT_MOST_BUNDLED;
    for (int i = 0; i < parts.count; i++) {
        frit_expr part = parts.items[i];
        if (part->op != FRIT_SCALAR_LOAD || !frit_lies_along(part, axis)) continue;
        int fitting = lanes_in_vector(plan, part);
        if (fitting > lanes) lanes = fitting;
        if (MOST_VECTORS * fitting < most) most = MOST_VECTORS * fitting;
    }
    while (lanes > 1 && (lanes > most || lanes * parts.count > MOST_OPS)) lanes /= 2;
    return lanes;
}

/* Scalar moves in a bundle are no longer beside those of the neighbouring threads, so most of the
 * moves off the chip must be vectors. */
static bool pays(const frit_plan *plan, frit_expr_list parts, frit_bundle bundle) {
    int balance = 0;
    for (int i = 0; i < parts.count; i++) {
        frit_expr part = parts.items[i];
        if (part->op != FRIT_SCALAR_LOAD || !frit_expr_uses(part, bundle.axis)) continue;
        balance +=
            vector_of(plan, part, bundle, 0) ? 1 : -(storage_of(bundle, part) != FRIT_IN_SHARED);
    }
    return balance > 0;
}

frit_expr frit_bundles_fill_axis(frit_bundle bundle) {
    return frit_expr_eq(frit_expr_modulo(bundle.axis->extent, bundle.lanes),
                        frit_expr_index(bundle.axis->pool, 0));
}

/* Whether it will do as it is, or once it must fill its axis. */
static bool settle(const frit_plan *plan, frit_expr_list parts, frit_bundle *bundle, frit_fit fit) {
    frit_expr fills = frit_bundles_fill_axis(*bundle);
    if (bundle->axis->extent->range.max < bundle->lanes) return false;
    if ((fit == FRIT_FIT_ANY || frit_expr_is(fills, true)) && pays(plan, parts, *bundle))
        return true;
    bundle->must_fill = true;
    return fit != FRIT_FIT_ALWAYS && !frit_expr_is_constant(fills) && pays(plan, parts, *bundle);
}

/* Within a row, whether half as many lanes would save the threads a turn that some sit out. */
static bool leaves_idle(frit_cursor cursor, frit_expr elements, int lanes) {
    enum { FEWEST_LANES = 4 };
    if (frit_is_outermost(cursor) || lanes <= FEWEST_LANES) return false;
    int64_t turn = lanes * (cursor.kernel->thread->range.max + 1);
    return !frit_expr_is(frit_expr_modulo(elements, turn), 0) &&
           frit_expr_is(frit_expr_modulo(elements, turn / 2), 0);
}

frit_bundle frit_choose_bundle(frit_cursor *cursor, const frit_sweep *sweep, frit_expr axis,
                               frit_fit fit) {
    const frit_plan *plan = cursor->plan;
    frit_bundle single = {axis, axis, 1, false, cursor->module};
    frit_expr elements = frit_expr_mul(frit_axes_size(plan->pool, &sweep->axes),
                                       frit_axes_size(plan->pool, &sweep->reduced));
    int64_t few = frit_is_outermost(*cursor) ? FEW_ELEMENTS : cursor->kernel->thread->range.max + 1;
    if (!frit_enabled(&plan->settings, FRIT_OPTIMIZE_VECTORIZE) || elements->range.max <= few)
        return single;
    frit_expr_list parts = frit_sweep_ops(plan->arena, sweep);
    int most = widest_lanes(plan, parts, axis);
    for (int lanes = leaves_idle(*cursor, elements, most) ? most / 2 : most; lanes > 1;
         lanes /= 2) {
        frit_cursor tried = *cursor;
        frit_bundle bundle = {axis,
                              frit_new_counter(&tried, frit_expr_over_up(axis->extent, lanes)),
                              lanes, false, cursor->module};
        if (!settle(plan, parts, &bundle, fit)) continue;
        *cursor = tried;
        return bundle;
    }
    return single;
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
    frit_expr vector =
        a->op == FRIT_SCALAR_LOAD ? vector_of(state->plan, a, bundle, state->lane) : NULL;
    return vector ? frit_expr_lane(vector, state->lane % vector->lanes) : NULL;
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
    FRIT_EACH(const frit_assignment, each, stores)
        for (int first = 0; first < bundle.lanes;) {
            frit_expr place = vector_of(plan, each->place, bundle, first),
                      values[FRIT_MOST_BUNDLED];
            if (!place) place = frit_in_lane(plan, each->place, bundle, first);
            for (int lane = 0; lane < place->lanes; lane++)
                values[lane] = frit_in_lane(plan, each->value, bundle, first++);
            FRIT_PUSH(plan->arena, &bundled,
                      (frit_assignment){place, frit_expr_vector(values, place->lanes)});
        }
    return bundled;
}
