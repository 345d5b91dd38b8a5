/* Both directions work on the bits of a wide float, as a signed integer. Between normal numbers,
 * converting is a shift and a change of bias. Subnormals are whole numbers of one small step, so
 * float arithmetic handles them, and never meets a subnormal of its own. */
#include "scalar/narrow.h"

#include <float.h>
#include <math.h>

#include "base/narrow_float.h"

enum { FIRST_OF_FRACTION = 1 << (FLT_MANT_DIG - 2) }; /* the bit of a float32 */
enum { HALF_WORD = 16 };

static frit_expr with(frit_scalar_op op, frit_expr a, int64_t b) {
    return frit_expr_binary(op, a, frit_expr_integer(a, b));
}

static int bias_of(frit_dtype wide) {
    return (wide == FRIT_F32 ? FLT_MAX_EXP : DBL_MAX_EXP) - 1;
}

static frit_expr bits_of(frit_expr x) {
    return frit_expr_bitcast(x, frit_dtype_of(FRIT_KIND_SIGNED, frit_dtypes[x->dtype].size));
}

/* What to add to the bits of a narrow normal, once they are in their places in a wide one. */
static int64_t change_of_bias(frit_dtype wide, frit_float_format format) {
    return (int64_t)(bias_of(wide) - format.bias) << frit_dtypes[wide].fraction_bits;
}

static double subnormal_step(frit_float_format format) {
    return ldexp(1, 1 - format.bias - format.fraction_bits);
}

/* ---- To float32 ---- */

static frit_expr decode(frit_expr code, frit_dtype dtype) {
    const int64_t infinity = 0x7f800000;
    frit_float_format format = frit_float_format_of(dtype);
    code = frit_expr_cast(code, FRIT_I32);
    frit_expr raised = with(FRIT_SCALAR_SHIFT_LEFT, code, 32 - frit_dtypes[dtype].bits);
    if (dtype == FRIT_BF16) return frit_expr_bitcast(raised, FRIT_F32);

    frit_expr magnitude = with(FRIT_SCALAR_AND, code, format.sign - 1);
    frit_expr placed =
        with(FRIT_SCALAR_SHIFT_LEFT, magnitude, FLT_MANT_DIG - 1 - format.fraction_bits);
    frit_expr steps = frit_expr_cast(magnitude, FRIT_F32);
    frit_expr subnormal = frit_expr_mul(steps, frit_expr_real(steps, subnormal_step(format)));
    frit_expr bits = frit_expr_select(
        with(FRIT_SCALAR_LT, magnitude, 1 << format.fraction_bits), bits_of(subnormal),
        with(FRIT_SCALAR_ADD, placed, change_of_bias(FRIT_F32, format)));
    bits = frit_expr_select(with(FRIT_SCALAR_LE, magnitude, format.largest), bits,
                            with(FRIT_SCALAR_OR, placed, infinity));
    bits = frit_expr_or(bits, with(FRIT_SCALAR_AND, raised, INT32_MIN));
    if (!frit_float_has_negative_zero(format))
        bits = frit_expr_select(with(FRIT_SCALAR_EQ, code, format.nan),
                                frit_expr_integer(bits, infinity | FIRST_OF_FRACTION), bits);
    return frit_expr_bitcast(bits, FRIT_F32);
}

/* An f8e8m0 is float32's exponent. The first bit of the fraction makes both its least value, which
 * is subnormal there, and its NaN. */
static frit_expr decode_power(frit_expr code) {
    code = frit_expr_cast(code, FRIT_I32);
    frit_expr bits = with(FRIT_SCALAR_SHIFT_LEFT, code, FLT_MANT_DIG - 1);
    frit_expr is_end =
        frit_expr_or(with(FRIT_SCALAR_EQ, code, 0), with(FRIT_SCALAR_EQ, code, UINT8_MAX));
    return frit_expr_bitcast(
        frit_expr_select(is_end, with(FRIT_SCALAR_OR, bits, FIRST_OF_FRACTION), bits), FRIT_F32);
}

/* ---- From float32 or float64 ---- */

