/* The walk over a graph, and the families that compute nothing: sources, effects and regions. */
#include "eval/eval.h"

#include <inttypes.h>
#include <string.h>

#include "eval/family.h"
#include "graph/weights.h"

/* ---- Faults ---- */

static _Noreturn void raise_at(frit_error *error, const frit_node *node, frit_status status,
                               const char *message) {
    frit_raise(error, status, "%s%s%s: %s", FRIT_ORIGIN(node->origin), frit_ops[node->op].name,
               message);
}

void frit_raise_index_fault(frit_error *error, const frit_node *take, int64_t index,
                            int64_t extent) {
    frit_error_set(error, FRIT_ERROR_FAULT,
                   "index %" PRId64 " is out of range for an axis of extent %" PRId64, index,
                   extent);
    raise_at(error, take, FRIT_ERROR_FAULT, error->message);
}

void frit_raise_check_fault(frit_error *error, const frit_node *check) {
    raise_at(error, check, FRIT_ERROR_FAULT, check->attributes.message);
}

/* ---- One node ---- */

int64_t frit_evaluate_extent(const frit_application *application, frit_expr extent) {
    int64_t value;
    if (!frit_expr_evaluate(extent, application->sizes, &value))
        raise_at(frit_arena_error(application->scratch), application->node, FRIT_ERROR_UNSUPPORTED,
                 "an extent overflows");
    return value;
}

static void fill_iota(const frit_tensor *result, int axis) {
    int64_t run = frit_element_count(result->rank - axis - 1, result->shape + axis + 1);
    int64_t count = frit_tensor_count(result);
    int64_t *positions = result->data;
    for (int64_t i = 0; i < count; i++) positions[i] = i / run % result->shape[axis];
}

static void evaluate_source(const frit_application *application) {
    const frit_node *node = application->node;
    const frit_tensor *result = application->results;
    if (node->op == FRIT_OP_IOTA) {
        fill_iota(result, (int)node->attributes.axis);
    } else if (node->op == FRIT_OP_EXTENT) {
        *(int64_t *)result->data = frit_evaluate_extent(application, node->attributes.value);
    } else {
        FRIT_ASSERT(frit_arena_error(application->scratch), node->op == FRIT_OP_LITERAL);
        size_t bytes = frit_tensor_bytes(result);
        if (bytes) memcpy(result->data, node->attributes.values, bytes);
    }
}

static void evaluate_effect(const frit_application *application) {
    if (application->node->op != FRIT_OP_CHECK) return;
    const frit_tensor *condition = application->operands;
    size_t bytes = frit_tensor_bytes(condition);
    if (bytes && memchr(condition->data, false, bytes))
        frit_raise_check_fault(frit_arena_error(application->scratch), application->node);
}

static void evaluate_host(const frit_application *application) {
    const frit_node *node = application->node;
    frit_tensor tensors[FRIT_MAX_HOST_TENSORS];
    for (int i = 0; i < node->operand_count; i++) tensors[i] = application->operands[i];
    for (int i = 0; i < node->result_count; i++)
        tensors[node->operand_count + i] = application->results[i];
    frit_host_serve(application->host, frit_arena_error(application->scratch), node, tensors,
                    application->sizes);
}

/* The outputs are copied, since they may share memory with operands that are freed first. */
static void evaluate_region(const frit_application *application) {
    const frit_node *node = application->node;
    frit_evaluation inner = {
        .arena = application->scratch, .sizes = application->sizes, .host = application->host};
    frit_tensor *outputs = FRIT_NEW(application->scratch, frit_tensor, node->result_count);
    frit_evaluate(&inner, node->region, application->operands, outputs);
    for (int i = 0; i < node->result_count; i++) {
        size_t bytes = frit_tensor_bytes(&outputs[i]);
        if (bytes) memcpy(application->results[i].data, outputs[i].data, bytes);
    }
}

static void (*const families[FRIT_FAMILY_COUNT])(const frit_application *application) = {
    [FRIT_FAMILY_SOURCE] = evaluate_source,      [FRIT_FAMILY_POINTWISE] = frit_evaluate_pointwise,
    [FRIT_FAMILY_VIEW] = frit_evaluate_view,     [FRIT_FAMILY_JOIN] = frit_evaluate_join,
    [FRIT_FAMILY_GATHER] = frit_evaluate_gather, [FRIT_FAMILY_SCATTER] = frit_evaluate_scatter,
    [FRIT_FAMILY_SCAN] = frit_evaluate_scan,     [FRIT_FAMILY_SORT] = frit_evaluate_sort,
    [FRIT_FAMILY_REDUCE] = frit_evaluate_reduce, [FRIT_FAMILY_CONTRACT] = frit_evaluate_contract,
    [FRIT_FAMILY_EFFECT] = evaluate_effect,      [FRIT_FAMILY_REGION] = evaluate_region,
    [FRIT_FAMILY_HOST] = evaluate_host,          [FRIT_FAMILY_CONTROL] = frit_evaluate_control,
};

