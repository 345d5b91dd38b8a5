/* The names of values, and the scopes that define them. */
#include <string.h>

#include "formats/onnx/importer.h"
#include "graph/weights.h"

const char *frit_onnx_quote(const frit_importer *importer, const char *name) {
    frit_text text = {.arena = importer->scratch};
    frit_text_quote(&text, name);
    return frit_text_string(&text);
}

const char *frit_onnx_origin(const frit_importer *importer, const Frit__Onnx__Graph *graph,
                             int node, const char *within) {
    const Frit__Onnx__Node *source = graph->nodes[node];
    frit_text text = {.arena = importer->scratch};
    if (*source->name) {
        frit_text_print(&text, "node %s (", frit_onnx_quote(importer, source->name));
    } else {
        frit_text_print(&text, "node %d (", node);
    }
    frit_text_name(&text, source->op);
    if (!*source->name && source->n_outputs)
        frit_text_print(&text, " giving %s", frit_onnx_quote(importer, source->outputs[0]));
    return frit_format(importer->graph->arena, "%s)%s%s", frit_text_string(&text),
                       within ? " within " : "", within ? within : "");
}

static frit_onnx_binding *add_name(frit_importer *importer, const char *name) {
    frit_onnx_binding *binding = FRIT_NEW(importer->scratch, frit_onnx_binding, 1);
    frit_table_put_name(&importer->scope->bindings, name, binding);
    return binding;
}

void frit_onnx_enter(frit_importer *importer, frit_onnx_scope *scope) {
    const Frit__Onnx__Graph *source = scope->source;
    importer->scope = scope;
    scope->bindings = (frit_table){.arena = importer->scratch};
    for (size_t i = 0; i < source->n_inputs; i++) add_name(importer, source->inputs[i]->name);
    for (size_t i = 0; i < source->n_initializers; i++)
        add_name(importer, source->initializers[i]->name)->initializer = source->initializers[i];
    for (size_t i = 0; i < source->n_sparse_initializers; i++) {
        const Frit__Onnx__SparseTensor *sparse = source->sparse_initializers[i];
        *add_name(importer, sparse->values->name) =
            (frit_onnx_binding){.initializer = sparse->values, .sparse = sparse};
    }
    for (size_t node = 0; node < source->n_nodes; node++)
        for (size_t i = 0; i < source->nodes[node]->n_outputs; i++)
            add_name(importer, source->nodes[node]->outputs[i]);
}

frit_onnx_binding *frit_onnx_binding_of(const frit_importer *importer, const char *name) {
    for (const frit_onnx_scope *scope = importer->scope;; scope = scope->outer) {
        FRIT_ASSERT(importer->graph->error, scope);
        frit_onnx_binding *binding = frit_table_find_name(&scope->bindings, name);
        if (binding) return binding;
    }
}

/* Constants belong to the root, so that every region that uses one has the same. */
typedef struct place {
    frit_graph *graph;
    const char *origin; /* the root's */
} place;

static place go_to_root(frit_importer *importer, const char *origin) {
    place before = {importer->graph, importer->root->origin};
    importer->graph = importer->root;
    importer->root->origin = origin;
    return before;
}

static void go_back(frit_importer *importer, place before) {
    importer->root->origin = before.origin;
    importer->graph = before.graph;
}

static frit_value read_initializer(frit_importer *importer, const char *name,
                                   frit_onnx_binding binding) {
    const Frit__Onnx__Tensor *stored = binding.initializer;
    frit_value value = frit_table_find_pointer(&importer->constants, stored);
    if (value) return value;
    place before = go_to_root(importer, frit_format(importer->root->arena, "initializer %s",
                                                    frit_onnx_quote(importer, name)));
    value = binding.sparse ? frit_onnx_constant(importer, name,
                                                frit_onnx_sparse_tensor(importer, binding.sparse))
                           : frit_onnx_initializer(importer, name, stored);
    frit_table_put_pointer(&importer->constants, stored, value);
    go_back(importer, before);
    return value;
}

frit_onnx_binding frit_onnx_contents(frit_importer *importer, const char *name) {
    frit_onnx_binding binding = *frit_onnx_binding_of(importer, name);
    if (binding.initializer)
        binding = (frit_onnx_binding){.value = read_initializer(importer, name, binding)};
    return frit_onnx_bring(importer, binding);
}

frit_value frit_onnx_value(frit_importer *importer, const char *name) {
    frit_value value = frit_onnx_contents(importer, name).value;
    if (!value)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "%s is not a tensor",
                        frit_onnx_quote(importer, name));
    return value;
}

