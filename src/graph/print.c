#include "graph/print.h"

#include <inttypes.h>

#include "graph/control.h"
#include "graph/externals.h"
#include "graph/numeral.h"
#include "graph/rebuild.h"

/* ---- Attributes ---- */

static void print_integers(frit_text *text, frit_integers list) {
    frit_text_print(text, "[");
    for (int i = 0; i < list.count; i++)
        frit_text_print(text, "%s%" PRId64, i > 0 ? "," : "", list.items[i]);
    frit_text_print(text, "]");
}

static void print_extents(frit_text *text, frit_extents list) {
    frit_text_print(text, "[");
    for (int i = 0; i < list.count; i++) {
        if (i > 0) frit_text_print(text, ",");
        frit_expr_print(text, list.items[i]);
    }
    frit_text_print(text, "]");
}

static void print_types(frit_text *text, frit_extents list) {
    frit_types types = frit_types_unpack(text->arena, list);
    frit_text_print(text, "[");
    for (int i = 0; i < types.count; i++) {
        if (i > 0) frit_text_print(text, ",");
        frit_type_print(text, types.items[i]);
    }
    frit_text_print(text, "]");
}

static void print_elements(frit_text *text, const frit_attributes *attributes, const char *data) {
    int count = frit_attributes_value_count(attributes, frit_arena_error(text->arena));
    if (attributes->shape.count > 0) frit_text_print(text, "[");
    for (int i = 0; i < count; i++) {
        if (i > 0) frit_text_print(text, ",");
        frit_element_room element = {0};
        frit_element_copy(attributes->dtype, &element, 0, data, i);
        frit_numeral_print(text, attributes->dtype, &element);
    }
    if (attributes->shape.count > 0) frit_text_print(text, "]");
}

static void print_attribute(frit_text *text, const frit_attributes *attributes, frit_attribute id) {
    const void *field = frit_attribute_field(attributes, id);
    switch (frit_attribute_infos[id].kind) {
    case FRIT_HOLDS_TEXT: frit_text_name(text, *(const char *const *)field); break;
    case FRIT_HOLDS_DTYPE:
        frit_text_name(text, frit_dtypes[*(const frit_dtype *)field].name);
        break;
    case FRIT_HOLDS_FLAG: frit_numeral_print(text, FRIT_BOOL, field); break;
    case FRIT_HOLDS_INTEGER: frit_numeral_print(text, FRIT_I64, field); break;
    case FRIT_HOLDS_REAL: frit_numeral_print(text, FRIT_F64, field); break;
    case FRIT_HOLDS_INTEGERS: print_integers(text, *(const frit_integers *)field); break;
    case FRIT_HOLDS_EXTENT: frit_expr_print(text, *(const frit_expr *)field); break;
    case FRIT_HOLDS_EXTENTS: print_extents(text, *(const frit_extents *)field); break;
    case FRIT_HOLDS_TYPES: print_types(text, *(const frit_extents *)field); break;
    case FRIT_HOLDS_ELEMENTS: print_elements(text, attributes, *(const void *const *)field); break;
    }
}

void frit_attributes_print(frit_text *text, const frit_attributes *attributes) {
    FRIT_EACH_ATTRIBUTE(id, attributes->given) {
        frit_text_print(text, " %s=", frit_attribute_infos[id].name);
        print_attribute(text, attributes, id);
    }
}

/* ---- Statements ---- */

typedef struct printer {
    frit_text *text;
    frit_arena *scratch;
    int depth; /* in regions, whose ports have no names */
    int next_number;
    bool has_messages; /* of requirements */
} printer;

static void print_nodes(printer *out, const frit_graph *graph, int *numbers);
static void print_requirements(const printer *out, const frit_graph *graph);

static void indent(const printer *out) {
    frit_text_print(out->text, "%*s", 2 * out->depth, "");
}

static void print_outputs(const printer *out, const frit_graph *graph, const int *numbers) {
    for (int i = 0; i < graph->outputs.count; i++) {
        indent(out);
        frit_text_print(out->text, "output ");
        if (out->depth == 0) frit_text_name(out->text, graph->outputs.items[i].name);
        frit_text_print(out->text, "%s%%%d\n", out->depth == 0 ? " = " : "",
                        numbers[graph->outputs.items[i].value->id]);
    }
}

