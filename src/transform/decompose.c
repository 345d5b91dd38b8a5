#include "graph/control.h"
#include "transform/transform.h"

/* A region that is being built, and those around it. */
typedef struct nesting {
    frit_body *body;
    struct nesting *outer;
} nesting;

/* A weight belongs to the whole graph, so that the passes that follow see all its uses. */
static frit_value weight_within(const nesting *inner, const frit_node *weight) {
    frit_body *body = inner->body;
    return frit_body_capture(
        body, inner->outer ? weight_within(inner->outer, weight)
                           : frit_emit(body->owner, FRIT_OP_WEIGHT, 0, NULL, &weight->attributes));
}

static frit_body_rule decompose_in_body;

static bool decompose_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                           frit_value *results, void *data) {
    if (node->op == FRIT_OP_COMPOSITE) {
        frit_graph_inline(into, node->region, operands, results, decompose_node, data);
    } else if (node->region) {
        frit_control_emit_again(into, node, operands, results,
                                (frit_control_rewrite){.rule = decompose_in_body, .data = data});
    } else if (node->op == FRIT_OP_WEIGHT && data) {
        results[0] = weight_within(data, node);
    } else {
        return false;
    }
    return true;
}

static bool decompose_in_body(frit_body *body, const frit_node *node, const frit_value *operands,
                              frit_value *results, void *outer) {
    return decompose_node(body->graph, node, operands, results, &(nesting){body, outer});
}

frit_graph *frit_decompose(const frit_graph *graph) {
    return frit_graph_rebuild(graph, decompose_node, NULL);
}
