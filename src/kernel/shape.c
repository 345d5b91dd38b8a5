/* Shaping a sweep's loops: which of them are one loop, and which runs along the vectors. */
#include <math.h>

#include "kernel/lowering.h"

enum { NARROWEST_LANE = 4 }; /* bytes; narrower elements ride in part of a register */

/* The distinct operations of some expressions, leaving out the arithmetic of addresses. */
typedef struct census {
    frit_table seen;
    frit_expr_list parts;
} census;

static void take_census(census *found, frit_expr a) {
    if (frit_table_find_pointer(&found->seen, a) || frit_expr_is_constant(a)) return;
    frit_table_put_pointer(&found->seen, a, a);
    if (a->dtype != FRIT_INDEX) FRIT_PUSH(found->seen.arena, &found->parts, a);
    for (int i = 0; i < a->count; i++) take_census(found, a->operands[i]);
}

static census census_of_stores(frit_arena *arena, const frit_sweep *sweep) {
    census found = {.seen = {.arena = arena}};
    for (int i = 0; i < sweep->stores.count; i++) {
        take_census(&found, sweep->stores.items[i].place);
        take_census(&found, sweep->stores.items[i].value);
    }
    return found;
}

frit_expr_list frit_sweep_ops(frit_arena *arena, const frit_sweep *sweep) {
    census found = census_of_stores(frit_arena_child(arena), sweep);
    if (sweep->term) take_census(&found, sweep->term);
    int count = found.parts.count;
    frit_expr_list ops = {FRIT_COPY(arena, frit_expr, found.parts.items, count), count, count};
    frit_arena_free(found.seen.arena);
    return ops;
}

int frit_count_ops(frit_arena *arena, frit_expr a) {
    census found = {.seen = {.arena = frit_arena_child(arena)}};
    take_census(&found, a);
    frit_arena_free(found.seen.arena);
    return found.parts.count;
}

/* ---- Merging ---- */

static bool continue_everywhere(const frit_sweep *sweep, frit_expr outer, frit_expr inner) {
    frit_arena *arena = frit_arena_child(outer->pool->arena);
    frit_expr_list parts = frit_sweep_ops(arena, sweep);
    bool continues = true;
    for (int i = 0; i < parts.count && continues; i++)
        for (int j = 0; j < parts.items[i]->count; j++) {
            frit_expr operand = parts.items[i]->operands[j];
            if (operand->dtype == FRIT_INDEX)
                continues &= frit_counters_continue(operand, outer, inner);
        }
    frit_arena_free(arena);
    return continues;
}

/* Two loops are one where every index takes them as the two digits of one number. */
void frit_merge_axes(frit_sweep *sweep, frit_axes *axes) {
    int kept = 0;
    for (int i = 0; i < axes->count; i++) {
        frit_expr pair[] = {kept ? axes->items[kept - 1] : NULL, axes->items[i]};
        if (!kept || !continue_everywhere(sweep, pair[0], pair[1])) {
            axes->items[kept++] = pair[1];
            continue;
        }
        frit_expr both =
            frit_expr_variable(pair[1]->tag, frit_counters_size(pair[1]->pool, 2, pair));
        frit_sweep_substitute(sweep, 2, pair, (frit_expr[]){frit_expr_index(both->pool, 0), both});
        axes->items[kept - 1] = both;
    }
    axes->count = kept;
}

/* ---- Vectors ---- */

int frit_widest_lanes(const frit_plan *plan, const frit_sweep *sweep, frit_expr axis) {
    if (!frit_enabled(&plan->settings, FRIT_OPTIMIZE_VECTORIZE)) return 1;
    frit_arena *arena = frit_arena_child(plan->arena);
    frit_expr_list parts = frit_sweep_ops(arena, sweep);
    int widest = NARROWEST_LANE;
    for (int i = 0; i < parts.count; i++) {
        frit_expr part = parts.items[i];
        /* What does not change along the axis is computed once, as a scalar, and then spread. */
        for (int j = -1; j < part->count && (frit_expr_uses(part, axis) || sweep->term); j++) {
            frit_dtype dtype = j < 0 ? part->dtype : part->operands[j]->dtype;
            if (dtype != FRIT_INDEX && frit_dtypes[dtype].size > widest)
                widest = frit_dtypes[dtype].size;
        }
    }
    frit_arena_free(arena);
    return plan->settings.target->vector_bytes / widest;
}

static double cost_of_part(frit_expr part, frit_expr axis, int lanes) {
    if (part->op != FRIT_SCALAR_LOAD || frit_is_dense_along(part, axis, lanes)) return 1;
    return frit_is_shuffled_along(part, axis) ? fmin(4, 1.5 * lanes) : 1.5 * lanes;
}

/* A loop that is empty at the typical sizes is not free at those for which it runs. */
static double count_when_run(const frit_plan *plan, frit_expr extent) {
    return fmax(frit_plan_estimate(plan, extent), 1);
}

/* Instructions for one element, if vectors of `lanes` run along `axis`. */
static double cost_along(const frit_plan *plan, frit_expr_list parts, frit_expr axis, int lanes) {
    frit_expr vectors = frit_expr_over_up(axis->extent, lanes);

    double cost = 0;
    for (int i = 0; i < parts.count; i++) cost += cost_of_part(parts.items[i], axis, lanes);
    return cost * count_when_run(plan, vectors) / count_when_run(plan, axis->extent);
}

void frit_choose_vectors(const frit_plan *plan, frit_sweep *sweep) {
    frit_arena *arena = frit_arena_child(plan->arena);
    census stores = census_of_stores(arena, sweep), term = {.seen = {.arena = arena}};
    double terms = count_when_run(plan, frit_axes_size(plan->pool, &sweep->reduced));
    if (sweep->term) take_census(&term, sweep->term);
    double least = INFINITY;
    for (int i = sweep->axes.count - 1; i >= -1; i--) {
        if (i < 0 && !sweep->reduced.count) break;
        frit_expr axis =
            i < 0 ? sweep->reduced.items[sweep->reduced.count - 1] : sweep->axes.items[i];
        /* Along a reduced axis, the lanes must be combined, and the stores are scalar. */
        int lanes =
            frit_widest_lanes(plan, i < 0 ? &(frit_sweep){.term = sweep->term} : sweep, axis);
        double cost =
            terms * cost_along(plan, term.parts, axis, lanes) +
            (i < 0 ? lanes + stores.parts.count : cost_along(plan, stores.parts, axis, lanes));
        if (cost >= 0.9 * least) continue;
        least = cost;
        sweep->vector_axis = axis;
        sweep->lanes = lanes;
    }
    frit_arena_free(arena);
}
