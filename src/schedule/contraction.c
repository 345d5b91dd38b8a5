/* Describes a `dot` as a contraction. Most go on a register tile (product.c). One with no columns
 * to put in a vector, such as a depthwise convolution, is a plain reduction. */
#include "schedule/contraction.h"
#include "ops/axes.h"

#include <string.h>

#include "schedule/split.h"

enum {
    FEWEST_COLUMNS = 4,
    FEWEST_FOR_GROUP = 5,   /* rows, and columns */
    FURTHEST_CONSUMER = 32, /* how far to look for what decides the result's layout */
};

/* Where the result's axes of rows and of columns start. */
static int first_row_axis(const frit_node *node) {
    return node->attributes.left_batch.count;
}

static int first_column_axis(const frit_node *node) {
    return node->operands[0]->type.rank - node->attributes.left_sum.count;
}

static int64_t most_elements(const frit_node *node, int first, int last) {
    return frit_expr_product(node->graph->pool, last - first, node->results->type.shape + first)
        ->range.max;
}

static frit_axes summed_counters(const frit_node *node) {
    frit_axes counters = {0};
    for (int i = 0; i < node->attributes.left_sum.count; i++) {
        frit_expr left = node->operands[0]->type.shape[node->attributes.left_sum.items[i]];
        frit_expr right = node->operands[1]->type.shape[node->attributes.right_sum.items[i]];
        frit_axes_push(&counters, frit_expr_variable(FRIT_FIRST_REDUCED_TAG + i,
                                                     frit_expr_is_constant(right) ? right : left));
    }
    return counters;
}

bool frit_product_is_tiled(const frit_scheduler *scheduler, const frit_node *node) {
    frit_axes summed = summed_counters(node);
    int64_t rows = most_elements(node, first_row_axis(node), first_column_axis(node)),
            columns = most_elements(node, first_column_axis(node), node->results->type.rank);
    frit_expr depth = frit_axes_size(scheduler->pool, &summed);
    bool on_gpu = frit_is_for_gpu(scheduler->plan);
    bool has_tile = frit_dtype_is(node->results->type.dtype, FRIT_FLOATS) ||
                    (frit_multiplies_pairs(node) && (on_gpu || frit_expr_is_constant(depth)));
    if (!frit_may(scheduler, FRIT_OPTIMIZE_TILE) || !has_tile || depth->range.max <= 1 ||
        columns <= 1)
        return false;
    if (on_gpu) return rows >= FEWEST_FOR_GROUP && columns >= FEWEST_FOR_GROUP;
    /* Packing on each run pays only if several rows use the panels, and these are mostly full. */
    return frit_facts_of(scheduler, node->operands[1])->frozen ||
           (rows > 1 && columns >= FEWEST_COLUMNS);
}

/* ---- Describing ---- */

static bool has_other_uses(const frit_scheduler *scheduler, frit_value value) {
    for (; frit_facts_of(scheduler, value)->uses == 1; value = value->node->operands[0])
        if (frit_node_family(value->node) != FRIT_FAMILY_VIEW) return false;
    return true;
}

static frit_factor factor_of(frit_scheduler *scheduler, const frit_node *node, int side,
                             const frit_axes *result, const frit_axes *summed) {
    const frit_attributes *dot = &node->attributes;
    frit_integers batch = side ? dot->right_batch : dot->left_batch,
                  sum = side ? dot->right_sum : dot->left_sum;
    frit_value operand = node->operands[side];
    frit_axes at = {0};
    for (int axis = 0, next = side ? first_column_axis(node) : first_row_axis(node);
         axis < operand->type.rank; axis++) {
        int in_batch = frit_integers_find(batch, axis), in_sum = frit_integers_find(sum, axis);
        frit_axes_push(&at, in_sum >= 0 ? summed->items[in_sum]
                                        : result->items[in_batch >= 0 ? in_batch : next++]);
    }
    return (frit_factor){.node = operand->node,
                         .element = frit_element(scheduler, operand, &at),
                         .frozen = frit_facts_of(scheduler, operand)->frozen,
                         .has_other_uses = has_other_uses(scheduler, operand)};
}

