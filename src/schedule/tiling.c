/* The shape of a product's register tile, and the depth of its blocks. */
#include <math.h>

#include "schedule/contraction.h"

enum {
    MAX_ROWS = 8, /* each takes an address register */
    MAX_VECTORS = 4,
    MULADDS_PER_CYCLE = 2,
    LOADS_PER_CYCLE = 2,
    MULADD_LATENCY = 4,
    SHALLOWER = 8,
};

/* Cycles for one step along the depth. Loads are not free: those of panels come from further.
 * The step's prefetch counts as one. */
static double step_cycles(int rows, int vectors) {
    if (rows == 0) return 0;
    double issuing = fmax((double)(rows * vectors) / MULADDS_PER_CYCLE,
                          (double)(rows + vectors + 1) / LOADS_PER_CYCLE);
    return fmax(issuing, MULADD_LATENCY) + 0.4 * vectors + 0.1 * rows;
}

double frit_tile_cycles(const frit_plan *plan, frit_tile tile, frit_expr rows, frit_expr columns) {
    double width = tile.vectors * tile.lanes, height = frit_plan_estimate(plan, rows);
    double panels = frit_plan_estimate(plan, columns) / width,
           full = step_cycles(tile.rows, tile.vectors);
    panels = frit_expr_is_constant(columns) ? ceil(panels) : panels + 0.5;
    if (!frit_expr_is_constant(rows)) return panels * (height / tile.rows + 0.5) * full;
    return panels * (floor(height / tile.rows) * full +
                     step_cycles((int)fmod(height, tile.rows), tile.vectors));
}

/* The accumulators, one row of a panel and one scalar must all stay in registers. */
frit_tile frit_choose_tile(const frit_plan *plan, frit_dtype dtype, frit_expr rows,
                           frit_expr columns) {
    const frit_target *target = plan->settings.target;
    bool vectorizes = frit_enabled(&plan->settings, FRIT_OPTIMIZE_VECTORIZE);
    bool pairs = frit_dtype_is(dtype, FRIT_INTEGERS);
    bool holds_product = pairs || plan->settings.strict || !frit_target_fuses_muladd(target);
    frit_tile tile = {.lanes = vectorizes ? target->vector_bytes / frit_dtypes[dtype].size : 1,
                      .pairs = pairs},
              best = {0};
    for (tile.vectors = 1; tile.vectors <= MAX_VECTORS; tile.vectors++) {
        int room = (target->vector_registers - tile.vectors - 1 - holds_product) / tile.vectors;
        for (tile.rows = 1; tile.rows <= room && tile.rows <= MAX_ROWS; tile.rows++)
            if (!best.rows || frit_tile_cycles(plan, tile, rows, columns) <
                                  frit_tile_cycles(plan, best, rows, columns))
                best = tile;
    }
    return best;
}

/* The smallest part, of whole units, that cuts `total` into as few parts as `limit` does. */
static int64_t even_part(frit_expr total, int64_t limit, int64_t unit) {
    if (!frit_expr_is_constant(total)) return limit;
    int64_t whole = total->number.integer, parts = (whole + limit - 1) / limit;
    return parts == 1 ? whole : (whole + parts * unit - 1) / (parts * unit) * unit;
}

/* A block is as deep as lets a tile's rows of the left operand stay in the first-level cache
 * while panels stream past them. A shallow one is for a factor that is read from its own rows, and
 * used too little to hide that: the processor follows only so many of them at once. */
frit_packing frit_choose_packing(const frit_plan *plan, frit_dtype dtype, frit_tile tile,
                                 frit_expr runs, frit_expr length, bool is_shallow) {
    int64_t depth = plan->settings.target->level1_bytes / 2 / MAX_ROWS / frit_dtypes[dtype].size;
    if (is_shallow) depth /= SHALLOWER;
    frit_packing packing = {.width = (int64_t)tile.vectors * tile.lanes,
                            .length = even_part(length, depth, FRIT_TILE_STEPS)};
    packing.runs =
        frit_expr_is(length, packing.length) ? even_part(runs, depth / packing.length, 1) : 1;
    return packing;
}
