/* A .npy file is a magic string, a version, the length of a header, the header, and the elements.
 * The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}. */
#include "formats/npy.h"

#include <inttypes.h>
#include <string.h>

#include "base/replace.h"
#include "base/text.h"
#include "formats/foreign.h"

static const char magic[] = "\x93NUMPY";

enum { MAGIC_LENGTH = sizeof magic - 1, HEADER_ALIGNMENT = 64 };

static const char native_order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<';

/* NumPy's letters for the kinds of dtype. Those without a kind of frit's are here for messages. */
static const struct {
    char letter;
    unsigned kind;
    const char *name;
} kinds[] = {
    {'b', FRIT_KIND_BOOL, "bools of that size"},
    {'i', FRIT_KIND_SIGNED, "integers of that size"},
    {'u', FRIT_KIND_UNSIGNED, "integers of that size"},
    {'f', FRIT_KIND_FLOAT, "floats of that size"},
    {'c', FRIT_KIND_COMPLEX, "complex numbers of that size"},
    {'V', 0, "raw elements of that size"},
    {'O', 0, "Python objects"},
    {'S', 0, "strings"},
    {'U', 0, "strings"},
    {'M', 0, "dates"},
    {'m', 0, "durations"},
};

/* How NumPy saves the types of ml_dtypes. Most are one raw byte, which says nothing of its meaning.
 */
static const struct {
    const char *code;
    frit_dtype dtype;
} foreign[] = {{"V2", FRIT_BF16}, {"f1", FRIT_F8E5M2}, {"V1", FRIT_U8}};

/* NumPy writes a letter and a size, but reads these too, and other writers use them. */
static const struct {
    const char *name, *code;
} synonyms[] = {
    {"bool", "b1"},    {"int8", "i1"},      {"int16", "i2"},       {"int32", "i4"},
    {"int64", "i8"},   {"uint8", "u1"},     {"uint16", "u2"},      {"uint32", "u4"},
    {"uint64", "u8"},  {"float16", "f2"},   {"bfloat16", "V2"},    {"float32", "f4"},
    {"float64", "f8"}, {"complex64", "c8"}, {"complex128", "c16"},
};

/* ---- Reading the header ---- */

typedef struct reader {
    frit_arena *arena;
    const char *path;
    const char *at, *end;
} reader;

typedef struct header {
    frit_tensor tensor;
    bool swapped, column_major;
} header;

static _Noreturn void refuse(const reader *in, frit_status status, const char *reason) {
    frit_raise(frit_arena_error(in->arena), status, "%s: %s", in->path, reason);
}

static void require(const reader *in, bool condition) {
    if (!condition) refuse(in, FRIT_ERROR_FORMAT, "the .npy header is damaged");
}

static bool next_is(const reader *in, const char *text) {
    size_t length = strlen(text);
    return (size_t)(in->end - in->at) >= length && memcmp(in->at, text, length) == 0;
}

static void skip_space(reader *in) {
    while (in->at < in->end && (*in->at == ' ' || (*in->at >= '\t' && *in->at <= '\r'))) in->at++;
}

static bool accept(reader *in, const char *token) {
    skip_space(in);
    if (!next_is(in, token)) return false;
    in->at += strlen(token);
    return true;
}

/* After an item of a dictionary or a tuple comes a comma or the end. */
static void end_item(reader *in, const char *close) {
    if (!accept(in, ",")) require(in, next_is(in, close));
}

static const char *read_string(reader *in) {
    require(in, accept(in, "'") || accept(in, "\""));
    const char *start = in->at, *stop = memchr(start, start[-1], (size_t)(in->end - start));
    require(in, stop != NULL);
    in->at = stop + 1;
    frit_text text = {.arena = in->arena};
    frit_text_append(&text, start, (size_t)(stop - start));
    return frit_text_string(&text);
}

/* Any number past the limit on elements reads as just past it. */
static int64_t read_number(reader *in) {
    skip_space(in);
    const char *start = in->at;
    int64_t number = 0;
    for (; in->at < in->end && *in->at >= '0' && *in->at <= '9'; in->at++) {
        number = number * 10 + (*in->at - '0');
        if (number > FRIT_MAX_ELEMENTS) number = FRIT_MAX_ELEMENTS + 1;
    }
    require(in, in->at > start);
    (void)accept(in, "L"); /* Python 2's long integers */
    return number;
}

/* The digits after the letter; 0 if they are no element's size. */
static int size_in(const char *code) {
    if (strcmp(code + 1, "16") == 0) return 16;
    return strlen(code) == 2 && code[1] <= '9' ? code[1] - '0' : 0;
}

