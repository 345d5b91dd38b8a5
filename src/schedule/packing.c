/* Packing a product's right factor into panels ahead of the product. That is a stage like any
 * other: it is prepared once if the factor is frozen, and may join the nest that computes it. */
#include "schedule/contraction.h"

typedef struct narrow_search {
    const frit_plan *plan;
    frit_expr whole;
    double elements;
    int found;
    frit_expr part;
} narrow_search;

/* Whether `a` reads about one value for each element: up to four codes share a byte. */
static bool reads_much(const narrow_search *search, frit_expr a) {
    const frit_plan *plan = search->plan;
    frit_expr load = frit_largest_load(plan, a);
    return load && 4 * frit_plan_estimate(
                           plan, frit_buffer_size(plan->pool, frit_plan_buffer_of(plan, load))) >=
                       search->elements;
}

/* Stops at the outermost parts that read much, and are narrow or else are loads. */
static frit_expr find_parts(frit_rewriter *rewriter, frit_expr a) {
    narrow_search *search = rewriter->data;
    if (a->dtype == FRIT_INDEX || !reads_much(search, a)) return a;
    bool is_narrow = a->dtype != FRIT_BOOL &&
                     frit_dtypes[a->dtype].size < frit_dtypes[search->whole->dtype].size;
    if (!is_narrow && a->op != FRIT_SCALAR_LOAD) return NULL;
    search->found++;
    search->part = is_narrow ? a : search->whole;
    return a;
}

/* What to pack of a frozen operand: the narrow values that it is widened or dequantized from, if
 * all else that it reads is smaller, as scales are. The product then widens each block as it goes.
 */
static frit_expr part_to_pack(const frit_plan *plan, frit_expr whole, frit_extents shape) {
    narrow_search search = {.plan = plan,
                            .whole = whole,
                            .elements = frit_plan_estimate(
                                plan, frit_expr_product(plan->pool, shape.count, shape.items))};
    frit_rewriter rewriter = frit_rewriter_new(frit_arena_child(plan->arena), find_parts, &search);
    frit_rewrite(&rewriter, whole);
    frit_arena_free(rewriter.done.arena);
    return search.found == 1 ? search.part : whole;
}

frit_expr frit_pack_factor(frit_scheduler *scheduler, const frit_factor *factor,
                           const frit_axes *at, frit_tile *tile) {
    frit_axes shape = frit_counters_extents(at);
    frit_extents extents = {shape.count, shape.items};
    frit_stage stage = {.at = frit_counters_for(extents, 0)};
    frit_expr whole = frit_expr_substitute(factor->element, at->count, at->items, stage.at.items);
    stage.value = factor->frozen ? part_to_pack(scheduler->plan, whole, extents) : whole;
    stage.buffer = frit_buffer_new(scheduler, factor->node, stage.value->dtype, extents);
    stage.buffer->packing = tile->packing;
    stage.buffer->frozen = factor->frozen;
    frit_add_factor_stage(scheduler, factor, &stage);
    if (stage.value == whole) tile->panels = stage.buffer;

    frit_expr packed = frit_store_place(&(frit_store){stage.buffer, stage.at, stage.value});
    if (!tile->panels) packed = frit_expr_substitute(whole, 1, &stage.value, &packed);
    return frit_expr_substitute(packed, at->count, stage.at.items, at->items);
}
