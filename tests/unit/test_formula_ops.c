/* Formulas as pointwise ops: their values on both devices, their text, and their fusion. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "frit/scalar.h"
#include "support/api.h"

#define S(name, ...) frit_scalar_##name(__VA_ARGS__)
#define VALUES(...) ((const double[]){__VA_ARGS__})

enum { MAX_VARIABLES = 16, MAX_CASES = 128, MAX_VALUES = 32 };

/* A test's formulas go into one program. Each variable has `rows` values, times its lanes. */
static struct {
    frit_builder *builder;
    frit_graph *graph;
    int64_t rows;
    int variable_count, case_count;
    frit_formula variables[MAX_VARIABLES];
    frit_value inputs[MAX_VARIABLES];
    frit_number data[MAX_VARIABLES][MAX_VALUES];
    struct {
        frit_formula formula;
        double values[MAX_VALUES], ulps;
    } cases[MAX_CASES];
} batch;

static int set_up(void **state) {
    (void)state;
    memset(&batch, 0, sizeof batch);
    batch.builder = frit_builder_new(NULL);
    batch.graph = frit_graph_new();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    frit_builder_free(batch.builder);
    frit_graph_free(batch.graph);
    return 0;
}

static frit_formula integer(int64_t value) {
    return S(integer, batch.builder, value);
}

static frit_formula variable(const char *name, const char *type, const double *values) {
    int at = batch.variable_count++;
    frit_formula x = batch.variables[at] = S(variable, batch.builder, name, type);
    frit_dtype dtype = frit_formula_dtype(x);
    int lanes = frit_formula_lanes(x);
    char tensor[32];
    (void)snprintf(tensor, sizeof tensor, lanes > 1 ? "%s[n,%d]" : "%s[n]", frit_dtype_name(dtype),
                   lanes);
    batch.inputs[at] = frit_input(batch.graph, name, tensor);
    for (int k = 0; k < batch.rows * lanes; k++)
        frit_number_store(dtype, batch.data[at], k,
                          frit_number_convert(FRIT_F64, dtype, (frit_number){.real = values[k]}));
    return x;
}

static frit_value applied(frit_formula formula) {
    return frit_apply_formula(batch.graph, formula, batch.variable_count, batch.variables,
                              batch.inputs);
}

/* `y` has the type of `formula`. */
static void expect_output(frit_value y, frit_formula formula, const double *values, double ulps) {
    int at = batch.case_count++;
    char name[16];
    (void)snprintf(name, sizeof name, "y%d", at);
    frit_output(batch.graph, name, y);
    assert_string_equal(frit_graph_error(batch.graph), "");
    batch.cases[at].formula = formula;
    batch.cases[at].ulps = ulps;
    memcpy(batch.cases[at].values, values,
           (size_t)(batch.rows * frit_formula_lanes(formula)) * sizeof *values);
}

static void expect_near(frit_formula formula, const double *values, double ulps) {
    expect_output(applied(formula), formula, values, ulps);
}

#define EXPECT(formula, ...) expect_near(formula, VALUES(__VA_ARGS__), 0)

static bool agrees(frit_dtype dtype, double got, double expected, double ulps) {
    if (dtype == FRIT_F32) expected = (float)expected;
    if (isnan(expected)) return isnan(got);
    if (ulps == 0 || !isfinite(expected) || expected == 0)
        return got == expected && !signbit(got) == !signbit(expected);
    return fabs(got - expected) <=
           ulps * fabs(expected) * (dtype == FRIT_F32 ? FLT_EPSILON : DBL_EPSILON);
}

static void check_case(const char *device, int at, const void *data) {
    frit_formula formula = batch.cases[at].formula;
    frit_dtype dtype = frit_formula_dtype(formula);
    for (int k = 0; k < batch.rows * frit_formula_lanes(formula); k++) {
        double got = frit_number_convert(dtype, FRIT_F64, frit_number_load(dtype, data, k)).real;
        if (agrees(dtype, got, batch.cases[at].values[k], batch.cases[at].ulps)) continue;
        char text[256];
        frit_formula_text(formula, text, sizeof text);
        fail_msg("on %s, element %d of %s is %.17g, not %.17g", device, k, text, got,
                 batch.cases[at].values[k]);
    }
}

