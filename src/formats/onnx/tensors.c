/* Stored tensors. Their data is used where it lies, unless it is misaligned or in a wider type. */
#include <inttypes.h>
#include <string.h>

#include "formats/onnx/importer.h"
#include "graph/weights.h"
#include "ops/axes.h"
#include "ops/constants.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's raw data is little-endian");

/* Integer tables may hold shapes, so they stay literals for longer than floats do. */
enum { MOST_LITERAL_FLOATS = 16 };

static const struct {
    const char *name;
    frit_dtype dtype;
} element_types[] = {
    [1] = {"float", FRIT_F32},
    [2] = {"uint8", FRIT_U8},
    [3] = {"int8", FRIT_I8},
    [4] = {"uint16", FRIT_U16},
    [5] = {"int16", FRIT_I16},
    [6] = {"int32", FRIT_I32},
    [7] = {"int64", FRIT_I64},
    [8] = {.name = "string"},
    [9] = {"bool", FRIT_BOOL},
    [10] = {"float16", FRIT_F16},
    [11] = {"double", FRIT_F64},
    [12] = {"uint32", FRIT_U32},
    [13] = {"uint64", FRIT_U64},
    [14] = {"complex64", FRIT_C64},
    [15] = {"complex128", FRIT_C128},
    [16] = {"bfloat16", FRIT_BF16},
    [17] = {"float8e4m3fn", FRIT_F8E4M3},
    [18] = {"float8e4m3fnuz", FRIT_F8E4M3FNUZ},
    [19] = {"float8e5m2", FRIT_F8E5M2},
    [20] = {"float8e5m2fnuz", FRIT_F8E5M2FNUZ},
    [21] = {"uint4", FRIT_U4},
    [22] = {"int4", FRIT_I4},
    [23] = {"float4e2m1", FRIT_F4E2M1},
    [24] = {"float8e8m0", FRIT_F8E8M0},
    [25] = {"uint2", FRIT_U2},
    [26] = {"int2", FRIT_I2},
    [27] = {.name = "float6e2m3"},
    [28] = {.name = "float6e3m2"},
};

frit_dtype frit_onnx_dtype(const frit_importer *importer, int64_t element_type) {
    if (element_type < 1 || element_type >= FRIT_COUNT(element_types))
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "the element type %" PRId64 " is unknown", element_type);
    if (!element_types[element_type].dtype)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "the element type %s is not supported", element_types[element_type].name);
    return element_types[element_type].dtype;
}

static frit_tensor describe(const frit_importer *importer, const Frit__Onnx__Tensor *stored) {
    frit_graph *graph = importer->graph;
    frit_dtype dtype = frit_onnx_dtype(importer, stored->element_type);
    if (stored->has_segment)
        frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED, "tensors in segments are not supported");
    if (stored->n_shape > FRIT_MAX_RANK)
        frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED, "it has more than %d axes", FRIT_MAX_RANK);
    if (frit_element_count((int)stored->n_shape, stored->shape) < 0)
        frit_graph_fail(graph, FRIT_ERROR_FORMAT,
                        "its shape has a negative extent, or more than 2^48 elements");
    return frit_tensor_describe(graph->error, dtype, (int)stored->n_shape, stored->shape);
}

/* Elements as the file has them. */
typedef struct elements {
    frit_dtype dtype;
    const void *data;
    size_t bytes;
    frit_bytes file; /* empty unless they are mapped from it */
} elements;

