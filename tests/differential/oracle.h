/* The evaluator's answer, with a bound on each element that every right answer keeps to. */
#ifndef DIFFERENTIAL_ORACLE_H
#define DIFFERENTIAL_ORACLE_H

#include "bound.h"
#include "graph/graph.h"
#include "target/settings.h"

typedef struct answer {
    frit_tensor tensor;
    bound *bounds;
    bool is_of_parts; /* it bounds real formulas for complex ops, which the evaluator need not meet
                       */
} answer;

/* One for each output and then for each input, in the arena; that of an input if it is written. */
answer *oracle_answers(frit_arena *arena, const frit_graph *graph, const int64_t *sizes,
                       const frit_tensor *inputs, const frit_settings *settings);

/* The first element of `actual` that the answer does not allow, or -1. */
int64_t answer_first_miss(const answer *expected, const frit_tensor *actual);

/* How much the answers really demand. Each output counts as one, whatever its size. */
typedef struct tally {
    double outputs; /* that are not empty */
    double exact;   /* and not NaN */
    double nan;
    double unknown; /* or with a bound too wide to tell much */
} tally;

void tally_add(tally *into, const answer *expected);

#endif
