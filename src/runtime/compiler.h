/* The system's C compiler, which is spawned with an argument list and never through a shell. */
#ifndef FRIT_RUNTIME_COMPILER_H
#define FRIT_RUNTIME_COMPILER_H

#include "backend/code.h"

typedef FRIT_LIST(const char *) frit_words;

typedef struct frit_interrupt {
    int (*is_asked)(void *data); /* may be NULL */
    void *data;
} frit_interrupt;

typedef struct frit_compiler {
    const char *path;
    frit_words command;   /* the words of $CC, then frit's own flags */
    const char *identity; /* changes when the compiler or its flags do */
    frit_interrupt interrupt;
} frit_compiler;

/* Finds $CC, or else `cc`, without running it. */
frit_compiler frit_compiler_find(frit_arena *arena, const frit_target *target);

/* Builds the code into a shared library in an empty folder, and returns the library's path. */
const char *frit_compiler_build(frit_arena *arena, const frit_compiler *compiler,
                                const frit_code *code, const char *folder);

#endif
