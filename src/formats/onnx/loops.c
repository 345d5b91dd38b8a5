/* Loop and Scan. */
#include <inttypes.h>

#include "formats/onnx/bodies.h"
#include "formats/onnx/extents.h"
#include "graph/readings.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

static frit_value integer(frit_graph *graph, int64_t value) {
    return frit_op_scalar(graph, FRIT_I64, (frit_number){.integer = value});
}

static frit_value truth(frit_graph *graph) {
    return frit_op_scalar(graph, FRIT_BOOL, (frit_number){.integer = true});
}

static frit_value tensor_of(frit_onnx_node *node, frit_onnx_binding output) {
    if (!output.value) FRIT_ONNX_UNSUPPORTED(node, "its body must give tensors");
    return output.value;
}

/* ---- Stacked outputs ---- */

static frit_onnx_box *yield_stacked(frit_onnx_node *node, frit_body *body, int count,
                                    const frit_onnx_binding *outputs) {
    frit_onnx_box *boxes = FRIT_NEW(node->importer->scratch, frit_onnx_box, count);
    frit_value_list packed = {0};
    for (int i = 0; i < count; i++) {
        frit_value slice = tensor_of(node, outputs[i]);
        for (int axis = 0; axis < slice->type.rank; axis++)
            if (frit_extent_awaits(body->graph, slice->type.shape[axis]) >= 0)
                boxes[i].capacity[axis] = frit_extent_ceiling(body->graph, slice->type.shape[axis]);
        frit_onnx_pack(slice, &boxes[i], &packed);
    }
    for (int i = 0; i < packed.count; i++) frit_body_yield(body, packed.items[i]);
    return boxes;
}

static frit_value take_stacked(frit_onnx_node *node, const frit_onnx_box *box,
                               const frit_value **results) {
    frit_graph *graph = node->graph;
    frit_value *packed = FRIT_NEW(graph->arena, frit_value, FRIT_MAX_RANK + 1), *next = packed;
    frit_onnx_box whole = {{0}};
    *next++ = *(*results)++;
    for (int axis = 1; axis < packed[0]->type.rank; axis++) {
        whole.capacity[axis] = box->capacity[axis - 1];
        if (!whole.capacity[axis]) continue;
        frit_value sizes = *(*results)++;
        *next = frit_emit(graph, FRIT_OP_REDUCE_MAX, 1, &sizes,
                          &(frit_attributes){.axes = frit_axes_range(graph, 0, 1)});
        frit_onnx_check(node, frit_op_binary(graph, FRIT_OP_EQUAL, sizes, *next++),
                        "a scan output changes its shape between iterations");
    }
    const frit_value *list = packed;
    return frit_onnx_unpack(&whole, &list);
}

/* ---- Loop ---- */

typedef struct loop {
    frit_onnx_node *node;
    const Frit__Onnx__Graph *source;
    frit_value most, starts; /* the trip count and the first condition; either may be NULL */
    int carried, stacked;
    frit_onnx_binding *initial;
    frit_onnx_box *boxes; /* of the carried values */
} loop;

/* One import of the body, which carries the number of the iteration before the rest. */
typedef struct iteration {
    frit_body body;
    frit_value next_number, goes_on;
    const frit_onnx_binding *inputs, *outputs; /* from the carried values on */
} iteration;

/* With a trip count and no condition, that of the body is ignored. */
static frit_value next_condition(const loop *l, frit_graph *graph, frit_onnx_binding given) {
    if (l->most && !l->starts) return truth(graph);
    frit_value condition = tensor_of(l->node, given);
    if (condition->type.dtype != FRIT_BOOL)
        FRIT_ONNX_INVALID(l->node, "the first output of its body must be a bool");
    return frit_op_reshape(graph, condition, (frit_extents){0});
}

static iteration import_iteration(const loop *l) {
    frit_importer *importer = l->node->importer;
    iteration made = {.body = frit_body_new(l->node->graph)};
    frit_graph *graph = made.body.graph;
    frit_onnx_binding *inputs = FRIT_NEW(importer->scratch, frit_onnx_binding, l->carried + 2);
    inputs[0].value = frit_body_carry(&made.body, integer(l->node->graph, 0));
    inputs[1].value = truth(graph);
    frit_value_list packed = {0};
    for (int i = 0; i < l->carried; i++) frit_onnx_pack(l->initial[i].value, &l->boxes[i], &packed);
    for (int i = 0; i < packed.count; i++)
        packed.items[i] = frit_body_carry(&made.body, packed.items[i]);
    const frit_value *next = packed.items;
    for (int i = 0; i < l->carried; i++)
        inputs[2 + i].value = frit_onnx_unpack(&l->boxes[i], &next);
    made.outputs =
        frit_onnx_import_body(importer, &made.body, l->source, l->carried + 2, inputs) + 1;
    made.inputs = inputs + 2;
    made.goes_on = next_condition(l, graph, made.outputs[-1]);
    made.next_number = frit_op_with_scalar(graph, FRIT_OP_ADD, inputs[0].value, 1);
    return made;
}

