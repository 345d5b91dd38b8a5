/* What the inline functions share. Each is one formula for both float types, around polynomials
 * that tools/fit_math.py fits. They hold whether MULADD rounds once or twice; docs/numerics.md has
 * their errors. Bits are handled as unsigned integers of the float's width, and never converted. */
#ifndef FRIT_SCALAR_MATH_EXPANSIONS_H
#define FRIT_SCALAR_MATH_EXPANSIONS_H

#include <math.h>

#include "scalar/expr.h"

typedef struct series {
    int count;
    const double *terms;
} series;

typedef struct format {
    frit_dtype bits; /* the unsigned integer of the same width */
    int fraction_bits, bias;
    double ln2_high, ln2_low; /* the first is short enough that any exponent times it is exact */
    double erf_limit;         /* from here on, erf rounds to 1 */
    int erf_passes;
    double sine_limit; /* up to here, x / (pi/2) times any of `half_pi` but the last is exact */
    series half_pi;    /* in ever smaller parts */
    series exp, expm1, log, tanh, erf, sin, cos; /* polynomials, lowest term first */
    series pow_log; /* for the logarithm inside pow, which differs by type */
} format;

const format *frit_format_of(frit_expr x);

frit_expr frit_expand_exp(frit_expr x);
frit_expr frit_expand_expm1(frit_expr x);
frit_expr frit_expand_sigmoid(frit_expr x);
frit_expr frit_expand_tanh(frit_expr x);
frit_expr frit_expand_erf(frit_expr x);
frit_expr frit_expand_log(frit_expr x);
frit_expr frit_expand_log1p(frit_expr x);
frit_expr frit_expand_sin(frit_expr x);
frit_expr frit_expand_cos(frit_expr x);
frit_expr frit_expand_pow(frit_expr x, frit_expr y);

typedef struct factors {
    frit_expr mantissa, exponent;
} factors;

/* A positive, finite x as mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
 */
factors frit_factorize(frit_expr x);
factors frit_factorize_normal(frit_expr x); /* quicker, for one that is not subnormal */

/* ---- Arithmetic with constants ---- */

static inline frit_expr negate(frit_expr x) {
    return frit_expr_unary(FRIT_SCALAR_NEG, x);
}

static inline frit_expr magnitude(frit_expr x) {
    return frit_expr_unary(FRIT_SCALAR_ABS, x);
}

static inline frit_expr plus(frit_expr x, double constant) {
    return frit_expr_add(x, frit_expr_real(x, constant));
}

static inline frit_expr times(frit_expr x, double constant) {
    return frit_expr_mul(x, frit_expr_real(x, constant));
}

/* x * constant + y */
static inline frit_expr times_plus(frit_expr x, double constant, frit_expr y) {
    return frit_expr_muladd(x, frit_expr_real(x, constant), y);
}

static inline frit_expr is_below(frit_expr x, double constant) {
    return frit_expr_lt(x, frit_expr_real(x, constant));
}

static inline frit_expr equals(frit_expr x, double constant) {
    return frit_expr_eq(x, frit_expr_real(x, constant));
}

/* `constant` where the condition holds, and x elsewhere. */
static inline frit_expr override(frit_expr x, frit_expr condition, double constant) {
    return frit_expr_select(condition, frit_expr_real(x, constant), x);
}

/* MIN and MAX give their second operand when either is NaN, so NaN passes through. */
static inline frit_expr clamp(frit_expr x, double low, double high) {
    return frit_expr_min(frit_expr_real(x, high), frit_expr_max(frit_expr_real(x, low), x));
}

/* scale * P(x), for a power of two as the scale. */
static inline frit_expr horner(series p, frit_expr x, double scale) {
    frit_expr sum = frit_expr_real(x, scale * p.terms[p.count - 1]);
    for (int i = p.count - 2; i >= 0; i--)
        sum = frit_expr_muladd(sum, x, frit_expr_real(x, scale * p.terms[i]));
    return sum;
}

/* ---- Bits ---- */

static inline frit_expr bits_of(frit_expr x) {
    return frit_expr_bitcast(x, frit_format_of(x)->bits);
}

static inline frit_expr shifted_left(frit_expr bits, int count) {
    return frit_expr_binary(FRIT_SCALAR_SHIFT_LEFT, bits, frit_expr_integer(bits, count));
}

/* x, negated if the highest of these bits is set. */
static inline frit_expr flip_sign(frit_expr x, frit_expr bits) {
    frit_expr sign = frit_expr_and(bits, bits_of(frit_expr_real(x, -0.0)));
    return frit_expr_bitcast(frit_expr_xor(bits_of(x), sign), x->dtype);
}

typedef struct reduction {
    frit_expr n;     /* x / step, rounded to an integer */
    frit_expr bits;  /* the lowest are those of n - shift + bias */
    frit_expr power; /* 2^(n - shift); 0 when that exponent is -bias, and it may not be lower */
} reduction;

/* Adding a number whose last bit is worth 1 rounds the quotient, and leaves it in the lowest bits,
 * from where one shift makes it an exponent. */
static inline reduction reduce(frit_expr x, double step, int shift) {
    const format *f = frit_format_of(x);
    double rounder = ldexp(1.5, f->fraction_bits) + f->bias - shift;
    frit_expr sum = times_plus(x, 1 / step, frit_expr_real(x, rounder)), bits = bits_of(sum);
    return (reduction){plus(sum, -rounder), bits,
                       frit_expr_bitcast(shifted_left(bits, f->fraction_bits), x->dtype)};
}

#endif