static void print_region(printer *out, const frit_node *node, const frit_graph *region) {
    int *numbers = FRIT_NEW(out->scratch, int, region->value_count);
    frit_text_print(out->text, region == node->region ? " {\n" : " else {\n");
    out->depth++;
    print_nodes(out, region, numbers);
    if (frit_node_is_control(node)) print_requirements(out, region);
    print_outputs(out, region, numbers);
    out->depth--;
    indent(out);
    frit_text_print(out->text, "}");
}

/* The short form of an input, a weight or a literal. */
static void print_declaration(const printer *out, const frit_node *node) {
    if (node->op == FRIT_OP_WEIGHT || (node->op == FRIT_OP_INPUT && out->depth == 0)) {
        frit_text_print(out->text, " ");
        frit_text_name(out->text, node->attributes.name);
    }
    frit_text_print(out->text, " ");
    frit_type_print(out->text, node->results[0].type);
    if (node->op != FRIT_OP_LITERAL) return;
    frit_text_print(out->text, " ");
    print_attribute(out->text, &node->attributes, FRIT_ATTRIBUTE_VALUES);
}

static void print_operation(printer *out, const frit_node *node, const int *numbers) {
    for (int i = 0; i < node->operand_count; i++)
        frit_text_print(out->text, "%s %%%d", i > 0 ? "," : "", numbers[node->operands[i]->id]);
    frit_attributes_print(out->text, &node->attributes);
    FRIT_EACH_REGION(region, node) print_region(out, node, region);
    for (int i = 0; i < node->result_count; i++) {
        frit_text_print(out->text, "%s", i > 0 ? ", " : "  # ");
        frit_type_print(out->text, node->results[i].type);
    }
}

static void print_nodes(printer *out, const frit_graph *graph, int *numbers) {
    frit_node_list order = frit_graph_order(graph, out->scratch);
    for (int at = 0; at < order.count; at++) {
        const frit_node *node = order.items[at];
        indent(out);
        for (int i = 0; i < node->result_count; i++) {
            numbers[node->results[i].id] = out->next_number;
            frit_text_print(out->text, "%%%d%s", out->next_number++,
                            i + 1 < node->result_count ? ", " : " = ");
        }
        frit_text_print(out->text, "%s", frit_ops[node->op].name);
        if (frit_op_is_declaration(node->op)) {
            print_declaration(out, node);
        } else {
            print_operation(out, node, numbers);
        }
        frit_text_print(out->text, "\n");
    }
}

/* Leaves out those that reading the nodes will bring back, which a copy of just the nodes has. */
static void print_requirements(const printer *out, const frit_graph *graph) {
    if (graph->requirements.count == 0) return;
    frit_graph nodes_alone = *graph;
    nodes_alone.requirements.count = 0;
    nodes_alone.weights = NULL;
    const frit_graph *copy = frit_graph_clone(&nodes_alone, out->scratch, 0, NULL);
    frit_rewriter into_copy = frit_rewriter_into(out->scratch, copy->pool);
    for (int i = 0; i < graph->requirements.count; i++) {
        frit_requirement requirement = graph->requirements.items[i];
        frit_expr in_copy = frit_rewrite(&into_copy, requirement.condition);
        if (frit_table_find_pointer(&copy->required, in_copy)) continue;
        indent(out);
        frit_text_print(out->text, "require ");
        frit_expr_print(out->text, requirement.condition);
        frit_text_print(out->text, " ");
        frit_text_quote(out->text, out->has_messages ? requirement.message : "");
        frit_text_print(out->text, "\n");
    }
}

static void print_graph(frit_text *text, const frit_graph *graph, bool has_messages) {
    printer out = {
        .text = text, .scratch = frit_arena_child(text->arena), .has_messages = has_messages};
    int *numbers = FRIT_NEW(out.scratch, int, graph->value_count);
    frit_text_print(text, "frit %d\n", FRIT_TEXT_VERSION);
    print_nodes(&out, graph, numbers);
    print_requirements(&out, graph);
    print_outputs(&out, graph, numbers);
    frit_arena_free(out.scratch);
}

void frit_graph_print(frit_text *text, const frit_graph *graph) {
    print_graph(text, graph, true);
}

const char *frit_graph_identity(frit_arena *arena, const frit_graph *graph) {
    frit_text text = {.arena = arena};
    print_graph(&text, graph, false);
    return text.bytes;
}
