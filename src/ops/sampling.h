/* Sampling images between their pixels. */
#ifndef FRIT_OPS_SAMPLING_H
#define FRIT_OPS_SAMPLING_H

#include "graph/graph.h"

/* x[batch, channel, 1 to 3 axes...] at grid[batch, points..., coordinates], whose first coordinate
 * is along x's last axis. Reads `mode`, `bounds` and `align_corners`; a text may be NULL. */
frit_value frit_op_grid_sample(frit_graph *graph, frit_value x, frit_value grid,
                               frit_attributes attributes);

/* x[batch, channel, axes...] read linearly between its pixels, with 0 outside them, as [batch,
 * points..., channel]. Each axis has a tensor of coordinates[batch, points...], in pixels. */
frit_value frit_op_interpolate(frit_graph *graph, frit_value x, const frit_value *coordinates);

#endif