const char *frit_onnx_weight_name(const frit_importer *importer, const char *name) {
    const frit_table *top = &importer->top.bindings;
    if (frit_table_find_name(top, name) == frit_onnx_binding_of(importer, name)) return name;
    const frit_weights *weights = importer->graph->weights;
    while (frit_table_find_name(top, name) || frit_weights_find(weights, name))
        name = frit_format(importer->scratch, "%s_%d", name, weights->entries.count);
    return name;
}

/* ---- Scopes ---- */

/* A Constant of a body is made once, however often the body is imported. */
static void import_constant(frit_importer *importer, const Frit__Onnx__Node *node) {
    frit_onnx_binding *binding = frit_onnx_binding_of(importer, node->outputs[0]);
    binding->value = frit_table_find_pointer(&importer->constants, node);
    if (binding->value) return;
    place before = go_to_root(importer, importer->graph->origin);
    frit_onnx_import_node(importer, node);
    go_back(importer, before);
    frit_table_put_pointer(&importer->constants, node, binding->value);
}

static bool is_constant(const Frit__Onnx__Node *node) {
    return strcmp(node->op, "Constant") == 0 && node->n_outputs == 1 && *node->outputs[0];
}

void frit_onnx_import_nodes(frit_importer *importer) {
    const frit_onnx_scope *scope = importer->scope;
    const int *order = frit_onnx_order(importer, scope->source);
    for (size_t i = 0; i < scope->source->n_nodes; i++) {
        importer->graph->origin =
            frit_onnx_origin(importer, scope->source, order[i], scope->within);
        const Frit__Onnx__Node *node = frit_onnx_resolve(importer, scope->source->nodes[order[i]]);
        const frit_onnx_function *function = frit_onnx_function_for(importer, node);
        if (function) {
            frit_onnx_call(importer, node, function);
        } else if (is_constant(node)) {
            import_constant(importer, node);
        } else {
            frit_onnx_import_node(importer, node);
        }
    }
}

frit_onnx_binding *frit_onnx_import_scope(frit_importer *importer, frit_onnx_scope scope,
                                          const frit_onnx_binding *inputs) {
    frit_onnx_scope *around = importer->scope;
    const char *origin = importer->graph->origin;
    const Frit__Onnx__Graph *source = scope.source;
    scope.within = around->within ? around->within : origin;
    frit_onnx_enter(importer, FRIT_COPY(importer->scratch, frit_onnx_scope, &scope, 1));
    for (size_t i = 0; i < source->n_inputs; i++) {
        frit_onnx_binding *binding = frit_onnx_binding_of(importer, source->inputs[i]->name);
        if (!binding->initializer) *binding = *inputs++;
    }
    frit_onnx_import_nodes(importer);
    importer->graph->origin = origin;
    frit_onnx_binding *outputs = FRIT_NEW(importer->scratch, frit_onnx_binding, source->n_outputs);
    for (size_t i = 0; i < source->n_outputs; i++)
        outputs[i] = frit_onnx_contents(importer, source->outputs[i]->name);
    importer->scope = around;
    return outputs;
}

static int count_true_inputs(const frit_importer *importer, const Frit__Onnx__Graph *source) {
    frit_table initializers = {.arena = importer->scratch};
    for (size_t i = 0; i < source->n_initializers; i++)
        frit_table_put_name(&initializers, source->initializers[i]->name, source);
    int count = 0;
    for (size_t i = 0; i < source->n_inputs; i++)
        count += !frit_table_find_name(&initializers, source->inputs[i]->name);
    return count;
}

frit_onnx_binding *frit_onnx_import_subgraph(frit_importer *importer,
                                             const Frit__Onnx__Graph *source, int count,
                                             const frit_onnx_binding *inputs) {
    int declared = count_true_inputs(importer, source);
    if (declared != count)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                        "its subgraph has %d inputs, but must have %d", declared, count);
    importer->inner_nodes += (int64_t)source->n_nodes + 1;
    if (importer->inner_nodes > FRIT_ONNX_MOST_EXPANDED)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "the model's subgraphs expand to more than %d nodes",
                        FRIT_ONNX_MOST_EXPANDED);
    frit_onnx_scope scope = *importer->scope;
    scope.source = source;
    scope.outer = importer->scope;
    return frit_onnx_import_scope(importer, scope, inputs);
}

frit_onnx_binding *frit_onnx_import_repetition(frit_importer *importer,
                                               const Frit__Onnx__Graph *source, int count,
                                               const frit_onnx_binding *inputs, int64_t number) {
    const uint64_t spread = 0x9e3779b97f4a7c15; /* odd, and 2^64 over the golden ratio */
    uint64_t around = importer->repetition;
    importer->repetition = (around + (uint64_t)number) * spread;
    frit_onnx_binding *outputs = frit_onnx_import_subgraph(importer, source, count, inputs);
    importer->repetition = around;
    return outputs;
}