/* Adding just under half a step rounds to nearest, and adding the last bit kept makes ties even. */
static frit_expr round_normal(frit_expr size, frit_float_format format) {
    int dropped = frit_dtypes[size->dtype].fraction_bits - format.fraction_bits;
    int64_t nearly_half = ((int64_t)1 << (dropped - 1)) - 1;
    frit_expr bits = bits_of(size);
    frit_expr odd = with(FRIT_SCALAR_AND, with(FRIT_SCALAR_SHIFT_RIGHT, bits, dropped), 1);
    bits = with(FRIT_SCALAR_ADD, bits, nearly_half - change_of_bias(size->dtype, format));
    return with(FRIT_SCALAR_SHIFT_RIGHT, frit_expr_add(bits, odd), dropped);
}

/* Added to a number whose last place is one step, the size is rounded into the lowest bits. */
static frit_expr round_subnormal(frit_expr size, frit_float_format format) {
    frit_expr anchor =
        frit_expr_real(size, ldexp(subnormal_step(format), frit_dtypes[size->dtype].fraction_bits));
    return frit_expr_sub(bits_of(frit_expr_add(size, anchor)), bits_of(anchor));
}

/* A bf16 is the upper half of a float32, so the sign, subnormals and overflow see to themselves.
 * This gives a word whose upper half is the code. */
static frit_expr round_to_upper_half(frit_expr x) {
    frit_expr bits = bits_of(x),
              odd = with(FRIT_SCALAR_AND, with(FRIT_SCALAR_SHIFT_RIGHT, bits, HALF_WORD), 1);
    int64_t nan = (int64_t)frit_float_format_of(FRIT_BF16).nan << HALF_WORD;
    return frit_expr_select(frit_expr_ne(x, x), frit_expr_integer(bits, nan),
                            frit_expr_add(with(FRIT_SCALAR_ADD, bits, INT16_MAX), odd));
}

static frit_expr encode(frit_expr x, frit_dtype dtype) {
    if (dtype == FRIT_BF16 && x->dtype == FRIT_F32)
        return frit_expr_cast(with(FRIT_SCALAR_SHIFT_RIGHT, round_to_upper_half(x), HALF_WORD),
                              FRIT_U16);
    frit_float_format format = frit_float_format_of(dtype);
    frit_expr size = frit_expr_unary(FRIT_SCALAR_ABS, x), magnitude = round_normal(size, format);
    if (format.bias != bias_of(x->dtype))
        magnitude =
            frit_expr_select(frit_expr_lt(size, frit_expr_real(x, ldexp(1, 1 - format.bias))),
                             round_subnormal(size, format), magnitude);
    magnitude = with(FRIT_SCALAR_MIN, magnitude, format.overflow);
    frit_expr sign = with(FRIT_SCALAR_SHIFT_RIGHT, bits_of(x),
                          frit_dtypes[x->dtype].bits - frit_dtypes[dtype].bits);
    frit_expr code = frit_expr_or(magnitude, with(FRIT_SCALAR_AND, sign, format.sign));
    if (!frit_float_has_negative_zero(format))
        code = frit_expr_select(with(FRIT_SCALAR_EQ, magnitude, 0), magnitude, code);
    code = frit_expr_select(frit_expr_ne(x, x), frit_expr_integer(code, format.nan), code);
    return frit_expr_cast(code, frit_float_carrier(dtype));
}

/* In float64, all that f8e8m0 holds is normal. Adding half a step rounds, with ties going up. */
static frit_expr encode_power(frit_expr x) {
    frit_float_format format = frit_float_format_of(FRIT_F8E8M0);
    x = frit_expr_cast(x, FRIT_F64);
    frit_expr code = with(FRIT_SCALAR_ADD, bits_of(frit_expr_unary(FRIT_SCALAR_ABS, x)),
                          ((int64_t)1 << (DBL_MANT_DIG - 2)) - change_of_bias(FRIT_F64, format));
    code = with(FRIT_SCALAR_SHIFT_RIGHT, code, DBL_MANT_DIG - 1);
    code = with(FRIT_SCALAR_MIN, with(FRIT_SCALAR_MAX, code, 0), format.overflow);
    code = frit_expr_select(frit_expr_le(frit_expr_real(x, 0), x), code,
                            frit_expr_integer(code, format.nan));
    return frit_expr_cast(code, FRIT_U8);
}

