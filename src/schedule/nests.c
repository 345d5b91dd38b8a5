/* Gives each stored value a place in a loop nest: an earlier one's if it can, or else its own. */
#include <string.h>

#include "graph/bounds.h"
#include "schedule/pointwise.h"
#include "schedule/scheduler.h"

frit_buffer *frit_buffer_new(frit_scheduler *scheduler, const frit_node *node, frit_dtype dtype,
                             frit_extents shape) {
    frit_buffer *buffer = FRIT_NEW(scheduler->arena, frit_buffer, 1);
    *buffer = (frit_buffer){
        .id = scheduler->plan->root->buffers.count, .dtype = dtype, .node = node, .whole = buffer};
    for (int axis = 0; axis < shape.count; axis++) {
        frit_axes_push(&buffer->shape, shape.items[axis]);
        buffer->order[axis] = axis;
    }
    FRIT_PUSH(scheduler->arena, &scheduler->plan->root->buffers, buffer);
    FRIT_PUSH(scheduler->arena, &scheduler->plan->own_buffers, buffer);
    return buffer;
}

frit_buffer *frit_part_new(frit_scheduler *scheduler, frit_buffer *whole, int axis, frit_expr start,
                           frit_expr extent) {
    frit_buffer *part = frit_buffer_new(scheduler, whole->node, whole->dtype,
                                        (frit_extents){whole->shape.count, whole->shape.items});
    part->shape.items[axis] = extent;
    part->storage = FRIT_IN_WHOLE;
    part->whole = whole;
    part->frozen = whole->frozen;
    for (int i = 0; i < whole->shape.count; i++)
        frit_axes_push(&part->origin, i == axis ? start : frit_expr_index(scheduler->pool, 0));
    return part;
}

frit_axes frit_counters_for(frit_extents shape, int first_tag) {
    frit_axes counters = {0};
    for (int axis = 0; axis < shape.count; axis++)
        frit_axes_push(&counters, frit_expr_variable(first_tag + axis, shape.items[axis]));
    return counters;
}

frit_stage frit_stage_for(frit_scheduler *scheduler, frit_value value) {
    frit_facts *facts = frit_facts_of(scheduler, value);
    facts->buffer = facts->output ? facts->output
                                  : frit_buffer_new(scheduler, value->node, value->type.dtype,
                                                    frit_shape_of(value));
    facts->buffer->frozen = facts->frozen;
    return (frit_stage){.buffer = facts->buffer,
                        .at = frit_counters_for(frit_shape_of(value), 0),
                        .layout_is_free =
                            !facts->output && frit_may(scheduler, FRIT_OPTIMIZE_LAYOUT)};
}

frit_stage frit_copy_of(frit_scheduler *scheduler, frit_value value, frit_buffer *buffer) {
    frit_stage stage = {.buffer = buffer, .at = frit_counters_for(frit_shape_of(value), 0)};
    stage.value = frit_element(scheduler, value, &stage.at);
    return stage;
}

static bool is_empty(const frit_axes *counters) {
    for (int i = 0; i < counters->count; i++)
        if (frit_expr_is(frit_counter_extent(counters->items[i]), 0)) return true;
    return false;
}

static void collect_loads(frit_nest *nest, frit_arena *arena) {
    nest->loads.count = 0;
    if (nest->term) frit_expr_collect(arena, nest->term, FRIT_SCALAR_LOAD, &nest->loads);
    if (nest->factor) frit_expr_collect(arena, nest->factor, FRIT_SCALAR_LOAD, &nest->loads);
    for (int i = 0; i < nest->stores.count; i++)
        frit_expr_collect(arena, nest->stores.items[i].value, FRIT_SCALAR_LOAD, &nest->loads);
}

static void enlist(const frit_plan *plan, frit_nest_list *list, frit_nest *nest) {
    if (!list->count || list->items[list->count - 1] != nest) FRIT_PUSH(plan->arena, list, nest);
}

