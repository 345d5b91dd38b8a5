/* Pointwise ops, which promote and broadcast their operands by NumPy's rules. */
#ifndef FRIT_OPS_POINTWISE_H
#define FRIT_OPS_POINTWISE_H

#include "graph/graph.h"

/* The narrowest dtype that holds both, or f64 if none does. One that is only for storage stays, so
 * that the op refuses it. */
frit_dtype frit_dtype_promote(frit_dtype a, frit_dtype b);

frit_value frit_op_convert(frit_graph *graph, frit_value x, frit_dtype dtype);

/* x in the dtype that its own is computed in. */
frit_value frit_op_widen_narrow(frit_graph *graph, frit_value x);
/* Bools and integers in 64 bits, as NumPy totals them; any other x as it is. */
frit_value frit_op_widen_whole(frit_graph *graph, frit_value x);

/* The bits of each element as a real dtype of the same size in bytes. */
frit_value frit_op_reinterpret(frit_graph *graph, frit_value x, frit_dtype dtype);

/* The operands, converted to the dtype that they and `least` promote to. */
const frit_value *frit_op_promote(frit_graph *graph, frit_dtype least, int count,
                                  const frit_value *operands);

/* A pointwise primitive. Those that give fractions take integers as floats. */
frit_value frit_op_unary(frit_graph *graph, frit_primitive op, frit_value x);
frit_value frit_op_binary(frit_graph *graph, frit_primitive op, frit_value x, frit_value y);
frit_value frit_op_where(frit_graph *graph, frit_value condition, frit_value x, frit_value y);

/* x * y + z, which rounds once if it rounds at all. */
frit_value frit_op_fma(frit_graph *graph, const frit_value *operands);

/* x op y, where y is a constant of x's dtype. */
frit_value frit_op_with_scalar(frit_graph *graph, frit_primitive op, frit_value x, double y);

#define FRIT_BINARY_OP(name, id)                                                                   \
    static inline frit_value frit_op_##name(frit_graph *graph, frit_value x, frit_value y) {       \
        return frit_op_binary(graph, FRIT_OP_##id, x, y);                                          \
    }
FRIT_BINARY_OP(add, ADD)
FRIT_BINARY_OP(sub, SUB)
FRIT_BINARY_OP(mul, MUL)
FRIT_BINARY_OP(div, DIV)
#undef FRIT_BINARY_OP

frit_value frit_op_greater(frit_graph *graph, frit_value x, frit_value y);
frit_value frit_op_greater_equal(frit_graph *graph, frit_value x, frit_value y);
frit_value frit_op_div_floor(frit_graph *graph, frit_value x, frit_value y);
frit_value frit_op_rem_floor(frit_graph *graph, frit_value x, frit_value y);
frit_value frit_op_is_nan(frit_graph *graph, frit_value x);
frit_value frit_op_is_inf(frit_graph *graph, frit_value x);
frit_value frit_op_reciprocal(frit_graph *graph, frit_value x);

/* Either bound may be NULL. */
frit_value frit_op_clamp(frit_graph *graph, frit_value x, frit_value low, frit_value high);

#endif
