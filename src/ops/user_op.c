/* Each part of a formula becomes a tensor with only the axes that it needs, and broadcasting brings
 * the parts together. If there are lanes, every operand has a last axis for them, of extent 1 for a
 * scalar. So the composite is always pointwise. */
#include "ops/user_op.h"

#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/named.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

#define REFUSE(graph, ...) frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "formula: " __VA_ARGS__)

typedef struct expansion {
    frit_graph *region;
    bool has_lanes;
    frit_table values; /* of the parts that are written out, each in its carrier */
} expansion;

/* ---- Dtypes ---- */

/* A float that tensors only store is carried in a wider one, and rounded after each step. */
static frit_dtype carrier_of(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_STORAGE) ? frit_dtypes[dtype].wide : dtype;
}

static frit_value carried(frit_graph *graph, frit_value x, frit_dtype dtype) {
    return frit_op_convert(graph, frit_op_convert(graph, x, dtype), carrier_of(dtype));
}

/* ---- Operators ---- */

typedef enum domain {
    REALS,     /* integers go by way of f64 */
    NUMBERS,   /* bools are integers of one bit */
    ANY_DTYPE, /* the operands are taken as they are */
} domain;

/* An operator without a row is a function of floats, and the op of its own name. */
static const struct {
    domain domain;
    const char *op;
} operators[FRIT_SCALAR_OP_COUNT] = {
    [FRIT_SCALAR_ADD] = {NUMBERS, NULL},           [FRIT_SCALAR_SUB] = {NUMBERS, NULL},
    [FRIT_SCALAR_MUL] = {NUMBERS, NULL},           [FRIT_SCALAR_DIV] = {NUMBERS, NULL},
    [FRIT_SCALAR_REM] = {NUMBERS, "rem_trunc"},    [FRIT_SCALAR_DIV_FLOOR] = {NUMBERS, NULL},
    [FRIT_SCALAR_REM_FLOOR] = {NUMBERS, NULL},     [FRIT_SCALAR_FMA] = {NUMBERS, NULL},
    [FRIT_SCALAR_FMOD] = {REALS, "rem_trunc"},     [FRIT_SCALAR_NOT] = {ANY_DTYPE, NULL},
    [FRIT_SCALAR_AND] = {ANY_DTYPE, NULL},         [FRIT_SCALAR_OR] = {ANY_DTYPE, NULL},
    [FRIT_SCALAR_XOR] = {ANY_DTYPE, NULL},         [FRIT_SCALAR_CLZ] = {ANY_DTYPE, NULL},
    [FRIT_SCALAR_POPCOUNT] = {ANY_DTYPE, NULL},    [FRIT_SCALAR_SHIFT_LEFT] = {ANY_DTYPE, NULL},
    [FRIT_SCALAR_SHIFT_RIGHT] = {ANY_DTYPE, NULL}, [FRIT_SCALAR_EQ] = {ANY_DTYPE, "equal"},
    [FRIT_SCALAR_NE] = {ANY_DTYPE, "not_equal"},   [FRIT_SCALAR_LT] = {ANY_DTYPE, "less"},
    [FRIT_SCALAR_LE] = {ANY_DTYPE, "less_equal"},  [FRIT_SCALAR_SELECT] = {ANY_DTYPE, "where"},
};

static frit_dtype working_dtype(frit_expr a) {
    if (frit_dtype_is_real(a->dtype)) {
        /* An exponent need not fit a narrow float. */
        return a->op == FRIT_SCALAR_LDEXP ? frit_dtypes[a->dtype].wide : carrier_of(a->dtype);
    }
    if (operators[a->op].domain == REALS) return FRIT_F64;
    return a->dtype == FRIT_BOOL ? FRIT_U8 : a->dtype;
}

static frit_value by_name(frit_graph *graph, frit_scalar_op op, int count, const frit_value *x) {
    if (op == FRIT_SCALAR_EXP10)
        return frit_op_binary(graph, FRIT_OP_POW, frit_op_scalar_like(graph, x[0], 10), x[0]);
    const char *name = operators[op].op ? operators[op].op : frit_scalar_ops[op].name;
    if (op == FRIT_SCALAR_DIV && frit_dtype_is(x[0]->type.dtype, FRIT_INTEGERS)) name = "div_trunc";
    return frit_build_named(graph, name, count, x, NULL).items[0];
}

