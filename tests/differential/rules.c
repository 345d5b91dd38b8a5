/* The table of rules, and those for sources, pointwise ops, effects and regions. */
#include "rules.h"

#include <string.h>

#include "ops/named.h"

static const frit_attributes none = {0};

/* ---- Sources ---- */

static frit_value draw_source(drawing *d, leaf_kind kind) {
    frit_dtype dtype = draw_dtype(d, FRIT_VALUES);
    int rank = between(d->dice, 0, 3);
    frit_expr_list shape = draw_shape(d, rank, kind == LEAF_LITERAL ? FRIT_MAX_LITERAL : d->budget);
    return add_leaf(d, kind, dtype, shape, draw_recipe(d, d->style));
}

static frit_value draw_input(drawing *d, const rule *r) {
    (void)r;
    return draw_source(d, LEAF_INPUT);
}

static frit_value draw_weight(drawing *d, const rule *r) {
    (void)r;
    return draw_source(d, chance(d->dice, 70) ? LEAF_FROZEN : LEAF_REPLACEABLE);
}

static frit_value draw_literal(drawing *d, const rule *r) {
    (void)r;
    return draw_source(d, LEAF_LITERAL);
}

static frit_value added_to(drawing *d, frit_value x, frit_value position) {
    return apply(d, "add", 2, (frit_value[]){x, converted(d, position, x->type.dtype)}, none);
}

static frit_value draw_iota(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_attributes along = {.given = HAS(SHAPE) | HAS(AXIS),
                             .shape = frit_shape_of(x),
                             .axis = between(d->dice, 0, x->type.rank - 1)};
    return added_to(d, x, apply(d, r->op, 0, NULL, along));
}

static frit_value draw_extent_op(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_expr extent = x->type.shape[between(d->dice, 0, x->type.rank - 1)];
    extent = frit_expr_over(frit_expr_plus(extent, -3), between(d->dice, 1, 3));
    frit_attributes value = {.given = HAS(VALUE), .value = extent};
    return added_to(d, x, apply(d, r->op, 0, NULL, value));
}

/* ---- Pointwise ---- */

static frit_value draw_unary(drawing *d, const rule *r) {
    return apply_to(d, r->op, draw_operand(d, r->kinds, 0), none);
}

static frit_value draw_binary(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_value y = draw_partner(d, x->type.dtype, shape_of(d, x));
    bool swap = chance(d->dice, 30);
    return apply(d, r->op, 2, (frit_value[]){swap ? y : x, swap ? x : y}, none);
}

/* For functions that are NaN below zero, which would leave little to compare after them. */
static frit_value draw_of_positive(drawing *d, const rule *r) {
    frit_value operands[2] = {draw_operand(d, r->kinds, 0)};
    int count = frit_ops[frit_primitive_named(r->op)].operand_count;
    if (chance(d->dice, 80) && !frit_is_complex(operands[0]))
        operands[0] = apply_to(d, "abs", operands[0], none);
    if (count == 2)
        operands[1] = draw_partner(d, operands[0]->type.dtype, shape_of(d, operands[0]));
    return apply(d, r->op, count, operands, none);
}

static frit_value draw_convert(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_dtype dtype = (frit_dtype)between(d->dice, FRIT_BOOL, LAST_DRAWN_DTYPE);
    return apply_to(d, r->op, x, (frit_attributes){.given = HAS(DTYPE), .dtype = dtype});
}

static frit_value draw_where(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_value y = draw_partner(d, x->type.dtype, shape_of(d, x));
    const char *test = frit_is_complex(x) ? "equal" : "less";
    frit_value condition = chance(d->dice, 50) ? apply(d, test, 2, (frit_value[]){x, y}, none)
                                               : draw_partner(d, FRIT_BOOL, shape_of(d, x));
    return apply(d, r->op, 3, (frit_value[]){condition, x, y}, none);
}

