#include "formats/onnx/stacks.h"

#include "formats/onnx/sequence.h"
#include "graph/readings.h"

const Frit__Onnx__Graph *frit_onnx_loop_body(frit_onnx_node *node, int carried, int conditions) {
    const Frit__Onnx__Graph *source = frit_onnx_subgraph(node, "body");
    if (carried < 0 || carried > node->output_count ||
        source->n_outputs != (size_t)conditions + (size_t)node->output_count)
        FRIT_ONNX_INVALID(node,
                          "its %d inputs and %d outputs do not suit the %zu outputs of its body",
                          node->input_count, node->output_count, source->n_outputs);
    return source;
}

frit_value frit_onnx_body_tensor(frit_onnx_node *node, frit_onnx_binding output) {
    if (!output.value) FRIT_ONNX_UNSUPPORTED(node, "its body must give tensors");
    return output.value;
}

frit_onnx_box *frit_onnx_yield_stacked(frit_onnx_node *node, frit_body *body, int count,
                                       const frit_onnx_binding *outputs) {
    frit_onnx_box *boxes = FRIT_NEW(node->importer->scratch, frit_onnx_box, count);
    frit_value_list packed = {0};
    for (int i = 0; i < count; i++) {
        frit_value slice = frit_onnx_body_tensor(node, outputs[i]);
        for (int axis = 0; axis < slice->type.rank; axis++)
            if (frit_extent_awaits(body->graph, slice->type.shape[axis]) >= 0)
                boxes[i].capacity[axis] = frit_extent_ceiling(body->graph, slice->type.shape[axis]);
        frit_onnx_pack(slice, &boxes[i], &packed);
    }
    for (int i = 0; i < packed.count; i++) frit_body_yield(body, packed.items[i]);
    return boxes;
}

frit_onnx_sequence frit_onnx_take_stacked(const frit_onnx_box *box, const frit_value **results) {
    frit_value padded = *(*results)++;
    frit_onnx_sequence slices = {.dtype = padded->type.dtype, .whole = padded};
    for (int axis = 0; axis < padded->type.rank - 1; axis++)
        if (box->capacity[axis]) slices.sizes[axis] = *(*results)++;
    return slices;
}

frit_value frit_onnx_scan_output(frit_onnx_node *node, const frit_onnx_box *box,
                                 const frit_value **results) {
    frit_onnx_sequence slices = frit_onnx_take_stacked(box, results);
    return frit_onnx_sequence_stack(node->importer, &slices);
}
