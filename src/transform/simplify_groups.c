/* Rules for statistics of groups, such as those of a group norm, over a tensor that lies in memory
 * in another order than its axes, as a convolution's result does. The reshape that merges a group
 * into one axis would have every loop stride through memory. So the work is done in the shape that
 * the tensor had, and only the statistics are reshaped. */
#include "transform/rules.h"

enum { FURTHEST_PRODUCER = 32 };

/* A guess at whether x's last axis is not its innermost in memory. */
static bool is_turned(frit_value x) {
    for (int hops = 0; hops < FURTHEST_PRODUCER && x; hops++) {
        const frit_node *node = x->node;
        int last = x->type.rank - 1;
        if (node->op == FRIT_OP_TRANSPOSE) return node->attributes.axes.items[last] != last;
        if (node->op == FRIT_OP_RESHAPE || node->op == FRIT_OP_DOT) return false;
        x = NULL;
        for (int i = node->operand_count - 1; i >= 0; i--)
            if (node->operands[i]->type.rank && node->operands[i]->node->op != FRIT_OP_BROADCAST)
                x = node->operands[i];
    }
    return false;
}

/* The x of reshape(x), if x is turned; otherwise NULL. */
static frit_value turned_source(frit_value value) {
    if (value->node->op != FRIT_OP_RESHAPE || frit_type_is_empty(value->type)) return NULL;
    frit_value x = value->node->operands[0];
    return x->type.rank > 1 && is_turned(x) ? x : NULL;
}

/* Some leading axes of reshape(x) count groups. Each group is a run of `members`, which the first
 * `leading` axes of x count, and which are whole along x's other axes. */
typedef struct grouping {
    int leading; /* 0 if there is no such division */
    int rank;
    frit_expr shape[FRIT_MAX_RANK]; /* the axes of the groups, and then one of their members */
} grouping;

static grouping grouping_of(frit_type x, frit_type reshaped, int group_axes) {
    grouping found = {.rank = group_axes + 1};
    if (group_axes == 0 || group_axes >= reshaped.rank) return found;
    int axis = 0;
    int64_t groups = 1, members = 1;
    for (int i = 0; i < group_axes; i++) {
        frit_expr extent = found.shape[i] = reshaped.shape[i];
        if (axis == i && axis < x.rank && extent == x.shape[axis]) {
            axis++;
        } else if (!frit_expr_is_constant(extent) ||
                   __builtin_mul_overflow(groups, extent->number.integer, &groups)) {
            return found;
        }
    }
    for (; members % groups; axis++)
        if (axis == x.rank || !frit_expr_is_constant(x.shape[axis]) ||
            __builtin_mul_overflow(members, x.shape[axis]->number.integer, &members))
            return found;
    found.shape[group_axes] = frit_expr_index(x.shape[0]->pool, members / groups);
    found.leading = axis < x.rank ? axis : 0;
    return found;
}

static frit_value reshape(frit_simplifier *simplifier, frit_value x, frit_extents shape) {
    return frit_simplifier_emit(simplifier, FRIT_OP_RESHAPE, 1, &x,
                                &(frit_attributes){.shape = shape});
}

static frit_integers axes_from(int first, int end, int64_t *room) {
    for (int axis = first; axis < end; axis++) room[axis - first] = axis;
    return (frit_integers){end - first, room};
}

/* ---- Reductions ---- */

static frit_value reduce_from(frit_simplifier *simplifier, frit_primitive op, frit_value x,
                              int first) {
    int64_t room[FRIT_MAX_RANK];
    if (first == x->type.rank) return x;
    return frit_simplifier_emit(simplifier, op, 1, &x,
                                &(frit_attributes){.axes = axes_from(first, x->type.rank, room)});
}

/* reduce(reshape(x))  ->  reduce(reshape(reduce(x)))   over trailing axes
 * x's last axis goes first and alone, which leaves rows for the threads to share. */
frit_value frit_reduce_before_grouping(frit_simplifier *simplifier, const frit_node *node) {
    frit_value grouped = node->operands[0], x = turned_source(grouped);
    frit_integers axes = node->attributes.axes;
    int kept = node->results->type.rank;
    for (int i = 0; i < axes.count; i++)
        if (axes.items[i] < kept) return NULL;
    grouping groups = x ? grouping_of(x->type, grouped->type, kept) : (grouping){0};
    if (!groups.leading) return NULL;
    x = reduce_from(simplifier, node->op, x, x->type.rank - 1);
    x = reduce_from(simplifier, node->op, x, groups.leading);
    return reduce_from(simplifier, node->op,
                       reshape(simplifier, x, (frit_extents){groups.rank, groups.shape}), kept);
}

/* ---- Pointwise ops ---- */

/* How many leading axes hold all those along which a broadcast varies. */
static int varying_axes(const frit_node *broadcast) {
    int count = 0;
    for (int i = 0; i < broadcast->attributes.axes.count; i++)
        if (!frit_expr_is(broadcast->operands[0]->type.shape[i], 1))
            count = (int)broadcast->attributes.axes.items[i] + 1;
    return count;
}

static bool fits_source(frit_value operand, frit_value x) {
    const frit_node *node = operand->node;
    if (node->op == FRIT_OP_RESHAPE) {
        frit_type source = node->operands[0]->type;
        return frit_type_equal(source, (frit_type){source.dtype, x->type.rank, x->type.shape});
    }
    return node->op == FRIT_OP_BROADCAST &&
           (!varying_axes(node) || grouping_of(x->type, operand->type, varying_axes(node)).leading);
}

static frit_value broadcast(frit_simplifier *simplifier, frit_value x, frit_extents shape,
                            frit_integers axes) {
    return frit_simplifier_emit(simplifier, FRIT_OP_BROADCAST, 1, &x,
                                &(frit_attributes){.shape = shape, .axes = axes});
}

/* An operand that fits, in the shape of x. What each group has is given to each of its members. */
static frit_value as_source(frit_simplifier *simplifier, frit_value operand, frit_value x) {
    const frit_node *node = operand->node;
    frit_value given = node->operands[0];
    if (node->op == FRIT_OP_RESHAPE) return given;
    int varying = varying_axes(node);
    grouping groups = grouping_of(x->type, operand->type, varying);
    if (varying) {
        frit_integers axes = node->attributes.axes;
        while (axes.items[axes.count - 1] >= varying) axes.count--;
        given = reshape(simplifier, given, (frit_extents){axes.count, given->type.shape});
        given = broadcast(simplifier, given, (frit_extents){groups.rank, groups.shape}, axes);
    }
    int64_t room[FRIT_MAX_RANK];
    given = reshape(simplifier, given, (frit_extents){groups.leading, x->type.shape});
    return broadcast(simplifier, given, frit_shape_of(x), axes_from(0, groups.leading, room));
}

/* op(reshape(x), broadcast(s))  ->  reshape(op(x, broadcast(s for each member))) */
frit_value frit_compute_before_grouping(frit_simplifier *simplifier, const frit_node *node) {
    frit_value x = NULL, operands[MOST_OPERANDS];
    FRIT_ASSERT(node->graph->error, node->operand_count <= MOST_OPERANDS);
    for (int i = 0; i < node->operand_count && !x; i++) x = turned_source(node->operands[i]);
    if (!x) return NULL;
    for (int i = 0; i < node->operand_count; i++)
        if (!fits_source(node->operands[i], x)) return NULL;
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = as_source(simplifier, node->operands[i], x);
    frit_value y = frit_simplifier_emit(simplifier, node->op, node->operand_count, operands,
                                        &node->attributes);
    return reshape(simplifier, y, frit_shape_of(node->results));
}
