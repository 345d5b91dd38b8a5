/* Spans of memory, each with an owner, in an order that finds overlaps in logarithmic time. A
 * training step has thousands of tensors, and each run asks about every one. */
#ifndef FRIT_RUNTIME_CLAIMS_H
#define FRIT_RUNTIME_CLAIMS_H

#include "runtime/memory.h"

typedef struct frit_claim {
    frit_span span;
    int owner;
    /* Among this and those before it: the furthest end, whose it is, and the furthest of others. */
    int leader;
    uintptr_t furthest, runner_up;
} frit_claim;

/* `items` has room for all that are ever added. */
typedef struct frit_claims {
    frit_claim *items;
    int count;
} frit_claims;

static inline void frit_claims_add(frit_claims *claims, frit_span span, int owner) {
    if (span.begin < span.end)
        claims->items[claims->count++] = (frit_claim){.span = span, .owner = owner};
}

/* After the last is added. It allocates nothing. */
void frit_claims_arrange(frit_claims *claims);

/* Whether the span overlaps a claim of any owner but `except`. */
bool frit_claims_meet(const frit_claims *claims, frit_span span, int except);

#endif
