/* exp, and the functions that level off as it does. */
#include "scalar/math/expansions.h"

/* With x = 2 n ln 2 + r, exp(x) = exp(r) 2^n 2^n. Two factors reach both the subnormals and
 * infinity, with one rounding. Both are shifted down, and exp(r) up, so far that they are exactly
 * 0 just below where the result underflows: very negative inputs make no subnormals, which many
 * processors are slow with. */
frit_expr frit_expand_exp(frit_expr x) {
    const format *f = frit_format_of(x);
    int lowest = -(f->bias + f->fraction_bits) / 2 - 1, shift = f->bias + lowest;
    x = clamp(x, 2 * lowest * M_LN2, (f->bias + 2) * M_LN2);
    reduction by = reduce(x, 2 * M_LN2, shift);
    frit_expr r = times_plus(by.n, -2 * f->ln2_low, times_plus(by.n, -2 * f->ln2_high, x));

    double scale = ldexp(1, 2 * shift);
    frit_expr y = frit_expr_muladd(horner(f->exp, r, scale), r, frit_expr_real(x, scale));
    return frit_expr_mul(frit_expr_mul(y, by.power), by.power);
}

/* exp(r) - 1, for r = x - n ln 2. */
static frit_expr growth_beyond(frit_expr x, frit_expr n) {
    const format *f = frit_format_of(x);
    frit_expr r = times_plus(n, -f->ln2_low, times_plus(n, -f->ln2_high, x));
    return frit_expr_muladd(horner(f->expm1, r, 1), frit_expr_mul(r, r), r);
}

/* exp(x) - 1 = 2^n (exp(r) - 1) + (2^n - 1). It is halved until the end, as 2^n may overflow when
 * the result does not. */
frit_expr frit_expand_expm1(frit_expr x) {
    const format *f = frit_format_of(x);
    frit_expr near = clamp(x, -(f->fraction_bits + 4) * M_LN2, (f->bias + 1.25) * M_LN2);
    reduction by = reduce(near, M_LN2, 1);
    frit_expr half = frit_expr_muladd(by.power, growth_beyond(near, by.n), plus(by.power, -0.5));
    return frit_expr_select(is_below(magnitude(x), ldexp(1, -f->fraction_bits - 2)), x,
                            frit_expr_add(half, half));
}

/* exp(x) / (exp(x) + 1), with both scaled up so that only the division makes subnormals. As in exp,
 * the power is exactly 0 just below where the result underflows. */
frit_expr frit_expand_sigmoid(frit_expr x) {
    const format *f = frit_format_of(x);
    int scale = f->fraction_bits + 3;
    x = clamp(x, -(f->bias + scale) * M_LN2, scale * M_LN2);
    reduction by = reduce(x, M_LN2, -scale);
    frit_expr odds = frit_expr_muladd(by.power, growth_beyond(x, by.n), by.power);
    return frit_expr_div(odds, plus(odds, ldexp(1, scale)));
}

/* With x = n ln(2)/2 + r and p = 2^n, tanh(x - r) = (p - 1)/(p + 1), and by the addition formula
 * tanh(x) = ((p - 1) + (p + 1) tanh r) / ((p + 1) + (p - 1) tanh r). Once p swamps the 1, or the
 * 1 swamps p, that is exactly 1 or -1. */
frit_expr frit_expand_tanh(frit_expr x) {
    const format *f = frit_format_of(x);
    double step = M_LN2 / 2, limit = (f->fraction_bits + 4) * step;
    x = clamp(x, -limit, limit);
    reduction by = reduce(x, step, 0);
    frit_expr r = times_plus(by.n, -step, x);
    frit_expr square = frit_expr_mul(r, r), one = frit_expr_real(x, 1);
    frit_expr t = frit_expr_mul(r, frit_expr_muladd(horner(f->tanh, square, 1), square, one));

    /* -(1 - p) is -0 where p - 1 would be +0, and so keeps the sign of a zero x. */
    frit_expr below = negate(frit_expr_sub(one, by.power)), above = frit_expr_add(by.power, one);
    return frit_expr_div(frit_expr_muladd(above, t, below), frit_expr_muladd(below, t, above));
}

/* An odd polynomial h, passed through (3 h - h^3)/2. That cubic peaks at exactly 1, which squares
 * the polynomial's error in the tail, where it is hard to fit and its terms cancel. */
frit_expr frit_expand_erf(frit_expr x) {
    const format *f = frit_format_of(x);
    x = clamp(x, -f->erf_limit, f->erf_limit);
    frit_expr h = frit_expr_mul(x, horner(f->erf, frit_expr_mul(x, x), 1));
    for (int pass = 0; pass < f->erf_passes; pass++) {
        frit_expr gap = frit_expr_muladd(negate(h), h, frit_expr_real(x, 1));
        h = frit_expr_muladd(frit_expr_mul(h, frit_expr_real(x, 0.5)), gap, h);
    }
    return h;
}
