/* Building the regions of branches and loops out of the values around them. */
#include "graph/control.h"

frit_body frit_body_new(frit_graph *owner) {
    return (frit_body){.graph = frit_graph_create_region(owner),
                       .owner = owner,
                       .captured = {.arena = owner->arena}};
}

static frit_value add_input(frit_body *body, frit_value operand, int dropped_axes) {
    frit_type type = operand->type;
    frit_attributes input = {.name = frit_format(body->owner->arena, "x%d", body->operands.count),
                             .dtype = type.dtype,
                             .shape = {type.rank - dropped_axes, type.shape + dropped_axes}};
    FRIT_PUSH(body->owner->arena, &body->operands, operand);
    return frit_emit(body->graph, FRIT_OP_INPUT, 0, NULL, &input);
}

frit_value frit_body_pass(frit_body *body, frit_value value) {
    return add_input(body, value, 0);
}

frit_value frit_body_slice(frit_body *body, frit_value whole) {
    FRIT_ASSERT(body->owner->error, whole->type.rank > 0);
    return add_input(body, whole, 1);
}

frit_value frit_body_carry(frit_body *body, frit_value initial) {
    FRIT_ASSERT(body->owner->error, body->carried == body->operands.count);
    body->carried++;
    return add_input(body, initial, 0);
}

static frit_value pass_once(frit_body *body, frit_value value) {
    frit_value input = frit_table_find_pointer(&body->captured, value);
    if (!input) input = frit_body_pass(body, value);
    frit_table_put_pointer(&body->captured, value, input);
    return input;
}

frit_value frit_body_capture(frit_body *body, frit_value value) {
    const frit_node *node = value->node;
    if (node->op == FRIT_OP_LITERAL || node->op == FRIT_OP_EXTENT)
        return frit_emit(body->graph, node->op, 0, NULL, &node->attributes);
    return pass_once(body, value);
}

frit_body frit_body_otherwise(const frit_body *first) {
    frit_body second = frit_body_new(first->owner);
    for (int i = 0; i < first->operands.count; i++) {
        frit_value operand = first->operands.items[i];
        frit_table_put_pointer(&second.captured, operand, frit_body_pass(&second, operand));
    }
    return second;
}

void frit_body_yield(frit_body *body, frit_value value) {
    frit_graph *graph = body->graph;
    frit_graph_add_output(graph, frit_format(graph->arena, "y%d", graph->outputs.count), value);
}

static frit_value zero_of(frit_graph *graph, frit_dtype dtype) {
    static const frit_element_room zeros;
    frit_attributes zero = {.dtype = dtype, .values = &zeros};
    return frit_emit(graph, FRIT_OP_LITERAL, 0, NULL, &zero);
}

void frit_body_fail(frit_body *body, const char *message, frit_types types) {
    frit_graph *graph = body->graph;
    frit_attributes check = {.message = frit_format(graph->arena, "%s", message)};
    frit_emit_node(graph, FRIT_OP_CHECK, 1, (frit_value[]){zero_of(graph, FRIT_BOOL)}, &check,
                   NULL);
    for (int i = 0; i < types.count; i++) {
        frit_type type = types.items[i];
        frit_value zero = zero_of(graph, type.dtype);
        frit_attributes spread = {.shape = {type.rank, type.shape}};
        frit_body_yield(body, frit_emit(graph, FRIT_OP_BROADCAST, 1, &zero, &spread));
    }
}

/* ---- Emitting ---- */

static void mark_used_inputs(const frit_graph *graph, bool *is_used) {
    frit_arena *scratch = frit_arena_child(graph->arena);
    frit_node_list order = frit_graph_order(graph, scratch);
    bool *is_read = FRIT_NEW(scratch, bool, graph->value_count);
    for (int at = 0; at < order.count; at++)
        for (int i = 0; i < order.items[at]->operand_count; i++)
            is_read[order.items[at]->operands[i]->id] = true;
    for (int i = 0; i < graph->outputs.count; i++)
        is_read[graph->outputs.items[i].value->id] = true;
    for (int i = 0; i < graph->inputs.count; i++)
        is_used[i] |= is_read[graph->inputs.items[i].value->id];
    frit_arena_free(scratch);
}

static void keep_inputs(frit_graph *graph, const bool *is_used) {
    int kept = 0;
    for (int i = 0; i < graph->inputs.count; i++)
        if (is_used[i]) graph->inputs.items[kept++] = graph->inputs.items[i];
    graph->inputs.count = kept;
}

/* `second` is NULL except for a branch, and then has the inputs of the first, and perhaps more. */
static const frit_node *emit(frit_primitive op, frit_value condition, frit_body *body,
                             frit_body *second, const frit_attributes *attributes) {
    frit_graph *owner = body->owner;
    for (int i = body->operands.count; second && i < second->operands.count; i++)
        frit_body_pass(body, second->operands.items[i]);
    if (!condition && !body->operands.count) frit_body_pass(body, zero_of(owner, FRIT_BOOL));
    bool *is_used = FRIT_NEW(owner->arena, bool, body->operands.count);
    for (int i = 0; i < body->carried; i++) is_used[i] = true;
    mark_used_inputs(body->graph, is_used);
    if (second) mark_used_inputs(second->graph, is_used);

    frit_value_list operands = {0};
    if (condition) FRIT_PUSH(owner->arena, &operands, condition);
    for (int i = 0; i < body->operands.count; i++) {
        is_used[i] |= !operands.count && i == body->operands.count - 1; /* a node needs one */
        if (is_used[i]) FRIT_PUSH(owner->arena, &operands, body->operands.items[i]);
    }
    keep_inputs(body->graph, is_used);
    if (second) keep_inputs(second->graph, is_used);
    body->graph->otherwise = second ? second->graph : NULL;
    return frit_emit_node(owner, op, operands.count, operands.items, attributes, body->graph);
}

const frit_node *frit_emit_branch(frit_value condition, frit_body *then, frit_body *otherwise) {
    return emit(FRIT_OP_BRANCH, condition, then, otherwise, NULL);
}

const frit_node *frit_emit_while(frit_value condition, frit_body *body) {
    return emit(FRIT_OP_WHILE, condition, body, NULL, NULL);
}

const frit_node *frit_emit_loop(frit_body *body, frit_expr length, bool descending) {
    frit_attributes attributes = {
        .length = length, .carried = body->carried, .descending = descending};
    return emit(FRIT_OP_LOOP, NULL, body, NULL, &attributes);
}

const frit_node *frit_emit_like(const frit_node *like, frit_value condition, frit_body *bodies) {
    if (like->op == FRIT_OP_BRANCH) return frit_emit_branch(condition, bodies, bodies + 1);
    if (like->op == FRIT_OP_WHILE) return frit_emit_while(condition, bodies);
    return frit_emit_loop(bodies, like->attributes.length, like->attributes.descending);
}
