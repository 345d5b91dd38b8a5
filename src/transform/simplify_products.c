/* A `dot` that sums one term is a multiplication, which its consumers can compute as they go. The
 * gradient of a depthwise convolution has one, whose result is larger than its operands by the size
 * of the window. */
#include "transform/rules.h"

static bool sums_one_term(frit_value x, frit_integers summed) {
    for (int i = 0; i < summed.count; i++)
        if (!frit_expr_is(x->type.shape[summed.items[i]], 1)) return false;
    return true;
}

static frit_value broadcast(frit_simplifier *simplifier, frit_value x, frit_extents shape,
                            const int64_t *axes) {
    return frit_simplifier_emit(simplifier, FRIT_OP_BROADCAST, 1, &x,
                                &(frit_attributes){.shape = shape, .axes = {x->type.rank, axes}});
}

/* A factor in the shape of the result, where its own axes start at `first`. */
static frit_value spread(frit_simplifier *simplifier, frit_value x, frit_integers batch,
                         frit_integers summed, int first, frit_extents shape) {
    int64_t order[FRIT_MAX_RANK], axes[FRIT_MAX_RANK];
    uint32_t listed = 0;
    int kept = 0;
    for (; kept < batch.count; kept++) {
        listed |= 1U << (order[kept] = batch.items[kept]);
        axes[kept] = kept;
    }
    for (int i = 0; i < summed.count; i++)
        listed |= 1U << (order[x->type.rank - 1 - i] = summed.items[i]);
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (listed >> axis & 1) continue;
        order[kept] = axis;
        axes[kept++] = first++;
    }
    x = frit_simplifier_emit(simplifier, FRIT_OP_TRANSPOSE, 1, &x,
                             &(frit_attributes){.axes = {x->type.rank, order}});
    x = frit_simplifier_emit(simplifier, FRIT_OP_RESHAPE, 1, &x,
                             &(frit_attributes){.shape = {kept, x->type.shape}});
    return broadcast(simplifier, x, shape, axes);
}

/* dot(x, y)  ->  x * y + 0   since a sum starts from +0 */
frit_value frit_simplify_product(frit_simplifier *simplifier, const frit_node *node) {
    const frit_attributes *a = &node->attributes;
    frit_value x = node->operands[0], y = node->operands[1];
    if (!sums_one_term(x, a->left_sum) || !sums_one_term(y, a->right_sum)) return NULL;
    frit_extents shape = frit_shape_of(node->results);
    frit_value parts[] = {
        spread(simplifier, x, a->left_batch, a->left_sum, a->left_batch.count, shape),
        spread(simplifier, y, a->right_batch, a->right_sum, x->type.rank - a->left_sum.count,
               shape)};
    parts[0] = frit_simplifier_emit(simplifier, FRIT_OP_MUL, 2, parts, NULL);
    frit_attributes zero = {.dtype = x->type.dtype, .values = &(frit_number){0}};
    parts[1] = broadcast(
        simplifier, frit_simplifier_emit(simplifier, FRIT_OP_LITERAL, 0, NULL, &zero), shape, NULL);
    return frit_simplifier_emit(simplifier, FRIT_OP_ADD, 2, parts, NULL);
}
