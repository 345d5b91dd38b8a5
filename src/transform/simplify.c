/* One walk, operands first, that offers each node to the rules as it is built. */
#include "graph/control.h"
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

/* The region that a branch always takes, unless that has something to check or to keep to itself.
 */
static const frit_graph *always_taken(const frit_graph *into, const frit_node *node,
                                      const frit_value *operands) {
    frit_expr condition = node->op == FRIT_OP_BRANCH ? frit_known_condition(operands[0]) : NULL;
    if (!condition || !frit_expr_is_constant(condition)) return NULL;
    const frit_graph *taken =
        frit_expr_is(condition, true) ? node->region : node->region->otherwise;
    for (int i = 0; i < taken->requirements.count; i++)
        if (!frit_table_find_pointer(&into->required, taken->requirements.items[i].condition))
            return NULL;
    for (int r = 0; r < node->result_count; r++)
        if (!frit_type_equal(taken->outputs.items[r].value->type, node->results[r].type))
            return NULL;
    return taken->readings.count ? NULL : taken;
}

static frit_graph *simplify_region(frit_graph *region) {
    return frit_simplify(region);
}

static frit_node_rule simplify_node;

static bool simplify_inlined(frit_graph *into, const frit_node *node, const frit_value *operands,
                             frit_value *results, void *data) {
    into->origin = node->origin;
    return simplify_node(into, node, operands, results, data);
}

static bool simplify_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                          frit_value *results, void *data) {
    frit_simplifier *simplifier = data;
    simplifier->graph = into;
    if (always_passes(node, operands)) return true;
    const frit_graph *region = always_taken(into, node, operands);
    if (region) {
        frit_graph_inline(into, region, operands + 1, results, simplify_inlined, data);
        return true;
    }
    if (!node->region && !frit_node_is_ordered(node) && node->op != FRIT_OP_EXTERNAL) {
        results[0] = frit_simplifier_emit(simplifier, node->op, node->operand_count, operands,
                                          &node->attributes);
        return true;
    }
    region = frit_node_is_control(node) ? frit_regions_through(node->region, simplify_region)
                                        : node->region;
    const frit_node *copy =
        frit_emit_node(into, node->op, node->operand_count, operands, &node->attributes, region);
    note_faults(simplifier, copy);
    for (int i = 0; i < copy->result_count; i++) {
        results[i] = frit_graph_respell(into, &copy->results[i], frit_shape_of(&node->results[i]));
        note_faults(simplifier, results[i]->node);
    }
    return true;
}

frit_graph *frit_simplify(const frit_graph *graph) {
    frit_simplifier simplifier = {.scratch = frit_arena_child(graph->arena)};
    frit_graph *simple = frit_graph_rebuild(graph, simplify_node, &simplifier);
    frit_arena_free(simplifier.scratch);
    return frit_graph_rebuild(simple, NULL, NULL); /* without the nodes that rules replaced */
}
