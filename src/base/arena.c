#include "base/arena.h"

#include <limits.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    FIRST_BLOCK = 1 << 12,
    LARGEST_BLOCK = 1 << 20,
};

typedef struct block {
    struct block *next;
    alignas(max_align_t) char bytes[];
} block;

typedef struct cleanup {
    struct cleanup *next;
    void (*release)(void *resource);
    void *resource;
} cleanup;

struct frit_arena {
    frit_error *error; /* in a root only */
    frit_arena *parent, *first_child, *previous, *next;
    block *blocks;
    cleanup *cleanups;
    char *room;
    size_t room_left, block_size;
};

frit_arena *frit_arena_new(frit_error *error) {
    frit_arena *arena = calloc(1, sizeof *arena);
    if (arena) *arena = (frit_arena){.error = error, .block_size = FIRST_BLOCK};
    return arena;
}

frit_error *frit_arena_error(const frit_arena *arena) {
    while (arena->parent) arena = arena->parent;
    return arena->error;
}

void frit_arena_report_to(frit_arena *root, frit_error *error) {
    root->error = error;
}

static _Noreturn void out_of_memory(const frit_arena *arena, double bytes) {
    frit_raise(frit_arena_error(arena), FRIT_ERROR_MEMORY, "out of memory: %.0f bytes were needed",
               bytes);
}

frit_arena *frit_arena_child(frit_arena *parent) {
    frit_arena *child = frit_arena_new(NULL);
    if (!child) out_of_memory(parent, sizeof *child);
    child->parent = parent;
    child->next = parent->first_child;
    if (child->next) child->next->previous = child;
    parent->first_child = child;
    return child;
}

static void release_all(frit_arena *arena) {
    for (frit_arena *child = arena->first_child, *next; child; child = next) {
        next = child->next;
        release_all(child);
    }
    for (cleanup *entry = arena->cleanups, *next; entry; entry = next) {
        next = entry->next;
        entry->release(entry->resource);
        free(entry);
    }
    for (block *entry = arena->blocks, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    free(arena);
}

void frit_arena_free(frit_arena *arena) {
    if (!arena) return;
    if (arena->next) arena->next->previous = arena->previous;
    if (arena->previous) {
        arena->previous->next = arena->next;
    } else if (arena->parent) {
        arena->parent->first_child = arena->next;
    }
    release_all(arena);
}

void frit_arena_defer(frit_arena *arena, void (*release)(void *resource), void *resource) {
    cleanup *entry = malloc(sizeof *entry);
    if (!entry) {
        release(resource);
        out_of_memory(arena, sizeof *entry);
    }
    *entry = (cleanup){arena->cleanups, release, resource};
    arena->cleanups = entry;
}

static char *new_block(frit_arena *arena, size_t bytes) {
    block *fresh = calloc(1, sizeof *fresh + bytes);
    if (!fresh) out_of_memory(arena, (double)bytes);
    fresh->next = arena->blocks;
    arena->blocks = fresh;
    return fresh->bytes;
}

static size_t round_up(size_t bytes, size_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

void *frit_allocate(frit_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        out_of_memory(arena, (double)count * (double)size);
    bytes = round_up(bytes ? bytes : 1, alignof(max_align_t));
    if (bytes > arena->block_size / 4) return new_block(arena, bytes);
    if (bytes > arena->room_left) {
        if (arena->block_size < LARGEST_BLOCK) arena->block_size *= 2;
        arena->room = new_block(arena, arena->block_size);
        arena->room_left = arena->block_size;
    }
    arena->room_left -= bytes;
    arena->room += bytes;
    return arena->room - bytes;
}

/* Large data asks for huge pages: they fault 512 times less often, and spare the TLB. */
void *frit_allocate_data(frit_arena *arena, size_t bytes) {
    if (bytes > PTRDIFF_MAX / 2) out_of_memory(arena, (double)bytes);
    size_t alignment = bytes >= FRIT_HUGE_PAGE ? FRIT_HUGE_PAGE : FRIT_ALIGNMENT;
    char *room = frit_allocate(arena, bytes + alignment, 1);
    char *data = room + (round_up((uintptr_t)room, alignment) - (uintptr_t)room);
#ifdef MADV_HUGEPAGE
    if (alignment == FRIT_HUGE_PAGE) (void)madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return data;
}

void *frit_duplicate(frit_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = frit_allocate(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void *frit_list_grow(frit_arena *arena, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity) return items;
    if (count > INT_MAX / 2) out_of_memory(arena, 2.0 * count * (double)size);
    int larger = count < 2 ? 4 : 2 * count;
    void *moved = frit_allocate(arena, (size_t)larger, size);
    if (count) memcpy(moved, items, (size_t)count * size);
    *capacity = larger;
    return moved;
}
