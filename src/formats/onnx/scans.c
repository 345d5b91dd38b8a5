/* Scan. */
#include <inttypes.h>

#include "formats/onnx/stacks.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/shapes.h"

typedef struct scan {
    frit_onnx_node *node;
    const Frit__Onnx__Graph *source;
    int carried, sliced;
    frit_integers input_axes, input_directions, output_axes, output_directions;
} scan;

static frit_integers list_of(frit_onnx_node *node, const char *name, int count) {
    frit_integers given = frit_onnx_integers(node, name);
    if (!given.count) return frit_integers_filled(node->graph, count, 0);
    frit_onnx_check_length(node, name, given.count, count);
    return given;
}

static frit_value turned(frit_value x, int64_t direction) {
    frit_graph *graph = x->node->graph;
    if (direction != 0 && direction != 1)
        frit_graph_fail(graph, FRIT_ERROR_FORMAT, "a direction is %" PRId64, direction);
    return direction ? frit_op_flip(graph, x, 0) : x;
}

static int axis_of(frit_value x, int64_t axis) {
    return frit_axis_resolve(x->node->graph, "Scan", axis, x->type.rank);
}

/* Writes the node's outputs, as values of the importer's current graph. */
static void scan_over(const scan *s, const frit_value *operands) {
    frit_onnx_node node = *s->node;
    frit_graph *graph = node.graph = node.importer->graph;
    frit_body body = frit_body_new(graph);
    int count = s->carried + s->sliced, stacked = node.output_count - s->carried;
    frit_onnx_binding *inputs = FRIT_NEW(node.importer->scratch, frit_onnx_binding, count);
    for (int i = 0; i < s->carried; i++) inputs[i].value = frit_body_carry(&body, operands[i]);
    frit_expr length = NULL;
    for (int i = 0; i < s->sliced; i++) {
        frit_value x = operands[s->carried + i];
        x = frit_op_move_axis(graph, x, axis_of(x, s->input_axes.items[i]), 0);
        if (!length) length = x->type.shape[0];
        inputs[s->carried + i].value =
            frit_body_slice(&body, turned(x, s->input_directions.items[i]));
    }
    const frit_onnx_binding *outputs =
        frit_onnx_import_body(node.importer, &body, s->source, count, inputs);
    for (int i = 0; i < s->carried; i++)
        frit_body_yield(&body, frit_op_conform(body.graph, "Scan", "a state",
                                               frit_onnx_body_tensor(&node, outputs[i]),
                                               inputs[i].value->type));
    const frit_onnx_box *boxes =
        frit_onnx_yield_stacked(&node, &body, stacked, outputs + s->carried);
    const frit_value *results = frit_onnx_results(frit_emit_loop(&body, length, false), 0);
    for (int i = 0; i < s->carried; i++) node.outputs[i] = *results++;
    for (int i = 0; i < stacked; i++) {
        frit_value y = turned(frit_onnx_scan_output(&node, &boxes[i], &results),
                              s->output_directions.items[i]);
        node.outputs[s->carried + i] =
            frit_op_move_axis(graph, y, 0, axis_of(y, s->output_axes.items[i]));
    }
}

/* In opset 8 everything has a first axis of samples, each of which is scanned by itself. */
static void scan_samples(const scan *s, frit_value *operands) {
    frit_onnx_node *node = s->node;
    frit_body body = frit_body_new(node->graph);
    for (int i = 0; i < s->carried + s->sliced; i++) {
        axis_of(operands[i], 0);
        operands[i] = frit_body_slice(&body, operands[i]);
    }
    frit_expr samples = body.operands.items[0]->type.shape[0];
    frit_onnx_enter_body(node->importer, &body);
    scan_over(s, operands);
    frit_onnx_leave_body(node->importer);
    for (int i = 0; i < node->output_count; i++) frit_body_yield(&body, node->outputs[i]);
    const frit_node *all = frit_emit_loop(&body, samples, false);
    for (int i = 0; i < node->output_count; i++) node->outputs[i] = &all->results[i];
}

static frit_value import_scan(frit_onnx_node *node) {
    bool has_samples = node->opset < 9;
    int count = node->input_count - has_samples;
    int64_t sliced = frit_onnx_required_integer(node, "num_scan_inputs");
    if (sliced < 1 || sliced > count)
        FRIT_ONNX_INVALID(node, "it cannot scan %" PRId64 " of %d inputs", sliced, count);
    scan s = {.node = node, .carried = count - (int)sliced, .sliced = (int)sliced};
    s.source = frit_onnx_loop_body(node, s.carried, 0);
    s.input_axes = list_of(node, "scan_input_axes", s.sliced);
    s.input_directions =
        list_of(node, has_samples ? "directions" : "scan_input_directions", s.sliced);
    s.output_axes = list_of(node, "scan_output_axes", node->output_count - s.carried);
    s.output_directions = list_of(node, "scan_output_directions", node->output_count - s.carried);
    frit_value *operands = FRIT_NEW(node->importer->scratch, frit_value, count);
    for (int i = 0; i < count; i++) operands[i] = frit_onnx_input(node, has_samples + i);
    if (has_samples) {
        scan_samples(&s, operands);
    } else {
        scan_over(&s, operands);
    }
    return node->outputs[0];
}

/* clang-format off */
const frit_onnx_operator frit_onnx_scans[] = {
    {"Scan", import_scan, 0, 0},
    {0},
};
/* clang-format on */
