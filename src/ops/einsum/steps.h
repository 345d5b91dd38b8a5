/* The steps of a contracted network, as `dot` and `mul`. */
#ifndef FRIT_OPS_EINSUM_STEPS_H
#define FRIT_OPS_EINSUM_STEPS_H

#include "graph/graph.h"
#include "ops/einsum/network.h"

/* `operands` have an axis for each of their labels in the network, and `extents` are by label. The
 * result has an axis for each label of the network's output. */
frit_value frit_emit_network(frit_graph *graph, const frit_network *network,
                             const frit_expr *extents, int count, const frit_value *operands);

/* The axes that have the `wanted` labels, in that order. Repeats are matched in turn. */
frit_integers frit_labelled_axes(frit_graph *graph, frit_labels labels, frit_labels wanted);

frit_extents frit_labelled_shape(frit_graph *graph, const frit_expr *extents, frit_labels labels);

#endif
