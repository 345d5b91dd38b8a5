/* Refusing what a composition cannot take, in its own name rather than in that of a primitive that
 * it is built of. `role` names an operand: "the indices". */
#ifndef FRIT_OPS_CHECKS_H
#define FRIT_OPS_CHECKS_H

#include "graph/graph.h"

/* Raises "OP: ROLE must WHAT, unlike TYPE", or requires it of the symbols. */
void frit_op_require(frit_graph *graph, const char *op, const char *role, frit_value x,
                     frit_expr condition, const char *what);

/* The same, for what no symbol decides. */
void frit_op_insist(frit_graph *graph, const char *op, const char *role, frit_value x, bool holds,
                    const char *what);

void frit_op_require_dtype(frit_graph *graph, const char *op, const char *role, frit_value x,
                           frit_dtype dtype);
void frit_op_require_shape(frit_graph *graph, const char *op, const char *role, frit_value x,
                           frit_extents shape);

/* x under the very type `type`, whose dtype and extents it must have. */
frit_value frit_op_conform(frit_graph *graph, const char *op, const char *role, frit_value x,
                           frit_type type);

/* x broadcast to `shape`, which it must fit. */
frit_value frit_op_fit(frit_graph *graph, const char *op, const char *role, frit_value x,
                       frit_extents shape);

/* These take the name of an attribute. */
void frit_op_require_length(frit_graph *graph, const char *op, const char *attribute, int length,
                            int wanted);
void frit_op_require_sizes(frit_graph *graph, const char *op, const char *attribute,
                           frit_extents sizes); /* none is negative */

/* Which of `choices`, a list that ends in NULL, the text is; 0 if it is NULL. */
int frit_op_choice(frit_graph *graph, const char *op, const char *attribute, const char *text,
                   const char *const *choices);

/* Makes the run fail with "OP: MESSAGE" unless every element is true. */
void frit_op_check(frit_graph *graph, const char *op, frit_value condition, const char *message);

#endif
