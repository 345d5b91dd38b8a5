#include "scalar/math.h"

#include "scalar/math/expansions.h"

/* libm's float32 functions are less accurate than the float64 ones, which the evaluator uses. */
static frit_expr call_libm(frit_scalar_op op, frit_expr x, frit_expr y) {
    frit_expr wide = frit_expr_cast(x, FRIT_F64);
    wide = y ? frit_expr_binary(op, wide, frit_expr_cast(y, FRIT_F64)) : frit_expr_unary(op, wide);
    return frit_expr_cast(wide, x->dtype);
}

frit_expr frit_math_expand(frit_scalar_op op, frit_expr x, frit_expr y) {
    switch (op) {
    case FRIT_SCALAR_EXP: return frit_expand_exp(x);
    case FRIT_SCALAR_EXPM1: return frit_expand_expm1(x);
    case FRIT_SCALAR_SIGMOID: return frit_expand_sigmoid(x);
    case FRIT_SCALAR_TANH: return frit_expand_tanh(x);
    case FRIT_SCALAR_ERF: return frit_expand_erf(x);
    case FRIT_SCALAR_LOG: return frit_expand_log(x);
    case FRIT_SCALAR_LOG1P: return frit_expand_log1p(x);
    case FRIT_SCALAR_SIN: return frit_expand_sin(x);
    case FRIT_SCALAR_COS: return frit_expand_cos(x);
    case FRIT_SCALAR_POW: return frit_expand_pow(x, y);
    default: return call_libm(op, x, y);
    }
}
