/* Nests that call the host or run regions, which take whole tensors, dense and row-major. */
#include "schedule/scheduler.h"

/* The buffer that a load reads from its start and in row-major order, if there is one. */
static frit_buffer *read_in_order(const frit_scheduler *scheduler, const frit_stage *stage) {
    frit_expr load = stage->value;
    if (load->op != FRIT_SCALAR_LOAD || !frit_expr_is(load->operands[0], true)) return NULL;
    frit_buffer *buffer = frit_plan_buffer_of(scheduler->plan, load);
    frit_expr read = frit_buffer_address(scheduler->pool, buffer, load->operands + 1);
    frit_expr wanted = frit_buffer_address(scheduler->pool, stage->buffer, stage->at.items);
    return buffer->whole == buffer && read == wanted ? buffer : NULL;
}

static frit_buffer *row_major(frit_scheduler *scheduler, frit_value value) {
    frit_stage copy = frit_copy_of(
        scheduler, value,
        frit_buffer_new(scheduler, value->node, value->type.dtype, frit_shape_of(value)));
    frit_buffer *as_it_is = read_in_order(scheduler, &copy);
    if (as_it_is) return as_it_is;
    copy.buffer->frozen = frit_facts_of(scheduler, value)->frozen;
    frit_add_stage(scheduler, &copy);
    return copy.buffer;
}

static void list_call(frit_scheduler *scheduler, frit_host_call *call) {
    frit_plan *root = scheduler->plan->root;
    frit_node_list *listed = frit_call_is_reading(call) ? &root->faults : &root->calls;
    call->number = listed->count;
    FRIT_PUSH(root->arena, listed, call->node);
}

void frit_add_host_call(frit_scheduler *scheduler, const frit_node *node) {
    frit_plan *plan = scheduler->plan;
    frit_nest nest = {.kind = FRIT_NEST_HOST, .host.node = node};
    for (int i = 0; i < node->operand_count; i++)
        FRIT_PUSH(plan->arena, &nest.host.buffers, row_major(scheduler, node->operands[i]));
    for (int i = 0; i < node->result_count; i++)
        FRIT_PUSH(plan->arena, &nest.host.buffers,
                  frit_stage_for(scheduler, &node->results[i]).buffer);
    (node->region ? frit_add_regions : list_call)(scheduler, &nest.host);
    if (frit_call_is_reading(&nest.host)) scheduler->first_open = scheduler->nests.count + 1;
    frit_append_nest(scheduler, nest);
}
