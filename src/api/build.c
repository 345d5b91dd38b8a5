/* Adding to a graph. */
#include <math.h>

#include "api/handles.h"
#include "derive/named.h"
#include "graph/parse.h"
#include "graph/weights.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"

/* The arguments of any one call, and its result. */
typedef struct request {
    frit_graph *graph;
    const char *name, *text;
    frit_dtype dtype;
    int rank;
    const int64_t *shape;
    const void *data;
    double number;
    frit_value value;
} request;

static frit_value build(void (*body)(void *data), request asked) {
    return frit_graph_change(asked.graph, body, &asked) ? asked.value : NULL;
}

static void set_origin(void *data) {
    const request *asked = data;
    asked->graph->origin = asked->text ? frit_format(asked->graph->arena, "%s", asked->text) : NULL;
}

void frit_graph_set_origin(frit_graph *graph, const char *origin) {
    build(set_origin, (request){.graph = graph, .text = origin});
}

static void add_output(void *data) {
    const request *asked = data;
    frit_require_given(asked->graph->error, asked->name, "the name of an output");
    frit_require_own(asked->graph, "output", asked->value);
    frit_graph_add_output(asked->graph, asked->name, asked->value);
}

void frit_output(frit_graph *graph, const char *name, frit_value value) {
    build(add_output, (request){.graph = graph, .name = name, .value = value});
}

/* ---- Sources ---- */

static frit_type type_of_tensor(frit_graph *graph, const frit_tensor *tensor) {
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, tensor->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        shape[axis] = frit_expr_index(graph->pool, tensor->shape[axis]);
    return (frit_type){tensor->dtype, tensor->rank, shape};
}

static frit_value emit_source(frit_graph *graph, frit_primitive op, frit_type type,
                              frit_attributes attributes) {
    attributes.dtype = type.dtype;
    attributes.shape = (frit_extents){type.rank, type.shape};
    return frit_emit(graph, op, 0, NULL, &attributes);
}

static void add_input(void *data) {
    request *asked = data;
    frit_graph *graph = asked->graph;
    frit_require_given(graph->error, asked->name, "the name of an input");
    frit_require_given(graph->error, asked->text, "the type of an input");
    asked->value = emit_source(graph, FRIT_OP_INPUT, frit_parse_type(graph, asked->text),
                               (frit_attributes){.name = asked->name});
}

frit_value frit_input(frit_graph *graph, const char *name, const char *type) {
    return build(add_input, (request){.graph = graph, .name = name, .text = type});
}

static void add_weight(void *data) {
    request *asked = data;
    frit_graph *graph = asked->graph;
    frit_require_given(graph->error, asked->name, "the name of a weight");
    const frit_weight_entry *entry = frit_weights_find(graph->weights, asked->name);
    if (!asked->text && !entry)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "weight \"%s\" has no type and no data",
                        asked->name);
    frit_type type =
        asked->text ? frit_parse_type(graph, asked->text) : type_of_tensor(graph, &entry->tensor);
    asked->value = emit_source(graph, FRIT_OP_WEIGHT, type, (frit_attributes){.name = asked->name});
}

frit_value frit_weight(frit_graph *graph, const char *name, const char *type) {
    return build(add_weight, (request){.graph = graph, .name = name, .text = type});
}

static void add_weight_like(void *data) {
    request *asked = data;
    frit_graph *graph = asked->graph;
    frit_require_given(graph->error, asked->name, "the name of a weight");
    frit_require_own(graph, "weight", asked->value);
    frit_type type = asked->value->type;
    asked->value = emit_source(graph, FRIT_OP_WEIGHT, type, (frit_attributes){.name = asked->name});
    if (!frit_weights_find(graph->weights, asked->name))
        frit_weights_insert_copy(graph->weights, graph->error, asked->name,
                                 frit_type_at_sizes(type, NULL));
}

frit_value frit_weight_like(frit_graph *graph, const char *name, frit_value like) {
    return build(add_weight_like, (request){.graph = graph, .name = name, .value = like});
}

static void add_literal(void *data) {
    request *asked = data;
    frit_graph *graph = asked->graph;
    frit_tensor tensor =
        frit_tensor_accept(graph->error, asked->dtype, asked->rank, asked->shape, asked->data);
    asked->value = emit_source(graph, FRIT_OP_LITERAL, type_of_tensor(graph, &tensor),
                               (frit_attributes){.values = tensor.data ? tensor.data : ""});
}

frit_value frit_literal(frit_graph *graph, frit_dtype dtype, int rank, const int64_t *shape,
                        const void *data) {
    return build(
        add_literal,
        (request){.graph = graph, .dtype = dtype, .rank = rank, .shape = shape, .data = data});
}

