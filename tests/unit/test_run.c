/* Running programs through the public API. Every test runs on each device, which is its state. */
#include <string.h>

#include "frit/gpu.h"
#include "support/api.h"

static const char sum_and_difference[] = "%a = input f32[m,n]\n"
                                         "%b = input f32[m,n]\n"
                                         "%sum = add %a, %b\n"
                                         "%difference = sub %a, %b\n"
                                         "output %sum\n"
                                         "output %difference\n";

static const float units[] = {1, 2, 3, 4, 5, 6}, tens[] = {10, 20, 30, 40, 50, 60};

static void give(frit_context *context, const char *name, int rank, const int64_t *shape,
                 const int64_t *strides, const void *data) {
    assert_done(context, frit_set_input(context, name, FRIT_F32, rank, shape, strides, data));
}

static void take(frit_context *context, const char *name, int rank, const int64_t *shape,
                 const int64_t *strides, void *data) {
    assert_done(context, frit_set_output(context, name, FRIT_F32, rank, shape, strides, data));
}

static const float *run(frit_context *context) {
    assert_done(context, frit_run(context));
    return frit_output_data(context, 0);
}

static frit_context *ready_to_add(const char *device) {
    frit_context *context = context_for(sum_and_difference, device);
    give(context, "a", SHAPE(2, 3), NULL, tens);
    give(context, "b", SHAPE(2, 3), NULL, units);
    return context;
}

static void one_program_runs_at_many_sizes(void **device) {
    frit_context *c = context_for(sum_and_difference, *device);
    const int64_t shapes[][2] = {{1, 1}, {0, 3}, {2, 3}, {5, 0}, {3, 1}, {1, 6}};
    for (int i = 0; i < 6; i++) {
        int64_t count = shapes[i][0] * shapes[i][1];
        give(c, "a", 2, shapes[i], NULL, count ? tens : NULL);
        assert_done(c, frit_set_input_at(c, 1, FRIT_F32, 2, shapes[i], NULL, units));
        assert_memory_equal(frit_output_shape(c, 1), shapes[i], sizeof shapes[i]);
        const float *sum = run(c), *difference = frit_output_data(c, 1);
        assert_non_null(sum);
        assert_int_equal((uintptr_t)sum % 64, 0);
        for (int j = 0; j < count; j++)
            assert_true(sum[j] == 11 * units[j] && difference[j] == 9 * units[j]);
    }
    frit_context_free(c);
}

static void an_empty_sum_reads_none_of_its_indices(void **device) {
    frit_context *c = context_for("%table = input f32[m,2]\n"
                                  "%all = input i64[k,n]\n"
                                  "%last = slice %all shape=[k,1] starts=[0,n-1]\n"
                                  "%at = reshape %last shape=[k]\n"
                                  "%w = input f32[k,3]\n"
                                  "%x = take %table, %at axis=1\n"
                                  "%d = dot %w, %x left_sum=[0] right_sum=[1]\n"
                                  "%y = transpose %d axes=[1,0]\n"
                                  "output %y\n",
                                  *device);
    const float zeros[6] = {0}, sums[] = {60, 90, 120, 160, 230, 300};
    give(c, "table", SHAPE(2, 2), NULL, tens);
    give(c, "w", SHAPE(2, 3), NULL, units);
    assert_done(c, frit_set_input(c, "all", FRIT_I64, SHAPE(2, 1), NULL, (int64_t[]){1, -2}));
    assert_memory_equal(run(c), sums, sizeof sums);
    give(c, "w", SHAPE(0, 3), NULL, NULL);
    assert_done(c, frit_set_input(c, "all", FRIT_I64, SHAPE(0, INT64_C(1) << 40), NULL, NULL));
    assert_memory_equal(run(c), zeros, sizeof zeros);
    frit_context_free(c);
}

