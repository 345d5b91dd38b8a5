#include "runtime/memory.h"

#include <stdlib.h>
#include <string.h>

frit_tensor frit_tensor_accept(frit_error *error, frit_dtype dtype, int rank, const int64_t *shape,
                               const void *data) {
    if ((int)dtype < FRIT_BOOL || (int)dtype >= FRIT_DTYPE_COUNT)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "%d is not a dtype", (int)dtype);
    if (rank > 0 && !shape) frit_raise(error, FRIT_ERROR_ARGUMENT, "the shape is NULL");
    frit_tensor tensor = frit_tensor_describe(error, dtype, rank, shape);
    if (!data && frit_tensor_bytes(&tensor))
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the data is NULL");
    tensor.data = (void *)data;
    return tensor;
}

bool frit_tensors_alike(const frit_tensor *a, const frit_tensor *b) {
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

/* Widens the span by what one axis covers, and returns false if that overflows. */
static bool widen(frit_span *span, int64_t extent, int64_t stride) {
    int64_t reach;
    if (__builtin_mul_overflow(extent - 1, stride, &reach)) return false;
    uintptr_t *end = reach < 0 ? &span->begin : &span->end;
    return !__builtin_add_overflow(*end, reach, end) && span->end - span->begin <= PTRDIFF_MAX;
}

void frit_strided_set(frit_error *error, frit_strided *strided, const frit_tensor *tensor,
                      const int64_t *strides) {
    int size = frit_dtypes[tensor->dtype].size;
    bool packed = frit_dtype_is_packed(tensor->dtype);
    uintptr_t address = (uintptr_t)tensor->data;
    strided->tensor = *tensor;
    strided->bytes = frit_tensor_bytes(tensor);
    strided->span = strided->bytes ? (frit_span){address, address + size} : (frit_span){0, 0};
    int alignment = frit_dtypes[frit_dtype_part(tensor->dtype)].size;
    strided->aligned = (address & (alignment - 1)) == 0;
    strided->dense = strided->bytes && strided->aligned && !(packed && strides);
    if (packed && strided->dense) {
        strided->span.end = address + strided->bytes;
        return;
    }

    int64_t row_major = size;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        int64_t extent = tensor->shape[axis];
        bool matters = strides && strided->bytes && extent > 1;
        int64_t stride = strided->strides[axis] = matters ? strides[axis] : row_major;
        if (stride != row_major) strided->dense = false;
        if (strided->bytes && !widen(&strided->span, extent, stride))
            frit_raise(error, FRIT_ERROR_ARGUMENT, "the strides lead out of the address space");
        row_major *= extent;
    }
}

bool frit_strided_is_nested(const frit_strided *strided) {
    const frit_tensor *tensor = &strided->tensor;
    if (strided->dense || !strided->bytes) return true;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t step = llabs(strided->strides[axis]), covered = frit_dtypes[tensor->dtype].size;
        for (int other = 0; other < tensor->rank; other++) {
            int64_t finer = llabs(strided->strides[other]);
            if (other != axis && finer <= step) covered += finer * (tensor->shape[other] - 1);
        }
        if (tensor->shape[axis] > 1 && step < covered) return false;
    }
    return true;
}

static inline void copy_each(char *to, int64_t to_step, const char *from, int64_t from_step,
                             int64_t count, size_t size) {
    for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, size);
}

/* The common sizes are spelled out so that each element is one move. */
static void copy_row(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int size) {
    if (to_step == size && from_step == size) {
        memcpy(to, from, (size_t)(count * size));
    } else if (size == 4) {
        copy_each(to, to_step, from, from_step, count, 4);
    } else if (size == 8) {
        copy_each(to, to_step, from, from_step, count, 8);
    } else {
        copy_each(to, to_step, from, from_step, count, (size_t)size);
    }
}

/* A copy between the caller's memory and dense data, in either direction. */
typedef struct transfer {
    const frit_strided *strided;
    char *dense;
    int64_t next; /* element of the dense data */
    bool writing;
} transfer;

/* Strided elements of a packed dtype have a byte each. */
static void repack_row(const transfer *job, char *at, int64_t step, int64_t count) {
    frit_dtype dtype = job->strided->tensor.dtype;
    for (int64_t i = 0; i < count; i++) {
        if (job->writing) {
            at[i * step] = 0;
            frit_element_copy(dtype, at + i * step, 0, job->dense, job->next + i);
        } else {
            frit_element_copy(dtype, job->dense, job->next + i, at + i * step, 0);
        }
    }
}

static void copy_axes(transfer *job, int axis, char *at) {
    const frit_tensor *tensor = &job->strided->tensor;
    int size = frit_dtypes[tensor->dtype].size;
    int64_t count = tensor->rank ? tensor->shape[axis] : 1;
    int64_t step = tensor->rank ? job->strided->strides[axis] : size;
    if (axis + 1 < tensor->rank) {
        for (int64_t i = 0; i < count; i++) copy_axes(job, axis + 1, at + i * step);
        return;
    }
    if (frit_dtype_is_packed(tensor->dtype)) {
        repack_row(job, at, step, count);
    } else if (job->writing) {
        copy_row(at, step, job->dense + job->next * size, size, count, size);
    } else {
        copy_row(job->dense + job->next * size, size, at, step, count, size);
    }
    job->next += count;
}

void frit_strided_read(const frit_strided *from, void *dense) {
    if (from->dense) {
        memcpy(dense, from->tensor.data, from->bytes);
    } else if (from->bytes) {
        ((char *)dense)[from->bytes - 1] = 0; /* packed elements may not fill it */
        copy_axes(&(transfer){from, dense, 0, false}, 0, from->tensor.data);
    }
}

void frit_strided_write(const frit_strided *to, const void *dense) {
    if (to->dense) {
        memcpy(to->tensor.data, dense, to->bytes);
    } else if (to->bytes) {
        copy_axes(&(transfer){to, (char *)dense, 0, true}, 0, to->tensor.data);
    }
}

frit_arena *frit_arena_renew(frit_arena **child, frit_arena *parent) {
    frit_arena *fresh = frit_arena_child(parent);
    frit_arena_free(*child);
    return *child = fresh;
}

static char *allocate_for(const frit_room *room, frit_arena *arena, size_t bytes) {
    return room->queue ? frit_device_allocate(arena, room->queue->device, bytes)
                       : frit_allocate_data(arena, bytes);
}

char *frit_room_reserve(frit_room *room, frit_arena *owner, size_t bytes) {
    if (room->data && bytes <= room->capacity) return room->data;
    /* Giving memory back waits for a GPU, so a size that creeps up must not do it every time. */
    size_t ahead = room->queue ? room->capacity + room->capacity / 4 : 0;
    if (bytes < ahead) bytes = ahead;
    frit_arena_renew(&room->arena, owner);
    room->data = NULL;
    room->capacity = 0;
    room->data = allocate_for(room, room->arena, bytes);
    room->capacity = bytes;
    return room->data;
}

char *frit_room_enlarge(frit_room *room, frit_arena *owner, size_t bytes, size_t kept) {
    if (bytes <= room->capacity) return room->data;
    char *data = allocate_for(room, frit_arena_renew(&room->next, owner), bytes);
    if (room->queue) {
        frit_device_move(frit_arena_error(owner), *room->queue, FRIT_WITHIN_DEVICE, data,
                         room->data, kept);
    } else if (kept) {
        memcpy(data, room->data, kept);
    }
    frit_arena_free(room->arena);
    *room = (frit_room){.arena = room->next, .data = data, .capacity = bytes, .queue = room->queue};
    return data;
}
