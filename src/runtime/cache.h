/* Compiled code, kept on disk in a folder that is private to the user. */
#ifndef FRIT_RUNTIME_CACHE_H
#define FRIT_RUNTIME_CACHE_H

#include "base/file.h"
#include "runtime/compiler.h"

/* The path of a whole, trusted shared library built from `code`, which is compiled only if the
 * cache lacks it. `folder` is NULL for the default. Temporary files go when the arena does. */
const char *frit_cache_provide(frit_arena *arena, const char *folder, const frit_target *target,
                               const frit_code *code, frit_interrupt interrupt);

/* Likewise the bytes that `build` makes of some source, which may have a few more after them.
 * `builder` must change whenever they would. */
frit_bytes frit_cache_provide_bytes(frit_arena *arena, const char *folder, const char *builder,
                                    const char *source,
                                    frit_bytes (*build)(frit_arena *arena, void *data), void *data);

/* The path that was last noted under this identity of some code, if it is still whole; or NULL. */
const char *frit_cache_recall(frit_arena *arena, const char *folder, const frit_target *target,
                              const char *identity);

void frit_cache_note(frit_arena *arena, const char *folder, const frit_target *target,
                     const char *identity, const char *path);

#endif
