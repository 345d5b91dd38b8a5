/* What is different in a plan for a GPU. Nests that share loops give each iteration to one work
 * group, or to one thread if it is tiny, and what passes between them stays on the chip. */
#include <math.h>

#include "schedule/split.h"

enum {
    TINY_ROW = 16,            /* elements, which one thread does sooner than a group */
    SHORT_ROW = 16384,        /* which one group does in about the time of a launch */
    SHARED_BYTES = 32 << 10,  /* which every GPU has for a group */
    MOST_FOR_ROWS = 24 << 10, /* more would leave room for few groups at once */
};

/* Few threads meet sooner, and each has more loads on their way; but the rows must fill the GPU. */
double frit_threads_per_row(double length, frit_expr rows) {
    enum { FEWEST_EACH = 4, MOST_EACH = 16 };
    double filling = FRIT_ENOUGH_THREADS / fmax((double)rows->range.max, 1);
    return fmax(length / MOST_EACH, fmin(length / FEWEST_EACH, filling));
}

static frit_expr row_of(const frit_plan *plan, const frit_nest *nest, int loops) {
    return frit_expr_mul(
        frit_counters_size(plan->pool, nest->axes.count - loops, nest->axes.items + loops),
        frit_axes_size(plan->pool, &nest->reduced));
}

static double longest_row(const frit_plan *plan, const frit_step *step, int loops) {
    double longest = 0;
    for (int n = 0; n < step->nests.count; n++)
        longest =
            fmax(longest, frit_plan_estimate(plan, row_of(plan, step->nests.items[n], loops)));
    return longest;
}

static int loops_left_by(const frit_step *step, int loops) {
    frit_nest_kind kind = step->nests.items[0]->kind;
    if (kind != FRIT_NEST_MAP && kind != FRIT_NEST_REDUCE) return 0;
    int shared = frit_nests_shared(step->nests.items, step->nests.count).loops;
    return shared < loops ? shared : loops;
}

int frit_loops_for_groups(const frit_plan *plan, const frit_step *earlier, const frit_step *later,
                          int loops) {
    loops = loops_left_by(earlier, loops_left_by(later, loops));
    double rows = frit_plan_estimate(
        plan, frit_counters_size(plan->pool, loops, later->nests.items[0]->axes.items));
    double length = fmax(longest_row(plan, earlier, loops), longest_row(plan, later, loops));
    bool fills_device = rows >= FRIT_ENOUGH_GROUPS || length <= SHORT_ROW;
    return fills_device && frit_steps_fit_kernel(plan, earlier, later) ? loops : 0;
}

void frit_form_group(const frit_plan *plan, frit_step *step) {
    if (step->nests.count == 1) return;
    frit_sharing shared = frit_nests_shared(step->nests.items, step->nests.count);
    bool is_tiny = true, is_known = true;
    for (int n = 0; n < step->nests.count; n++) {
        frit_nest *nest = step->nests.items[n];
        frit_expr row = row_of(plan, nest, shared.loops);
        if (n > 0) nest->shared = shared;
        is_tiny &= row->range.max <= TINY_ROW;
        is_known &= frit_expr_is_constant(row);
    }
    frit_expr rows = frit_counters_size(plan->pool, shared.loops, step->nests.items[0]->axes.items);
    double wanted = is_known ? frit_threads_per_row(longest_row(plan, step, shared.loops), rows)
                             : FRIT_GROUP / 2.0;
    step->threads = is_tiny ? 1 : frit_threads_for(wanted, FRIT_WARP, FRIT_GROUP);
}

/* Each reduction needs a partial result for every thread. */
static int64_t room_for_rows(const frit_step *step) {
    int64_t room = SHARED_BYTES;
    for (int n = 0; n < step->nests.count; n++) {
        const frit_nest *nest = step->nests.items[n];
        if (nest->total) room -= (int64_t)step->threads * frit_dtypes[nest->total->dtype].size;
    }
    return room < MOST_FOR_ROWS ? room : MOST_FOR_ROWS;
}

void frit_place_on_chip(const frit_plan *plan, const frit_step *step) {
    int64_t room = room_for_rows(step);
    for (int n = 0; n < step->nests.count; n++) {
        const frit_nest *nest = step->nests.items[n];
        for (int i = 0; i < nest->stores.count; i++) {
            frit_buffer *buffer = nest->stores.items[i].buffer;
            if (buffer->storage != FRIT_IN_SCRATCH) continue;
            int64_t bytes = frit_buffer_bytes(plan->pool, buffer)->range.max;
            if (bytes <= room) {
                room -= bytes;
                buffer->storage = step->threads > 1 ? FRIT_IN_SHARED : FRIT_IN_PRIVATE;
            } else {
                buffer->storage = FRIT_IN_WORKSPACE;
                buffer->folded = 0;
            }
        }
    }
}

/* A larger tile reads less for each multiplication, but there must be enough of them. */
frit_tile frit_choose_group_tile(const frit_plan *plan, frit_dtype dtype, frit_expr batch,
                                 frit_expr rows, frit_expr columns) {
    enum { SMALL = 4, LARGE = 8 };
    double tall = frit_plan_estimate(plan, rows) / FRIT_GROUP_SIDE,
           wide = frit_plan_estimate(plan, columns) / FRIT_GROUP_SIDE;
    double groups = frit_plan_estimate(plan, batch) * floor(tall / LARGE) * floor(wide / LARGE);
    int most = groups >= FRIT_ENOUGH_GROUPS && frit_dtypes[dtype].size <= 4 ? LARGE : SMALL;
    return (frit_tile){.rows = frit_threads_for(tall, 1, most),
                       .vectors = frit_threads_for(wide, 1, most),
                       .lanes = 1};
}
