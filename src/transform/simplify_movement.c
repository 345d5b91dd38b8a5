/* Rules for the ops that only move elements: views and joins. */
#include <stdlib.h>

#include "graph/rebuild.h"
#include "ops/axes.h"
#include "transform/rules.h"

/* ---- Views ---- */

/* Whether a view that keeps its operand's shape also keeps each element in its place. */
static bool keeps_order(const frit_node *view) {
    const frit_attributes *given = &view->attributes;
    for (int axis = 0; axis < view->results->type.rank; axis++) {
        if (frit_expr_is(view->results->type.shape[axis], 1)) continue;
        if (view->op == FRIT_OP_TRANSPOSE && given->axes.items[axis] != axis) return false;
        if (view->op == FRIT_OP_SLICE && given->steps.items[axis] != 1) return false;
    }
    return true;
}

/* view(x)  ->  x   if it moves nothing */
static frit_value idle_view(frit_simplifier *simplifier, const frit_node *node) {
    (void)simplifier;
    frit_value x = node->operands[0];
    return frit_type_equal(x->type, node->results->type) && keeps_order(node) ? x : NULL;
}

/* view(broadcast(x))  ->  broadcast(x)   if x has rank 0 */
static frit_value view_of_fill(frit_simplifier *simplifier, const frit_node *node) {
    const frit_node *inner = node->operands[0]->node;
    if (inner->op != FRIT_OP_BROADCAST || inner->operands[0]->type.rank != 0) return NULL;
    return frit_simplifier_emit(simplifier, FRIT_OP_BROADCAST, 1, inner->operands,
                                &(frit_attributes){.shape = frit_shape_of(node->results)});
}

/* The operand's node, if both it and `node` are this op. */
static const frit_node *repeated(const frit_node *node, frit_primitive op) {
    const frit_node *inner = node->operands[0]->node;
    return node->op == op && inner->op == op ? inner : NULL;
}

/* reshape(reshape(x, a), b)  ->  reshape(x, b) */
static frit_value reshape_of_reshape(frit_simplifier *simplifier, const frit_node *node) {
    const frit_node *inner = repeated(node, FRIT_OP_RESHAPE);
    if (!inner) return NULL;
    return frit_simplifier_emit(simplifier, node->op, 1, inner->operands, &node->attributes);
}

/* Writes table[keys[i]] for each i. */
static frit_integers look_up(frit_integers table, frit_integers keys, int64_t *room) {
    for (int i = 0; i < keys.count; i++) room[i] = table.items[keys.items[i]];
    return (frit_integers){keys.count, room};
}

/* transpose(transpose(x, a), b)  ->  transpose(x, a[b]) */
static frit_value transpose_of_transpose(frit_simplifier *simplifier, const frit_node *node) {
    const frit_node *inner = repeated(node, FRIT_OP_TRANSPOSE);
    if (!inner) return NULL;
    int64_t axes[FRIT_MAX_RANK];
    frit_attributes both = {.axes = look_up(inner->attributes.axes, node->attributes.axes, axes)};
    return frit_simplifier_emit(simplifier, node->op, 1, inner->operands, &both);
}

/* broadcast(broadcast(x, a), b)  ->  broadcast(x, b[a]) */
static frit_value broadcast_of_broadcast(frit_simplifier *simplifier, const frit_node *node) {
    const frit_node *inner = repeated(node, FRIT_OP_BROADCAST);
    if (!inner) return NULL;
    int64_t axes[FRIT_MAX_RANK];
    frit_attributes both = {.shape = node->attributes.shape,
                            .axes = look_up(node->attributes.axes, inner->attributes.axes, axes)};
    return frit_simplifier_emit(simplifier, node->op, 1, inner->operands, &both);
}

/* slice(slice(x, a, s), b, t)  ->  slice(x, a + b * s, s * t)
 * The starts of an empty slice are unchecked, so nothing can be made of them. */