static void read_dtype(reader *in, header *found) {
    if (accept(in, "[")) refuse(in, FRIT_ERROR_UNSUPPORTED, "frit has no structured dtypes");
    const char *descr = read_string(in);
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (int i = 0; i < FRIT_COUNT(synonyms); i++)
        if (strcmp(descr, synonyms[i].name) == 0) code = synonyms[i].code;
    const char *lacking = NULL;
    for (int i = 0; i < FRIT_COUNT(kinds); i++) {
        if (code[0] != kinds[i].letter) continue;
        if (kinds[i].kind && (code[1] < '0' || code[1] > '9')) continue;
        lacking = kinds[i].name;
        found->tensor.dtype = frit_dtype_of(kinds[i].kind, size_in(code));
    }
    for (int i = 0; i < FRIT_COUNT(foreign); i++)
        if (strcmp(code, foreign[i].code) == 0) found->tensor.dtype = foreign[i].dtype;
    found->swapped = (descr[0] == '<' || descr[0] == '>') && descr[0] != native_order;
    if (found->tensor.dtype != FRIT_NO_DTYPE) return;

    frit_text reason = {.arena = in->arena};
    frit_text_print(&reason, "its dtype is ");
    frit_text_quote(&reason, descr);
    if (lacking) {
        frit_text_print(&reason, ", and frit has no %s", lacking);
    } else {
        frit_text_print(&reason, ", but must have the form \"<f4\" or \"float32\"");
    }
    refuse(in, FRIT_ERROR_UNSUPPORTED, frit_text_string(&reason));
}

static void read_order(reader *in, header *found) {
    found->column_major = accept(in, "True");
    require(in, found->column_major || accept(in, "False"));
}

static void read_shape(reader *in, header *found) {
    frit_tensor *tensor = &found->tensor;
    require(in, accept(in, "("));
    while (!accept(in, ")")) {
        if (tensor->rank == FRIT_MAX_RANK)
            refuse(in, FRIT_ERROR_UNSUPPORTED,
                   frit_format(in->arena, "its array has more than %d axes", FRIT_MAX_RANK));
        tensor->shape[tensor->rank++] = read_number(in);
        end_item(in, ")");
    }
    if (frit_element_count(tensor->rank, tensor->shape) < 0)
        refuse(in, FRIT_ERROR_UNSUPPORTED, "its array has more than 2^48 elements");
}

