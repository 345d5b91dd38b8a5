/* The attention operators of com.microsoft. */
#include "formats/onnx/heads.h"
#include "formats/onnx/quantized.h"
#include "graph/rebuild.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

typedef struct projections {
    frit_value query, key, value;
} projections;

static frit_expr length_of(frit_value heads) {
    return heads->type.shape[2];
}

static frit_expr last_extent(frit_onnx_node *node, frit_value x) {
    if (!x->type.rank) FRIT_ONNX_INVALID(node, "a projection needs an axis");
    return x->type.shape[x->type.rank - 1];
}

/* The three, which lie one after another along the last axis. */
static projections split_in_three(frit_onnx_node *node, frit_value x, const frit_expr sizes[3]) {
    frit_value parts = frit_op_split(node->graph, x, -1, (frit_extents){3, sizes});
    return (projections){parts, parts + 1, parts + 2};
}

static projections as_heads(frit_onnx_node *node, projections x, int64_t heads, int64_t key_heads) {
    x.query = frit_onnx_split_heads(node, x.query, heads);
    x.key = frit_onnx_split_heads(node, x.key, key_heads);
    x.value = frit_onnx_split_heads(node, x.value, key_heads);
    return x;
}

/* ---- Attention, QAttention and MultiHeadAttention ---- */

/* Where each sample's keys end, and if the list is twice as long, where they then start. */
static frit_value within_ends(const frit_attention *attention, frit_value list) {
    frit_graph *graph = attention->node->graph;
    frit_expr batch = attention->shape[0], zero = frit_expr_index(graph->pool, 0),
              starts = frit_expr_sub(list->type.shape[0], batch);
    frit_op_require(graph, attention->node->op->name, "the mask", list,
                    frit_expr_or(frit_expr_eq(starts, zero), frit_expr_eq(starts, batch)),
                    "have one or two items for each sample");
    list = frit_op_pad_axis(graph, list, like(list, 0), 0, zero, frit_expr_sub(batch, starts));
    frit_value key = frit_attention_positions(attention, 3), ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = frit_attention_for_samples(
            attention, frit_op_slice_axis(graph, list, 0, frit_expr_times(batch, i), batch, 1));
    return BOTH(AND, BOTH(LESS, key, ends[0]), BOTH(LESS_EQUAL, ends[1], key));
}

/* A key that is masked is not hidden, but has a large number taken from its score. */
static void apply_mask(frit_attention *attention, frit_value mask, double filter) {
    frit_onnx_node *node = attention->node;
    int rank = mask->type.rank;
    if (rank < 1 || rank > 3)
        FRIT_ONNX_UNSUPPORTED(node, "a mask of rank %d is not supported", rank);
    frit_value allowed = rank == 1 ? within_ends(attention, mask)
                                   : frit_op_unsqueeze(node->graph, BOTH(LESS, like(mask, 0), mask),
                                                       frit_axes_range(node->graph, 1, 5 - rank));
    frit_attention_add(
        attention, choose(allowed, like(attention->scores, 0), like(attention->scores, filter)));
}

/* The queries are the last of the keys. For other numbers of them there is no specification. */
static void hide_later_keys(frit_attention *attention, frit_expr new_keys) {
    frit_graph *graph = attention->node->graph;
    frit_expr queries = attention->shape[2];
    frit_graph_require(graph,
                       frit_expr_or(frit_expr_eq(queries, new_keys),
                                    frit_expr_eq(queries, frit_expr_index(graph->pool, 1))),
                       "%s: unidirectional needs one query, or one for each new key",
                       attention->node->op->name);
    frit_attention_keep_window(
        attention, frit_op_extent(graph, frit_expr_sub(attention->shape[3], queries)), -1, 0);
}

/* The mask and the bias are at these places among the inputs. */
static frit_value attend(frit_onnx_node *node, projections x, frit_expr new_keys, int mask,
                         int bias) {
    frit_attention attention =
        frit_attention_begin(node, x.query, x.key, frit_onnx_real(node, "scale", 0));
    double filter = frit_onnx_real(node, "mask_filter_value", -10000);
    if (frit_onnx_has_input(node, mask))
        apply_mask(&attention, frit_onnx_input(node, mask), filter);
    if (bias >= 0 && frit_onnx_has_input(node, bias))
        frit_attention_add(&attention, frit_onnx_input(node, bias));
    if (frit_onnx_flag(node, "unidirectional", false)) hide_later_keys(&attention, new_keys);
    frit_attention_softmax(&attention, NULL);
    return frit_onnx_join_heads(frit_attention_finish(&attention, x.value));
}

