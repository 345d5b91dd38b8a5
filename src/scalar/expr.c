/* The builders of operators, with the identities that hold for every value. */
#include <math.h>

#include "scalar/build.h"

static frit_expr intern_like(frit_scalar_op op, frit_dtype dtype, frit_expr like, int count,
                             const frit_expr *operands) {
    return frit_expr_intern(
        like->pool,
        (frit_expression){
            .op = op, .dtype = dtype, .lanes = like->lanes, .count = count, .operands = operands});
}

static void check_alike(frit_expr a, frit_expr b) {
    if (a->dtype == b->dtype && a->lanes == b->lanes && a->pool == b->pool) return;
    frit_raise(frit_arena_error(a->pool->arena), FRIT_ERROR_INTERNAL,
               "internal error: scalar operands %s and %s differ in type, lanes or pool",
               frit_dtypes[a->dtype].name, frit_dtypes[b->dtype].name);
}

frit_expr frit_expr_unary(frit_scalar_op op, frit_expr a) {
    if (a->dtype == FRIT_INDEX && op == FRIT_SCALAR_NEG) return frit_expr_times(a, -1);
    if (frit_expr_is_constant(a))
        return frit_expr_constant(a->pool, a->dtype, frit_fold_unary(op, a->dtype, a->number));
    if (a->op == op && (op == FRIT_SCALAR_NEG || op == FRIT_SCALAR_NOT)) return a->operands[0];
    return intern_like(op, a->dtype, a, 1, &a);
}

static bool commutes(frit_scalar_op op) {
    switch (op) {
    case FRIT_SCALAR_ADD:
    case FRIT_SCALAR_MUL:
    case FRIT_SCALAR_AND:
    case FRIT_SCALAR_OR:
    case FRIT_SCALAR_XOR:
    case FRIT_SCALAR_EQ:
    case FRIT_SCALAR_NE: return true;
    default: return false;
    }
}

/* x * 1, x / 1, x - 0 and x + -0 are x. But x + 0 loses the sign of zero, and x * 0 loses NaN. */
static frit_expr float_identity(frit_scalar_op op, frit_expr a, double b) {
    if (op == FRIT_SCALAR_MUL || op == FRIT_SCALAR_DIV) return b == 1 ? a : NULL;
    if (op == FRIT_SCALAR_SUB) return b == 0 && !signbit(b) ? a : NULL;
    if (op == FRIT_SCALAR_ADD) return b == 0 && signbit(b) ? a : NULL;
    return NULL;
}

static frit_expr integer_identity(frit_scalar_op op, frit_expr a, frit_expr b) {
    bool none = frit_expr_is(b, 0), all = b == frit_expr_integer(b, -1);
    switch (op) {
    case FRIT_SCALAR_ADD:
    case FRIT_SCALAR_SUB:
    case FRIT_SCALAR_XOR:
    case FRIT_SCALAR_SHIFT_LEFT:
    case FRIT_SCALAR_SHIFT_RIGHT: return none ? a : NULL;
    case FRIT_SCALAR_MUL: return frit_expr_is(b, 1) ? a : none ? b : NULL;
    case FRIT_SCALAR_AND: return all ? a : none ? b : NULL;
    case FRIT_SCALAR_OR: return none ? a : all ? b : NULL;
    default: return NULL;
    }
}

static frit_expr same_operand_identity(frit_scalar_op op, frit_expr a) {
    if (op == FRIT_SCALAR_AND || op == FRIT_SCALAR_OR || op == FRIT_SCALAR_MIN ||
        op == FRIT_SCALAR_MAX)
        return a;
    if (!frit_scalar_compares(op) || frit_dtype_is(a->dtype, FRIT_FLOATS)) return NULL;
    return frit_expr_splat(frit_expr_bool(a->pool, op == FRIT_SCALAR_EQ || op == FRIT_SCALAR_LE),
                           a->lanes);
}

static frit_expr identity(frit_scalar_op op, frit_expr a, frit_expr b) {
    if (a == b) return same_operand_identity(op, a);
    if (!frit_expr_is_constant(b)) return NULL;
    if (frit_dtype_is(a->dtype, FRIT_FLOATS)) return float_identity(op, a, b->number.real);
    return integer_identity(op, a, b);
}

