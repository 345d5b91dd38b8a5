/* NonMaxSuppression. A loop takes each class of each image in turn, and sorts the boxes whose
 * scores pass. An inner loop then keeps the best box that is left, and strikes out all that it
 * overlaps. So the work is the number of boxes that pass times the number that are kept. */
#include "formats/onnx/node.h"
#include "graph/control.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/scans.h"
#include "ops/selections.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum { BOXES, SCORES, MOST_KEPT, MOST_OVERLAP, LEAST_SCORE }; /* the inputs */

/* Lists of the boxes' edges, along each of the two axes of the image. */
typedef struct boxes {
    frit_value low[2], high[2];
} boxes;

typedef struct criteria {
    frit_value most_kept, most_overlap;
    frit_value least_score; /* may be NULL */
} criteria;

static frit_value pick(frit_value list, frit_value positions) {
    return frit_op_take_bounded(list->node->graph, list, positions, 0, FRIT_BOUNDS_CLAMP);
}

/* ---- Boxes ---- */

static boxes edges_of(frit_value rows, bool by_centres) {
    boxes edges;
    for (int axis = 0; axis < 2; axis++) {
        frit_value first = frit_op_component(rows->node->graph, rows, axis);
        frit_value second = frit_op_component(rows->node->graph, rows, axis + 2);
        frit_value half = WITH(MUL, second, 0.5);
        edges.low[axis] = by_centres ? BOTH(SUB, first, half) : BOTH(MINIMUM, first, second);
        edges.high[axis] = by_centres ? BOTH(ADD, first, half) : BOTH(MAXIMUM, first, second);
    }
    return edges;
}

static boxes boxes_within(frit_body *body, boxes all) {
    for (int axis = 0; axis < 2; axis++) {
        all.low[axis] = frit_body_capture(body, all.low[axis]);
        all.high[axis] = frit_body_capture(body, all.high[axis]);
    }
    return all;
}

static boxes boxes_at(boxes all, frit_value positions) {
    for (int axis = 0; axis < 2; axis++) {
        all.low[axis] = pick(all.low[axis], positions);
        all.high[axis] = pick(all.high[axis], positions);
    }
    return all;
}

static frit_value side_of(boxes b, int axis) {
    return BOTH(SUB, b.high[axis], b.low[axis]);
}

static frit_value area_of(boxes b) {
    return BOTH(MUL, side_of(b, 0), side_of(b, 1));
}

/* Whether the intersection over the union is more than `most`. */
static frit_value overlap(boxes a, boxes b, frit_value most) {
    boxes both;
    for (int axis = 0; axis < 2; axis++) {
        both.low[axis] = BOTH(MAXIMUM, a.low[axis], b.low[axis]);
        both.high[axis] = BOTH(MINIMUM, a.high[axis], b.high[axis]);
    }
    frit_value meet =
        BOTH(AND, BOTH(LESS, both.low[0], both.high[0]), BOTH(LESS, both.low[1], both.high[1]));
    frit_value either = BOTH(SUB, BOTH(ADD, area_of(a), area_of(b)), area_of(both));
    return BOTH(AND, meet, BOTH(LESS, most, BOTH(DIV, area_of(both), either)));
}

/* ---- The greedy pass. A waiting box is marked by its position, so the least is next. ---- */

enum { STRUCK = INT32_MAX - 1, KEPT = INT32_MAX };

static frit_value goes_on(frit_value next, frit_value left) {
    frit_value zero = frit_op_scalar_like(left->node->graph, left, 0);
    return BOTH(AND, WITH(LESS, next, STRUCK), BOTH(LESS, zero, left));
}

static frit_value least_of(frit_value marks) {
    frit_graph *graph = marks->node->graph;
    return frit_op_reduce(graph, FRIT_OP_REDUCE_MIN, marks, frit_axes_range(graph, 0, 1), false);
}

/* Which of the boxes, best first, are kept. */
static frit_value survivors(frit_graph *graph, boxes sorted, criteria wanted) {
    frit_value waiting =
        frit_op_convert(graph, frit_op_iota(graph, frit_shape_of(sorted.low[0]), 0), FRIT_I32);
    frit_body body = frit_body_new(graph);
    frit_value marks = frit_body_carry(&body, waiting);
    frit_value next = frit_body_carry(&body, least_of(waiting));
    frit_value left = frit_body_carry(&body, wanted.most_kept);
    boxes all = boxes_within(&body, sorted);
    frit_value struck = frit_op_scalar_like(body.graph, marks, STRUCK);
    frit_value is_struck =
        overlap(all, boxes_at(all, next), frit_body_capture(&body, wanted.most_overlap));
    marks = frit_op_where(
        body.graph, BOTH(EQUAL, marks, next), frit_op_scalar_like(body.graph, marks, KEPT),
        frit_op_where(body.graph, is_struck, BOTH(MAXIMUM, marks, struck), marks));
    next = least_of(marks);
    left = WITH(SUB, left, 1);
    frit_value yielded[] = {goes_on(next, left), marks, next, left};
    for (int i = 0; i < FRIT_COUNT(yielded); i++) frit_body_yield(&body, yielded[i]);
    frit_value last = frit_emit_while(goes_on(least_of(waiting), wanted.most_kept), &body)->results;
    return WITH(EQUAL, last, KEPT);
}

