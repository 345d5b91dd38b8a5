/* pow(x, y) = exp(y log |x|), with a sign. The exponential magnifies the product's error by up to
 * its size, so float32 works in float64, and float64 in pairs. That is accurate enough for a power
 * that the type can hold, such as 10^3, to come out exactly. */
#include "scalar/math/expansions.h"

/* high + low, where low is far smaller. */
typedef struct pair {
    frit_expr high, low;
} pair;

/* Products of such heads are exact, with or without a fused multiply-add. */
enum { THIRD = 17, HALF = 26 };

static frit_expr head(frit_expr x, int digits) {
    frit_expr bits = bits_of(x);
    int64_t dropped = (int64_t)1 << (frit_format_of(x)->fraction_bits + 1 - digits);
    return frit_expr_bitcast(frit_expr_and(bits, frit_expr_integer(bits, -dropped)), x->dtype);
}

/* u / (2 + u), with a high part whose cube is exact. */
static pair log_argument(frit_expr u) {
    frit_expr inverse = frit_expr_div(frit_expr_real(u, 1), plus(u, 2));
    frit_expr s = head(frit_expr_mul(u, inverse), THIRD), u_head = head(u, THIRD);
    frit_expr left = frit_expr_muladd(negate(s), u_head, times_plus(s, -2, u));
    left = frit_expr_muladd(s, frit_expr_sub(u_head, u), left);
    return (pair){s, frit_expr_mul(left, inverse)};
}

/* e ln 2 + 2 s + 2/3 s^3 + s^5 P(s^2). The heads of the first three terms are exact, and what they
 * leave is small enough to be rounded. */
static pair wide_log(frit_expr x) {
    const format *f = frit_format_of(x);
    factors of = frit_factorize(x);
    pair s = log_argument(plus(of.mantissa, -1));
    frit_expr whole = frit_expr_add(s.high, s.low), square = frit_expr_mul(whole, whole);
    frit_expr high_square = frit_expr_mul(s.high, s.high);
    frit_expr cube = frit_expr_mul(high_square, s.high);
    frit_expr heads[] = {times(of.exponent, f->ln2_high), times(s.high, 2),
                         head(times(cube, 2.0 / 3), HALF)};

    frit_expr slope = frit_expr_muladd(whole, s.high, frit_expr_add(square, high_square));
    frit_expr cube_left = frit_expr_muladd(s.low, slope, times_plus(heads[2], -1.5, cube));
    frit_expr rest =
        times_plus(cube_left, 2.0 / 3, times_plus(of.exponent, f->ln2_low, times(s.low, 2)));
    frit_expr fifth = frit_expr_mul(frit_expr_mul(square, square), whole);
    rest = frit_expr_muladd(horner(f->pow_log, square, 1), fifth, rest);

    frit_expr high = rest;
    for (int i = 0; i < FRIT_COUNT(heads); i++) high = frit_expr_add(high, heads[i]);
    high = head(high, HALF);
    frit_expr low = negate(high);
    for (int i = 0; i < FRIT_COUNT(heads); i++) low = frit_expr_add(low, heads[i]);
    return (pair){high, frit_expr_add(low, rest)};
}

/* 2^n (1 + r + r^2 P(r)), keeping what 1 + r loses. Two factors reach subnormals and infinity. */
static frit_expr wide_exp(pair t) {
    const format *f = frit_format_of(t.high);
    double limit = (f->bias + 2 * f->fraction_bits) * M_LN2;
    t = (pair){clamp(t.high, -limit, limit), clamp(t.low, -0.25, 0.25)};
    frit_expr n = reduce(t.high, M_LN2, 0).n;
    pair r = {times_plus(n, -f->ln2_high, t.high), times_plus(n, -f->ln2_low, t.low)};
    frit_expr whole = frit_expr_add(r.high, r.low), start = plus(r.high, 1);
    frit_expr lost = frit_expr_add(frit_expr_sub(r.high, plus(start, -1)), r.low);
    frit_expr y = frit_expr_add(
        start, frit_expr_muladd(horner(f->expm1, whole, 1), frit_expr_mul(whole, whole), lost));

    reduction first = reduce(n, 2, 0), second = reduce(frit_expr_sub(n, first.n), 1, 0);
    return frit_expr_mul(frit_expr_mul(y, first.power), second.power);
}

