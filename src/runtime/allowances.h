/* Finding sizes for a program's allowances. A region's memory cannot grow while it runs, so a run
 * that outgrows one fails, and starts again with more. A context keeps what it has found. */
#ifndef FRIT_RUNTIME_ALLOWANCES_H
#define FRIT_RUNTIME_ALLOWANCES_H

#include "graph/graph.h"

typedef struct frit_allowances {
    frit_expr_list symbols;
    frit_expr_list
        conditions;  /* all that the graph and its regions require, if there are symbols */
    bool can_repeat; /* nobody could tell that a run was started twice */
} frit_allowances;

frit_allowances frit_allowances_of(const frit_graph *graph);

/* Gives each its first size. */
void frit_allowances_start(const frit_allowances *allowances, int64_t *sizes);

/* Given the sizes at which a run failed, enlarges those that were too small. False if none was. */
bool frit_allowances_enlarge(const frit_allowances *allowances, int64_t *sizes);

#endif
