/* Pointwise arithmetic, comparisons, logic and casts. */
#include <float.h>
#include <math.h>

#include "formats/onnx/node.h"
#include "ops/bitcast.h"
#include "ops/elementary.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum { CASTABLE = FRIT_ANY | FRIT_KIND_STORAGE };

static frit_value unary(frit_onnx_node *node) {
    return frit_op_unary(node->graph, node->op->primitive, frit_onnx_input(node, 0));
}

/* Opset 9 allows integers, which are truncated. */
static frit_value erf_of(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return as_dtype(OF(ERF, is_real(x) ? x : as_dtype(x, FRIT_F64)), x->type.dtype);
}

static frit_value reciprocal(frit_onnx_node *node) {
    return frit_op_reciprocal(node->graph, frit_onnx_input(node, 0));
}

static frit_value sign(frit_onnx_node *node) {
    return frit_op_sign(node->graph, frit_onnx_input(node, 0), false);
}

static frit_value widened_input(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return as_dtype(x, frit_dtypes[x->type.dtype].wide);
}

static frit_value is_nan(frit_onnx_node *node) {
    return frit_op_is_nan(node->graph, widened_input(node));
}

static frit_value is_inf(frit_onnx_node *node) {
    frit_value x = as_real(widened_input(node));
    bool positive = frit_onnx_flag(node, "detect_positive", true);
    bool negative = frit_onnx_flag(node, "detect_negative", true);
    if (positive && negative) return frit_op_is_inf(node->graph, x);
    double sought = negative ? -INFINITY : INFINITY;
    return frit_op_with_scalar(node->graph, FRIT_OP_EQUAL, x, positive || negative ? sought : NAN);
}

static frit_value binary(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return frit_op_binary(node->graph, node->op->primitive, x, frit_onnx_input_like(node, 1, x));
}

static frit_value swapped(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return frit_op_binary(node->graph, node->op->primitive, frit_onnx_input_like(node, 1, x), x);
}

static frit_value divide(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_primitive op = is_real(x) ? FRIT_OP_DIV : FRIT_OP_DIV_TRUNC;
    return frit_op_binary(node->graph, op, x, frit_onnx_input_like(node, 1, x));
}

static frit_value mod(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0), y = frit_onnx_input_like(node, 1, x);
    if (frit_onnx_flag(node, "fmod", false))
        return frit_op_binary(node->graph, FRIT_OP_REM_TRUNC, x, y);
    return frit_op_rem_floor(node->graph, x, y);
}

static frit_value bit_shift(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0), y = frit_onnx_input_like(node, 1, x);
    bool left =
        frit_onnx_required_choice(node, "direction", (const char *[]){"RIGHT", "LEFT", NULL});
    return frit_op_binary(node->graph, left ? FRIT_OP_SHIFT_LEFT : FRIT_OP_SHIFT_RIGHT, x, y);
}

/* NaN unless the value is a literal of one element. */
static double literal_value(frit_value x) {
    if (x->node->op != FRIT_OP_LITERAL || frit_unit_axes(x->node->graph, x).count != x->type.rank)
        return NAN;
    frit_number number = frit_number_load(x->type.dtype, x->node->attributes.values, 0);
    return is_real(x) ? number.real : (double)number.integer;
}

/* Exporters write squares and cubes as powers. The result has the base's dtype. */
static frit_value power(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), y = frit_onnx_input(node, 1);
    double exponent = literal_value(y);
    if (exponent == 2 || exponent == 3) {
        frit_value square = frit_op_mul(graph, x, x);
        return frit_op_expand(graph, exponent == 2 ? square : frit_op_mul(graph, square, x),
                              frit_shape_of(y));
    }
    frit_value base = is_real(x) ? x : frit_op_convert(graph, x, FRIT_F64);
    return frit_op_convert(graph, frit_op_binary(graph, FRIT_OP_POW, base, y), x->type.dtype);
}

static frit_value variadic(frit_onnx_node *node) {
    frit_value total = frit_onnx_input(node, 0);
    for (int i = 1; i < node->input_count; i++)
        total = frit_op_binary(node->graph, node->op->primitive, total,
                               frit_onnx_input_like(node, i, total));
    return total;
}

static frit_value mean(frit_onnx_node *node) {
    return frit_op_with_scalar(node->graph, FRIT_OP_DIV, variadic(node), node->input_count);
}

/* A bound that is left out is the largest finite number, so infinities are clipped all the same. */
static frit_value clip_bound(frit_onnx_node *node, const char *name, int index, double direction) {
    frit_value x = frit_onnx_input(node, 0);
    if (node->opset < 11) {
        if (!is_real(x)) FRIT_ONNX_INVALID(node, "integers can be clipped only from opset 12");
        return frit_op_scalar_like(node->graph, x, frit_onnx_real(node, name, direction * FLT_MAX));
    }
    if (frit_onnx_has_input(node, index)) return frit_onnx_scalar_input(node, index, x->type.dtype);
    if (!is_real(x)) return NULL;
    return frit_op_scalar_like(
        node->graph, x, direction * frit_dtype_largest(node->half ? node->half : x->type.dtype));
}

