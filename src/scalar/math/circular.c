/* sin and cos. The two share all but their last steps, so one angle is reduced once for both. */
#include "scalar/math/expansions.h"

/* sin(|x| + quarters pi/2), or NaN if x is too large. With |x| = n pi/2 + r, that is the sine or
 * the cosine of r, as the last two bits of n + quarters say. */
static frit_expr turned_sine(frit_expr x, int quarters) {
    const format *f = frit_format_of(x);
    frit_expr r = magnitude(x), one = frit_expr_real(x, 1);
    r = override(r, frit_expr_lt(frit_expr_real(x, f->sine_limit), r), NAN);
    reduction by = reduce(r, M_PI_2, f->bias);
    for (int i = 0; i < f->half_pi.count; i++) r = times_plus(by.n, -f->half_pi.terms[i], r);

    frit_expr square = frit_expr_mul(r, r);
    frit_expr sine = frit_expr_muladd(horner(f->sin, square, 1), frit_expr_mul(square, r), r);
    frit_expr cosine = frit_expr_muladd(horner(f->cos, square, 1), square, one);

    frit_expr turns = frit_expr_add(by.bits, frit_expr_integer(by.bits, quarters));
    /* As a float, the last bit alone is 0 or 2; not every target can compare wide integers. */
    int width = 8 * frit_dtypes[x->dtype].size;
    frit_expr raised = shifted_left(turns, width - 2);
    frit_expr odd = frit_expr_and(raised, bits_of(frit_expr_real(x, 2)));
    frit_expr is_even = equals(frit_expr_bitcast(odd, x->dtype), 0);
    return flip_sign(frit_expr_select(is_even, sine, cosine), raised);
}

frit_expr frit_expand_sin(frit_expr x) {
    return frit_expr_binary(FRIT_SCALAR_ELSE_SIN, flip_sign(turned_sine(x, 0), bits_of(x)), x);
}

frit_expr frit_expand_cos(frit_expr x) {
    return frit_expr_binary(FRIT_SCALAR_ELSE_COS, turned_sine(x, 1), x);
}
