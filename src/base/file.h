/* Whole files and folders. */
#ifndef FRIT_BASE_FILE_H
#define FRIT_BASE_FILE_H

#include "base/arena.h"

typedef struct frit_bytes {
    const char *data;
    size_t length;
} frit_bytes;

/* The contents of a regular file, valid until the arena is freed. */
frit_bytes frit_file_map(frit_arena *arena, const char *path);

/* Takes the pages of a part of a mapped file, and those near it, out of this process's memory. Any
 * thread may go on reading them, which brings them back. */
void frit_file_evict(frit_bytes file, frit_bytes part);

/* Reads what fits of a file such as those of /proc, as a string. Returns false if that is "". */
bool frit_read_short_file(const char *path, char *text, size_t size);

/* Returns false, with errno set, unless all of it was written. */
bool frit_write_whole(int descriptor, frit_bytes part);

/* Makes a folder and its parents, unless they exist. Returns false, with errno set, if it cannot.
 */
bool frit_make_folder(frit_arena *arena, const char *folder, unsigned permissions);

/* Whether a path ends in an extension such as ".frit", in any case. */
bool frit_has_extension(const char *path, const char *extension);

/* Raises "cannot VERB PATH: REASON", with the reason taken from errno. */
_Noreturn void frit_raise_file(frit_error *error, const char *verb, const char *path);

#endif
