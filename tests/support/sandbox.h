/* A folder for one test, which holds its cache, its TMPDIR, and a CC that counts its calls and
 * passes them on to `cc`. */
#ifndef FRIT_TESTS_SUPPORT_SANDBOX_H
#define FRIT_TESTS_SUPPORT_SANDBOX_H

#include <sys/stat.h>

#include "base/file.h"
#include "support/api.h"

typedef struct sandbox_state {
    frit_error error;
    frit_arena *arena;
    const char *root, *cache, *temporary;
} sandbox_state;

extern sandbox_state sandbox;

int open_sandbox(void **state);
int close_sandbox(void **state);
#define SANDBOXED(test) cmocka_unit_test_setup_teardown(test, open_sandbox, close_sandbox)

const char *in_sandbox(const char *name);
void write_file(const char *path, const char *text);
void remove_tree(const char *path);
struct stat status_of(const char *path); /* all zeros if there is no such file */
int files_in(const char *folder);        /* 0 if there is no such folder */

/* Makes the compiler a shell script. */
void write_compiler(const char *script);

/* The compiler's calls since this was last asked. */
int new_calls(void);

/* Compiles a program that adds `number` to its input, and runs it on 1. Gives -1 on failure, with
 * the message in the sandbox's error. */
float one_plus(int number);

#endif