/* The product of narrow floats is exact in f64. It may lie on a tie of the narrow type, which an
 * addend that is too small to change it must still break. */
static frit_value narrow_fma(frit_graph *graph, const frit_value *x) {
    x = frit_op_promote(graph, FRIT_F64, 3, x);
    frit_value product = frit_op_mul(graph, x[0], x[1]), sum = frit_op_add(graph, product, x[2]);
    frit_value pull = frit_op_mul(graph, product, x[2]);
    frit_value factor = frit_op_where(graph, frit_op_with_scalar(graph, FRIT_OP_LESS, pull, 0),
                                      frit_op_scalar_like(graph, sum, 1 - 0x1p-30),
                                      frit_op_scalar_like(graph, sum, 1 + 0x1p-30));
    frit_value is_lost =
        frit_op_binary(graph, FRIT_OP_AND, frit_op_binary(graph, FRIT_OP_EQUAL, sum, product),
                       frit_op_with_scalar(graph, FRIT_OP_NOT_EQUAL, x[2], 0));
    return frit_op_where(graph, is_lost, frit_op_mul(graph, sum, factor), sum);
}

static frit_value operate(frit_graph *graph, frit_expr a, frit_value *x) {
    domain taken = operators[a->op].domain;
    if (a->op == FRIT_SCALAR_NEXTAFTER && !frit_dtype_is(a->dtype, FRIT_FLOATS))
        frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED, "formula: nextafter does not take %s",
                        frit_dtypes[a->dtype].name);
    if (a->op == FRIT_SCALAR_FMA && frit_dtype_is_narrow(a->dtype)) return narrow_fma(graph, x);
    for (int i = 0; i < a->count && taken != ANY_DTYPE; i++)
        x[i] = frit_op_convert(graph, x[i], working_dtype(a));
    frit_value result = by_name(graph, a->op, a->count, x);
    if (taken != NUMBERS || a->dtype != FRIT_BOOL) return result;
    return frit_op_with_scalar(graph, FRIT_OP_AND, result, 1);
}

/* ---- Lanes ---- */

/* A lane's number is exact in f32, which it need not be in a narrower float. */
static frit_value ramp(frit_graph *graph, frit_expr a, const frit_value *x) {
    frit_value lanes = frit_op_iota(graph, frit_extents_filled(graph, 1, a->lanes), 0);
    lanes = frit_op_convert(graph, lanes, frit_dtypes[a->dtype].wide);
    return frit_op_add(graph, x[0], frit_op_mul(graph, lanes, x[1]));
}

/* ---- The walk ---- */

static frit_value write_node(frit_graph *graph, frit_expr a, frit_value *x) {
    switch (a->op) {
    case FRIT_SCALAR_CAST:
    case FRIT_SCALAR_SPLAT:
    case FRIT_SCALAR_LIKELY: return x[0];
    case FRIT_SCALAR_ASSUME: return frit_op_scalar_like(graph, x[0], true);
    case FRIT_SCALAR_RAMP: return ramp(graph, a, x);
    case FRIT_SCALAR_MIN:
        return frit_op_where(graph, frit_op_binary(graph, FRIT_OP_LESS, x[0], x[1]), x[0], x[1]);
    case FRIT_SCALAR_MAX:
        return frit_op_where(graph, frit_op_greater(graph, x[0], x[1]), x[0], x[1]);
    default: return operate(graph, a, x);
    }
}

static frit_value expand(expansion *job, frit_expr a) {
    frit_graph *graph = job->region;
    frit_value value = frit_table_find_pointer(&job->values, a);
    if (value) return value;
    if (a->op == FRIT_SCALAR_SYMBOL)
        REFUSE(graph, "the variable %s has no operand", frit_expr_text(graph->arena, a));
    if (frit_expr_is_constant(a)) return frit_op_scalar(graph, carrier_of(a->dtype), a->number);
    FRIT_ASSERT(graph->error, a->count > 0);
    frit_value x[3] = {0};
    for (int i = 0; i < a->count; i++) x[i] = expand(job, a->operands[i]);
    value = carried(graph, write_node(graph, a, x), a->dtype);
    frit_table_put_pointer(&job->values, a, value);
    return value;
}

