/* Arithmetic on the elements of small values, where those are expressions in the symbols. */
#include <math.h>

#include "formats/onnx/known.h"

enum { LARGEST_DIVISOR = 1 << 16 };

static void add_proviso(step *s, frit_onnx_proviso added) {
    added.earlier[0] = s->proviso;
    s->proviso = FRIT_COPY(s->importer->scratch, frit_onnx_proviso, &added, 1);
}

void frit_onnx_inherit(step *s, const frit_known *operand) {
    if (operand->proviso) add_proviso(s, (frit_onnx_proviso){.earlier[1] = operand->proviso});
}

/* The message is "A WHAT". */
static void assume(step *s, frit_expr condition, frit_expr a, const char *what) {
    frit_arena *arena = s->importer->scratch;
    if (frit_expr_is(condition, true)) return;
    add_proviso(
        s, (frit_onnx_proviso){
               condition, .message = frit_format(arena, "%s %s", frit_expr_text(arena, a), what)});
}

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

static void assume_held(step *s, frit_expr a, frit_dtype dtype) {
    bool real = frit_dtype_is_real(dtype);
    int64_t whole = (int64_t)1 << (frit_dtypes[dtype].fraction_bits + 1);
    frit_expr low = frit_expr_index(a->pool, real ? -whole : frit_number_lowest(dtype).integer);
    frit_expr high = frit_expr_index(a->pool, real ? whole : frit_number_highest(dtype).integer);
    assume(s, frit_expr_and(frit_expr_le(low, a), frit_expr_le(a, high)), a,
           frit_format(s->importer->scratch, "must fit in %s", frit_dtypes[dtype].name));
}

/* An index stands for an element of a narrower dtype only while that dtype holds it exactly. */
static frit_expr held_by_result(step *s, frit_expr a) {
    frit_dtype dtype = s->node->results[0].type.dtype;
    if (!a || dtype == FRIT_BOOL || dtype == FRIT_I64) return a;
    if (!frit_expr_is_constant(a)) {
        assume_held(s, a, dtype);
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
static frit_expr rounded_quotient(step *s, int j) {
    const frit_node *source = s->node->operands[0]->node;
    frit_dtype dtype = s->node->operands[0]->type.dtype;
    if ((source->op != FRIT_OP_DIV && source->op != FRIT_OP_MUL) ||
        (dtype != FRIT_F32 && dtype != FRIT_F64))
        return NULL;
    const frit_known *dividend = recall(s->importer, source->operands[0]);
    frit_expr a = dividend->parts[j].known;
    int64_t divisor =
        divisor_of(source->op, recall(s->importer, source->operands[1])->parts[j].known);
    if (!a || a->dtype != FRIT_INDEX || !divisor) return NULL;
    frit_onnx_inherit(s, dividend);
    assume_held(s, frit_expr_plus(magnitude(a), divisor), dtype);
    if (s->node->op == FRIT_OP_FLOOR) return frit_expr_over(a, divisor);
    if (s->node->op == FRIT_OP_CEIL) return frit_expr_over_up(a, divisor);
    return on_indices(FRIT_OP_DIV_TRUNC, a, frit_expr_index(a->pool, divisor));
}

/* Exporters write the extent after a stride as (n - 1)/2 + 1. Rounded toward 0, that differs from
 * the convolution's own extent only where n is 0; but to allow for that, nothing would cancel. */
static frit_expr strided_extent(step *s, frit_expr a, frit_expr b) {
    assume(s, frit_expr_le(frit_expr_index(a->pool, 0), a), a,
           "is divided, and must not be negative");
    return frit_expr_div(a, b);
}

static frit_expr pointwise_element(step *s, int j) {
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

bool frit_onnx_follow_pointwise(step *s) {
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

bool frit_onnx_follow_reduction(step *s) {
    if (s->count != 1 || !s->operands[0].elements ||
        !frit_dtype_is(s->node->results[0].type.dtype, FRIT_KIND_SIGNED))
        return false;
    frit_expr total = s->operands[0].elements[0];
    for (int j = 1; j < s->operands[0].count && total; j++)
        total = on_indices(s->node->op, total, s->operands[0].elements[j]);
    s->parts[0].known = held_by_result(s, total);
    return true;
}
