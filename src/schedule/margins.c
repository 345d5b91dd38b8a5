/* Chains of stencils go through their rows a band at a time, so that what passes between them stays
 * in cache. Each earlier stencil also computes the margins that the later ones read, as the bands
 * on either side do again. So all that it stores must be private to the step. */
#include "schedule/scheduler.h"

enum {
    WIDEST_MARGINS = 16, /* rows, on both sides together */
    BAND_FOR_MARGIN = 8, /* rows of a band for each row that is computed twice */
    MOST_TERMS = 64,     /* of a reduction that is cheap enough to compute twice */
    SHORTEST_ROW = 64,   /* elements; rows in scratch do not follow one another */
};

/* A step whose nests share `loops` whole loops, and bands of the next. */
typedef struct chain {
    const frit_plan *plan;
    frit_step *step;
    int loops;
} chain;

static int64_t width_of(frit_margins margins) {
    return margins.end - margins.start;
}

/* Whether a step is sweeps that share the loop at this depth, and have long rows inside it. */
static bool can_take_bands(const frit_plan *plan, const frit_step *step, int depth) {
    for (int n = 0; n < step->nests.count; n++) {
        const frit_nest *nest = step->nests.items[n];
        if ((nest->kind != FRIT_NEST_MAP && nest->kind != FRIT_NEST_REDUCE) || nest->frozen ||
            nest->axes.count <= depth || (n > 0 && nest->shared.loops <= depth) ||
            frit_plan_estimate(plan, frit_size_between(plan->pool, &nest->axes, depth + 1,
                                                       nest->axes.count)) < SHORTEST_ROW)
            return false;
    }
    return true;
}

/* Whether it is cheap, and what it stores is large and is read by the chain alone. */
static bool is_worth_repeating(const chain *later, const frit_step *earlier) {
    const frit_plan *plan = later->plan;
    int64_t most_bytes = 0;
    for (int n = 0; n < earlier->nests.count; n++) {
        const frit_nest *nest = earlier->nests.items[n];
        if (frit_axes_size(plan->pool, &nest->reduced)->range.max > MOST_TERMS) return false;
        frit_expr size = frit_size_between(plan->pool, &nest->axes, later->loops, nest->axes.count);
        for (int i = 0; i < nest->stores.count; i++) {
            const frit_buffer *buffer = nest->stores.items[i].buffer;
            int64_t bytes = frit_expr_times(size, frit_dtypes[buffer->dtype].size)->range.max;
            if (buffer->storage != FRIT_IN_WORKSPACE || buffer->writers.count > 1) return false;
            if (bytes > most_bytes) most_bytes = bytes;
        }
    }
    return most_bytes > plan->settings.target->level2_bytes &&
           frit_step_can_wait(earlier, later->step);
}

/* Widens `margins` to the rows that one load reads, unless those are not near the reader's own. */
static bool cover(const chain *later, const frit_nest *reader, frit_expr load,
                  frit_margins *margins) {
    const frit_buffer *buffer = frit_plan_buffer_of(later->plan, load);
    int axis = frit_store_axis(frit_buffer_store(buffer), buffer->writer->axes.items[later->loops]);
    if (axis < 0) return false;
    frit_range shift =
        frit_expr_sub(load->operands[axis + 1], reader->axes.items[later->loops])->range;
    if (shift.min < -WIDEST_MARGINS || shift.max > WIDEST_MARGINS) return false;
    int64_t start = reader->margins.start + shift.min, end = reader->margins.end + shift.max;
    if (start < margins->start) margins->start = start;
    if (end > margins->end) margins->end = end;
    return true;
}

static bool find_margins(const chain *later, const frit_step *earlier, frit_margins *margins) {
    *margins = (frit_margins){INT32_MAX, INT32_MIN};
    for (int n = 0; n < later->step->nests.count; n++) {
        const frit_nest *reader = later->step->nests.items[n];
        for (int i = 0; i < reader->loads.count; i++) {
            const frit_nest *writer =
                frit_plan_buffer_of(later->plan, reader->loads.items[i])->writer;
            if (writer && writer->step == earlier &&
                !cover(later, reader, reader->loads.items[i], margins))
                return false;
        }
    }
    return width_of(*margins) <= WIDEST_MARGINS;
}

static int64_t band_for(frit_margins margins) {
    return BAND_FOR_MARGIN * (width_of(margins) > 1 ? width_of(margins) : 1);
}

static bool leaves_enough_tasks(const chain *later, int64_t band) {
    const frit_axes *axes = &later->step->nests.items[later->step->nests.count - 1]->axes;
    frit_expr bands = frit_expr_over_up(axes->items[later->loops]->extent, band);
    return bands->range.max > 1 &&
           frit_expr_mul(frit_size_between(later->plan->pool, axes, 0, later->loops), bands)
                   ->range.min >= FRIT_FEWEST_BANDS;
}

/* The first link of a chain decides which loop it goes along. */
static bool try_to_link(chain *later, frit_step *earlier) {
    const frit_plan *plan = later->plan;
    frit_step *step = later->step;
    int64_t band = frit_nests_shared(step->nests.items, step->nests.count).band;
    int independent = frit_independent_loops(plan, earlier, step);
    if (!band) later->loops = independent;
    frit_margins margins;
    if (independent < later->loops || earlier->nests.count + step->nests.count > FRIT_MAX_NESTS ||
        (!band && !can_take_bands(plan, step, later->loops)) ||
        !can_take_bands(plan, earlier, later->loops) || !is_worth_repeating(later, earlier) ||
        !find_margins(later, earlier, &margins))
        return false;
    if (band < band_for(margins)) band = band_for(margins);
    if (!leaves_enough_tasks(later, band)) return false;
    for (int n = 0; n < earlier->nests.count; n++) earlier->nests.items[n]->margins = margins;
    frit_merge_steps(plan, earlier, step, (frit_sharing){.loops = later->loops, .band = band});
    return true;
}

static bool link_a_producer(chain *later) {
    for (int n = 0; n < later->step->nests.count; n++) {
        frit_expr_list loads = later->step->nests.items[n]->loads;
        for (int i = 0; i < loads.count; i++) {
            const frit_nest *writer = frit_plan_buffer_of(later->plan, loads.items[i])->writer;
            if (writer && writer->step != later->step && try_to_link(later, writer->step))
                return true;
        }
    }
    return false;
}

void frit_chain_stencils(const frit_plan *plan, frit_step *last) {
    if (frit_nests_shared(last->nests.items, last->nests.count).band) return;
    chain later = {.plan = plan, .step = last};
    while (link_a_producer(&later)) continue;
}
