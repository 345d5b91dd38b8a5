/* Pointwise ops, computed in 64 bits and narrowed as they are stored. For shorter floats that
 * rounds twice, which cannot change a sum, product, quotient or square root: a double has more than
 * twice the digits. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "eval/family.h"

static bool is_less(frit_dtype dtype, frit_number x, frit_number y) {
    if (frit_dtype_is(dtype, FRIT_FLOATS)) return x.real < y.real;
    if (frit_dtype_is(dtype, FRIT_KIND_SIGNED)) return x.integer < y.integer;
    return (uint64_t)x.integer < (uint64_t)y.integer;
}

static bool is_equal(frit_dtype dtype, frit_number x, frit_number y) {
    return frit_dtype_is(dtype, FRIT_FLOATS) ? x.real == y.real : x.integer == y.integer;
}

static bool is_nan(frit_dtype dtype, frit_number x) {
    return !is_equal(dtype, x, x);
}

static double real_arithmetic(frit_primitive op, double x, double y) {
    switch (op) {
    case FRIT_OP_NEG: return -x;
    case FRIT_OP_ABS: return fabs(x);
    case FRIT_OP_FLOOR: return floor(x);
    case FRIT_OP_CEIL: return ceil(x);
    case FRIT_OP_ROUND_EVEN: return nearbyint(x);
    case FRIT_OP_SQRT: return sqrt(x);
    case FRIT_OP_EXP: return exp(x);
    case FRIT_OP_LOG: return log(x);
    case FRIT_OP_TANH: return tanh(x);
    case FRIT_OP_ERF: return erf(x);
    case FRIT_OP_SIN: return sin(x);
    case FRIT_OP_COS: return cos(x);
    case FRIT_OP_EXP2: return exp2(x);
    case FRIT_OP_EXPM1: return expm1(x);
    case FRIT_OP_LOG2: return log2(x);
    case FRIT_OP_LOG10: return log10(x);
    case FRIT_OP_LOG1P: return log1p(x);
    case FRIT_OP_TAN: return tan(x);
    case FRIT_OP_ASIN: return asin(x);
    case FRIT_OP_ACOS: return acos(x);
    case FRIT_OP_ATAN: return atan(x);
    case FRIT_OP_SINH: return sinh(x);
    case FRIT_OP_COSH: return cosh(x);
    case FRIT_OP_ASINH: return asinh(x);
    case FRIT_OP_ACOSH: return acosh(x);
    case FRIT_OP_ATANH: return atanh(x);
    case FRIT_OP_ERFC: return erfc(x);
    case FRIT_OP_LGAMMA: return lgamma_r(x, &(int){0});
    case FRIT_OP_SIGMOID: return (double)(1 / (1 + expl(-x)));
    case FRIT_OP_ATAN2: return atan2(x, y);
    case FRIT_OP_HYPOT: return hypot(x, y);
    case FRIT_OP_LDEXP: return isnan(y) ? y : ldexp(x, (int)fmax(INT_MIN, fmin(y, INT_MAX)));
    case FRIT_OP_ADD: return x + y;
    case FRIT_OP_SUB: return x - y;
    case FRIT_OP_MUL: return x * y;
    case FRIT_OP_DIV: return x / y;
    case FRIT_OP_REM_TRUNC: return fmod(x, y);
    case FRIT_OP_POW: return pow(x, y);
    default: return NAN;
    }
}

static uint64_t quotient(bool is_signed, uint64_t x, uint64_t y) {
    if (y == 0) return 0;
    if (!is_signed) return x / y;
    return (int64_t)y == -1 ? -x : (uint64_t)((int64_t)x / (int64_t)y);
}

/* 1 and -1 are their own reciprocals, and those of other integers round to 0. */
static uint64_t power(bool is_signed, uint64_t x, uint64_t y) {
    if (is_signed && (int64_t)y < 0) return x == 1 || x == UINT64_MAX ? (y & 1 ? x : 1) : 0;
    return y == 0 ? 1 : (y & 1 ? x : 1) * power(false, x * x, y / 2);
}

static uint64_t bit_arithmetic(frit_primitive op, frit_dtype dtype, uint64_t x, uint64_t y) {
    unsigned width = 8 * frit_dtypes[dtype].size, ones = 0, length = 0;
    uint64_t sign = frit_dtype_is(dtype, FRIT_KIND_SIGNED) && (int64_t)x < 0 ? UINT64_MAX : 0;
    if (op == FRIT_OP_SHIFT_LEFT) return y < width ? x << y : 0;
    if (op == FRIT_OP_SHIFT_RIGHT) return y < width ? ((x ^ sign) >> y) ^ sign : sign;
    for (unsigned bit = 0; bit < width; bit++)
        if (x >> bit & 1) ones++, length = bit + 1;
    return op == FRIT_OP_POPCOUNT ? ones : width - length;
}

