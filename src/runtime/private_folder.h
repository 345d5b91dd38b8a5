/* Folders for code, in which no other user can put or swap a file. */
#ifndef FRIT_RUNTIME_PRIVATE_FOLDER_H
#define FRIT_RUNTIME_PRIVATE_FOLDER_H

#include <sys/stat.h>

#include "base/arena.h"

/* Whether this user owns a file, and no other can write it. */
bool frit_is_private(const struct stat *status);

/* Returns a path to the folder that no other user can lead elsewhere while the arena lives. Or it
 * returns NULL, and gives the reason why the folder will not do. */
const char *frit_private_folder_open(frit_arena *arena, const char *folder, const char **reason);

/* The same for a new folder in $TMPDIR or /tmp, which goes with the arena. Raises on failure. */
const char *frit_private_folder_new(frit_arena *arena);

#endif