#define LISTED(stored, field, dtype)                                                               \
    ((elements){dtype, (stored)->field, (stored)->n_##field * sizeof *(stored)->field, {0}})

/* The words that a file lists for a tensor: the parts of complex numbers, the bits of narrow
 * floats, and the bytes of packed elements. */
static frit_tensor as_words(const frit_tensor *tensor) {
    frit_dtype word = frit_dtype_part(tensor->dtype);
    if (frit_dtype_is_narrow(word))
        word = frit_dtype_of(FRIT_KIND_UNSIGNED, frit_dtypes[word].size);
    return (frit_tensor){
        word, 1, {(int64_t)frit_tensor_bytes(tensor) / frit_dtypes[word].size}, NULL};
}

static elements lifted_elements(const frit_importer *importer, const Frit__Onnx__Tensor *stored,
                                frit_dtype dtype) {
    frit_bytes file = importer->file;
    if (stored->lifted_offset > file.length ||
        stored->lifted_length > file.length - stored->lifted_offset)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "its data lies outside the file");
    return (elements){dtype, file.data + stored->lifted_offset, stored->lifted_length, file};
}

static elements find_elements(frit_importer *importer, const Frit__Onnx__Tensor *stored,
                              const frit_tensor *tensor) {
    size_t bytes = frit_tensor_bytes(tensor);
    if (stored->is_external) {
        elements found = {.dtype = tensor->dtype, .bytes = bytes};
        found.data = frit_onnx_external_data(importer, stored, bytes, &found.file);
        return found;
    }
    if (stored->raw.len) return (elements){tensor->dtype, stored->raw.data, stored->raw.len, {0}};
    if (stored->lifted_length) return lifted_elements(importer, stored, tensor->dtype);
    switch (tensor->dtype) {
    case FRIT_F32: return LISTED(stored, floats, FRIT_F32);
    case FRIT_F64: return LISTED(stored, doubles, FRIT_F64);
    case FRIT_I64: return LISTED(stored, int64s, FRIT_I64);
    case FRIT_U32:
    case FRIT_U64: return LISTED(stored, uint64s, FRIT_U64);
    default: return LISTED(stored, int32s, FRIT_I32);
    }
}

static elements elements_of(frit_importer *importer, const Frit__Onnx__Tensor *stored,
                            const frit_tensor *tensor) {
    frit_tensor words = as_words(tensor);
    elements found = find_elements(importer, stored, &words);
    size_t needed = (size_t)words.shape[0] * (size_t)frit_dtypes[found.dtype].size;
    if (found.bytes != needed)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                        "it holds %zu bytes of data, but %s needs %zu", found.bytes,
                        frit_tensor_type_text(importer->scratch, tensor), needed);
    return found;
}

static frit_tensor with_zeros(const frit_importer *importer, frit_tensor tensor) {
    size_t bytes = frit_tensor_bytes(&tensor);
    tensor.data = frit_allocate_data(
        bytes >= FRIT_ONNX_KEPT_BYTES ? importer->storage : importer->scratch, bytes);
    return tensor;
}

static frit_tensor with_data(const frit_importer *importer, frit_tensor tensor, elements found) {
    frit_tensor words = as_words(&tensor);
    int64_t count = words.shape[0];
    size_t size = (size_t)frit_dtypes[found.dtype].size;
    /* Any nonzero byte is true in a file, and only 1 is in frit. */
    bool converts = found.dtype != words.dtype || tensor.dtype == FRIT_BOOL;
    if (!converts && count && (uintptr_t)found.data % size == 0) {
        tensor.data = (void *)found.data;
        return tensor;
    }
    tensor = with_zeros(importer, tensor);
    if (!converts && count) memcpy(tensor.data, found.data, found.bytes);
    for (int64_t i = 0; converts && i < count; i++)
        frit_number_store(words.dtype, tensor.data, i,
                          frit_number_load(found.dtype, found.data, i));
    return tensor;
}

frit_tensor frit_onnx_tensor(frit_importer *importer, const Frit__Onnx__Tensor *stored) {
    frit_tensor tensor = describe(importer, stored);
    return with_data(importer, tensor, elements_of(importer, stored, &tensor));
}

/* ---- Sparse tensors ---- */

/* The row-major place of entry `which`. It has one index, or one for each axis. */
static int64_t sparse_place(const frit_importer *importer, const frit_tensor *indices,
                            int64_t which, const frit_tensor *dense) {
    int count = indices->rank == 1 ? 1 : dense->rank;
    int64_t place = 0;
    for (int i = 0; i < count; i++) {
        int64_t index = ((const int64_t *)indices->data)[which * count + i];
        int64_t extent =
            count == 1 ? frit_element_count(dense->rank, dense->shape) : dense->shape[i];
        if (index < 0 || index >= extent)
            frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                            "its sparse index %" PRId64 " is outside its shape", index);
        place = place * extent + index;
    }
    return place;
}

