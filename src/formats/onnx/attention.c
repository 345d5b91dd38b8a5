/* The standard attention operators, and rotary embeddings. */
#include <inttypes.h>
#include <math.h>

#include "formats/onnx/heads.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Attention ---- */

static frit_value as_wide(frit_value x) {
    return as_dtype(x, frit_dtypes[x->type.dtype].wide);
}

static frit_value heads_input(frit_onnx_node *node, int index, const char *count) {
    frit_value x = frit_onnx_input(node, index);
    frit_op_insist(node->graph, node->op->name, "each of Q, K and V", x, is_real(x),
                   "be of floats");
    if (x->type.rank != 4) return frit_onnx_split_heads(node, x, frit_onnx_count(node, count, 0));
    frit_onnx_attribute(node, count, FRIT_ONNX_INTEGER);
    return x;
}

/* The scores are computed in at least float32, whatever the softmax is asked to be. */
static frit_attention begin(frit_onnx_node *node, frit_value query, frit_value key) {
    frit_dtype precision = frit_onnx_dtype_attribute(node, "softmax_precision", FRIT_F32);
    if (!frit_dtype_is(precision, FRIT_FLOATS))
        FRIT_ONNX_INVALID(node, "softmax_precision must be a float type");
    double scale = frit_onnx_real(node, "scale", NAN);
    if (scale == 0) query = WITH(MUL, query, 0);
    frit_attention attention =
        frit_attention_begin(node, as_wide(query), as_wide(key), isnan(scale) ? 0 : scale);
    attention.scores = *frit_op_promote(node->graph, precision, 1, &attention.scores);
    return attention;
}

/* From opset 24, a mask shorter than the keys hides the rest. Before, it only broadcasts. */
static void apply_mask(frit_attention *attention, frit_value mask) {
    frit_graph *graph = attention->node->graph;
    bool is_bias = mask->type.dtype != FRIT_BOOL;
    if (is_bias) mask = as_dtype(mask, attention->scores->type.dtype);
    int last = mask->type.rank - 1;
    if (last >= 0 && attention->node->opset >= 24) {
        frit_expr lacking = frit_expr_sub(attention->shape[3], mask->type.shape[last]),
                  zero = frit_expr_index(graph->pool, 0);
        frit_op_require(graph, attention->node->op->name, "the mask", mask,
                        frit_expr_le(zero, lacking), "not be longer than the keys");
        mask =
            frit_op_pad_axis(graph, mask, like(mask, is_bias ? -INFINITY : 0), last, zero, lacking);
    }
    (is_bias ? frit_attention_add : frit_attention_keep)(attention, mask);
}

static int64_t window_size(frit_onnx_node *node, const char *name) {
    int64_t size = frit_onnx_integer(node, name, -1);
    if (size < -1) FRIT_ONNX_INVALID(node, "%s cannot be %" PRId64, name, size);
    return size;
}

/* The queries follow the past, or are the last of each sample's keys. */
static void hide_keys(frit_attention *attention, frit_expr past) {
    frit_onnx_node *node = attention->node;
    frit_value offset = frit_op_extent(node->graph, past);
    if (frit_onnx_has_input(node, 3)) apply_mask(attention, frit_onnx_input(node, 3));
    if (frit_onnx_has_input(node, 6)) {
        if (frit_onnx_has_input(node, 4))
            FRIT_ONNX_INVALID(node, "it has both nonpad_kv_seqlen and a past");
        frit_value lengths = frit_attention_for_samples(attention, frit_onnx_input(node, 6));
        frit_attention_keep(attention, BOTH(LESS, frit_attention_positions(attention, 3),
                                            as_dtype(lengths, FRIT_I32)));
        offset = BOTH(SUB, lengths, frit_op_extent(node->graph, attention->shape[2]));
    }
    int64_t before = window_size(node, "left_window_size"),
            after = window_size(node, "right_window_size");
    frit_attention_keep_window(attention, offset, before,
                               frit_onnx_flag(node, "is_causal", false) ? 0 : after);
}

static frit_value attention(frit_onnx_node *node) {
    frit_value query = heads_input(node, 0, "q_num_heads"),
               new_key = heads_input(node, 1, "kv_num_heads"),
               new_value = heads_input(node, 2, "kv_num_heads");
    if (frit_onnx_has_input(node, 4) != frit_onnx_has_input(node, 5))
        FRIT_ONNX_INVALID(node, "past_key and past_value must come together");
    frit_value key = frit_onnx_after_past(node, 4, new_key),
               value = frit_onnx_after_past(node, 5, new_value);
    frit_attention stages[4] = {begin(node, query, key)};
    stages[1] = stages[0];
    frit_attention_cap(&stages[1], frit_onnx_real(node, "softcap", 0));
    stages[2] = stages[1];
    hide_keys(&stages[2], frit_expr_sub(key->type.shape[2], new_key->type.shape[2]));
    stages[3] = stages[2];
    frit_attention_softmax(&stages[3], NULL);

    int64_t shown = frit_onnx_integer(node, "qk_matmul_output_mode", 0);
    if (shown < 0 || shown >= FRIT_COUNT(stages))
        FRIT_ONNX_INVALID(node, "qk_matmul_output_mode cannot be %" PRId64, shown);
    frit_onnx_give(node, 1, key);
    frit_onnx_give(node, 2, value);
    frit_onnx_give(node, 3, as_dtype(frit_attention_scores(&stages[shown]), query->type.dtype));
    frit_value y = as_dtype(frit_attention_finish(&stages[3], as_wide(value)), query->type.dtype);
    return frit_onnx_input(node, 0)->type.rank == 4 ? y : frit_onnx_join_heads(y);
}

