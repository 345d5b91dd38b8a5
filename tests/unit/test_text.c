/* Printing and parsing. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/numeral.h"
#include "graph/parse.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "ops/named.h"
#include "support/graph_text.h"

typedef struct reading {
    frit_arena *arena;
    frit_bytes text;
    frit_op_builder *builder;
    const char *printed;
} reading;

static void read_and_print(void *data) {
    reading *job = data;
    frit_graph *graph = graph_empty(job->arena);
    frit_parse_graph(graph, "t.frit", job->text, job->builder);
    frit_graph_verify(graph);
    frit_text printed = {.arena = job->arena};
    frit_graph_print(&printed, graph);
    job->printed = printed.bytes;
}

static frit_bytes bytes_of(const char *text) {
    return (frit_bytes){text, strlen(text)};
}

static const char *reprint(frit_arena *arena, const char *text, frit_op_builder *builder) {
    reading job = {.arena = arena, .text = bytes_of(text), .builder = builder};
    read_and_print(&job);
    return job.printed;
}

static const char everything[] =
    "frit 1\n"
    "%0 = input x f32[n,6]\n"
    "%1 = input \"a \\\"b\\\" \\\\ \\x0a # \xc3\xa9\" i64[\"odd size\",min]\n"
    "%2 = literal bool[2] [true,false]\n"
    "check %2 message=\"it is \\\"false\\\"\"\n"
    "%3, %4 = composite %0 name=pair axes=[-1] keep_axes=true epsilon=1e-05 sizes=[n,2] {\n"
    "  %5 = input f32[n,6]\n"
    "  %6 = composite %5 name=\"in.ner\" dtype=i8 shape=[2] values=[-128,127] {\n"
    "    %7 = input f32[n,6]\n"
    "    %8 = reshape %7 shape=[12,n/2]  # f32[12,n/2]\n"
    "    output %8\n"
    "  }  # f32[12,n/2]\n"
    "  output %6\n"
    "  output %5\n"
    "}  # f32[12,n/2], f32[n,6]\n"
    "%9 = weight \"fc.weight\" f64[0,3]\n"
    "%10 = extent value=min(min, 4) - 1  # i64[]\n"
    "%11 = literal u64[] 18446744073709551615\n"
    "require n <= 512 \"too long\"\n"
    "output y = %3\n"
    "output \"\" = %3\n"
    "output output = %4\n"
    "output w = %9\n"
    "output e = %10\n"
    "output f32 = %11\n";

GRAPH_TEST(test_printed_text_is_a_fixed_point) {
    assert_string_equal(reprint(arena, everything, NULL), everything);
    assert_string_equal(reprint(arena, everything, frit_build_named), everything);
}

GRAPH_TEST(test_text_as_people_write_it) {
    const char *clean = "frit 1\n"
                        "%0 = input x f32[2,2]\n"
                        "%1 = input f32 f32[]\n"
                        "%2 = literal f32[2,2] [1,0.5,-3,400]\n"
                        "%3 = concat %0, %2 axis=0  # f32[4,2]\n"
                        "output y = %3\n";
    const char *typed = "\xef\xbb\xbf# A comment first\r\n"
                        "\r\n"
                        "frit\t1 # the version\r\n"
                        "\t%x=input f32[ 2 , 1+1 ]\r\n"
                        "%z = input f32 f32[]\r\n"
                        "%w = literal f32[2,2] [ # rows\r\n"
                        "    [+1., .5],\r\n"
                        "    [-3, 4E2],\r\n"
                        "]\r\n"
                        "%y = concat %x,%w, axis = 0\r\n"
                        "output %y";
    assert_string_equal(reprint(arena, typed, NULL), clean);
}

/* A stray byte, an overlong form, a surrogate, a code past U+10FFFF, and a cut character. */
GRAPH_TEST(test_text_is_utf8_whatever_the_names) {
    const char *text =
        "frit 1\n"
        "%0 = input \"\\xe9 \\xc0\\xaf \\xed\\xa0\\x80 \\xf4\\x90\\x80\\x80\" f32[]\n"
        "output \"\xf0\x9f\x98\x80\\xe2\\x82\" = %0\n";
    assert_string_equal(reprint(arena, text, NULL), text);
}