void frit_nest_note_buffers(frit_nest *nest, const frit_plan *plan) {
    collect_loads(nest, plan->arena);
    for (int i = 0; i < nest->loads.count; i++)
        enlist(plan, &frit_plan_buffer_of(plan, nest->loads.items[i])->readers, nest);
    for (int i = 0; i < nest->stores.count; i++) {
        nest->stores.items[i].buffer->writer = nest;
        enlist(plan, &nest->stores.items[i].buffer->whole->writers, nest);
    }
    /* The host counts as a reader of its results too, since even unused ones need room. */
    for (int i = 0; i < nest->host.buffers.count; i++) {
        frit_buffer *buffer = nest->host.buffers.items[i];
        enlist(plan, &buffer->readers, nest);
        if (i >= nest->host.node->operand_count) enlist(plan, &buffer->writers, nest);
    }
}

void frit_append_nest(frit_scheduler *scheduler, frit_nest shape) {
    frit_nest *nest = FRIT_COPY(scheduler->arena, frit_nest, &shape, 1);
    nest->position = scheduler->nests.count;
    FRIT_PUSH(scheduler->arena, &scheduler->nests, nest);
    frit_nest_note_buffers(nest, scheduler->plan);
}

void frit_add_nest(frit_scheduler *scheduler, frit_nest nest, const frit_stage *stage,
                   const int *order) {
    if (is_empty(&stage->at)) return;
    frit_store store = {.buffer = stage->buffer, .at = stage->at};
    for (int i = 0; i < store.at.count; i++) {
        frit_expr *counter = &store.at.items[order[i]];
        *counter = frit_expr_variable(nest.axes.count, frit_counter_extent(*counter));
        frit_axes_push_counter(&nest.axes, *counter);
    }
    frit_expr *parts[] = {&store.value, &nest.term, &nest.factor};
    store.value = stage->value;
    for (int i = 0; i < FRIT_COUNT(parts); i++)
        if (*parts[i])
            *parts[i] =
                frit_expr_substitute(*parts[i], store.at.count, stage->at.items, store.at.items);
    FRIT_PUSH(scheduler->arena, &nest.stores, store);
    nest.frozen = stage->buffer->frozen;
    frit_append_nest(scheduler, nest);
}

void frit_add_stage(frit_scheduler *scheduler, frit_stage *stage) {
    if (is_empty(&stage->at)) return;
    if (frit_may(scheduler, FRIT_OPTIMIZE_JOIN) && frit_join_stage(scheduler, stage)) return;
    if (stage->layout_is_free)
        frit_order_like_memory(scheduler->plan, stage->value, stage->at.count, stage->at.items,
                               stage->buffer->order);
    frit_add_nest(scheduler, (frit_nest){.kind = FRIT_NEST_MAP}, stage, stage->buffer->order);
}

void frit_add_whole_reduction(frit_scheduler *scheduler, frit_nest nest, frit_stage *stage) {
    nest.kind = FRIT_NEST_REDUCE;
    stage->value = nest.total = frit_expr_register(scheduler->pool, 0, stage->buffer->dtype, 1);
    frit_add_nest(scheduler, nest, stage, stage->buffer->order);
}

void frit_add_reduction(frit_scheduler *scheduler, frit_nest nest, frit_stage *stage) {
    frit_axes counters = nest.reduced;
    if (is_empty(&counters)) {
        stage->value = frit_combiner_identity(scheduler->pool, nest.combine, stage->buffer->dtype);
        frit_add_stage(scheduler, stage);
        return;
    }
    int order[FRIT_MAX_AXES];
    for (int i = 0; i < counters.count; i++) order[i] = i;
    frit_order_like_memory(scheduler->plan, nest.term, counters.count, counters.items, order);
    nest.reduced.count = 0;
    for (int i = 0; i < counters.count; i++)
        frit_axes_push_counter(&nest.reduced, counters.items[order[i]]);
    if (stage->layout_is_free)
        frit_order_like_memory(scheduler->plan, nest.term, stage->at.count, stage->at.items,
                               stage->buffer->order);
    if (!frit_add_split_reduction(scheduler, &nest, stage))
        frit_add_whole_reduction(scheduler, nest, stage);
}

