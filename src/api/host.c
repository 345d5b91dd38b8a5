/* External ops and the printer. */
#include "frit/host.h"

#include "api/handles.h"
#include "graph/parse.h"
#include "runtime/context.h"

typedef struct registration {
    frit_graph *graph;
    frit_external external;
} registration;

static void add_external(void *data) {
    const registration *asked = data;
    frit_error *error = asked->graph->error;
    frit_require_given(error, asked->external.name, "the name of an external op");
    if (!asked->external.rule || !asked->external.function)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "an external op needs a shape rule and a function");
    frit_external_register(asked->graph, asked->external);
}

frit_status frit_graph_add_external(frit_graph *graph, const char *name, frit_shape_rule *rule,
                                    frit_external_function *function, void *data) {
    frit_external external = {.name = name, .rule = rule, .function = function, .data = data};
    frit_graph_change(graph, add_external, &(registration){graph, external});
    return frit_graph_status(graph);
}

static void add_gradient(void *data) {
    const registration *asked = data;
    frit_error *error = asked->graph->error;
    frit_require_given(error, asked->external.name, "the name of an external op");
    if (!asked->external.gradient)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the gradient rule is NULL");
    frit_external_set_gradient(asked->graph, asked->external.name, asked->external.gradient);
}

frit_status frit_graph_add_gradient_rule(frit_graph *graph, const char *name,
                                         frit_gradient_rule *rule) {
    frit_graph_change(graph, add_gradient,
                      &(registration){graph, {.name = name, .gradient = rule}});
    return frit_graph_status(graph);
}

void frit_context_set_printer(frit_context *context, frit_printer *printer, void *data) {
    if (!context) return;
    context->host.printer = printer;
    context->host.printer_data = data;
}

/* ---- Inside a callback ---- */

typedef struct declaration {
    frit_invocation *call;
    const char *type;
} declaration;

static void add_result(void *data) {
    const declaration *asked = data;
    frit_graph *graph = asked->call->graph;
    frit_require_given(graph->error, asked->type, "the type of a result");
    frit_types_append(graph->arena, graph->pool, &asked->call->declared,
                      frit_parse_type(graph, asked->type));
}

void frit_invocation_add_result(frit_invocation *call, const char *type) {
    if (!call || call->failed) return;
    if (!call->graph) {
        frit_invocation_refuse(call, "only a shape rule can add a result");
        return;
    }
    const char *origin = call->graph->origin;
    call->graph->origin = NULL; /* the failure gets it later, before the op's name */
    call->failed = !frit_try(call->error, add_result, &(declaration){call, type});
    call->graph->origin = origin;
}

void frit_invocation_fail(frit_invocation *call, const char *message) {
    if (call) frit_invocation_refuse(call, message ? message : "it failed");
}

int frit_invocation_operand_count(const frit_invocation *call) {
    return call ? call->operand_count : 0;
}

int frit_invocation_result_count(const frit_invocation *call) {
    return call ? call->result_count : 0;
}

static const frit_tensor *tensor_at(const frit_invocation *call, int index) {
    bool exists = call && frit_is_index(index, call->operand_count + call->result_count);
    return exists ? &call->tensors[index] : NULL;
}

frit_dtype frit_invocation_dtype(const frit_invocation *call, int index) {
    const frit_tensor *tensor = tensor_at(call, index);
    return tensor ? tensor->dtype : FRIT_NO_DTYPE;
}

int frit_invocation_rank(const frit_invocation *call, int index) {
    const frit_tensor *tensor = tensor_at(call, index);
    return tensor ? tensor->rank : -1;
}

const int64_t *frit_invocation_shape(const frit_invocation *call, int index) {
    const frit_tensor *tensor = tensor_at(call, index);
    return tensor ? tensor->shape : NULL;
}

void *frit_invocation_data(const frit_invocation *call, int index) {
    const frit_tensor *tensor = tensor_at(call, index);
    return tensor ? tensor->data : NULL;
}
