/* Writing to inputs, and likewise to weights.
 *
 * A value never changes. What changes is the memory of an input, and a value that stands for the
 * input, for a view of it, or for what was written to it, is an alias of that memory. */
#include <limits.h>
#include <string.h>

#include "graph/rebuild.h"
#include "ops/arrangements.h"
#include "ops/constants.h"
#include "ops/rows.h"
#include "ops/shapes.h"

/* ---- Values that compute nothing. They are composites so that aliases can be traced through them,
 * or not, and they vanish when composites are inlined. ---- */

static void same_values(const frit_composition *c) {
    for (int i = 0; i < c->count; i++) frit_op_yield(c, c->inputs[i]);
}

static void first_value(const frit_composition *c) {
    frit_op_yield(c, c->inputs[0]);
}

/* The same elements, as a value that is no alias. */
static frit_value cloned(frit_graph *graph, frit_value x) {
    return frit_op_composite(graph, "clone", same_values, 1, &x, (frit_attributes){0});
}

static frit_value clone_op(call *c) {
    return cloned(c->graph, c->in[0]);
}

static frit_value item(call *c) {
    frit_graph *graph = c->graph;
    frit_value x = c->in[0];
    frit_expr count = frit_expr_product(graph->pool, x->type.rank, x->type.shape);
    frit_graph_require(graph, frit_expr_eq(count, frit_expr_index(graph->pool, 1)),
                       "item: %s must have one element", frit_type_text(graph->arena, x->type));
    return cloned(graph, frit_op_reshape(graph, x, (frit_extents){0}));
}

/* `contents`, as an alias of `input`. */
static frit_value written(frit_graph *graph, frit_value contents, frit_value input) {
    return frit_op_composite(graph, "written", first_value, 2, (frit_value[]){contents, input},
                             (frit_attributes){0});
}

/* ---- Aliases ---- */

static bool is_composite(const frit_node *node, const char *name) {
    return node->op == FRIT_OP_COMPOSITE && strcmp(node->attributes.name, name) == 0;
}

/* A composite of views alone, such as `split`, is a view too. */
static bool is_view(const frit_node *node, frit_arena *arena) {
    if (node->op != FRIT_OP_COMPOSITE) return frit_node_family(node) == FRIT_FAMILY_VIEW;
    frit_node_list inner = frit_graph_order(node->region, arena);
    for (int i = 1; i < inner.count; i++)
        if (!is_view(inner.items[i], arena)) return false;
    return node->operand_count == 1 && !is_composite(node, "clone");
}

typedef struct alias {
    frit_value input;      /* NULL if the value is no alias */
    frit_value_list views; /* that lead from the input to the value, last first */
} alias;

static alias trace(frit_graph *graph, frit_value value) {
    alias found = {0};
    for (;;) {
        const frit_node *node = value->node;
        if (is_composite(node, "update_aliases") && node->operand_count == node->result_count) {
            value = node->operands[frit_result_index(value)];
        } else if (is_composite(node, "written")) {
            value = node->operands[node->operand_count - 1];
        } else if (is_view(node, graph->arena)) {
            FRIT_PUSH(graph->arena, &found.views, value);
            value = node->operands[0];
        } else {
            found.input = frit_has_memory(value) ? value : NULL;
            return found;
        }
    }
}

static bool inline_region(frit_graph *into, const frit_node *node, const frit_value *operands,
                          frit_value *results, void *data) {
    if (node->region) frit_graph_inline(into, node->region, operands, results, inline_region, data);
    return node->region != NULL;
}

/* The same views of another tensor, which has the input's shape and any dtype. */
static frit_value through_views(frit_graph *graph, const alias *seen, frit_value x) {
    for (int i = seen->views.count - 1; i >= 0; i--) {
        const frit_node *view = seen->views.items[i]->node;
        frit_value *results = FRIT_NEW(graph->arena, frit_value, view->result_count);
        if (!inline_region(graph, view, &x, results, NULL))
            results[0] = frit_emit(graph, view->op, 1, &x, &view->attributes);
        x = results[frit_result_index(seen->views.items[i])];
    }
    return x;
}

static frit_value contents_of(frit_graph *graph, frit_value input) {
    const frit_node *write = frit_last_write(input);
    return write ? written(graph, write->operands[0], input) : input;
}

