#include "formats/safetensors.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "formats/foreign.h"
#include "runtime/message.h"

#define METADATA "__metadata__"

enum { LENGTH_BYTES = 8, LONGEST_HEADER = 100000000 };

struct frit_safetensors {
    frit_arena *arena;
    json_t *header;
    frit_bytes data; /* what follows the header, when reading */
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

bool frit_safetensors_has_dtype(frit_dtype dtype) {
    return dtype_names[dtype] != NULL;
}

#define FAIL(file, status, ...) frit_raise(frit_arena_error((file)->arena), status, __VA_ARGS__)
#define REFUSE(file, ...) FAIL(file, FRIT_ERROR_FORMAT, __VA_ARGS__)

static void release(void *json) {
    json_decref(json);
}

/* A tensor's place among the bytes that follow the header. */
typedef struct place {
    int index;
    size_t begin, length;
} place;

static int compare(size_t a, size_t b) {
    return (a > b) - (a < b);
}

/* ---- Reading ---- */

static frit_bytes find_header(const frit_safetensors *file, frit_bytes contents) {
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

static void check_metadata(const frit_safetensors *file) {
    json_t *metadata = json_object_get(file->header, METADATA), *value;
    const char *key;
    if (metadata && !json_is_object(metadata) && !json_is_null(metadata))
        REFUSE(file, "its metadata is not a JSON object");
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value))
            REFUSE(file, "%s in its metadata is not a string", frit_quoted(file->arena, key));
    }
}

frit_safetensors *frit_safetensors_open(frit_arena *arena, frit_bytes contents) {
    frit_safetensors *file = FRIT_NEW(arena, frit_safetensors, 1);
    file->arena = arena;
    frit_bytes header = find_header(file, contents);
    file->data =
        (frit_bytes){header.data + header.length, contents.length - LENGTH_BYTES - header.length};
    json_error_t problem;
    file->header = json_loadb(header.data, header.length, JSON_REJECT_DUPLICATES, &problem);
    if (!file->header)
        REFUSE(file, "its header is damaged at byte %d: %s", problem.position, problem.text);
    frit_arena_defer(arena, release, file->header);
    check_metadata(file);
    return file;
}

const char *frit_safetensors_get(const frit_safetensors *file, const char *key) {
    return json_string_value(json_object_get(json_object_get(file->header, METADATA), key));
}

static frit_dtype read_dtype(const frit_safetensors *file, const char *tensor, const char *name) {
    for (int dtype = FRIT_BOOL; dtype < FRIT_DTYPE_COUNT; dtype++)
        if (dtype_names[dtype] && strcmp(dtype_names[dtype], name) == 0) return (frit_dtype)dtype;
    FAIL(file, FRIT_ERROR_UNSUPPORTED, "tensor %s has the dtype %s, which frit does not read",
         tensor, frit_quoted(file->arena, name));
}

static void read_shape(const frit_safetensors *file, const char *name, const json_t *shape,
                       frit_tensor *tensor) {
    if (!json_is_array(shape)) REFUSE(file, "the shape of tensor %s is not a list", name);
    if (json_array_size(shape) > FRIT_MAX_RANK)
        FAIL(file, FRIT_ERROR_UNSUPPORTED, "tensor %s has more than %d axes", name, FRIT_MAX_RANK);
    tensor->rank = (int)json_array_size(shape);
    for (int axis = 0; axis < tensor->rank; axis++) {
        const json_t *extent = json_array_get(shape, (size_t)axis);
        tensor->shape[axis] = json_is_integer(extent) ? json_integer_value(extent) : -1;
        if (tensor->shape[axis] < 0) REFUSE(file, "an extent of tensor %s is not a size", name);
    }
    if (frit_element_count(tensor->rank, tensor->shape) < 0)
        FAIL(file, FRIT_ERROR_UNSUPPORTED, "tensor %s has more than 2^48 elements", name);
}

/* `name` is quoted. */
static frit_tensor read_tensor(const frit_safetensors *file, const char *name, json_t *entry) {
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    json_error_t problem;
    if (json_unpack_ex(entry, &problem, 0, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                       "data_offsets", &begin, &end) != 0)
        REFUSE(file, "tensor %s needs a dtype, a shape and two data_offsets: %s", name,
               problem.text);
    frit_tensor tensor = {.dtype = read_dtype(file, name, dtype)};
    read_shape(file, name, shape, &tensor);
    size_t bytes = frit_tensor_bytes(&tensor);
    if (begin < 0 || end < begin || (uint64_t)(end - begin) != bytes)
        REFUSE(file, "tensor %s is %s and takes %zu bytes, but its offsets are %lld and %lld", name,
               frit_tensor_type_text(file->arena, &tensor), bytes, begin, end);
    if ((uint64_t)end > file->data.length)
        REFUSE(file, "it is cut short: tensor %s ends at byte %lld of the data, which has %zu",
               name, end, file->data.length);
    tensor.data = (char *)file->data.data + begin;
    return tensor;
}

static int by_position(const void *left, const void *right) {
    const place *a = left, *b = right;
    return a->begin != b->begin ? compare(a->begin, b->begin) : compare(a->length, b->length);
}

static void check_coverage(const frit_safetensors *file, frit_named_tensors tensors) {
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

frit_named_tensors frit_safetensors_tensors(const frit_safetensors *file) {
    frit_named_tensors tensors = {0};
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry) {
        if (strcmp(name, METADATA) == 0) continue;
        frit_named_tensor found = {name, read_tensor(file, frit_quoted(file->arena, name), entry)};
        FRIT_PUSH(file->arena, &tensors, found);
    }
    check_coverage(file, tensors);
    return tensors;
}

/* ---- Writing ---- */

static void require_memory(const frit_safetensors *file, bool enough) {
    if (!enough) FAIL(file, FRIT_ERROR_MEMORY, "out of memory for the header");
}

/* json_pack(), for a value that the arena owns. `subject` is what a failure is blamed on. */
static json_t *pack(const frit_safetensors *file, const char *subject, const char *format, ...) {
    json_error_t problem;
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
                         dtype_names[tensor->dtype], "shape", shape, "data_offsets",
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
    int order = compare(roundness(b->length), roundness(a->length));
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