static void add_reduce(frit_scheduler *scheduler, const frit_node *node) {
    frit_stage stage = frit_stage_for(scheduler, node->results);
    frit_nest nest = {.combine = frit_combiner_of(node->op)};
    for (int i = 0; i < node->attributes.axes.count; i++) {
        frit_expr extent = node->operands[0]->type.shape[node->attributes.axes.items[i]];
        frit_axes_push(&nest.reduced, frit_expr_variable(FRIT_FIRST_REDUCED_TAG + i, extent));
    }
    frit_axes at = frit_reduced_operand_at(node, &stage.at, nest.reduced.items);
    nest.term = frit_element(scheduler, node->operands[0], &at);
    frit_add_reduction(scheduler, nest, &stage);
}

static frit_stage part_for(frit_scheduler *scheduler, const frit_node *node, int operand,
                           frit_buffer *whole, frit_expr start) {
    int axis = (int)node->attributes.axis;
    frit_stage part = {.buffer = frit_part_new(scheduler, whole, axis, start,
                                               node->operands[operand]->type.shape[axis])};
    part.at = frit_counters_for((frit_extents){whole->shape.count, part.buffer->shape.items}, 0);
    part.value = frit_element(scheduler, node->operands[operand], &part.at);
    return part;
}

/* Each operand of a stored concat is a stage of its own, so that its producer can write it in
 * place. The layout follows the first operand that has more than one position along the axis. */
static void add_concat(frit_scheduler *scheduler, const frit_node *node) {
    frit_stage whole = frit_stage_for(scheduler, node->results),
               *parts = FRIT_NEW(scheduler->arena, frit_stage, node->operand_count);
    frit_expr start = frit_expr_index(scheduler->pool, 0);
    for (int i = 0; i < node->operand_count; i++) {
        parts[i] = part_for(scheduler, node, i, whole.buffer, start);
        frit_expr along = parts[i].at.items[node->attributes.axis];
        start = frit_expr_add(start, frit_counter_extent(along));
        if (whole.layout_is_free && !frit_expr_is_constant(along))
            whole.layout_is_free =
                !frit_order_like_memory(scheduler->plan, parts[i].value, parts[i].at.count,
                                        parts[i].at.items, whole.buffer->order);
    }
    for (int i = frit_add_extended_input(scheduler, whole.buffer); i < node->operand_count; i++) {
        memcpy(parts[i].buffer->order, whole.buffer->order, sizeof whole.buffer->order);
        frit_add_stage(scheduler, &parts[i]);
    }
}

/* Under a convolution, the axes that the windows do not move along go innermost, after the first:
 * each row of a window is then one long run. */
static void lay_out_for_windows(const frit_scheduler *scheduler, frit_value value,
                                frit_stage *stage) {
    const frit_node *convert = frit_only_consumer(scheduler, value, FRIT_OP_CONVERT);
    if (convert && frit_widens_to_word(convert)) value = convert->results;
    const frit_node *unfold = frit_only_consumer(scheduler, value, FRIT_OP_UNFOLD);
    const frit_node *dot =
        unfold ? frit_only_consumer(scheduler, unfold->results, FRIT_OP_DOT) : NULL;
    if (!stage->layout_is_free || !dot || !frit_product_is_tiled(scheduler, dot)) return;
    uint32_t outer = 1;
    for (int i = 0; i < unfold->attributes.axes.count; i++)
        outer |= 1U << unfold->attributes.axes.items[i];
    int placed = 0;
    for (int inner = 0; inner < 2; inner++)
        for (int axis = 0; axis < stage->at.count; axis++)
            if ((int)(outer >> axis & 1) != inner) stage->buffer->order[placed++] = axis;
    stage->layout_is_free = false;
}

