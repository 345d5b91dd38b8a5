/* The arithmetic of loop counters and buffer layouts. */
#include "schedule/plan.h"

frit_expr frit_counters_size(frit_pool *pool, int count, const frit_expr *counters) {
    frit_expr size = frit_expr_index(pool, 1);
    for (int i = 0; i < count; i++) size = frit_expr_mul(size, frit_counter_extent(counters[i]));
    return size;
}

frit_axes frit_counters_extents(const frit_axes *counters) {
    frit_axes extents = {0};
    for (int i = 0; i < counters->count; i++)
        frit_axes_push(&extents, frit_counter_extent(counters->items[i]));
    return extents;
}

bool frit_counters_continue(frit_expr index, frit_expr outer, frit_expr inner) {
    if (frit_expr_is_constant(outer) || frit_expr_is_constant(inner)) return true;
    frit_expr stride = frit_expr_stride(index, inner);
    return stride && frit_expr_stride(index, outer) == frit_expr_mul(stride, inner->extent);
}

frit_axes frit_counters_at(frit_expr flat, int count, const frit_expr *counters) {
    frit_axes at = {.count = count};
    for (int i = count - 1; i > 0; i--) {
        at.items[i] = frit_expr_rem(flat, frit_counter_extent(counters[i]));
        flat = frit_expr_div(flat, frit_counter_extent(counters[i]));
    }
    at.items[0] = flat;
    return at;
}

frit_expr frit_flat_position(frit_pool *pool, const frit_axes *counters) {
    frit_expr flat = frit_expr_index(pool, 0);
    for (int i = 0; i < counters->count; i++)
        flat = frit_expr_add(frit_expr_mul(flat, frit_counter_extent(counters->items[i])),
                             counters->items[i]);
    return flat;
}

double frit_plan_estimate(const frit_plan *plan, frit_expr extent) {
    int64_t value;
    return frit_expr_evaluate(extent, plan->typical_sizes, &value) ? (double)value
                                                                   : (double)FRIT_MAX_ELEMENTS;
}

const frit_store *frit_buffer_store(const frit_buffer *buffer) {
    const frit_store *store = buffer->writer->stores.items;
    while (store->buffer != buffer) store++;
    return store;
}

frit_expr frit_store_place(const frit_store *store) {
    frit_expr always = frit_expr_bool(store->value->pool, true);
    return frit_expr_load(store->buffer->id, store->buffer->dtype, always, store->at.count,
                          store->at.items);
}

int frit_store_axis(const frit_store *store, frit_expr counter) {
    for (int axis = 0; axis < store->at.count; axis++)
        if (store->at.items[axis] == counter) return axis;
    return -1;
}

frit_sharing frit_nests_shared(frit_nest *const *nests, int count) {
    frit_sharing least = {.loops = FRIT_MAX_AXES};
    for (int n = 1; n < count; n++)
        if (frit_shares_less(nests[n]->shared, least)) least = nests[n]->shared;
    return least;
}

frit_expr frit_packing_pieces(frit_packing packing, frit_expr length) {
    return frit_expr_max(frit_expr_over_up(length, packing.length),
                         frit_expr_index(length->pool, 1));
}

/* A mixed-radix number, built from its most significant digit. */
typedef struct place {
    frit_expr address, size;
} place;

static void descend(place *where, frit_expr digit, frit_expr radix) {
    where->address = frit_expr_add(frit_expr_mul(where->address, radix), digit);
    where->size = frit_expr_mul(where->size, radix);
}

static void descend_packed(place *where, const frit_buffer *buffer, const frit_expr *at) {
    const frit_expr *shape = buffer->shape.items + buffer->shape.count - 3;
    frit_packing packing = buffer->packing;
    frit_pool *pool = shape[0]->pool;
    descend(where, frit_expr_over(at[0], packing.runs), frit_expr_over_up(shape[0], packing.runs));
    descend(where, frit_expr_over(at[1], packing.length), frit_packing_pieces(packing, shape[1]));
    descend(where, frit_expr_over(at[2], packing.width),
            frit_expr_over_up(shape[2], packing.width));
    /* A symbolic depth may turn out to be less than one block. */
    descend(where, frit_expr_modulo(at[0], packing.runs),
            frit_expr_min(shape[0], frit_expr_index(pool, packing.runs)));
    descend(where, frit_expr_modulo(at[1], packing.length),
            frit_expr_min(shape[1], frit_expr_index(pool, packing.length)));
    descend(where, frit_expr_modulo(at[2], packing.width), frit_expr_index(pool, packing.width));
}

static place locate(frit_pool *pool, const frit_buffer *buffer, const frit_expr *at) {
    place where = {frit_expr_index(pool, 0), frit_expr_index(pool, 1)};
    int plain_axes = buffer->shape.count - (buffer->packing.width ? 3 : 0);
    for (int i = 0; i < plain_axes; i++) {
        int axis = buffer->order[i];
        frit_expr extent = buffer->shape.items[axis];
        if (buffer->capacities[axis] && i > 0)
            extent = frit_expr_max(extent, buffer->capacities[axis]);
        if (buffer->band && axis == buffer->banded)
            descend(&where, frit_expr_modulo(at[axis], buffer->band),
                    frit_expr_min(extent, frit_expr_index(pool, buffer->band)));
        else if (!(buffer->folded >> axis & 1) && !frit_expr_is(extent, 1))
            descend(&where, at[axis], extent);
    }
    if (buffer->packing.width) descend_packed(&where, buffer, at + plain_axes);
    return where;
}

frit_expr frit_buffer_address(frit_pool *pool, const frit_buffer *buffer, const frit_expr *at) {
    if (buffer->storage != FRIT_IN_WHOLE) return locate(pool, buffer, at).address;
    frit_axes shifted = buffer->origin;
    for (int axis = 0; axis < shifted.count; axis++)
        shifted.items[axis] = frit_expr_add(shifted.items[axis], at[axis]);
    return locate(pool, buffer->whole, shifted.items).address;
}

frit_expr frit_buffer_size(frit_pool *pool, const frit_buffer *buffer) {
    frit_expr origin[FRIT_MAX_AXES];
    for (int axis = 0; axis < FRIT_MAX_AXES; axis++) origin[axis] = frit_expr_index(pool, 0);
    return locate(pool, buffer, origin).size;
}

frit_expr frit_buffer_bytes(frit_pool *pool, const frit_buffer *buffer) {
    frit_expr bytes =
        frit_expr_times(frit_buffer_size(pool, buffer), frit_dtypes[buffer->dtype].size);
    return frit_expr_times(frit_expr_over_up(bytes, FRIT_ALIGNMENT), FRIT_ALIGNMENT);
}

int frit_threads_for(double wanted, int fewest, int most) {
    int threads = fewest;
    while (threads < most && threads < wanted) threads *= 2;
    return threads < most ? threads : most;
}
