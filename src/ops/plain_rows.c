/* The compositions whose rows only supply defaults to a typed builder. */
#include "ops/activations.h"
#include "ops/bits.h"
#include "ops/complex.h"
#include "ops/elementary.h"
#include "ops/norms.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/rows.h"
#include "ops/shapes.h"
#include "ops/special.h"
#include "ops/windows.h"

static frit_value unary(call *c) {
    return c->op->unary(c->graph, c->in[0]);
}

static frit_value binary(call *c) {
    return c->op->binary(c->graph, c->in[0], c->in[1]);
}

static frit_value clamp(call *c) {
    return frit_op_clamp(c->graph, c->in[0], c->in[1], c->in[2]);
}

static frit_value sign(call *c) {
    return frit_op_sign(c->graph, c->in[0], c->a.nan_to_zero);
}

static frit_value lerp(call *c) {
    return frit_op_lerp(c->graph, c->in[0], c->in[1], c->in[2]);
}

static frit_value convert_checked(call *c) {
    return frit_op_convert_checked(c->graph, c->in[0], c->a.dtype);
}

static frit_value squeeze(call *c) {
    frit_integers axes = GIVEN(c, AXES) ? c->a.axes : frit_unit_axes(c->graph, c->in[0]);
    return frit_op_squeeze(c->graph, c->in[0], axes);
}

static frit_value unsqueeze(call *c) {
    return frit_op_unsqueeze(c->graph, c->in[0], c->a.axes);
}

static frit_value expand(call *c) {
    return frit_op_expand(c->graph, c->in[0], c->a.shape);
}

static frit_value split(call *c) {
    return results_of(c, frit_op_split(c->graph, c->in[0], c->a.axis, c->a.sizes)->node);
}

static frit_value reduce(call *c) {
    return frit_op_reduce(c->graph, c->op->primitive, c->in[0], axes_or_all(c), c->a.keep_axes);
}

static frit_value reduce_widened(call *c) {
    frit_value x = frit_op_widen_whole(c->graph, c->in[0]);
    return frit_op_reduce(c->graph, c->op->primitive, x, axes_or_all(c), c->a.keep_axes);
}

static frit_value mean(call *c) {
    return frit_op_mean(c->graph, c->in[0], axes_or_all(c), c->a.keep_axes);
}

static frit_integers axes_or_last(const call *c) {
    return GIVEN(c, AXES) ? c->a.axes : frit_integers_filled(c->graph, 1, -1);
}

static double epsilon(const call *c) {
    return GIVEN(c, EPSILON) ? c->a.epsilon : 1e-5;
}

static frit_value softmax(call *c) {
    return frit_op_softmax(c->graph, c->in[0], axes_or_last(c));
}

static frit_value log_softmax(call *c) {
    return frit_op_log_softmax(c->graph, c->in[0], axes_or_last(c));
}

static frit_value logsumexp(call *c) {
    return frit_op_logsumexp(c->graph, c->in[0], axes_or_all(c), c->a.keep_axes);
}

static frit_value layer_norm(call *c) {
    return frit_op_layer_norm(c->graph, c->count, c->in, axes_or_last(c), epsilon(c));
}

static frit_value rms_norm(call *c) {
    return frit_op_rms_norm(c->graph, c->count, c->in, axes_or_last(c), epsilon(c));
}

static frit_value batch_norm(call *c) {
    return frit_op_batch_norm(c->graph, c->in, GIVEN(c, AXIS) ? c->a.axis : 1, epsilon(c));
}

static frit_value conv(call *c) {
    if (!GIVEN(c, GROUPS)) c->a.groups = 1;
    return frit_op_conv(c->graph, c->count, c->in, c->a);
}

static frit_value max_pool(call *c) {
    return frit_op_max_pool(c->graph, c->in[0], c->a);
}

static frit_value average_pool(call *c) {
    return frit_op_average_pool(c->graph, c->in[0], c->a);
}

#define UNARY(builder) USE("x", 1, 1, 0, 0, unary), .unary = (builder)
#define BINARY(builder) USE("x, y", 2, 2, 0, 0, binary), .binary = (builder)
#define REDUCTION(builder)                                                                         \
    USE("x axes=all keep_axes=false", 1, 1, 0, HAS(AXES) | HAS(KEEP_AXES), builder)