static frit_value clip(frit_onnx_node *node) {
    frit_value low = clip_bound(node, "min", 1, -1), high = clip_bound(node, "max", 2, 1);
    return frit_op_clamp(node->graph, frit_onnx_input(node, 0), low, high);
}

static frit_value where(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 1), y = frit_onnx_input_like(node, 2, x);
    return frit_op_where(node->graph, frit_onnx_input(node, 0), x, y);
}

/* A wide float that rounds to an 8-bit one as x does, but never past its largest finite number. */
static frit_value saturated(frit_graph *graph, frit_value x, frit_dtype dtype) {
    if (x->type.dtype != FRIT_F64) x = frit_op_convert(graph, x, FRIT_F32);
    double largest = frit_dtype_largest(dtype);
    return frit_op_clamp(graph, x, frit_op_scalar_like(graph, x, -largest),
                         frit_op_scalar_like(graph, x, largest));
}

/* A float goes to a packed integer by rounding, and then wrapping. */
static frit_value rounded(frit_graph *graph, frit_value x) {
    x = frit_op_convert(graph, x, frit_dtypes[x->type.dtype].wide);
    return frit_op_convert(graph, frit_op_unary(graph, FRIT_OP_ROUND_EVEN, x), FRIT_I64);
}

/* x as the power of two that `round_mode` asks for, or as NaN if float8e8m0 has none so far out. */
static frit_value power_of_two(frit_onnx_node *node, frit_value x, bool saturates) {
    enum { UP, DOWN, NEAREST };
    int mode =
        frit_onnx_choice(node, "round_mode", (const char *[]){"up", "down", "nearest", NULL});
    double largest = frit_dtype_largest(FRIT_F8E8M0);
    x = OF(ABS, as_dtype(x, FRIT_F64));
    frit_value held = frit_op_clamp(node->graph, x, like(x, 1 / largest), like(x, largest));
    frit_value y = as_dtype(as_dtype(held, FRIT_F8E8M0), FRIT_F64);
    if (mode == UP) y = choose(BOTH(LESS, y, held), WITH(MUL, y, 2), y);
    if (mode == DOWN) y = choose(BOTH(LESS, held, y), WITH(MUL, y, 0.5), y);
    return saturates ? y : override(y, BOTH(NOT_EQUAL, held, x), NAN);
}

static frit_value cast_to(frit_onnx_node *node, frit_dtype dtype) {
    frit_value x = frit_onnx_input(node, 0);
    bool saturates = frit_onnx_flag(node, "saturate", true);
    frit_onnx_attribute(node, "round_mode", FRIT_ONNX_TEXT);
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        FRIT_ONNX_INVALID(node, "nothing can be cast to complex");
    if (dtype == FRIT_F8E8M0) {
        x = power_of_two(node, x, saturates);
    } else if (saturates && frit_dtype_is_real(dtype) && frit_dtypes[dtype].bits == 8) {
        x = saturated(node->graph, x, dtype);
    }
    if (frit_dtype_is_packed(dtype) && !frit_dtype_is_real(dtype) &&
        frit_dtype_is_real(x->type.dtype))
        x = rounded(node->graph, x);
    return frit_op_convert(node->graph, x, dtype);
}

static frit_value cast(frit_onnx_node *node) {
    return cast_to(node, frit_onnx_dtype(node->importer, frit_onnx_required_integer(node, "to")));
}

/* Bools are bytes of 0 and 1, and any other byte becomes true. */
static frit_value bit_cast(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_dtype to = frit_onnx_dtype(node->importer, frit_onnx_required_integer(node, "to"));
    if (frit_dtypes[to].bits != frit_dtypes[x->type.dtype].bits)
        FRIT_ONNX_INVALID(node, "%s and %s differ in width", frit_dtypes[x->type.dtype].name,
                          frit_dtypes[to].name);
    if (x->type.dtype == FRIT_BOOL) x = as_dtype(x, FRIT_U8);
    return as_dtype(frit_op_bitcast(node->graph, x, to == FRIT_BOOL ? FRIT_U8 : to), to);
}

