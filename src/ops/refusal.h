/* Refusals in the words of the op that the user built, whichever op inside it refused. */
#ifndef FRIT_OPS_REFUSAL_H
#define FRIT_OPS_REFUSAL_H

#include "graph/graph.h"

typedef struct frit_use {
    const char *op;
    int operand_count;
    const frit_value *operands;
} frit_use;

/* Runs build(data). What it raises, and what it requires of symbols, then names the use's op and
 * the types that it was given. */
void frit_answer_for(frit_graph *graph, frit_use use, void (*build)(void *data), void *data);

#endif
