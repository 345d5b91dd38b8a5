/* The loops of a tiled product:
 *
 *     for each block of rows and of columns    these are the kernel's rows
 *       for each block of depth                its panels stay in the second-level cache
 *         for each strip of rows               its left operand stays in the first
 *           for each panel                     a tile in registers, added to the block's sums
 *           after the last depth               the epilogue, over the strip's sums
 *
 * A shallow product with a short epilogue has no sums in memory: it finishes each tile at once.
 * The order of each element's sum depends on the depth blocks alone, and not on the others. */
#include "kernel/product.h"

enum {
    ROWS_FOR_ONE_WASTED = 48,
    MOST_STREAMS = 4,
    LONGEST_BAND = 1024,
    MOST_DIRECT_OPS = 6,     /* in an epilogue that is written out for every accumulator */
    MOST_DIRECT_DEPTH = 128, /* beyond it, a trip through the block's sums costs next to nothing */
};

static bool has_one_depth_block(const frit_product *p) {
    return frit_expr_is_constant(p->group) && frit_expr_is_constant(p->piece);
}

/* How many of the strip's first rows the strip before it has done. */
static frit_expr repeated_rows(const frit_product *p) {
    return frit_expr_sub(frit_expr_mul(p->strip, p->height), p->first_row);
}

/* ---- Finishing a strip from the block's sums ---- */

/* The place of a sum in the block, given its row in the strip and its column. */
static frit_expr sum_address(const frit_product *p, frit_expr row, frit_expr column) {
    if (!has_one_depth_block(p))
        row = frit_expr_add(
            row, frit_expr_times(frit_expr_sub(p->strip, p->strips.begin), p->tile.rows));
    column = frit_expr_sub(column, frit_expr_times(p->panels.begin, p->tile.packing.width));
    return frit_expr_add(frit_expr_times(row, p->panels.largest * p->tile.packing.width), column);
}

static void store_tile(frit_cursor cursor, const frit_product *p, int rows) {
    frit_assignments additions = {0}, stores = {0};
    for (int i = 0; i < rows * p->tile.vectors; i++) {
        frit_expr address = sum_address(p, frit_index_in(p, i / p->tile.vectors),
                                        frit_first_column(p, i % p->tile.vectors));
        frit_expr sum = frit_tile_vector(p, p->sums, address), own = p->accumulators[i];
        FRIT_PUSH(cursor.plan->arena, &additions, (frit_assignment){own, frit_expr_add(sum, own)});
        FRIT_PUSH(cursor.plan->arena, &stores, (frit_assignment){sum, own});
    }
    frit_expr is_later = frit_expr_lt(frit_index_in(p, 0), frit_expr_add(p->group, p->piece));
    frit_assign_all(frit_open_branch(cursor, is_later, NULL), additions);
    frit_assign_all(cursor, stores);
}

static void finish_strip(frit_cursor cursor, frit_product *p) {
    frit_expr first = p->first_row;
    cursor = frit_open_branch(cursor, frit_is_last_depth(p), NULL);
    frit_expr row = frit_new_counter(&cursor, frit_index_in(p, p->tile.rows));
    cursor = frit_open_range(
        cursor, row, repeated_rows(p),
        frit_expr_min(p->height, frit_expr_sub(frit_counter_extent(p->row), first)), 1);
    frit_expr sum = frit_load_at(p->sums, sum_address(p, row, p->column));
    frit_sweep *sweep = &p->epilogue;
    frit_sweep_substitute(sweep, 2, (frit_expr[]){p->row, p->nest->total},
                          (frit_expr[]){frit_expr_add(first, row), sum});
    frit_sweep_columns(cursor, p, sweep);
}

/* ---- Finishing a tile from its registers ---- */