/* For 0, infinity and NaN, all that matters of y log(x) is its sign. */
static frit_expr with_extremes(frit_expr product, frit_expr x, frit_expr y) {
    frit_expr regular = frit_expr_and(frit_expr_lt(frit_expr_real(x, 0), x), is_below(x, INFINITY));
    frit_expr extreme = frit_expr_mul(override(x, equals(x, 0), -INFINITY), y);
    return frit_expr_select(regular, product, extreme);
}

/* These two take a finite y, and an x without its sign. */
static frit_expr double_power(frit_expr x, frit_expr y) {
    pair logarithm = wide_log(x);
    frit_expr y_head = head(y, HALF);
    frit_expr low =
        frit_expr_muladd(frit_expr_sub(y, y_head), logarithm.high, frit_expr_mul(y, logarithm.low));
    return wide_exp((pair){with_extremes(frit_expr_mul(y_head, logarithm.high), x, y), low});
}

/* In float64, where nothing of float32 is subnormal or overflows, and to float32's accuracy. */
static frit_expr single_power(const format *single, frit_expr x, frit_expr y) {
    factors of = frit_factorize_normal(x);
    frit_expr s = frit_expr_div(plus(of.mantissa, -1), plus(of.mantissa, 1));
    frit_expr square = frit_expr_mul(s, s);
    frit_expr logarithm =
        frit_expr_muladd(horner(single->pow_log, square, 1), frit_expr_mul(square, s),
                         times_plus(of.exponent, M_LN2, times(s, 2)));
    double limit = 2 * single->bias * M_LN2;
    frit_expr t = clamp(with_extremes(frit_expr_mul(y, logarithm), x, y), -limit, limit);
    reduction by = reduce(t, M_LN2, 0);
    frit_expr r = times_plus(by.n, -M_LN2, t);
    return frit_expr_mul(
        by.power, frit_expr_muladd(horner(single->expm1, r, 1), frit_expr_mul(r, r), plus(r, 1)));
}

/* 0 for an even y, 1 for an odd one, and otherwise between. From `even` on, floats are 2 apart. */
static frit_expr distance_to_even(frit_expr y) {
    double even = ldexp(2, frit_format_of(y)->fraction_bits);
    frit_expr size = frit_expr_min(magnitude(y), frit_expr_real(y, even));
    return magnitude(frit_expr_sub(size, plus(plus(size, even), -even)));
}

frit_expr frit_expand_pow(frit_expr x, frit_expr y) {
    frit_expr given = x;
    x = frit_expr_cast(x, FRIT_F64), y = frit_expr_cast(y, FRIT_F64);
    /* Beyond this, the power of any float but 1 or -1 is 0 or infinite. */
    frit_expr finite = clamp(y, -0x1p64, 0x1p64);
    frit_expr power = given->dtype == FRIT_F32
                          ? single_power(frit_format_of(given), magnitude(x), finite)
                          : double_power(magnitude(x), finite);

    frit_expr distance = distance_to_even(y), odd = equals(distance, 1);
    frit_expr whole = frit_expr_or(odd, equals(distance, 0));
    frit_expr negative =
        frit_expr_and(is_below(x, 0), frit_expr_lt(frit_expr_real(x, -INFINITY), x));
    power = frit_expr_select(odd, flip_sign(power, bits_of(x)), power);
    power = override(power, frit_expr_and(negative, frit_expr_unary(FRIT_SCALAR_NOT, whole)), NAN);
    power = override(power, frit_expr_or(equals(x, 1), equals(y, 0)), 1);
    return frit_expr_cast(power, given->dtype);
}
