#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void frit_raise_file(frit_error *error, const char *verb, const char *path) {
    frit_raise(error, errno == ENOMEM ? FRIT_ERROR_MEMORY : FRIT_ERROR_FILE, "cannot %s %s: %s",
               verb, path, strerror(errno));
}

bool frit_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool frit_make_folder(frit_arena *arena, const char *folder, unsigned permissions) {
    char *path = FRIT_COPY(arena, char, folder, strlen(folder) + 1);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, permissions);
        *slash = '/';
    }
    return mkdir(path, permissions) == 0 || errno == EEXIST;
}

bool frit_write_whole(int descriptor, frit_bytes part) {
    for (size_t done = 0; done < part.length;) {
        ssize_t written = write(descriptor, part.data + done, part.length - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool frit_read_short_file(const char *path, char *text, size_t size) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    for (ssize_t more = descriptor >= 0; more > 0; length += more > 0 ? (size_t)more : 0)
        more = read(descriptor, text + length, size - 1 - length);
    if (descriptor >= 0) (void)close(descriptor);
    text[length] = '\0';
    return length > 0;
}

static void unmap(void *resource) {
    const frit_bytes *mapping = resource;
    (void)munmap((void *)mapping->data, mapping->length);
}

static bool map_descriptor(int descriptor, off_t size, frit_bytes *mapping) {
    *mapping = (frit_bytes){"", (size_t)size};
    if (size) mapping->data = mmap(NULL, mapping->length, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return mapping->data != MAP_FAILED;
}

frit_bytes frit_file_map(frit_arena *arena, const char *path) {
    frit_error *error = frit_arena_error(arena);
    frit_bytes *mapping = FRIT_NEW(arena, frit_bytes, 1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block */
    if (descriptor < 0) frit_raise_file(error, "read", path);
    struct stat status;
    bool is_known = fstat(descriptor, &status) == 0, is_odd = is_known && !S_ISREG(status.st_mode);
    bool is_mapped = is_known && !is_odd && map_descriptor(descriptor, status.st_size, mapping);
    (void)close(descriptor);
    if (is_odd)
        frit_raise(error, FRIT_ERROR_FILE, "cannot read %s: it is not a regular file", path);
    if (!is_mapped) frit_raise_file(error, "read", path);
    if (mapping->length) frit_arena_defer(arena, unmap, mapping);
    return *mapping;
}

/* One fault may have brought in all of a huge page. */
void frit_file_evict(frit_bytes file, frit_bytes part) {
    if (!part.length) return;
    size_t offset = (size_t)(part.data - file.data);
    size_t begin = offset / FRIT_HUGE_PAGE * FRIT_HUGE_PAGE;
    size_t end = (offset + part.length + FRIT_HUGE_PAGE - 1) / FRIT_HUGE_PAGE * FRIT_HUGE_PAGE;
    (void)madvise((char *)file.data + begin, (end < file.length ? end : file.length) - begin,
                  MADV_DONTNEED);
}
