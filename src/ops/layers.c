/* Embeddings, the cross-entropy loss, the linear layer and the cross product. */
#include "ops/layers.h"

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/composite.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/rows.h"
#include "ops/shapes.h"

/* ---- Embeddings ---- */

#define GRADIENT_RULES (HAS(PADDING_INDEX) | HAS(SCALE_BY_FREQUENCY))

static void look_up(const frit_composition *c) {
    frit_op_yield(c, frit_op_take(c->region, c->inputs[0], c->inputs[1], 0));
}

static frit_value sum_by_index(frit_graph *graph, frit_extents shape, frit_value indices,
                               frit_value terms) {
    return frit_op_scatter_bounded(graph, frit_op_zeros(graph, terms->type.dtype, shape), indices,
                                   terms, 0, "add", FRIT_BOUNDS_ERROR);
}

/* How often each of `rows` is asked for, and at least 1, as a column. */
static frit_value frequencies(frit_graph *graph, frit_expr rows, frit_value indices) {
    frit_value one = frit_op_scalar(graph, FRIT_I64, (frit_number){.integer = 1});
    frit_value counts = sum_by_index(graph, (frit_extents){1, &rows}, indices,
                                     frit_op_broadcast_to(graph, one, frit_shape_of(indices)));
    return frit_op_unsqueeze(graph, frit_op_binary(graph, FRIT_OP_MAXIMUM, counts, one),
                             frit_integers_filled(graph, 1, 1));
}

frit_value frit_op_weigh_rows(frit_graph *graph, frit_value table, frit_value indices,
                              const frit_attributes *a) {
    if (a->scale_by_frequency) {
        frit_value counts = frequencies(graph, table->type.shape[0], indices);
        table = frit_op_div(graph, table, frit_op_convert(graph, counts, table->type.dtype));
    }
    if (a->padding_index < 0) return table;
    frit_value is_padding =
        frit_op_with_scalar(graph, FRIT_OP_EQUAL, frit_op_iota(graph, frit_shape_of(table), 0),
                            (double)a->padding_index);
    return frit_op_where(graph, is_padding, frit_op_scalar_like(graph, table, 0), table);
}

static void sum_gradients(const frit_composition *c) {
    frit_value indices = c->inputs[1];
    frit_value sums = sum_by_index(c->region, c->attributes->shape, indices, c->inputs[0]);
    frit_op_yield(c, frit_op_weigh_rows(c->region, sums, indices, c->attributes));
}

static frit_value emit_embedding(call *c, frit_expr rows) {
    frit_op_require_indices(c->graph, c->op->name, c->in[1]);
    if (!GIVEN(c, PADDING_INDEX)) c->a.padding_index = -1;
    frit_expr padding = frit_expr_index(c->graph->pool, c->a.padding_index);
    frit_graph_require(c->graph,
                       frit_expr_and(frit_expr_bool(c->graph->pool, c->a.padding_index >= -1),
                                     frit_expr_lt(padding, rows)),
                       "%s: padding_index=%lld must be one of the %s rows, or -1 for none",
                       c->op->name, (long long)c->a.padding_index,
                       frit_expr_text(c->graph->arena, rows));
    c->a.given |= GRADIENT_RULES;
    return frit_op_composite(c->graph, c->op->name, c->op->region, 2, c->in, c->a);
}

static frit_value embedding(call *c) {
    frit_op_insist(c->graph, "embedding", "the table", c->in[0], rank_of(c) == 2, "have rank 2");
    return emit_embedding(c, c->in[0]->type.shape[0]);
}

static frit_value embedding_backward(call *c) {
    frit_graph *graph = c->graph;
    const char *op = c->op->name;
    frit_value gradient = c->in[0];
    frit_op_require_length(graph, op, "shape", c->a.shape.count, 2);
    frit_op_require_sizes(graph, op, "shape", c->a.shape);
    frit_op_insist(graph, op, "the gradient", gradient,
                   frit_dtype_is(gradient->type.dtype, FRIT_FRACTIONS), "be of floats");
    frit_extents row = {1, c->a.shape.items + 1};
    frit_op_require_shape(graph, op, "the gradient", gradient,
                          frit_extents_join(graph, frit_shape_of(c->in[1]), row));
    return emit_embedding(c, c->a.shape.items[0]);
}

/* ---- The loss ---- */

static void surprise(const frit_composition *c) {
    frit_graph *region = c->region;
    const frit_attributes *a = c->attributes;
    frit_integers classes = {1, &a->axis};
    frit_value losses =
        frit_op_unary(region, FRIT_OP_NEG, frit_op_log_softmax(region, c->inputs[0], classes));
    frit_places labelled = frit_places_of_elements(
        region, "cross_entropy", losses, frit_op_unsqueeze(region, c->inputs[1], classes), a->axis,
        frit_bounds_named(region, "cross_entropy", a->bounds));
    frit_op_yield(c, frit_op_squeeze(region, frit_places_read(&labelled), classes));
}

