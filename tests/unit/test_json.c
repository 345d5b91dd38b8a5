/* The reader of JSON, against RFC 8259 and the UTF-8 of RFC 3629. */
#include <stdlib.h>
#include <string.h>

#include "formats/json.h"
#include "support/api.h"

static frit_error error;
static frit_arena *arena;

typedef struct reading {
    frit_bytes text;
    const frit_json *value;
} reading;

static void read_text(void *data) {
    reading *job = data;
    job->value = frit_json_read(arena, "it", job->text);
}

/* The copy has no terminator, so that the sanitizer sees any reading past its end. */
static const frit_json *parse_start(const char *text, size_t length) {
    char *copy = memcpy(malloc(length ? length : 1), text, length);
    reading job = {{copy, length}, NULL};
    frit_try(&error, read_text, &job);
    free(copy);
    return job.value;
}

static const frit_json *parse(const char *text) {
    return parse_start(text, strlen(text));
}

static void values_nest_and_keep_their_order(void **state) {
    (void)state;
    const char text[] =
        " {\"b\" : [ true,false , null,{ } ,[], -1.5e+3],\r\n\t\"a\":\"\\u00e9\\n\"}";
    const frit_json *list = parse(text)->first, *item = list->first;
    assert_true(list->kind == FRIT_JSON_LIST && list->count == 6 && *list->key == 'b');
    assert_true(*list->next->key == 'a' && !list->next->next);
    assert_true(item->integer == 1 && item->next->integer == 0);
    const frit_json_kind kinds[] = {FRIT_JSON_BOOL,   FRIT_JSON_BOOL, FRIT_JSON_NULL,
                                    FRIT_JSON_OBJECT, FRIT_JSON_LIST, FRIT_JSON_REAL};
    for (int i = 0; i < FRIT_COUNT(kinds); i++, item = item->next)
        assert_int_equal(item->kind, kinds[i]);
    for (size_t length = 0; length < strlen(text); length++) assert_null(parse_start(text, length));
}

static void integers_are_exact_or_are_not_integers(void **state) {
    (void)state;
    assert_true(parse("9223372036854775807")->integer == INT64_MAX);
    assert_true(parse("-9223372036854775808")->integer == INT64_MIN);
    assert_true(parse("-0")->kind == FRIT_JSON_INTEGER && parse("-0")->integer == 0);
    const char *const reals[] = {"9223372036854775808", "-9223372036854775809", "1.0", "1e0",
                                 "0E-1"};
    for (int i = 0; i < FRIT_COUNT(reals); i++)
        assert_int_equal(parse(reals[i])->kind, FRIT_JSON_REAL);
}

static void strings_become_utf8(void **state) {
    (void)state;
    assert_string_equal(parse("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"")->string, "\"\\/\b\f\n\r\t");
    const char edges[] =
        "\x7f\xc2\x80\xdf\xbf\xe0\xa0\x80\xef\xbf\xbf\xf0\x90\x80\x80\xf4\x8f\xbf\xbf";
    assert_string_equal(
        parse("\"\\u007f\\u0080\\u07FF\\u0800\\uffff\\ud800\\udc00\\uDBFF\\uDFFF\"")->string,
        edges);
    char quoted[sizeof edges + 2] = "\"";
    assert_string_equal(parse(strcat(strcat(quoted, edges), "\""))->string, edges);
}

static void what_is_not_json_is_refused(void **state) {
    (void)state;
    const char *const wrong[] = {"01",
                                 "+1",
                                 "-",
                                 "1.",
                                 ".5",
                                 "1e",
                                 "NaN",
                                 "tru",
                                 "1 2",
                                 "[1,]",
                                 "[,]",
                                 "[1}",
                                 "{1:2}",
                                 "{\"a\"}",
                                 "{\"a\":1,}",
                                 "'a'",
                                 "\"\n\"",
                                 "\"\\x41\"",
                                 "\"\\u12\"",
                                 "\"\\u0000\"",
                                 "\"\\ud800\"",
                                 "\"\\udc00\\udc00\"",
                                 "\"\\ud800\\u0041\"",
                                 "\"\x80\"",
                                 "\"\xc3\"",
                                 "\"\xc0\x80\"",
                                 "\"\xe0\x9f\xbf\"",
                                 "\"\xed\xa0\x80\"",
                                 "\"\xf4\x90\x80\x80\"",
                                 "\"\xf8\x90\x80\x80\""};
    for (int i = 0; i < FRIT_COUNT(wrong); i++) {
        if (parse(wrong[i])) fail_msg("%s was read", wrong[i]);
        assert_int_equal(error.status, FRIT_ERROR_FORMAT);
    }
    assert_null(parse("[1 2]"));
    assert_string_equal(error.message,
                        "it is damaged at byte 3: a comma or a closing bracket is expected");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_nest_and_keep_their_order),
        cmocka_unit_test(integers_are_exact_or_are_not_integers),
        cmocka_unit_test(strings_become_utf8),
        cmocka_unit_test(what_is_not_json_is_refused),
    };
    arena = frit_arena_new(&error);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    frit_arena_free(arena);
    return failures;
}
