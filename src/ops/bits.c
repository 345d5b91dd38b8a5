#include "ops/bits.h"

#include <float.h>
#include <math.h>

#include "ops/shorthand.h"

static frit_value bits_of(frit_graph *graph, frit_value x, unsigned kind) {
    return frit_op_reinterpret(graph, x, frit_dtype_of(kind, frit_dtypes[x->type.dtype].size));
}

frit_value frit_op_signbit(frit_graph *graph, frit_value x) {
    if (!frit_dtype_is(x->type.dtype, FRIT_BITS))
        x = bits_of(graph, *as_reals(graph, "signbit", 1, &x), FRIT_KIND_SIGNED);
    return WITH(LESS, x, 0);
}

frit_value frit_op_copysign(frit_graph *graph, frit_value x, frit_value y) {
    const frit_value *reals = as_reals(graph, "copysign", 2, (frit_value[]){x, y});
    frit_value size = OF(ABS, reals[0]);
    return choose(frit_op_signbit(graph, reals[1]), OF(NEG, size), size);
}

/* The bits of floats count up with their sizes. A zero first takes the sign of the way to go. */
static void step_toward(const frit_composition *c) {
    frit_graph *graph = c->region;
    frit_value x = c->inputs[0], y = c->inputs[1];
    frit_value down = BOTH(LESS, y, x), up = BOTH(LESS, x, y);
    frit_value start = choose(WITH(EQUAL, x, 0), override(like(x, 0), down, -0.0), x);
    frit_value bits = bits_of(graph, start, FRIT_KIND_SIGNED);
    frit_value step = override(like(bits, 1), BOTH(XOR, WITH(LESS, bits, 0), down), -1);
    frit_value next = frit_op_reinterpret(graph, BOTH(ADD, bits, step), x->type.dtype);
    frit_op_yield(c, choose(BOTH(OR, down, up), next, choose(frit_op_is_nan(graph, x), x, y)));
}

frit_value frit_op_nextafter(frit_graph *graph, frit_value x, frit_value y) {
    const frit_value *reals = as_reals(graph, "nextafter", 2, (frit_value[]){x, y});
    return frit_op_composite(graph, "nextafter", step_toward, 2, reals, (frit_attributes){0});
}

/* In float64, where only its own subnormals need scaling up. */
void frit_frexp_meaning(const frit_composition *c) {
    enum { FRACTION_BITS = DBL_MANT_DIG - 1, FIELD_OF_HALF = DBL_MAX_EXP - 2 };
    frit_value x = as_dtype(c->inputs[0], FRIT_F64), size = OF(ABS, x);
    frit_value subnormal = WITH(LESS, size, DBL_MIN);
    frit_value normal = choose(subnormal, WITH(MUL, x, ldexp(1, FRACTION_BITS)), x);
    frit_value bits = bits_of(c->region, normal, FRIT_KIND_SIGNED);
    frit_value field = WITH(AND, WITH(SHIFT_RIGHT, bits, FRACTION_BITS), 2 * DBL_MAX_EXP - 1);
    frit_value regular = BOTH(AND, WITH(NOT_EQUAL, size, 0), WITH(LESS, size, INFINITY));
    frit_value exponent = choose(regular, WITH(SUB, field, FIELD_OF_HALF), like(field, 0));

    bits = BOTH(SUB, bits, WITH(SHIFT_LEFT, exponent, FRACTION_BITS));
    frit_op_yield(
        c, as_dtype(frit_op_reinterpret(c->region, bits, FRIT_F64), c->inputs[0]->type.dtype));
    exponent = choose(BOTH(AND, regular, subnormal), WITH(SUB, exponent, FRACTION_BITS), exponent);
    frit_op_yield(c, as_dtype(exponent, FRIT_I32));
}

frit_value frit_op_frexp(frit_graph *graph, frit_value x) {
    return frit_op_composite(graph, "frexp", frit_frexp_meaning, 1, as_reals(graph, "frexp", 1, &x),
                             (frit_attributes){0});
}
