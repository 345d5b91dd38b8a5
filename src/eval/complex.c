/* Ops that compute with complex numbers. Sums and products of two are made of the parts' own
 * arithmetic. All else is done in long double, with C's complex functions, and rounded once. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "eval/family.h"

typedef long double complex wide;

#define LOG_OF_2 0.693147180559945309417232121458176568L
#define LOG_OF_10 2.302585092994045684017991454684364208L

/* x + I * y would spoil infinities and the signs of zeros, and not every compiler has CMPLXL. */
static wide from_parts(long double re, long double im) {
    wide z;
    memcpy(&z, (long double[]){re, im}, sizeof z);
    return z;
}

static wide load(frit_dtype dtype, const void *data, int64_t index) {
    frit_dtype part = frit_dtype_part(dtype);
    return from_parts(frit_number_load(part, data, 2 * index).real,
                      frit_number_load(part, data, 2 * index + 1).real);
}

static wide element(const frit_tensor *tensor, int64_t index) {
    return load(tensor->dtype, tensor->data, index);
}

static void store_real(frit_dtype dtype, void *data, int64_t index, long double x) {
    frit_number number = {.real = dtype == FRIT_F32 ? (float)x : (double)x};
    frit_number_store(dtype, data, index, number);
}

static void store(const frit_tensor *tensor, int64_t index, wide z) {
    store_real(frit_dtype_part(tensor->dtype), tensor->data, 2 * index, creall(z));
    store_real(frit_dtype_part(tensor->dtype), tensor->data, 2 * index + 1, cimagl(z));
}

/* ---- Arithmetic ---- */

/* x op y, as the real op of this dtype gives it. */
static double on_parts(frit_primitive op, frit_dtype part, long double x, long double y) {
    frit_number left = {.real = (double)x}, right = {.real = (double)y};
    return frit_number_narrow(part, frit_evaluate_element(op, part, left, right)).real;
}

static wide arithmetic(frit_primitive op, frit_dtype part, wide z, wide w) {
    long double a = creall(z), b = cimagl(z), c = creall(w), d = cimagl(w);
    if (op != FRIT_OP_MUL) return from_parts(on_parts(op, part, a, c), on_parts(op, part, b, d));
    return from_parts(
        on_parts(FRIT_OP_SUB, part, on_parts(op, part, a, c), on_parts(op, part, b, d)),
        on_parts(FRIT_OP_ADD, part, on_parts(op, part, a, d), on_parts(op, part, b, c)));
}

/* Unlike C's own product, this makes no infinities of NaN. */
static wide product(wide z, wide w) {
    return from_parts(creall(z) * creall(w) - cimagl(z) * cimagl(w),
                      creall(z) * cimagl(w) + cimagl(z) * creall(w));
}

static wide power(frit_dtype part, wide z, wide w) {
    if (w == 0) return 1;
    if (w == 1) return z;
    if (w == 2) return arithmetic(FRIT_OP_MUL, part, z, z);
    if (z == 0) return creall(w) > 0 ? 0 : from_parts(NAN, NAN);
    return cexpl(product(w, clogl(z)));
}

/* ---- The functions that C lacks ---- */

static wide scaled(wide z, long double factor) {
    return from_parts(creall(z) * factor, cimagl(z) * factor);
}

static wide binary_exponential(wide z) {
    return cexpl(scaled(z, LOG_OF_2));
}

/* e^z - 1 = 2 e^(z/2) sinh(z/2) */
static wide exponential_minus_one(wide z) {
    wide whole = cexpl(z), half = scaled(z, 0.5L);
    if (!(fabsl(creall(z)) < 1)) return from_parts(creall(whole) - 1, cimagl(whole));
    return from_parts(2 * creall(product(cexpl(half), csinhl(half))), cimagl(whole));
}

/* Near 0, where 1 + x would lose digits, log |1 + z| is half of log1p(2x + x² + y²). */
static wide logarithm_one_plus(wide z) {
    long double x = creall(z), y = cimagl(z);
    wide whole = clogl(from_parts(1 + x, y));
    return cabsl(z) < 0.5L ? from_parts(log1pl(x * (2 + x) + y * y) / 2, cimagl(whole)) : whole;
}

static wide binary_logarithm(wide z) {
    return scaled(clogl(z), 1 / LOG_OF_2);
}

static wide decimal_logarithm(wide z) {
    return scaled(clogl(z), 1 / LOG_OF_10);
}

