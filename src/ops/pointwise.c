#include "ops/pointwise.h"

#include <math.h>

#include "ops/complex.h"
#include "ops/composite.h"
#include "ops/constants.h"
#include "ops/shapes.h"

static bool is_float(frit_value x) {
    return frit_dtype_is(x->type.dtype, FRIT_FLOATS);
}

static bool is_whole(frit_value x) {
    return frit_dtype_is(x->type.dtype, FRIT_BITS);
}

static bool gives_fractions(frit_primitive op) {
    return (frit_ops[op].dtypes & FRIT_ANY) == FRIT_FLOATS;
}

static unsigned more_general_kind(frit_dtype a, frit_dtype b) {
    unsigned kinds = frit_dtypes[a].kind | frit_dtypes[b].kind;
    if (kinds & FRIT_KIND_FLOAT) return FRIT_KIND_FLOAT;
    return kinds & FRIT_KIND_SIGNED ? FRIT_KIND_SIGNED : FRIT_KIND_UNSIGNED;
}

frit_dtype frit_dtype_promote(frit_dtype a, frit_dtype b) {
    if (a == FRIT_BOOL || b == FRIT_BOOL) return a == FRIT_BOOL ? b : a;
    if (frit_dtype_is(a, FRIT_KIND_STORAGE)) return a;
    if (frit_dtype_is(b, FRIT_KIND_STORAGE) || a == b) return b;
    if (frit_dtype_part(a) != a || frit_dtype_part(b) != b)
        return frit_dtype_promote(frit_dtype_part(a), frit_dtype_part(b)) == FRIT_F64 ? FRIT_C128
                                                                                      : FRIT_C64;
    if (a == FRIT_BF16 || b == FRIT_BF16) /* it holds bytes, as f16 does, but not f16 */
        return frit_dtypes[a].size + frit_dtypes[b].size == 3
                   ? FRIT_BF16
                   : frit_dtype_promote(FRIT_F32, a == FRIT_BF16 ? b : a);
    unsigned kind = more_general_kind(a, b);
    /* A dtype needs twice its size in a more general kind. */
    int size_a = frit_dtypes[a].size * (frit_dtype_is(a, kind) ? 1 : 2);
    int size_b = frit_dtypes[b].size * (frit_dtype_is(b, kind) ? 1 : 2);
    frit_dtype promoted = frit_dtype_of(kind, size_a > size_b ? size_a : size_b);
    return promoted ? promoted : FRIT_F64;
}

frit_value frit_op_convert(frit_graph *graph, frit_value x, frit_dtype dtype) {
    if (x->type.dtype == dtype) return x;
    return frit_emit(graph, FRIT_OP_CONVERT, 1, &x, &(frit_attributes){.dtype = dtype});
}

frit_value frit_op_widen_narrow(frit_graph *graph, frit_value x) {
    return frit_op_convert(graph, x, frit_dtypes[x->type.dtype].wide);
}

frit_value frit_op_widen_whole(frit_graph *graph, frit_value x) {
    if (!is_whole(x)) return x;
    return frit_op_convert(graph, x,
                           frit_dtype_is(x->type.dtype, FRIT_KIND_UNSIGNED) ? FRIT_U64 : FRIT_I64);
}

frit_value frit_op_reinterpret(frit_graph *graph, frit_value x, frit_dtype dtype) {
    if (x->type.dtype == dtype) return x;
    return frit_emit(graph, FRIT_OP_BITCAST, 1, &x, &(frit_attributes){.dtype = dtype});
}

const frit_value *frit_op_promote(frit_graph *graph, frit_dtype least, int count,
                                  const frit_value *operands) {
    for (int i = 0; i < count; i++) least = frit_dtype_promote(least, operands[i]->type.dtype);
    /* A storage dtype mixes with no other. The primitive that is given them says so. */
    if (frit_dtype_is(least, FRIT_KIND_STORAGE))
        return FRIT_COPY(graph->arena, frit_value, operands, count);
    frit_value *promoted = FRIT_NEW(graph->arena, frit_value, count);
    for (int i = 0; i < count; i++) promoted[i] = frit_op_convert(graph, operands[i], least);
    return promoted;
}

static frit_value emit_broadcast(frit_graph *graph, frit_primitive op, int count,
                                 const frit_value *operands) {
    frit_extents shape = frit_shape_of(operands[0]);
    for (int i = 1; i < count; i++)
        shape = frit_shape_meet(graph, frit_ops[op].name, shape, frit_shape_of(operands[i]));
    frit_value stretched[3];
    for (int i = 0; i < count; i++) stretched[i] = frit_op_broadcast_to(graph, operands[i], shape);
    return frit_emit(graph, op, count, stretched, NULL);
}

