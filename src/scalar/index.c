/* The algebra of indices. Its rules undo the flattening and unflattening that views pile up.
 * Where a rule cancels a symbolic divisor, it takes that divisor not to be 0. */
#include "base/tensor.h"
#include "scalar/build.h"
#include "scalar/polynomial.h"
#include "scalar/rewrite.h"

/* Dividing a sum takes it apart, so that terms multiply along a chain of views; up to here. */
enum { MAX_DIVIDED_TERMS = 32 };

static bool is_below(frit_expr a, frit_expr limit) {
    return frit_index_proves(frit_expr_index(a->pool, 0), 0, a) && frit_index_proves(a, 1, limit);
}

static frit_expr settled(frit_expr a) {
    bool one_value =
        a->range.min == a->range.max && a->range.min != INT64_MIN && a->range.min != INT64_MAX;
    return one_value ? frit_expr_index(a->pool, a->range.min) : a;
}

/* ---- Sums and products ---- */

static void multiply_out(frit_polynomial *product, frit_expr a, frit_expr b) {
    frit_polynomial scales;
    frit_polynomial_set(&scales, b);
    frit_polynomial_clear(product, a->pool);
    for (int i = 0; i < scales.count; i++) frit_polynomial_add(product, a, scales.terms[i]);
}

static frit_expr multiply(frit_expr a, frit_expr b) {
    frit_polynomial product;
    multiply_out(&product, a, b);
    return frit_polynomial_build(&product);
}

/* How many divisions an index holds, looking a few levels down. */
static int count_divisions(frit_expr a, int levels) {
    if (!a || levels == 0) return 0;
    bool divides = a->op == FRIT_SCALAR_DIV || a->op == FRIT_SCALAR_REM;
    if (!divides && a->op != FRIT_SCALAR_ADD && a->op != FRIT_SCALAR_MUL) return 0;
    return divides + count_divisions(a->operands[0], levels - divides) +
           count_divisions(a->operands[1], levels - divides);
}

static int divisions_in(const frit_polynomial *sum) {
    int count = 0;
    for (int i = 0; i < sum->count; i++) count += count_divisions(sum->terms[i].product, 4);
    return count;
}

/* (x / d) * d + x % d  ->  x */
static bool rejoin_term(frit_polynomial *sum, frit_term term, frit_expr remainder) {
    frit_expr x = remainder->operands[0], d = remainder->operands[1];
    frit_term scale = frit_term_without(term, remainder);
    if (scale.coefficient == INT64_MIN) return false;
    frit_term minus_scale = {-scale.coefficient, scale.product};
    frit_polynomial joined = *sum;
    frit_polynomial_add(&joined, remainder, minus_scale);
    frit_polynomial_add(&joined, x, scale);
    frit_polynomial_add(&joined, multiply(frit_expr_div(x, d), d), minus_scale);
    if (joined.overflowed || divisions_in(&joined) >= divisions_in(sum)) return false;
    *sum = joined;
    return true;
}

static bool rejoin_once(frit_polynomial *sum) {
    int dividing_terms = 0;
    for (int i = 0; i < sum->count; i++)
        dividing_terms += count_divisions(sum->terms[i].product, 1) > 0;
    for (int i = 0; i < sum->count && dividing_terms > 1; i++) {
        frit_factors factors;
        frit_term_factors(sum->terms[i], &factors);
        for (int j = 0; j < factors.count; j++)
            if (factors.items[j]->op == FRIT_SCALAR_REM &&
                rejoin_term(sum, sum->terms[i], factors.items[j]))
                return true;
    }
    return false;
}

static frit_expr rejoined(frit_polynomial *sum) {
    while (rejoin_once(sum)) continue;
    return frit_polynomial_build(sum);
}

static frit_expr add_scaled(frit_expr a, frit_expr b, frit_term scale) {
    frit_polynomial sum;
    frit_polynomial_set(&sum, a);
    frit_polynomial_add(&sum, b, scale);
    return rejoined(&sum);
}