static bool finishes_directly(const frit_plan *plan, const frit_product *p) {
    frit_sweep epilogue = p->epilogue;
    frit_expr_list ops = frit_sweep_ops(plan->arena, &epilogue);
    if (!has_one_depth_block(p) || !frit_expr_is_constant(p->column->extent) ||
        ops.count > MOST_DIRECT_OPS ||
        p->tile.packing.runs * p->tile.packing.length > MOST_DIRECT_DEPTH ||
        frit_aim_along_columns(plan, p, &epilogue) != p->tile.vectors)
        return false;
    for (int i = 0; i < ops.count; i++)
        if (ops.items[i]->op == FRIT_SCALAR_LOAD &&
            !frit_is_dense_along(ops.items[i], p->column, p->tile.lanes))
            return false;
    return true;
}

static frit_expr is_new_row(const frit_product *p, int row) {
    frit_expr rows = frit_counter_extent(p->row);
    if (!frit_expr_is_constant(rows)) return frit_expr_lt(frit_expr_plus(p->first_row, row), rows);
    int64_t most_repeated = p->tile.rows - rows->number.integer % p->tile.rows;
    return frit_expr_le(frit_expr_min(repeated_rows(p), frit_index_in(p, most_repeated)),
                        frit_index_in(p, row));
}

static void finish_columns(frit_cursor cursor, const frit_product *p, int rows, int64_t columns) {
    for (int r = 0; r < rows; r++) {
        frit_expr row = frit_expr_plus(p->first_row, r);
        frit_cursor own = frit_open_branch(cursor, is_new_row(p, r), NULL);
        frit_assignments stores =
            frit_stores_at(cursor.plan->arena, p->epilogue.stores, 1, &p->row, &row);
        for (int64_t v = 0, left = columns; left > 0; v++, left -= p->tile.lanes) {
            frit_lane_span span = {p->column, frit_first_column(p, (int)v),
                                   frit_index_in(p, left < p->tile.lanes ? left : p->tile.lanes),
                                   p->tile.lanes};
            frit_store_span(own, stores, span, p->nest->total,
                            p->accumulators[(int64_t)r * p->tile.vectors + v]);
        }
    }
}

static void finish_tile(frit_cursor cursor, const frit_product *p, int rows) {
    int64_t width = p->tile.packing.width, rest = p->column->extent->number.integer % width;
    if (rest)
        finish_columns(frit_open_branch(cursor, frit_counter_is_last(p->panel), &cursor), p, rows,
                       rest);
    finish_columns(cursor, p, rows, width);
}

/* ---- The loops ---- */

static void multiply_strip(frit_cursor cursor, const frit_product *p, int rows) {
    cursor = frit_multiply_panels(cursor, p, rows);
    if (p->sums) {
        store_tile(cursor, p, rows);
    } else {
        cursor.kernel->is_crowded = true;
        finish_tile(cursor, p, rows);
    }
}

/* With so few rows that they are all one strip, a tile only waits for its weights. A core keeps
 * more reads in flight over several streams than over one, so it takes several panels at once. */
static void multiply_only_strip(frit_cursor cursor, const frit_product *p, int rows) {
    frit_product wider = *p;
    int streams = cursor.plan->settings.target->vector_registers / 2 / (rows * p->tile.vectors);
    if (streams > MOST_STREAMS) streams = MOST_STREAMS;
    while (streams > 2 && p->panels.largest % streams) streams--;
    const frit_buffer *panels = p->nest->tile.panels;
    if (panels && panels->frozen && p->sums && streams > 1 && p->panels.largest >= streams) {
        wider.streams = streams;
        wider.tile.vectors *= streams;
        for (int i = 0; i < rows * wider.tile.vectors; i++)
            wider.accumulators[i] = frit_new_register(cursor, p->sums->dtype, p->tile.lanes);
    }
    multiply_strip(cursor, &wider, rows);
}

static frit_expr has_one_row(const frit_product *p) {
    return frit_expr_eq(frit_counter_extent(p->row), frit_index_in(p, 1));
}

static void multiply_thin_strip(frit_cursor cursor, const frit_product *p) {
    if (p->tile.thin_height > 1)
        multiply_strip(frit_open_branch(cursor, has_one_row(p), &cursor), p, 1);
    multiply_strip(cursor, p, p->tile.thin_height);
}

