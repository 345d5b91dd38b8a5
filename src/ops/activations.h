/* The activation functions of neural networks. */
#ifndef FRIT_OPS_ACTIVATIONS_H
#define FRIT_OPS_ACTIVATIONS_H

#include "graph/graph.h"

frit_value frit_op_relu(frit_graph *graph, frit_value x);
frit_value frit_op_gelu(frit_graph *graph, frit_value x);
frit_value frit_op_gelu_tanh(frit_graph *graph, frit_value x);

/* Each gelu is x/2 * (curve + 1). The curves are erf(x / sqrt(2)), and the tanh of a polynomial
 * with these coefficients. */
#define FRIT_GELU_LINEAR (M_2_SQRTPI * M_SQRT1_2)
#define FRIT_GELU_CUBIC (0.044715 * FRIT_GELU_LINEAR)
frit_value frit_op_gelu_curve(frit_graph *graph, frit_value x);
frit_value frit_op_gelu_tanh_curve(frit_graph *graph, frit_value x);

#endif
