/* Derivatives through the public API. */
#include "frit/host.h"
#include "graph/graph.h"
#include "support/api.h"

#define DOUBLES(...) ((double[]){__VA_ARGS__})

static const char *const devices[] = {"reference", "cpu"};

static frit_value op(frit_graph *g, const char *name, frit_value x) {
    return frit_apply(g, name, 1, &x, NULL);
}

static frit_value constant(frit_graph *g, int rank, const int64_t *shape, const double *elements) {
    return op(g, "clone", frit_literal(g, FRIT_F64, rank, shape, elements));
}

/* The graph has no inputs, and its outputs hold these numbers, one after another. */
static void assert_gives(frit_graph *g, const char *device, const double *wanted) {
    frit_program *program = must_compile(g, device);
    frit_context *context = frit_context_new(program);
    assert_done(context, frit_run(context));
    for (int i = 0; i < frit_graph_output_count(g); i++) {
        frit_value output = frit_graph_output(g, i);
        int64_t count = 1;
        for (int axis = 0; axis < frit_value_rank(output); axis++)
            count *= frit_value_extent(output, axis, NULL);
        const double *got = frit_output_data(context, i);
        for (int at = 0; at < count; at++)
            if (got[at] != *wanted++) fail_msg("output %d has %g at %d", i, got[at], at);
    }
    frit_context_free(context);
    frit_program_free(program);
}

static void assert_refused(frit_graph *g, const char *message) {
    assert_int_equal(frit_graph_status(g), FRIT_ERROR_ARGUMENT);
    assert_mentions(frit_graph_error(g), message);
    frit_graph_free(g);
}

static void many_outputs_and_inputs(void **state) {
    (void)state;
    frit_graph *g = frit_graph_new();
    frit_value x[] = {constant(g, 0, NULL, DOUBLES(2)), constant(g, 0, NULL, DOUBLES(3))};
    frit_value y[] = {frit_mul(g, x[0], x[1]), frit_sub(g, x[0], x[1]), x[0]};
    frit_value seeds[] = {frit_scalar(g, FRIT_F64, 1), frit_scalar(g, FRIT_F64, 10),
                          frit_scalar(g, FRIT_F64, 100)};
    frit_value found[5];
    assert_int_equal(frit_vjp(g, 3, y, seeds, 2, x, found), FRIT_OK);
    assert_int_equal(frit_jvp(g, 3, y, 2, x, seeds, found + 2), FRIT_OK);
    assert_int_equal(frit_vjp(g, 0, NULL, NULL, 0, NULL, NULL), FRIT_OK);
    for (int i = 0; i < 5; i++) frit_output(g, (char[]){(char)('a' + i), 0}, found[i]);
    assert_gives(g, "reference", DOUBLES(113, -8, 23, -9, 1));
    frit_graph_free(g);
}

enum { LAYERS = 6 };

/* A residual network, whose cotangents are sums. */
static frit_value network(frit_graph *g, frit_value *weights) {
    frit_value h = frit_input(g, "x", "f32[n,4]");
    for (int i = 0; i < LAYERS; i++) {
        weights[i] = frit_weight(g, (char[]){(char)('a' + i), 0}, "f32[4,4]");
        frit_value mixed = frit_matmul(g, op(g, "layer_norm", h), weights[i]);
        h = frit_add(g, frit_add(g, h, frit_gelu(g, mixed)), frit_softmax(g, h));
        h = frit_mul(g, h, frit_apply(g, "max", 1, &weights[0], NULL));
    }
    return frit_mean(g, h);
}

static void one_at_a_time_builds_no_more_than_all_at_once(void **state) {
    (void)state;
    frit_graph *g = frit_graph_new(), *other = frit_graph_new();
    frit_value weights[LAYERS], single[LAYERS], together[LAYERS];
    frit_grad_many(other, network(other, weights), LAYERS, weights, together);
    frit_value loss = network(g, weights);
    for (int i = LAYERS - 1; i >= 0; i--) single[i] = frit_grad(g, loss, weights[i]);
    assert_int_equal(g->node_count, other->node_count);

    frit_grad(g, frit_sum(g, weights[0]), weights[0]); /* so that nothing is remembered */
    assert_int_equal(frit_grad_many(g, loss, LAYERS, weights, together), FRIT_OK);
    assert_memory_equal(single, together, sizeof single);
    frit_graph_free(g);
    frit_graph_free(other);
}

