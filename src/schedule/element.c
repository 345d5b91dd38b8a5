/* One element of a value, as a scalar expression of its coordinates. Views become index arithmetic,
 * and the recursion ends in loads of stored values.
 *
 * Both sides of a choice are computed, so under a pad or a concat coordinates may lie outside their
 * tensor. The guard says when they do not, and the loads carry it. */
#include <string.h>

#include "schedule/pointwise.h"
#include "schedule/scheduler.h"

typedef struct request {
    frit_scheduler *scheduler;
    const frit_node *node;
    const frit_axes *at;
    frit_expr guard;
} request;

static frit_expr element(frit_scheduler *scheduler, frit_value value, const frit_axes *at,
                         frit_expr guard);

static frit_expr operand_at(request asked, int operand, const frit_axes *at) {
    return element(asked.scheduler, asked.node->operands[operand], at, asked.guard);
}

static frit_expr is_inside(frit_expr coordinate, frit_expr extent) {
    frit_expr zero = frit_expr_index(extent->pool, 0);
    return frit_expr_and(frit_expr_le(zero, coordinate), frit_expr_lt(coordinate, extent));
}

static frit_expr load(const frit_buffer *buffer, const frit_axes *at, frit_expr guard) {
    frit_expr inside = frit_expr_bool(guard->pool, true);
    for (int axis = 0; axis < at->count && guard != inside && frit_expr_is(inside, true); axis++)
        inside = is_inside(at->items[axis], buffer->shape.items[axis]);
    return frit_expr_load(buffer->id, buffer->dtype, frit_expr_is(inside, true) ? inside : guard,
                          at->count, at->items);
}

/* ---- Sources ---- */

static bool is_uniform(const frit_node *literal, int64_t count) {
    size_t size = (size_t)frit_dtypes[literal->attributes.dtype].size;
    const char *values = literal->attributes.values;
    return count > 0 && memcmp(values, values + size, (size_t)(count - 1) * size) == 0;
}

static frit_expr compute_source(request asked) {
    const frit_node *node = asked.node;
    frit_scheduler *scheduler = asked.scheduler;
    if (node->op == FRIT_OP_IOTA)
        return frit_expr_cast(asked.at->items[node->attributes.axis], FRIT_I64);
    if (node->op == FRIT_OP_EXTENT) return frit_expr_cast(node->attributes.value, FRIT_I64);
    frit_type type = node->results->type;
    if (node->op == FRIT_OP_LITERAL &&
        is_uniform(node, frit_expr_product(scheduler->pool, type.rank, type.shape)->number.integer))
        return frit_expr_constant(scheduler->pool, type.dtype,
                                  frit_number_load(type.dtype, node->attributes.values, 0));
    frit_facts *facts = frit_facts_of(scheduler, node->results);
    if (!facts->buffer) {
        facts->buffer = frit_buffer_new(scheduler, node, type.dtype, frit_shape_of(node->results));
        facts->buffer->storage = FRIT_IN_CONSTANT;
        facts->buffer->frozen = facts->frozen;
    }
    return load(facts->buffer, asked.at, asked.guard);
}

/* ---- Pointwise ---- */

/* The choice rests on the graph alone, so that every copy of a value has the same bits. */
static bool is_fusable_product(const frit_scheduler *scheduler, frit_value value) {
    const frit_facts *facts = frit_facts_of(scheduler, value);
    return value->node->op == FRIT_OP_MUL && facts->uses == 1 && !facts->stored &&
           frit_dtype_is(value->type.dtype, FRIT_FLOATS) && !scheduler->plan->settings.strict;
}

static frit_expr fuse_product(request asked, int which) {
    const frit_node *product = asked.node->operands[which]->node;
    frit_expr a = element(asked.scheduler, product->operands[0], asked.at, asked.guard);
    frit_expr b = element(asked.scheduler, product->operands[1], asked.at, asked.guard);
    frit_expr c = operand_at(asked, 1 - which, asked.at);
    if (asked.node->op == FRIT_OP_SUB && which == 0) c = frit_expr_unary(FRIT_SCALAR_NEG, c);
    if (asked.node->op == FRIT_OP_SUB && which == 1) b = frit_expr_unary(FRIT_SCALAR_NEG, b);
    return frit_expr_muladd(a, b, c);
}

