#include "graph/rebuild.h"

#include <string.h>

#include "graph/control.h"
#include "graph/externals.h"
#include "graph/readings.h"
#include "graph/weights.h"

/* A branch spells its extents otherwise once its condition is known, as it may be now. */
void frit_emit_with_region(frit_graph *into, const frit_node *node, const frit_value *operands,
                           const frit_graph *region, frit_value *results) {
    const frit_node *copy =
        frit_emit_node(into, node->op, node->operand_count, operands, &node->attributes, region);
    for (int i = 0; i < copy->result_count; i++) {
        results[i] = &copy->results[i];
        if (node->op == FRIT_OP_BRANCH)
            results[i] = frit_graph_respell(into, results[i], frit_shape_of(&node->results[i]));
    }
}

/* Passes the live nodes of `graph` through the rule, and writes what its outputs become. With no
 * `inputs`, the graph is rebuilt as a whole: its inputs are nodes like any other, and origins carry
 * over. */
static void replay(frit_graph *into, const frit_graph *graph, const frit_value *inputs,
                   frit_value *outputs, frit_node_rule *rule, void *data) {
    frit_arena *scratch = frit_arena_child(into->arena);
    frit_node_list order = frit_graph_order(graph, scratch);
    frit_value *images = FRIT_NEW(scratch, frit_value, graph->value_count);
    int given = inputs ? graph->inputs.count : 0;
    for (int i = 0; i < given; i++) images[graph->inputs.items[i].value->id] = inputs[i];
    const char *origin = into->origin;
    for (int at = given; at < order.count; at++) {
        const frit_node *node = order.items[at];
        frit_value *operands = FRIT_NEW(scratch, frit_value, node->operand_count);
        for (int i = 0; i < node->operand_count; i++) operands[i] = images[node->operands[i]->id];
        /* A node's results are numbered in a row. */
        frit_value *results = node->result_count > 0 ? &images[node->results[0].id] : images;
        into->origin = inputs ? origin : node->origin;
        if (rule && rule(into, node, operands, results, data)) continue;
        frit_emit_with_region(into, node, operands, node->region, results);
    }
    into->origin = origin;
    for (int i = 0; i < graph->outputs.count; i++)
        outputs[i] = images[graph->outputs.items[i].value->id];
    frit_arena_free(scratch);
}

static void replay_whole(frit_graph *into, const frit_graph *graph, frit_node_rule *rule,
                         void *data) {
    frit_value *outputs = FRIT_NEW(into->arena, frit_value, graph->outputs.count);
    replay(into, graph, NULL, outputs, rule, data);
    for (int i = 0; i < graph->outputs.count; i++)
        frit_graph_add_output(into, graph->outputs.items[i].name, outputs[i]);
}

static void keep_requirements(frit_graph *into, const frit_graph *graph) {
    for (int i = 0; i < graph->requirements.count; i++)
        frit_graph_keep_requirement(into, graph->requirements.items[i]);
}

frit_graph *frit_graph_rebuild(const frit_graph *graph, frit_node_rule *rule, void *data) {
    frit_graph *into = frit_graph_create(graph->arena, graph->pool);
    into->weights = graph->weights;
    into->externals = graph->externals;
    keep_requirements(into, graph);
    replay_whole(into, graph, rule, data);
    return into;
}

void frit_graph_inline(frit_graph *into, const frit_graph *graph, const frit_value *inputs,
                       frit_value *outputs, frit_node_rule *rule, void *data) {
    FRIT_ASSERT(into->error, inputs && graph->pool == into->pool);
    keep_requirements(into, graph);
    replay(into, graph, inputs, outputs, rule, data);
}

frit_value frit_graph_respell(frit_graph *graph, frit_value value, frit_extents shape) {
    if (frit_type_equal(value->type, (frit_type){value->type.dtype, shape.count, shape.items}))
        return value;
    frit_expr starts[FRIT_MAX_RANK];
    int64_t steps[FRIT_MAX_RANK];
    for (int axis = 0; axis < shape.count; axis++) {
        starts[axis] = frit_expr_index(graph->pool, 0);
        steps[axis] = 1;
    }
    frit_attributes whole = {
        .shape = shape, .starts = {shape.count, starts}, .steps = {shape.count, steps}};
    return frit_emit(graph, FRIT_OP_SLICE, 1, &value, &whole);
}

