/* The loader and the compiler take paths, and whoever can write a folder above ours could put
 * another in its place after we have checked it. Such a folder is named by an open descriptor. Any
 * other keeps its own name, which debuggers can follow. */
#include "runtime/private_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"

static bool others_can_write(const struct stat *status) {
    return status->st_mode & (S_IWGRP | S_IWOTH);
}

bool frit_is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !others_can_write(status);
}

/* In a sticky folder such as /tmp, only its owner can move what belongs to another. */
static bool guards_its_entries(const char *folder) {
    struct stat status;
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
           (status.st_uid == geteuid() || status.st_uid == 0) &&
           (!others_can_write(&status) || status.st_mode & S_ISVTX);
}

/* From the root down, so that what has been checked stays so. */
static bool is_guarded(char *path) {
    bool guarded = guards_its_entries("/");
    for (char *slash = path; guarded && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        guarded = guards_its_entries(path);
        *slash = '/';
    }
    return guarded;
}

static void close_descriptor(void *descriptor) {
    (void)close(*(int *)descriptor);
}

/* Returns NULL if the folder will do. */
static const char *objection_to(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return strerror(errno);
    if (!S_ISDIR(status.st_mode)) return "it is not a folder";
    if (status.st_uid != geteuid()) return "another user owns it";
    return others_can_write(&status) ? "other users can write to it (`chmod go-w` stops that)"
                                     : NULL;
}

const char *frit_private_folder_open(frit_arena *arena, const char *folder, const char **reason) {
    char *path = FRIT_NEW(arena, char, PATH_MAX);
    int *descriptor = FRIT_NEW(arena, int, 1);
    bool exists = realpath(folder, path), guarded = exists && is_guarded(path);
    if (!exists || (*descriptor = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC)) < 0) {
        *reason = strerror(errno);
        return NULL;
    }
    frit_arena_defer(arena, close_descriptor, descriptor);
    if ((*reason = objection_to(*descriptor))) return NULL;
    return guarded ? path : frit_format(arena, "/proc/%ld/fd/%d", (long)getpid(), *descriptor);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

static void remove_folder(void *path) {
    (void)nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static _Noreturn void refuse_parent(frit_arena *arena, const char *parent, const char *reason) {
    frit_raise(frit_arena_error(arena), FRIT_ERROR_FILE,
               "cannot build code in %s: %s; TMPDIR can name another folder", parent, reason);
}

const char *frit_private_folder_new(frit_arena *arena) {
    const char *parent = frit_environment_text("TMPDIR"), *reason;
    if (!parent) parent = "/tmp";
    char *made = (char *)frit_format(arena, "%s/frit-XXXXXX", parent);
    if (!mkdtemp(made)) refuse_parent(arena, parent, strerror(errno));
    frit_arena_defer(arena, remove_folder, made);
    const char *path = frit_private_folder_open(arena, made, &reason);
    if (!path) refuse_parent(arena, parent, reason);
    return path;
}
