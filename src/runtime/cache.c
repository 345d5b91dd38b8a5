/* An entry is a file named frit-HASH.EXTENSION: its contents, and then a seal, the hash of those
 * and of its name, which loaders ignore. It is drafted beside its place and renamed, so that
 * processes need no locks. Its time of change is that of its last use. */
#include "runtime/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/environment.h"
#include "base/table.h"
#include "base/text.h"
#include "runtime/private_folder.h"

#define PREFIX "frit-"

enum { KEY_DIGITS = 32, BLOCK = 4096, DEFAULT_MIB = 256, LARGEST_ENTRY = 1 << 30 };

/* ---- The folder ---- */

static const char *default_folder(frit_arena *arena) {
    const char *own = frit_environment_text("FRIT_CACHE_DIR");
    const char *shared = frit_environment_text("XDG_CACHE_HOME");
    const char *home = frit_environment_text("HOME");
    if (own) return own;
    if (shared && shared[0] == '/') return frit_format(arena, "%s/frit", shared);
    if (home) return frit_format(arena, "%s/.cache/frit", home);
    frit_raise(frit_arena_error(arena), FRIT_ERROR_FILE,
               "there is no folder for compiled code: set FRIT_CACHE_DIR or HOME");
}

frit_cache frit_cache_open_existing(frit_arena *arena, const char *folder) {
    frit_error *error = frit_arena_error(arena);
    int64_t mib = frit_environment_number(error, "FRIT_CACHE_MIB", 0, INT_MAX, DEFAULT_MIB);
    frit_cache cache = {arena, folder ? folder : default_folder(arena), NULL, mib << 20};
    struct stat status;
    if (stat(cache.name, &status) != 0 && (errno == ENOENT || errno == EACCES)) return cache;
    const char *reason;
    cache.folder = frit_private_folder_open(arena, cache.name, &reason);
    if (!cache.folder)
        frit_raise(error, FRIT_ERROR_FILE,
                   "cannot keep compiled code in %s: %s; FRIT_CACHE_DIR can name another folder",
                   cache.name, reason);
    return cache;
}

frit_cache frit_cache_open(frit_arena *arena, const char *folder) {
    frit_cache cache = frit_cache_open_existing(arena, folder);
    if (cache.folder || !frit_make_folder(arena, cache.name, 0700)) return cache;
    return frit_cache_open_existing(arena, cache.name);
}

/* ---- Entries ---- */

const char *frit_cache_key(frit_arena *arena, const char *extension, int count,
                           const char *const *texts) {
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    (void)XXH3_128bits_reset(&state);
    (void)XXH3_128bits_update(&state, FRIT_VERSION, sizeof FRIT_VERSION);
    for (int i = 0; i < count; i++)
        (void)XXH3_128bits_update(&state, texts[i], strlen(texts[i]) + 1);
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return frit_format(arena, PREFIX "%016" PRIx64 "%016" PRIx64 ".%s", hash.high64, hash.low64,
                       extension);
}

const char *frit_cache_path(const frit_cache *cache, const char *key) {
    return frit_format(cache->arena, "%s/%s", cache->folder, key);
}

static uint64_t seal_of(const char *key, frit_bytes contents) {
    return frit_hash_bytes(frit_hash_string(0, key), contents.data, contents.length);
}

/* Not mapped: a file that is cut meanwhile must not end the process. */
static bool read_and_touch(const char *path, char *bytes, size_t length) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    bool is_whole = read(descriptor, bytes, length) == (ssize_t)length;
    (void)futimens(descriptor, NULL);
    (void)close(descriptor);
    return is_whole;
}

frit_bytes frit_cache_find(const frit_cache *cache, const char *key) {
    if (!cache->folder) return (frit_bytes){0};
    const char *path = frit_cache_path(cache, key);
    struct stat status;
    uint64_t seal;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !frit_is_private(&status) ||
        status.st_size < (off_t)sizeof seal || status.st_size > LARGEST_ENTRY)
        return (frit_bytes){0};
    char *bytes = FRIT_NEW(cache->arena, char, status.st_size);
    if (!read_and_touch(path, bytes, (size_t)status.st_size)) return (frit_bytes){0};
    frit_bytes contents = {bytes, (size_t)status.st_size - sizeof seal};
    memcpy(&seal, bytes + contents.length, sizeof seal);
    bytes[contents.length] = '\0';
    return seal == seal_of(key, contents) ? contents : (frit_bytes){0};
}