/* ---- Cloning ---- */

typedef struct cloning {
    frit_arena *scratch;
    frit_rewriter extents;
    frit_table origins; /* the copies, by the originals' addresses */
} cloning;

static const char *clone_origin(cloning *state, frit_arena *arena, const char *origin) {
    if (!origin) return NULL;
    const char *copy = frit_table_find_pointer(&state->origins, origin);
    if (!copy) copy = frit_format(arena, "%s", origin);
    frit_table_put_pointer(&state->origins, origin, copy);
    return copy;
}

static frit_type bound_type(cloning *state, frit_type type) {
    frit_expr *shape = FRIT_NEW(state->scratch, frit_expr, type.rank);
    for (int axis = 0; axis < type.rank; axis++)
        shape[axis] = frit_rewrite(&state->extents, type.shape[axis]);
    return (frit_type){type.dtype, type.rank, shape};
}

/* Binding a symbol can change which of two equal extents a dot or a concat takes, and its users
 * expect the one that it took before. */
static frit_value as_before(cloning *state, frit_graph *into, frit_value value, frit_type before) {
    return frit_graph_respell(into, value,
                              (frit_extents){before.rank, bound_type(state, before).shape});
}

static void clone_requirements(cloning *state, frit_graph *into, const frit_graph *graph) {
    for (int i = 0; i < graph->requirements.count; i++) {
        frit_requirement original = graph->requirements.items[i];
        frit_graph_keep_requirement(
            into, (frit_requirement){frit_rewrite(&state->extents, original.condition),
                                     frit_format(into->arena, "%s", original.message)});
    }
}

static frit_node_rule clone_node;

typedef struct region_copy {
    cloning *state;
    const frit_graph *original;
    frit_graph *copy;
} region_copy;

static void copy_region(void *data) {
    const region_copy *job = data;
    clone_requirements(job->state, job->copy, job->original);
    replay_whole(job->copy, job->original, clone_node, job->state);
}

/* A region of a branch that the bound sizes do not suit becomes one that fails if it is taken. */
static frit_graph *failing_region(cloning *state, frit_graph *into, const frit_node *node,
                                  const frit_value *operands) {
    frit_body body = frit_body_new(into);
    for (int i = 1; i < node->operand_count; i++) frit_body_pass(&body, operands[i]);
    frit_type *types = FRIT_NEW(state->scratch, frit_type, node->result_count);
    for (int r = 0; r < node->result_count; r++)
        types[r] = bound_type(state, node->results[r].type);
    frit_body_fail(&body, into->error->message, (frit_types){node->result_count, types});
    frit_error_clear(into->error);
    return body.graph;
}

static frit_graph *clone_regions(cloning *state, frit_graph *into, const frit_node *node,
                                 const frit_value *operands, const frit_graph *region) {
    if (!region) return NULL;
    region_copy job = {state, region, frit_graph_create_region(into)};
    if (node->op == FRIT_OP_COMPOSITE) {
        replay_whole(job.copy, region, clone_node, state);
    } else if (!frit_try(into->error, copy_region, &job)) {
        if (node->op != FRIT_OP_BRANCH || into->error->status != FRIT_ERROR_ARGUMENT)
            frit_raise_again(into->error);
        job.copy = failing_region(state, into, node, operands);
    }
    job.copy->otherwise = clone_regions(state, into, node, operands, region->otherwise);
    return job.copy;
}

static bool clone_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    cloning *state = data;
    into->origin = clone_origin(state, into->arena, node->origin);
    const frit_graph *region = clone_regions(state, into, node, operands, node->region);
    frit_attributes attributes =
        frit_attributes_copy(state->scratch, &node->attributes, &state->extents);
    const frit_node *copy =
        frit_emit_node(into, node->op, node->operand_count, operands, &attributes, region);
    for (int i = 0; i < node->result_count; i++)
        results[i] = as_before(state, into, &copy->results[i], node->results[i].type);
    return true;
}

