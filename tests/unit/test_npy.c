/* The handle's rules. The format itself is held against NumPy in tests/python/test_cli_npy.py. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#include "frit/npy.h"

static const char path[] = "test_npy.npy";
static const int16_t numbers[2][3] = {{1, -2, 3}, {400, 5, -600}};
static const int64_t shape[] = {2, 3};

static int set_up(void **state) {
    *state = frit_npy_new();
    return frit_npy_write(*state, path, FRIT_I16, 2, shape, numbers) != FRIT_OK;
}

static int tear_down(void **state) {
    frit_npy_free(*state);
    return remove(path);
}

static void assert_empty(const frit_npy *npy) {
    assert_int_equal(frit_npy_dtype(npy), FRIT_NO_DTYPE);
    assert_int_equal(frit_npy_rank(npy), -1);
    assert_null(frit_npy_shape(npy));
    assert_null(frit_npy_data(npy));
}

static void assert_holds_numbers(const frit_npy *npy) {
    assert_string_equal(frit_npy_error(npy), "");
    assert_int_equal(frit_npy_dtype(npy), FRIT_I16);
    assert_int_equal(frit_npy_rank(npy), 2);
    assert_memory_equal(frit_npy_shape(npy), shape, sizeof shape);
    assert_memory_equal(frit_npy_data(npy), numbers, sizeof numbers);
}

static void test_a_tensor_can_be_written_over_its_own_file(void **state) {
    frit_npy *npy = *state;
    assert_empty(npy);
    assert_int_equal(frit_npy_read(npy, path), FRIT_OK);
    assert_int_equal(
        frit_npy_write(npy, path, FRIT_I16, 2, frit_npy_shape(npy), frit_npy_data(npy)), FRIT_OK);
    assert_holds_numbers(npy);
    assert_int_equal(frit_npy_read(npy, path), FRIT_OK);
    assert_holds_numbers(npy);
}

static void test_a_failed_read_leaves_no_tensor_and_does_not_stick(void **state) {
    frit_npy *npy = *state;
    assert_int_equal(frit_npy_read(npy, path), FRIT_OK);
    assert_int_equal(frit_npy_read(npy, "absent.npy"), FRIT_ERROR_FILE);
    assert_non_null(strstr(frit_npy_error(npy), "absent.npy"));
    assert_empty(npy);
    assert_int_equal(frit_npy_read(npy, path), FRIT_OK);
    assert_holds_numbers(npy);
}

static void test_wrong_arguments_leave_the_file_alone(void **state) {
    frit_npy *npy = *state;
    const frit_status wrong = FRIT_ERROR_ARGUMENT;
    assert_int_equal(frit_npy_write(NULL, path, FRIT_I16, 2, shape, numbers), wrong);
    assert_int_equal(frit_npy_write(npy, NULL, FRIT_I16, 2, shape, numbers), wrong);
    assert_int_equal(frit_npy_write(npy, path, FRIT_NO_DTYPE, 2, shape, numbers), wrong);
    assert_int_equal(frit_npy_write(npy, path, (frit_dtype)99, 2, shape, numbers), wrong);
    assert_int_equal(frit_npy_write(npy, path, FRIT_I16, 2, NULL, numbers), wrong);
    assert_int_equal(frit_npy_write(npy, path, FRIT_I16, 1, (int64_t[]){-1}, numbers), wrong);
    assert_int_equal(frit_npy_write(npy, path, FRIT_I16, 2, shape, NULL), wrong);
    assert_int_equal(frit_npy_read(NULL, path), wrong);
    assert_int_equal(frit_npy_read(npy, NULL), wrong);
    assert_empty(NULL);
    assert_int_equal(frit_npy_read(npy, path), FRIT_OK);
    assert_holds_numbers(npy);
}

static void test_only_a_regular_file_is_replaced(void **state) {
    assert_int_equal(frit_npy_write(*state, ".", FRIT_I16, 2, shape, numbers), FRIT_ERROR_FILE);
    assert_string_equal(frit_npy_error(*state), "cannot write .: it is not a regular file");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_a_tensor_can_be_written_over_its_own_file),
        TEST(test_a_failed_read_leaves_no_tensor_and_does_not_stick),
        TEST(test_wrong_arguments_leave_the_file_alone),
        TEST(test_only_a_regular_file_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