/* ---- Each class ---- */

/* The positions of the scores that pass, best first. */
static frit_value candidates(frit_graph *graph, frit_value scores, frit_value least) {
    if (!least) return frit_op_ranking(graph, scores, 0, true);
    frit_value passed = frit_op_nonzero_positions(graph, BOTH(LESS, least, scores), NULL);
    return pick(passed, frit_op_ranking(graph, pick(scores, passed), 0, true));
}

/* For each row of scores, one more than the position of each box that is kept, best first, with
 * zeros in between. `starts` has the place among all the boxes at which each row's begin. */
static frit_value kept_in_rows(frit_graph *graph, boxes all, frit_value scores, frit_value starts,
                               criteria wanted) {
    frit_body body = frit_body_new(graph);
    frit_graph *inner = body.graph;
    frit_value row = frit_body_slice(&body, scores), start = frit_body_slice(&body, starts);
    wanted.most_kept = frit_body_capture(&body, wanted.most_kept);
    wanted.most_overlap = frit_body_capture(&body, wanted.most_overlap);
    if (wanted.least_score) wanted.least_score = frit_body_capture(&body, wanted.least_score);
    frit_value order = candidates(inner, row, wanted.least_score);
    boxes sorted = boxes_at(boxes_within(&body, all), BOTH(ADD, order, start));
    frit_value numbers = frit_op_convert(inner, WITH(ADD, order, 1), FRIT_I32);
    frit_value zero = frit_op_scalar_like(inner, numbers, 0);
    numbers = frit_op_where(inner, survivors(inner, sorted, wanted), numbers, zero);
    frit_body_yield(&body,
                    frit_op_pad_axis(inner, numbers, zero, 0, frit_expr_index(graph->pool, 0),
                                     frit_expr_sub(row->type.shape[0], order->type.shape[0])));
    return frit_emit_loop(&body, scores->type.shape[0], false)->results;
}

/* ---- The operator ---- */

/* NULL if it is absent or empty. */
static frit_value optional_scalar(frit_onnx_node *node, int index, frit_dtype dtype) {
    bool is_given =
        frit_onnx_has_input(node, index) && !frit_type_is_empty(frit_onnx_input(node, index)->type);
    return is_given ? frit_onnx_scalar_input(node, index, dtype) : NULL;
}

static criteria read_criteria(frit_onnx_node *node) {
    criteria wanted = {.most_kept = optional_scalar(node, MOST_KEPT, FRIT_I64)};
    wanted.most_overlap = optional_scalar(node, MOST_OVERLAP, FRIT_F32);
    wanted.least_score = optional_scalar(node, LEAST_SCORE, FRIT_F32);
    if (!wanted.most_kept)
        wanted.most_kept = frit_op_scalar(node->graph, FRIT_I64, (frit_number){0});
    if (!wanted.most_overlap)
        wanted.most_overlap = frit_op_scalar(node->graph, FRIT_F32, (frit_number){.real = 0});
    return wanted;
}

static frit_value suppress(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    const char *op = node->op->name;
    frit_value given = frit_onnx_input(node, BOXES),
               scores = frit_onnx_input_like(node, SCORES, given);
    frit_op_require_dtype(graph, op, "the boxes", given, FRIT_F32);
    frit_op_insist(graph, op, "the scores", scores, scores->type.rank == 3, "have rank 3");
    frit_expr images = scores->type.shape[0], classes = scores->type.shape[1],
              count = scores->type.shape[2];
    frit_expr four = frit_expr_index(graph->pool, 4), rows = frit_expr_mul(images, classes);
    frit_op_require_shape(graph, op, "the boxes", given,
                          (frit_extents){3, (frit_expr[]){images, count, four}});
    frit_graph_require(graph, frit_expr_lt(count, frit_expr_index(graph->pool, STRUCK)),
                       "there are too many boxes");

    given = frit_op_reshape(graph, given,
                            (frit_extents){2, (frit_expr[]){frit_expr_mul(images, count), four}});
    frit_value image =
        BOTH(DIV_TRUNC, frit_op_count_along(graph, rows, 0, 1), frit_op_extent(graph, classes));
    frit_value numbers =
        kept_in_rows(graph, edges_of(given, frit_onnx_flag(node, "center_point_box", false)),
                     frit_op_reshape(graph, scores, (frit_extents){2, (frit_expr[]){rows, count}}),
                     BOTH(MUL, image, frit_op_extent(graph, count)), read_criteria(node));

    frit_value kept = frit_op_nonzero_positions(graph, numbers, NULL);
    frit_value row = BOTH(DIV_TRUNC, kept, frit_op_extent(graph, count));
    frit_value number =
        pick(frit_op_reshape(graph, numbers, frit_extents_filled(graph, 1, -1)), kept);
    frit_value box = frit_op_convert(graph, WITH(SUB, number, 1), FRIT_I64);
    frit_value columns[] = {frit_op_coordinates(graph, row, (frit_extents){2, scores->type.shape}),
                            frit_op_unsqueeze(graph, box, frit_axes_range(graph, 1, 2))};
    return frit_op_concat(graph, 2, columns, 1);
}

const frit_onnx_operator frit_onnx_suppression[] = {{"NonMaxSuppression", suppress, FRIT_FLOATS, 0},
                                                    {0}};
