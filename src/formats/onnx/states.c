/* Layers that carry a state of fixed size from one call to the next. */
#include <inttypes.h>

#include "formats/onnx/heads.h"
#include "graph/control.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"
#include "ops/windows.h"

/* Input `index`, which must have this shape; or zeros. */
static frit_value past_state(frit_onnx_node *node, int index, frit_type type) {
    frit_extents shape = {type.rank, type.shape};
    if (!frit_onnx_has_input(node, index)) return frit_op_zeros(node->graph, type.dtype, shape);
    return frit_op_conform(node->graph, node->op->name, "the past state",
                           as_dtype(frit_onnx_input(node, index), type.dtype), type);
}

/* ---- LinearAttention ---- */

/* Each is [batch, heads of the state, ...], and outside the loop has an axis of tokens first. The
 * queries have an axis for those that share a head. The last two may be NULL. */
enum { QUERY, KEY, VALUE, DECAY, RATE, PART_COUNT };

static frit_value by_token(frit_onnx_node *node, int index, int64_t heads) {
    frit_value x = frit_onnx_input(node, index);
    frit_op_insist(node->graph, node->op->name, "each input", x, is_real(x), "be of floats");
    return frit_op_move_axis(node->graph, frit_onnx_split_heads(node, as_dtype(x, FRIT_F32), heads),
                             2, 0);
}

static frit_value repeat_heads(frit_value x, int64_t times) {
    frit_graph *graph = x->node->graph;
    return frit_op_join_blocks(
        graph, frit_op_stretch_blocks(graph, x, 2, frit_expr_index(graph->pool, times)), 2,
        frit_expr_times(x->type.shape[2], times));
}

/* Input `index`, broadcast to `like`, if the update rule has a use for it. */
static frit_value read_gate(frit_onnx_node *node, int index, bool is_used, frit_value like) {
    if (!is_used) return NULL;
    frit_type type = frit_onnx_input(node, index)->type;
    bool is_shared = type.rank == 3 && frit_expr_is(type.shape[2], 1);
    frit_value gate = by_token(node, index, is_shared ? 1 : like->type.shape[2]->number.integer);
    return frit_op_fit(node->graph, node->op->name, "decay and beta", gate, frit_shape_of(like));
}

static void read_parts(frit_onnx_node *node, frit_value *parts) {
    static const char *const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};
    enum { WITHOUT_RATE = 1, WITHOUT_DECAY = 2 };
    int rule = frit_onnx_choice(node, "update_rule", rules);
    int64_t queries = frit_onnx_count(node, "q_num_heads", 0),
            keys = frit_onnx_count(node, "kv_num_heads", 0);
    int64_t heads =
        frit_onnx_integer(node, "v_num_heads", 0) ? frit_onnx_count(node, "v_num_heads", 0) : keys;
    if (queries % keys || heads % keys || (queries != keys && heads != keys))
        FRIT_ONNX_INVALID(node,
                          "%" PRId64 " heads of keys cannot serve %" PRId64
                          " of queries and %" PRId64 " of values",
                          keys, queries, heads);
    parts[QUERY] = frit_op_group_axis(
        node->graph, repeat_heads(by_token(node, 0, queries), heads / keys), 2, heads);
    parts[KEY] = repeat_heads(by_token(node, 1, keys), heads / keys);
    parts[VALUE] = by_token(node, 2, heads);
    parts[DECAY] = read_gate(node, 4, !(rule & WITHOUT_DECAY), parts[KEY]);
    parts[RATE] = read_gate(node, 5, !(rule & WITHOUT_RATE), parts[VALUE]);
}

static frit_value as_line(frit_value x, int unit_axis) {
    frit_graph *graph = x->node->graph;
    return frit_op_unsqueeze(graph, x, frit_axes_range(graph, unit_axis, unit_axis + 1));
}

/* The state is [batch, heads, size of a key, size of a value]. */
static frit_value updated(frit_value state, const frit_value *parts) {
    frit_value written = as_line(parts[VALUE], 2);
    if (parts[DECAY]) state = BOTH(MUL, state, as_line(OF(EXP, parts[DECAY]), 3));
    if (parts[RATE])
        written =
            BOTH(MUL, as_line(parts[RATE], 2),
                 BOTH(SUB, written, frit_onnx_multiply_heads(as_line(parts[KEY], 2), state, 2)));
    return BOTH(ADD, state, BOTH(MUL, as_line(parts[KEY], 3), written));
}

