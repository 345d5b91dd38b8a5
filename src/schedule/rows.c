/* Forms steps from nests that can share their outer loops.
 *
 * A loop can be shared when the later nest reads, in each iteration, only what the earlier one
 * wrote in that iteration. So the passes of a softmax or a norm meet over each row, and the two
 * products of attention meet them over each head, or each band of its rows. What never leaves a
 * step shrinks to one iteration's worth. */
#include "schedule/scheduler.h"

enum {
    SHORTEST_SWEEP = 8, /* elements that a nest keeps to itself, to fill its vectors */
    FEWEST_ROWS = 4,    /* that a step must offer to threads */
};

static int least(int a, int b) {
    return a < b ? a : b;
}

static double iterations(const frit_plan *plan, const frit_axes *counters, int first, int last) {
    return frit_plan_estimate(plan, frit_size_between(plan->pool, counters, first, last));
}

static bool reduces_along_memory(const frit_plan *plan, const frit_nest *nest) {
    frit_expr load = nest->reduced.count ? frit_largest_load(plan, nest->term) : NULL;
    frit_expr inner = load ? nest->reduced.items[nest->reduced.count - 1] : NULL;
    if (!load || frit_load_step(plan, load, inner) != 1) return false;
    /* A few taps of a sliding window leave the vectors to the axis that it slides along. */
    return inner->extent->range.max >= SHORTEST_SWEEP || !nest->axes.count ||
           frit_load_step(plan, load, nest->axes.items[nest->axes.count - 1]) > 2;
}

/* How many outer loops a nest can give up without losing its vectors or its tile. */
static int spare_loops(const frit_plan *plan, const frit_nest *nest) {
    if (nest->kind == FRIT_NEST_PRODUCT) return nest->tile.batch_axes;
    if (nest->kind != FRIT_NEST_MAP && nest->kind != FRIT_NEST_REDUCE) return 0;
    if (reduces_along_memory(plan, nest)) return nest->axes.count;
    int loops = nest->axes.count - 1;
    while (loops > 0 && iterations(plan, &nest->axes, loops, nest->axes.count) < SHORTEST_SWEEP)
        loops--;
    return loops > 0 ? loops : 0;
}

/* How many outer loops of its writer a load stays within one iteration of. */
static int loops_kept_by(const frit_buffer *buffer, frit_expr load) {
    if (!buffer->writer) return 0;
    const frit_store *store = frit_buffer_store(buffer);
    const frit_axes *counters = &buffer->writer->axes;
    for (int depth = 0; depth < counters->count; depth++) {
        int axis = frit_store_axis(store, counters->items[depth]);
        if (axis < 0 || load->operands[axis + 1] != counters->items[depth]) return depth;
    }
    return counters->count;
}

int frit_independent_loops(const frit_plan *plan, const frit_step *earlier,
                           const frit_step *later) {
    const frit_nest *last = earlier->nests.items[earlier->nests.count - 1],
                    *first = later->nests.items[0];
    int limit = least(last->axes.count, first->axes.count), loops = 0;
    while (loops < limit && last->axes.items[loops] == first->axes.items[loops]) loops++;
    for (int n = 0; n < later->nests.count; n++) {
        frit_expr_list loads = later->nests.items[n]->loads;
        for (int i = 0; i < loads.count; i++) {
            const frit_buffer *buffer = frit_plan_buffer_of(plan, loads.items[i]);
            for (int w = 0; w < buffer->writers.count; w++)
                if (buffer->writers.items[w]->step == earlier)
                    loops = least(loops, loops_kept_by(buffer, loads.items[i]));
        }
    }
    return loops;
}

/* A product cannot give up the loop over its rows, but it can take them a band at a time. */
static int bandable_loops(const frit_plan *plan, const frit_nest *nest) {
    return spare_loops(plan, nest) + (nest->kind == FRIT_NEST_PRODUCT && nest->tile.row_axes > 0);
}

/* The loops that a step's tasks are drawn from. */
static int parallel_loops(const frit_plan *plan, const frit_step *step) {
    const frit_nest *first = step->nests.items[0];
    if (step->nests.count > 1) return frit_nests_shared(step->nests.items, step->nests.count).loops;
    return first->kind == FRIT_NEST_PRODUCT ? first->axes.count : spare_loops(plan, first);
}

