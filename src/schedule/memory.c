/* Places buffers in the workspace, so that those alive at the same time do not overlap.
 *
 * Buffers are placed largest first, each in the lowest gap, at the typical sizes. That settles only
 * which lies above which. Each offset is then the highest end below it, as an expression, and so
 * holds at every size. A buffer whose size depends on data lies above those whose sizes are known
 * sooner, so that reading an extent moves nothing, and the workspace can grow at its end. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "graph/readings.h"
#include "schedule/scheduler.h"

enum { DEEPEST_OFFSET = 12 };

typedef struct tenant {
    frit_buffer *buffer;
    int first, last; /* the steps during which it is alive */
    frit_expr bytes;
    int epoch;           /* in which `bytes` is known */
    double size, offset; /* at the typical sizes */
} tenant;

typedef FRIT_LIST(tenant) tenant_list;

struct frit_tenants {
    tenant_list list;
};

/* The graphs whose extents from data count as large as they can be, innermost first. */
typedef struct ceilings {
    const frit_graph *graph;
    const struct ceilings *outer;
} ceilings;

static bool coexist(const tenant *a, const tenant *b) {
    return a->first <= b->last && b->first <= a->last;
}

static int larger_first(const void *left, const void *right) {
    const tenant *a = left, *b = right;
    if (a->epoch != b->epoch) return a->epoch - b->epoch;
    return a->size != b->size ? (a->size < b->size ? 1 : -1) : a->buffer->id - b->buffer->id;
}

/* Inserts tenants[count] among the ones before it, which are sorted by epoch and offset. */
static void place(tenant *tenants, int count) {
    tenant fresh = tenants[count];
    for (int i = 0; i < count; i++) {
        const tenant *other = &tenants[i];
        if (!coexist(&fresh, other)) continue;
        if (other->epoch == fresh.epoch && fresh.offset + fresh.size <= other->offset) break;
        if (other->offset + other->size > fresh.offset) fresh.offset = other->offset + other->size;
    }
    int at = count;
    for (; at > 0 && tenants[at - 1].epoch == fresh.epoch && tenants[at - 1].offset > fresh.offset;
         at--)
        tenants[at] = tenants[at - 1];
    tenants[at] = fresh;
}

/* A pile of buffers of unlike sizes would make an expression as tall as itself, so every so often
 * a name takes its place. */
static frit_expr kept_shallow(frit_plan *plan, frit_pile *pile, frit_expr end) {
    if (end->depth <= DEEPEST_OFFSET) return end;
    FRIT_PUSH(plan->arena, &pile->levels, end);
    return frit_expr_register(plan->pool, pile->first_level + pile->levels.count - 1, FRIT_INDEX,
                              1);
}

/* `tops` has, for each step, the end of the highest tenant so far, or NULL. */
static frit_expr highest_top(frit_plan *plan, const frit_expr *tops, int first, int last) {
    frit_arena *arena = frit_arena_child(plan->arena);
    frit_expr_list ends = {0};
    for (int step = first; step <= last; step++)
        if (tops[step] && (step == first || tops[step] != tops[step - 1]))
            FRIT_PUSH(arena, &ends, tops[step]);
    frit_expr highest = frit_expr_largest(plan->pool, ends.count, ends.items);
    frit_arena_free(arena);
    return highest;
}

/* Lays a tenant on whatever is on top during its steps, and returns its offset. */
static frit_expr lay(frit_plan *plan, frit_pile *pile, frit_expr *tops, const tenant *next,
                     frit_expr bytes) {
    frit_expr offset = highest_top(plan, tops, next->first, next->last);
    frit_expr end = kept_shallow(plan, pile, frit_expr_add(offset, bytes));
    for (int step = next->first; step <= next->last; step++) tops[step] = end;
    return offset;
}

static const frit_host_call *user_of(const frit_buffer *room) {
    return &room->writers.items[0]->host;
}

static frit_expr bytes_of(frit_plan *plan, frit_pile *pile, const tenant *next,
                          const ceilings *limits);

/* In the order of their own piles, so that no sizes that are read can make those higher. */
static frit_expr pile_up_all(frit_plan *plan, frit_pile *pile, const frit_phase *phase,
                             const ceilings *outer) {
    frit_expr *tops = FRIT_NEW(plan->arena, frit_expr, phase->steps.count);
    tenant_list tenants = phase->tenants->list;
    FRIT_EACH(const tenant, next, tenants)
        lay(plan, pile, tops, next, bytes_of(plan, pile, next, &(ceilings){plan->graph, outer}));
    return highest_top(plan, tops, 0, phase->steps.count - 1);
}

/* A room cannot grow, so it has the most that its regions can need. */
static frit_expr bytes_of(frit_plan *plan, frit_pile *pile, const tenant *next,
                          const ceilings *limits) {
    frit_expr bytes = next->bytes;
    for (const ceilings *each = limits; each; each = each->outer)
        bytes = frit_extent_ceiling(each->graph, bytes);
    for (int r = 0; next->buffer->is_room && r < user_of(next->buffer)->region_count; r++) {
        frit_plan *region = user_of(next->buffer)->regions[r];
        bytes = kept_shallow(plan, pile,
                             frit_expr_max(bytes, pile_up_all(region, pile, &region->run, limits)));
    }
    return bytes;
}

