/* Extents that are read from data with no bound, or with one that is too large to plan for. */
#include "support/api.h"

/* %before is stored ahead of both readings and is needed after them, so it must survive each move
 * of the workspace. */
static const char ramps[] = "%x = input i64[n]\n%rows = input i64[]\n%columns = input i64[]\n"
                            "%before = scan %x\n"
                            "%last = reduce_max %before\nprint %last\n"
                            "read_extent %rows value=k\n"
                            "%down = iota shape=[k,1]\n%sums = scan %down axis=0\n"
                            "print %sums\n"
                            "read_extent %columns value=j\n"
                            "%across = iota shape=[j]\n%grid = add %sums, %across\n"
                            "%running = scan %grid\n%again = scan %before\n%total = sum %again\n"
                            "%y = add %running, %total\n"
                            "output %y\noutput %down\n";

static void give_ramps(frit_context *c, const int64_t *rows, const int64_t *columns) {
    static const int64_t x[] = {1, 2, 3}; /* its sums of sums add up to 1 + 4 + 10 */
    assert_done(c, frit_set_input(c, "x", FRIT_I64, SHAPE(3), NULL, x));
    assert_done(c, frit_set_input(c, "rows", FRIT_I64, 0, NULL, NULL, rows));
    assert_done(c, frit_set_input(c, "columns", FRIT_I64, 0, NULL, NULL, columns));
}

static void assert_ramps(frit_context *c, int64_t rows, int64_t columns) {
    give_ramps(c, &rows, &columns);
    assert_done(c, frit_run(c));
    assert_memory_equal(frit_output_shape(c, 0), ((int64_t[]){rows, columns}), 16);
    const int64_t *y = frit_output_data(c, 0), *down = frit_output_data(c, 1);
    for (int64_t i = 0; i < rows; i++) {
        assert_int_equal(down[i], i);
        for (int64_t j = 0; j < columns; j++)
            assert_int_equal(y[i * columns + j], (j + 1) * (i * (i + 1) + j) / 2 + 15);
    }
}

static void memory_grows_to_the_sizes_that_are_read(void **device) {
    frit_context *c = context_for(ramps, *device);
    static const int64_t sizes[][2] = {{0, 0},    {2, 3},     {300, 1}, {0, 9},
                                       {5, 4000}, {400, 400}, {1, 1}};
    for (int i = 0; i < 7; i++) assert_ramps(c, sizes[i][0], sizes[i][1]);
    frit_context_free(c);
}

static void absurd_sizes_fail_by_name(void **device) {
    frit_context *c = context_for(ramps, *device);
    int64_t rows = INT64_MAX, columns = 1;
    give_ramps(c, &rows, &columns);
    assert_failed(
        c, frit_run(c), FRIT_ERROR_FAULT,
        "t:8: read_extent: the size is 2^48 or more (given i64[]) (k is 281474976710656)");
    rows = 1 << 10, columns = (int64_t)1 << 40;
    assert_failed(c, frit_run(c), FRIT_ERROR_UNSUPPORTED,
                  "t:14: i64[k,j] would have more than 2^48 elements, or a negative extent (k is "
                  "1024; j is 1099511627776)");
    assert_ramps(c, 3, 2);
    frit_context_free(c);
}

static void a_requirement_may_overflow(void **device) {
    frit_context *c = context_for("%size = input i64[]\nread_extent %size value=k\n"
                                  "require k*k != 4 \"not two\"\n%k = extent value=k\noutput %k\n",
                                  *device);
    int64_t size = (int64_t)1 << 32;
    assert_done(c, frit_set_input(c, "size", FRIT_I64, 0, NULL, NULL, &size));
    assert_failed(c, frit_run(c), FRIT_ERROR_UNSUPPORTED, "an extent overflows (k is 4294967296)");
    size = 2;
    assert_int_equal(frit_run(c), FRIT_ERROR_FAULT);
    assert_mentions(frit_context_error(c), "not two (k is 2)");
    size = 3;
    assert_done(c, frit_run(c));
    frit_context_free(c);
}

/* The bound allows 8 TB. */
static void a_large_bound_is_not_reserved(void **device) {
    enum { LENGTH = 1000000 };
    frit_context *c = context_for("%x = input i64[n]\n%size = input i64[]\n"
                                  "%head = dynamic_truncate %x, %size name=k\n"
                                  "%column = reshape %head shape=[k,1]\n"
                                  "%pairs = sub %column, %head\noutput %pairs\n",
                                  *device);
    int64_t size = 2, *x = test_calloc(LENGTH, sizeof *x);
    x[1] = 7;
    assert_done(c, frit_set_input(c, "x", FRIT_I64, SHAPE(LENGTH), NULL, x));
    assert_done(c, frit_set_input(c, "size", FRIT_I64, 0, NULL, NULL, &size));
    assert_done(c, frit_run(c));
    assert_memory_equal(frit_output_data(c, 0), ((int64_t[]){0, -7, 7, 0}), 32);
    test_free(x);
    frit_context_free(c);
}

static void a_limit_serves_as_a_bound(void **state) {
    (void)state;
    frit_graph *graph = graph_for(ramps);
    frit_program *open = must_compile(graph, "cpu");
    assert_int_equal(frit_program_workspace_size(open, (int64_t[]){3, 0, 0}, 1), -1);
    frit_options *options = frit_options_new();
    frit_options_limit(options, "k", 100);
    frit_options_limit(options, "j", 50);
    frit_program *program = frit_compile(graph, options);
    assert_in_range(frit_program_workspace_size(program, (int64_t[]){3, 0, 0}, 1), 100 * 50 * 8,
                    2 * 100 * 50 * 8);
    frit_context *c = frit_context_new(program);
    assert_ramps(c, 100, 50);
    int64_t rows = 4, columns = 70;
    give_ramps(c, &rows, &columns);
    assert_failed(c, frit_run(c), FRIT_ERROR_FAULT,
                  "\"j\" is past its stated limit of 50 (j is 70)");

    frit_options_limit(options, "n", 2);
    frit_options_bind(options, "n", 3);
    assert_null(frit_compile(graph, options));
    assert_string_equal(frit_graph_error(graph), "\"n\" is past its stated limit of 2");
    frit_context_free(c);
    frit_options_free(options);
    frit_program_free(program);
    frit_program_free(open);
    frit_graph_free(graph);
}

#define ON_BOTH_DEVICES(test)                                                                      \
    cmocka_unit_test_prestate(test, "reference"), cmocka_unit_test_prestate(test, "cpu")

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH_DEVICES(memory_grows_to_the_sizes_that_are_read),
        ON_BOTH_DEVICES(absurd_sizes_fail_by_name),
        ON_BOTH_DEVICES(a_requirement_may_overflow),
        ON_BOTH_DEVICES(a_large_bound_is_not_reserved),
        cmocka_unit_test(a_limit_serves_as_a_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
