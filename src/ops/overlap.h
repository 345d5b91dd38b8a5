/* Adding windows back into the axis that they slide along: the transpose of `unfold`. */
#ifndef FRIT_OPS_OVERLAP_H
#define FRIT_OPS_OVERLAP_H

#include "graph/graph.h"

typedef struct frit_overlap {
    int axis, tap_axis; /* the first counts the windows, and the second, a later one, walks one */
    int64_t step, dilation;
    frit_expr start, extent; /* the part of the sum that is wanted, which may reach beyond it */
} frit_overlap;

/* Tap k of window i is added at i * step + k * dilation - start. `tap_axis` goes. */
frit_value frit_op_overlap_add(frit_graph *graph, frit_value windows, frit_overlap how);

#endif
