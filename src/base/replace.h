/* Writing a whole file so that it is either all new or all old, whatever fails and whenever. */
#ifndef FRIT_BASE_REPLACE_H
#define FRIT_BASE_REPLACE_H

#include "base/file.h"

/* Makes the parts, one after another, the contents of the file at `path`. An old file's permissions
 * and the links that lead to it are kept, and its mappings go on seeing the old contents. */
void frit_file_replace(frit_arena *arena, const char *path, int count, const frit_bytes *parts);

/* The same in two steps, for files that belong together. A draft that has not been committed goes
 * with the arena. */
typedef struct frit_draft frit_draft;
frit_draft *frit_file_draft(frit_arena *arena, const char *path, int count,
                            const frit_bytes *parts);
void frit_draft_commit(frit_draft *draft);

#endif