static void run_on(frit_graph *graph, const char *device) {
    frit_program *program = must_compile(graph, device);
    frit_context *context = frit_context_new(program);
    for (int at = 0; at < batch.variable_count; at++) {
        frit_formula x = batch.variables[at];
        int64_t shape[] = {batch.rows, frit_formula_lanes(x)};
        assert_done(context, frit_set_input_at(context, at, frit_formula_dtype(x),
                                               shape[1] > 1 ? 2 : 1, shape, NULL, batch.data[at]));
    }
    assert_done(context, frit_run(context));
    for (int at = 0; at < batch.case_count; at++) {
        assert_int_equal(frit_value_dtype(frit_graph_output(graph, at)),
                         frit_formula_dtype(batch.cases[at].formula));
        check_case(device, at, frit_output_data(context, at));
    }
    frit_context_free(context);
    frit_program_free(program);
}

/* Runs the program compiled, and then as it is read back from its text. */
static void run(void) {
    run_on(batch.graph, "cpu");
    const char *text = frit_show(batch.graph, NULL, "graph");
    frit_graph *read = frit_graph_parse(text, "printed");
    run_on(read, "reference");
    assert_string_equal(frit_show(read, NULL, "graph"), text);
    assert_int_equal(frit_graph_equal(read, batch.graph), 1);
    assert_int_equal(frit_graph_hash(read), frit_graph_hash(batch.graph));
    frit_graph_free(read);
}

/* ---- Values ---- */

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

static double logistic(double x) {
    return (double)(1 / (1 + expl(-x)));
}

static double scaled(double x, double y) {
    return ldexp(x, (int)y);
}

