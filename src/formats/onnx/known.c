/* Models compute shapes with tensors, and frit needs them as extents. Such tensors are imported
 * like any other; when one is wanted as a shape, the primitives that define it are run here on
 * expressions. So every operator that is built from those primitives works in shapes too. */
#include "formats/onnx/known.h"

#include "eval/eval.h"

static void remember(frit_importer *importer, frit_value value, frit_known known) {
    frit_table_put_pointer(&importer->known, value,
                           FRIT_COPY(importer->scratch, frit_known, &known, 1));
}

static bool all_constant(int count, const frit_expr *items) {
    if (count && !items) return false;
    for (int i = 0; i < count; i++)
        if (!frit_expr_is_constant(items[i])) return false;
    return true;
}

/* Of a value with a static shape; without data. */
static frit_tensor tensor_of(frit_value value) {
    frit_tensor tensor = {.dtype = value->type.dtype, .rank = value->type.rank};
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = value->type.shape[axis]->number.integer;
    return tensor;
}

/* -1 unless the value is small enough to follow. */
static int count_of(frit_value value) {
    if (!frit_type_is_static(value->type)) return -1;
    frit_tensor tensor = tensor_of(value);
    int64_t count = frit_element_count(tensor.rank, tensor.shape);
    return count <= FRIT_MAX_LITERAL ? (int)count : -1;
}

static frit_tensor new_operand(const step *s, int i, frit_dtype dtype) {
    frit_tensor like = tensor_of(s->node->operands[i]);
    return frit_tensor_new(s->importer->scratch, dtype, like.rank, like.shape);
}

static frit_tensor constant_operand(const step *s, int i) {
    frit_tensor tensor = new_operand(s, i, s->node->operands[i]->type.dtype);
    for (int j = 0; j < s->operands[i].count; j++)
        frit_number_store(tensor.dtype, tensor.data, j, s->operands[i].elements[j]->number);
    return tensor;
}

static frit_tensor evaluate(const step *s, const frit_node *node, const frit_tensor *operands) {
    frit_tensor result;
    frit_evaluate_node(&(frit_evaluation){.arena = s->importer->scratch}, node, operands, &result);
    return result;
}

static bool compute_constants(const step *s) {
    frit_tensor *operands = FRIT_NEW(s->importer->scratch, frit_tensor, s->node->operand_count);
    for (int i = 0; i < s->node->operand_count; i++) {
        if (!all_constant(s->operands[i].count, s->operands[i].elements)) return false;
        operands[i] = constant_operand(s, i);
    }
    frit_tensor result = evaluate(s, s->node, operands);
    for (int j = 0; j < s->count; j++)
        s->parts[j].known = constant(s->importer->graph->pool, result.dtype,
                                     frit_number_load(result.dtype, result.data, j));
    return true;
}

/* The evaluator moves the elements' numbers, which tells where each part goes. */
static bool move_elements(const step *s) {
    const frit_node *node = s->node;
    const frit_attributes *given = &node->attributes;
    bool gathers = frit_node_family(node) == FRIT_FAMILY_GATHER;
    if (!all_constant(given->starts.count, given->starts.items) ||
        !all_constant(given->low.count, given->low.items) ||
        (gathers && !all_constant(s->operands[1].count, s->operands[1].elements)))
        return false;

    int total = 0, next = 0;
    for (int i = 0; i < node->operand_count; i++) total += s->operands[i].count;
    frit_onnx_part *numbered = FRIT_NEW(s->importer->scratch, frit_onnx_part, total);
    frit_tensor *operands = FRIT_NEW(s->importer->scratch, frit_tensor, node->operand_count);
    if (gathers) operands[1] = constant_operand(s, 1);
    for (int i = 0; i < node->operand_count - gathers; i++) {
        operands[i] = new_operand(s, i, FRIT_I32);
        for (int j = 0; j < s->operands[i].count; j++) {
            ((int32_t *)operands[i].data)[j] = next;
            numbered[next++] = s->operands[i].parts[j];
        }
    }
    frit_definition numbers = node->results[0];
    numbers.type.dtype = FRIT_I32;
    frit_node mover = *node;
    mover.results = &numbers;
    const int32_t *moved = evaluate(s, &mover, operands).data;
    for (int j = 0; j < s->count; j++) s->parts[j] = numbered[moved[j]];
    return true;
}

