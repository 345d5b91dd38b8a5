/* Evaluates node by node, and carries bounds along. To learn which elements an op moves or
 * combines, it has the evaluator move the elements' places in their stead. */
#include "oracle.h"

#include <math.h>
#include <string.h>

#include "data.h"
#include "eval/family.h"
#include "graph/control.h"
#include "runtime/sizes.h"
#include "transform/transform.h"

typedef struct oracle {
    frit_evaluation evaluation;
    bool strict;
    bool regroups; /* the terms of a running sum */
} oracle;

static bool is_float(const answer *a) {
    return frit_dtype_is(a->tensor.dtype, FRIT_FLOATS);
}

static frit_number value_at(const frit_tensor *tensor, int64_t i) {
    return frit_number_load(tensor->dtype, tensor->data, i);
}

/* The tensor, taken to be exactly right. */
static answer exact_answer(frit_arena *arena, frit_tensor tensor) {
    int64_t count = frit_tensor_count(&tensor);
    answer a = {.tensor = tensor, .bounds = FRIT_NEW(arena, bound, count)};
    for (int64_t i = 0; i < count && is_float(&a); i++)
        a.bounds[i] = bound_exactly(value_at(&tensor, i).real);
    return a;
}

/* A tensor of the same shape that holds first, first + 1, and so on. */
static frit_tensor places_of(frit_arena *arena, const frit_tensor *like, int64_t first) {
    frit_tensor places = frit_tensor_new(arena, FRIT_I64, like->rank, like->shape);
    for (int64_t i = frit_tensor_count(like); i-- > 0;) ((int64_t *)places.data)[i] = first + i;
    return places;
}

/* ---- Pointwise ---- */

static bool is_surely(const answer *a, int64_t i, int64_t value) {
    return !a->bounds[i].unknown && value_at(&a->tensor, i).integer == value;
}

/* Whether an op on bools or integers has one result, though an operand may be unknown. */
static bool settles_wholes(const frit_node *node, const answer *x, const answer *y, int64_t i) {
    if (!x->bounds[i].unknown && !y->bounds[i].unknown) return true;
    if (node->op == FRIT_OP_LESS) return x->bounds[i].sign_known && is_surely(y, i, 0);
    if (x->tensor.dtype != FRIT_BOOL || (node->op != FRIT_OP_AND && node->op != FRIT_OP_OR))
        return false;
    return is_surely(x, i, node->op == FRIT_OP_OR) || is_surely(y, i, node->op == FRIT_OP_OR);
}

static bound bound_element(const oracle *o, const frit_node *node, const answer *operands,
                           const answer *result, int64_t i) {
    bound x = operands[0].bounds[i], y = operands[node->operand_count - 1].bounds[i];
    frit_dtype dtype = result->tensor.dtype;
    if (node->op == FRIT_OP_WHERE) {
        int chosen = value_at(&operands[0].tensor, i).integer ? 1 : 2;
        if (!x.unknown) return operands[chosen].bounds[i];
        return is_float(result) ? bound_either(operands[1].bounds[i], y) : unknown_bound;
    }
    if (node->op == FRIT_OP_FMA) {
        bound factor = operands[1].bounds[i];
        if (bound_is_exact(x) && bound_is_exact(factor) && bound_is_exact(y))
            return result->bounds[i];
        bound unrounded = bound_arithmetic(FRIT_OP_MUL, dtype, x, factor, false);
        return bound_arithmetic(FRIT_OP_ADD, dtype, unrounded, y, false);
    }
    if (node->op == FRIT_OP_BITCAST) {
        bound bits = bound_bits(x);
        if (!bits.unknown) return result->bounds[i];
        return is_float(result) ? unknown_bound : bits;
    }
    if (is_float(operands) && is_float(result))
        return node->op == FRIT_OP_CONVERT ? bound_narrowed(x, dtype)
                                           : bound_arithmetic(node->op, dtype, x, y, o->strict);
    bool settled = !is_float(operands)
                       ? settles_wholes(node, operands, &operands[node->operand_count - 1], i)
                   : node->op == FRIT_OP_CONVERT ? bound_settles_conversion(x, dtype)
                                                 : bound_settles_comparison(node->op, x, y);
    return settled ? result->bounds[i] : unknown_bound;
}

