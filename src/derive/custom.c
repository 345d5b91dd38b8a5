/* The rules that users write: with `get_grad` and `put_grad`, and for external ops. */
#include <stdlib.h>

#include "derive/engine.h"
#include "graph/externals.h"
#include "graph/rebuild.h"
#include "ops/checks.h"

/* ---- Rules in the graph ---- */

/* The `get_grad`s that a put uses, in the order that a walk finds them, and all that lies between.
 */
typedef struct body {
    frit_node_list gets, nodes;
} body;

static body body_of(frit_arena *arena, const frit_node *put) {
    body found = {0};
    frit_table seen = {.arena = arena};
    frit_node_list pending = {0};
    for (FRIT_PUSH(arena, &pending, put->operands[1]->node); pending.count;) {
        const frit_node *node = pending.items[--pending.count];
        if (!node->awaits_cotangent || frit_table_find_pointer(&seen, node)) continue;
        frit_table_put_pointer(&seen, node, node);
        frit_node_list *list = node->op == FRIT_OP_GET_GRAD ? &found.gets : &found.nodes;
        FRIT_PUSH(arena, list, node);
        for (int i = 0; i < node->operand_count && list == &found.nodes; i++)
            FRIT_PUSH(arena, &pending, node->operands[i]->node);
    }
    return found;
}

frit_node_list frit_rule_gets(frit_arena *arena, const frit_node *put) {
    return body_of(arena, put).gets;
}

static int compare_ids(const void *a, const void *b) {
    return (*(const frit_node *const *)a)->id - (*(const frit_node *const *)b)->id;
}

frit_value frit_rule_apply(const frit_scope *scope, const frit_node *put,
                           const frit_value *cotangents) {
    body rule = body_of(scope->scratch, put);
    frit_table filled = {.arena = scope->scratch};
    for (int i = 0; i < rule.gets.count; i++) {
        const frit_node *get = rule.gets.items[i];
        frit_value g = cotangents[i];
        if (!g) g = frit_zeros_like(frit_image(scope, get->operands[0]));
        frit_table_put_pointer(&filled, get->results, g);
    }
    if (rule.nodes.count)
        qsort(rule.nodes.items, (size_t)rule.nodes.count, sizeof(const frit_node *), compare_ids);
    for (int at = 0; at < rule.nodes.count; at++) {
        const frit_node *node = rule.nodes.items[at];
        frit_value *operands = FRIT_NEW(scope->scratch, frit_value, node->operand_count);
        for (int i = 0; i < node->operand_count; i++) {
            frit_value x = node->operands[i];
            operands[i] = x->node->awaits_cotangent ? frit_table_find_pointer(&filled, x)
                                                    : frit_image(scope, x);
        }
        const frit_node *copy = frit_emit_node(scope->graph, node->op, node->operand_count,
                                               operands, &node->attributes, node->region);
        for (int r = 0; r < node->result_count; r++)
            frit_table_put_pointer(&filled, &node->results[r], &copy->results[r]);
    }
    return frit_table_find_pointer(&filled, put->operands[1]);
}

/* A gradient is built on the composite's results, and so carries their rules into derivatives of a
 * higher order. The rule of a value inside would be lost. */
void frit_rules_check_region(const frit_scope *scope) {
    for (int at = 0; at < scope->puts.count; at++) {
        frit_node_list gets = frit_rule_gets(scope->scratch, scope->puts.items[at]);
        for (int i = 0; i < gets.count; i++)
            if (!frit_image(scope, gets.items[i]->operands[0]))
                frit_refuse_node(scope, gets.items[i],
                                 "the operand must be an output of the region; make that part a "
                                 "composite of its own");
    }
}

/* ---- External ops ---- */

enum { MOST_NESTED_RULES = 16 };

/* The host builds through the public functions, which record a failure instead of raising it. */
static frit_value ask_host(frit_primal *p, int operand, const frit_value *cotangents) {
    frit_graph *graph = p->graph;
    const frit_external *external = frit_external_find(graph, p->attributes->name);
    int count = p->node->result_count;
    frit_value all[FRIT_MAX_HOST_TENSORS] = {0};
    for (int r = 0; r < count; r++)
        if (frit_can_vary(p->out[r]))
            all[r] = cotangents[r] ? cotangents[r] : frit_zeros_like(p->out[r]);
    int *depth = &frit_derivation_of(graph)->host_depth;
    if (*depth == MOST_NESTED_RULES)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "gradient rules nest more than %d deep; one may be asking for the very "
                        "derivative that it is to give",
                        MOST_NESTED_RULES);
    const char *origin = graph->origin;
    ++*depth;
    frit_value g =
        external->gradient(graph, operand, p->count, p->in, count, p->out, all, external->data);
    --*depth;
    if (graph->broken)
        frit_raise_within(
            graph->error, "%s",
            *depth ? ""
                   : frit_format(graph->arena, "in the gradient rule of %s: ", external->name));
    graph->origin = origin;
    if (!g || g->node->graph != graph)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "%s: its gradient rule gave no value of this graph for operand %d",
                        external->name, operand);
    const char *role = frit_format(graph->arena, "the gradient of operand %d", operand);
    return frit_op_conform(graph, external->name, role, g, p->in[operand]->type);
}

const frit_derivative *frit_external_rule(const frit_node *node) {
    static const frit_derivative by_host = {.cotangent = ask_host};
    const frit_external *external = frit_external_find(node->graph, node->attributes.name);
    return external && external->gradient ? &by_host : NULL;
}
