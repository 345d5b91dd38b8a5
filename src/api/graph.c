/* Making, loading and freeing graphs, and asking about them and their values. */
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"
#include "derive/named.h"
#include "formats/onnx.h"
#include "formats/stored.h"
#include "graph/parse.h"
#include "graph/print.h"
#include "graph/readings.h"
#include "graph/weights.h"
#include "runtime/prebuilt.h"

typedef struct creation {
    frit_arena *arena;
    frit_graph *graph;
} creation;

static void create(void *data) {
    creation *made = data;
    made->graph = frit_graph_create(made->arena, frit_pool_new(made->arena));
}

static void destroy(frit_graph_owner *owner, frit_arena *arena) {
    frit_arena_free(arena);
    frit_weights_free(owner->weights);
    free(owner);
}

frit_graph *frit_graph_new(void) {
    frit_graph_owner *owner = calloc(1, sizeof *owner);
    if (!owner) return NULL;
    owner->weights = frit_weights_create();
    creation made = {.arena = frit_arena_new(&owner->error)};
    if (!owner->weights || !made.arena || !frit_try(&owner->error, create, &made)) {
        destroy(owner, made.arena);
        return NULL;
    }
    made.graph->weights = owner->weights;
    return made.graph;
}

void frit_graph_free(frit_graph *graph) {
    if (graph) destroy(frit_owner_of(graph), graph->arena);
}

frit_status frit_graph_status(const frit_graph *graph) {
    return graph ? graph->error->status : FRIT_ERROR_ARGUMENT;
}

const char *frit_graph_error(const frit_graph *graph) {
    return graph ? graph->error->message : "the graph is NULL";
}

frit_weights *frit_graph_weights(const frit_graph *graph) {
    return graph ? graph->weights : NULL;
}

typedef struct weights_change {
    frit_graph *graph;
    frit_weights *weights;
} weights_change;

static void change_weights(void *data) {
    const weights_change *change = data;
    frit_graph_owner *owner = frit_owner_of(change->graph);
    frit_require_given(&owner->error, change->weights, "the handle of the weights");
    change->weights->references++;
    frit_weights_release(owner->weights);
    owner->weights = change->graph->weights = change->weights;
}

void frit_graph_set_weights(frit_graph *graph, frit_weights *weights) {
    frit_graph_change(graph, change_weights, &(weights_change){graph, weights});
}

/* ---- Reading ---- */

typedef struct source {
    frit_graph *graph;
    const char *name, *text;
} source;

static void parse(frit_graph *graph, const char *name, frit_bytes text) {
    frit_parse_graph(graph, frit_format(graph->arena, "%s", name), text, frit_build_op);
    graph->origin = NULL;
}

static void read_library(frit_graph *graph, const char *path) {
    frit_arena *arena = graph->arena;
    const char *library = frit_prebuilt_open(arena, path);
    const char *weights =
        frit_format(arena, "%.*s.weights", (int)(strrchr(path, '.') - path), path);
    frit_prebuilt_check(arena, library, frit_stored_load(graph, weights), weights);
    frit_graph_owner *owner = frit_owner_of(graph);
    owner->library = library;
    owner->library_identity = frit_graph_identity(arena, graph);
}

static void read_stored(frit_graph *graph, const char *path) {
    frit_stored_load(graph, path);
}

static void read_text_file(frit_graph *graph, const char *path) {
    parse(graph, path, frit_file_map(graph->arena, path));
}

static void read_onnx_file(frit_graph *graph, const char *path) {
    frit_onnx_import(graph, frit_format(graph->arena, "%s", path), NULL);
}

typedef void reader(frit_graph *graph, const char *path);

static reader *reader_of(const char *path) {
    if (frit_has_extension(path, ".safetensors") || frit_has_extension(path, ".weights"))
        return read_stored;
    if (frit_has_extension(path, ".so")) return read_library;
    return frit_has_extension(path, ".frit") ? read_text_file : read_onnx_file;
}

static void read_file(void *data) {
    const source *file = data;
    frit_require_given(file->graph->error, file->name, "the path");
    reader_of(file->name)(file->graph, file->name);
}

static void read_text(void *data) {
    const source *given = data;
    frit_require_given(given->graph->error, given->text, "the text");
    parse(given->graph, given->name, (frit_bytes){given->text, strlen(given->text)});
}

frit_graph *frit_graph_load(const char *path) {
    frit_graph *graph = frit_graph_new();
    frit_graph_change(graph, read_file, &(source){graph, path, NULL});
    return graph;
}

frit_status frit_graph_read(frit_graph *graph, const char *text, const char *source_name) {
    frit_graph_change(graph, read_text, &(source){graph, source_name ? source_name : "text", text});
    return frit_graph_status(graph);
}