static void wrong_inputs_are_named(void **device) {
    frit_context *c = context_for(sum_and_difference, *device);
    frit_status bad = FRIT_ERROR_ARGUMENT;
    assert_failed(c, frit_run(c), bad,
                  "no data is given for input \"a\": f32[m,n], \"b\": f32[m,n]");
    assert_failed(c, frit_set_input(c, "x", FRIT_F32, SHAPE(2, 3), NULL, tens), bad,
                  "there is no input \"x\"; the choices are \"a\", \"b\"");
    assert_failed(c, frit_set_input_at(c, 2, FRIT_F32, SHAPE(2, 3), NULL, tens), bad,
                  "there is no input 2; the program has 2");
    assert_failed(c, frit_set_input(c, "a", FRIT_I32, SHAPE(2, 3), NULL, tens), bad,
                  "input \"a\" must be f32[m,n], not i32[2,3]");
    assert_failed(c, frit_set_input(c, "a", FRIT_F32, SHAPE(6), NULL, tens), bad,
                  "input \"a\" must be f32[m,n], not f32[6]");
    assert_failed(c, frit_set_input(c, "a", FRIT_F32, SHAPE(2, -3), NULL, tens), bad,
                  "input \"a\": axis 1 has the negative extent -3");
    assert_failed(c, frit_set_input(c, "a", FRIT_F32, SHAPE(2, 3), NULL, NULL), bad,
                  "input \"a\": the data is NULL");
    assert_failed(c, frit_set_input(c, "a", FRIT_F32, 2, NULL, NULL, tens), bad,
                  "input \"a\": the shape is NULL");
    assert_failed(c, frit_set_input(c, "a", (frit_dtype)77, SHAPE(2, 3), NULL, tens), bad,
                  "input \"a\": 77 is not a dtype");
    assert_failed(c, frit_set_input(c, "a", FRIT_F32, SHAPE(2, 3), STRIDES(4, INT64_MIN), tens),
                  bad, "input \"a\": the strides lead out of the address space");

    give(c, "a", SHAPE(2, 3), NULL, tens);
    give(c, "b", SHAPE(2, 2), NULL, units);
    assert_null(frit_output_shape(c, 0));
    assert_failed(c, frit_run(c), bad,
                  "input \"b\" must be f32[m,n], not f32[2,2] (n is 3, from axis 1 of \"a\")");
    assert_null(frit_output_data(c, 0));

    give(c, "b", SHAPE(2, 3), NULL, units);
    assert_floats(run(c), 11, 22, 33, 44, 55, 66);
    assert_int_equal(frit_set_input(c, "b", FRIT_F64, SHAPE(2, 3), NULL, tens), bad);
    assert_failed(c, frit_run(c), bad, "no data is given for input \"b\": f32[m,n]");
    frit_context_free(c);
}

static void extents_and_requirements_are_checked(void **device) {
    frit_context *c = context_for("%x = input f32[n,2]\n%y = input f32[2*n]\n"
                                  "require n <= 2 \"too long\"\noutput %y\n",
                                  *device);
    assert_failed(c, frit_set_input(c, "x", FRIT_F32, SHAPE(2, 3), NULL, tens), FRIT_ERROR_ARGUMENT,
                  "input \"x\" must be f32[n,2], not f32[2,3]");
    give(c, "x", SHAPE(3, 2), NULL, tens);
    give(c, "y", SHAPE(4), NULL, units);
    assert_failed(c, frit_run(c), FRIT_ERROR_ARGUMENT,
                  "input \"y\" must be f32[2*n], not f32[4] (n is 3, from axis 0 of \"x\")");
    give(c, "y", SHAPE(6), NULL, units);
    assert_int_equal(frit_run(c), FRIT_ERROR_ARGUMENT);
    assert_mentions(frit_context_error(c), "too long (n is 3, from axis 0 of \"x\")");
    give(c, "x", SHAPE(2, 2), NULL, tens);
    give(c, "y", SHAPE(4), NULL, units);
    assert_floats(run(c), 1, 2, 3, 4);
    frit_context_free(c);
}

static void huge_values_are_refused_before_running(void **device) {
    frit_context *c = context_for("%x = input f32[n]\n%cube = broadcast %x shape=[n,n,n]\n"
                                  "%y = sum %cube\noutput %y\n",
                                  *device);
    give(c, "x", SHAPE(100000), STRIDES(0), units);
    assert_failed(c, frit_run(c), FRIT_ERROR_UNSUPPORTED,
                  "t:3: f32[n,n,n] would have more than 2^48 elements, or a negative extent "
                  "(n is 100000, from axis 0 of \"x\")");
    frit_context_free(c);
}

