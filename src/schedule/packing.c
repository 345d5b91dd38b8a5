/* Packing a product's right factor into panels ahead of the product. That is a stage like any
 * other: it is prepared once if the factor is frozen, and may join the nest that computes it.
 *
 * A frozen factor that is widened or dequantized is packed as what it is made from: its narrow
 * values, and small tables of whatever else varies with the column, such as scales. */
#include "schedule/contraction.h"
#include "schedule/words.h"

enum {
    FEWEST_SHARERS = 8, /* elements for each entry of a table */
    MOST_THIN_ROWS = 8,
    THIN_HEIGHT = 4, /* rows in a strip */
};

typedef struct packer {
    frit_scheduler *scheduler;
    const frit_factor *factor;
    frit_axes at; /* the batch counters, then the run, the position in it and the column */
    frit_expr whole, position, column;
    frit_tile *tile;
    int parts;
    frit_expr part; /* the narrow values */
} packer;

static double elements_of(const packer *state, const frit_axes *at) {
    const frit_plan *plan = state->scheduler->plan;
    return frit_plan_estimate(plan, frit_axes_size(plan->pool, at));
}

static frit_expr rewritten(packer *state, frit_rewrite_rule *rule, frit_expr a) {
    frit_rewriter rewriter =
        frit_rewriter_new(frit_arena_child(state->scheduler->plan->arena), rule, state);
    a = frit_rewrite(&rewriter, a);
    frit_arena_free(rewriter.done.arena);
    return a;
}

/* Counts the groups of `size` positions, in the place of the position. */
static frit_expr group_counter(const packer *state, int64_t size) {
    return frit_expr_variable(state->at.count - 2,
                              frit_expr_over_up(frit_counter_extent(state->position), size));
}

/* A stage for panels that have an element for each group of `size` positions. */
static frit_stage stage_for(const packer *state, frit_axes at, frit_dtype dtype, int64_t size) {
    at.items[at.count - 2] = group_counter(state, size);
    frit_axes shape = frit_counters_extents(&at);
    frit_buffer *buffer = frit_buffer_new(state->scheduler, state->factor->node, dtype,
                                          (frit_extents){shape.count, shape.items});
    buffer->packing = state->tile->packing;
    buffer->packing.length = (buffer->packing.length + size - 1) / size;
    buffer->frozen = state->factor->frozen;
    return (frit_stage){.buffer = buffer, .at = at};
}

static frit_expr load_of(const packer *state, frit_stage stage, int64_t size) {
    stage.at.items[stage.at.count - 2] = frit_expr_over(state->position, size);
    return frit_store_place(&(frit_store){stage.buffer, stage.at, state->whole});
}

/* Stores a value for each group, and gives the load of it. */
static frit_expr store(const packer *state, frit_axes at, frit_expr value, int64_t size) {
    frit_stage stage = stage_for(state, at, value->dtype, size);
    stage.value = value;
    frit_add_factor_stage(state->scheduler, state->factor, &stage);
    return load_of(state, stage, size);
}

/* ---- The narrow values ---- */

/* Whether `a` reads about one value for each element: up to four codes share a byte. */
static bool reads_much(const packer *state, frit_expr a) {
    const frit_plan *plan = state->scheduler->plan;
    frit_expr load = frit_largest_load(plan, a);
    return load && 4 * frit_plan_estimate(
                           plan, frit_buffer_size(plan->pool, frit_plan_buffer_of(plan, load))) >=
                       elements_of(state, &state->at);
}

/* Stops at the outermost parts that read much, and are narrow or else are loads. */
static frit_expr find_parts(frit_rewriter *rewriter, frit_expr a) {
    packer *state = rewriter->data;
    if (a->dtype == FRIT_INDEX || !reads_much(state, a)) return a;
    bool is_narrow =
        a->dtype != FRIT_BOOL && frit_dtypes[a->dtype].size < frit_dtypes[state->whole->dtype].size;
    if (!is_narrow && a->op != FRIT_SCALAR_LOAD) return NULL;
    state->parts++;
    state->part = is_narrow ? a : NULL;
    return a;
}

/* Stores the narrow values, and gives the factor in terms of that. */
static frit_expr pack_part(const packer *state, frit_expr whole) {
    int fields = state->tile->word_length;
    if (fields == 1) {
        frit_expr load = store(state, state->at, state->part, 1);
        return frit_expr_substitute(whole, 1, &state->part, &load);
    }
    frit_stage stage = stage_for(state, state->at, FRIT_I32, fields);
    frit_expr field =
                  frit_expr_variable(FRIT_FIRST_REDUCED_TAG, frit_expr_index(whole->pool, fields)),
              at = frit_expr_add(frit_expr_times(group_counter(state, fields), fields), field);
    frit_nest sum = {.combine = FRIT_OP_ADD,
                     .reduced = {1, {field}},
                     .term = frit_expr_substitute(frit_place_in_word(state->part, field), 1,
                                                  &state->position, &at)};
    frit_add_reduction(state->scheduler, sum, &stage);
    return frit_read_from_word(whole, state->part, load_of(state, stage, fields),
                               frit_expr_modulo(state->position, fields));
}

/* ---- The tables ---- */

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* `a` in terms of groups of `size` positions; NULL unless it is the same throughout each. */
static frit_expr for_each_group(const packer *state, frit_expr a, int64_t size) {
    frit_expr within = frit_expr_variable(FRIT_FIRST_FREE_TAG, frit_expr_index(a->pool, size)),
              at = frit_expr_add(frit_expr_times(group_counter(state, size), size), within);
    a = frit_expr_substitute(a, 1, &state->position, &at);
    return frit_expr_uses(a, within) ? NULL : a;
}