static projections heads_of_projection(frit_onnx_node *node, frit_value projected) {
    frit_onnx_refuse_unless(node, "do_rotary", 0);
    frit_onnx_attribute(node, "rotary_embedding_dim", FRIT_ONNX_INTEGER);
    frit_onnx_refuse_unless(node, "past_present_share_buffer", 0);
    frit_expr third = frit_expr_over(last_extent(node, projected), 3);
    frit_extents sizes =
        frit_extents_from(node->graph, frit_onnx_integers(node, "qkv_hidden_sizes"));
    if (sizes.count) frit_onnx_check_length(node, "qkv_hidden_sizes", sizes.count, 3);
    int64_t heads = frit_onnx_count(node, "num_heads", 0);
    return as_heads(node,
                    split_in_three(node, projected,
                                   sizes.count ? sizes.items : (frit_expr[]){third, third, third}),
                    heads, heads);
}

/* The past, at this place among the inputs, and the present each hold the keys and the values. */
static frit_value attend_to_self(frit_onnx_node *node, frit_value projected, frit_dtype dtype,
                                 int mask, int past, int bias) {
    frit_graph *graph = node->graph;
    projections x = heads_of_projection(node, projected);
    if (frit_onnx_has_input(node, past) || frit_onnx_has_output(node, 1)) {
        frit_integers first = frit_axes_range(graph, 0, 1);
        frit_value both[] = {frit_op_unsqueeze(graph, x.key, first),
                             frit_op_unsqueeze(graph, x.value, first)};
        frit_value present = frit_op_concat(graph, 2, both, 0);
        if (frit_onnx_has_input(node, past))
            present =
                frit_op_concat(graph, 2, (frit_value[]){frit_onnx_input(node, past), present}, 3);
        frit_onnx_give(node, 1, as_dtype(present, dtype));
        frit_value halves = frit_op_split(graph, present, 0, frit_extents_filled(graph, 2, 1));
        x.key = frit_op_squeeze(graph, halves, first);
        x.value = frit_op_squeeze(graph, halves + 1, first);
    }
    return as_dtype(attend(node, x, length_of(x.query), mask, bias), dtype);
}

static frit_value attention(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_value projected = frit_op_matmul(node->graph, x, frit_onnx_input_like(node, 1, x));
    projected = frit_onnx_add_bias(node, projected, frit_onnx_optional_input_like(node, 2, x));
    return attend_to_self(node, projected, x->type.dtype, 3, 4, 5);
}

static frit_value quantized_attention(frit_onnx_node *node) {
    frit_quantized x = frit_onnx_quantized_input(node, 0, 3, 6);
    frit_value projected = frit_onnx_quantized_matmul(x, frit_onnx_quantized_input(node, 1, 4, 7));
    frit_value bias = frit_onnx_input(node, 2);
    return attend_to_self(node, frit_onnx_add_bias(node, projected, bias), bias->type.dtype, 5, 8,
                          -1);
}

/* Keys and values that come as heads are a cache for cross-attention, and have had their bias. */
static projections separate_heads(frit_onnx_node *node) {
    frit_value query = frit_onnx_input(node, 0), heads[3];
    if (!frit_onnx_has_input(node, 2))
        FRIT_ONNX_UNSUPPORTED(node, "packed queries, keys and values are not supported");
    int64_t count = frit_onnx_count(node, "num_heads", 0);
    frit_value bias = frit_onnx_optional_input_like(node, 3, query);
    if (bias && bias->type.rank != 1) FRIT_ONNX_INVALID(node, "the bias must have rank 1");
    frit_expr start = frit_expr_index(node->graph->pool, 0);
    for (int i = 0; i < 3; i++) {
        frit_value x = heads[i] = frit_onnx_input_like(node, i, query);
        if (i > 0 && x->type.rank == 4) continue;
        frit_expr size = last_extent(node, x);
        if (bias)
            x = frit_onnx_add_bias(node, x,
                                   frit_op_slice_axis(node->graph, bias, 0, start, size, 1));
        start = frit_expr_add(start, size);
        heads[i] = frit_onnx_split_heads(node, x, count);
    }
    return (projections){heads[0], heads[1], heads[2]};
}