/* A batch axis along which the right factor is only broadcast gives more rows. */
static frit_axes *list_for(frit_contraction *contraction, const frit_node *node, int axis) {
    if (axis >= first_column_axis(node)) return &contraction->right.own;
    bool is_shared = axis < first_row_axis(node) &&
                     frit_expr_uses(contraction->right.element, contraction->result.at.items[axis]);
    return is_shared ? &contraction->batch : &contraction->left.own;
}

/* Follows the result through transposes and arithmetic. An output is row-major, and a reshape, as
 * of heads or groups, is free only of what is. */
static void find_wanted_order(const frit_scheduler *scheduler, frit_value value,
                              frit_contraction *contraction) {
    int order[FRIT_MAX_AXES], rank = value->type.rank;
    for (int i = 0; i < rank; i++) contraction->wanted[i] = order[i] = i;
    for (int hops = 0; hops < FURTHEST_CONSUMER; hops++) {
        const frit_facts *facts = frit_facts_of(scheduler, value);
        const frit_node *next = facts->consumer;
        if (facts->output || frit_only_consumer(scheduler, value, FRIT_OP_RESHAPE)) {
            memcpy(contraction->wanted, order, (size_t)rank * sizeof *order);
            contraction->is_bound = true;
            return;
        }
        if (!next) return;
        if (next->op == FRIT_OP_TRANSPOSE) {
            int before[FRIT_MAX_AXES];
            memcpy(before, order, (size_t)rank * sizeof *order);
            for (int i = 0; i < rank; i++) order[i] = before[next->attributes.axes.items[i]];
        } else if (frit_node_family(next) != FRIT_FAMILY_POINTWISE) {
            return;
        }
        value = next->results;
    }
}

static frit_contraction describe(frit_scheduler *scheduler, const frit_node *node) {
    frit_contraction contraction = {.result = frit_stage_for(scheduler, node->results)};
    frit_axes summed = summed_counters(node), *at = &contraction.result.at;
    contraction.left = factor_of(scheduler, node, 0, at, &summed);
    contraction.right = factor_of(scheduler, node, 1, at, &summed);
    for (int i = 0; i < summed.count; i++)
        frit_axes_push_counter(&contraction.summed, summed.items[i]);
    for (int axis = 0; axis < at->count; axis++)
        frit_axes_push_counter(list_for(&contraction, node, axis), at->items[axis]);
    find_wanted_order(scheduler, node->results, &contraction);
    return contraction;
}

frit_expr frit_innermost_counter(const frit_stage *stage, const int *order) {
    for (int place = stage->at.count - 1; place >= 0; place--)
        if (!frit_expr_is_constant(stage->at.items[order[place]]))
            return stage->at.items[order[place]];
    return NULL;
}

/* Where the factor is computed, the copy can take its place. Made there as well as the factor, it
 * would hold its memory all the way to here, as from a forward pass to the backward one. */
void frit_add_factor_stage(frit_scheduler *scheduler, const frit_factor *factor,
                           frit_stage *stage) {
    if (factor->has_other_uses) {
        frit_add_nest(scheduler, (frit_nest){.kind = FRIT_NEST_MAP}, stage, stage->buffer->order);
    } else {
        frit_add_stage(scheduler, stage);
    }
}

frit_expr frit_copy_factor(frit_scheduler *scheduler, const frit_factor *factor,
                           const frit_axes *counters) {
    frit_axes shape = frit_counters_extents(counters);
    frit_extents extents = {shape.count, shape.items};
    frit_dtype dtype = factor->element->dtype;
    frit_stage copy = {.buffer = frit_buffer_new(scheduler, factor->node, dtype, extents),
                       .at = frit_counters_for(extents, 0)};
    copy.buffer->frozen = factor->frozen;
    copy.value =
        frit_expr_substitute(factor->element, counters->count, counters->items, copy.at.items);
    frit_add_factor_stage(scheduler, factor, &copy);
    return frit_store_place(&(frit_store){copy.buffer, *counters, copy.value});
}

/* ---- As a reduction ---- */

