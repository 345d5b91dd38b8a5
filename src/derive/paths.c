/* Finding the steps that vary with some inputs and matter to some outputs, before anything is
 * built. */
#include "derive/engine.h"

static bool has(const frit_table *set, const void *member) {
    return member && frit_table_find_pointer(set, member);
}

static void include(frit_table *set, const void *member) {
    if (member) frit_table_put_pointer(set, member, member);
}

static frit_path narrowed(const frit_scope *scope, frit_path path, frit_values inputs,
                          frit_values outputs);

const bool *frit_region_reaches(frit_graph *graph, const frit_node *node,
                                const frit_graph *region) {
    frit_table *known = &frit_derivation_of(graph)->reaches;
    bool *reaches = frit_table_find_pointer(known, region);
    if (reaches) return reaches;
    int count = region->inputs.count;
    frit_scope inner = {.graph = graph,
                        .scratch = frit_arena_child(graph->arena),
                        .owner = node,
                        .puts = region->puts};
    frit_value *inputs = FRIT_NEW(inner.scratch, frit_value, count);
    for (int i = 0; i < count; i++) inputs[i] = region->inputs.items[i].value;
    reaches = FRIT_NEW(graph->arena, bool, (size_t)count *(size_t)region->outputs.count);
    for (int r = 0; r < region->outputs.count; r++) {
        frit_values output = {1, &region->outputs.items[r].value};
        frit_path path = narrowed(&inner, frit_steps_before(&inner, output),
                                  (frit_values){count, inputs}, output);
        for (int i = 0; i < count; i++)
            reaches[(size_t)r * count + i] = has(&path.values, inputs[i]);
    }
    frit_arena_free(inner.scratch);
    frit_table_put_pointer(known, region, reaches);
    return reaches;
}

/* An integer is constant almost everywhere, unless it holds the bits of a float that varies. Those
 * are followed, as are the floats that are only stored, so that their use can be refused. */
static bool primitive_follows(const frit_node *node, frit_value result, int operand) {
    if (frit_op_takes_indices(node->op) && operand == 1) return false;
    if (node->op == FRIT_OP_LDEXP && operand == 1) return false;
    if (frit_can_vary(result) || frit_dtype_is_real(result->type.dtype)) return true;
    if (result->type.dtype == FRIT_BOOL || node->op == FRIT_OP_ARGSORT) return false;
    return node->op == FRIT_OP_BITCAST || !frit_can_vary(node->operands[operand]);
}

/* In what should be linear every use counts, so that a step that is flat can be refused. */
static bool follows(const frit_scope *scope, const frit_derived_step *step, int r, int i) {
    const frit_node *node = step->node;
    if (scope->linearized || node->op == FRIT_OP_PUT_GRAD) return true;
    const frit_derivative *rule = frit_rule_of(scope->graph, node);
    if (rule && rule->is_constant) return false;
    if (!node->region) return primitive_follows(node, step->out[r], i);
    if (rule) return frit_can_vary(step->out[r]) && frit_can_vary(step->in[i]);
    const bool *reaches = frit_node_is_control(node)
                              ? frit_control_reaches(scope->graph, node)
                              : frit_region_reaches(scope->graph, node, node->region);
    return reaches[(size_t)r * step->in_count + i];
}

static void mark_varying(const frit_scope *scope, frit_derived_step *step, frit_table *varying) {
    for (int i = 0; i < step->in_count; i++)
        if (!has(varying, step->in[i])) step->in[i] = NULL;
    for (int r = 0; r < step->out_count; r++) {
        bool varies = false;
        for (int i = 0; i < step->in_count && step->out[r] && !varies; i++)
            varies = step->in[i] && follows(scope, step, r, i);
        if (varies) include(varying, step->out[r]);
        if (!varies) step->out[r] = NULL;
    }
}

/* Returns whether the step is on the path. */
static bool mark_mattering(const frit_scope *scope, frit_derived_step *step,
                           frit_table *mattering) {
    bool is_kept = false;
    for (int r = 0; r < step->out_count; r++)
        if (!has(mattering, step->out[r])) step->out[r] = NULL;
    for (int i = 0; i < step->in_count; i++) {
        bool matters = false;
        for (int r = 0; r < step->out_count && step->in[i] && !matters; r++)
            matters = step->out[r] && follows(scope, step, r, i);
        if (matters) include(mattering, step->in[i]);
        if (!matters) step->in[i] = NULL;
        is_kept |= matters;
    }
    return is_kept;
}

/* Of all the steps before the outputs, those that lead there from the inputs. */
static frit_path narrowed(const frit_scope *scope, frit_path path, frit_values inputs,
                          frit_values outputs) {
    frit_derived_step *steps = path.steps.items;
    frit_table varying = {.arena = scope->scratch};
    for (int i = 0; i < inputs.count; i++) include(&varying, inputs.items[i]);
    for (int at = 0; at < path.steps.count; at++) mark_varying(scope, &steps[at], &varying);

    for (int i = 0; i < outputs.count; i++)
        if (has(&varying, outputs.items[i])) include(&path.values, outputs.items[i]);
    int count = path.steps.count;
    bool *is_kept = FRIT_NEW(scope->scratch, bool, count);
    for (int at = count; at > 0; at--)
        is_kept[at - 1] = mark_mattering(scope, &steps[at - 1], &path.values);
    path.steps.count = 0;
    for (int at = 0; at < count; at++)
        if (is_kept[at]) steps[path.steps.count++] = steps[at];
    return path;
}

frit_path frit_path_between(const frit_scope *scope, frit_values inputs, frit_values outputs) {
    frit_path path = frit_steps_before(scope, outputs);
    frit_check_weights(scope, &path, inputs);
    path = narrowed(scope, path, inputs, outputs);
    for (int at = 0; at < path.steps.count; at++) frit_check_step(scope, &path.steps.items[at]);
    return path;
}
