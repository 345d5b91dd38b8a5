/* Errors unwind. frit_raise() records a message and jumps to the nearest frit_try(), which every
 * public entry point sets up, so the code in between never checks for failure. Nothing leaks,
 * because arenas own all memory, files and mappings (see arena.h). */
#ifndef FRIT_BASE_ERROR_H
#define FRIT_BASE_ERROR_H

#include <setjmp.h>
#include <stdbool.h>

#include "frit/types.h"

#define FRIT_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum { FRIT_MESSAGE_SIZE = 4096 };

typedef struct frit_error {
    frit_status status;
    jmp_buf *escape;
    char message[FRIT_MESSAGE_SIZE];
} frit_error;

/* Runs body(data), and returns false if it raised. Calls may nest. */
bool frit_try(frit_error *error, void (*body)(void *data), void *data);

/* Records a failure without unwinding, and returns `status`. */
FRIT_PRINTF(3)
frit_status frit_error_set(frit_error *error, frit_status status, const char *format, ...);

FRIT_PRINTF(3)
_Noreturn void frit_raise(frit_error *error, frit_status status, const char *format, ...);

/* Passes on an error that frit_try() caught: as it is, or with some words before its message. */
_Noreturn void frit_raise_again(frit_error *error);
FRIT_PRINTF(2) _Noreturn void frit_raise_within(frit_error *error, const char *format, ...);

/* Passes on the error of another handle. */
_Noreturn void frit_raise_from(frit_error *error, const frit_error *other);

void frit_error_clear(frit_error *error);

/* For frit's own invariants, never for users' input. */
#define FRIT_ASSERT(error, condition)                                                              \
    ((condition) ? (void)0                                                                         \
                 : frit_raise(error, FRIT_ERROR_INTERNAL, "internal error at %s:%d: %s", __func__, \
                              __LINE__, #condition))

#endif
