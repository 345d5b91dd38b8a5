/* Computing a stage inside an earlier nest: as the epilogue of a reduction or a product, or as one
 * more output of a map.
 *
 * A stage can follow a nest if it reads each element that the nest computes exactly once. Its
 * counters are then functions of the nest's, whatever reshapes and transposes lie between. */
#include "schedule/scheduler.h"

enum { MAX_STORES = 12, MAX_DEPTH = 512 };

/* A stage's coordinates in terms of a nest's counters, and its axes in the order they are met. */
typedef struct placement {
    frit_axes at;
    int order[FRIT_MAX_AXES];
} placement;

static int axis_with_stride(const frit_stage *stage, frit_expr read, frit_expr stride,
                            uint32_t taken) {
    for (int axis = 0; axis < stage->at.count; axis++)
        if (!(taken >> axis & 1) && frit_expr_stride(read, stage->at.items[axis]) == stride)
            return axis;
    return -1;
}

/* Solves read = written for the stage's counters, when those are the digits of `read`. */
static bool solve(const frit_stage *stage, frit_expr read, frit_expr written, frit_expr size,
                  placement *found) {
    frit_expr stride = frit_expr_index(read->pool, 1);
    uint32_t taken = 0;
    int units = 0;
    found->at = stage->at;
    for (int axis = 0; axis < stage->at.count; axis++) {
        if (!frit_expr_is_constant(stage->at.items[axis])) continue;
        found->order[units++] = axis;
        taken |= 1u << axis;
    }
    for (int place = stage->at.count - 1; place >= units; place--) {
        int axis = axis_with_stride(stage, read, stride, taken);
        if (axis < 0) return false;
        frit_expr extent = stage->at.items[axis]->extent;
        found->order[place] = axis;
        found->at.items[axis] = place == units ? written : frit_expr_rem(written, extent);
        written = frit_expr_div(written, extent);
        stride = frit_expr_mul(stride, extent);
        taken |= 1u << axis;
    }
    return stride == size;
}

/* Numbers the producer's elements as they lie in memory or, failing that, in row-major order. */
static bool place_after(const frit_plan *plan, const frit_stage *stage, frit_expr load,
                        placement *found) {
    frit_buffer numbered = *frit_plan_buffer_of(plan, load);
    const frit_store *store = frit_buffer_store(frit_plan_buffer_of(plan, load));
    numbered.packing = (frit_packing){0};
    for (int attempt = 0; attempt < 2; attempt++) {
        frit_expr read = frit_buffer_address(plan->pool, &numbered, load->operands + 1);
        frit_expr written = frit_buffer_address(plan->pool, &numbered, store->at.items);
        if (solve(stage, read, written, frit_buffer_size(plan->pool, &numbered), found))
            return true;
        for (int axis = 0; axis < numbered.shape.count; axis++) numbered.order[axis] = axis;
    }
    return false;
}

typedef struct forwarding {
    const frit_plan *plan;
    const frit_nest *nest;
    bool failed;
} forwarding;

/* A load of what the nest has just computed is that value. Of any other element, it is too early.
 */
static frit_expr forward_load(frit_rewriter *rewriter, frit_expr a) {
    forwarding *state = rewriter->data;
    if (a->op != FRIT_SCALAR_LOAD) return NULL;
    const frit_buffer *buffer = frit_plan_buffer_of(state->plan, a);
    if (buffer->writer != state->nest) {
        for (int i = 0; i < buffer->writers.count; i++)
            state->failed |= buffer->writers.items[i] == state->nest;
        return NULL;
    }
    const frit_store *store = frit_buffer_store(buffer);
    state->failed |= a != frit_store_place(store);
    return store->value;
}

/* Whether a buffer is every other element of its whole, as a part of a complex output is. */
static bool is_half_of_pairs(const frit_buffer *buffer) {
    if (buffer->storage != FRIT_IN_WHOLE) return false;
    int innermost = buffer->order[buffer->shape.count - 1];
    return frit_expr_is(buffer->shape.items[innermost], 1) &&
           frit_expr_is(buffer->whole->shape.items[innermost], 2);
}

/* Scattering every lane would cost more than a pass of its own. */
static bool stores_in_order(const frit_plan *plan, const frit_nest *nest, const frit_store *store) {
    if (nest->axes.count == 0) return true;
    return frit_load_step(plan, frit_store_place(store), nest->axes.items[nest->axes.count - 1]) ==
           1 + is_half_of_pairs(store->buffer);
}

