/* Laying out a safetensors file. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "formats/safetensors.h"
#include "formats/safetensors_format.h"
#include "runtime/message.h"

struct frit_safetensors {
    frit_arena *arena;
    json_t *header;
};

static void release(void *json) {
    json_decref(json);
}

static void require_memory(const frit_safetensors *file, bool enough) {
    if (!enough) FAIL(file, FRIT_ERROR_MEMORY, "out of memory for the header");
}

/* json_pack(), for a value that the arena owns. `subject` is what a failure is blamed on. */
static json_t *pack(const frit_safetensors *file, const char *subject, const char *format, ...) {
    json_error_t problem = {0}; /* not every failure sets its code */
    va_list arguments;
    va_start(arguments, format);
    json_t *packed = json_vpack_ex(&problem, 0, format, arguments);
    va_end(arguments);
    if (!packed && json_error_code(&problem) == json_error_invalid_utf8)
        FAIL(file, FRIT_ERROR_UNSUPPORTED, "safetensors takes only UTF-8, and %s has other bytes",
             frit_quoted(file->arena, subject));
    require_memory(file, packed != NULL);
    frit_arena_defer(file->arena, release, packed);
    return packed;
}

frit_safetensors *frit_safetensors_new(frit_arena *arena) {
    frit_safetensors *file = FRIT_NEW(arena, frit_safetensors, 1);
    file->arena = arena;
    file->header = pack(file, METADATA, "{s:{}}", METADATA);
    return file;
}

void frit_safetensors_set(frit_safetensors *file, const char *key, const char *value) {
    json_t *pair = pack(file, key, "{s:s}", key, value);
    require_memory(file, json_object_update(json_object_get(file->header, METADATA), pair) == 0);
}

static void describe(frit_safetensors *file, const frit_named_tensor *named, place at) {
    const frit_tensor *tensor = &named->tensor;
    if (strcmp(named->name, METADATA) == 0)
        FAIL(file, FRIT_ERROR_UNSUPPORTED, "safetensors lets no tensor be named \"" METADATA "\"");
    json_t *shape = pack(file, named->name, "[]");
    for (int axis = 0; axis < tensor->rank; axis++)
        require_memory(file, json_array_append_new(shape, json_integer(tensor->shape[axis])) == 0);
    json_t *entry = pack(file, named->name, "{s:{s:s, s:O, s:[II]}}", named->name, "dtype",
                         frit_safetensors_dtype(tensor->dtype), "shape", shape, "data_offsets",
                         (json_int_t)at.begin, (json_int_t)at.begin + (json_int_t)at.length);
    require_memory(file, json_object_update(file->header, entry) == 0);
}

/* The largest power of two, up to a cache line, that divides the length. */
static size_t roundness(size_t length) {
    length |= FRIT_ALIGNMENT;
    return length & -length;
}

/* The format allows no padding between tensors. With the roundest lengths first it needs none. */
static int by_roundness(const void *left, const void *right) {
    const place *a = left, *b = right;
    int order = (int)roundness(b->length) - (int)roundness(a->length);
    return order ? order : a->index - b->index;
}

static frit_bytes encode_header(const frit_safetensors *file) {
    size_t written = json_dumpb(file->header, NULL, 0, JSON_COMPACT);
    size_t whole = (LENGTH_BYTES + written + FRIT_ALIGNMENT - 1) / FRIT_ALIGNMENT * FRIT_ALIGNMENT;
    size_t length = whole - LENGTH_BYTES;
    if (length > LONGEST_HEADER)
        FAIL(file, FRIT_ERROR_UNSUPPORTED, "the header takes %zu bytes, and safetensors allows %d",
             length, LONGEST_HEADER);
    char *bytes = memset(FRIT_NEW(file->arena, char, whole), ' ', whole);
    for (int i = 0; i < LENGTH_BYTES; i++) bytes[i] = (char)((uint64_t)length >> 8 * i);
    require_memory(file, written && json_dumpb(file->header, bytes + LENGTH_BYTES, written,
                                               JSON_COMPACT) == written);
    return (frit_bytes){bytes, whole};
}

const frit_bytes *frit_safetensors_lay_out(frit_safetensors *file, frit_named_tensors tensors) {
    int count = tensors.count;
    place *in_file = FRIT_NEW(file->arena, place, count);
    for (int i = 0; i < count; i++)
        in_file[i] = (place){.index = i, .length = frit_tensor_bytes(&tensors.items[i].tensor)};
    qsort(in_file, (size_t)count, sizeof *in_file, by_roundness);

    place *by_index = FRIT_NEW(file->arena, place, count);
    frit_bytes *parts = FRIT_NEW(file->arena, frit_bytes, 1 + count);
    size_t begin = 0;
    for (int i = 0; i < count; begin += in_file[i++].length) {
        int index = in_file[i].index;
        by_index[index] = (place){index, begin, in_file[i].length};
        parts[1 + i] = (frit_bytes){tensors.items[index].tensor.data, in_file[i].length};
    }
    for (int i = 0; i < count; i++) describe(file, &tensors.items[i], by_index[i]);
    parts[0] = encode_header(file);
    return parts;
}

int64_t frit_safetensors_offset(const frit_safetensors *file, const char *name) {
    const json_t *offsets = json_object_get(json_object_get(file->header, name), "data_offsets");
    return json_integer_value(json_array_get(offsets, 0));
}
