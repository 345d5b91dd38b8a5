/* Places buffers in the workspace, so that those alive at the same time do not overlap.
 *
 * Buffers are placed largest first, each in the lowest gap, at the typical sizes. That settles only
 * which lies above which. Each offset is then the highest end below it, as an expression, and so
 * holds at every size. A buffer whose size depends on data has room for the most it can be. */
#include <limits.h>
#include <stdlib.h>

#include "graph/readings.h"
#include "schedule/scheduler.h"

enum { DEEPEST_OFFSET = 12 };

typedef struct tenant {
    frit_buffer *buffer;
    int first, last; /* the steps during which it is alive */
    frit_expr bytes;
    double size, offset; /* at the typical sizes */
} tenant;

typedef FRIT_LIST(tenant) tenant_list;

static bool coexist(const tenant *a, const tenant *b) {
    return a->first <= b->last && b->first <= a->last;
}

static int larger_first(const void *left, const void *right) {
    const tenant *a = left, *b = right;
    return a->size != b->size ? (a->size < b->size ? 1 : -1) : a->buffer->id - b->buffer->id;
}

/* Inserts tenants[count] among the ones before it, which are sorted by offset. */
static void place(tenant *tenants, int count) {
    tenant fresh = tenants[count];
    for (int i = 0; i < count; i++) {
        const tenant *other = &tenants[i];
        if (!coexist(&fresh, other)) continue;
        if (fresh.offset + fresh.size <= other->offset) break;
        if (other->offset + other->size > fresh.offset) fresh.offset = other->offset + other->size;
    }
    int at = count;
    for (; at > 0 && tenants[at - 1].offset > fresh.offset; at--) tenants[at] = tenants[at - 1];
    tenants[at] = fresh;
}

/* A pile of buffers of unlike sizes would make an expression as tall as itself, so every so often
 * a name takes its place. */
static frit_expr kept_shallow(frit_plan *plan, frit_phase *phase, frit_expr end) {
    if (end->depth <= DEEPEST_OFFSET) return end;
    FRIT_PUSH(plan->arena, &phase->levels, end);
    return frit_expr_register(plan->pool, phase->levels.count - 1, FRIT_INDEX, 1);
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

/* Lays the tenants down from the lowest up, each on whatever is on top during its steps. */
static void pile_up(frit_plan *plan, frit_phase *phase, tenant_list tenants) {
    frit_expr *tops = FRIT_NEW(plan->arena, frit_expr, phase->steps.count);
    for (int i = 0; i < tenants.count; i++) {
        const tenant *next = &tenants.items[i];
        next->buffer->offset = highest_top(plan, tops, next->first, next->last);
        frit_expr end = kept_shallow(plan, phase, frit_expr_add(next->buffer->offset, next->bytes));
        for (int step = next->first; step <= next->last; step++) tops[step] = end;
    }
    phase->workspace_bytes = highest_top(plan, tops, 0, phase->steps.count - 1);
}

static void live_during(tenant *alive, frit_nest_list nests) {
    for (int n = 0; n < nests.count; n++) {
        int step = nests.items[n]->step->position;
        if (step < alive->first) alive->first = step;
        if (step > alive->last) alive->last = step;
    }
}

static tenant tenant_for(const frit_plan *plan, const frit_phase *phase, frit_buffer *buffer) {
    frit_expr bytes = frit_extent_ceiling(plan->graph, frit_buffer_bytes(plan->pool, buffer));
    tenant fresh = {.buffer = buffer, .first = INT_MAX, .bytes = bytes};
    fresh.size = frit_plan_estimate(plan, fresh.bytes) + 1; /* an empty one needs a place too */
    live_during(&fresh, buffer->writers);
    live_during(&fresh, buffer->readers);
    if (!frit_enabled(&plan->settings, FRIT_OPTIMIZE_REUSE)) fresh.last = phase->steps.count - 1;
    return fresh;
}

static void plan_workspace(frit_plan *plan, frit_phase *phase) {
    tenant_list tenants = {0};
    for (int id = 0; id < plan->buffers.count; id++) {
        frit_buffer *buffer = plan->buffers.items[id];
        if (buffer->storage == FRIT_IN_WORKSPACE && buffer->readers.count &&
            buffer->frozen == (phase == &plan->prepare))
            FRIT_PUSH(plan->arena, &tenants, tenant_for(plan, phase, buffer));
    }
    if (tenants.count) qsort(tenants.items, (size_t)tenants.count, sizeof(tenant), larger_first);
    for (int i = 0; i < tenants.count; i++) place(tenants.items, i);
    pile_up(plan, phase, tenants);
}

static bool is_read_when_running(const frit_buffer *buffer) {
    for (int r = 0; r < buffer->readers.count; r++)
        if (!buffer->readers.items[r]->frozen) return true;
    return false;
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
               is_read_when_running(buffer)) {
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