frit_expr frit_expr_binary(frit_scalar_op op, frit_expr a, frit_expr b) {
    check_alike(a, b);
    if (a->dtype == FRIT_INDEX) return frit_index_binary(op, a, b);
    if (frit_expr_is_constant(a) && frit_expr_is_constant(b))
        return frit_expr_constant(a->pool, frit_scalar_compares(op) ? FRIT_BOOL : a->dtype,
                                  frit_fold_binary(op, a->dtype, a->number, b->number));
    if (frit_expr_is_constant(a) && commutes(op)) return frit_expr_binary(op, b, a);
    frit_expr simpler = identity(op, a, b);
    return simpler ? simpler : frit_expr_intern_binary(op, a, b);
}

/* select(c, load if c, 0)  ->  load if c */
static bool repeats_guard(frit_expr condition, frit_expr a, frit_expr b) {
    return a->op == FRIT_SCALAR_LOAD && a->operands[0] == condition && frit_expr_is(b, 0);
}

frit_expr frit_expr_select(frit_expr condition, frit_expr a, frit_expr b) {
    check_alike(a, b);
    if (frit_expr_is_constant(condition)) return condition->number.integer ? a : b;
    if (a == b || repeats_guard(condition, a, b)) return a;
    if (condition->op == FRIT_SCALAR_NOT) return frit_expr_select(condition->operands[0], b, a);
    return intern_like(FRIT_SCALAR_SELECT, a->dtype, a, 3, (frit_expr[]){condition, a, b});
}

static frit_expr product_sum(frit_scalar_op op, frit_expr a, frit_expr b, frit_expr c) {
    check_alike(a, b);
    check_alike(a, c);
    if (!frit_dtype_is(a->dtype, FRIT_FLOATS)) return frit_expr_add(frit_expr_mul(a, b), c);
    if (!frit_expr_is_constant(a) || !frit_expr_is_constant(b) || !frit_expr_is_constant(c))
        return intern_like(op, a->dtype, a, 3, (frit_expr[]){a, b, c});
    double x = a->number.real, y = b->number.real, z = c->number.real;
    return frit_expr_real(a,
                          a->dtype == FRIT_F32 ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z));
}

frit_expr frit_expr_muladd(frit_expr a, frit_expr b, frit_expr c) {
    return product_sum(FRIT_SCALAR_MULADD, a, b, c);
}

frit_expr frit_expr_fma(frit_expr a, frit_expr b, frit_expr c) {
    return product_sum(FRIT_SCALAR_FMA, a, b, c);
}

frit_expr frit_expr_muladd_pairs(frit_expr a, frit_expr b, frit_expr c) {
    check_alike(a, b);
    check_alike(a, c);
    return intern_like(FRIT_SCALAR_MULADD_PAIRS, a->dtype, a, 3, (frit_expr[]){a, b, c});
}

frit_expr frit_expr_widen_pair(frit_expr a) {
    return intern_like(FRIT_SCALAR_WIDEN_PAIR, FRIT_I32, a, 1, &a);
}

static bool is_word(frit_dtype dtype) {
    return dtype == FRIT_INDEX || dtype == FRIT_I64;
}

/* A float that fits one integer fits any signed one that is wider. */
static bool may_truncate_to(frit_expr cast, frit_dtype dtype) {
    return frit_dtype_is(cast->operands[0]->dtype, FRIT_FLOATS) &&
           frit_dtype_is(cast->dtype, FRIT_INTEGERS) && frit_dtype_is(dtype, FRIT_KIND_SIGNED) &&
           frit_dtypes[cast->dtype].size < frit_dtypes[dtype].size && !is_word(dtype);
}

frit_expr frit_expr_cast(frit_expr a, frit_dtype dtype) {
    if (a->dtype == dtype) return a;
    if (frit_expr_is_constant(a))
        return frit_expr_constant(a->pool, dtype, frit_fold_cast(a->dtype, dtype, a->number));
    if (a->op == FRIT_SCALAR_CAST &&
        ((is_word(a->dtype) && is_word(a->operands[0]->dtype)) || may_truncate_to(a, dtype)))
        return frit_expr_cast(a->operands[0], dtype);
    return intern_like(FRIT_SCALAR_CAST, dtype, a, 1, &a);
}

