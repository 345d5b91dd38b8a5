/* The model's own inputs and outputs. A graph's are all tensors, so a sequence x is either its
 * items x[0], x[1]... or their stack x[:], and an optional is its element or is not there. */
#include <string.h>

#include "formats/onnx/sequence.h"
#include "ops/axes.h"
#include "ops/creation.h"

typedef struct port_type {
    const Frit__Onnx__TensorType
        *tensor; /* of it, or of its items; NULL if it is of another kind */
    bool is_sequence, is_optional;
} port_type;

static port_type type_of(const Frit__Onnx__Port *port) {
    const Frit__Onnx__Type *type = port->type;
    if (!type) return (port_type){0};
    const Frit__Onnx__OptionalType__Element *element =
        type->optional ? type->optional->element : NULL;
    const Frit__Onnx__SequenceType *sequence = element ? element->sequence : type->sequence;
    if (sequence) return (port_type){sequence->item ? sequence->item->tensor : NULL, true, element};
    return (port_type){element ? element->tensor : type->tensor, false, element};
}

static void set_origin(const frit_importer *importer, const char *role, const char *name) {
    importer->graph->origin =
        frit_format(importer->graph->arena, "%s %s", role, frit_onnx_quote(importer, name));
}

static const char *item_name(const frit_importer *importer, const char *sequence, int position) {
    return frit_format(importer->scratch, "%s[%d]", sequence, position);
}

static const char *stack_name(const frit_importer *importer, const char *sequence) {
    return frit_format(importer->scratch, "%s[:]", sequence);
}

/* `how` is the way that the dtype came about. */
static void check_dtype(const frit_importer *importer, port_type type, const char *how,
                        frit_dtype dtype) {
    if (!type.tensor || !type.tensor->element_type) return;
    frit_dtype declared = frit_onnx_dtype(importer, type.tensor->element_type);
    if (declared != dtype)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "it is declared %s, but %s as %s",
                        frit_dtypes[declared].name, how, frit_dtypes[dtype].name);
}

/* ---- Inputs ---- */

typedef struct reception {
    frit_importer *importer;
    frit_table symbols; /* the names that are taken */
    frit_table given;   /* the inputs that the graph had, by name */
    frit_table used;    /* those of them that the model has */
} reception;

/* Some exporters give one such name to all unknown extents, however they differ. */
static bool is_placeholder(const char *name) {
    return !*name || strcmp(name, "?") == 0 || strcmp(name, "None") == 0;
}

static frit_table named_symbols(const frit_importer *importer) {
    frit_table names = {.arena = importer->scratch};
    frit_expr_list symbols = importer->graph->pool->symbols;
    for (int i = 0; i < symbols.count; i++)
        frit_table_put_name(&names, symbols.items[i]->name, importer);
    for (size_t i = 0; i < importer->source->n_inputs; i++) {
        const Frit__Onnx__TensorType *type = type_of(importer->source->inputs[i]).tensor;
        for (size_t axis = 0; type && type->shape && axis < type->shape->n_extents; axis++)
            frit_table_put_name(&names, type->shape->extents[axis]->name, type);
    }
    return names;
}

/* `extent` is NULL for the length of a stack. */
static frit_expr input_extent(reception *r, const char *input, int axis,
                              const Frit__Onnx__Extent *extent) {
    frit_pool *pool = r->importer->graph->pool;
    frit_arena *scratch = r->importer->scratch;
    if (extent && extent->has_size && extent->size >= 0) return frit_expr_index(pool, extent->size);
    if (extent && !is_placeholder(extent->name)) return frit_expr_symbol(pool, extent->name);
    const char *name = frit_format(scratch, "%s_%d", input, axis);
    while (frit_table_find_name(&r->symbols, name)) name = frit_format(scratch, "%s_", name);
    frit_table_put_name(&r->symbols, name, name);
    return frit_expr_symbol(pool, name);
}

/* The input that the model declares; for a sequence, its stack. */
static frit_value new_input(reception *r, const char *name, port_type type) {
    frit_importer *importer = r->importer;
    const Frit__Onnx__Shape *declared = type.tensor->shape;
    if (!declared)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "its rank is not declared; give it a shape, in which extents may be names");
    int rank = (int)declared->n_extents + type.is_sequence;
    frit_expr *shape = FRIT_NEW(importer->scratch, frit_expr, rank);
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = input_extent(
            r, name, axis,
            axis < type.is_sequence ? NULL : declared->extents[axis - type.is_sequence]);
    frit_attributes attributes = {.name = type.is_sequence ? stack_name(importer, name) : name,
                                  .dtype = frit_onnx_dtype(importer, type.tensor->element_type),
                                  .shape = {rank, shape}};
    return frit_emit(importer->graph, FRIT_OP_INPUT, 0, NULL, &attributes);
}

