/* Taking out of a program what only differentiation has a use for. */
#include "derive/derive.h"
#include "graph/control.h"

/* The first live node of the derivative family, in the graph or in a region of it; or NULL. */
static const frit_node *find_mark(const frit_graph *graph) {
    frit_arena *scratch = frit_arena_child(graph->arena);
    frit_node_list order = frit_graph_order(graph, scratch);
    const frit_node *mark = NULL;
    for (int at = 0; at < order.count && !mark; at++) {
        const frit_node *node = order.items[at];
        FRIT_EACH_REGION(region, node) {
            if (!mark) mark = find_mark(region);
        }
        if (frit_node_family(node) == FRIT_FAMILY_DERIVATIVE) mark = node;
    }
    frit_arena_free(scratch);
    return mark;
}

static bool drop_puts(frit_graph *into, const frit_node *node, const frit_value *operands,
                      frit_value *results, void *data) {
    if (!node->region) return node->op == FRIT_OP_PUT_GRAD;
    frit_emit_with_region(into, node, operands, frit_regions_rebuild(node->region, drop_puts, data),
                          results);
    return true;
}

frit_graph *frit_drop_custom_rules(const frit_graph *graph) {
    return frit_graph_rebuild(graph, drop_puts, NULL);
}

frit_graph *frit_settle_derivatives(frit_graph *graph) {
    if (!find_mark(graph)) return graph;
    graph = frit_drop_custom_rules(graph);
    const frit_node *mark = find_mark(graph);
    if (!mark) return graph;
    graph->origin = mark->origin;
    frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: a run needs its result, which %s",
                    frit_ops[mark->op].name,
                    mark->op == FRIT_OP_GET_GRAD
                        ? "only the gradient of a `put_grad` may use"
                        : "has no contents; use an input in its place, or split the program there");
}
