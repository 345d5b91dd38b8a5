/* The tensor IR: nodes that define values, in static single assignment.
 *
 * Nodes are immutable, checked and typed as they are emitted, and interned, so equal pure nodes are
 * one node. A pass reads one graph and builds another. What is live, and in what order, is decided
 * by a walk from the effects and outputs, never by the order of creation. */
#ifndef FRIT_GRAPH_GRAPH_H
#define FRIT_GRAPH_GRAPH_H

#include "graph/catalogue.h"

enum { FRIT_MAX_NODES = 1 << 24 }; /* in one graph or region, and lines in a text */
enum { FRIT_MAX_NESTING = 32 };    /* of regions, which bounds every recursion into them */

typedef struct frit_type {
    frit_dtype dtype;
    int rank;
    const frit_expr *shape;
} frit_type;

typedef struct frit_node frit_node;
typedef struct frit_externals frit_externals;
typedef struct frit_derivation frit_derivation;

/* What a frit_value points to. */
typedef struct frit_definition {
    const frit_node *node;
    int id; /* below its graph's value_count, for side tables */
    frit_type type;
} frit_definition;

struct frit_node {
    frit_primitive op;
    frit_graph *graph;
    int id; /* below its graph's node_count, and above its operands' nodes' */
    int operand_count, result_count;
    const frit_value *operands;
    const frit_definition *results; /* result i is the value &results[i] */
    frit_attributes attributes;
    const frit_graph *region; /* from a composite's operands to its results; or see control.h */
    const char *origin;       /* for messages: `model.frit:12`, `node "/fc/Gemm"`; or NULL */
    uint64_t hash;            /* of what it computes from the inputs, whatever their names */
    bool awaits_cotangent;    /* it is a `get_grad`, or is computed from one */
};

typedef struct frit_port {
    const char *name;
    frit_value value;
} frit_port;

/* A condition on symbols that building could not decide, to be checked before each run. */
typedef struct frit_requirement {
    frit_expr condition;
    const char *message; /* complete, with the op and its origin */
} frit_requirement;

typedef FRIT_LIST(const frit_node *) frit_node_list;
typedef FRIT_LIST(frit_value) frit_value_list;
typedef FRIT_LIST(frit_port) frit_port_list;

struct frit_graph {
    frit_arena *arena;
    frit_error *error;     /* the arena's */
    bool broken;           /* a public call failed to load or build it, so the error sticks */
    frit_pool *pool;       /* shared with regions, and with the graphs that passes make */
    frit_weights *weights; /* borrowed from whoever owns the arena; may be NULL */
    frit_externals *externals;
    frit_derivation *derivation; /* what src/derive keeps; NULL at first */
    const char *origin; /* given to the nodes emitted from now on; must outlive the graph */
    frit_port_list inputs, outputs;
    frit_node_list effects;                   /* the ordered nodes, in order */
    frit_node_list readings;                  /* those of them that read an extent */
    frit_node_list inner_readings;            /* those that its regions keep to themselves */
    frit_node_list puts;                      /* the effects that are custom rules */
    FRIT_LIST(frit_requirement) requirements; /* its regions' too, but for those that they guard */
    const frit_graph *otherwise;              /* the second region of a branch, in its first */
    int node_count, value_count;
    int nesting;      /* 0 without regions, and otherwise one more than the deepest has */
    bool has_weights; /* a `weight` was emitted in it, or in one of its regions */
    frit_table interned, required;
    frit_table last_writes; /* by what they write */
};

/* An empty graph that lives as long as the arena. */
frit_graph *frit_graph_create(frit_arena *arena, frit_pool *pool);

/* An empty graph to become a region in `owner`, whose arena, pool, weights and origin it has. */
frit_graph *frit_graph_create_region(const frit_graph *owner);

/* Checks, types and adds a node, copying all that it points to. `attributes` may be NULL. An
 * input is added to the graph's inputs. A region is a finished graph in the same arena and pool,
 * and is not copied. Raises "ORIGIN: OP: what is wrong". */
const frit_node *frit_emit_node(frit_graph *graph, frit_primitive op, int operand_count,
                                const frit_value *operands, const frit_attributes *attributes,
                                const frit_graph *region);