static void add_stored(frit_scheduler *scheduler, const frit_node *node) {
    if (frit_node_family(node) == FRIT_FAMILY_CONTRACT) {
        frit_add_contraction(scheduler, node);
    } else if (frit_node_family(node) == FRIT_FAMILY_REDUCE && !frit_reduction_is_short(node)) {
        add_reduce(scheduler, node);
    } else if (frit_goes_in_order(node)) {
        frit_add_ordered(scheduler, node);
    } else if (node->op == FRIT_OP_CONCAT) {
        add_concat(scheduler, node);
    } else if (!frit_facts_of(scheduler, node->results)->buffer) { /* as a reshaped scatter has */
        frit_stage stage = frit_stage_for(scheduler, node->results);
        stage.value = frit_compute_element(scheduler, node->results, &stage.at);
        lay_out_for_windows(scheduler, node->results, &stage);
        frit_add_stage(scheduler, &stage);
    }
}

/* A `check` tests its operand, and a `take` or a `scatter` its indices. */
static void add_check(frit_scheduler *scheduler, const frit_node *node) {
    frit_value tested = node->operands[frit_op_takes_indices(node->op)];
    frit_axes at = frit_counters_for(frit_shape_of(tested), 0);
    frit_nest nest = {.kind = FRIT_NEST_CHECK,
                      .fault = scheduler->plan->root->faults.count,
                      .term = frit_element(scheduler, tested, &at),
                      .factor = frit_expr_index(scheduler->pool, 0)};
    if (frit_op_takes_indices(node->op)) {
        frit_expr extent = node->operands[0]->type.shape[node->attributes.axis];
        nest.factor = frit_expr_cast(nest.term, FRIT_INDEX);
        nest.term = frit_expr_and(frit_expr_le(frit_expr_times(extent, -1), nest.factor),
                                  frit_expr_lt(nest.factor, extent));
        nest.frozen = frit_facts_of(scheduler, tested)->frozen && frit_expr_is_constant(extent) &&
                      !scheduler->plan->owner; /* a region may never run */
    }
    if (is_empty(&at) || frit_expr_is(nest.term, true)) return;
    for (int axis = 0; axis < at.count; axis++) frit_axes_push_counter(&nest.axes, at.items[axis]);
    FRIT_PUSH(scheduler->arena, &scheduler->plan->root->faults, node);
    frit_append_nest(scheduler, nest);
}

/* An output or an update that is a source, or another output over again, is a copy. */
static void add_output_copies(frit_scheduler *scheduler) {
    const frit_graph *graph = scheduler->graph;
    for (int id = 0; id < scheduler->plan->own_buffers.count; id++) {
        frit_buffer *buffer = scheduler->plan->own_buffers.items[id];
        bool is_update = buffer->storage == FRIT_IN_UPDATE;
        if ((buffer->storage != FRIT_IN_OUTPUT && !is_update) || buffer->writers.count ||
            frit_add_extended_input(scheduler, buffer))
            continue;
        frit_value value = is_update ? frit_contents_of_update(scheduler, buffer->slot)
                                     : graph->outputs.items[buffer->slot].value;
        frit_stage stage = frit_copy_of(scheduler, value, buffer);
        frit_add_stage(scheduler, &stage);
    }
}

typedef struct visit {
    frit_scheduler *scheduler;
    const frit_node *node;
} visit;

static void add_node(void *data) {
    frit_scheduler *scheduler = ((const visit *)data)->scheduler;
    const frit_node *node = ((const visit *)data)->node;
    if (node->op == FRIT_OP_CHECK ||
        (frit_op_takes_indices(node->op) && !frit_indices_are_valid(&scheduler->intervals, node)))
        add_check(scheduler, node);
    if (frit_node_family(node) == FRIT_FAMILY_HOST || node->region) {
        frit_add_host_call(scheduler, node);
    } else if (node->result_count && frit_facts_of(scheduler, node->results)->stored) {
        add_stored(scheduler, node);
    }
}

void frit_build_nests(frit_scheduler *scheduler) {
    frit_error *error = frit_arena_error(scheduler->arena);
    for (int n = 0; n < scheduler->order.count; n++) {
        const frit_node *node = scheduler->order.items[n];
        if (!frit_try(error, add_node, &(visit){scheduler, node}))
            frit_raise_within(error, "%s: ", node->origin ? node->origin : frit_ops[node->op].name);
    }
    add_output_copies(scheduler);
}