static frit_value draw_ternary(drawing *d, const rule *r) {
    frit_value operands[3] = {draw_operand(d, r->kinds, 0)};
    for (int i = 1; i < 3; i++)
        operands[i] = draw_partner(d, operands[0]->type.dtype, shape_of(d, operands[0]));
    return apply(d, r->op, 3, operands, none);
}

/* ---- Effects and regions ---- */

static frit_value draw_check(drawing *d, const rule *r) {
    frit_expr_list shape = draw_shape(d, between(d->dice, 0, 2), d->budget);
    frit_value truths = add_leaf(d, LEAF_INPUT, FRIT_BOOL, shape, draw_recipe(d, DATA_TRUE));
    frit_attributes message = {.given = HAS(MESSAGE), .message = "\"%s\" */ is no code\\"};
    return apply_to(d, r->op, truths, message);
}

/* A region with two results, one of which is its input. */
static frit_value draw_composite(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_graph *region = frit_graph_create(d->arena, d->graph->pool);
    frit_attributes type = {.name = "x", .dtype = x->type.dtype, .shape = frit_shape_of(x)};
    frit_value input = frit_emit(region, FRIT_OP_INPUT, 0, NULL, &type);
    frit_graph_add_output(region, "negated", frit_emit(region, FRIT_OP_NEG, 1, &input, NULL));
    frit_graph_add_output(region, "same", input);
    frit_attributes name = {.name = "both_signs"};
    return frit_emit_node(d->graph, FRIT_OP_COMPOSITE, 1, &x, &name, region)->results;
}

/* ---- The table ---- */

