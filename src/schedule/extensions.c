/* Outputs that start with an input, such as a key-value cache with its new rows joined on or
 * scattered in.
 *
 * A caller may keep both in one array that has spare positions along the axis that grows. It then
 * gives the run that capacity, which spaces the outer axes of both, and the input is not copied.
 * With a capacity of 0 both are dense and apart, so one plan serves either way. */
#include <string.h>

#include "schedule/scheduler.h"

static frit_expr extent_along(const frit_buffer *buffer, int axis) {
    return buffer->shape.items[axis];
}

static bool is_unchanged(const frit_extension *extension) {
    return extension->output->node->op == FRIT_OP_INPUT;
}

/* Those that grow alike share a capacity, so that the layers of a model share their kernels.
 * Outputs that are simply inputs have one between them, and so do others that do not grow. */
static bool grow_alike(const frit_extension *a, const frit_extension *b) {
    if (!a->grows || !b->grows) return a->grows == b->grows && is_unchanged(a) == is_unchanged(b);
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

static bool has_one_use(const frit_scheduler *scheduler, frit_value value) {
    const frit_facts *facts = frit_facts_of(scheduler, value);
    return facts->uses == 1 && !facts->output;
}

/* Whether a pad only lengthens one axis, at its end. */
static bool pads_end(const frit_node *pad, int *axis) {
    int padded = 0;
    for (int i = 0; i < pad->results->type.rank; i++) {
        frit_expr before = pad->operands[0]->type.shape[i], after = pad->results->type.shape[i];
        if (!frit_expr_is(pad->attributes.low.items[i], 0) ||
            !frit_expr_is(frit_expr_le(before, after), true))
            return false;
        if (before != after) padded++, *axis = i;
    }
    return padded == 1;
}

/* What a scatter starts from, in the output's shape and without padding; or NULL. In place it
 * changes that, so nothing else may read it. */
static frit_value start_of_scatter(const frit_scheduler *scheduler, const frit_node *scatter,
                                   frit_extension *fresh) {
    frit_value start = scatter->operands[0];
    if (start->node->op == FRIT_OP_RESHAPE && has_one_use(scheduler, start))
        start = start->node->operands[0];
    const frit_axes *shape = &fresh->output->shape;
    if (start->type.rank != shape->count || !has_one_use(scheduler, start) ||
        memcmp(start->type.shape, shape->items, shape->count * sizeof(frit_expr)) != 0)
        return NULL;
    if (start->node->op != FRIT_OP_PAD || !pads_end(start->node, &fresh->axis)) return start;
    fresh->grows = true;
    fresh->fill = start->node->operands[1];
    start = start->node->operands[0];
    return has_one_use(scheduler, start) ? start : NULL;
}

static frit_value start_of(const frit_scheduler *scheduler, frit_value value,
                           frit_extension *fresh) {
    const frit_node *node = value->node;
    if (node->op == FRIT_OP_RESHAPE &&
        frit_facts_of(scheduler, node->operands[0])->reshaped == value)
        node = node->operands[0]->node;
    if (node->op == FRIT_OP_SCATTER) return start_of_scatter(scheduler, node, fresh);
    if (node->op != FRIT_OP_CONCAT) return value;
    fresh->grows = true;
    fresh->axis = (int)node->attributes.axis;
    return node->operands[0];
}

static void consider_output(frit_scheduler *scheduler, frit_value value) {
    frit_extension fresh = {.output = frit_facts_of(scheduler, value)->output};
    frit_value start = start_of(scheduler, value, &fresh);
    if (!start || start->node->op != FRIT_OP_INPUT || frit_last_write(start) || !start->type.rank)
        return;
    fresh.input = frit_facts_of(scheduler, start)->buffer;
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

/* The positions [start, start + count) of the output along the axis. */
static frit_stage part_of(frit_scheduler *scheduler, const frit_extension *extension,
                          frit_expr start, frit_expr count) {
    frit_buffer *part = frit_part_new(scheduler, extension->output, extension->axis, start, count);
    return (frit_stage){
        .buffer = part,
        .at = frit_counters_for((frit_extents){part->shape.count, part->shape.items}, 0)};
}

static void add_start(frit_scheduler *scheduler, const frit_extension *extension) {
    frit_expr zero = frit_expr_index(scheduler->pool, 0),
              old = extent_along(extension->input, extension->axis);
    frit_stage copy = part_of(scheduler, extension, zero,
                              frit_expr_select(frit_expr_eq(extension->capacity, zero), old, zero));
    copy.value = frit_store_place(&(frit_store){extension->input, copy.at, zero});
    frit_add_nest(scheduler, (frit_nest){.kind = FRIT_NEST_MAP}, &copy, copy.buffer->order);
    if (!extension->fill) return;
    frit_stage padding =
        part_of(scheduler, extension, old,
                frit_expr_sub(extent_along(extension->output, extension->axis), old));
    padding.value = frit_element(scheduler, extension->fill, &(frit_axes){0});
    frit_add_stage(scheduler, &padding);
}

bool frit_add_extended_input(frit_scheduler *scheduler, frit_buffer *output) {
    frit_extension_list extensions = scheduler->plan->extensions;
    for (int i = 0; i < extensions.count; i++) {
        if (extensions.items[i].output != output) continue;
        add_start(scheduler, &extensions.items[i]);
        return true;
    }
    return false;
}
