/* The caller's strided tensors, and memory that is kept from run to run. */
#ifndef FRIT_RUNTIME_MEMORY_H
#define FRIT_RUNTIME_MEMORY_H

#include "base/tensor.h"
#include "device/driver.h"

/* The addresses [begin, end). */
typedef struct frit_span {
    uintptr_t begin, end;
} frit_span;

static inline bool frit_spans_overlap(frit_span a, frit_span b) {
    return a.begin < b.end && b.begin < a.end;
}

typedef struct frit_strided {
    frit_tensor tensor;
    int64_t strides[FRIT_MAX_RANK]; /* in bytes */
    size_t bytes;                   /* of the elements */
    frit_span span;                 /* all zeros if there are no elements */
    bool aligned;                   /* for its dtype */
    bool dense;                     /* has elements, is row-major, and is aligned */
} frit_strided;

/* A tensor as a caller of the public API describes it. Raises if any part makes no sense. */
frit_tensor frit_tensor_accept(frit_error *error, frit_dtype dtype, int rank, const int64_t *shape,
                               const void *data);

/* Whether the dtypes and shapes are the same. */
bool frit_tensors_alike(const frit_tensor *a, const frit_tensor *b);

/* `strides` is NULL for row-major order; with them, elements are never packed. Raises if they lead
 * out of the address space. */
void frit_strided_set(frit_error *error, frit_strided *strided, const frit_tensor *tensor,
                      const int64_t *strides);

/* Whether each axis steps over all that the finer axes cover, so that no two elements meet. */
bool frit_strided_is_nested(const frit_strided *strided);

void frit_strided_read(const frit_strided *from, void *dense);
void frit_strided_write(const frit_strided *to, const void *dense);

/* Frees `*child`, which may be NULL, and puts an empty child of `parent` in its place. */
frit_arena *frit_arena_renew(frit_arena **child, frit_arena *parent);

/* Memory that only grows; all zeros is an empty one. */
typedef struct frit_room {
    frit_arena *arena, *next; /* the second only while it moves */
    char *data;
    size_t capacity;
    const frit_queue *queue; /* of the GPU that it is on; NULL for the host */
} frit_room;

/* At least `bytes`, aligned to FRIT_ALIGNMENT and owned by `owner`. Growing loses the contents. */
char *frit_room_reserve(frit_room *room, frit_arena *owner, size_t bytes);

/* The same, but growing keeps the first `kept` bytes. */
char *frit_room_enlarge(frit_room *room, frit_arena *owner, size_t bytes, size_t kept);

static inline frit_span frit_room_span(const frit_room *room) {
    return (frit_span){(uintptr_t)room->data, (uintptr_t)room->data + room->capacity};
}

#endif