static frit_expr compute_pointwise(request asked) {
    const frit_node *node = asked.node;
    frit_expr operands[3];
    for (int i = 0; i < 2 && (node->op == FRIT_OP_ADD || node->op == FRIT_OP_SUB); i++)
        if (is_fusable_product(asked.scheduler, node->operands[i])) return fuse_product(asked, i);
    for (int i = 0; i < node->operand_count; i++) operands[i] = operand_at(asked, i, asked.at);
    return frit_pointwise(node->op, node->results->type.dtype, operands);
}

/* ---- Views ---- */

/* Carries a position from some axes of the result to the operand's axes that hold the same. */
static void regroup(const frit_expr *at, frit_extents from, frit_extents to, frit_expr *inner,
                    frit_pool *pool) {
    frit_expr flat = frit_expr_index(pool, 0);
    for (int axis = 0; axis < from.count; axis++)
        if (!frit_expr_is(from.items[axis], 1))
            flat = frit_expr_add(frit_expr_mul(flat, from.items[axis]), at[axis]);
    int first = 0;
    while (first < to.count && frit_expr_is(to.items[first], 1))
        inner[first++] = frit_expr_index(pool, 0);
    for (int axis = to.count - 1; axis >= first; axis--) {
        inner[axis] = axis == first ? flat : frit_expr_rem(flat, to.items[axis]);
        flat = frit_expr_div(flat, to.items[axis]);
    }
}

/* The shortest leading parts of two shapes that hold equally many elements; else the wholes. */
static void shorten_to_match(frit_extents *a, frit_extents *b, frit_pool *pool) {
    for (int i = 1; i < a->count; i++) {
        frit_expr count = frit_expr_product(pool, i, a->items);
        for (int j = 1; j < b->count; j++) {
            if (count != frit_expr_product(pool, j, b->items)) continue;
            a->count = i;
            b->count = j;
            return;
        }
    }
}

/* Axes that a reshape leaves alone keep their coordinates, even those outside the tensor. */
frit_axes frit_reshaped_at(frit_value from, const frit_axes *at, frit_value to) {
    frit_pool *pool = from->node->graph->pool;
    frit_axes moved = {.count = to->type.rank};
    for (int i = 0, j = 0; j < to->type.rank;) {
        frit_extents before = {from->type.rank - i, from->type.shape + i},
                     after = {to->type.rank - j, to->type.shape + j};
        shorten_to_match(&before, &after, pool);
        regroup(at->items + i, before, after, moved.items + j, pool);
        i += before.count;
        j += after.count;
    }
    return moved;
}

static void through_reshape(const frit_node *node, const frit_axes *at, frit_axes *inner) {
    *inner = frit_reshaped_at(node->results, at, node->operands[0]);
}

static void through_transpose(const frit_node *node, const frit_axes *at, frit_axes *inner) {
    for (int axis = 0; axis < at->count; axis++)
        inner->items[node->attributes.axes.items[axis]] = at->items[axis];
}

/* An extent that may turn out to be 1 gets a stride of 0 or 1, chosen at run time. */
static void through_broadcast(const frit_node *node, const frit_axes *at, frit_axes *inner) {
    frit_expr zero = frit_expr_index(node->graph->pool, 0),
              one = frit_expr_index(node->graph->pool, 1);
    for (int axis = 0; axis < inner->count; axis++) {
        int64_t target = node->attributes.axes.items[axis];
        frit_expr extent = node->operands[0]->type.shape[axis];
        frit_expr stride = extent == node->results->type.shape[target]
                               ? one
                               : frit_expr_select(frit_expr_eq(extent, one), zero, one);
        inner->items[axis] = frit_expr_mul(at->items[target], stride);
    }
}

static void through_slice(const frit_node *node, const frit_axes *at, frit_axes *inner) {
    const frit_attributes *slice = &node->attributes;
    for (int axis = 0; axis < at->count; axis++)
        inner->items[axis] = frit_expr_add(
            slice->starts.items[axis], frit_expr_times(at->items[axis], slice->steps.items[axis]));
}

