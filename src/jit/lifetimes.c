/* Making and freeing arrays, steps and tapes. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "jit/stream.h"

static _Noreturn void out_of_memory(frit_stream *stream, size_t bytes) {
    frit_raise(&stream->error, FRIT_ERROR_MEMORY, "out of memory: %zu bytes were needed", bytes);
}

void *frit_stream_allocate(frit_stream *stream, size_t bytes) {
    void *room = calloc(1, bytes);
    if (!room) out_of_memory(stream, bytes);
    return room;
}

void frit_stream_release(frit_stream *stream) {
    if (--stream->references) return;
    frit_arena_free(stream->arena);
    free(stream);
}

/* ---- Arrays ---- */

frit_array *frit_array_create(frit_stream *stream, frit_dtype dtype, int rank, const int64_t *shape,
                              const int64_t *strides) {
    size_t bytes = rank * sizeof *shape;
    frit_array *array = frit_stream_allocate(stream, sizeof *array + (strides ? 2 : 1) * bytes);
    array->stream = stream;
    array->holders = 1;
    array->dtype = dtype;
    array->rank = rank;
    if (rank) memcpy(array->shape, shape, bytes);
    if (strides) array->strides = memcpy(array->shape + rank, strides, bytes);
    stream->references++;
    return array;
}

frit_tensor frit_array_tensor(const frit_array *array) {
    frit_tensor tensor = {.dtype = array->dtype, .rank = array->rank, .data = array->data};
    memcpy(tensor.shape, array->shape, array->rank * sizeof *array->shape);
    return tensor;
}

size_t frit_array_bytes(const frit_array *array) {
    return frit_dtype_bytes(array->dtype, frit_element_count(array->rank, array->shape));
}

void *frit_array_reserve(frit_array *array) {
    if (array->memory) return array->memory;
    size_t bytes = frit_array_bytes(array);
    if (array->depot) {
        array->lot = frit_depot_take(&array->stream->error, array->depot, bytes);
        return array->memory = array->lot->address;
    }
    if (bytes <= sizeof array->small) return array->memory = &array->small;
    size_t alignment = bytes >= 2 * (size_t)FRIT_HUGE_PAGE ? FRIT_HUGE_PAGE : FRIT_ALIGNMENT;
    void *memory;
    if (posix_memalign(&memory, alignment, bytes) != 0) out_of_memory(array->stream, bytes);
#ifdef MADV_HUGEPAGE
    if (alignment == FRIT_HUGE_PAGE) (void)madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return array->memory = memory;
}

static void detach(frit_array *array) {
    frit_recorded *source = array->source;
    if (!source) return;
    frit_array **result = frit_results_of(source);
    while (*result != array) result++;
    *result = NULL;
    array->source = NULL;
    frit_recorded_release(array->stream, source);
}

void frit_array_store(frit_array *array) {
    array->data = array->memory;
    if (array->source && !array->source->pins) detach(array);
}

/* Whoever calls this has a reference to the stream of their own. */
static void free_if_unused(frit_array *array) {
    if (array->holders || array->uses) return;
    detach(array);
    if (array->release) array->release(array->owner);
    if (array->lot) frit_depot_put_back(array->depot, array->lot);
    if (!array->lot && array->memory != &array->small) free(array->memory);
    array->stream->references--;
    free(array);
}

void frit_array_release(frit_array *array) {
    array->holders--;
    free_if_unused(array);
}

/* ---- Steps ---- */

void frit_enqueue(frit_stream *stream, frit_recorded *step) {
    step->is_queued = true;
    step->previous = stream->last;
    *(stream->last ? &stream->last->next : &stream->first) = step;
    stream->last = step;
    stream->waiting++;
}

void frit_dequeue(frit_stream *stream, frit_recorded *step) {
    if (!step->is_queued) return;
    step->is_queued = false;
    *(step->previous ? &step->previous->next : &stream->first) = step->next;
    *(step->next ? &step->next->previous : &stream->last) = step->previous;
    stream->waiting--;
}

void frit_recorded_release(frit_stream *stream, frit_recorded *step) {
    if (--step->references) return;
    frit_dequeue(stream, step);
    step->next = stream->dead;
    stream->dead = step;
}

void frit_stream_sweep(frit_stream *stream) {
    while (stream->dead) {
        frit_recorded *step = stream->dead;
        stream->dead = step->next;
        for (int i = 0; i < step->signature->operand_count && step->arrays[i]; i++) {
            step->arrays[i]->uses--;
            free_if_unused(step->arrays[i]);
        }
        if (step->tape) frit_tape_release(step->tape);
        frit_signature_release(step->signature);
        free(step->origin);
        free(step->failure);
        free(step);
    }
}

/* ---- Tapes ---- */

static void unpin(frit_stream *stream, frit_recorded *step) {
    frit_array **results = frit_results_of(step);
    step->pins--;
    for (int i = 0; !step->pins && i < step->signature->result_count; i++)
        if (results[i] && results[i]->data) detach(results[i]);
    frit_recorded_release(stream, step);
}

void frit_tape_release(frit_tape *tape) {
    if (--tape->references) return;
    frit_stream *stream = tape->stream;
    for (int i = 0; i < tape->steps.count; i++) unpin(stream, tape->steps.items[i]);
    stream->references--;
    frit_arena_free(tape->arena);
}
