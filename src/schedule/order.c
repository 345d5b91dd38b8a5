/* Nests for the ops that meet their elements in order: scatter, scan and argsort. On a CPU, each
 * line along the axis belongs to one thread, so that the order holds.
 *
 * They write their result as a part of itself. Nothing follows a part or shares its loops, and none
 * could: an element is not final when it is first written. */
#include "schedule/pointwise.h"
#include "schedule/scheduler.h"

/* A nest over all the axes of the result but the node's own. */
typedef struct lines {
    frit_nest nest;
    frit_buffer *whole;
    frit_axes at; /* the caller fills in the node's axis */
} lines;

static frit_value kept_as(const frit_scheduler *scheduler, const frit_node *node) {
    frit_value reshaped = frit_facts_of(scheduler, node->results)->reshaped;
    return reshaped ? reshaped : node->results;
}

static lines lines_of(frit_scheduler *scheduler, const frit_node *node, frit_nest_kind kind) {
    frit_buffer *whole = frit_stage_for(scheduler, kept_as(scheduler, node)).buffer;
    lines found = {.nest = {.kind = kind, .frozen = whole->frozen},
                   .whole = whole,
                   .at = frit_counters_for(frit_shape_of(node->results), 0)};
    for (int axis = 0; axis < found.at.count; axis++)
        if (axis != node->attributes.axis)
            frit_axes_push_counter(&found.nest.axes, found.at.items[axis]);
    return found;
}

/* Has the nest go along the node's axis, and returns the counter for that. */
static frit_expr go_along(lines *found, const frit_node *node) {
    int64_t axis = node->attributes.axis;
    found->at.items[axis] =
        frit_expr_variable(FRIT_FIRST_REDUCED_TAG, found->whole->shape.items[axis]);
    frit_axes_push_counter(&found->nest.reduced, found->at.items[axis]);
    return found->at.items[axis];
}

static frit_expr load_whole(const lines *found, const frit_axes *at, frit_expr guard) {
    return frit_expr_load(found->whole->id, found->whole->dtype, guard, at->count, at->items);
}

static frit_buffer *all_as_part(frit_scheduler *scheduler, frit_buffer *whole) {
    frit_expr zero = frit_expr_index(scheduler->pool, 0);
    return frit_part_new(scheduler, whole, 0, zero, whole->shape.items[0]);
}

static void finish(frit_scheduler *scheduler, lines *found, frit_expr value) {
    FRIT_PUSH(scheduler->arena, &found->nest.stores,
              (frit_store){all_as_part(scheduler, found->whole), found->at, value});
    frit_append_nest(scheduler, found->nest);
}

static frit_expr combined(const frit_node *node, frit_expr so_far, frit_expr more) {
    frit_primitive op = frit_combiner_named(node->attributes.combine);
    return op == FRIT_COMBINE_SET ? more
                                  : frit_pointwise(op, more->dtype, (frit_expr[]){so_far, more});
}

/* A scatter along several axes is one along their product, between reshapes. Where that is an
 * output, it is done there, and not copied there afterwards. */
void frit_find_reshaped_scatters(frit_scheduler *scheduler) {
    for (int i = 0; i < scheduler->graph->outputs.count; i++) {
        frit_value output = scheduler->graph->outputs.items[i].value;
        if (output->node->op != FRIT_OP_RESHAPE || frit_type_is_empty(output->type) ||
            !frit_facts_of(scheduler, output)->output)
            continue;
        frit_value flat = output->node->operands[0];
        frit_facts *facts = frit_facts_of(scheduler, flat);
        if (flat->node->op == FRIT_OP_SCATTER && !facts->output && !facts->frozen &&
            !facts->reshaped)
            facts->reshaped = output;
    }
}

static void copy_operand(frit_scheduler *scheduler, const frit_node *node, frit_value kept,
                         frit_buffer *whole) {
    if (frit_add_extended_input(scheduler, whole)) return;
    frit_stage copy = {.buffer = all_as_part(scheduler, whole),
                       .at = frit_counters_for(frit_shape_of(kept), 0)};
    frit_axes at = frit_reshaped_at(kept, &copy.at, node->results);
    copy.value = frit_element(scheduler, node->operands[0], &at);
    frit_add_stage(scheduler, &copy);
}

static void add_scatter(frit_scheduler *scheduler, const frit_node *node) {
    int axis = (int)node->attributes.axis;
    frit_value kept = kept_as(scheduler, node);
    lines found = lines_of(scheduler, node, FRIT_NEST_SERIAL);
    copy_operand(scheduler, node, kept, found.whole);
    if (frit_type_is_empty(node->operands[2]->type)) return;

    frit_axes which = frit_counters_for(frit_shape_of(node->operands[1]), FRIT_FIRST_REDUCED_TAG),
              update = {0};
    for (int i = 0; i < which.count; i++)
        frit_axes_push_counter(&found.nest.reduced, which.items[i]);
    for (int i = 0; i < node->operands[2]->type.rank; i++)
        frit_axes_push(&update, i < axis                 ? found.at.items[i]
                                : i < axis + which.count ? which.items[i - axis]
                                                         : found.at.items[i - which.count + 1]);
    found.at.items[axis] = frit_position_of(frit_element(scheduler, node->operands[1], &which),
                                            node->results->type.shape[axis]);
    found.at = frit_reshaped_at(node->results, &found.at, kept);
    found.nest.combine = frit_combiner_named(node->attributes.combine);
    /* As the term, this load also keeps a scatter that only sets behind the copy. */
    found.nest.term = load_whole(&found, &found.at, frit_expr_bool(scheduler->pool, true));
    finish(scheduler, &found,
           combined(node, found.nest.term, frit_element(scheduler, node->operands[2], &update)));
}

