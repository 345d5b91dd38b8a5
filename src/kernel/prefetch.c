/* While a tile computes, memory is idle. So it fetches what its epilogue and the next block need.
 * These addresses may lie outside their buffers. */
#include "kernel/product.h"

enum {
    MOST_LINES = 32, /* at once: more would stall the tile */
    FEWEST_ROWS = 3, /* a lower tile only waits for wide panels, and the processor fetches best */
};

static int64_t line_of(frit_dtype dtype) {
    return FRIT_ALIGNMENT / frit_dtypes[dtype].size;
}

/* At a known place in a pad's margin, a load has become a constant. */
static void prefetch(frit_cursor cursor, frit_expr load) {
    if (frit_expr_is_constant(load)) return;
    frit_add_statement(cursor, (frit_statement){.kind = FRIT_PREFETCH, .subject = load});
}

/* An address from data could not be worked out for the rows and columns past the last. */
static bool reads_data(frit_expr load) {
    frit_expr_list inner = {0};
    frit_expr_collect(load->pool->arena, load->operands[1], FRIT_SCALAR_LOAD, &inner);
    return inner.count > 0;
}

/* Whether a load goes through a tensor that the nearest caches do not hold. */
static bool is_streamed(frit_cursor cursor, frit_expr load) {
    if (load->op != FRIT_SCALAR_LOAD || reads_data(load)) return false;
    const frit_plan *plan = cursor.plan;
    const frit_buffer *buffer = cursor.module->buffers.items[load->tag];
    frit_expr bytes = frit_buffer_bytes(plan->pool, buffer);
    return buffer->storage != FRIT_IN_SCRATCH &&
           (buffer->frozen || bytes->range.max > plan->settings.target->level2_bytes / 4);
}

/* A tile that is finished at once gives too little notice, so it fetches for the one below it. */
static void fetch_for_epilogue(frit_cursor cursor, const frit_product *p, int rows) {
    frit_expr_list ops = frit_sweep_ops(cursor.plan->arena, &p->epilogue);
    cursor = frit_open_branch(cursor, frit_is_last_depth(p), NULL);
    for (int i = 0; i < ops.count; i++) {
        frit_expr load = ops.items[i];
        if (!is_streamed(cursor, load) || !frit_expr_uses(load, p->row) ||
            !frit_expr_uses(load, p->column) ||
            !frit_is_dense_along(load, p->column, p->tile.lanes))
            continue;

        frit_cursor each = cursor;
        frit_expr row = frit_new_counter(&each, frit_expr_index(cursor.plan->pool, rows));
        each = frit_open_range(each, row, frit_expr_index(cursor.plan->pool, 0),
                               frit_expr_index(cursor.plan->pool, rows), rows);
        row = frit_expr_add(frit_expr_times(frit_expr_plus(p->strip, !p->sums), p->tile.rows), row);
        for (int64_t column = 0; column < p->tile.packing.width; column += line_of(load->dtype))
            prefetch(each,
                     frit_expr_substitute(
                         load, 2, (frit_expr[]){p->row, p->column},
                         (frit_expr[]){row, frit_expr_plus(frit_first_column(p, 0), column)}));
    }
}

/* The block after this one is the next depth, or after the last the first of the next columns. */
static frit_expr columns_to_next_block(const frit_product *p) {
    return frit_expr_times(frit_expr_sub(p->panels.end, p->panels.begin), p->tile.packing.width);
}

/* Each strip's part of some work for the next block. */
static frit_expr share_of(const frit_product *p, int64_t work) {
    frit_pool *pool = p->right->pool;
    frit_expr strips = frit_expr_is_constant(p->strips.units)
                           ? frit_expr_index(pool, p->strips.largest)
                           : frit_expr_max(frit_expr_sub(p->strips.end, p->strips.begin),
                                           frit_expr_index(pool, 1));
    return frit_divide_up(frit_expr_index(pool, work), strips);
}

/* The strips share out the lines that this panel of the next block will be packed from. */
static void fetch_source(frit_cursor cursor, const frit_product *p) {
    frit_packing packing = p->tile.packing;
    bool lies_across = frit_is_dense_along(p->source, p->column, p->tile.lanes);
    int64_t line = line_of(p->source->dtype),
            in_row = ((lies_across ? packing.width : packing.length) + line - 1) / line,
            lines = in_row * (lies_across ? packing.length : packing.width);
    if (packing.runs > 1 || lines > MOST_LINES * p->strips.largest ||
        !is_streamed(cursor, p->source))
        return;
    frit_expr share =
        frit_expr_min(share_of(p, lines), frit_expr_index(cursor.plan->pool, MOST_LINES));
    frit_expr zero = frit_expr_index(cursor.plan->pool, 0),
              counter = frit_new_counter(&cursor, share);
    cursor = frit_open_range(cursor, counter, zero, share, 1);
    frit_expr which =
        frit_expr_add(frit_expr_mul(frit_expr_sub(p->strip, p->strips.begin), share), counter);
    frit_expr places[] = {frit_expr_over(which, in_row),
                          frit_expr_times(frit_expr_modulo(which, in_row), line)};
    frit_expr position =
        frit_expr_select(frit_counter_is_last(p->piece), zero,
                         frit_expr_times(frit_expr_plus(p->piece, 1), packing.length));
    frit_expr column =
        frit_expr_add(frit_first_column(p, 0),
                      frit_expr_select(frit_is_last_depth(p), columns_to_next_block(p), zero));
    const frit_expr *reduced = p->nest->reduced.items;
    prefetch(cursor, frit_expr_substitute(
                         p->source, 3, (frit_expr[]){reduced[0], reduced[1], p->column},
                         (frit_expr[]){p->group, frit_expr_add(position, places[!lies_across]),
                                       frit_expr_add(column, places[lies_across])}));
}