/* ---- Movement ---- */

static void bound_movement(const oracle *o, frit_arena *scratch, const frit_node *node,
                           const answer *operands, const answer *result) {
    int moved = node->op == FRIT_OP_TAKE ? 1 : node->operand_count;
    frit_tensor *places = FRIT_NEW(scratch, frit_tensor, node->operand_count);
    int64_t *firsts = FRIT_NEW(scratch, int64_t, node->operand_count + 1);
    for (int i = 0; i < node->operand_count; i++) {
        places[i] =
            i < moved ? places_of(scratch, &operands[i].tensor, firsts[i]) : operands[i].tensor;
        firsts[i + 1] = firsts[i] + frit_tensor_count(&places[i]);
    }

    frit_definition definition = node->results[0];
    definition.type.dtype = FRIT_I64;
    frit_node on_places = *node;
    on_places.results = &definition;
    frit_tensor sources;
    frit_evaluation evaluation = {.arena = scratch, .sizes = o->evaluation.sizes};
    frit_evaluate_node(&evaluation, &on_places, places, &sources);

    for (int64_t i = frit_tensor_count(&sources); i-- > 0;) {
        int64_t place = value_at(&sources, i).integer;
        int from = 0;
        while (place >= firsts[from + 1]) from++;
        result->bounds[i] = operands[from].bounds[place - firsts[from]];
    }
}

/* ---- Scatters, scans and sorts ---- */

static bound bound_combined(const frit_node *node, const answer *result, bound so_far, bound more) {
    frit_primitive op = frit_combiner_named(node->attributes.combine);
    if (op == FRIT_COMBINE_SET) return more;
    if (is_float(result))
        return bound_arithmetic(op, frit_dtypes[result->tensor.dtype].wide, so_far, more, true);
    return (bound){.unknown = so_far.unknown || more.unknown};
}

/* Each update goes to the place that a take would read. */
static void bound_scatter(const oracle *o, frit_arena *scratch, const frit_node *node,
                          const answer *operands, const answer *result) {
    frit_definition definition = *node->operands[2];
    definition.type.dtype = FRIT_I64;
    frit_node take = *node;
    take.op = FRIT_OP_TAKE;
    take.results = &definition;
    frit_tensor given[] = {places_of(scratch, &operands[0].tensor, 0), operands[1].tensor}, targets;
    frit_evaluate_node(&(frit_evaluation){.arena = scratch, .sizes = o->evaluation.sizes}, &take,
                       given, &targets);
    for (int64_t i = frit_tensor_count(&result->tensor); i-- > 0;)
        result->bounds[i] = operands[0].bounds[i];
    for (int64_t i = 0, count = frit_tensor_count(&targets); i < count; i++) {
        bound *target = &result->bounds[value_at(&targets, i).integer];
        *target = bound_combined(node, result, *target, operands[2].bounds[i]);
    }
}

/* A line has one sorted order if each key is exact, or else lies apart from its neighbours. */
static bool has_order_in_doubt(const answer *x, const answer *order, const int64_t *line,
                               int64_t length) {
    for (int64_t i = 1; i < length; i++) {
        bound a = x->bounds[line[value_at(&order->tensor, line[i - 1]).integer]];
        bound b = x->bounds[line[value_at(&order->tensor, line[i]).integer]];
        if (bound_is_exact(a) && bound_is_exact(b)) continue;
        if (a.unknown || b.unknown || (a.low <= b.high && b.low <= a.high)) return true;
    }
    return false;
}

