/* The rules of pointwise primitives. Each scales `t` by a partial derivative, which is the same in
 * both modes but for conjugation. */
#include <float.h>
#include <math.h>

#include "derive/engine.h"
#include "ops/complex.h"
#include "ops/elementary.h"
#include "ops/shorthand.h"
#include "ops/special.h"

/* In a rule, x and y are the first two operands, and `out` the result. */
#define RULE(name)                                                                                 \
    static frit_value name(frit_value t, int operand, frit_value x, frit_value y, frit_value out); \
    static frit_value name##_rule(frit_primal *p, int operand, frit_value t, int result) {         \
        return name(t, operand, p->in[0], p->in[p->count > 1], p->out[result]);                    \
    }                                                                                              \
    static frit_value name(frit_value t, UNUSED int operand, UNUSED frit_value x,                  \
                           UNUSED frit_value y, UNUSED frit_value out)
#define UNUSED __attribute__((unused))

static frit_value times(frit_value a, frit_value b) {
    return BOTH(MUL, a, b);
}

static frit_value over(frit_value a, frit_value b) {
    return BOTH(DIV, a, b);
}

static frit_value one_minus(frit_value x) {
    return BOTH(SUB, like(x, 1), x);
}

static frit_value one_plus_square(frit_value x) {
    return WITH(ADD, times(x, x), 1);
}

/* In two factors, which keep their digits near 1 and -1. */
static frit_value one_minus_square(frit_value x) {
    return times(one_minus(x), WITH(ADD, x, 1));
}

static frit_value bell(frit_value x, double sign) {
    return WITH(MUL, OF(EXP, OF(NEG, times(x, x))), sign * M_2_SQRTPI);
}

static frit_value one_for_zero(frit_value x) {
    return override(x, WITH(EQUAL, x, 0), 1);
}

/* ---- One operand ---- */

/* clang-format off */
RULE(of_sqrt)    { return over(t, WITH(MUL, out, 2)); }
RULE(of_exp)     { return times(t, out); }
RULE(of_exp2)    { return times(t, WITH(MUL, out, M_LN2)); }
RULE(of_expm1)   { return times(t, OF(EXP, x)); }
RULE(of_log)     { return over(t, x); }
RULE(of_log2)    { return WITH(MUL, over(t, x), M_LOG2E); }
RULE(of_log10)   { return WITH(MUL, over(t, x), M_LOG10E); }
RULE(of_log1p)   { return over(t, WITH(ADD, x, 1)); }
RULE(of_sin)     { return times(t, OF(COS, x)); }
RULE(of_cos)     { return times(t, OF(NEG, OF(SIN, x))); }
RULE(of_tan)     { return times(t, one_plus_square(out)); }
RULE(of_asin)    { return over(t, OF(SQRT, one_minus_square(x))); }
RULE(of_acos)    { return over(t, OF(NEG, OF(SQRT, one_minus_square(x)))); }
RULE(of_atan)    { return over(t, one_plus_square(x)); }
RULE(of_sinh)    { return times(t, OF(COSH, x)); }
RULE(of_cosh)    { return times(t, OF(SINH, x)); }
RULE(of_tanh)    { return times(t, one_minus(times(out, out))); }
RULE(of_asinh)   { return over(t, is_real(x) ? WITH(HYPOT, x, 1) : OF(SQRT, one_plus_square(x))); }
RULE(of_acosh)   { return over(t, times(OF(SQRT, WITH(SUB, x, 1)), OF(SQRT, WITH(ADD, x, 1)))); }
RULE(of_atanh)   { return over(t, one_minus_square(x)); }
RULE(of_erf)     { return times(t, bell(x, 1)); }
RULE(of_erfc)    { return times(t, bell(x, -1)); }
RULE(of_lgamma)  { return times(t, frit_op_digamma(x->node->graph, x)); }
RULE(of_sigmoid) { return times(t, times(out, one_minus(out))); }
RULE(of_abs)     { return times(t, frit_op_sign(x->node->graph, x, false)); }

