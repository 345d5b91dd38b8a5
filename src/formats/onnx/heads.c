#include "formats/onnx/heads.h"

#include <inttypes.h>
#include <math.h>

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum { BATCH, HEADS, LENGTH, SIZE, RANK };
enum { WIDEST_WINDOW = 1 << 30 }; /* one that is wider hides nothing, and would overflow */

static void check_rank(frit_onnx_node *node, const char *role, frit_value x) {
    frit_op_insist(node->graph, node->op->name, role, x, x->type.rank == RANK, "have rank 4");
}

/* ---- Heads ---- */

frit_value frit_onnx_split_heads(frit_onnx_node *node, frit_value x, int64_t heads) {
    frit_graph *graph = node->graph;
    frit_expr fits = x->type.rank == 3 ? frit_expr_eq(frit_expr_modulo(x->type.shape[2], heads),
                                                      frit_expr_index(graph->pool, 0))
                                       : frit_expr_bool(graph->pool, false);
    frit_graph_require(graph, fits, "%s: %s is not [batch, length, %" PRId64 " heads * size]",
                       node->op->name, frit_type_text(graph->arena, x->type), heads);
    return frit_op_move_axis(graph, frit_op_group_axis(graph, x, 2, heads), 2, HEADS);
}

frit_value frit_onnx_join_heads(frit_value x) {
    const frit_expr *shape = x->type.shape;
    frit_expr joined[] = {shape[BATCH], shape[LENGTH], frit_expr_mul(shape[HEADS], shape[SIZE])};
    return frit_op_reshape(x->node->graph, frit_op_move_axis(x->node->graph, x, HEADS, 2),
                           (frit_extents){3, joined});
}

frit_value frit_onnx_after_past(frit_onnx_node *node, int past, frit_value x) {
    if (!frit_onnx_has_input(node, past)) return x;
    return frit_op_concat(node->graph, 2, (frit_value[]){frit_onnx_input_like(node, past, x), x},
                          LENGTH);
}

frit_value frit_onnx_multiply_heads(frit_value left, frit_value right, int64_t summed) {
    frit_graph *graph = left->node->graph;
    frit_integers heads = frit_axes_range(graph, BATCH, HEADS + 1);
    return frit_op_dot(graph, left, right,
                       (frit_attributes){.left_batch = heads,
                                         .right_batch = heads,
                                         .left_sum = {1, (int64_t[]){SIZE}},
                                         .right_sum = {1, &summed}});
}

frit_value frit_onnx_scale_scores(frit_value x, double scale, frit_expr size) {
    frit_graph *graph = x->node->graph;
    if (scale != 0) return WITH(MUL, x, scale);
    return BOTH(MUL, x, frit_op_rsqrt(graph, as_dtype(frit_op_extent(graph, size), x->type.dtype)));
}

static frit_value part_of_head(frit_value x, frit_expr start, frit_expr count, int64_t step) {
    return frit_op_slice_axis(x->node->graph, x, SIZE, start, count, step);
}

static frit_value for_each_head(frit_onnx_node *node, frit_value angles, frit_value half) {
    frit_graph *graph = node->graph;
    frit_op_insist(graph, node->op->name, "the cosines and sines", angles, angles->type.rank == 3,
                   "be one for each token and pair");
    return frit_op_fit(graph, node->op->name, "the cosines and sines",
                       frit_op_unsqueeze(graph, angles, frit_axes_range(graph, HEADS, HEADS + 1)),
                       frit_shape_of(half));
}

frit_value frit_onnx_rotate(frit_onnx_node *node, frit_value x, frit_value cosines,
                            frit_value sines, bool interleaved) {
    frit_graph *graph = node->graph;
    check_rank(node, "the heads", x);
    frit_expr zero = frit_expr_index(graph->pool, 0), one = frit_expr_index(graph->pool, 1),
              pairs = cosines->type.rank ? cosines->type.shape[cosines->type.rank - 1] : zero,
              turned = frit_expr_times(pairs, 2), size = x->type.shape[SIZE];
    frit_op_require(graph, node->op->name, "the cosines", cosines, frit_expr_le(turned, size),
                    "be at most half as long as a head");
    frit_value real = part_of_head(x, zero, pairs, 1 + interleaved),
               imaginary = part_of_head(x, interleaved ? one : pairs, pairs, 1 + interleaved);
    cosines = for_each_head(node, cosines, real);
    sines = for_each_head(node, sines, real);
    frit_value parts[] = {BOTH(SUB, BOTH(MUL, cosines, real), BOTH(MUL, sines, imaginary)),
                          BOTH(ADD, BOTH(MUL, sines, real), BOTH(MUL, cosines, imaginary))};
    for (int i = 0; i < 2 && interleaved; i++)
        parts[i] = frit_op_unsqueeze(graph, parts[i], frit_axes_range(graph, RANK, RANK + 1));
    parts[0] = frit_op_reshape(graph, frit_op_concat(graph, 2, parts, -1),
                               frit_extents_with(graph, x, SIZE, turned));
    if (turned == size) return parts[0];
    parts[1] = part_of_head(x, turned, frit_expr_sub(size, turned), 1);
    return frit_op_concat(graph, 2, parts, SIZE);
}

/* ---- The stages ---- */

static frit_extents shape_of(const frit_attention *attention) {
    return (frit_extents){RANK, attention->shape};
}

