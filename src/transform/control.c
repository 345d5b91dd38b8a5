/* Passes that move work into and out of the regions of branches and loops, and drop what is idle.
 */
#include "graph/control.h"

#include "graph/readings.h"
#include "transform/facts.h"
#include "transform/transform.h"

/* ---- Frozen values go in, so that they are prepared for the products that use them ---- */

static bool keep_origin(frit_graph *into, const frit_node *node, const frit_value *operands,
                        frit_value *results, void *data) {
    (void)operands, (void)results, (void)data;
    into->origin = node->origin;
    return false;
}

static frit_value compute_inside(frit_body *body, frit_value value, void *data) {
    const bool *is_frozen = data;
    if (!is_frozen[value->node->id]) return NULL;
    frit_graph alone = frit_graph_part(value->node->graph, body->owner->arena, 1, &value);
    alone.inputs.count = alone.effects.count = alone.requirements.count = 0;
    frit_graph_inline(body->graph, &alone, &value, &value, keep_origin, NULL);
    return value;
}

static bool sink_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                      frit_value *results, void *data) {
    if (!node->region) return false;
    frit_control_emit_again(into, node, operands, results,
                            (frit_control_rewrite){.stand_in = compute_inside, .data = data});
    return true;
}

frit_graph *frit_sink_frozen(frit_graph *graph) {
    if (!graph->nesting) return graph;
    frit_arena *scratch = frit_arena_child(graph->arena);
    graph = frit_graph_rebuild(graph, sink_node, frit_find_frozen(graph, scratch));
    frit_arena_free(scratch);
    return frit_graph_with_regions(graph, frit_sink_frozen);
}

/* ---- What every iteration would compute alike goes out ---- */

typedef struct hoisting {
    const frit_graph *region;
    const bool *is_frozen;
    frit_table outside;   /* the owner's values, by the region's */
    frit_table intervals; /* of the region's */
} hoisting;

static bool uses_own_reading(const frit_graph *region, const frit_node *node) {
    FRIT_EACH_ATTRIBUTE(id, node->attributes.given) {
        frit_extents extents = frit_attribute_extents(&node->attributes, id);
        for (int i = 0; i < extents.count; i++)
            if (frit_extent_awaits(region, extents.items[i]) >= 0) return true;
    }
    return false;
}

/* Views and sources cost nothing inside, and would have to be stored outside. */
static bool hoist_node(frit_body *body, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    (void)operands;
    hoisting *job = data;
    frit_value *outer = FRIT_NEW(job->outside.arena, frit_value, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        outer[i] = frit_table_find_pointer(&job->outside, node->operands[i]);
        if (!outer[i]) return false;
    }
    if (!frit_can_move(&job->intervals, node) || uses_own_reading(job->region, node)) return false;
    const char *origin = body->owner->origin;
    body->owner->origin = node->origin;
    frit_value value =
        frit_emit(body->owner, node->op, node->operand_count, outer, &node->attributes);
    body->owner->origin = origin;
    frit_table_put_pointer(&job->outside, node->results, value);
    frit_family family = frit_node_family(node);
    if (job->is_frozen[node->id] || family == FRIT_FAMILY_VIEW || family == FRIT_FAMILY_SOURCE)
        return false;
    results[0] = frit_body_capture(body, value);
    return true;
}

static bool hoist_from(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    (void)data;
    if (!node->region || node->op == FRIT_OP_BRANCH) return false;
    frit_arena *scratch = frit_arena_child(into->arena);
    const frit_graph *region = node->region;
    hoisting job = {
        region, frit_find_frozen(region, scratch), {.arena = scratch}, {.arena = scratch}};
    for (int i = frit_carried_count(node); i < region->inputs.count; i++)
        if (!frit_input_is_sliced(node, i))
            frit_table_put_pointer(&job.outside, region->inputs.items[i].value,
                                   operands[frit_first_passed(node) + i]);
    frit_control_emit_again(into, node, operands, results,
                            (frit_control_rewrite){.rule = hoist_node, .data = &job});
    frit_arena_free(scratch);
    return true;
}

frit_graph *frit_hoist_invariants(frit_graph *graph) {
    if (!graph->nesting) return graph;
    return frit_graph_rebuild(frit_graph_with_regions(graph, frit_hoist_invariants), hoist_from,
                              NULL);
}

/* ---- A loop that only stacks more than another takes its place ---- */