static void bound_lines(const oracle *o, frit_arena *scratch, const frit_node *node,
                        const answer *x, const answer *result) {
    frit_tensor places = places_of(scratch, &x->tensor, 0);
    frit_rows rows = frit_rows_arrange(scratch, &places, (frit_integers){0},
                                       (frit_integers){1, &node->attributes.axis});
    for (int64_t row = 0; row < rows.count; row++) {
        const int64_t *line = (const int64_t *)rows.data + row * rows.length;
        bool in_doubt =
            node->op == FRIT_OP_ARGSORT && has_order_in_doubt(x, result, line, rows.length);
        for (int64_t i = 0; i < rows.length; i++)
            result->bounds[line[i]] =
                node->op == FRIT_OP_ARGSORT ? (bound){.unknown = in_doubt}
                : i == 0
                    ? x->bounds[line[0]]
                    : bound_combined(node, result, result->bounds[line[i - 1]], x->bounds[line[i]]);
        if (o->regroups && node->op == FRIT_OP_SCAN && is_float(x) &&
            frit_combiner_named(node->attributes.combine) == FRIT_OP_ADD)
            bound_regrouped_sums(frit_dtypes[x->tensor.dtype].wide,
                                 (terms){x->bounds, line, rows.length}, result->bounds);
    }
}

/* ---- Reductions and contractions ---- */

static terms row_of(const answer *x, const frit_rows *places, int64_t row) {
    return (terms){x->bounds, (const int64_t *)places->data + row * places->length, places->length};
}

static frit_rows arrange_places(frit_arena *scratch, const answer *x, frit_integers first,
                                frit_integers last) {
    frit_tensor places = places_of(scratch, &x->tensor, 0);
    return frit_rows_arrange(scratch, &places, first, last);
}

static bool any_unknown(terms x) {
    for (int64_t i = 0; i < x.count; i++)
        if (x.bounds[x.places[i]].unknown) return true;
    return false;
}

static void bound_reduce(frit_arena *scratch, const frit_node *node, const answer *x,
                         const answer *result) {
    frit_rows rows = arrange_places(scratch, x, (frit_integers){0}, node->attributes.axes);
    for (int64_t i = 0; i < rows.count; i++) {
        terms row = row_of(x, &rows, i);
        result->bounds[i] = is_float(x) ? bound_reduction(node->op, x->tensor.dtype, row)
                                        : (bound){.unknown = any_unknown(row)};
    }
}

static void bound_contract(frit_arena *scratch, const frit_node *node, const answer *operands,
                           const answer *result) {
    const frit_attributes *a = &node->attributes;
    int64_t count = frit_tensor_count(&result->tensor);
    if (count == 0) return;
    frit_rows left = arrange_places(scratch, &operands[0], a->left_batch, a->left_sum);
    frit_rows right = arrange_places(scratch, &operands[1], a->right_batch, a->right_sum);
    int64_t batches = frit_element_count(a->left_batch.count, result->tensor.shape);
    int64_t width = right.count / batches;
    for (int64_t i = 0; i < count; i++) {
        terms x = row_of(&operands[0], &left, i / width);
        terms y = row_of(&operands[1], &right, i / (count / batches) * width + i % width);
        result->bounds[i] = is_float(result) ? bound_dot(result->tensor.dtype, x, y)
                                             : (bound){.unknown = any_unknown(x) || any_unknown(y)};
    }
}

/* ---- Graphs ---- */

/* An index in doubt may have been any, and so may the element that it reads or writes. */
static bool has_index_in_doubt(const frit_node *node, const answer *operands) {
    if (node->op != FRIT_OP_TAKE && node->op != FRIT_OP_SCATTER) return false;
    for (int64_t i = frit_tensor_count(&operands[1].tensor); i-- > 0;)
        if (operands[1].bounds[i].unknown) return true;
    return false;
}

