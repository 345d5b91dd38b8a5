/* The operators of sequences and optionals. */
#include "formats/onnx/bodies.h"
#include "formats/onnx/extents.h"
#include "formats/onnx/sequence.h"
#include "graph/bounds.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Optionals ---- */

static frit_value identity(frit_onnx_node *node) {
    return frit_onnx_give_any(node, 0, frit_onnx_any_input(node, 0));
}

static frit_value optional(frit_onnx_node *node) {
    frit_onnx_attribute(node, "type", FRIT_ONNX_TYPE);
    if (frit_onnx_has_input(node, 0)) return identity(node);
    return frit_onnx_give_any(node, 0, (frit_onnx_binding){.is_none = true});
}

static frit_value has_element(frit_onnx_node *node) {
    bool has = frit_onnx_has_input(node, 0) && !frit_onnx_any_input(node, 0).is_none;
    return frit_op_scalar(node->graph, FRIT_BOOL, (frit_number){.integer = has});
}

static frit_value get_element(frit_onnx_node *node) {
    if (frit_onnx_any_input(node, 0).is_none) FRIT_ONNX_INVALID(node, "the optional is empty");
    return identity(node);
}

/* ---- Making sequences ---- */

static frit_value give_list(frit_onnx_node *node, frit_dtype dtype, frit_value_list items) {
    return frit_onnx_give_any(node, 0, frit_onnx_list_of(node->importer, dtype, items));
}

static frit_value empty(frit_onnx_node *node) {
    return give_list(node, frit_onnx_dtype_attribute(node, "dtype", FRIT_F32),
                     (frit_value_list){0});
}

static frit_value construct(frit_onnx_node *node) {
    frit_value_list items = {0};
    for (int i = 0; i < node->input_count; i++)
        FRIT_PUSH(node->importer->scratch, &items, frit_onnx_input(node, i));
    return give_list(node, frit_onnx_input(node, 0)->type.dtype, items);
}

/* The one size that a list of any length repeats, as PyTorch's `repeat_interleave` has it; or NULL.
 */
static frit_expr repeated_size(frit_onnx_node *node, frit_value sizes) {
    if (sizes->type.rank != 1 || frit_type_is_static(sizes->type) || sizes->type.dtype != FRIT_I64)
        return NULL;
    frit_interval all = frit_value_interval(&(frit_table){.arena = node->importer->scratch}, sizes);
    return all.low == all.high && all.low->range.min > 0 ? all.low : NULL;
}

static frit_value split(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    int axis =
        frit_axis_resolve(graph, node->op->name, frit_onnx_integer(node, "axis", 0), x->type.rank);
    frit_expr one = frit_expr_index(graph->pool, 1);
    frit_expr part = frit_onnx_flag(node, "keepdims", true) ? one : NULL;
    frit_value given = frit_onnx_optional_input(node, 1);
    frit_expr repeated = given ? repeated_size(node, given) : NULL;
    if (repeated) {
        part = repeated;
        frit_graph_require(
            graph, frit_expr_eq(frit_expr_mul(part, given->type.shape[0]), x->type.shape[axis]),
            "the sizes must add up to the extent");
    } else if (given && given->type.rank) {
        frit_extents sizes = frit_onnx_extents_input(node, 1);
        frit_value parts = frit_op_split(graph, x, axis, sizes);
        frit_value_list items = {0};
        for (int i = 0; i < sizes.count; i++) FRIT_PUSH(node->importer->scratch, &items, parts + i);
        return give_list(node, x->type.dtype, items);
    } else if (given) {
        part = frit_onnx_size_input(node, 1);
        frit_graph_require(graph, frit_expr_le(one, part), "split must be positive");
        part = frit_expr_max(part, one);
    }
    return frit_onnx_give_any(node, 0, frit_onnx_parts_of(node->importer, x, axis, part));
}

/* ---- Reading them ---- */

static const frit_onnx_sequence *sequence_input(frit_onnx_node *node) {
    const frit_onnx_sequence *sequence = frit_onnx_any_input(node, 0).sequence;
    if (!sequence) FRIT_ONNX_INVALID(node, "input 0 must be a sequence");
    return sequence;
}

static frit_expr length_of_input(frit_onnx_node *node) {
    return frit_onnx_sequence_length(node->importer, sequence_input(node));
}

static frit_value length(frit_onnx_node *node) {
    return frit_op_extent(node->graph, length_of_input(node));
}