static bool compute(step *s) {
    switch (frit_node_family(s->node)) {
    case FRIT_FAMILY_SOURCE:
        if (s->node->op != FRIT_OP_EXTENT)
            return s->node->op != FRIT_OP_INPUT && compute_constants(s);
        s->parts[0].known = s->node->attributes.value;
        return true;
    case FRIT_FAMILY_VIEW:
    case FRIT_FAMILY_JOIN:
    case FRIT_FAMILY_GATHER: return move_elements(s);
    case FRIT_FAMILY_POINTWISE: return compute_constants(s) || frit_onnx_follow_pointwise(s);
    case FRIT_FAMILY_REDUCE: return compute_constants(s) || frit_onnx_follow_reduction(s);
    default: return compute_constants(s);
    }
}

/* ---- The walk ---- */

/* NOLINTBEGIN(misc-no-recursion): only into regions, whose nesting is bounded */

static frit_known walk(frit_importer *importer, frit_value value);

static frit_known sum_up(const step *s) {
    frit_expr *elements = FRIT_NEW(s->importer->scratch, frit_expr, s->count);
    int known = 0;
    for (int j = 0; j < s->count; j++) {
        elements[j] = s->parts[j].known;
        known += elements[j] != NULL;
    }
    return (frit_known){s->count, known == s->count ? elements : NULL, s->parts,
                        known ? s->proviso : NULL};
}

static frit_known work_out(frit_importer *importer, frit_value value) {
    const frit_node *node = value->node;
    frit_known *operands = FRIT_NEW(importer->scratch, frit_known, node->operand_count);
    bool can_follow = !node->region || node->op == FRIT_OP_COMPOSITE;
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = *recall(importer, node->operands[i]);
        can_follow &= operands[i].parts != NULL;
    }
    if (node->region && can_follow) {
        for (int i = 0; i < node->operand_count; i++)
            remember(importer, node->region->inputs.items[i].value, operands[i]);
        return walk(importer, node->region->outputs.items[value - node->results].value);
    }
    int count = count_of(value);
    step s = {importer, node, operands, count, FRIT_NEW(importer->scratch, frit_onnx_part, count),
              NULL};
    for (int i = 0; i < node->operand_count; i++) frit_onnx_inherit(&s, &operands[i]);
    for (int j = 0; j < count; j++) s.parts[j] = (frit_onnx_part){NULL, value, j};
    if (can_follow && count) compute(&s);
    return sum_up(&s);
}

static frit_known walk(frit_importer *importer, frit_value value) {
    frit_value_list pending = {0};
    FRIT_PUSH(importer->scratch, &pending, value);
    while (pending.count) {
        int waiting = pending.count;
        frit_value next = pending.items[waiting - 1];
        if (!recall(importer, next) && count_of(next) < 0)
            remember(importer, next, (frit_known){0});
        if (recall(importer, next)) {
            pending.count--;
            continue;
        }
        for (int i = 0; i < next->node->operand_count; i++)
            if (!recall(importer, next->node->operands[i]))
                FRIT_PUSH(importer->scratch, &pending, next->node->operands[i]);
        if (pending.count == waiting) remember(importer, next, work_out(importer, next));
    }
    return *recall(importer, value);
}

/* NOLINTEND(misc-no-recursion) */

static void require_all(frit_importer *importer, frit_onnx_proviso *last) {
    FRIT_LIST(frit_onnx_proviso *) pending = {0};
    FRIT_PUSH(importer->scratch, &pending, last);
    while (pending.count) {
        frit_onnx_proviso *next = pending.items[--pending.count];
        if (!next || next->required_in == importer->graph) continue;
        next->required_in = importer->graph;
        if (next->condition)
            frit_graph_require(importer->graph, next->condition, "%s", next->message);
        for (int i = 0; i < 2; i++) FRIT_PUSH(importer->scratch, &pending, next->earlier[i]);
    }
}

frit_known frit_onnx_known(frit_importer *importer, frit_value value) {
    frit_known known = walk(importer, value);
    if (known.proviso) require_all(importer, known.proviso);
    return known;
}

frit_expr frit_onnx_known_scalar(frit_importer *importer, frit_value value) {
    frit_known known = frit_onnx_known(importer, value);
    return known.elements ? known.elements[0] : NULL;
}

bool frit_onnx_is_always_true(frit_importer *importer, frit_value condition) {
    frit_known known = walk(importer, condition);
    return known.elements && !known.proviso && frit_expr_is(known.elements[0], true);
}

void frit_onnx_know_alike(frit_importer *importer, frit_value input, frit_value original) {
    if (!recall(importer, input)) remember(importer, input, walk(importer, original));
}

void frit_onnx_know_nothing(frit_importer *importer, frit_value value) {
    remember(importer, value, (frit_known){0});
}
