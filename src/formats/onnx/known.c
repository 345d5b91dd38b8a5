/* Models compute shapes with tensors, and frit needs them as extents. Such tensors are imported
 * like any other; when one is wanted as a shape, the primitives that define it are run here on
 * expressions. So every operator that is built from those primitives works in shapes too. */
#include <math.h>

#include "eval/eval.h"
#include "formats/onnx/importer.h"

enum { LARGEST_DIVISOR = 1 << 16 };

static const frit_known *recall(const frit_importer *importer, frit_value value) {
    return frit_table_find_pointer(&importer->known, value);
}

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

static frit_expr constant(frit_pool *pool, frit_dtype dtype, frit_number number) {
    return frit_expr_constant(pool, frit_dtype_is(dtype, FRIT_INTEGERS) ? FRIT_INDEX : dtype,
                              number);
}

/* One node, whose operands have parts, and the parts of its result, which start as unknown. A rule
 * that returns false has left them so. */
typedef struct step {
    frit_importer *importer;
    const frit_node *node;
    const frit_known *operands;
    int count;
    frit_onnx_part *parts;
} step;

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

    FRIT_LIST(frit_onnx_part) numbered = {0};
    frit_tensor *operands = FRIT_NEW(s->importer->scratch, frit_tensor, node->operand_count);
    if (gathers) operands[1] = constant_operand(s, 1);
    for (int i = 0; i < node->operand_count - gathers; i++) {
        operands[i] = new_operand(s, i, FRIT_I32);
        for (int j = 0; j < s->operands[i].count; j++) {
            ((int32_t *)operands[i].data)[j] = numbered.count;
            FRIT_PUSH(s->importer->scratch, &numbered, s->operands[i].parts[j]);
        }
    }
    frit_definition numbers = node->results[0];
    numbers.type.dtype = FRIT_I32;
    frit_node mover = *node;
    mover.results = &numbers;
    const int32_t *moved = evaluate(s, &mover, operands).data;
    for (int j = 0; j < s->count; j++) s->parts[j] = numbered.items[moved[j]];
    return true;
}

/* ---- Arithmetic on symbols ---- */

static frit_expr magnitude(frit_expr a) {
    return frit_expr_max(a, frit_expr_times(a, -1));
}

/* `size` with the sign of `a`, which does not matter where `a` is 0. */
static frit_expr signed_as(frit_expr a, frit_expr size) {
    if (a->range.max <= 0) return frit_expr_times(size, -1);
    frit_expr negative = frit_expr_lt(a, frit_expr_index(a->pool, 0));
    return frit_expr_select(negative, frit_expr_times(size, -1), size);
}

static frit_expr on_indices(frit_primitive op, frit_expr a, frit_expr b) {
    switch (op) {
    case FRIT_OP_NEG: return frit_expr_times(a, -1);
    case FRIT_OP_ABS: return magnitude(a);
    case FRIT_OP_ADD:
    case FRIT_OP_REDUCE_SUM: return frit_expr_add(a, b);
    case FRIT_OP_SUB: return frit_expr_sub(a, b);
    case FRIT_OP_MUL:
    case FRIT_OP_REDUCE_PROD: return frit_expr_mul(a, b);
    case FRIT_OP_DIV_TRUNC:
        return signed_as(a, signed_as(b, frit_expr_div(magnitude(a), magnitude(b))));
    case FRIT_OP_REM_TRUNC: return signed_as(a, frit_expr_rem(magnitude(a), magnitude(b)));
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_REDUCE_MAX: return frit_expr_max(a, b);
    case FRIT_OP_MINIMUM:
    case FRIT_OP_REDUCE_MIN: return frit_expr_min(a, b);
    case FRIT_OP_EQUAL: return frit_expr_eq(a, b);
    case FRIT_OP_NOT_EQUAL: return frit_expr_ne(a, b);
    case FRIT_OP_LESS: return frit_expr_lt(a, b);
    case FRIT_OP_LESS_EQUAL: return frit_expr_le(a, b);
    default: return NULL;
    }
}

static frit_expr on_bools(frit_primitive op, frit_expr a, frit_expr b) {
    switch (op) {
    case FRIT_OP_NOT: return frit_expr_unary(FRIT_SCALAR_NOT, a);
    case FRIT_OP_AND: return frit_expr_and(a, b);
    case FRIT_OP_OR: return frit_expr_or(a, b);
    case FRIT_OP_XOR: return frit_expr_xor(a, b);
    default: return NULL;
    }
}

static frit_expr converted(frit_expr a, frit_dtype dtype) {
    frit_expr zero = frit_expr_index(a->pool, 0);
    if (a->dtype == FRIT_BOOL) a = frit_expr_select(a, frit_expr_index(a->pool, 1), zero);
    if (a->dtype != FRIT_INDEX) return NULL;
    return dtype == FRIT_BOOL ? frit_expr_ne(a, zero) : a;
}

