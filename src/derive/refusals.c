/* What cannot be differentiated, and how that is said. */
#include "derive/engine.h"

const char *frit_node_text(frit_arena *arena, const frit_node *node) {
    frit_text text = {.arena = arena};
    bool is_named = node->op == FRIT_OP_COMPOSITE || node->op == FRIT_OP_EXTERNAL;
    frit_text_name(&text, is_named ? node->attributes.name : frit_ops[node->op].name);
    if (node->origin) frit_text_print(&text, " at %s", node->origin);
    return text.bytes;
}

void frit_refuse_node(const frit_scope *scope, const frit_node *node, const char *problem) {
    const char *culprit = frit_node_text(scope->scratch, node);
    if (scope->owner)
        culprit = frit_format(scope->scratch, "%s, in %s", culprit,
                              frit_node_text(scope->scratch, scope->owner));
    frit_raise(scope->graph->error, FRIT_ERROR_ARGUMENT, "cannot differentiate %s: %s", culprit,
               problem);
}

void frit_check_step(const frit_scope *scope, const frit_derived_step *step) {
    const frit_node *node = step->node;
    if (node->op == FRIT_OP_PUT_GRAD) return;
    const frit_derivative *rule = frit_rule_of(scope->graph, node);
    frit_value fixed = NULL;
    for (int r = 0; r < step->out_count; r++)
        if (step->out[r] && !frit_can_vary(step->out[r])) fixed = step->out[r];
    if (scope->linearized && (fixed || (rule && rule->is_constant))) frit_refuse_nonlinear(scope);
    if (!rule && !node->region)
        frit_refuse_node(scope, node, "it has no rule; write one, or use `stop_gradient`");
    if (fixed)
        frit_refuse_node(scope, node,
                         frit_format(scope->scratch,
                                     "no derivative passes through %s; write a rule, or use "
                                     "`stop_gradient`",
                                     frit_type_text(scope->scratch, fixed->type)));
}

void frit_refuse_nonlinear(const frit_scope *scope) {
    frit_refuse_node(&(frit_scope){.graph = scope->graph, .scratch = scope->scratch},
                     scope->linearized,
                     "forward mode needs a rule that is linear in the cotangents");
}

static void refuse_weights_within(const frit_scope *scope, const frit_node *node,
                                  const frit_table *names) {
    FRIT_EACH_REGION(region, node) {
        if (!region->has_weights) continue;
        frit_node_list order = frit_graph_order(region, scope->scratch);
        for (int at = 0; at < order.count; at++) {
            const frit_node *inner = order.items[at];
            refuse_weights_within(scope, inner, names);
            if (inner->op == FRIT_OP_WEIGHT && frit_table_find_name(names, inner->attributes.name))
                frit_refuse_node(scope, node,
                                 "its region reads a weight that varies; make that an operand");
        }
    }
}

/* Text can have a region read a weight by its name, which no path would see. */
void frit_check_weights(const frit_scope *scope, const frit_path *all, frit_values inputs) {
    frit_table names = {.arena = scope->scratch};
    for (int i = 0; i < inputs.count; i++)
        if (inputs.items[i] && inputs.items[i]->node->op == FRIT_OP_WEIGHT)
            frit_table_put_name(&names, inputs.items[i]->node->attributes.name, inputs.items[i]);
    for (int at = 0; at < all->steps.count && names.count; at++)
        refuse_weights_within(scope, all->steps.items[at].node, &names);
}
