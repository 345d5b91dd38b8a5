/* Softmax and the normalizations, each a composite. */
#ifndef FRIT_OPS_NORMS_H
#define FRIT_OPS_NORMS_H

#include "graph/graph.h"

frit_value frit_op_softmax(frit_graph *graph, frit_value x, frit_integers axes);
frit_value frit_op_log_softmax(frit_graph *graph, frit_value x, frit_integers axes);
frit_value frit_op_logsumexp(frit_graph *graph, frit_value x, frit_integers axes, bool keep_axes);

/* The operands are x, then perhaps a scale, then perhaps a bias; those two broadcast to x. */
frit_value frit_op_layer_norm(frit_graph *graph, int count, const frit_value *operands,
                              frit_integers axes, double epsilon);
frit_value frit_op_rms_norm(frit_graph *graph, int count, const frit_value *operands,
                            frit_integers axes, double epsilon);

/* The operands are x, then the scale, bias, mean and variance of each place along `axis`. */
frit_value frit_op_batch_norm(frit_graph *graph, const frit_value operands[5], int64_t axis,
                              double epsilon);

/* 1 / sqrt(mean(x * x) + epsilon), without the axes. */
frit_value frit_op_inverse_rms(frit_graph *graph, frit_value x, frit_integers axes, double epsilon);

#endif
