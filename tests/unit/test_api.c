/* Building, loading, describing and showing graphs through the public API. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/api.h"

static const char dense[] = "%x = input f32[batch,3]\n"
                            "%both = concat %x, %x axis=0\n"
                            "%y = relu %both\n"
                            "output %y\n";

static void dtypes_have_names_and_sizes(void **state) {
    (void)state;
    assert_string_equal(frit_version(), FRIT_VERSION);
    assert_string_equal(frit_dtype_name(FRIT_U16), "u16");
    assert_int_equal(frit_dtype_size(FRIT_F64), 8);
    assert_int_equal(frit_dtype_from_name("bool"), FRIT_BOOL);
    assert_int_equal(frit_dtype_from_name("index"), FRIT_NO_DTYPE);
    assert_null(frit_dtype_name(FRIT_NO_DTYPE));
    assert_int_equal(frit_dtype_size((frit_dtype)99), 0);
}

static void the_catalogue_is_whole(void **state) {
    (void)state;
    int products = 0;
    for (int i = 0; i < frit_op_count(); i++) {
        assert_true(*frit_op_family(i) && *frit_op_signature(i) && *frit_op_meaning(i));
        products += !strcmp(frit_op_name(i), "matmul") + !strcmp(frit_op_name(i), "dot");
    }
    assert_int_equal(products, 2);
    assert_null(frit_op_name(frit_op_count()));
    assert_null(frit_op_meaning(-1));
}

static void null_handles_are_safe(void **state) {
    (void)state;
    assert_null(frit_add(NULL, frit_input(NULL, "x", "f32[]"), NULL));
    frit_output(NULL, "y", NULL);
    frit_graph_set_origin(NULL, NULL);
    frit_graph_set_weights(NULL, NULL);
    assert_null(frit_compile(NULL, NULL));
    assert_null(frit_show(NULL, NULL, NULL));
    assert_int_equal(frit_graph_status(NULL), FRIT_ERROR_ARGUMENT);
    assert_int_equal(frit_graph_input_count(frit_program_graph(NULL)), 0);
    assert_int_equal(frit_value_extent(frit_graph_output(NULL, 0), 0, NULL), -1);
    assert_int_equal(frit_value_type_text(NULL, NULL, 0), -1);
    assert_int_equal(frit_program_workspace_size(NULL, NULL, 1), -1);
    assert_int_equal(frit_weights_add(NULL, "w", FRIT_F32, 0, NULL, NULL), FRIT_ERROR_ARGUMENT);
    assert_null(frit_weights_data(frit_graph_weights(NULL), 0));
    assert_int_equal(frit_options_set_device(NULL, "cpu"), FRIT_ERROR_ARGUMENT);
    assert_null(frit_context_new(NULL));
    assert_int_equal(frit_set_input(NULL, "x", FRIT_F32, 0, NULL, NULL, NULL), FRIT_ERROR_ARGUMENT);
    assert_int_equal(frit_run(NULL), FRIT_ERROR_ARGUMENT);
    assert_int_equal(frit_context_check(NULL, -1, NULL), FRIT_ERROR_ARGUMENT);
    assert_null(frit_output_shape(NULL, 0));
    assert_null(frit_output_data(NULL, 0));
    assert_string_equal(frit_context_error(NULL), "the context is NULL");
    frit_context_unbind(NULL);
    frit_context_free(NULL);
    frit_program_free(NULL);
    frit_options_free(NULL);
    frit_weights_free(NULL);
    frit_graph_free(NULL);
}

static void the_first_error_sticks(void **state) {
    (void)state;
    frit_graph *g = frit_graph_new();
    frit_value x = frit_input(g, "x", "f32[2,3]"), y = frit_input(g, "y", "f32[4]");
    frit_graph_set_origin(g, "layer 7");
    frit_output(g, "z", frit_tanh(g, frit_add(g, x, y)));
    assert_null(frit_neg(g, x));
    assert_null(frit_compile(g, NULL));
    assert_int_equal(frit_graph_status(g), FRIT_ERROR_ARGUMENT);
    assert_mentions(frit_graph_error(g), "layer 7: add: shapes [2,3] and [4]");
    frit_graph_free(g);
}

/* Expects the graph to have failed, and replaces it with a new one. */
static void expect_broken(frit_graph **graph, const void *result, const char *message) {
    assert_null(result);
    assert_mentions(frit_graph_error(*graph), message);
    frit_graph_free(*graph);
    *graph = frit_graph_new();
}

