/* Each step becomes a kernel: a tree of the loops that its nests share, with a nest at each leaf.
 */
#include "graph/readings.h"
#include "kernel/lowering.h"

enum { OPS_PER_ELEMENT = 8, MULADDS_PER_ELEMENT = 4 };

frit_expr frit_nest_work(const frit_plan *plan, const frit_nest *nest, int first) {
    frit_expr terms = frit_axes_size(plan->pool, &nest->reduced);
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

void frit_add_fault(frit_cursor cursor, const frit_nest *check, frit_expr value) {
    cursor.module->can_fault = true;
    frit_add_statement(
        cursor, (frit_statement){.kind = FRIT_FAULT, .fault = check->fault, .subject = value});
}

/* The loops go in order, so that the fault is always the first. */
static void search_for_fault(frit_cursor cursor, const frit_nest *nest) {
    cursor = frit_open_rows(cursor, 0, NULL, frit_expr_index(cursor.plan->pool, 1));
    cursor = frit_open_loops(cursor, nest->axes.count, nest->axes.items);
    cursor = frit_open_branch(
        cursor, frit_expr_unary(FRIT_SCALAR_NOT, frit_resolve(cursor.plan, nest->term)), NULL);
    frit_add_fault(cursor, nest, frit_resolve(cursor.plan, nest->factor));
}

static void lower_nest(frit_cursor cursor, const frit_nest *nest, int fixed) {
    frit_expr skips = frit_skips_packing(cursor.plan, nest);
    frit_cursor unpacked = frit_open_branch(cursor, skips, &cursor);
    if (nest->kind == FRIT_NEST_PRODUCT && !frit_expr_is(skips, false))
        frit_lower_unpacked(unpacked, nest, fixed);
    switch (nest->kind) {
    case FRIT_NEST_CHECK: search_for_fault(cursor, nest); break;
    case FRIT_NEST_HOST: cursor.kernel->host = &nest->host; break;
    case FRIT_NEST_SORT: frit_lower_sort(cursor, nest); break;
    case FRIT_NEST_PRODUCT: frit_lower_product(cursor, nest, fixed); break;
    default: frit_lower_sweep(cursor, nest, fixed); break;
    }
}

/* Opens the loops that some nests share, after the first `fixed`. A band changes the nests. */
static frit_cursor open_shared(frit_cursor cursor, frit_nest **nests, int count, int fixed,
                               frit_sharing shared) {
    const frit_plan *plan = cursor.plan;
    frit_expr work = frit_expr_index(plan->pool, 0);
    for (int n = 0; n < count && frit_is_outermost(cursor); n++)
        work =
            frit_expr_add(work, frit_nest_work(plan, nests[n], shared.loops + (shared.band > 0)));
    frit_axes loops = {0};
    for (int depth = fixed; depth < shared.loops; depth++)
        frit_axes_push(&loops, nests[0]->axes.items[depth]);
    if (!shared.band) return frit_open_rows(cursor, loops.count, loops.items, work);
    frit_expr extent = frit_counter_extent(nests[count - 1]->axes.items[shared.loops]);
    frit_expr band = frit_new_counter(&cursor, frit_expr_over_up(extent, shared.band));
    frit_axes_push(&loops, band);
    work = frit_expr_mul(work, frit_expr_min(extent, frit_expr_index(plan->pool, shared.band)));
    cursor = frit_open_rows(cursor, loops.count, loops.items, work);
    frit_enter_band(&cursor, nests, count, shared, band);
    return cursor;
}

/* Lowers consecutive nests whose first `fixed` loops are open already. */
static void lower_nests(frit_cursor cursor, frit_nest **nests, int count, int fixed) {
    if (count == 1) {
        lower_nest(cursor, nests[0], fixed);
        return;
    }
    frit_sharing shared = frit_nests_shared(nests, count), opened = frit_in_bands(shared);
    cursor = open_shared(cursor, nests, count, fixed, opened);
    for (int first = 0, last = 1; first < count; last++) {
        if (last < count && frit_shares_less(shared, nests[last]->shared)) continue;
        lower_nests(cursor, nests + first, last - first, opened.loops);
        first = last;
    }
}

static frit_routine lower_phase(const frit_plan *plan, frit_module *module,
                                const frit_phase *phase);

/* A branch or a loop needs the most scratch that any of its kernels can. */
static void lower_regions(frit_module *module, frit_kernel *kernel) {
    frit_routine *regions = FRIT_NEW(module->arena, frit_routine, kernel->host->region_count);
    frit_expr_list bytes = {0};
    for (int r = 0; r < kernel->host->region_count; r++) {
        const frit_plan *region = kernel->host->regions[r];
        regions[r] = lower_phase(region, module, &region->run);
        for (int i = 0; i < regions[r].kernels.count; i++)
            FRIT_PUSH(
                module->arena, &bytes,
                frit_extent_ceiling(region->graph, regions[r].kernels.items[i].scratch_bytes));
    }
    kernel->regions = regions;
    kernel->scratch_bytes = frit_expr_largest(module->pool, bytes.count, bytes.items);
}

static frit_routine lower_phase(const frit_plan *plan, frit_module *module,
                                const frit_phase *phase) {
    frit_routine routine = {.plan = plan, .epochs = phase->epochs, .largest = phase->largest};
    for (int i = 0; i < phase->steps.count; i++) {
        const frit_step *step = phase->steps.items[i];
        frit_kernel kernel = {.scratch_bytes = step->scratch_bytes};
        frit_cursor cursor = {plan, module, &kernel, &kernel.body, FRIT_FIRST_FREE_TAG};
        frit_nest **nests =
            FRIT_COPY(plan->arena, frit_nest *, step->nests.items, step->nests.count);
        if (frit_is_for_gpu(plan) && nests[0]->kind != FRIT_NEST_HOST) {
            frit_lower_for_gpu(cursor, step);
        } else {
            lower_nests(cursor, nests, step->nests.count, 0);
        }
        if (kernel.host) lower_regions(module, &kernel);
        for (const frit_kernel *each = &kernel; each; each = each->next)
            FRIT_PUSH(plan->arena, &routine.kernels, *each);
    }
    return routine;
}

frit_module *frit_lower(const frit_plan *plan) {
    frit_module *module = FRIT_NEW(plan->arena, frit_module, 1);
    *module = (frit_module){.arena = plan->arena,
                            .pool = plan->pool,
                            .graph = plan->graph,
                            .target = plan->settings.target,
                            .prepared_bytes = plan->prepared_bytes,
                            .extensions = plan->extensions};
    for (int id = 0; id < plan->buffers.count; id++)
        FRIT_PUSH(plan->arena, &module->buffers, plan->buffers.items[id]);
    module->prepare = lower_phase(plan, module, &plan->prepare);
    module->run = lower_phase(plan, module, &plan->run);
    return module;
}
