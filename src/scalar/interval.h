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

#endif