GRAPH_TEST(test_compositions_come_from_the_builder) {
    const char *printed = reprint(
        arena, "frit 1\n%x = input f32[n,3]\n%y = softmax %x axis=1\noutput %y", frit_build_named);
    assert_non_null(strstr(printed, "composite %0 name=softmax"));
    assert_string_equal(reprint(arena, printed, NULL), printed);
}

GRAPH_TEST(test_the_manuals_example_is_a_program) {
    frit_bytes page = frit_file_map(arena, FRIT_SOURCE_DIR "/docs/text-format.md");
    const char *start = strstr(frit_format(arena, "%.*s", (int)page.length, page.data), "frit 1\n");
    assert_non_null(start);
    const char *example = frit_format(arena, "%.*s", (int)(strstr(start, "```") - start), start);
    assert_non_null(strstr(reprint(arena, example, frit_build_named), "output probabilities"));
}

GRAPH_TEST(test_only_requirements_that_no_node_implies_are_printed) {
    const char *printed = graph_to_text(graph_from_text(arena, "%x = input f32[n]\n"
                                                               "%dead = iota shape=[9 - n] axis=0\n"
                                                               "%y = reshape %x shape=[2,n/2]\n"
                                                               "require n > 1\n"
                                                               "require n >= 0\n"
                                                               "output %y\n"));
    assert_string_equal(
        printed, "%0 = input x f32[n]\n"
                 "%1 = reshape %0 shape=[2,n/2]\n"
                 "require 0 <= -n + 9 \"t.frit:3: iota: the extent -n + 9 of axis 0 is negative\"\n"
                 "require 1 < n \"t.frit:5: 1 < n is required\"\n"
                 "output y = %1\n");
    const frit_graph *again = graph_from_text(arena, printed);
    assert_int_equal(again->requirements.count, 3);
    assert_string_equal(graph_to_text(again), printed);
}

/* ---- Extents ---- */

GRAPH_TEST(test_extents_have_the_precedence_of_c) {
    /* clang-format off */
    static const struct { const char *text; int64_t value; } cases[] = {
        {"a + b*2", 13}, {"(a + b)*2", 20}, {"a - b - 1", 3}, {"a/b*b", 6}, {"-a/2", -4},
        {"-(a/2)", -3}, {"a %4", 3}, {"-a % b", 2}, {"a - -b", 10}, {"a/0", 0},
        {"min(a, b) + max(a, 9)", 12}, {"stretch(b - 2, a)", 7},
        {"select(a > b, 1, 0)", 1}, {"select(b >= a, 1, 0)", 0}, {"select(not(a != 7), 1, 0)", 1},
        {"select(a == 7 | a < b & b <= 0, 1, 0)", 1}, {"select(a == 7 ^ b == 3, 1, 0)", 0},
        {"select(a < b == b < 2, 1, 0)", 1},
    };
    /* clang-format on */
    frit_graph *graph = graph_empty(arena);
    frit_parse_type(graph, "f32[a,b]");
    for (int i = 0; i < FRIT_COUNT(cases); i++) {
        const char *attribute = frit_format(arena, "value=%s", cases[i].text);
        int64_t value;
        assert_true(frit_expr_evaluate(frit_parse_attributes(graph, attribute).value,
                                       (const int64_t[]){7, 3}, &value));
        if (value != cases[i].value) fail_msg("%s is %lld", cases[i].text, (long long)value);
    }
}

static uint64_t draw(uint64_t *seed) {
    return frit_hash_word(0, ++*seed);
}

GRAPH_TEST(test_the_lowest_index_reads_back) {
    frit_graph *graph = graph_empty(arena);
    frit_expr lowest = frit_expr_index(graph->pool, INT64_MIN);
    frit_expr m = frit_expr_symbol(graph->pool, "m"), n = frit_expr_symbol(graph->pool, "n");
    assert_ptr_equal(frit_parse_attributes(graph, "value=-9223372036854775808").value, lowest);
    frit_expr multiple = frit_expr_mul(n, lowest);
    const frit_expr extents[] = {lowest, multiple, frit_expr_add(m, lowest),
                                 frit_expr_add(m, multiple)};
    for (int i = 0; i < FRIT_COUNT(extents); i++) {
        const char *text = frit_format(arena, "value=%s", frit_expr_text(arena, extents[i]));
        assert_ptr_equal(frit_parse_attributes(graph, text).value, extents[i]);
    }
}

