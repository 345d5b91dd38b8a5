#include "transform/facts.h"

#include "graph/bounds.h"
#include "graph/weights.h"

bool frit_has_node(const frit_graph *graph, bool (*test)(const frit_node *node)) {
    frit_arena *scratch = frit_arena_child(graph->arena);
    frit_node_list nodes = frit_graph_all_nodes(graph, scratch);
    bool found = false;
    for (int i = 0; i < nodes.count && !found; i++) found = test(nodes.items[i]);
    frit_arena_free(scratch);
    return found;
}

frit_usage *frit_find_uses(const frit_graph *graph, frit_arena *arena) {
    frit_usage *uses = FRIT_NEW(arena, frit_usage, graph->value_count);
    frit_node_list order = frit_graph_order(graph, arena);
    for (int at = 0; at < order.count; at++)
        for (int i = 0; i < order.items[at]->operand_count; i++) {
            frit_usage *use = &uses[order.items[at]->operands[i]->id];
            *use = (frit_usage){use->count + 1, order.items[at]};
        }
    for (int i = 0; i < graph->outputs.count; i++) uses[graph->outputs.items[i].value->id].count++;
    return uses;
}

bool frit_can_move(frit_table *intervals, const frit_node *node) {
    if (node->region || frit_node_is_ordered(node) || node->op == FRIT_OP_EXTERNAL) return false;
    return !frit_op_takes_indices(node->op) || frit_indices_are_valid(intervals, node);
}

bool *frit_find_frozen(const frit_graph *graph, frit_arena *arena) {
    frit_node_list order = frit_graph_order(graph, arena);
    frit_table intervals = {.arena = arena};
    bool *is_frozen = FRIT_NEW(arena, bool, graph->node_count);
    for (int at = 0; at < order.count; at++) {
        const frit_node *node = order.items[at];
        bool *own = &is_frozen[node->id];
        *own = node->op != FRIT_OP_INPUT && !frit_attributes_have_symbols(&node->attributes) &&
               (node->op != FRIT_OP_WEIGHT ||
                frit_weight_is_frozen(graph->weights, node->attributes.name));
        for (int i = 0; i < node->operand_count; i++)
            *own &= is_frozen[node->operands[i]->node->id];
        *own = *own && frit_can_move(&intervals, node);
    }
    return is_frozen;
}
