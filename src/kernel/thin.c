/* Reading a right factor that is made from narrow panels, a word at a time.
 *
 * With few rows each weight is used so little that a thin tile widens it in registers as it
 * streams past. With more, each task widens a block into scratch for the usual tile. */
#include "kernel/product.h"
#include "schedule/pointwise.h"

enum { FEWEST_SUMS = 4 }; /* side by side, or each multiply-add waits for the one before */

/* Consecutive positions of a run, that may share a scale. */
typedef struct stretch {
    frit_expr start[2], count;
} stretch;

static frit_expr at_depth(const frit_product *p, frit_expr a, const frit_expr *depth) {
    return frit_expr_substitute(a, 2, p->nest->reduced.items, depth);
}

static frit_expr vector_of(const frit_product *p, frit_expr a, const frit_expr *depth, int vector) {
    frit_lane_span span = {p->column, frit_first_column(p, vector), frit_index_in(p, p->tile.lanes),
                           p->tile.lanes};
    return frit_vectorize(at_depth(p, a, depth), span);
}

static stretch open_stretches(frit_cursor *cursor, const frit_product *p) {
    int64_t length = p->tile.scale_length;
    frit_depth run = frit_block_depth(cursor, p, 0), position = frit_block_depth(cursor, p, 1);
    frit_expr counter = frit_new_counter(cursor, frit_index_in(p, p->tile.packing.length / length)),
              done = frit_expr_times(counter, length), count = frit_index_in(p, length);
    if (!frit_expr_is(frit_expr_modulo(frit_counter_extent(p->nest->reduced.items[1]), length), 0))
        count = frit_expr_min(count, frit_expr_sub(position.count, done));
    *cursor = frit_open_range(frit_open_depth(*cursor, run), counter, frit_index_in(p, 0),
                              frit_expr_over_up(position.count, length), 1);
    return (stretch){{run.at, frit_expr_substitute(position.at, 1, &position.counter, &done)},
                     count};
}

/* These two give the position that they reach. */
static frit_expr open_words(frit_cursor *cursor, const frit_product *p, stretch along) {
    int length = p->tile.word_length;
    frit_expr word = frit_new_counter(cursor, frit_index_in(p, p->tile.scale_length / length));
    *cursor =
        frit_open_range(*cursor, word, frit_index_in(p, 0), frit_expr_over(along.count, length), 1);
    return frit_expr_add(along.start[1], frit_expr_times(word, length));
}

/* Unrolled, so that the shifts are by constants. */
static frit_expr open_fields(frit_cursor *cursor, const frit_product *p, frit_expr first,
                             int step) {
    int turns = p->tile.word_length / step;
    frit_expr turn = frit_new_counter(cursor, frit_index_in(p, turns));
    *cursor = frit_open_range(*cursor, turn, frit_index_in(p, 0), frit_index_in(p, turns), turns);
    return frit_expr_add(first, frit_expr_times(turn, step));
}

void frit_widen_block(frit_cursor cursor, const frit_product *p) {
    cursor = frit_open_range(cursor, p->panel, p->panels.begin, p->panels.end, 1);
    stretch along = open_stretches(&cursor, p);
    frit_expr first = open_words(&cursor, p, along),
              depth[] = {along.start[0], open_fields(&cursor, p, first, 1)};
    for (int v = 0; v < p->tile.vectors; v++) {
        frit_expr address = frit_panel_address(p, depth, frit_first_column(p, v));
        frit_assign(cursor, frit_tile_vector(p, p->tile.panels, address),
                    vector_of(p, p->narrow, depth, v));
    }
}

/* ---- The thin tile ---- */

typedef struct thin_tile {
    const frit_product *product;
    const frit_expr *lefts;
    int rows, size;
    int chains;              /* sets of `size` sums, which take the positions in turn */
    frit_expr weight, scale; /* the right factor's two parts; or all of it, and NULL */
} thin_tile;

/* Takes off a factor that is the same all along a stretch. */
static void find_scale(frit_cursor cursor, thin_tile *tile, stretch along) {
    const frit_product *p = tile->product;
    frit_expr within = frit_new_counter(&cursor, frit_index_in(p, p->tile.scale_length)),
              depth[] = {along.start[0], frit_expr_add(along.start[1], within)};
    for (int side = 0; side < 2 && p->narrow->op == FRIT_SCALAR_MUL; side++)
        if (!frit_expr_uses(at_depth(p, p->narrow->operands[side], depth), within)) {
            tile->scale = p->narrow->operands[side];
            tile->weight = p->narrow->operands[!side];
        }
}

static void multiply_stretch(frit_cursor cursor, const thin_tile *tile, stretch along,
                             const frit_expr *sums) {
    const frit_product *p = tile->product;
    frit_expr position = open_words(&cursor, p, along);
    frit_prefetch_narrow(cursor, p, tile->weight, (frit_expr[]){along.start[0], position});
    position = open_fields(&cursor, p, position, tile->chains);
    for (int chain = 0; chain < tile->chains; chain++, sums += tile->size) {
        frit_expr depth[] = {along.start[0], frit_expr_plus(position, chain)},
                  rights[FRIT_MAX_TILE];
        for (int v = 0; v < p->tile.vectors; v++) rights[v] = vector_of(p, tile->weight, depth, v);
        frit_multiply_step(cursor, p, tile->lefts, tile->rows, depth, rights, sums);
    }
}

/* Likewise, but into sums of its own, which are then scaled and added to the accumulators. */
static void multiply_apart(frit_cursor cursor, const thin_tile *tile, stretch along) {
    const frit_product *p = tile->product;
    frit_expr sums[FRIT_MAX_TILE] = {0};
    for (int i = 0; i < tile->chains * tile->size; i++) {
        sums[i] = frit_new_register(cursor, p->narrow->dtype, p->tile.lanes);
        frit_assign(cursor, sums[i], frit_expr_real(sums[i], 0));
    }
    if (tile->scale) frit_prefetch_narrow(cursor, p, tile->scale, along.start);
    multiply_stretch(cursor, tile, along, sums);
    for (int i = 0; i < tile->size; i++) {
        frit_expr sum = tile->chains > 1 ? frit_expr_add(sums[i], sums[tile->size + i]) : sums[i];
        if (tile->scale)
            sum = frit_expr_mul(sum, vector_of(p, tile->scale, along.start, i % p->tile.vectors));
        frit_assign(
            cursor, p->accumulators[i],
            frit_accumulate(FRIT_OP_ADD, cursor.plan->settings.strict, p->accumulators[i], sum));
    }
}

void frit_multiply_thin(frit_cursor cursor, const frit_product *p, const frit_expr *lefts,
                        int rows) {
    thin_tile tile = {.product = p, .lefts = lefts, .rows = rows, .weight = p->narrow};
    tile.size = tile.rows * p->tile.vectors;
    tile.chains = tile.size < FEWEST_SUMS && p->tile.word_length > 1 ? 2 : 1;
    stretch along = open_stretches(&cursor, p);
    /* Sums of its own take as many registers again, unless one stretch is the whole block. */
    const frit_settings *settings = &cursor.plan->settings;
    bool has_room = 4 * tile.size <= settings->target->vector_registers ||
                    p->tile.packing.runs * p->tile.packing.length == p->tile.scale_length;
    if (!settings->strict && has_room) find_scale(cursor, &tile, along);
    if (tile.scale || tile.chains > 1) {
        multiply_apart(cursor, &tile, along);
    } else {
        multiply_stretch(cursor, &tile, along, p->accumulators);
    }
}
