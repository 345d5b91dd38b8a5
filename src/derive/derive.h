/* Derivatives, built at once as ordinary nodes of the same graph. See docs/derivatives.md.
 *
 * The inputs are any values that the outputs were computed from.
 * Each result is a value, of zeros where there is no dependence. */
#ifndef FRIT_DERIVE_DERIVE_H
#define FRIT_DERIVE_DERIVE_H

#include "graph/graph.h"

typedef struct frit_values {
    int count;
    const frit_value *items;
} frit_values;

/* Forward mode: a tangent for each output, given one for each input. */
frit_value_list frit_derive_jvp(frit_graph *graph, frit_values outputs, frit_values inputs,
                                const frit_value *tangents);

/* Reverse mode: a cotangent for each input, given one for each output. An input's is the same node
 * whichever other inputs are asked for, in this call or in another. */
frit_value_list frit_derive_vjp(frit_graph *graph, frit_values outputs,
                                const frit_value *cotangents, frit_values inputs);

/* The same for a real loss of rank 0, whose cotangent is 1. */
frit_value_list frit_derive_grad(frit_graph *graph, frit_value loss, frit_values inputs);

/* Whether x is a literal, perhaps converted or broadcast. Such a value cannot be an input here. */
bool frit_is_literal(frit_value x);

frit_value frit_op_stop_gradient(frit_graph *graph, frit_value x);

/* The graph without its custom rules, which no run needs. */
frit_graph *frit_drop_custom_rules(const frit_graph *graph);

/* The same, or itself if it has none. Raises if it still needs a `get_grad` or an
 * `exogenous_like`. */
frit_graph *frit_settle_derivatives(frit_graph *graph);

#endif