static frit_expr random_extent(frit_pool *pool, uint64_t *seed, int depth) {
    static const frit_scalar_op ops[] = {FRIT_SCALAR_ADD, FRIT_SCALAR_SUB,     FRIT_SCALAR_MUL,
                                         FRIT_SCALAR_DIV, FRIT_SCALAR_REM,     FRIT_SCALAR_MIN,
                                         FRIT_SCALAR_MAX, FRIT_SCALAR_STRETCH, FRIT_SCALAR_LT,
                                         FRIT_SCALAR_LE,  FRIT_SCALAR_EQ,      FRIT_SCALAR_NE};
    static const char *const names[] = {"a", "true", "c d"};
    if (depth == 0 || draw(seed) % 8 == 0)
        return draw(seed) % 2 ? frit_expr_symbol(pool, names[draw(seed) % 3])
                              : frit_expr_index(pool, (int64_t)(draw(seed) % 12) - 3);
    frit_expr a = random_extent(pool, seed, depth - 1);
    frit_expr b = random_extent(pool, seed, depth - 1);
    frit_expr result = frit_expr_binary(ops[draw(seed) % FRIT_COUNT(ops)], a, b);
    if (result->dtype == FRIT_INDEX) return result;
    frit_expr other = frit_expr_lt(random_extent(pool, seed, 0), a);
    result = frit_expr_binary(FRIT_SCALAR_AND + draw(seed) % 3, result, other);
    return frit_expr_select(draw(seed) % 2 ? result : frit_expr_unary(FRIT_SCALAR_NOT, result), a,
                            b);
}

GRAPH_TEST(test_random_extents_read_back_as_themselves) {
    frit_graph *graph = graph_empty(arena);
    uint64_t seed = 0;
    for (int i = 0; i < 3000; i++) {
        frit_expr extent = random_extent(graph->pool, &seed, 3);
        const char *text = frit_expr_text(arena, extent);
        frit_expr again = frit_parse_attributes(graph, frit_format(arena, "value=%s", text)).value;
        if (again != extent) fail_msg("%s reads as %s", text, frit_expr_text(arena, again));
    }
}

/* The product of these is printed as a sum, and a sum joins a remainder to its quotient. */
GRAPH_TEST(test_products_with_remainders_read_back) {
    frit_graph *graph = graph_empty(arena);
    frit_expr extent = frit_parse_attributes(graph, "value=(a - a % 2)*(b/2)").value;
    const char *again = frit_format(arena, "value=%s", frit_expr_text(arena, extent));
    assert_ptr_equal(frit_parse_attributes(graph, again).value, extent);
}

/* Each window, like each slice, puts an extent inside one more bracket. */
GRAPH_TEST(test_the_deepest_extent_reads_back) {
    frit_graph *graph = graph_empty(arena);
    frit_expr n = frit_expr_symbol(graph->pool, "n"), extent = n;
    while (extent->depth + 2 <= FRIT_MAX_EXPR_DEPTH)
        extent = frit_expr_select(frit_expr_lt(n, frit_expr_index(graph->pool, extent->depth)), n,
                                  frit_expr_plus(extent, 1));
    const char *type = frit_format(arena, "f32[%s]", frit_expr_text(arena, extent));
    assert_ptr_equal(frit_parse_type(graph, type).shape[0], extent);
}

/* ---- Numbers ---- */

static void assert_numeral(frit_arena *arena, frit_dtype dtype, const void *element,
                           const char *expected) {
    frit_text text = {.arena = arena};
    frit_numeral_print(&text, dtype, element);
    if (expected) assert_string_equal(text.bytes, expected);
    frit_number again;
    assert_true(frit_numeral_parse(dtype, text.bytes, &again));
    assert_memory_equal(&again, element, frit_dtypes[dtype].size);
}

