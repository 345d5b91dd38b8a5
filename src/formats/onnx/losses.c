/* The losses of classifiers, whose scores have the axes [sample, class, places...]. */
#include "formats/onnx/node.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/indexing.h"
#include "ops/named.h"
#include "ops/norms.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

typedef struct targets {
    frit_value classes; /* 0 where they are ignored */
    frit_value ignored;
} targets;

static targets read_targets(frit_onnx_node *node, frit_value scores) {
    frit_graph *graph = node->graph;
    frit_value classes = frit_onnx_input(node, 1);
    frit_op_insist(graph, node->op->name, "the input", scores, scores->type.rank >= 2,
                   "have an axis of classes");
    frit_op_require_indices(graph, node->op->name, classes);
    frit_integers others = frit_axes_except(graph, frit_axes_range(graph, 1, 2), scores->type.rank);
    frit_op_require_shape(graph, node->op->name, "the targets", classes,
                          frit_extents_at(graph, scores, others));
    const Frit__Onnx__Attribute *index =
        frit_onnx_attribute(node, "ignore_index", FRIT_ONNX_INTEGER);
    if (!index) return (targets){classes, frit_op_scalar(graph, FRIT_BOOL, (frit_number){0})};
    frit_value ignored = BOTH(
        EQUAL, classes, frit_op_scalar(graph, FRIT_I64, (frit_number){.integer = index->integer}));
    return (targets){override(classes, ignored, 0), ignored};
}

static frit_value total(frit_value x) {
    frit_graph *graph = x->node->graph;
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, x, frit_axes_range(graph, 0, x->type.rank),
                          false);
}

static frit_value weigh_and_reduce(frit_onnx_node *node, frit_value losses, targets given) {
    enum { MEAN, SUM, NONE };
    frit_graph *graph = node->graph;
    int reduction =
        frit_onnx_choice(node, "reduction", (const char *[]){"mean", "sum", "none", NULL});
    frit_value weights = frit_op_broadcast_to(graph, like(losses, 1), frit_shape_of(losses));
    if (frit_onnx_has_input(node, 2)) {
        frit_value by_class = frit_onnx_input_like(node, 2, losses);
        frit_op_require_shape(graph, node->op->name, "the weights", by_class,
                              (frit_extents){1, frit_onnx_input(node, 0)->type.shape + 1});
        weights = frit_op_take(graph, by_class, given.classes, 0);
    }
    losses = override(BOTH(MUL, losses, weights), given.ignored, 0);
    if (reduction == NONE) return losses;
    if (reduction == SUM) return total(losses);
    return BOTH(DIV, total(losses), total(override(weights, given.ignored, 0)));
}

static frit_value negative_log_likelihood(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    targets given = read_targets(node, x);
    frit_integers axis = frit_axes_range(graph, 1, 2);
    frit_value chosen =
        frit_op_gather_elements(graph, x, frit_op_unsqueeze(graph, given.classes, axis), 1);
    return weigh_and_reduce(node, OF(NEG, frit_op_squeeze(graph, chosen, axis)), given);
}

static frit_value cross_entropy(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    targets given = read_targets(node, x);
    frit_onnx_give(node, 1, frit_op_log_softmax(graph, x, frit_axes_range(graph, 1, 2)));
    frit_value_list losses =
        frit_build_named(graph, "cross_entropy", 2, (frit_value[]){x, given.classes},
                         &(frit_attributes){.given = FRIT_HAS(AXIS), .axis = 1});
    return weigh_and_reduce(node, losses.items[0], given);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_losses[] = {
    {"NegativeLogLikelihoodLoss", negative_log_likelihood, FRIT_FLOATS, 0},
    {"SoftmaxCrossEntropyLoss",   cross_entropy,           FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