static frit_value slice_of_slice(frit_simplifier *simplifier, const frit_node *node) {
    const frit_node *inner = repeated(node, FRIT_OP_SLICE);
    if (!inner || frit_type_is_empty(inner->results->type) ||
        frit_type_is_empty(node->results->type))
        return NULL;
    int rank = node->results->type.rank;
    frit_expr starts[FRIT_MAX_RANK];
    int64_t steps[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        int64_t s = inner->attributes.steps.items[axis];
        int64_t t = node->attributes.steps.items[axis];
        if (llabs(s) > FRIT_MAX_ELEMENTS / llabs(t)) return NULL;
        steps[axis] = s * t;
        starts[axis] = frit_expr_add(inner->attributes.starts.items[axis],
                                     frit_expr_times(node->attributes.starts.items[axis], s));
    }
    frit_attributes both = {
        .shape = node->attributes.shape, .starts = {rank, starts}, .steps = {rank, steps}};
    return frit_simplifier_emit(simplifier, node->op, 1, inner->operands, &both);
}

frit_value frit_simplify_view(frit_simplifier *simplifier, const frit_node *node) {
    static frit_rule *const rules[] = {idle_view,
                                       view_of_fill,
                                       reshape_of_reshape,
                                       transpose_of_transpose,
                                       broadcast_of_broadcast,
                                       slice_of_slice,
                                       NULL};
    return frit_simplifier_try(simplifier, node, rules);
}

/* ---- Joins ---- */

/* pad(x, fill, 0, 0)  ->  x */
static frit_value idle_pad(frit_simplifier *simplifier, const frit_node *node) {
    if (node->op != FRIT_OP_PAD) return NULL;
    frit_value x = node->operands[0];
    bool idle =
        frit_extents_are_zero(node->attributes.low) && frit_extents_are_zero(node->attributes.high);
    return idle && frit_simplifier_may_drop(simplifier, node->operands[1], x) ? x : NULL;
}

/* pad(convert(x), 0)  ->  convert(pad(x, 0))   if that widens integers, so that less is stored */
static frit_value pad_before_widening(frit_simplifier *simplifier, const frit_node *node) {
    const frit_node *convert = node->operands[0]->node;
    if (node->op != FRIT_OP_PAD || convert->op != FRIT_OP_CONVERT) return NULL;
    frit_dtype from = convert->operands[0]->type.dtype, to = convert->attributes.dtype;
    frit_number fill;
    if (!frit_dtype_is(from, FRIT_INTEGERS) || !frit_dtype_is(to, FRIT_INTEGERS) ||
        frit_dtypes[from].size >= frit_dtypes[to].size ||
        !frit_value_is_uniform(node->operands[1], &fill) || fill.integer)
        return NULL;
    frit_value narrow[] = {convert->operands[0],
                           frit_simplifier_emit(simplifier, FRIT_OP_CONVERT, 1, node->operands + 1,
                                                &(frit_attributes){.dtype = from})};
    frit_value padded = frit_simplifier_emit(simplifier, FRIT_OP_PAD, 2, narrow, &node->attributes);
    return frit_simplifier_emit(simplifier, FRIT_OP_CONVERT, 1, &padded, &convert->attributes);
}

/* concat(x)  ->  x */
static frit_value concat_of_one(frit_simplifier *simplifier, const frit_node *node) {
    (void)simplifier;
    return node->op == FRIT_OP_CONCAT && node->operand_count == 1 ? node->operands[0] : NULL;
}

static bool adds_nothing(const frit_node *concat, frit_value operand) {
    return frit_expr_is(operand->type.shape[concat->attributes.axis], 0);
}

/* concat(x, empty, y)  ->  concat(x, y) */
static frit_value concat_of_empty(frit_simplifier *simplifier, const frit_node *node) {
    if (node->op != FRIT_OP_CONCAT) return NULL;
    int staying = 0; /* the first that adds something, or else the last */
    while (staying + 1 < node->operand_count && adds_nothing(node, node->operands[staying]))
        staying++;
    frit_value_list kept = {0};
    for (int i = 0; i < node->operand_count; i++) {
        frit_value operand = node->operands[i];
        if (i == staying || !adds_nothing(node, operand) ||
            !frit_simplifier_may_drop(simplifier, operand, node->operands[staying]))
            FRIT_PUSH(node->graph->arena, &kept, operand);
    }
    if (kept.count == node->operand_count) return NULL;
    frit_value joined =
        frit_simplifier_emit(simplifier, node->op, kept.count, kept.items, &node->attributes);
    return frit_graph_respell(node->graph, joined, frit_shape_of(node->results));
}

frit_value frit_simplify_join(frit_simplifier *simplifier, const frit_node *node) {
    static frit_rule *const rules[] = {idle_pad, pad_before_widening, concat_of_one,
                                       concat_of_empty, NULL};
    return frit_simplifier_try(simplifier, node, rules);
}