static frit_value multi_head_attention(frit_onnx_node *node) {
    projections x = separate_heads(node);
    frit_expr new_keys = length_of(x.key);
    x.key = frit_onnx_after_past(node, 6, x.key);
    x.value = frit_onnx_after_past(node, 7, x.value);
    frit_onnx_give(node, 1, x.key);
    frit_onnx_give(node, 2, x.value);
    return attend(node, x, new_keys, 4, 5);
}

/* ---- GroupQueryAttention ---- */

static projections grouped_heads(frit_onnx_node *node) {
    int64_t heads = frit_onnx_count(node, "num_heads", 0),
            key_heads = frit_onnx_count(node, "kv_num_heads", 0);
    projections x = {.query = frit_onnx_input(node, 0)};
    if (frit_onnx_has_input(node, 1)) {
        x.key = frit_onnx_input_like(node, 1, x.query);
        x.value = frit_onnx_input_like(node, 2, x.query);
    } else {
        frit_expr size = frit_expr_over(last_extent(node, x.query), heads + 2 * key_heads),
                  keys = frit_expr_times(size, key_heads);
        x = split_in_three(node, x.query, (frit_expr[]){frit_expr_times(size, heads), keys, keys});
    }
    x = as_heads(node, x, heads, key_heads);
    frit_op_require(node->graph, node->op->name, "the keys", x.key,
                    frit_expr_eq(length_of(x.key), length_of(x.query)),
                    "be as many as the queries");
    return x;
}

/* How many keys each sample has in the cache, as [batch, 1, 1]. A first prompt has none, and may be
 * padded to more tokens than the sample has. */
static frit_value cached_counts(frit_onnx_node *node, frit_value query) {
    frit_graph *graph = node->graph;
    frit_expr one = frit_expr_index(graph->pool, 1);
    frit_value last =
        frit_op_reshape(graph, frit_onnx_input(node, 5),
                        (frit_extents){3, (frit_expr[]){query->type.shape[0], one, one}});
    frit_value count = BOTH(SUB, last, frit_op_extent(graph, frit_expr_plus(length_of(query), -1)));
    return WITH(MAXIMUM, count, 0);
}

/* Of positions that are given for a first prompt, only the very first counts. */
static frit_value token_positions(frit_onnx_node *node, frit_value counts, frit_expr length,
                                  frit_expr total) {
    frit_graph *graph = node->graph;
    frit_value steps = frit_op_count_along(graph, length, 1, 2);
    if (!frit_onnx_has_input(node, 9))
        return BOTH(ADD, frit_op_squeeze(graph, counts, frit_axes_range(graph, 1, 2)), steps);
    frit_value given = frit_onnx_input(node, 9),
               flat = frit_op_reshape(graph, given, frit_extents_filled(graph, 1, -1));
    frit_value is_first = BOTH(EQUAL, frit_op_extent(graph, length), frit_op_extent(graph, total));
    return choose(is_first, BOTH(ADD, frit_op_component(graph, flat, 0), steps), given);
}

static void rotate(frit_onnx_node *node, projections *x, frit_value positions) {
    bool interleaved = frit_onnx_flag(node, "rotary_interleaved", false);
    if (!frit_onnx_flag(node, "do_rotary", false)) return;
    frit_value angles[2];
    for (int i = 0; i < 2; i++)
        angles[i] =
            frit_op_take(node->graph, frit_onnx_input_like(node, 7 + i, x->query), positions, 0);
    x->query = frit_onnx_rotate(node, x->query, angles[0], angles[1], interleaved);
    x->key = frit_onnx_rotate(node, x->key, angles[0], angles[1], interleaved);
}

/* The cache at `place`, grown to at least `total`, with x after what each sample has in it. */
static frit_value appended(frit_onnx_node *node, int place, frit_value x, frit_value counts,
                           frit_expr total) {
    frit_graph *graph = node->graph;
    if (!frit_onnx_has_input(node, place)) return x;
    frit_value past = frit_onnx_input_like(node, place, x);
    frit_op_insist(graph, node->op->name, "the past", past, past->type.rank == 4, "have rank 4");
    frit_op_require_shape(graph, node->op->name, "the past", past,
                          frit_extents_with(graph, x, 2, length_of(past)));
    frit_op_check(graph, node->op->name,
                  BOTH(LESS_EQUAL, counts, frit_op_extent(graph, length_of(past))),
                  "seqlens_k counts more tokens than the past holds");
    frit_expr zero = frit_expr_index(graph->pool, 0), room = frit_expr_max(total, length_of(past));
    past = frit_op_pad_axis(graph, past, like(x, 0), 2, zero, frit_expr_sub(room, length_of(past)));

    x = frit_graph_respell(graph, x, frit_extents_with(graph, past, 2, length_of(x)));
    frit_extents rows = {3, x->type.shape};
    frit_places places = frit_places_in(graph, past, rows, FRIT_BOUNDS_CLAMP);
    for (int axis = 0; axis < 2; axis++)
        frit_places_add(&places, axis, frit_op_iota(graph, rows, axis));
    frit_places_index(&places, 2, BOTH(ADD, counts, frit_op_iota(graph, rows, 2)));
    return frit_places_write(&places, x, "set");
}