/* In unsigned arithmetic, which wraps. */
static uint64_t integer_arithmetic(frit_primitive op, frit_dtype dtype, uint64_t x, uint64_t y) {
    bool is_signed = frit_dtype_is(dtype, FRIT_KIND_SIGNED);
    switch (op) {
    case FRIT_OP_NEG: return -x;
    case FRIT_OP_ABS: return is_signed && (int64_t)x < 0 ? -x : x;
    case FRIT_OP_NOT: return dtype == FRIT_BOOL ? !x : ~x;
    case FRIT_OP_ADD: return x + y;
    case FRIT_OP_SUB: return x - y;
    case FRIT_OP_MUL: return x * y;
    case FRIT_OP_DIV_TRUNC: return quotient(is_signed, x, y);
    case FRIT_OP_REM_TRUNC: return x - quotient(is_signed, x, y) * y;
    case FRIT_OP_AND: return x & y;
    case FRIT_OP_OR: return x | y;
    case FRIT_OP_XOR: return x ^ y;
    case FRIT_OP_POW: return power(is_signed, x, y);
    default: return bit_arithmetic(op, dtype, x, y);
    }
}

static frit_number integer(int64_t value) {
    return (frit_number){.integer = value};
}

frit_number frit_evaluate_element(frit_primitive op, frit_dtype dtype, frit_number x,
                                  frit_number y) {
    switch (op) {
    case FRIT_OP_EQUAL: return integer(is_equal(dtype, x, y));
    case FRIT_OP_NOT_EQUAL: return integer(!is_equal(dtype, x, y));
    case FRIT_OP_LESS: return integer(is_less(dtype, x, y));
    case FRIT_OP_LESS_EQUAL: return integer(is_less(dtype, x, y) || is_equal(dtype, x, y));
    case FRIT_OP_MAXIMUM: return is_less(dtype, x, y) || is_nan(dtype, y) ? y : x;
    case FRIT_OP_MINIMUM: return is_less(dtype, y, x) || is_nan(dtype, y) ? y : x;
    default: break;
    }
    if (frit_dtype_is(dtype, FRIT_FLOATS))
        return (frit_number){.real = real_arithmetic(op, x.real, y.real)};
    return integer((int64_t)integer_arithmetic(op, dtype, x.integer, y.integer));
}

static frit_number load(const frit_tensor *tensor, int64_t index) {
    return frit_number_load(tensor->dtype, tensor->data, index);
}

static frit_number fused(frit_dtype dtype, double x, double y, double z) {
    return (frit_number){.real =
                             dtype == FRIT_F64 ? fma(x, y, z) : fmaf((float)x, (float)y, (float)z)};
}

static frit_number element_at(const frit_node *node, const frit_tensor *operands, int64_t index) {
    frit_number x = load(&operands[0], index);
    if (node->op == FRIT_OP_CONVERT)
        return frit_number_convert(operands[0].dtype, node->attributes.dtype, x);
    frit_number y = node->operand_count > 1 ? load(&operands[1], index) : x;
    if (node->op == FRIT_OP_FMA)
        return fused(operands[0].dtype, x.real, y.real, load(&operands[2], index).real);
    return frit_evaluate_element(node->op, operands[0].dtype, x, y);
}

static void choose(const frit_tensor *operands, const frit_tensor *result) {
    for (int64_t i = frit_tensor_count(result); i-- > 0;)
        frit_element_copy(result->dtype, result->data, i,
                          operands[load(operands, i).integer ? 1 : 2].data, i);
}

void frit_evaluate_pointwise(const frit_application *application) {
    if (application->node->op == FRIT_OP_WHERE) {
        choose(application->operands, application->results);
        return;
    }
    if (frit_node_has_complex(application->node)) {
        frit_evaluate_complex_pointwise(application);
        return;
    }
    const frit_tensor *result = application->results;
    int64_t count = frit_tensor_count(result);
    if (count && application->node->op == FRIT_OP_BITCAST) {
        memcpy(result->data, application->operands->data, frit_tensor_bytes(result));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        frit_number_store(result->dtype, result->data, i,
                          element_at(application->node, application->operands, i));
}