frit_graph *frit_graph_parse(const char *text, const char *source_name) {
    frit_graph *graph = frit_graph_new();
    frit_graph_read(graph, text, source_name);
    return graph;
}

typedef struct model {
    frit_graph *graph;
    frit_bytes contents;
    const char *path;
} model;

static void read_model(void *data) {
    const model *given = data;
    frit_graph *graph = given->graph;
    if (given->contents.data) {
        frit_onnx_import(graph, given->path, &given->contents);
        return;
    }
    frit_require_given(graph->error, given->path, "the model");
    if (graph->inputs.count && reader_of(given->path) != read_onnx_file)
        frit_raise(graph->error, FRIT_ERROR_ARGUMENT,
                   "only an ONNX model takes other inputs, and %s has its own", given->path);
    read_onnx_file(graph, given->path);
}

frit_status frit_graph_read_onnx(frit_graph *graph, const void *bytes, size_t length,
                                 const char *path) {
    frit_graph_change(graph, read_model, &(model){graph, {bytes, length}, path});
    return frit_graph_status(graph);
}

/* ---- Ports and symbols ---- */

int frit_graph_input_count(const frit_graph *graph) {
    return graph ? graph->inputs.count : 0;
}

int frit_graph_output_count(const frit_graph *graph) {
    return graph ? graph->outputs.count : 0;
}

int frit_graph_symbol_count(const frit_graph *graph) {
    return graph ? graph->pool->symbols.count : 0;
}

static frit_port input_at(const frit_graph *graph, int index) {
    bool exists = graph && frit_is_index(index, graph->inputs.count);
    return exists ? graph->inputs.items[index] : (frit_port){0};
}

static frit_port output_at(const frit_graph *graph, int index) {
    bool exists = graph && frit_is_index(index, graph->outputs.count);
    return exists ? graph->outputs.items[index] : (frit_port){0};
}

const char *frit_graph_input_name(const frit_graph *graph, int index) {
    return input_at(graph, index).name;
}

frit_value frit_graph_input(const frit_graph *graph, int index) {
    return input_at(graph, index).value;
}

const char *frit_graph_output_name(const frit_graph *graph, int index) {
    return output_at(graph, index).name;
}

frit_value frit_graph_output(const frit_graph *graph, int index) {
    return output_at(graph, index).value;
}

const char *frit_graph_symbol_name(const frit_graph *graph, int index) {
    bool exists = graph && frit_is_index(index, graph->pool->symbols.count);
    return exists ? graph->pool->symbols.items[index]->name : NULL;
}

int frit_graph_input_is_written(const frit_graph *graph, int index) {
    frit_value input = input_at(graph, index).value;
    return input ? frit_last_write(input) != NULL : -1;
}

int frit_graph_symbol_depends_on_data(const frit_graph *graph, int index) {
    bool exists = graph && frit_is_index(index, graph->pool->symbols.count);
    if (!exists) return -1;
    frit_expr symbol = graph->pool->symbols.items[index];
    return frit_symbol_is_read(graph, symbol) || frit_symbol_is_allowance(graph, symbol);
}

int frit_graph_output_depends_on_data(const frit_graph *graph, int index) {
    frit_value output = output_at(graph, index).value;
    return output ? frit_value_awaits(output) : -1;
}

/* ---- Values ---- */

frit_dtype frit_value_dtype(frit_value value) {
    return value ? value->type.dtype : FRIT_NO_DTYPE;
}

int frit_value_rank(frit_value value) {
    return value ? value->type.rank : -1;
}

static frit_expr extent_of(frit_value value, int axis) {
    return value && frit_is_index(axis, value->type.rank) ? value->type.shape[axis] : NULL;
}

int64_t frit_value_extent(frit_value value, int axis, const int64_t *sizes) {
    frit_expr extent = extent_of(value, axis);
    if (!extent || (!sizes && !frit_expr_is_constant(extent))) return -1;
    int64_t size;
    if (!frit_expr_evaluate(extent, sizes, &size)) return -1;
    return size >= 0 && size <= FRIT_MAX_ELEMENTS ? size : -1;
}

static const char *describe_extent(frit_arena *arena, const void *extent) {
    return frit_expr_text(arena, extent);
}

static const char *describe_type(frit_arena *arena, const void *type) {
    return frit_type_text(arena, *(const frit_type *)type);
}

int frit_value_extent_text(frit_value value, int axis, char *buffer, size_t size) {
    frit_expr extent = extent_of(value, axis);
    return extent ? frit_describe_into(buffer, size, describe_extent, extent) : -1;
}

int frit_value_type_text(frit_value value, char *buffer, size_t size) {
    return value ? frit_describe_into(buffer, size, describe_type, &value->type) : -1;
}
