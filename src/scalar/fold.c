/* The scalar operators on constants. Results are narrowed to their dtype by the caller; for the
 * basic float32 operations, rounding a float64 result gives the correctly rounded one. */
#include <math.h>
#include <string.h>

#include "scalar/build.h"

static frit_number real(double value) {
    return (frit_number){.real = value};
}

static frit_number integer(uint64_t value) {
    return (frit_number){.integer = (int64_t)value};
}

static double log_gamma(double a) {
    int sign;
    return lgamma_r(a, &sign);
}

static double sigmoid(double a) {
    return (double)(1 / (1 + expl(-a)));
}

static frit_number count_bits(frit_scalar_op op, frit_dtype dtype, uint64_t a) {
    int width = 8 * frit_dtypes[dtype].size;
    a <<= 64 - width;
    if (op == FRIT_SCALAR_POPCOUNT) return integer(__builtin_popcountll(a));
    return integer(a ? __builtin_clzll(a) : width);
}

frit_number frit_fold_unary(frit_scalar_op op, frit_dtype dtype, frit_number a) {
    static double (*const functions[FRIT_SCALAR_OP_COUNT])(double) = {
        [FRIT_SCALAR_ABS] = fabs,        [FRIT_SCALAR_SQRT] = sqrt,
        [FRIT_SCALAR_FLOOR] = floor,     [FRIT_SCALAR_CEIL] = ceil,
        [FRIT_SCALAR_TRUNC] = trunc,     [FRIT_SCALAR_ROUND_EVEN] = nearbyint,
        [FRIT_SCALAR_EXP] = exp,         [FRIT_SCALAR_LOG] = log,
        [FRIT_SCALAR_TANH] = tanh,       [FRIT_SCALAR_ERF] = erf,
        [FRIT_SCALAR_SIN] = sin,         [FRIT_SCALAR_COS] = cos,
        [FRIT_SCALAR_EXP2] = exp2,       [FRIT_SCALAR_EXPM1] = expm1,
        [FRIT_SCALAR_LOG2] = log2,       [FRIT_SCALAR_LOG10] = log10,
        [FRIT_SCALAR_LOG1P] = log1p,     [FRIT_SCALAR_TAN] = tan,
        [FRIT_SCALAR_ASIN] = asin,       [FRIT_SCALAR_ACOS] = acos,
        [FRIT_SCALAR_ATAN] = atan,       [FRIT_SCALAR_SINH] = sinh,
        [FRIT_SCALAR_COSH] = cosh,       [FRIT_SCALAR_ASINH] = asinh,
        [FRIT_SCALAR_ACOSH] = acosh,     [FRIT_SCALAR_ATANH] = atanh,
        [FRIT_SCALAR_ERFC] = erfc,       [FRIT_SCALAR_LGAMMA] = log_gamma,
        [FRIT_SCALAR_SIGMOID] = sigmoid,
    };
    if (op == FRIT_SCALAR_CLZ || op == FRIT_SCALAR_POPCOUNT)
        return count_bits(op, dtype, a.integer);
    if (op == FRIT_SCALAR_NOT)
        return integer(dtype == FRIT_BOOL ? !a.integer : ~(uint64_t)a.integer);
    if (op != FRIT_SCALAR_NEG) return real(functions[op](a.real));
    return frit_dtype_is(dtype, FRIT_FLOATS) ? real(-a.real) : integer(-(uint64_t)a.integer);
}

