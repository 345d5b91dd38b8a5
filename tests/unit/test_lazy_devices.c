/* Lazy tensors on a GPU, through the public API. */
#include "frit/gpu.h"
#include "frit/lazy.h"
#include "support/api.h"

static const int64_t three[] = {3};

static void assert_holds(frit_array *array, const float expected[3]) {
    frit_array *on_host = frit_array_copy(array, "cpu");
    assert_string_equal(frit_array_device(on_host), "cpu");
    assert_memory_equal(frit_array_data(on_host), expected, 3 * sizeof *expected);
    frit_array_free(on_host);
}

static void test_results_stay_and_their_memory_is_used_again(void **state) {
    frit_stream *stream = *state;
    const float numbers[] = {1, 0, 2, 0, 3};
    frit_array *gapped =
        frit_array_borrow(stream, FRIT_F32, 1, three, (int64_t[]){8}, numbers, NULL, NULL);
    frit_array *x = frit_array_copy(gapped, "opencl:0");
    frit_array *half = frit_array_number(stream, FRIT_F64, &(double){0.5});
    frit_array *y = FRIT_RECORD(stream, "mul", NULL, x, half);
    assert_string_equal(frit_array_device(y), "opencl");
    assert_holds(y, (float[]){0.5F, 1, 1.5F});

    assert_null(FRIT_RECORD(stream, "add", NULL, gapped, y));
    assert_string_equal(frit_stream_error(stream),
                        "add: it mixes the devices opencl and cpu; move a tensor first");
    const void *address = frit_array_data(y);
    frit_array_free(y);
    frit_array *ones = frit_record_on(stream, "opencl", "ones", 0, NULL, "shape=[3] dtype=f32");
    assert_ptr_equal(frit_array_data(ones), address);
    assert_holds(ones, (float[]){1, 1, 1});
    frit_array *made[] = {gapped, x, half, ones};
    for (size_t i = 0; i < sizeof made / sizeof made[0]; i++) frit_array_free(made[i]);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void test_memory_of_a_device_is_borrowed_and_written(void **state) {
    const float numbers[] = {4, 5, 6};
    frit_gpu *gpu = frit_gpu_open("opencl");
    void *address = frit_gpu_allocate(gpu, sizeof numbers);
    assert_int_equal(frit_gpu_upload(gpu, address, numbers, sizeof numbers), FRIT_OK);
    int releases = 0;
    frit_array *lent = frit_array_borrow_on(*state, "opencl", FRIT_F32, 1, three, address,
                                            count_release, &releases);
    frit_array *own = frit_array_new_on(*state, "opencl", FRIT_F32, 1, three);
    assert_null(frit_array_writable_data(lent));
    assert_int_equal(frit_gpu_copy(gpu, frit_array_writable_data(own), address, sizeof numbers),
                     FRIT_OK);
    assert_holds(lent, numbers);
    assert_holds(own, numbers);
    frit_array_free(lent);
    frit_array_free(own);
    assert_int_equal(releases, 1);
    frit_gpu_release(gpu, address);
    frit_gpu_free(gpu);
}

static void test_names_that_hold_no_tensors(void **state) {
    const char *names[] = {NULL, "", "reference", "cpu:1", "opencl:", "opencl:63"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        assert_null(frit_array_new_on(*state, names[i], FRIT_F32, 1, three));
    assert_int_equal(frit_stream_status(*state), FRIT_ERROR_DEVICE);
    assert_null(frit_array_copy(NULL, "opencl"));
}

static int set_up(void **state) {
    *state = frit_stream_new(NULL);
    return 0;
}

static int tear_down(void **state) {
    frit_stream_free(*state);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_results_stay_and_their_memory_is_used_again),
        TEST(test_memory_of_a_device_is_borrowed_and_written),
        TEST(test_names_that_hold_no_tensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
