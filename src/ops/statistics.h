/* Reductions that take two passes: the position of an extreme, and the spread about the mean. */
#ifndef FRIT_OPS_STATISTICS_H
#define FRIT_OPS_STATISTICS_H

#include "graph/graph.h"

/* The first or `last` position along `axis` that holds what `reduction`, REDUCE_MAX or REDUCE_MIN,
 * gives. So a NaN is the extreme. The axis must not be empty, and is removed. */
frit_value frit_op_position_of_extreme(frit_graph *graph, const char *op, frit_primitive reduction,
                                       frit_value x, int64_t axis, bool last);

/* The square root of a sum of squares. At 0 it has no slope, where `sqrt` would give NaN. */
frit_value frit_op_root_of_squares(frit_value sum);

#endif