/* Gives the last state, each token's output, and if they are wanted each token's state. */
static frit_value recur(frit_onnx_node *node, const frit_value *parts) {
    frit_graph *graph = node->graph;
    const frit_expr *keys = parts[KEY]->type.shape;
    frit_expr shape[] = {keys[1], keys[2], keys[3], parts[VALUE]->type.shape[3]};
    frit_body body = frit_body_new(graph);
    frit_value before =
        frit_body_carry(&body, past_state(node, 3, (frit_type){FRIT_F32, 4, shape}));
    frit_value own[PART_COUNT] = {0};
    for (int i = 0; i < PART_COUNT; i++) {
        if (!parts[i]) continue;
        frit_type type = parts[i]->type;
        frit_expr *wanted = FRIT_COPY(graph->arena, frit_expr, type.shape, type.rank);
        wanted[0] = keys[0];
        wanted[1] = keys[1];
        type.shape = wanted;
        own[i] = frit_body_slice(
            &body, frit_op_conform(graph, node->op->name, "each input", parts[i], type));
    }
    frit_value state = updated(before, own);
    frit_body_yield(&body, state);
    frit_body_yield(&body, frit_onnx_multiply_heads(own[QUERY], state, 2));
    if (frit_onnx_has_output(node, 2)) frit_body_yield(&body, state);
    return frit_emit_loop(&body, keys[0], false)->results;
}

/* `chunk_size` is only a hint. */
static frit_value linear_attention(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_onnx_attribute(node, "chunk_size", FRIT_ONNX_INTEGER);
    frit_value parts[PART_COUNT];
    read_parts(node, parts);
    frit_value results = recur(node, parts);
    frit_dtype kept = frit_onnx_input(node, frit_onnx_has_input(node, 3) ? 3 : 0)->type.dtype;
    frit_onnx_give(node, 1, as_dtype(results, kept));
    if (frit_onnx_has_output(node, 2))
        frit_onnx_give(node, 2, as_dtype(frit_op_move_axis(graph, results + 2, 0, 1), kept));
    frit_value y = frit_op_move_axis(graph, results + 1, 0, 1);
    frit_expr shape[] = {y->type.shape[0], y->type.shape[1],
                         frit_expr_product(graph->pool, 3, y->type.shape + 2)};
    y = frit_onnx_scale_scores(frit_op_reshape(graph, y, (frit_extents){3, shape}),
                               frit_onnx_real(node, "scale", 0), parts[KEY]->type.shape[3]);
    return as_dtype(y, frit_onnx_input(node, 0)->type.dtype);
}

/* ---- CausalConvWithState ---- */

/* One more sample at the end gives the convolution a window even if the input is empty. */
static frit_value causal_conv(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), w = frit_onnx_input_like(node, 1, x);
    frit_value bias = frit_onnx_optional_input_like(node, 2, x);
    frit_op_insist(graph, node->op->name, "the weight", w,
                   x->type.rank == 3 && w->type.rank == 3 &&
                       frit_expr_is_constant(w->type.shape[0]),
                   "have rank 3, like the input, and a fixed number of channels");
    int64_t dilation = frit_onnx_count(node, "dilation", 1);
    frit_expr length = x->type.shape[2], zero = frit_expr_index(graph->pool, 0),
              history = frit_expr_times(frit_expr_plus(w->type.shape[2], -1), dilation);
    frit_type state = {x->type.dtype, 3, frit_extents_with(graph, x, 2, history).items};
    frit_value samples = frit_op_concat(graph, 2, (frit_value[]){past_state(node, 3, state), x}, 2);
    frit_onnx_give(node, 1, frit_op_slice_axis(graph, samples, 2, length, history, 1));
    frit_attributes a = {.dilations = {1, &dilation},
                         .high = frit_extents_filled(graph, 1, 1),
                         .groups = w->type.shape[0]->number.integer};
    frit_value y = frit_op_conv(graph, bias ? 3 : 2, (frit_value[]){samples, w, bias}, a);
    y = frit_op_slice_axis(graph, y, 2, zero, length, 1);
    bool activates =
        frit_onnx_choice(node, "activation", (const char *[]){"none", "silu", "swish", NULL});
    return activates ? BOTH(MUL, y, OF(SIGMOID, y)) : y;
}

/* clang-format off */
const frit_onnx_operator frit_onnx_states[] = {
    {"LinearAttention",     linear_attention, 0,           0},
    {"CausalConvWithState", causal_conv,      FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