GRAPH_TEST(test_numbers_keep_their_bits) {
    assert_numeral(arena, FRIT_F32, &(float){0.1F}, "0.1");
    assert_numeral(arena, FRIT_F32, &(float){-0.0F}, "-0");
    assert_numeral(arena, FRIT_F32, &(float){FLT_MAX}, "3.4028235e+38");
    assert_numeral(arena, FRIT_F32, &(float){-INFINITY}, "-inf");
    assert_numeral(arena, FRIT_F32, &(float){NAN}, "nan");
    assert_numeral(arena, FRIT_F64, &(double){0.1 + 0.2}, "0.30000000000000004");
    assert_numeral(arena, FRIT_F64, &(double){DBL_TRUE_MIN}, NULL);
    assert_numeral(arena, FRIT_F64, &(double){INFINITY}, "inf");
    assert_numeral(arena, FRIT_F64, &(double){-(double)NAN}, "-nan");
    assert_numeral(arena, FRIT_I64, &(int64_t){INT64_MIN}, "-9223372036854775808");
    float signalling;
    memcpy(&signalling, &(uint32_t){0x7f800001}, sizeof signalling);
    assert_numeral(arena, FRIT_F32, &signalling, "nan(0x1)");
    for (uint64_t seed = 0; seed < 5000;) {
        uint64_t bits = draw(&seed);
        union {
            float narrow;
            double wide;
        } element;
        memcpy(&element, &bits, sizeof element);
        assert_numeral(arena, FRIT_F32, &element, NULL);
        assert_numeral(arena, FRIT_F64, &element, NULL);
    }
}

/* It is just above the midpoint of 1 and the next float, and a double would be on the midpoint. */
GRAPH_TEST(test_floats_are_rounded_once) {
    (void)arena;
    float value;
    assert_true(frit_numeral_parse(FRIT_F32, "1.000000059604644775390625001", &value));
    assert_true(value == 1 + FLT_EPSILON);
}

GRAPH_TEST(test_numbers_outside_their_dtype_are_refused) {
    /* clang-format off */
    static const char *const cases[][2] = {
        {"i8", "128"}, {"i8", "-129"}, {"u8", "-1"}, {"u64", "18446744073709551616"}, {"i32", "1.5"},
        {"i32", "--1"}, {"bool", "2"}, {"f32", "1e39"}, {"f32", "1e"}, {"f32", "0x10"}, {"f32", "-"},
        {"f32", "nan(0x0)"}, {"f32", "nan(0x800000)"}, {"f64", "true"},
    };
    /* clang-format on */
    for (int i = 0; i < FRIT_COUNT(cases); i++)
        assert_text_refused(
            arena, frit_format(arena, "%%a = literal %4s[] %s", cases[i][0], cases[i][1]),
            FRIT_ERROR_FORMAT,
            frit_format(arena, "t.frit:2:21: `%s` is not a value of %s", cases[i][1], cases[i][0]));
}

/* ---- Errors ---- */

#define X "%x = input f32[2]\n"

