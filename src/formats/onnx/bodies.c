#include "formats/onnx/bodies.h"

#include "formats/onnx/sequence.h"
#include "graph/readings.h"
#include "ops/arrangements.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/shapes.h"

/* ---- Values from outside ---- */

static frit_value bring_into(frit_importer *importer, const frit_onnx_nesting *nesting,
                             frit_value value) {
    if (!value || !nesting || value->node->graph == nesting->body->graph) return value;
    frit_value inside =
        frit_body_capture(nesting->body, bring_into(importer, nesting->outer, value));
    if (inside->node->op == FRIT_OP_INPUT) frit_onnx_know_alike(importer, inside, value);
    return inside;
}

frit_onnx_binding frit_onnx_bring(frit_importer *importer, frit_onnx_binding binding) {
    const frit_onnx_nesting *nesting = importer->nesting;
    binding.value = bring_into(importer, nesting, binding.value);
    if (!nesting || !binding.sequence) return binding;
    frit_onnx_sequence *copy =
        FRIT_COPY(importer->scratch, frit_onnx_sequence, binding.sequence, 1);
    copy->whole = bring_into(importer, nesting, copy->whole);
    for (int axis = 0; axis < FRIT_MAX_RANK; axis++)
        copy->sizes[axis] = bring_into(importer, nesting, copy->sizes[axis]);
    copy->items = (frit_value_list){0};
    for (int i = 0; i < binding.sequence->items.count; i++)
        FRIT_PUSH(importer->scratch, &copy->items,
                  bring_into(importer, nesting, binding.sequence->items.items[i]));
    binding.sequence = copy;
    return binding;
}

void frit_onnx_enter_body(frit_importer *importer, frit_body *body) {
    frit_onnx_nesting nesting = {body, importer->nesting};
    importer->nesting = FRIT_COPY(importer->scratch, frit_onnx_nesting, &nesting, 1);
    importer->graph = body->graph;
}

/* A bound this large only says what a dtype can hold. */
enum { USELESS_BOUND = 1 << 24 };

static void allow_for_readings(frit_graph *region) {
    const char *origin = region->origin;
    for (int i = 0; i < region->readings.count; i++) {
        frit_expr size = region->readings.items[i]->attributes.value;
        if (frit_extent_ceiling(region, size)->range.min < USELESS_BOUND) continue;
        frit_expr allowance = frit_graph_new_allowance(region);
        region->origin = region->readings.items[i]->origin;
        frit_graph_require(region, frit_expr_le(size, allowance), "a size is more than %s",
                           allowance->name);
    }
    region->origin = origin;
}

void frit_onnx_leave_body(frit_importer *importer) {
    allow_for_readings(importer->graph);
    importer->graph = importer->nesting->body->owner;
    importer->nesting = importer->nesting->outer;
}

frit_onnx_binding *frit_onnx_import_body(frit_importer *importer, frit_body *body,
                                         const Frit__Onnx__Graph *source, int count,
                                         const frit_onnx_binding *inputs) {
    frit_onnx_enter_body(importer, body);
    frit_onnx_binding *outputs = frit_onnx_import_subgraph(importer, source, count, inputs);
    frit_onnx_leave_body(importer);
    return outputs;
}

/* ---- Extents that change ---- */

void frit_onnx_pack(frit_value value, const frit_onnx_box *box, frit_value_list *list) {
    frit_graph *graph = value->node->graph;
    frit_type type = value->type;
    int place = list->count;
    FRIT_PUSH(graph->arena, list, value);
    for (int axis = 0; axis < type.rank; axis++) {
        frit_expr extent = type.shape[axis], capacity = box->capacity[axis];
        if (!capacity) continue;
        frit_graph_require(graph, frit_expr_le(extent, capacity),
                           "a carried value outgrows its room of %s",
                           frit_expr_text(graph->arena, capacity));
        list->items[place] = frit_op_pad_axis(
            graph, list->items[place], frit_op_zeros(graph, type.dtype, (frit_extents){0}), axis,
            frit_expr_index(graph->pool, 0), frit_expr_sub(capacity, extent));
        FRIT_PUSH(graph->arena, list, frit_op_extent(graph, extent));
    }
}

frit_value frit_onnx_unpack(const frit_onnx_box *box, const frit_value **list) {
    frit_value value = *(*list)++;
    frit_graph *graph = value->node->graph;
    for (int axis = 0; axis < value->type.rank; axis++) {
        if (!box->capacity[axis]) continue;
        frit_expr extent = frit_graph_read_extent(graph, *(*list)++, box->capacity[axis], "size");
        value = frit_op_slice_axis(graph, value, axis, frit_expr_index(graph->pool, 0), extent, 1);
    }
    return value;
}

const frit_value *frit_onnx_results(const frit_node *node, int first) {
    frit_value *results = FRIT_NEW(node->graph->arena, frit_value, node->result_count + 1);
    for (int r = 0; r < node->result_count; r++) results[r] = &node->results[r];
    return results + first;
}