/* Its terms may join as those of any sum do, and would when it is printed and read. */
static frit_expr multiply_and_rejoin(frit_expr a, frit_expr b) {
    frit_polynomial product;
    multiply_out(&product, a, b);
    return rejoined(&product);
}

/* ---- Quotients and remainders ---- */

typedef struct division {
    frit_expr quotient, remainder;
} division;

/* Writes `a` as quotient * divisor + remainder, taking the terms that `lead` divides. */
static division take_multiples(frit_expr a, frit_expr divisor, frit_term lead) {
    frit_polynomial rest, quotient;
    frit_polynomial_set(&rest, a);
    frit_polynomial_clear(&quotient, a->pool);
    for (int i = 0; i < rest.count; i++) {
        frit_term term = rest.terms[i], part = {0, NULL};
        if (!term.product && !lead.product)
            part.coefficient = frit_floor_divide(term.coefficient, lead.coefficient);
        if (part.coefficient || frit_term_divide(term, lead, &part))
            frit_polynomial_add_term(&quotient, part);
    }
    frit_expr whole = frit_polynomial_build(&quotient);
    frit_polynomial_add(&rest, multiply(whole, divisor), frit_term_minus_one);
    return (division){whole, frit_polynomial_build(&rest)};
}

static division divide(frit_expr a, frit_expr divisor);

/* (g*x + y) / (g*d)  ->  x / d, leaving g*(x % d) + y,   when 0 <= y < g */
static bool cancel_common_factor(frit_expr a, frit_term divisor, division *result) {
    frit_polynomial sum;
    frit_polynomial_set(&sum, a);
    for (int i = 0; i < sum.count; i++) {
        frit_term common = frit_term_common(sum.terms[i], divisor), smaller;
        if (!sum.terms[i].product || (common.coefficient == 1 && !common.product)) continue;
        frit_expr factor = frit_term_build(a->pool, common);
        division parts = take_multiples(a, factor, common);
        if (!is_below(parts.remainder, factor) || !frit_term_divide(divisor, common, &smaller))
            continue;
        *result = divide(parts.quotient, frit_term_build(a->pool, smaller));
        result->remainder = frit_expr_add(multiply(result->remainder, factor), parts.remainder);
        return true;
    }
    return false;
}

static bool divides_by_constant(frit_expr a, frit_scalar_op op) {
    return a->op == op && frit_expr_is_constant(a->operands[1]) &&
           a->operands[1]->number.integer > 0;
}

/* (x / b + k) / c  ->  (x + k*b) / (b*c), so that one extent has one form however it was halved.
 * An address keeps its k, which tells a neighbour. Gives NULL if `a` is not of this form. */
static frit_expr divide_quotient(frit_expr a, int64_t c) {
    bool is_shifted =
        a->op == FRIT_SCALAR_ADD && !a->variables && frit_expr_is_constant(a->operands[1]);
    frit_expr quotient = is_shifted ? a->operands[0] : a;
    int64_t k = is_shifted ? a->operands[1]->number.integer : 0, both;
    if (!divides_by_constant(quotient, FRIT_SCALAR_DIV) || k < 0 || k >= c) return NULL;
    int64_t b = quotient->operands[1]->number.integer;
    if (__builtin_mul_overflow(b, c, &both) || (k && both > FRIT_MAX_ELEMENTS)) return NULL;
    return frit_expr_over(frit_expr_plus(quotient->operands[0], k * b), both);
}

/* (x % (b*c)) / c  ->  (x / c) % b,  leaving x % c */
static division divide_plainly(frit_expr a, frit_expr divisor) {
    division result = {settled(frit_expr_intern_binary(FRIT_SCALAR_DIV, a, divisor)),
                       frit_expr_intern_binary(FRIT_SCALAR_REM, a, divisor)};
    if (frit_expr_is_constant(result.quotient))
        return (division){result.quotient, frit_expr_sub(a, multiply(result.quotient, divisor))};
    int64_t c = frit_expr_is_constant(divisor) ? divisor->number.integer : 0;
    frit_expr merged = c > 0 ? divide_quotient(a, c) : NULL;
    if (merged) result.quotient = merged;
    if (c > 0 && divides_by_constant(a, FRIT_SCALAR_REM) && a->operands[1]->number.integer % c == 0)
        result = (division){
            frit_expr_modulo(frit_expr_over(a->operands[0], c), a->operands[1]->number.integer / c),
            frit_expr_modulo(a->operands[0], c)};
    return result;
}