/* A batch of texts may have few rows, and those that a tile repeats are then much of its work. So
 * there is a tile for one row, and a low one for the last strip. This gives the cursor for the
 * rest. The rows of images, which have more axes, and those of a band are not worth the code. */
static frit_cursor multiply_low_strips(frit_cursor cursor, const frit_product *p) {
    frit_expr rows = frit_counter_extent(p->row);
    const frit_buffer *panels = p->nest->tile.panels;
    bool has_weights = panels ? panels->frozen : p->tile.thin_rows;
    if (p->tile.row_axes > 2 || rows->range.max <= LONGEST_BAND || !has_weights || !p->sums)
        return cursor;
    int low = 2 * p->tile.rows / 3;
    if (panels) multiply_only_strip(frit_open_branch(cursor, has_one_row(p), &cursor), p, 1);
    if (low > 1) {
        frit_expr fits = frit_expr_le(rows, frit_expr_plus(p->first_row, low));
        multiply_strip(frit_open_branch(cursor, fits, &cursor), p, low);
    }
    return cursor;
}

static void multiply_rest(frit_cursor cursor, frit_product rest, int rows) {
    rest.is_rest = true;
    multiply_strip(cursor, &rest, rows);
}

/* Evenly spaced rows share one pointer, unless some may be repeats. So whole strips have a tile to
 * themselves, and this gives its cursor. */
static frit_cursor set_apart_whole_strips(frit_cursor cursor, frit_product *p) {
    if (!p->sums || p->tile.rows == 1 || p->left->op != FRIT_SCALAR_LOAD ||
        !frit_expr_stride(p->left->operands[1], p->row))
        return cursor;
    frit_expr is_short =
        frit_expr_lt(frit_counter_extent(p->row), frit_expr_plus(p->first_row, p->tile.rows));
    multiply_rest(frit_open_branch(cursor, is_short, &cursor), *p, p->tile.rows - 1);
    p->is_whole = true;
    return cursor;
}

/* A short last strip of unknown height repeats a row. If its height is known, it steps back over
 * rows that are done, and if that would waste too much, it has a tile of its own. */
static void multiply_strips(frit_cursor cursor, frit_product *p) {
    frit_expr rows = frit_counter_extent(p->row);
    int64_t known = frit_expr_is_constant(rows) ? rows->number.integer : 0,
            last = known % p->tile.rows;
    p->first_row = frit_expr_mul(p->strip, p->height);
    /* Only for known rows is the usual tile as low as a thin strip, and can take its place. */
    bool is_always_thin = frit_expr_is(p->is_thin, true);
    if (p->narrow && !(known && is_always_thin)) {
        multiply_thin_strip(frit_open_branch(cursor, p->is_thin, &cursor), p);
        if (is_always_thin) return;
        p->narrow = NULL;
    }
    if (known == p->tile.rows) {
        multiply_only_strip(cursor, p, p->tile.rows);
        return;
    }
    if (last && (p->tile.rows - last) * ROWS_FOR_ONE_WASTED <= known)
        p->first_row = frit_expr_min(p->first_row, frit_index_in(p, known - p->tile.rows));
    else if (last)
        multiply_rest(frit_open_branch(cursor, frit_counter_is_last(p->strip), &cursor), *p,
                      (int)last);
    else if (!known)
        cursor = set_apart_whole_strips(multiply_low_strips(cursor, p), p);
    multiply_strip(cursor, p, p->tile.rows);
}

/* Replaces some consecutive axes by one counter. */
static frit_expr flatten(frit_cursor *cursor, frit_product *p, int first, int count) {
    const frit_expr *axes = p->nest->axes.items + first;
    frit_expr flat = frit_new_counter(cursor, frit_counters_size(cursor->plan->pool, count, axes));
    frit_axes at = frit_counters_at(flat, count, axes);
    p->left = frit_expr_substitute(p->left, count, axes, at.items);
    p->right = frit_expr_substitute(p->right, count, axes, at.items);
    frit_sweep_substitute(&p->epilogue, count, axes, at.items);
    return flat;
}