static frit_value cross_entropy(call *c) {
    frit_graph *graph = c->graph;
    const char *op = c->op->name;
    frit_value logits = c->in[0], labels = c->in[1];
    frit_op_insist(graph, op, "the logits", logits, frit_dtype_is(logits->type.dtype, FRIT_FLOATS),
                   "be of floats");
    c->a.axis = axis_or_last(c);
    frit_op_require_indices(graph, op, labels);
    frit_integers others = frit_axes_except(graph, (frit_integers){1, &c->a.axis}, rank_of(c));
    frit_op_require_shape(graph, op, "the labels", labels, frit_extents_at(graph, logits, others));
    if (!GIVEN(c, BOUNDS)) c->a.bounds = "error";
    c->a.given = c->op->optional;
    return frit_op_composite(graph, op, surprise, 2, c->in, c->a);
}

/* ---- Products ---- */

static void project(const frit_composition *c) {
    frit_value y = frit_op_contract(c->region, c->inputs[0], -1, c->inputs[1], 1);
    if (c->count > 2)
        y = frit_op_add(c->region, y,
                        frit_op_broadcast_to(c->region, c->inputs[2], frit_shape_of(y)));
    frit_op_yield(c, y);
}

static const frit_value *numbers(const call *c) {
    const frit_value *operands = frit_op_promote(c->graph, FRIT_BOOL, c->count, c->in);
    frit_op_insist(c->graph, c->op->name, "x", operands[0], operands[0]->type.dtype != FRIT_BOOL,
                   "be of numbers");
    return operands;
}

static frit_value linear(call *c) {
    frit_graph *graph = c->graph;
    frit_value x = c->in[0], w = c->in[1];
    frit_op_insist(graph, "linear", "x", x, x->type.rank > 0, "have an axis");
    frit_op_insist(graph, "linear", "w", w, w->type.rank == 2, "have rank 2");
    frit_op_require_shape(graph, "linear", "w", w,
                          frit_extents_with(graph, w, 1, x->type.shape[x->type.rank - 1]));
    if (c->count > 2)
        frit_op_require_shape(graph, "linear", "the bias", c->in[2],
                              (frit_extents){1, w->type.shape});
    return frit_op_composite(graph, "linear", project, c->count, numbers(c), c->a);
}

static frit_value coordinate(const frit_composition *c, int operand, int which) {
    frit_pool *pool = c->region->pool;
    return frit_op_slice_axis(c->region, c->inputs[operand], (int)c->attributes->axis,
                              frit_expr_index(pool, which % 3), frit_expr_index(pool, 1), 1);
}

static void cross_multiply(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value parts[3];
    for (int i = 0; i < 3; i++) {
        frit_value forward = frit_op_mul(region, coordinate(c, 0, i + 1), coordinate(c, 1, i + 2));
        frit_value backward = frit_op_mul(region, coordinate(c, 0, i + 2), coordinate(c, 1, i + 1));
        parts[i] = frit_op_sub(region, forward, backward);
    }
    frit_op_yield(c, frit_op_concat(region, 3, parts, c->attributes->axis));
}

static frit_value cross(call *c) {
    frit_graph *graph = c->graph;
    frit_extents shape =
        frit_shape_meet(graph, "cross", frit_shape_of(c->in[0]), frit_shape_of(c->in[1]));
    c->a.axis = frit_axis_resolve(graph, "cross", GIVEN(c, AXIS) ? c->a.axis : -1, shape.count);
    c->a.given = HAS(AXIS);
    frit_value operands[2];
    for (int i = 0; i < 2; i++) {
        frit_type type = c->in[i]->type;
        int64_t axis = c->a.axis - (shape.count - type.rank);
        frit_expr fits = axis < 0 ? frit_expr_bool(graph->pool, false)
                                  : frit_expr_eq(type.shape[axis], frit_expr_index(graph->pool, 3));
        frit_op_require(graph, "cross", i ? "y" : "x", c->in[i], fits,
                        "have extent 3 along the axis");
        operands[i] = frit_op_broadcast_to(graph, numbers(c)[i], shape);
    }
    return frit_op_composite(graph, "cross", cross_multiply, 2, operands, c->a);
}

/* clang-format off */
static const named_op rows[] = {
    {"embedding", USE("table, indices padding_index=-1 scale_by_frequency=false", 2, 2,
                      0, GRADIENT_RULES, embedding), .region = look_up, .keeps_halves = true,
     .meaning = "The rows of the table at the indices; the attributes bear only on its gradient"},
    {"embedding_backward",
     USE("gradient, indices shape=[..] padding_index=-1 scale_by_frequency=false", 2, 2,
         HAS(SHAPE), GRADIENT_RULES, embedding_backward), .region = sum_gradients,
     .meaning = "A table of `shape` whose rows are the sums, or with `scale_by_frequency` the "
                "means, of the gradient's rows with their index; row `padding_index` is 0"},
    {"cross_entropy", USE("logits, labels axis=-1 bounds=error", 2, 2,
                          0, HAS(AXIS) | HAS(BOUNDS), cross_entropy),
     .meaning = "For each label, minus the `log_softmax` along `axis` at that index; with "
                "`bounds=drop`, a label such as -100 gives 0"},
    {"linear", USE("x, w[, bias]", 2, 3, 0, 0, linear),
     .meaning = "x[..,in] times the transpose of w[out,in], plus bias[out]"},
    {"cross", USE("x, y axis=-1", 2, 2, 0, HAS(AXIS), cross),
     .meaning = "The cross product of the 3-vectors along `axis`; the other axes broadcast"},
};
/* clang-format on */

const frit_op_rows frit_layer_rows = {FRIT_COUNT(rows), rows};