GRAPH_TEST(test_syntax_errors_give_line_and_column) {
    /* clang-format off */
    static const char *const cases[][2] = {
        {X, "3:1: the program ends without an output"},
        {X "%y = neg %z", "3:10: %z is not defined"},
        {X "%x = neg %x", "3:1: %x is already defined"},
        {X "%y, %y = neg %x", "3:5: %y is already defined"},
        {X "%y neg %x", "3:4: expected `=`, found `neg`"},
        {X "%y =\n", "3:5: expected an op, found the end of the line"},
        {X "%y = add %x %x", "3:13: expected `,`, found `%x`"},
        {X "%y = add %x, 1", "3:14: expected the end of the line, found `1`"},
        {X "%y = softmax %x", "3:6: there is no primitive named softmax"},
        {X "%y = concat %x axe=0", "3:16: there is no attribute named axe"},
        {X "%y = concat %x axis=0 axis=0", "3:23: axis is given twice"},
        {X "%y = transpose %x axes=0", "3:24: expected `[`, found `0`"},
        {X "%y = transpose %x axes=[0 1]", "3:27: expected `,` or `]`, found `1`"},
        {X "%y = transpose %x axes=[0,\n", "4:1: expected a number, found the end of the text"},
        {X "%y = composite %x name=f {\noutput %x\n}", "4:8: %x is not defined in this region"},
        {X "%y = composite %x name=f {\n", "4:1: expected `}`, found the end of the text"},
        {X "output %x\n}", "4:1: expected a statement, found `}`"},
        {X "output y %x", "3:10: expected `=`, found `%x`"},
        {X "output \"\xc3\xa9\xc3\xa9\" = \xc3\xa9", "3:15: expected a value such as `%x`, found the byte 0xc3"},
        {X "output \"caf\xe9\" = %x", "3:12: the string is not UTF-8; save the text as UTF-8, or write the byte as \\xe9"},
        {X "output \"y = %x\n", "3:8: the string does not end on its line"},
        {X "output \"a\\x00\" = %x", "3:10: the escapes are \\\", \\\\, and \\x01 to \\xff"},
        {X "%y, %z = neg %x", "3:10: neg: has 1 result, not 2"},
        {X "neg %x", "3:1: neg: has 1 result, not 0"},
        {"%x = input float[2]", "2:12: there is no dtype named float"},
        {"%x = input f32[2.5]", "2:16: `2.5` is not a value of i64"},
        {"%x = input f32[n < 2]", "2:16: expected an extent, found a condition"},
        {"%x = input f32[abs(n)]", "2:19: there is no function named abs"},
        {"%x = literal f32[2] [1]", "2:23: the list has length 1, and should have 2"},
        {"%x = literal f32[2] [1,2,3]", "2:26: the list should end at length 2"},
        {"%x = literal f32[2,2] [[1],[2,3,4]]", "2:26: the list has length 1, and should have 2"},
        {"require n & 1", "2:9: expected a condition, found an extent"},
        {"require n < 0 \"never\"", "2:9: the requirement can never hold"},
    };
    /* clang-format on */
    for (int i = 0; i < FRIT_COUNT(cases); i++)
        assert_text_refused(arena, cases[i][0], FRIT_ERROR_FORMAT,
                            frit_format(arena, "t.frit:%s", cases[i][1]));
    assert_text_refused(arena, "%x = literal f32[n] [1]", FRIT_ERROR_ARGUMENT,
                        "t.frit:2:21: values need a shape without symbols");
}

static void assert_file_refused(frit_arena *arena, const char *text, frit_status status,
                                const char *message) {
    assert_raises(arena, read_and_print, &(reading){.arena = arena, .text = bytes_of(text)}, status,
                  message);
}

GRAPH_TEST(test_other_files_are_refused) {
    assert_file_refused(
        arena, "", FRIT_ERROR_FORMAT,
        "t.frit:1:1: expected `frit 1`, which starts a program, found the end of the text");
    assert_file_refused(arena, "\xef\xbb\xbf" X, FRIT_ERROR_FORMAT,
                        "t.frit:1:1: expected `frit 1`, which starts a program, found `%x`");
    assert_file_refused(arena, "\xff\xfe", FRIT_ERROR_FORMAT,
                        "t.frit:1:1: the text is UTF-16; save it as UTF-8");
    assert_file_refused(
        arena, "# old\rfrit 1\r", FRIT_ERROR_FORMAT,
        "t.frit:1:6: a line ends in CR alone; save the text with LF or CRLF line ends");
    assert_file_refused(
        arena, "frit 1\r\n# mixed\r" X, FRIT_ERROR_FORMAT,
        "t.frit:2:8: a line ends in CR alone; save the text with LF or CRLF line ends");
    assert_file_refused(
        arena, "frit 2 with more\n", FRIT_ERROR_UNSUPPORTED,
        "t.frit:1:6: the text is in version 2 of the format, and this frit reads up to version 1");
}

static const char *repeat(frit_arena *arena, const char *piece, int count) {
    frit_text text = {.arena = arena};
    for (int i = 0; i < count; i++) frit_text_print(&text, "%s", piece);
    return text.bytes;
}

static const char *nested_regions(frit_arena *arena, int depth) {
    return frit_format(arena, "%s%soutput %%x\n%s", X,
                       repeat(arena, "%y = composite %x name=f {\n" X, depth),
                       repeat(arena, "}\noutput %y\n", depth));
}

