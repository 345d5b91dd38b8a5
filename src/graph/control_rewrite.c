/* Building a branch or a loop again, for passes. */
#include "graph/control.h"

const frit_graph *frit_regions_rebuild(const frit_graph *region, frit_node_rule *rule, void *data) {
    if (!region) return NULL;
    frit_graph *first = frit_graph_rebuild(region, rule, data);
    first->otherwise = frit_regions_rebuild(region->otherwise, rule, data);
    return first;
}

/* A pass may return the graph that it is given, so it is given a copy. */
const frit_graph *frit_regions_through(const frit_graph *region, frit_pass *pass) {
    if (!region) return NULL;
    frit_graph *first = pass(frit_graph_rebuild(region, NULL, NULL));
    first->otherwise = frit_regions_through(region->otherwise, pass);
    return first;
}

static bool pass_regions(frit_graph *into, const frit_node *node, const frit_value *operands,
                         frit_value *results, void *data) {
    frit_pass *const *pass = data;
    if (!node->region) return false;
    frit_emit_with_region(into, node, operands, frit_regions_through(node->region, *pass), results);
    return true;
}

frit_graph *frit_graph_with_regions(frit_graph *graph, frit_pass *pass) {
    return graph->nesting ? frit_graph_rebuild(graph, pass_regions, (void *)&pass) : graph;
}

frit_graph frit_graph_part(const frit_graph *graph, frit_arena *arena, int count,
                           const frit_value *outputs) {
    frit_graph part = *graph;
    part.outputs = (frit_port_list){0};
    for (int i = 0; i < count; i++) FRIT_PUSH(arena, &part.outputs, (frit_port){"", outputs[i]});
    return part;
}

/* ---- With other operands and results ---- */

typedef struct filling {
    frit_body *body;
    const frit_control_rewrite *how;
} filling;

static bool fill_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                      frit_value *results, void *data) {
    const filling *job = data;
    into->origin = node->origin;
    return job->how->rule && job->how->rule(job->body, node, operands, results, job->how->data);
}

static bool is_kept(const frit_control_rewrite *how, int result) {
    return result < 0 || !how->kept || how->kept[result];
}

static frit_value *enter(frit_body *body, const frit_node *node, const frit_value *operands,
                         const frit_control_rewrite *how) {
    int count = node->region->inputs.count, first = frit_first_passed(node);
    frit_value *inputs = FRIT_NEW(body->owner->arena, frit_value, count);
    for (int i = 0; i < frit_carried_count(node); i++)
        if (is_kept(how, i)) inputs[i] = frit_body_carry(body, operands[first + i]);
    for (int i = 0; i < count; i++) {
        if (frit_input_is_sliced(node, i)) inputs[i] = frit_body_slice(body, operands[first + i]);
        if (!inputs[i] && how->stand_in)
            inputs[i] = how->stand_in(body, node->operands[first + i], how->data);
        if (!inputs[i]) inputs[i] = frit_body_capture(body, operands[first + i]);
    }
    return inputs;
}

static void fill(frit_body *body, const frit_node *node, const frit_graph *region,
                 const frit_value *operands, const frit_control_rewrite *how) {
    frit_arena *arena = body->owner->arena;
    frit_value_list outputs = {0};
    for (int i = 0; i < region->outputs.count; i++)
        if (is_kept(how, i - frit_first_yielded(node)))
            FRIT_PUSH(arena, &outputs, region->outputs.items[i].value);
    frit_graph part = frit_graph_part(region, arena, outputs.count, outputs.items);
    frit_graph_inline(body->graph, &part, enter(body, node, operands, how), outputs.items,
                      fill_node, &(filling){body, how});
    for (int i = 0; i < outputs.count; i++) frit_body_yield(body, outputs.items[i]);
}

void frit_control_emit_again(frit_graph *into, const frit_node *node, const frit_value *operands,
                             frit_value *results, frit_control_rewrite how) {
    frit_body bodies[2];
    bodies[0] = frit_body_new(into);
    fill(&bodies[0], node, node->region, operands, &how);
    if (node->region->otherwise) {
        bodies[1] = frit_body_otherwise(&bodies[0]);
        fill(&bodies[1], node, node->region->otherwise, operands, &how);
    }
    frit_value next = frit_emit_like(node, operands[0], bodies)->results;
    for (int r = 0; r < node->result_count; r++) {
        if (is_kept(&how, r)) {
            results[r] = frit_graph_respell(into, next++, frit_shape_of(&node->results[r]));
        } else if (r < frit_carried_count(node)) {
            results[r] = operands[frit_first_passed(node) + r];
        }
    }
}
