#include "graph/graph.h"

#include <stdarg.h>
#include <string.h>

#include "graph/control.h"
#include "graph/externals.h"

frit_graph *frit_graph_create(frit_arena *arena, frit_pool *pool) {
    frit_graph *graph = FRIT_NEW(arena, frit_graph, 1);
    *graph = (frit_graph){.arena = arena,
                          .error = frit_arena_error(arena),
                          .pool = pool,
                          .externals = FRIT_NEW(arena, frit_externals, 1),
                          .interned = {.arena = arena},
                          .required = {.arena = arena},
                          .last_writes = {.arena = arena}};
    graph->externals->by_name.arena = arena;
    return graph;
}

frit_graph *frit_graph_create_region(const frit_graph *owner) {
    frit_graph *region = frit_graph_create(owner->arena, owner->pool);
    region->weights = owner->weights;
    region->externals = owner->externals;
    region->origin = owner->origin;
    return region;
}

void frit_graph_add_output(frit_graph *graph, const char *name, frit_value value) {
    if (!name) frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "an output needs a name");
    if (!value || value->node->graph != graph)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "output \"%s\" is not a value of this graph",
                        name);
    frit_port port = {frit_format(graph->arena, "%s", name), value};
    FRIT_PUSH(graph->arena, &graph->outputs, port);
}

void frit_graph_add_effect(frit_graph *graph, const frit_node *node) {
    FRIT_PUSH(graph->arena, &graph->effects, node);
    if (node->op == FRIT_OP_WRITE)
        frit_table_put_pointer(&graph->last_writes, node->operands[1], node);
}

void frit_graph_keep_effects(frit_graph *graph, int count) {
    graph->effects.count = 0;
    frit_table_clear(&graph->last_writes);
    for (int i = 0; i < count; i++) frit_graph_add_effect(graph, graph->effects.items[i]);
}

const frit_node *frit_last_write(frit_value input) {
    return frit_table_find_pointer(&input->node->graph->last_writes, input);
}

frit_value_list frit_written_weights(const frit_graph *graph, frit_arena *arena) {
    frit_value_list weights = {0};
    for (int i = 0; i < graph->effects.count; i++) {
        const frit_node *node = graph->effects.items[i];
        if (node->op == FRIT_OP_WRITE && node->operands[1]->node->op == FRIT_OP_WEIGHT &&
            frit_last_write(node->operands[1]) == node)
            FRIT_PUSH(arena, &weights, node->operands[1]);
    }
    return weights;
}

/* ---- Failures and requirements ---- */

static const char *locate(const frit_graph *graph, const char *format, va_list arguments) {
    frit_text message = {.arena = graph->arena};
    if (graph->origin) frit_text_print(&message, "%s: ", graph->origin);
    frit_text_print_list(&message, format, arguments);
    return message.bytes;
}

void frit_graph_fail(const frit_graph *graph, frit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = locate(graph, format, arguments);
    va_end(arguments);
    frit_raise(graph->error, status, "%s", message);
}

const char *frit_after_origin(const char *origin, const char *message) {
    size_t length = origin ? strlen(origin) : 0;
    bool has_origin =
        origin && strncmp(message, origin, length) == 0 && strncmp(message + length, ": ", 2) == 0;
    return has_origin ? message + length + 2 : message;
}

static bool is_settled(const frit_graph *graph, frit_expr condition) {
    return frit_expr_is(condition, true) || frit_table_find_pointer(&graph->required, condition);
}

void frit_graph_keep_requirement(frit_graph *graph, frit_requirement requirement) {
    frit_expr condition = requirement.condition;
    FRIT_ASSERT(graph->error, condition->dtype == FRIT_BOOL && condition->pool == graph->pool);
    if (is_settled(graph, condition)) return;
    if (frit_expr_is(condition, false))
        frit_raise(graph->error, FRIT_ERROR_ARGUMENT, "%s", requirement.message);
    FRIT_PUSH(graph->arena, &graph->requirements, requirement);
    frit_table_put_pointer(&graph->required, condition, condition);
}

void frit_graph_require(frit_graph *graph, frit_expr condition, const char *format, ...) {
    if (is_settled(graph, condition)) return;
    va_list arguments;
    va_start(arguments, format);
    const char *message = locate(graph, format, arguments);
    va_end(arguments);
    frit_graph_keep_requirement(graph, (frit_requirement){condition, message});
}

