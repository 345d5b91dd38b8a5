#include "runtime/sizes.h"

#include <inttypes.h>
#include <string.h>

#include "graph/control.h"
#include "graph/readings.h"
#include "runtime/message.h"

static bool same_shape(const void *stored, const void *value) {
    frit_type a = ((frit_value)stored)->type, b = ((frit_value)value)->type;
    return a.rank == b.rank && memcmp(a.shape, b.shape, a.rank * sizeof *a.shape) == 0;
}

typedef struct census {
    frit_value_list shapes;
    frit_table seen;
} census;

static void count_shape(census *found, frit_value value) {
    frit_type type = value->type;
    if (frit_type_is_static(type)) return;
    uint64_t hash = frit_hash_bytes(0, type.shape, type.rank * sizeof *type.shape);
    if (frit_table_find(&found->seen, hash, same_shape, value)) return;
    frit_table_put(&found->seen, hash, same_shape, value, value);
    FRIT_PUSH(value->node->graph->arena, &found->shapes, value);
}

static frit_value with_type(frit_value value, frit_type type) {
    return FRIT_COPY(value->node->graph->arena, frit_definition,
                     (&(frit_definition){value->node, value->id, type}), 1);
}

/* An extent may be negative where a region does not run. */
static frit_value at_least_empty(frit_value value) {
    frit_graph *graph = value->node->graph;
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, value->type.rank);
    for (int axis = 0; axis < value->type.rank; axis++)
        shape[axis] = frit_expr_max(value->type.shape[axis], frit_expr_index(graph->pool, 0));
    return with_type(value, (frit_type){value->type.dtype, value->type.rank, shape});
}

static void count_shapes(census *found, const frit_graph *graph) {
    frit_node_list nodes = frit_graph_order(graph, found->seen.arena);
    for (int i = 0; i < nodes.count; i++)
        for (int j = 0; j < nodes.items[i]->result_count; j++)
            count_shape(found, &nodes.items[i]->results[j]);
    for (int i = 0; i < nodes.count; i++) {
        FRIT_EACH_REGION(region, nodes.items[i]) {
            if (!frit_node_is_control(nodes.items[i])) {
                count_shapes(found, region);
                continue;
            }
            frit_value_list inner = frit_symbolic_shapes(region);
            for (int j = 0; j < inner.count; j++)
                count_shape(found, at_least_empty(inner.items[j]));
        }
    }
}

static frit_value_list distinct_shapes(const frit_graph *graph) {
    census found = {.seen = {.arena = frit_arena_child(graph->arena)}};
    count_shapes(&found, graph);
    frit_arena_free(found.seen.arena);
    return found.shapes;
}

frit_value_list frit_symbolic_shapes(const frit_graph *graph) {
    frit_value_list shapes = distinct_shapes(graph);
    for (int i = 0; i < shapes.count; i++)
        shapes.items[i] =
            with_type(shapes.items[i], frit_type_ceiling(graph, shapes.items[i]->type));
    return shapes;
}

const frit_value_list *frit_shapes_by_epoch(const frit_graph *graph) {
    frit_value_list shapes = distinct_shapes(graph);
    frit_value_list *lists = FRIT_NEW(graph->arena, frit_value_list, graph->readings.count + 1);
    for (int i = 0; i < shapes.count; i++) {
        frit_value_list *list = &lists[frit_type_epoch(graph, shapes.items[i]->type)];
        FRIT_PUSH(graph->arena, list, shapes.items[i]);
    }
    return lists;
}

frit_tensor frit_type_at_sizes(frit_type type, const int64_t *sizes) {
    frit_tensor tensor = {.dtype = type.dtype, .rank = type.rank};
    for (int axis = 0; axis < type.rank; axis++)
        if (!frit_expr_evaluate(type.shape[axis], sizes, &tensor.shape[axis]))
            tensor.shape[axis] = -1;
    return tensor;
}

/* ---- Inputs ---- */

static frit_text describe_mismatch(frit_arena *arena, const frit_port *input,
                                   const frit_tensor *given) {
    frit_text message = frit_message_begin(arena);
    frit_text_print(&message, "input %s must be %s, not %s",
                    frit_quoted(message.arena, input->name),
                    frit_type_text(message.arena, input->value->type),
                    frit_tensor_type_text(message.arena, given));
    return message;
}

void frit_input_check(frit_arena *arena, const frit_port *input, const frit_tensor *given) {
    frit_type type = input->value->type;
    bool agrees = given->dtype == type.dtype && given->rank == type.rank;
    for (int axis = 0; agrees && axis < type.rank; axis++)
        agrees = !frit_expr_is_constant(type.shape[axis]) ||
                 frit_expr_is(type.shape[axis], given->shape[axis]);
    if (agrees) return;
    frit_text message = describe_mismatch(arena, input, given);
    frit_message_raise(&message, FRIT_ERROR_ARGUMENT);
}

/* The input whose axis gives the symbol its size, or NULL. */
static const frit_port *source_of(const frit_graph *graph, frit_expr symbol, int *axis) {
    for (int i = 0; i < graph->inputs.count; i++) {
        frit_type type = graph->inputs.items[i].value->type;
        for (*axis = 0; *axis < type.rank; ++*axis)
            if (type.shape[*axis] == symbol) return &graph->inputs.items[i];
    }
    return NULL;
}

