/* Interval arithmetic. Most ops are monotonic in each operand, rounding included, so the ends of a
 * result are among the results at the operands' ends. */
#include "bound.h"

#include <float.h>
#include <math.h>

#include "eval/family.h"

typedef struct format {
    long double epsilon, largest, smallest;
} format;

/* 16-bit floats are computed in float32, and bound_narrowed() rounds them. */
static format format_of(frit_dtype dtype) {
    if (dtype != FRIT_F64) return (format){FLT_EPSILON, FLT_MAX, FLT_TRUE_MIN};
    return (format){DBL_EPSILON, DBL_MAX, DBL_TRUE_MIN};
}

/* ---- Ends ---- */

static bool precedes(double a, double b) {
    return a < b || (a == b && signbit(a) && !signbit(b));
}

static bool is_same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

bound bound_exactly(double value) {
    return (bound){.low = value, .high = value};
}

bool bound_is_exact(bound b) {
    return !b.unknown && is_same(b.low, b.high);
}

bool bound_allows(bound b, double value) {
    if (b.unknown) return true;
    if (isnan(value) || isnan(b.low)) return isnan(value) && isnan(b.low);
    return !precedes(value, b.low) && !precedes(b.high, value);
}

static bound between(double low, double high) {
    bool finite = isfinite(low) && isfinite(high);
    return finite || is_same(low, high) ? (bound){.low = low, .high = high} : unknown_bound;
}

static bound including(bound b, double value) {
    if (bound_allows(b, value)) return b;
    return precedes(value, b.low) ? between(value, b.high) : between(b.low, value);
}

static bool changes_sign(bound b) {
    return !signbit(b.low) != !signbit(b.high);
}

static bool overlap(bound a, bound b) {
    return a.low <= b.high && b.low <= a.high;
}

/* Volatile, because GCC 12 drops the rounding from a pair of these when it vectorizes them. */
static double nearest(frit_dtype dtype, long double value) {
    if (dtype == FRIT_F64) return (double)value;
    volatile float single = (float)value;
    return single;
}

static double next(frit_dtype dtype, double value, float toward) {
    return dtype != FRIT_F64 ? nextafterf((float)value, toward) : nextafter(value, toward);
}

static bound rounded_outward(frit_dtype dtype, long double low, long double high) {
    double below = nearest(dtype, low), above = nearest(dtype, high);
    return between(below > low ? next(dtype, below, -INFINITY) : below,
                   above < high ? next(dtype, above, INFINITY) : above);
}

/* The error of so many roundings is at most this, relative to the size of what is rounded. */
static long double gamma_of(frit_dtype dtype, int64_t roundings) {
    long double total = (long double)roundings * format_of(dtype).epsilon / 2;
    return total / (1 - total);
}

/* ---- Pointwise ops ---- */

static frit_number element(frit_primitive op, double x, double y) {
    return frit_evaluate_element(op, FRIT_F64, (frit_number){.real = x}, (frit_number){.real = y});
}

static bound at_corners(frit_primitive op, frit_dtype dtype, bound x, bound y) {
    bound result = bound_exactly(nearest(dtype, element(op, x.low, y.low).real));
    if (bound_is_exact(x) && bound_is_exact(y)) return result;
    result = including(result, nearest(dtype, element(op, x.high, y.high).real));
    if (frit_ops[op].operand_count == 1) return result;
    result = including(result, nearest(dtype, element(op, x.low, y.high).real));
    return including(result, nearest(dtype, element(op, x.high, y.low).real));
}

/* The error that docs/numerics.md allows a function, in units of the last place. */
static double allowed_error(frit_primitive op) {
    switch (op) {
    case FRIT_OP_ERFC:
    case FRIT_OP_LGAMMA: return 5;
    case FRIT_OP_ERF: return 4;
    case FRIT_OP_EXP:
    case FRIT_OP_EXPM1:
    case FRIT_OP_SIGMOID:
    case FRIT_OP_SIN:
    case FRIT_OP_COS:
    case FRIT_OP_TANH:
    case FRIT_OP_ACOSH: return 3;
    default: return 2;
    }
}

/* The evaluator's own error is added: one rounding of a float32, and libm's of a float64. No error
 * changes a sign. */
static bound with_error(frit_primitive op, frit_dtype dtype, bound b) {
    if (b.unknown || !isfinite(b.low)) return b;
    format f = format_of(dtype);
    long double units = allowed_error(op) + (dtype != FRIT_F64 ? 0.5 : 2);
    long double low = b.low - units * fmaxl(fabs(b.low) * f.epsilon, f.smallest);
    long double high = b.high + units * fmaxl(fabs(b.high) * f.epsilon, f.smallest);
    return rounded_outward(dtype, !signbit(b.low) && low <= 0 ? 0.0 : low,
                           signbit(b.high) && high >= 0 ? -0.0 : high);
}

/* Functions are exact at zeros, infinities and NaN. */
static bool is_special(bound b) {
    return bound_is_exact(b) && (b.low == 0 || !isfinite(b.low));
}

