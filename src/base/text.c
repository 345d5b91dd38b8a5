#include "base/text.h"

#include <stdarg.h>
#include <string.h>

#include "base/plain_locale.h"

enum { SHORT_PIECE = 4096 };

/* Makes room for `extra` bytes and a terminator, and returns where they go. */
static char *reserve(frit_text *text, size_t extra) {
    if (text->length + extra >= text->capacity) {
        size_t capacity = 2 * text->length + extra + 32;
        char *moved = frit_allocate(text->arena, capacity, 1);
        if (text->length) memcpy(moved, text->bytes, text->length);
        text->bytes = moved;
        text->capacity = capacity;
    }
    return text->bytes + text->length;
}

/* Most pieces are short, and are formatted only once. */
void frit_text_print_list(frit_text *text, const char *format, va_list arguments) {
    char piece[SHORT_PIECE];
    va_list again;
    va_copy(again, arguments);
    int needed = frit_plain_vsnprintf(piece, sizeof piece, format, again);
    va_end(again);
    if (needed < 0)
        frit_raise(frit_arena_error(text->arena), FRIT_ERROR_MEMORY, "text is too long");
    if (needed < SHORT_PIECE) {
        frit_text_append(text, piece, (size_t)needed);
        return;
    }
    (void)frit_plain_vsnprintf(reserve(text, (size_t)needed), (size_t)needed + 1, format,
                               arguments);
    text->length += (size_t)needed;
}

void frit_text_print(frit_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    frit_text_print_list(text, format, arguments);
    va_end(arguments);
}

const char *frit_format(frit_arena *arena, const char *format, ...) {
    frit_text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    frit_text_print_list(&text, format, arguments);
    va_end(arguments);
    return text.bytes;
}

void frit_text_append(frit_text *text, const char *bytes, size_t length) {
    char *end = reserve(text, length);
    if (length) memcpy(end, bytes, length);
    end[length] = '\0';
    text->length += length;
}

int frit_first_character(const char *string, uint32_t *code) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *at = (const unsigned char *)string;
    int length = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    *code = *at & 0xffU >> length;
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < least[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

bool frit_is_word(const char *string) {
    static const char bytes[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    return *string && (*string < '0' || *string > '9') && !string[strspn(string, bytes)];
}

void frit_text_quote(frit_text *text, const char *string) {
    frit_text_append(text, "\"", 1);
    for (const char *at = string; *at;) {
        uint32_t code;
        int length = frit_first_character(at, &code);
        if (!length || code < ' ' || code == 0x7f) {
            frit_text_print(text, "\\x%02x", (unsigned char)*at++);
            continue;
        }
        if (code == '"' || code == '\\') frit_text_append(text, "\\", 1);
        frit_text_append(text, at, (size_t)length);
        at += length;
    }
    frit_text_append(text, "\"", 1);
}

void frit_text_name(frit_text *text, const char *name) {
    if (frit_is_word(name)) {
        frit_text_append(text, name, strlen(name));
    } else {
        frit_text_quote(text, name);
    }
}

const char *frit_text_string(const frit_text *text) {
    return text->bytes ? text->bytes : "";
}
