#include "graph/weights.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

frit_weights *frit_weights_create(void) {
    frit_weights *weights = calloc(1, sizeof *weights);
    if (!weights) return NULL;
    weights->arena = frit_arena_new(&weights->error);
    if (!weights->arena) {
        free(weights);
        return NULL;
    }
    weights->by_name.arena = weights->arena;
    atomic_init(&weights->references, 1);
    return weights;
}

static void release_replicas(const frit_weight_entry *entry) {
    for (frit_weight_replica *replica = entry->replicas, *next; replica; replica = next) {
        next = replica->next;
        replica->release(replica);
    }
}

void frit_weights_release(frit_weights *weights) {
    if (!weights || atomic_fetch_sub(&weights->references, 1) > 1) return;
    for (int i = 0; i < weights->entries.count; i++) release_replicas(weights->entries.items[i]);
    frit_arena_free(weights->arena);
    free(weights);
}

static void release(void *weights) {
    frit_weights_release(weights);
}

void frit_weights_hold(frit_weights *weights, frit_arena *holder) {
    atomic_fetch_add(&weights->references, 1);
    frit_arena_defer(holder, release, weights);
}

frit_arena *frit_weights_arena(frit_weights *weights, frit_error *error) {
    frit_arena_report_to(weights->arena, error);
    return weights->arena;
}

frit_weight_entry *frit_weights_insert(frit_weights *weights, frit_error *error, const char *name,
                                       const frit_tensor *tensor) {
    if (frit_weights_find(weights, name))
        frit_raise(error, FRIT_ERROR_ARGUMENT, "there is already a weight named \"%s\"", name);
    frit_arena *arena = frit_weights_arena(weights, error);
    frit_weight_entry *entry = FRIT_NEW(arena, frit_weight_entry, 1);
    *entry = (frit_weight_entry){.name = frit_format(arena, "%s", name),
                                 .index = weights->entries.count,
                                 .tensor = *tensor,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    FRIT_MAKE_ROOM(arena, &weights->entries); /* so that it joins both or neither */
    frit_table_put_name(&weights->by_name, entry->name, entry);
    FRIT_PUSH(arena, &weights->entries, entry);
    return entry;
}

void frit_weights_keep_first(frit_weights *weights, int count) {
    weights->entries.count = count;
    frit_table_clear(&weights->by_name);
    for (int i = 0; i < count; i++)
        frit_table_put_name(&weights->by_name, weights->entries.items[i]->name,
                            weights->entries.items[i]);
}

static void *copy_data(frit_arena *arena, const frit_tensor *tensor) {
    size_t bytes = frit_tensor_bytes(tensor);
    void *copy = frit_allocate_data(arena, bytes);
    return tensor->data ? memcpy(copy, tensor->data, bytes) : memset(copy, 0, bytes);
}

frit_weight_entry *frit_weights_insert_copy(frit_weights *weights, frit_error *error,
                                            const char *name, frit_tensor tensor) {
    /* A name that is taken is refused below; the arena would keep a copy for ever. */
    if (!frit_weights_find(weights, name))
        tensor.data = copy_data(frit_weights_arena(weights, error), &tensor);
    frit_weight_entry *entry = frit_weights_insert(weights, error, name, &tensor);
    entry->is_copy = true;
    return entry;
}

frit_weight_entry *frit_weights_insert_mapped(frit_weights *weights, frit_error *error,
                                              const char *name, frit_tensor tensor, frit_bytes file,
                                              bool in_place) {
    frit_arena *arena = frit_weights_arena(weights, error);
    frit_weight_source *source = FRIT_NEW(arena, frit_weight_source, 1);
    *source = (frit_weight_source){.file = file,
                                   .part = {tensor.data, frit_tensor_bytes(&tensor)},
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!in_place || (uintptr_t)tensor.data % (size_t)frit_dtypes[tensor.dtype].size != 0)
        tensor.data = source->copy = frit_allocate_data(arena, source->part.length);
    frit_weight_entry *entry = frit_weights_insert(weights, error, name, &tensor);
    entry->source = source;
    return entry;
}

frit_tensor frit_weight_tensor(const frit_weight_entry *entry) {
    frit_weight_source *source = entry->source;
    if (!frit_weight_needs_copy(entry)) return entry->tensor;
    (void)pthread_mutex_lock(&source->lock);
    if (!source->is_copied) {
        memcpy(source->copy, source->part.data, source->part.length);
        frit_file_evict(source->file, source->part);
        source->is_copied = true;
    }
    (void)pthread_mutex_unlock(&source->lock);
    return entry->tensor;
}

void frit_weight_lock_for(frit_error *error, frit_weight_entry *entry, void (*body)(void *data),
                          void *data) {
    (void)pthread_mutex_lock(&entry->lock);
    bool succeeded = frit_try(error, body, data);
    (void)pthread_mutex_unlock(&entry->lock);
    if (!succeeded) frit_raise_within(error, "weight \"%s\": ", entry->name);
}

typedef struct homecoming {
    frit_error *error;
    frit_weight_entry *entry;
} homecoming;

static void fetch_newest(void *data) {
    const homecoming *job = data;
    frit_weight_replica *newest = job->entry->newest;
    if (newest) newest->fetch(job->error, newest);
    job->entry->newest = NULL;
}

void frit_weight_bring_home(frit_error *error, const frit_weight_entry *entry) {
    homecoming job = {error, (frit_weight_entry *)entry};
    if (entry->newest) frit_weight_lock_for(error, job.entry, fetch_newest, &job);
}

void frit_weight_note_change(frit_weight_entry *entry, frit_weight_replica *changed) {
    (void)pthread_mutex_lock(&entry->lock);
    for (frit_weight_replica *replica = entry->replicas; replica; replica = replica->next)
        replica->is_current = replica == changed;
    entry->newest = changed;
    (void)pthread_mutex_unlock(&entry->lock);
}

void frit_weights_thaw(frit_weights *weights, frit_error *error, frit_weight_entry *entry) {
    if (entry->replaceable) return;
    if (entry->in_use)
        frit_raise(error, FRIT_ERROR_ARGUMENT,
                   "weight \"%s\" is frozen in a program; make it replaceable before compiling",
                   entry->name);
    frit_tensor frozen = frit_weight_tensor(entry);
    if (!entry->is_copy && !frit_weight_needs_copy(entry))
        entry->tensor.data = copy_data(frit_weights_arena(weights, error), &frozen);
    if (entry->source) frit_file_evict(entry->source->file, entry->source->part);
    entry->source = NULL;
    entry->replaceable = true;
}

frit_weight_entry *frit_weights_find(const frit_weights *weights, const char *name) {
    return weights ? frit_table_find_name(&weights->by_name, name) : NULL;
}
