/* The reference evaluator: plain, slow, and independent of lowering. It calls libm, and sums
 * floats in a wider type. */
#ifndef FRIT_EVAL_EVAL_H
#define FRIT_EVAL_EVAL_H

#include "eval/host.h"

/* Sees the results of each node of the graph (not of its regions), valid during the call. */
typedef void frit_observer(const frit_node *node, const frit_tensor *results, void *data);

typedef struct frit_evaluation {
    frit_arena *arena;      /* for results; errors are raised on its error, not the graph's */
    const int64_t *sizes;   /* of the symbols, by tag; the caller has checked the requirements */
    frit_observer *observe; /* may be NULL */
    void *data;
    const frit_host *host; /* may be NULL */
    frit_table *written;   /* if not NULL, gets a tensor for each input or weight that is written */
} frit_evaluation;

/* Computes the outputs from the inputs, both in the graph's order. It only reads the graph. An
 * output may share memory with an input, a weight or another output. */
void frit_evaluate(const frit_evaluation *evaluation, const frit_graph *graph,
                   const frit_tensor *inputs, frit_tensor *outputs);

/* Computes the results of one node, which is not an input. */
void frit_evaluate_node(const frit_evaluation *evaluation, const frit_node *node,
                        const frit_tensor *operands, frit_tensor *results);

/* The faults of a `take` and of a `check`, so that every device words them alike. */
_Noreturn void frit_raise_index_fault(frit_error *error, const frit_node *take, int64_t index,
                                      int64_t extent);
_Noreturn void frit_raise_check_fault(frit_error *error, const frit_node *check);

#endif
