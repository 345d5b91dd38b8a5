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

bool frit_onnx_is_standard(const char *domain) {
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

/* A model with no standard opset has only foreign operators, and is refused for those. */
static int64_t standard_opset(const Frit__Onnx__Model *model) {
    for (size_t i = 0; i < model->n_opsets; i++)
        if (frit_onnx_is_standard(model->opsets[i]->domain)) return model->opsets[i]->version;
    return 0;
}

void frit_onnx_read_file(frit_importer *importer) {
    frit_error *error = importer->graph->error;
    frit_arena *mapping = frit_arena_child(importer->storage),
               *work = frit_arena_child(importer->scratch);
    frit_bytes file = frit_file_map(mapping, importer->path);
    frit_bytes message = frit_onnx_lift_data(work, file);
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

    importer->source = model->graph;
    int64_t opset = importer->opset = standard_opset(model);
    if (opset && (opset < FRIT_ONNX_OLDEST_OPSET || opset > FRIT_ONNX_NEWEST_OPSET))
        frit_raise(error, FRIT_ERROR_UNSUPPORTED,
                   "%s: opset %" PRId64 " is outside the %d to %d that frit reads; "
                   "onnx.version_converter can convert the model",
                   importer->path, opset, FRIT_ONNX_OLDEST_OPSET, FRIT_ONNX_NEWEST_OPSET);
}