/* Regrouping changes how floats round, and in a product, whether 0 meets an infinity. */
static bool may_regroup(const frit_plan *plan, frit_primitive combine, frit_dtype dtype) {
    if (!frit_dtype_is(dtype, FRIT_FLOATS)) return true;
    return combine != FRIT_OP_MUL && (combine != FRIT_OP_ADD || !plan->settings.strict);
}

/* Whether a GPU does better with several threads to a line. */
static bool shares_lines(const frit_plan *plan, const lines *found, const frit_node *node) {
    enum { SHORT_LINE = 16 };
    int64_t axis = node->attributes.axis;
    const frit_axes *others = &found->nest.axes;
    if (!frit_is_for_gpu(plan) || found->whole->shape.items[axis]->range.max <= SHORT_LINE ||
        !may_regroup(plan, frit_combiner_named(node->attributes.combine), found->whole->dtype))
        return false;
    return axis == found->at.count - 1 ||
           frit_axes_size(plan->pool, others)->range.min < FRIT_ENOUGH_THREADS;
}

static void add_scan(frit_scheduler *scheduler, const frit_node *node) {
    lines found = lines_of(scheduler, node, FRIT_NEST_SERIAL);
    frit_expr along = go_along(&found, node),
              is_later = frit_expr_lt(frit_expr_index(scheduler->pool, 0), along);
    frit_axes before = found.at;
    before.items[node->attributes.axis] = frit_expr_plus(along, -1);
    frit_expr x = frit_element(scheduler, node->operands[0], &found.at);
    if (shares_lines(scheduler->plan, &found, node)) {
        found.nest.kind = FRIT_NEST_SCAN;
        found.nest.combine = frit_combiner_named(node->attributes.combine);
        found.nest.term = x;
        finish(scheduler, &found,
               found.nest.total = frit_expr_register(scheduler->pool, 0, x->dtype, 1));
        return;
    }
    finish(scheduler, &found,
           frit_expr_select(is_later, combined(node, load_whole(&found, &before, is_later), x), x));
}

/* An i64 that sorts as x does. A float's bits do, once a negative one's magnitude is turned over.
 */
static frit_expr sort_key(frit_expr x) {
    if (x->dtype == FRIT_BOOL) return frit_pointwise(FRIT_OP_CONVERT, FRIT_I64, &x);
    if (x->dtype == FRIT_U64)
        return frit_expr_xor(frit_expr_cast(x, FRIT_I64),
                             frit_expr_constant(x->pool, FRIT_I64, frit_number_lowest(FRIT_I64)));
    if (!frit_dtype_is(x->dtype, FRIT_FLOATS)) return frit_expr_cast(x, FRIT_I64);
    frit_dtype same_width = frit_dtype_of(FRIT_KIND_SIGNED, frit_dtypes[x->dtype].size);
    frit_expr bits =
        frit_expr_bitcast(frit_expr_add(x, frit_expr_real(x, 0)), same_width); /* -0 + 0 is 0 */
    frit_expr highest = frit_expr_constant(x->pool, same_width, frit_number_highest(same_width));
    bits = frit_expr_select(frit_expr_lt(bits, frit_expr_integer(bits, 0)),
                            frit_expr_xor(bits, highest), bits);
    return frit_expr_cast(frit_expr_select(frit_expr_ne(x, x), highest, bits), FRIT_I64);
}

static void add_sort(frit_scheduler *scheduler, const frit_node *node) {
    lines found = lines_of(scheduler, node, FRIT_NEST_SORT);
    if (frit_expr_is_constant(go_along(&found, node))) {
        found.nest.kind = FRIT_NEST_SERIAL;
        finish(scheduler, &found, frit_expr_constant(scheduler->pool, FRIT_I64, (frit_number){0}));
        return;
    }
    frit_expr key = sort_key(frit_element(scheduler, node->operands[0], &found.at));
    found.nest.term = node->attributes.descending ? frit_expr_unary(FRIT_SCALAR_NOT, key) : key;
    finish(scheduler, &found,
           found.nest.total = frit_expr_register(scheduler->pool, 0, FRIT_I64, 1));
}

void frit_add_ordered(frit_scheduler *scheduler, const frit_node *node) {
    if (frit_type_is_empty(node->results->type)) {
        frit_stage_for(scheduler, node->results);
    } else {
        (node->op == FRIT_OP_SCATTER ? add_scatter
         : node->op == FRIT_OP_SCAN  ? add_scan
                                     : add_sort)(scheduler, node);
    }
}
