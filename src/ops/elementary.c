#include "ops/elementary.h"

#include <math.h>

#include "ops/checks.h"
#include "ops/complex.h"
#include "ops/composite.h"
#include "ops/shorthand.h"

frit_value frit_op_trunc(frit_graph *graph, frit_value x) {
    if (frit_dtype_is(x->type.dtype, FRIT_BITS)) return x;
    frit_value down = OF(FLOOR, x);
    return frit_op_where(graph, WITH(LESS, x, 0), OF(CEIL, x), down);
}

/* Doubling the fraction is exact, and its whole part is 1 or -1 from a half on. Adding a half to x
 * instead would round. */
frit_value frit_op_round_away(frit_graph *graph, frit_value x) {
    if (frit_dtype_is(x->type.dtype, FRIT_BITS)) return x;
    frit_value whole = frit_op_trunc(graph, x);
    frit_value step = frit_op_trunc(graph, WITH(MUL, BOTH(SUB, x, whole), 2));
    return choose(WITH(EQUAL, OF(ABS, step), 1), BOTH(ADD, whole, step), whole);
}

frit_value frit_op_sign(frit_graph *graph, frit_value x, bool nan_to_zero) {
    if (x->type.dtype == FRIT_BOOL) return x;
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX)) return frit_op_complex_sign(graph, x);
    frit_value positive = as_dtype(frit_op_greater(graph, x, like(x, 0)), x->type.dtype);
    frit_value sign = override(positive, WITH(LESS, x, 0), -1);
    return is_real(x) && !nan_to_zero ? override(sign, frit_op_is_nan(graph, x), NAN) : sign;
}

frit_value frit_op_is_finite(frit_graph *graph, frit_value x) {
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX))
        return BOTH(AND, frit_op_is_finite(graph, frit_op_real(graph, x)),
                    frit_op_is_finite(graph, frit_op_imag(graph, x)));
    return WITH(LESS, OF(ABS, as_real(x)), INFINITY);
}

frit_value frit_op_square(frit_graph *graph, frit_value x) {
    return frit_op_mul(graph, x, x);
}

frit_value frit_op_rsqrt(frit_graph *graph, frit_value x) {
    return frit_op_reciprocal(graph, OF(SQRT, x));
}

/* Equal infinities have no difference. */
static void logaddexp(const frit_composition *c) {
    frit_value x = c->inputs[0], y = c->inputs[1];
    frit_value gap = override(OF(ABS, BOTH(SUB, x, y)), BOTH(EQUAL, x, y), 0);
    frit_op_yield(c, BOTH(ADD, BOTH(MAXIMUM, x, y), OF(LOG1P, OF(EXP, OF(NEG, gap)))));
}

frit_value frit_op_logaddexp(frit_graph *graph, frit_value x, frit_value y) {
    const frit_value *reals = as_reals(graph, "logaddexp", 2, (frit_value[]){x, y});
    return frit_op_composite(graph, "logaddexp", logaddexp, 2, reals, (frit_attributes){0});
}

frit_value frit_op_lerp(frit_graph *graph, frit_value start, frit_value end, frit_value weight) {
    frit_value gap = frit_op_sub(graph, as_real(end), start);
    return BOTH(ADD, start, BOTH(MUL, weight, gap));
}

/* The lowest integer and one past the highest are 0 or powers of two, so the floats hold them. */
static frit_value real_fits(frit_graph *graph, frit_value x, frit_dtype dtype) {
    double lowest = (double)frit_number_lowest(dtype).integer;
    double beyond = (double)(uint64_t)frit_number_highest(dtype).integer + 1;
    frit_value whole = frit_op_trunc(graph, x->type.dtype == FRIT_F64 ? x : as_dtype(x, FRIT_F32));
    return BOTH(AND, BOTH(LESS_EQUAL, like(whole, lowest), whole), WITH(LESS, whole, beyond));
}

frit_value frit_op_convert_checked(frit_graph *graph, frit_value x, frit_dtype dtype) {
    frit_value result = as_dtype(x, dtype);
    frit_dtype wide = frit_dtypes[dtype].wide; /* which a packed integer is compared in */
    if (result == x || !frit_dtype_is(wide, FRIT_INTEGERS)) return result;
    frit_value fits = frit_dtype_is(x->type.dtype, FRIT_BITS)
                          ? BOTH(EQUAL, as_dtype(result, wide), x)
                          : real_fits(graph, frit_op_real(graph, x), dtype);
    frit_op_check(
        graph, "convert_checked", fits,
        frit_format(graph->arena, "an element does not fit in %s", frit_dtypes[dtype].name));
    return result;
}
