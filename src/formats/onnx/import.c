/* The import from end to end, and the model's inputs and outputs. */
#include "formats/onnx.h"

#include <string.h>

#include "formats/onnx/importer.h"
#include "graph/weights.h"

static void set_origin(const frit_importer *importer, const char *role, const char *name) {
    importer->graph->origin =
        frit_format(importer->graph->arena, "%s %s", role, frit_onnx_quote(importer, name));
}

static const Frit__Onnx__TensorType *tensor_type_of(const Frit__Onnx__Port *port) {
    return port->type ? port->type->tensor : NULL;
}

/* Some exporters give one such name to all unknown extents, however they differ. */
static bool is_placeholder(const char *name) {
    return !*name || strcmp(name, "?") == 0 || strcmp(name, "None") == 0;
}

static frit_table declared_symbols(const frit_importer *importer) {
    frit_table names = {.arena = importer->scratch};
    for (size_t i = 0; i < importer->source->n_inputs; i++) {
        const Frit__Onnx__TensorType *type = tensor_type_of(importer->source->inputs[i]);
        for (size_t axis = 0; type && type->shape && axis < type->shape->n_extents; axis++)
            frit_table_put_name(&names, type->shape->extents[axis]->name, type);
    }
    return names;
}

static frit_expr input_extent(const frit_importer *importer, frit_table *symbols, const char *input,
                              int axis, const Frit__Onnx__Extent *extent) {
    frit_pool *pool = importer->graph->pool;
    if (extent->has_size && extent->size >= 0) return frit_expr_index(pool, extent->size);
    if (!is_placeholder(extent->name)) return frit_expr_symbol(pool, extent->name);
    const char *name = frit_format(importer->scratch, "%s_%d", input, axis);
    while (frit_table_find_name(symbols, name)) name = frit_format(importer->scratch, "%s_", name);
    frit_table_put_name(symbols, name, name);
    return frit_expr_symbol(pool, name);
}

static frit_value import_input(frit_importer *importer, frit_table *symbols,
                               const Frit__Onnx__Port *port) {
    frit_graph *graph = importer->graph;
    const Frit__Onnx__TensorType *type = tensor_type_of(port);
    if (!type) frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED, "only dense tensors are supported");
    if (!type->shape)
        frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED,
                        "its rank is not declared; give it a shape, in which extents may be names");
    int rank = (int)type->shape->n_extents;
    frit_expr *shape = FRIT_NEW(importer->scratch, frit_expr, rank);
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = input_extent(importer, symbols, port->name, axis, type->shape->extents[axis]);
    frit_attributes attributes = {.name = port->name,
                                  .dtype = frit_onnx_dtype(importer, type->element_type),
                                  .shape = {rank, shape}};
    return frit_emit(graph, FRIT_OP_INPUT, 0, NULL, &attributes);
}

/* Older exporters list every initializer among the inputs too. */
static void import_inputs(frit_importer *importer) {
    frit_table symbols = declared_symbols(importer);
    for (size_t i = 0; i < importer->source->n_inputs; i++) {
        const Frit__Onnx__Port *port = importer->source->inputs[i];
        frit_onnx_binding *binding = frit_onnx_binding_of(importer, port->name);
        if (binding->initializer) continue;
        set_origin(importer, "input", port->name);
        binding->value = import_input(importer, &symbols, port);
    }
}

static void check_output_dtype(const frit_importer *importer, const Frit__Onnx__Port *port,
                               frit_dtype computed) {
    const Frit__Onnx__TensorType *type = tensor_type_of(port);
    if (!type || !type->element_type) return;
    frit_dtype declared = frit_onnx_dtype(importer, type->element_type);
    if (declared != computed)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "it is declared %s, but computed as %s",
                        frit_dtypes[declared].name, frit_dtypes[computed].name);
}

static void import_outputs(frit_importer *importer) {
    frit_table added = {.arena = importer->scratch};
    for (size_t i = 0; i < importer->source->n_outputs; i++) {
        const Frit__Onnx__Port *port = importer->source->outputs[i];
        if (frit_table_find_name(&added, port->name)) continue;
        frit_table_put_name(&added, port->name, port);
        set_origin(importer, "output", port->name);
        frit_value value = frit_onnx_value(importer, port->name);
        check_output_dtype(importer, port, value->type.dtype);
        frit_graph_add_output(importer->graph, port->name, value);
    }
}

static void import_graph(void *data) {
    frit_importer *importer = data;
    importer->top.source = importer->source;
    frit_onnx_enter(importer, &importer->top);
    frit_onnx_opset(importer, ""); /* a model that is too old is told so, whatever it holds */
    frit_onnx_list_functions(importer);
    frit_onnx_survey(importer);
    import_inputs(importer);
    frit_onnx_import_nodes(importer);
    import_outputs(importer);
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
