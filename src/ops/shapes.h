/* Ops that move elements without changing them. One that would change nothing returns its operand.
 */
#ifndef FRIT_OPS_SHAPES_H
#define FRIT_OPS_SHAPES_H

#include "graph/graph.h"

/* The shape in which two meet by NumPy's rules. What depends on symbols is checked when a tensor
 * is broadcast to it. */
frit_extents frit_shape_meet(frit_graph *graph, const char *op, frit_extents a, frit_extents b);

/* `shape`, with its one -1, if it has one, replaced by what x's elements need. */
frit_extents frit_shape_complete(frit_graph *graph, frit_value x, frit_extents shape);

const char *frit_shape_text(frit_arena *arena, frit_extents shape); /* "[batch,768]" */

frit_value frit_op_reshape(frit_graph *graph, frit_value x, frit_extents shape);
frit_value frit_op_transpose(frit_graph *graph, frit_value x, frit_integers axes);
frit_value frit_op_move_axis(frit_graph *graph, frit_value x, int from, int to);
frit_value frit_op_squeeze(frit_graph *graph, frit_value x, frit_integers axes);

/* Reshapes one axis into two: the group, and the place within it. */
frit_value frit_op_group_axis(frit_graph *graph, frit_value x, int axis, int64_t groups);

/* Reshapes the axes from `first` up to `end` into one. */
frit_value frit_op_merge_axes(frit_graph *graph, frit_value x, int first, int end);

/* `axes` are places in the result. */
frit_value frit_op_unsqueeze(frit_graph *graph, frit_value x, frit_integers axes);

/* The axes whose extent is known to be 1. */
frit_integers frit_unit_axes(frit_graph *graph, frit_value x);

frit_value frit_op_broadcast(frit_graph *graph, frit_value x, frit_extents shape,
                             frit_integers axes);

/* x's axes become the last ones of `shape`. */
frit_value frit_op_broadcast_to(frit_graph *graph, frit_value x, frit_extents shape);

/* Broadcasts x to where its shape and `shape` meet. */
frit_value frit_op_expand(frit_graph *graph, frit_value x, frit_extents shape);

/* `count` elements along one axis. */
frit_value frit_op_slice_axis(frit_graph *graph, frit_value x, int axis, frit_expr start,
                              frit_expr count, int64_t step);

/* Returns the first part; the others follow it. */
frit_value frit_op_split(frit_graph *graph, frit_value x, int64_t axis, frit_extents sizes);

frit_value frit_op_pad(frit_graph *graph, frit_value x, frit_value fill, frit_extents low,
                       frit_extents high);
frit_value frit_op_concat(frit_graph *graph, int count, const frit_value *parts, int64_t axis);
frit_value frit_op_take(frit_graph *graph, frit_value x, frit_value indices, int64_t axis);

#endif