static bool extends(const frit_node *longer, const frit_node *node) {
    if (longer->op != node->op || longer->operand_count != node->operand_count ||
        longer->result_count <= node->result_count || frit_node_is_ordered(longer) ||
        !frit_attributes_equal(&longer->attributes, &node->attributes))
        return false;
    for (int i = 0; i < node->operand_count; i++)
        if (longer->operands[i] != node->operands[i]) return false;
    frit_graph start = *longer->region;
    start.outputs.count = node->result_count;
    return frit_regions_equal(&start, node->region);
}

static bool merge_loop(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    const frit_node_list *loops = data;
    const frit_node *longest = node;
    for (int i = 0; i < loops->count && node->op == FRIT_OP_LOOP; i++)
        if (extends(loops->items[i], longest)) longest = loops->items[i];
    if (longest == node) return false;
    const frit_node *copy = frit_emit_node(into, node->op, node->operand_count, operands,
                                           &node->attributes, longest->region);
    for (int r = 0; r < node->result_count; r++) results[r] = &copy->results[r];
    return true;
}

static frit_graph *merge_loops(frit_graph *graph) {
    frit_arena *scratch = frit_arena_child(graph->arena);
    frit_node_list order = frit_graph_order(graph, scratch), loops = {0};
    for (int at = 0; at < order.count; at++)
        if (order.items[at]->op == FRIT_OP_LOOP) FRIT_PUSH(scratch, &loops, order.items[at]);
    if (loops.count > 1) graph = frit_graph_rebuild(graph, merge_loop, &loops);
    frit_arena_free(scratch);
    return graph;
}

/* ---- Results that nothing uses ---- */

static bool stays_the_same(const frit_node *node, int result) {
    const frit_graph *region = node->region;
    return result < frit_carried_count(node) &&
           region->outputs.items[frit_first_yielded(node) + result].value ==
               region->inputs.items[result].value;
}

/* Also keeps the carried values that the kept ones read, and returns whether there were any. */
static bool keep_more(frit_arena *arena, const frit_node *node, bool *kept) {
    const frit_graph *region = node->region;
    frit_value_list outputs = {0};
    for (int i = 0, r = -frit_first_yielded(node); i < region->outputs.count; i++, r++)
        if (r < 0 || kept[r]) FRIT_PUSH(arena, &outputs, region->outputs.items[i].value);
    frit_graph part = frit_graph_part(region, arena, outputs.count, outputs.items);
    const frit_usage *uses = frit_find_uses(&part, arena);
    bool found = false;
    for (int r = 0; r < frit_carried_count(node); r++)
        if (!kept[r] && uses[region->inputs.items[r].value->id].count && !stays_the_same(node, r))
            found = kept[r] = true;
    return found;
}

static bool prune_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    const frit_usage *uses = data;
    if (!node->region) return false;
    frit_arena *scratch = frit_arena_child(into->arena);
    bool *kept = FRIT_NEW(scratch, bool, node->result_count);
    for (int r = 0; r < node->result_count; r++)
        kept[r] = uses[node->results[r].id].count && !stays_the_same(node, r);
    while (keep_more(scratch, node, kept)) continue;
    frit_control_emit_again(into, node, operands, results, (frit_control_rewrite){.kept = kept});
    frit_arena_free(scratch);
    return true;
}

static frit_graph *prune_once(frit_graph *graph) {
    if (!graph->nesting) return graph;
    frit_arena *scratch = frit_arena_child(graph->arena);
    graph = merge_loops(graph);
    graph = frit_graph_rebuild(graph, prune_node, frit_find_uses(graph, scratch));
    frit_arena_free(scratch);
    return frit_graph_with_regions(graph, prune_once);
}

static int count_ports(const frit_graph *graph) {
    frit_arena *scratch = frit_arena_child(graph->arena);
    frit_node_list order = frit_graph_order(graph, scratch);
    int count = 0;
    for (int at = 0; at < order.count; at++) {
        FRIT_EACH_REGION(region, order.items[at]) {
            count += region->inputs.count + region->outputs.count + count_ports(region);
        }
    }
    frit_arena_free(scratch);
    return count;
}

/* Dropping a result may leave an operand unused, which is the result of another loop. */
frit_graph *frit_prune_control(frit_graph *graph) {
    if (!graph->nesting) return graph;
    for (int before = -1, now = count_ports(graph); now != before; now = count_ports(graph)) {
        before = now;
        graph = prune_once(graph);
    }
    return graph;
}
