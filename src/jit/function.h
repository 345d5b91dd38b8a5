/* The versions of a function, and calling the newest that fits. */
#ifndef FRIT_JIT_FUNCTION_H
#define FRIT_JIT_FUNCTION_H

#include "jit/trace.h"
#include "runtime/context.h"

typedef struct frit_jit_version {
    frit_arena *arena;
    frit_trace prologue, epilogue;
    const frit_program *computation; /* may be NULL */
    int input_count, output_count;   /* of that */
    const frit_object *constants;
    struct frit_frame *idle;
    int missed_line;
} frit_jit_version;

struct frit_jit {
    frit_error error;
    frit_arena *arena;
    frit_object_host host;
    FRIT_LIST(frit_jit_version *) versions;
};

/* Raises, and then adds nothing. */
void frit_jit_add_version(frit_jit *function, const char *prologue, const frit_program *computation,
                          const char *epilogue, int constant_count, const frit_object *constants);

/* Other threads may be at work in the function too, so nothing unwinds past a callback. */
frit_status frit_jit_run(frit_jit *function, const frit_object ambient[2], int count,
                         const frit_object *arguments, frit_object *result);

#endif
