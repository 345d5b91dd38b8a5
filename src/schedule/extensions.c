/* Outputs that start with an input, such as a key-value cache with its new rows.
 *
 * A caller may keep both in one array that has spare positions along the axis that grows. It then
 * gives the run that capacity, which spaces the outer axes of both, and the input is not copied.
 * With a capacity of 0 both are dense and apart, so one plan serves either way. */
#include "schedule/scheduler.h"

static frit_expr extent_along(const frit_buffer *buffer, int axis) {
    return buffer->shape.items[axis];
}

/* Those that grow alike share a capacity, so that the layers of a model share their kernels.
 * Outputs that do not grow at all have one between them. */
static bool grow_alike(const frit_extension *a, const frit_extension *b) {
    if (!a->grows || !b->grows) return a->grows == b->grows;
    return extent_along(a->input, a->axis) == extent_along(b->input, b->axis) &&
           extent_along(a->output, a->axis) == extent_along(b->output, b->axis);
}

/* NULL if there are none left, or the input is spoken for. */
static frit_expr capacity_for(const frit_plan *plan, const frit_extension *fresh) {
    frit_expr shared = NULL;
    int used = 0;
    for (int i = 0; i < plan->extensions.count; i++) {
        const frit_extension *other = &plan->extensions.items[i];
        if (other->input == fresh->input) return NULL;
        if (grow_alike(other, fresh)) shared = other->capacity;
        used += other->capacity->tag == used;
    }
    return shared || used == FRIT_MAX_CAPACITIES ? shared : frit_expr_capacity(plan->pool, used);
}

static void consider_output(frit_scheduler *scheduler, frit_value value) {
    const frit_node *node = value->node;
    frit_extension fresh = {.output = frit_facts_of(scheduler, value)->output,
                            .grows = node->op == FRIT_OP_CONCAT};
    frit_value start = fresh.grows ? node->operands[0] : value;
    if (start->node->op != FRIT_OP_INPUT || frit_last_write(start) || !start->type.rank) return;
    fresh.input = frit_facts_of(scheduler, start)->buffer;
    if (fresh.grows) fresh.axis = (int)node->attributes.axis;
    if (fresh.grows && frit_expr_is_constant(extent_along(fresh.input, fresh.axis))) return;
    fresh.capacity = capacity_for(scheduler->plan, &fresh);
    if (!fresh.capacity) return;
    fresh.input->capacities[fresh.axis] = fresh.output->capacities[fresh.axis] = fresh.capacity;
    FRIT_PUSH(scheduler->arena, &scheduler->plan->extensions, fresh);
}

void frit_find_extensions(frit_scheduler *scheduler) {
    const frit_graph *graph = scheduler->graph;
    for (int i = 0; i < graph->outputs.count; i++)
        consider_output(scheduler, graph->outputs.items[i].value);
}

bool frit_add_extended_input(frit_scheduler *scheduler, frit_buffer *output) {
    for (int i = 0; i < scheduler->plan->extensions.count; i++) {
        const frit_extension *found = &scheduler->plan->extensions.items[i];
        if (found->output != output) continue;
        frit_expr zero = frit_expr_index(scheduler->pool, 0);
        frit_expr copied = frit_expr_select(frit_expr_eq(found->capacity, zero),
                                            extent_along(found->input, found->axis), zero);
        frit_stage copy = {.buffer = frit_part_new(scheduler, output, found->axis, zero, copied)};
        copy.at =
            frit_counters_for((frit_extents){output->shape.count, copy.buffer->shape.items}, 0);
        copy.value =
            frit_store_place(&(frit_store){.buffer = found->input, .at = copy.at, .value = zero});
        frit_add_nest(scheduler, (frit_nest){.kind = FRIT_NEST_MAP}, &copy, output->order);
        return true;
    }
    return false;
}