/* The alias as it now is. Composites stay whole: a `stop_gradient` is more than its region. */
static frit_value seen_again(frit_graph *graph, const alias *seen) {
    frit_value x = contents_of(graph, seen->input);
    for (int i = seen->views.count - 1; i >= 0; i--) {
        frit_value old = seen->views.items[i];
        const frit_node *view = old->node;
        x = frit_graph_respell(graph, x, frit_shape_of(view->operands[0]));
        view = frit_emit_node(graph, view->op, 1, &x, &view->attributes, view->region);
        x = &view->results[frit_result_index(old)];
    }
    return x;
}

static frit_value update_aliases(call *c) {
    frit_graph *graph = c->graph;
    frit_value *updated = FRIT_COPY(graph->arena, frit_value, c->in, c->count);
    for (int i = 0; i < c->count; i++) {
        alias seen = trace(graph, c->in[i]);
        if (seen.input && frit_last_write(seen.input)) updated[i] = seen_again(graph, &seen);
    }
    return frit_op_composite(graph, "update_aliases", same_values, c->count, updated,
                             (frit_attributes){0});
}

/* ---- Writing ---- */

/* The views of the input's own positions say where each element goes. */
static frit_value scatter_through(frit_graph *graph, const alias *seen, frit_value source) {
    frit_extents shape = frit_shape_of(seen->input);
    frit_expr count = frit_expr_product(graph->pool, shape.count, shape.items);
    frit_extents flat = {1, &count};
    frit_value positions = frit_op_reshape(graph, frit_op_iota(graph, flat, 0), shape);
    frit_value operands[] = {frit_op_reshape(graph, contents_of(graph, seen->input), flat),
                             through_views(graph, seen, positions), source};
    frit_attributes set = {.combine = "set"};
    return frit_op_reshape(graph, frit_emit(graph, FRIT_OP_SCATTER, 3, operands, &set), shape);
}

/* All that the input holds once `source` has been written through the views. */
static frit_value whole_with(frit_graph *graph, alias seen, frit_value source) {
    for (; seen.views.count; seen.views.items++, seen.views.count--) {
        const frit_node *view = seen.views.items[0]->node;
        if (view->op == FRIT_OP_RESHAPE) {
            source = frit_op_reshape(graph, source, frit_shape_of(view->operands[0]));
        } else if (view->op == FRIT_OP_TRANSPOSE) {
            source = frit_op_untranspose(graph, source, view->attributes.axes);
        } else {
            return scatter_through(graph, &seen, source);
        }
    }
    return source;
}

static frit_value conformed(frit_graph *graph, frit_value source, frit_value destination) {
    frit_type from = source->type, to = destination->type;
    frit_expr same = frit_expr_bool(graph->pool, from.dtype == to.dtype && from.rank == to.rank);
    for (int axis = 0; axis < from.rank && axis < to.rank; axis++)
        same = frit_expr_and(same, frit_expr_eq(from.shape[axis], to.shape[axis]));
    frit_graph_require(graph, same, "copy: the source is %s, and the destination %s",
                       frit_type_text(graph->arena, from), frit_type_text(graph->arena, to));
    return frit_graph_respell(graph, source, frit_shape_of(destination));
}

static frit_value copy(call *c) {
    frit_graph *graph = c->graph;
    frit_value source = c->in[0], destination = c->in[1];
    alias seen = trace(graph, destination);
    if (!seen.input)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "copy: the destination must be an input, a weight or a view of one; any "
                        "other value has no memory, so use the source in its place");
    frit_value whole = whole_with(graph, seen, conformed(graph, source, destination));
    frit_emit_node(graph, FRIT_OP_WRITE, 2, (frit_value[]){whole, seen.input}, NULL, NULL);
    return through_views(graph, &seen, written(graph, whole, seen.input));
}

/* clang-format off */
static const named_op rows[] = {
    {"copy", USE("source, destination", 2, 2, 0, 0, copy), .keeps_halves = true,
     .meaning = "Writes the source over an input, a weight or a view of one; the result is the destination as it then is"},
    {"update_aliases", USE("x, ...", 1, INT_MAX, 0, 0, update_aliases), .region = same_values, .keeps_halves = true,
     .meaning = "Each operand again; an input, a weight or a view of one as the copies so far have left it"},
    {"clone", USE("x", 1, 1, 0, 0, clone_op), .keeps_halves = true,
     .meaning = "x, as a value of its own, which no copy reaches"},
    {"item", USE("x", 1, 1, 0, 0, item), .keeps_halves = true,
     .meaning = "The one element of x, with rank 0"},
};
/* clang-format on */

const frit_op_rows frit_alias_rows = {FRIT_COUNT(rows), rows};
