/* The register tile: some rows of the left factor, a scalar at a time, by a panel of the right. */
#include "kernel/product.h"
#include "schedule/pointwise.h"

frit_expr frit_tile_vector(const frit_product *p, const frit_buffer *buffer, frit_expr address) {
    if (p->tile.lanes == 1) return frit_load_at(buffer, address);
    return frit_expr_load_vector(buffer->id, buffer->dtype, p->tile.lanes,
                                 frit_expr_index(address->pool, p->tile.lanes), address);
}

frit_expr frit_panel_address(const frit_product *p, const frit_expr *depth, frit_expr column) {
    const frit_expr *reduced = p->nest->reduced.items;
    return frit_expr_substitute(p->right->operands[1], 3,
                                (frit_expr[]){reduced[0], reduced[1], p->column},
                                (frit_expr[]){depth[0], depth[1], column});
}

/* The left operand along one row of the strip. Where finding the row takes divisions, as in a
 * convolution, they are done here and not in the tile. */
static frit_expr left_row(frit_cursor cursor, const frit_product *p, int row) {
    frit_expr rows = frit_counter_extent(p->row), at = frit_expr_plus(p->first_row, row);
    if (!p->is_whole) at = frit_expr_min(at, frit_expr_plus(rows, -1));
    frit_expr left = frit_expr_substitute(p->left, 1, &p->row, &at);
    if (left->op != FRIT_SCALAR_LOAD || frit_expr_stride(left->operands[1], p->strip)) return left;
    frit_expr start = frit_expr_substitute(left->operands[1], 2, p->nest->reduced.items,
                                           (frit_expr[]){frit_expr_index(cursor.plan->pool, 0),
                                                         frit_expr_index(cursor.plan->pool, 0)});
    frit_expr address =
        frit_expr_add(frit_hold(cursor, start), frit_expr_sub(left->operands[1], start));
    return frit_expr_load(left->tag, left->dtype, left->operands[0], 1, &address);
}

/* Either factor of a tile of pairs, as i32s whose halves are a pair. */
static frit_expr as_words(const frit_product *p, frit_expr a) {
    if (!p->tile.pairs || a->dtype == FRIT_I32) return a;
    if (a->tag == p->tile.panels->id) return frit_expr_widen_pair(a);
    return frit_expr_bitcast(
        frit_expr_load_vector(a->tag, a->dtype, 2, frit_expr_index(a->pool, 2), a->operands[1]),
        FRIT_I32);
}

static frit_expr plus_product(frit_cursor cursor, const frit_product *p, frit_expr sum,
                              frit_expr left, frit_expr right) {
    if (p->tile.pairs) return frit_expr_muladd_pairs(left, right, sum);
    return frit_accumulate(FRIT_OP_ADD, cursor.plan->settings.strict, sum,
                           frit_expr_mul(left, right));
}

void frit_multiply_step(frit_cursor cursor, const frit_product *p, const frit_expr *lefts, int rows,
                        const frit_expr *depth, const frit_expr *rights, const frit_expr *sums) {
    frit_expr panel_row[FRIT_MAX_TILE];
    for (int v = 0; v < p->tile.vectors; v++) {
        panel_row[v] = frit_new_register(cursor, sums[v]->dtype, p->tile.lanes);
        frit_assign(cursor, panel_row[v], as_words(p, rights[v]));
    }
    for (int r = 0; r < rows; r++) {
        frit_expr left = frit_expr_splat(
            as_words(p, frit_expr_substitute(lefts[r], 2, p->nest->reduced.items, depth)),
            p->tile.lanes);
        frit_assignments updates = {0};
        for (int v = 0; v < p->tile.vectors; v++) {
            frit_expr sum = sums[r * p->tile.vectors + v];
            FRIT_PUSH(cursor.plan->arena, &updates,
                      (frit_assignment){sum, plus_product(cursor, p, sum, left, panel_row[v])});
        }
        frit_assign_all(cursor, updates);
    }
}

/* Two threads on one core share its decoder, and then the loop's own instructions cost a tenth
 * unless it is unrolled. That is left to the C compiler: written out, gcc spills accumulators. */
static void multiply_block(frit_cursor cursor, const frit_product *p, const frit_expr *lefts,
                           int rows) {
    frit_lookahead lookahead = frit_prefetch_for_tile(cursor, p, rows);
    frit_depth run = frit_block_depth(&cursor, p, 0), position = frit_block_depth(&cursor, p, 1);
    cursor = frit_open_range(frit_open_depth(cursor, run), position.counter,
                             frit_expr_index(cursor.plan->pool, 0), position.count,
                             p->is_rest ? 1 : FRIT_TILE_STEPS);
    frit_prefetch_for_step(
        cursor, p, lookahead,
        frit_expr_add(frit_expr_times(run.counter, p->tile.packing.length), position.counter));
    frit_expr depth[] = {run.at, position.at}, rights[FRIT_MAX_TILE];
    for (int v = 0; v < p->tile.vectors; v++)
        rights[v] = frit_tile_vector(p, p->tile.panels,
                                     frit_panel_address(p, depth, frit_first_column(p, v)));
    frit_multiply_step(cursor, p, lefts, rows, depth, rights, p->accumulators);
}

frit_cursor frit_multiply_panels(frit_cursor cursor, const frit_product *p, int rows) {
    frit_expr lefts[FRIT_MAX_TILE];
    for (int r = 0; r < rows; r++) lefts[r] = left_row(cursor, p, r);
    cursor = frit_open_range(cursor, p->panel, p->panels.begin,
                             frit_expr_add(p->panels.begin, frit_stream_length(p)), 1);
    for (int i = 0; i < rows * p->tile.vectors; i++)
        frit_assign(cursor, p->accumulators[i], frit_expr_integer(p->accumulators[i], 0));
    (p->narrow ? frit_multiply_thin : multiply_block)(cursor, p, lefts, rows);
    return cursor;
}