static void inputs_may_have_any_layout(void **device) {
    frit_context *c = ready_to_add(*device);
    give(c, "b", SHAPE(2, 3), STRIDES(4, 8), units); /* column-major */
    assert_floats(run(c), 11, 23, 35, 42, 54, 66);
    give(c, "b", SHAPE(2, 3), STRIDES(-12, -4), units + 5);
    assert_floats(run(c), 16, 25, 34, 43, 52, 61);
    give(c, "b", SHAPE(2, 3), STRIDES(0, 4), units);
    assert_floats(run(c), 11, 22, 33, 41, 52, 63);

    _Alignas(8) char packed[1 + sizeof units];
    memcpy(packed + 1, units, sizeof units);
    give(c, "b", SHAPE(2, 3), NULL, packed + 1);
    assert_floats(run(c), 11, 22, 33, 44, 55, 66);
    memcpy(packed + 1, tens, sizeof tens); /* each run reads the memory afresh */
    assert_floats(run(c), 20, 40, 60, 80, 100, 120);
    frit_context_free(c);
}

static void strides_serve_every_size_of_element(void **device) {
    frit_context *c = context_for("%a = input u8[2,2,2]\n%b = input i16[2]\n%c = input f64[]\n"
                                  "output %a\noutput %b\noutput %c\n",
                                  *device);
    const uint8_t bytes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const int16_t shorts[] = {-1, 0, 300};
    _Alignas(8) char packed[1 + sizeof(double)];
    memcpy(packed + 1, &(double){0.1}, sizeof(double));
    assert_done(c, frit_set_input(c, "a", FRIT_U8, SHAPE(2, 2, 2), STRIDES(1, 2, 4), bytes));
    assert_done(c, frit_set_input(c, "b", FRIT_I16, SHAPE(2), STRIDES(4), shorts));
    assert_done(c, frit_set_input(c, "c", FRIT_F64, 0, NULL, NULL, packed + 1));
    assert_memory_equal(run(c), ((uint8_t[]){0, 4, 2, 6, 1, 5, 3, 7}), 8);
    assert_memory_equal(frit_output_data(c, 1), ((int16_t[]){-1, 300}), 4);
    assert_true(*(const double *)frit_output_data(c, 2) == 0.1);
    frit_context_free(c);
}

static void outputs_go_to_the_callers_memory(void **device) {
    frit_context *c = ready_to_add(*device);
    float sum[7] = {[6] = -1}, difference[9] = {0};
    take(c, "sum", SHAPE(2, 3), NULL, sum);
    take(c, "difference", SHAPE(2, 3), STRIDES(4, 12), difference);
    assert_ptr_equal(run(c), sum);
    assert_floats(sum, 11, 22, 33, 44, 55, 66, -1);
    assert_floats(difference, 9, 36, 0, 18, 45, 0, 27, 54, 0);

    take(c, "sum", SHAPE(3, 2), NULL, sum);
    assert_failed(c, frit_run(c), FRIT_ERROR_ARGUMENT,
                  "output \"sum\" is f32[2,3], but the memory for it is f32[3,2]");
    const int64_t overlapping[][2] = {{0, 4}, {4, 4}, {8, 4}, {12, 2}, {-8, 4}};
    for (int i = 0; i < 5; i++)
        assert_failed(c, frit_set_output_at(c, 0, FRIT_F32, SHAPE(2, 3), overlapping[i], sum + 2),
                      FRIT_ERROR_ARGUMENT,
                      "output \"sum\": the strides overlap or interleave its elements");
    assert_ptr_not_equal(run(c), sum);
    frit_context_unbind(c);
    assert_int_equal(frit_run(c), FRIT_ERROR_ARGUMENT);
    frit_context_free(c);
}

static void outputs_may_overlap_inputs_and_each_other(void **device) {
    frit_context *c = ready_to_add(*device);
    float memory[9] = {10, 20, 30, 40, 50, 60};
    give(c, "a", SHAPE(2, 3), NULL, memory);
    take(c, "sum", SHAPE(2, 3), NULL, memory + 1);
    run(c);
    assert_floats(memory, 10, 11, 22, 33, 44, 55, 66);
    assert_floats(frit_output_data(c, 1), 9, 18, 27, 36, 45, 54);

    give(c, "a", SHAPE(2, 3), NULL, tens);
    take(c, "sum", SHAPE(2, 3), NULL, memory + 3);
    take(c, "difference", SHAPE(2, 3), NULL, memory);
    run(c);
    assert_floats(memory, 9, 18, 27, 36, 45, 54, 44, 55, 66);
    frit_context_free(c);
}

