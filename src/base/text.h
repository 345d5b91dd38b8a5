/* Text that grows in an arena. */
#ifndef FRIT_BASE_TEXT_H
#define FRIT_BASE_TEXT_H

#include <stdarg.h>

#include "base/arena.h"

/* Start one as `frit_text text = {.arena = arena}`. */
typedef struct frit_text {
    frit_arena *arena;
    char *bytes;
    size_t length, capacity;
} frit_text;

FRIT_PRINTF(2) void frit_text_print(frit_text *text, const char *format, ...);
__attribute__((format(printf, 2, 0), nonnull)) void
frit_text_print_list(frit_text *text, const char *format, va_list arguments);
void frit_text_append(frit_text *text, const char *bytes, size_t length);

/* The bytes that a string's first character takes, and its code; 0 if they are not UTF-8. */
int frit_first_character(const char *string, uint32_t *code);

/* Whether a string matches [A-Za-z_][A-Za-z0-9_]*. */
bool frit_is_word(const char *string);

/* Appends a user's string in double quotes, as UTF-8. Quotes and backslashes get a backslash, and
 * control characters and bytes that are not UTF-8 become \xHH. */
void frit_text_quote(frit_text *text, const char *string);

/* Appends a name as it is if it is a word, and quoted otherwise. */
void frit_text_name(frit_text *text, const char *name);

const char *frit_text_string(const frit_text *text);

FRIT_PRINTF(2) const char *frit_format(frit_arena *arena, const char *format, ...);

#endif