static void bad_arguments_are_named(void **state) {
    (void)state;
    static const float many[257];
    frit_graph *g = frit_graph_new(), *other = frit_graph_new();
    frit_value foreign = frit_input(other, "x", "f32[4]");
    expect_broken(&g, frit_neg(g, NULL), "neg: a value is NULL");
    expect_broken(&g, frit_neg(g, foreign), "neg: a value belongs to another graph");
    expect_broken(&g, frit_input(g, NULL, "f32[]"), "the name of an input is NULL");
    expect_broken(&g, frit_input(g, "x", NULL), "the type of an input is NULL");
    expect_broken(&g, frit_input(g, "x", "f33[2]"), "f33");
    expect_broken(&g, frit_weight(g, "w", NULL), "weight \"w\" has no type and no data");
    expect_broken(&g, frit_literal(g, FRIT_F32, SHAPE(257), many), "256");
    expect_broken(&g, frit_literal(g, FRIT_F32, SHAPE(2), NULL), "the data is NULL");
    expect_broken(&g, frit_literal(g, FRIT_F32, SHAPE(-2), many), "negative extent -2");
    expect_broken(&g, frit_scalar(g, FRIT_NO_DTYPE, 0), "0 is not a dtype");
    expect_broken(&g, frit_scalar(g, FRIT_I8, 128), "i8 cannot hold 128");
    expect_broken(&g, frit_scalar(g, FRIT_U8, -1), "u8 cannot hold -1");
    expect_broken(&g, frit_scalar(g, FRIT_I64, 0x1p63), "i64 cannot hold");
    expect_broken(&g, frit_scalar(g, FRIT_I32, 0.5), "i32 cannot hold 0.5");
    expect_broken(&g, frit_scalar(g, FRIT_I32, NAN), "i32 cannot hold");
    expect_broken(&g, frit_scalar(g, FRIT_BOOL, 2), "bool cannot hold 2");
    expect_broken(&g, frit_apply(g, "frobnicate", 0, NULL, NULL), "frobnicate");
    expect_broken(&g, frit_apply(g, "neg", 1, NULL, NULL), "there is no list of 1 operands");
    expect_broken(&g, frit_einsum(g, NULL, 0, NULL), "the equation of an einsum is NULL");
    expect_broken(&g,
                  frit_einsum(g, "i\" path=\"", 1, (frit_value[]){frit_input(g, "x", "f32[4]")}),
                  "out of place at byte 1");
    frit_value x = frit_input(g, "x", "f32[4]");
    expect_broken(&g, frit_apply(g, "sum", 1, &x, "groups=2"), "groups");
    x = frit_input(g, "x", "f32[4]");
    expect_broken(&g, frit_apply(g, "split", 1, &x, "sizes=[1,3]"), "it has 2 results");
    expect_broken(&g, frit_compile(g, NULL), "the graph has no outputs");
    frit_graph_free(other);
    frit_graph_free(g);
}

