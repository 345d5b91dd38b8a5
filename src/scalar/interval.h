/* Arithmetic on intervals whose ends are indices, and so may be symbolic. */
#ifndef FRIT_SCALAR_INTERVAL_H
#define FRIT_SCALAR_INTERVAL_H

#include "scalar/expr.h"

typedef struct frit_interval {
    frit_expr low, high; /* both are included */
} frit_interval;

frit_interval frit_interval_hull(frit_interval a, frit_interval b);

/* For the arithmetic of indices: ADD, SUB, MUL, DIV, REM, MIN, MAX and STRETCH. */
frit_interval frit_interval_binary(frit_scalar_op op, frit_interval a, frit_interval b);

/* Finds intervals for indices, given those of their symbols and registers. */
typedef struct frit_survey frit_survey;
struct frit_survey {
    frit_table known;
    frit_interval (*of_leaf)(frit_survey *survey, frit_expr leaf);
};

frit_interval frit_interval_of(frit_survey *survey, frit_expr a);

#endif
