/* Rules for pointwise ops. A constant in an equation stands for any uniform literal. */
#include <math.h>

#include "transform/rules.h"

enum { MOST_VIEWS = 12 }; /* that are looked through */

/* Whether every element is `wanted` as the dtype holds it. For floats, 0 is +0 alone. */
static bool is_all(frit_value value, int wanted) {
    frit_dtype dtype = value->type.dtype;
    frit_number number;
    if (!frit_value_is_uniform(value, &number)) return false;
    if (frit_dtype_is(dtype, FRIT_FLOATS)) return number.real == wanted && !signbit(number.real);
    return number.integer == frit_number_narrow(dtype, (frit_number){.integer = wanted}).integer;
}

/* The x of op(x, constant), and also of op(constant, x) if op commutes; otherwise NULL. */
static frit_value beside(const frit_node *node, int constant) {
    if (is_all(node->operands[1], constant)) return node->operands[0];
    bool commutes = frit_ops[node->op].traits & FRIT_COMMUTES;
    return commutes && is_all(node->operands[0], constant) ? node->operands[1] : NULL;
}

/* x * 1, x / 1, x - 0, x | 0, x ^ 0, x & ~0, pow(x, 1)  ->  x
 * x + 0  ->  x   for integers only, because -0 + 0 is +0 */
static frit_value neutral_operand(frit_simplifier *simplifier, const frit_node *node) {
    (void)simplifier;
    switch (node->op) {
    case FRIT_OP_MUL:
    case FRIT_OP_DIV:
    case FRIT_OP_DIV_TRUNC:
    case FRIT_OP_POW: return beside(node, 1);
    case FRIT_OP_SUB:
    case FRIT_OP_OR:
    case FRIT_OP_XOR: return beside(node, 0);
    case FRIT_OP_AND: return beside(node, -1);
    case FRIT_OP_ADD:
        return frit_dtype_is(node->results->type.dtype, FRIT_INTEGERS) ? beside(node, 0) : NULL;
    default: return NULL;
    }
}

/* x & 0  ->  0
 * x | ~0  ->  ~0 */
static frit_value absorbing_operand(frit_simplifier *simplifier, const frit_node *node) {
    if (node->op != FRIT_OP_AND && node->op != FRIT_OP_OR) return NULL;
    frit_value x = beside(node, node->op == FRIT_OP_AND ? 0 : -1);
    if (!x) return NULL;
    frit_value constant = node->operands[x == node->operands[0]];
    return frit_simplifier_may_drop(simplifier, x, constant) ? constant : NULL;
}

/* where(true, x, y)  ->  x
 * where(false, x, y)  ->  y */
static frit_value decided_where(frit_simplifier *simplifier, const frit_node *node) {
    frit_number condition;
    if (node->op != FRIT_OP_WHERE || !frit_value_is_uniform(node->operands[0], &condition))
        return NULL;
    frit_value chosen = node->operands[condition.integer ? 1 : 2];
    frit_value other = node->operands[condition.integer ? 2 : 1];
    return frit_simplifier_may_drop(simplifier, other, chosen) ? chosen : NULL;
}

/* convert(x, the dtype of x)  ->  x */
static frit_value idle_convert(frit_simplifier *simplifier, const frit_node *node) {
    (void)simplifier;
    frit_value x = node->operands[0];
    return node->op == FRIT_OP_CONVERT && x->type.dtype == node->attributes.dtype ? x : NULL;
}

/* Whether x is some views of what was widened from the 16-bit floats `half`. */
static bool was_widened(frit_value x, frit_dtype half) {
    for (int i = 0; i < MOST_VIEWS && frit_node_family(x->node) == FRIT_FAMILY_VIEW; i++)
        x = x->node->operands[0];
    return x->node->op == FRIT_OP_CONVERT && x->type.dtype == FRIT_F32 &&
           x->node->operands[0]->type.dtype == half;
}

/* convert(views(convert(x, f32)), the dtype of x)  ->  views(x)   for 16-bit floats */
static frit_value round_trip(frit_simplifier *simplifier, const frit_node *node) {
    frit_dtype half = node->results->type.dtype;
    if (node->op != FRIT_OP_CONVERT || !frit_dtype_is_half(half) ||
        !was_widened(node->operands[0], half))
        return NULL;
    const frit_node *inner = node->operands[0]->node;
    if (inner->op == FRIT_OP_CONVERT) return inner->operands[0];
    frit_value x =
        frit_simplifier_emit(simplifier, node->op, 1, inner->operands, &node->attributes);
    return frit_simplifier_emit(simplifier, inner->op, 1, &x, &inner->attributes);
}

