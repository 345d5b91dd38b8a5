/* Arenas own everything: memory, child arenas, and resources with a release function. Allocation
 * never returns NULL; it raises on the error of the arena's root. */
#ifndef FRIT_BASE_ARENA_H
#define FRIT_BASE_ARENA_H

#include "base/error.h"

enum { FRIT_ALIGNMENT = 64 }; /* of tensors and workspaces: a cache line */
enum { FRIT_HUGE_PAGE = 1 << 21 };

typedef struct frit_arena frit_arena;

/* A root arena, or NULL if there is no memory. */
frit_arena *frit_arena_new(frit_error *error);

/* An arena that can be freed early, and is otherwise freed with its parent. */
frit_arena *frit_arena_child(frit_arena *parent);

void frit_arena_free(frit_arena *arena);
frit_error *frit_arena_error(const frit_arena *arena);

/* Makes a root arena raise on another error, for an object that passes between callers. */
void frit_arena_report_to(frit_arena *root, frit_error *error);

/* Calls release(resource) when the arena is freed, newest first; or at once, if this raises. */
void frit_arena_defer(frit_arena *arena, void (*release)(void *resource), void *resource);

/* Zeroed room for `count` items, aligned for any scalar type. */
void *frit_allocate(frit_arena *arena, size_t count, size_t size);

/* Zeroed room for tensor data, aligned to FRIT_ALIGNMENT. */
void *frit_allocate_data(frit_arena *arena, size_t bytes);

void *frit_duplicate(frit_arena *arena, const void *items, size_t count, size_t size);

#define FRIT_NEW(arena, type, count) ((type *)frit_allocate(arena, (size_t)(count), sizeof(type)))
#define FRIT_COPY(arena, type, items, count)                                                       \
    ((type *)frit_duplicate(arena, items, (size_t)(count), sizeof(type)))
#define FRIT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A growing array in an arena; all zeros is an empty one. Pushing may move the items. */
#define FRIT_LIST(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }

/* After this, the next push cannot fail. */
#define FRIT_MAKE_ROOM(arena, list)                                                                \
    ((list)->items = frit_list_grow(arena, (list)->items, (list)->count, &(list)->capacity,        \
                                    sizeof *(list)->items))

/* The item is evaluated after the list has grown, and must not itself push to that list. */
#define FRIT_PUSH(arena, list, ...)                                                                \
    (FRIT_MAKE_ROOM(arena, list), (list)->items[(list)->count] = (__VA_ARGS__),                    \
     (void)(list)->count++)

/* A loop in which `item` points at each in turn. C forbids adding even 0 to an empty list's NULL.
 */
#define FRIT_EACH(type, item, list)                                                                \
    for (type *item = (list).items, *item##_end = item ? item + (list).count : NULL;               \
         item != item##_end; item++)

void *frit_list_grow(frit_arena *arena, void *items, int count, int *capacity, size_t size);

#endif