/* A pair of neighbours in memory is known by the first, and any other is put together. */
static frit_expr as_pair(frit_expr both) {
    frit_expr first = frit_expr_lane(both, 0), second = frit_expr_lane(both, 1);
    bool are_neighbours = first->op == FRIT_SCALAR_LOAD && second->op == FRIT_SCALAR_LOAD &&
                          frit_expr_plus(first->operands[1], 1) == second->operands[1];
    return are_neighbours ? first : frit_expr_bitcast(both, FRIT_I32);
}

static frit_product describe(frit_cursor *cursor, const frit_nest *nest) {
    const frit_plan *plan = cursor->plan;
    frit_product p = {.nest = nest,
                      .tile = nest->tile,
                      .streams = 1,
                      .left = frit_resolve(plan, nest->term),
                      .right = frit_resolve(plan, nest->factor),
                      .epilogue = {.stores = frit_resolve_stores(plan, nest)}};
    if (p.tile.pairs) p.left = as_pair(p.left);
    int first_column_axis = p.tile.batch_axes + p.tile.row_axes;
    p.row = flatten(cursor, &p, p.tile.batch_axes, p.tile.row_axes);
    p.column = flatten(cursor, &p, first_column_axis, nest->axes.count - first_column_axis);
    p.is_whole = frit_expr_is_constant(frit_counter_extent(p.row));
    p.is_thin = frit_expr_bool(plan->pool, false);
    if (p.tile.thin_rows)
        p.is_thin = frit_expr_le(frit_counter_extent(p.row), frit_index_in(&p, p.tile.thin_rows));
    p.height = frit_expr_select(p.is_thin, frit_index_in(&p, p.tile.thin_height),
                                frit_index_in(&p, p.tile.rows));
    frit_expr groups =
        frit_expr_over_up(frit_counter_extent(nest->reduced.items[0]), p.tile.packing.runs);
    p.group = frit_new_counter(cursor, frit_expr_max(groups, frit_index_in(&p, 1)));
    p.piece = frit_new_counter(
        cursor, frit_packing_pieces(p.tile.packing, frit_counter_extent(nest->reduced.items[1])));
    for (int i = 0; i < p.tile.rows * p.tile.vectors; i++)
        p.accumulators[i] = frit_new_register(*cursor, nest->total->dtype, p.tile.lanes);
    return p;
}

void frit_lower_product(frit_cursor cursor, const frit_nest *nest, int fixed) {
    frit_product p = describe(&cursor, nest);
    frit_choose_blocks(&cursor, &p, fixed);
    int64_t block_rows = p.strips.largest * p.tile.rows,
            block_columns = p.panels.largest * p.tile.packing.width;
    if (!finishes_directly(cursor.plan, &p))
        p.sums = frit_new_scratch(
            cursor, nest->total->dtype,
            frit_index_in(&p,
                          (has_one_depth_block(&p) ? p.tile.rows : block_rows) * block_columns));
    p.strip = frit_new_counter(&cursor, p.strips.units);
    p.panel = frit_new_counter(&cursor, p.panels.units);

    frit_axes blocks = {0};
    for (int i = fixed; i < p.tile.batch_axes; i++) frit_axes_push(&blocks, nest->axes.items[i]);
    frit_axes_push(&blocks, p.strips.block);
    frit_axes_push(&blocks, p.panels.block);
    frit_expr block_size = frit_expr_times(
        frit_expr_min(frit_counter_extent(p.row), frit_index_in(&p, block_rows)), block_columns);
    cursor = frit_open_rows(
        cursor, blocks.count, blocks.items,
        frit_expr_mul(frit_nest_work(cursor.plan, nest, nest->axes.count), block_size));
    cursor = frit_open_loops(cursor, 2, (frit_expr[]){p.group, p.piece});
    if (!p.tile.panels) frit_provide_panels(cursor, &p);
    cursor = frit_open_range(cursor, p.strip, p.strips.begin, p.strips.end, 1);
    multiply_strips(cursor, &p);
    if (p.sums) finish_strip(cursor, &p);
}