static void builders_compute_what_they_say(void **state) {
    (void)state;
    frit_graph *g = frit_graph_new();
    frit_value x = frit_literal(g, FRIT_F64, SHAPE(2), (double[]){4, -1}), parts[2];
    frit_value half = frit_scalar(g, FRIT_F64, 0.5);
    assert_int_equal(frit_apply_many(g, "split", 1, &x, "sizes=[1,1]", 2, parts), FRIT_OK);
    const struct {
        frit_value value;
        double first;
    } cases[] = {
        {frit_neg(g, x), -4},
        {frit_abs(g, parts[1]), 1},
        {frit_sqrt(g, x), 2},
        {frit_exp(g, x), exp(4)},
        {frit_log(g, x), log(4)},
        {frit_tanh(g, x), tanh(4)},
        {frit_relu(g, parts[1]), 0},
        {frit_gelu(g, x), 2 * (1 + erf(4 / sqrt(2)))},
        {frit_sum(g, x), 3},
        {frit_mean(g, x), 1.5},
        {frit_softmax(g, x), 1 / (1 + exp(-5))},
        {frit_add(g, x, half), 4.5},
        {frit_sub(g, x, half), 3.5},
        {frit_mul(g, x, half), 2},
        {frit_div(g, x, half), 8},
        {frit_maximum(g, x, half), 4},
        {frit_minimum(g, x, half), 0.5},
        {frit_matmul(g, x, x), 17},
        {frit_where(g, frit_scalar(g, FRIT_BOOL, 0), x, half), 0.5},
        {frit_mul(g, frit_scalar(g, FRIT_I8, -128), half), -64},
        {frit_mul(g, frit_scalar(g, FRIT_U64, 0x1p63), half), 0x1p62},
    };
    int count = sizeof cases / sizeof *cases;
    for (int i = 0; i < count; i++) frit_output(g, (char[]){(char)('a' + i), 0}, cases[i].value);
    frit_program *program = must_compile(g, "reference");
    frit_context *context = frit_context_new(program);
    assert_done(context, frit_run(context));
    for (int i = 0; i < count; i++) {
        double got = *(const double *)frit_output_data(context, i);
        if (!(fabs(got - cases[i].first) <= 1e-15 * fabs(got))) fail_msg("case %d: %.17g", i, got);
    }
    frit_program_free(program);
    frit_graph_free(g);
    frit_context_free(context);
}

static void a_graph_describes_itself(void **state) {
    (void)state;
    frit_graph *g = graph_for(dense);
    frit_value x = frit_graph_input(g, 0), y = frit_graph_output(g, 0);
    assert_string_equal(frit_graph_input_name(g, 0), "x");
    assert_string_equal(frit_graph_output_name(g, 0), "y");
    assert_null(frit_graph_input_name(g, 1));
    assert_int_equal(frit_graph_symbol_count(g), 1);
    assert_string_equal(frit_graph_symbol_name(g, 0), "batch");
    assert_int_equal(frit_value_dtype(x), FRIT_F32);
    assert_int_equal(frit_value_rank(x), 2);
    assert_int_equal(frit_value_extent(y, 0, NULL), -1);
    assert_int_equal(frit_value_extent(y, 0, (int64_t[]){5}), 10);
    assert_int_equal(frit_value_extent(y, 1, NULL), 3);
    assert_int_equal(frit_value_extent(y, 2, NULL), -1);

    char text[8];
    assert_int_equal(frit_value_extent_text(y, 0, text, sizeof text), 7);
    assert_string_equal(text, "2*batch");
    assert_int_equal(frit_value_type_text(y, text, sizeof text), strlen("f32[2*batch,3]"));
    assert_string_equal(text, "f32[2*b");
    frit_graph_free(g);
}

static void files_are_read_by_their_names(void **state) {
    (void)state;
    char path[] = "/tmp/frit-test-XXXXXX.frit";
    int file = mkstemps(path, 5);
    assert_true(dprintf(file, "frit 1\n%s%%z = neg %%nothing\n", dense) > 0);
    close(file);
    frit_graph *g = frit_graph_load(path);
    assert_int_equal(unlink(path), 0);
    assert_mentions(frit_graph_error(g), ".frit:6:10: %nothing is not defined");
    frit_graph_free(g);

    g = frit_graph_load("/no/such/model.onnx");
    assert_int_equal(frit_graph_status(g), FRIT_ERROR_FILE);
    assert_mentions(frit_graph_error(g), "/no/such/model.onnx: No such file");
    frit_graph_free(g);
    g = frit_graph_load(NULL);
    assert_string_equal(frit_graph_error(g), "the path is NULL");
    frit_graph_free(g);
}