static frit_value cast_like(frit_onnx_node *node) {
    return cast_to(node, frit_onnx_input(node, 1)->type.dtype);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_arithmetic[] = {
    {"Abs",            unary,      FRIT_NUMBERS,   FRIT_OP_ABS},
    {"Neg",            unary,      FRIT_NUMBERS,   FRIT_OP_NEG},
    {"Not",            unary,      FRIT_KIND_BOOL, FRIT_OP_NOT},
    {"BitwiseNot",     unary,      FRIT_INTEGERS,  FRIT_OP_NOT},
    {"Floor",          unary,      FRIT_FLOATS,    FRIT_OP_FLOOR},
    {"Ceil",           unary,      FRIT_FLOATS,    FRIT_OP_CEIL},
    {"Round",          unary,      FRIT_FLOATS,    FRIT_OP_ROUND_EVEN},
    {"Sqrt",           unary,      FRIT_FLOATS,    FRIT_OP_SQRT},
    {"Exp",            unary,      FRIT_FLOATS,    FRIT_OP_EXP},
    {"Log",            unary,      FRIT_FLOATS,    FRIT_OP_LOG},
    {"Expm1",          unary,      FRIT_FLOATS,    FRIT_OP_EXPM1},
    {"Log1p",          unary,      FRIT_FLOATS,    FRIT_OP_LOG1P},
    {"Tanh",           unary,      FRIT_FLOATS,    FRIT_OP_TANH},
    {"Erf",            erf_of,     FRIT_NUMBERS,   0},
    {"Sin",            unary,      FRIT_FLOATS,    FRIT_OP_SIN},
    {"Cos",            unary,      FRIT_FLOATS,    FRIT_OP_COS},
    {"Tan",            unary,      FRIT_FLOATS,    FRIT_OP_TAN},
    {"Asin",           unary,      FRIT_FLOATS,    FRIT_OP_ASIN},
    {"Acos",           unary,      FRIT_FLOATS,    FRIT_OP_ACOS},
    {"Atan",           unary,      FRIT_FLOATS,    FRIT_OP_ATAN},
    {"Sinh",           unary,      FRIT_FLOATS,    FRIT_OP_SINH},
    {"Cosh",           unary,      FRIT_FLOATS,    FRIT_OP_COSH},
    {"Asinh",          unary,      FRIT_FLOATS,    FRIT_OP_ASINH},
    {"Acosh",          unary,      FRIT_FLOATS,    FRIT_OP_ACOSH},
    {"Atanh",          unary,      FRIT_FLOATS,    FRIT_OP_ATANH},
    {"Reciprocal",     reciprocal, FRIT_FLOATS,    0},
    {"Sign",           sign,       FRIT_NUMBERS,   0},
    {"IsNaN",          is_nan,     CASTABLE,       0},
    {"IsInf",          is_inf,     CASTABLE,       0},
    {"Add",            binary,     FRIT_NUMBERS,   FRIT_OP_ADD},
    {"Sub",            binary,     FRIT_NUMBERS,   FRIT_OP_SUB},
    {"Mul",            binary,     FRIT_NUMBERS,   FRIT_OP_MUL},
    {"Div",            divide,     FRIT_NUMBERS,   0},
    {"Mod",            mod,        FRIT_NUMBERS,   0},
    {"Pow",            power,      FRIT_NUMBERS,   0},
    {"And",            binary,     FRIT_KIND_BOOL, FRIT_OP_AND},
    {"Or",             binary,     FRIT_KIND_BOOL, FRIT_OP_OR},
    {"Xor",            binary,     FRIT_KIND_BOOL, FRIT_OP_XOR},
    {"BitwiseAnd",     binary,     FRIT_INTEGERS,  FRIT_OP_AND},
    {"BitwiseOr",      binary,     FRIT_INTEGERS,  FRIT_OP_OR},
    {"BitwiseXor",     binary,     FRIT_INTEGERS,  FRIT_OP_XOR},
    {"BitShift",       bit_shift,  FRIT_INTEGERS,  0},
    {"Equal",          binary,     FRIT_ANY,       FRIT_OP_EQUAL},
    {"Less",           binary,     FRIT_NUMBERS,   FRIT_OP_LESS},
    {"LessOrEqual",    binary,     FRIT_NUMBERS,   FRIT_OP_LESS_EQUAL},
    {"Greater",        swapped,    FRIT_NUMBERS,   FRIT_OP_LESS},
    {"GreaterOrEqual", swapped,    FRIT_NUMBERS,   FRIT_OP_LESS_EQUAL},
    {"Sum",            variadic,   FRIT_NUMBERS,   FRIT_OP_ADD},
    {"Max",            variadic,   FRIT_NUMBERS,   FRIT_OP_MAXIMUM},
    {"Min",            variadic,   FRIT_NUMBERS,   FRIT_OP_MINIMUM},
    {"Mean",           mean,       FRIT_FLOATS,    FRIT_OP_ADD},
    {"Clip",           clip,       FRIT_NUMBERS,   0},
    {"Where",          where,      FRIT_KIND_BOOL, 0},
    {"Cast",           cast,       CASTABLE,       0},
    {"CastLike",       cast_like,  CASTABLE,       0},
    {"BitCast",        bit_cast,   FRIT_EVERY,     0},
    {0},
};
/* clang-format on */
