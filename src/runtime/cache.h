/* Compiled code, kept on disk in a folder that is private to the user. The cache only saves time:
 * what cannot be kept, or is found damaged, is simply missing. */
#ifndef FRIT_RUNTIME_CACHE_H
#define FRIT_RUNTIME_CACHE_H

#include "base/file.h"

typedef struct frit_cache {
    frit_arena *arena;
    const char *name;   /* of the folder, as the user would spell it */
    const char *folder; /* a safe path to it; NULL if there is none */
    int64_t limit;      /* in bytes */
} frit_cache;

/* `folder` is NULL for the default. It is made if the disk allows that. These raise if it is not
 * the user's own. */
frit_cache frit_cache_open(frit_arena *arena, const char *folder);
frit_cache frit_cache_open_existing(frit_arena *arena, const char *folder);

/* The file name of an entry, from all the texts that its contents depend on. */
const char *frit_cache_key(frit_arena *arena, const char *extension, int count,
                           const char *const *texts);

/* Where an entry is or would be. Its file has a few more bytes after the contents. */
const char *frit_cache_path(const frit_cache *cache, const char *key);

/* The contents, followed by a zero byte; with NULL for data unless the entry is whole and trusted.
 */
frit_bytes frit_cache_find(const frit_cache *cache, const char *key);

void frit_cache_keep(const frit_cache *cache, const char *key, frit_bytes contents);

/* Removes the entries that were used longest ago, until the rest take at most `limit` bytes.
 * Returns 0, or the errno of one that would not go. */
int frit_cache_trim(const frit_cache *cache, int64_t limit);

/* The bytes that the entries take, in whole blocks; or -1, with errno set. */
int64_t frit_cache_usage(const frit_cache *cache, int64_t *entry_count);

/* The bytes that `build` makes of some source, which it is asked for only if the cache lacks them.
 * `builder` must change whenever they would. */
frit_bytes frit_cache_provide_bytes(frit_arena *arena, const char *folder, const char *builder,
                                    const char *source,
                                    frit_bytes (*build)(frit_arena *arena, void *data), void *data);

#endif