static frit_number exact_number(const frit_graph *graph, frit_dtype dtype, double real) {
    if (frit_dtype_is_real(frit_dtype_part(dtype))) return (frit_number){.real = real};
    bool is_signed = frit_number_lowest(dtype).integer < 0;
    double end = ldexp(1, dtype == FRIT_BOOL ? 1 : frit_dtypes[dtype].bits - is_signed);
    if (real != floor(real) || real >= end || real < (is_signed ? -end : 0))
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s cannot hold %.17g", frit_dtypes[dtype].name,
                        real);
    return (frit_number){.integer = is_signed ? (int64_t)real : (int64_t)(uint64_t)real};
}

static void add_scalar(void *data) {
    request *asked = data;
    frit_graph *graph = asked->graph;
    void *element = FRIT_NEW(graph->arena, frit_element_room, 1);
    frit_tensor_accept(graph->error, asked->dtype, 0, NULL, element);
    frit_number_store(asked->dtype, element, 0, exact_number(graph, asked->dtype, asked->number));
    asked->data = element;
    add_literal(asked);
}

frit_value frit_scalar(frit_graph *graph, frit_dtype dtype, double number) {
    return build(add_scalar, (request){.graph = graph, .dtype = dtype, .number = number});
}

/* ---- Ops by name ---- */

typedef struct application {
    frit_graph *graph;
    const char *op, *attributes;
    int operand_count, result_count;
    const frit_value *operands;
    frit_value_list results;
} application;

static void apply_freely(void *data) {
    application *asked = data;
    frit_graph *graph = asked->graph;
    frit_require_given(graph->error, asked->op, "the name of an op");
    frit_require_operands(graph, asked->op, asked->operand_count, asked->operands);

    frit_attributes attributes = {0};
    if (asked->attributes) attributes = frit_parse_attributes(graph, asked->attributes);
    asked->results =
        frit_build_op(graph, asked->op, asked->operand_count, asked->operands, &attributes);
}

static void apply(void *data) {
    const application *asked = data;
    apply_freely(data);
    frit_require_room(asked->graph, asked->op, asked->results.count, asked->result_count);
}

frit_status frit_apply_many(frit_graph *graph, const char *op, int operand_count,
                            const frit_value *operands, const char *attributes, int result_count,
                            frit_value *results) {
    if (!results) result_count = 0;
    application asked = {graph, op, attributes, operand_count, result_count, operands, {0}};
    bool built = frit_graph_change(graph, apply, &asked);
    for (int i = 0; i < result_count; i++) results[i] = built ? asked.results.items[i] : NULL;
    return frit_graph_status(graph);
}

int frit_apply_listed(frit_graph *graph, const char *op, int operand_count,
                      const frit_value *operands, const char *attributes,
                      const frit_value **results) {
    application asked = {graph, op, attributes, operand_count, 0, operands, {0}};
    bool built = frit_graph_change(graph, apply_freely, &asked);
    if (results) *results = built ? asked.results.items : NULL;
    return built ? asked.results.count : -1;
}

frit_value frit_apply(frit_graph *graph, const char *op, int operand_count,
                      const frit_value *operands, const char *attributes) {
    frit_value result;
    frit_apply_many(graph, op, operand_count, operands, attributes, 1, &result);
    return result;
}

#define UNARY(op)                                                                                  \
    frit_value frit_##op(frit_graph *graph, frit_value x) {                                        \
        return frit_apply(graph, #op, 1, &x, NULL);                                                \
    }

#define BINARY(op)                                                                                 \
    frit_value frit_##op(frit_graph *graph, frit_value x, frit_value y) {                          \
        return frit_apply(graph, #op, 2, (frit_value[]){x, y}, NULL);                              \
    }

UNARY(neg)
UNARY(abs)
UNARY(sqrt)
UNARY(exp)
UNARY(log)
UNARY(tanh)
UNARY(relu)
UNARY(gelu)
UNARY(sum)
UNARY(mean)
UNARY(softmax)
BINARY(add)
BINARY(sub)
BINARY(mul)
BINARY(div)
BINARY(maximum)
BINARY(minimum)
BINARY(matmul)

frit_value frit_where(frit_graph *graph, frit_value condition, frit_value x, frit_value y) {
    return frit_apply(graph, "where", 3, (frit_value[]){condition, x, y}, NULL);
}

static void quote_equation(void *data) {
    request *asked = data;
    frit_require_given(asked->graph->error, asked->text, "the equation of an einsum");
    frit_text attributes = {.arena = asked->graph->arena};
    frit_text_print(&attributes, "equation=");
    frit_text_quote(&attributes, asked->text);
    asked->text = frit_text_string(&attributes);
}

frit_value frit_einsum(frit_graph *graph, const char *equation, int operand_count,
                       const frit_value *operands) {
    request asked = {.graph = graph, .text = equation};
    if (!frit_graph_change(graph, quote_equation, &asked)) return NULL;
    return frit_apply(graph, "einsum", operand_count, operands, asked.text);
}