/* ---- The composite ---- */

static frit_value fitted(frit_graph *graph, frit_formula variable, frit_value operand,
                         bool has_lanes) {
    frit_expr symbol = variable->expr;
    frit_type type = operand->type;
    bool is_vector = symbol->lanes > 1;
    if (type.dtype != symbol->dtype ||
        (is_vector && !(type.rank && frit_expr_is(type.shape[type.rank - 1], symbol->lanes))))
        REFUSE(graph, "the variable %s is %s, but its operand is %s",
               frit_expr_text(graph->arena, symbol), variable->type_text,
               frit_type_text(graph->arena, type));
    if (is_vector || !has_lanes) return operand;
    return frit_op_unsqueeze(graph, operand, frit_integers_filled(graph, 1, -1));
}

/* Gives a variable its value, and returns the shape of its positions, without the lanes. */
static frit_extents bind_variable(expansion *job, frit_expr symbol, frit_value operand) {
    frit_graph *graph = job->region;
    if (frit_table_find_pointer(&job->values, symbol))
        REFUSE(graph, "the variable %s is listed twice", frit_expr_text(graph->arena, symbol));
    frit_extents shape = frit_shape_of(operand);
    frit_attributes attributes = {.name = frit_format(graph->arena, "x%d", graph->inputs.count),
                                  .dtype = symbol->dtype,
                                  .shape = shape};
    frit_value input = frit_emit(graph, FRIT_OP_INPUT, 0, NULL, &attributes);
    frit_table_put_pointer(&job->values, symbol, carried(graph, input, symbol->dtype));
    return (frit_extents){shape.count - job->has_lanes, shape.items};
}

/* The value of `a` at every position of `shape`. */
static frit_value spread(expansion *job, frit_expr a, frit_extents shape) {
    frit_graph *graph = job->region;
    frit_extents lanes = frit_extents_filled(graph, job->has_lanes, a->lanes);
    return frit_op_broadcast_to(graph, expand(job, a), frit_extents_join(graph, shape, lanes));
}

static void check_variables(const frit_graph *graph, frit_formula formula, int count,
                            const frit_formula *variables) {
    if (!formula->expr) REFUSE(graph, "a symbolic infinity has no value");
    for (int i = 0; i < count; i++) {
        if (variables[i]->builder != formula->builder)
            REFUSE(graph, "variable %d belongs to another builder", i);
        if (!variables[i]->expr || variables[i]->expr->op != FRIT_SCALAR_SYMBOL)
            REFUSE(graph, "variable %d is some other formula", i);
    }
}

frit_value frit_op_formula(frit_graph *graph, frit_formula formula, int count,
                           const frit_formula *variables, const frit_value *operands) {
    check_variables(graph, formula, count, variables);
    frit_graph *region = frit_graph_create_region(graph);
    expansion job = {region, formula->expr->lanes > 1, {.arena = graph->arena}};
    for (int i = 0; i < count; i++) job.has_lanes |= variables[i]->expr->lanes > 1;
    frit_value *inputs = FRIT_NEW(graph->arena, frit_value, count);
    frit_extents shape = {0};
    for (int i = 0; i < count; i++) {
        inputs[i] = fitted(graph, variables[i], operands[i], job.has_lanes);
        shape = frit_shape_meet(region, "formula", shape,
                                bind_variable(&job, variables[i]->expr, inputs[i]));
    }

    /* Broadcasting requires the shapes to agree, also of operands that the formula leaves out. */
    for (int i = 0; i < count; i++) spread(&job, variables[i]->expr, shape);
    frit_value result = spread(&job, formula->expr, shape);
    frit_graph_add_output(region, "y", frit_op_convert(region, result, formula->type.dtype));
    frit_attributes attributes = {.name = "formula"};
    frit_value y =
        frit_emit_node(graph, FRIT_OP_COMPOSITE, count, inputs, &attributes, region)->results;
    return formula->expr->lanes > 1 ? y : frit_op_reshape(graph, y, shape);
}