/* A pointwise primitive or a reduction needs no row. */
static const rule rules[] = {
    {"input", draw_input, FRIT_VALUES, 1},
    {"weight", draw_weight, FRIT_VALUES, 1},
    {"literal", draw_literal, FRIT_VALUES, 1},
    {"iota", draw_iota, FRIT_ALGEBRA, 3},
    {"extent", draw_extent_op, FRIT_ALGEBRA, 2},
    {"sqrt", draw_of_positive, FRIT_FRACTIONS, 2},
    {"log", draw_of_positive, FRIT_FRACTIONS, 2},
    {"pow", draw_of_positive, FRIT_ALGEBRA, 2},
    {"convert", draw_convert, FRIT_VALUES, 8},
    {"add", draw_binary, FRIT_ALGEBRA, 14},
    {"sub", draw_binary, FRIT_ALGEBRA, 6},
    {"mul", draw_binary, FRIT_ALGEBRA, 12},
    {"where", draw_where, FRIT_VALUES, 5},
    {"reshape", draw_reshape, FRIT_VALUES, 10},
    {"transpose", draw_transpose, FRIT_VALUES, 10},
    {"broadcast", draw_broadcast, FRIT_VALUES, 4},
    {"slice", draw_slice, FRIT_VALUES, 8},
    {"unfold", draw_unfold, FRIT_VALUES, 4},
    {"pad", draw_pad, FRIT_VALUES, 6},
    {"concat", draw_concat, FRIT_VALUES, 6},
    {"take", draw_take, FRIT_VALUES, 6},
    {"scatter", draw_scatter, FRIT_VALUES, 5},
    {"scan", draw_scan, FRIT_VALUES, 3},
    {"argsort", draw_argsort, FRIT_ANY, 2},
    {"reduce_sum", draw_reduce, FRIT_ALGEBRA, 5},
    {"dot", draw_dot, FRIT_ALGEBRA, 10},
    {"check", draw_check, FRIT_KIND_BOOL, 1},
    {"composite", draw_composite, FRIT_ALGEBRA, 1},
    {"branch", draw_branch, FRIT_NUMBERS, 4},
    {"while", draw_while, FRIT_NUMBERS, 2},
    {"loop", draw_loop, FRIT_NUMBERS, 5},

    {"write", draw_write, FRIT_VALUES, 3},
    {"copy", draw_write, FRIT_VALUES, 4},
    {"update_aliases", draw_unary, FRIT_VALUES, 1},
    {"clone", draw_unary, FRIT_VALUES, 1},
    {"item", draw_item, FRIT_VALUES, 1},
    {"sink", draw_use, FRIT_VALUES, 1},
    {"print", draw_use, FRIT_VALUES, 1},
    {"external", draw_external, FRIT_VALUES, 3},
    {"read_extent", draw_truncation, FRIT_ALGEBRA, 1},
    {"dynamic_truncate", draw_truncation, FRIT_ALGEBRA, 3},
    {"nonzero", draw_truncation, FRIT_ALGEBRA, 1},
    {"compress", draw_truncation, FRIT_ALGEBRA, 1},

    {"log2", draw_of_positive, FRIT_FRACTIONS, 1},
    {"log10", draw_of_positive, FRIT_FRACTIONS, 1},
    {"log1p", draw_of_positive, FRIT_FRACTIONS, 1},
    {"asin", draw_of_fraction, FRIT_FRACTIONS, 1},
    {"acos", draw_of_fraction, FRIT_FRACTIONS, 1},
    {"atanh", draw_of_fraction, FRIT_FRACTIONS, 1},
    {"acosh", draw_of_large, FRIT_FRACTIONS, 1},
    {"exp2", draw_unary, FRIT_FRACTIONS, 1},
    {"tan", draw_unary, FRIT_FRACTIONS, 1},
    {"atan", draw_unary, FRIT_FRACTIONS, 1},
    {"sinh", draw_unary, FRIT_FRACTIONS, 1},
    {"cosh", draw_unary, FRIT_FRACTIONS, 1},
    {"asinh", draw_unary, FRIT_FRACTIONS, 1},
    {"erfc", draw_unary, FRIT_FLOATS, 1},
    {"lgamma", draw_unary, FRIT_FLOATS, 1},
    {"bitcast", draw_bitcast, FRIT_ALGEBRA, 2},
    {"shift_left", draw_shift, FRIT_INTEGERS, 2},
    {"shift_right", draw_shift, FRIT_INTEGERS, 2},
    {"trunc", draw_unary, FRIT_NUMBERS, 1},
    {"round_away", draw_unary, FRIT_FLOATS, 1},
    {"sign", draw_sign, FRIT_VALUES, 1},
    {"signbit", draw_unary, FRIT_NUMBERS, 1},
    {"is_finite", draw_unary, FRIT_ALGEBRA, 1},
    {"copysign", draw_of_leaves, FRIT_FLOATS, 1},
    {"nextafter", draw_of_leaves, FRIT_FLOATS, 1},
    {"frexp", draw_of_leaves, FRIT_FLOATS, 1},
    {"square", draw_unary, FRIT_ALGEBRA, 1},
    {"rsqrt", draw_of_large, FRIT_FRACTIONS, 1},
    {"logaddexp", draw_binary, FRIT_FLOATS, 1},
    {"lerp", draw_ternary, FRIT_FRACTIONS, 1},
    {"convert_checked", draw_convert_checked, FRIT_ALGEBRA, 1},
    {"erfinv", draw_of_fraction, FRIT_FLOATS, 1},
    {"erfcinv", draw_of_fraction, FRIT_FLOATS, 1},
    {"ndtri", draw_of_fraction, FRIT_FLOATS, 1},
    {"digamma", draw_of_large, FRIT_FLOATS, 1},
    {"zeta", draw_zeta, FRIT_FLOATS, 1},

    {"ldexp", draw_binary, FRIT_FLOATS, 1},
    {"fma", draw_ternary, FRIT_FLOATS, 1},

    {"round_even", draw_unary, FRIT_FRACTIONS, 2},
    {"complex", draw_binary, FRIT_FLOATS, 1},
    {"real", draw_unary, FRIT_KIND_COMPLEX, 1},
    {"conj", draw_unary, FRIT_KIND_COMPLEX, 1},

    {"greater", draw_binary, FRIT_ANY, 1},
    {"greater_equal", draw_binary, FRIT_ANY, 1},
    {"is_nan", draw_unary, FRIT_FRACTIONS, 1},
    {"is_inf", draw_unary, FRIT_FRACTIONS, 1},
    {"div_floor", draw_binary, FRIT_NUMBERS, 1},
    {"rem_floor", draw_binary, FRIT_NUMBERS, 1},
    {"reciprocal", draw_unary, FRIT_FRACTIONS, 1},
    {"clamp", draw_ternary, FRIT_NUMBERS, 1},
    {"relu", draw_unary, FRIT_NUMBERS, 4},
    {"gelu", draw_unary, FRIT_FLOATS, 2},
    {"gelu_tanh", draw_unary, FRIT_FLOATS, 1},
    {"squeeze", draw_squeeze, FRIT_VALUES, 1},
    {"unsqueeze", draw_unsqueeze, FRIT_VALUES, 1},
    {"expand", draw_expand, FRIT_VALUES, 1},
    {"split", draw_split, FRIT_VALUES, 3},
    {"sum", draw_reduction, FRIT_VALUES, 3},
    {"prod", draw_reduction, FRIT_VALUES, 1},
    {"max", draw_reduction, FRIT_ANY, 2},
    {"min", draw_reduction, FRIT_ANY, 1},
    {"mean", draw_reduction, FRIT_VALUES, 3},
    {"softmax", draw_softmax, FRIT_FLOATS, 5},
    {"log_softmax", draw_softmax, FRIT_FLOATS, 1},
    {"logsumexp", draw_reduction, FRIT_FLOATS, 1},
    {"layer_norm", draw_norm, FRIT_FLOATS, 5},
    {"rms_norm", draw_norm, FRIT_FLOATS, 1},
    {"batch_norm", draw_batch_norm, FRIT_FLOATS, 2},
    {"matmul", draw_matmul, FRIT_ALGEBRA, 16},
    {"einsum", draw_einsum, FRIT_ALGEBRA, 5},
    {"conv", draw_conv, FRIT_ALGEBRA, 12},
    {"max_pool", draw_pool, FRIT_NUMBERS, 3},
    {"average_pool", draw_pool, FRIT_FRACTIONS, 3},

    {"quantize", draw_quantized, FRIT_FLOATS, 0},
    {"dequantize", draw_quantized, FRIT_FLOATS, 0},
    {"calibrate", draw_quantized, FRIT_FLOATS, 0},
    {"pack_words", draw_quantized, FRIT_FLOATS, 0},
    {"unpack_words", draw_quantized, FRIT_FLOATS, 0},
};

rule find_rule(frit_error *error, int op) {
    const char *name = frit_named_op(op).name;
    for (int i = 0; i < FRIT_COUNT(rules); i++)
        if (strcmp(rules[i].op, name) == 0) return rules[i];
    for (const rule *r = composed_rules; r->op; r++)
        if (strcmp(r->op, name) == 0) return *r;

    frit_primitive primitive = frit_primitive_named(name);
    const frit_op_info *info = primitive < FRIT_OP_COUNT ? &frit_ops[primitive] : NULL;
    if (info && info->family == FRIT_FAMILY_DERIVATIVE) /* no program runs these */
        return (rule){"clone", draw_unary, FRIT_VALUES, 0};
    if (info && info->family == FRIT_FAMILY_REDUCE)
        return (rule){name, draw_reduce, info->dtypes, 2};
    if (info && info->family == FRIT_FAMILY_POINTWISE)
        return (rule){name, info->operand_count == 1 ? draw_unary : draw_binary, info->dtypes, 2};
    frit_raise(error, FRIT_ERROR_INTERNAL, "tests/differential/rules.c has no rule for %s", name);
}
