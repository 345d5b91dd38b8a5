/* The loops of a tiled product:
 *
 *     for each block of rows and of columns    these are the kernel's rows
 *       for each block of depth                its panels stay in the second-level cache
 *         for each strip of rows               its left operand stays in the first
 *           for each panel                     a tile in registers, added to the block's sums
 *           after the last depth               the epilogue, over the strip's sums
 *
 * The order of each element's sum depends on the depth blocks alone, and not on the others. */
#include "kernel/product.h"

#include "schedule/pointwise.h"

static frit_expr index_of(const frit_product *p, int64_t value) {
    return frit_expr_index(p->nest->total->pool, value);
}

static frit_expr is_last_depth(const frit_product *p) {
    return frit_expr_and(frit_counter_is_last(p->group), frit_counter_is_last(p->piece));
}

static bool has_one_depth_block(const frit_product *p) {
    return frit_expr_is_constant(p->group) && frit_expr_is_constant(p->piece);
}

/* The place of a sum in the block, given its row in the strip and its column. */
static frit_expr sum_address(const frit_product *p, frit_expr row, frit_expr column) {
    if (!has_one_depth_block(p))
        row = frit_expr_add(
            row, frit_expr_times(frit_expr_sub(p->strip, p->strips.begin), p->tile.rows));
    column = frit_expr_sub(column, frit_expr_times(p->panels.begin, p->tile.packing.width));
    return frit_expr_add(frit_expr_times(row, p->panels.largest * p->tile.packing.width), column);
}

/* ---- The tile ---- */

static frit_expr vector_at(const frit_product *p, const frit_buffer *buffer, frit_expr address) {
    if (p->tile.lanes == 1) return frit_load_at(buffer, address);
    return frit_expr_load_vector(buffer->id, buffer->dtype, p->tile.lanes,
                                 index_of(p, p->tile.lanes), address);
}

static frit_expr first_column(const frit_product *p, int vector) {
    return frit_expr_plus(frit_expr_times(p->panel, p->tile.packing.width),
                          (int64_t)vector * p->tile.lanes);
}

static frit_expr packed_address(const frit_product *p, const frit_expr *depth, frit_expr column) {
    const frit_expr *reduced = p->nest->reduced.items;
    return frit_expr_substitute(p->right->operands[1], 3,
                                (frit_expr[]){reduced[0], reduced[1], p->column},
                                (frit_expr[]){depth[0], depth[1], column});
}

/* The left operand along one row of the strip. Where finding the row takes divisions, as in a
 * convolution, they are done here and not in the tile. */
static frit_expr left_row(frit_cursor cursor, const frit_product *p, int row) {
    frit_expr rows = frit_counter_extent(p->row),
              at = frit_expr_plus(frit_expr_times(p->strip, p->tile.rows), row);
    if (!frit_expr_is_constant(rows)) at = frit_expr_min(at, frit_expr_plus(rows, -1));
    frit_expr left = frit_expr_substitute(p->left, 1, &p->row, &at);
    if (left->op != FRIT_SCALAR_LOAD || frit_expr_stride(left->operands[1], p->strip)) return left;
    frit_expr start = frit_expr_substitute(left->operands[1], 2, p->nest->reduced.items,
                                           (frit_expr[]){index_of(p, 0), index_of(p, 0)});
    frit_expr held = frit_new_register(cursor, FRIT_INDEX, 1),
              address = frit_expr_add(held, frit_expr_sub(left->operands[1], start));
    frit_assign(cursor, held, start);
    return frit_expr_load(left->tag, left->dtype, left->operands[0], 1, &address);
}

static int64_t line_of(frit_dtype dtype) {
    return FRIT_ALIGNMENT / frit_dtypes[dtype].size;
}

static void prefetch(frit_cursor cursor, frit_expr load) {
    frit_add_statement(cursor, (frit_statement){.kind = FRIT_PREFETCH, .subject = load});
}

/* An address from data could not be worked out for the rows and columns past the last. */
static bool reads_data(frit_expr load) {
    frit_expr_list inner = {0};
    frit_expr_collect(load->pool->arena, load->operands[1], FRIT_SCALAR_LOAD, &inner);
    return inner.count > 0;
}

/* Whether the epilogue reads or writes a whole tensor here, from beyond the nearest caches. */
static bool is_streamed(frit_cursor cursor, const frit_product *p, frit_expr load) {
    return load->op == FRIT_SCALAR_LOAD && frit_expr_uses(load, p->row) &&
           frit_expr_uses(load, p->column) && frit_is_dense_along(load, p->column, p->tile.lanes) &&
           !reads_data(load) && cursor.module->buffers.items[load->tag]->storage != FRIT_IN_SCRATCH;
}

