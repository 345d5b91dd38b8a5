/* Rearrangements that take several views: flips, repeats and spaced padding. Axes are resolved. */
#ifndef FRIT_OPS_ARRANGEMENTS_H
#define FRIT_OPS_ARRANGEMENTS_H

#include "graph/graph.h"

frit_value frit_op_flip(frit_graph *graph, frit_value x, int axis);

/* Undoes a transpose by `axes`. */
frit_value frit_op_untranspose(frit_graph *graph, frit_value x, frit_integers axes);

/* `repeats` has an item for each of x's last axes, or for new axes before them. */
frit_value frit_op_tile(frit_graph *graph, frit_value x, frit_extents repeats);

frit_value frit_op_pad_axis(frit_graph *graph, frit_value x, frit_value fill, int axis,
                            frit_expr low, frit_expr high);

/* `axis` counts the windows that fit, and a new last axis walks one. */
frit_value frit_op_unfold_axis(frit_graph *graph, frit_value x, int axis, frit_expr window,
                               int64_t step);

/* The transpose of a `slice` with these attributes: zeros of `shape`, with `part` where it read. */
frit_value frit_op_unslice(frit_graph *graph, frit_value part, frit_extents shape,
                           const frit_attributes *slice);

/* Puts so many fills between neighbours, along each axis. */
frit_value frit_op_pad_interior(frit_graph *graph, frit_value x, frit_value fill,
                                frit_extents interior);

#endif