/* ---- Several ---- */

RULE(of_add)     { return t; }
RULE(of_sub)     { return operand ? OF(NEG, t) : t; }
RULE(of_mul)     { return operand == 2 ? t : times(t, operand ? x : y); } /* and of fma */
RULE(of_div)     { return operand ? OF(NEG, times(over(t, y), out)) : over(t, y); }
RULE(of_ldexp)   { return BOTH(LDEXP, t, y); }
RULE(of_hypot)   { return times(t, over(operand ? y : x, one_for_zero(out))); }
/* clang-format on */

RULE(of_atan2) {
    frit_value radius = one_for_zero(BOTH(HYPOT, x, y));
    return times(t, over(over(operand ? OF(NEG, x) : y, radius), radius));
}

/* Without its remainder, x gives a quotient that is whole but for rounding. */
RULE(of_rem_trunc) {
    return operand ? times(t, OF(ROUND_EVEN, over(BOTH(SUB, out, x), y))) : t;
}

static frit_value unless_beaten(frit_value t, frit_value is_beaten, frit_value is_tie) {
    return override(choose(is_tie, WITH(MUL, t, 0.5), t), is_beaten, 0);
}

RULE(of_maximum) {
    return unless_beaten(t, operand ? BOTH(LESS, y, x) : BOTH(LESS, x, y), BOTH(EQUAL, x, y));
}

RULE(of_minimum) {
    return unless_beaten(t, operand ? BOTH(LESS, x, y) : BOTH(LESS, y, x), BOTH(EQUAL, x, y));
}

/* ---- Powers ---- */

/* NaN unless every element of x is one real literal. */
static double constant_of(frit_value x) {
    while (x->node->op == FRIT_OP_BROADCAST) x = x->node->operands[0];
    if (x->node->op != FRIT_OP_LITERAL || x->type.rank || !is_real(x)) return NAN;
    return frit_number_load(x->type.dtype, x->node->attributes.values, 0).real;
}

/* x^0 has the slope 0, even where x^-1 would overflow. */
static frit_value lowered_power(frit_value x, frit_value y) {
    if (constant_of(y) == 2) return x;
    if (!isnan(constant_of(y))) return BOTH(POW, x, like(y, constant_of(y) - 1));
    frit_value size = OF(ABS, x);
    frit_value is_tiny = WITH(LESS, size, size->type.dtype == FRIT_F32 ? FLT_MIN : DBL_MIN);
    return BOTH(POW, x, override(WITH(SUB, y, 1), BOTH(AND, WITH(EQUAL, y, 0), is_tiny), 0));
}

RULE(of_pow) {
    if (operand) return times(t, times(out, OF(LOG, one_for_zero(x))));
    return constant_of(y) == 0 ? NULL : times(t, times(y, lowered_power(x, y)));
}

/* ---- Those that would conjugate for nothing, or are not holomorphic ---- */

static frit_value sum_back(frit_primal *p, int operand, const frit_value *g) {
    bool negates = p->node->op == FRIT_OP_NEG || (p->node->op == FRIT_OP_SUB && operand);
    return negates ? OF(NEG, *g) : *g;
}

static frit_value mul_back(frit_primal *p, int operand, const frit_value *g) {
    return times(*g, frit_op_conj(p->graph, p->in[!operand]));
}

/* A part of z / |z|, or 0 at 0. */
static frit_value direction(const frit_primal *p, frit_value (*part)(frit_graph *, frit_value)) {
    return over(part(p->graph, p->in[0]), one_for_zero(p->out[0]));
}

static frit_value modulus_forward(frit_primal *p, UNUSED int operand, frit_value t,
                                  UNUSED int result) {
    return BOTH(ADD, times(frit_op_real(p->graph, t), direction(p, frit_op_real)),
                times(frit_op_imag(p->graph, t), direction(p, frit_op_imag)));
}

static frit_value modulus_back(frit_primal *p, UNUSED int operand, const frit_value *g) {
    return frit_op_complex(p->graph, times(*g, direction(p, frit_op_real)),
                           times(*g, direction(p, frit_op_imag)));
}