/* NULL if the graph had no such input. */
static frit_value given_input(reception *r, const char *name, port_type type) {
    frit_value value = frit_table_find_name(&r->given, name);
    if (!value) return NULL;
    check_dtype(r->importer, type, "given", value->type.dtype);
    frit_table_put_name(&r->used, name, value);
    return value;
}

static frit_value_list given_items(reception *r, const char *name, port_type type) {
    frit_value_list items = {0};
    for (frit_value item; (item = given_input(r, item_name(r->importer, name, items.count), type));)
        FRIT_PUSH(r->importer->scratch, &items, item);
    return items;
}

static frit_onnx_binding import_input(reception *r, const char *name, port_type type) {
    frit_importer *importer = r->importer;
    if (!type.tensor)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "only dense tensors, and sequences and optionals of them, are supported");
    frit_value_list items = type.is_sequence ? given_items(r, name, type) : (frit_value_list){0};
    if (items.count) return frit_onnx_list_of(importer, items.items[0]->type.dtype, items);
    frit_value value = given_input(r, type.is_sequence ? stack_name(importer, name) : name, type);
    if (!value && type.is_optional) return (frit_onnx_binding){.is_none = true};
    if (!value) value = new_input(r, name, type);
    if (!type.is_sequence) return (frit_onnx_binding){.value = value};
    if (!value->type.rank)
        frit_graph_fail(importer->graph, FRIT_ERROR_ARGUMENT,
                        "the stack of a sequence needs an axis");
    return frit_onnx_parts_of(importer, value, 0, NULL);
}

/* Older exporters list every initializer among the inputs too. */
void frit_onnx_import_inputs(frit_importer *importer) {
    frit_port_list given = importer->graph->inputs;
    reception r = {importer,
                   named_symbols(importer),
                   {.arena = importer->scratch},
                   {.arena = importer->scratch}};
    for (int i = 0; i < given.count; i++)
        frit_table_put_name(&r.given, given.items[i].name, given.items[i].value);
    for (size_t i = 0; i < importer->source->n_inputs; i++) {
        const Frit__Onnx__Port *port = importer->source->inputs[i];
        frit_onnx_binding *binding = frit_onnx_binding_of(importer, port->name);
        set_origin(importer, "input", port->name);
        if (!binding->initializer || frit_table_find_name(&r.given, port->name))
            *binding = import_input(&r, port->name, type_of(port));
    }
    for (int i = 0; i < given.count; i++) {
        const char *name = importer->graph->inputs.items[i].name;
        set_origin(importer, "input", name);
        if (!frit_table_find_name(&r.used, name))
            frit_graph_fail(importer->graph, FRIT_ERROR_ARGUMENT, "the model has no such input");
    }
}

/* ---- Outputs ---- */

/* An empty list is a stack of nothing. */
static void add_sequence(frit_importer *importer, const char *name,
                         const frit_onnx_sequence *sequence) {
    frit_graph *graph = importer->graph;
    for (int i = 0; i < sequence->items.count; i++)
        frit_graph_add_output(graph, item_name(importer, name, i), sequence->items.items[i]);
    if (sequence->items.count) return;
    if (frit_onnx_sequence_is_ragged(sequence))
        frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED,
                        "its length is not fixed, and its items may differ in shape");
    frit_graph_add_output(
        graph, stack_name(importer, name),
        sequence->whole ? frit_onnx_sequence_stack(importer, sequence)
                        : frit_op_zeros(graph, sequence->dtype, frit_extents_filled(graph, 1, 0)));
}

void frit_onnx_import_outputs(frit_importer *importer) {
    frit_table added = {.arena = importer->scratch};
    for (size_t i = 0; i < importer->source->n_outputs; i++) {
        const Frit__Onnx__Port *port = importer->source->outputs[i];
        if (frit_table_find_name(&added, port->name)) continue;
        frit_table_put_name(&added, port->name, port);
        set_origin(importer, "output", port->name);
        frit_onnx_binding contents = frit_onnx_contents(importer, port->name);
        if (contents.sequence) {
            check_dtype(importer, type_of(port), "computed", contents.sequence->dtype);
            add_sequence(importer, port->name, contents.sequence);
        } else if (!contents.is_none) {
            check_dtype(importer, type_of(port), "computed", contents.value->type.dtype);
            frit_graph_add_output(importer->graph, port->name, contents.value);
        }
    }
    if (!importer->graph->outputs.count)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "it is an empty optional, and the model has no other tensor to give");
}