/* What the epilogue needs of memory for a tile is fetched while the tile is computed. */
static void prefetch_epilogue(frit_cursor cursor, const frit_product *p, int rows) {
    frit_expr_list ops = frit_sweep_ops(cursor.plan->arena, &p->epilogue);
    cursor = frit_open_branch(cursor, is_last_depth(p), NULL);
    frit_expr row = frit_new_counter(&cursor, index_of(p, rows));
    cursor = frit_open_loops(cursor, 1, &row);
    row = frit_expr_add(frit_expr_times(p->strip, p->tile.rows), row);
    for (int i = 0; i < ops.count; i++) {
        frit_expr load = ops.items[i];
        if (!is_streamed(cursor, p, load)) continue;
        for (int64_t column = 0; column < p->tile.packing.width; column += line_of(load->dtype))
            prefetch(cursor, frit_expr_substitute(
                                 load, 2, (frit_expr[]){p->row, p->column},
                                 (frit_expr[]){row, frit_expr_plus(first_column(p, 0), column)}));
    }
}

/* Large operands come from memory. While one block of panels is in use, the strips share the task
 * of fetching the next: the next depth, or after the last the first of the next columns. */
static frit_expr prefetch_start(frit_cursor cursor, const frit_product *p, int64_t *pace) {
    frit_expr origin[] = {index_of(p, 0), index_of(p, 0)},
              columns = frit_expr_times(p->panels.units, p->tile.packing.width);
    int64_t depth = p->tile.packing.runs * p->tile.packing.length;
    frit_expr next = frit_expr_plus(
        frit_expr_add(frit_expr_mul(p->group, frit_counter_extent(p->piece)), p->piece), 1);
    frit_expr ahead = frit_expr_select(
        is_last_depth(p),
        frit_expr_times(frit_expr_sub(p->panels.end, p->panels.begin), p->tile.packing.width),
        frit_expr_mul(next, columns));
    *pace = (p->tile.packing.width + p->strips.largest - 1) / p->strips.largest;
    frit_expr share = frit_expr_times(frit_expr_sub(p->strip, p->strips.begin), *pace);
    frit_expr held = frit_new_register(cursor, FRIT_INDEX, 1);
    frit_assign(cursor, held,
                frit_expr_add(packed_address(p, origin, first_column(p, 0)),
                              frit_expr_times(frit_expr_add(ahead, share), depth)));
    return held;
}

static void multiply_step(frit_cursor cursor, const frit_product *p, const frit_expr *lefts,
                          int rows, const frit_expr *depth) {
    frit_expr panel_row[FRIT_MAX_TILE];
    for (int v = 0; v < p->tile.vectors; v++) {
        panel_row[v] = frit_new_register(cursor, p->tile.panels->dtype, p->tile.lanes);
        frit_assign(cursor, panel_row[v],
                    vector_at(p, p->tile.panels, packed_address(p, depth, first_column(p, v))));
    }
    for (int r = 0; r < rows; r++) {
        frit_expr left = frit_expr_splat(
            frit_expr_substitute(lefts[r], 2, p->nest->reduced.items, depth), p->tile.lanes);
        frit_assignments updates = {0};
        for (int v = 0; v < p->tile.vectors; v++) {
            frit_expr sum = p->accumulators[r * p->tile.vectors + v];
            FRIT_PUSH(
                cursor.plan->arena, &updates,
                (frit_assignment){sum, frit_accumulate(FRIT_OP_ADD, cursor.plan->settings.strict,
                                                       sum, frit_expr_mul(left, panel_row[v]))});
        }
        frit_assign_all(cursor, updates);
    }
}

/* Two threads on one core share its decoder, and then the loop's own instructions cost a tenth
 * unless it is unrolled. That is left to the C compiler: written out, gcc spills accumulators. */
static void multiply_block(frit_cursor cursor, const frit_product *p, const frit_expr *lefts,
                           int rows) {
    const frit_buffer *panels = p->tile.panels;
    int64_t pace = 0;
    frit_expr fetched =
        panels->storage != FRIT_IN_SCRATCH ? prefetch_start(cursor, p, &pace) : NULL;
    frit_depth run = frit_block_depth(&cursor, p, 0), position = frit_block_depth(&cursor, p, 1);
    cursor = frit_open_range(frit_open_depth(cursor, run), position.counter, index_of(p, 0),
                             position.count, rows == p->tile.rows ? FRIT_TILE_STEPS : 1);
    frit_expr step =
        frit_expr_add(frit_expr_times(run.counter, p->tile.packing.length), position.counter);
    for (int64_t offset = 0; offset < pace; offset += line_of(panels->dtype)) {
        frit_expr address =
            frit_expr_plus(frit_expr_add(fetched, frit_expr_times(step, pace)), offset);
        prefetch(cursor, frit_load_at(panels, address));
    }
    multiply_step(cursor, p, lefts, rows, (frit_expr[]){run.at, position.at});
}

