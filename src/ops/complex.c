#include "ops/complex.h"

#include "ops/bits.h"
#include "ops/shorthand.h"

frit_value frit_op_complex(frit_graph *graph, frit_value re, frit_value im) {
    const frit_value *parts = frit_op_promote(graph, FRIT_F32, 2, (frit_value[]){re, im});
    return frit_op_binary(graph, FRIT_OP_COMPLEX, parts[0], parts[1]);
}

frit_value frit_op_real(frit_graph *graph, frit_value z) {
    return frit_op_convert(graph, z, frit_dtype_part(z->type.dtype));
}

frit_value frit_op_imag(frit_graph *graph, frit_value z) {
    return frit_emit(graph, FRIT_OP_IMAG, 1, &z, NULL);
}

frit_value frit_op_conj(frit_graph *graph, frit_value z) {
    if (!frit_is_complex(z)) return z;
    frit_value flipped = frit_op_unary(graph, FRIT_OP_NEG, frit_op_imag(graph, z));
    return frit_op_complex(graph, frit_op_real(graph, z), flipped);
}

/* x / size, where an infinite part that is the size itself gives its sign. */
static frit_value share_of(frit_graph *graph, frit_value x, frit_value size) {
    return choose(BOTH(EQUAL, OF(ABS, x), size), frit_op_copysign(graph, like(x, 1), x),
                  BOTH(DIV, x, size));
}

/* Dividing by the larger part first keeps |z| from overflowing, or losing digits. */
static void direction(const frit_composition *c) {
    frit_graph *graph = c->region;
    frit_value x = frit_op_real(graph, c->inputs[0]), y = frit_op_imag(graph, c->inputs[0]);
    frit_value size = BOTH(MAXIMUM, OF(ABS, x), OF(ABS, y));
    x = share_of(graph, x, size);
    y = share_of(graph, y, size);
    frit_value length = BOTH(HYPOT, x, y);
    frit_value sign = frit_op_complex(graph, BOTH(DIV, x, length), BOTH(DIV, y, length));
    frit_op_yield(c, override(sign, WITH(EQUAL, size, 0), 0));
}

frit_value frit_op_complex_sign(frit_graph *graph, frit_value z) {
    return frit_op_composite(graph, "sign", direction, 1, &z, (frit_attributes){0});
}

frit_value frit_op_either_part(frit_graph *graph, frit_value z,
                               frit_value (*test)(frit_graph *graph, frit_value x)) {
    return frit_op_binary(graph, FRIT_OP_OR, test(graph, frit_op_real(graph, z)),
                          test(graph, frit_op_imag(graph, z)));
}

void frit_op_refuse_complex(const frit_graph *graph, const char *op, int count,
                            const frit_value *operands) {
    for (int i = 0; i < count; i++)
        if (frit_is_complex(operands[i]))
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: not defined for %s", op,
                            frit_type_text(graph->arena, operands[i]->type));
}
