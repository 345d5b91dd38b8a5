#include "formats/json.h"

#include <string.h>

enum { MOST_NESTED = 128 };

typedef struct reader {
    frit_arena *arena;
    const char *subject;
    const char *start, *at, *end;
} reader;

static void require(const reader *in, bool condition, const char *reason) {
    if (!condition)
        frit_raise(frit_arena_error(in->arena), FRIT_ERROR_FORMAT, "%s is damaged at byte %td: %s",
                   in->subject, in->at - in->start, reason);
}

/* The next byte, or 0 at the end. */
static unsigned peek(const reader *in) {
    return in->at < in->end ? (unsigned char)*in->at : 0;
}

static bool accept(reader *in, const char *token) {
    size_t length = strlen(token);
    if ((size_t)(in->end - in->at) < length || memcmp(in->at, token, length) != 0) return false;
    in->at += length;
    return true;
}

static bool accept_any(reader *in, const char *bytes) {
    bool is_there = peek(in) && strchr(bytes, *in->at);
    in->at += is_there;
    return is_there;
}

static void skip_space(reader *in) {
    while (accept_any(in, " \t\r\n")) continue;
}

/* ---- Strings ---- */

static bool is_surrogate(unsigned code) {
    return code >= 0xd800 && code <= 0xdfff;
}

static int length_in_utf8(unsigned code) {
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

static char *put_utf8(char *to, unsigned code) {
    int more = length_in_utf8(code) - 1;
    *to++ = (char)((more ? 0xff80 >> more : 0) | code >> 6 * more);
    while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}

static unsigned read_utf8(reader *in) {
    unsigned code = peek(in);
    require(in, code >= ' ', "a string holds a control character");
    in->at++;
    if (code < 0x80) return code;
    int length = 2 + (code >= 0xe0) + (code >= 0xf0);
    bool is_sound = code >= 0xc0 && code < 0xf8;
    code &= 0x7f >> length;
    for (int i = 1; i < length && (is_sound &= peek(in) >> 6 == 2); i++, in->at++)
        code = code << 6 | (peek(in) & 0x3f);
    require(in,
            is_sound && length_in_utf8(code) == length && code <= 0x10ffff && !is_surrogate(code),
            "a string is not UTF-8");
    return code;
}

static unsigned read_four_digits(reader *in) {
    unsigned code = 0;
    for (int i = 0; i < 4; i++) {
        unsigned digit = peek(in);
        require(in, accept_any(in, "0123456789abcdefABCDEF"), "\\u needs four hexadecimal digits");
        code = code << 4 | (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return code;
}

static unsigned read_escape(reader *in) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (accept_any(in, letters)) return (unsigned)meanings[strchr(letters, in->at[-1]) - letters];
    require(in, accept(in, "u"), "a string has an unknown escape");
    unsigned code = read_four_digits(in);
    require(in, code, "a string holds \\u0000");
    if (!is_surrogate(code)) return code;
    unsigned low = code < 0xdc00 && accept(in, "\\u") ? read_four_digits(in) : 0;
    require(in, low >= 0xdc00 && is_surrogate(low), "a string holds half of a surrogate pair");
    return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
}

/* From after the opening quote. No character is longer than its spelling. */
static const char *read_string(reader *in) {
    const char *close = in->at;
    while (close < in->end && *close != '"') close += *close == '\\' && close + 1 < in->end ? 2 : 1;
    require(in, close < in->end, "a string has no end");
    char *string = FRIT_NEW(in->arena, char, close - in->at + 1);
    for (char *to = string; !accept(in, "\"");)
        to = put_utf8(to, accept(in, "\\") ? read_escape(in) : read_utf8(in));
    return string;
}

/* ---- Values ---- */

static void skip_digits(reader *in, const char *reason) {
    const char *first = in->at;
    while (accept_any(in, "0123456789")) continue;
    require(in, in->at > first, reason);
}

static void read_number(reader *in, frit_json *value) {
    int sign = accept(in, "-") ? -1 : 1;
    const char *digit = in->at;
    if (!accept(in, "0")) skip_digits(in, "a value is expected");
    bool is_integer = true;
    for (; digit < in->at && is_integer; digit++)
        is_integer =
            !__builtin_mul_overflow(value->integer, 10, &value->integer) &&
            !__builtin_add_overflow(value->integer, sign * (*digit - '0'), &value->integer);
    if (accept(in, ".")) skip_digits(in, "a fraction needs digits");
    if (accept_any(in, "eE")) {
        (void)accept_any(in, "+-");
        skip_digits(in, "an exponent needs digits");
    }
    value->kind = is_integer && digit == in->at ? FRIT_JSON_INTEGER : FRIT_JSON_REAL;
}

static const char *read_key(reader *in) {
    skip_space(in);
    require(in, accept(in, "\""), "a key is expected");
    const char *key = read_string(in);
    skip_space(in);
    require(in, accept(in, ":"), "a colon is expected");
    return key;
}

static frit_json *read_value(reader *in, int depth);

static void read_items(reader *in, frit_json *holder, frit_json_kind kind, int depth) {
    const char *close = kind == FRIT_JSON_OBJECT ? "}" : "]";
    require(in, depth < MOST_NESTED, "its brackets nest too deep");
    holder->kind = kind;
    skip_space(in);
    if (accept(in, close)) return;
    const frit_json **link = &holder->first;
    do {
        const char *key = kind == FRIT_JSON_OBJECT ? read_key(in) : NULL;
        frit_json *item = read_value(in, depth + 1);
        item->key = key;
        *link = item;
        link = &item->next;
        holder->count++;
    } while (accept(in, ","));
    require(in, accept(in, close), "a comma or a closing bracket is expected");
}

static frit_json *read_value(reader *in, int depth) {
    frit_json *value = FRIT_NEW(in->arena, frit_json, 1);
    skip_space(in);
    if (accept(in, "{")) {
        read_items(in, value, FRIT_JSON_OBJECT, depth);
    } else if (accept(in, "[")) {
        read_items(in, value, FRIT_JSON_LIST, depth);
    } else if (accept(in, "\"")) {
        *value = (frit_json){FRIT_JSON_STRING, .string = read_string(in)};
    } else if (accept(in, "true")) {
        *value = (frit_json){FRIT_JSON_BOOL, .integer = 1};
    } else if (accept(in, "false")) {
        value->kind = FRIT_JSON_BOOL;
    } else if (!accept(in, "null")) {
        read_number(in, value);
    }
    skip_space(in);
    return value;
}

const frit_json *frit_json_read(frit_arena *arena, const char *subject, frit_bytes text) {
    reader in = {arena, subject, text.data, text.data, text.data + text.length};
    const frit_json *value = read_value(&in, 0);
    require(&in, in.at == in.end, "it goes on after its end");
    return value;
}