static frit_expr find_symbol(frit_expr_list symbols, const char *name) {
    for (int i = 0; i < symbols.count; i++)
        if (strcmp(symbols.items[i]->name, name) == 0) return symbols.items[i];
    return NULL;
}

/* Settles what each symbol becomes before any node is seen, so that the rest keep their order. */
static void clone_symbols(cloning *state, frit_graph *into, const frit_graph *graph,
                          int binding_count, const frit_binding *bindings) {
    frit_expr_list symbols = frit_graph_symbols(graph, state->scratch);
    for (int i = 0; i < binding_count; i++) {
        frit_binding binding = bindings[i];
        frit_expr symbol = find_symbol(symbols, binding.symbol);
        if (!symbol)
            frit_graph_fail(into, FRIT_ERROR_ARGUMENT, "the program has no symbol named \"%s\"",
                            binding.symbol);
        if (frit_symbol_is_read(graph, symbol))
            frit_graph_fail(into, FRIT_ERROR_ARGUMENT,
                            "\"%s\" depends on data, and cannot be bound", binding.symbol);
        if (binding.size < 0 || binding.size > FRIT_MAX_ELEMENTS)
            frit_graph_fail(into, FRIT_ERROR_ARGUMENT, "\"%s\" cannot be %lld: sizes are 0 to 2^48",
                            binding.symbol, (long long)binding.size);
        frit_rewriter_map(&state->extents, symbol, frit_expr_index(into->pool, binding.size));
    }
    for (int i = 0; i < symbols.count; i++) frit_rewrite(&state->extents, symbols.items[i]);
}

static cloning begin_cloning(frit_graph *into, const frit_graph *graph) {
    frit_externals_copy(into, graph);
    frit_arena *scratch = frit_arena_child(into->arena);
    return (cloning){scratch, frit_rewriter_into(scratch, into->pool), {.arena = scratch}};
}

void frit_graph_clone_into(frit_graph *into, const frit_graph *graph, int binding_count,
                           const frit_binding *bindings) {
    cloning state = begin_cloning(into, graph);
    clone_symbols(&state, into, graph, binding_count, bindings);
    clone_requirements(&state, into, graph);
    replay_whole(into, graph, clone_node, &state);
    frit_arena_free(state.scratch);
}

frit_graph *frit_graph_clone(const frit_graph *graph, frit_arena *arena, int binding_count,
                             const frit_binding *bindings) {
    frit_graph *into = frit_graph_create(arena, frit_pool_new(arena));
    into->weights = graph->weights;
    if (graph->weights) frit_weights_hold(graph->weights, arena);
    frit_graph_clone_into(into, graph, binding_count, bindings);
    return into;
}

void frit_node_clone_into(frit_graph *into, const frit_node *node) {
    cloning state = begin_cloning(into, node->graph);
    frit_value *operands = FRIT_NEW(state.scratch, frit_value, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        frit_attributes input = {.given = frit_ops[FRIT_OP_INPUT].attributes,
                                 .name = frit_format(state.scratch, "x%d", i),
                                 .dtype = node->operands[i]->type.dtype,
                                 .shape = frit_shape_of(node->operands[i])};
        input = frit_attributes_copy(state.scratch, &input, &state.extents);
        operands[i] = frit_emit(into, FRIT_OP_INPUT, 0, NULL, &input);
    }
    if (node->op == FRIT_OP_COMPOSITE) clone_requirements(&state, into, node->region);
    frit_value *results = FRIT_NEW(state.scratch, frit_value, node->result_count);
    clone_node(into, node, operands, results, &state);
    into->origin = NULL;
    for (int i = 0; i < node->result_count; i++)
        frit_graph_add_output(into, frit_format(state.scratch, "y%d", i), results[i]);
    frit_arena_free(state.scratch);
}
