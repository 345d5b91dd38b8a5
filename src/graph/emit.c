/* Adding a node: it is checked, looked for among those that exist, and only then typed and kept. */
#include "graph/control.h"
#include "graph/externals.h"

/* ---- Identity. Origins, and the names of a region's ports, are no part of it. ---- */

static uint64_t hash_value(uint64_t seed, frit_value value) {
    return frit_hash_word(seed, value->node->hash + (uint64_t)frit_result_index(value));
}

static uint64_t hash_region(uint64_t hash, const frit_graph *region) {
    for (int i = 0; i < region->effects.count; i++)
        hash = frit_hash_word(hash, region->effects.items[i]->hash);
    for (int i = 0; i < region->outputs.count; i++)
        hash = hash_value(hash, region->outputs.items[i].value);
    return hash;
}

/* Inputs and ordered nodes are told apart by their places. */
static uint64_t hash_node(const frit_node *node) {
    uint64_t hash = frit_hash_word(0, node->op);
    if (node->op == FRIT_OP_INPUT) return frit_hash_word(hash, (uint64_t)node->graph->inputs.count);
    if (frit_node_is_ordered(node))
        hash = frit_hash_word(hash, (uint64_t)node->graph->effects.count);
    hash = frit_attributes_hash(hash, &node->attributes);
    for (int i = 0; i < node->operand_count; i++) hash = hash_value(hash, node->operands[i]);
    FRIT_EACH_REGION(region, node) hash = hash_region(hash, region);
    return hash;
}

static bool same_region(const frit_graph *a, const frit_graph *b);

/* Whether two nodes do the same to their operands. */
static bool same_operation(const frit_node *a, const frit_node *b) {
    if (a->op != b->op || a->operand_count != b->operand_count) return false;
    if (a->op == FRIT_OP_INPUT) return frit_type_equal(a->results[0].type, b->results[0].type);
    return frit_attributes_equal(&a->attributes, &b->attributes) &&
           (frit_node_is_control(a) ? frit_regions_equal : same_region)(a->region, b->region);
}

static bool are_twins(const frit_node *const *twins, frit_value a, frit_value b) {
    return twins[a->node->id] == b->node && frit_result_index(a) == frit_result_index(b);
}

/* Equal graphs have equal walks, so their nodes pair off in order. */
static bool same_walk(const frit_graph *a, const frit_graph *b, frit_arena *scratch) {
    frit_node_list left = frit_graph_order(a, scratch);
    frit_node_list right = frit_graph_order(b, scratch);
    if (left.count != right.count) return false;
    const frit_node **twins = FRIT_NEW(scratch, const frit_node *, a->node_count);
    for (int at = 0; at < left.count; at++) {
        const frit_node *node = left.items[at];
        const frit_node *twin = twins[node->id] = right.items[at];
        if (!same_operation(node, twin)) return false;
        for (int i = 0; i < node->operand_count; i++)
            if (!are_twins(twins, node->operands[i], twin->operands[i])) return false;
    }
    for (int i = 0; i < a->outputs.count; i++)
        if (!are_twins(twins, a->outputs.items[i].value, b->outputs.items[i].value)) return false;
    return true;
}

static bool same_region(const frit_graph *a, const frit_graph *b) {
    if (a == b) return true;
    if (a->outputs.count != b->outputs.count) return false;
    frit_arena *scratch = frit_arena_child(a->arena);
    bool same = same_walk(a, b, scratch);
    frit_arena_free(scratch);
    return same;
}

bool frit_regions_equal(const frit_graph *a, const frit_graph *b) {
    if (a == b) return true;
    if (a->requirements.count != b->requirements.count) return false;
    for (int i = 0; i < a->requirements.count; i++)
        if (!frit_table_find_pointer(&b->required, a->requirements.items[i].condition))
            return false;
    return same_region(a, b) && frit_regions_equal(a->otherwise, b->otherwise);
}

static bool same_node(const void *stored, const void *sought) {
    const frit_node *a = stored;
    const frit_node *b = sought;
    if (a->operand_count != b->operand_count) return false;
    for (int i = 0; i < a->operand_count; i++)
        if (a->operands[i] != b->operands[i]) return false;
    return same_operation(a, b);
}

/* Nodes that are never merged may have one hash, and then so have those that use them. */
static uint64_t place_in_table(const frit_node *node) {
    uint64_t hash = node->hash;
    for (int i = 0; i < node->operand_count; i++)
        hash = frit_hash_word(hash, (uint64_t)node->operands[i]->id);
    return hash;
}

/* ---- Emitting ---- */

/* Each input and each placeholder stands for something of its own. So does an identity, which is
 * there to be told from its operand, and so from another of its kind. */
static bool can_merge(const frit_node *node) {
    return node->op != FRIT_OP_INPUT && frit_node_family(node) != FRIT_FAMILY_DERIVATIVE &&
           !frit_node_is_ordered(node) && !frit_node_is_identity(node);
}

