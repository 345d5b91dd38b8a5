/* Splitting each complex value into two real ones, so that no lower floor knows of complex numbers.
 * In memory the parts alternate: inputs, weights and outputs become real tensors of pairs. */
#include <string.h>

#include "graph/control.h"
#include "graph/externals.h"
#include "graph/rebuild.h"
#include "graph/weights.h"
#include "ops/axes.h"
#include "ops/shapes.h"
#include "transform/facts.h"
#include "transform/parts.h"
#include "transform/transform.h"

/* A constant part takes the shape of the value that it belongs to. */
static frit_value joined(frit_parts z, frit_extents shape) {
    frit_graph *graph = graph_of(z.re);
    frit_value parts[] = {frit_op_broadcast_to(graph, z.re, shape),
                          frit_op_broadcast_to(graph, z.im, shape)};
    return frit_emit(graph, FRIT_OP_COMPLEX, 2, parts, NULL);
}

/* ---- Sources ---- */

static frit_parts split_port(frit_graph *into, const frit_node *node) {
    frit_attributes pairs = node->attributes;
    pairs.dtype = frit_dtype_part(pairs.dtype);
    pairs.shape = frit_shape_of_pairs(into, pairs.shape, 2);
    return frit_parts_of_pairs(frit_emit(into, node->op, 0, NULL, &pairs), node->attributes.shape);
}

static frit_value part_of_literal(frit_graph *into, const frit_node *node, int which) {
    frit_attributes part = node->attributes;
    part.dtype = frit_dtype_part(part.dtype);
    int count = frit_attributes_value_count(&part, into->error);
    size_t size = (size_t)frit_dtypes[part.dtype].size;
    char *values = FRIT_NEW(into->arena, char, count *size);
    for (int i = 0; i < count; i++)
        memcpy(values + i * size, (const char *)part.values + (2 * i + which) * size, size);
    part.values = values;
    return frit_emit(into, FRIT_OP_LITERAL, 0, NULL, &part);
}

static frit_parts split_source(frit_graph *into, const frit_node *node) {
    if (node->op != FRIT_OP_LITERAL) return split_port(into, node);
    frit_value re = part_of_literal(into, node, 0);
    return (frit_parts){re, part_of_literal(into, node, 1)};
}

static void release_weights(void *weights) {
    frit_weights_release(weights);
}

/* The same data under the same names, with each complex weight described as pairs. */
static frit_weights *weights_in_pairs(frit_graph *graph) {
    frit_weights *pairs = frit_weights_create();
    if (!pairs) frit_raise(graph->error, FRIT_ERROR_MEMORY, "out of memory");
    frit_arena_defer(graph->arena, release_weights, pairs);
    for (int i = 0; graph->weights && i < graph->weights->entries.count; i++) {
        const frit_weight_entry *entry = graph->weights->entries.items[i];
        frit_tensor tensor = entry->tensor;
        if (frit_dtype_is(tensor.dtype, FRIT_KIND_COMPLEX)) {
            frit_extents shape =
                frit_extents_from(graph, (frit_integers){tensor.rank, tensor.shape});
            shape = frit_shape_of_pairs(graph, shape, 2);
            tensor.dtype = frit_dtype_part(tensor.dtype);
            tensor.rank = shape.count;
            for (int axis = 0; axis < shape.count; axis++)
                tensor.shape[axis] = shape.items[axis]->number.integer;
        }
        frit_weight_entry *pair = frit_weights_insert(pairs, graph->error, entry->name, &tensor);
        pair->replaceable = entry->replaceable;
        pair->source = entry->source;
    }
    return pairs;
}

/* ---- Ops ---- */

