/* Loop. Sequences and optionals exist only while importing, so a compiled loop carries neither.
 * What its body appends to a sequence is stacked, as scan outputs are. */
#include "formats/onnx/extents.h"
#include "formats/onnx/sequence.h"
#include "formats/onnx/stacks.h"
#include "graph/readings.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

static frit_value integer(frit_graph *graph, int64_t value) {
    return frit_op_scalar(graph, FRIT_I64, (frit_number){.integer = value});
}

static frit_value truth(frit_graph *graph) {
    return frit_op_scalar(graph, FRIT_BOOL, (frit_number){.integer = true});
}

typedef struct loop {
    frit_onnx_node *node;
    const Frit__Onnx__Graph *source;
    frit_value most, starts; /* the trip count and the first condition; either may be NULL */
    int carried, stacked;
    bool appends; /* to some carried sequence */
    bool can_compile;
    frit_onnx_binding *initial;
    frit_onnx_box *boxes; /* of the carried values */
} loop;

/* One import of the body, which carries the number of the iteration before the rest. */
typedef struct iteration {
    frit_body body;
    frit_value next_number, goes_on;
    const frit_onnx_binding *inputs, *outputs; /* from the carried values on */
} iteration;

/* The specification ignores this where the node has no first condition. But that is how onnxscript
 * writes a `break`, which ONNX Runtime heeds. */
static frit_value next_condition(const loop *l, frit_graph *graph, frit_onnx_binding given) {
    frit_value condition = frit_onnx_body_tensor(l->node, given);
    if (condition->type.dtype != FRIT_BOOL)
        FRIT_ONNX_INVALID(l->node, "the first output of its body must be a bool");
    return frit_op_reshape(graph, condition, (frit_extents){0});
}

/* The iteration's number or its condition, as input `index` of the body. Some exporters declare
 * these with an axis, and ONNX Runtime then gives them one. */
static frit_value as_declared(const loop *l, size_t index, frit_value scalar) {
    const Frit__Onnx__Type *type =
        index < l->source->n_inputs ? l->source->inputs[index]->type : NULL;
    const Frit__Onnx__Shape *shape = type && type->tensor ? type->tensor->shape : NULL;
    if (!shape || shape->n_extents != 1) return scalar;
    frit_graph *graph = scalar->node->graph;
    return frit_op_reshape(graph, scalar, frit_extents_filled(graph, 1, 1));
}

static iteration import_iteration(const loop *l) {
    frit_importer *importer = l->node->importer;
    iteration made = {.body = frit_body_new(l->node->graph)};
    frit_graph *graph = made.body.graph;
    frit_onnx_binding *inputs = FRIT_NEW(importer->scratch, frit_onnx_binding, l->carried + 2);
    frit_value number = frit_body_carry(&made.body, integer(l->node->graph, 0));
    inputs[0].value = as_declared(l, 0, number);
    inputs[1].value = as_declared(l, 1, truth(graph));
    frit_value_list packed = {0};
    for (int i = 0; i < l->carried; i++)
        if (l->initial[i].value) frit_onnx_pack(l->initial[i].value, &l->boxes[i], &packed);
    for (int i = 0; i < packed.count; i++)
        packed.items[i] = frit_body_carry(&made.body, packed.items[i]);
    const frit_value *next = packed.items;
    for (int i = 0; i < l->carried; i++) {
        const frit_onnx_sequence *list = l->initial[i].sequence;
        if (list) inputs[2 + i] = frit_onnx_list_of(importer, list->dtype, (frit_value_list){0});
        if (!list) inputs[2 + i].value = frit_onnx_unpack(&l->boxes[i], &next);
    }
    made.outputs =
        frit_onnx_import_body(importer, &made.body, l->source, l->carried + 2, inputs) + 1;
    made.inputs = inputs + 2;
    made.goes_on = next_condition(l, graph, made.outputs[-1]);
    made.next_number = frit_op_with_scalar(graph, FRIT_OP_ADD, number, 1);
    return made;
}

/* The trip count, if it follows from shapes and does not merely stand for no limit; or NULL. */
static frit_expr most_iterations(const loop *l) {
    enum { NO_REAL_LIMIT = 1 << 16 };
    frit_expr most = l->most ? frit_onnx_known_scalar(l->node->importer, l->most) : NULL;
    if (!most || most->range.min >= NO_REAL_LIMIT) return NULL;
    return frit_expr_max(most, frit_expr_index(most->pool, 0));
}

/* Whether two extents are equal where all symbols are, as those that meet in a broadcast are. */
static bool are_likely_equal(const loop *l, frit_expr a, frit_expr b) {
    enum { SOME_SIZE = 60 };
    int count = a->pool->symbols.count;
    int64_t truth, *sizes = FRIT_NEW(l->node->importer->scratch, int64_t, count);
    for (int tag = 0; tag < count; tag++) sizes[tag] = SOME_SIZE;
    return frit_expr_evaluate(frit_expr_eq(a, b), sizes, &truth) && truth;
}

/* The most that an extent can become, given what an iteration makes of it; NULL if it has to stay.
 */
