/* Branches, loops and offers. Each region is scheduled like a program of its own, whose inputs and
 * outputs are dense and row-major, and the step that runs it only hands it pointers. */
#include "graph/control.h"

#include "schedule/scheduler.h"

static void add_guards(frit_plan *region) {
    frit_plan *root = region->root;
    for (int i = 0; i < region->graph->requirements.count; i++) {
        frit_requirement each = region->graph->requirements.items[i];
        if (!frit_region_guards(region->owner, region->graph, each.condition)) continue;
        frit_node check = frit_guard_node(region->owner, each);
        FRIT_PUSH(root->arena, &region->guards, (frit_guard){each.condition, root->faults.count});
        FRIT_PUSH(root->arena, &root->faults, FRIT_COPY(root->arena, frit_node, &check, 1));
    }
}

static frit_plan *plan_region(const frit_plan *outer, const frit_node *node,
                              const frit_graph *graph) {
    frit_plan *region = FRIT_NEW(outer->arena, frit_plan, 1);
    *region = (frit_plan){.arena = outer->arena,
                          .pool = outer->pool,
                          .graph = graph,
                          .settings = outer->settings,
                          .typical_sizes = outer->typical_sizes,
                          .root = outer->root,
                          .owner = node,
                          .in_place = FRIT_NEW(outer->arena, bool, graph->inputs.count)};
    add_guards(region);
    frit_schedule_steps(region);
    return region;
}

void frit_add_regions(frit_scheduler *scheduler, frit_host_call *call) {
    const frit_node *node = call->node;
    FRIT_EACH_REGION(graph, node) {
        call->regions[call->region_count++] = plan_region(scheduler->plan, node, graph);
    }
    call->number = scheduler->plan->root->control_count++;
    for (int r = 0; r < frit_carried_count(node); r++) {
        frit_value result = &node->results[r];
        if (!call->regions[0]->in_place[r])
            FRIT_PUSH(scheduler->arena, &call->buffers,
                      frit_buffer_new(scheduler, node, result->type.dtype, frit_shape_of(result)));
    }
    bool is_offer = frit_call_is_offer(call);
    frit_expr least = frit_expr_index(scheduler->pool, FRIT_LIBRARY_ROOM + FRIT_LIBRARY_ALIGNMENT);
    frit_buffer *room = frit_buffer_new(scheduler, node, FRIT_U8, (frit_extents){is_offer, &least});
    scheduler->plan->root->offer_count += is_offer;
    room->is_room = true;
    FRIT_PUSH(scheduler->arena, &call->buffers, room);
}

void frit_number_steps(frit_plan *plan) {
    frit_plan *root = plan->root;
    for (int i = 0; i < plan->run.steps.count; i++) {
        frit_step *step = plan->run.steps.items[i];
        frit_host_call *call = &step->nests.items[0]->host;
        step->plan = plan;
        step->number = root->all_steps.count;
        if (!call->region_count || frit_call_is_offer(call))
            FRIT_PUSH(root->arena, &root->all_steps, step);
        for (int r = 0; r < call->region_count; r++) {
            call->regions[r]->first_step = root->all_steps.count;
            frit_number_steps(call->regions[r]);
        }
        call->next_step = root->all_steps.count;
    }
}
