/* Diagonals and triangles of the matrices whose rows and columns are two named axes. A diagonal is
 * numbered by its column less its row. */
#include "ops/diagonals.h"

#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/rows.h"
#include "ops/shapes.h"

static frit_integers matrix_axes(const call *c, int rank) {
    static const int64_t last_two[] = {-2, -1};
    frit_integers axes = GIVEN(c, AXES) ? c->a.axes : (frit_integers){2, last_two};
    frit_op_require_length(c->graph, c->op->name, "axes", axes.count, 2);
    return frit_axes_resolve(c->graph, c->op->name, axes, rank);
}

/* The order of axes that puts the matrices last. */
static frit_integers matrices_last(frit_graph *graph, frit_integers axes, int rank) {
    return frit_integers_join(graph, frit_axes_except(graph, axes, rank), axes);
}

/* The number of the diagonal that each place lies on. */
static frit_value diagonal_numbers(frit_graph *graph, frit_extents shape, frit_integers axes) {
    int row = (int)axes.items[0], column = (int)axes.items[1];
    return frit_op_sub(graph, frit_op_iota(graph, shape, column), frit_op_iota(graph, shape, row));
}

static frit_expr or_zero(const call *c, frit_expr given) {
    return given ? given : frit_expr_index(c->graph->pool, 0);
}

/* In a square of side n, the diagonal's elements are n + 1 apart. A slice's step must be known. */
frit_value frit_op_diagonal(frit_graph *graph, frit_value x, frit_integers axes, frit_expr offset) {
    x = frit_op_transpose(graph, x, matrices_last(graph, axes, x->type.rank));
    int row = x->type.rank - 2, column = row + 1;
    frit_expr zero = frit_expr_index(graph->pool, 0);
    frit_expr top = frit_expr_max(frit_expr_times(offset, -1), zero);
    frit_expr left = frit_expr_max(offset, zero);
    frit_expr side = frit_expr_max(frit_expr_min(frit_expr_sub(x->type.shape[row], top),
                                                 frit_expr_sub(x->type.shape[column], left)),
                                   zero);
    x = frit_op_slice_axis(graph, x, row, top, side, 1);
    x = frit_op_slice_axis(graph, x, column, left, side, 1);
    frit_extents batch = {row, x->type.shape};
    frit_expr area = frit_expr_mul(side, side);
    x = frit_op_reshape(graph, x, frit_extents_join(graph, batch, (frit_extents){1, &area}));
    if (frit_expr_is_constant(side))
        return frit_op_slice_axis(graph, x, row, zero, side, side->number.integer + 1);
    frit_value places = frit_op_mul(graph, frit_op_iota(graph, (frit_extents){1, &side}, 0),
                                    frit_op_extent(graph, frit_expr_plus(side, 1)));
    return frit_op_take(graph, x, places, row);
}

frit_value frit_op_embed_diagonal(frit_graph *graph, frit_value x, frit_integers axes,
                                  frit_expr offset) {
    int rank = x->type.rank + 1, row = rank - 2;
    frit_integers order = matrices_last(graph, axes, rank);
    frit_expr zero = frit_expr_index(graph->pool, 0);
    frit_value fill = frit_op_scalar_like(graph, x, 0);
    frit_value by_row =
        frit_op_pad_axis(graph, x, fill, row, frit_expr_max(frit_expr_times(offset, -1), zero),
                         frit_expr_max(offset, zero));
    frit_expr square[] = {by_row->type.shape[row], by_row->type.shape[row]};
    frit_value numbers =
        diagonal_numbers(graph, (frit_extents){2, square}, frit_axes_range(graph, 0, 2));
    frit_value on = frit_op_binary(graph, FRIT_OP_EQUAL, numbers, frit_op_extent(graph, offset));
    by_row = frit_op_unsqueeze(graph, by_row, frit_integers_filled(graph, 1, -1));
    return frit_op_untranspose(graph, frit_op_where(graph, on, by_row, fill), order);
}

static frit_value diagonal(call *c) {
    return frit_op_diagonal(c->graph, c->in[0], matrix_axes(c, rank_of(c)),
                            or_zero(c, c->a.offset));
}

static frit_value embed_diagonal(call *c) {
    frit_op_insist(c->graph, c->op->name, "x", c->in[0], rank_of(c) > 0, "have an axis");
    return frit_op_embed_diagonal(c->graph, c->in[0], matrix_axes(c, rank_of(c) + 1),
                                  or_zero(c, c->a.offset));
}

static frit_value triangle(call *c) {
    frit_graph *graph = c->graph;
    frit_value x = c->in[0], edge = frit_op_extent(graph, or_zero(c, c->a.k));
    frit_value numbers = diagonal_numbers(graph, frit_shape_of(x), matrix_axes(c, rank_of(c)));
    return frit_op_where(graph, c->op->binary(graph, numbers, edge), x,
                         frit_op_scalar_like(graph, x, 0));
}

static frit_value at_most(frit_graph *graph, frit_value x, frit_value y) {
    return frit_op_binary(graph, FRIT_OP_LESS_EQUAL, x, y);
}

#define DIAGONAL(builder) USE("x axes=[-2,-1] offset=0", 1, 1, 0, HAS(AXES) | HAS(OFFSET), builder)
#define TRIANGLE(keeps)                                                                            \
    USE("x axes=[-2,-1] k=0", 1, 1, 0, HAS(AXES) | HAS(K), triangle), .binary = (keeps)

/* clang-format off */
static const named_op rows[] = {
    {"diagonal", DIAGONAL(diagonal), .keeps_halves = true,
     .meaning = "The elements whose column less row, along `axes`, is `offset`, as a last axis"},
    {"embed_diagonal", DIAGONAL(embed_diagonal), .keeps_halves = true,
     .meaning = "Squares of zeros along `axes` of the result, with x's last axis as that diagonal"},
    {"tril", TRIANGLE(at_most), .keeps_halves = true,
     .meaning = "x where column less row, along `axes`, is at most `k`, and 0 elsewhere"},
    {"triu", TRIANGLE(frit_op_greater_equal), .keeps_halves = true,
     .meaning = "x where column less row, along `axes`, is at least `k`, and 0 elsewhere"},
};
/* clang-format on */

const frit_op_rows frit_diagonal_rows = {FRIT_COUNT(rows), rows};