static frit_value as_rows_of_keys(frit_onnx_node *node, frit_value query, frit_value key) {
    frit_graph *graph = node->graph;
    const frit_expr *shape = query->type.shape;
    frit_expr heads = key->type.shape[HEADS], sharers = frit_expr_div(shape[HEADS], heads);
    if (heads == shape[HEADS]) return query;
    frit_op_require(graph, node->op->name, "the queries", query,
                    frit_expr_eq(frit_expr_mul(sharers, heads), shape[HEADS]),
                    "have a multiple of the keys' heads");
    frit_expr rows[] = {shape[BATCH], heads, frit_expr_mul(sharers, shape[LENGTH]), shape[SIZE]};
    return frit_op_reshape(graph, query, (frit_extents){RANK, rows});
}

frit_attention frit_attention_begin(frit_onnx_node *node, frit_value query, frit_value key,
                                    double scale) {
    check_rank(node, "the queries", query);
    check_rank(node, "the keys", key);
    const frit_expr *shape = query->type.shape;
    frit_value scores = frit_onnx_multiply_heads(as_rows_of_keys(node, query, key), key, SIZE);
    return (frit_attention){
        .node = node,
        .shape = {shape[BATCH], shape[HEADS], shape[LENGTH], key->type.shape[LENGTH]},
        .scores = frit_onnx_scale_scores(scores, scale, shape[SIZE])};
}

frit_value frit_attention_positions(const frit_attention *attention, int axis) {
    return as_dtype(frit_op_count_along(attention->node->graph, attention->shape[axis], axis, RANK),
                    FRIT_I32);
}

frit_value frit_attention_for_samples(const frit_attention *attention, frit_value list) {
    frit_graph *graph = attention->node->graph;
    frit_op_require_shape(graph, attention->node->op->name, "the lengths", list,
                          (frit_extents){1, attention->shape});
    return frit_op_unsqueeze(graph, list, frit_axes_range(graph, 1, RANK));
}

/* x for each element of `scores`, which are those of all keys or one for each row. */
static frit_value beside(const frit_attention *attention, frit_value x, frit_value scores) {
    frit_graph *graph = attention->node->graph;
    frit_extents shape = {scores->type.rank, attention->shape};
    return frit_op_reshape(
        graph, frit_op_fit(graph, attention->node->op->name, "a mask or bias", x, shape),
        frit_shape_of(scores));
}

void frit_attention_cap(frit_attention *attention, double cap) {
    if (cap > 0) attention->scores = WITH(MUL, OF(TANH, WITH(DIV, attention->scores, cap)), cap);
}

void frit_attention_add(frit_attention *attention, frit_value bias) {
    frit_value scores = attention->scores;
    attention->scores =
        BOTH(ADD, scores, beside(attention, as_dtype(bias, scores->type.dtype), scores));
}

void frit_attention_keep(frit_attention *attention, frit_value allowed) {
    frit_value scores = attention->scores;
    attention->scores = choose(beside(attention, allowed, scores), scores, like(scores, -INFINITY));
}

void frit_attention_keep_window(frit_attention *attention, frit_value offset, int64_t before,
                                int64_t after) {
    frit_value key = frit_attention_positions(attention, 3),
               query =
                   BOTH(ADD, frit_attention_positions(attention, 2), as_dtype(offset, FRIT_I32));
    if (before >= 0 && before < WIDEST_WINDOW)
        frit_attention_keep(attention, BOTH(LESS_EQUAL, WITH(SUB, query, (double)before), key));
    if (after >= 0 && after < WIDEST_WINDOW)
        frit_attention_keep(attention, BOTH(LESS_EQUAL, key, WITH(ADD, query, (double)after)));
}

static frit_value along_rows(frit_value each, frit_value x) {
    frit_graph *graph = x->node->graph;
    return frit_op_unreduce(graph, each, x, frit_axes_range(graph, SIZE, RANK));
}

/* The division waits for the second product, whose rows are usually the shorter. */
void frit_attention_softmax(frit_attention *attention, frit_value sinks) {
    frit_graph *graph = attention->node->graph;
    frit_integers keys = frit_axes_range(graph, SIZE, RANK);
    frit_value scores = attention->scores,
               top = frit_op_reduce(graph, FRIT_OP_REDUCE_MAX, scores, keys, false);
    if (sinks) sinks = beside(attention, sinks, top);
    top = BOTH(MAXIMUM, top, sinks ? sinks : like(top, -frit_dtype_largest(top->type.dtype)));
    attention->scores = OF(EXP, BOTH(SUB, scores, along_rows(top, scores)));
    frit_value total = frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, attention->scores, keys, false);
    if (sinks) total = BOTH(ADD, total, OF(EXP, BOTH(SUB, sinks, top)));
    attention->shares = frit_op_reciprocal(graph, WITH(MAXIMUM, total, 1));
}

static frit_value shared_out(const frit_attention *attention, frit_value x, frit_extents shape) {
    if (attention->shares) x = BOTH(MUL, along_rows(attention->shares, x), x);
    return frit_op_reshape(attention->node->graph, x, shape);
}

frit_value frit_attention_scores(const frit_attention *attention) {
    return shared_out(attention, attention->scores, shape_of(attention));
}

void frit_attention_replace(frit_attention *attention, frit_value scores) {
    frit_graph *graph = attention->node->graph;
    frit_op_require_shape(graph, attention->node->op->name, "the new scores", scores,
                          shape_of(attention));
    attention->scores = frit_op_reshape(graph, scores, frit_shape_of(attention->scores));
    attention->shares = NULL;
}

frit_value frit_attention_finish(const frit_attention *attention, frit_value value) {
    check_rank(attention->node, "the values", value);
    const frit_expr *shape = attention->shape;
    frit_expr mixed[] = {shape[BATCH], shape[HEADS], shape[LENGTH], value->type.shape[SIZE]};
    return shared_out(attention, frit_onnx_multiply_heads(attention->scores, value, LENGTH),
                      (frit_extents){RANK, mixed});
}
