/* The order of a run's steps. They are formed in the order that the outputs need them, which in
 * training leaves every gradient until the whole backward pass is done.
 *
 * A step that nothing reads from (an output, an update, a check) only lets memory go. So it moves
 * up to where it can first run, and with it the steps that serve it alone. It then also finds its
 * operands still in cache. */
#include <stdlib.h>

#include "schedule/scheduler.h"

typedef struct turn turn;
struct turn {
    frit_step *step;
    FRIT_LIST(turn *) needs;
    const turn *check;  /* for a scatter, the last before it that can fail; or NULL */
    const turn *reader; /* one of those that need it */
    bool is_shared;     /* there are several */
    bool is_grouped;
    int after; /* the position of the step that it follows; its own if it stays */
};

typedef struct sequence {
    frit_scheduler *scheduler;
    frit_arena *arena;
    turn *turns; /* by position */
    int count;
} sequence;

static bool can_fail(const turn *each) {
    return frit_nest_can_fail(each->step->nests.items[0]);
}

static void add_need(const sequence *all, turn *later, turn *earlier) {
    if (later == earlier) return;
    FRIT_PUSH(all->arena, &later->needs, earlier);
    earlier->is_shared |= earlier->reader && earlier->reader != later;
    earlier->reader = later;
}

static void find_needs(const sequence *all) {
    const frit_plan *plan = all->scheduler->plan;
    for (int id = 0; id < plan->own_buffers.count; id++) {
        const frit_buffer *buffer = plan->own_buffers.items[id];
        for (int w = 0; w < buffer->writers.count && !buffer->frozen; w++)
            for (int r = 0; r < buffer->readers.count; r++)
                add_need(all, &all->turns[buffer->readers.items[r]->step->position],
                         &all->turns[buffer->writers.items[w]->step->position]);
    }
    turn *reading = NULL; /* of an extent, which any later step may use */
    const turn *fallible = NULL;
    for (turn *each = all->turns; each < all->turns + all->count; each++) {
        const frit_nest *nest = each->step->nests.items[0];
        if (reading) add_need(all, each, reading);
        if (frit_call_is_reading(&nest->host)) reading = each;
        if (frit_nest_scatters(nest)) each->check = fallible;
        if (can_fail(each)) fallible = each;
    }
}

static int later_of(int a, int b) {
    return a > b ? a : b;
}

/* Moves a step, and those that only it needs, to follow `after` and all else that they need. */
static void move_up(const sequence *all, turn *last, int after) {
    FRIT_LIST(turn *) group = {0};
    FRIT_PUSH(all->arena, &group, last);
    for (int i = 0; i < group.count; i++) {
        if (group.items[i]->check) after = later_of(after, group.items[i]->check->after);
        for (int n = 0; n < group.items[i]->needs.count; n++) {
            turn *need = group.items[i]->needs.items[n];
            if (need->is_shared || can_fail(need)) {
                after = later_of(after, need->after);
            } else if (!need->is_grouped) {
                need->is_grouped = true;
                FRIT_PUSH(all->arena, &group, need);
            }
        }
    }
    for (int i = 1; i < group.count; i++)
        if (group.items[i]->after > after) group.items[i]->after = after;
    last->after = after;
}

/* To be made in place, an update waits for all that can fail, and all that reads the old values. */
static int awaited_by_updates(const sequence *all, const turn *own, int last_fallible) {
    int after = -1;
    for (int n = 0; n < own->step->nests.count; n++) {
        const frit_nest *nest = own->step->nests.items[n];
        for (int i = 0; i < nest->stores.count; i++) {
            const frit_buffer *update = nest->stores.items[i].buffer->whole;
            if (update->storage != FRIT_IN_UPDATE) continue;
            frit_nest_list readers = frit_input_of_update(all->scheduler, update)->readers;
            after = later_of(after, last_fallible);
            for (int r = 0; r < readers.count; r++)
                if (readers.items[r]->step != own->step)
                    after = later_of(after, all->turns[readers.items[r]->step->position].after);
        }
    }
    return after;
}

static int sooner_first(const void *left, const void *right) {
    const turn *a = left, *b = right;
    bool a_moves = a->after != a->step->position, b_moves = b->after != b->step->position;
    if (a->after != b->after) return a->after - b->after;
    return a_moves != b_moves ? a_moves - b_moves : a->step->position - b->step->position;
}

void frit_order_steps(frit_scheduler *scheduler) {
    frit_phase *run = &scheduler->plan->run;
    sequence all = {scheduler, frit_arena_child(scheduler->arena), .count = run->steps.count};
    all.turns = FRIT_NEW(all.arena, turn, all.count);
    for (int i = 0; i < all.count; i++) all.turns[i] = (turn){run->steps.items[i], .after = i};
    find_needs(&all);
    int last_fallible = -1; /* these keep their order, so that the first fault stays the first */
    for (turn *each = all.turns; each < all.turns + all.count; each++) {
        if (can_fail(each) && !each->reader) move_up(&all, each, last_fallible);
        if (can_fail(each)) last_fallible = each->after;
    }
    for (turn *each = all.turns; each < all.turns + all.count; each++)
        if (!can_fail(each) && !each->reader)
            move_up(&all, each, awaited_by_updates(&all, each, last_fallible));
    qsort(all.turns, (size_t)all.count, sizeof(turn), sooner_first);
    for (int i = 0; i < all.count; i++) {
        run->steps.items[i] = all.turns[i].step;
        run->steps.items[i]->position = i;
    }
    frit_arena_free(all.arena);
}
