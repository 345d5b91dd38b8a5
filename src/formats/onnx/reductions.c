/* The Reduce operators, and the others that work along whole axes. */
#include "ops/reductions.h"

#include <string.h>

#include "formats/onnx/extents.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/elementary.h"
#include "ops/norms.h"
#include "ops/pointwise.h"
#include "ops/scans.h"
#include "ops/shapes.h"
#include "ops/statistics.h"

typedef struct reduction {
    frit_graph *graph;
    frit_value x;
    frit_integers axes;
    frit_extents shape; /* of the result */
} reduction;

static bool are_constant(frit_extents axes) {
    for (int i = 0; i < axes.count; i++)
        if (!frit_expr_is_constant(axes.items[i])) return false;
    return true;
}

/* x's extents along the axes, with 1 elsewhere; or the reverse. */
static frit_extents side_of(frit_value x, frit_extents axes, bool along) {
    frit_graph *graph = x->node->graph;
    frit_expr one = frit_expr_index(graph->pool, 1);
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, x->type.rank);
    for (int axis = 0; axis < x->type.rank; axis++) {
        frit_expr extent = x->type.shape[axis];
        shape[axis] = frit_expr_select(frit_onnx_is_among(graph, axis, axes), along ? extent : one,
                                       along ? one : extent);
    }
    return (frit_extents){x->type.rank, shape};
}

/* Each axis becomes two, of which the second is reduced, and one has extent 1. */
static reduction in_pairs(frit_value x, frit_extents axes) {
    frit_graph *graph = x->node->graph;
    frit_extents kept = side_of(x, axes, false), reduced = side_of(x, axes, true);
    frit_expr_list shape = {0};
    int64_t *seconds = FRIT_NEW(graph->arena, int64_t, kept.count);
    for (int axis = 0; axis < kept.count; axis++) {
        FRIT_PUSH(graph->arena, &shape, kept.items[axis]);
        seconds[axis] = shape.count;
        FRIT_PUSH(graph->arena, &shape, reduced.items[axis]);
    }
    return (reduction){graph, frit_op_reshape(graph, x, (frit_extents){shape.count, shape.items}),
                       .axes = {kept.count, seconds}};
}

/* A view of x in which the axes to reduce are constants. */
static reduction reduction_over(frit_value x, frit_extents axes) {
    frit_graph *graph = x->node->graph;
    if (axes.count == x->type.rank)
        return (reduction){graph, x, .axes = frit_axes_range(graph, 0, axes.count)};
    if (axes.count == 1) {
        frit_onnx_line line = frit_onnx_line_along(x, axes.items[0]);
        return (reduction){graph, line.x, .axes = frit_integers_filled(graph, 1, line.axis)};
    }
    if (!are_constant(axes)) return in_pairs(x, axes);
    int64_t *fixed = FRIT_NEW(graph->arena, int64_t, axes.count);
    for (int i = 0; i < axes.count; i++) fixed[i] = axes.items[i]->number.integer;
    return (reduction){graph, x, .axes = {axes.count, fixed}};
}

static reduction read_reduction(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    int axes_since = strcmp(node->op->name, "ReduceSum") == 0 ? 13 : 18;
    frit_extents axes = frit_onnx_moved_axes(node, "axes", axes_since, 1, x->type.rank);
    bool none_means_none = frit_onnx_flag(node, "noop_with_empty_axes", false);
    if (!axes.count && !none_means_none)
        axes = frit_extents_from(node->graph, frit_axes_range(node->graph, 0, x->type.rank));
    reduction r = reduction_over(x, axes);
    r.shape = frit_onnx_flag(node, "keepdims", true) ? side_of(x, axes, false)
                                                     : frit_onnx_shape_without(x, axes);
    return r;
}

static frit_value over_axes(reduction r, frit_primitive op, frit_value terms) {
    return r.axes.count ? frit_op_reduce(r.graph, op, terms, r.axes, false) : terms;
}

static frit_value sum(reduction r, frit_value terms) {
    return over_axes(r, FRIT_OP_REDUCE_SUM, terms);
}

static frit_value finish(reduction r, frit_value reduced) {
    return frit_op_reshape(r.graph, frit_op_convert(r.graph, reduced, r.x->type.dtype), r.shape);
}

static frit_value plain(frit_onnx_node *node) {
    reduction r = read_reduction(node);
    return finish(r, over_axes(r, node->op->primitive, r.x));
}

static frit_value mean(frit_onnx_node *node) {
    reduction r = read_reduction(node);
    if (frit_dtype_is(r.x->type.dtype, FRIT_FLOATS))
        return finish(r, frit_op_mean(r.graph, r.x, r.axes, false));
    frit_value count = frit_op_term_count(r.graph, r.x, r.axes);
    return finish(r, frit_op_binary(r.graph, FRIT_OP_DIV_TRUNC, sum(r, r.x), count));
}

