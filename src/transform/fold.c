/* Computing with literals while compiling, by the evaluator's own rules. */
#include <string.h>

#include "eval/eval.h"
#include "transform/rules.h"

/* The literal that a value is, or is the broadcast of; otherwise NULL. */
static const frit_node *literal_under(frit_value value) {
    const frit_node *node = value->node;
    if (node->op == FRIT_OP_BROADCAST) node = node->operands[0]->node;
    return node->op == FRIT_OP_LITERAL ? node : NULL;
}

/* The number of elements, or INT64_MAX if it depends on symbols. */
static int64_t size_of(frit_value value) {
    if (!frit_type_is_static(value->type)) return INT64_MAX;
    int64_t size = 1;
    for (int axis = 0; axis < value->type.rank; axis++)
        size *= value->type.shape[axis]->number.integer;
    return size;
}

bool frit_value_is_uniform(frit_value value, frit_number *number) {
    const frit_node *literal = literal_under(value);
    if (!literal || frit_type_is_empty(literal->results->type)) return false;
    const char *values = literal->attributes.values;
    size_t element = (size_t)frit_dtypes[value->type.dtype].size;
    *number = frit_number_load(value->type.dtype, values, 0);
    return memcmp(values, values + element, (size_t)(size_of(literal->results) - 1) * element) == 0;
}

/* Beside a literal of its full shape, a pointwise op may also read a broadcast one. */
static bool has_known_operands(const frit_node *node) {
    int literals = 0;
    for (int i = 0; i < node->operand_count; i++) {
        if (!literal_under(node->operands[i])) return false;
        literals += node->operands[i]->node->op == FRIT_OP_LITERAL;
    }
    return literals == node->operand_count ||
           (literals > 0 && frit_node_family(node) == FRIT_FAMILY_POINTWISE);
}

static bool is_foldable(const frit_node *node) {
    if (frit_op_is_declaration(node->op) || !has_known_operands(node)) return false;
    int64_t limit = node->op == FRIT_OP_BROADCAST ? size_of(node->operands[0]) : FRIT_MAX_LITERAL;
    return size_of(node->results) <= limit && !frit_attributes_have_symbols(&node->attributes);
}

/* Recurses no further than through a broadcast to its literal. */
static frit_tensor compute(frit_arena *arena, const frit_node *node) {
    frit_tensor *operands = FRIT_NEW(arena, frit_tensor, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = compute(arena, node->operands[i]->node);
    frit_tensor result;
    frit_evaluate_node(&(frit_evaluation){.arena = arena}, node, operands, &result);
    return result;
}

typedef struct folding {
    frit_arena *arena;
    const frit_node *node;
    frit_value literal;
} folding;

static void fold(void *data) {
    folding *job = data;
    frit_tensor result = compute(job->arena, job->node);
    frit_attributes literal = {
        .dtype = result.dtype, .shape = frit_shape_of(job->node->results), .values = result.data};
    job->literal = frit_emit(job->node->graph, FRIT_OP_LITERAL, 0, NULL, &literal);
}

/* op(literals)  ->  literal   if that is small. A fault is left for the run to report. */
frit_value frit_fold_literals(frit_simplifier *simplifier, const frit_node *node) {
    (void)simplifier;
    if (!is_foldable(node)) return NULL;
    frit_error *error = node->graph->error;
    folding job = {.arena = frit_arena_child(node->graph->arena), .node = node};
    bool folded = frit_try(error, fold, &job);
    frit_arena_free(job.arena);
    if (folded) return job.literal;
    if (error->status != FRIT_ERROR_FAULT) frit_raise_again(error);
    frit_error_clear(error);
    return NULL;
}
