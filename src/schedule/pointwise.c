/* Scalar operators leave some cases undefined and know little of bool. The rules here give every
 * case its stated result, and keep the undefined ones from being computed at all. */
#include "schedule/pointwise.h"

#include <math.h>

typedef frit_expr rule(frit_scalar_op op, frit_dtype dtype, const frit_expr *x);

static frit_expr negation(frit_expr a) {
    return frit_expr_unary(FRIT_SCALAR_NOT, a);
}

static frit_expr unary(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    (void)dtype;
    return frit_expr_unary(op, x[0]);
}

static frit_expr binary(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    (void)dtype;
    return frit_expr_binary(op, x[0], x[1]);
}

static frit_expr absolute(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    if (frit_dtype_is(dtype, FRIT_FLOATS)) return frit_expr_unary(op, x[0]);
    if (frit_dtype_is(dtype, FRIT_KIND_UNSIGNED)) return x[0];
    return frit_expr_max(x[0], frit_expr_unary(FRIT_SCALAR_NEG, x[0]));
}

static frit_expr compare(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    if (x[0]->dtype != FRIT_BOOL) return binary(op, dtype, x);
    if (op == FRIT_SCALAR_LT) return frit_expr_and(negation(x[0]), x[1]);
    if (op == FRIT_SCALAR_LE) return frit_expr_or(negation(x[0]), x[1]);
    return op == FRIT_SCALAR_NE ? frit_expr_xor(x[0], x[1]) : negation(frit_expr_xor(x[0], x[1]));
}

/* The scalar operator gives its second operand for a tie or a NaN, so only y needs a test. */
static frit_expr extreme(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    if (dtype == FRIT_BOOL)
        return binary(op == FRIT_SCALAR_MAX ? FRIT_SCALAR_OR : FRIT_SCALAR_AND, dtype, x);
    return frit_expr_select(frit_expr_ne(x[1], x[1]), x[1], frit_expr_binary(op, x[1], x[0]));
}

/* Divides by 1 in place of 0 and -1, then puts in their results. */
static frit_expr divide(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    if (frit_dtype_is(dtype, FRIT_FLOATS)) return binary(FRIT_SCALAR_FMOD, dtype, x);
    frit_expr zero = frit_expr_integer(x[1], 0), by_zero = frit_expr_eq(x[1], zero);
    frit_expr flips = frit_dtype_is(dtype, FRIT_KIND_SIGNED)
                          ? frit_expr_eq(x[1], frit_expr_integer(x[1], -1))
                          : frit_expr_ne(zero, zero);
    frit_expr safe =
        frit_expr_select(frit_expr_or(by_zero, flips), frit_expr_integer(x[1], 1), x[1]);
    frit_expr result = frit_expr_binary(op, x[0], safe);
    if (op == FRIT_SCALAR_REM) return frit_expr_select(by_zero, x[0], result);
    return frit_expr_select(
        by_zero, zero, frit_expr_select(flips, frit_expr_unary(FRIT_SCALAR_NEG, x[0]), result));
}

static frit_expr power(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    return binary(frit_dtype_is(dtype, FRIT_FLOATS) ? op : FRIT_SCALAR_POWER, dtype, x);
}

/* A count outside the width shifts every bit out, as the largest one does to a signed x going
 * right. */
static frit_expr shift(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    frit_expr largest = frit_expr_integer(x[1], 8 * frit_dtypes[dtype].size - 1);
    frit_expr count = frit_expr_and(x[1], largest), fits = frit_expr_eq(count, x[1]);
    if (op == FRIT_SCALAR_SHIFT_RIGHT && frit_dtype_is(dtype, FRIT_KIND_SIGNED))
        return frit_expr_binary(op, x[0], frit_expr_select(fits, count, largest));
    return frit_expr_select(fits, frit_expr_binary(op, x[0], count), frit_expr_integer(x[0], 0));
}

static frit_expr bitcast(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    (void)op;
    return frit_expr_bitcast(x[0], dtype);
}

static frit_expr constant_beside(frit_expr x, frit_dtype dtype, frit_number number) {
    return frit_expr_splat(frit_expr_constant(x->pool, dtype, number), x->lanes);
}

