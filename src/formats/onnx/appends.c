/* Recognising a list that a loop builds: a carried sequence that passes, from the body's input to
 * its output, through nothing but SequenceInsert at the end and Identity. */
#include <string.h>

#include "formats/onnx/stacks.h"

/* How often the nodes and outputs of a graph name a value, in its subgraphs too. */
static int count_uses(const Frit__Onnx__Graph *graph, const char *name) {
    int uses = 0;
    for (size_t i = 0; i < graph->n_outputs; i++)
        uses += strcmp(graph->outputs[i]->name, name) == 0;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const Frit__Onnx__Node *node = graph->nodes[i];
        for (size_t j = 0; j < node->n_inputs; j++) uses += strcmp(node->inputs[j], name) == 0;
        for (size_t j = 0; j < node->n_attributes; j++)
            if (node->attributes[j]->graph) uses += count_uses(node->attributes[j]->graph, name);
    }
    return uses;
}

static bool hands_on(const frit_importer *importer, const Frit__Onnx__Node *node) {
    if (node->n_outputs != 1 || strcmp(frit_onnx_domain(node->domain), "ai.onnx") != 0 ||
        frit_onnx_function_for(importer, node))
        return false;
    bool has_position = node->n_inputs > 2 && *node->inputs[2];
    return strcmp(node->op, "Identity") == 0 ||
           (strcmp(node->op, "SequenceInsert") == 0 && !has_position);
}

bool frit_onnx_only_appends(const frit_importer *importer, const Frit__Onnx__Graph *body,
                            int carried) {
    enum { LONGEST_CHAIN = 64 }; /* each link costs a search of the body */
    if ((size_t)carried + 2 >= body->n_inputs) return false;
    const char *name = body->inputs[carried + 2]->name;
    const int *order = frit_onnx_order(importer, body);
    int links = 0;
    for (size_t i = 0; i < body->n_nodes; i++) {
        const Frit__Onnx__Node *node = body->nodes[order[i]];
        if (!node->n_inputs || strcmp(node->inputs[0], name) != 0) continue;
        if (++links > LONGEST_CHAIN || !hands_on(importer, node) || count_uses(body, name) != 1)
            return false;
        name = node->outputs[0];
    }
    return strcmp(body->outputs[carried + 1]->name, name) == 0 && count_uses(body, name) == 1;
}