/* A product that may be fused into an addition is not rounded, so it lies to either side. */
static bound unrounded_product(frit_dtype dtype, bound x, bound y, bound product) {
    if (product.unknown || is_special(x) || is_special(y)) return product;
    bool exact = bound_is_exact(x) && bound_is_exact(y) && fabs(product.low) > 0x1p-900 &&
                 fma(x.low, y.low, -product.low) == 0;
    if (exact) return product;
    return between(next(dtype, product.low, -INFINITY), next(dtype, product.high, INFINITY));
}

/* Of two zeros, either may be the extreme. */
static bound with_either_zero(bound extreme, bound x, bound y) {
    if (extreme.unknown || !overlap(x, y)) return extreme;
    if (extreme.low == 0 && (signbit(x.low) || signbit(y.low))) extreme.low = -0.0;
    if (extreme.high == 0 && !(signbit(x.high) && signbit(y.high))) extreme.high = 0.0;
    return extreme;
}

/* Repairs the ends for the ops that are not monotonic between them. */
static bound within_corners(frit_primitive op, frit_dtype dtype, bound x, bound y, bound ends) {
    long double width = (long double)x.high - x.low;
    switch (op) {
    case FRIT_OP_ABS: return changes_sign(x) ? including(ends, 0) : ends;
    case FRIT_OP_COSH: return changes_sign(x) ? including(ends, 1) : ends;
    case FRIT_OP_TAN: return width < 1 && tan(x.low) <= tan(x.high) ? ends : unknown_bound;
    case FRIT_OP_LGAMMA: return x.low > 1.5 || (x.low > 0 && x.high < 1.4) ? ends : unknown_bound;
    case FRIT_OP_ATAN2:
    case FRIT_OP_HYPOT: return changes_sign(x) || changes_sign(y) ? unknown_bound : ends;
    case FRIT_OP_SIN:
    case FRIT_OP_COS: return rounded_outward(dtype, ends.low - width, ends.high + width);
    case FRIT_OP_DIV: return changes_sign(y) ? unknown_bound : ends;
    case FRIT_OP_POW:
        return signbit(x.low) && (changes_sign(x) || !bound_is_exact(y)) ? unknown_bound : ends;
    case FRIT_OP_REM_TRUNC: {
        bound quotient = at_corners(FRIT_OP_DIV, FRIT_F64, x, y);
        bool steady = !quotient.unknown && !changes_sign(y) && fabs(quotient.low) < 0x1p20 &&
                      trunc(quotient.low * (1 - 0x1p-50)) == trunc(quotient.high * (1 + 0x1p-50)) &&
                      trunc(quotient.low * (1 + 0x1p-50)) == trunc(quotient.high * (1 - 0x1p-50));
        return steady ? ends : unknown_bound;
    }
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM: return with_either_zero(ends, x, y);
    default: return ends;
    }
}

bound bound_arithmetic(frit_primitive op, frit_dtype dtype, bound x, bound y, bool strict) {
    if (x.unknown || y.unknown) return unknown_bound;
    bound result = at_corners(op, dtype, x, y);
    if (!result.unknown && !(bound_is_exact(x) && bound_is_exact(y)))
        result = within_corners(op, dtype, x, y, result);
    if (op == FRIT_OP_MUL && !strict) return unrounded_product(dtype, x, y, result);
    if ((frit_ops[op].traits & FRIT_INEXACT) && !is_special(x) && !is_special(y))
        return with_error(op, dtype, result);
    return result;
}

bound bound_either(bound x, bound y) {
    if (x.unknown || y.unknown) return unknown_bound;
    x = including(x, y.low);
    return including(x, y.high);
}

bound bound_bits(bound x) {
    if (x.unknown || isnan(x.low)) return unknown_bound;
    return (bound){.unknown = !bound_is_exact(x), .sign_known = !changes_sign(x)};
}

bound bound_narrowed(bound x, frit_dtype dtype) {
    if (x.unknown) return x;
    if (!frit_dtype_is_narrow(dtype)) return between(nearest(dtype, x.low), nearest(dtype, x.high));
    return between(frit_number_narrow(dtype, (frit_number){.real = x.low}).real,
                   frit_number_narrow(dtype, (frit_number){.real = x.high}).real);
}

bool bound_settles_comparison(frit_primitive op, bound x, bound y) {
    if (x.unknown || y.unknown) return false;
    if (!overlap(x, y) || (x.low == x.high && y.low == y.high)) return true;
    return (op == FRIT_OP_LESS && x.low >= y.high) || (op == FRIT_OP_LESS_EQUAL && x.high <= y.low);
}

bool bound_settles_conversion(bound x, frit_dtype dtype) {
    if (dtype == FRIT_BOOL) return bound_settles_comparison(FRIT_OP_NOT_EQUAL, x, bound_exactly(0));
    if (frit_dtype_is_real(dtype)) return bound_is_exact(x);
    return bound_is_exact(x) || (!x.unknown && trunc(x.low) == trunc(x.high));
}

