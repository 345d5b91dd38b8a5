/* An entry is KEY.so: a shared library followed by a seal, the hash of the library and its key,
 * which loaders ignore. It is built in a temporary folder and renamed into place, so that
 * processes can fill the cache at once. One that is cut or altered is built again.
 *
 * A GPU's binary is KEY.bin, and is sealed likewise.
 *
 * A note is KEY.link, a link to an entry under the key of an identity. */
#include "runtime/cache.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/file.h"

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *default_folder(frit_arena *arena) {
    const char *own = setting("FRIT_CACHE_DIR"), *shared = setting("XDG_CACHE_HOME");
    const char *home = setting("HOME");
    if (own) return own;
    if (shared && shared[0] == '/') return frit_format(arena, "%s/frit", shared);
    if (home) return frit_format(arena, "%s/.cache/frit", home);
    frit_raise(frit_arena_error(arena), FRIT_ERROR_FILE,
               "there is no folder for compiled code: set FRIT_CACHE_DIR or HOME");
}

static bool is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static _Noreturn void refuse_folder(frit_arena *arena, const char *folder, const char *reason) {
    frit_raise(frit_arena_error(arena), FRIT_ERROR_FILE,
               "cannot keep compiled code in %s: %s; FRIT_CACHE_DIR can name another folder",
               folder, reason);
}

/* Creates the folder and its parents, and returns its absolute path. */
static const char *open_folder(frit_arena *arena, const char *folder) {
    if (!folder) folder = default_folder(arena);
    if (!frit_make_folder(arena, folder, 0700)) refuse_folder(arena, folder, strerror(errno));
    char *absolute = realpath(folder, NULL);
    if (!absolute) refuse_folder(arena, folder, strerror(errno));
    frit_arena_defer(arena, free, absolute);

    struct stat status;
    if (stat(absolute, &status) != 0) refuse_folder(arena, folder, strerror(errno));
    if (!S_ISDIR(status.st_mode)) refuse_folder(arena, folder, "it is not a folder");
    if (status.st_uid != geteuid()) refuse_folder(arena, folder, "another user owns it");
    if (!is_private(&status))
        refuse_folder(arena, folder, "other users can write to it (`chmod go-w` stops that)");
    return absolute;
}

static void hash_string(XXH3_state_t *state, const char *string) {
    (void)XXH3_128bits_update(state, string, strlen(string) + 1);
}

static XXH128_hash_t key_of(const char *builder, const frit_code *code) {
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    (void)XXH3_128bits_reset(&state);
    hash_string(&state, FRIT_VERSION);
    hash_string(&state, builder);
    hash_string(&state, code->prelude);
    for (int i = 0; i < code->parts.count; i++) hash_string(&state, code->parts.items[i]);
    return XXH3_128bits_digest(&state);
}

static uint64_t seal_of(XXH128_hash_t key, const char *library, size_t length) {
    return frit_hash_bytes(key.low64, library, length);
}

static bool is_usable(frit_arena *arena, const char *path, XXH128_hash_t key) {
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !is_private(&status)) return false;
    frit_bytes entry = frit_file_map(arena, path);
    uint64_t seal;
    if (entry.length <= sizeof seal) return false;
    seal = seal_of(key, entry.data, entry.length - sizeof seal);
    return memcmp(entry.data + entry.length - sizeof seal, &seal, sizeof seal) == 0;
}

static void append(frit_arena *arena, const char *path, frit_bytes bytes) {
    FILE *file = fopen(path, "ae");
    if (!file) frit_raise_file(frit_arena_error(arena), "write", path);
    bool written = fwrite(bytes.data, 1, bytes.length, file) == bytes.length;
    if (fclose(file) != 0 || !written) frit_raise_file(frit_arena_error(arena), "write", path);
}

static void put_in_place(frit_arena *arena, const char *built, const char *entry,
                         XXH128_hash_t key) {
    frit_bytes contents = frit_file_map(arena, built);
    uint64_t seal = seal_of(key, contents.data, contents.length);
    append(arena, built, (frit_bytes){(const char *)&seal, sizeof seal});
    if (chmod(built, 0700) != 0 || rename(built, entry) != 0)
        frit_raise_file(frit_arena_error(arena), "write", entry);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

static void remove_folder(void *path) {
    (void)nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static const char *temporary_folder(frit_arena *arena, const char *folder) {
    char *path = (char *)frit_format(arena, "%s/building-XXXXXX", folder);
    if (!mkdtemp(path)) refuse_folder(arena, folder, strerror(errno));
    frit_arena_defer(arena, remove_folder, path);
    return path;
}

static const char *path_of(frit_arena *arena, const char *folder, XXH128_hash_t key,
                           const char *extension) {
    return frit_format(arena, "%s/%016" PRIx64 "%016" PRIx64 ".%s", folder, key.high64, key.low64,
                       extension);
}

const char *frit_cache_provide(frit_arena *arena, const char *folder, const frit_target *target,
                               const frit_code *code, frit_interrupt interrupt) {
    frit_compiler compiler = frit_compiler_find(arena, target);
    compiler.interrupt = interrupt;
    folder = open_folder(arena, folder);
    XXH128_hash_t key = key_of(compiler.identity, code);
    const char *entry = path_of(arena, folder, key, "so");
    if (is_usable(arena, entry, key)) return entry;

    const char *built =
        frit_compiler_build(arena, &compiler, code, temporary_folder(arena, folder));
    put_in_place(arena, built, entry, key);
    return entry;
}

frit_bytes frit_cache_provide_bytes(frit_arena *arena, const char *folder, const char *builder,
                                    const char *source,
                                    frit_bytes (*build)(frit_arena *arena, void *data),
                                    void *data) {
    folder = open_folder(arena, folder);
    XXH128_hash_t key = key_of(builder, &(frit_code){.prelude = source});
    const char *entry = path_of(arena, folder, key, "bin");
    if (is_usable(arena, entry, key)) return frit_file_map(arena, entry);
    frit_bytes built = build(arena, data);
    const char *path = frit_format(arena, "%s/binary", temporary_folder(arena, folder));
    append(arena, path, built);
    put_in_place(arena, path, entry, key);
    return built;
}

/* ---- Notes ---- */

static const char *note_for(frit_arena *arena, const char **folder, const frit_target *target,
                            const char *identity) {
    frit_compiler compiler = frit_compiler_find(arena, target);
    *folder = open_folder(arena, *folder);
    return path_of(arena, *folder, key_of(compiler.identity, &(frit_code){.prelude = identity}),
                   "link");
}

const char *frit_cache_recall(frit_arena *arena, const char *folder, const frit_target *target,
                              const char *identity) {
    enum { DIGITS = 16 };
    char high[DIGITS + 1] = "", name[2 * DIGITS + 1] = "";
    if (readlink(note_for(arena, &folder, target, identity), name, sizeof name - 1) < 0)
        return NULL;
    memcpy(high, name, DIGITS);
    XXH128_hash_t key = {.high64 = strtoull(high, NULL, 16),
                         .low64 = strtoull(name + DIGITS, NULL, 16)};
    const char *entry = path_of(arena, folder, key, "so");
    return is_usable(arena, entry, key) ? entry : NULL;
}

/* A note only saves time, so a failure to leave one is none of the caller's concern. */
void frit_cache_note(frit_arena *arena, const char *folder, const frit_target *target,
                     const char *identity, const char *path) {
    const char *note = note_for(arena, &folder, target, identity);
    (void)unlink(note);
    if (symlink(strrchr(path, '/') + 1, note) != 0) return;
}
