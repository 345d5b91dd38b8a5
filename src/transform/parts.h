/* A complex value as two real ones, and the shorthand in which the formulas for them are written.
 * Each helper emits into its operands' graph, and broadcasts a constant to the value beside it. */
#ifndef FRIT_TRANSFORM_PARTS_H
#define FRIT_TRANSFORM_PARTS_H

#include <math.h>

#include "ops/bits.h"
#include "ops/shorthand.h"

typedef struct frit_parts {
    frit_value re, im;
} frit_parts;

/* op(z), or op(z, w), for a pointwise op from complex values to a complex value. */
frit_parts frit_parts_pointwise(frit_primitive op, frit_parts z, frit_parts w);

/* What a reduction, a scan or a scatter that multiplies makes of `operands`. */
frit_parts frit_parts_product(const frit_node *node, const frit_value *operands);

frit_parts frit_parts_multiply(frit_parts z, frit_parts w);

/* What a `dot` makes of z and w. */
frit_parts frit_parts_dot(const frit_node *node, frit_parts z, frit_parts w);

/* `shape` with a last axis of this extent. At the limit of rank, the first two axes become one. */
frit_extents frit_shape_of_pairs(frit_graph *graph, frit_extents shape, int64_t extent);

frit_parts frit_parts_of_pairs(frit_value pairs, frit_extents shape);
frit_value frit_pairs_of_parts(frit_parts z);
frit_value frit_pairs_behind(frit_parts z); /* NULL unless the parts were taken from pairs */

/* While a graph is being split, each complex value in the new one is a `complex` of its parts. */
static inline frit_parts parts_of(frit_value z) {
    return (frit_parts){z->node->operands[0], z->node->operands[1]};
}

static inline frit_graph *graph_of(frit_value x) {
    return x->node->graph;
}

#define UNARY(function, id)                                                                        \
    static inline frit_value function(frit_value x) {                                              \
        return OF(id, x);                                                                          \
    }
UNARY(negated, NEG)
UNARY(size_of, ABS)
UNARY(rounded, ROUND_EVEN)
UNARY(real_sqrt, SQRT)
UNARY(real_exp, EXP)
UNARY(real_exp2, EXP2)
UNARY(real_expm1, EXPM1)
UNARY(real_log, LOG)
UNARY(real_log1p, LOG1P)
UNARY(real_sin, SIN)
UNARY(real_cos, COS)
UNARY(real_sinh, SINH)
UNARY(real_cosh, COSH)
UNARY(real_asinh, ASINH)
#undef UNARY

#define BINARY(function, id)                                                                       \
    static inline frit_value function(frit_value x, frit_value y) {                                \
        return BOTH(id, x, y);                                                                     \
    }
BINARY(add, ADD)
BINARY(sub, SUB)
BINARY(mul, MUL)
BINARY(over, DIV)
BINARY(larger, MAXIMUM)
BINARY(smaller, MINIMUM)
BINARY(less, LESS)
BINARY(equal, EQUAL)
BINARY(not_equal, NOT_EQUAL)
BINARY(both, AND)
BINARY(either, OR)
BINARY(real_hypot, HYPOT)
BINARY(real_atan2, ATAN2)
#undef BINARY

static inline frit_value signed_as(frit_value x, frit_value y) {
    return frit_op_copysign(graph_of(x), x, y);
}

#define WITH_CONSTANT(function, expression)                                                        \
    static inline frit_value function(frit_value x, double number) {                               \
        frit_value y = like(x, number);                                                            \
        return expression;                                                                         \
    }
WITH_CONSTANT(plus, add(x, y))
WITH_CONSTANT(times, mul(x, y))
WITH_CONSTANT(taken_from, sub(y, x))
WITH_CONSTANT(is, equal(x, y))
WITH_CONSTANT(is_below, less(x, y))
WITH_CONSTANT(is_above, less(y, x))
WITH_CONSTANT(sign_times, signed_as(y, x))
#undef WITH_CONSTANT

static inline frit_value is_nan(frit_value x) {
    return not_equal(x, x);
}

static inline frit_value is_infinite(frit_value x) {
    return is(size_of(x), INFINITY);
}

static inline frit_parts choose_parts(frit_value condition, frit_parts z, frit_parts w) {
    return (frit_parts){choose(condition, z.re, w.re), choose(condition, z.im, w.im)};
}

static inline frit_value is_real_number(frit_parts z, double number) {
    return both(is(z.re, number), is(z.im, 0));
}

static inline frit_parts converted(frit_parts z, frit_dtype part) {
    return (frit_parts){as_dtype(z.re, part), as_dtype(z.im, part)};
}

static inline frit_parts scaled(frit_parts z, frit_value factor) {
    return (frit_parts){mul(z.re, factor), mul(z.im, factor)};
}

static inline frit_parts negative(frit_parts z) {
    return (frit_parts){negated(z.re), negated(z.im)};
}

static inline frit_parts times_i(frit_parts z) {
    return (frit_parts){negated(z.im), z.re};
}

static inline frit_parts over_i(frit_parts z) {
    return (frit_parts){z.im, negated(z.re)};
}

#endif
