/* Emitting a composition as one named node, whose region is its meaning. */
#ifndef FRIT_OPS_COMPOSITE_H
#define FRIT_OPS_COMPOSITE_H

#include "graph/graph.h"

typedef struct frit_composition {
    frit_graph *region;
    int count;
    const frit_value *inputs; /* of the region, one for each operand */
    const frit_attributes *attributes;
} frit_composition;

/* A new region that has only its inputs so far. */
frit_composition frit_composition_begin(const frit_graph *graph, int count,
                                        const frit_value *operands,
                                        const frit_attributes *attributes);

/* Builds the meaning in the region, and yields each result. */
typedef void frit_meaning(const frit_composition *composition);

void frit_op_yield(const frit_composition *composition, frit_value result);

/* Returns the first result; the others follow it. `attributes.given` says which fields are set. */
frit_value frit_op_composite(frit_graph *graph, const char *name, frit_meaning *meaning, int count,
                             const frit_value *operands, frit_attributes attributes);

#endif