static void depth_needs_no_stack(void **state) {
    (void)state;
    frit_graph *g = frit_graph_new();
    frit_value x = constant(g, 0, NULL, DOUBLES(2)), y = x;
    for (int i = 0; i < 30000; i++) y = frit_add(g, y, x);
    frit_value tangent;
    frit_jvp(g, 1, &y, 1, &x, &x, &tangent);
    frit_output(g, "gradient", frit_grad(g, y, x));
    frit_output(g, "tangent", tangent);
    assert_gives(g, "reference", DOUBLES(30001, 60002));
    frit_graph_free(g);
}

static void bad_arguments_stick(void **state) {
    (void)state;
    frit_graph *other = frit_graph_new();
    frit_value foreign = frit_input(other, "x", "f32[]");
    assert_null(frit_grad(NULL, foreign, foreign));
    static const char *const messages[] = {
        "grad: a value is NULL", "grad: a value belongs to another graph",
        "vjp: there is no list of 1 operands", "jvp: there is no room for the results",
        "grad: there is no list of -1 operands"};
    for (int i = 0; i < FRIT_COUNT(messages); i++) {
        frit_graph *g = frit_graph_new();
        frit_value x = frit_input(g, "x", "f32[]"), result = x;
        if (i == 0) frit_grad(g, NULL, x);
        if (i == 1) frit_grad(g, x, foreign);
        if (i == 2) frit_vjp(g, 1, &x, NULL, 1, &x, &result);
        if (i == 3) frit_jvp(g, 1, &x, 1, &x, &x, NULL);
        if (i == 4) frit_grad_many(g, x, -1, &x, &result);
        assert_int_not_equal(frit_grad_many(g, x, 1, &x, &result), FRIT_OK);
        assert_null(result);
        assert_refused(g, messages[i]);
    }
    frit_graph_free(other);
}

/* ---- Custom rules ---- */

static void a_rule_is_part_of_the_program(void **state) {
    (void)state;
    frit_graph *g = frit_graph_new();
    frit_value x = frit_input(g, "x", "f32[]"), y = op(g, "round_even", x);
    frit_output(g, "y", y);
    frit_graph *plain = frit_graph_copy(g);
    assert_ptr_equal(frit_grad(g, y, x), frit_scalar(g, FRIT_F32, 0));
    frit_apply_many(g, "put_grad", 2, (frit_value[]){x, op(g, "get_grad", y)}, NULL, 0, NULL);
    assert_ptr_equal(frit_grad(g, y, x), frit_scalar(g, FRIT_F32, 1));

    frit_graph *copy = frit_graph_copy(g);
    assert_true(frit_graph_equal(g, copy) && !frit_graph_equal(g, plain));
    assert_ptr_equal(frit_grad(copy, frit_graph_output(copy, 0), frit_graph_input(copy, 0)),
                     frit_scalar(copy, FRIT_F32, 1));
    frit_graph_free(g);
    frit_graph_free(plain);
    frit_graph_free(copy);
}

static void placeholders_stay_apart(void **state) {
    (void)state;
    frit_graph *g = graph_for("%x = input f32[n]\n%i = input i8[2]\n"
                              "%a, %b = exogenous_like %x, %i\n%c, %d = exogenous_like %x, %i\n"
                              "%y = sub %a, %c\noutput %y\noutput %d\n");
    char text[500];
    frit_graph_text(g, text, sizeof text);
    assert_mentions(text, "%4, %5 = exogenous_like %0, %1  # f32[n], i8[2]\n%6 = sub %2, %4");
    assert_null(frit_compile(g, NULL));
    assert_mentions(frit_graph_error(g), "exogenous_like: a run needs its result");
    frit_graph_free(g);
}

/* ---- External ops ---- */

static void like_last_operand(frit_invocation *call, int count, const frit_value *operands,
                              void *data) {
    (void)data;
    char type[50];
    frit_value_type_text(operands[count - 1], type, sizeof type);
    frit_invocation_add_result(call, type);
}

/* Of a 2 by 2 system with one right side, by Cramer's rule. It counts its calls. */
static void solve(frit_invocation *call, void *data) {
    const double *a = frit_invocation_data(call, 0), *b = frit_invocation_data(call, 1);
    double *x = frit_invocation_data(call, 2), determinant = a[0] * a[3] - a[1] * a[2];
    x[0] = (b[0] * a[3] - a[1] * b[1]) / determinant;
    x[1] = (a[0] * b[1] - b[0] * a[2]) / determinant;
    ++*(int *)data;
}

