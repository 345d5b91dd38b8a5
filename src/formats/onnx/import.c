/* The import from end to end. */
#include "formats/onnx.h"

#include <string.h>

#include "formats/onnx/importer.h"
#include "graph/weights.h"

static void import_graph(void *data) {
    frit_importer *importer = data;
    importer->top.source = importer->source;
    frit_onnx_enter(importer, &importer->top);
    frit_onnx_opset(importer, ""); /* a model that is too old is told so, whatever it holds */
    frit_onnx_list_functions(importer);
    frit_onnx_survey(importer);
    frit_onnx_import_inputs(importer);
    frit_onnx_import_nodes(importer);
    frit_onnx_import_outputs(importer);
}

/* The floors below the graph, such as the arithmetic of extents, raise without an origin. */
static _Noreturn void raise_located(const frit_importer *importer) {
    frit_error *error = importer->graph->error;
    const char *origin = importer->graph->origin;
    if (!origin || strncmp(error->message, origin, strlen(origin)) == 0)
        frit_raise_within(error, "%s: ", importer->path);
    frit_raise_within(error, "%s: %s: ", importer->path, origin);
}

void frit_onnx_import(frit_graph *graph, const char *path, const frit_bytes *contents) {
    FRIT_ASSERT(graph->error, graph->weights);
    frit_arena *scratch = frit_arena_child(graph->arena);
    frit_importer importer = {.graph = graph,
                              .root = graph,
                              .scratch = scratch,
                              .storage = frit_weights_arena(graph->weights, graph->error),
                              .path = path ? path : "model",
                              .has_path = path,
                              .functions = {.arena = scratch},
                              .outlines = {.arena = scratch},
                              .constants = {.arena = scratch},
                              .files = {.arena = scratch},
                              .known = {.arena = scratch}};
    frit_onnx_read_file(&importer, contents);
    if (!frit_try(graph->error, import_graph, &importer)) raise_located(&importer);
    graph->origin = NULL;
    frit_arena_free(scratch);
}
