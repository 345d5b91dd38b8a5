/* Lazy tensors, through the public API. Most use the evaluator, since what they count is the same
 * on every device. */
#include <stdio.h>
#include <stdlib.h>

#include "frit/lazy.h"
#include "support/api.h"

static frit_stream *stream_on(const char *device) {
    frit_options *options = frit_options_new();
    frit_options_set_device(options, device);
    frit_stream *stream = frit_stream_new(options);
    frit_options_free(options);
    return stream;
}

static int set_up(void **state) {
    *state = stream_on("reference");
    return 0;
}

static int tear_down(void **state) {
    frit_stream_free(*state);
    return 0;
}

/* Frees x, so that calls can be chained. */
static frit_array *then(frit_stream *stream, const char *op, const char *attributes,
                        frit_array *x) {
    frit_array *y = FRIT_RECORD(stream, op, attributes, x);
    frit_array_free(x);
    return y;
}

static frit_array *with(frit_stream *stream, const char *op, frit_array *x, double number) {
    frit_array *weak = frit_array_number(stream, FRIT_F64, &number);
    frit_array *y = FRIT_RECORD(stream, op, NULL, x, weak);
    frit_array_free(weak);
    frit_array_free(x);
    return y;
}

static frit_array *ones(frit_stream *stream, int64_t count) {
    frit_array *array = frit_array_new(stream, FRIT_F32, 1, &count, NULL, NULL);
    float *elements = frit_array_writable_data(array);
    for (int64_t i = 0; i < count; i++) elements[i] = 1;
    return array;
}

static float first_of(frit_array *array) {
    const float *data = frit_array_data(array);
    assert_non_null(data);
    float first = data[0];
    frit_array_free(array);
    return first;
}

#define assert_count(stream, what, count) assert_int_equal(frit_stream_count(stream, what), count)

static void test_only_what_is_held_is_stored(void **state) {
    frit_stream *stream = *state;
    frit_array *shared = with(stream, "mul", ones(stream, 5), 3);
    frit_array *total = FRIT_RECORD(stream, "sum", NULL, shared);
    frit_array *moved = with(stream, "add", shared, 1);
    frit_array *apart = with(stream, "sub", ones(stream, 2), 3);
    frit_array_free(then(stream, "exp", NULL, frit_array_hold(moved)));
    assert_int_equal(frit_array_dtype(moved), FRIT_F32);
    assert_int_equal(frit_array_shape(moved)[0], 5);
    assert_count(stream, "waiting", 4);
    assert_count(stream, "runs", 0);

    assert_true(first_of(total) == 15);
    assert_true(first_of(moved) == 4);
    assert_count(stream, "runs", 1);
    assert_count(stream, "stored", 2);
    assert_false(frit_array_is_stored(apart));
    assert_int_equal(frit_stream_flush(stream), FRIT_OK);
    assert_true(frit_array_is_stored(apart));
    assert_true(first_of(apart) == -2);
}

static void test_a_view_is_stored_only_if_it_is_read(void **state) {
    frit_stream *stream = *state;
    frit_array *wide = then(stream, "broadcast", "shape=[100,100]", ones(stream, 1));
    frit_array *corner = FRIT_RECORD(stream, "slice", "shape=[2,3]", wide);
    assert_true(first_of(then(stream, "sum", NULL, corner)) == 6);
    assert_count(stream, "stored", 1);
    frit_array_free(wide);
}

static void test_changing_numbers_and_sizes_share_a_plan(void **state) {
    (void)state;
    frit_stream *stream = stream_on("cpu");
    for (int n = 9; n < 60; n++) {
        char attributes[100];
        (void)snprintf(attributes, sizeof attributes, "shape=[%d] starts=[%d]", n - n / 3, n / 4);
        frit_array *part = then(stream, "slice", attributes, ones(stream, n));
        int expected = n * (n - n / 3);
        assert_true(first_of(then(stream, "sum", NULL, with(stream, "mul", part, n))) ==
                    (float)expected);
    }
    /* For the first sizes, then when the extents change, and then when the start does. */
    assert_count(stream, "compilations", 3);
    assert_count(stream, "plans", 1);
    frit_stream_free(stream);
}

static void test_ops_that_refuse_symbols_have_a_plan_for_each_size(void **state) {
    frit_stream *stream = *state;
    const char *literals[] = {"dtype=f32 shape=[2] values=[1,2]",
                              "dtype=f32 shape=[3] values=[1,2,3]"};
    for (int i = 0; i < 6; i++) {
        frit_array *x = frit_record(stream, "literal", 0, NULL, literals[i % 2]);
        assert_true(first_of(then(stream, "sum", NULL, x)) == (i % 2 ? 6 : 3));
    }
    assert_count(stream, "compilations", 2);
}

