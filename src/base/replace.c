/* The contents go to a draft in the same folder, which is flushed to disk and then renamed. */
#include "base/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

typedef struct destination {
    const char *path; /* itself no link */
    bool exists;
    mode_t permissions;
} destination;

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Where a link to a missing file leads, or NULL if that is no link. */
static const char *link_target(frit_arena *arena, const char *path) {
    char *target = FRIT_NEW(arena, char, PATH_MAX + 1);
    if (readlink(path, target, PATH_MAX) < 0) return NULL;
    return frit_format(arena, "%.*s%s", *target == '/' ? 0 : folder_length(path), path, target);
}

static destination find_destination(frit_arena *arena, const char *path) {
    frit_error *error = frit_arena_error(arena);
    const char *resolved = realpath(path, FRIT_NEW(arena, char, PATH_MAX));
    if (!resolved && errno == ENOENT) {
        const char *target = link_target(arena, path);
        return target ? find_destination(arena, target) : (destination){path, false, 0666};
    }
    if (!resolved) frit_raise_file(error, "write", path);
    struct stat status;
    if (stat(resolved, &status) != 0 || access(resolved, W_OK) != 0)
        frit_raise_file(error, "write", path);
    if (!S_ISREG(status.st_mode))
        frit_raise(error, FRIT_ERROR_FILE, "cannot write %s: it is not a regular file", path);
    return (destination){resolved, true, status.st_mode & 0777};
}

/* mkstemp() would not do: its files are private, and a library cannot safely ask for the umask. */
static int open_draft(frit_arena *arena, const destination *to, const char **draft) {
    for (int attempt = 0;; attempt++) {
        *draft = frit_format(arena, "%.*s.frit-%ld-%d", folder_length(to->path), to->path,
                             (long)getpid(), attempt);
        int descriptor = open(*draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, to->permissions);
        if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
}

static bool fill(int descriptor, const destination *to, int count, const frit_bytes *parts) {
    if (to->exists) (void)fchmod(descriptor, to->permissions); /* some file systems have none */
    for (int i = 0; i < count; i++)
        if (!frit_write_whole(descriptor, parts[i])) return false;
    return fsync(descriptor) == 0;
}

struct frit_draft {
    frit_error *error;
    const char *path, *destination;
    const char *hidden; /* its own path, while it has one */
};

static void discard(void *resource) {
    frit_draft *draft = resource;
    if (draft->hidden) (void)unlink(draft->hidden);
    draft->hidden = NULL;
}

static _Noreturn void give_up(frit_draft *draft, int reason) {
    discard(draft);
    errno = reason;
    frit_raise_file(draft->error, "write", draft->path);
}

frit_draft *frit_file_draft(frit_arena *arena, const char *path, int count,
                            const frit_bytes *parts) {
    destination to = find_destination(arena, path);
    frit_draft *draft = FRIT_NEW(arena, frit_draft, 1);
    *draft = (frit_draft){frit_arena_error(arena), path, to.path, NULL};
    frit_arena_defer(arena, discard, draft);
    const char *hidden;
    int descriptor = open_draft(arena, &to, &hidden);
    if (descriptor < 0) give_up(draft, errno);
    draft->hidden = hidden;
    int reason = fill(descriptor, &to, count, parts) ? 0 : errno;
    if (close(descriptor) != 0 && !reason) reason = errno;
    if (reason) give_up(draft, reason);
    return draft;
}

void frit_draft_commit(frit_draft *draft) {
    if (rename(draft->hidden, draft->destination) != 0) give_up(draft, errno);
    draft->hidden = NULL;
}

void frit_file_replace(frit_arena *arena, const char *path, int count, const frit_bytes *parts) {
    frit_draft_commit(frit_file_draft(arena, path, count, parts));
}