static void require_held(const step *s, frit_expr a, frit_dtype dtype) {
    bool real = frit_dtype_is_real(dtype);
    int64_t whole = (int64_t)1 << (frit_dtypes[dtype].fraction_bits + 1);
    frit_expr low = frit_expr_index(a->pool, real ? -whole : frit_number_lowest(dtype).integer);
    frit_expr high = frit_expr_index(a->pool, real ? whole : frit_number_highest(dtype).integer);
    frit_graph_require(
        s->importer->graph, frit_expr_and(frit_expr_le(low, a), frit_expr_le(a, high)),
        "%s must fit in %s", frit_expr_text(s->importer->scratch, a), frit_dtypes[dtype].name);
}

/* An index stands for an element of a narrower dtype only while that dtype holds it exactly. */
static frit_expr held_by_result(const step *s, frit_expr a) {
    frit_dtype dtype = s->node->results[0].type.dtype;
    if (!a || dtype == FRIT_BOOL || dtype == FRIT_I64) return a;
    if (!frit_expr_is_constant(a)) {
        require_held(s, a, dtype);
        return a;
    }
    bool real = frit_dtype_is_real(dtype);
    frit_number number = real ? (frit_number){.real = (double)a->number.integer} : a->number;
    return constant(a->pool, dtype, frit_number_narrow(dtype, number));
}

frit_expr frit_onnx_whole(frit_expr a) {
    if (a->dtype == FRIT_INDEX) return a;
    double real = a->number.real;
    bool is_whole = real == floor(real) && fabs(real) <= (double)FRIT_MAX_ELEMENTS;
    return is_whole ? frit_expr_index(a->pool, (int64_t)real) : NULL;
}

/* Whole floats stay whole under these ops, and exact as long as their dtype holds them. */
static frit_expr on_floats(frit_primitive op, frit_expr a, frit_expr b) {
    a = frit_onnx_whole(a), b = frit_onnx_whole(b);
    if (!a || !b) return NULL;
    if (op == FRIT_OP_FLOOR || op == FRIT_OP_CEIL) return a;
    return op == FRIT_OP_ADD || op == FRIT_OP_SUB || op == FRIT_OP_MUL ? on_indices(op, a, b)
                                                                       : NULL;
}

/* What a `div` divides by, or a `mul` by a power of two does, if that is whole and small; or 0. */
static int64_t divisor_of(frit_primitive op, frit_expr operand) {
    if (!operand || !frit_expr_is_constant(operand)) return 0;
    double given = operand->number.real, divisor = op == FRIT_OP_MUL ? 1 / given : given;
    bool is_exact = op == FRIT_OP_DIV || frexp(given, &(int){0}) == 0.5;
    return is_exact && divisor >= 1 && divisor <= LARGEST_DIVISOR && divisor == floor(divisor)
               ? (int64_t)divisor
               : 0;
}

/* The floor, ceiling or whole part of a symbolic float over a whole one. The float quotient never
 * rounds to a whole number that it is not, as long as the dtype holds the sum of the two. */
static frit_expr rounded_quotient(const step *s, int j) {
    const frit_node *source = s->node->operands[0]->node;
    frit_dtype dtype = s->node->operands[0]->type.dtype;
    if ((source->op != FRIT_OP_DIV && source->op != FRIT_OP_MUL) ||
        (dtype != FRIT_F32 && dtype != FRIT_F64))
        return NULL;
    frit_expr a = recall(s->importer, source->operands[0])->parts[j].known;
    int64_t divisor =
        divisor_of(source->op, recall(s->importer, source->operands[1])->parts[j].known);
    if (!a || a->dtype != FRIT_INDEX || !divisor) return NULL;
    require_held(s, frit_expr_plus(magnitude(a), divisor), dtype);
    if (s->node->op == FRIT_OP_FLOOR) return frit_expr_over(a, divisor);
    if (s->node->op == FRIT_OP_CEIL) return frit_expr_over_up(a, divisor);
    return on_indices(FRIT_OP_DIV_TRUNC, a, frit_expr_index(a->pool, divisor));
}

/* Exporters write the extent after a stride as (n - 1)/2 + 1. Rounded toward 0, that differs from
 * the convolution's own extent only where n is 0; but to allow for that, nothing would cancel. */
static frit_expr strided_extent(const step *s, frit_expr a, frit_expr b) {
    frit_graph_require(s->importer->graph, frit_expr_le(frit_expr_index(a->pool, 0), a),
                       "%s is divided, and must not be negative",
                       frit_expr_text(s->importer->scratch, a));
    return frit_expr_div(a, b);
}

