/* Arranges a contraction for a register tile.
 *
 * The tile reads its left factor a scalar at a time, where it lies unless that would be slow, and
 * its right factor from panels. Either factor can take either side, and the axes of rows, columns
 * and depth can come in any order. So a permutation is part of the packing, or costs nothing. */
#include <math.h>
#include <string.h>

#include "schedule/contraction.h"

enum {
    SHORTEST_RUN = 8,        /* that repays opening its loop */
    COPY_REPAID = 8,         /* by this many vectors of columns */
    MOST_SHARING_ROWS = 512, /* one task can take them all, and so pack each panel only once */
    FEWEST_SHARING_ROWS = 64,
    FEW_ROWS = 24,
    ENOUGH_PANELS = 8, /* to give the threads tasks without cutting the rows */
    PAGE_BYTES = 4096,
};

static double typical_size(const frit_plan *plan, const frit_axes *counters) {
    return frit_plan_estimate(plan, frit_axes_size(plan->pool, counters));
}

static frit_expr last_of(const frit_axes *counters) {
    return counters->count ? counters->items[counters->count - 1] : NULL;
}

static bool is_among(frit_expr counter, const frit_axes *counters) {
    for (int i = 0; i < counters->count; i++)
        if (counters->items[i] == counter) return true;
    return false;
}

static void append(frit_axes *axes, const frit_axes *more) {
    for (int i = 0; i < more->count; i++) frit_axes_push(axes, more->items[i]);
}

static bool has_pairs(const frit_contraction *contraction) {
    return frit_dtype_is(contraction->result.buffer->dtype, FRIT_INTEGERS);
}

/* ---- The order of the axes ---- */

static void sort_like_memory(const frit_plan *plan, frit_expr element, frit_axes *counters) {
    frit_axes before = *counters;
    int order[FRIT_MAX_AXES];
    for (int i = 0; i < before.count; i++) order[i] = i;
    frit_order_like_memory(plan, element, before.count, before.items, order);
    for (int i = 0; i < before.count; i++) counters->items[i] = before.items[order[i]];
}

static void sort_as_wanted(const frit_contraction *contraction, frit_axes *counters) {
    frit_axes sorted = {0};
    for (int i = 0; i < contraction->result.at.count; i++) {
        frit_expr counter = contraction->result.at.items[contraction->wanted[i]];
        if (is_among(counter, counters)) frit_axes_push(&sorted, counter);
    }
    *counters = sorted;
}

/* Whether vectors of columns can be stored whole, in the order that is wanted. */
static bool stores_as_wanted(const frit_contraction *contraction) {
    return is_among(frit_innermost_counter(&contraction->result, contraction->wanted),
                    &contraction->right.own);
}

static void sort_axes(const frit_plan *plan, frit_contraction *contraction) {
    sort_like_memory(plan, contraction->left.element, &contraction->summed);
    sort_like_memory(plan, contraction->left.element, &contraction->left.own);
    if (contraction->is_bound && stores_as_wanted(contraction)) {
        sort_as_wanted(contraction, &contraction->right.own);
    } else if (!contraction->right.frozen) {
        sort_like_memory(plan, contraction->right.element, &contraction->right.own);
    }
}

/* The last few summed axes, which the left factor has evenly spaced, make up a run. */
static int first_axis_of_run(const frit_plan *plan, const frit_contraction *contraction) {
    frit_expr left = contraction->left.element;
    const frit_expr *summed = contraction->summed.items;
    int first = contraction->summed.count - 1;
    if (left->op != FRIT_SCALAR_LOAD) return first;
    frit_expr address =
        frit_buffer_address(plan->pool, frit_plan_buffer_of(plan, left), left->operands + 1);
    while (first > 0 && frit_counters_continue(address, summed[first - 1], summed[first])) first--;
    return first;
}

/* ---- What an arrangement costs ---- */

static frit_tile tile_for(const frit_plan *plan, const frit_contraction *contraction) {
    return frit_choose_tile(plan, contraction->result.buffer->dtype,
                            frit_axes_size(plan->pool, &contraction->left.own),
                            frit_axes_size(plan->pool, &contraction->right.own));
}

