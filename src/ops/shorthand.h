/* Short names for writing pointwise formulas. Each builds in the graph of its first operand. */
#ifndef FRIT_OPS_SHORTHAND_H
#define FRIT_OPS_SHORTHAND_H

#include "ops/constants.h"
#include "ops/pointwise.h"

static inline bool is_real(frit_value x) {
    return frit_dtype_is(x->type.dtype, FRIT_FLOATS);
}

/* Bools and integers become floats. */
static inline frit_value as_real(frit_value x) {
    if (!frit_dtype_is(x->type.dtype, FRIT_BITS)) return x;
    return *frit_op_promote(x->node->graph, FRIT_F32, 1, &x);
}

/* The operands of `op` in one float dtype. */
static inline const frit_value *as_reals(frit_graph *graph, const char *op, int count,
                                         const frit_value *operands) {
    operands = frit_op_promote(graph, FRIT_BOOL, count, operands);
    for (int i = 0; i < count; i++)
        if (!is_real(as_real(operands[i])))
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: not defined for %s", op,
                            frit_type_text(graph->arena, operands[i]->type));
    return frit_op_promote(graph, as_real(operands[0])->type.dtype, count, operands);
}

static inline frit_value as_dtype(frit_value x, frit_dtype dtype) {
    return frit_op_convert(x->node->graph, x, dtype);
}

static inline frit_value like(frit_value x, double constant) {
    return frit_op_scalar_like(x->node->graph, x, constant);
}

static inline frit_value choose(frit_value condition, frit_value x, frit_value y) {
    return frit_op_where(condition->node->graph, condition, x, y);
}

/* `constant` where the condition holds, and x elsewhere. */
static inline frit_value override(frit_value x, frit_value condition, double constant) {
    return choose(condition, like(x, constant), x);
}

#define OF(id, x) formula_unary(FRIT_OP_##id, x)
#define BOTH(id, x, y) formula_binary(FRIT_OP_##id, x, y)
#define WITH(id, x, constant) formula_with(FRIT_OP_##id, x, constant)

static inline frit_value formula_unary(frit_primitive op, frit_value x) {
    return frit_op_unary(x->node->graph, op, x);
}

static inline frit_value formula_binary(frit_primitive op, frit_value x, frit_value y) {
    return frit_op_binary(x->node->graph, op, x, y);
}

static inline frit_value formula_with(frit_primitive op, frit_value x, double constant) {
    return frit_op_with_scalar(x->node->graph, op, x, constant);
}

#endif
