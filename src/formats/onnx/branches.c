/* If. Where only one of its branches can be built, that one is, and a run must choose it. */
#include "formats/onnx/bodies.h"
#include "formats/onnx/extents.h"
#include "formats/onnx/sequence.h"
#include "graph/readings.h"
#include "ops/constants.h"
#include "ops/pointwise.h"

typedef struct arm {
    frit_onnx_node *node;
    const Frit__Onnx__Graph *source;
    frit_body body;
    const frit_onnx_binding *outputs;
    frit_value_list tensors; /* of those, with the items of each sequence */
    const char *failure;     /* why it cannot be built at these shapes, or NULL */
} arm;

static arm arm_of(frit_onnx_node *node, const char *name) {
    const Frit__Onnx__Graph *source = frit_onnx_subgraph(node, name);
    if (source->n_outputs != (size_t)node->output_count)
        FRIT_ONNX_INVALID(node, "it has %d outputs, but its %s has %zu", node->output_count, name,
                          source->n_outputs);
    return (arm){.node = node, .source = source};
}

static frit_value take_only(const arm *taken) {
    frit_onnx_node *node = taken->node;
    const frit_onnx_binding *outputs =
        frit_onnx_import_subgraph(node->importer, taken->source, 0, NULL);
    for (int i = 0; i < node->output_count; i++) frit_onnx_give_any(node, i, outputs[i]);
    return node->outputs[0];
}

static void import_arm(void *data) {
    arm *own = data;
    frit_importer *importer = own->node->importer;
    own->outputs = frit_onnx_import_body(importer, &own->body, own->source, 0, NULL);
    for (int i = 0; i < own->node->output_count; i++) {
        frit_onnx_binding output = own->outputs[i];
        if (output.value) FRIT_PUSH(importer->scratch, &own->tensors, output.value);
        for (int j = 0; output.sequence && j < output.sequence->items.count; j++)
            FRIT_PUSH(importer->scratch, &own->tensors, output.sequence->items.items[j]);
    }
}

static void try_arm(arm *own, frit_body body) {
    frit_importer *importer = own->node->importer, before = *importer;
    frit_error *error = importer->graph->error;
    own->body = body;
    if (frit_try(error, import_arm, own)) return;
    frit_status status = error->status;
    if (status != FRIT_ERROR_ARGUMENT && status != FRIT_ERROR_FORMAT && status != FRIT_ERROR_FAULT)
        frit_raise_again(error);
    own->failure = frit_format(importer->scratch, "%s", error->message);
    frit_error_clear(error);
    importer->graph = before.graph;
    importer->scope = before.scope;
    importer->nesting = before.nesting;
    importer->repetition = before.repetition;
}

/* Why the results of two branches cannot be one value; or NULL. */
static const char *find_mismatch(const arm *a, const arm *b) {
    frit_arena *arena = a->node->importer->scratch;
    for (int i = 0; i < a->node->output_count; i++) {
        const frit_onnx_sequence *first = a->outputs[i].sequence, *second = b->outputs[i].sequence;
        if (!a->outputs[i].value != !b->outputs[i].value || !first != !second ||
            (first && (first->whole || second->whole || first->items.count != second->items.count)))
            return frit_format(arena,
                               "output %d is neither a tensor nor a sequence of one fixed "
                               "length in both branches",
                               i);
    }
    for (int i = 0; i < a->tensors.count; i++) {
        frit_type first = a->tensors.items[i]->type, second = b->tensors.items[i]->type;
        if (first.rank != second.rank)
            return frit_format(arena, "the branches give %s and %s, which differ in rank",
                               frit_type_text(arena, first), frit_type_text(arena, second));
    }
    return NULL;
}

/* ---- Both branches ---- */