static bool is_banded(const frit_step *step) {
    return step->nests.count > 1 && frit_nests_shared(step->nests.items, step->nests.count).band;
}

/* A symbolic extent may be 1, so it counts only where the threads would have had no more anyway,
 * or where they have bands to share. */
static bool leaves_enough_tasks(const frit_plan *plan, const frit_step *earlier,
                                const frit_step *later, int loops) {
    const frit_nest *nest = later->nests.items[0];
    int before = parallel_loops(plan, earlier), after = parallel_loops(plan, later);
    int kept = least(loops, least(before, after));
    int64_t known_rows = 1;
    for (int depth = 0; depth < kept; depth++) {
        frit_expr extent = nest->axes.items[depth]->extent;
        if (frit_expr_is_constant(extent)) known_rows *= extent->number.integer;
    }
    if (known_rows >= FEWEST_ROWS) return true;
    frit_expr rows = frit_counters_size(plan->pool, kept, nest->axes.items);
    if (!frit_expr_is_constant(rows))
        return kept == before && (kept == after || is_banded(earlier));
    frit_expr size = frit_axes_size(plan->pool, &nest->axes);
    return frit_expr_mul(size, frit_axes_size(plan->pool, &nest->reduced))->range.max < FRIT_GRAIN;
}

bool frit_step_can_wait(const frit_step *earlier, const frit_step *later) {
    for (int n = 0; n < earlier->nests.count; n++) {
        const frit_nest *nest = earlier->nests.items[n];
        for (int i = 0; i < nest->stores.count; i++) {
            frit_nest_list readers = nest->stores.items[i].buffer->whole->readers;
            for (int r = 0; r < readers.count; r++) {
                const frit_step *step = readers.items[r]->step;
                if (step && step != earlier && step != later) return false;
            }
        }
    }
    return true;
}

static frit_sharing choose_sharing(const frit_plan *plan, const frit_step *earlier,
                                   const frit_step *later) {
    const frit_nest *last = earlier->nests.items[earlier->nests.count - 1],
                    *first = later->nests.items[0];
    int independent = frit_independent_loops(plan, earlier, later);
    int loops = least(independent, least(spare_loops(plan, last), spare_loops(plan, first)));
    if (frit_is_for_gpu(plan))
        return (frit_sharing){.loops = frit_loops_for_groups(plan, earlier, later, loops)};
    bool has_tasks = loops > 0 && leaves_enough_tasks(plan, earlier, later, loops);
    frit_sharing shared = {.loops = loops};
    if (loops < least(independent, least(bandable_loops(plan, last), bandable_loops(plan, first))))
        shared.band = frit_choose_band(plan, earlier, later, loops, has_tasks);
    return has_tasks || shared.band ? shared : (frit_sharing){0};
}

void frit_merge_steps(const frit_plan *plan, frit_step *earlier, frit_step *later,
                      frit_sharing shared) {
    later->nests.items[0]->shared = shared;
    for (int n = 0; n < later->nests.count; n++)
        FRIT_PUSH(plan->arena, &earlier->nests, later->nests.items[n]);
    later->nests = earlier->nests;
    earlier->nests = (frit_nest_list){0};
    for (int n = 0; n < later->nests.count; n++) later->nests.items[n]->step = later;
}

static void try_to_absorb(frit_plan *plan, frit_step *later, frit_step *earlier) {
    if (!earlier || earlier == later ||
        earlier->nests.items[0]->frozen != later->nests.items[0]->frozen ||
        earlier->nests.count + later->nests.count > FRIT_MAX_NESTS ||
        !frit_step_can_wait(earlier, later))
        return;
    frit_sharing shared = choose_sharing(plan, earlier, later);
    if (shared.loops || shared.band) frit_merge_steps(plan, earlier, later, shared);
}

