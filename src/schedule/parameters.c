/* Keeps fusion from giving a GPU's kernel more tensors than it can have as parameters. OpenCL
 * promises 1024 bytes of those, of which a tensor takes 16, and CUDA 4096, of which it takes 8.
 * What these limits leave is for sizes and scratch. */
#include "scalar/rewrite.h"
#include "schedule/scheduler.h"

enum { MOST_ON_OPENCL = 49, MOST_ON_CUDA = 193, MOST_OPERANDS = 3 };

typedef FRIT_LIST(int) id_set;

static int most_tensors(const frit_plan *plan) {
    return plan->settings.target->instructions == FRIT_OPENCL ? MOST_ON_OPENCL : MOST_ON_CUDA;
}

static void include(frit_arena *arena, id_set *set, int id) {
    for (int i = 0; i < set->count; i++)
        if (set->items[i] == id) return;
    FRIT_PUSH(arena, set, id);
}

static bool is_loaded(const frit_scheduler *scheduler, frit_value value) {
    frit_primitive op = value->node->op;
    return op == FRIT_OP_INPUT || op == FRIT_OP_WEIGHT ||
           (op == FRIT_OP_LITERAL && value->type.rank) || frit_facts_of(scheduler, value)->stored;
}

/* No value that is computed in place reads more than its share of what an op can. */
void frit_store_crowded_values(frit_scheduler *scheduler) {
    if (!frit_is_for_gpu(scheduler->plan)) return;
    frit_arena *arena = frit_arena_child(scheduler->arena);
    id_set *read = FRIT_NEW(arena, id_set, scheduler->graph->value_count);
    for (int n = 0; n < scheduler->order.count; n++) {
        const frit_node *node = scheduler->order.items[n];
        if (!node->result_count || is_loaded(scheduler, node->results)) continue;
        id_set *own = &read[node->results->id];
        for (const frit_value *each = node->operands; each < node->operands + node->operand_count;
             each++) {
            id_set more = is_loaded(scheduler, *each)
                              ? (id_set){.items = &(int){(*each)->id}, .count = 1}
                              : read[(*each)->id];
            for (int i = 0; i < more.count; i++) include(arena, own, more.items[i]);
        }
        frit_facts_of(scheduler, node->results)->stored =
            own->count > most_tensors(scheduler->plan) / MOST_OPERANDS;
    }
    frit_arena_free(arena);
}

static void include_loads(const frit_plan *plan, frit_arena *arena, id_set *set,
                          frit_expr_list loads) {
    for (int i = 0; i < loads.count; i++)
        include(arena, set, frit_plan_buffer_of(plan, loads.items[i])->whole->id);
}

static void include_nest(const frit_plan *plan, frit_arena *arena, id_set *set,
                         const frit_nest *nest) {
    include_loads(plan, arena, set, nest->loads);
    for (int i = 0; i < nest->stores.count; i++)
        include(arena, set, nest->stores.items[i].buffer->whole->id);
}

bool frit_store_fits_kernel(const frit_plan *plan, const frit_nest *nest, const frit_store *store) {
    if (!frit_is_for_gpu(plan)) return true;
    frit_arena *arena = frit_arena_child(plan->arena);
    id_set all = {0};
    frit_expr_list loads = {0};
    frit_expr_collect(arena, store->value, FRIT_SCALAR_LOAD, &loads);
    include_loads(plan, arena, &all, loads);
    include_nest(plan, arena, &all, nest);
    frit_arena_free(arena);
    return all.count < most_tensors(plan);
}

bool frit_steps_fit_kernel(const frit_plan *plan, const frit_step *earlier,
                           const frit_step *later) {
    frit_arena *arena = frit_arena_child(plan->arena);
    id_set all = {0};
    for (int n = 0; n < earlier->nests.count; n++)
        include_nest(plan, arena, &all, earlier->nests.items[n]);
    for (int n = 0; n < later->nests.count; n++)
        include_nest(plan, arena, &all, later->nests.items[n]);
    frit_arena_free(arena);
    return all.count <= most_tensors(plan);
}
