#include "graph/reader.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "graph/numeral.h"

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

enum { LONGEST_QUOTATION = 40 }; /* of the text, in a message */

static bool is_among(int byte, const char *set) {
    return byte > 0 && strchr(set, byte);
}

/* The length of the run of these bytes that starts at `from`. */
static size_t span(const frit_reader *in, const char *from, const char *set) {
    const char *at = from;
    while (at < in->end && is_among(*at, set)) at++;
    return (size_t)(at - from);
}

static const char *take(frit_reader *in, size_t length) {
    frit_text text = {.arena = in->arena};
    frit_text_append(&text, in->at, length);
    in->at += length;
    return text.bytes;
}

void frit_reader_fail(const frit_reader *in, const char *format, ...) {
    frit_text message = {.arena = in->arena};
    va_list arguments;
    va_start(arguments, format);
    frit_text_print_list(&message, format, arguments);
    va_end(arguments);
    frit_raise(frit_arena_error(in->arena), in->status, "%s", message.bytes);
}

void frit_reader_expected(frit_reader *in, const char *wanted) {
    int next = frit_reader_peek(in);
    if (next == FRIT_END_OF_TEXT || next == '\n')
        frit_reader_fail(in, "expected %s, found the end of the %s", wanted,
                         next == '\n' ? "line" : "text");
    if (next < ' ' || next > '~')
        frit_reader_fail(in, "expected %s, found the byte 0x%02x", wanted, (unsigned)next);
    size_t length = is_among(next, "%" LETTERS DIGITS) ? span(in, in->at + 1, LETTERS DIGITS) : 0;
    frit_reader_fail(in, "expected %s, found `%.*s`", wanted,
                     length < LONGEST_QUOTATION ? (int)length + 1 : LONGEST_QUOTATION, in->at);
}

/* ---- Blanks and punctuation ---- */

int frit_reader_peek(frit_reader *in) {
    for (;;) {
        in->at += span(in, in->at, in->brackets > 0 ? " \t\r\n" : " \t\r");
        if (in->at == in->end || *in->at != '#') break;
        while (in->at < in->end && *in->at != '\n') in->at++;
    }
    in->mark = in->at;
    return in->at < in->end ? (unsigned char)*in->at : FRIT_END_OF_TEXT;
}

bool frit_reader_accept(frit_reader *in, const char *punctuation) {
    size_t length = strlen(punctuation);
    frit_reader_peek(in);
    if ((size_t)(in->end - in->at) < length || memcmp(in->at, punctuation, length) != 0)
        return false;
    in->at += length;
    return true;
}

void frit_reader_expect(frit_reader *in, const char *punctuation) {
    if (!frit_reader_accept(in, punctuation))
        frit_reader_expected(in, frit_format(in->arena, "`%s`", punctuation));
}

void frit_reader_open(frit_reader *in, const char *bracket) {
    frit_reader_expect(in, bracket);
    in->brackets++;
}

void frit_reader_close(frit_reader *in, const char *bracket) {
    frit_reader_expect(in, bracket);
    in->brackets--;
}

bool frit_reader_has_item(frit_reader *in, int index) {
    if (index == 0) frit_reader_open(in, "[");
    if (index > 0 && frit_reader_peek(in) != ']' && !frit_reader_accept(in, ","))
        frit_reader_expected(in, "`,` or `]`");
    if (frit_reader_peek(in) != ']') return true;
    frit_reader_close(in, "]");
    return false;
}

/* ---- Names ---- */

bool frit_reader_sees_word(frit_reader *in) {
    return is_among(frit_reader_peek(in), LETTERS);
}

const char *frit_read_word(frit_reader *in, const char *wanted) {
    if (!frit_reader_sees_word(in)) frit_reader_expected(in, wanted);
    return take(in, span(in, in->at, LETTERS DIGITS));
}

/* After a backslash. */
static char read_escape(frit_reader *in) {
    if (in->at < in->end && is_among(*in->at, "\"\\")) return *in->at++;
    char digits[3] = {0};
    if (in->end - in->at >= 3 && *in->at == 'x') memcpy(digits, in->at + 1, 2);
    if (strspn(digits, DIGITS "abcdefABCDEF") != 2 || strcmp(digits, "00") == 0) {
        in->mark = in->at - 1;
        frit_reader_fail(in, "the escapes are \\\", \\\\, and \\x01 to \\xff");
    }
    in->at += 3;
    return (char)strtol(digits, NULL, 16);
}

/* In another encoding, a name would silently be another name. */
static void read_character(frit_reader *in, frit_text *text) {
    char bytes[5] = {0};
    memcpy(bytes, in->at, in->end - in->at < 4 ? (size_t)(in->end - in->at) : 4);
    int length = frit_first_character(bytes, &(uint32_t){0});
    if (!length) {
        in->mark = in->at;
        frit_reader_fail(
            in, "the string is not UTF-8; save the text as UTF-8, or write the byte as \\x%02x",
            (unsigned char)*bytes);
    }
    frit_text_append(text, bytes, (size_t)length);
    in->at += length;
}

static const char *read_string(frit_reader *in) {
    frit_text text = {.arena = in->arena};
    for (in->at++; in->at < in->end && *in->at && *in->at != '\n';) {
        if (!is_among(*in->at, "\"\\")) {
            read_character(in, &text);
        } else if (*in->at++ == '"') {
            return frit_text_string(&text);
        } else {
            frit_text_append(&text, &(char){read_escape(in)}, 1);
        }
    }
    frit_reader_fail(in, "the string does not end on its line");
}

const char *frit_read_name(frit_reader *in, const char *wanted) {
    return frit_reader_peek(in) == '"' ? read_string(in) : frit_read_word(in, wanted);
}

const char *frit_read_value_name(frit_reader *in) {
    size_t length = frit_reader_peek(in) == '%' ? span(in, in->at + 1, LETTERS DIGITS) : 0;
    if (length == 0) frit_reader_expected(in, "a value such as `%x`");
    in->at++;
    return take(in, length);
}

/* ---- Numbers ---- */

static const char *take_numeral(frit_reader *in, const char *bytes, frit_dtype dtype) {
    frit_reader_peek(in);
    size_t length = span(in, in->at, bytes);
    if (length == 0) frit_reader_expected(in, dtype == FRIT_BOOL ? "true or false" : "a number");
    return take(in, length);
}

static void convert(const frit_reader *in, const char *numeral, frit_dtype dtype, void *element) {
    if (!frit_numeral_parse(dtype, numeral, element))
        frit_reader_fail(in, "`%.*s` is not a value of %s", LONGEST_QUOTATION, numeral,
                         frit_dtypes[dtype].name);
}

void frit_read_numeral(frit_reader *in, frit_dtype dtype, void *element) {
    convert(in, take_numeral(in, LETTERS DIGITS ".+-()", dtype), dtype, element);
}

bool frit_reader_sees_digit(frit_reader *in) {
    return is_among(frit_reader_peek(in), DIGITS);
}

static int64_t read_digits_after(frit_reader *in, const char *sign) {
    const char *digits = take_numeral(in, LETTERS DIGITS ".", FRIT_I64);
    int64_t value;
    convert(in, frit_format(in->arena, "%s%s", sign, digits), FRIT_I64, &value);
    return value;
}

int64_t frit_read_digits(frit_reader *in) {
    return read_digits_after(in, "");
}

int64_t frit_read_negated_digits(frit_reader *in) {
    return read_digits_after(in, "-");
}