static void test_the_cache_is_bounded(void **state) {
    frit_stream *stream = *state;
    for (int i = 0; i < 300; i++) {
        char attributes[100];
        (void)snprintf(attributes, sizeof attributes, "dtype=f32 shape=[] values=%d", i);
        assert_true(first_of(frit_record(stream, "literal", 0, NULL, attributes)) == (float)i);
    }
    assert_count(stream, "plans", 256);
}

/* The body has 7 ops, which divides no length of a cut. */
static void test_a_million_steps_that_are_never_read(void **state) {
    (void)state;
    frit_stream *stream = stream_on("cpu");
    frit_array *x = ones(stream, 4);
    for (int pass = 0; pass < 142858; pass++) {
        x = with(stream, "sub", with(stream, "add", x, pass % 5 + 1), pass % 5);
        x = with(stream, "mul", with(stream, "mul", x, 4), 0.25);
        x = then(stream, "abs", NULL, then(stream, "neg", NULL, then(stream, "floor", NULL, x)));
        assert_true(frit_stream_count(stream, "waiting") <= 256);
    }
    assert_true(first_of(x) == 142859);
    assert_in_range(frit_stream_count(stream, "compilations"), 1, 4);
    frit_stream_free(stream);
}

static void test_ops_with_no_pattern_stop_compiling(void **state) {
    frit_stream *stream = *state;
    frit_array *x = ones(stream, 2);
    float expected = 1;
    uint32_t dice = 1;
    for (int i = 0; i < 12000; i++) {
        dice = dice * 1664525 + 1013904223;
        x = with(stream, dice >> 31 ? "add" : "sub", x, 1);
        expected += dice >> 31 ? 1 : -1;
    }
    assert_true(first_of(x) == expected);
    assert_in_range(frit_stream_count(stream, "compilations"), 1, 20);
}

static const char *somewhere(void *data) {
    return data;
}

static void test_a_fault_spoils_only_what_depends_on_it(void **state) {
    frit_stream *stream = *state;
    frit_stream_set_locator(stream, somewhere, "train.c:40");
    frit_array *x = with(stream, "add", ones(stream, 3), 1);
    frit_array *index = frit_array_number(stream, FRIT_I64, &(int64_t){7});
    frit_array *bad = then(stream, "neg", NULL, FRIT_RECORD(stream, "take", NULL, x, index));
    assert_true(first_of(then(stream, "sum", NULL, x)) == 6);
    assert_null(frit_array_data(bad));
    assert_int_equal(frit_stream_status(stream), FRIT_ERROR_FAULT);
    assert_mentions(frit_stream_error(stream), "train.c:40: take: ");
    assert_null(then(stream, "exp", NULL, then(stream, "exp", NULL, bad)));
    assert_mentions(frit_stream_error(stream), "train.c:40: take: ");
    assert_count(stream, "waiting", 0);
    frit_array_free(index);
}