/* Every key must come once, in any order. */
static header read_dictionary(reader *in) {
    static const struct {
        const char *name;
        void (*read)(reader *in, header *found);
    } keys[] = {{"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};

    header found = {0};
    unsigned seen = 0;
    require(in, accept(in, "{"));
    while (!accept(in, "}")) {
        const char *name = read_string(in);
        int key = 0;
        while (key < FRIT_COUNT(keys) && strcmp(keys[key].name, name) != 0) key++;
        require(in, key < FRIT_COUNT(keys) && !(seen >> key & 1) && accept(in, ":"));
        seen |= 1U << key;
        keys[key].read(in, &found);
        end_item(in, "}");
    }
    skip_space(in);
    require(in, seen == (1U << FRIT_COUNT(keys)) - 1 && in->at == in->end);
    return found;
}

static const char *take_bytes(reader *in, size_t count) {
    if ((size_t)(in->end - in->at) < count)
        refuse(in, FRIT_ERROR_FORMAT, "the file is cut short inside its header");
    in->at += count;
    return in->at - count;
}

static size_t take_little_endian(reader *in, int size) {
    const unsigned char *bytes = (const unsigned char *)take_bytes(in, (size_t)size);
    size_t number = 0;
    while (size--) number = number << 8 | bytes[size];
    return number;
}

static header read_header(reader *in) {
    if (next_is(in, "PK\3\4"))
        refuse(in, FRIT_ERROR_FORMAT, "it is a zip archive, such as .npz, and not a .npy file");
    if (next_is(in, FRIT_LFS_POINTER))
        refuse(in, FRIT_ERROR_FORMAT, "it is a Git LFS pointer; fetch it with `git lfs pull`");
    if (!next_is(in, magic)) refuse(in, FRIT_ERROR_FORMAT, "it is not a .npy file");
    in->at += MAGIC_LENGTH;
    size_t major = take_little_endian(in, 1), minor = take_little_endian(in, 1);
    if (major < 1 || major > 3 || minor != 0)
        refuse(in, FRIT_ERROR_UNSUPPORTED,
               frit_format(in->arena, "its .npy version is %zu.%zu, and frit reads 1.0 to 3.0",
                           major, minor));
    size_t length = take_little_endian(in, major == 1 ? 2 : 4);
    const char *start = take_bytes(in, length);
    return read_dictionary(&(reader){in->arena, in->path, start, start + length});
}

/* ---- Reading the elements ---- */

static void copy_column_major(frit_tensor *tensor, const char *from) {
    size_t size = (size_t)frit_dtypes[tensor->dtype].size;
    int64_t count = frit_element_count(tensor->rank, tensor->shape);
    for (int64_t stored = 0; stored < count; stored++) {
        int64_t rest = stored, index = 0;
        for (int axis = 0; axis < tensor->rank; axis++) {
            index = index * tensor->shape[axis] + rest % tensor->shape[axis];
            rest /= tensor->shape[axis];
        }
        memcpy((char *)tensor->data + index * size, from + stored * size, size);
    }
}

static void swap_bytes(char *data, size_t bytes, size_t size) {
    for (char *element = data; element < data + bytes; element += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

/* To NumPy, any byte but 0 is true. */
static void normalize_bools(char *data, size_t count) {
    for (size_t i = 0; i < count; i++) data[i] = (char)(data[i] != 0);
}

frit_tensor frit_npy_load_tensor(frit_arena *arena, const char *path) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_bytes file = frit_file_map(scratch, path);
    reader in = {scratch, path, file.data, file.data + file.length};
    header found = read_header(&in);

    frit_tensor tensor = found.tensor;
    size_t bytes = frit_tensor_bytes(&tensor), present = (size_t)(in.end - in.at);
    if (present != bytes)
        refuse(&in, FRIT_ERROR_FORMAT,
               frit_format(scratch, "the file %s: %s takes %zu bytes, and it has %zu",
                           present < bytes ? "is cut short" : "goes on past its array",
                           frit_tensor_type_text(scratch, &tensor), bytes, present));

    tensor.data = frit_allocate_data(arena, bytes);
    if (found.column_major)
        copy_column_major(&tensor, in.at);
    else
        memcpy(tensor.data, in.at, bytes);
    if (found.swapped)
        swap_bytes(tensor.data, bytes, (size_t)frit_dtypes[frit_dtype_part(tensor.dtype)].size);
    if (tensor.dtype == FRIT_BOOL) normalize_bools(tensor.data, bytes);
    frit_arena_free(scratch);
    return tensor;
}

/* ---- Writing ---- */

static void print_dictionary(frit_text *text, const frit_tensor *tensor) {
    const frit_dtype_info *dtype = &frit_dtypes[tensor->dtype];
    char letter = 'V';
    for (int i = 0; i < FRIT_COUNT(kinds) && tensor->dtype != FRIT_BF16; i++)
        if (kinds[i].kind == dtype->kind) letter = kinds[i].letter;
    frit_text_print(text, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                    dtype->size == 1 ? '|' : native_order, letter, dtype->size);
    for (int axis = 0; axis < tensor->rank; axis++)
        frit_text_print(text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    frit_text_print(text, "%s), }", tensor->rank == 1 ? "," : "");
}

/* Version 1.0, whose two bytes of length are ample for any shape. */
static frit_text header_for(frit_arena *arena, const frit_tensor *tensor) {
    frit_text text = {.arena = arena};
    frit_text_append(&text, magic, MAGIC_LENGTH);
    frit_text_append(&text, "\1\0\0\0", 4);
    size_t start = text.length;
    print_dictionary(&text, tensor);
    while ((text.length + 1) % HEADER_ALIGNMENT) frit_text_append(&text, " ", 1);
    frit_text_append(&text, "\n", 1);
    text.bytes[start - 2] = (char)(text.length - start);
    text.bytes[start - 1] = (char)((text.length - start) >> 8);
    return text;
}

/* A packed tensor with each element in a byte of its own. */
static frit_tensor spread_out(frit_arena *arena, const frit_tensor *tensor) {
    frit_tensor bytes = frit_tensor_new(arena, FRIT_U8, tensor->rank, tensor->shape);
    for (int64_t i = frit_element_count(tensor->rank, tensor->shape); i-- > 0;)
        frit_element_copy(tensor->dtype, (char *)bytes.data + i, 0, tensor->data, i);
    return bytes;
}

void frit_npy_save_tensor(frit_arena *arena, const char *path, const frit_tensor *tensor) {
    frit_text head = header_for(arena, tensor);
    frit_tensor elements =
        frit_dtype_is_packed(tensor->dtype) ? spread_out(arena, tensor) : *tensor;
    const frit_bytes parts[] = {{head.bytes, head.length},
                                {elements.data, frit_tensor_bytes(&elements)}};
    frit_file_replace(arena, path, FRIT_COUNT(parts), parts);
}
