#include "schedule/schedule.h"

#include "graph/control.h"
#include "schedule/scheduler.h"

static frit_plan *new_plan(frit_arena *arena, const frit_graph *graph,
                           const frit_settings *settings) {
    frit_plan plan = {.arena = arena, .pool = graph->pool, .graph = graph, .settings = *settings};
    frit_plan *root = FRIT_COPY(arena, frit_plan, &plan, 1);
    return root->root = root;
}

static frit_buffer *port_buffer(frit_scheduler *scheduler, frit_value value, frit_storage storage,
                                int slot) {
    frit_buffer *buffer =
        frit_buffer_new(scheduler, value->node, value->type.dtype, frit_shape_of(value));
    buffer->storage = storage;
    buffer->slot = slot;
    return buffer;
}

/* Such an output is scheduled as a write to its input. */
static bool is_carried(const frit_plan *plan, int output) {
    int result = plan->owner ? output - frit_first_yielded(plan->owner) : -1;
    return result >= 0 && result < frit_carried_count(plan->owner);
}

static void add_ports(frit_scheduler *scheduler) {
    const frit_graph *graph = scheduler->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        frit_value value = graph->inputs.items[i].value;
        frit_facts_of(scheduler, value)->buffer = port_buffer(scheduler, value, FRIT_IN_INPUT, i);
    }
    for (int i = graph->outputs.count - 1; i >= 0; i--) {
        frit_value value = graph->outputs.items[i].value;
        if (is_carried(scheduler->plan, i)) continue;
        frit_facts_of(scheduler, value)->output = port_buffer(scheduler, value, FRIT_IN_OUTPUT, i);
    }
}

static void drop_unread_stores(frit_nest *nest) {
    int kept = 0;
    for (int i = 0; i < nest->stores.count; i++) {
        const frit_buffer *whole = nest->stores.items[i].buffer->whole;
        if (whole->readers.count || whole->storage == FRIT_IN_OUTPUT ||
            whole->storage == FRIT_IN_UPDATE)
            nest->stores.items[kept++] = nest->stores.items[i];
    }
    nest->stores.count = kept;
}

static void keep_needed(frit_scheduler *scheduler, bool frozen, frit_nest_list *kept) {
    for (int n = scheduler->nests.count - 1; n >= 0; n--) {
        frit_nest *nest = scheduler->nests.items[n];
        if (!nest || nest->frozen != frozen) continue;
        drop_unread_stores(nest);
        if (nest->stores.count == 0 && !frit_nest_can_fail(nest)) continue;
        frit_nest_note_buffers(nest, scheduler->plan);
        FRIT_PUSH(scheduler->arena, kept, nest);
    }
}

/* Joining leaves stores that nothing reads, such as a product before its bias. This drops them,
 * and leaves each buffer with its true readers and writers, last first. */
static void drop_unread(frit_scheduler *scheduler) {
    frit_plan *plan = scheduler->plan;
    for (int id = 0; id < plan->own_buffers.count; id++) {
        frit_buffer *buffer = plan->own_buffers.items[id];
        buffer->writer = NULL;
        buffer->writers.count = buffer->readers.count = 0;
    }
    frit_nest_list kept = {0};
    keep_needed(scheduler, false, &kept);
    keep_needed(scheduler, true, &kept);
    scheduler->nests.count = kept.count;
    for (int n = 0; n < kept.count; n++) scheduler->nests.items[n] = kept.items[kept.count - 1 - n];
}

void frit_schedule_steps(frit_plan *plan) {
    frit_arena *arena = plan->arena;
    const frit_graph *graph = plan->graph;
    frit_scheduler scheduler = {
        .plan = plan,
        .arena = arena,
        .pool = graph->pool,
        .graph = graph,
        .order = frit_graph_order(graph, arena),
        .facts = FRIT_NEW(arena, frit_facts, graph->value_count),
        .elements = {.arena = arena},
        .intervals = {.arena = arena},
    };
    add_ports(&scheduler);
    frit_add_write_buffers(&scheduler);
    frit_choose_stored(&scheduler);
    frit_find_reshaped_scatters(&scheduler);
    if (!plan->owner) frit_find_extensions(&scheduler);
    frit_build_nests(&scheduler);
    drop_unread(&scheduler);
    frit_form_steps(&scheduler);
    if (frit_may(&scheduler, FRIT_OPTIMIZE_REUSE)) frit_order_steps(&scheduler);
    frit_place_writes(&scheduler);
}

frit_plan *frit_schedule(frit_arena *arena, const frit_graph *graph,
                         const frit_settings *settings) {
    frit_plan *plan = new_plan(arena, graph, settings);
    plan->typical_sizes =
        frit_typical_sizes(arena, graph->pool, frit_graph_all_nodes(graph, arena));
    frit_schedule_steps(plan);
    frit_number_steps(plan);
    frit_plan_memory(plan);
    return plan;
}