static void test_refusals_come_at_once(void **state) {
    frit_stream *stream = *state, *other = stream_on("reference");
    frit_array *x = ones(stream, 3), *y = ones(stream, 4), *foreign = ones(other, 3);
    frit_array *bytes = FRIT_RECORD(stream, "convert", "dtype=u8", x);
    frit_array *minus = frit_array_number(stream, FRIT_I64, &(int64_t){-1});
    frit_stream_free(other);
    const struct {
        const char *op, *attributes;
        frit_array *operands[2];
        const char *message;
    } cases[] = {
        {"add", NULL, {x, y}, "do not broadcast"},
        {"plus", NULL, {x, x}, "there is no op named"},
        {"add", NULL, {x, foreign}, "another stream"},
        {"add", NULL, {bytes, minus}, "add: u8 cannot hold -1"},
        {"copy", NULL, {x, x}, "an array never changes"},
        {"full", "shape=[n]", {x, x}, "arrays have no symbols, such as n"},
        {"sink", NULL, {x, y}, "it has 0 results"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_null(frit_record(stream, cases[i].op, 2, cases[i].operands, cases[i].attributes));
        assert_mentions(frit_stream_error(stream), cases[i].message);
    }
    frit_array *all[] = {x, y, foreign, bytes, minus};
    for (int i = 0; i < 5; i++) frit_array_free(all[i]);
}

static void test_checks_and_extents_from_data_run_at_once(void **state) {
    frit_stream *stream = *state;
    frit_array *const *results;
    frit_array *x = ones(stream, 9), *size = with(stream, "mul", ones(stream, 1), 4);
    size = then(stream, "item", NULL, size);
    frit_array *head = FRIT_RECORD(stream, "dynamic_truncate", NULL, x, size);
    assert_int_equal(frit_array_shape(head)[0], 4);
    assert_true(first_of(then(stream, "sum", NULL, head)) == 4);
    frit_array *never = with(stream, "less", x, 0);
    assert_int_equal(frit_record_many(stream, "check", 1, &never, "message=negative", &results),
                     -1);
    assert_mentions(frit_stream_error(stream), "negative");
    frit_array_free(never);
    frit_array_free(size);
}

static void count_release(void *owner) {
    ++*(int *)owner;
}

static void test_borrowed_memory_is_released_when_no_op_needs_it(void **state) {
    frit_stream *stream = *state;
    int released = 0;
    frit_array *x = frit_array_borrow(stream, FRIT_F32, SHAPE(2), STRIDES(8), FLOATS(1, 2, 3, 4),
                                      count_release, &released);
    assert_null(frit_array_writable_data(x));
    frit_array *y = then(stream, "neg", NULL, x);
    assert_int_equal(released, 0);
    assert_floats(frit_array_data(y), -1, -3);
    assert_int_equal(released, 1);
    frit_array_free(y);
}

static frit_array *slope(frit_tape *tape, frit_array *y, frit_array *x) {
    frit_array *const *results;
    assert_int_equal(frit_tape_derive(tape, "grad", 2, (frit_array *[]){y, x}, &results), 1);
    frit_array *gradient = results[0];
    frit_array_free(y);
    frit_array_free(x);
    frit_tape_free(tape);
    return gradient;
}

/* The second derivative of (3x)^4 at 1 is 972. */
static void test_tapes_nest_and_survive_reads(void **state) {
    frit_stream *stream = *state;
    frit_array *start = then(stream, "item", NULL, ones(stream, 1));
    frit_tape *outer = frit_tape_new(stream), *inner = frit_tape_new(stream);
    frit_array *u = frit_tape_watch(outer, start), *x = frit_tape_watch(inner, u);
    frit_array *square = then(stream, "square", NULL, with(stream, "mul", frit_array_hold(x), 3));
    assert_floats(frit_array_data(square), 9);
    frit_array *first = slope(inner, then(stream, "square", NULL, square), x);
    assert_floats(frit_array_data(first), 324);
    assert_true(frit_array_varies(first));
    frit_array *second = slope(outer, first, u);
    assert_false(frit_array_varies(second));
    assert_true(first_of(second) == 972);
    assert_null(FRIT_RECORD(stream, "grad", NULL, start, start));
    assert_mentions(frit_stream_error(stream), "needs a tape");
    frit_array_free(start);
}

static int always(void *data) {
    (void)data;
    return 1;
}

static void test_an_interrupted_compiler_leaves_the_ops_waiting(void **state) {
    frit_stream *stream = *state;
    char folder[] = "/tmp/frit-lazy-XXXXXX";
    frit_options *options = frit_options_new();
    frit_options_set_cache(options, mkdtemp(folder));
    frit_options_set_interrupt(options, always, NULL);
    frit_stream_set_options(stream, options);
    frit_array *y = with(stream, "add", ones(stream, 3), 1);
    assert_null(frit_array_data(y));
    assert_string_equal(frit_stream_error(stream), "compiling was interrupted");
    frit_options_set_device(options, "reference");
    frit_stream_set_options(stream, options);
    assert_true(first_of(y) == 2);
    frit_options_free(options);
    assert_int_equal(remove(folder), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_only_what_is_held_is_stored),
        TEST(test_a_view_is_stored_only_if_it_is_read),
        TEST(test_changing_numbers_and_sizes_share_a_plan),
        TEST(test_ops_that_refuse_symbols_have_a_plan_for_each_size),
        TEST(test_the_cache_is_bounded),
        TEST(test_a_million_steps_that_are_never_read),
        TEST(test_ops_with_no_pattern_stop_compiling),
        TEST(test_a_fault_spoils_only_what_depends_on_it),
        TEST(test_refusals_come_at_once),
        TEST(test_checks_and_extents_from_data_run_at_once),
        TEST(test_borrowed_memory_is_released_when_no_op_needs_it),
        TEST(test_tapes_nest_and_survive_reads),
        TEST(test_an_interrupted_compiler_leaves_the_ops_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
