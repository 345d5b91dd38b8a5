/* The bits of a tensor as those of another dtype. */
#ifndef FRIT_OPS_BITCAST_H
#define FRIT_OPS_BITCAST_H

#include "graph/graph.h"

/* Between dtypes of different sizes, the last axis is scaled, and low bits come first. */
frit_value frit_op_bitcast(frit_graph *graph, frit_value x, frit_dtype dtype);

#endif