/* Expects the options to have failed and to fail a compilation, and replaces them with new ones. */
static void expect_refused(frit_options **options, frit_status status, const char *message) {
    assert_int_equal(status, FRIT_ERROR_ARGUMENT);
    assert_int_equal(frit_options_set_strict(*options, 1), FRIT_ERROR_ARGUMENT);
    frit_graph *g = graph_for(dense);
    assert_null(frit_compile(g, *options));
    assert_mentions(frit_graph_error(g), message);
    assert_string_equal(frit_graph_error(g), frit_options_error(*options));
    frit_graph_free(g);
    frit_options_free(*options);
    *options = frit_options_new();
}

static void bad_options_list_the_good_ones(void **state) {
    (void)state;
    frit_options *o = frit_options_new();
    expect_refused(&o, frit_options_set_device(o, "tpu"),
                   "there is no device \"tpu\"; the choices are \"cpu\", \"cuda\", "
                   "\"opencl\", \"reference\"");
    expect_refused(&o, frit_options_set_target(o, NULL), "\"native\", \"avx512\", \"avx2\"");
    expect_refused(&o, frit_options_disable(o, "all"), "\"simplify\", \"winograd\"");
    expect_refused(&o, frit_options_bind(o, "batch", -1), "from 0 to 2^48, not -1");
    expect_refused(&o, frit_options_set_threads(o, 1025), "from 1 to 1024, not 1025");
    expect_refused(&o, frit_options_set_cache(o, ""), "empty");
    frit_options_free(o);
}

static void a_bound_symbol_becomes_a_constant(void **state) {
    (void)state;
    frit_graph *g = graph_for(dense);
    frit_options *options = frit_options_new();
    frit_options_set_device(options, "reference");
    frit_options_bind(options, "batch", 9);
    frit_options_bind(options, "batch", 4);
    frit_program *program = frit_compile(g, options);
    const frit_graph *bound = frit_program_graph(program);
    assert_int_equal(frit_value_extent(frit_graph_output(bound, 0), 0, NULL), 8);
    assert_int_equal(frit_graph_symbol_count(bound), 0);
    assert_int_equal(frit_graph_symbol_count(g), 1);

    frit_options_bind(options, "length", 4);
    assert_null(frit_compile(g, options));
    assert_string_equal(frit_graph_error(g),
                        "there is no symbol \"length\"; the choices are \"batch\"");
    frit_program_free(must_compile(g, "reference")); /* that failure does not stick */
    assert_string_equal(frit_graph_error(g), "");
    frit_program_free(program);
    frit_options_free(options);
    frit_graph_free(g);
}

static void every_stage_can_be_shown(void **state) {
    (void)state;
    frit_graph *g = graph_for("%x = input f32[n,3]\n%w = weight f32[3]\n"
                              "%y = softmax %x\n%z = mul %y, %w\noutput %z\n");
    assert_mentions(frit_show(g, NULL, "graph"), "softmax");
    assert_null(strstr(frit_show(g, NULL, "decomposed"), "softmax"));
    frit_graph *again = frit_graph_parse(frit_show(g, NULL, "simplified"), NULL);
    assert_string_equal(frit_graph_error(again), "");
    assert_int_equal(frit_graph_output_count(again), 1);
    assert_mentions(frit_show(g, NULL, "plan"), "\n");
    assert_mentions(frit_show(g, NULL, "kernels"), "\n");
    assert_mentions(frit_show(g, NULL, "source"), "frit_entry_run");
    assert_null(frit_show(g, NULL, "assembly"));
    assert_mentions(frit_graph_error(g),
                    "there is no stage \"assembly\"; the choices are \"graph\"");
    frit_graph_free(again);
    frit_graph_free(g);
}