/* ---- FlexAttention ---- */

static void modify(frit_attention *attention, const char *name) {
    frit_onnx_node *node = attention->node;
    if (!frit_onnx_attribute(node, name, FRIT_ONNX_GRAPH)) return;
    const Frit__Onnx__Graph *modifier = frit_onnx_subgraph(node, name);
    frit_dtype own = attention->scores->type.dtype;
    frit_onnx_binding scores = {
        .value = as_dtype(frit_attention_scores(attention),
                          frit_onnx_dtype_attribute(node, "softmax_precision", own))};
    frit_onnx_binding *modified = frit_onnx_import_subgraph(node->importer, modifier, 1, &scores);
    if (modifier->n_outputs != 1 || !modified->value)
        FRIT_ONNX_INVALID(node, "%s must give one tensor", name);
    frit_attention_replace(attention, as_dtype(modified->value, own));
}

static frit_value flex_attention(frit_onnx_node *node) {
    frit_value query = frit_onnx_input(node, 0);
    frit_attention attention = begin(node, query, frit_onnx_input_like(node, 1, query));
    modify(&attention, "score_mod");
    frit_attention_softmax(&attention, NULL);
    modify(&attention, "prob_mod");
    return as_dtype(frit_attention_finish(&attention, frit_onnx_input_like(node, 2, query)),
                    query->type.dtype);
}

/* ---- RotaryEmbedding ---- */

/* The cosines are input `place` and the sines the next. With positions, they are tables. */
static frit_value rotated(frit_onnx_node *node, int64_t heads, int place, frit_value positions) {
    frit_graph *graph = node->graph;
    frit_value input = frit_onnx_input(node, 0), angles[2];
    frit_value x = input->type.rank == 4 ? input : frit_onnx_split_heads(node, input, heads);
    int64_t stated = frit_onnx_integer(node, "rotary_embedding_dim", 0);
    frit_expr turned = stated ? frit_expr_index(graph->pool, stated) : x->type.shape[3];
    for (int i = 0; i < 2; i++) {
        angles[i] = frit_onnx_input_like(node, place + i, x);
        if (positions) angles[i] = frit_op_take(graph, angles[i], positions, 0);
        frit_type type = angles[i]->type;
        frit_op_require(graph, node->op->name, "the cosines and sines", angles[i],
                        type.rank == 3 ? frit_expr_eq(frit_expr_times(type.shape[2], 2), turned)
                                       : frit_expr_bool(graph->pool, false),
                        "be one for each token and for each pair that turns");
    }
    x = frit_onnx_rotate(node, x, angles[0], angles[1], frit_onnx_flag(node, "interleaved", false));
    return input->type.rank == 4 ? x : frit_onnx_join_heads(x);
}

static int64_t heads_to_rotate(frit_onnx_node *node) {
    bool is_stated = frit_onnx_integer(node, "num_heads", 0);
    return is_stated ? frit_onnx_count(node, "num_heads", 0) : 0;
}

static frit_value rotary_embedding(frit_onnx_node *node) {
    int64_t heads = heads_to_rotate(node);
    if (!heads && frit_onnx_input(node, 0)->type.rank != 4)
        FRIT_ONNX_INVALID(node, "the attribute num_heads is missing");
    return rotated(node, heads, 1, frit_onnx_optional_input(node, 3));
}

/* Without num_heads, a head is as long as the cosines and sines together. */
static int64_t heads_by_angles(frit_onnx_node *node, frit_type x, frit_type table) {
    frit_expr heads =
        table.rank == 2 ? frit_expr_div(x.shape[2], frit_expr_times(table.shape[1], 2)) : NULL;
    if (!heads || !frit_expr_is_constant(heads) || frit_expr_is(heads, 0))
        FRIT_ONNX_UNSUPPORTED(node,
                              "the number of heads must be stated, or follow from the shapes");
    return heads->number.integer;
}

/* One position alone is that of the first token. */
static frit_value microsoft_rotary_embedding(frit_onnx_node *node) {
    frit_onnx_refuse_unless(node, "is_packed_batching", 0);
    if (frit_onnx_real(node, "scale", 1) != 1) FRIT_ONNX_UNSUPPORTED(node, "scale must be 1");
    frit_type x = frit_onnx_input(node, 0)->type;
    if (x.rank != 3 && x.rank != 4) FRIT_ONNX_INVALID(node, "the input must have rank 3 or 4");
    int64_t heads = heads_to_rotate(node);
    if (!heads && x.rank == 3) heads = heads_by_angles(node, x, frit_onnx_input(node, 2)->type);
    frit_value positions = frit_onnx_input(node, 1);
    if (positions->type.rank < 2)
        positions = BOTH(ADD, frit_onnx_scalar_input(node, 1, FRIT_I64),
                         frit_op_count_along(node->graph, x.shape[x.rank - 2], 1, 2));
    return rotated(node, heads, 2, positions);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_attention[] = {
    {"Attention",       attention,        0,           0},
    {"RotaryEmbedding", rotary_embedding, FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */

const frit_onnx_operator frit_preview_attention[] = {
    {"FlexAttention", flex_attention, FRIT_FLOATS, 0}, {0}};

const frit_onnx_operator frit_microsoft_rotation[] = {
    {"RotaryEmbedding", microsoft_rotary_embedding, FRIT_FLOATS, 0}, {0}};
