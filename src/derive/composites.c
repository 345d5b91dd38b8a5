/* Finding the rule of a composite, and the rules of the plainest ones. */
#include <string.h>

#include "derive/engine.h"
#include "ops/composite.h"
#include "ops/named.h"
#include "ops/shapes.h"

static void same_value(const frit_composition *c) {
    frit_op_yield(c, c->inputs[0]);
}

frit_value frit_op_stop_gradient(frit_graph *graph, frit_value x) {
    return frit_op_composite(graph, "stop_gradient", same_value, 1, &x, (frit_attributes){0});
}

static frit_value unsplit(frit_primal *p, int operand, const frit_value *cotangents) {
    (void)operand;
    int count = p->node->result_count;
    frit_value *parts = FRIT_NEW(p->graph->arena, frit_value, count);
    for (int r = 0; r < count; r++)
        parts[r] = cotangents[r] ? cotangents[r] : frit_zeros_like(p->out[r]);
    return frit_op_concat(p->graph, count, parts, p->attributes->axis);
}

static const frit_derivative plain[] = {
    {"stop_gradient", .is_constant = true, .recognizes = frit_node_is_identity},
    {"split", .is_linear = true, .cotangent = unsplit},
};

static const frit_derivative_rows plain_rows = {FRIT_COUNT(plain), plain};

static const frit_derivative_rows *const topics[] = {
    &plain_rows,
    &frit_function_derivatives,
    &frit_layer_derivatives,
    &frit_window_derivatives,
    &frit_formula_derivatives,
};

/* ---- Telling the catalogue's composites from others of the same name ---- */

typedef struct trial {
    const frit_node *node;
    frit_graph *graph; /* a scratch one */
    bool is_same;
} trial;

/* Equal nodes are one node, so a copy of the catalogue's own adds nothing to the graph. */
static void build_both(void *data) {
    trial *t = data;
    const frit_node *node = t->node;
    frit_value *inputs = FRIT_NEW(t->graph->arena, frit_value, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        frit_attributes input = {.name = "x",
                                 .dtype = node->operands[i]->type.dtype,
                                 .shape = frit_shape_of(node->operands[i])};
        inputs[i] = frit_emit(t->graph, FRIT_OP_INPUT, 0, NULL, &input);
    }
    frit_attributes attributes = node->attributes;
    attributes.given &= ~FRIT_HAS(NAME);
    frit_build_named(t->graph, node->attributes.name, node->operand_count, inputs, &attributes);
    int built = t->graph->node_count;
    frit_emit_node(t->graph, node->op, node->operand_count, inputs, &node->attributes,
                   node->region);
    t->is_same = t->graph->node_count == built;
}

static bool is_catalogued(frit_graph *graph, const frit_node *node) {
    trial t = {node, frit_graph_create(frit_arena_child(graph->arena), graph->pool), false};
    bool is_built = frit_try(graph->error, build_both, &t);
    frit_arena_free(t.graph->arena);
    if (!is_built && graph->error->status == FRIT_ERROR_MEMORY) frit_raise_again(graph->error);
    frit_error_clear(graph->error);
    return t.is_same;
}

static const frit_derivative *find_rule(frit_graph *graph, const frit_node *node) {
    for (int topic = 0; topic < FRIT_COUNT(topics); topic++)
        for (int i = 0; i < topics[topic]->count; i++) {
            const frit_derivative *rule = &topics[topic]->items[i];
            if (strcmp(rule->name, node->attributes.name) == 0 &&
                (rule->recognizes ? rule->recognizes(node) : is_catalogued(graph, node)))
                return rule;
        }
    return NULL;
}

const frit_derivative *frit_composite_rule(frit_graph *graph, const frit_node *node) {
    static const frit_derivative none = {0};
    frit_table *known = &frit_derivation_of(graph)->rules;
    const frit_derivative *rule = frit_table_find_pointer(known, node);
    if (!rule) {
        rule = find_rule(graph, node);
        frit_table_put_pointer(known, node, rule ? rule : &none);
    }
    return rule == &none ? NULL : rule;
}