/* The same, for an op with one result and no region. */
frit_value frit_emit(frit_graph *graph, frit_primitive op, int operand_count,
                     const frit_value *operands, const frit_attributes *attributes);

/* Whether two regions of one pool compute the same, and require the same. */
bool frit_regions_equal(const frit_graph *a, const frit_graph *b);

/* Any value may be an output, under several names too. */
void frit_graph_add_output(frit_graph *graph, const char *name, frit_value value);

void frit_graph_add_effect(frit_graph *graph, const frit_node *node);
void frit_graph_keep_effects(frit_graph *graph, int count); /* and drops the later ones */

/* Raises "ORIGIN: message", with the graph's current origin. */
FRIT_PRINTF(3)
_Noreturn void frit_graph_fail(const frit_graph *graph, frit_status status, const char *format,
                               ...);

/* What follows "ORIGIN: " in a message; or all of it, if it does not start so. */
const char *frit_after_origin(const char *origin, const char *message);

/* Raises if the condition is false, and keeps it as a requirement if that depends on symbols. */
FRIT_PRINTF(3)
void frit_graph_require(frit_graph *graph, frit_expr condition, const char *format, ...);

/* The same for a requirement whose message is complete, and outlives the graph. */
void frit_graph_keep_requirement(frit_graph *graph, frit_requirement requirement);

/* The inputs, then all that the effects and outputs need, operands first, depth first. */
frit_node_list frit_graph_order(const frit_graph *graph, frit_arena *arena);

/* The same, and then the live nodes of its regions, at any depth. */
frit_node_list frit_graph_all_nodes(const frit_graph *graph, frit_arena *arena);

/* The symbols that live nodes and requirements use, in the order of their tags. */
frit_expr_list frit_graph_symbols(const frit_graph *graph, frit_arena *arena);

/* Whether a value is an input or a weight, and so can be written. */
static inline bool frit_has_memory(frit_value value) {
    return value->node->op == FRIT_OP_INPUT || value->node->op == FRIT_OP_WEIGHT;
}

/* The last `write` so far to an input or a weight, or NULL. */
const frit_node *frit_last_write(frit_value input);

/* The arguments of a "%s%s" that starts a message with an origin, if there is one. */
#define FRIT_ORIGIN(origin) (origin) ? (origin) : "", (origin) ? ": " : ""

/* The weights that the graph writes, in the order of their last writes. */
frit_value_list frit_written_weights(const frit_graph *graph, frit_arena *arena);

/* Whether a node is among its graph's effects. A region's custom rules and readings are its own
 * affair. */
static inline bool frit_node_is_ordered(const frit_node *node) {
    for (const frit_graph *region = node->region; region; region = region->otherwise)
        if (region->effects.count > region->puts.count + region->readings.count) return true;
    return frit_ops[node->op].traits & FRIT_ORDERED;
}

/* Whether a node is a composite that hands on its one operand, as `clone` does. */
static inline bool frit_node_is_identity(const frit_node *node) {
    const frit_graph *region = node->region;
    return node->op == FRIT_OP_COMPOSITE && region->inputs.count == 1 &&
           region->outputs.count == 1 &&
           region->outputs.items[0].value == region->inputs.items[0].value;
}

static inline int frit_result_index(frit_value value) {
    return (int)(value - value->node->results);
}

static inline frit_family frit_node_family(const frit_node *node) {
    return frit_ops[node->op].family;
}

static inline bool frit_is_complex(frit_value value) {
    return frit_dtype_is(value->type.dtype, FRIT_KIND_COMPLEX);
}

/* Whether an operand or a result is complex. */
bool frit_node_has_complex(const frit_node *node);

static inline frit_extents frit_shape_of(frit_value value) {
    return (frit_extents){value->type.rank, value->type.shape};
}

bool frit_type_equal(frit_type a, frit_type b);
bool frit_type_is_static(frit_type type);
bool frit_type_is_empty(frit_type type); /* whatever the symbols' sizes */
void frit_type_print(frit_text *text, frit_type type);
const char *frit_type_text(frit_arena *arena, frit_type type); /* "f32[batch,768]" */

#endif
