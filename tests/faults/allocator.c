#include "faults/allocator.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/table.h"
#include "support/wrap.h"

enum { ROUTE_DEPTH = 6 }; /* frames, of which the first few are ours */

static struct {
    bool is_counting, is_lasting, has_failed;
    long count, doomed;
    void (*note)(long number, unsigned long route);
} plan;

static long held;

void fail_allocation(long number, bool lasting) {
    plan.is_counting = true;
    plan.is_lasting = lasting;
    plan.has_failed = false;
    plan.count = 0;
    plan.doomed = number;
}

void survey_allocations(void (*note)(long number, unsigned long route)) {
    fail_allocation(-1, false);
    plan.note = note;
}

bool stop_failing(void) {
    plan.is_counting = false;
    plan.note = NULL;
    return plan.has_failed;
}

long resources_held(void) {
    return held;
}

static bool fails(void) {
    if (!plan.is_counting) return false;
    long number = plan.count++;
    if (plan.note) {
        void *frames[ROUTE_DEPTH] = {0};
        (void)backtrace(frames, ROUTE_DEPTH);
        plan.note(number, frit_hash_bytes(0, frames, sizeof frames));
    }
    if (number != plan.doomed && !(plan.has_failed && plan.is_lasting)) return false;
    errno = ENOMEM;
    return plan.has_failed = true;
}

static void *taken(void *resource) {
    held += resource != NULL;
    return resource;
}

/* ---- The C library ---- */

WRAP(void *, malloc, size_t size) {
    return fails() ? NULL : taken(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return fails() ? NULL : taken(__real_calloc(count, size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size) {
    int failure = fails() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
    held += !failure;
    return failure;
}

WRAP(void, free, void *memory) {
    held -= memory != NULL;
    __real_free(memory);
}

WRAP(void *, mmap, void *place, size_t length, int access, int flags, int file, off_t offset) {
    void *mapping = fails() ? MAP_FAILED : __real_mmap(place, length, access, flags, file, offset);
    held += mapping != MAP_FAILED;
    return mapping;
}

WRAP(int, munmap, void *mapping, size_t length) {
    held--;
    return __real_munmap(mapping, length);
}

WRAP(void *, dlopen, const char *path, int flags) {
    return taken(__real_dlopen(path, flags));
}

WRAP(int, dlclose, void *library) {
    held--;
    return __real_dlclose(library);
}

WRAP(FILE *, fopen, const char *path, const char *mode) {
    return fails() ? NULL : __real_fopen(path, mode);
}

WRAP(DIR *, opendir, const char *path) {
    return fails() ? NULL : __real_opendir(path);
}

void install_allocator(void) {
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
}

/* ---- Arenas, which raise their own error when asked for too much ---- */

WRAP(void *, frit_allocate, frit_arena *arena, size_t count, size_t size) {
    return fails() ? __real_frit_allocate(arena, SIZE_MAX, 1)
                   : __real_frit_allocate(arena, count, size);
}

WRAP(void *, frit_allocate_data, frit_arena *arena, size_t bytes) {
    return __real_frit_allocate_data(arena, fails() ? SIZE_MAX : bytes);
}

WRAP(void *, frit_duplicate, frit_arena *arena, const void *items, size_t count, size_t size) {
    return fails() ? __real_frit_allocate(arena, SIZE_MAX, 1)
                   : __real_frit_duplicate(arena, items, count, size);
}

WRAP(void *, frit_list_grow, frit_arena *arena, void *items, int count, int *capacity,
     size_t size) {
    return count == *capacity && fails()
               ? __real_frit_allocate(arena, SIZE_MAX, 1)
               : __real_frit_list_grow(arena, items, count, capacity, size);
}
