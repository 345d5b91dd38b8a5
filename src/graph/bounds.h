/* What can be known of the elements of integer values, without their data. */
#ifndef FRIT_GRAPH_BOUNDS_H
#define FRIT_GRAPH_BOUNDS_H

#include "graph/graph.h"
#include "scalar/interval.h"

/* Whether the indices of a `take` or a `scatter` are in range at all sizes, in any run in which no
 * node on the way to them has faulted. `known` starts empty, and keeps findings for later calls. */
bool frit_indices_are_valid(frit_table *known, const frit_node *node);

/* An interval that holds each element of a value of signed integers. */
frit_interval frit_value_interval(frit_table *known, frit_value value);

#endif
