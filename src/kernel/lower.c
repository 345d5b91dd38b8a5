/* Each step becomes a kernel: a tree of the loops that its nests share, with a nest at each leaf.
 */
#include "kernel/lowering.h"

enum { OPS_PER_ELEMENT = 8, MULADDS_PER_ELEMENT = 4 };

frit_expr frit_nest_work(const frit_plan *plan, const frit_nest *nest, int first) {
    frit_expr terms = frit_counters_size(plan->pool, nest->reduced.count, nest->reduced.items);
    int ops = 0;
    for (int i = 0; i < nest->stores.count; i++)
        ops += frit_count_ops(plan->arena, frit_resolve(plan, nest->stores.items[i].value));
    frit_expr each =
        frit_expr_over(terms, nest->kind == FRIT_NEST_PRODUCT ? MULADDS_PER_ELEMENT : 1);
    each = frit_expr_plus(each, ops / OPS_PER_ELEMENT);
    return frit_expr_mul(
        frit_counters_size(plan->pool, nest->axes.count - first, nest->axes.items + first),
        frit_expr_max(each, frit_expr_index(plan->pool, 1)));
}

/* On one thread and in order, so that the fault reported is always the first. */
static void lower_check(frit_cursor cursor, const frit_nest *nest) {
    cursor = frit_open_rows(cursor, 0, NULL, frit_expr_index(cursor.plan->pool, 1));
    cursor = frit_open_loops(cursor, nest->axes.count, nest->axes.items);
    cursor = frit_open_branch(
        cursor, frit_expr_unary(FRIT_SCALAR_NOT, frit_resolve(cursor.plan, nest->term)), NULL);
    frit_add_statement(cursor,
                       (frit_statement){.kind = FRIT_FAULT,
                                        .fault = nest->fault,
                                        .subject = frit_resolve(cursor.plan, nest->factor)});
}

static void lower_nest(frit_cursor cursor, const frit_nest *nest, int fixed) {
    switch (nest->kind) {
    case FRIT_NEST_CHECK: lower_check(cursor, nest); break;
    case FRIT_NEST_HOST: cursor.kernel->host = &nest->host; break;
    case FRIT_NEST_SORT: frit_lower_sort(cursor, nest); break;
    case FRIT_NEST_PRODUCT: frit_lower_product(cursor, nest, fixed); break;
    default: frit_lower_sweep(cursor, nest, fixed); break;
    }
}

/* Lowers consecutive nests whose first `fixed` loops are open already. */
static void lower_nests(frit_cursor cursor, frit_nest *const *nests, int count, int fixed) {
    if (count == 1) {
        lower_nest(cursor, nests[0], fixed);
        return;
    }
    int shared = frit_nests_shared(nests, count);
    frit_expr work = frit_expr_index(cursor.plan->pool, 0);
    for (int n = 0; n < count && frit_is_outermost(cursor); n++)
        work = frit_expr_add(work, frit_nest_work(cursor.plan, nests[n], shared));
    cursor = frit_open_rows(cursor, shared - fixed, nests[0]->axes.items + fixed, work);
    for (int first = 0, last = 1; first < count; last++) {
        if (last < count && nests[last]->shared > shared) continue;
        lower_nests(cursor, nests + first, last - first, shared);
        first = last;
    }
}

static frit_routine lower_phase(const frit_plan *plan, frit_module *module,
                                const frit_phase *phase) {
    frit_routine routine = {.levels = phase->levels, .workspace_bytes = phase->workspace_bytes};
    for (int i = 0; i < phase->steps.count; i++) {
        const frit_step *step = phase->steps.items[i];
        frit_kernel kernel = {.scratch_bytes = step->scratch_bytes};
        frit_cursor cursor = {plan, module, &kernel, &kernel.body, FRIT_FIRST_FREE_TAG};
        lower_nests(cursor, step->nests.items, step->nests.count, 0);
        FRIT_PUSH(plan->arena, &routine.kernels, kernel);
    }
    return routine;
}

frit_module *frit_lower(const frit_plan *plan) {
    frit_module *module = FRIT_NEW(plan->arena, frit_module, 1);
    *module = (frit_module){.arena = plan->arena,
                            .pool = plan->pool,
                            .graph = plan->graph,
                            .target = plan->settings.target,
                            .prepared_bytes = plan->prepared_bytes};
    for (int id = 0; id < plan->buffers.count; id++)
        FRIT_PUSH(plan->arena, &module->buffers, plan->buffers.items[id]);
    module->prepare = lower_phase(plan, module, &plan->prepare);
    module->run = lower_phase(plan, module, &plan->run);
    return module;
}
