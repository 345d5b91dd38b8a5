#include "scalar/polynomial.h"

#include <string.h>

#include "scalar/build.h"

static bool precedes(frit_expr a, frit_expr b) {
    if (!a || !b) return a != NULL;
    return a->variables != b->variables ? a->variables < b->variables : a->hash < b->hash;
}

void frit_term_factors(frit_term term, frit_factors *factors) {
    factors->count = 0;
    for (frit_expr rest = term.product; rest;) {
        bool more = rest->op == FRIT_SCALAR_MUL;
        factors->items[factors->count++] = more ? rest->operands[1] : rest;
        rest = more ? rest->operands[0] : NULL;
    }
}

static frit_term term_of(int64_t coefficient, const frit_factors *factors) {
    frit_expr sorted[FRIT_MAX_FACTORS];
    for (int i = 0; i < factors->count; i++) {
        int at = i;
        for (; at > 0 && precedes(factors->items[i], sorted[at - 1]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = factors->items[i];
    }
    frit_expr product = NULL;
    for (int i = 0; i < factors->count; i++)
        product =
            product ? frit_expr_intern_binary(FRIT_SCALAR_MUL, product, sorted[i]) : sorted[i];
    return (frit_term){coefficient, product};
}

static bool remove_factor(frit_factors *factors, frit_expr factor) {
    for (int i = 0; i < factors->count; i++) {
        if (factors->items[i] != factor) continue;
        factors->items[i] = factors->items[--factors->count];
        return true;
    }
    return false;
}

frit_term frit_term_without(frit_term term, frit_expr factor) {
    frit_factors factors;
    frit_term_factors(term, &factors);
    remove_factor(&factors, factor);
    return term_of(term.coefficient, &factors);
}

bool frit_term_divide(frit_term term, frit_term divisor, frit_term *quotient) {
    if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0) return false;
    frit_factors left, wanted;
    frit_term_factors(term, &left);
    frit_term_factors(divisor, &wanted);
    for (int i = 0; i < wanted.count; i++)
        if (!remove_factor(&left, wanted.items[i])) return false;
    *quotient = term_of(term.coefficient / divisor.coefficient, &left);
    return true;
}

frit_term frit_term_common(frit_term a, frit_term b) {
    frit_factors first, second, common = {0};
    frit_term_factors(a, &first);
    frit_term_factors(b, &second);
    for (int i = 0; i < first.count; i++)
        if (remove_factor(&second, first.items[i])) common.items[common.count++] = first.items[i];
    uint64_t x = a.coefficient < 0 ? -(uint64_t)a.coefficient : (uint64_t)a.coefficient;
    uint64_t y = b.coefficient < 0 ? -(uint64_t)b.coefficient : (uint64_t)b.coefficient;
    while (y) {
        uint64_t rest = x % y;
        x = y;
        y = rest;
    }
    return term_of((int64_t)x, &common);
}

void frit_polynomial_clear(frit_polynomial *sum, frit_pool *pool) {
    sum->pool = pool;
    sum->overflowed = false;
    sum->count = 0;
}

void frit_polynomial_set(frit_polynomial *sum, frit_expr a) {
    frit_polynomial_clear(sum, a->pool);
    frit_polynomial_add(sum, a, frit_term_one);
}

void frit_polynomial_add_term(frit_polynomial *sum, frit_term term) {
    if (term.coefficient == 0) return;
    int at = 0;
    while (at < sum->count && sum->terms[at].product != term.product &&
           precedes(sum->terms[at].product, term.product))
        at++;
    frit_term *here = &sum->terms[at];
    size_t after = (size_t)(sum->count - at);
    if (after && here->product == term.product) {
        sum->overflowed |=
            __builtin_add_overflow(here->coefficient, term.coefficient, &here->coefficient);
        if (here->coefficient != 0) return;
        memmove(here, here + 1, (after - 1) * sizeof *here);
        sum->count--;
    } else if (sum->count == FRIT_MAX_TERMS) {
        sum->overflowed = true;
    } else {
        memmove(here + 1, here, after * sizeof *here);
        *here = term;
        sum->count++;
    }
}

static void add_product(frit_polynomial *sum, frit_term a, frit_term b) {
    frit_term product = {0, a.product ? a.product : b.product};
    sum->overflowed |= __builtin_mul_overflow(a.coefficient, b.coefficient, &product.coefficient);
    if (a.product && b.product) {
        frit_factors all, more;
        frit_term_factors(a, &all);
        frit_term_factors(b, &more);
        sum->overflowed |= all.count + more.count > FRIT_MAX_FACTORS;
        for (int i = 0; i < more.count && !sum->overflowed; i++)
            all.items[all.count++] = more.items[i];
        product = term_of(product.coefficient, &all);
    }
    frit_polynomial_add_term(sum, product);
}

static frit_term as_term(frit_expr a) {
    if (frit_expr_is_constant(a)) return (frit_term){a->number.integer, NULL};
    if (a->op == FRIT_SCALAR_MUL && frit_expr_is_constant(a->operands[1]))
        return (frit_term){a->operands[1]->number.integer, a->operands[0]};
    return (frit_term){1, a};
}

void frit_polynomial_add(frit_polynomial *sum, frit_expr a, frit_term scale) {
    for (; a->op == FRIT_SCALAR_ADD; a = a->operands[0])
        add_product(sum, as_term(a->operands[1]), scale);
    add_product(sum, as_term(a), scale);
}

frit_expr frit_term_build(frit_pool *pool, frit_term term) {
    if (term.product && term.coefficient == 1) return term.product;
    frit_expr coefficient = frit_expr_index(pool, term.coefficient);
    return term.product ? frit_expr_intern_binary(FRIT_SCALAR_MUL, term.product, coefficient)
                        : coefficient;
}

frit_expr frit_polynomial_build(const frit_polynomial *sum) {
    if (sum->overflowed)
        frit_raise(frit_arena_error(sum->pool->arena), FRIT_ERROR_UNSUPPORTED,
                   "an extent overflows 64 bits, or has more than %d terms or %d factors",
                   FRIT_MAX_TERMS, FRIT_MAX_FACTORS);
    frit_expr total = NULL;
    for (int i = 0; i < sum->count; i++) {
        frit_expr term = frit_term_build(sum->pool, sum->terms[i]);
        total = total ? frit_expr_intern_binary(FRIT_SCALAR_ADD, total, term) : term;
    }
    return total ? total : frit_expr_index(sum->pool, 0);
}