static frit_expr pointwise_element(const step *s, int j) {
    const frit_node *node = s->node;
    frit_expr a = s->operands[0].parts[j].known;
    frit_expr last = s->operands[node->operand_count - 1].parts[j].known;
    frit_dtype from = node->operands[node->operand_count - 1]->type.dtype;
    frit_dtype to = node->results[0].type.dtype;
    bool rounds = node->op == FRIT_OP_FLOOR || node->op == FRIT_OP_CEIL ||
                  (node->op == FRIT_OP_CONVERT && frit_dtype_is(to, FRIT_KIND_SIGNED));
    if (!a && rounds) return rounded_quotient(s, j);
    if (!a || !last || from == FRIT_U64 || to == FRIT_U64) return NULL; /* no index holds one */
    bool is_real = frit_dtype_is(from, FRIT_FLOATS);
    if (node->op == FRIT_OP_CONVERT && is_real && to == FRIT_I64) return frit_onnx_whole(a);
    if (node->op == FRIT_OP_CONVERT) return converted(a, to);
    if (is_real) return on_floats(node->op, a, last);
    if (node->op == FRIT_OP_DIV_TRUNC && a->range.min == -1 && a->range.max > 0 &&
        last->range.min > 1)
        return strided_extent(s, a, last);
    if (node->op != FRIT_OP_WHERE)
        return from == FRIT_BOOL ? on_bools(node->op, a, last) : on_indices(node->op, a, last);
    frit_expr chosen = s->operands[1].parts[j].known;
    return chosen ? frit_expr_select(a, chosen, last) : NULL;
}

static bool compute_pointwise(const step *s) {
    for (int j = 0; j < s->count; j++) {
        frit_expr condition = s->operands[0].parts[j].known;
        if (s->node->op == FRIT_OP_WHERE && condition && frit_expr_is_constant(condition)) {
            s->parts[j] = s->operands[frit_expr_is(condition, true) ? 1 : 2].parts[j];
        } else {
            s->parts[j].known = held_by_result(s, pointwise_element(s, j));
        }
    }
    return true;
}

static bool reduce_to_one(const step *s) {
    if (s->count != 1 || !s->operands[0].elements ||
        !frit_dtype_is(s->node->results[0].type.dtype, FRIT_KIND_SIGNED))
        return false;
    frit_expr total = s->operands[0].elements[0];
    for (int j = 1; j < s->operands[0].count && total; j++)
        total = on_indices(s->node->op, total, s->operands[0].elements[j]);
    s->parts[0].known = held_by_result(s, total);
    return true;
}

static bool compute(const step *s) {
    switch (frit_node_family(s->node)) {
    case FRIT_FAMILY_SOURCE:
        if (s->node->op != FRIT_OP_EXTENT)
            return s->node->op != FRIT_OP_INPUT && compute_constants(s);
        s->parts[0].known = s->node->attributes.value;
        return true;
    case FRIT_FAMILY_VIEW:
    case FRIT_FAMILY_JOIN:
    case FRIT_FAMILY_GATHER: return move_elements(s);
    case FRIT_FAMILY_POINTWISE: return compute_constants(s) || compute_pointwise(s);
    case FRIT_FAMILY_REDUCE: return compute_constants(s) || reduce_to_one(s);
    default: return compute_constants(s);
    }
}

/* ---- The walk ---- */

/* NOLINTBEGIN(misc-no-recursion): only into regions, whose nesting is bounded */

/* Parts that are known are also the elements, if that is all of them. */
static frit_known sum_up(const step *s, frit_value obstacle) {
    frit_expr *elements = FRIT_NEW(s->importer->scratch, frit_expr, s->count);
    for (int j = 0; j < s->count; j++) {
        elements[j] = s->parts[j].known;
        if (!elements[j]) return (frit_known){s->count, NULL, obstacle, s->parts};
    }
    return (frit_known){s->count, elements, NULL, s->parts};
}

static frit_known work_out(frit_importer *importer, frit_value value) {
    const frit_node *node = value->node;
    frit_known *operands = FRIT_NEW(importer->scratch, frit_known, node->operand_count);
    frit_value obstacle = value;
    bool can_follow = !node->region || node->op == FRIT_OP_COMPOSITE;
    for (int i = node->operand_count - 1; i >= 0; i--) {
        operands[i] = *recall(importer, node->operands[i]);
        if (!operands[i].elements) obstacle = operands[i].obstacle;
        can_follow &= operands[i].parts != NULL;
    }
    if (node->region && can_follow) {
        for (int i = 0; i < node->operand_count; i++)
            remember(importer, node->region->inputs.items[i].value, operands[i]);
        return frit_onnx_known(importer, node->region->outputs.items[value - node->results].value);
    }
    int count = count_of(value);
    step s = {importer, node, operands, count, FRIT_NEW(importer->scratch, frit_onnx_part, count)};
    for (int j = 0; j < count; j++) s.parts[j] = (frit_onnx_part){NULL, value, j};
    if (can_follow && count) compute(&s);
    return sum_up(&s, obstacle);
}

frit_known frit_onnx_known(frit_importer *importer, frit_value value) {
    frit_value_list pending = {0};
    FRIT_PUSH(importer->scratch, &pending, value);
    while (pending.count) {
        int waiting = pending.count;
        frit_value next = pending.items[waiting - 1];
        if (!recall(importer, next) && count_of(next) < 0)
            remember(importer, next, (frit_known){.obstacle = next});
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

frit_expr frit_onnx_known_scalar(frit_importer *importer, frit_value value) {
    frit_known known = frit_onnx_known(importer, value);
    return known.elements ? known.elements[0] : NULL;
}