/* Copies a frozen factor so that the result's innermost axis is its innermost too. */
static frit_expr relay_frozen(frit_scheduler *scheduler, const frit_contraction *contraction) {
    const frit_stage *result = &contraction->result;
    frit_expr element = contraction->right.element,
              innermost = frit_innermost_counter(result, result->buffer->order);
    if (!innermost || !frit_expr_uses(element, innermost)) return element;
    frit_axes used = contraction->summed;
    for (int i = 0; i < result->at.count; i++) {
        frit_expr counter = result->at.items[result->buffer->order[i]];
        if (frit_expr_uses(element, counter)) frit_axes_push(&used, counter);
    }
    return frit_copy_factor(scheduler, &contraction->right, &used);
}

static void add_as_reduction(frit_scheduler *scheduler, frit_contraction *contraction) {
    frit_stage *result = &contraction->result;
    frit_expr left = contraction->left.element, right = contraction->right.element;
    if (result->layout_is_free && !frit_order_like_memory(scheduler->plan, left, result->at.count,
                                                          result->at.items, result->buffer->order))
        memcpy(result->buffer->order, contraction->wanted, sizeof contraction->wanted);
    if (contraction->right.frozen && frit_may(scheduler, FRIT_OPTIMIZE_LAYOUT))
        right = relay_frozen(scheduler, contraction);
    frit_nest nest = {
        .combine = FRIT_OP_ADD, .reduced = contraction->summed, .term = frit_expr_mul(left, right)};
    frit_add_reduction(scheduler, nest, result);
}

/* ---- In pieces ---- */

enum {
    RESULTS_IN_TASK = 1024,
    PIECE_MULADDS = 16 * FRIT_GRAIN,
    SHORTEST_PIECE = 512,
};

/* The pieces of a long sum are one more batch axis. */
static void add_pieces(frit_scheduler *scheduler, frit_contraction part,
                       const frit_pieces *pieces) {
    frit_expr *elements[] = {&part.left.element, &part.right.element};
    for (int i = 0; i < FRIT_COUNT(elements); i++)
        *elements[i] = frit_expr_substitute(*elements[i], part.summed.count, part.summed.items,
                                            pieces->at.items);
    part.result = pieces->stage;
    part.summed = pieces->reduced;
    frit_axes_push_counter(&part.batch, part.result.at.items[part.result.at.count - 1]);
    memcpy(part.wanted, part.result.buffer->order, sizeof part.wanted);
    part.is_bound = true;
    (part.summed.count ? frit_add_product : add_as_reduction)(scheduler, &part);
}

/* How many terms a piece should have, or 0 if the results make enough tasks. */
static int64_t choose_length(const frit_plan *plan, const frit_contraction *contraction) {
    frit_pool *pool = plan->pool;
    const frit_axes *at = &contraction->result.at, *batch = &contraction->batch;
    int64_t results = frit_axes_size(pool, at)->range.max;
    int64_t enough = frit_is_for_gpu(plan) ? FRIT_ENOUGH_GROUPS : FRIT_ENOUGH_TASKS;
    if (!results || results > (enough - 1) * RESULTS_IN_TASK ||
        frit_axes_size(pool, batch)->range.max >= enough)
        return 0;
    return PIECE_MULADDS / results > SHORTEST_PIECE ? PIECE_MULADDS / results : SHORTEST_PIECE;
}

static void add_tiled(frit_scheduler *scheduler, frit_contraction *contraction) {
    frit_stage *result = &contraction->result;
    frit_split split =
        frit_split_reduction(scheduler, result, &contraction->summed,
                             frit_expr_mul(contraction->left.element, contraction->right.element),
                             choose_length(scheduler->plan, contraction));
    for (int i = 0; i < split.count; i++) add_pieces(scheduler, *contraction, &split.kinds[i]);
    if (split.count) {
        frit_add_partials(scheduler, &split, FRIT_OP_ADD, result);
    } else {
        frit_add_product(scheduler, contraction);
    }
}

void frit_add_contraction(frit_scheduler *scheduler, const frit_node *node) {
    frit_contraction contraction = describe(scheduler, node);
    if (frit_type_is_empty(node->results->type)) return;
    (frit_product_is_tiled(scheduler, node) ? add_tiled : add_as_reduction)(scheduler,
                                                                            &contraction);
}