/* For an op that moves or adds elements, and so does the same to each part. */
static frit_parts split_linear(frit_graph *into, const frit_node *node,
                               const frit_value *operands) {
    frit_value *parts = FRIT_NEW(into->arena, frit_value, node->operand_count);
    frit_value results[2];
    for (int which = 0; which < 2; which++) {
        for (int i = 0; i < node->operand_count; i++)
            parts[i] =
                frit_is_complex(operands[i]) ? operands[i]->node->operands[which] : operands[i];
        results[which] = frit_emit(into, node->op, node->operand_count, parts, &node->attributes);
    }
    return (frit_parts){results[0], results[1]};
}

/* Pairs stay together through the views that a product's operands and result mostly have. */
static frit_parts split_view(frit_graph *into, const frit_node *node, const frit_value *operands) {
    frit_value pairs = frit_pairs_behind(parts_of(operands[0]));
    frit_extents shape = frit_shape_of(node->results);
    if (pairs && node->op == FRIT_OP_RESHAPE)
        return frit_parts_of_pairs(
            frit_op_reshape(into, pairs, frit_shape_of_pairs(into, shape, 2)), shape);
    if (!pairs || node->op != FRIT_OP_TRANSPOSE) return split_linear(into, node, operands);
    frit_integers axes = frit_integers_join(into, node->attributes.axes,
                                            frit_axes_range(into, shape.count, shape.count + 1));
    return frit_parts_of_pairs(frit_op_transpose(into, pairs, axes), shape);
}

static frit_parts converted_to_complex(frit_value x, frit_dtype dtype) {
    if (frit_is_complex(x)) return converted(parts_of(x), frit_dtype_part(dtype));
    frit_value re = frit_op_convert(graph_of(x), x, frit_dtype_part(dtype));
    return (frit_parts){re, like(re, 0)};
}

static bool multiplies_terms(const frit_node *node) {
    return node->op == FRIT_OP_REDUCE_PROD ||
           (node->attributes.given & FRIT_HAS(COMBINE) &&
            frit_combiner_named(node->attributes.combine) == FRIT_OP_MUL);
}

static frit_parts complex_result(frit_graph *into, const frit_node *node,
                                 const frit_value *operands) {
    if (node->op == FRIT_OP_COMPLEX) return (frit_parts){operands[0], operands[1]};
    if (node->op == FRIT_OP_CONVERT) return converted_to_complex(*operands, node->attributes.dtype);
    if (node->op == FRIT_OP_WHERE) return split_linear(into, node, operands);
    if (multiplies_terms(node)) return frit_parts_product(node, operands);
    switch (frit_node_family(node)) {
    case FRIT_FAMILY_SOURCE: return split_source(into, node);
    case FRIT_FAMILY_VIEW: return split_view(into, node, operands);
    case FRIT_FAMILY_CONTRACT:
        return frit_parts_dot(node, parts_of(operands[0]), parts_of(operands[1]));
    case FRIT_FAMILY_POINTWISE:
        return frit_parts_pointwise(node->op, parts_of(operands[0]),
                                    parts_of(operands[node->operand_count - 1]));
    default: return split_linear(into, node, operands);
    }
}

static frit_value differ(frit_parts z, frit_parts w) {
    return either(not_equal(z.re, w.re), not_equal(z.im, w.im));
}

static frit_value real_result(frit_graph *into, const frit_node *node, const frit_value *operands) {
    frit_parts z = parts_of(operands[0]), w = parts_of(operands[node->operand_count - 1]);
    switch (node->op) {
    case FRIT_OP_IMAG: return z.im;
    case FRIT_OP_ABS: return real_hypot(z.re, z.im);
    case FRIT_OP_EQUAL: return both(equal(z.re, w.re), equal(z.im, w.im));
    case FRIT_OP_NOT_EQUAL: return differ(z, w);
    default:
        FRIT_ASSERT(into->error, node->op == FRIT_OP_CONVERT);
        if (node->attributes.dtype != FRIT_BOOL)
            return frit_op_convert(into, z.re, node->attributes.dtype);
        return differ(z, (frit_parts){like(z.re, 0), like(z.re, 0)});
    }
}

/* ---- Effects, regions and calls to the host, which take memory, and so pairs ---- */