/* Whether a strip of the left factor has runs too short for a loop, or so far apart along them that
 * it leaves the first-level cache. Addresses a page apart share one set of that. */
static bool is_slow_in_place(const frit_plan *plan, const frit_contraction *contraction) {
    const frit_axes *summed = &contraction->summed;
    frit_expr left = contraction->left.element;
    int first = first_axis_of_run(plan, contraction);
    double length = frit_plan_estimate(
        plan, frit_counters_size(plan->pool, summed->count - first, summed->items + first));
    bool is_short = first > 0 && length < SHORTEST_RUN;
    if (is_short && first > 1) return true;
    frit_expr moving = is_short ? summed->items[0] : last_of(summed);
    int64_t step = (int64_t)frit_load_step(plan, left, moving) * frit_dtypes[left->dtype].size;
    if (step < FRIT_ALIGNMENT) return false;
    double spacing = fmin(fmax((double)(step & -step), FRIT_ALIGNMENT), PAGE_BYTES);
    return typical_size(plan, summed) / (is_short ? length : 1) * spacing >
           (double)plan->settings.target->level1_bytes / 2;
}

/* One with no guard, and no index from data: a tile works out where its rows start even if the sum
 * is empty, and there may then be no index to read. */
static bool is_plain_load(const frit_plan *plan, frit_expr a) {
    if (a->op != FRIT_SCALAR_LOAD || !frit_expr_is(a->operands[0], true)) return false;
    frit_expr_list loads = {0};
    frit_expr_collect(plan->arena, a, FRIT_SCALAR_LOAD, &loads);
    return loads.count == 1;
}

/* A copy of sliding windows would be many times their source, so they always stay in place. */
static bool copies_left(const frit_plan *plan, const frit_contraction *contraction, int lanes) {
    frit_expr left = contraction->left.element;
    if (!is_plain_load(plan, left)) return !frit_expr_is_constant(left);
    if (has_pairs(contraction))
        return frit_load_step(plan, left, last_of(&contraction->summed)) != 1;
    double source =
        frit_plan_estimate(plan, frit_buffer_size(plan->pool, frit_plan_buffer_of(plan, left)));
    double copy = typical_size(plan, &contraction->batch) *
                  typical_size(plan, &contraction->left.own) *
                  typical_size(plan, &contraction->summed);
    return frit_enabled(&plan->settings, FRIT_OPTIMIZE_LAYOUT) && copy <= source &&
           typical_size(plan, &contraction->right.own) >= COPY_REPAID * lanes &&
           is_slow_in_place(plan, contraction);
}

static bool is_dense_along(const frit_plan *plan, frit_expr element, frit_expr counter) {
    frit_expr load = frit_largest_load(plan, element);
    return !load || (counter && frit_load_step(plan, load, counter) <= 1);
}

/* Cycles to move one element of a factor into vectors along an axis: as it is, turned from
 * vectors along another axis, or by itself. */
static double moving_cycles(const frit_plan *plan, const frit_factor *factor, int lanes,
                            frit_expr along, frit_expr across) {
    if (factor->frozen) return 0;
    if (is_dense_along(plan, factor->element, along)) return 3.0 / lanes;
    return is_dense_along(plan, factor->element, across) ? 6.0 / lanes : 2;
}

static double cycles_of(const frit_plan *plan, const frit_contraction *contraction) {
    const frit_factor *left = &contraction->left, *right = &contraction->right;
    frit_tile tile = tile_for(plan, contraction);
    frit_expr position = last_of(&contraction->summed);
    double rows = typical_size(plan, &left->own), columns = typical_size(plan, &right->own);
    double step = frit_tile_cycles(plan, tile, frit_axes_size(plan->pool, &left->own),
                                   frit_axes_size(plan->pool, &right->own));
    if (copies_left(plan, contraction, tile.lanes)) {
        step += 2 * rows * moving_cycles(plan, left, tile.lanes, position, last_of(&left->own));
    } else if (left->element->op == FRIT_SCALAR_LOAD && is_slow_in_place(plan, contraction)) {
        step *= 1.25;
    }
    step += columns * moving_cycles(plan, right, tile.lanes, last_of(&right->own), position);
    return step * typical_size(plan, &contraction->summed) +
           (stores_as_wanted(contraction) ? 0 : 1.5 * rows * columns);
}