/* (q*d + r) / d  ->  q + r / d */
static division divide(frit_expr a, frit_expr divisor) {
    frit_expr zero = frit_expr_index(a->pool, 0);
    if (frit_expr_is(divisor, 0) || is_below(a, divisor)) return (division){zero, a};
    if (divisor->range.max < 0) {
        division mirrored = divide(frit_expr_times(a, -1), frit_expr_times(divisor, -1));
        return (division){mirrored.quotient, frit_expr_times(mirrored.remainder, -1)};
    }
    frit_polynomial terms;
    frit_polynomial_set(&terms, a);
    if (terms.count > MAX_DIVIDED_TERMS) return divide_plainly(a, divisor);
    frit_polynomial_set(&terms, divisor);
    division parts = take_multiples(a, divisor, terms.terms[0]), rest;
    if (parts.remainder == zero || is_below(parts.remainder, divisor)) return parts;
    if (terms.count > 1 || divisor->range.min < 0) return divide_plainly(a, divisor);
    if (!cancel_common_factor(parts.remainder, terms.terms[0], &rest))
        rest = divide_plainly(parts.remainder, divisor);
    return (division){frit_expr_add(parts.quotient, rest.quotient), rest.remainder};
}

/* ---- Order ---- */

static frit_expr commuted(frit_scalar_op op, frit_expr a, frit_expr b) {
    bool swap = frit_expr_is_constant(a) || (!frit_expr_is_constant(b) && b->hash < a->hash);
    return swap ? frit_expr_intern_binary(op, b, a) : frit_expr_intern_binary(op, a, b);
}

static frit_expr extreme(frit_scalar_op op, frit_expr a, frit_expr b) {
    if (frit_index_proves(a, 0, b)) return op == FRIT_SCALAR_MIN ? a : b;
    if (frit_index_proves(b, 0, a)) return op == FRIT_SCALAR_MIN ? b : a;
    return commuted(op, a, b);
}

static frit_expr order(frit_scalar_op op, frit_expr a, frit_expr b) {
    int64_t gap = op == FRIT_SCALAR_LT;
    if (frit_index_proves(a, gap, b)) return frit_expr_bool(a->pool, true);
    if (frit_index_proves(b, 1 - gap, a)) return frit_expr_bool(a->pool, false);
    return frit_expr_intern_binary(op, a, b);
}

static frit_expr equality(frit_scalar_op op, frit_expr a, frit_expr b) {
    if (a != b && !frit_index_proves(a, 1, b) && !frit_index_proves(b, 1, a))
        return commuted(op, a, b);
    return frit_expr_bool(a->pool, (a == b) == (op == FRIT_SCALAR_EQ));
}

/* Notes that `a` is 1. A stretch is 1 only when both its operands are. */
static void assume_one(frit_rewriter *ones, frit_expr a) {
    if (frit_table_find_pointer(&ones->done, a)) return;
    frit_rewriter_map(ones, a, frit_expr_index(a->pool, 1));
    for (int i = 0; i < a->count && a->op == FRIT_SCALAR_STRETCH; i++)
        assume_one(ones, a->operands[i]);
}

/* Leaves a stretch as it is unless it becomes 1: building it anew would ask this question again. */
static frit_expr stretch_of_ones(frit_rewriter *ones, frit_expr a) {
    if (a->op != FRIT_SCALAR_STRETCH) return NULL;
    frit_expr first = frit_rewrite(ones, a->operands[0]);
    return frit_expr_is(first, 1) && frit_rewrite(ones, a->operands[1]) == first ? first : a;
}

