/* A product whose rows only the run knows, with a right factor that the caller keeps: attention
 * over a key-value cache. Packing that factor is a copy of the cache, which only many rows repay.
 * So with few, the packing is skipped, and the product is a reduction that reads the cache. */
#include "kernel/lowering.h"

enum { FEW_ROWS = 4 };

static bool reads_the_callers_memory(const frit_plan *plan, const frit_nest *packing) {
    bool reads = false;
    for (int i = 0; i < packing->loads.count; i++) {
        frit_storage storage = frit_plan_buffer_of(plan, packing->loads.items[i])->storage;
        if (storage == FRIT_IN_SCRATCH) return false; /* the product may come too late for that */
        reads |= storage == FRIT_IN_INPUT || storage == FRIT_IN_OUTPUT;
    }
    return reads;
}

static bool only_packs(const frit_nest *packing) {
    const frit_store *store = packing->stores.items;
    for (int axis = 0; axis < store->at.count; axis++)
        if (store->at.items[axis]->count) return false;
    return packing->kind == FRIT_NEST_MAP && packing->stores.count == 1;
}

frit_expr frit_skips_packing(const frit_plan *plan, const frit_nest *nest) {
    const frit_buffer *panels =
        nest->kind == FRIT_NEST_MAP ? nest->stores.items->buffer : nest->tile.panels;
    if (!panels || !panels->packing.width || panels->storage != FRIT_IN_SCRATCH ||
        panels->readers.count != 1 || !only_packs(panels->writer) ||
        !reads_the_callers_memory(plan, panels->writer))
        return frit_expr_bool(plan->pool, false);
    const frit_nest *product = panels->readers.items[0];
    if (product->tile.pairs) return frit_expr_bool(plan->pool, false);
    frit_expr rows = frit_counters_size(plan->pool, product->tile.row_axes,
                                        product->axes.items + product->tile.batch_axes);
    return frit_expr_le(rows, frit_expr_index(plan->pool, FEW_ROWS));
}

void frit_lower_unpacked(frit_cursor cursor, const frit_nest *product, int fixed) {
    const frit_store *packed = frit_buffer_store(product->tile.panels);
    frit_nest sum = *product;
    sum.kind = FRIT_NEST_REDUCE;
    sum.term = frit_expr_mul(product->term,
                             frit_expr_substitute(packed->value, packed->at.count, packed->at.items,
                                                  product->factor->operands + 1));
    sum.reduced.count = 0;
    for (int i = 0; i < product->reduced.count; i++)
        frit_axes_push_counter(&sum.reduced, product->reduced.items[i]);
    frit_lower_sweep(cursor, &sum, fixed);
}
