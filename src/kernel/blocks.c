/* How a tiled product is cut into blocks, and the loops over one of them. */
#include <math.h>

#include "kernel/product.h"

enum {
    MAX_BLOCK_ROWS = 256,
    WANTED_TASKS = 16,
    FEWEST_PANELS = 4,               /* in a block, so that a strip is reused */
    FEWEST_STRIPS = 4,               /* likewise, so that a panel is */
    SMALLEST_TASK = 16 * FRIT_GRAIN, /* multiply-adds */
    TASK_MULTIPLE = 4,               /* so that 2 or 4 threads finish together */
};

/* A partition as it is being chosen. A count that may be small at run time offers no tasks. */
typedef struct cut {
    frit_expr units;
    double largest;
} cut;

static cut cut_within(frit_expr units, double limit) {
    return (cut){units, fmax(1, fmin(floor(limit), (double)units->range.max))};
}

static int64_t sure_blocks(cut along) {
    if (!frit_expr_is_constant(along.units)) return 1;
    return (int64_t)ceil((double)along.units->number.integer / along.largest);
}

static frit_partition deal_into(frit_cursor *cursor, cut along, frit_expr blocks) {
    frit_expr units = along.units, block = frit_new_counter(cursor, blocks);
    return (frit_partition){units, block, frit_expr_div(frit_expr_mul(block, units), blocks),
                            frit_expr_div(frit_expr_mul(frit_expr_plus(block, 1), units), blocks),
                            (int64_t)along.largest};
}

/* Makes more blocks than the fewest, where that lets them and the `others` share out evenly. */
static frit_partition deal(frit_cursor *cursor, cut along, int64_t others) {
    frit_expr units = along.units, blocks = frit_expr_over_up(units, (int64_t)along.largest);
    for (int64_t fewest = sure_blocks(along), count = fewest;
         fewest > 1 && count <= units->number.integer && count < 2 * fewest; count++)
        if (count * others % TASK_MULTIPLE == 0) {
            blocks = frit_expr_index(units->pool, count);
            along.largest = ceil((double)units->number.integer / (double)count);
            break;
        }
    return deal_into(cursor, along, blocks);
}

/* Where only the run knows the units, it makes up to `wanted` blocks of at least `smallest`. */
static frit_partition deal_when_running(frit_cursor *cursor, cut along, int64_t wanted,
                                        int64_t smallest) {
    frit_expr offered = frit_expr_min(frit_expr_over(along.units, smallest),
                                      frit_expr_index(along.units->pool, wanted));
    return deal_into(
        cursor, along,
        frit_expr_max(frit_expr_over_up(along.units, (int64_t)along.largest), offered));
}

/* Which to make smaller. Where each task packs its own panels, cutting the rows repeats that. */
static cut *next_cut(const frit_tile *tile, cut *strips, cut *panels, int64_t tasks) {
    if (!tile->panels) {
        if (panels->largest > FEWEST_PANELS) return panels;
        if (tasks >= TASK_MULTIPLE) return NULL;
        return panels->largest > 1 ? panels : strips;
    }
    bool is_tall = strips->largest * tile->rows > 2 * panels->largest * (double)tile->packing.width;
    if (panels->largest > FEWEST_PANELS) return is_tall ? strips : panels;
    return strips->largest > FEWEST_STRIPS || panels->largest == 1 ? strips : panels;
}

/* The columns are cut as if for few rows. The run then cuts the rows, if tasks are still wanted. */
static void cut_for_any_rows(frit_cursor *cursor, frit_product *product, cut strips, cut panels,
                             int64_t batches, double tile_work) {
    while (panels.largest > FEWEST_PANELS && batches * sure_blocks(panels) < WANTED_TASKS)
        panels.largest -= 1;
    int64_t tasks = batches * sure_blocks(panels),
            wanted = product->tile.panels ? WANTED_TASKS : TASK_MULTIPLE;
    double smallest = fmax(FEWEST_STRIPS, SMALLEST_TASK / fmax(tile_work * panels.largest, 1));
    product->strips =
        deal_when_running(cursor, strips, (wanted + tasks - 1) / tasks, (int64_t)smallest);
    product->panels = deal(cursor, panels, batches);
}