static void pile_up_epochs(frit_plan *plan, frit_phase *phase, tenant_list tenants) {
    frit_expr *tops = FRIT_NEW(plan->arena, frit_expr, phase->steps.count);
    int last_epoch = phase == &plan->run ? plan->graph->readings.count : 0;
    for (int epoch = 0, i = 0, levels = 0; epoch <= last_epoch; epoch++) {
        frit_pile pile = {.first_level = levels};
        int first = phase->steps.count, last = -1;
        for (; i < tenants.count && tenants.items[i].epoch == epoch; i++) {
            const tenant *next = &tenants.items[i];
            next->buffer->offset = lay(plan, &pile, tops, next, bytes_of(plan, &pile, next, NULL));
            if (next->first < first) first = next->first;
            if (next->last > last) last = next->last;
        }
        pile.bytes = highest_top(plan, tops, first, last);
        levels += pile.levels.count;
        FRIT_PUSH(plan->arena, &phase->epochs, pile);
    }
}

static void live_during(tenant *alive, frit_nest_list nests) {
    for (int n = 0; n < nests.count; n++) {
        int step = nests.items[n]->step->position;
        if (step < alive->first) alive->first = step;
        if (step > alive->last) alive->last = step;
    }
}

static void plan_workspace(frit_plan *plan, frit_phase *phase);

/* What its regions need may depend on any extent that has been read by then. */
static void furnish_room(const frit_phase *phase, tenant *room) {
    const frit_host_call *user = user_of(room->buffer);
    for (int step = 0; step < room->first; step++)
        room->epoch += frit_call_is_reading(&phase->steps.items[step]->nests.items[0]->host);
    for (int r = 0; r < user->region_count; r++) {
        plan_workspace(user->regions[r], &user->regions[r]->run);
        tenant_list inner = user->regions[r]->run.tenants->list;
        for (int i = 0; i < inner.count; i++)
            room->size = fmax(room->size, inner.items[i].offset + inner.items[i].size);
    }
}

static tenant tenant_for(const frit_plan *plan, const frit_phase *phase, frit_buffer *buffer) {
    frit_expr bytes = frit_buffer_bytes(plan->pool, buffer);
    tenant fresh = {.buffer = buffer,
                    .first = INT_MAX,
                    .bytes = bytes,
                    .epoch = frit_extent_epoch(plan->graph, bytes)};
    fresh.size = frit_plan_estimate(plan, fresh.bytes) + 1; /* an empty one needs a place too */
    live_during(&fresh, buffer->writers);
    live_during(&fresh, buffer->readers);
    if (buffer->is_room) furnish_room(phase, &fresh);
    if (!frit_enabled(&plan->settings, FRIT_OPTIMIZE_REUSE)) fresh.last = phase->steps.count - 1;
    return fresh;
}

static void plan_workspace(frit_plan *plan, frit_phase *phase) {
    tenant_list tenants = {0};
    bool prepares = phase == &plan->prepare;
    for (int i = 0; i < (prepares ? plan->buffers.count : plan->own_buffers.count); i++) {
        frit_buffer *buffer = (prepares ? plan->buffers.items : plan->own_buffers.items)[i];
        if (buffer->storage == FRIT_IN_WORKSPACE && buffer->readers.count &&
            buffer->frozen == prepares)
            FRIT_PUSH(plan->arena, &tenants, tenant_for(plan, phase, buffer));
    }
    if (tenants.count) qsort(tenants.items, (size_t)tenants.count, sizeof(tenant), larger_first);
    for (int i = 0; i < tenants.count; i++) place(tenants.items, i);
    phase->tenants =
        FRIT_COPY(plan->arena, struct frit_tenants, &(struct frit_tenants){tenants}, 1);
    pile_up_epochs(plan, phase, tenants);
    if (phase->epochs.count == 1) {
        phase->largest = phase->epochs.items[0];
    } else {
        frit_expr bytes = pile_up_all(plan, &phase->largest, phase, NULL);
        phase->largest.bytes = bytes;
    }
}

static void stack(frit_plan *plan, frit_buffer *buffer, frit_expr *top) {
    buffer->offset = *top;
    *top = frit_expr_add(*top, frit_buffer_bytes(plan->pool, buffer));
}

/* Constants that are read get a slot. Prepared and scratch buffers lie one after another. */
static void place_outside_workspace(frit_plan *plan, frit_buffer *buffer) {
    if (buffer->storage == FRIT_IN_CONSTANT && buffer->readers.count) {
        buffer->slot = plan->constants.count;
        FRIT_PUSH(plan->arena, &plan->constants, buffer->node);
    } else if (buffer->storage == FRIT_IN_WORKSPACE && buffer->frozen &&
               frit_is_read_when_running(buffer)) {
        buffer->storage = FRIT_IN_PREPARED;
        stack(plan, buffer, &plan->prepared_bytes);
    } else if (buffer->storage == FRIT_IN_SCRATCH) {
        stack(plan, buffer, &buffer->writer->step->scratch_bytes);
    }
}

void frit_plan_memory(frit_plan *plan) {
    plan->prepared_bytes = frit_expr_index(plan->pool, 0);
    for (int id = 0; id < plan->buffers.count; id++)
        place_outside_workspace(plan, plan->buffers.items[id]);
    plan_workspace(plan, &plan->prepare);
    plan_workspace(plan, &plan->run);
}