/* ---- From integers ---- */

/* A wide float that rounds to `dtype` as the integer does. Only bf16 and f8e8m0 reach past the
 * integers that float32 holds. Of those past float64's, the low bits merely mark the last bit that
 * it keeps. */
static frit_expr as_wide_float(frit_expr x, frit_dtype dtype) {
    const int64_t low = 0x7ff, exact = (int64_t)1 << DBL_MANT_DIG;
    int bits = frit_dtypes[x->dtype].bits;
    if (frit_dtype_is(x->dtype, FRIT_FLOATS)) return x;
    if ((dtype != FRIT_BF16 && dtype != FRIT_F8E8M0) || bits <= 16)
        return frit_expr_cast(x, FRIT_F32);
    if (bits <= 32) return frit_expr_cast(x, FRIT_F64);
    if (x->dtype == FRIT_INDEX) x = frit_expr_cast(x, FRIT_I64);
    frit_expr mark = with(FRIT_SCALAR_ADD, with(FRIT_SCALAR_AND, x, low), low);
    frit_expr marked = with(FRIT_SCALAR_AND, frit_expr_or(x, mark), ~low);
    frit_expr fits = with(FRIT_SCALAR_LT, x, exact);
    if (x->dtype == FRIT_I64)
        fits = frit_expr_and(fits, frit_expr_lt(frit_expr_integer(x, -exact), x));
    return frit_expr_cast(frit_expr_select(fits, x, marked), FRIT_F64);
}

static bool is_bf16_of_f32(frit_expr a) {
    return a->op == FRIT_SCALAR_CAST && a->dtype == FRIT_BF16 && a->operands[0]->dtype == FRIT_F32;
}

frit_expr frit_narrow_expand(frit_rewriter *rewriter, frit_expr a, unsigned kept) {
    bool narrows = frit_dtype_is_narrow_float(a->dtype);
    frit_dtype carrier = frit_float_carrier(a->dtype);
    if (narrows && frit_expr_is_constant(a))
        return frit_expr_constant(
            a->pool, carrier,
            (frit_number){.integer = frit_float_encode(a->dtype, a->number.real)});
    if (narrows && a->op == FRIT_SCALAR_BITCAST)
        return frit_expr_bitcast(frit_rewrite(rewriter, a->operands[0]), carrier);
    if (a->op != FRIT_SCALAR_CAST) return NULL;

    frit_dtype from = a->operands[0]->dtype;
    frit_expr x = frit_rewrite(rewriter, a->operands[0]);
    if (from == FRIT_F16 && kept & FRIT_FROM_F16) {
        x = frit_expr_cast(frit_expr_bitcast(x, from), FRIT_F32);
    } else if (is_bf16_of_f32(a->operands[0]) && !(kept & FRIT_F32_TO_HALVES)) {
        /* Between two ops of a chain, the code stays where it is in its word. */
        x = round_to_upper_half(frit_rewrite(rewriter, a->operands[0]->operands[0]));
        x = frit_expr_bitcast(with(FRIT_SCALAR_AND, x, ~(int64_t)UINT16_MAX), FRIT_F32);
    } else if (frit_dtype_is_narrow_float(from)) {
        x = from == FRIT_F8E8M0 ? decode_power(x) : decode(x, from);
    }
    if (a->dtype == FRIT_F8E8M0) return encode_power(as_wide_float(x, a->dtype));
    if (!narrows) return frit_expr_cast(x, a->dtype);
    x = as_wide_float(x, a->dtype);
    bool is_kept =
        kept & FRIT_F32_TO_HALVES && x->dtype == FRIT_F32 && frit_dtype_is_half(a->dtype);
    return is_kept ? frit_expr_bitcast(frit_expr_cast(x, a->dtype), carrier) : encode(x, a->dtype);
}
