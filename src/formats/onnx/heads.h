/* Scaled dot-product attention, a stage at a time, and what else its operators share.
 *
 * Queries, keys and values are [batch, heads, length, size]. Query heads that share a key head are
 * kept as more rows of it, so keys and values are never repeated. What a stage is given broadcasts
 * to [batch, query heads, queries, keys]. */
#ifndef FRIT_FORMATS_ONNX_HEADS_H
#define FRIT_FORMATS_ONNX_HEADS_H

#include "formats/onnx/node.h"

/* ---- Heads ---- */

/* From [batch, length, heads * size], and back to it. */
frit_value frit_onnx_split_heads(frit_onnx_node *node, frit_value x, int64_t heads);
frit_value frit_onnx_join_heads(frit_value x);

/* x after the cache that is input `past`, if there is one. */
frit_value frit_onnx_after_past(frit_onnx_node *node, int past, frit_value x);

/* A product for each sample and head, over the left's last axis and the right's `summed`. */
frit_value frit_onnx_multiply_heads(frit_value left, frit_value right, int64_t summed);

/* x * scale, where a scale of 0 stands for 1 / sqrt(size). */
frit_value frit_onnx_scale_scores(frit_value x, double scale, frit_expr size);

/* Turns pairs of x's first elements by angles whose cosines and sines are [batch, length, pairs].
 * A pair is two neighbours if `interleaved`, and otherwise one from each half. */
frit_value frit_onnx_rotate(frit_onnx_node *node, frit_value x, frit_value cosines,
                            frit_value sines, bool interleaved);

/* ---- The stages ---- */

typedef struct frit_attention {
    frit_onnx_node *node;
    frit_expr shape[4];
    frit_value scores; /* [batch, key heads, their query heads * queries, keys] */
    frit_value shares; /* after the softmax, what each row is still to be multiplied by */
} frit_attention;

frit_attention frit_attention_begin(frit_onnx_node *node, frit_value query, frit_value key,
                                    double scale);

/* The i32 position of each score along the axis of queries (2) or of keys (3). */
frit_value frit_attention_positions(const frit_attention *attention, int axis);

/* A list with an item for each sample, as [batch, 1, 1, 1]. */
frit_value frit_attention_for_samples(const frit_attention *attention, frit_value list);

/* cap * tanh(score / cap), if the cap is positive. */
void frit_attention_cap(frit_attention *attention, double cap);

void frit_attention_add(frit_attention *attention, frit_value bias);
void frit_attention_keep(frit_attention *attention, frit_value allowed);

/* Keeps the keys from `before` places before each query to `after` places after it, where -1 is no
 * limit. The first query is at the key `offset`. */
void frit_attention_keep_window(frit_attention *attention, frit_value offset, int64_t before,
                                int64_t after);

/* A row with no keys left gives zeros. `sinks` is NULL, or one more score for each row, which takes
 * its share and has no value. */
void frit_attention_softmax(frit_attention *attention, frit_value sinks);

/* The scores so far, as [batch, query heads, queries, keys]; and others in their place. */
frit_value frit_attention_scores(const frit_attention *attention);
void frit_attention_replace(frit_attention *attention, frit_value scores);

frit_value frit_attention_finish(const frit_attention *attention, frit_value value);

#endif