/* It is not flushed to disk, since the seal shows what a crash has left incomplete. */
void frit_cache_keep(const frit_cache *cache, const char *key, frit_bytes contents) {
    if (!cache->folder) return;
    const char *path = frit_cache_path(cache, key);
    char *draft = (char *)frit_format(cache->arena, "%s.XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0) return;
    uint64_t seal = seal_of(key, contents);
    bool written = frit_write_whole(descriptor, contents) &&
                   frit_write_whole(descriptor, (frit_bytes){(const char *)&seal, sizeof seal});
    if (close(descriptor) != 0 || !written || rename(draft, path) != 0) (void)unlink(draft);
}

frit_bytes frit_cache_provide_bytes(frit_arena *arena, const char *folder, const char *builder,
                                    const char *source,
                                    frit_bytes (*build)(frit_arena *arena, void *data),
                                    void *data) {
    frit_cache cache = frit_cache_open(arena, folder);
    const char *key = frit_cache_key(arena, "bin", 2, (const char *[]){builder, source});
    frit_bytes bytes = frit_cache_find(&cache, key);
    if (bytes.data) return bytes;
    bytes = build(arena, data);
    frit_cache_keep(&cache, key, bytes);
    (void)frit_cache_trim(&cache, cache.limit);
    return bytes;
}

/* ---- Size ---- */

typedef struct entry {
    const char *key;
    int64_t bytes;
    struct timespec used;
} entry;

typedef struct listing {
    FRIT_LIST(entry) entries;
    int64_t bytes;
} listing;

/* Drafts count, since a process that was killed leaves them. The user's own files do not. */
static bool is_key(const char *name) {
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0) return false;
    const char *digits = name + strlen(PREFIX);
    return strspn(digits, "0123456789abcdef") == KEY_DIGITS && digits[KEY_DIGITS] == '.';
}

static void close_folder(void *folder) {
    (void)closedir(folder);
}

static bool list_entries(const frit_cache *cache, listing *found) {
    if (!cache->folder) return true;
    DIR *folder = opendir(cache->folder);
    if (!folder) return false;
    frit_arena_defer(cache->arena, close_folder, folder);
    for (const struct dirent *item; (item = readdir(folder));) {
        struct stat status;
        if (!is_key(item->d_name) ||
            fstatat(dirfd(folder), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        entry next = {FRIT_COPY(cache->arena, char, item->d_name, strlen(item->d_name) + 1),
                      (status.st_size > 0 ? status.st_size - 1 : 0) / BLOCK * BLOCK + BLOCK,
                      status.st_mtim};
        FRIT_PUSH(cache->arena, &found->entries, next);
        found->bytes += next.bytes;
    }
    return true;
}

static int oldest_first(const void *left, const void *right) {
    struct timespec a = ((const entry *)left)->used, b = ((const entry *)right)->used;
    if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

int frit_cache_trim(const frit_cache *cache, int64_t limit) {
    listing found = {0};
    if (!list_entries(cache, &found)) return errno;
    if (!found.entries.count || found.bytes <= limit) return 0;
    qsort(found.entries.items, (size_t)found.entries.count, sizeof(entry), oldest_first);
    int failure = 0;
    for (int i = 0; i < found.entries.count && found.bytes > limit; i++) {
        const entry *oldest = &found.entries.items[i];
        if (remove(frit_cache_path(cache, oldest->key)) != 0 && errno != ENOENT) failure = errno;
        found.bytes -= oldest->bytes;
    }
    return failure;
}

int64_t frit_cache_usage(const frit_cache *cache, int64_t *entry_count) {
    listing found = {0};
    if (!list_entries(cache, &found)) return -1;
    *entry_count = found.entries.count;
    return found.bytes;
}