static wide (*const functions[FRIT_OP_COUNT])(wide z) = {
    [FRIT_OP_SQRT] = csqrtl,
    [FRIT_OP_EXP] = cexpl,
    [FRIT_OP_EXP2] = binary_exponential,
    [FRIT_OP_EXPM1] = exponential_minus_one,
    [FRIT_OP_LOG] = clogl,
    [FRIT_OP_LOG1P] = logarithm_one_plus,
    [FRIT_OP_LOG2] = binary_logarithm,
    [FRIT_OP_LOG10] = decimal_logarithm,
    [FRIT_OP_SIN] = csinl,
    [FRIT_OP_COS] = ccosl,
    [FRIT_OP_TAN] = ctanl,
    [FRIT_OP_SINH] = csinhl,
    [FRIT_OP_COSH] = ccoshl,
    [FRIT_OP_TANH] = ctanhl,
    [FRIT_OP_ASIN] = casinl,
    [FRIT_OP_ACOS] = cacosl,
    [FRIT_OP_ATAN] = catanl,
    [FRIT_OP_ASINH] = casinhl,
    [FRIT_OP_ACOSH] = cacoshl,
    [FRIT_OP_ATANH] = catanhl,
};

/* ---- Pointwise ---- */

static wide complex_of_complex(frit_primitive op, frit_dtype part, wide z, wide w) {
    if (functions[op]) return functions[op](z);
    switch (op) {
    case FRIT_OP_NEG: return -z;
    case FRIT_OP_DIV: return z / w;
    case FRIT_OP_POW: return power(part, z, w);
    default: return arithmetic(op, part, z, w);
    }
}

static frit_number number_at(const frit_tensor *tensor, int64_t index) {
    return frit_number_load(tensor->dtype, tensor->data, index);
}

static void convert_element(const frit_tensor *from, const frit_tensor *to, int64_t i) {
    if (!frit_dtype_is(from->dtype, FRIT_KIND_COMPLEX)) {
        frit_dtype part = frit_dtype_part(to->dtype);
        frit_number_store(part, to->data, 2 * i,
                          frit_number_convert(from->dtype, part, number_at(from, i)));
    } else if (frit_dtype_is(to->dtype, FRIT_KIND_COMPLEX)) {
        store(to, i, element(from, i));
    } else if (to->dtype == frit_dtype_part(from->dtype)) {
        frit_element_copy(to->dtype, to->data, i, from->data, 2 * i);
    } else if (to->dtype == FRIT_BOOL) {
        frit_number_store(FRIT_BOOL, to->data, i, (frit_number){.integer = element(from, i) != 0});
    } else {
        frit_number real = {.real = (double)creall(element(from, i))};
        frit_number_store(to->dtype, to->data, i,
                          frit_number_convert(frit_dtype_part(from->dtype), to->dtype, real));
    }
}

static void compute_element(const frit_node *node, const frit_tensor *x, const frit_tensor *result,
                            int64_t i) {
    frit_primitive op = node->op;
    wide z = element(x, i), w = element(&x[node->operand_count - 1], i);
    if (frit_ops[op].traits & FRIT_COMPARES) {
        frit_number holds = {.integer = (z == w) == (op == FRIT_OP_EQUAL)};
        frit_number_store(FRIT_BOOL, result->data, i, holds);
    } else if (op == FRIT_OP_ABS) {
        store_real(result->dtype, result->data, i, cabsl(z));
    } else {
        store(result, i, complex_of_complex(op, frit_dtype_part(x->dtype), z, w));
    }
}

void frit_evaluate_complex_pointwise(const frit_application *application) {
    const frit_tensor *x = application->operands, *result = application->results;
    for (int64_t i = frit_tensor_count(result); i-- > 0;) {
        switch (application->node->op) {
        case FRIT_OP_CONVERT: convert_element(x, result, i); break;
        case FRIT_OP_IMAG:
            frit_element_copy(result->dtype, result->data, i, x->data, 2 * i + 1);
            break;
        case FRIT_OP_COMPLEX:
            frit_element_copy(x->dtype, result->data, 2 * i, x[0].data, i);
            frit_element_copy(x->dtype, result->data, 2 * i + 1, x[1].data, i);
            break;
        default: compute_element(application->node, x, result, i); break;
        }
    }
}

void frit_combine_complex(frit_primitive op, const frit_tensor *result, int64_t to, int64_t so_far,
                          const frit_tensor *from, int64_t at) {
    frit_dtype part = frit_dtype_part(result->dtype);
    store(result, to, arithmetic(op, part, element(result, so_far), element(from, at)));
}

/* ---- Reductions and contractions ---- */

static wide term(const frit_rows *x, int64_t row, int64_t column) {
    return load(x->dtype, x->data, row * x->length + column);
}

void frit_reduce_complex(frit_primitive op, const frit_rows *x, const frit_tensor *result) {
    for (int64_t row = 0; row < x->count; row++) {
        wide total = op == FRIT_OP_REDUCE_PROD;
        for (int64_t i = 0; i < x->length; i++)
            total = op == FRIT_OP_REDUCE_PROD ? product(total, term(x, row, i))
                                              : total + term(x, row, i);
        store(result, row, total);
    }
}

void frit_dot_complex(const frit_rows *x, int64_t x_row, const frit_rows *y, int64_t y_row,
                      const frit_tensor *result, int64_t to) {
    wide total = 0;
    for (int64_t i = 0; i < x->length; i++) total += product(term(x, x_row, i), term(y, y_row, i));
    store(result, to, total);
}