static void bound_result(const oracle *o, const frit_node *node, const answer *operands,
                         const answer *result) {
    frit_arena *scratch = frit_arena_child(o->evaluation.arena);
    switch (frit_node_family(node)) {
    case FRIT_FAMILY_POINTWISE:
        for (int64_t i = frit_tensor_count(&result->tensor); i-- > 0;)
            result->bounds[i] = bound_element(o, node, operands, result, i);
        break;
    case FRIT_FAMILY_VIEW:
    case FRIT_FAMILY_JOIN:
    case FRIT_FAMILY_GATHER: bound_movement(o, scratch, node, operands, result); break;
    case FRIT_FAMILY_SCATTER: bound_scatter(o, scratch, node, operands, result); break;
    case FRIT_FAMILY_SCAN:
    case FRIT_FAMILY_SORT: bound_lines(o, scratch, node, operands, result); break;
    case FRIT_FAMILY_REDUCE: bound_reduce(scratch, node, operands, result); break;
    case FRIT_FAMILY_CONTRACT: bound_contract(scratch, node, operands, result); break;
    default: break;
    }
    bool is_in_doubt = has_index_in_doubt(node, operands);
    for (int64_t i = frit_tensor_count(&result->tensor); i-- > 0 && is_in_doubt;)
        result->bounds[i] = unknown_bound;
    bool is_half = frit_dtype_is_half(result->tensor.dtype); /* bounded in float32 so far */
    for (int64_t i = frit_tensor_count(&result->tensor); i-- > 0 && is_half;)
        result->bounds[i] = bound_narrowed(result->bounds[i], result->tensor.dtype);
    frit_arena_free(scratch);
}

static answer *answer_graph(const oracle *o, const frit_graph *graph, const answer *inputs);

static bool holds(const answer *condition) {
    return value_at(&condition->tensor, 0).integer != 0;
}

/* The slice shares the elements and bounds of the whole. */
static answer slice_of(const answer *whole, int64_t place) {
    answer slice = *whole;
    slice.tensor.rank--;
    memcpy(slice.tensor.shape, whole->tensor.shape + 1, slice.tensor.rank * sizeof(int64_t));
    slice.tensor.data = (char *)slice.tensor.data + place * frit_tensor_bytes(&slice.tensor);
    slice.bounds += place * frit_tensor_count(&slice.tensor);
    return slice;
}

static answer empty_answer(const oracle *o, frit_type type) {
    frit_tensor like = frit_type_at_sizes(type, o->evaluation.sizes);
    frit_arena *arena = o->evaluation.arena;
    return exact_answer(arena, frit_tensor_new(arena, like.dtype, like.rank, like.shape));
}

static answer *answer_loop(const oracle *o, const frit_node *node, const answer *operands) {
    answer *inputs = FRIT_COPY(o->evaluation.arena, answer, operands, node->operand_count);
    answer *results = FRIT_NEW(o->evaluation.arena, answer, node->result_count);
    int carried = frit_carried_count(node);
    for (int r = carried; r < node->result_count; r++)
        results[r] = empty_answer(o, node->results[r].type);
    int64_t length = 0;
    (void)frit_expr_evaluate(node->attributes.length, o->evaluation.sizes, &length);
    for (int64_t step = 0; step < length; step++) {
        int64_t place = node->attributes.descending ? length - 1 - step : step;
        for (int i = carried; i < node->operand_count; i++)
            if (frit_input_is_sliced(node, i)) inputs[i] = slice_of(&operands[i], place);
        const answer *outputs = answer_graph(o, node->region, inputs);
        memcpy(inputs, outputs, carried * sizeof(answer));
        for (int r = carried; r < node->result_count; r++) {
            answer slice = slice_of(&results[r], place);
            int64_t count = frit_tensor_count(&slice.tensor);
            if (!count) continue;
            memcpy(slice.tensor.data, outputs[r].tensor.data, frit_tensor_bytes(&slice.tensor));
            memcpy(slice.bounds, outputs[r].bounds, count * sizeof(bound));
        }
    }
    return memcpy(results, inputs, carried * sizeof(answer));
}

