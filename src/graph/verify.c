#include "graph/verify.h"

#include "graph/control.h"
#include "graph/readings.h"

typedef struct verification {
    const frit_graph *graph;
    frit_graph *scratch; /* takes what inference allocates and requires, and reports failures */
    const frit_node *node;
} verification;

/* What the builders guarantee can be broken only by a bug in frit. */
#define EXPECT(state, condition) FRIT_ASSERT((state)->scratch->error, condition)

static void verify_node(void *data) {
    const verification *state = data;
    const frit_node *node = state->node;
    EXPECT(state, node->graph == state->graph);
    frit_node_check_form(node);
    for (int i = 0; i < node->operand_count; i++)
        EXPECT(state, node->operands[i]->node->id < node->id);
    frit_types types = frit_infer_types(state->scratch, node);
    EXPECT(state, types.count == node->result_count);
    for (int i = 0; i < types.count; i++) {
        const frit_definition *result = &node->results[i];
        EXPECT(state, result->node == node && result->id < state->graph->value_count);
        EXPECT(state, frit_type_equal(result->type, types.items[i]));
    }
}

static void verify_apart(const frit_graph *graph, frit_graph *outer);

static void verify_nodes(const frit_graph *graph, frit_graph *scratch) {
    frit_node_list order = frit_graph_order(graph, scratch->arena);
    int effect_count = 0;
    for (int at = 0; at < order.count; at++) {
        const frit_node *node = order.items[at];
        verification state = {graph, scratch, node};
        scratch->origin = node->origin;
        if (!frit_try(scratch->error, verify_node, &state))
            frit_graph_fail(scratch, scratch->error->status, "%s: %s", frit_ops[node->op].name,
                            scratch->error->message);
        EXPECT(&state, (node->op == FRIT_OP_INPUT) == (at < graph->inputs.count));
        if (frit_node_is_ordered(node))
            EXPECT(&state, effect_count < graph->effects.count &&
                               graph->effects.items[effect_count++] == node);
        FRIT_EACH_REGION(region, node) {
            (frit_node_is_control(node) ? verify_apart : verify_nodes)(region, scratch);
        }
    }
    scratch->origin = NULL;
}

static void verify_requirements(const frit_graph *graph, const frit_graph *scratch) {
    for (int i = 0; i < scratch->requirements.count; i++) {
        frit_requirement needed = scratch->requirements.items[i];
        if (!frit_table_find_pointer(&graph->required, needed.condition))
            frit_graph_fail(scratch, FRIT_ERROR_INTERNAL,
                            "internal error: a requirement was lost: %s", needed.message);
    }
}

/* For a graph that has requirements of its own. */
static void verify_apart(const frit_graph *graph, frit_graph *outer) {
    frit_graph *scratch = frit_graph_create_region(outer);
    verify_nodes(graph, scratch);
    verify_requirements(graph, scratch);
}

static void verify_names(const frit_graph *scratch, const char *kind, int count,
                         const frit_port *ports) {
    frit_table seen = {.arena = scratch->arena};
    for (int i = 0; i < count; i++) {
        if (frit_table_find_name(&seen, ports[i].name))
            frit_graph_fail(scratch, FRIT_ERROR_ARGUMENT, "two %s are named \"%s\"", kind,
                            ports[i].name);
        frit_table_put_name(&seen, ports[i].name, &ports[i]);
    }
}

static void verify_symbols(const frit_graph *graph, const frit_graph *scratch) {
    frit_table extents = {.arena = scratch->arena};
    for (int i = 0; i < graph->inputs.count; i++) {
        frit_type type = graph->inputs.items[i].value->type;
        for (int axis = 0; axis < type.rank; axis++)
            frit_table_put_pointer(&extents, type.shape[axis], type.shape[axis]);
    }
    frit_expr_list symbols = frit_graph_symbols(graph, scratch->arena);
    for (int i = 0; i < symbols.count; i++)
        if (!frit_table_find_pointer(&extents, symbols.items[i]) &&
            !frit_symbol_is_read(graph, symbols.items[i]) &&
            !frit_symbol_is_allowance(graph, symbols.items[i]))
            frit_graph_fail(scratch, FRIT_ERROR_ARGUMENT,
                            "no input has the symbol \"%s\" as an extent, so its size is unknown",
                            symbols.items[i]->name);
}

static void verify_extents_are_known(const frit_graph *scratch, const bool *is_unread,
                                     frit_extents extents) {
    frit_expr_list symbols = {0};
    for (int i = 0; i < extents.count; i++)
        frit_expr_collect(scratch->arena, extents.items[i], FRIT_SCALAR_SYMBOL, &symbols);
    for (int i = 0; i < symbols.count; i++)
        if (is_unread[symbols.items[i]->tag])
            frit_graph_fail(scratch, FRIT_ERROR_ARGUMENT,
                            "the symbol \"%s\" is used before it is read", symbols.items[i]->name);
}

/* What a region reads is unread again after it. */
static void verify_readings(const frit_graph *graph, frit_graph *scratch, const bool *before) {
    bool *is_unread = FRIT_COPY(scratch->arena, bool, before, graph->pool->symbols.count);
    frit_node_list order = frit_graph_order(graph, scratch->arena);
    for (int at = 0; at < order.count; at++) {
        const frit_node *node = order.items[at];
        frit_attribute_set used = node->attributes.given;
        scratch->origin = node->origin;
        if (node->op == FRIT_OP_READ_EXTENT) used = FRIT_HAS(BOUND);
        FRIT_EACH_ATTRIBUTE(id, used) {
            verify_extents_are_known(scratch, is_unread,
                                     frit_attribute_extents(&node->attributes, id));
        }
        FRIT_EACH_REGION(region, node) verify_readings(region, scratch, is_unread);
        if (node->op != FRIT_OP_READ_EXTENT) continue;
        if (!is_unread[node->attributes.value->tag])
            frit_graph_fail(scratch, FRIT_ERROR_ARGUMENT, "the symbol \"%s\" is read twice",
                            node->attributes.value->name);
        is_unread[node->attributes.value->tag] = false;
    }
    for (int i = 0; i < graph->requirements.count; i++)
        verify_extents_are_known(scratch, is_unread,
                                 (frit_extents){1, &graph->requirements.items[i].condition});
}

static const bool *read_symbols(const frit_graph *graph, frit_arena *arena) {
    frit_expr_list symbols = graph->pool->symbols;
    bool *is_read = FRIT_NEW(arena, bool, symbols.count);
    for (int tag = 0; tag < symbols.count; tag++)
        is_read[tag] = frit_symbol_is_read(graph, symbols.items[tag]);
    return is_read;
}

void frit_graph_verify(const frit_graph *graph) {
    frit_graph *scratch = frit_graph_create(frit_arena_child(graph->arena), graph->pool);
    scratch->weights = graph->weights;
    verify_apart(graph, scratch);
    verify_names(scratch, "inputs", graph->inputs.count, graph->inputs.items);
    verify_names(scratch, "outputs", graph->outputs.count, graph->outputs.items);
    verify_symbols(graph, scratch);
    if (graph->readings.count || graph->inner_readings.count)
        verify_readings(graph, scratch, read_symbols(graph, scratch->arena));
    frit_arena_free(scratch->arena);
}