/* An extent that a branch reads for itself leaves it in a box. Returns whether others differ. */
static bool plan_box(frit_value a, frit_value b, frit_onnx_box *box) {
    bool differs = false;
    for (int axis = 0; axis < a->type.rank; axis++) {
        frit_expr first = a->type.shape[axis], second = b->type.shape[axis];
        frit_expr most_first = frit_extent_ceiling(a->node->graph, first);
        frit_expr most_second = frit_extent_ceiling(b->node->graph, second);
        if (most_first != first || most_second != second) {
            box->capacity[axis] = frit_expr_max(most_first, most_second);
        } else {
            differs |= first != second;
        }
    }
    return differs;
}

static void yield_all(arm *own, const frit_onnx_box *boxes) {
    frit_value_list packed = {0};
    for (int i = 0; i < own->tensors.count; i++)
        frit_onnx_pack(own->tensors.items[i], &boxes[i], &packed);
    for (int i = 0; i < packed.count; i++) frit_body_yield(&own->body, packed.items[i]);
}

/* Results may differ in their extents only if the condition is an extent. */
static frit_value condition_for(frit_onnx_node *node, frit_value condition, bool differs) {
    frit_graph *graph = node->graph;
    if (!differs && !frit_onnx_known_scalar(node->importer, condition)) return condition;
    return frit_op_extent(graph, frit_onnx_read(node, frit_op_convert(graph, condition, FRIT_I64),
                                                frit_expr_index(graph->pool, 1)));
}

static frit_value take_either(frit_value condition, arm *then, arm *otherwise) {
    frit_onnx_node *node = then->node;
    frit_arena *arena = node->importer->scratch;
    frit_onnx_box *boxes = FRIT_NEW(arena, frit_onnx_box, then->tensors.count);
    bool differs = false;
    for (int i = 0; i < then->tensors.count; i++)
        differs |= plan_box(then->tensors.items[i], otherwise->tensors.items[i], &boxes[i]);
    yield_all(then, boxes);
    yield_all(otherwise, boxes);
    const frit_value *results = frit_onnx_results(
        frit_emit_branch(condition_for(node, condition, differs), &then->body, &otherwise->body),
        0);
    for (int i = 0; i < node->output_count; i++) {
        frit_onnx_binding output = then->outputs[i];
        if (output.value) output.value = frit_onnx_unpack(boxes++, &results);
        frit_value_list items = {0};
        for (int j = 0; output.sequence && j < output.sequence->items.count; j++)
            FRIT_PUSH(arena, &items, frit_onnx_unpack(boxes++, &results));
        if (output.sequence)
            output = frit_onnx_list_of(node->importer, output.sequence->dtype, items);
        frit_onnx_give_any(node, i, output);
    }
    return node->outputs[0];
}

static frit_value insist_on(const arm *taken, frit_value condition, const char *reason) {
    frit_onnx_node *node = taken->node;
    frit_onnx_check(
        node, condition,
        frit_format(node->importer->scratch, "the other branch cannot be taken: %s", reason));
    return take_only(taken);
}

/* PyTorch exports `squeeze` as a test of an extent, whose first branch is the one that was meant.
 */
static frit_value branch(frit_onnx_node *node) {
    arm then = arm_of(node, "then_branch"), otherwise = arm_of(node, "else_branch");
    frit_value condition = frit_onnx_scalar_input(node, 0, FRIT_BOOL);
    frit_expr known = frit_onnx_known_scalar(node->importer, condition);
    if (known && frit_expr_is_constant(known))
        return take_only(frit_expr_is(known, true) ? &then : &otherwise);
    try_arm(&then, frit_body_new(node->graph));
    if (then.failure)
        return insist_on(&otherwise, frit_op_unary(node->graph, FRIT_OP_NOT, condition),
                         then.failure);
    try_arm(&otherwise, frit_body_otherwise(&then.body));
    if (otherwise.failure) return insist_on(&then, condition, otherwise.failure);
    const char *mismatch = find_mismatch(&then, &otherwise);
    if (!mismatch) return take_either(condition, &then, &otherwise);
    if (!known) FRIT_ONNX_UNSUPPORTED(node, "%s, and the condition depends on data", mismatch);
    return insist_on(&then, condition, mismatch);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_branches[] = {
    {"If", branch, FRIT_KIND_BOOL, 0},
    {0},
};
/* clang-format on */