static void an_output_can_be_the_next_input(void **device) {
    frit_context *c = context_for("%x = input f32[n]\n%minus = neg %x\n"
                                  "%y = concat %minus, %x\noutput %y\n",
                                  *device);
    give(c, "x", SHAPE(2), NULL, units);
    give(c, "x", SHAPE(2), NULL, run(c));
    const float *y = run(c);
    assert_floats(y, 1, 2, -1, -2);
    give(c, "x", SHAPE(4), NULL, y); /* now the output has to grow */
    assert_floats(run(c), -1, -2, 1, 2, 1, 2, -1, -2);
    frit_context_free(c);
}

static void an_output_grows_in_the_memory_of_its_input(void **device) {
    frit_context *c = context_for("%old = input f32[2,n]\n"
                                  "%new = input f32[2,k]\n"
                                  "%all = concat %old, %new axis=1\n"
                                  "output %all\n",
                                  *device);
    float rows[2][4] = {{0, 0, 0, -1}, {0, 0, 0, -1}};
    const float expected[2][4] = {{1, 3, 5, -1}, {2, 4, 6, -1}};
    const int64_t strides[] = {sizeof rows[0], sizeof rows[0][0]};
    for (int64_t n = 0; n < 3; n++) {
        give(c, "old", SHAPE(2, n), strides, rows);
        give(c, "new", SHAPE(2, 1), NULL, units + 2 * n);
        take(c, "all", SHAPE(2, n + 1), strides, rows);
        assert_ptr_equal(run(c), rows);
    }
    assert_memory_equal(rows, expected, sizeof rows);
    frit_context_free(c);
}

static void faults_name_the_op(void **device) {
    frit_context *c = context_for("%x = input f32[n]\n%at = input i32[]\n%y = take %x, %at\n"
                                  "%five = literal f32[] 5\n%small = less %y, %five\n"
                                  "check %small message=\"too large\"\noutput %y\n",
                                  *device);
    int32_t at = -7;
    give(c, "x", SHAPE(6), NULL, units);
    assert_done(c, frit_set_input(c, "at", FRIT_I32, 0, NULL, NULL, &at));
    assert_failed(c, frit_run(c), FRIT_ERROR_FAULT,
                  "t:4: take: index -7 is out of range for an axis of extent 6");
    at = 5;
    assert_failed(c, frit_run(c), FRIT_ERROR_FAULT, "t:7: check: too large");
    assert_null(frit_output_data(c, 0));
    at = -5;
    assert_floats(run(c), 2);
    assert_string_equal(frit_context_error(c), "");
    frit_context_free(c);
}

static const char layer[] = "%x = input f32[n,2]\n%w = weight f32[2,2]\n%b = weight f32[2]\n"
                            "%h = matmul %x, %w\n%y = add %h, %b\noutput %y\n";

static frit_context *layer_with(frit_weights *weights, const char *text, const char *device) {
    frit_graph *graph = graph_for(text);
    frit_graph_set_weights(graph, weights);
    frit_program *program = must_compile(graph, device);
    frit_context *context = frit_context_new(program);
    frit_program_free(program);
    frit_graph_free(graph);
    give(context, "x", SHAPE(1, 2), NULL, tens);
    return context;
}

/* y is 0, 1, 2... plus the size, and is as long as the allowance. */
static frit_context *context_with_allowance(const char *device, const int64_t *size) {
    frit_context *c = context_for("%size = input i64[]\n%y = branch %size, %size {\n"
                                  "%given = input i64[]\nread_extent %given value=k\n"
                                  "require k <= allowance0 \"too many\"\n"
                                  "%i = iota shape=[allowance0]\n%sum = add %i, %given\n"
                                  "output %sum\n} else {\n%given = input i64[]\n"
                                  "%i = iota shape=[allowance0]\noutput %i\n}\n"
                                  "require allowance0 <= 64 \"far too many\"\noutput %y\n",
                                  device);
    assert_done(c, frit_set_input(c, "size", FRIT_I64, 0, NULL, NULL, size));
    return c;
}

