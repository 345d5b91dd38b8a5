#include "formats/onnx/node.h"

#include <inttypes.h>
#include <string.h>

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/halves.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

/* ---- Inputs and outputs ---- */

bool frit_onnx_has_input(const frit_onnx_node *node, int index) {
    if (index >= node->input_count) return false;
    return node->stand_ins ? node->stand_ins[index] != NULL : *node->source->inputs[index];
}

bool frit_onnx_has_output(const frit_onnx_node *node, int index) {
    return index < node->output_count && *node->source->outputs[index];
}

frit_value frit_onnx_input(frit_onnx_node *node, int index) {
    if (!frit_onnx_has_input(node, index)) FRIT_ONNX_INVALID(node, "input %d is missing", index);
    if (node->stand_ins) return node->stand_ins[index];
    node->input_used[index] = true;
    frit_value input = frit_onnx_value(node->importer, node->source->inputs[index]);
    return frit_op_from_half(node->graph, input, node->half);
}

void frit_onnx_give(frit_onnx_node *node, int index, frit_value value) {
    if (frit_onnx_has_output(node, index))
        node->outputs[index] = frit_op_to_half(node->graph, value, node->half);
}

frit_onnx_binding frit_onnx_any_input(frit_onnx_node *node, int index) {
    if (!frit_onnx_has_input(node, index)) FRIT_ONNX_INVALID(node, "input %d is missing", index);
    node->input_used[index] = true;
    return frit_onnx_contents(node->importer, node->source->inputs[index]);
}

frit_value frit_onnx_give_any(frit_onnx_node *node, int index, frit_onnx_binding contents) {
    node->outputs[index] = contents.value;
    node->others[index] = contents;
    return node->outputs[0];
}

static const char *input_name(const frit_onnx_node *node, int index) {
    if (node->stand_ins) return frit_format(node->importer->scratch, "%d", index);
    return frit_onnx_quote(node->importer, node->source->inputs[index]);
}

static _Noreturn void wrong_type(frit_onnx_node *node, int index, const char *wanted) {
    FRIT_ONNX_INVALID(node, "input %s is %s, but must be %s", input_name(node, index),
                      frit_type_text(node->graph->arena, frit_onnx_input(node, index)->type),
                      wanted);
}

static frit_value typed_input(frit_onnx_node *node, int index, frit_dtype dtype) {
    frit_value input = frit_onnx_input(node, index);
    if (input->type.dtype != dtype) wrong_type(node, index, frit_dtypes[dtype].name);
    return input;
}

frit_value frit_onnx_input_like(frit_onnx_node *node, int index, frit_value like) {
    return typed_input(node, index, like->type.dtype);
}

frit_value frit_onnx_optional_input(frit_onnx_node *node, int index) {
    return frit_onnx_has_input(node, index) ? frit_onnx_input(node, index) : NULL;
}

frit_value frit_onnx_optional_input_like(frit_onnx_node *node, int index, frit_value like) {
    return frit_onnx_has_input(node, index) ? frit_onnx_input_like(node, index, like) : NULL;
}

frit_value frit_onnx_scalar_input(frit_onnx_node *node, int index, frit_dtype dtype) {
    return frit_op_reshape(node->graph, typed_input(node, index, dtype), (frit_extents){0});
}

frit_value frit_onnx_add_bias(const frit_onnx_node *node, frit_value x, frit_value bias) {
    if (!bias) return x;
    bias = frit_op_fit(node->graph, node->op->name, "what is added", bias, frit_shape_of(x));
    return frit_op_binary(node->graph, FRIT_OP_ADD, x, bias);
}

/* ---- Attributes ---- */

const Frit__Onnx__Attribute *frit_onnx_attribute(frit_onnx_node *node, const char *name, int kind) {
    const Frit__Onnx__Attribute *found = NULL;
    for (size_t i = 0; i < node->source->n_attributes; i++) {
        if (strcmp(node->source->attributes[i]->name, name) != 0) continue;
        if (found) FRIT_ONNX_INVALID(node, "the attribute %s is given twice", name);
        found = node->source->attributes[i];
        node->attribute_used[i] = true;
    }
    if (found && (found->kind != kind || (kind == FRIT_ONNX_TENSOR && !found->tensor)))
        FRIT_ONNX_INVALID(node, "the attribute %s has the wrong type", name);
    return found;
}

int64_t frit_onnx_integer(frit_onnx_node *node, const char *name, int64_t otherwise) {
    const Frit__Onnx__Attribute *found = frit_onnx_attribute(node, name, FRIT_ONNX_INTEGER);
    return found ? found->integer : otherwise;
}

