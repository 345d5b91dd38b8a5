#include "ops/checks.h"

#include <string.h>

#include "graph/rebuild.h"
#include "ops/shapes.h"

void frit_op_require(frit_graph *graph, const char *op, const char *role, frit_value x,
                     frit_expr condition, const char *what) {
    if (frit_expr_is(condition, true)) return;
    frit_graph_require(graph, condition, "%s: %s must %s, unlike %s", op, role, what,
                       frit_type_text(graph->arena, x->type));
}

void frit_op_insist(frit_graph *graph, const char *op, const char *role, frit_value x, bool holds,
                    const char *what) {
    frit_op_require(graph, op, role, x, frit_expr_bool(graph->pool, holds), what);
}

void frit_op_require_dtype(frit_graph *graph, const char *op, const char *role, frit_value x,
                           frit_dtype dtype) {
    frit_op_insist(graph, op, role, x, x->type.dtype == dtype,
                   frit_format(graph->arena, "be %s", frit_dtypes[dtype].name));
}

void frit_op_require_shape(frit_graph *graph, const char *op, const char *role, frit_value x,
                           frit_extents shape) {
    frit_expr same = frit_expr_bool(graph->pool, x->type.rank == shape.count);
    for (int axis = 0; axis < shape.count && x->type.rank == shape.count; axis++)
        same = frit_expr_and(same, frit_expr_eq(x->type.shape[axis], shape.items[axis]));
    frit_op_require(
        graph, op, role, x, same,
        frit_format(graph->arena, "have the shape %s", frit_shape_text(graph->arena, shape)));
}

frit_value frit_op_conform(frit_graph *graph, const char *op, const char *role, frit_value x,
                           frit_type type) {
    if (frit_type_equal(x->type, type)) return x;
    frit_extents shape = {type.rank, type.shape};
    frit_op_require_dtype(graph, op, role, x, type.dtype);
    frit_op_require_shape(graph, op, role, x, shape);
    return frit_graph_respell(graph, x, shape);
}

frit_value frit_op_fit(frit_graph *graph, const char *op, const char *role, frit_value x,
                       frit_extents shape) {
    int added = shape.count - x->type.rank;
    frit_expr fits = frit_expr_bool(graph->pool, added >= 0), one = frit_expr_index(graph->pool, 1);
    for (int axis = 0; axis < x->type.rank && added >= 0; axis++) {
        frit_expr extent = x->type.shape[axis];
        fits = frit_expr_and(fits, frit_expr_or(frit_expr_eq(extent, shape.items[added + axis]),
                                                frit_expr_eq(extent, one)));
    }
    frit_op_require(
        graph, op, role, x, fits,
        frit_format(graph->arena, "broadcast to %s", frit_shape_text(graph->arena, shape)));
    return frit_op_broadcast_to(graph, x, shape);
}

void frit_op_require_length(frit_graph *graph, const char *op, const char *attribute, int length,
                            int wanted) {
    if (length != wanted)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: %s has length %d, and should have %d", op,
                        attribute, length, wanted);
}

void frit_op_require_sizes(frit_graph *graph, const char *op, const char *attribute,
                           frit_extents sizes) {
    for (int i = 0; i < sizes.count; i++)
        frit_graph_require(graph, frit_expr_le(frit_expr_index(graph->pool, 0), sizes.items[i]),
                           "%s: %s=%s must hold nothing negative", op, attribute,
                           frit_shape_text(graph->arena, sizes));
}

int frit_op_choice(frit_graph *graph, const char *op, const char *attribute, const char *text,
                   const char *const *choices) {
    if (!text) return 0;
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], text) == 0) return i;
    frit_text message = {.arena = graph->arena};
    for (int i = 0; choices[i]; i++)
        frit_text_print(&message, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    frit_text_print(&message, ", unlike ");
    frit_text_quote(&message, text);
    frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: %s must be %s", op, attribute,
                    frit_text_string(&message));
}

void frit_op_check(frit_graph *graph, const char *op, frit_value condition, const char *message) {
    frit_attributes attributes = {.message = frit_format(graph->arena, "%s: %s", op, message)};
    frit_emit_node(graph, FRIT_OP_CHECK, 1, &condition, &attributes, NULL);
}