static frit_contraction with_sides_swapped(const frit_contraction *contraction) {
    frit_contraction swapped = *contraction;
    swapped.left = contraction->right;
    swapped.right = contraction->left;
    return swapped;
}

/* The factors change sides only for a clear gain, and a frozen one always keeps its panels. */
static void choose_sides(const frit_plan *plan, frit_contraction *contraction) {
    frit_contraction swapped = with_sides_swapped(contraction);
    sort_axes(plan, contraction);
    if (!swapped.right.own.count || contraction->right.frozen || has_pairs(contraction) ||
        !frit_enabled(&plan->settings, FRIT_OPTIMIZE_LAYOUT))
        return;
    sort_axes(plan, &swapped);
    if (cycles_of(plan, &swapped) < 0.95 * cycles_of(plan, contraction)) *contraction = swapped;
}

/* ---- The nest ---- */

static void copy_left(frit_scheduler *scheduler, frit_contraction *contraction) {
    frit_axes counters = contraction->batch;
    append(&counters, &contraction->left.own);
    append(&counters, &contraction->summed);
    contraction->left.element = frit_copy_factor(scheduler, &contraction->left, &counters);
}

/* Puts both factors in terms of a run and a position in it, and gives those two counters. */
static frit_axes count_in_runs(const frit_plan *plan, frit_contraction *contraction) {
    const frit_axes *summed = &contraction->summed;
    int first = first_axis_of_run(plan, contraction), rest = summed->count - first;
    frit_expr sizes[] = {frit_counters_size(plan->pool, first, summed->items),
                         frit_counters_size(plan->pool, rest, summed->items + first)};
    frit_axes depth = frit_counters_for((frit_extents){2, sizes}, FRIT_FIRST_REDUCED_TAG);
    frit_axes at = frit_counters_at(depth.items[0], first, summed->items),
              in_run = frit_counters_at(depth.items[1], rest, summed->items + first);
    append(&at, &in_run);
    frit_expr *elements[] = {&contraction->left.element, &contraction->right.element};
    for (int i = 0; i < FRIT_COUNT(elements); i++)
        *elements[i] = frit_expr_substitute(*elements[i], at.count, summed->items, at.items);
    return depth;
}

/* A task that packs its own panels leaves them in its cache, and so saves a trip through memory.
 * But tasks or bands that cut the rows would each pack the same ones. */
static bool packs_ahead(const frit_plan *plan, const frit_contraction *contraction,
                        frit_tile tile) {
    double rows = typical_size(plan, &contraction->left.own);
    double panels = typical_size(plan, &contraction->batch) *
                    ceil(typical_size(plan, &contraction->right.own) / (tile.vectors * tile.lanes));
    bool may_be_banded =
        contraction->batch.count &&
        frit_axes_size(plan->pool, &contraction->left.own)->range.max > MOST_SHARING_ROWS / 2;
    return contraction->right.frozen || may_be_banded || tile.pairs ||
           rows > (panels >= ENOUGH_PANELS ? MOST_SHARING_ROWS : FEWEST_SHARING_ROWS);
}

static void pack_right(frit_scheduler *scheduler, const frit_contraction *contraction,
                       frit_nest *nest) {
    frit_factor right = contraction->right;
    frit_expr flat = frit_flat_position(scheduler->pool, &right.own);
    frit_expr column =
        frit_expr_variable(FRIT_FIRST_FREE_TAG, frit_axes_size(scheduler->pool, &right.own));
    frit_axes at = contraction->batch,
              columns = frit_counters_at(column, right.own.count, right.own.items);
    append(&at, &nest->reduced);
    frit_axes_push(&at, column);
    right.element =
        frit_expr_substitute(right.element, columns.count, right.own.items, columns.items);
    nest->factor = frit_expr_substitute(
        frit_pack_factor(scheduler, &right, &at,
                         frit_axes_size(scheduler->pool, &contraction->left.own), &nest->tile),
        1, &column, &flat);
}