static void a_foreign_target_is_shown_but_not_run(void **state) {
    (void)state;
    frit_graph *g = graph_for(dense);
    frit_options *options = frit_options_new();
#ifdef __aarch64__
    frit_options_set_target(options, "avx2");
#else
    frit_options_set_target(options, "neon");
#endif
    assert_mentions(frit_show(g, options, "source"), "frit_entry_run");
    assert_null(frit_compile(g, options));
    assert_int_equal(frit_graph_status(g), FRIT_ERROR_UNSUPPORTED);
    assert_mentions(frit_graph_error(g), "this processor cannot run code for the target");
    frit_options_free(options);
    frit_graph_free(g);
}

static void a_fault_in_frozen_weights_fails_the_compilation(void **state) {
    (void)state;
    frit_graph *g = graph_for("%w = weight f32[2]\n%at = weight i64[]\n"
                              "%y = take %w, %at\noutput %y\n");
    frit_weights_add(frit_graph_weights(g), "w", FRIT_F32, SHAPE(2), FLOATS(5, 7));
    frit_weights_add(frit_graph_weights(g), "at", FRIT_I64, 0, NULL, &(int64_t){8});
    assert_null(frit_compile(g, NULL));
    assert_int_equal(frit_graph_status(g), FRIT_ERROR_FAULT);
    assert_string_equal(frit_graph_error(g),
                        "t:4: take: index 8 is out of range for an axis of extent 2");
    frit_graph_free(g);
}

static void names_stay_out_of_generated_source(void **state) {
    (void)state;
    const char *name = "*/ \"\n#error marker\\";
    frit_graph *g = frit_graph_new();
    frit_graph_set_origin(g, name);
    frit_weights_add(frit_graph_weights(g), name, FRIT_F32, SHAPE(2), FLOATS(5, 7));
    frit_value at = frit_input(g, name, "i64[\"marker */ ;\"]");
    frit_value valid = frit_apply(g, "equal", 2, (frit_value[]){at, frit_abs(g, at)}, NULL);
    frit_apply_many(g, "check", 1, &valid, "message=\"marker %s */\"", 0, NULL);
    frit_value w = frit_weight(g, name, NULL);
    frit_output(g, name, frit_apply(g, "take", 2, (frit_value[]){w, at}, NULL));
    const char *source = frit_show(g, NULL, "source");
    assert_mentions(source, "frit_entry_run");
    assert_null(strstr(source, "marker"));

    frit_program *program = must_compile(g, "cpu");
    frit_context *context = frit_context_new(program);
    int64_t indices[] = {1, 0};
    assert_done(context, frit_set_input(context, name, FRIT_I64, SHAPE(2), NULL, indices));
    assert_done(context, frit_run(context));
    assert_floats(frit_output_data(context, 0), 7, 5);
    indices[0] = -1;
    assert_int_equal(frit_run(context), FRIT_ERROR_FAULT);
    assert_mentions(frit_context_error(context), "check: marker %s */");
    frit_context_free(context);
    frit_program_free(program);
    frit_graph_free(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dtypes_have_names_and_sizes),
        cmocka_unit_test(the_catalogue_is_whole),
        cmocka_unit_test(null_handles_are_safe),
        cmocka_unit_test(the_first_error_sticks),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(builders_compute_what_they_say),
        cmocka_unit_test(a_graph_describes_itself),
        cmocka_unit_test(files_are_read_by_their_names),
        cmocka_unit_test(bad_options_list_the_good_ones),
        cmocka_unit_test(a_bound_symbol_becomes_a_constant),
        cmocka_unit_test(every_stage_can_be_shown),
        cmocka_unit_test(a_foreign_target_is_shown_but_not_run),
        cmocka_unit_test(a_fault_in_frozen_weights_fails_the_compilation),
        cmocka_unit_test(names_stay_out_of_generated_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