/* ---- What is live ---- */

typedef struct visit {
    const frit_node *node;
    int next_operand;
} visit;

typedef struct walk {
    bool *seen;   /* by node */
    visit *stack; /* has room for every node */
    frit_node_list order;
} walk;

static void walk_from(walk *state, const frit_node *root) {
    if (state->seen[root->id]) return;
    state->seen[root->id] = true;
    state->stack[0] = (visit){root, 0};
    for (int top = 0; top >= 0;) {
        visit *current = &state->stack[top];
        if (current->next_operand == current->node->operand_count) {
            state->order.items[state->order.count++] = current->node;
            top--;
            continue;
        }
        const frit_node *operand = current->node->operands[current->next_operand++]->node;
        if (!state->seen[operand->id]) state->stack[++top] = (visit){operand, 0};
        state->seen[operand->id] = true;
    }
}

frit_node_list frit_graph_order(const frit_graph *graph, frit_arena *arena) {
    int count = graph->node_count;
    frit_node_list order = {FRIT_NEW(arena, const frit_node *, count), 0, count};
    frit_arena *scratch = frit_arena_child(arena);
    walk state = {FRIT_NEW(scratch, bool, count), FRIT_NEW(scratch, visit, count), order};
    for (int i = 0; i < graph->inputs.count; i++)
        walk_from(&state, graph->inputs.items[i].value->node);
    for (int i = 0; i < graph->effects.count; i++) walk_from(&state, graph->effects.items[i]);
    for (int i = 0; i < graph->outputs.count; i++)
        walk_from(&state, graph->outputs.items[i].value->node);
    frit_arena_free(scratch);
    return state.order;
}

frit_node_list frit_graph_all_nodes(const frit_graph *graph, frit_arena *arena) {
    frit_node_list nodes = frit_graph_order(graph, arena);
    frit_table seen = {.arena = arena};
    for (int i = 0; i < nodes.count; i++) {
        FRIT_EACH_REGION(region, nodes.items[i]) {
            if (frit_table_find_pointer(&seen, region)) continue;
            frit_table_put_pointer(&seen, region, region);
            frit_node_list inner = frit_graph_order(region, arena);
            for (int j = 0; j < inner.count; j++) FRIT_PUSH(arena, &nodes, inner.items[j]);
        }
    }
    return nodes;
}

/* A rewrite rule that changes nothing, and so neither allocates in the pool nor walks twice. */
static frit_expr mark_symbols(frit_rewriter *marker, frit_expr a) {
    bool *used = marker->data;
    if (a->op == FRIT_SCALAR_SYMBOL) used[a->tag] = true;
    for (int i = 0; i < a->count; i++) frit_rewrite(marker, a->operands[i]);
    return a;
}

/* Types are made of attributes and of other types, so attributes are all there is to search. */
static void mark_graph(const frit_graph *graph, frit_arena *scratch, frit_rewriter *marker) {
    frit_node_list order = frit_graph_order(graph, scratch);
    for (int at = 0; at < order.count; at++) {
        const frit_node *node = order.items[at];
        FRIT_EACH_ATTRIBUTE(id, node->attributes.given) {
            frit_extents extents = frit_attribute_extents(&node->attributes, id);
            for (int i = 0; i < extents.count; i++) frit_rewrite(marker, extents.items[i]);
        }
        FRIT_EACH_REGION(region, node) mark_graph(region, scratch, marker);
    }
    for (int i = 0; i < graph->requirements.count; i++)
        frit_rewrite(marker, graph->requirements.items[i].condition);
}

frit_expr_list frit_graph_symbols(const frit_graph *graph, frit_arena *arena) {
    frit_expr_list all = graph->pool->symbols;
    frit_arena *scratch = frit_arena_child(arena);
    bool *used = FRIT_NEW(scratch, bool, all.count);
    frit_rewriter marker = frit_rewriter_new(scratch, mark_symbols, used);
    mark_graph(graph, scratch, &marker);
    frit_expr_list symbols = {0};
    for (int tag = 0; tag < all.count; tag++)
        if (used[tag]) FRIT_PUSH(arena, &symbols, all.items[tag]);
    frit_arena_free(scratch);
    return symbols;
}
