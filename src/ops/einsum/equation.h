/* Reading an einsum's equation, and holding it against the operands. */
#ifndef FRIT_OPS_EINSUM_EQUATION_H
#define FRIT_OPS_EINSUM_EQUATION_H

#include "graph/graph.h"
#include "ops/einsum/labels.h"

/* Each axis of an ellipsis has become a label like any other. */
typedef struct frit_equation {
    frit_labels *terms; /* for each operand, with a label for each axis */
    frit_labels output;
    int label_count;
    frit_expr *extents; /* by label; an axis with that label has this extent, or 1 */
} frit_equation;

frit_equation frit_equation_read(frit_graph *graph, const char *text, int count,
                                 const frit_value *operands);

#endif