static frit_expr saturate(frit_expr x, frit_dtype dtype) {
    bool is_signed = frit_dtype_is(dtype, FRIT_KIND_SIGNED);
    double beyond = ldexp(1, 8 * frit_dtypes[dtype].size - is_signed);
    frit_expr top = frit_expr_real(x, beyond), bottom = frit_expr_real(x, is_signed ? -beyond : 0);
    if (frit_dtypes[dtype].bits <= frit_dtypes[x->dtype].fraction_bits) {
        /* The float holds both ends. The scalar maximum makes a NaN the lower one. */
        if (is_signed) x = frit_expr_select(frit_expr_eq(x, x), x, frit_expr_real(x, 0));
        return frit_expr_cast(
            frit_expr_min(frit_expr_max(x, bottom), frit_expr_real(x, beyond - 1)), dtype);
    }
    frit_expr fits = frit_expr_and(frit_expr_lt(bottom, x), frit_expr_lt(x, top));
    frit_expr result = frit_expr_cast(frit_expr_select(fits, x, frit_expr_real(x, 0)), dtype);
    result = frit_expr_select(frit_expr_le(x, bottom),
                              constant_beside(x, dtype, frit_number_lowest(dtype)), result);
    return frit_expr_select(frit_expr_le(top, x),
                            constant_beside(x, dtype, frit_number_highest(dtype)), result);
}

static frit_expr convert(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    (void)op;
    if (x[0]->dtype == dtype) return x[0];
    if (dtype == FRIT_BOOL) return frit_expr_ne(x[0], frit_expr_integer(x[0], 0));
    if (x[0]->dtype == FRIT_BOOL) {
        frit_expr zero = constant_beside(x[0], dtype, (frit_number){0});
        return frit_expr_select(x[0], frit_expr_integer(zero, 1), zero);
    }
    bool truncates = frit_dtype_is(x[0]->dtype, FRIT_FLOATS) && frit_dtype_is(dtype, FRIT_INTEGERS);
    return truncates ? saturate(x[0], dtype) : frit_expr_cast(x[0], dtype);
}

static frit_expr where(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    (void)op, (void)dtype;
    return frit_expr_select(x[0], x[1], x[2]);
}

static frit_expr fused(frit_scalar_op op, frit_dtype dtype, const frit_expr *x) {
    (void)op, (void)dtype;
    return frit_expr_fma(x[0], x[1], x[2]);
}

