/* Packing one block of a product's right factor, inside the task that uses it. The factor may be
 * any expression: a permuted tensor, arithmetic on several, or narrow weights (thin.c). */
#include "kernel/product.h"

enum { MOST_STRIPS_IN_PLACE = 2 };

typedef struct packer {
    const frit_product *product;
    frit_sweep sweep;
    frit_depth run, position;
} packer;

static frit_expr panel_address(const frit_product *product) {
    const frit_expr *reduced = product->nest->reduced.items;
    frit_packing packing = product->tile.packing;
    frit_expr digits[] = {reduced[0], reduced[1], product->column};
    int64_t radices[] = {packing.runs, packing.length, packing.width};
    frit_expr address =
        frit_expr_sub(frit_expr_over(product->column, packing.width), product->panels.begin);
    for (int i = 0; i < FRIT_COUNT(digits); i++)
        address = frit_expr_add(frit_expr_times(address, radices[i]),
                                frit_expr_modulo(digits[i], radices[i]));
    return address;
}

static bool is_dense(const frit_plan *plan, const frit_sweep *sweep) {
    frit_expr_list loads = {0};
    frit_expr_collect(plan->arena, sweep->stores.items->value, FRIT_SCALAR_LOAD, &loads);
    for (int i = 0; i < loads.count; i++)
        if (!frit_is_dense_along(loads.items[i], sweep->vector_axis, sweep->lanes)) return false;
    return true;
}

/* Goes down the depth for one vector of columns, in squares if the source lies along the depth. */
static void pack_down(frit_cursor cursor, const packer *state, frit_lane_span span) {
    const frit_sweep *sweep = &state->sweep;
    frit_depth position = state->position;
    frit_expr done = frit_expr_index(cursor.plan->pool, 0);
    cursor = frit_open_depth(cursor, state->run);
    if (frit_find_cross_axis(cursor.plan, sweep) && frit_expr_is(span.count, span.lanes)) {
        frit_expr squares = frit_expr_over(position.count, span.lanes);
        frit_expr square =
            frit_new_counter(&cursor, frit_expr_over(position.counter->extent, span.lanes));
        frit_store_square(frit_open_range(cursor, square, done, squares, 1), sweep->stores, span,
                          frit_whole_span(position.counter, square, span.lanes));
        done = frit_expr_times(squares, span.lanes);
    }
    frit_store_span(frit_open_range(cursor, position.counter, done, position.count, 1),
                    sweep->stores, span, NULL, NULL);
}

/* With the depth innermost, where each lane comes from is worked out once for all of it. */
static void pack_by_columns(frit_cursor cursor, const packer *state, int64_t vectors) {
    const frit_partition *panels = &state->product->panels;
    frit_expr column = state->product->column;
    int lanes = state->sweep.lanes;
    frit_expr whole = frit_expr_over(column->extent, lanes),
              vector = frit_new_counter(&cursor, whole);
    frit_lane_span tail = frit_tail_span(column, lanes);
    pack_down(frit_open_range(cursor, vector, frit_expr_times(panels->begin, vectors),
                              frit_expr_min(frit_expr_times(panels->end, vectors), whole), 1),
              state, frit_whole_span(column, vector, lanes));
    frit_expr has_tail = frit_expr_and(frit_counter_is_last(panels->block), frit_span_exists(tail));
    if (!frit_expr_is(has_tail, false))
        pack_down(frit_open_branch(cursor, has_tail, NULL), state, tail);
}

/* Makes room for the block's panels, and gives the place of an element in them. */
static frit_expr new_panels(frit_cursor cursor, frit_product *product) {
    const frit_plan *plan = cursor.plan;
    frit_packing packing = product->tile.packing;
    frit_dtype dtype = product->right->dtype;
    product->tile.panels =
        frit_new_scratch(cursor, dtype,
                         frit_expr_index(plan->pool, product->panels.largest * packing.runs *
                                                         packing.length * packing.width));
    return frit_load_at(product->tile.panels, panel_address(product));
}

static void pack_block(frit_cursor cursor, frit_product *product) {
    const frit_plan *plan = cursor.plan;
    frit_expr place = new_panels(cursor, product);
    packer state = {.product = product, .run = frit_block_depth(&cursor, product, 0)};
    state.position = frit_block_depth(&cursor, product, 1);
    frit_axes_push_counter(&state.sweep.axes, state.position.counter);
    FRIT_PUSH(plan->arena, &state.sweep.stores, (frit_assignment){place, product->right});
    frit_sweep_substitute(&state.sweep, 2, product->nest->reduced.items,
                          (frit_expr[]){state.run.at, state.position.at});
    int64_t vectors = frit_aim_along_columns(plan, product, &state.sweep);
    if (is_dense(plan, &state.sweep)) {
        cursor = frit_open_depth(frit_open_depth(cursor, state.run), state.position);
        frit_sweep_columns(cursor, product, &state.sweep);
    } else {
        pack_by_columns(cursor, &state, vectors);
    }
    product->right = place;
}

static void provide_from_narrow(frit_cursor cursor, frit_product *product) {
    product->narrow = product->right;
    if (frit_expr_is(product->is_thin, true)) return;
    product->right = new_panels(cursor, product);
    frit_open_branch(cursor, product->is_thin, &cursor);
    frit_widen_block(cursor, product);
}

/* Panels that would be used only once or twice are read where they lie, if they are whole there. */
static bool serves_in_place(const frit_product *product) {
    frit_expr right = product->right;
    return right->op == FRIT_SCALAR_LOAD && frit_expr_is(right->operands[0], true) &&
           product->strips.largest <= MOST_STRIPS_IN_PLACE &&
           frit_expr_is(frit_expr_modulo(product->column->extent, product->tile.packing.width),
                        0) &&
           frit_expr_is(frit_step_between_lanes(right, product->column, product->tile.lanes), 1);
}

void frit_provide_panels(frit_cursor cursor, frit_product *product) {
    if (serves_in_place(product)) {
        product->tile.panels = cursor.module->buffers.items[product->right->tag];
        return;
    }
    if (product->tile.thin_rows) {
        provide_from_narrow(cursor, product);
        return;
    }
    if (product->right->op == FRIT_SCALAR_LOAD) product->source = product->right;
    pack_block(cursor, product);
}
