/* Where the operands of offered work come from, and where its result goes. A library that takes and
 * gives them in those dtypes and orders needs no copies around it. */

#include "ops/axes.h"
#include "transform/offers/offers.h"

enum {
    FURTHEST = 12, /* nodes that are looked through */
    TYPICAL_EXTENT = 64,
    FEWEST_MULADDS = 1 << 22, /* fewer take no longer than the launch of a separate epilogue */
};

static double typical(frit_expr extent) {
    return frit_expr_is_constant(extent) ? (double)extent->number.integer : TYPICAL_EXTENT;
}

bool frit_is_worth_a_call(const frit_node *dot) {
    if (dot->op != FRIT_OP_DOT) return false;
    frit_type result = dot->results->type;
    frit_integers summed = dot->attributes.left_sum;
    double muladds = 1;
    for (int axis = 0; axis < result.rank; axis++) muladds *= typical(result.shape[axis]);
    for (int i = 0; i < summed.count; i++)
        muladds *= typical(dot->operands[0]->type.shape[summed.items[i]]);
    return frit_dtype_is(result.dtype, FRIT_FLOATS) && muladds >= FEWEST_MULADDS;
}

/* ---- Operands ---- */

static frit_value narrowed_within(frit_value value, int reach) {
    const frit_node *node = value->node;
    if (node->op == FRIT_OP_CONVERT && value->type.dtype == FRIT_F32 &&
        frit_dtype_is_half(node->operands[0]->type.dtype))
        return node->operands[0];
    if (!reach || frit_node_family(node) != FRIT_FAMILY_VIEW) return value;
    frit_value source = narrowed_within(node->operands[0], reach - 1);
    return frit_emit(node->graph, node->op, 1, &source, &node->attributes);
}

frit_value frit_narrowed(frit_value copy) {
    return narrowed_within(copy, FURTHEST);
}

static bool has_one_main_operand(const frit_node *node) {
    frit_family family = frit_node_family(node);
    return family == FRIT_FAMILY_VIEW || family == FRIT_FAMILY_POINTWISE;
}

static frit_value main_operand(const frit_node *node) {
    return node->operands[node->op == FRIT_OP_WHERE];
}

static bool is_widened(frit_value value) {
    int size = frit_dtypes[value->type.dtype].size;
    for (int i = 0; i < FURTHEST && has_one_main_operand(value->node); i++) {
        value = main_operand(value->node);
        if (frit_dtypes[value->type.dtype].size < size) return true;
    }
    return false;
}

bool frit_take_factors(const frit_offering *offering, const frit_value factors[2],
                       frit_value copies[2]) {
    bool is_frozen[2];
    for (int i = 0; i < 2; i++) {
        copies[i] = frit_narrowed_copy(offering, factors[i]);
        is_frozen[i] = offering->is_frozen[factors[i]->node->id];
    }
    bool are_alike = copies[0]->type.dtype == copies[1]->type.dtype;
    for (int i = 0; i < 2; i++) {
        if (!are_alike) copies[i] = offering->copies[factors[i]->id];
        if (is_frozen[i] && (is_frozen[!i] || is_widened(copies[i]))) return false;
    }
    return true;
}

frit_integers frit_likely_order(frit_value value) {
    int rank = value->type.rank;
    int64_t *order = FRIT_NEW(value->node->graph->arena, int64_t, rank), places[FRIT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) places[axis] = axis;
    for (int i = 0; i < FURTHEST && has_one_main_operand(value->node); i++) {
        const frit_node *node = value->node;
        value = main_operand(node);
        if (value->type.rank != rank || node->op == FRIT_OP_RESHAPE) break;
        for (int axis = 0; axis < rank && node->op == FRIT_OP_TRANSPOSE; axis++)
            places[axis] = node->attributes.axes.items[places[axis]];
    }
    for (int axis = 0; axis < rank; axis++) order[places[axis]] = axis;
    return (frit_integers){rank, order};
}

/* ---- Results ---- */

/* Whether rounding its operand would change nothing, if its result is rounded. */
static bool only_moves(const frit_node *node) {
    return node->op == FRIT_OP_RESHAPE || node->op == FRIT_OP_TRANSPOSE ||
           node->op == FRIT_OP_WHERE;
}

static bool rounds(const frit_node *node) {
    return node->op == FRIT_OP_CONVERT && node->operands[0]->type.dtype == FRIT_F32 &&
           frit_dtype_is_half(node->attributes.dtype);
}

static frit_integers transposed(frit_arena *arena, frit_integers order, frit_integers axes) {
    int64_t *items = FRIT_NEW(arena, int64_t, axes.count);
    for (int i = 0; i < axes.count; i++) items[i] = order.items[axes.items[i]];
    return (frit_integers){axes.count, items};
}

frit_destination frit_destination_of(const frit_offering *offering, frit_value value) {
    frit_destination found = {value->type.dtype,
                              frit_axes_range(offering->into, 0, value->type.rank),
                              frit_shape_of(value)};
    bool is_reshaped = false, is_settled = false;
    for (int i = 0; i < FURTHEST && offering->uses[value->id].count == 1; i++) {
        const frit_node *next = offering->uses[value->id].consumer;
        if (!next || !(only_moves(next) || rounds(next))) break;
        value = next->results;
        found.dtype = value->type.dtype;
        is_reshaped |= next->op == FRIT_OP_RESHAPE;
        is_settled |= is_reshaped && next->op == FRIT_OP_TRANSPOSE;
        if (is_settled) continue;
        if (next->op == FRIT_OP_TRANSPOSE)
            found.order = transposed(offering->into->arena, found.order, next->attributes.axes);
        found.shape = frit_shape_of(value);
    }
    return found;
}

frit_dtype frit_result_dtype(const frit_offering *offering, frit_value value, frit_value factor) {
    frit_dtype wanted = frit_destination_of(offering, value).dtype;
    return wanted == factor->type.dtype ? wanted : value->type.dtype;
}
