/* Diagonals of the matrices whose rows and columns are two `axes`, which are resolved. */
#ifndef FRIT_OPS_DIAGONALS_H
#define FRIT_OPS_DIAGONALS_H

#include "graph/graph.h"

/* The elements whose column less row is `offset`, as a last axis. */
frit_value frit_op_diagonal(frit_graph *graph, frit_value x, frit_integers axes, frit_expr offset);

/* Zeros, with x's last axis as that diagonal. `axes` are those of the result. */
frit_value frit_op_embed_diagonal(frit_graph *graph, frit_value x, frit_integers axes,
                                  frit_expr offset);

#endif
