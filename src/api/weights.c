/* The public face of weights. */
#include "graph/weights.h"

#include <string.h>

#include "api/handles.h"
#include "formats/stored.h"
#include "runtime/memory.h"
#include "runtime/message.h"

frit_weights *frit_weights_new(void) {
    return frit_weights_create();
}

void frit_weights_free(frit_weights *weights) {
    if (weights) frit_weights_release(weights);
}

const char *frit_weights_error(const frit_weights *weights) {
    return weights ? weights->error.message : "the handle of the weights is NULL";
}

/* ---- Changes ---- */

typedef struct request {
    frit_weights *weights;
    const char *name;
    frit_dtype dtype;
    int rank;
    const int64_t *shape;
    const void *data;
} request;

static frit_status change(void (*body)(void *data), request asked) {
    if (!asked.weights) return FRIT_ERROR_ARGUMENT;
    frit_error *error = &asked.weights->error;
    frit_error_clear(error);
    frit_weights_arena(asked.weights, error);
    if (!asked.name)
        return frit_error_set(error, FRIT_ERROR_ARGUMENT, "the name of a weight is NULL");
    frit_try(error, body, &asked);
    return error->status;
}

static frit_tensor offered_tensor(const request *asked) {
    return frit_tensor_accept(&asked->weights->error, asked->dtype, asked->rank, asked->shape,
                              asked->data);
}

static void add(void *data) {
    const request *asked = data;
    frit_weights_insert_copy(asked->weights, &asked->weights->error, asked->name,
                             offered_tensor(asked));
}

frit_status frit_weights_add(frit_weights *weights, const char *name, frit_dtype dtype, int rank,
                             const int64_t *shape, const void *data) {
    return change(add, (request){weights, name, dtype, rank, shape, data});
}

static void load(void *data) {
    const request *asked = data;
    frit_stored_load_weights(asked->weights, &asked->weights->error, asked->name);
}

frit_status frit_weights_load(frit_weights *weights, const char *path) {
    if (weights && !path)
        return frit_error_set(&weights->error, FRIT_ERROR_ARGUMENT, "the path is NULL");
    return change(load, (request){.weights = weights, .name = path});
}

static const char *name_at(const void *weights, int index) {
    return frit_weights_name(weights, index);
}

static frit_weight_entry *named_entry(const request *asked) {
    frit_weights *weights = asked->weights;
    frit_weight_entry *entry = frit_weights_find(weights, asked->name);
    if (entry) return entry;
    return weights->entries.items[frit_choose(weights->arena, "weight", asked->name,
                                              weights->entries.count, name_at, weights)];
}

static void make_replaceable(void *data) {
    const request *asked = data;
    frit_weight_entry *entry = named_entry(asked);
    frit_weights_thaw(asked->weights, &asked->weights->error, entry);
    entry->only_for_writing = false;
}

frit_status frit_weights_make_replaceable(frit_weights *weights, const char *name) {
    return change(make_replaceable, (request){.weights = weights, .name = name});
}

static void replace(void *data) {
    const request *asked = data;
    frit_weight_entry *entry = named_entry(asked);
    frit_tensor tensor = offered_tensor(asked);
    if (!entry->replaceable)
        frit_raise(&asked->weights->error, FRIT_ERROR_ARGUMENT,
                   "weight \"%s\" is frozen; make it replaceable before compiling", entry->name);
    if (!frit_tensors_alike(&tensor, &entry->tensor)) {
        frit_text message = frit_message_begin(asked->weights->arena);
        frit_text_print(&message, "weight \"%s\" must be %s, not %s", entry->name,
                        frit_tensor_type_text(message.arena, &entry->tensor),
                        frit_tensor_type_text(message.arena, &tensor));
        frit_message_raise(&message, FRIT_ERROR_ARGUMENT);
    }
    size_t bytes = frit_tensor_bytes(&tensor);
    if (bytes) memmove(entry->tensor.data, tensor.data, bytes);
    frit_weight_note_change(entry, NULL);
}

frit_status frit_weights_replace(frit_weights *weights, const char *name, frit_dtype dtype,
                                 int rank, const int64_t *shape, const void *data) {
    return change(replace, (request){weights, name, dtype, rank, shape, data});
}

/* ---- Questions ---- */

int frit_weights_count(const frit_weights *weights) {
    return weights ? weights->entries.count : 0;
}

int frit_weights_index(const frit_weights *weights, const char *name) {
    const frit_weight_entry *entry = name ? frit_weights_find(weights, name) : NULL;
    return entry ? entry->index : -1;
}

static const frit_weight_entry *entry_at(const frit_weights *weights, int index) {
    bool exists = weights && frit_is_index(index, weights->entries.count);
    return exists ? weights->entries.items[index] : NULL;
}

const char *frit_weights_name(const frit_weights *weights, int index) {
    const frit_weight_entry *entry = entry_at(weights, index);
    return entry ? entry->name : NULL;
}

frit_dtype frit_weights_dtype(const frit_weights *weights, int index) {
    const frit_weight_entry *entry = entry_at(weights, index);
    return entry ? entry->tensor.dtype : FRIT_NO_DTYPE;
}

int frit_weights_rank(const frit_weights *weights, int index) {
    const frit_weight_entry *entry = entry_at(weights, index);
    return entry ? entry->tensor.rank : -1;
}

const int64_t *frit_weights_shape(const frit_weights *weights, int index) {
    const frit_weight_entry *entry = entry_at(weights, index);
    return entry ? entry->tensor.shape : NULL;
}

typedef struct reading {
    frit_error error; /* its own, since any number of threads may read */
    const frit_weight_entry *entry;
} reading;

static void bring_home(void *data) {
    reading *asked = data;
    frit_weight_bring_home(&asked->error, asked->entry);
}

const void *frit_weights_data(const frit_weights *weights, int index) {
    reading asked = {.entry = entry_at(weights, index)};
    if (!asked.entry) return NULL;
    if (frit_try(&asked.error, bring_home, &asked)) return frit_weight_tensor(asked.entry).data;
    frit_error_set((frit_error *)&weights->error, asked.error.status, "%s", asked.error.message);
    return NULL;
}