static void a_failed_run_leaves_the_allowances_as_they_were(void **device) {
    int64_t size = 20;
    frit_context *c = context_with_allowance(*device, &size);
    assert_done(c, frit_run(c));
    size = 100;
    assert_failed(c, frit_run(c), FRIT_ERROR_ARGUMENT, "far too many (allowance0 is 128)");
    size = 5;
    assert_done(c, frit_run(c));
    assert_int_equal(frit_output_shape(c, 0)[0], 32);
    assert_int_equal(((const int64_t *)frit_output_data(c, 0))[31], 36);
    frit_context_free(c);
}

static void an_allowance_does_not_outgrow_the_callers_memory(void **device) {
    int64_t size = 20, y[32] = {0};
    frit_context *c = context_with_allowance(*device, &size);
    assert_done(c, frit_set_output(c, "y", FRIT_I64, SHAPE(16), NULL, y));
    assert_failed(c, frit_run(c), FRIT_ERROR_ARGUMENT,
                  "an allowance has grown, so output \"y\" is i64[32], but the memory for it is "
                  "i64[16]");
    size = 5;
    assert_done(c, frit_run(c));
    assert_true(y[15] == 20 && y[16] == 0);
    frit_context_free(c);
}

/* The first attempt has written y, and so x, by the time that it outgrows the allowance. */
static void a_run_that_starts_again_on_a_gpu_has_its_first_inputs(void **state) {
    (void)state;
    frit_context *c = context_for("%x = input i64[]\n%y = add %x, %x\n%z = branch %y, %y {\n"
                                  "%given = input i64[]\nread_extent %given value=k\n"
                                  "require k <= allowance0 \"too many\"\n"
                                  "%i = iota shape=[k]\n%sum = sum %i\noutput %sum\n} else {\n"
                                  "%given = input i64[]\noutput %given\n}\noutput %y\noutput %z\n",
                                  "opencl");
    frit_gpu *gpu = frit_gpu_open("opencl");
    int64_t number = 10;
    void *address = frit_gpu_allocate(gpu, sizeof number);
    assert_int_equal(frit_gpu_upload(gpu, address, &number, sizeof number), FRIT_OK);
    assert_done(c, frit_set_device_input(c, "x", FRIT_I64, 0, NULL, NULL, address));
    assert_done(c, frit_set_device_output(c, "y", FRIT_I64, 0, NULL, NULL, address));
    assert_done(c, frit_run(c));
    assert_int_equal(frit_gpu_download(gpu, &number, address, sizeof number), FRIT_OK);
    assert_int_equal(number, 20);
    assert_int_equal(*(const int64_t *)frit_output_data(c, 1), 190);
    frit_context_free(c);
    frit_gpu_release(gpu, address);
    frit_gpu_free(gpu);
}

static void programs_share_replaceable_weights(void **device) {
    frit_weights *weights = frit_weights_new();
    float w[] = {1, 2, 3, 4};
    assert_int_equal(frit_weights_add(weights, "w", FRIT_F32, SHAPE(2, 2), w), FRIT_OK);
    assert_int_equal(frit_weights_add(weights, "b", FRIT_F32, SHAPE(2), units), FRIT_OK);
    w[0] = 100;
    assert_int_equal(frit_weights_make_replaceable(weights, "w"), FRIT_OK);
    frit_context *one = layer_with(weights, layer, *device);
    frit_context *two = layer_with(weights,
                                   "%x = input f32[1,2]\n%y = composite %x name=inner {\n"
                                   "  %a = input f32[1,2]\n  %w = weight f32[2,2]\n"
                                   "  %p = mul %w, %a\n  output %p\n}\noutput %y\n",
                                   *device);
    assert_floats(run(one), 71, 102);
    assert_floats(run(two), 10, 40, 30, 80);

    assert_int_equal(frit_weights_replace(weights, "w", FRIT_F32, SHAPE(2, 2), FLOATS(0, 1, 1, 0)),
                     FRIT_OK);
    assert_int_equal(frit_weights_make_replaceable(weights, "b"), FRIT_ERROR_ARGUMENT);
    assert_mentions(frit_weights_error(weights), "weight \"b\" is frozen in a program");
    frit_weights_free(weights);
    assert_floats(run(one), 21, 12);
    assert_floats(run(two), 0, 20, 10, 0);
    frit_context_free(one);
    frit_context_free(two);
}

