/* Walking and rewriting expressions. Each shared subexpression is visited once. */
#ifndef FRIT_SCALAR_REWRITE_H
#define FRIT_SCALAR_REWRITE_H

#include "scalar/expr.h"

typedef struct frit_rewriter frit_rewriter;

/* Returns what `a` becomes, or NULL to have it rebuilt over its rewritten operands. */
typedef frit_expr frit_rewrite_rule(frit_rewriter *rewriter, frit_expr a);

struct frit_rewriter {
    frit_table done;
    frit_rewrite_rule *rule; /* may be NULL */
    void *data;
};

frit_rewriter frit_rewriter_new(frit_arena *arena, frit_rewrite_rule *rule, void *data);

/* Fixes what one expression becomes. The replacement is not rewritten in turn. */
void frit_rewriter_map(frit_rewriter *rewriter, frit_expr from, frit_expr to);

frit_expr frit_rewrite(frit_rewriter *rewriter, frit_expr a);

/* Replaces each of `from` by the matching `to`, all at once. Constants in `from` are ignored. */
frit_expr frit_expr_substitute(frit_expr a, int count, const frit_expr *from, const frit_expr *to);

/* A rewriter that brings extents into another pool, matching symbols by name. Map a symbol to a
 * constant of that pool to bind it. */
frit_rewriter frit_rewriter_into(frit_arena *arena, frit_pool *pool);

/* Appends the distinct subexpressions of `a` that have this operator and are not yet in `found`. */
void frit_expr_collect(frit_arena *arena, frit_expr a, frit_scalar_op op, frit_expr_list *found);

/* How much an index grows when a loop counter grows by 1; NULL if that is not always the same. */
frit_expr frit_expr_stride(frit_expr index, frit_expr variable);

#endif