static frit_value multiply(frit_simplifier *simplifier, frit_value x, frit_value y) {
    return frit_simplifier_emit(simplifier, FRIT_OP_MUL, 2, (frit_value[]){x, y}, NULL);
}

/* pow(x, 2)  ->  x * x
 * pow(x, 3)  ->  x * x * x   pow is inexact, and two roundings are within its bound */
static frit_value small_power(frit_simplifier *simplifier, const frit_node *node) {
    if (node->op != FRIT_OP_POW) return NULL;
    frit_value x = node->operands[0];
    if (is_all(node->operands[1], 2)) return multiply(simplifier, x, x);
    if (!is_all(node->operands[1], 3)) return NULL;
    return multiply(simplifier, multiply(simplifier, x, x), x);
}

/* ---- Computing before broadcasting ---- */

/* The axes of a result along which some operand varies. */
typedef struct core {
    int rank;
    frit_expr shape[FRIT_MAX_RANK];
    int64_t axes[FRIT_MAX_RANK];   /* where they are in the result */
    int64_t places[FRIT_MAX_RANK]; /* where those axes of the result are in the core */
} core;

/* The extent that the broadcast operands have along an axis; NULL if they are all 1 there. */
static frit_expr common_extent(const frit_node *node, int axis) {
    frit_expr common = NULL;
    for (int i = 0; i < node->operand_count; i++) {
        const frit_node *broadcast = node->operands[i]->node;
        frit_type source = broadcast->operands[0]->type;
        for (int at = 0; at < source.rank; at++) {
            frit_expr extent = source.shape[at];
            if (broadcast->attributes.axes.items[at] != axis || frit_expr_is(extent, 1)) continue;
            common = !common || common == extent ? extent : node->results->type.shape[axis];
        }
    }
    return common;
}

static core core_of(const frit_node *node) {
    core found = {0};
    for (int axis = 0; axis < node->results->type.rank; axis++) {
        frit_expr extent = common_extent(node, axis);
        if (!extent) continue;
        found.places[axis] = found.rank;
        found.axes[found.rank] = axis;
        found.shape[found.rank++] = extent;
    }
    return found;
}

static frit_value broadcast_to_core(frit_simplifier *simplifier, const frit_node *broadcast,
                                    const core *to) {
    frit_value source = broadcast->operands[0];
    frit_expr shape[FRIT_MAX_RANK];
    int64_t axes[FRIT_MAX_RANK];
    int rank = 0;
    for (int at = 0; at < source->type.rank; at++) {
        if (frit_expr_is(source->type.shape[at], 1)) continue;
        shape[rank] = source->type.shape[at];
        axes[rank++] = to->places[broadcast->attributes.axes.items[at]];
    }
    frit_value squeezed = frit_simplifier_emit(simplifier, FRIT_OP_RESHAPE, 1, &source,
                                               &(frit_attributes){.shape = {rank, shape}});
    frit_attributes stretch = {.shape = {to->rank, to->shape}, .axes = {rank, axes}};
    return frit_simplifier_emit(simplifier, FRIT_OP_BROADCAST, 1, &squeezed, &stretch);
}

/* op(broadcast(x), broadcast(y))  ->  broadcast(op(x, y))   at the smallest shape that both fit */
static frit_value before_broadcast(frit_simplifier *simplifier, const frit_node *node) {
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i]->node->op != FRIT_OP_BROADCAST) return NULL;
    frit_type result = node->results->type;
    core small = core_of(node);
    if (frit_type_equal(result, (frit_type){result.dtype, small.rank, small.shape})) return NULL;
    FRIT_ASSERT(node->graph->error, node->operand_count <= MOST_OPERANDS);
    frit_value operands[MOST_OPERANDS];
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = broadcast_to_core(simplifier, node->operands[i]->node, &small);
    frit_value computed = frit_simplifier_emit(simplifier, node->op, node->operand_count, operands,
                                               &node->attributes);
    frit_attributes stretch = {.shape = frit_shape_of(node->results),
                               .axes = {small.rank, small.axes}};
    return frit_simplifier_emit(simplifier, FRIT_OP_BROADCAST, 1, &computed, &stretch);
}

frit_value frit_simplify_pointwise(frit_simplifier *simplifier, const frit_node *node) {
    static frit_rule *const rules[] = {neutral_operand,
                                       absorbing_operand,
                                       decided_where,
                                       idle_convert,
                                       round_trip,
                                       small_power,
                                       before_broadcast,
                                       frit_compute_before_grouping,
                                       NULL};
    return frit_simplifier_try(simplifier, node, rules);
}