static frit_expr count_strips(const frit_product *product) {
    frit_expr rows = frit_counter_extent(product->row),
              full = frit_expr_over_up(rows, product->tile.rows);
    return product->tile.thin_rows
               ? frit_expr_select(product->is_thin,
                                  frit_expr_over_up(rows, product->tile.thin_height), full)
               : full;
}

/* Starts from what the caches hold, and shrinks blocks until there are enough for the threads. */
void frit_choose_blocks(frit_cursor *cursor, frit_product *product, int fixed) {
    const frit_plan *plan = cursor->plan;
    const frit_nest *nest = product->nest;
    const frit_tile *tile = &product->tile;
    frit_packing packing = tile->packing;
    double panel_bytes = (double)(packing.width * packing.runs * packing.length *
                                  frit_dtypes[nest->total->dtype].size);
    cut strips = cut_within(count_strips(product),
                            ceil((tile->panels ? 1.0 : 2.0) * MAX_BLOCK_ROWS / tile->rows));
    cut panels = cut_within(frit_expr_over_up(frit_counter_extent(product->column), packing.width),
                            (double)plan->settings.target->level2_bytes / 3 / panel_bytes);
    int64_t batches = sure_blocks((cut){
        frit_counters_size(plan->pool, tile->batch_axes - fixed, nest->axes.items + fixed), 1});
    double tile_work =
        frit_plan_estimate(plan, frit_counters_size(plan->pool, 2, nest->reduced.items)) *
        tile->rows * (double)packing.width;
    bool is_shared = frit_is_outermost(*cursor);
    if (is_shared && batches && !frit_expr_is_constant(strips.units)) {
        cut_for_any_rows(cursor, product, strips, panels, batches, tile_work);
        return;
    }
    while (is_shared && strips.largest * panels.largest > fmax(1, 2 * SMALLEST_TASK / tile_work)) {
        int64_t tasks = batches * sure_blocks(strips) * sure_blocks(panels);
        cut *next = tasks < WANTED_TASKS ? next_cut(tile, &strips, &panels, tasks) : NULL;
        if (!next) break;
        next->largest -= 1;
    }
    int64_t others = is_shared ? batches : TASK_MULTIPLE;
    bool has_more_rows = sure_blocks(strips) > sure_blocks(panels);
    product->strips =
        deal(cursor, strips, has_more_rows ? others * sure_blocks(panels) : TASK_MULTIPLE);
    product->panels =
        deal(cursor, panels, has_more_rows ? TASK_MULTIPLE : others * sure_blocks(strips));
}

frit_depth frit_block_depth(frit_cursor *cursor, const frit_product *product, int axis) {
    int64_t length = axis ? product->tile.packing.length : product->tile.packing.runs;
    frit_expr full = frit_expr_index(cursor->plan->pool, length),
              start = frit_expr_times(axis ? product->piece : product->group, length),
              whole = frit_counter_extent(product->nest->reduced.items[axis]);
    frit_expr counter = frit_new_counter(cursor, full);
    return (frit_depth){counter, frit_expr_min(full, frit_expr_sub(whole, start)),
                        frit_expr_add(start, counter)};
}

frit_cursor frit_open_depth(frit_cursor cursor, frit_depth depth) {
    return frit_open_range(cursor, depth.counter, frit_expr_index(cursor.plan->pool, 0),
                           depth.count, 1);
}

int64_t frit_aim_along_columns(const frit_plan *plan, const frit_product *product,
                               frit_sweep *sweep) {
    sweep->vector_axis = product->column;
    sweep->lanes = frit_widest_lanes(plan, sweep, product->column);
    if (sweep->lanes > product->tile.lanes) sweep->lanes = product->tile.lanes;
    return product->tile.packing.width / sweep->lanes;
}

void frit_sweep_columns(frit_cursor cursor, const frit_product *product, frit_sweep *sweep) {
    int64_t vectors = frit_aim_along_columns(cursor.plan, product, sweep);
    frit_sweep_vectors(cursor, sweep, frit_expr_times(product->panels.begin, vectors),
                       frit_expr_times(product->panels.end, vectors),
                       frit_counter_is_last(product->panels.block));
}
