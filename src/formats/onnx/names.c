/* The names of values: what defines each, and the order of nodes that follows from them. */
#include "formats/onnx/importer.h"

const char *frit_onnx_quote(const frit_importer *importer, const char *name) {
    frit_text text = {.arena = importer->scratch};
    frit_text_quote(&text, name);
    return frit_text_string(&text);
}

const char *frit_onnx_origin(const frit_importer *importer, int node) {
    const Frit__Onnx__Node *source = importer->source->nodes[node];
    frit_text text = {.arena = importer->scratch};
    if (*source->name) {
        frit_text_print(&text, "node %s (", frit_onnx_quote(importer, source->name));
    } else {
        frit_text_print(&text, "node %d (", node);
    }
    frit_text_name(&text, source->op);
    if (!*source->name && source->n_outputs)
        frit_text_print(&text, " giving %s", frit_onnx_quote(importer, source->outputs[0]));
    return frit_format(importer->graph->arena, "%s)", frit_text_string(&text));
}

frit_onnx_binding *frit_onnx_bind(frit_importer *importer, const char *name) {
    if (!*name)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "an input or initializer has no name");
    if (frit_table_find_name(&importer->bindings, name))
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "the value %s is defined twice",
                        frit_onnx_quote(importer, name));
    frit_onnx_binding *binding = FRIT_NEW(importer->scratch, frit_onnx_binding, 1);
    binding->producer = -1;
    frit_table_put_name(&importer->bindings, name, binding);
    return binding;
}

frit_onnx_binding *frit_onnx_binding_of(const frit_importer *importer, const char *name) {
    frit_onnx_binding *binding = frit_table_find_name(&importer->bindings, name);
    if (!binding)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                        "no input, initializer or node defines the value %s",
                        frit_onnx_quote(importer, name));
    return binding;
}

frit_value frit_onnx_value(frit_importer *importer, const char *name) {
    frit_onnx_binding *binding = frit_onnx_binding_of(importer, name);
    if (binding->value) return binding->value;
    frit_graph *graph = importer->graph;
    const char *user = graph->origin;
    graph->origin = frit_format(graph->arena, "initializer %s", frit_onnx_quote(importer, name));
    binding->value = frit_onnx_initializer(importer, name, binding->initializer);
    graph->origin = user;
    return binding->value;
}

/* ---- Order. The format asks for sorted nodes, but tools that edit models do not all keep to it.
 */

typedef struct visit {
    const char *origin;
    size_t next_input;
    enum { UNSEEN, OPEN, PLACED } state;
} visit;

typedef struct walk {
    frit_importer *importer;
    visit *visits; /* by node */
    int *stack, *order;
    int placed;
} walk;

/* The node that gives the next input of `node`, or -1. */
static int next_producer(const walk *w, int node) {
    frit_graph *graph = w->importer->graph;
    const char *name = w->importer->source->nodes[node]->inputs[w->visits[node].next_input++];
    graph->origin = w->visits[node].origin;
    int producer = *name ? frit_onnx_binding_of(w->importer, name)->producer : -1;
    if (producer >= 0 && w->visits[producer].state == OPEN)
        frit_graph_fail(graph, FRIT_ERROR_FORMAT, "the graph has a cycle through the value %s",
                        frit_onnx_quote(w->importer, name));
    return producer;
}

static void place(walk *w, int root) {
    w->stack[0] = root;
    for (int top = 0; top >= 0;) {
        int node = w->stack[top];
        w->visits[node].state = OPEN;
        if (w->visits[node].next_input < w->importer->source->nodes[node]->n_inputs) {
            int producer = next_producer(w, node);
            if (producer >= 0 && w->visits[producer].state == UNSEEN) w->stack[++top] = producer;
        } else {
            w->visits[node].state = PLACED;
            w->order[w->placed++] = node;
            top--;
        }
    }
}

const int *frit_onnx_order(frit_importer *importer) {
    int count = (int)importer->source->n_nodes;
    walk w = {.importer = importer,
              .visits = FRIT_NEW(importer->scratch, visit, count),
              .stack = FRIT_NEW(importer->scratch, int, count),
              .order = FRIT_NEW(importer->scratch, int, count)};
    for (int node = 0; node < count; node++) {
        const Frit__Onnx__Node *source = importer->source->nodes[node];
        importer->graph->origin = w.visits[node].origin = frit_onnx_origin(importer, node);
        for (size_t i = 0; i < source->n_outputs; i++)
            if (*source->outputs[i]) frit_onnx_bind(importer, source->outputs[i])->producer = node;
    }
    for (int node = 0; node < count; node++)
        if (w.visits[node].state == UNSEEN) place(&w, node);
    return w.order;
}