/* The result's axes as the nest goes over them, those of extent 1 first. */
static void order_loops(const frit_contraction *contraction, int *order) {
    const frit_axes *at = &contraction->result.at;
    frit_axes loops = contraction->batch;
    append(&loops, &contraction->left.own);
    append(&loops, &contraction->right.own);
    for (int axis = 0; axis < at->count; axis++)
        if (frit_expr_is_constant(at->items[axis])) *order++ = axis;
    for (int i = 0; i < loops.count; i++) order[i] = loops.items[i]->tag;
}

static void take_factors(const frit_contraction *contraction, frit_nest *nest) {
    nest->term = contraction->left.element;
    nest->factor = contraction->right.element;
    nest->tile.batch_axes = contraction->batch.count;
    nest->tile.row_axes = contraction->left.own.count;
}

static void arrange_for_cpu(frit_scheduler *scheduler, frit_contraction *contraction,
                            frit_nest *nest) {
    const frit_plan *plan = scheduler->plan;
    if (has_pairs(contraction)) frit_narrow_factors(contraction);
    choose_sides(plan, contraction);
    nest->tile = tile_for(plan, contraction);
    if (copies_left(plan, contraction, nest->tile.lanes)) copy_left(scheduler, contraction);
    nest->reduced = count_in_runs(plan, contraction);
    if (nest->tile.pairs) frit_pair_up(contraction, &nest->reduced.items[1]);
    take_factors(contraction, nest);
    bool is_packed = packs_ahead(plan, contraction, nest->tile);
    bool is_shallow =
        !is_packed && frit_axes_size(plan->pool, &contraction->left.own)->range.max <= FEW_ROWS;
    nest->tile.packing = frit_choose_packing(
        plan, nest->total->dtype, nest->tile, frit_counter_extent(nest->reduced.items[0]),
        frit_counter_extent(nest->reduced.items[1]), is_shallow);
    if (is_packed) pack_right(scheduler, contraction, nest);
}

/* A work group reads both factors where they lie, so the sides only have to suit the stores. */
static void arrange_for_gpu(const frit_plan *plan, frit_contraction *contraction, frit_nest *nest) {
    frit_contraction swapped = with_sides_swapped(contraction);
    if (contraction->is_bound && stores_as_wanted(&swapped)) *contraction = swapped;
    sort_axes(plan, contraction);
    nest->tile = frit_choose_group_tile(plan, nest->total->dtype,
                                        frit_axes_size(plan->pool, &contraction->batch),
                                        frit_axes_size(plan->pool, &contraction->left.own),
                                        frit_axes_size(plan->pool, &contraction->right.own));
    nest->reduced = count_in_runs(plan, contraction);
    take_factors(contraction, nest);
}

void frit_add_product(frit_scheduler *scheduler, frit_contraction *contraction) {
    frit_stage *result = &contraction->result;
    frit_nest nest = {.kind = FRIT_NEST_PRODUCT,
                      .combine = FRIT_OP_ADD,
                      .total = frit_expr_register(scheduler->pool, 0, result->buffer->dtype, 1)};
    if (frit_is_for_gpu(scheduler->plan)) {
        arrange_for_gpu(scheduler->plan, contraction, &nest);
    } else {
        arrange_for_cpu(scheduler, contraction, &nest);
    }

    int order[FRIT_MAX_AXES] = {0};
    order_loops(contraction, order);
    bool as_wanted = contraction->is_bound && stores_as_wanted(contraction);
    if (result->layout_is_free)
        memcpy(result->buffer->order, as_wanted ? contraction->wanted : order, sizeof order);
    result->value = nest.total;
    frit_add_nest(scheduler, nest, result, order);
}