static frit_expr total_length(frit_onnx_node *node) {
    frit_extents total = frit_onnx_extents_input(node, 6);
    frit_onnx_check_length(node, "total_sequence_length", total.count, 1);
    return total.items[0];
}

static frit_value read_sinks(frit_onnx_node *node, frit_value scores) {
    bool is_smooth = frit_onnx_integer(node, "smooth_softmax", 0) == 1;
    if (!frit_onnx_has_input(node, 11)) return is_smooth ? like(scores, 0) : NULL;
    return frit_op_unsqueeze(node->graph, frit_onnx_input_like(node, 11, scores),
                             frit_axes_range(node->graph, 1, 2));
}

/* The norms are refused by their inputs. ONNX Runtime saves their epsilon even if there are none.
 */
static void refuse_variants(frit_onnx_node *node) {
    frit_onnx_refuse_unless(node, "causal", 1);
    frit_onnx_refuse_unless(node, "sliding_window_cache", 0);
    frit_onnx_refuse_unless(node, "qk_output", 0);
    frit_onnx_choice(node, "k_quant_type", (const char *[]){"NONE", NULL});
    frit_onnx_choice(node, "v_quant_type", (const char *[]){"NONE", NULL});
    frit_onnx_refuse_unless(node, "kv_cache_bit_width", 0);
    frit_onnx_attribute(node, "qk_norm_epsilon", FRIT_ONNX_REAL);
    frit_onnx_attribute(node, "q_norm_epsilon", FRIT_ONNX_REAL);
    frit_onnx_attribute(node, "k_norm_epsilon", FRIT_ONNX_REAL);
}

static frit_value group_query_attention(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    refuse_variants(node);
    projections x = grouped_heads(node);
    frit_value counts = cached_counts(node, x.query);
    frit_expr total = total_length(node), zero = frit_expr_index(graph->pool, 0);
    frit_op_check(
        graph, node->op->name,
        BOTH(LESS_EQUAL, counts, frit_op_extent(graph, frit_expr_sub(total, length_of(x.query)))),
        "seqlens_k and the new tokens must lie within total_sequence_length");
    rotate(node, &x, token_positions(node, counts, length_of(x.query), total));
    x.key = appended(node, 3, x.key, counts, total);
    x.value = appended(node, 4, x.value, counts, total);
    frit_onnx_give(node, 1, x.key);
    frit_onnx_give(node, 2, x.value);

    frit_attention attention =
        frit_attention_begin(node, x.query, frit_op_slice_axis(graph, x.key, 2, zero, total, 1),
                             frit_onnx_real(node, "scale", 0));
    frit_attention_cap(&attention, frit_onnx_real(node, "softcap", 0));
    if (frit_onnx_has_input(node, 10)) frit_attention_add(&attention, frit_onnx_input(node, 10));
    int64_t window = frit_onnx_integer(node, "local_window_size", -1);
    frit_attention_keep_window(&attention,
                               frit_op_unsqueeze(graph, counts, frit_axes_range(graph, 3, 4)),
                               window > 0 ? window - 1 : -1, 0);
    frit_attention_softmax(&attention, read_sinks(node, attention.scores));
    return frit_onnx_join_heads(
        frit_attention_finish(&attention, frit_op_slice_axis(graph, x.value, 2, zero, total, 1)));
}

/* clang-format off */
const frit_onnx_operator frit_microsoft_attention[] = {
    {"Attention",           attention,             FRIT_FLOATS, 0},
    {"QAttention",          quantized_attention,   0,           0},
    {"MultiHeadAttention",  multi_head_attention,  FRIT_FLOATS, 0},
    {"GroupQueryAttention", group_query_attention, FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
