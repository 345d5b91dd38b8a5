/* Reading a safetensors file. */
#include "formats/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "formats/foreign.h"
#include "formats/json.h"
#include "formats/safetensors_format.h"
#include "runtime/message.h"

struct frit_safetensors_reader {
    frit_arena *arena;
    const frit_json *header;
    frit_table metadata;
    frit_bytes data; /* what follows the header */
};

static const char *const dtype_names[FRIT_DTYPE_COUNT] = {
    [FRIT_BOOL] = "BOOL",
    [FRIT_I8] = "I8",
    [FRIT_I16] = "I16",
    [FRIT_I32] = "I32",
    [FRIT_I64] = "I64",
    [FRIT_U8] = "U8",
    [FRIT_U16] = "U16",
    [FRIT_U32] = "U32",
    [FRIT_U64] = "U64",
    [FRIT_F32] = "F32",
    [FRIT_F64] = "F64",
    [FRIT_F16] = "F16",
    [FRIT_BF16] = "BF16",
    [FRIT_C64] = "C64",
    [FRIT_F8E4M3] = "F8_E4M3",
    [FRIT_F8E5M2] = "F8_E5M2",
    [FRIT_F8E4M3FNUZ] = "F8_E4M3FNUZ",
    [FRIT_F8E5M2FNUZ] = "F8_E5M2FNUZ",
    [FRIT_F8E8M0] = "F8_E8M0",
};

const char *frit_safetensors_dtype(frit_dtype dtype) {
    return dtype_names[dtype];
}

#define REFUSE(file, ...) FAIL(file, FRIT_ERROR_FORMAT, __VA_ARGS__)