frit_expr frit_expr_bitcast(frit_expr a, frit_dtype dtype) {
    if (a->dtype == dtype) return a;
    if (a->op == FRIT_SCALAR_BITCAST) return frit_expr_bitcast(a->operands[0], dtype);
    frit_expression cast = {.op = FRIT_SCALAR_BITCAST,
                            .dtype = dtype,
                            .lanes =
                                a->lanes * frit_dtypes[a->dtype].size / frit_dtypes[dtype].size,
                            .count = 1,
                            .operands = &a};
    if (!frit_expr_is_constant(a)) return frit_expr_intern(a->pool, cast);
    frit_number number = frit_fold_bitcast(a->dtype, dtype, a->number);
    /* A constant does not keep a NaN's payload, so such a cast stays. */
    if (frit_dtype_is_real(dtype) && isnan(number.real)) return frit_expr_intern(a->pool, cast);
    return frit_expr_constant(a->pool, dtype, number);
}

frit_expr frit_expr_splat(frit_expr a, int lanes) {
    if (a->lanes == lanes) return a;
    return frit_expr_intern(a->pool, (frit_expression){.op = FRIT_SCALAR_SPLAT,
                                                       .dtype = a->dtype,
                                                       .lanes = lanes,
                                                       .count = 1,
                                                       .operands = &a});
}

frit_expr frit_expr_vector(const frit_expr *scalars, int lanes) {
    int alike = 1;
    while (alike < lanes && scalars[alike] == scalars[0]) alike++;
    if (alike == lanes) return frit_expr_splat(scalars[0], lanes);
    return frit_expr_intern(scalars[0]->pool, (frit_expression){.op = FRIT_SCALAR_VECTOR,
                                                                .dtype = scalars[0]->dtype,
                                                                .lanes = lanes,
                                                                .count = lanes,
                                                                .operands = scalars});
}

frit_expr frit_expr_lane(frit_expr vector, int lane) {
    if (vector->lanes == 1) return vector;
    if (vector->op == FRIT_SCALAR_SPLAT) return vector->operands[0];
    if (vector->op == FRIT_SCALAR_VECTOR) return vector->operands[lane];
    return frit_expr_intern(vector->pool, (frit_expression){.op = FRIT_SCALAR_LANE,
                                                            .dtype = vector->dtype,
                                                            .lanes = 1,
                                                            .count = 1,
                                                            .operands = &vector,
                                                            .tag = lane});
}

frit_expr frit_expr_weave(frit_expr a, frit_expr b, int block, bool odd) {
    return frit_expr_intern(a->pool, (frit_expression){.op = FRIT_SCALAR_WEAVE,
                                                       .dtype = a->dtype,
                                                       .lanes = a->lanes,
                                                       .count = 2,
                                                       .operands = (frit_expr[]){a, b},
                                                       .tag = 2 * block + odd});
}

frit_expr frit_expr_rebuild(frit_expr original, const frit_expr *operands) {
    if (original->count == 0) return original;
    frit_expr a = operands[0];
    switch (original->op) {
    case FRIT_SCALAR_LOAD:
        return frit_expr_load(original->tag, original->dtype, a, original->count - 1, operands + 1);
    case FRIT_SCALAR_LOAD_VECTOR:
        return frit_expr_load_vector(original->tag, original->dtype, original->lanes, a,
                                     operands[1]);
    case FRIT_SCALAR_CAST: return frit_expr_cast(a, original->dtype);
    case FRIT_SCALAR_BITCAST: return frit_expr_bitcast(a, original->dtype);
    case FRIT_SCALAR_SELECT: return frit_expr_select(a, operands[1], operands[2]);
    case FRIT_SCALAR_MULADD:
    case FRIT_SCALAR_FMA: return product_sum(original->op, a, operands[1], operands[2]);
    case FRIT_SCALAR_MULADD_PAIRS: return frit_expr_muladd_pairs(a, operands[1], operands[2]);
    case FRIT_SCALAR_WIDEN_PAIR: return frit_expr_widen_pair(a);
    case FRIT_SCALAR_SPLAT: return frit_expr_splat(a, original->lanes);
    case FRIT_SCALAR_VECTOR: return frit_expr_vector(operands, original->lanes);
    case FRIT_SCALAR_LANE: return frit_expr_lane(a, original->tag);
    case FRIT_SCALAR_WEAVE:
        return frit_expr_weave(a, operands[1], original->tag / 2, original->tag % 2);
    default:
        return original->count == 1 ? frit_expr_unary(original->op, a)
                                    : frit_expr_binary(original->op, a, operands[1]);
    }
}