frit_value frit_op_unary(frit_graph *graph, frit_primitive op, frit_value x) {
    bool rounds = op == FRIT_OP_FLOOR || op == FRIT_OP_CEIL || op == FRIT_OP_ROUND_EVEN;
    if ((rounds && is_whole(x)) || (op == FRIT_OP_ABS && x->type.dtype == FRIT_BOOL)) return x;
    if (op == FRIT_OP_ROUND_EVEN && frit_is_complex(x)) {
        frit_value re = frit_op_unary(graph, op, frit_op_real(graph, x));
        return frit_op_complex(graph, re, frit_op_unary(graph, op, frit_op_imag(graph, x)));
    }
    if (gives_fractions(op) && is_whole(x)) x = *frit_op_promote(graph, FRIT_F32, 1, &x);
    return frit_emit(graph, op, 1, &x, NULL);
}

/* No dtype holds both a u64 and a signed integer, and f64 would compare them wrongly. The sign
 * decides where it is negative, and the bits do elsewhere. */
static frit_value compare_mixed_signs(frit_graph *graph, frit_primitive op, frit_value x,
                                      frit_value y) {
    bool x_is_signed = x->type.dtype != FRIT_U64;
    frit_value negative = frit_op_with_scalar(graph, FRIT_OP_LESS, x_is_signed ? x : y, 0);
    bool holds_if_negative = op == FRIT_OP_NOT_EQUAL || (op != FRIT_OP_EQUAL && x_is_signed);
    frit_value bits[] = {frit_op_convert(graph, x, FRIT_U64), frit_op_convert(graph, y, FRIT_U64)};
    return frit_op_where(graph, negative, frit_op_scalar_like(graph, negative, holds_if_negative),
                         emit_broadcast(graph, op, 2, bits));
}

frit_value frit_op_binary(frit_graph *graph, frit_primitive op, frit_value x, frit_value y) {
    frit_dtype dtype = frit_dtype_promote(x->type.dtype, y->type.dtype);
    if (dtype == FRIT_BOOL && op == FRIT_OP_ADD) op = FRIT_OP_OR;
    if (dtype == FRIT_BOOL && op == FRIT_OP_MUL) op = FRIT_OP_AND;
    if (is_whole(x) && is_whole(y)) {
        if (dtype == FRIT_F64 && frit_ops[op].traits & FRIT_COMPARES)
            return compare_mixed_signs(graph, op, x, y);
        if (op == FRIT_OP_DIV) dtype = FRIT_F64;
        if (gives_fractions(op)) dtype = frit_dtype_promote(dtype, FRIT_F32);
    }
    return emit_broadcast(graph, op, 2, frit_op_promote(graph, dtype, 2, (frit_value[]){x, y}));
}

frit_value frit_op_where(frit_graph *graph, frit_value condition, frit_value x, frit_value y) {
    const frit_value *sides = frit_op_promote(graph, FRIT_BOOL, 2, (frit_value[]){x, y});
    return emit_broadcast(graph, FRIT_OP_WHERE, 3, (frit_value[]){condition, sides[0], sides[1]});
}

frit_value frit_op_fma(frit_graph *graph, const frit_value *operands) {
    operands = frit_op_promote(graph, FRIT_BOOL, 3, operands);
    if (is_float(operands[0])) return emit_broadcast(graph, FRIT_OP_FMA, 3, operands);
    return frit_op_add(graph, frit_op_mul(graph, operands[0], operands[1]), operands[2]);
}

frit_value frit_op_with_scalar(frit_graph *graph, frit_primitive op, frit_value x, double y) {
    return emit_broadcast(graph, op, 2, (frit_value[]){x, frit_op_scalar_like(graph, x, y)});
}

frit_value frit_op_greater(frit_graph *graph, frit_value x, frit_value y) {
    return frit_op_binary(graph, FRIT_OP_LESS, y, x);
}

frit_value frit_op_greater_equal(frit_graph *graph, frit_value x, frit_value y) {
    return frit_op_binary(graph, FRIT_OP_LESS_EQUAL, y, x);
}

/* Whether truncating x / y went past its floor: the remainder and y have opposite signs. */
static frit_value overshoots(frit_graph *graph, frit_value remainder, frit_value y) {
    frit_value opposite =
        frit_op_binary(graph, FRIT_OP_XOR, frit_op_with_scalar(graph, FRIT_OP_LESS, remainder, 0),
                       frit_op_with_scalar(graph, FRIT_OP_LESS, y, 0));
    return frit_op_binary(graph, FRIT_OP_AND, opposite,
                          frit_op_with_scalar(graph, FRIT_OP_NOT_EQUAL, remainder, 0));
}