/* From 0 to `last`, which is also the default. A negative one counts from the sequence's end. */
static frit_expr position_input(frit_onnx_node *node, int index, frit_expr last) {
    static const char fault[] = "the position is outside the sequence";
    frit_graph *graph = node->graph;
    frit_graph_require(graph, frit_expr_le(frit_expr_index(graph->pool, 0), last), fault);
    if (!frit_onnx_has_input(node, index)) return last;
    frit_value_list given = frit_onnx_integer_items_input(node, index);
    frit_onnx_check_length(node, "the position", given.count, 1);
    frit_value p = given.items[0];
    p = choose(WITH(LESS, p, 0), BOTH(ADD, p, length(node)), p);
    frit_onnx_check(node,
                    BOTH(AND, BOTH(LESS_EQUAL, like(p, 0), p),
                         BOTH(LESS_EQUAL, p, frit_op_extent(graph, last))),
                    fault);
    return frit_onnx_read(node, p, last);
}

static frit_value at(frit_onnx_node *node) {
    frit_onnx_input(node, 1); /* it has no default here */
    frit_expr position = position_input(node, 1, frit_expr_plus(length_of_input(node), -1));
    return frit_onnx_sequence_item(node->importer, sequence_input(node), position);
}

static frit_value concat(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    const frit_onnx_sequence *sequence = sequence_input(node);
    int64_t given = frit_onnx_required_integer(node, "axis");
    bool is_new = frit_onnx_flag(node, "new_axis", false);
    if (!sequence->whole && !sequence->items.count)
        FRIT_ONNX_INVALID(node, "the sequence is empty");
    if (!is_new) return frit_onnx_sequence_join(node->importer, sequence, given);
    frit_value stack = frit_onnx_sequence_stack(node->importer, sequence);
    return frit_op_move_axis(graph, stack, 0,
                             frit_axis_resolve(graph, node->op->name, given, stack->type.rank));
}

/* ---- Changing them ---- */

/* Where item i of a result comes from, if `growth` items, 1 or -1, are added at the position. One
 * that is added follows the `count` that there were. */
static frit_expr source_of(frit_expr i, frit_expr position, frit_expr count, int growth) {
    frit_expr source = frit_expr_select(frit_expr_lt(i, position), i, frit_expr_plus(i, -growth));
    return growth > 0 ? frit_expr_select(frit_expr_eq(i, position), count, source) : source;
}

static frit_value edit_list(frit_onnx_node *node, frit_expr position, frit_value added) {
    frit_importer *importer = node->importer;
    const frit_onnx_sequence *old = sequence_input(node);
    frit_onnx_sequence all = {.dtype = old->dtype};
    for (int i = 0; i < old->items.count + (added != NULL); i++)
        FRIT_PUSH(importer->scratch, &all.items,
                  i < old->items.count ? old->items.items[i] : added);
    int growth = added ? 1 : -1;
    frit_value_list items = {0};
    for (int i = 0; i < old->items.count + growth; i++) {
        frit_expr source =
            source_of(frit_expr_index(position->pool, i), position, length_of_input(node), growth);
        FRIT_PUSH(importer->scratch, &items, frit_onnx_sequence_item(importer, &all, source));
    }
    return give_list(node, old->dtype, items);
}

static frit_value edit_stack(frit_onnx_node *node, frit_expr position, frit_value added) {
    frit_graph *graph = node->graph;
    frit_value stack = frit_onnx_sequence_stack(node->importer, sequence_input(node));
    frit_expr rest = frit_expr_plus(position, !added);
    frit_value parts[] = {
        frit_op_slice_axis(graph, stack, 0, frit_expr_index(graph->pool, 0), position, 1), NULL,
        NULL};
    int count = 1;
    if (added) {
        frit_type item = {stack->type.dtype, stack->type.rank - 1, stack->type.shape + 1};
        added = frit_op_conform(graph, node->op->name,
                                "an item for a sequence whose length is not fixed", added, item);
        parts[count++] = frit_op_unsqueeze(graph, added, frit_axes_range(graph, 0, 1));
    }
    parts[count++] =
        frit_op_slice_axis(graph, stack, 0, rest, frit_expr_sub(stack->type.shape[0], rest), 1);
    stack = frit_op_concat(graph, count, parts, 0);
    return frit_onnx_give_any(node, 0, frit_onnx_parts_of(node->importer, stack, 0, NULL));
}

static frit_value insert(frit_onnx_node *node) {
    if (frit_onnx_sequence_is_ragged(sequence_input(node)) && !frit_onnx_has_input(node, 2))
        return frit_onnx_give_any(
            node, 0,
            frit_onnx_sequence_extend(node->importer, sequence_input(node),
                                      frit_onnx_stack_of_one(frit_onnx_input(node, 1))));
    frit_expr position = position_input(node, 2, length_of_input(node));
    return (sequence_input(node)->whole ? edit_stack : edit_list)(node, position,
                                                                  frit_onnx_input(node, 1));
}

static frit_value erase(frit_onnx_node *node) {
    frit_expr position = position_input(node, 1, frit_expr_plus(length_of_input(node), -1));
    return (sequence_input(node)->whole ? edit_stack : edit_list)(node, position, NULL);
}

