/* TfIdfVectorizer, over integers: how often each of a pool of n-grams occurs in a row. */
#include "formats/onnx/node.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/places.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* For each of grams[count, n], the places in x[..., length] where its items follow each other at
 * equal distances of up to `farthest`. Every place is compared with every gram. */
static frit_value occurrences(frit_value x, frit_value grams, frit_expr farthest) {
    frit_graph *graph = x->node->graph;
    frit_expr length = x->type.shape[x->type.rank - 1], n = grams->type.shape[1];
    frit_expr distances = frit_expr_is(n, 1) ? n : frit_expr_min(farthest, length);
    frit_value distance = WITH(ADD, frit_op_count_along(graph, distances, 0, 4), 1);
    frit_value places = BOTH(ADD, frit_op_count_along(graph, length, 1, 4),
                             BOTH(MUL, distance, frit_op_count_along(graph, n, 3, 4)));
    frit_value items = frit_op_take_bounded(graph, x, places, -1, FRIT_BOUNDS_CLAMP);
    frit_value matches =
        BOTH(AND, BOTH(EQUAL, items, grams), BOTH(LESS, places, frit_op_extent(graph, length)));
    matches = frit_op_reduce(graph, FRIT_OP_REDUCE_MIN, matches, frit_integers_filled(graph, 1, -1),
                             false);
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, as_dtype(matches, FRIT_F32),
                          (frit_integers){2, (int64_t[]){-3, -2}}, false);
}

static frit_value table(frit_onnx_node *node, int rank, const int64_t *shape,
                        const int64_t *items) {
    frit_tensor tensor = frit_tensor_describe(node->graph->error, FRIT_I64, rank, shape);
    tensor.data = (void *)items;
    return frit_onnx_new_weight(node->importer, "n-grams", tensor);
}

static frit_expr output_length(frit_onnx_node *node, frit_integers targets) {
    int64_t last = -1;
    for (int i = 0; i < targets.count; i++) {
        if (targets.items[i] < 0 || targets.items[i] >= FRIT_MAX_ELEMENTS)
            FRIT_ONNX_INVALID(node, "ngram_indexes must be from 0 to 2^48");
        if (targets.items[i] > last) last = targets.items[i];
    }
    return frit_expr_index(node->graph->pool, last + 1);
}

static frit_value count_grams(frit_onnx_node *node, frit_value x) {
    frit_graph *graph = node->graph;
    frit_integers pool = frit_onnx_integers(node, "pool_int64s");
    frit_integers starts = frit_onnx_integers(node, "ngram_counts");
    frit_integers targets = frit_onnx_integers(node, "ngram_indexes");
    int64_t shortest = frit_onnx_count(node, "min_gram_length", 0);
    int64_t longest = frit_onnx_count(node, "max_gram_length", 0);
    int64_t skips = frit_onnx_required_integer(node, "max_skip_count");
    if (skips < 0) FRIT_ONNX_INVALID(node, "max_skip_count must not be negative");
    frit_expr farthest = frit_expr_plus(frit_expr_index(graph->pool, skips), 1);
    frit_value y =
        frit_op_zeros(graph, FRIT_F32,
                      frit_extents_with(graph, x, x->type.rank - 1, output_length(node, targets)));
    for (int64_t n = 1, passed = 0; n <= starts.count; n++) {
        int64_t start = starts.items[n - 1], end = n < starts.count ? starts.items[n] : pool.count;
        if (start < 0 || end < start || end > pool.count || (end - start) % n ||
            passed + (end - start) / n > targets.count)
            FRIT_ONNX_INVALID(node, "ngram_counts does not suit the pool and ngram_indexes");
        int64_t shape[] = {(end - start) / n, n};
        if (shape[0] && shortest <= n && n <= longest) {
            frit_value found = occurrences(x, table(node, 2, shape, pool.items + start), farthest);
            y = frit_op_scatter_bounded(graph, y, table(node, 1, shape, targets.items + passed),
                                        found, -1, "add", FRIT_BOUNDS_ERROR);
        }
        passed += shape[0];
    }
    return y;
}

static frit_value vectorize(frit_onnx_node *node) {
    enum { TF, IDF };
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_op_insist(graph, node->op->name, "the input", x, x->type.rank == 1 || x->type.rank == 2,
                   "have 1 or 2 axes");
    frit_value y = count_grams(node, x);
    int mode =
        frit_onnx_required_choice(node, "mode", (const char *[]){"TF", "IDF", "TFIDF", NULL});
    const Frit__Onnx__Attribute *given = frit_onnx_attribute(node, "weights", FRIT_ONNX_REALS);
    if (mode == IDF) y = WITH(MINIMUM, y, 1);
    if (mode == TF || !given || !given->n_reals) return y;
    frit_tensor listed = {FRIT_F32, 1, {(int64_t)given->n_reals}, given->reals};
    frit_value weights = frit_onnx_new_weight(node->importer, "n-grams", listed);
    frit_integers targets = frit_onnx_integers(node, "ngram_indexes");
    frit_onnx_check_length(node, "weights", (int)given->n_reals, targets.count);
    frit_value by_place =
        frit_op_zeros(graph, FRIT_F32, (frit_extents){1, y->type.shape + y->type.rank - 1});
    frit_value places = table(node, 1, listed.shape, targets.items);
    return BOTH(
        MUL, y,
        frit_op_scatter_bounded(graph, by_place, places, weights, 0, "set", FRIT_BOUNDS_ERROR));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_grams[] = {
    {"TfIdfVectorizer", vectorize, FRIT_KIND_SIGNED, 0},
    {0},
};
/* clang-format on */
