/* The functions that a model defines. A call is its function's body, imported in a scope of its
 * own.
 */
#include <string.h>

#include "formats/onnx/importer.h"

static const char *key_of(const frit_importer *importer, const char *domain, const char *name,
                          const char *overload) {
    return frit_format(importer->scratch, "%s of %s%s%s", frit_onnx_quote(importer, name),
                       frit_onnx_quote(importer, frit_onnx_domain(domain)),
                       *overload ? ", overload " : "",
                       *overload ? frit_onnx_quote(importer, overload) : "");
}

static Frit__Onnx__Port **ports_named(frit_arena *arena, size_t count, char **names) {
    Frit__Onnx__Port **ports = FRIT_NEW(arena, Frit__Onnx__Port *, count);
    for (size_t i = 0; i < count; i++) {
        ports[i] = FRIT_NEW(arena, Frit__Onnx__Port, 1);
        ports[i]->name = names[i];
    }
    return ports;
}

void frit_onnx_list_functions(frit_importer *importer) {
    frit_arena *arena = importer->scratch;
    for (size_t i = 0; i < importer->model->n_functions; i++) {
        const Frit__Onnx__Function *source = importer->model->functions[i];
        const char *key = key_of(importer, source->domain, source->name, source->overload);
        if (frit_table_find_name(&importer->functions, key))
            frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "the function %s is defined twice",
                            key);
        frit_onnx_function function = {
            source,
            {.n_nodes = source->n_nodes,
             .nodes = source->nodes,
             .n_inputs = source->n_inputs,
             .inputs = ports_named(arena, source->n_inputs, source->inputs),
             .n_outputs = source->n_outputs,
             .outputs = ports_named(arena, source->n_outputs, source->outputs)}};
        frit_table_put_name(&importer->functions, key,
                            FRIT_COPY(arena, frit_onnx_function, &function, 1));
    }
}

const frit_onnx_function *frit_onnx_function_for(const frit_importer *importer,
                                                 const Frit__Onnx__Node *node) {
    if (!importer->functions.count) return NULL;
    return frit_table_find_name(&importer->functions,
                                key_of(importer, node->domain, node->op, node->overload));
}

/* ---- A node of a body, as one call makes it ---- */

static Frit__Onnx__Attribute *attribute_named(size_t count, Frit__Onnx__Attribute *const *among,
                                              const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(among[i]->name, name) == 0) return among[i];
    return NULL;
}

/* NULL if neither the call nor the function gives what `reference` refers to. */
static Frit__Onnx__Attribute *referred_to(const frit_importer *importer,
                                          const Frit__Onnx__Attribute *reference) {
    const frit_onnx_scope *scope = importer->scope;
    if (!scope->call)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                        "the attribute %s refers to a function's, outside any function",
                        frit_onnx_quote(importer, reference->name));
    const char *name = reference->reference;
    const Frit__Onnx__Attribute *given =
        attribute_named(scope->call->n_attributes, scope->call->attributes, name);
    if (!given)
        given = attribute_named(scope->function->n_defaults, scope->function->defaults, name);
    if (!given) return NULL;
    if (given->graph)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "the function's attribute %s is a graph, which is not supported",
                        frit_onnx_quote(importer, name));
    Frit__Onnx__Attribute *copy = FRIT_COPY(importer->scratch, Frit__Onnx__Attribute, given, 1);
    copy->name = reference->name;
    return copy;
}

static bool is_left_out(const frit_importer *importer, const char *name) {
    return *name && frit_onnx_binding_of(importer, name)->is_left_out;
}

static bool depends_on_call(const frit_importer *importer, const Frit__Onnx__Node *node) {
    for (size_t i = 0; i < node->n_attributes; i++)
        if (*node->attributes[i]->reference) return true;
    for (size_t i = 0; i < node->n_inputs; i++)
        if (is_left_out(importer, node->inputs[i])) return true;
    return false;
}

const Frit__Onnx__Node *frit_onnx_resolve(const frit_importer *importer,
                                          const Frit__Onnx__Node *node) {
    if (!depends_on_call(importer, node)) return node;
    frit_arena *arena = importer->scratch;
    Frit__Onnx__Node *made = FRIT_COPY(arena, Frit__Onnx__Node, node, 1);
    made->inputs = FRIT_COPY(arena, char *, node->inputs, node->n_inputs);
    for (size_t i = 0; i < node->n_inputs; i++)
        if (is_left_out(importer, node->inputs[i])) made->inputs[i] = FRIT_NEW(arena, char, 1);
    while (made->n_inputs && !*made->inputs[made->n_inputs - 1]) made->n_inputs--;
    made->attributes = FRIT_NEW(arena, Frit__Onnx__Attribute *, node->n_attributes);
    made->n_attributes = 0;
    for (size_t i = 0; i < node->n_attributes; i++) {
        Frit__Onnx__Attribute *attribute = node->attributes[i];
        if (*attribute->reference) attribute = referred_to(importer, attribute);
        if (attribute) made->attributes[made->n_attributes++] = attribute;
    }
    return made;
}

/* ---- Calls ---- */

static void check_count(const frit_importer *importer, const char *ports, size_t given,
                        size_t most) {
    if (given > most)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                        "it has %zu %s, but its function has %zu", given, ports, most);
}

void frit_onnx_call(frit_importer *importer, const Frit__Onnx__Node *call,
                    const frit_onnx_function *function) {
    const Frit__Onnx__Graph *body = &function->body;
    if (importer->inner_nodes) importer->inner_nodes += (int64_t)body->n_nodes;
    check_count(importer, "inputs", call->n_inputs, body->n_inputs);
    check_count(importer, "outputs", call->n_outputs, body->n_outputs);
    frit_onnx_binding *inputs = FRIT_NEW(importer->scratch, frit_onnx_binding, body->n_inputs);
    for (size_t i = 0; i < body->n_inputs; i++)
        inputs[i] = i < call->n_inputs && *call->inputs[i]
                        ? frit_onnx_contents(importer, call->inputs[i])
                        : (frit_onnx_binding){.is_left_out = true};
    frit_onnx_scope scope = {.source = body, .call = call, .function = function->source};
    const frit_onnx_binding *outputs = frit_onnx_import_scope(importer, scope, inputs);
    for (size_t i = 0; i < call->n_outputs; i++) {
        if (!*call->outputs[i]) continue;
        if (outputs[i].is_left_out)
            frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                            "output %zu is an input of its function that it does not give", i);
        *frit_onnx_binding_of(importer, call->outputs[i]) = outputs[i];
    }
}
