/* Finding the rule for each node's operator, and holding the rule to the whole of the node. */
#include <inttypes.h>
#include <string.h>

#include "formats/onnx/node.h"
#include "ops/halves.h"

/* clang-format off */
static const struct {
    const char *domain;
    const frit_onnx_operator *operators;
} topics[] = {
    {"ai.onnx", frit_onnx_arithmetic},
    {"ai.onnx", frit_onnx_activations},
    {"ai.onnx", frit_onnx_draws},
    {"ai.onnx", frit_onnx_normalizations},
    {"ai.onnx", frit_onnx_grams},
    {"ai.onnx", frit_onnx_containers},
    {"ai.onnx.preview.training", frit_onnx_optimizers},
    {"ai.onnx", frit_onnx_recurrences},
    {"ai.onnx", frit_onnx_experts},
    {"ai.onnx", frit_onnx_packing},
    {"ai.onnx", frit_onnx_patterns},
    {"ai.onnx", frit_onnx_signals},
    {"ai.onnx", frit_onnx_losses},
    {"ai.onnx", frit_onnx_regions},
    {"ai.onnx", frit_onnx_pools},
    {"ai.onnx", frit_onnx_reductions},
    {"ai.onnx", frit_onnx_sources},
    {"ai.onnx", frit_onnx_movements},
    {"ai.onnx", frit_onnx_parts},
    {"ai.onnx", frit_onnx_selections},
    {"ai.onnx", frit_onnx_suppression},
    {"ai.onnx", frit_onnx_gathers},
    {"ai.onnx", frit_onnx_branches},
    {"ai.onnx", frit_onnx_loops},
    {"ai.onnx", frit_onnx_scans},
    {"ai.onnx", frit_onnx_cells},
    {"ai.onnx", frit_onnx_layers},
    {"ai.onnx", frit_onnx_resizes},
    {"ai.onnx", frit_onnx_quantization},
    {"ai.onnx", frit_onnx_integer_products},
    {"ai.onnx", frit_onnx_gguf},
    {"ai.onnx", frit_onnx_attention},
    {"ai.onnx", frit_onnx_states},
    {"ai.onnx", frit_onnx_fusions},
    {"ai.onnx.preview", frit_preview_attention},
    {"com.microsoft", frit_microsoft_quantization},
    {"com.microsoft", frit_microsoft_integer_products},
    {"com.microsoft", frit_microsoft_block_weights},
    {"com.microsoft", frit_microsoft_attention},
    {"com.microsoft", frit_microsoft_rotation},
    {"com.microsoft", frit_microsoft_fusions},
    {"com.microsoft", frit_microsoft_cells},
};
/* clang-format on */

static const frit_onnx_operator *find_operator(const Frit__Onnx__Node *source) {
    for (int i = 0; i < FRIT_COUNT(topics); i++) {
        if (strcmp(topics[i].domain, frit_onnx_domain(source->domain)) != 0) continue;
        for (const frit_onnx_operator *op = topics[i].operators; op->name; op++)
            if (strcmp(op->name, source->op) == 0) return op;
    }
    return NULL;
}

bool frit_onnx_has_rule(const Frit__Onnx__Node *source) {
    return find_operator(source) != NULL;
}

frit_value frit_onnx_apply(const frit_onnx_node *node, const char *name, int count,
                           const frit_value *inputs) {
    frit_onnx_node plain = *node;
    plain.op = find_operator(&(Frit__Onnx__Node){.domain = "", .op = (char *)name});
    FRIT_ASSERT(node->graph->error, plain.op);
    plain.opset = FRIT_ONNX_NEWEST_OPSET;
    plain.stand_ins = inputs;
    plain.input_count = count;
    plain.output_count = 1;
    return plain.op->rule(&plain);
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
        if (frit_onnx_has_output(node, i) && !node->outputs[i] && !node->others[i].sequence &&
            !node->others[i].is_none)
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

void frit_onnx_import_node(frit_importer *importer, const Frit__Onnx__Node *source) {
    frit_onnx_node node = {
        .importer = importer,
        .graph = importer->graph,
        .opset = frit_onnx_opset(importer, source->domain),
        .source = source,
        .op = find_operator(source),
        .input_count = (int)source->n_inputs,
        .output_count = (int)source->n_outputs,
        .input_used = FRIT_NEW(importer->scratch, bool, source->n_inputs),
        .attribute_used = FRIT_NEW(importer->scratch, bool, source->n_attributes),
        .outputs = FRIT_NEW(importer->scratch, frit_value, source->n_outputs),
        .others = FRIT_NEW(importer->scratch, frit_onnx_binding, source->n_outputs)};
    FRIT_ASSERT(importer->graph->error, node.op);
    if (!node.opset)
        FRIT_ONNX_INVALID(&node, "the model declares no opset for the domain %s",
                          frit_onnx_quote(importer, frit_onnx_domain(source->domain)));
    if (!node.output_count) FRIT_ONNX_INVALID(&node, "it has no outputs");
    check_first_input(&node);
    node.outputs[0] = apply_rule(&node);
    check_all_honoured(&node);
    for (int i = 0; i < node.output_count; i++)
        if (frit_onnx_has_output(&node, i))
            *frit_onnx_binding_of(importer, source->outputs[i]) =
                node.outputs[i] ? (frit_onnx_binding){.value = node.outputs[i]} : node.others[i];
}