static frit_value sum_square(frit_onnx_node *node) {
    reduction r = read_reduction(node);
    return finish(r, sum(r, frit_op_mul(r.graph, r.x, r.x)));
}

static frit_value l1(frit_onnx_node *node) {
    reduction r = read_reduction(node);
    return finish(r, sum(r, frit_op_unary(r.graph, FRIT_OP_ABS, r.x)));
}

/* For what is no whole number. Integers go through float64, and are truncated afterwards. */
static frit_value real_terms(reduction r) {
    return frit_dtype_is(r.x->type.dtype, FRIT_FLOATS) ? r.x
                                                       : frit_op_convert(r.graph, r.x, FRIT_F64);
}

static frit_value l2(frit_onnx_node *node) {
    reduction r = read_reduction(node);
    return finish(r, frit_op_root_of_squares(sum(r, frit_op_square(r.graph, real_terms(r)))));
}

static frit_value log_sum(frit_onnx_node *node) {
    reduction r = read_reduction(node);
    return finish(r, frit_op_unary(r.graph, FRIT_OP_LOG, sum(r, real_terms(r))));
}

static frit_value log_sum_exp(frit_onnx_node *node) {
    reduction r = read_reduction(node);
    return finish(r, frit_op_logsumexp(r.graph, real_terms(r), r.axes, false));
}

static frit_value position_of_extreme(frit_onnx_node *node) {
    int64_t axis = frit_onnx_integer(node, "axis", 0);
    frit_value y = frit_op_position_of_extreme(node->graph, node->op->name, node->op->primitive,
                                               frit_onnx_input(node, 0), axis,
                                               frit_onnx_flag(node, "select_last_index", false));
    if (!frit_onnx_flag(node, "keepdims", true)) return y;
    return frit_op_unsqueeze(node->graph, y, (frit_integers){1, &axis});
}

static frit_value cumulative(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value given = frit_onnx_input(node, 0);
    frit_onnx_line line =
        frit_onnx_line_along(given, frit_onnx_axis_input(node, 1, given->type.rank));
    frit_value x = line.x;
    int axis = line.axis;
    bool reverse = frit_onnx_flag(node, "reverse", false);
    bool adds = node->op->primitive == FRIT_OP_ADD;
    frit_value y = (adds ? frit_op_cumulative_sum : frit_op_cumulative_prod)(
        graph, reverse ? frit_op_flip(graph, x, axis) : x, axis,
        frit_onnx_flag(node, "exclusive", false));
    y = frit_op_slice_axis(graph, y, axis, frit_expr_index(graph->pool, 0), x->type.shape[axis], 1);
    return frit_onnx_line_restore(line, reverse ? frit_op_flip(graph, y, axis) : y);
}

static frit_expr top_count(frit_onnx_node *node) {
    if (node->opset < 10)
        return frit_expr_index(node->graph->pool, frit_onnx_required_integer(node, "k"));
    frit_extents k = frit_onnx_extents_input(node, 1);
    if (k.count != 1) FRIT_ONNX_INVALID(node, "K must have one element");
    return k.items[0];
}

static frit_value top_k(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_onnx_flag(node, "sorted", true); /* if not, any order will do */
    frit_value values =
        frit_op_top_k(node->graph, x, top_count(node), frit_onnx_integer(node, "axis", -1),
                      frit_onnx_flag(node, "largest", true));
    if (node->output_count > 1) node->outputs[1] = values + 1;
    return values;
}

/* clang-format off */
const frit_onnx_operator frit_onnx_reductions[] = {
    {"ReduceSum",       plain,               FRIT_NUMBERS, FRIT_OP_REDUCE_SUM},
    {"ReduceProd",      plain,               FRIT_NUMBERS, FRIT_OP_REDUCE_PROD},
    {"ReduceMax",       plain,               FRIT_ANY,     FRIT_OP_REDUCE_MAX},
    {"ReduceMin",       plain,               FRIT_ANY,     FRIT_OP_REDUCE_MIN},
    {"ReduceMean",      mean,                FRIT_NUMBERS, 0},
    {"ReduceSumSquare", sum_square,          FRIT_NUMBERS, 0},
    {"ReduceL1",        l1,                  FRIT_NUMBERS, 0},
    {"ReduceL2",        l2,                  FRIT_NUMBERS, 0},
    {"ReduceLogSum",    log_sum,             FRIT_NUMBERS, 0},
    {"ReduceLogSumExp", log_sum_exp,         FRIT_NUMBERS, 0},
    {"ArgMax",          position_of_extreme, FRIT_NUMBERS, FRIT_OP_REDUCE_MAX},
    {"ArgMin",          position_of_extreme, FRIT_NUMBERS, FRIT_OP_REDUCE_MIN},
    {"CumSum",          cumulative,          FRIT_NUMBERS, FRIT_OP_ADD},
    {"CumProd",         cumulative,          FRIT_NUMBERS, FRIT_OP_MUL},
    {"TopK",            top_k,               FRIT_NUMBERS, 0},
    {0},
};
/* clang-format on */