static frit_value pairs_of_input(const frit_graph *into, frit_value input) {
    int index = 0;
    while (input->node->graph->inputs.items[index].value != input) index++;
    return into->inputs.items[index].value;
}

static frit_extents results_in_pairs(frit_graph *into, const frit_node *node) {
    frit_expr_list list = {0};
    for (int i = 0; i < node->result_count; i++) {
        frit_value result = &node->results[i];
        frit_extents shape = frit_shape_of(result);
        if (frit_is_complex(result)) shape = frit_shape_of_pairs(into, shape, 2);
        frit_types_append(
            into->arena, into->pool, &list,
            (frit_type){frit_dtype_part(result->type.dtype), shape.count, shape.items});
    }
    return (frit_extents){list.count, list.items};
}

static void pass_pairs(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results) {
    frit_value *passed = FRIT_NEW(into->arena, frit_value, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        frit_value before = node->operands[i];
        passed[i] = before->node->op == FRIT_OP_INPUT ? pairs_of_input(into, before)
                    : frit_is_complex(before)         ? frit_pairs_of_parts(parts_of(operands[i]))
                                                      : operands[i];
    }
    frit_attributes attributes = node->attributes;
    attributes.types = results_in_pairs(into, node);
    attributes.seen = frit_types_seen(into->arena, node);
    attributes.given |= FRIT_HAS(SEEN);
    const frit_node *call = frit_emit_node(into, node->op, node->operand_count, passed, &attributes,
                                           frit_regions_through(node->region, frit_split_complex));
    for (int i = 0; i < node->result_count; i++) {
        frit_extents shape = frit_shape_of(&node->results[i]);
        results[i] = &call->results[i];
        if (!frit_is_complex(&node->results[i])) continue;
        results[i] = joined(frit_parts_of_pairs(results[i], shape), shape);
    }
}

/* ---- The pass ---- */

typedef struct splitting {
    frit_weights *weights;
    frit_value_list fallible; /* a real value from each node that could fault */
} splitting;

static void emit_split(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results) {
    if (!frit_node_has_complex(node) && !node->region) {
        frit_emit_with_region(into, node, operands, NULL, results);
    } else if (node->region || frit_node_is_ordered(node) ||
               frit_node_family(node) == FRIT_FAMILY_HOST) {
        pass_pairs(into, node, operands, results);
    } else if (frit_is_complex(node->results)) {
        results[0] = joined(complex_result(into, node, operands), frit_shape_of(node->results));
    } else {
        results[0] = real_result(into, node, operands);
    }
}

static bool split_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    splitting *state = data;
    into->weights = state->weights;
    emit_split(into, node, operands, results);
    if (frit_op_takes_indices(node->op) || node->op == FRIT_OP_EXTERNAL ||
        (node->region && node->result_count))
        FRIT_PUSH(into->arena, &state->fallible,
                  frit_is_complex(results[0]) ? parts_of(results[0]).re : results[0]);
    return true;
}

/* Faults count in the order that they are reached. Splitting may reach two the other way round, or
 * leave one behind in an unused part. */
static void keep_faults(frit_graph *graph, frit_value_list fallible) {
    if (fallible.count)
        frit_emit_node(graph, FRIT_OP_SINK, fallible.count, fallible.items, NULL, NULL);
}

frit_graph *frit_split_complex(frit_graph *graph) {
    if (!frit_has_node(graph, frit_node_has_complex)) return graph;
    splitting state = {.weights = weights_in_pairs(graph)};
    frit_graph *split = frit_graph_rebuild(graph, split_node, &state);
    for (int i = 0; i < split->outputs.count; i++) {
        frit_value *output = &split->outputs.items[i].value;
        if (frit_is_complex(*output)) *output = frit_pairs_of_parts(parts_of(*output));
    }
    keep_faults(split, state.fallible);
    return frit_decompose(split); /* which also leaves the `complex` nodes behind */
}