/* The shape of rank 0. C11 does not let even 0 be added to NULL. */
static const frit_expr no_extents[1];

static void define_results(frit_node *node, frit_types types) {
    frit_graph *graph = node->graph;
    frit_definition *results = FRIT_NEW(graph->arena, frit_definition, types.count);
    for (int i = 0; i < types.count; i++) {
        results[i] = (frit_definition){node, graph->value_count++, types.items[i]};
        if (!types.items[i].rank) results[i].type.shape = no_extents;
    }
    node->results = results;
    node->result_count = types.count;
}

static const frit_node *keep(const frit_node *draft) {
    frit_graph *graph = draft->graph;
    frit_arena *arena = graph->arena;
    if (graph->node_count == FRIT_MAX_NODES)
        frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED, "the graph has more than %d nodes",
                   FRIT_MAX_NODES);
    frit_node *node = FRIT_COPY(arena, frit_node, draft, 1);
    node->operands = FRIT_COPY(arena, frit_value, draft->operands, draft->operand_count);
    node->attributes = frit_attributes_copy(arena, &draft->attributes, NULL);
    node->awaits_cotangent = node->op == FRIT_OP_GET_GRAD;
    for (int i = 0; i < node->operand_count; i++)
        node->awaits_cotangent |= node->operands[i]->node->awaits_cotangent;
    define_results(node, frit_infer_types(graph, node));
    node->id = graph->node_count++;

    if (can_merge(node))
        frit_table_put(&graph->interned, place_in_table(node), same_node, node, node);
    if (frit_node_is_ordered(node)) frit_graph_add_effect(graph, node);
    if (node->op == FRIT_OP_EXTERNAL) frit_external_note_use(node);
    if (node->op == FRIT_OP_READ_EXTENT) FRIT_PUSH(arena, &graph->readings, node);
    if (node->op == FRIT_OP_WEIGHT) graph->has_weights = true;
    if (node->op == FRIT_OP_PUT_GRAD) FRIT_PUSH(arena, &graph->puts, node);
    if (node->op == FRIT_OP_INPUT)
        FRIT_PUSH(arena, &graph->inputs, (frit_port){node->attributes.name, node->results});
    return node;
}

static void adopt_readings(frit_graph *graph, frit_node_list readings) {
    for (int i = 0; i < readings.count; i++)
        FRIT_PUSH(graph->arena, &graph->inner_readings, readings.items[i]);
}

static void adopt_region(const frit_node *node, const frit_graph *region) {
    frit_graph *graph = node->graph;
    if (graph->nesting <= region->nesting) graph->nesting = region->nesting + 1;
    graph->has_weights |= region->has_weights;
    adopt_readings(graph, region->readings);
    adopt_readings(graph, region->inner_readings);
    for (int i = 0; i < region->requirements.count; i++)
        if (!frit_region_guards(node, region, region->requirements.items[i].condition))
            frit_graph_keep_requirement(graph, region->requirements.items[i]);
}

typedef struct emission {
    frit_node draft;
    const frit_node *node;
} emission;

static void find_or_keep(void *data) {
    emission *job = data;
    frit_node *draft = &job->draft;
    frit_node_check_form(draft);
    draft->hash = hash_node(draft);
    if (can_merge(draft))
        job->node =
            frit_table_find(&draft->graph->interned, place_in_table(draft), same_node, draft);
    if (!job->node) job->node = keep(draft);
    FRIT_EACH_REGION(region, draft) adopt_region(draft, region);
}

const frit_node *frit_emit_node(frit_graph *graph, frit_primitive op, int operand_count,
                                const frit_value *operands, const frit_attributes *attributes,
                                const frit_graph *region) {
    FRIT_ASSERT(graph->error, op < FRIT_OP_COUNT);
    emission job = {.draft = {.op = op,
                              .graph = graph,
                              .operand_count = operand_count,
                              .operands = operands,
                              .attributes = attributes ? *attributes : (frit_attributes){0},
                              .region = region,
                              .origin = graph->origin}};
    if (op != FRIT_OP_COMPOSITE)
        job.draft.attributes.given &= frit_ops[op].family == FRIT_FAMILY_HOST ? FRIT_HAS(SEEN) : 0;
    job.draft.attributes.given |= frit_ops[op].attributes;
    if (frit_try(graph->error, find_or_keep, &job)) return job.node;
    frit_graph_fail(graph, graph->error->status, "%s: %s", frit_ops[op].name,
                    graph->error->message);
}

frit_value frit_emit(frit_graph *graph, frit_primitive op, int operand_count,
                     const frit_value *operands, const frit_attributes *attributes) {
    const frit_node *node = frit_emit_node(graph, op, operand_count, operands, attributes, NULL);
    FRIT_ASSERT(graph->error, node->result_count == 1);
    return node->results;
}
