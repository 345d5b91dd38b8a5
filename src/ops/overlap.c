/* Each place of the result fetches its few terms, so the sum is pointwise and fuses. For that the
 * axis is seen as rows of `step` places. A tap lands in one column of them, shifted down by some
 * rows, and adjacent taps fill a row together. */
#include "ops/overlap.h"

#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/creation.h"
#include "ops/places.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum { MOST_TERMS = 16 }; /* beyond these, or with a symbolic window, a scatter is used */

static int64_t taps_in_term(frit_overlap how) {
    return how.dilation == 1 ? how.step : 1;
}

/* x from `start` on, cropped or padded to `extent`. */
static frit_value framed(frit_value x, int axis, frit_expr start, frit_expr extent) {
    frit_expr after = frit_expr_sub(frit_expr_add(start, extent), x->type.shape[axis]);
    return frit_op_pad_axis(x->node->graph, x, like(x, 0), axis, frit_expr_times(start, -1), after);
}

/* In these two, the axis of taps follows that of the windows. */
static frit_value summed(frit_graph *graph, frit_value windows, frit_overlap how, frit_expr rows) {
    frit_pool *pool = graph->pool;
    int64_t taps = windows->type.shape[how.axis + 1]->number.integer, run = taps_in_term(how);
    frit_value sum = NULL;
    for (int64_t tap = 0; tap < taps; tap += run) {
        int64_t place = tap * how.dilation;
        frit_expr count = frit_expr_index(pool, taps - tap < run ? taps - tap : run);
        frit_value term =
            frit_op_slice_axis(graph, windows, how.axis + 1, frit_expr_index(pool, tap), count, 1);
        term = framed(term, how.axis, frit_expr_index(pool, -(place / how.step)), rows);
        term = framed(term, how.axis + 1, frit_expr_index(pool, -(place % how.step)),
                      frit_expr_index(pool, how.step));
        sum = sum ? BOTH(ADD, sum, term) : term;
    }
    return sum;
}

static frit_value scattered(frit_graph *graph, frit_value windows, frit_overlap how,
                            frit_extents shape) {
    frit_extents both = {2, windows->type.shape + how.axis};
    frit_value places = BOTH(ADD, WITH(MUL, frit_op_iota(graph, both, 0), (double)how.step),
                             WITH(MUL, frit_op_iota(graph, both, 1), (double)how.dilation));
    return frit_op_scatter_bounded(graph, frit_op_zeros(graph, windows->type.dtype, shape), places,
                                   windows, how.axis, "add", FRIT_BOUNDS_ERROR);
}

frit_value frit_op_overlap_add(frit_graph *graph, frit_value windows, frit_overlap how) {
    frit_expr taps = windows->type.shape[how.tap_axis], zero = frit_expr_index(graph->pool, 0);
    /* A lone window may be given any step. One of its own width makes it a single term. */
    if (frit_expr_is(windows->type.shape[how.axis], 1))
        how.step = how.dilation == 1 && frit_expr_is_constant(taps) && taps != zero
                       ? taps->number.integer
                       : 1;
    frit_expr reach = frit_expr_max(frit_expr_times(frit_expr_plus(taps, -1), how.dilation), zero);
    frit_expr rows = frit_expr_add(windows->type.shape[how.axis], frit_expr_over(reach, how.step));

    int rank = windows->type.rank - 1;
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, rank);
    for (int i = 0; i < rank; i++) shape[i] = windows->type.shape[i + (i >= how.tap_axis)];
    shape[how.axis] = frit_expr_times(rows, how.step);
    frit_extents whole = {rank, shape};

    windows = frit_op_move_axis(graph, windows, how.tap_axis, how.axis + 1);
    bool are_few = frit_expr_is_constant(taps) && taps->number.integer > 0 &&
                   (taps->number.integer - 1) / taps_in_term(how) < MOST_TERMS;
    frit_value sum = are_few ? frit_op_reshape(graph, summed(graph, windows, how, rows), whole)
                             : scattered(graph, windows, how, whole);
    return framed(sum, how.axis, how.start, how.extent);
}
