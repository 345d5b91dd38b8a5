#include "scalar/rewrite.h"

#include "scalar/polynomial.h"

enum { MAX_OPERANDS = 64 };

frit_rewriter frit_rewriter_new(frit_arena *arena, frit_rewrite_rule *rule, void *data) {
    return (frit_rewriter){.done = {.arena = arena}, .rule = rule, .data = data};
}

void frit_rewriter_map(frit_rewriter *rewriter, frit_expr from, frit_expr to) {
    frit_table_put_pointer(&rewriter->done, from, to);
}

static frit_expr rewrite_operands(frit_rewriter *rewriter, frit_expr a) {
    FRIT_ASSERT(frit_arena_error(rewriter->done.arena), a->count <= MAX_OPERANDS);
    frit_expr operands[a->count + 1];
    bool changed = false;
    for (int i = 0; i < a->count; i++) {
        operands[i] = frit_rewrite(rewriter, a->operands[i]);
        changed |= operands[i] != a->operands[i];
    }
    return changed ? frit_expr_rebuild(a, operands) : a;
}

frit_expr frit_rewrite(frit_rewriter *rewriter, frit_expr a) {
    frit_expr result = frit_table_find_pointer(&rewriter->done, a);
    if (result) return result;
    if (rewriter->rule) result = rewriter->rule(rewriter, a);
    if (!result) result = rewrite_operands(rewriter, a);
    frit_rewriter_map(rewriter, a, result);
    return result;
}

/* What lacks all the loop counters being replaced stays as it is. */
static frit_expr keep_unaffected(frit_rewriter *rewriter, frit_expr a) {
    const uint64_t *variables = rewriter->data;
    return a->variables & *variables ? NULL : a;
}

frit_expr frit_expr_substitute(frit_expr a, int count, const frit_expr *from, const frit_expr *to) {
    uint64_t variables = 0;
    frit_arena *arena = frit_arena_child(a->pool->arena);
    frit_rewriter rewriter = frit_rewriter_new(arena, keep_unaffected, &variables);
    for (int i = 0; i < count; i++) {
        if (frit_expr_is_constant(from[i])) continue;
        if (!from[i]->variables) rewriter.rule = NULL;
        variables |= from[i]->variables;
        frit_rewriter_map(&rewriter, from[i], to[i]);
    }
    frit_expr result = frit_rewrite(&rewriter, a);
    frit_arena_free(arena);
    return result;
}

static frit_expr move_leaf(frit_rewriter *rewriter, frit_expr a) {
    frit_pool *pool = rewriter->data;
    if (a->op == FRIT_SCALAR_SYMBOL) return frit_expr_symbol(pool, a->name);
    return frit_expr_is_constant(a) ? frit_expr_constant(pool, a->dtype, a->number) : NULL;
}

frit_rewriter frit_rewriter_into(frit_arena *arena, frit_pool *pool) {
    return frit_rewriter_new(arena, move_leaf, pool);
}

static void collect(frit_arena *arena, frit_table *seen, frit_expr a, frit_scalar_op op,
                    frit_expr_list *found) {
    if (frit_table_find_pointer(seen, a)) return;
    frit_table_put_pointer(seen, a, a);
    for (int i = 0; i < a->count; i++) collect(arena, seen, a->operands[i], op, found);
    if (a->op != op) return;
    for (int i = 0; i < found->count; i++)
        if (found->items[i] == a) return;
    FRIT_PUSH(arena, found, a);
}

void frit_expr_collect(frit_arena *arena, frit_expr a, frit_scalar_op op, frit_expr_list *found) {
    frit_table seen = {.arena = frit_arena_child(arena)};
    collect(arena, &seen, a, op, found);
    frit_arena_free(seen.arena);
}

frit_expr frit_expr_stride(frit_expr index, frit_expr variable) {
    frit_polynomial sum, stride;
    frit_polynomial_set(&sum, index);
    frit_polynomial_clear(&stride, index->pool);
    for (int i = 0; i < sum.count; i++) {
        if (!sum.terms[i].product || !frit_expr_uses(sum.terms[i].product, variable)) continue;
        frit_term rest = frit_term_without(sum.terms[i], variable);
        if (rest.product && frit_expr_uses(rest.product, variable)) return NULL;
        frit_polynomial_add_term(&stride, rest);
    }
    return frit_polynomial_build(&stride);
}