#define SAME(name, ulps)                                                                           \
    { frit_scalar_##name, name, ulps }

static void expect_functions(const char *type) {
    static const double xs[] = {0, -0.0, 0.375, -0.75, 1, -1, 2.5, -3.5, 20, INFINITY, NAN};
    static const double ys[] = {2, -2, -1, 3, 0.5, -0.0, -2, 2, 0, 1, 1};
    static const struct {
        frit_formula (*build)(frit_formula x);
        double (*expected)(double x);
        double ulps;
    } unary[] = {
        SAME(floor, 0),
        SAME(ceil, 0),
        SAME(trunc, 0),
        SAME(nearbyint, 0),
        SAME(sqrt, 0),
        SAME(exp, 4),
        SAME(exp2, 4),
        SAME(exp10, 4),
        SAME(log, 4),
        SAME(log2, 4),
        SAME(log10, 4),
        SAME(log1p, 4),
        SAME(erf, 4),
        SAME(sin, 4),
        SAME(cos, 4),
        SAME(tan, 4),
        SAME(asin, 4),
        SAME(acos, 4),
        SAME(atan, 4),
        SAME(sinh, 4),
        SAME(cosh, 4),
        SAME(tanh, 4),
        SAME(asinh, 4),
        SAME(acosh, 4),
        SAME(atanh, 4),
        {frit_scalar_abs, fabs, 0},
        {frit_scalar_round, nearbyint, 0},
        {frit_scalar_rsqrt, reciprocal_root, 4},
        {frit_scalar_sigmoid, logistic, 4},
    };
    static const struct {
        frit_formula (*build)(frit_formula x, frit_formula y);
        double (*expected)(double x, double y);
        double ulps;
    } binary[] = {SAME(pow, 4),  SAME(atan2, 4),    SAME(hypot, 4),
                  SAME(fmod, 0), SAME(copysign, 0), {frit_scalar_ldexp, scaled, 0}};
    batch.rows = sizeof xs / sizeof *xs;
    frit_formula x = variable("x", type, xs), y = variable("y", type, ys);
    double values[MAX_VALUES];
    for (size_t f = 0; f < sizeof unary / sizeof *unary; f++) {
        for (int k = 0; k < batch.rows; k++) values[k] = unary[f].expected(xs[k]);
        expect_near(unary[f].build(x), values, unary[f].ulps);
    }
    for (size_t f = 0; f < sizeof binary / sizeof *binary; f++) {
        for (int k = 0; k < batch.rows; k++) values[k] = binary[f].expected(xs[k], ys[k]);
        expect_near(binary[f].build(x, y), values, binary[f].ulps);
    }
    bool single = frit_formula_dtype(x) == FRIT_F32;
    for (int k = 0; k < batch.rows; k++)
        values[k] = single ? nextafterf((float)xs[k], (float)ys[k]) : nextafter(xs[k], ys[k]);
    expect_near(S(nextafter, x, y), values, 0);
    run();
}

static void test_functions_of_f32(void **state) {
    (void)state;
    expect_functions("f32");
}

static void test_functions_of_f64(void **state) {
    (void)state;
    expect_functions("f64");
}

static void test_floats(void **state) {
    (void)state;
    batch.rows = 5;
    frit_formula x = variable("x", "f32", VALUES(0, -2.5, 3e9, INFINITY, NAN));
    frit_formula y = variable("y", "f32", VALUES(2, -2.5, NAN, 0, 1));
    frit_formula w = variable("w", "f64", VALUES(1 + 0x1p-30, 2, -3, 0, 0.5));
    EXPECT(S(neg, x), 0, 2.5, -3e9, -INFINITY, NAN);
    EXPECT(S(add, x, y), 2, -5, NAN, INFINITY, NAN);
    EXPECT(S(sub, x, y), -2, 0, NAN, INFINITY, NAN);
    EXPECT(S(mul, x, y), 0, 6.25, NAN, NAN, NAN);
    EXPECT(S(div, x, y), 0, 1, NAN, INFINITY, NAN);
    EXPECT(S(mul, x, integer(0)), 0, 0, 0, 0, 0);
    EXPECT(S(min, x, y), 0, -2.5, NAN, 0, 1);
    EXPECT(S(max, x, y), 2, -2.5, NAN, INFINITY, 1);
    EXPECT(S(eq, x, y), 0, 1, 0, 0, 0);
    EXPECT(S(ne, x, y), 1, 0, 1, 1, 1);
    EXPECT(S(lt, x, y), 1, 0, 0, 0, 0);
    EXPECT(S(le, x, y), 1, 1, 0, 0, 0);
    EXPECT(S(gt, x, y), 0, 0, 0, 1, 0);
    EXPECT(S(ge, x, y), 0, 1, 0, 1, 0);
    EXPECT(S(isnan, x), 0, 0, 0, 0, 1);
    EXPECT(S(isinf, x), 0, 0, 0, 1, 0);
    EXPECT(S(isfinite, x), 1, 1, 1, 0, 0);
    EXPECT(S(cast, x, "i32"), 0, -2, INT32_MAX, INT32_MAX, 0);
    EXPECT(S(cast, x, "u8"), 0, 0, 255, 255, 0);
    EXPECT(S(cast, x, "bool"), 0, 1, 1, 1, 1);
    EXPECT(S(fma, w, w, integer(-1)), 0x1p-29 + 0x1p-60, 3, 8, -1, -0.75);
    EXPECT(S(copysign, y, w), 2, 2.5, NAN, 0, 1);
    EXPECT(S(ldexp, y, integer(3)), 16, -20, NAN, 0, 8);
    run();
}

static void test_integers(void **state) {
    (void)state;
    batch.rows = 6;
    frit_formula a = variable("a", "i32", VALUES(7, -7, 7, INT32_MIN, 5, 0));
    frit_formula b = variable("b", "i32", VALUES(2, 2, -2, -1, 0, 40));
    frit_formula u = variable("u", "u8", VALUES(0, 1, 128, 255, 9, 16));
    frit_formula p = S(lt, a, b), q = S(gt, u, integer(8));
    EXPECT(S(div, a, b), 3, -3, -3, INT32_MIN, 0, 0);
    EXPECT(S(truncmod, a, b), 1, -1, 1, 0, 5, 0);
    EXPECT(S(floordiv, a, b), 3, -4, -4, INT32_MIN, 0, 0);
    EXPECT(S(floormod, a, b), 1, 1, -1, 0, 5, 0);
    EXPECT(S(ceildiv, u, integer(8)), 0, 1, 16, 0, 2, 2);
    EXPECT(S(if_then_else, S(ne, b, integer(0)), S(truncdiv, a, b), integer(-1)), 3, -3, -3,
           INT32_MIN, -1, 0);
    EXPECT(S(abs, a), 7, 7, 7, INT32_MIN, 5, 0);
    EXPECT(S(neg, u), 0, 255, 128, 1, 247, 240);
    EXPECT(S(max, a, u), 7, 1, 128, 255, 9, 16);
    EXPECT(S(fma, a, b, u), 14, -13, 114, INT32_MIN + 255, 9, 16);
    EXPECT(S(sqrt, u), 0, 1, 11, 15, 3, 4);
    EXPECT(S(shift_left, a, b), 28, -28, 0, 0, 5, 0);
    EXPECT(S(shift_right, a, b), 1, -2, 0, -1, 5, 0);
    EXPECT(S(shift_right, u, integer(7)), 0, 0, 1, 1, 0, 0);
    EXPECT(S(bitwise_and, a, b), 2, 0, 6, INT32_MIN, 0, 0);
    EXPECT(S(bitwise_or, a, b), 7, -5, -1, -1, 5, 40);
    EXPECT(S(bitwise_xor, a, b), 5, -5, -7, INT32_MAX, 5, 40);
    EXPECT(S(bitwise_not, u), 255, 254, 127, 0, 246, 239);
    EXPECT(S(popcount, a), 3, 30, 3, 1, 2, 0);
    EXPECT(S(clz, u), 8, 7, 0, 0, 4, 3);
    EXPECT(S(logical_and, p, q), 0, 0, 0, 1, 0, 1);
    EXPECT(S(logical_or, S(likely, p), q), 0, 1, 1, 1, 1, 1);
    EXPECT(S(logical_not, p), 1, 0, 1, 0, 1, 0);
    EXPECT(S(add, p, q), 0, 1, 1, 0, 1, 0);
    EXPECT(S(min, p, q), 0, 0, 0, 1, 0, 1);
    EXPECT(S(assume, p), 1, 1, 1, 1, 1, 1);
    EXPECT(S(cast, integer(300), "u8"), 44, 44, 44, 44, 44, 44);
    run();
}

/* Each step rounds to the narrow type: past 2048, 256 and 16, these three hold only even numbers.
 */
static void test_narrow_floats(void **state) {
    (void)state;
    batch.rows = 3;
    frit_formula h = variable("h", "f16", VALUES(2048, 1.5, -INFINITY));
    frit_formula b = variable("b", "bf16", VALUES(256, 4, 0x1p-130));
    frit_formula e = variable("e", "f8e4m3", VALUES(16, -1.5, 0));
    frit_formula one = integer(1);
    EXPECT(S(add, S(add, h, one), one), 2048, 3.5, -INFINITY);
    EXPECT(S(add, S(add, b, one), one), 256, 6, 2);
    EXPECT(S(add, S(add, e, one), one), 16, 0.5, 2);
    frit_formula t = variable("t", "bf16", VALUES(0x1p-100, -0x1p-100, 0));
    EXPECT(S(fma, S(make_const, integer(7), "bf16"), integer(37), t), 260, 258, 260);
    EXPECT(S(fma, h, h, one), INFINITY, 3.25, INFINITY);
    EXPECT(S(sqrt, b), 16, 2, 0x1p-65);
    EXPECT(S(ldexp, b, integer(257)), INFINITY, INFINITY, 0x1p127);
    EXPECT(S(nextafter, h, integer(0)), 2047, 1.5 - 0x1p-10, -65504);
    EXPECT(S(max, h, e), 2048, 1.5, 0);
    EXPECT(S(isinf, h), 0, 0, 1);
    EXPECT(S(abs, e), 16, 1.5, 0);
    EXPECT(S(cast, S(mul, S(cast, e, "f4e2m1"), integer(2)), "f32"), 6, -3, 0);
    run();
}

static void test_lanes_are_a_last_axis(void **state) {
    (void)state;
    batch.rows = 2;
    frit_formula i = variable("i", "i32", VALUES(10, -1));
    frit_formula v = variable("v", "f32x3", VALUES(1, 2, 3, 4, 5, 6));
    EXPECT(S(broadcast, i, 3, 0), 10, 10, 10, -1, -1, -1);
    EXPECT(S(ramp, i, integer(-2), 4, 0), 10, 8, 6, 4, -1, -3, -5, -7);
    EXPECT(S(mul, v, i), 10, 20, 30, -4, -5, -6);
    EXPECT(S(ramp, S(float, batch.builder, 0.5F), i, 2, 0), 0.5, 10.5, 0.5, -0.5);
    EXPECT(S(if_then_else, S(lt, i, integer(0)), v, integer(0)), 0, 0, 0, 4, 5, 6);
    EXPECT(S(lt, S(ramp, integer(4), integer(1), 3, 0), S(add, v, v)), 0, 0, 0, 1, 1, 1);
    run();
    assert_int_equal(frit_value_rank(frit_graph_output(batch.graph, 1)), 2);
    assert_int_equal(frit_value_extent(frit_graph_output(batch.graph, 1), 1, NULL), 4);
}

static void test_a_deep_formula(void **state) {
    (void)state;
    batch.rows = 2;
    frit_formula x = variable("x", "i32", VALUES(1, -3)), sum = x;
    for (int k = 1; k < 2000; k++) sum = S(add, sum, x);
    EXPECT(sum, 2000, -6000);
    run();
}

/* ---- Among other ops ---- */

static void test_it_broadcasts_and_fuses(void **state) {
    (void)state;
    frit_graph *graph = batch.graph;
    frit_formula x = S(variable, batch.builder, "x", "f32");
    frit_formula slope = S(variable, batch.builder, "slope", "f32");
    frit_formula elu =
        S(if_then_else, S(gt, x, integer(0)), x, S(mul, slope, S(sub, S(exp, x), integer(1))));
    frit_value operands[] = {frit_tanh(graph, frit_input(graph, "x", "f32[n,64]")),
                             frit_input(graph, "slope", "f32[64]")};
    frit_value y = frit_apply_formula(graph, elu, 2, (frit_formula[]){x, slope}, operands);
    assert_ptr_equal(frit_apply_formula(graph, elu, 2, (frit_formula[]){x, slope}, operands), y);
    frit_builder_free(batch.builder);
    batch.builder = NULL;
    frit_output(graph, "y", frit_add(graph, y, operands[1]));

    char type[32];
    frit_value_type_text(y, type, sizeof type);
    assert_string_equal(type, "f32[n,64]");
    frit_options *options = frit_options_new();
    frit_options_set_target(options, "avx2");
    const char *source = frit_show(graph, options, "source");
    frit_options_free(options);
    assert_mentions(source, "frit_kernel_0(");
    assert_null(strstr(source, "frit_kernel_1("));
    assert_mentions(source, "f32x8");
    assert_null(strstr(source, "__builtin_exp"));
}

static void test_an_unused_operand_must_still_broadcast(void **state) {
    (void)state;
    batch.rows = 3;
    frit_formula x = variable("x", "f32", VALUES(1, 2, 3));
    batch.variables[1] = S(variable, batch.builder, "unused", "f32");
    batch.inputs[1] = frit_input(batch.graph, "unused", "f32[m]");
    frit_output(batch.graph, "y",
                frit_apply_formula(batch.graph, x, 2, batch.variables, batch.inputs));
    frit_program *program = must_compile(batch.graph, "reference");
    frit_context *context = frit_context_new(program);
    frit_set_input(context, "x", FRIT_F32, SHAPE(3), NULL, batch.data[0]);
    frit_set_input(context, "unused", FRIT_F32, SHAPE(1), NULL, batch.data[0]);
    assert_done(context, frit_run(context));
    assert_floats(frit_output_data(context, 0), 1, 2, 3);
    frit_set_input(context, "unused", FRIT_F32, SHAPE(2), NULL, batch.data[0]);
    assert_int_equal(frit_run(context), FRIT_ERROR_ARGUMENT);
    frit_context_free(context);
    frit_program_free(program);
}

static void assert_refused(frit_formula formula, frit_formula first, frit_formula second,
                           const char *type, const char *message) {
    frit_graph *graph = frit_graph_new();
    frit_value operands[] = {frit_input(graph, "a", "f32[3]"), frit_input(graph, "b", type)};
    assert_null(frit_apply_formula(graph, formula, second ? 2 : 1, (frit_formula[]){first, second},
                                   operands));
    assert_string_equal(frit_graph_error(graph), message);
    frit_graph_free(graph);
}

static void test_misuse_is_refused(void **state) {
    (void)state;
    frit_builder *builder = batch.builder;
    frit_formula x = S(variable, builder, "x", "f32"), y = S(variable, builder, "y", "f32");
    frit_formula v = S(variable, builder, "v", "f32x4"), sum = S(add, x, y);
    assert_refused(sum, x, NULL, "f32[3]", "formula: the variable y has no operand");
    assert_refused(sum, x, x, "f32[3]", "formula: the variable x is listed twice");
    assert_refused(sum, x, sum, "f32[3]", "formula: variable 1 is some other formula");
    assert_refused(sum, x, y, "f64[3]",
                   "formula: the variable y is f32, but its operand is f64[3]");
    assert_refused(v, x, v, "f32[3]",
                   "formula: the variable v is f32x4, but its operand is f32[3]");
    assert_refused(x, x, y, "f32[4]", "formula: shapes [3] and [4] do not broadcast");
    assert_refused(S(pos_inf, builder), x, y, "f32[3]",
                   "formula: a symbolic infinity has no value");
    frit_builder_set_location(builder, "elu.c", 8, 3, 8, 20);
    assert_refused(S(exp, S(div, x, integer(0))), x, y, "f32[3]",
                   "formula: elu.c:8:3: div: the divisor is the constant 0");
}

/* ---- Derivatives ---- */

/* Of the sum of the formula's values, by a variable. Adding 0 hides the sign of a zero. */
static void expect_gradient(frit_formula formula, int by, int order, const double *values) {
    frit_value y = applied(formula), x = batch.inputs[by];
    while (order-- > 0) y = frit_grad(batch.graph, frit_sum(batch.graph, y), x);
    y = frit_add(batch.graph, y, frit_sub(batch.graph, x, x));
    expect_output(y, batch.variables[by], values, 0);
}

static void test_a_branch_that_is_not_taken_has_no_slope(void **state) {
    (void)state;
    batch.rows = 4;
    frit_formula x = variable("x", "f64", VALUES(-1, 0, 4, 0.25));
    frit_formula y = variable("y", "f32", VALUES(3, 0, 0, 2));
    frit_formula v = variable("v", "f64x2", VALUES(1, -1, 4, 0, 16, -4, 1, 1));
    frit_formula zero = integer(0);
    frit_formula root = S(if_then_else, S(gt, x, zero), S(sqrt, x), S(mul, x, x));
    expect_gradient(root, 0, 1, VALUES(-2, 0, 0.25, 1));
    expect_gradient(root, 0, 2, VALUES(2, 2, -0.03125, -2));
    expect_gradient(root, 1, 1, VALUES(0, 0, 0, 0));
    expect_gradient(S(add, S(sqrt, S(max, x, zero)), x), 0, 1, VALUES(1, 1, 1.25, 2));

    frit_formula ratio = S(if_then_else, S(eq, y, zero), x, S(div, x, y));
    expect_gradient(ratio, 0, 1, VALUES(1.0 / 3, 1, 1, 0.5));
    expect_gradient(ratio, 1, 1, VALUES(1.0 / 9, 0, 0, -0.0625));

    frit_formula roots = S(mul, S(if_then_else, S(gt, x, zero), S(sqrt, S(abs, v)), v), x);
    expect_gradient(roots, 0, 1, VALUES(0, 4, 6, 2));
    expect_gradient(roots, 2, 1, VALUES(-1, -1, 0, 0, 0.5, -1, 0.125, 0.125));
    run();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_functions_of_f32),
        TEST(test_functions_of_f64),
        TEST(test_floats),
        TEST(test_integers),
        TEST(test_narrow_floats),
        TEST(test_lanes_are_a_last_axis),
        TEST(test_a_deep_formula),
        TEST(test_it_broadcasts_and_fuses),
        TEST(test_an_unused_operand_must_still_broadcast),
        TEST(test_misuse_is_refused),
        TEST(test_a_branch_that_is_not_taken_has_no_slope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