GRAPH_TEST(test_limits) {
    assert_int_equal(graph_from_text(arena, nested_regions(arena, 32))->nesting, 32);
    assert_text_refused(arena, nested_regions(arena, 100000), FRIT_ERROR_UNSUPPORTED,
                        "t.frit:67:26: regions nest more than 32 deep");
    assert_text_refused(arena, frit_format(arena, "require %s", repeat(arena, "(", 100000)),
                        FRIT_ERROR_UNSUPPORTED,
                        "t.frit:2:4009: an expression is more than 2000 levels deep");
    assert_text_refused(arena, frit_format(arena, "%%x = input f32[%s]", repeat(arena, "1,", 17)),
                        FRIT_ERROR_UNSUPPORTED, "t.frit:2:50: the type has more than 16 axes");
    assert_text_refused(
        arena, "%x = literal f32[257] [0]", FRIT_ERROR_UNSUPPORTED,
        "t.frit:2:23: 257 values are more than the 256 that a program may hold; use a weight");
}

static void parse_cut_type(void *graph) {
    frit_parse_type(graph, "f32[batch");
}

static void parse_loose_attributes(void *graph) {
    frit_parse_attributes(graph, "axis=1; groups=2");
}

GRAPH_TEST(test_fragments) {
    frit_graph *graph = graph_empty(arena);
    assert_string_equal(frit_type_text(arena, frit_parse_type(graph, " f32[batch, 768]\n")),
                        "f32[batch,768]");
    assert_int_equal(frit_parse_attributes(graph, "").given, 0);
    frit_attributes attributes = frit_parse_attributes(graph, "keep_axes=true, axes=[1, -1]");
    assert_int_equal(attributes.given, FRIT_HAS(AXES) | FRIT_HAS(KEEP_AXES));
    assert_true(attributes.keep_axes && attributes.axes.items[1] == -1);
    assert_raises(arena, parse_cut_type, graph, FRIT_ERROR_ARGUMENT,
                  "\"f32[batch\", column 10: expected `,` or `]`, found the end of the text");
    assert_raises(arena, parse_loose_attributes, graph, FRIT_ERROR_ARGUMENT,
                  "\"axis=1; groups=2\", column 7: expected an attribute, found `;`");
}

/* Damaged text is refused as the user's mistake, or else is a program that prints and reads. */
static void assert_survives(frit_arena *parent, frit_bytes text) {
    frit_error *error = frit_arena_error(parent);
    reading job = {.arena = frit_arena_child(parent), .text = text};
    if (frit_try(error, read_and_print, &job)) {
        assert_string_equal(reprint(job.arena, job.printed, NULL), job.printed);
    } else {
        if (error->status == FRIT_ERROR_INTERNAL) fail_msg("%s", error->message);
        frit_error_clear(error);
    }
    frit_arena_free(job.arena);
}

GRAPH_TEST(test_cut_and_damaged_text) {
    static const char intruders[] = "\0\n\"\\%,-(9[]{}=#x\xff";
    size_t length = sizeof everything - 1;
    char *copy = malloc(length); /* so that reading past its end is seen */
    assert_non_null(copy);
    for (size_t at = 0; at < length; at++) {
        memcpy(copy + length - at, everything, at);
        assert_survives(arena, (frit_bytes){copy + length - at, at});
        memcpy(copy, everything, length);
        for (size_t i = 0; i + 1 < sizeof intruders; i++) {
            copy[at] = intruders[i];
            assert_survives(arena, (frit_bytes){copy, length});
        }
    }
    free(copy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_printed_text_is_a_fixed_point),
        cmocka_unit_test(test_text_as_people_write_it),
        cmocka_unit_test(test_text_is_utf8_whatever_the_names),
        cmocka_unit_test(test_compositions_come_from_the_builder),
        cmocka_unit_test(test_the_manuals_example_is_a_program),
        cmocka_unit_test(test_only_requirements_that_no_node_implies_are_printed),
        cmocka_unit_test(test_extents_have_the_precedence_of_c),
        cmocka_unit_test(test_the_lowest_index_reads_back),
        cmocka_unit_test(test_random_extents_read_back_as_themselves),
        cmocka_unit_test(test_products_with_remainders_read_back),
        cmocka_unit_test(test_the_deepest_extent_reads_back),
        cmocka_unit_test(test_numbers_keep_their_bits),
        cmocka_unit_test(test_floats_are_rounded_once),
        cmocka_unit_test(test_numbers_outside_their_dtype_are_refused),
        cmocka_unit_test(test_syntax_errors_give_line_and_column),
        cmocka_unit_test(test_other_files_are_refused),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_fragments),
        cmocka_unit_test(test_cut_and_damaged_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
