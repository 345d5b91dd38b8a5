/* Lists of axes and of extents. To resolve an axis is to check it as a user gave it, counting a
 * negative one from the end; `op` is the name used in messages. */
#ifndef FRIT_OPS_AXES_H
#define FRIT_OPS_AXES_H

#include "graph/graph.h"

int frit_axis_resolve(const frit_graph *graph, const char *op, int64_t axis, int rank);

/* Distinct axes, in the order given. */
frit_integers frit_axes_resolve(frit_graph *graph, const char *op, frit_integers axes, int rank);

/* Distinct axes, in increasing order. */
frit_integers frit_axes_sorted(frit_graph *graph, const char *op, frit_integers axes, int rank);

frit_integers frit_axes_range(frit_graph *graph, int first, int end);
frit_integers frit_axes_reversed(frit_graph *graph, int rank);

/* The axes below `rank` that are not among `axes`, which are resolved. */
frit_integers frit_axes_except(frit_graph *graph, frit_integers axes, int rank);

bool frit_integers_equal(frit_integers a, frit_integers b);
int frit_integers_find(frit_integers list, int64_t wanted); /* its first place, or -1 */
bool frit_extents_are_zero(frit_extents extents);

frit_integers frit_integers_filled(frit_graph *graph, int count, int64_t value);
frit_extents frit_extents_filled(frit_graph *graph, int count, int64_t value);
frit_extents frit_extents_from(frit_graph *graph, frit_integers values);

frit_integers frit_integers_join(frit_graph *graph, frit_integers a, frit_integers b);
frit_extents frit_extents_join(frit_graph *graph, frit_extents a, frit_extents b);

/* The extents of some of x's axes, and x's shape with one extent replaced. */
frit_extents frit_extents_at(frit_graph *graph, frit_value x, frit_integers axes);
frit_extents frit_extents_with(frit_graph *graph, frit_value x, int axis, frit_expr extent);
/* The product of the extents of some of x's axes. */
frit_expr frit_size_along(frit_graph *graph, frit_value x, frit_integers axes);

#endif
