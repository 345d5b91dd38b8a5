/* Tensors made from a shape and a number or two. */
#ifndef FRIT_OPS_CREATION_H
#define FRIT_OPS_CREATION_H

#include "graph/graph.h"

frit_value frit_op_zeros(frit_graph *graph, frit_dtype dtype, frit_extents shape);

/* 0, 1, ... below `extent`, as i64, along axis `axis` of `rank`; the other extents are 1. */
frit_value frit_op_count_along(frit_graph *graph, frit_expr extent, int axis, int rank);

/* The same with rank 1, and as i32 if that holds `extent`, to keep the vectors of a loop wide. */
frit_value frit_op_count_narrowly(frit_graph *graph, frit_expr extent);

#endif