/* Appends " (batch is 3, from input "x"; ...)" for the symbols that the expressions use. */
static void append_sizes(frit_text *message, const frit_graph *graph, frit_extents expressions,
                         const int64_t *sizes) {
    frit_expr_list symbols = {0};
    for (int i = 0; i < expressions.count; i++)
        frit_expr_collect(message->arena, expressions.items[i], FRIT_SCALAR_SYMBOL, &symbols);
    for (int i = 0, axis; i < symbols.count; i++) {
        frit_expr symbol = symbols.items[i];
        const frit_port *source = source_of(graph, symbol, &axis);
        frit_text_print(message, "%s%s is %" PRId64, i ? "; " : " (",
                        frit_expr_text(message->arena, symbol), sizes[symbol->tag]);
        if (source)
            frit_text_print(message, ", from axis %d of %s", axis,
                            frit_quoted(message->arena, source->name));
    }
    if (symbols.count) frit_text_print(message, ")");
}

void frit_sizes_infer(frit_arena *arena, const frit_graph *graph, const frit_tensor *inputs,
                      int64_t *sizes) {
    /* Backwards, so that a symbol's first appearance has the last word. */
    for (int i = graph->inputs.count - 1; i >= 0; i--) {
        frit_type type = graph->inputs.items[i].value->type;
        for (int axis = type.rank - 1; axis >= 0; axis--)
            if (type.shape[axis]->op == FRIT_SCALAR_SYMBOL)
                sizes[type.shape[axis]->tag] = inputs[i].shape[axis];
    }
    for (int i = 0; i < graph->inputs.count; i++) {
        frit_type type = graph->inputs.items[i].value->type;
        frit_tensor wanted = frit_type_at_sizes(type, sizes);
        for (int axis = 0; axis < type.rank; axis++) {
            if (wanted.shape[axis] == inputs[i].shape[axis]) continue;
            frit_text message = describe_mismatch(arena, &graph->inputs.items[i], &inputs[i]);
            append_sizes(&message, graph, (frit_extents){1, &type.shape[axis]}, sizes);
            frit_message_raise(&message, FRIT_ERROR_ARGUMENT);
        }
    }
}

/* ---- Requirements and limits ---- */

static void check_requirement(frit_arena *arena, const frit_graph *graph,
                              const frit_requirement *requirement, const int64_t *sizes,
                              frit_status status) {
    int64_t holds;
    bool known = frit_expr_evaluate(requirement->condition, sizes, &holds);
    if (known && holds) return;
    frit_text message = frit_message_begin(arena);
    frit_text_print(&message, "%s", known ? requirement->message : "an extent overflows");
    append_sizes(&message, graph, (frit_extents){1, &requirement->condition}, sizes);
    frit_message_raise(&message, known ? status : FRIT_ERROR_UNSUPPORTED);
}

static bool fits(frit_value value, const int64_t *sizes) {
    frit_tensor tensor = frit_type_at_sizes(value->type, sizes);
    return frit_element_count(tensor.rank, tensor.shape) >= 0;
}

bool frit_shapes_fit(frit_value_list shapes, const int64_t *sizes) {
    for (int i = 0; i < shapes.count; i++)
        if (!fits(shapes.items[i], sizes)) return false;
    return true;
}

static void check_limit(frit_arena *arena, const frit_graph *graph, frit_value value,
                        const int64_t *sizes) {
    if (fits(value, sizes)) return;
    const char *origin = value->node->origin;
    frit_text message = frit_message_begin(arena);
    frit_text_print(&message, "%s%s%s would have more than 2^48 elements, or a negative extent",
                    FRIT_ORIGIN(origin), frit_type_text(message.arena, value->type));
    append_sizes(&message, graph, frit_shape_of(value), sizes);
    frit_message_raise(&message, FRIT_ERROR_UNSUPPORTED);
}

void frit_sizes_check_limits(frit_arena *arena, const frit_graph *graph, frit_value_list shapes,
                             const int64_t *sizes) {
    for (int i = 0; i < shapes.count; i++) check_limit(arena, graph, shapes.items[i], sizes);
}

void frit_sizes_check_epoch(frit_arena *arena, const frit_graph *graph, int epoch,
                            const int64_t *sizes) {
    for (int i = 0; i < graph->requirements.count; i++)
        if (frit_extent_epoch(graph, graph->requirements.items[i].condition) == epoch)
            check_requirement(arena, graph, &graph->requirements.items[i], sizes,
                              epoch ? FRIT_ERROR_FAULT : FRIT_ERROR_ARGUMENT);
}

void frit_sizes_check(frit_arena *arena, const frit_graph *graph, frit_value_list shapes,
                      const int64_t *sizes) {
    frit_sizes_check_epoch(arena, graph, 0, sizes);
    frit_sizes_check_limits(arena, graph, shapes, sizes);
}

void frit_raise_at_reading(frit_arena *arena, const frit_graph *graph, int reading,
                           const int64_t *sizes) {
    const frit_error *error = frit_arena_error(arena);
    const frit_node *node = graph->readings.items[reading];
    frit_text message = frit_message_begin(arena);
    frit_text_print(&message, "%s%s%s", FRIT_ORIGIN(node->origin), error->message);
    append_sizes(&message, graph, (frit_extents){1, &node->attributes.value}, sizes);
    frit_message_raise(&message, error->status);
}
