/* The system's C compiler. */
#ifndef FRIT_RUNTIME_COMPILER_H
#define FRIT_RUNTIME_COMPILER_H

#include "backend/code.h"
#include "base/file.h"
#include "runtime/process.h"

typedef struct frit_compiler {
    const char *path;
    frit_words command;   /* the words of $CC, then frit's own flags */
    const char *identity; /* changes with the compiler, its flags and the processor */
    frit_interrupt interrupt;
} frit_compiler;

/* Finds $CC, or else `cc`, without running it. */
frit_compiler frit_compiler_find(frit_arena *arena, const frit_target *target);

/* Builds the code into a shared library of this name in an empty folder, and returns its path. */
const char *frit_compiler_build(frit_arena *arena, const frit_compiler *compiler,
                                const frit_code *code, const char *folder, const char *name);

/* Whether a file has all that the loader would map, which crashes on one that is cut. */
bool frit_is_whole_library(frit_bytes file);

#endif
