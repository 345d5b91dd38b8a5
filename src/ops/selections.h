/* Selections whose number of elements depends on data. That number becomes a new symbol. */
#ifndef FRIT_OPS_SELECTIONS_H
#define FRIT_OPS_SELECTIONS_H

#include "graph/graph.h"

/* The i64 positions, in row-major order and counted flat, of the elements that are not zero. `name`
 * is the symbol's, or NULL. */
frit_value frit_op_nonzero_positions(frit_graph *graph, frit_value x, const char *name);

/* The coordinates in a shape of a list of flat positions, along a new last axis. */
frit_value frit_op_coordinates(frit_graph *graph, frit_value positions, frit_extents shape);

#endif
