/* Each integer value gets an interval whose ends are extents.
 *
 * Sums and products may wrap, so the interval holds each element only up to a multiple of 2^bits.
 * That is enough for more sums and products, views and gathers; other ops first ask whether it fits
 * the dtype. An interval says nothing when there are no elements, so [0, n - 1] may have n = 0. */
#include "graph/bounds.h"

enum { FARTHEST = 64 }; /* ops back from the indices */

typedef struct inquiry {
    frit_table *known;
    frit_value value;
    int distance;
    frit_interval found;
} inquiry;

static frit_interval wrapping_interval(frit_table *known, frit_value value, int distance);

static frit_expr constant(frit_value near, int64_t number) {
    return frit_expr_index(near->node->graph->pool, number);
}

static bool is_tracked(frit_value value) {
    return frit_dtype_is(value->type.dtype, FRIT_BITS) && value->type.dtype != FRIT_U64;
}

static frit_interval whole_dtype(frit_value value) {
    return (frit_interval){constant(value, frit_number_lowest(value->type.dtype).integer),
                           constant(value, frit_number_highest(value->type.dtype).integer)};
}

static frit_interval positions_below(frit_expr extent) {
    return (frit_interval){frit_expr_index(extent->pool, 0), frit_expr_plus(extent, -1)};
}

static bool is_at_most(frit_expr a, frit_expr b) {
    return frit_expr_is(frit_expr_le(a, b), true);
}

/* In a range, the ends of i64 stand for no bound at all. */
static bool stays_within(frit_expr end, frit_interval limits) {
    frit_range range = end->range;
    return range.min >= limits.low->number.integer && range.max <= limits.high->number.integer &&
           (frit_expr_is_constant(end) || (range.min != INT64_MIN && range.max != INT64_MAX));
}

static frit_interval unwrapped(frit_value value, frit_interval wrapping) {
    frit_interval all = whole_dtype(value);
    return stays_within(wrapping.low, all) && stays_within(wrapping.high, all) ? wrapping : all;
}

static frit_interval wrapping_operand(const inquiry *asked, int operand) {
    return wrapping_interval(asked->known, asked->value->node->operands[operand],
                             asked->distance + 1);
}

/* An extent never wraps, though its range may be too wide to show that. */
static frit_interval exact(const inquiry *asked, frit_value value) {
    frit_interval wrapping = wrapping_interval(asked->known, value, asked->distance + 1);
    const frit_node *source =
        value->node->op == FRIT_OP_BROADCAST ? value->node->operands[0]->node : value->node;
    return source->op == FRIT_OP_EXTENT ? wrapping : unwrapped(value, wrapping);
}

/* ---- Choices ---- */

/* The value whose elements these are, before they were widened. */
static frit_value unwidened(frit_value value) {
    if (value->node->op != FRIT_OP_CONVERT || value->type.dtype != FRIT_I64) return value;
    return is_tracked(value->node->operands[0]) ? value->node->operands[0] : value;
}

/* Narrows the interval of x to what it is where the condition holds. */
static frit_interval provided(inquiry asked, frit_value condition, frit_value x,
                              frit_interval of_x) {
    const frit_node *test = condition->node;
    asked.distance += FARTHEST / 8; /* conditions branch, and are not remembered */
    if (test->op == FRIT_OP_AND && asked.distance < FARTHEST)
        return provided(asked, test->operands[1], x, provided(asked, test->operands[0], x, of_x));
    if (test->op != FRIT_OP_LESS && test->op != FRIT_OP_LESS_EQUAL) return of_x;
    frit_value smaller = test->operands[0], larger = test->operands[1];
    int gap = test->op == FRIT_OP_LESS;
    if (unwidened(smaller) == unwidened(x))
        of_x.high = frit_expr_min(of_x.high, frit_expr_plus(exact(&asked, larger).high, -gap));
    if (unwidened(larger) == unwidened(x))
        of_x.low = frit_expr_max(of_x.low, frit_expr_plus(exact(&asked, smaller).low, gap));
    return of_x;
}

static frit_interval chosen(const inquiry *asked) {
    const frit_value *operands = asked->value->node->operands;
    frit_interval of_x = exact(asked, operands[1]);
    return frit_interval_hull(provided(*asked, operands[0], operands[1], of_x),
                              exact(asked, operands[2]));
}

/* ---- Ops ---- */

static frit_interval listed(frit_value literal) {
    const frit_attributes *given = &literal->node->attributes;
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int i = frit_attributes_value_count(given, literal->node->graph->error); i-- > 0;) {
        int64_t number = frit_number_load(given->dtype, given->values, i).integer;
        if (number < low) low = number;
        if (number > high) high = number;
    }
    return (frit_interval){constant(literal, low), constant(literal, high)};
}

static frit_interval joined(const inquiry *asked) {
    const frit_node *node = asked->value->node;
    frit_interval all = exact(asked, node->operands[0]);
    for (int i = 1; i < node->operand_count; i++)
        all = frit_interval_hull(all, exact(asked, node->operands[i]));
    return all;
}

