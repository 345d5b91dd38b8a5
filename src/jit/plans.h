/* Compiled batches, found by their relative forms. A form has one plan. That is specialised on the
 * sizes that it was first given, and is replaced by a more general one when some have changed. */
#ifndef FRIT_JIT_PLANS_H
#define FRIT_JIT_PLANS_H

#include "jit/batch.h"
#include "runtime/context.h"

enum { FRIT_MOST_PLANS = 256 };

/* Which of a batch's numbers are constants, and which share a symbol. */
typedef struct frit_pattern {
    int count;
    const int64_t *numbers; /* as they were when it was made */
    int *symbols;           /* for each, the first number with its symbol, or -1 for a constant */
} frit_pattern;

typedef struct frit_batch_plan {
    frit_arena *arena;
    frit_word_list form;
    frit_pattern pattern;
    bool is_rigid; /* its ops refuse symbols, so each set of sizes has a plan of its own */
    const frit_program *program;
    /* A symbol that no input has as an extent comes as that of one more input, with no elements. */
    frit_integers extra_inputs; /* the place of each among the numbers */
    frit_context *context;      /* NULL until it is needed */
    frit_number_table table;    /* of the batch's scalars, as its first inputs */
    int64_t last_use;
} frit_batch_plan;

typedef struct frit_plans {
    frit_arena *arena, *settings;
    frit_choices choices;
    int count;
    uint64_t hashes[FRIT_MOST_PLANS];
    frit_batch_plan *items[FRIT_MOST_PLANS];
    int64_t clock, compilations;
} frit_plans;

/* Forgets every plan, and takes a copy of the choices. */
void frit_plans_reset(frit_plans *plans, const frit_choices *choices);

uint64_t frit_batch_hash(const frit_batch *batch);
bool frit_plans_know(const frit_plans *plans, const frit_batch *batch);

/* A plan that can run the batch, with a context. Its nodes' origins are "#" and a step's place. */
frit_batch_plan *frit_plans_provide(frit_plans *plans, frit_batch *batch);

void frit_plans_release_workspaces(frit_plans *plans);

/* For a plan that has refused sizes which its ops take: from now on it serves only those that it
 * was made for. Returns false if that was so already. */
bool frit_plan_give_up_symbols(frit_batch_plan *plan);

/* ---- assemble.c ---- */

frit_graph *frit_batch_graph(frit_arena *arena, const frit_batch *batch, frit_pattern pattern,
                             frit_word_list *extra_inputs);

/* Raises unless that graph can run at the batch's numbers, and then has its outputs' types. */
void frit_batch_graph_check(const frit_graph *graph, const frit_batch *batch, frit_pattern pattern);

#endif
