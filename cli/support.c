#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { EXIT_USAGE = 2 };

static void print_escaped(FILE *stream, const char *text, bool has_lines) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fprintf(stream, iscntrl(*at) && !(has_lines && *at == '\n') ? "\\x%02x" : "%c", *at);
}

/* A message may quote a file, which must not get to control the terminal. */
__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments) {
    show_progress(NULL);
    if (is_asked_to_end()) return; /* the failure is only the signal's doing */
    char *message = NULL;
    if (vasprintf(&message, format, arguments) < 0) message = NULL;
    fflush(stdout);
    fputs("frit: ", stderr);
    print_escaped(stderr, message ? message : "out of memory", true);
    fputc('\n', stderr);
    free(message);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    fputs("Try 'frit --help'.\n", stderr);
    exit(EXIT_USAGE);
}

void finish(void) {
    show_progress(NULL);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %s", strerror(errno));
    exit(EXIT_SUCCESS);
}

void *allocated(void *pointer) {
    if (!pointer) fail("out of memory");
    return pointer;
}

void *allocate(size_t count, size_t size) {
    return allocated(calloc(count ? count : 1, size));
}

char *format_text(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? NULL : text);
}

void print_name(FILE *stream, const char *name) {
    print_escaped(stream, name, false);
}

void print_json_string(const char *string) {
    json_t *value = json_string(string);
    if (!value) {
        char *escaped = allocate(4 * strlen(string) + 1, 1), *end = escaped;
        for (const unsigned char *at = (const unsigned char *)string; *at; at++)
            end += snprintf(end, sizeof "\\xff", *at > 0x7f ? "\\x%02x" : "%c", *at);
        value = allocated(json_string(escaped));
        free(escaped);
    }
    json_dumpf(value, stdout, JSON_ENCODE_ANY);
    json_decref(value);
}

void save_text(const char *text, const char *path) {
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

int64_t element_count(int rank, const int64_t *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(count, shape[axis], &count)) count = INT64_MAX;
    return count;
}
