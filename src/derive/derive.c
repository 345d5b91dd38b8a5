/* Derivatives as users ask for them: checked, and with zeros spelled out. */
#include "derive/engine.h"
#include "ops/checks.h"
#include "ops/constants.h"

frit_derivation *frit_derivation_of(frit_graph *graph) {
    if (graph->derivation) return graph->derivation;
    graph->derivation = FRIT_NEW(graph->arena, frit_derivation, 1);
    graph->derivation->rules.arena = graph->derivation->reaches.arena = graph->arena;
    return graph->derivation;
}

static frit_scope scope_of(frit_graph *graph) {
    return (frit_scope){
        .graph = graph, .scratch = frit_arena_child(graph->arena), .puts = graph->puts};
}

/* Ends the scope. */
static frit_value_list spelled_out(const frit_scope *scope, frit_values owners,
                                   const frit_value *found) {
    frit_value_list results = {0};
    for (int i = 0; i < owners.count; i++)
        FRIT_PUSH(scope->graph->arena, &results,
                  found[i] ? found[i] : frit_zeros_like(owners.items[i]));
    frit_arena_free(scope->scratch);
    return results;
}

/* ---- Checks ---- */

static _Noreturn void refuse(const char *op, frit_value value, const char *role,
                             const char *problem) {
    frit_graph *graph = value->node->graph;
    frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: %s is %s, from %s; %s", op, role,
                    frit_type_text(graph->arena, value->type),
                    frit_node_text(graph->arena, value->node), problem);
}

bool frit_is_literal(frit_value x) {
    while (x->node->op == FRIT_OP_BROADCAST || x->node->op == FRIT_OP_CONVERT)
        x = x->node->operands[0];
    return x->node->op == FRIT_OP_LITERAL;
}

static void check_ends(const char *op, frit_values outputs, frit_values inputs) {
    static const char only[] =
        "only complex numbers and floats of 16 bits or more have derivatives";
    for (int i = 0; i < outputs.count; i++)
        if (!frit_can_vary(outputs.items[i])) refuse(op, outputs.items[i], "an output", only);
    for (int i = 0; i < inputs.count; i++) {
        frit_value x = inputs.items[i];
        if (!frit_can_vary(x)) refuse(op, x, "a variable", only);
        if (frit_is_literal(x))
            refuse(op, x, "a variable",
                   "all equal literals are one value, so use an input, or a `clone` of it");
    }
}

static const frit_value *conformed(const frit_scope *scope, const char *op, const char *role,
                                   const frit_value *given, frit_values owners) {
    frit_value *fitted = FRIT_NEW(scope->scratch, frit_value, owners.count);
    for (int i = 0; i < owners.count; i++)
        fitted[i] = frit_op_conform(scope->graph, op, role, given[i], owners.items[i]->type);
    return fitted;
}

/* ---- Forward mode ---- */

frit_value_list frit_derive_jvp(frit_graph *graph, frit_values outputs, frit_values inputs,
                                const frit_value *tangents) {
    check_ends("jvp", outputs, inputs);
    frit_scope scope = scope_of(graph);
    tangents = conformed(&scope, "jvp", "a tangent", tangents, inputs);
    return spelled_out(&scope, outputs, frit_sweep_forward(&scope, outputs, inputs, tangents));
}

/* ---- Reverse mode ---- */

/* The cotangents that are known for some outputs, so that asking for one input after another builds
 * no more than asking for them all. */
typedef struct frit_pullback {
    int count, put_count;
    const frit_value *outputs, *cotangents;
    frit_table totals; /* whose arena holds all this */
} frit_pullback;

/* Takes the graph's last one away from it, as a sweep may fail, or a host's rule begin another. */
static frit_pullback *take_pullback(frit_graph *graph, frit_values outputs,
                                    const frit_value *cotangents) {
    frit_pullback *last = frit_derivation_of(graph)->reverse;
    graph->derivation->reverse = NULL;
    bool is_same = last && last->count == outputs.count && last->put_count == graph->puts.count;
    for (int i = 0; is_same && i < outputs.count; i++)
        is_same = last->outputs[i] == outputs.items[i] && last->cotangents[i] == cotangents[i];
    if (is_same) return last;
    if (last) frit_arena_free(last->totals.arena);
    frit_arena *arena = frit_arena_child(graph->arena);
    frit_pullback fresh = {outputs.count,
                           graph->puts.count,
                           FRIT_COPY(arena, frit_value, outputs.items, outputs.count),
                           FRIT_COPY(arena, frit_value, cotangents, outputs.count),
                           {.arena = arena}};
    return FRIT_COPY(arena, frit_pullback, &fresh, 1);
}

static frit_value_list pull_back(frit_graph *graph, const char *op, frit_values outputs,
                                 const frit_value *cotangents, frit_values inputs) {
    check_ends(op, outputs, inputs);
    frit_scope scope = scope_of(graph);
    cotangents = conformed(&scope, op, "a cotangent", cotangents, outputs);
    frit_pullback *known = take_pullback(graph, outputs, cotangents);
    const frit_value *found = frit_sweep_back(&scope, outputs, cotangents, inputs, &known->totals);
    graph->derivation->reverse = known;
    return spelled_out(&scope, inputs, found);
}

frit_value_list frit_derive_vjp(frit_graph *graph, frit_values outputs,
                                const frit_value *cotangents, frit_values inputs) {
    return pull_back(graph, "vjp", outputs, cotangents, inputs);
}

frit_value_list frit_derive_grad(frit_graph *graph, frit_value loss, frit_values inputs) {
    if (loss->type.rank) refuse("grad", loss, "the loss", "it must have rank 0, or else use `vjp`");
    if (!frit_dtype_is(loss->type.dtype, FRIT_FLOATS))
        refuse("grad", loss, "the loss", "it must be a real float");
    frit_value one = frit_op_scalar_like(graph, loss, 1);
    return pull_back(graph, "grad", (frit_values){1, &loss}, &one, inputs);
}