static frit_number fold_floats(frit_scalar_op op, double a, double b) {
    switch (op) {
    case FRIT_SCALAR_ADD: return real(a + b);
    case FRIT_SCALAR_SUB: return real(a - b);
    case FRIT_SCALAR_MUL: return real(a * b);
    case FRIT_SCALAR_DIV: return real(a / b);
    case FRIT_SCALAR_MIN: return real(a < b ? a : b);
    case FRIT_SCALAR_MAX: return real(a > b ? a : b);
    case FRIT_SCALAR_POW: return real(pow(a, b));
    case FRIT_SCALAR_ELSE_SIN: return real(isnan(a) ? sin(b) : a);
    case FRIT_SCALAR_ELSE_COS: return real(isnan(a) ? cos(b) : a);
    case FRIT_SCALAR_ATAN2: return real(atan2(a, b));
    case FRIT_SCALAR_HYPOT: return real(hypot(a, b));
    case FRIT_SCALAR_LDEXP: return real(isnan(b) ? b : ldexp(a, (int)fmin(fmax(b, -4096), 4096)));
    case FRIT_SCALAR_FMOD: return real(fmod(a, b));
    case FRIT_SCALAR_EQ: return integer(a == b);
    case FRIT_SCALAR_NE: return integer(a != b);
    case FRIT_SCALAR_LT: return integer(a < b);
    default: return integer(a <= b);
    }
}

static uint64_t quotient(bool is_signed, uint64_t a, uint64_t b) {
    if (b == 0) return 0;
    if (!is_signed) return a / b;
    return (int64_t)b == -1 ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t power(bool is_signed, uint64_t a, uint64_t b) {
    if (is_signed && (int64_t)b < 0 && a != 1 && a != UINT64_MAX) return 0;
    uint64_t product = 1;
    for (; b; b >>= 1, a *= a)
        if (b & 1) product *= a;
    return product;
}

static uint64_t fold_integers(frit_scalar_op op, bool is_signed, uint64_t a, uint64_t b) {
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (op) {
    case FRIT_SCALAR_ADD: return a + b;
    case FRIT_SCALAR_SUB: return a - b;
    case FRIT_SCALAR_MUL: return a * b;
    case FRIT_SCALAR_DIV: return quotient(is_signed, a, b);
    case FRIT_SCALAR_REM: return a - quotient(is_signed, a, b) * b;
    case FRIT_SCALAR_POWER: return power(is_signed, a, b);
    case FRIT_SCALAR_MIN: return less ? a : b;
    case FRIT_SCALAR_MAX: return less ? b : a;
    case FRIT_SCALAR_AND: return a & b;
    case FRIT_SCALAR_OR: return a | b;
    case FRIT_SCALAR_XOR: return a ^ b;
    case FRIT_SCALAR_SHIFT_LEFT: return a << (b & 63);
    case FRIT_SCALAR_SHIFT_RIGHT:
        return is_signed ? (uint64_t)((int64_t)a >> (b & 63)) : a >> (b & 63);
    case FRIT_SCALAR_EQ: return a == b;
    case FRIT_SCALAR_NE: return a != b;
    case FRIT_SCALAR_LT: return less;
    default: return less || a == b;
    }
}

frit_number frit_fold_binary(frit_scalar_op op, frit_dtype dtype, frit_number a, frit_number b) {
    if (frit_dtype_is(dtype, FRIT_FLOATS)) return fold_floats(op, a.real, b.real);
    return integer(fold_integers(op, frit_dtype_is(dtype, FRIT_KIND_SIGNED), a.integer, b.integer));
}

frit_number frit_fold_cast(frit_dtype from, frit_dtype to, frit_number a) {
    if (frit_dtype_is_real(from) == frit_dtype_is_real(to)) return a;
    if (frit_dtype_is_real(from)) {
        if (a.real >= 0x1p63 && a.real < 0x1p64) return integer((uint64_t)a.real);
        return integer(a.real >= -0x1p63 && a.real < 0x1p63 ? (int64_t)a.real : 0);
    }
    return frit_number_convert(from, to, a);
}

frit_number frit_fold_bitcast(frit_dtype from, frit_dtype to, frit_number a) {
    frit_element_room element = {0}, copy;
    frit_number_store(from, &element, 0, a);
    memcpy(&copy, &element, sizeof copy); /* to be read as another type */
    return frit_number_load(to, &copy, 0);
}