static bool add_store(frit_scheduler *scheduler, frit_nest *nest, const frit_stage *stage,
                      const placement *where) {
    frit_buffer *buffer = stage->buffer;
    if (nest->frozen != buffer->frozen || nest->stores.count == MAX_STORES) return false;
    forwarding state = {.plan = scheduler->plan, .nest = nest};
    frit_rewriter rewriter =
        frit_rewriter_new(frit_arena_child(scheduler->arena), forward_load, &state);
    frit_store store = {
        buffer, where->at,
        frit_rewrite(&rewriter, frit_expr_substitute(stage->value, where->at.count, stage->at.items,
                                                     where->at.items))};
    frit_arena_free(rewriter.done.arena);
    if (state.failed || store.value->depth > MAX_DEPTH ||
        !frit_store_fits_kernel(scheduler->plan, nest, &store))
        return false;
    if (!stage->layout_is_free && !stores_in_order(scheduler->plan, nest, &store)) return false;
    for (int i = 0; i < where->at.count && stage->layout_is_free; i++)
        buffer->order[i] = where->order[i];

    FRIT_PUSH(scheduler->arena, &nest->stores, store);
    frit_nest_note_buffers(nest, scheduler->plan);
    return true;
}

/* Whether a map has the stage's very loops and makes this load too, which they could share. */
static bool place_beside(const frit_nest *nest, const frit_stage *stage, frit_expr load,
                         placement *found) {
    const frit_store *first = nest->stores.items;
    if (nest->kind != FRIT_NEST_MAP || first->at.count != stage->at.count) return false;
    found->at = first->at;
    for (int axis = 0; axis < stage->at.count; axis++) {
        if (first->buffer->shape.items[axis] != stage->buffer->shape.items[axis]) return false;
        found->order[axis] = first->buffer->order[axis];
    }
    load = frit_expr_substitute(load, stage->at.count, stage->at.items, found->at.items);
    for (int i = 0; i < nest->loads.count; i++)
        if (nest->loads.items[i] == load)
            return __builtin_popcountll(load->variables) == nest->axes.count;
    return false;
}

static bool is_unread(const frit_nest *nest) {
    for (int i = 0; i < nest->stores.count; i++)
        if (nest->stores.items[i].buffer->whole->readers.count) return false;
    return true;
}

/* The position of the last nest that a load waits for. What is prepared is there before a run. */
static int awaited(const frit_plan *plan, const frit_stage *stage, frit_expr load) {
    const frit_buffer *buffer = frit_plan_buffer_of(plan, load);
    int last = -1;
    for (int i = 0; i < buffer->writers.count && buffer->frozen == stage->buffer->frozen; i++)
        if (buffer->writers.items[i]->position > last) last = buffer->writers.items[i]->position;
    return last;
}

/* A producer that runs before `ready` can be put off until last, if nothing has read it yet. */
static bool follow(frit_scheduler *scheduler, const frit_stage *stage, frit_expr load, int ready) {
    frit_nest *producer = frit_plan_buffer_of(scheduler->plan, load)->writer;
    placement where;
    if (!producer || (producer->position < ready && !is_unread(producer)) ||
        !place_after(scheduler->plan, stage, load, &where) ||
        !add_store(scheduler, producer, stage, &where))
        return false;
    if (producer->position < ready) {
        scheduler->nests.items[producer->position] = NULL;
        producer->position = scheduler->nests.count;
        FRIT_PUSH(scheduler->arena, &scheduler->nests, producer);
    }
    return true;
}

static bool accompany(frit_scheduler *scheduler, const frit_stage *stage, frit_expr load,
                      int ready) {
    frit_nest_list readers = frit_plan_buffer_of(scheduler->plan, load)->readers;
    frit_nest *sibling = readers.count ? readers.items[readers.count - 1] : NULL;
    placement where;
    return sibling && sibling->position > ready && place_beside(sibling, stage, load, &where) &&
           add_store(scheduler, sibling, stage, &where);
}

bool frit_join_stage(frit_scheduler *scheduler, const frit_stage *stage) {
    frit_expr_list loads = {0};
    frit_expr_collect(scheduler->arena, stage->value, FRIT_SCALAR_LOAD, &loads);
    int ready = scheduler->first_open - 1; /* the position of the last nest that it waits for */
    frit_expr latest = NULL;
    for (int i = 0; i < loads.count; i++) {
        int position = awaited(scheduler->plan, stage, loads.items[i]);
        if (position <= ready) continue;
        ready = position;
        latest = loads.items[i];
    }
    bool joined = latest && follow(scheduler, stage, latest, ready);
    for (int i = 0; i < loads.count && !joined; i++)
        joined = (loads.items[i] != latest && follow(scheduler, stage, loads.items[i], ready)) ||
                 accompany(scheduler, stage, loads.items[i], ready);
    return joined;
}