static answer *answer_while(const oracle *o, const frit_node *node, const answer *operands) {
    answer *state = FRIT_COPY(o->evaluation.arena, answer, operands, node->operand_count);
    while (holds(state))
        memcpy(state, answer_graph(o, node->region, state + 1),
               node->region->outputs.count * sizeof(answer));
    return state + 1;
}

static answer *answer_node(const oracle *o, const frit_node *node, const answer *operands) {
    if (node->op == FRIT_OP_LOOP) return answer_loop(o, node, operands);
    if (node->op == FRIT_OP_WHILE) return answer_while(o, node, operands);
    if (node->op == FRIT_OP_BRANCH)
        return answer_graph(o, holds(operands) ? node->region : node->region->otherwise,
                            operands + 1);
    if (node->region) return answer_graph(o, node->region, operands);
    if (node->op == FRIT_OP_EXTERNAL) return FRIT_COPY(o->evaluation.arena, answer, operands, 1);
    frit_arena *arena = o->evaluation.arena;
    frit_tensor *tensors = FRIT_NEW(arena, frit_tensor, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) tensors[i] = operands[i].tensor;
    frit_tensor *computed = FRIT_NEW(arena, frit_tensor, node->result_count);
    frit_evaluate_node(&o->evaluation, node, tensors, computed);

    answer *results = FRIT_NEW(arena, answer, node->result_count);
    for (int i = 0; i < node->result_count; i++) {
        results[i] = exact_answer(arena, computed[i]);
        bound_result(o, node, operands, &results[i]);
        /* The evaluator's is a right answer, so this would be a mistake in the bounds. */
        FRIT_ASSERT(frit_arena_error(arena), answer_first_miss(&results[i], &computed[i]) < 0);
    }
    return results;
}

static answer *answer_graph(const oracle *o, const frit_graph *graph, const answer *inputs) {
    frit_arena *arena = o->evaluation.arena;
    answer *values = FRIT_NEW(arena, answer, graph->value_count);
    for (int i = 0; i < graph->inputs.count; i++)
        values[graph->inputs.items[i].value->id] = inputs[i];

    frit_node_list order = frit_graph_order(graph, arena);
    for (int at = graph->inputs.count; at < order.count; at++) {
        const frit_node *node = order.items[at];
        answer *operands = FRIT_NEW(arena, answer, node->operand_count);
        for (int i = 0; i < node->operand_count; i++) operands[i] = values[node->operands[i]->id];
        answer *results = answer_node(o, node, operands);
        for (int i = 0; i < node->result_count; i++) values[node->results[i].id] = results[i];
    }

    answer *outputs = FRIT_NEW(arena, answer, graph->outputs.count + graph->inputs.count);
    for (int i = 0; i < graph->outputs.count; i++)
        outputs[i] = values[graph->outputs.items[i].value->id];
    for (int i = 0; i < graph->inputs.count; i++) {
        const frit_node *write = frit_last_write(graph->inputs.items[i].value);
        if (write) outputs[graph->outputs.count + i] = values[write->operands[0]->id];
    }
    return outputs;
}

/* ---- Complex values, which are bounded by way of their parts ---- */

/* Whether splitting gives the node a formula with an error of its own, as docs/complex.md allows.
 */
static bool splits_inexactly(const frit_node *node) {
    if (!frit_node_has_complex(node)) return false;
    if (node->attributes.given & FRIT_HAS(COMBINE))
        return frit_combiner_named(node->attributes.combine) == FRIT_OP_MUL;
    return node->op == FRIT_OP_REDUCE_PROD || node->op == FRIT_OP_ABS ||
           (frit_node_family(node) == FRIT_FAMILY_POINTWISE &&
            frit_ops[node->op].traits & FRIT_COSTLY);
}