static void through_unfold(const frit_node *node, const frit_axes *at, frit_axes *inner) {
    const frit_attributes *unfold = &node->attributes;
    for (int axis = 0; axis < inner->count; axis++) inner->items[axis] = at->items[axis];
    for (int i = 0; i < unfold->axes.count; i++) {
        frit_expr *coordinate = &inner->items[unfold->axes.items[i]];
        *coordinate =
            frit_expr_add(frit_expr_times(*coordinate, unfold->steps.items[i]),
                          frit_expr_times(at->items[inner->count + i], unfold->dilations.items[i]));
    }
}

static frit_expr compute_view(request asked) {
    static void (*const through[FRIT_OP_COUNT])(const frit_node *, const frit_axes *,
                                                frit_axes *) = {
        [FRIT_OP_RESHAPE] = through_reshape,     [FRIT_OP_TRANSPOSE] = through_transpose,
        [FRIT_OP_BROADCAST] = through_broadcast, [FRIT_OP_SLICE] = through_slice,
        [FRIT_OP_UNFOLD] = through_unfold,
    };
    frit_axes inner = {.count = asked.node->operands[0]->type.rank};
    through[asked.node->op](asked.node, asked.at, &inner);
    return operand_at(asked, 0, &inner);
}

/* ---- Joins and gathers ---- */

static frit_expr operand_if(request asked, int operand, const frit_axes *at, frit_expr condition) {
    asked.guard = frit_expr_and(asked.guard, condition);
    return operand_at(asked, operand, at);
}

static frit_expr compute_pad(request asked) {
    const frit_attributes *pad = &asked.node->attributes;
    frit_axes inner = *asked.at;
    frit_expr inside = frit_expr_bool(asked.scheduler->pool, true);
    for (int axis = 0; axis < inner.count; axis++) {
        if (frit_expr_is(pad->low.items[axis], 0) && frit_expr_is(pad->high.items[axis], 0))
            continue;
        inner.items[axis] = frit_expr_sub(inner.items[axis], pad->low.items[axis]);
        inside = frit_expr_and(
            inside, is_inside(inner.items[axis], asked.node->operands[0]->type.shape[axis]));
    }
    frit_expr kept = operand_if(asked, 0, &inner, inside);
    return frit_expr_select(inside, kept, operand_at(asked, 1, &(frit_axes){0}));
}

/* Halves the operands [first, last), the first of which starts at `start`. */
static frit_expr choose_operand(request asked, int first, int last, frit_expr start) {
    int64_t axis = asked.node->attributes.axis;
    frit_expr position = asked.at->items[axis];
    if (last - first == 1) {
        frit_axes inner = *asked.at;
        inner.items[axis] = frit_expr_sub(position, start);
        return operand_if(
            asked, first, &inner,
            is_inside(inner.items[axis], asked.node->operands[first]->type.shape[axis]));
    }
    int middle = (first + last) / 2;
    frit_expr border = start;
    for (int i = first; i < middle; i++)
        border = frit_expr_add(border, asked.node->operands[i]->type.shape[axis]);
    frit_expr before = choose_operand(asked, first, middle, start);
    return frit_expr_select(frit_expr_lt(position, border), before,
                            choose_operand(asked, middle, last, border));
}

static frit_expr compute_join(request asked) {
    if (asked.node->op == FRIT_OP_PAD) return compute_pad(asked);
    return choose_operand(asked, 0, asked.node->operand_count,
                          frit_expr_index(asked.scheduler->pool, 0));
}

frit_expr frit_position_of(frit_expr index, frit_expr extent) {
    index = frit_expr_cast(index, FRIT_INDEX);
    index = frit_expr_min(frit_expr_max(index, frit_expr_times(extent, -1)),
                          frit_expr_plus(extent, -1));
    return frit_expr_select(frit_expr_lt(index, frit_expr_index(extent->pool, 0)),
                            frit_expr_add(index, extent), index);
}

