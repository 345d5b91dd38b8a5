/* Ops that own regions, which their users build as graphs of their own. */
#include "api/handles.h"
#include "graph/control.h"
#include "graph/parse.h"

typedef struct request {
    frit_graph *graph;
    const char *op, *attributes;
    int operand_count, region_count, result_count;
    const frit_value *operands;
    frit_graph *const *regions;
    const frit_node *node;
} request;

static void check_lists(const request *asked, frit_primitive op) {
    frit_graph *graph = asked->graph;
    if (op == FRIT_OP_COUNT || !frit_op_region_count(op))
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "%s: only `branch`, `while`, `loop` and `composite` have regions",
                        asked->op);
    int wanted = frit_op_region_count(op);
    if (asked->region_count != wanted || !asked->regions)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: it takes %d region%s", asked->op, wanted,
                        wanted == 1 ? "" : "s");
    frit_require_operands(graph, asked->op, asked->operand_count, asked->operands);
}

static frit_graph *copy_of(frit_graph *owner, const frit_graph *source) {
    frit_require_whole(owner->error, source, "a region");
    if (source == owner)
        frit_graph_fail(owner, FRIT_ERROR_ARGUMENT, "a graph cannot be its own region");
    frit_graph *region = frit_graph_create_region(owner);
    frit_graph_clone_into(region, source, 0, NULL);
    return region;
}

static void apply(void *data) {
    request *asked = data;
    frit_graph *graph = asked->graph;
    frit_require_given(graph->error, asked->op, "the name of an op");
    frit_primitive op = frit_primitive_named(asked->op);
    check_lists(asked, op);
    frit_attributes attributes =
        frit_parse_attributes(graph, asked->attributes ? asked->attributes : "");
    frit_check_given(graph, op, attributes.given);
    frit_graph *region = copy_of(graph, asked->regions[0]);
    if (asked->region_count > 1) region->otherwise = copy_of(graph, asked->regions[1]);
    asked->node =
        frit_emit_node(graph, op, asked->operand_count, asked->operands, &attributes, region);
    frit_require_room(graph, asked->op, asked->node->result_count, asked->result_count);
}

frit_status frit_apply_regions(frit_graph *graph, const char *op, int operand_count,
                               const frit_value *operands, const char *attributes, int region_count,
                               frit_graph *const *regions, int result_count, frit_value *results) {
    if (!results) result_count = 0;
    request asked = {graph,        op,       attributes, operand_count, region_count,
                     result_count, operands, regions,    NULL};
    bool built = frit_graph_change(graph, apply, &asked);
    for (int i = 0; i < result_count; i++) results[i] = built ? &asked.node->results[i] : NULL;
    return frit_graph_status(graph);
}