/* The most consecutive positions that share each value of `a`. */
static int64_t positions_sharing(const packer *state, frit_expr a) {
    if (!frit_expr_uses(a, state->position))
        return frit_counter_extent(state->position)->number.integer;
    frit_expr_list divisions = {0};
    frit_expr_collect(state->scheduler->plan->arena, a, FRIT_SCALAR_DIV, &divisions);
    int64_t most = 1;
    for (int i = 0; i < divisions.count; i++) {
        frit_expr by = divisions.items[i]->operands[1];
        if (by->dtype == FRIT_INDEX && frit_expr_is_constant(by) && by->number.integer > most &&
            for_each_group(state, a, by->number.integer))
            most = by->number.integer;
    }
    return most;
}

/* Lets a depth block grow a little, to hold whole groups as well as whole words. */
static void note_groups(frit_tile *tile, int64_t size) {
    int64_t length = tile->packing.length, unit = size;
    while (unit % tile->word_length) unit += size;
    if (unit < length && tile->packing.runs == 1 && !tile->scale_length)
        tile->packing.length = (length + unit - 1) / unit * unit;
    tile->scale_length = common_divisor(tile->scale_length, size);
}

/* Stores each outermost value beside the narrow ones that varies with the column. If one is too
 * large for that, it is read where it lies, and a tile could not do so past the last column. */
static frit_expr pack_tables(frit_rewriter *rewriter, frit_expr a) {
    packer *state = rewriter->data;
    if (a == state->part) return a;
    if (a->dtype != FRIT_INDEX && reads_much(state, a)) return NULL;
    int64_t size = positions_sharing(state, a);
    if (frit_expr_uses(a, state->position)) note_groups(state->tile, size);
    if (!frit_expr_uses(a, state->column)) return a;
    frit_axes at = state->at;
    at.items[at.count - 2] = group_counter(state, size);
    for (int i = 0; i < at.count - 2; i++)
        if (!frit_expr_uses(a, at.items[i])) at.items[i] = frit_expr_index(a->pool, 0);
    if (frit_dtype_is(a->dtype, FRIT_FLOATS | FRIT_INTEGERS) &&
        FEWEST_SHARERS * elements_of(state, &at) <= elements_of(state, &state->at))
        return store(state, at, for_each_group(state, a, size), size);
    state->tile->thin_rows = 0;
    return a;
}

/* A thin tile leaves half the registers for widening. Where only the run knows the rows, the panels
 * keep their width, and up to two strips are as high as that allows. */
static void shape_thin_tile(const frit_target *target, frit_tile *tile, frit_expr rows) {
    tile->thin_rows = tile->thin_height = 1;
    if (!frit_expr_is_constant(rows)) {
        while (tile->thin_height < THIN_HEIGHT && tile->thin_height < tile->rows &&
               (tile->thin_height + 1) * tile->vectors <= target->vector_registers / 2)
            tile->thin_height++;
        tile->thin_rows = MOST_THIN_ROWS / THIN_HEIGHT * tile->thin_height;
        return;
    }
    if (rows->range.max < 2 || rows->range.max > MOST_THIN_ROWS) return;
    tile->thin_rows = (int)rows->range.max;
    int strips = (tile->thin_rows + THIN_HEIGHT - 1) / THIN_HEIGHT;
    tile->rows = tile->thin_height = (tile->thin_rows + strips - 1) / strips;
    int room = target->vector_registers / 2 / tile->rows;
    if (tile->vectors > room) tile->vectors = room;
    tile->packing.width = (int64_t)tile->vectors * tile->lanes;
}

static frit_expr pack_narrow(packer *state, frit_expr rows) {
    frit_tile *tile = state->tile;
    shape_thin_tile(state->scheduler->plan->settings.target, tile, rows);
    int fields = frit_fields_in_word(state->part);
    if (!frit_expr_is(frit_expr_modulo(frit_counter_extent(state->position), fields), 0))
        fields = 1;
    tile->packing.length = (tile->packing.length + fields - 1) / fields * fields;
    tile->word_length = fields;
    frit_expr whole = rewritten(state, pack_tables, state->whole);
    tile->scale_length = common_divisor(tile->scale_length, tile->packing.length);
    if (tile->scale_length % fields) tile->scale_length = tile->packing.length;
    return pack_part(state, whole);
}

frit_expr frit_pack_factor(frit_scheduler *scheduler, const frit_factor *factor,
                           const frit_axes *at, frit_expr rows, frit_tile *tile) {
    frit_axes shape = frit_counters_extents(at);
    packer state = {.scheduler = scheduler,
                    .factor = factor,
                    .at = frit_counters_for((frit_extents){shape.count, shape.items}, 0),
                    .tile = tile};
    state.whole = frit_expr_substitute(factor->element, at->count, at->items, state.at.items);
    state.position = state.at.items[at->count - 2];
    state.column = state.at.items[at->count - 1];
    if (factor->frozen && !tile->pairs) rewritten(&state, find_parts, state.whole);
    if (state.parts != 1) state.part = NULL;
    frit_expr packed =
        state.part ? pack_narrow(&state, rows) : store(&state, state.at, state.whole, 1);
    if (!state.part) tile->panels = frit_plan_buffer_of(scheduler->plan, packed);
    return frit_expr_substitute(packed, at->count, state.at.items, at->items);
}
