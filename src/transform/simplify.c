/* One walk, operands first, that offers each node to the rules as it is built. */
#include "graph/rebuild.h"
#include "transform/rules.h"
#include "transform/transform.h"

/* The nodes that could fault on the way to a value, one bit each. Those past the first 63 share
 * the last bit, which therefore proves nothing. */
typedef uint64_t fault_set;
enum { SHARED_BIT = 63 };

struct frit_simplifier {
    frit_graph *graph;
    frit_arena *scratch;
    FRIT_LIST(fault_set) faults; /* by node */
    int next_bit;
};

static frit_rule *const family_rules[FRIT_FAMILY_COUNT] = {
    [FRIT_FAMILY_POINTWISE] = frit_simplify_pointwise,
    [FRIT_FAMILY_REDUCE] = frit_reduce_before_grouping,
    [FRIT_FAMILY_CONTRACT] = frit_simplify_product,
    [FRIT_FAMILY_VIEW] = frit_simplify_view,
    [FRIT_FAMILY_JOIN] = frit_simplify_join,
};

static fault_set faults_of(const frit_simplifier *simplifier, frit_value value) {
    return simplifier->faults.items[value->node->id];
}

/* Every node passes through here as it is made, so a new one is always the next. */
static void note_faults(frit_simplifier *simplifier, const frit_node *node) {
    if (node->id < simplifier->faults.count) return;
    FRIT_ASSERT(simplifier->graph->error, node->id == simplifier->faults.count);
    fault_set faults = 0;
    for (int i = 0; i < node->operand_count; i++)
        faults |= faults_of(simplifier, node->operands[i]);
    if (frit_op_takes_indices(node->op) || node->op == FRIT_OP_EXTERNAL || node->region) {
        faults |= (fault_set)1 << simplifier->next_bit;
        simplifier->next_bit += simplifier->next_bit < SHARED_BIT;
    }
    FRIT_PUSH(simplifier->scratch, &simplifier->faults, faults);
}

bool frit_simplifier_may_drop(const frit_simplifier *simplifier, frit_value dropped,
                              frit_value kept) {
    fault_set at_stake = faults_of(simplifier, dropped);
    return !(at_stake & ~faults_of(simplifier, kept)) && !(at_stake >> SHARED_BIT);
}

frit_value frit_simplifier_try(frit_simplifier *simplifier, const frit_node *node,
                               frit_rule *const *rules) {
    frit_value simpler = NULL;
    for (; *rules && !simpler; rules++) simpler = (*rules)(simplifier, node);
    return simpler;
}

frit_value frit_simplifier_emit(frit_simplifier *simplifier, frit_primitive op, int operand_count,
                                const frit_value *operands, const frit_attributes *attributes) {
    frit_value value = frit_emit(simplifier->graph, op, operand_count, operands, attributes);
    note_faults(simplifier, value->node);
    frit_rule *const rules[] = {frit_fold_literals, family_rules[frit_ops[op].family], NULL};
    frit_value simpler = frit_simplifier_try(simplifier, value->node, rules);
    if (!simpler) return value;
    note_faults(simplifier, simpler->node);
    FRIT_ASSERT(simplifier->graph->error, frit_type_equal(simpler->type, value->type));
    return simpler;
}

/* check(true)  ->  nothing */
static bool always_passes(const frit_node *node, const frit_value *operands) {
    frit_number condition;
    return node->op == FRIT_OP_CHECK && frit_value_is_uniform(operands[0], &condition) &&
           condition.integer;
}

static bool simplify_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                          frit_value *results, void *data) {
    frit_simplifier *simplifier = data;
    simplifier->graph = into;
    if (always_passes(node, operands)) return true;
    if (!node->region && !frit_node_is_ordered(node) && node->op != FRIT_OP_EXTERNAL) {
        results[0] = frit_simplifier_emit(simplifier, node->op, node->operand_count, operands,
                                          &node->attributes);
        return true;
    }
    const frit_node *copy = frit_emit_node(into, node->op, node->operand_count, operands,
                                           &node->attributes, node->region);
    note_faults(simplifier, copy);
    for (int i = 0; i < copy->result_count; i++) results[i] = &copy->results[i];
    return true;
}

frit_graph *frit_simplify(const frit_graph *graph) {
    frit_simplifier simplifier = {.scratch = frit_arena_child(graph->arena)};
    frit_graph *simple = frit_graph_rebuild(graph, simplify_node, &simplifier);
    frit_arena_free(simplifier.scratch);
    return frit_graph_rebuild(simple, NULL, NULL); /* without the nodes that rules replaced */
}
