/* Outputs as .npy files in a folder. All are first written to a staging folder inside it, and only
 * then moved into place, so that a failure to write leaves every old file as it was. */
#include <ctype.h>
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

enum { LONGEST_STEM = 200 }; /* in bytes, which leaves room for a suffix under NAME_MAX */

static char *staging; /* while that folder exists; it is removed at exit too */

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_staging(void) {
    if (staging) nftw(staging, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    free(staging);
    staging = NULL;
}

/* Makes the folder and its parents too. Whether that worked shows when staging is made. */
static void make_staging(const char *folder) {
    staging = format_text("%s/.frit-XXXXXX", folder);
    int reason = 0;
    for (char *slash = staging; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(staging, 0777) != 0 && errno != EEXIST && !reason) reason = errno;
        *slash = '/';
    }
    if (!mkdtemp(staging))
        fail("cannot write in %s: %s", folder, strerror(reason ? reason : errno));
    atexit(remove_staging);
}

/* A name that stays inside the folder, and is neither hidden nor read as an option. */
static char *safe_stem(const char *name) {
    size_t length = strnlen(name, LONGEST_STEM);
    while (length && (name[length] & 0xc0) == 0x80) length--; /* never cut a UTF-8 character */
    char *stem = length ? format_text("%.*s", (int)length, name) : format_text("_");
    for (char *at = stem; *at; at++)
        if (iscntrl((unsigned char)*at) || strchr(at == stem ? "/\\.-" : "/\\", *at)) *at = '_';
    return stem;
}

/* Writes the output under a name that is still free, and returns that name. The file system is the
 * judge of which names are the same. */
static char *stage(const output *result, const char *stem) {
    char *path = format_text("%s/%s.npy", staging, stem);
    for (int copy = 2; access(path, F_OK) == 0; copy++) {
        free(path);
        path = format_text("%s/%s-%d.npy", staging, stem, copy);
    }
    frit_npy *npy = allocated(frit_npy_new());
    if (frit_npy_write(npy, path, result->dtype, result->rank, result->shape, result->data))
        fail("%s", frit_npy_error(npy));
    frit_npy_free(npy);
    return path;
}

/* An output whose name is safe as it stands keeps it, so those are staged first. */
static char **stage_all(const output *results, int count) {
    char **paths = allocate((size_t)count, sizeof *paths);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count; i++) {
            char *stem = safe_stem(results[i].name);
            bool renamed = strcmp(stem, results[i].name) != 0;
            if (renamed == pass) paths[i] = stage(&results[i], stem);
            free(stem);
        }
    }
    return paths;
}

static char *final_path(const char *folder, const char *staged) {
    bool has_slash = folder[strlen(folder) - 1] == '/';
    return format_text("%s%s", folder, staged + strlen(staging) + has_slash);
}

char **save_outputs(const output *results, int count, const char *folder) {
    make_staging(folder);
    char **staged = stage_all(results, count);
    for (int i = 0; i < count; i++) {
        char *path = final_path(folder, staged[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            fail("cannot write %s: %s", path, strerror(EISDIR));
        free(path);
    }
    for (int i = 0; i < count; i++) {
        char *path = final_path(folder, staged[i]);
        if (rename(staged[i], path) != 0) fail("cannot write %s: %s", path, strerror(errno));
        free(staged[i]);
        staged[i] = path;
    }
    remove_staging();
    return staged;
}