static const struct {
    rule *apply;
    frit_scalar_op op;
} rules[FRIT_OP_COUNT] = {
    [FRIT_OP_NEG] = {unary, FRIT_SCALAR_NEG},
    [FRIT_OP_ABS] = {absolute, FRIT_SCALAR_ABS},
    [FRIT_OP_NOT] = {unary, FRIT_SCALAR_NOT},
    [FRIT_OP_FLOOR] = {unary, FRIT_SCALAR_FLOOR},
    [FRIT_OP_CEIL] = {unary, FRIT_SCALAR_CEIL},
    [FRIT_OP_ROUND_EVEN] = {unary, FRIT_SCALAR_ROUND_EVEN},
    [FRIT_OP_SQRT] = {unary, FRIT_SCALAR_SQRT},
    [FRIT_OP_EXP] = {unary, FRIT_SCALAR_EXP},
    [FRIT_OP_LOG] = {unary, FRIT_SCALAR_LOG},
    [FRIT_OP_TANH] = {unary, FRIT_SCALAR_TANH},
    [FRIT_OP_ERF] = {unary, FRIT_SCALAR_ERF},
    [FRIT_OP_SIN] = {unary, FRIT_SCALAR_SIN},
    [FRIT_OP_COS] = {unary, FRIT_SCALAR_COS},
    [FRIT_OP_CONVERT] = {convert, FRIT_SCALAR_CAST},
    [FRIT_OP_ADD] = {binary, FRIT_SCALAR_ADD},
    [FRIT_OP_SUB] = {binary, FRIT_SCALAR_SUB},
    [FRIT_OP_MUL] = {binary, FRIT_SCALAR_MUL},
    [FRIT_OP_DIV] = {binary, FRIT_SCALAR_DIV},
    [FRIT_OP_DIV_TRUNC] = {divide, FRIT_SCALAR_DIV},
    [FRIT_OP_REM_TRUNC] = {divide, FRIT_SCALAR_REM},
    [FRIT_OP_POW] = {power, FRIT_SCALAR_POW},
    [FRIT_OP_MAXIMUM] = {extreme, FRIT_SCALAR_MAX},
    [FRIT_OP_MINIMUM] = {extreme, FRIT_SCALAR_MIN},
    [FRIT_OP_AND] = {binary, FRIT_SCALAR_AND},
    [FRIT_OP_OR] = {binary, FRIT_SCALAR_OR},
    [FRIT_OP_XOR] = {binary, FRIT_SCALAR_XOR},
    [FRIT_OP_EQUAL] = {compare, FRIT_SCALAR_EQ},
    [FRIT_OP_NOT_EQUAL] = {compare, FRIT_SCALAR_NE},
    [FRIT_OP_LESS] = {compare, FRIT_SCALAR_LT},
    [FRIT_OP_LESS_EQUAL] = {compare, FRIT_SCALAR_LE},
    [FRIT_OP_WHERE] = {where, FRIT_SCALAR_SELECT},
    [FRIT_OP_EXP2] = {unary, FRIT_SCALAR_EXP2},
    [FRIT_OP_EXPM1] = {unary, FRIT_SCALAR_EXPM1},
    [FRIT_OP_LOG2] = {unary, FRIT_SCALAR_LOG2},
    [FRIT_OP_LOG10] = {unary, FRIT_SCALAR_LOG10},
    [FRIT_OP_LOG1P] = {unary, FRIT_SCALAR_LOG1P},
    [FRIT_OP_TAN] = {unary, FRIT_SCALAR_TAN},
    [FRIT_OP_ASIN] = {unary, FRIT_SCALAR_ASIN},
    [FRIT_OP_ACOS] = {unary, FRIT_SCALAR_ACOS},
    [FRIT_OP_ATAN] = {unary, FRIT_SCALAR_ATAN},
    [FRIT_OP_SINH] = {unary, FRIT_SCALAR_SINH},
    [FRIT_OP_COSH] = {unary, FRIT_SCALAR_COSH},
    [FRIT_OP_ASINH] = {unary, FRIT_SCALAR_ASINH},
    [FRIT_OP_ACOSH] = {unary, FRIT_SCALAR_ACOSH},
    [FRIT_OP_ATANH] = {unary, FRIT_SCALAR_ATANH},
    [FRIT_OP_ERFC] = {unary, FRIT_SCALAR_ERFC},
    [FRIT_OP_LGAMMA] = {unary, FRIT_SCALAR_LGAMMA},
    [FRIT_OP_SIGMOID] = {unary, FRIT_SCALAR_SIGMOID},
    [FRIT_OP_ATAN2] = {binary, FRIT_SCALAR_ATAN2},
    [FRIT_OP_HYPOT] = {binary, FRIT_SCALAR_HYPOT},
    [FRIT_OP_LDEXP] = {binary, FRIT_SCALAR_LDEXP},
    [FRIT_OP_FMA] = {fused, FRIT_SCALAR_FMA},
    [FRIT_OP_BITCAST] = {bitcast, FRIT_SCALAR_BITCAST},
    [FRIT_OP_CLZ] = {unary, FRIT_SCALAR_CLZ},
    [FRIT_OP_POPCOUNT] = {unary, FRIT_SCALAR_POPCOUNT},
    [FRIT_OP_SHIFT_LEFT] = {shift, FRIT_SCALAR_SHIFT_LEFT},
    [FRIT_OP_SHIFT_RIGHT] = {shift, FRIT_SCALAR_SHIFT_RIGHT},
};

frit_expr frit_pointwise(frit_primitive op, frit_dtype dtype, const frit_expr *operands) {
    FRIT_ASSERT(frit_arena_error(operands[0]->pool->arena), rules[op].apply);
    return rules[op].apply(rules[op].op, dtype, operands);
}

frit_primitive frit_combiner_of(frit_primitive reduction) {
    switch (reduction) {
    case FRIT_OP_REDUCE_PROD: return FRIT_OP_MUL;
    case FRIT_OP_REDUCE_MAX: return FRIT_OP_MAXIMUM;
    case FRIT_OP_REDUCE_MIN: return FRIT_OP_MINIMUM;
    default: return FRIT_OP_ADD;
    }
}

frit_expr frit_combiner_identity(frit_pool *pool, frit_primitive combiner, frit_dtype dtype) {
    if (combiner == FRIT_OP_MAXIMUM)
        return frit_expr_constant(pool, dtype, frit_number_lowest(dtype));
    if (combiner == FRIT_OP_MINIMUM)
        return frit_expr_constant(pool, dtype, frit_number_highest(dtype));
    return frit_expr_integer(frit_expr_constant(pool, dtype, (frit_number){0}),
                             combiner == FRIT_OP_MUL);
}

frit_expr frit_accumulate(frit_primitive combiner, bool strict, frit_expr total, frit_expr term) {
    if (combiner == FRIT_OP_ADD && term->op == FRIT_SCALAR_MUL && !strict)
        return frit_expr_muladd(term->operands[0], term->operands[1], total);
    return frit_pointwise(combiner, total->dtype, (frit_expr[]){total, term});
}
