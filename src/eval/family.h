/* What the evaluator's families of primitives share. */
#ifndef FRIT_EVAL_FAMILY_H
#define FRIT_EVAL_FAMILY_H

#include "eval/eval.h"

/* One node being evaluated. Its results have their shapes, and are filled with zeros. */
typedef struct frit_application {
    const frit_node *node;
    const frit_tensor *operands;
    const frit_tensor *results;
    const int64_t *sizes;
    frit_arena *scratch; /* freed once the node is done */
    const frit_host *host;
} frit_application;

void frit_evaluate_pointwise(const frit_application *application);
void frit_evaluate_view(const frit_application *application);
void frit_evaluate_join(const frit_application *application);
void frit_evaluate_gather(const frit_application *application);
void frit_evaluate_scatter(const frit_application *application);
void frit_evaluate_scan(const frit_application *application);
void frit_evaluate_sort(const frit_application *application);
void frit_evaluate_reduce(const frit_application *application);
void frit_evaluate_contract(const frit_application *application);
void frit_evaluate_control(const frit_application *application);

int64_t frit_evaluate_extent(const frit_application *application, frit_expr extent);

/* Element i of operand 1, as a position from 0 to below `extent`. Raises the fault if it is none.
 */
int64_t frit_evaluate_index(const frit_application *application, int64_t i, int64_t extent);

/* op(x, y) for a pointwise op other than `convert` and `where`; a unary op ignores y. The result
 * has yet to be wrapped or rounded to its dtype. */
frit_number frit_evaluate_element(frit_primitive op, frit_dtype dtype, frit_number x,
                                  frit_number y);

/* A copy of x whose axis i is axis axes[i] of x. */
frit_tensor frit_tensor_transposed(frit_arena *arena, const frit_tensor *x, const int64_t *axes);

/* A tensor as `count` rows of `length` elements. */
typedef struct frit_rows {
    frit_dtype dtype;
    const void *data;
    int64_t count, length;
} frit_rows;

/* A copy of x with its axes in the order `first`, the others, and `last`, which make up each row.
 */
frit_rows frit_rows_arrange(frit_arena *arena, const frit_tensor *x, frit_integers first,
                            frit_integers last);

/* What the families leave to complex.c, where an operand or a result is complex. */
void frit_evaluate_complex_pointwise(const frit_application *application);
void frit_combine_complex(frit_primitive op, const frit_tensor *result, int64_t to, int64_t so_far,
                          const frit_tensor *from, int64_t at);
void frit_reduce_complex(frit_primitive op, const frit_rows *x, const frit_tensor *result);
void frit_dot_complex(const frit_rows *x, int64_t x_row, const frit_rows *y, int64_t y_row,
                      const frit_tensor *result, int64_t to);

static inline int64_t frit_tensor_count(const frit_tensor *tensor) {
    return frit_element_count(tensor->rank, tensor->shape);
}

#endif