/* ---- SequenceMap ---- */

/* The body's outputs for one position. */
static const frit_onnx_binding *map_item(frit_onnx_node *node, const Frit__Onnx__Graph *body,
                                         int position) {
    frit_importer *importer = node->importer;
    frit_onnx_binding *inputs = FRIT_NEW(importer->scratch, frit_onnx_binding, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = frit_onnx_any_input(node, i);
        const frit_onnx_sequence *each = inputs[i].sequence;
        if (each)
            inputs[i] = (frit_onnx_binding){
                .value = frit_onnx_sequence_item(importer, each,
                                                 frit_expr_index(node->graph->pool, position))};
    }
    return frit_onnx_import_repetition(importer, body, node->input_count, inputs, position);
}

static frit_dtype declared_dtype(frit_onnx_node *node, const Frit__Onnx__Port *port) {
    if (!port->type || !port->type->tensor) FRIT_ONNX_INVALID(node, "its body must give tensors");
    return frit_onnx_dtype(node->importer, port->type->tensor->element_type);
}

static frit_value mapped_tensor(frit_onnx_node *node, frit_onnx_binding output) {
    if (!output.value) FRIT_ONNX_INVALID(node, "its body must give tensors");
    return output.value;
}

static void map_list(frit_onnx_node *node, const Frit__Onnx__Graph *body) {
    frit_importer *importer = node->importer;
    frit_value_list *results = FRIT_NEW(importer->scratch, frit_value_list, node->output_count);
    for (int position = 0; position < sequence_input(node)->items.count; position++) {
        const frit_onnx_binding *outputs = map_item(node, body, position);
        for (int i = 0; i < node->output_count; i++)
            FRIT_PUSH(importer->scratch, &results[i], mapped_tensor(node, outputs[i]));
    }
    for (int i = 0; i < node->output_count; i++) {
        frit_dtype dtype = results[i].count ? results[i].items[0]->type.dtype
                                            : declared_dtype(node, body->outputs[i]);
        frit_onnx_give_any(node, i, frit_onnx_list_of(importer, dtype, results[i]));
    }
}

static void map_stack(frit_onnx_node *node, const Frit__Onnx__Graph *source) {
    frit_importer *importer = node->importer;
    frit_body body = frit_body_new(node->graph);
    frit_onnx_binding *inputs = FRIT_NEW(importer->scratch, frit_onnx_binding, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        const frit_onnx_sequence *each = frit_onnx_any_input(node, i).sequence;
        inputs[i].value = each ? frit_body_slice(&body, frit_onnx_sequence_stack(importer, each))
                               : frit_body_capture(&body, frit_onnx_input(node, i));
    }
    const frit_onnx_binding *outputs =
        frit_onnx_import_body(importer, &body, source, node->input_count, inputs);
    for (int i = 0; i < node->output_count; i++)
        frit_body_yield(&body, mapped_tensor(node, outputs[i]));
    const frit_node *loop = frit_emit_loop(&body, length_of_input(node), false);
    for (int i = 0; i < node->output_count; i++)
        frit_onnx_give_any(node, i, frit_onnx_parts_of(importer, &loop->results[i], 0, NULL));
}

static frit_value map(frit_onnx_node *node) {
    const Frit__Onnx__Graph *body = frit_onnx_subgraph(node, "body");
    frit_onnx_check_length(node, "the list of the body's outputs", (int)body->n_outputs,
                           node->output_count);
    for (int i = 0; i < node->input_count; i++) {
        const frit_onnx_sequence *each = frit_onnx_any_input(node, i).sequence;
        if (each)
            frit_graph_require(node->graph,
                               frit_expr_eq(frit_onnx_sequence_length(node->importer, each),
                                            length_of_input(node)),
                               "the sequences must be equally long");
    }
    (sequence_input(node)->whole ? map_stack : map_list)(node, body);
    return NULL;
}

/* clang-format off */
const frit_onnx_operator frit_onnx_containers[] = {
    {"Identity",           identity,    0,          0},
    {"Optional",           optional,    0,          0},
    {"OptionalHasElement", has_element, 0,          0},
    {"OptionalGetElement", get_element, 0,          0},
    {"SequenceEmpty",      empty,       0,          0},
    {"SequenceConstruct",  construct,   FRIT_EVERY, 0},
    {"SplitToSequence",    split,       FRIT_EVERY, 0},
    {"SequenceLength",     length,      0,          0},
    {"SequenceAt",         at,          0,          0},
    {"ConcatFromSequence", concat,      0,          0},
    {"SequenceInsert",     insert,      0,          0},
    {"SequenceErase",      erase,       0,          0},
    {"SequenceMap",        map,         0,          0},
    {0},
};
/* clang-format on */