static frit_value solve_back(frit_graph *g, int operand, int operand_count, const frit_value *in,
                             int result_count, const frit_value *out, const frit_value *cotangents,
                             void *data) {
    assert_true(operand_count == 2 && result_count == 1 && data);
    frit_value system[] = {op(g, "transpose", in[0]), cotangents[0]};
    frit_value for_b = frit_apply(g, "solve", 2, system, NULL);
    return operand ? for_b : frit_neg(g, frit_matmul(g, for_b, op(g, "transpose", out[0])));
}

/* The inverse of a is [[1, -2], [-1, 3]], and x is [-3, 5]. */
static frit_value add_system(frit_graph *g, frit_gradient_rule *rule, int *calls, frit_value *in) {
    frit_graph_add_external(g, "solve", like_last_operand, solve, calls);
    if (rule) frit_graph_add_gradient_rule(g, "solve", rule);
    in[0] = constant(g, SHAPE(2, 2), DOUBLES(3, 2, 1, 1));
    in[1] = constant(g, SHAPE(2, 1), DOUBLES(1, 2));
    frit_graph_set_origin(g, "model.c:7");
    return frit_apply(g, "solve", 2, in, NULL);
}

static void one_rule_serves_both_modes_and_any_order(void **state) {
    (void)state;
    for (int i = 0; i < FRIT_COUNT(devices); i++) {
        frit_graph *g = frit_graph_new();
        int calls = 0;
        frit_value in[2], gradients[2], x = add_system(g, solve_back, &calls, in);
        frit_grad_many(g, frit_sum(g, x), 2, in, gradients);
        frit_output(g, "by_a", gradients[0]);
        frit_output(g, "by_b", gradients[1]);
        assert_gives(g, devices[i], DOUBLES(0, 0, 3, -5, 0, 1));
        assert_int_equal(calls, 2);

        /* Along a + s I, the derivatives of x are -inverse x and 2 inverse^2 x. */
        frit_value identity = constant(g, SHAPE(2, 2), DOUBLES(1, 0, 0, 1)), first, second;
        frit_jvp(g, 1, &x, 1, in, &identity, &first);
        frit_jvp(g, 1, &first, 1, in, &identity, &second);
        frit_output(g, "first", first);
        frit_output(g, "second", second);
        assert_gives(g, devices[i], DOUBLES(0, 0, 3, -5, 0, 1, 13, -18, -98, 134));
        frit_graph_free(g);
    }
}

/* `data` says how it goes wrong. */
static frit_value faulty_rule(frit_graph *g, int operand, int operand_count, const frit_value *in,
                              int result_count, const frit_value *out, const frit_value *cotangents,
                              void *data) {
    (void)operand_count, (void)result_count;
    if (*(int *)data == 1) return cotangents[0];
    if (*(int *)data == 3) return FRIT_APPLY(g, "vjp", NULL, out[0], cotangents[0], in[operand]);
    return *(int *)data == 2 ? op(g, "conjure", cotangents[0]) : NULL;
}

static void bad_rules_are_named(void **state) {
    (void)state;
    static const char *const messages[] = {
        "model.c:7: solve: its gradient rule gave no value of this graph for operand 0",
        "model.c:7: solve: the gradient of operand 0 must have the shape [2,2], unlike f64[2,1]",
        "in the gradient rule of solve: model.c:7: there is no op named \"conjure\"",
        "in the gradient rule of solve: model.c:7: gradient rules nest more than 16 deep",
        "cannot differentiate solve at model.c:7: it has no rule"};
    for (int fault = 0; fault < FRIT_COUNT(messages); fault++) {
        frit_graph *g = frit_graph_new();
        frit_value in[2], x = add_system(g, fault < 4 ? faulty_rule : NULL, &fault, in);
        frit_graph_set_origin(g, "train.c:9");
        assert_null(frit_grad(g, frit_sum(g, x), in[0]));
        assert_refused(g, messages[fault]);
    }
    frit_graph *g = frit_graph_new();
    frit_graph_add_gradient_rule(g, "solve", solve_back);
    assert_refused(g, "the external op solve is not registered");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_outputs_and_inputs),
        cmocka_unit_test(one_at_a_time_builds_no_more_than_all_at_once),
        cmocka_unit_test(depth_needs_no_stack),
        cmocka_unit_test(bad_arguments_stick),
        cmocka_unit_test(a_rule_is_part_of_the_program),
        cmocka_unit_test(placeholders_stay_apart),
        cmocka_unit_test(one_rule_serves_both_modes_and_any_order),
        cmocka_unit_test(bad_rules_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