static frit_expr compute_gather(request asked) {
    frit_type table = asked.node->operands[0]->type;
    int axis = (int)asked.node->attributes.axis;
    frit_axes which = {.count = asked.node->operands[1]->type.rank}, inner = {.count = table.rank};
    for (int i = 0; i < which.count; i++) which.items[i] = asked.at->items[axis + i];
    for (int i = 0; i < inner.count; i++)
        if (i != axis) inner.items[i] = asked.at->items[i < axis ? i : i + which.count - 1];
    frit_expr extent = table.shape[axis], zero = frit_expr_index(extent->pool, 0);
    inner.items[axis] = frit_position_of(operand_at(asked, 1, &which), extent);
    return operand_if(asked, 0, &inner, frit_expr_lt(zero, extent));
}

/* ---- Short reductions ---- */

frit_axes frit_reduced_operand_at(const frit_node *node, const frit_axes *kept,
                                  const frit_expr *reduced) {
    frit_integers axes = node->attributes.axes;
    frit_axes at = {0};
    for (int axis = 0, next = 0; axis < node->operands[0]->type.rank; axis++) {
        bool is_reduced = next < axes.count && axes.items[next] == axis;
        frit_axes_push(&at, is_reduced ? reduced[next] : kept->items[axis - next]);
        next += is_reduced;
    }
    return at;
}

static frit_expr compute_reduction(request asked) {
    const frit_node *node = asked.node;
    frit_pool *pool = asked.scheduler->pool;
    frit_primitive combiner = frit_combiner_of(node->op);
    frit_expr total = frit_combiner_identity(pool, combiner, node->results->type.dtype);
    bool fuses = is_fusable_product(asked.scheduler, node->operands[0]);
    for (int64_t term = 0; term < frit_reduced_terms(node); term++) {
        frit_expr reduced[FRIT_MAX_RANK];
        for (int64_t i = node->attributes.axes.count - 1, rest = term; i >= 0; i--) {
            int64_t extent =
                node->operands[0]->type.shape[node->attributes.axes.items[i]]->number.integer;
            reduced[i] = frit_expr_index(pool, rest % extent);
            rest /= extent;
        }
        frit_axes inner = frit_reduced_operand_at(node, asked.at, reduced);
        total = frit_accumulate(combiner, !fuses, total, operand_at(asked, 0, &inner));
    }
    return total;
}

static frit_expr compute(frit_scheduler *scheduler, frit_value value, const frit_axes *at,
                         frit_expr guard) {
    static frit_expr (*const families[FRIT_FAMILY_COUNT])(request) = {
        [FRIT_FAMILY_SOURCE] = compute_source, [FRIT_FAMILY_POINTWISE] = compute_pointwise,
        [FRIT_FAMILY_VIEW] = compute_view,     [FRIT_FAMILY_JOIN] = compute_join,
        [FRIT_FAMILY_GATHER] = compute_gather, [FRIT_FAMILY_REDUCE] = compute_reduction,
    };
    frit_expr (*rule)(request) = families[frit_node_family(value->node)];
    FRIT_ASSERT(scheduler->graph->error, rule);
    return rule((request){scheduler, value->node, at, guard});
}

static frit_expr element(frit_scheduler *scheduler, frit_value value, const frit_axes *at,
                         frit_expr guard) {
    if (frit_type_is_empty(value->type)) guard = frit_expr_bool(scheduler->pool, false);
    /* An interned load of the value itself serves as the key. */
    frit_expr key = frit_expr_load(value->id, value->type.dtype, guard, at->count, at->items);
    if (frit_expr_is_constant(key)) return key;
    frit_expr known = frit_table_find_pointer(&scheduler->elements, key);
    if (known) return known;
    const frit_facts *facts = frit_facts_of(scheduler, value);
    if (facts->reshaped) {
        frit_axes moved = frit_reshaped_at(value, at, facts->reshaped);
        return element(scheduler, facts->reshaped, &moved, guard);
    }
    known = facts->stored ? load(facts->buffer, at, guard) : compute(scheduler, value, at, guard);
    frit_table_put_pointer(&scheduler->elements, key, known);
    return known;
}

frit_expr frit_element(frit_scheduler *scheduler, frit_value value, const frit_axes *at) {
    return element(scheduler, value, at, frit_expr_bool(scheduler->pool, true));
}

frit_expr frit_compute_element(frit_scheduler *scheduler, frit_value value, const frit_axes *at) {
    return compute(scheduler, value, at, frit_expr_bool(scheduler->pool, true));
}