static frit_value where_back(frit_primal *p, int operand, const frit_value *g) {
    return operand == 1 ? choose(p->in[0], *g, like(*g, 0)) : override(*g, p->in[0], 0);
}

static frit_value convert_back(frit_primal *p, int operand, const frit_value *g) {
    return as_dtype(*g, p->in[operand]->type.dtype);
}

static frit_value complex_back(frit_primal *p, int operand, const frit_value *g) {
    return operand ? frit_op_imag(p->graph, *g) : frit_op_real(p->graph, *g);
}

static frit_value imag_back(frit_primal *p, UNUSED int operand, const frit_value *g) {
    return frit_op_complex(p->graph, like(*g, 0), *g);
}

/* ---- The table ---- */

#define SLOPE(id, name) [FRIT_OP_##id] = {.tangent = name##_rule, .is_symmetric = true}

static const frit_derivative rules[FRIT_OP_COUNT] = {
    [FRIT_OP_FLOOR] = {.is_constant = true},
    [FRIT_OP_CEIL] = {.is_constant = true},
    [FRIT_OP_ROUND_EVEN] = {.is_constant = true},
    [FRIT_OP_NEG] = {.is_linear = true, .cotangent = sum_back},
    [FRIT_OP_WHERE] = {.is_linear = true, .cotangent = where_back},
    [FRIT_OP_CONVERT] = {.is_linear = true, .cotangent = convert_back},
    [FRIT_OP_COMPLEX] = {.is_linear = true, .cotangent = complex_back},
    [FRIT_OP_IMAG] = {.is_linear = true, .cotangent = imag_back},
    [FRIT_OP_ADD] = {.tangent = of_add_rule, .cotangent = sum_back},
    [FRIT_OP_SUB] = {.tangent = of_sub_rule, .cotangent = sum_back},
    [FRIT_OP_MUL] = {.tangent = of_mul_rule, .cotangent = mul_back},
    /* clang-format off */
    SLOPE(SQRT, of_sqrt),   SLOPE(EXP, of_exp),         SLOPE(EXP2, of_exp2),       SLOPE(EXPM1, of_expm1),
    SLOPE(LOG, of_log),     SLOPE(LOG2, of_log2),       SLOPE(LOG10, of_log10),     SLOPE(LOG1P, of_log1p),
    SLOPE(SIN, of_sin),     SLOPE(COS, of_cos),         SLOPE(TAN, of_tan),         SLOPE(ASIN, of_asin),
    SLOPE(ACOS, of_acos),   SLOPE(ATAN, of_atan),       SLOPE(SINH, of_sinh),       SLOPE(COSH, of_cosh),
    SLOPE(TANH, of_tanh),   SLOPE(ASINH, of_asinh),     SLOPE(ACOSH, of_acosh),     SLOPE(ATANH, of_atanh),
    SLOPE(ERF, of_erf),     SLOPE(ERFC, of_erfc),       SLOPE(LGAMMA, of_lgamma),   SLOPE(SIGMOID, of_sigmoid),
    SLOPE(ABS, of_abs),     SLOPE(FMA, of_mul),         SLOPE(DIV, of_div),         SLOPE(LDEXP, of_ldexp),
    SLOPE(HYPOT, of_hypot), SLOPE(ATAN2, of_atan2),     SLOPE(POW, of_pow),         SLOPE(REM_TRUNC, of_rem_trunc),
    SLOPE(MAXIMUM, of_maximum), SLOPE(MINIMUM, of_minimum),
    /* clang-format on */
};

const frit_derivative *frit_pointwise_rule(const frit_node *node) {
    static const frit_derivative modulus = {.tangent = modulus_forward, .cotangent = modulus_back};
    if (node->op == FRIT_OP_ABS && frit_is_complex(node->operands[0])) return &modulus;
    const frit_derivative *rule = &rules[node->op];
    return rule->tangent || rule->cotangent || rule->is_constant ? rule : NULL;
}
