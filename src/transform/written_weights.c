#include "graph/rebuild.h"
#include "transform/transform.h"

typedef struct lifting {
    frit_value_list weights;
    frit_table inputs; /* by weight */
} lifting;

static bool lift_weight(frit_graph *into, const frit_node *node, const frit_value *operands,
                        frit_value *results, void *data) {
    (void)operands;
    lifting *job = data;
    if (node->op != FRIT_OP_WEIGHT) return false;
    for (int i = (int)job->inputs.count; i < job->weights.count; i++) { /* all at once, in order */
        frit_value weight = job->weights.items[i];
        frit_table_put_pointer(&job->inputs, weight,
                               frit_emit(into, FRIT_OP_INPUT, 0, NULL, &weight->node->attributes));
    }
    results[0] = frit_table_find_pointer(&job->inputs, node->results);
    return results[0] != NULL;
}

frit_graph *frit_lift_written_weights(frit_graph *graph) {
    lifting job = {frit_written_weights(graph, graph->arena), {.arena = graph->arena}};
    return job.weights.count ? frit_graph_rebuild(graph, lift_weight, &job) : graph;
}