static void mark_answers_of_parts(frit_arena *arena, const frit_graph *graph, answer *answers) {
    bool *follows = FRIT_NEW(arena, bool, graph->node_count);
    frit_node_list order = frit_graph_order(graph, arena);
    for (int at = 0; at < order.count; at++) {
        const frit_node *node = order.items[at];
        follows[node->id] = splits_inexactly(node);
        for (int i = 0; i < node->operand_count; i++)
            follows[node->id] |= follows[node->operands[i]->node->id];
    }
    for (int i = 0; i < graph->outputs.count; i++)
        answers[i].is_of_parts = follows[graph->outputs.items[i].value->node->id];
    for (int i = 0; i < graph->inputs.count; i++) {
        const frit_node *write = frit_last_write(graph->inputs.items[i].value);
        if (write) answers[graph->outputs.count + i].is_of_parts = follows[write->id];
    }
}

/* What the evaluator makes of complex values whole has to lie within the bounds of their parts, so
 * that the splitting is checked and not trusted. Its formulas are held to mpmath elsewhere. */
static void check_splitting(const oracle *o, const frit_graph *graph, const frit_tensor *inputs,
                            const answer *answers) {
    frit_tensor *outputs = FRIT_NEW(o->evaluation.arena, frit_tensor, graph->outputs.count);
    frit_evaluate(&o->evaluation, graph, inputs, outputs);
    for (int i = 0; i < graph->outputs.count; i++) {
        frit_tensor pairs = as_pairs(outputs[i]);
        if (!answers[i].is_of_parts && answer_first_miss(&answers[i], &pairs) >= 0)
            frit_raise(graph->error, FRIT_ERROR_MISMATCH, "splitting complex values changes %s",
                       graph->outputs.items[i].name);
    }
}

answer *oracle_answers(frit_arena *arena, const frit_graph *graph, const int64_t *sizes,
                       const frit_tensor *inputs, const frit_settings *settings) {
    bool on_gpu = settings->target && frit_target_is_gpu(settings->target);
    oracle o = {{.arena = arena, .sizes = sizes}, settings->strict, on_gpu && !settings->strict};
    answer *given = FRIT_NEW(arena, answer, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        given[i] = exact_answer(arena, as_pairs(inputs[i]));
    frit_graph *flat = frit_decompose((frit_graph *)graph);
    const frit_graph *split = frit_split_complex(flat);
    if (split == flat) return answer_graph(&o, graph, given);
    answer *answers = answer_graph(&o, split, given);
    mark_answers_of_parts(arena, flat, answers);
    check_splitting(&o, graph, inputs, answers);
    return answers;
}

/* ---- Judging ---- */

/* By bytes, so that a bool must be 0 or 1. */
static bool same_element(const frit_tensor *a, const frit_tensor *b, int64_t i) {
    frit_element_room x = {0}, y = {0};
    frit_element_copy(a->dtype, &x, 0, a->data, i);
    frit_element_copy(a->dtype, &y, 0, b->data, i);
    return memcmp(&x, &y, (size_t)frit_dtypes[a->dtype].size) == 0;
}

int64_t answer_first_miss(const answer *expected, const frit_tensor *actual) {
    int64_t count = frit_tensor_count(actual);
    for (int64_t i = 0; i < count; i++) {
        bound b = expected->bounds[i];
        bool allowed = is_float(expected) ? bound_allows(b, value_at(actual, i).real)
                                          : b.unknown || same_element(&expected->tensor, actual, i);
        if (!allowed) return i;
    }
    return -1;
}

void tally_add(tally *into, const answer *expected) {
    int64_t count = frit_tensor_count(&expected->tensor);
    into->outputs += count > 0;
    for (int64_t i = 0; i < count; i++) {
        bound b = expected->bounds[i];
        double share = 1 / (double)count;
        if (b.unknown || b.high - b.low > 0.05 * fmax(fabs(b.low), 1)) {
            into->unknown += share;
        } else if (isnan(b.low)) {
            into->nan += share;
        } else if (bound_is_exact(b)) {
            into->exact += share;
        }
    }
}