/* It has the node's type, which for a packed weight may be that of its bytes. */
static frit_tensor find_weight(frit_error *error, const frit_node *node) {
    const frit_weight_entry *entry = frit_weights_find(node->graph->weights, node->attributes.name);
    if (!entry)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the weight \"%s\" has no data",
                   node->attributes.name);
    frit_tensor weight = frit_weight_tensor(entry);
    if (weight.dtype == node->attributes.dtype) return weight;
    return (frit_tensor){FRIT_U8, 1, {(int64_t)frit_tensor_bytes(&weight)}, weight.data};
}

static frit_tensor new_result(frit_arena *arena, const frit_application *application,
                              frit_type type) {
    int64_t shape[FRIT_MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        shape[axis] = frit_evaluate_extent(application, type.shape[axis]);
    return frit_tensor_new(arena, type.dtype, type.rank, shape);
}

void frit_evaluate_node(const frit_evaluation *evaluation, const frit_node *node,
                        const frit_tensor *operands, frit_tensor *results) {
    if (node->op == FRIT_OP_WEIGHT) {
        results[0] = find_weight(frit_arena_error(evaluation->arena), node);
        return;
    }
    frit_application application = {node,
                                    operands,
                                    results,
                                    evaluation->sizes,
                                    frit_arena_child(evaluation->arena),
                                    evaluation->host};
    for (int i = 0; i < node->result_count; i++)
        results[i] = new_result(evaluation->arena, &application, node->results[i].type);
    families[frit_node_family(node)](&application);
    frit_arena_free(application.scratch);
}

/* ---- A graph ---- */

typedef struct node_state {
    frit_arena *arena; /* holds the results until their last use; NULL for an input */
    frit_tensor *results;
    int uses; /* still to come; an output's never comes */
} node_state;

static frit_tensor tensor_of(const node_state *states, frit_value value) {
    return states[value->node->id].results[frit_result_index(value)];
}

static void count_uses(node_state *states, const frit_graph *graph, frit_node_list order) {
    for (int i = 0; i < order.count; i++)
        for (int j = 0; j < order.items[i]->operand_count; j++)
            states[order.items[i]->operands[j]->node->id].uses++;
    for (int i = 0; i < graph->outputs.count; i++)
        states[graph->outputs.items[i].value->node->id].uses++;
}

static void compute(const frit_evaluation *evaluation, node_state *states, const frit_node *node) {
    node_state *state = &states[node->id];
    state->arena = frit_arena_child(evaluation->arena);
    state->results = FRIT_NEW(state->arena, frit_tensor, node->result_count);
    frit_tensor *operands = FRIT_NEW(state->arena, frit_tensor, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = tensor_of(states, node->operands[i]);

    frit_evaluation own = {
        .arena = state->arena, .sizes = evaluation->sizes, .host = evaluation->host};
    frit_evaluate_node(&own, node, operands, state->results);
}

/* A copy, since the contents may be another input, which is itself about to change. */
static void keep_written(const frit_evaluation *evaluation, const node_state *states,
                         const frit_node *write) {
    frit_tensor contents = tensor_of(states, write->operands[0]);
    contents.data =
        frit_duplicate(evaluation->arena, contents.data, frit_tensor_bytes(&contents), 1);
    frit_table_put_pointer(evaluation->written, write->operands[1],
                           FRIT_COPY(evaluation->arena, frit_tensor, &contents, 1));
}

static void release_operands(node_state *states, const frit_node *node) {
    for (int i = 0; i < node->operand_count; i++) {
        node_state *state = &states[node->operands[i]->node->id];
        if (--state->uses == 0) frit_arena_free(state->arena);
    }
}

void frit_evaluate(const frit_evaluation *evaluation, const frit_graph *graph,
                   const frit_tensor *inputs, frit_tensor *outputs) {
    frit_arena *scratch = frit_arena_child(evaluation->arena);
    frit_node_list order = frit_graph_order(graph, scratch);
    node_state *states = FRIT_NEW(scratch, node_state, graph->node_count);
    count_uses(states, graph, order);
    for (int i = 0; i < graph->inputs.count; i++)
        states[graph->inputs.items[i].value->node->id].results =
            FRIT_COPY(scratch, frit_tensor, &inputs[i], 1);

    for (int i = 0; i < order.count; i++) {
        const frit_node *node = order.items[i];
        if (node->op != FRIT_OP_INPUT) compute(evaluation, states, node);
        if (node->op == FRIT_OP_WRITE && evaluation->written)
            keep_written(evaluation, states, node);
        if (evaluation->observe)
            evaluation->observe(node, states[node->id].results, evaluation->data);
        release_operands(states, node);
    }

    for (int i = 0; i < graph->outputs.count; i++)
        outputs[i] = tensor_of(states, graph->outputs.items[i].value);
    frit_arena_free(scratch);
}