#define NORM(builder)                                                                              \
    USE("x[, scale[, bias]] axes=[-1] epsilon=1e-5", 1, 3, 0, HAS(AXES) | HAS(EPSILON), builder)
#define SLIDING (HAS(STEPS) | HAS(DILATIONS) | HAS(LOW) | HAS(HIGH))
#define SLIDING_TEXT "steps=[1..] dilations=[1..] low=[0..] high=[0..]"

/* clang-format off */
static const named_op rows[] = {
    {"greater", BINARY(frit_op_greater), .meaning = "x > y"},
    {"greater_equal", BINARY(frit_op_greater_equal), .meaning = "x >= y"},
    {"is_nan", UNARY(frit_op_is_nan), .meaning = "Whether x is NaN"},
    {"is_inf", UNARY(frit_op_is_inf), .meaning = "Whether x is infinite"},
    {"div_floor", BINARY(frit_op_div_floor),
     .meaning = "x / y rounded down; for integers, x / 0 is 0"},
    {"rem_floor", BINARY(frit_op_rem_floor),
     .meaning = "Remainder with the sign of y; for integers, x % 0 is x"},
    {"reciprocal", UNARY(frit_op_reciprocal), .meaning = "1 / x"},
    {"clamp", USE("x, low, high", 3, 3, 0, 0, clamp), .meaning = "minimum(maximum(x, low), high)"},
    {"relu", UNARY(frit_op_relu), .meaning = "maximum(x, 0)"},
    {"gelu", UNARY(frit_op_gelu), .meaning = "x times the normal distribution function of x"},
    {"gelu_tanh", UNARY(frit_op_gelu_tanh), .meaning = "The approximation of gelu by tanh"},

    {"real", UNARY(frit_op_real), .meaning = "The real part; a real x is its own"},
    {"conj", UNARY(frit_op_conj), .meaning = "The complex conjugate; a real x is its own"},

    {"trunc", UNARY(frit_op_trunc), .meaning = "Round toward zero"},
    {"round_away", UNARY(frit_op_round_away), .meaning = "Round to nearest, ties away from zero"},
    {"sign", USE("x nan_to_zero=false", 1, 1, 0, HAS(NAN_TO_ZERO), sign),
     .meaning = "-1, 0 or 1, with +0 for either zero; NaN stays, unless `nan_to_zero`"},
    {"signbit", UNARY(frit_op_signbit), .keeps_halves = true,
     .meaning = "Whether the sign bit is set, as it is in -0"},
    {"is_finite", UNARY(frit_op_is_finite), .meaning = "Whether x is neither NaN nor infinite"},
    {"copysign", BINARY(frit_op_copysign), .keeps_halves = true,
     .meaning = "|x| with the sign bit of y"},
    {"nextafter", BINARY(frit_op_nextafter), .keeps_halves = true,
     .meaning = "The float beside x, toward y; y if they are equal"},
    {"frexp", UNARY(frit_op_frexp), .region = frit_frexp_meaning,
     .meaning = "Two results, m and an i32 e, with x = m * 2^e and 0.5 <= |m| < 1; else x and 0"},
    {"square", UNARY(frit_op_square), .meaning = "x * x"},
    {"rsqrt", UNARY(frit_op_rsqrt), .meaning = "1 / sqrt(x)"},
    {"logaddexp", BINARY(frit_op_logaddexp), .meaning = "log(exp(x) + exp(y)), without overflow"},
    {"lerp", USE("start, end, weight", 3, 3, 0, 0, lerp),
     .meaning = "start + weight * (end - start)"},
    {"convert_checked", USE("x dtype=..", 1, 1, HAS(DTYPE), 0, convert_checked),
     .meaning = "`convert`, but the run fails where an integer would wrap, saturate or come from NaN"},
    {"erfinv", UNARY(frit_op_erfinv), .meaning = "The inverse of erf; NaN outside [-1, 1]"},
    {"erfcinv", UNARY(frit_op_erfcinv), .meaning = "The inverse of erfc; NaN outside [0, 2]"},
    {"ndtri", UNARY(frit_op_ndtri), .meaning = "The standard normal quantile; NaN outside [0, 1]"},
    {"digamma", UNARY(frit_op_digamma),
     .meaning = "The derivative of lgamma; -1/x at the zeros, and NaN at the negative integers"},
    {"zeta", BINARY(frit_op_zeta),
     .meaning = "The sum of (k + y)^-x for k from 0 on; infinite at x = 1, and NaN below"},

    {"squeeze", USE("x axes=ones", 1, 1, 0, HAS(AXES), squeeze), .keeps_halves = true,
     .meaning = "x without `axes`, whose extents are 1; by default, all that are known to be"},
    {"unsqueeze", USE("x axes=[..]", 1, 1, HAS(AXES), 0, unsqueeze), .keeps_halves = true,
     .meaning = "x with extents of 1 added, at `axes` of the result"},
    {"expand", USE("x shape=[..]", 1, 1, HAS(SHAPE), 0, expand), .keeps_halves = true,
     .meaning = "x as it would be broadcast against a tensor of `shape`"},
    {"split", USE("x sizes=[..] axis=0", 1, 1, HAS(SIZES), HAS(AXIS), split), .keeps_halves = true,
     .meaning = "One result for each of `sizes`: the consecutive parts of x along `axis`"},

    {"sum", REDUCTION(reduce_widened), .primitive = FRIT_OP_REDUCE_SUM,
     .meaning = "Sum over `axes`; bools and integers widen to 64 bits"},
    {"prod", REDUCTION(reduce_widened), .primitive = FRIT_OP_REDUCE_PROD,
     .meaning = "Product over `axes`; bools and integers widen to 64 bits"},
    {"max", REDUCTION(reduce), .primitive = FRIT_OP_REDUCE_MAX, .meaning = "Largest over `axes`"},
    {"min", REDUCTION(reduce), .primitive = FRIT_OP_REDUCE_MIN, .meaning = "Smallest over `axes`"},
    {"mean", REDUCTION(mean), .meaning = "Mean over `axes`; f64 for bools and integers"},

    {"softmax", USE("x axes=[-1]", 1, 1, 0, HAS(AXES), softmax),
     .meaning = "exp(x) over its sum along `axes`, without overflow"},
    {"log_softmax", USE("x axes=[-1]", 1, 1, 0, HAS(AXES), log_softmax),
     .meaning = "The logarithm of softmax, without underflow"},
    {"logsumexp", REDUCTION(logsumexp), .meaning = "log(sum(exp(x))) over `axes`, without overflow"},
    {"layer_norm", NORM(layer_norm),
     .meaning = "(x - mean) / sqrt(variance + epsilon) * scale + bias, along `axes`"},
    {"rms_norm", NORM(rms_norm),
     .meaning = "x / sqrt(mean(x * x) + epsilon) * scale + bias, along `axes`"},
    {"batch_norm", USE("x, scale, bias, mean, variance axis=1 epsilon=1e-5", 5, 5,
                       0, HAS(AXIS) | HAS(EPSILON), batch_norm),
     .meaning = "(x - mean) / sqrt(variance + epsilon) * scale + bias, with vectors along `axis`"},

    {"matmul", BINARY(frit_op_matmul), .keeps_halves = true,
     .meaning = "Matrix product; leading axes broadcast, and an operand of rank 1 is a vector"},
    {"conv", USE("x, w[, bias] " SLIDING_TEXT " groups=1", 2, 3, 0, SLIDING | HAS(GROUPS), conv),
     .meaning = "Correlation of x[n,c,..] with w[out,c/groups,..] over 1 to 3 spatial axes"},
    {"max_pool", USE("x window=[..] " SLIDING_TEXT " round_up=false", 1, 1,
                     HAS(WINDOW), SLIDING | HAS(ROUND_UP), max_pool),
     .meaning = "The largest in each window of x[n,c,..]; `round_up` adds a last, partial window"},
    {"average_pool", USE("x window=[..] " SLIDING_TEXT " round_up=false count_padding=false", 1, 1,
                         HAS(WINDOW), SLIDING | HAS(ROUND_UP) | HAS(COUNT_PADDING), average_pool),
     .meaning = "The mean of each window of x[n,c,..]; with `count_padding`, padding counts as 0"},
};
/* clang-format on */

const frit_op_rows frit_plain_rows = {FRIT_COUNT(rows), rows};
