/* Convolution and pooling, each a composite over x[batch, channel, spatial axes...].
 *
 * `steps`, `dilations`, `low` and `high` have an item for each spatial axis, or are empty for their
 * defaults: 1, 1 and no padding. */
#ifndef FRIT_OPS_WINDOWS_H
#define FRIT_OPS_WINDOWS_H

#include "graph/graph.h"

/* Those four attributes alone, checked against x and with their defaults. */
frit_attributes frit_op_sliding(frit_graph *graph, const char *op, frit_value x,
                                const frit_attributes *given);

/* The operands are x, w[out channel, channel / groups, window...] and perhaps a bias for each out
 * channel. Also reads `groups`. */
frit_value frit_op_conv(frit_graph *graph, int count, const frit_value *operands,
                        frit_attributes attributes);

/* Filters of `shape`: for each tap, the sum over y's pixels of y times what the tap reads of x.
 * With a cotangent for y, that is their gradient. */
frit_value frit_op_conv_filters(frit_graph *graph, frit_value x, frit_value y, frit_extents shape,
                                const frit_attributes *a);

/* Also read `window`, and `round_up`, which adds a last window that hangs over the end, provided
 * that it starts before the high padding. The average reads `count_padding` too. */
frit_value frit_op_max_pool(frit_graph *graph, frit_value x, frit_attributes attributes);
frit_value frit_op_average_pool(frit_graph *graph, frit_value x, frit_attributes attributes);

/* [batch, channel, windows..., taps...]: what the pool with these attributes reduces. */
frit_value frit_op_pool_windows(frit_graph *graph, frit_value x, frit_value fill,
                                const frit_attributes *a);

#endif
