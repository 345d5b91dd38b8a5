/* Derivatives. */
#include "api/handles.h"
#include "derive/derive.h"

typedef enum mode { GRAD, VJP, JVP } mode;

typedef struct request {
    frit_graph *graph;
    mode mode;
    frit_values outputs, inputs;
    const frit_value *seeds; /* the cotangents of the outputs, or the tangents of the inputs */
    frit_value *results;
} request;

static int result_count(const request *asked) {
    return asked->mode == JVP ? asked->outputs.count : asked->inputs.count;
}

static void differentiate(void *data) {
    static const char *const names[] = {[GRAD] = "grad", [VJP] = "vjp", [JVP] = "jvp"};
    const request *asked = data;
    frit_graph *graph = asked->graph;
    const char *op = names[asked->mode];
    frit_values outputs = asked->outputs, inputs = asked->inputs;
    frit_require_operands(graph, op, outputs.count, outputs.items);
    frit_require_operands(graph, op, inputs.count, inputs.items);
    if (asked->mode != GRAD)
        frit_require_operands(graph, op, asked->mode == VJP ? outputs.count : inputs.count,
                              asked->seeds);
    if (result_count(asked) && !asked->results)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: there is no room for the results", op);

    frit_value_list found = {0};
    switch (asked->mode) {
    case GRAD: found = frit_derive_grad(graph, outputs.items[0], inputs); break;
    case VJP: found = frit_derive_vjp(graph, outputs, asked->seeds, inputs); break;
    case JVP: found = frit_derive_jvp(graph, outputs, inputs, asked->seeds); break;
    }
    for (int i = 0; i < found.count; i++) asked->results[i] = found.items[i];
}

static frit_status answer(request asked) {
    if (!frit_graph_change(asked.graph, differentiate, &asked) && asked.results)
        for (int i = 0; i < result_count(&asked); i++) asked.results[i] = NULL;
    return frit_graph_status(asked.graph);
}

frit_status frit_grad_many(frit_graph *graph, frit_value loss, int count, const frit_value *inputs,
                           frit_value *gradients) {
    return answer((request){graph, GRAD, {1, &loss}, {count, inputs}, NULL, gradients});
}

frit_value frit_grad(frit_graph *graph, frit_value loss, frit_value x) {
    frit_value gradient = NULL;
    frit_grad_many(graph, loss, 1, &x, &gradient);
    return gradient;
}

frit_status frit_vjp(frit_graph *graph, int output_count, const frit_value *outputs,
                     const frit_value *cotangents, int input_count, const frit_value *inputs,
                     frit_value *results) {
    return answer(
        (request){graph, VJP, {output_count, outputs}, {input_count, inputs}, cotangents, results});
}

frit_status frit_jvp(frit_graph *graph, int output_count, const frit_value *outputs,
                     int input_count, const frit_value *inputs, const frit_value *tangents,
                     frit_value *results) {
    return answer(
        (request){graph, JVP, {output_count, outputs}, {input_count, inputs}, tangents, results});
}
