/* The derivatives of pointwise composites. Each is an exact formula, whatever approximation or
 * trick with bits computes the function itself. */
#include <math.h>

#include "derive/rules.h"
#include "ops/activations.h"
#include "ops/complex.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"
#include "ops/special.h"

static frit_value as_result(const frit_primal *p, frit_value t) {
    return frit_op_broadcast_to(p->graph, t, frit_shape_of(p->out[0]));
}

/* Defines the tangent rule `name`, which multiplies by name_slope(), rounded to the dtype. */
#define BY_SLOPE(name)                                                                             \
    static frit_value name(frit_primal *p, int operand, frit_value t, int result) {                \
        (void)operand, (void)result;                                                               \
        return BOTH(MUL, t, as_dtype(name##_slope(p), t->type.dtype));                             \
    }

/* ---- Activations ---- */

/* It reads the result, which the next layer's gradient keeps anyway. */
static frit_value relu(frit_primal *p, int operand, frit_value t, int result) {
    (void)operand;
    return override(t, WITH(LESS_EQUAL, p->out[result], 0), 0);
}

static frit_value clamp(frit_primal *p, int operand, frit_value t, int result) {
    (void)result;
    frit_value x = p->in[0], low = p->in[1], high = p->in[2];
    frit_value is_result = operand == 0   ? BOTH(AND, BOTH(LESS, low, x), BOTH(LESS, x, high))
                           : operand == 1 ? BOTH(AND, BOTH(LESS, x, low), BOTH(LESS, low, high))
                                          : BOTH(OR, BOTH(LESS, high, x), BOTH(LESS, high, low));
    return as_result(p, choose(is_result, t, like(t, 0)));
}

/* Beyond 40 both gelus are straight in every dtype, and x times a slope of 0 might be NaN. Their
 * curves are computed again from this, which costs less than keeping them for the backward pass. */
static frit_value within_bend(const frit_primal *p) {
    return WITH(MINIMUM, WITH(MAXIMUM, p->in[0], -40), 40);
}

/* (curve + 1)/2 + x curve'/2 */
static frit_value gate_slope(frit_value curve, frit_value x, frit_value half_rise) {
    return BOTH(ADD, WITH(ADD, WITH(MUL, curve, 0.5), 0.5), BOTH(MUL, x, half_rise));
}

static frit_value gelu_slope(const frit_primal *p) {
    frit_value x = within_bend(p), bell = OF(EXP, WITH(MUL, BOTH(MUL, x, x), -0.5));
    return gate_slope(frit_op_gelu_curve(p->graph, x), x,
                      WITH(MUL, bell, M_2_SQRTPI * M_SQRT1_2 / 2));
}
BY_SLOPE(gelu)

static frit_value gelu_tanh_slope(const frit_primal *p) {
    frit_value x = within_bend(p), curve = frit_op_gelu_tanh_curve(p->graph, x);
    frit_value half_pace =
        WITH(ADD, WITH(MUL, BOTH(MUL, x, x), 1.5 * FRIT_GELU_CUBIC), FRIT_GELU_LINEAR / 2);
    return gate_slope(curve, x,
                      BOTH(MUL, half_pace, BOTH(SUB, like(x, 1), BOTH(MUL, curve, curve))));
}
BY_SLOPE(gelu_tanh)

static frit_value logaddexp(frit_primal *p, int operand, frit_value t, int result) {
    frit_value share = OF(SIGMOID, BOTH(SUB, p->in[operand], p->in[1 - operand]));
    frit_value is_nothing = WITH(EQUAL, p->out[result], -INFINITY);
    return BOTH(MUL, t, override(share, is_nothing, 0));
}

/* ---- Parts of numbers ---- */

/* z / |z| turns with the part of the tangent that lies across it. */
static frit_value sign(frit_primal *p, int operand, frit_value t, int result) {
    frit_graph *graph = p->graph;
    frit_value size = OF(ABS, p->in[operand]), unit = p->out[result];
    frit_value across = frit_op_imag(graph, BOTH(MUL, frit_op_conj(graph, unit), t));
    frit_value turn = BOTH(DIV, across, override(size, WITH(EQUAL, size, 0), 1));
    return BOTH(MUL, unit, frit_op_complex(graph, like(turn, 0), turn));
}

static frit_value next_float(frit_primal *p, int operand, frit_value t, int result) {
    (void)result;
    return operand == 0 ? as_result(p, t) : NULL;
}

static frit_value mantissa_slope(const frit_primal *p) {
    return BOTH(LDEXP, like(p->in[0], 1), as_dtype(OF(NEG, p->out[1]), p->in[0]->type.dtype));
}
BY_SLOPE(mantissa)

/* ---- Special functions ---- */

/* scale * exp(rate * y^2). That magnifies the rounding of y, so y is taken in float64. */
static frit_value inverse_bell(const frit_primal *p,
                               frit_value (*function)(frit_graph *, frit_value), double scale,
                               double rate) {
    frit_value y = function(p->graph, as_dtype(p->in[0], FRIT_F64));
    return WITH(MUL, OF(EXP, WITH(MUL, BOTH(MUL, y, y), rate)), scale);
}

static frit_value erfinv_slope(const frit_primal *p) {
    return inverse_bell(p, frit_op_erfinv, 1 / M_2_SQRTPI, 1);
}
BY_SLOPE(erfinv)

static frit_value erfcinv_slope(const frit_primal *p) {
    return inverse_bell(p, frit_op_erfcinv, -1 / M_2_SQRTPI, 1);
}
BY_SLOPE(erfcinv)

static frit_value ndtri_slope(const frit_primal *p) {
    return inverse_bell(p, frit_op_ndtri, 2 * M_SQRT2 / M_2_SQRTPI, 0.5);
}
BY_SLOPE(ndtri)

static frit_value digamma_slope(const frit_primal *p) {
    return frit_op_zeta(p->graph, like(p->in[0], 2), p->in[0]);
}
BY_SLOPE(digamma)

/* The slope in x has no closed form. The region's is the same summation, of the terms' slopes. */
static frit_value zeta(frit_primal *p, int operand, frit_value t, int result) {
    if (operand == 0) return frit_tangent_by_region(p, operand, t, result);
    frit_value x = p->in[0], next = frit_op_zeta(p->graph, WITH(ADD, x, 1), p->in[1]);
    return BOTH(MUL, t, BOTH(MUL, OF(NEG, x), next));
}

static const frit_derivative rows[] = {
    {"relu", .tangent = relu},
    {"clamp", .tangent = clamp},
    {"gelu", .tangent = gelu},
    {"gelu_tanh", .tangent = gelu_tanh},
    {"logaddexp", .tangent = logaddexp},
    {"sign", .tangent = sign},
    {"nextafter", .tangent = next_float},
    {"frexp", .tangent = mantissa},
    {"erfinv", .tangent = erfinv},
    {"erfcinv", .tangent = erfcinv},
    {"ndtri", .tangent = ndtri},
    {"digamma", .tangent = digamma},
    {"zeta", .tangent = zeta},
};

const frit_derivative_rows frit_function_derivatives = {FRIT_COUNT(rows), rows};