static frit_expr capacity_for(const loop *l, frit_graph *body, frit_expr first, frit_expr second) {
    frit_expr most = most_iterations(l);
    if (most) {
        frit_expr growth = frit_expr_sub(frit_extent_ceiling(body, second), first);
        growth = frit_expr_max(growth, frit_expr_index(growth->pool, 0));
        return frit_expr_add(first, frit_expr_mul(most, growth));
    }
    if (frit_extent_awaits(body, second) < 0 && are_likely_equal(l, first, second)) return NULL;
    return frit_expr_add(first, frit_graph_new_allowance(body));
}

/* Gives each extent that changes room to do so in every iteration. Returns whether any did. */
static bool make_room(const loop *l, const iteration *trial) {
    bool found = false;
    for (int i = 0; i < l->carried; i++) {
        if (!l->initial[i].value) continue;
        frit_type before = trial->inputs[i].value->type;
        frit_type after = frit_onnx_body_tensor(l->node, trial->outputs[i])->type;
        if (after.rank != before.rank)
            FRIT_ONNX_UNSUPPORTED(l->node, "carried value %d changes its rank", i);
        for (int axis = 0; axis < before.rank; axis++) {
            frit_expr *capacity = &l->boxes[i].capacity[axis];
            if (before.shape[axis] == after.shape[axis] || *capacity) continue;
            *capacity = capacity_for(l, trial->body.graph, before.shape[axis], after.shape[axis]);
            found |= *capacity != NULL;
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
        if (l->initial[i].value) frit_onnx_pack(made->outputs[i].value, &l->boxes[i], &packed);
    for (int i = 0; i < packed.count; i++) {
        frit_value value = packed.items[i], before = graph->inputs.items[i].value;
        for (int axis = 0; axis < value->type.rank; axis++)
            frit_graph_require(
                graph, frit_expr_eq(value->type.shape[axis], before->type.shape[axis]),
                "a carried value changes its shape, so the loop needs a trip count that "
                "follows from shapes");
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

/* Gives the carried tensors, and returns the results that follow them. */
static const frit_value *give_carried(const loop *l, const frit_node *built) {
    const frit_value *results = frit_onnx_results(built, 1);
    for (int i = 0; i < l->carried; i++)
        if (l->initial[i].value) l->node->outputs[i] = frit_onnx_unpack(&l->boxes[i], &results);
    return results;
}

/* What an iteration appends to a sequence is one slice, whose first axis counts the items. Returns
 * its box, or NULL if there are none. */
static const frit_onnx_box *yield_appended(const loop *l, frit_body *body,
                                           const frit_onnx_sequence *appended) {
    if (!appended || !appended->items.count) return NULL;
    frit_importer *importer = l->node->importer;
    frit_onnx_enter_body(importer, body);
    frit_onnx_binding slice = {.value = frit_onnx_sequence_stack(importer, appended)};
    frit_onnx_leave_body(importer);
    return frit_onnx_yield_stacked(l->node, body, 1, &slice);
}

/* The items of those slices, in order. */
static frit_onnx_sequence items_of(frit_graph *graph, frit_onnx_sequence slices) {
    frit_extents counts = {2, slices.whole->type.shape};
    frit_onnx_sequence items = {.dtype = slices.dtype,
                                .whole = frit_op_merge_axes(graph, slices.whole, 0, 2)};
    for (int axis = 1; axis < FRIT_MAX_RANK; axis++) {
        if (!slices.sizes[axis]) continue;
        frit_value each =
            frit_op_broadcast(graph, slices.sizes[axis], counts, frit_axes_range(graph, 0, 1));
        items.sizes[axis - 1] = frit_op_merge_axes(graph, each, 0, 2);
    }
    return items;
}

static void give_counted(const loop *l, iteration made, frit_expr length) {
    frit_onnx_node *node = l->node;
    yield_carried(l, &made);
    const frit_onnx_box *stacked =
        frit_onnx_yield_stacked(node, &made.body, l->stacked, made.outputs + l->carried);
    const frit_onnx_box **appended =
        FRIT_NEW(node->importer->scratch, const frit_onnx_box *, l->carried);
    for (int i = 0; i < l->carried; i++)
        appended[i] = yield_appended(l, &made.body, made.outputs[i].sequence);
    length = frit_expr_max(length, frit_expr_index(length->pool, 0));
    const frit_value *results = give_carried(l, frit_emit_loop(&made.body, length, false));
    for (int i = 0; i < l->stacked; i++)
        node->outputs[l->carried + i] = frit_onnx_scan_output(node, &stacked[i], &results);
    for (int i = 0; i < l->carried; i++) {
        frit_onnx_binding list = l->initial[i];
        if (appended[i])
            list = frit_onnx_sequence_extend(
                node->importer, list.sequence,
                items_of(node->graph, frit_onnx_take_stacked(appended[i], &results)));
        if (list.sequence) frit_onnx_give_any(node, i, list);
    }
}

static bool is_known_as(const loop *l, frit_value condition, bool truth) {
    frit_expr known = frit_onnx_known_scalar(l->node->importer, condition);
    return known && frit_expr_is(known, truth);
}

/* Stacked outputs need their length beforehand, so a loop that stops by itself runs twice. */
static void compile_loop(const loop *l) {
    frit_onnx_node *node = l->node;
    frit_graph *graph = node->graph;
    bool stacks = l->stacked || l->appends;
    iteration made = import_iteration(l);
    while (make_room(l, &made)) made = import_iteration(l);
    if (l->most && frit_onnx_is_always_true(node->importer, made.goes_on)) {
        frit_value count =
            l->starts ? frit_op_where(graph, l->starts, l->most, integer(graph, 0)) : l->most;
        if (stacks || frit_onnx_known_scalar(node->importer, count)) {
            give_counted(l, made, frit_onnx_read(node, count, NULL));
            return;
        }
    }
    const frit_node *until_done = emit_while(l, made);
    if (stacks) {
        frit_expr length =
            frit_graph_read_extent(graph, until_done->results, most_iterations(l), "size");
        give_counted(l, import_iteration(l), length);
    } else {
        give_carried(l, until_done);
    }
}

/* Writes out each iteration. Returns false if that needs more than constants. */
static bool unroll(const loop *l) {
    frit_onnx_node *node = l->node;
    frit_graph *graph = node->graph;
    frit_arena *arena = node->importer->scratch;
    frit_expr most = l->most ? frit_onnx_known_scalar(node->importer, l->most) : NULL;
    frit_onnx_binding *state = FRIT_NEW(arena, frit_onnx_binding, l->carried + 2);
    frit_value_list *slices = FRIT_NEW(arena, frit_value_list, l->stacked);
    for (int i = 0; i < l->carried; i++) state[2 + i] = l->initial[i];
    frit_value goes_on = l->starts ? l->starts : truth(graph);
    for (int64_t number = 0; !is_known_as(l, goes_on, false); number++) {
        if (!most || !frit_expr_is_constant(most) || !is_known_as(l, goes_on, true)) return false;
        if (number >= most->number.integer) break;
        state[0].value = as_declared(l, 0, integer(graph, number));
        state[1].value = as_declared(l, 1, goes_on);
        const frit_onnx_binding *outputs =
            frit_onnx_import_repetition(node->importer, l->source, l->carried + 2, state, number);
        goes_on = next_condition(l, graph, *outputs++);
        for (int i = 0; i < l->carried; i++) state[2 + i] = *outputs++;
        for (int i = 0; i < l->stacked; i++)
            FRIT_PUSH(arena, &slices[i],
                      frit_op_unsqueeze(graph, frit_onnx_body_tensor(node, *outputs++),
                                        frit_axes_range(graph, 0, 1)));
    }
    if (l->stacked && !slices[0].count && l->can_compile) return false; /* which finds a shape */
    for (int i = 0; i < l->carried; i++) frit_onnx_give_any(node, i, state[2 + i]);
    for (int i = 0; i < l->stacked; i++) {
        if (!slices[i].count)
            FRIT_ONNX_UNSUPPORTED(node, "no iteration gives its scan outputs a shape");
        node->outputs[l->carried + i] = frit_op_concat(graph, slices[i].count, slices[i].items, 0);
    }
    return true;
}

/* Written out, a short loop keeps the shape of each item that it appends. */
static bool is_short(const loop *l) {
    frit_expr most = most_iterations(l);
    return most && most->range.max <= 64;
}

static frit_value import_loop(frit_onnx_node *node) {
    frit_arena *arena = node->importer->scratch;
    int carried = node->input_count > 2 ? node->input_count - 2 : 0;
    loop l = {.node = node,
              .source = frit_onnx_loop_body(node, carried, 1),
              .carried = carried,
              .stacked = node->output_count - carried,
              .initial = FRIT_NEW(arena, frit_onnx_binding, carried),
              .boxes = FRIT_NEW(arena, frit_onnx_box, carried)};
    if (frit_onnx_has_input(node, 0)) l.most = frit_onnx_scalar_input(node, 0, FRIT_I64);
    if (frit_onnx_has_input(node, 1)) l.starts = frit_onnx_scalar_input(node, 1, FRIT_BOOL);
    l.can_compile = true;
    for (int i = 0; i < carried; i++) {
        l.initial[i] = frit_onnx_any_input(node, 2 + i);
        if (l.initial[i].value) continue;
        l.appends = true;
        l.can_compile &=
            l.initial[i].sequence && frit_onnx_only_appends(node->importer, l.source, i);
    }
    if (l.appends && (!l.can_compile || is_short(&l)) && unroll(&l)) return node->outputs[0];
    if (!l.can_compile)
        FRIT_ONNX_UNSUPPORTED(node,
                              "a loop that carries a sequence must only append to it, or have "
                              "a constant trip count and condition");
    compile_loop(&l);
    return node->outputs[0];
}

/* clang-format off */
const frit_onnx_operator frit_onnx_loops[] = {
    {"Loop", import_loop, 0, 0},
    {0},
};
/* clang-format on */
