/* Random graphs, one for each seed. Compiling is what takes time, so a batch puts several side by
 * side in one graph. */
#ifndef DIFFERENTIAL_BATCH_H
#define DIFFERENTIAL_BATCH_H

#include "data.h"
#include "graph/graph.h"

enum {
    ROUNDS = 3, /* runs of each program, each with its own sizes and data */
    UNCUT = -1,
};

enum { LAST_DRAWN_DTYPE = FRIT_C128 }; /* the later ones have tests of their own */

typedef struct leaf {
    frit_value value;
    recipe how;
} leaf;

typedef FRIT_LIST(int64_t) integer_list;

typedef struct batch {
    frit_graph *graph;
    integer_list sizes[ROUNDS]; /* of the symbols, by tag */
    FRIT_LIST(leaf) inputs;     /* in the graph's order */
    FRIT_LIST(leaf) replaceable;
} batch;

/* Adds the graph of a seed. With a `cut`, it stops at the value of that number, which is then the
 * only output; and returns false if there are not that many. */
bool batch_add(batch *into, int seed, int cut);

#endif