/* Whether `b` must be 1 when `a` is, so that `b` never stretches `a`. */
static bool is_one_with(frit_expr b, frit_expr a) {
    if (a == b || a->range.min > 1 || a->range.max < 1) return true;
    frit_rewriter ones = frit_rewriter_new(frit_arena_child(a->pool->arena), stretch_of_ones, NULL);
    assume_one(&ones, a);
    bool is_one = frit_expr_is(frit_rewrite(&ones, b), 1);
    frit_arena_free(ones.done.arena);
    return is_one;
}

/* Two extents that broadcast are equal, or one is 1; so either may stand for both when the other
 * cannot stretch it. A constant is preferred. */
static frit_expr stretch(frit_expr a, frit_expr b) {
    if (frit_expr_is(a, 1) ||
        (frit_expr_is_constant(b) && !frit_expr_is(b, 1) && !frit_expr_is_constant(a)))
        return b;
    if (is_one_with(b, a)) return a;
    if (is_one_with(a, b)) return b;
    return commuted(FRIT_SCALAR_STRETCH, a, b);
}

frit_expr frit_index_binary(frit_scalar_op op, frit_expr a, frit_expr b) {
    switch (op) {
    case FRIT_SCALAR_ADD: return add_scaled(a, b, frit_term_one);
    case FRIT_SCALAR_SUB: return add_scaled(a, b, frit_term_minus_one);
    case FRIT_SCALAR_MUL: return multiply_and_rejoin(a, b);
    case FRIT_SCALAR_DIV: return divide(a, b).quotient;
    case FRIT_SCALAR_REM: return divide(a, b).remainder;
    case FRIT_SCALAR_MIN:
    case FRIT_SCALAR_MAX: return extreme(op, a, b);
    case FRIT_SCALAR_STRETCH: return stretch(a, b);
    case FRIT_SCALAR_LT:
    case FRIT_SCALAR_LE: return order(op, a, b);
    default:
        FRIT_ASSERT(frit_arena_error(a->pool->arena), op == FRIT_SCALAR_EQ || op == FRIT_SCALAR_NE);
        return equality(op, a, b);
    }
}

frit_expr frit_expr_plus(frit_expr a, int64_t b) {
    return frit_expr_add(a, frit_expr_index(a->pool, b));
}

frit_expr frit_expr_times(frit_expr a, int64_t b) {
    return frit_expr_mul(a, frit_expr_index(a->pool, b));
}

frit_expr frit_expr_over(frit_expr a, int64_t b) {
    return frit_expr_div(a, frit_expr_index(a->pool, b));
}

frit_expr frit_expr_over_up(frit_expr a, int64_t b) {
    return frit_expr_over(frit_expr_plus(a, b - 1), b);
}

frit_expr frit_expr_modulo(frit_expr a, int64_t b) {
    return frit_expr_rem(a, frit_expr_index(a->pool, b));
}

frit_expr frit_expr_product(frit_pool *pool, int count, const frit_expr *factors) {
    frit_expr product = frit_expr_index(pool, 1);
    for (int i = 0; i < count; i++) product = frit_expr_mul(product, factors[i]);
    return product;
}

static frit_expr largest_by_halves(int count, const frit_expr *items) {
    if (count == 1) return items[0];
    frit_expr first = largest_by_halves(count / 2, items);
    return frit_expr_max(first, largest_by_halves(count - count / 2, items + count / 2));
}

frit_expr frit_expr_largest(frit_pool *pool, int count, const frit_expr *items) {
    if (count == 0) return frit_expr_index(pool, 0);
    frit_table seen = {.arena = frit_arena_child(pool->arena)};
    frit_expr_list distinct = {0};
    for (int i = 0; i < count; i++) {
        if (frit_table_find_pointer(&seen, items[i])) continue;
        frit_table_put_pointer(&seen, items[i], items[i]);
        FRIT_PUSH(seen.arena, &distinct, items[i]);
    }
    frit_expr largest = largest_by_halves(distinct.count, distinct.items);
    frit_arena_free(seen.arena);
    return largest;
}