static void store_tile(frit_cursor cursor, const frit_product *p, int rows, bool adds) {
    for (int i = 0; i < rows * p->tile.vectors; i++) {
        frit_expr address =
            sum_address(p, index_of(p, i / p->tile.vectors), first_column(p, i % p->tile.vectors));
        frit_expr sum = vector_at(p, p->sums, address);
        frit_assign(cursor, sum,
                    adds ? frit_expr_add(sum, p->accumulators[i]) : p->accumulators[i]);
    }
}

static void multiply_strip(frit_cursor cursor, const frit_product *p, int rows) {
    frit_expr lefts[FRIT_MAX_TILE];
    for (int r = 0; r < rows; r++) lefts[r] = left_row(cursor, p, r);
    cursor = frit_open_range(cursor, p->panel, p->panels.begin, p->panels.end, 1);
    for (int i = 0; i < rows * p->tile.vectors; i++)
        frit_assign(cursor, p->accumulators[i], frit_expr_real(p->accumulators[i], 0));
    prefetch_epilogue(cursor, p, rows);
    multiply_block(cursor, p, lefts, rows);
    frit_cursor later;
    store_tile(frit_open_branch(
                   cursor, frit_expr_eq(frit_expr_add(p->group, p->piece), index_of(p, 0)), &later),
               p, rows, false);
    store_tile(later, p, rows, true);
}

/* A short last strip has a tile of its own if its height is known, and else repeats a row. */
static void multiply_strips(frit_cursor cursor, const frit_product *p) {
    frit_expr short_rows = frit_expr_modulo(frit_counter_extent(p->row), p->tile.rows);
    if (frit_expr_is_constant(frit_counter_extent(p->row)) && !frit_expr_is(short_rows, 0))
        multiply_strip(frit_open_branch(cursor, frit_counter_is_last(p->strip), &cursor), p,
                       (int)short_rows->number.integer);
    multiply_strip(cursor, p, p->tile.rows);
}

/* ---- Around the tiles ---- */

static void finish_strip(frit_cursor cursor, frit_product *p) {
    frit_expr first = frit_expr_times(p->strip, p->tile.rows), height = index_of(p, p->tile.rows);
    cursor = frit_open_branch(cursor, is_last_depth(p), NULL);
    frit_expr row = frit_new_counter(&cursor, height);
    cursor = frit_open_range(
        cursor, row, index_of(p, 0),
        frit_expr_min(height, frit_expr_sub(frit_counter_extent(p->row), first)), 1);
    frit_expr sum = frit_load_at(p->sums, sum_address(p, row, p->column));
    frit_sweep *sweep = &p->epilogue;
    frit_sweep_substitute(sweep, 2, (frit_expr[]){p->row, p->nest->total},
                          (frit_expr[]){frit_expr_add(first, row), sum});
    frit_sweep_columns(cursor, p, sweep);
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

static frit_product describe(frit_cursor *cursor, const frit_nest *nest) {
    const frit_plan *plan = cursor->plan;
    frit_product p = {.nest = nest,
                      .tile = nest->tile,

                      .left = frit_resolve(plan, nest->term),
                      .right = frit_resolve(plan, nest->factor),
                      .epilogue = {.stores = frit_resolve_stores(plan, nest)}};
    int first_column_axis = p.tile.batch_axes + p.tile.row_axes;

    p.row = flatten(cursor, &p, p.tile.batch_axes, p.tile.row_axes);
    p.column = flatten(cursor, &p, first_column_axis, nest->axes.count - first_column_axis);
    frit_expr groups =
        frit_expr_over_up(frit_counter_extent(nest->reduced.items[0]), p.tile.packing.runs);
    p.group = frit_new_counter(cursor, frit_expr_max(groups, index_of(&p, 1)));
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
    p.sums = frit_new_scratch(
        cursor, nest->total->dtype,
        index_of(&p, (has_one_depth_block(&p) ? p.tile.rows : block_rows) * block_columns));
    p.strip = frit_new_counter(&cursor, p.strips.units);
    p.panel = frit_new_counter(&cursor, p.panels.units);

    frit_axes blocks = {0};
    for (int i = fixed; i < p.tile.batch_axes; i++) frit_axes_push(&blocks, nest->axes.items[i]);
    frit_axes_push(&blocks, p.strips.block);
    frit_axes_push(&blocks, p.panels.block);
    frit_expr block_size = frit_expr_times(
        frit_expr_min(frit_counter_extent(p.row), index_of(&p, block_rows)), block_columns);
    cursor = frit_open_rows(
        cursor, blocks.count, blocks.items,
        frit_expr_mul(frit_nest_work(cursor.plan, nest, nest->axes.count), block_size));
    cursor = frit_open_loops(cursor, 2, (frit_expr[]){p.group, p.piece});
    if (!p.tile.panels) frit_pack_block(cursor, &p);
    cursor = frit_open_range(cursor, p.strip, p.strips.begin, p.strips.end, 1);
    multiply_strips(cursor, &p);
    finish_strip(cursor, &p);
}
