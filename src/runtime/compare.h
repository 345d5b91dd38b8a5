/* Holding compiled code against the evaluator. */
#ifndef FRIT_RUNTIME_COMPARE_H
#define FRIT_RUNTIME_COMPARE_H

#include "runtime/context.h"

/* Of one output or written input. */
typedef struct frit_verdict {
    const char *name, *text;
    bool holds_floats;
    int64_t wrong;         /* elements that are past the limit */
    double largest, limit; /* of the differences among finite floats */
} frit_verdict;

typedef struct frit_comparison {
    FRIT_LIST(frit_verdict) verdicts;
    char mismatch[FRIT_MESSAGE_SIZE]; /* the message, if they differ */
} frit_comparison;

/* Does what frit_context_check() promises, and adds the verdicts to `found`, in `arena`. */
void frit_context_compare(frit_arena *arena, frit_context *context, double tolerance,
                          frit_comparison *found);

#endif
