#include "ops/composite.h"

void frit_op_yield(const frit_composition *composition, frit_value result) {
    frit_graph *region = composition->region;
    frit_graph_add_output(region, frit_format(region->arena, "y%d", region->outputs.count), result);
}

frit_composition frit_composition_begin(const frit_graph *graph, int count,
                                        const frit_value *operands,
                                        const frit_attributes *attributes) {
    frit_graph *region = frit_graph_create(graph->arena, graph->pool);
    region->origin = graph->origin;
    frit_value *inputs = FRIT_NEW(graph->arena, frit_value, count);
    for (int i = 0; i < count; i++) {
        frit_attributes input = {.name = frit_format(graph->arena, "x%d", i),
                                 .dtype = operands[i]->type.dtype,
                                 .shape = frit_shape_of(operands[i])};
        inputs[i] = frit_emit(region, FRIT_OP_INPUT, 0, NULL, &input);
    }
    return (frit_composition){region, count, inputs, attributes};
}

frit_value frit_op_composite(frit_graph *graph, const char *name, frit_meaning *meaning, int count,
                             const frit_value *operands, frit_attributes attributes) {
    frit_composition c = frit_composition_begin(graph, count, operands, &attributes);
    meaning(&c);
    attributes.name = name;
    attributes.given |= FRIT_HAS(NAME);
    return frit_emit_node(graph, FRIT_OP_COMPOSITE, count, operands, &attributes, c.region)
        ->results;
}