frit_tensor frit_onnx_sparse_tensor(frit_importer *importer,
                                    const Frit__Onnx__SparseTensor *stored) {
    frit_graph *graph = importer->graph;
    frit_tensor values = frit_onnx_tensor(importer, stored->values);
    frit_tensor indices = frit_onnx_tensor(importer, stored->indices);
    Frit__Onnx__Tensor whole = {.element_type = stored->values->element_type,
                                .n_shape = stored->n_shape,
                                .shape = stored->shape};
    frit_tensor dense = describe(importer, &whole);
    bool has_coordinates = indices.rank == 2 && indices.shape[1] == dense.rank && dense.rank;
    if (values.rank != 1 || indices.dtype != FRIT_I64 || (indices.rank != 1 && !has_coordinates) ||
        indices.shape[0] != values.shape[0])
        frit_graph_fail(graph, FRIT_ERROR_FORMAT,
                        "its sparse indices, %s, do not suit its values, %s",
                        frit_tensor_type_text(importer->scratch, &indices),
                        frit_tensor_type_text(importer->scratch, &values));
    if (frit_tensor_bytes(&dense) > UINT32_MAX)
        frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED,
                        "it is sparse, and would take 4 GiB or more");
    dense = with_zeros(importer, dense);
    for (int64_t i = 0; i < values.shape[0]; i++)
        frit_element_copy(dense.dtype, dense.data, sparse_place(importer, &indices, i, &dense),
                          values.data, i);
    return dense;
}

/* ---- Weights and literals ---- */

/* An initializer of floats may be a parameter however short it is, as a bias can be. But those of
 * rank 0 are how exporters write plain numbers. */
static bool is_literal(const frit_importer *importer, const char *name, const frit_tensor *tensor) {
    int64_t count = frit_element_count(tensor->rank, tensor->shape);
    if (frit_dtype_is(tensor->dtype, FRIT_INTEGERS)) return count <= FRIT_MAX_LITERAL;
    bool may_be_trained = frit_onnx_binding_of(importer, name)->initializer && tensor->rank &&
                          count && frit_dtype_is(tensor->dtype, FRIT_FRACTIONS);
    return count <= MOST_LITERAL_FLOATS && !may_be_trained;
}

static frit_value emit_weight(frit_graph *graph, const char *name, const frit_tensor *tensor) {
    frit_attributes attributes = {
        .name = name,
        .dtype = tensor->dtype,
        .shape = frit_extents_from(graph, (frit_integers){tensor->rank, tensor->shape})};
    return frit_emit(graph, FRIT_OP_WEIGHT, 0, NULL, &attributes);
}

frit_value frit_onnx_constant(frit_importer *importer, const char *name, frit_tensor tensor) {
    frit_graph *graph = importer->graph;
    if (is_literal(importer, name, &tensor)) return frit_op_literal(graph, &tensor);

    size_t bytes = frit_tensor_bytes(&tensor);
    if (bytes < FRIT_ONNX_KEPT_BYTES)
        tensor.data = memcpy(frit_allocate_data(importer->storage, bytes), tensor.data, bytes);
    name = frit_onnx_weight_name(importer, name);
    frit_weights_insert(graph->weights, graph->error, name, &tensor);
    return emit_weight(graph, name, &tensor);
}

frit_value frit_onnx_new_weight(frit_importer *importer, const char *stem, frit_tensor tensor) {
    frit_graph *graph = importer->graph;
    const char *name;
    do {
        name = frit_format(graph->arena, "%s %d", stem, importer->made_count++);
    } while (frit_weights_find(graph->weights, name) ||
             frit_table_find_name(&importer->top.bindings, name));
    frit_weights_insert_copy(graph->weights, graph->error, name, tensor);
    return emit_weight(graph, name, &tensor);
}

/* Data in the model's own file is never read in place. Most of it is misaligned, and so a program
 * has no need of that file once it is compiled. */
frit_value frit_onnx_initializer(frit_importer *importer, const char *name,
                                 const Frit__Onnx__Tensor *stored) {
    frit_graph *graph = importer->graph;
    frit_tensor tensor = describe(importer, stored);
    elements found = elements_of(importer, stored, &tensor);
    if (found.file.length && found.bytes >= FRIT_ONNX_KEPT_BYTES && tensor.dtype != FRIT_BOOL) {
        tensor.data = (void *)found.data;
        name = frit_onnx_weight_name(importer, name);
        frit_weights_insert_mapped(graph->weights, graph->error, name, tensor, found.file,
                                   stored->is_external);
        return emit_weight(graph, name, &tensor);
    }
    frit_value value = frit_onnx_constant(importer, name, with_data(importer, tensor, found));
    if (found.file.length) frit_file_evict(found.file, (frit_bytes){found.data, found.bytes});
    return value;
}
