/* The ops that the host does, for the evaluator and for compiled code alike. */
#ifndef FRIT_EVAL_HOST_H
#define FRIT_EVAL_HOST_H

#include "graph/externals.h"

/* What one run offers to those ops. */
typedef struct frit_host {
    frit_printer *printer; /* may be NULL */
    void *printer_data;
    /* Takes the size of a symbol, and raises if the run cannot go on with it. */
    void (*learn)(void *learner, frit_expr symbol, int64_t size);
    int64_t *inner_sizes; /* takes the sizes that regions read, by tag; it may be NULL */
    /* For compiled code, which learns sizes by itself: makes room for an epoch. It may be NULL. */
    void (*grow)(void *learner, int epoch);
    void *learner;
} frit_host;

/* Does a node of the host family, given its operands and then room for its results. With no `host`,
 * nothing is printed, and `sizes` is taken to hold those that would be read. It allocates nothing.
 */
void frit_host_serve(const frit_host *host, frit_error *error, const frit_node *node,
                     const frit_tensor *tensors, const int64_t *sizes);

#endif