static void wrong_weights_are_named(void **device) {
    frit_graph *g = graph_for(layer);
    frit_weights *weights = frit_graph_weights(g);
    frit_options *options = frit_options_new();
    frit_options_set_device(options, *device);
    assert_null(frit_compile(g, options));
    assert_string_equal(frit_graph_error(g), "t:3: weight: \"w\" has no data");
    frit_weights_add(weights, "w", FRIT_F32, SHAPE(2, 2), units);
    frit_weights_add(weights, "b", FRIT_I32, SHAPE(3), units);
    assert_null(frit_compile(g, options));
    assert_string_equal(frit_graph_error(g), "t:4: weight: \"b\" is i32[3], not f32[2]");

    frit_weights_add(weights, "b", FRIT_F32, SHAPE(2), units);
    assert_string_equal(frit_weights_error(weights), "there is already a weight named \"b\"");
    frit_weights_replace(weights, "w", FRIT_F32, SHAPE(2, 2), tens);
    assert_mentions(frit_weights_error(weights), "weight \"w\" is frozen");
    frit_weights_make_replaceable(weights, "v");
    assert_string_equal(frit_weights_error(weights),
                        "there is no weight \"v\"; the choices are \"w\", \"b\"");
    assert_int_equal(frit_weights_make_replaceable(weights, "w"), FRIT_OK);
    frit_weights_replace(weights, "w", FRIT_F32, SHAPE(4), tens);
    assert_string_equal(frit_weights_error(weights), "weight \"w\" must be f32[2,2], not f32[4]");

    assert_int_equal(frit_weights_count(weights), 2);
    assert_int_equal(frit_weights_index(weights, "b"), 1);
    assert_string_equal(frit_weights_name(weights, 1), "b");
    assert_int_equal(frit_weights_dtype(weights, 1), FRIT_I32);
    assert_int_equal(frit_weights_rank(weights, 0), 2);
    assert_memory_equal(frit_weights_shape(weights, 0), STRIDES(2, 2), 16);
    assert_floats(frit_weights_data(weights, 0), 1, 2, 3, 4);
    frit_options_free(options);
    frit_graph_free(g);
}

static int on_reference(void **device) {
    *device = "reference";
    return 0;
}

static int on_cpu(void **device) {
    *device = "cpu";
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_program_runs_at_many_sizes),
        cmocka_unit_test(an_empty_sum_reads_none_of_its_indices),
        cmocka_unit_test(wrong_inputs_are_named),
        cmocka_unit_test(extents_and_requirements_are_checked),
        cmocka_unit_test(huge_values_are_refused_before_running),
        cmocka_unit_test(inputs_may_have_any_layout),
        cmocka_unit_test(strides_serve_every_size_of_element),
        cmocka_unit_test(outputs_go_to_the_callers_memory),
        cmocka_unit_test(outputs_may_overlap_inputs_and_each_other),
        cmocka_unit_test(an_output_can_be_the_next_input),
        cmocka_unit_test(an_output_grows_in_the_memory_of_its_input),
        cmocka_unit_test(faults_name_the_op),
        cmocka_unit_test(a_failed_run_leaves_the_allowances_as_they_were),
        cmocka_unit_test(an_allowance_does_not_outgrow_the_callers_memory),
        cmocka_unit_test(programs_share_replaceable_weights),
        cmocka_unit_test(wrong_weights_are_named),
    };
    const struct CMUnitTest gpu_tests[] = {
        cmocka_unit_test(a_run_that_starts_again_on_a_gpu_has_its_first_inputs),
    };
    return cmocka_run_group_tests_name("reference", tests, on_reference, NULL) +
           cmocka_run_group_tests_name("cpu", tests, on_cpu, NULL) +
           cmocka_run_group_tests_name("opencl", gpu_tests, NULL, NULL);
}
