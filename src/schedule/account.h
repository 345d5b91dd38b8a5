/* What each step of a run does, for people who ask where the time goes. */
#ifndef FRIT_SCHEDULE_ACCOUNT_H
#define FRIT_SCHEDULE_ACCOUNT_H

#include "schedule/plan.h"

typedef struct frit_account {
    double flops;        /* a math function counts as one */
    double single_flops; /* the same with each of f64 as two, to set against the peak of f32 */
    double bytes;        /* read or written outside the step's scratch */
    frit_nest_kind kind; /* a product if it has one, and a map only if it has nothing else */
    const char *loops;   /* "product 128x768 over 3072 in 6x16 tiles, map 128" */
    frit_node_list ops;  /* operands first; none if the step only copies or packs */
} frit_account;

/* One for each step of the plan's run, at these sizes of the symbols. */
frit_account *frit_plan_accounts(const frit_plan *plan, const int64_t *sizes);

/* Likewise at any sizes, and so with no counts; but the ops include the views. */
frit_account *frit_plan_fusions(const frit_plan *plan);

#endif