/* The trip count, read if need be; NULL if there is none, or it stands for no limit. */
static frit_expr most_iterations(const loop *l) {
    if (!l->most) return NULL;
    frit_expr most = frit_onnx_read(l->node, l->most, NULL);
    return most->range.min >= INT32_MAX ? NULL
                                        : frit_expr_max(most, frit_expr_index(most->pool, 0));
}

/* Gives each extent that changes room to do so in every iteration. Returns whether any did. */
static bool make_room(const loop *l, const iteration *trial) {
    bool found = false;
    for (int i = 0; i < l->carried; i++) {
        frit_type before = trial->inputs[i].value->type;
        frit_type after = tensor_of(l->node, trial->outputs[i])->type;
        if (after.rank != before.rank)
            FRIT_ONNX_UNSUPPORTED(l->node, "carried value %d changes its rank", i);
        for (int axis = 0; axis < before.rank; axis++) {
            frit_expr first = before.shape[axis], second = after.shape[axis];
            if (first == second || l->boxes[i].capacity[axis]) continue;
            frit_expr most = most_iterations(l);
            if (!most && frit_expr_is(frit_expr_eq(first, second), false))
                FRIT_ONNX_UNSUPPORTED(l->node,
                                      "carried value %d changes its shape, so the loop "
                                      "needs a trip count below 2^31 - 1",
                                      i);
            if (!most) continue;
            frit_expr growth = frit_expr_sub(frit_extent_ceiling(trial->body.graph, second), first);
            growth = frit_expr_max(growth, frit_expr_index(growth->pool, 0));
            l->boxes[i].capacity[axis] = frit_expr_add(first, frit_expr_mul(most, growth));
            found = true;
        }
    }
    return found;
}

/* An extent with no room to change is required not to. */
static void yield_carried(const loop *l, iteration *made) {
    frit_graph *graph = made->body.graph;
    frit_value_list packed = {0};
    FRIT_PUSH(graph->arena, &packed, made->next_number);
    for (int i = 0; i < l->carried; i++)
        frit_onnx_pack(made->outputs[i].value, &l->boxes[i], &packed);
    for (int i = 0; i < packed.count; i++) {
        frit_value value = packed.items[i], before = graph->inputs.items[i].value;
        for (int axis = 0; axis < value->type.rank; axis++)
            frit_graph_require(graph,
                               frit_expr_eq(value->type.shape[axis], before->type.shape[axis]),
                               "a carried value changes its shape, so the loop needs a trip count");
        frit_body_yield(&made->body, frit_graph_respell(graph, value, frit_shape_of(before)));
    }
}

static frit_value and_below(frit_graph *graph, frit_value condition, frit_value number,
                            frit_value most) {
    if (!most) return condition;
    return frit_op_binary(graph, FRIT_OP_AND, condition,
                          frit_op_binary(graph, FRIT_OP_LESS, number, most));
}

static const frit_node *emit_while(const loop *l, iteration made) {
    frit_graph *graph = l->node->graph;
    frit_value most = l->most ? frit_body_capture(&made.body, l->most) : NULL;
    frit_body_yield(&made.body, and_below(made.body.graph, made.goes_on, made.next_number, most));
    yield_carried(l, &made);
    frit_value starts = l->starts ? l->starts : truth(graph);
    return frit_emit_while(and_below(graph, starts, integer(graph, 0), l->most), &made.body);
}

static frit_value give_results(const loop *l, const frit_node *built,
                               const frit_onnx_box *stacked) {
    const frit_value *results = frit_onnx_results(built, 1);
    frit_value *outputs = l->node->outputs;
    for (int i = 0; i < l->carried; i++) outputs[i] = frit_onnx_unpack(&l->boxes[i], &results);
    for (int i = 0; i < l->stacked; i++)
        outputs[l->carried + i] = take_stacked(l->node, &stacked[i], &results);
    return outputs[0];
}

static frit_value give_counted(const loop *l, iteration made, frit_expr length) {
    yield_carried(l, &made);
    const frit_onnx_box *boxes =
        yield_stacked(l->node, &made.body, l->stacked, made.outputs + l->carried);
    length = frit_expr_max(length, frit_expr_index(length->pool, 0));
    return give_results(l, frit_emit_loop(&made.body, length, false), boxes);
}

static bool is_known_as(const loop *l, frit_value condition, bool truth) {
    frit_expr known = frit_onnx_known_scalar(l->node->importer, condition);
    return known && frit_expr_is(known, truth);
}

/* Stacked outputs need their length beforehand, so a loop that stops by itself runs twice. */
static frit_value compile_loop(const loop *l) {
    frit_onnx_node *node = l->node;
    frit_graph *graph = node->graph;
    iteration made = import_iteration(l);
    while (make_room(l, &made)) made = import_iteration(l);
    if (l->most && is_known_as(l, made.goes_on, true)) {
        frit_value count =
            l->starts ? frit_op_where(graph, l->starts, l->most, integer(graph, 0)) : l->most;
        if (l->stacked || frit_onnx_known_scalar(node->importer, count))
            return give_counted(l, made, frit_onnx_read(node, count, NULL));
    }
    const frit_node *until_done = emit_while(l, made);
    if (!l->stacked) return give_results(l, until_done, NULL);
    frit_expr most =
        l->most && frit_onnx_known_scalar(node->importer, l->most) ? most_iterations(l) : NULL;
    frit_expr length = frit_graph_read_extent(graph, until_done->results, most, "size");
    return give_counted(l, import_iteration(l), length);
}