static frit_interval extreme(const inquiry *asked) {
    const frit_node *node = asked->value->node;
    frit_value x = node->operands[0];
    for (int i = 0; i < node->attributes.axes.count; i++)
        if (x->type.shape[node->attributes.axes.items[i]]->range.min < 1) return whole_dtype(x);
    return exact(asked, x);
}

static frit_interval wrapping_binary(const inquiry *asked, frit_scalar_op op) {
    frit_interval x = wrapping_operand(asked, 0);
    return frit_interval_binary(op, x, wrapping_operand(asked, 1));
}

static frit_interval exact_binary(const inquiry *asked) {
    const frit_node *node = asked->value->node;
    frit_interval x = exact(asked, node->operands[0]), y = exact(asked, node->operands[1]);
    frit_expr zero = constant(asked->value, 0);
    if (node->op == FRIT_OP_MINIMUM) return frit_interval_binary(FRIT_SCALAR_MIN, x, y);
    if (node->op == FRIT_OP_MAXIMUM) return frit_interval_binary(FRIT_SCALAR_MAX, x, y);
    bool x_is_natural = x.low->range.min >= 0;
    if (node->op == FRIT_OP_AND && (x_is_natural || y.low->range.min >= 0))
        return (frit_interval){zero, y.low->range.min >= 0 ? y.high : x.high};
    if (node->op == FRIT_OP_DIV_TRUNC && x_is_natural && y.low->range.min > 0)
        return frit_interval_binary(FRIT_SCALAR_DIV, x, y);
    if (node->op == FRIT_OP_REM_TRUNC && y.low->range.min > 0) {
        frit_expr most = frit_expr_plus(y.high, -1);
        return (frit_interval){x_is_natural ? zero : frit_expr_times(most, -1), most};
    }
    return whole_dtype(asked->value);
}

static frit_interval by_op(const inquiry *asked) {
    frit_value value = asked->value;
    const frit_node *node = value->node;
    switch (node->op) {
    case FRIT_OP_LITERAL: return listed(value);
    case FRIT_OP_EXTENT: return (frit_interval){node->attributes.value, node->attributes.value};
    case FRIT_OP_IOTA:
    case FRIT_OP_ARGSORT: return positions_below(value->type.shape[node->attributes.axis]);
    case FRIT_OP_ADD: return wrapping_binary(asked, FRIT_SCALAR_ADD);
    case FRIT_OP_SUB: return wrapping_binary(asked, FRIT_SCALAR_SUB);
    case FRIT_OP_MUL: return wrapping_binary(asked, FRIT_SCALAR_MUL);
    case FRIT_OP_MINIMUM:
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_AND:
    case FRIT_OP_DIV_TRUNC:
    case FRIT_OP_REM_TRUNC: return exact_binary(asked);
    case FRIT_OP_REDUCE_MIN:
    case FRIT_OP_REDUCE_MAX: return extreme(asked);
    case FRIT_OP_WHERE: return chosen(asked);
    case FRIT_OP_CONVERT:
        return is_tracked(node->operands[0]) ? exact(asked, node->operands[0]) : whole_dtype(value);
    case FRIT_OP_TAKE: return wrapping_operand(asked, 0);
    default: break;
    }
    if (frit_node_family(node) == FRIT_FAMILY_VIEW) return wrapping_operand(asked, 0);
    return frit_node_family(node) == FRIT_FAMILY_JOIN ? joined(asked) : whole_dtype(value);
}

static void inquire(void *data) {
    inquiry *asked = data;
    asked->found = by_op(asked);
}

/* Ends that overflow, or grow too long, leave the whole of the dtype. */
static frit_interval wrapping_interval(frit_table *known, frit_value value, int distance) {
    const frit_interval *remembered = frit_table_find_pointer(known, value);
    if (remembered) return *remembered;
    inquiry asked = {known, value, distance, whole_dtype(value)};
    if (distance >= FARTHEST || value->type.dtype == FRIT_BOOL) return asked.found;
    frit_error *error = value->node->graph->error;
    if (!frit_try(error, inquire, &asked)) {
        if (error->status != FRIT_ERROR_UNSUPPORTED) frit_raise_again(error);
        frit_error_clear(error);
    }
    frit_table_put_pointer(known, value, FRIT_COPY(known->arena, frit_interval, &asked.found, 1));
    return asked.found;
}

/* An extent fits i64, so indices of that dtype need not be unwrapped first. */
bool frit_indices_are_valid(frit_table *known, const frit_node *node) {
    frit_value indices = node->operands[1];
    frit_expr extent = node->operands[0]->type.shape[node->attributes.axis];
    frit_interval found = wrapping_interval(known, indices, 0);
    if (indices->type.dtype != FRIT_I64) found = unwrapped(indices, found);
    return is_at_most(frit_expr_times(extent, -1), found.low) &&
           is_at_most(found.high, frit_expr_plus(extent, -1));
}

frit_interval frit_value_interval(frit_table *known, frit_value value) {
    return exact(&(inquiry){.known = known}, value);
}
