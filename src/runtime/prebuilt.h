/* A shared library that `frit export --shared` built. It describes itself, so a frit that would
 * have compiled the program differently can still run it. */
#ifndef FRIT_RUNTIME_PREBUILT_H
#define FRIT_RUNTIME_PREBUILT_H

#include "base/file.h"
#include "runtime/native.h"

/* The text by which a library shows what it expects of frit. */
const char *frit_prebuilt_format(frit_arena *arena);

/* Whether a file is such a library, in any version of the format. */
bool frit_is_prebuilt(frit_bytes file);

/* Keeps the library loaded as long as the arena, and returns a name that leads to this very one. */
const char *frit_prebuilt_open(frit_arena *arena, const char *path);

/* Raises unless these are the contents of the library's model.weights, which is at `path`. */
void frit_prebuilt_check(frit_arena *arena, const char *name, frit_bytes weights, const char *path);

/* As frit_native_create(), from the library that the choices name. */
frit_native *frit_prebuilt_create(frit_arena *arena, const frit_graph *copy,
                                  const frit_choices *choices);

/* These take the sizes of the program's symbols, which may be fewer than the library's. */
void frit_prebuilt_measure(const frit_prebuilt *prebuilt, const int64_t *sizes, frit_needs *needs);
void frit_prebuilt_run(const frit_prebuilt *prebuilt, frit_team *team, frit_error *error);

#endif
