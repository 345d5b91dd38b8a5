/* The sizes at which choices are weighed when extents are symbolic. They only affect speed. */
#include "scalar/rewrite.h"
#include "schedule/scheduler.h"

enum { TYPICAL_SIZE = 64, TYPICAL_QUOTIENT = 16, LARGEST_SIZE = 512 };

/* A symbol that the program divides, as strides do the sides of an image, must be the larger. */
static frit_expr note_division(frit_rewriter *rewriter, frit_expr a) {
    if (a->op != FRIT_SCALAR_DIV || !frit_expr_is_constant(a->operands[1])) return NULL;
    int64_t *sizes = rewriter->data, divisor = a->operands[1]->number.integer;
    int64_t size =
        divisor < LARGEST_SIZE / TYPICAL_QUOTIENT ? divisor * TYPICAL_QUOTIENT : LARGEST_SIZE;
    frit_expr_list symbols = {0};
    frit_expr_collect(rewriter->done.arena, a, FRIT_SCALAR_SYMBOL, &symbols);
    if (symbols.count == 1 && sizes[symbols.items[0]->tag] < size)
        sizes[symbols.items[0]->tag] = size;
    return NULL;
}

const int64_t *frit_typical_sizes(frit_arena *arena, frit_pool *pool, frit_node_list nodes) {
    int64_t *sizes = FRIT_NEW(arena, int64_t, pool->symbols.count);
    for (int i = 0; i < pool->symbols.count; i++) sizes[i] = TYPICAL_SIZE;
    frit_rewriter walk = frit_rewriter_new(frit_arena_child(arena), note_division, sizes);
    for (int n = 0; n < nodes.count; n++)
        for (int i = 0; i < nodes.items[n]->result_count; i++) {
            frit_type type = nodes.items[n]->results[i].type;
            for (int axis = 0; axis < type.rank; axis++) frit_rewrite(&walk, type.shape[axis]);
        }
    frit_arena_free(walk.done.arena);
    return sizes;
}
