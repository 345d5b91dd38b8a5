#include "scalar/math/expansions.h"

/* Adding what takes sqrt(1/2) to 1 makes the exponent's field turn over at that point. The field is
 * read as the last bits of a float, and `origin` is that float for an exponent of 0. */
static factors split(frit_expr x, frit_expr origin) {
    const format *f = frit_format_of(x);
    double unit = ldexp(1, f->fraction_bits); /* the float whose last bit is worth 1 */
    frit_expr root = frit_expr_bitcast(frit_expr_real(x, M_SQRT1_2), f->bits);
    frit_expr one = frit_expr_bitcast(frit_expr_real(x, 1), f->bits);
    frit_expr bits = frit_expr_add(bits_of(x), frit_expr_sub(one, root));
    frit_expr fraction = frit_expr_and(bits, frit_expr_integer(bits, (int64_t)unit - 1));
    frit_expr field =
        frit_expr_binary(FRIT_SCALAR_SHIFT_RIGHT, bits, frit_expr_integer(bits, f->fraction_bits));
    field = frit_expr_or(field, frit_expr_bitcast(frit_expr_real(x, unit), f->bits));
    return (factors){frit_expr_bitcast(frit_expr_add(fraction, root), x->dtype),
                     frit_expr_sub(frit_expr_bitcast(field, x->dtype), origin)};
}

factors frit_factorize_normal(frit_expr x) {
    const format *f = frit_format_of(x);
    return split(x, frit_expr_real(x, ldexp(1, f->fraction_bits) + f->bias));
}

factors frit_factorize(frit_expr x) {
    const format *f = frit_format_of(x);
    double unit = ldexp(1, f->fraction_bits);
    frit_expr subnormal = is_below(x, ldexp(1, 1 - f->bias));
    frit_expr origin = frit_expr_real(x, unit + f->bias);
    return split(frit_expr_select(subnormal, times(x, unit), x),
                 override(origin, subnormal, unit + f->bias + f->fraction_bits));
}

/* log(x) + small. For a mantissa 1 + u and s = u/(2 + u), log(1 + u) = 2 atanh(s) =
 * 2 s + s^3 P(s^2). Writing 2 s as u - s u leaves the rounding of s in the smaller term. */
static frit_expr log_plus(frit_expr x, frit_expr small) {
    const format *f = frit_format_of(x);
    factors of = frit_factorize(x);
    frit_expr u = plus(of.mantissa, -1);
    frit_expr s = frit_expr_div(u, plus(u, 2)), square = frit_expr_mul(s, s);
    frit_expr y =
        frit_expr_muladd(s, frit_expr_muladd(horner(f->log, square, 1), square, negate(u)), u);
    y = times_plus(of.exponent, f->ln2_low, frit_expr_add(y, small));
    y = times_plus(of.exponent, f->ln2_high, y);

    y = frit_expr_select(is_below(x, INFINITY), y, x);
    return override(override(y, is_below(x, 0), NAN), equals(x, 0), -INFINITY);
}

frit_expr frit_expand_log(frit_expr x) {
    return log_plus(x, frit_expr_real(x, -0.0));
}

/* The small term puts back what rounding 1 + x lost. */
frit_expr frit_expand_log1p(frit_expr x) {
    frit_expr sum = plus(x, 1), lost = frit_expr_sub(x, plus(sum, -1));
    return frit_expr_select(equals(x, 0), x, log_plus(sum, frit_expr_div(lost, sum)));
}
