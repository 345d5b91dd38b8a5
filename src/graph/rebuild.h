/* Building one graph from another: the frame of every pass. */
#ifndef FRIT_GRAPH_REBUILD_H
#define FRIT_GRAPH_REBUILD_H

#include "graph/graph.h"

/* Emits what `node` becomes, given its operands as they are in `into`, and writes one value for
 * each of its results. Returns false to have the node copied as it is. */
typedef bool frit_node_rule(frit_graph *into, const frit_node *node, const frit_value *operands,
                            frit_value *results, void *data);

/* A graph in the same arena and pool, with each live node passed through `rule` (which may be
 * NULL). Inputs, outputs, origins, weights and requirements carry over. */
frit_graph *frit_graph_rebuild(const frit_graph *graph, frit_node_rule *rule, void *data);

/* Emits the live nodes of `graph` into `into` through `rule`, with `inputs` in place of its inputs,
 * and writes its outputs. The nodes take the current origin of `into`. */
void frit_graph_inline(frit_graph *into, const frit_graph *graph, const frit_value *inputs,
                       frit_value *outputs, frit_node_rule *rule, void *data);

/* For a rule: emits a node again with these operands and regions, and writes its results. */
void frit_emit_with_region(frit_graph *into, const frit_node *node, const frit_value *operands,
                           const frit_graph *region, frit_value *results);

/* `value` under another spelling of its shape, which the requirements make equal to its own. */
frit_value frit_graph_respell(frit_graph *graph, frit_value value, frit_extents shape);

typedef struct frit_binding {
    const char *symbol;
    int64_t size;
} frit_binding;

/* A copy that shares only the weights, in `arena` and a new pool, with some symbols made constants.
 * It only reads `graph`, and raises on the arena's error. */
frit_graph *frit_graph_clone(const frit_graph *graph, frit_arena *arena, int binding_count,
                             const frit_binding *bindings);

/* The same into an empty graph, which keeps its own weights. */
void frit_graph_clone_into(frit_graph *into, const frit_graph *graph, int binding_count,
                           const frit_binding *bindings);

/* The same for one node, whose operands become inputs x0, x1... and its results outputs y0... */
void frit_node_clone_into(frit_graph *into, const frit_node *node);

#endif
