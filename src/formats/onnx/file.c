/* From the bytes of a file to its messages. */
#include <inttypes.h>
#include <string.h>

#include "formats/foreign.h"
#include "formats/onnx/importer.h"

/* The parser copies every field. Large ones are tensors' data, so they go where weights stay. */
static void *allocate(void *data, size_t bytes) {
    const frit_importer *importer = data;
    if (bytes >= FRIT_ONNX_KEPT_BYTES) return frit_allocate_data(importer->storage, bytes);
    return frit_allocate(importer->scratch, bytes, 1);
}

static void leave_to_arena(void *data, void *memory) {
    (void)data;
    (void)memory;
}

const char *frit_onnx_domain(const char *spelling) {
    return *spelling ? spelling : "ai.onnx";
}

static int64_t version_among(size_t count, Frit__Onnx__Opset *const *opsets, const char *domain) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(frit_onnx_domain(opsets[i]->domain), domain) == 0) return opsets[i]->version;
    return 0;
}

int64_t frit_onnx_opset(const frit_importer *importer, const char *domain) {
    const Frit__Onnx__Function *function = importer->scope->function;
    domain = frit_onnx_domain(domain);
    int64_t opset = function ? version_among(function->n_opsets, function->opsets, domain) : 0;
    if (!opset) opset = version_among(importer->model->n_opsets, importer->model->opsets, domain);
    if (opset && strcmp(domain, "ai.onnx") == 0 &&
        (opset < FRIT_ONNX_OLDEST_OPSET || opset > FRIT_ONNX_NEWEST_OPSET))
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "opset %" PRId64 " is outside the %d to %d that frit reads; "
                        "onnx.version_converter can convert the model",
                        opset, FRIT_ONNX_OLDEST_OPSET, FRIT_ONNX_NEWEST_OPSET);
    return opset;
}

void frit_onnx_read_file(frit_importer *importer, const frit_bytes *contents) {
    frit_error *error = importer->graph->error;
    frit_arena *mapping = frit_arena_child(importer->storage),
               *work = frit_arena_child(importer->scratch);
    frit_bytes file = contents ? *contents : frit_file_map(mapping, importer->path);
    frit_onnx_check_limits(importer, file);
    frit_bytes message = contents ? file : frit_onnx_lift_data(work, file);
    ProtobufCAllocator allocator = {allocate, leave_to_arena, importer};
    const Frit__Onnx__Model *model =
        frit__onnx__model__unpack(&allocator, message.length, (const uint8_t *)message.data);
    if (!model || !model->graph || !model->n_opsets)
        frit_raise(error, FRIT_ERROR_FORMAT, "%s is not a whole ONNX model: %s", importer->path,
                   frit_why_unreadable(file));
    frit_arena_free(work);
    if (message.data == file.data) {
        frit_arena_free(mapping);
    } else {
        importer->file = file;
        frit_file_evict(file, file);
    }
    if (!model->graph->n_outputs)
        frit_raise(error, FRIT_ERROR_FORMAT, "%s: the model has no outputs", importer->path);
    importer->model = model;
    importer->source = model->graph;
}