/* In panels that were packed ahead, counting columns that are each one block deep. */
static frit_expr start_of_depth(const frit_product *p, int later) {
    frit_expr block =
        frit_expr_add(frit_expr_mul(p->group, frit_counter_extent(p->piece)), p->piece);
    return frit_expr_mul(frit_expr_plus(block, later),
                         frit_expr_times(p->panels.units, p->tile.packing.width));
}

static frit_expr start_of_next_block(const frit_product *p) {
    return frit_expr_select(frit_is_last_depth(p), columns_to_next_block(p), start_of_depth(p, 1));
}

/* Likewise for panels that were packed ahead. Those are consecutive, so it can be done steadily. */
static frit_lookahead ahead_in_panels(frit_cursor cursor, const frit_product *p) {
    frit_packing packing = p->tile.packing;
    frit_expr origin[] = {frit_expr_index(cursor.plan->pool, 0),
                          frit_expr_index(cursor.plan->pool, 0)};
    frit_expr ahead = start_of_next_block(p);
    int64_t line = line_of(p->tile.panels->dtype);
    frit_lookahead lookahead = {frit_new_register(cursor, FRIT_INDEX, 1),
                                share_of(p, packing.width), 1};
    if (frit_expr_is_constant(lookahead.pace)) {
        lookahead.lines = (lookahead.pace->number.integer + line - 1) / line;
    } else {
        frit_expr pace = frit_expr_min(lookahead.pace, frit_expr_index(cursor.plan->pool, line));
        lookahead.pace = frit_hold(cursor, pace);
    }
    frit_expr share = frit_expr_mul(frit_expr_sub(p->strip, p->strips.begin), lookahead.pace);
    frit_assign(
        cursor, lookahead.start,
        frit_expr_add(frit_panel_address(p, origin, frit_first_column(p, 0)),
                      frit_expr_times(frit_expr_add(ahead, share), packing.runs * packing.length)));
    return lookahead;
}

frit_lookahead frit_prefetch_for_tile(frit_cursor cursor, const frit_product *p, int rows) {
    fetch_for_epilogue(cursor, p, rows);
    if (p->source) fetch_source(cursor, p);
    int height = p->is_rest ? p->tile.rows : rows;
    bool has_next = !frit_expr_is(frit_is_last_depth(p), true) ||
                    !frit_expr_is_constant(p->panels.block) || p->tile.batch_axes;
    return p->nest->tile.panels && height >= FEWEST_ROWS && has_next &&
                   is_streamed(cursor, p->right)
               ? ahead_in_panels(cursor, p)
               : (frit_lookahead){0};
}

void frit_prefetch_for_step(frit_cursor cursor, const frit_product *p, frit_lookahead lookahead,
                            frit_expr step) {
    for (int64_t line = 0; line < lookahead.lines; line++) {
        frit_expr address = frit_expr_add(lookahead.start, frit_expr_mul(step, lookahead.pace));
        int64_t offset = line * line_of(p->tile.panels->dtype);
        prefetch(cursor, frit_load_at(p->tile.panels, frit_expr_plus(address, offset)));
    }
}

void frit_prefetch_narrow(frit_cursor cursor, const frit_product *p, frit_expr a,
                          const frit_expr *depth) {
    const frit_expr *reduced = p->nest->reduced.items;
    frit_expr distance = frit_expr_sub(start_of_next_block(p), start_of_depth(p, 0));
    frit_expr_list loads = {0};
    frit_expr_collect(cursor.plan->arena, a, FRIT_SCALAR_LOAD, &loads);
    for (int i = 0; i < loads.count; i++) {
        const frit_buffer *buffer = cursor.module->buffers.items[loads.items[i]->tag];
        frit_packing packing = buffer->packing;
        if (!packing.width || !frit_expr_uses(loads.items[i], reduced[1])) continue;
        frit_expr address = frit_expr_add(
            frit_expr_substitute(loads.items[i]->operands[1], 3,
                                 (frit_expr[]){reduced[0], reduced[1], p->column},
                                 (frit_expr[]){depth[0], depth[1], frit_first_column(p, 0)}),
            frit_expr_times(distance, packing.runs * packing.length));
        for (int64_t offset = 0; offset < packing.width; offset += line_of(buffer->dtype))
            prefetch(cursor, frit_load_at(buffer, frit_expr_plus(address, offset)));
    }
}
