/* frit_context_profile(). The figures are tested through the command, in tests/python. */
#include "support/api.h"

static void profile_a_write(const char *device) {
    float x[] = {1, 2, 3};
    frit_context *context =
        context_for("%x = input f32[3]\n%y = add %x, %x\nwrite %y, %x\noutput %y\n", device);
    assert_done(context, frit_set_writable_input(context, "x", FRIT_F32, SHAPE(3), NULL, x));
    assert_done(context, frit_run(context));

    const char *report;
    assert_done(context, frit_context_profile(context, 2, &report));
    assert_mentions(report, "add at t:3\n");
    assert_mentions(frit_context_report(context, "trace"),
                    "\"ops\":[{\"name\":\"add\",\"origin\":\"t:3\"}]");
    assert_memory_equal(x, ((float[]){2, 4, 6}), sizeof x);
    assert_memory_equal(frit_output_data(context, 0), x, sizeof x);
    frit_context_free(context);
}

static void a_profile_changes_no_memory_of_the_callers(void **state) {
    (void)state;
    profile_a_write("cpu");
    profile_a_write("opencl");
}

static void what_cannot_be_profiled_is_an_error(void **state) {
    (void)state;
    const char *report;
    frit_context *context = context_for(
        "%x = input f32[n]\n%at = literal i64[] 3\n%y = take %x, %at\noutput %y\n", "cpu");
    assert_failed(context, frit_context_profile(context, 1, NULL), FRIT_ERROR_ARGUMENT,
                  "no data is given for input \"x\": f32[n]");
    assert_done(context, frit_set_input(context, "x", FRIT_F32, SHAPE(2), NULL, (float[]){1, 2}));
    assert_failed(context, frit_context_profile(context, -1, NULL), FRIT_ERROR_ARGUMENT,
                  "the number of runs must be from 1 to 1000, not -1");
    assert_failed(context, frit_context_profile(context, 1, &report), FRIT_ERROR_FAULT,
                  "t:4: take: index 3 is out of range for an axis of extent 2");
    assert_string_equal(report, "");
    assert_null(frit_context_report(context, "trace"));
    frit_context_free(context);
    assert_int_equal(frit_context_profile(NULL, 1, NULL), FRIT_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_changes_no_memory_of_the_callers),
        cmocka_unit_test(what_cannot_be_profiled_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