/* floor(x / y) is wrong where the quotient rounds up to a whole number, as 1 / 0.1 does. Without
 * its remainder, x gives a quotient that is whole but for rounding. */
static frit_value div_floor_floats(frit_graph *graph, frit_value x, frit_value y,
                                   frit_value remainder) {
    frit_value ratio = frit_op_div(graph, x, y);
    frit_value near = frit_op_div(graph, frit_op_sub(graph, x, remainder), y);
    near = frit_op_sub(graph, near, overshoots(graph, remainder, y));
    frit_value whole = frit_op_unary(graph, FRIT_OP_ROUND_EVEN, near);
    frit_value signed_zero = frit_op_with_scalar(graph, FRIT_OP_MUL, ratio, 0);
    whole = frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_EQUAL, whole, 0), signed_zero,
                          whole);
    whole = frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_EQUAL, y, 0), ratio, whole);
    return frit_op_unary(graph, FRIT_OP_FLOOR, whole); /* which changes only its slope, to 0 */
}

frit_value frit_op_div_floor(frit_graph *graph, frit_value x, frit_value y) {
    frit_value remainder = frit_op_binary(graph, FRIT_OP_REM_TRUNC, x, y);
    if (is_float(remainder)) return div_floor_floats(graph, x, y, remainder);
    frit_value excess = frit_op_binary(graph, FRIT_OP_AND, overshoots(graph, remainder, y),
                                       frit_op_with_scalar(graph, FRIT_OP_NOT_EQUAL, y, 0));
    return frit_op_sub(graph, frit_op_binary(graph, FRIT_OP_DIV_TRUNC, x, y), excess);
}

frit_value frit_op_rem_floor(frit_graph *graph, frit_value x, frit_value y) {
    frit_value remainder = frit_op_binary(graph, FRIT_OP_REM_TRUNC, x, y);
    frit_value moved = frit_op_add(graph, remainder, y);
    if (!is_float(remainder))
        return frit_op_where(graph, overshoots(graph, remainder, y), moved, remainder);
    /* A zero takes y's sign too. Unlike `abs`, these ways of giving it keep the slope. */
    frit_value zero = frit_op_scalar_like(graph, remainder, 0);
    frit_value minus = frit_op_unary(graph, FRIT_OP_NEG, frit_op_sub(graph, zero, remainder));
    frit_value signed_as_y = frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_LESS, y, 0),
                                           minus, frit_op_add(graph, remainder, zero));
    return frit_op_where(graph, overshoots(graph, remainder, y), moved, signed_as_y);
}

frit_value frit_op_is_nan(frit_graph *graph, frit_value x) {
    return frit_op_binary(graph, FRIT_OP_NOT_EQUAL, x, x);
}

frit_value frit_op_is_inf(frit_graph *graph, frit_value x) {
    if (frit_is_complex(x)) return frit_op_either_part(graph, x, frit_op_is_inf);
    frit_value size = frit_op_unary(graph, FRIT_OP_ABS, *frit_op_promote(graph, FRIT_F32, 1, &x));
    return frit_op_with_scalar(graph, FRIT_OP_EQUAL, size, INFINITY);
}

frit_value frit_op_reciprocal(frit_graph *graph, frit_value x) {
    return frit_op_div(graph, frit_op_scalar_like(graph, x, 1), x);
}

static frit_value held_between(frit_graph *graph, frit_value x, frit_value low, frit_value high) {
    if (low) x = frit_op_binary(graph, FRIT_OP_MAXIMUM, x, low);
    return high ? frit_op_binary(graph, FRIT_OP_MINIMUM, x, high) : x;
}

static void clamp(const frit_composition *c) {
    frit_op_yield(c, held_between(c->region, c->inputs[0], c->inputs[1], c->inputs[2]));
}

/* Of floats it is a composite, whose slope on a bound is not that of a tie. */
frit_value frit_op_clamp(frit_graph *graph, frit_value x, frit_value low, frit_value high) {
    if (!low || !high) return held_between(graph, x, low, high);
    const frit_value *all = frit_op_promote(graph, FRIT_BOOL, 3, (frit_value[]){x, low, high});
    if (!is_float(all[0])) return held_between(graph, x, low, high);
    return frit_op_composite(graph, "clamp", clamp, 3, all, (frit_attributes){0});
}
