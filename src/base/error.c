#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/plain_locale.h"

bool frit_try(frit_error *error, void (*body)(void *data), void *data) {
    jmp_buf here;
    jmp_buf *const outer = error->escape;
    error->escape = &here;
    if (setjmp(here)) {
        error->escape = outer;
        return false;
    }
    body(data);
    error->escape = outer;
    return true;
}

/* The arguments may point into the old message, so the new one is written aside first. */
static void record(frit_error *error, const char *format, va_list arguments, const char *suffix) {
    char message[FRIT_MESSAGE_SIZE];
    (void)frit_plain_vsnprintf(message, sizeof message, format, arguments);
    size_t length = strlen(message);
    (void)snprintf(message + length, sizeof message - length, "%s", suffix);
    memcpy(error->message, message, strlen(message) + 1);
}

frit_status frit_error_set(frit_error *error, frit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(error, format, arguments, "");
    va_end(arguments);
    return error->status = status;
}

void frit_raise(frit_error *error, frit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(error, format, arguments, "");
    va_end(arguments);
    error->status = status;
    frit_raise_again(error);
}

void frit_raise_again(frit_error *error) {
    longjmp(*error->escape, 1);
}

void frit_raise_within(frit_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(error, format, arguments, error->message);
    va_end(arguments);
    frit_raise_again(error);
}

void frit_raise_from(frit_error *error, const frit_error *other) {
    frit_raise(error, other->status, "%s", other->message);
}

void frit_error_clear(frit_error *error) {
    error->status = FRIT_OK;
    error->message[0] = '\0';
}