/* ---- Sums ---- */

typedef struct sum {
    long double low, high, size; /* of the finite terms; `size` sums their magnitudes */
    double special;              /* the sum of the others */
    bool whole;                  /* every term is exactly a whole number */
    bool unknown;
} sum;

static bool is_whole(bound b) {
    return b.low == b.high && b.low == trunc(b.low);
}

static void add_product(sum *total, bound x, bound y) {
    if (x.unknown || y.unknown) {
        total->unknown = true;
    } else if (!isfinite(x.low) || !isfinite(y.low)) {
        bound product = at_corners(FRIT_OP_MUL, FRIT_F64, x, y);
        total->unknown |= product.unknown;
        total->special += product.low;
    } else {
        long double x_middle = ((long double)x.low + x.high) / 2, x_reach = x.high - x_middle;
        long double y_middle = ((long double)y.low + y.high) / 2, y_reach = y.high - y_middle;
        long double middle = x_middle * y_middle;
        long double reach = x_reach * (fabsl(y_middle) + y_reach) + y_reach * fabsl(x_middle);
        total->low += middle - reach;
        total->high += middle + reach;
        total->size += fabsl(middle) + reach;
        total->whole = total->whole && is_whole(x) && is_whole(y);
    }
}

/* In any order, n terms are off by at most gamma(n) times the sum of their sizes, with room for
 * rounding each product. Small whole numbers are never rounded at all. */
static bound finish_sum(frit_dtype dtype, sum total, int64_t count) {
    format f = format_of(dtype);
    long double error = gamma_of(dtype, count + 1) * total.size;
    if (total.unknown) return unknown_bound;
    if (isnan(total.special)) return bound_exactly(NAN);
    if (total.size + error > f.largest) return unknown_bound;
    if (total.special != 0) return bound_exactly(total.special);
    if (total.whole && total.size * f.epsilon <= 1) return bound_exactly((double)total.low);
    error += (long double)count * f.smallest;
    return rounded_outward(dtype, total.low - error, total.high + error);
}

static bound term(terms x, int64_t i) {
    return x.bounds[x.places[i]];
}

bound bound_dot(frit_dtype dtype, terms x, terms y) {
    sum total = {.whole = true};
    for (int64_t i = 0; i < x.count; i++) add_product(&total, term(x, i), term(y, i));
    return finish_sum(dtype, total, x.count);
}

static bound bound_sum(frit_dtype dtype, terms x) {
    sum total = {.whole = true};
    for (int64_t i = 0; i < x.count; i++) add_product(&total, term(x, i), bound_exactly(1));
    return finish_sum(dtype, total, x.count);
}

void bound_regrouped_sums(frit_dtype dtype, terms x, bound *sums) {
    sum total = {.whole = true};
    for (int64_t i = 0; i < x.count; i++) {
        add_product(&total, term(x, i), bound_exactly(1));
        sums[x.places[i]] = bound_either(sums[x.places[i]], finish_sum(dtype, total, i + 1));
    }
}

/* ---- Other reductions ---- */

/* Known unless, in some order, a partial product overflows. One that underflows is off by the
 * smallest float, which the remaining factors enlarge. */
static bound bound_product(frit_dtype dtype, terms x) {
    format f = format_of(dtype);
    bound product = bound_exactly(1);
    long double growth = 1;
    for (int64_t i = 0; i < x.count; i++) {
        bound factor = term(x, i);
        if (bound_is_exact(factor) && isnan(factor.low)) return factor;
        product = bound_arithmetic(FRIT_OP_MUL, FRIT_F64, product, factor, true);
        growth *= fmax(1, fmax(fabs(factor.low), fabs(factor.high)));
    }
    if (product.unknown || growth > f.largest / 2) return unknown_bound;
    long double error = gamma_of(dtype, 2 * x.count) * fmax(fabs(product.low), fabs(product.high)) +
                        2 * (long double)x.count * f.smallest * growth;
    return rounded_outward(dtype, product.low - error, product.high + error);
}

static bound bound_extreme(frit_primitive op, frit_dtype dtype, terms x) {
    bound extreme = bound_exactly(op == FRIT_OP_MAXIMUM ? -INFINITY : INFINITY);
    for (int64_t i = 0; i < x.count; i++)
        extreme = with_either_zero(bound_arithmetic(op, dtype, extreme, term(x, i), true), extreme,
                                   term(x, i));
    return extreme;
}

bound bound_reduction(frit_primitive op, frit_dtype dtype, terms x) {
    switch (op) {
    case FRIT_OP_REDUCE_SUM: return bound_sum(dtype, x);
    case FRIT_OP_REDUCE_PROD: return bound_product(dtype, x);
    case FRIT_OP_REDUCE_MAX: return bound_extreme(FRIT_OP_MAXIMUM, dtype, x);
    default: return bound_extreme(FRIT_OP_MINIMUM, dtype, x);
    }
}
