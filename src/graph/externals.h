/* External ops: the callbacks that a graph knows by name, and the calls that are made to them. */
#ifndef FRIT_GRAPH_EXTERNALS_H
#define FRIT_GRAPH_EXTERNALS_H

#include "graph/infer.h"

enum { FRIT_MAX_HOST_TENSORS = 64 }; /* the operands and results of one call */

typedef struct frit_external {
    const char *name;
    frit_shape_rule *rule;
    frit_external_function *function; /* NULL until it is registered */
    frit_gradient_rule *gradient;     /* or NULL */
    void *data;
    frit_node_list unchecked; /* built with stated types before that */
} frit_external;

/* A graph shares these with its regions, and with the graphs that passes make. */
struct frit_externals {
    FRIT_LIST(frit_external *) entries;
    frit_table by_name;
};

/* One call to the host. Nothing unwinds through a callback, so a failure waits in `error`. */
struct frit_invocation {
    frit_error *error;
    bool failed;
    int operand_count, result_count;
    const frit_tensor *tensors;
    frit_graph *graph;       /* only for a shape rule */
    frit_expr_list declared; /* its results so far, as a `types` attribute */
};

void frit_invocation_refuse(frit_invocation *call, const char *message);

/* Registering holds the nodes that were noted before to the shape rule. */
void frit_external_register(frit_graph *graph, frit_external external);
void frit_external_set_gradient(frit_graph *graph, const char *name, frit_gradient_rule *gradient);
void frit_external_note_use(const frit_node *node);

void frit_externals_copy(frit_graph *into, const frit_graph *graph);

/* NULL unless an op of this name is registered. */
const frit_external *frit_external_find(const frit_graph *graph, const char *name);

/* The same for a node's op, but it raises. */
const frit_external *frit_external_of(frit_error *error, const frit_node *node);

/* Emits the op `name`. With `types` among the attributes, it need not be registered yet. */
const frit_node *frit_emit_external(frit_graph *graph, int operand_count,
                                    const frit_value *operands, frit_attributes attributes);

/* A `types` attribute is one list of extents: for each type, its dtype, its rank and its shape. */
void frit_types_append(frit_arena *arena, frit_pool *pool, frit_expr_list *list, frit_type type);
frit_types frit_types_unpack(frit_arena *arena, frit_extents list);

/* The types of a node's operands and then its results, as the host is to see them. */
frit_extents frit_types_seen(frit_arena *arena, const frit_node *node);

#endif