int64_t frit_onnx_required_integer(frit_onnx_node *node, const char *name) {
    const Frit__Onnx__Attribute *found = frit_onnx_attribute(node, name, FRIT_ONNX_INTEGER);
    if (!found) FRIT_ONNX_INVALID(node, "the attribute %s is missing", name);
    return found->integer;
}

bool frit_onnx_flag(frit_onnx_node *node, const char *name, bool otherwise) {
    int64_t flag = frit_onnx_integer(node, name, otherwise);
    if (flag != 0 && flag != 1)
        FRIT_ONNX_INVALID(node, "%s is %" PRId64 ", but must be 0 or 1", name, flag);
    return flag;
}

int64_t frit_onnx_count(frit_onnx_node *node, const char *name, int64_t otherwise) {
    int64_t count = otherwise ? frit_onnx_integer(node, name, otherwise)
                              : frit_onnx_required_integer(node, name);
    if (count < 1 || count > FRIT_MAX_ELEMENTS)
        FRIT_ONNX_INVALID(node, "%s is %" PRId64 ", but must be from 1 to 2^48", name, count);
    return count;
}

double frit_onnx_real(frit_onnx_node *node, const char *name, double otherwise) {
    const Frit__Onnx__Attribute *found = frit_onnx_attribute(node, name, FRIT_ONNX_REAL);
    return found ? found->real : (float)otherwise; /* the defaults are floats too */
}

frit_integers frit_onnx_integers(frit_onnx_node *node, const char *name) {
    const Frit__Onnx__Attribute *found = frit_onnx_attribute(node, name, FRIT_ONNX_INTEGERS);
    return found ? (frit_integers){(int)found->n_integers, found->integers} : (frit_integers){0};
}

const char *frit_onnx_text(frit_onnx_node *node, const char *name) {
    const Frit__Onnx__Attribute *found = frit_onnx_attribute(node, name, FRIT_ONNX_TEXT);
    if (!found) return NULL;
    frit_text text = {.arena = node->importer->scratch};
    if (found->text.len) frit_text_append(&text, (const char *)found->text.data, found->text.len);
    return frit_text_string(&text);
}

const Frit__Onnx__Graph *frit_onnx_subgraph(frit_onnx_node *node, const char *name) {
    const Frit__Onnx__Attribute *found = frit_onnx_attribute(node, name, FRIT_ONNX_GRAPH);
    if (!found || !found->graph) FRIT_ONNX_INVALID(node, "the attribute %s is missing", name);
    return found->graph;
}

frit_dtype frit_onnx_dtype_attribute(frit_onnx_node *node, const char *name, frit_dtype otherwise) {
    const Frit__Onnx__Attribute *found = frit_onnx_attribute(node, name, FRIT_ONNX_INTEGER);
    return found ? frit_onnx_dtype(node->importer, found->integer) : otherwise;
}

void frit_onnx_refuse_unless(frit_onnx_node *node, const char *name, int64_t value) {
    int64_t given = frit_onnx_integer(node, name, value);
    if (given != value) FRIT_ONNX_UNSUPPORTED(node, "%s=%" PRId64 " is not supported", name, given);
}

int frit_onnx_choice(frit_onnx_node *node, const char *name, const char *const *choices) {
    const char *text = frit_onnx_text(node, name);
    if (!text || !*text) return 0;
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], text) == 0) return i;
    FRIT_ONNX_UNSUPPORTED(node, "%s=%s is not supported", name,
                          frit_onnx_quote(node->importer, text));
}

int frit_onnx_required_choice(frit_onnx_node *node, const char *name, const char *const *choices) {
    const char *text = frit_onnx_text(node, name);
    if (!text || !*text) FRIT_ONNX_INVALID(node, "the attribute %s is missing", name);
    return frit_onnx_choice(node, name, choices);
}

frit_extents frit_onnx_moved_extents(frit_onnx_node *node, const char *name, int since, int index) {
    if (node->opset < since) return frit_extents_from(node->graph, frit_onnx_integers(node, name));
    return frit_onnx_has_input(node, index) ? frit_onnx_extents_input(node, index)
                                            : (frit_extents){0};
}

void frit_onnx_check_length(const frit_onnx_node *node, const char *name, int length, int wanted) {
    if (length != wanted)
        FRIT_ONNX_INVALID(node, "%s has %d items, but must have %d", name, length, wanted);
}
