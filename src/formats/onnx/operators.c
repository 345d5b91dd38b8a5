/* Finding the rule for each node's operator, and holding the rule to the whole of the node. */
#include <inttypes.h>
#include <string.h>

#include "formats/onnx/node.h"
#include "ops/halves.h"

static const frit_onnx_operator *find_operator(const Frit__Onnx__Node *source) {
    static const frit_onnx_operator *const topics[] = {
        frit_onnx_arithmetic, frit_onnx_activations, frit_onnx_reductions, frit_onnx_sources,
        frit_onnx_movements,  frit_onnx_gathers,     frit_onnx_layers,     frit_onnx_resizes};
    if (!frit_onnx_is_standard(source->domain)) return NULL;
    for (int i = 0; i < FRIT_COUNT(topics); i++)
        for (const frit_onnx_operator *op = topics[i]; op->name; op++)
            if (strcmp(op->name, source->op) == 0) return op;
    return NULL;
}

typedef struct missing_operator {
    const char *name; /* with its domain */
    int first_node, node_count;
} missing_operator;

typedef FRIT_LIST(const missing_operator *) missing_list;

static const char *qualified_name(const frit_importer *importer, const Frit__Onnx__Node *source) {
    frit_text text = {.arena = importer->scratch};
    frit_text_name(&text, source->op);
    frit_text_print(&text, " of %s",
                    frit_onnx_quote(importer, *source->domain ? source->domain : "ai.onnx"));
    return frit_text_string(&text);
}

static missing_list find_missing(const frit_importer *importer) {
    frit_table by_name = {.arena = importer->scratch};
    missing_list missing = {0};
    for (int node = 0; node < (int)importer->source->n_nodes; node++) {
        if (find_operator(importer->source->nodes[node])) continue;
        const char *name = qualified_name(importer, importer->source->nodes[node]);
        missing_operator *entry = frit_table_find_name(&by_name, name);
        if (!entry) {
            entry = FRIT_NEW(importer->scratch, missing_operator, 1);
            *entry = (missing_operator){.name = name, .first_node = node};
            frit_table_put_name(&by_name, name, entry);
            FRIT_PUSH(importer->scratch, &missing, entry);
        }
        entry->node_count++;
    }
    return missing;
}

static const char *list_missing(const frit_importer *importer, missing_list missing,
                                bool with_nodes) {
    frit_text list = {.arena = importer->scratch};
    for (int i = 0; i < missing.count; i++) {
        const missing_operator *entry = missing.items[i];
        frit_text_print(&list, "\n  %s", entry->name);
        if (!with_nodes) continue;
        frit_text_print(&list, ", at %s", frit_onnx_origin(importer, entry->first_node));
        if (entry->node_count > 1) frit_text_print(&list, " and %d more", entry->node_count - 1);
    }
    return frit_text_string(&list);
}

void frit_onnx_check_operators(frit_importer *importer) {
    missing_list missing = find_missing(importer);
    if (!missing.count) return;
    const char *list = list_missing(importer, missing, true);
    bool fits = strlen(importer->path) + strlen(list) + 64 < FRIT_MESSAGE_SIZE;
    frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED, "%d unsupported operator%s:%s",
                    missing.count, missing.count == 1 ? "" : "s",
                    fits ? list : list_missing(importer, missing, false));
}

static void check_all_honoured(const frit_onnx_node *node) {
    const frit_importer *importer = node->importer;
    for (size_t i = 0; i < node->source->n_attributes; i++)
        if (!node->attribute_used[i])
            FRIT_ONNX_UNSUPPORTED(node, "the attribute %s is not supported in opset %" PRId64,
                                  frit_onnx_quote(importer, node->source->attributes[i]->name),
                                  node->opset);
    for (int i = 0; i < node->input_count; i++)
        if (frit_onnx_has_input(node, i) && !node->input_used[i])
            FRIT_ONNX_UNSUPPORTED(node, "input %d, %s, is not supported in opset %" PRId64, i,
                                  frit_onnx_quote(importer, node->source->inputs[i]), node->opset);
    for (int i = 0; i < node->output_count; i++)
        if (frit_onnx_has_output(node, i) && !node->outputs[i])
            FRIT_ONNX_UNSUPPORTED(node, "output %d, %s, is not supported", i,
                                  frit_onnx_quote(importer, node->source->outputs[i]));
}

static void check_first_input(frit_onnx_node *node) {
    if (!node->op->dtypes) return;
    frit_type type = frit_onnx_input(node, 0)->type;
    if (!frit_dtype_is(type.dtype, node->op->dtypes))
        FRIT_ONNX_UNSUPPORTED(node, "an input of %s is not supported",
                              frit_type_text(node->importer->scratch, type));
}

/* An operator that only takes numbers computes, and does so in float32 for 16-bit floats. */
static frit_value apply_rule(frit_onnx_node *node) {
    unsigned kinds = node->op->dtypes;
    if (!(kinds & FRIT_FLOATS) || kinds & FRIT_KIND_BOOL) return node->op->rule(node);
    frit_dtype first = frit_onnx_input(node, 0)->type.dtype;
    if (!frit_dtype_is_half(first)) return node->op->rule(node);
    frit_value_list inputs = {0};
    for (int i = 0; i < node->input_count; i++)
        if (frit_onnx_has_input(node, i))
            FRIT_PUSH(node->importer->scratch, &inputs,
                      frit_onnx_value(node->importer, node->source->inputs[i]));
    node->half = frit_half_among(inputs.count, inputs.items);
    return frit_op_to_half(node->graph, node->op->rule(node), first);
}

void frit_onnx_import_node(frit_importer *importer, int index) {
    const Frit__Onnx__Node *source = importer->source->nodes[index];
    frit_onnx_node node = {.importer = importer,
                           .graph = importer->graph,
                           .opset = importer->opset,
                           .source = source,
                           .op = find_operator(source),
                           .input_count = (int)source->n_inputs,
                           .output_count = (int)source->n_outputs,
                           .input_used = FRIT_NEW(importer->scratch, bool, source->n_inputs),
                           .attribute_used =
                               FRIT_NEW(importer->scratch, bool, source->n_attributes),
                           .outputs = FRIT_NEW(importer->scratch, frit_value, source->n_outputs)};
    FRIT_ASSERT(importer->graph->error, node.op);
    importer->graph->origin = frit_onnx_origin(importer, index);
    if (!node.opset)
        FRIT_ONNX_INVALID(&node, "the model declares no opset for the standard domain");
    if (!node.output_count) FRIT_ONNX_INVALID(&node, "it has no outputs");
    check_first_input(&node);
    node.outputs[0] = apply_rule(&node);
    check_all_honoured(&node);
    for (int i = 0; i < node.output_count; i++)
        if (frit_onnx_has_output(&node, i))
            frit_onnx_binding_of(importer, source->outputs[i])->value = node.outputs[i];
}