/* Sequences and optionals exist only while importing, so a loop that carries one is written out. */
static frit_value unroll(const loop *l) {
    frit_onnx_node *node = l->node;
    frit_graph *graph = node->graph;
    frit_arena *arena = node->importer->scratch;
    frit_expr most = l->most ? frit_onnx_known_scalar(node->importer, l->most) : NULL;
    frit_onnx_binding *state = FRIT_NEW(arena, frit_onnx_binding, l->carried + 2);
    frit_value_list *slices = FRIT_NEW(arena, frit_value_list, l->stacked);
    for (int i = 0; i < l->carried; i++) state[2 + i] = l->initial[i];
    frit_value goes_on = l->starts ? l->starts : truth(graph);
    for (int64_t number = 0; !is_known_as(l, goes_on, false); number++) {
        if (!most || !frit_expr_is_constant(most) || !is_known_as(l, goes_on, true))
            FRIT_ONNX_UNSUPPORTED(node, "a loop that carries a sequence must have a constant trip "
                                        "count and condition");
        if (number >= most->number.integer) break;
        state[0].value = integer(graph, number);
        state[1].value = goes_on;
        const frit_onnx_binding *outputs =
            frit_onnx_import_subgraph(node->importer, l->source, l->carried + 2, state);
        goes_on = next_condition(l, graph, *outputs++);
        for (int i = 0; i < l->carried; i++) state[2 + i] = *outputs++;
        for (int i = 0; i < l->stacked; i++)
            FRIT_PUSH(arena, &slices[i],
                      frit_op_unsqueeze(graph, tensor_of(node, *outputs++),
                                        frit_axes_range(graph, 0, 1)));
    }
    for (int i = 0; i < l->carried; i++) frit_onnx_give_any(node, i, state[2 + i]);
    for (int i = 0; i < l->stacked; i++) {
        if (!slices[i].count)
            FRIT_ONNX_UNSUPPORTED(node, "no iteration gives its scan outputs a shape");
        node->outputs[l->carried + i] = frit_op_concat(graph, slices[i].count, slices[i].items, 0);
    }
    return node->outputs[0];
}

static const Frit__Onnx__Graph *body_of(frit_onnx_node *node, int carried, int conditions) {
    const Frit__Onnx__Graph *source = frit_onnx_subgraph(node, "body");
    if (carried < 0 || carried > node->output_count ||
        source->n_outputs != (size_t)conditions + (size_t)node->output_count)
        FRIT_ONNX_INVALID(node,
                          "its %d inputs and %d outputs do not suit the %zu outputs of its body",
                          node->input_count, node->output_count, source->n_outputs);
    return source;
}

static frit_value import_loop(frit_onnx_node *node) {
    frit_arena *arena = node->importer->scratch;
    int carried = node->input_count > 2 ? node->input_count - 2 : 0;
    loop l = {.node = node,
              .source = body_of(node, carried, 1),
              .carried = carried,
              .stacked = node->output_count - carried,
              .initial = FRIT_NEW(arena, frit_onnx_binding, carried),
              .boxes = FRIT_NEW(arena, frit_onnx_box, carried)};
    if (frit_onnx_has_input(node, 0)) l.most = frit_onnx_scalar_input(node, 0, FRIT_I64);
    if (frit_onnx_has_input(node, 1)) l.starts = frit_onnx_scalar_input(node, 1, FRIT_BOOL);
    bool has_only_tensors = true;
    for (int i = 0; i < carried; i++) {
        l.initial[i] = frit_onnx_any_input(node, 2 + i);
        has_only_tensors &= l.initial[i].value != NULL;
    }
    return has_only_tensors ? compile_loop(&l) : unroll(&l);
}

/* ---- Scan ---- */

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
        frit_body_yield(&body,
                        frit_op_conform(body.graph, "Scan", "a state", tensor_of(&node, outputs[i]),
                                        inputs[i].value->type));
    const frit_onnx_box *boxes = yield_stacked(&node, &body, stacked, outputs + s->carried);
    const frit_value *results = frit_onnx_results(frit_emit_loop(&body, length, false), 0);
    for (int i = 0; i < s->carried; i++) node.outputs[i] = *results++;
    for (int i = 0; i < stacked; i++) {
        frit_value y =
            turned(take_stacked(&node, &boxes[i], &results), s->output_directions.items[i]);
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
    s.source = body_of(node, s.carried, 0);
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
const frit_onnx_operator frit_onnx_loops[] = {
    {"Loop", import_loop, 0, 0},
    {"Scan", import_scan, 0, 0},
    {0},
};
/* clang-format on */