static int compare(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static frit_bytes find_header(const frit_safetensors_reader *file, frit_bytes contents) {
    if (contents.length <= LENGTH_BYTES || contents.data[LENGTH_BYTES] != '{')
        REFUSE(file, "it is not a whole safetensors file: %s", frit_why_unreadable(contents));
    uint64_t length = 0;
    for (int i = LENGTH_BYTES; i-- > 0;) length = length << 8 | (uint8_t)contents.data[i];
    if (length > LONGEST_HEADER)
        REFUSE(file, "its header claims %llu bytes, and safetensors allows %d",
               (unsigned long long)length, LONGEST_HEADER);
    if (length > contents.length - LENGTH_BYTES)
        REFUSE(file, "it is cut short: its header takes %llu bytes, and it has %zu",
               (unsigned long long)length, contents.length - LENGTH_BYTES);
    return (frit_bytes){contents.data + LENGTH_BYTES, (size_t)length};
}

static frit_table members_of(const frit_safetensors_reader *file, const frit_json *object) {
    frit_table members = {.arena = file->arena};
    for (const frit_json *member = object->first; member; member = member->next) {
        if (frit_table_find_name(&members, member->key))
            REFUSE(file, "its header has the key %s twice", frit_quoted(file->arena, member->key));
        frit_table_put_name(&members, member->key, member);
    }
    return members;
}

static void read_metadata(frit_safetensors_reader *file, const frit_json *metadata) {
    if (!metadata || metadata->kind == FRIT_JSON_NULL) return;
    if (metadata->kind != FRIT_JSON_OBJECT) REFUSE(file, "its metadata is not a JSON object");
    for (const frit_json *member = metadata->first; member; member = member->next)
        if (member->kind != FRIT_JSON_STRING)
            REFUSE(file, "%s in its metadata is not a string",
                   frit_quoted(file->arena, member->key));
    file->metadata = members_of(file, metadata);
}

frit_safetensors_reader *frit_safetensors_open(frit_arena *arena, frit_bytes contents) {
    frit_safetensors_reader *file = FRIT_NEW(arena, frit_safetensors_reader, 1);
    file->arena = arena;
    frit_bytes header = find_header(file, contents);
    file->data =
        (frit_bytes){header.data + header.length, contents.length - LENGTH_BYTES - header.length};
    file->header = frit_json_read(arena, "its header", header); /* an object, by its first byte */
    frit_table members = members_of(file, file->header);
    read_metadata(file, frit_table_find_name(&members, METADATA));
    return file;
}

const char *frit_safetensors_get(const frit_safetensors_reader *file, const char *key) {
    const frit_json *value = frit_table_find_name(&file->metadata, key);
    return value ? value->string : NULL;
}

static frit_dtype read_dtype(const frit_safetensors_reader *file, const char *tensor,
                             const char *name) {
    for (int dtype = FRIT_BOOL; dtype < FRIT_DTYPE_COUNT; dtype++)
        if (dtype_names[dtype] && strcmp(dtype_names[dtype], name) == 0) return (frit_dtype)dtype;
    FAIL(file, FRIT_ERROR_UNSUPPORTED, "tensor %s has the dtype %s, which frit does not read",
         tensor, frit_quoted(file->arena, name));
}

static void read_shape(const frit_safetensors_reader *file, const char *name,
                       const frit_json *shape, frit_tensor *tensor) {
    if (shape->kind != FRIT_JSON_LIST) REFUSE(file, "the shape of tensor %s is not a list", name);
    if (shape->count > FRIT_MAX_RANK)
        FAIL(file, FRIT_ERROR_UNSUPPORTED, "tensor %s has more than %d axes", name, FRIT_MAX_RANK);
    for (const frit_json *extent = shape->first; extent; extent = extent->next) {
        if (extent->kind != FRIT_JSON_INTEGER || extent->integer < 0)
            REFUSE(file, "an extent of tensor %s is not a size", name);
        tensor->shape[tensor->rank++] = extent->integer;
    }
    if (frit_element_count(tensor->rank, tensor->shape) < 0)
        FAIL(file, FRIT_ERROR_UNSUPPORTED, "tensor %s has more than 2^48 elements", name);
}

/* NULL unless `entry` is an object that has the key just once. */
static const frit_json *field_of(const frit_json *entry, const char *key) {
    const frit_json *found = NULL;
    if (entry->kind != FRIT_JSON_OBJECT) return NULL;
    for (const frit_json *member = entry->first; member; member = member->next) {
        if (strcmp(member->key, key) != 0) continue;
        if (found) return NULL;
        found = member;
    }
    return found;
}

static bool is_pair_of_integers(const frit_json *list) {
    return list && list->kind == FRIT_JSON_LIST && list->count == 2 &&
           list->first->kind == FRIT_JSON_INTEGER && list->first->next->kind == FRIT_JSON_INTEGER;
}

static frit_tensor read_tensor(const frit_safetensors_reader *file, const frit_json *entry) {
    const char *name = frit_quoted(file->arena, entry->key);
    const frit_json *dtype = field_of(entry, "dtype"), *shape = field_of(entry, "shape");
    const frit_json *offsets = field_of(entry, "data_offsets");
    if (!dtype || dtype->kind != FRIT_JSON_STRING || !shape || !is_pair_of_integers(offsets))
        REFUSE(file, "tensor %s needs a dtype, a shape and two data_offsets", name);
    int64_t begin = offsets->first->integer, end = offsets->first->next->integer;
    frit_tensor tensor = {.dtype = read_dtype(file, name, dtype->string)};
    read_shape(file, name, shape, &tensor);
    size_t bytes = frit_tensor_bytes(&tensor);
    if (begin < 0 || end < begin || (uint64_t)(end - begin) != bytes)
        REFUSE(file,
               "tensor %s is %s and takes %zu bytes, but its offsets are %" PRId64 " and %" PRId64,
               name, frit_tensor_type_text(file->arena, &tensor), bytes, begin, end);
    if ((uint64_t)end > file->data.length)
        REFUSE(file,
               "it is cut short: tensor %s ends at byte %" PRId64 " of the data, which has %zu",
               name, end, file->data.length);
    tensor.data = (char *)file->data.data + begin;
    return tensor;
}

static int by_position(const void *left, const void *right) {
    const place *a = left, *b = right;
    return a->begin != b->begin ? compare(a->begin, b->begin) : compare(a->length, b->length);
}

static void check_coverage(const frit_safetensors_reader *file, frit_named_tensors tensors) {
    place *places = FRIT_NEW(file->arena, place, tensors.count);
    for (int i = 0; i < tensors.count; i++) {
        const frit_tensor *tensor = &tensors.items[i].tensor;
        places[i] =
            (place){i, (size_t)((char *)tensor->data - file->data.data), frit_tensor_bytes(tensor)};
    }
    qsort(places, (size_t)tensors.count, sizeof *places, by_position);
    size_t covered = 0;
    for (int i = 0; i < tensors.count; covered += places[i++].length)
        if (places[i].begin != covered)
            REFUSE(file, "tensor %s %s",
                   frit_quoted(file->arena, tensors.items[places[i].index].name),
                   places[i].begin < covered ? "overlaps another" : "has a gap before it");
    if (covered < file->data.length)
        REFUSE(file, "it has %zu bytes after its last tensor", file->data.length - covered);
}

frit_named_tensors frit_safetensors_tensors(const frit_safetensors_reader *file) {
    frit_named_tensors tensors = {0};
    for (const frit_json *entry = file->header->first; entry; entry = entry->next) {
        if (strcmp(entry->key, METADATA) == 0) continue;
        frit_named_tensor found = {entry->key, read_tensor(file, entry)};
        FRIT_PUSH(file->arena, &tensors, found);
    }
    check_coverage(file, tensors);
    return tensors;
}