/* The nest before `nest` that reads this buffer too, if both reduce it. */
static const frit_nest *sibling_reduction(const frit_buffer *buffer, const frit_nest *nest) {
    for (int r = 1; r < buffer->readers.count && nest->kind == FRIT_NEST_REDUCE && !buffer->frozen;
         r++) {
        const frit_nest *before = buffer->readers.items[r];
        if (buffer->readers.items[r - 1] == nest)
            return before->kind == FRIT_NEST_REDUCE ? before : NULL;
    }
    return NULL;
}

/* Goes over the loads twice: absorbing one producer may free an earlier one that it read. */
static void absorb_producers(frit_plan *plan, frit_nest *nest) {
    for (int i = 0; i < 2 * nest->loads.count; i++) {
        const frit_buffer *buffer =
            frit_plan_buffer_of(plan, nest->loads.items[i % nest->loads.count]);
        const frit_nest *sibling = sibling_reduction(buffer, nest);
        if (sibling) try_to_absorb(plan, nest->step, sibling->step);
        if (buffer->writer) try_to_absorb(plan, nest->step, buffer->writer->step);
    }
}

/* Keeps one iteration's worth of a buffer that is read only within the step that writes it. */
static void shrink(const frit_step *step, int writer, const frit_store *store) {
    frit_buffer *buffer = store->buffer;
    if (buffer->storage != FRIT_IN_WORKSPACE) return;
    int last = writer;
    for (int r = 0; r < buffer->readers.count; r++) {
        if (buffer->readers.items[r]->step != step) return;
        for (int n = last; n < step->nests.count; n++)
            if (step->nests.items[n] == buffer->readers.items[r]) last = n;
    }
    buffer->storage = FRIT_IN_SCRATCH;
    frit_sharing shared =
        frit_in_bands(frit_nests_shared(step->nests.items + writer, last - writer + 1));
    for (int axis = 0; axis < store->at.count; axis++) {
        frit_expr at = store->at.items[axis];
        if (at->op != FRIT_SCALAR_VARIABLE) continue;
        if (at->tag < shared.loops) buffer->folded |= 1U << axis;
        if (at->tag == shared.loops && shared.band) {
            buffer->banded = axis;
            frit_margins margins = step->nests.items[writer]->margins;
            buffer->band = shared.band + margins.end - margins.start;
        }
    }
}

static void shrink_all(const frit_step *step) {
    for (int n = 0; n < step->nests.count; n++)
        for (int i = 0; i < step->nests.items[n]->stores.count; i++)
            shrink(step, n, &step->nests.items[n]->stores.items[i]);
}

void frit_add_step(frit_plan *plan, frit_step *step) {
    frit_phase *phase = step->nests.items[0]->frozen ? &plan->root->prepare : &plan->run;
    step->position = phase->steps.count;
    step->scratch_bytes = frit_expr_index(plan->pool, 0);
    FRIT_PUSH(plan->arena, &phase->steps, step);
    if (frit_is_for_gpu(plan)) {
        frit_form_group(plan, step);
        shrink_all(step);
        frit_place_on_chip(plan, step);
        return;
    }
    frit_agree_on_bands(step);
    frit_take_short_rows_abreast(plan, step);
    shrink_all(step);
    frit_find_hidden_columns(plan, step);
}

void frit_form_steps(frit_scheduler *scheduler) {
    frit_plan *plan = scheduler->plan;
    frit_step *steps = FRIT_NEW(plan->arena, frit_step, scheduler->nests.count);
    for (int n = 0; n < scheduler->nests.count; n++) {
        frit_nest *nest = scheduler->nests.items[n];
        nest->step = &steps[n];
        FRIT_PUSH(plan->arena, &steps[n].nests, nest);
        if (frit_may(scheduler, FRIT_OPTIMIZE_ROWS)) absorb_producers(plan, nest);
    }
    for (int n = scheduler->nests.count - 1; n >= 0 && !frit_is_for_gpu(plan); n--)
        if (steps[n].nests.count && frit_may(scheduler, FRIT_OPTIMIZE_ROWS))
            frit_chain_stencils(plan, &steps[n]);
    for (int n = 0; n < scheduler->nests.count; n++)
        if (steps[n].nests.count) frit_add_step(plan, &steps[n]);
}
