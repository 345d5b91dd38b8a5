/* Indices as sums of products: the form in which they are added, multiplied and compared. */
#ifndef FRIT_SCALAR_POLYNOMIAL_H
#define FRIT_SCALAR_POLYNOMIAL_H

#include "scalar/expr.h"

enum { FRIT_MAX_TERMS = 256, FRIT_MAX_FACTORS = 64 };

/* A coefficient times a product of factors that are neither sums nor constants. */
typedef struct frit_term {
    int64_t coefficient;
    frit_expr product; /* NULL for the constant term */
} frit_term;

typedef struct frit_factors {
    int count;
    frit_expr items[FRIT_MAX_FACTORS];
} frit_factors;

/* Terms are sorted, outer loop counters first and the constant last, and none is zero. */
typedef struct frit_polynomial {
    frit_pool *pool;
    bool overflowed; /* a coefficient, or the room for terms or factors */
    int count;
    frit_term terms[FRIT_MAX_TERMS];
} frit_polynomial;

static const frit_term frit_term_one = {1, NULL}, frit_term_minus_one = {-1, NULL};

void frit_term_factors(frit_term term, frit_factors *factors);
frit_term frit_term_without(frit_term term, frit_expr factor);

/* Sets `quotient` and returns true if `divisor` divides `term` exactly. */
bool frit_term_divide(frit_term term, frit_term divisor, frit_term *quotient);
frit_term frit_term_common(frit_term a, frit_term b); /* the greatest common divisor */

void frit_polynomial_clear(frit_polynomial *sum, frit_pool *pool);
void frit_polynomial_set(frit_polynomial *sum, frit_expr a);
void frit_polynomial_add_term(frit_polynomial *sum, frit_term term);
void frit_polynomial_add(frit_polynomial *sum, frit_expr a, frit_term scale);

/* Raises if the polynomial overflowed. */
frit_expr frit_polynomial_build(const frit_polynomial *sum);
frit_expr frit_term_build(frit_pool *pool, frit_term term);

/* Whether a + gap <= b can be shown for all sizes and all values of the loop counters. */
bool frit_index_proves(frit_expr a, int64_t gap, frit_expr b);

#endif
