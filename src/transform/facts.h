/* What passes find out about a graph before they rebuild it. */
#ifndef FRIT_TRANSFORM_FACTS_H
#define FRIT_TRANSFORM_FACTS_H

#include "graph/graph.h"

/* Whether `test` holds for some live node, in the graph or in a region at any depth. */
bool frit_has_node(const frit_graph *graph, bool (*test)(const frit_node *node));

typedef struct frit_usage {
    int count;                 /* as an operand of a live node, or as an output */
    const frit_node *consumer; /* the last of those nodes, or NULL */
} frit_usage;

frit_usage *frit_find_uses(const frit_graph *graph, frit_arena *arena); /* by value */

/* Whether a node may be computed where it was not, and more or less often. `intervals` starts
 * empty, and keeps findings for later calls on the same graph. */
bool frit_can_move(frit_table *intervals, const frit_node *node);

/* By node: whether it follows from frozen weights and literals alone, and can move. */
bool *frit_find_frozen(const frit_graph *graph, frit_arena *arena);

#endif
