/* What each op asks of its operands and attributes, and the types that it gives. Errors say only
 * what is wrong; the caller puts the origin and the op before that. */
#ifndef FRIT_GRAPH_INFER_H
#define FRIT_GRAPH_INFER_H

#include "graph/graph.h"

typedef struct frit_types {
    int count;
    const frit_type *items;
} frit_types;

/* Raises unless the node has the operands, attributes and region that its op takes, so that it is
 * safe to read. */
void frit_node_check_form(const frit_node *node);

/* The types of a well-formed node's results, in the arena of `graph`. What memory safety rests on
 * is decided here, or else becomes a requirement of `graph`. */
frit_types frit_infer_types(frit_graph *graph, const frit_node *node);

/* For the rules of inference. The first raises if the condition is false, and otherwise leaves it
 * to a run; the second raises if a type has too many elements, or an extent too many terms. */
void frit_infer_require(frit_graph *graph, const frit_node *node, frit_expr condition,
                        const char *message);
void frit_infer_check_size(const frit_graph *graph, frit_type type);

#endif
