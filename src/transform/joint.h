/* Cutting a joint program in two at its `exogenous_like`. */
#ifndef FRIT_TRANSFORM_JOINT_H
#define FRIT_TRANSFORM_JOINT_H

#include "graph/graph.h"

/* What the cut decides, for a graph without regions. */
typedef struct frit_joint {
    frit_graph *graph;
    frit_node_list order;
    const frit_node *exogenous;
    int forward_effects;      /* how many; the rest are the backward half's */
    bool *is_backward_output; /* by output */
    const char **kept_as;     /* by value: the name that the forward half takes or gives it by */
    bool *is_saved;           /* by value: the backward half is given it, if it needs it */
} frit_joint;

/* How many of a node's operands, from the first, it needs the elements of. */
static inline int frit_operands_read(const frit_node *node) {
    if (node->op == FRIT_OP_EXOGENOUS_LIKE) return 0;
    return node->op == FRIT_OP_WRITE ? 1 : node->operand_count;
}

/* Chooses what to save. Raises if the graph cannot be cut. */
frit_joint frit_joint_cut(frit_graph *graph);

typedef struct frit_half_graphs {
    frit_graph *forward, *backward;
} frit_half_graphs;

/* Two graphs of primitives, in the arena and pool of the whole. */
frit_half_graphs frit_joint_halves(const frit_graph *whole);

#endif
