/* Operators that move or repeat elements. */
#include "formats/onnx/extents.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

enum { NO_AXIS = -2 }; /* an extent that is refused */

static frit_expr integer(const frit_onnx_node *node, int64_t value) {
    return frit_expr_index(node->graph->pool, value);
}

/* A 0 stands for the input's extent at the same place. A symbolic extent is taken as it is, so a
 * run in which it is 0 and that would matter is refused. */
static frit_expr reshaped_extent(frit_onnx_node *node, frit_type from, int axis, frit_expr asked) {
    if (frit_expr_is(asked, 0) && axis >= from.rank)
        FRIT_ONNX_INVALID(node, "the 0 at place %d of the shape has no input axis to copy", axis);
    if (frit_expr_is(asked, 0)) return from.shape[axis];
    if (axis < from.rank && asked != from.shape[axis]) {
        frit_expr zero = integer(node, 0);
        frit_expr agrees =
            frit_expr_or(frit_expr_ne(asked, zero), frit_expr_eq(from.shape[axis], zero));
        frit_graph_require(node->graph, agrees, "the extent %s must not be 0, which would mean %s",
                           frit_expr_text(node->importer->scratch, asked),
                           frit_expr_text(node->importer->scratch, from.shape[axis]));
    }
    return asked;
}

static frit_value is_equal(frit_value item, int number) {
    return frit_op_with_scalar(item->node->graph, FRIT_OP_EQUAL, item, number);
}

/* What a -1 stands for; or -1 again, if it is ambiguous beside a 0 or another -1. */
static frit_value open_extent(frit_graph *graph, frit_value x, frit_value_list asked) {
    frit_value others = frit_op_scalar(graph, FRIT_I64, (frit_number){-1});
    frit_value opens = frit_op_scalar_like(graph, others, 0);
    for (int i = 0; i < asked.count; i++) {
        others = frit_op_mul(graph, others, asked.items[i]);
        opens = frit_op_add(graph, opens, is_equal(asked.items[i], -1));
    }
    frit_value is_clear = frit_op_binary(graph, FRIT_OP_AND, is_equal(opens, 1),
                                         frit_op_with_scalar(graph, FRIT_OP_NOT_EQUAL, others, 0));
    frit_value total =
        frit_op_extent(graph, frit_expr_product(graph->pool, x->type.rank, x->type.shape));
    return frit_op_where(graph, is_clear, frit_op_binary(graph, FRIT_OP_DIV_TRUNC, total, others),
                         frit_op_scalar_like(graph, total, -1));
}

/* An item that depends on data has its 0 or -1 replaced as a tensor, and is then read. */
static frit_value reshape(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_value_list asked = frit_onnx_integer_items_input(node, 1);
    bool zero_copies = !frit_onnx_flag(node, "allowzero", false), has_open = false;
    frit_expr *shape = FRIT_NEW(node->importer->scratch, frit_expr, asked.count);
    for (int axis = 0; axis < asked.count; axis++) {
        frit_value *item = &asked.items[axis];
        shape[axis] = frit_onnx_known_scalar(node->importer, *item);
        if (shape[axis]) {
            if (zero_copies) shape[axis] = reshaped_extent(node, x->type, axis, shape[axis]);
            has_open |= frit_expr_is(shape[axis], -1);
            *item = frit_op_extent(graph, shape[axis]);
        } else if (zero_copies) {
            frit_expr copied = axis < x->type.rank ? x->type.shape[axis] : integer(node, NO_AXIS);
            *item = frit_op_where(graph, is_equal(*item, 0), frit_op_extent(graph, copied), *item);
        }
    }
    for (int axis = 0; axis < asked.count; axis++) {
        if (shape[axis]) continue;
        frit_value item = asked.items[axis];
        if (!has_open)
            item = frit_op_where(graph, is_equal(item, -1), open_extent(graph, x, asked), item);
        shape[axis] = frit_onnx_read_natural(
            node, item,
            "the shape has a negative extent, an ambiguous -1, or a 0 with no axis to copy");
    }
    return frit_op_reshape(graph, x, (frit_extents){asked.count, shape});
}

static frit_value flatten(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    int64_t given = frit_onnx_integer(node, "axis", 1);
    int rank = x->type.rank;
    int axis = given == rank ? rank : frit_axis_resolve(node->graph, "flatten", given, rank);
    frit_expr shape[] = {integer(node, 1), integer(node, 1)};
    for (int i = 0; i < rank; i++)
        shape[i >= axis] = frit_expr_mul(shape[i >= axis], x->type.shape[i]);
    return frit_op_reshape(node->graph, x, (frit_extents){2, shape});
}

static frit_value squeeze_axes(frit_onnx_node *node, frit_value x, frit_extents axes) {
    for (int i = 0; i < axes.count; i++)
        frit_graph_require(node->graph,
                           frit_expr_eq(frit_onnx_extent_along(x, axes.items[i]), integer(node, 1)),
                           "axis %s of %s must have extent 1",
                           frit_expr_text(node->importer->scratch, axes.items[i]),
                           frit_type_text(node->importer->scratch, x->type));
    return frit_op_reshape(node->graph, x, frit_onnx_shape_without(x, axes));
}

/* Without axes, the rank would depend on whether a symbol is 1; runs in which it is are refused. */
static frit_value squeeze(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_extents axes = frit_onnx_moved_axes(node, "axes", 13, 1, x->type.rank);
    if (axes.count || frit_onnx_has_input(node, 1)) return squeeze_axes(node, x, axes);
    for (int axis = 0; axis < x->type.rank; axis++)
        if (!frit_expr_is_constant(x->type.shape[axis]))
            frit_graph_require(node->graph, frit_expr_ne(x->type.shape[axis], integer(node, 1)),
                               "with no axes given, the symbolic extent %s must not be 1",
                               frit_expr_text(node->importer->scratch, x->type.shape[axis]));
    return frit_op_squeeze(node->graph, x, frit_unit_axes(node->graph, x));
}

static frit_value unsqueeze(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    int added = frit_onnx_moved_items(node, "axes", 13, 1).count;
    if (!added && !frit_onnx_has_input(node, 1)) FRIT_ONNX_INVALID(node, "the axes are missing");
    if (x->type.rank + added > FRIT_MAX_RANK)
        FRIT_ONNX_UNSUPPORTED(node, "the result has more than %d axes", FRIT_MAX_RANK);
    frit_extents axes = frit_onnx_moved_axes(node, "axes", 13, 1, x->type.rank + added);
    return frit_op_reshape(node->graph, x, frit_onnx_shape_with_ones(x, axes));
}

static frit_value transpose(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_integers axes = frit_onnx_integers(node, "perm");
    int64_t reversed[FRIT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++) reversed[axis] = x->type.rank - 1 - axis;
    return frit_op_transpose(node->graph, x,
                             axes.count ? axes : (frit_integers){x->type.rank, reversed});
}

static frit_value expand(frit_onnx_node *node) {
    return frit_op_expand(node->graph, frit_onnx_input(node, 0), frit_onnx_extents_input(node, 1));
}

static frit_value tile(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    frit_extents repeats = frit_onnx_extents_input(node, 1);
    frit_onnx_check_length(node, "repeats", repeats.count, x->type.rank);
    return frit_op_tile(node->graph, x, repeats);
}

static frit_value concat(frit_onnx_node *node) {
    frit_value *parts = FRIT_NEW(node->importer->scratch, frit_value, node->input_count);
    for (int i = 0; i < node->input_count; i++) parts[i] = frit_onnx_input(node, i);
    return frit_op_concat(node->graph, node->input_count, parts,
                          frit_onnx_required_integer(node, "axis"));
}

/* From opset 18 the parts need not come out even, and the last is then the smallest. */
static frit_extents equal_parts(frit_onnx_node *node, frit_expr extent) {
    int count = node->output_count;
    frit_expr *sizes = FRIT_NEW(node->importer->scratch, frit_expr, count);
    frit_expr each = frit_expr_over_up(extent, count);
    for (int i = 0; i < count; i++) sizes[i] = each;
    if (node->opset >= 18)
        sizes[count - 1] = frit_expr_sub(extent, frit_expr_times(each, count - 1));
    return (frit_extents){count, sizes};
}

static frit_value split(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    int axis =
        frit_axis_resolve(node->graph, "split", frit_onnx_integer(node, "axis", 0), x->type.rank);
    if (frit_onnx_integer(node, "num_outputs", node->output_count) != node->output_count)
        FRIT_ONNX_INVALID(node, "num_outputs is not the number of outputs, %d", node->output_count);
    frit_extents sizes = frit_onnx_moved_extents(node, "split", 13, 1);
    if (!sizes.count) sizes = equal_parts(node, x->type.shape[axis]);
    frit_onnx_check_length(node, "split", sizes.count, node->output_count);
    frit_value parts = frit_op_split(node->graph, x, axis, sizes);
    for (int i = 0; i < sizes.count; i++) node->outputs[i] = parts + i;
    return parts;
}

static frit_value triangle(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    if (x->type.rank < 2) FRIT_ONNX_INVALID(node, "the input needs at least 2 axes");
    frit_extents matrix = {2, x->type.shape + x->type.rank - 2};
    frit_value diagonal =
        frit_op_sub(graph, frit_op_iota(graph, matrix, 1), frit_op_iota(graph, matrix, 0));
    frit_value edge = frit_onnx_has_input(node, 1) ? frit_onnx_scalar_input(node, 1, FRIT_I64)
                                                   : frit_op_scalar_like(graph, diagonal, 0);
    frit_value kept = frit_onnx_flag(node, "upper", true)
                          ? frit_op_greater_equal(graph, diagonal, edge)
                          : frit_op_greater_equal(graph, edge, diagonal);
    return frit_op_where(graph, kept, x, frit_op_scalar_like(graph, x, 0));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_movements[] = {
    {"Reshape",   reshape,   FRIT_EVERY,  0},
    {"Flatten",   flatten,   FRIT_EVERY,  0},
    {"Squeeze",   squeeze,   FRIT_EVERY,  0},
    {"Unsqueeze", unsqueeze, FRIT_EVERY,  0},
    {"Transpose", transpose, FRIT_EVERY,  0},
    {"Expand",    expand,    FRIT_EVERY,  0},
    {"Tile",      tile,      FRIT_EVERY,  0},
    {"Concat",    concat,    FRIT_EVERY,  0},
    {"Split",     split,     FRIT_EVERY,  0},
    {"Trilu",     triangle,  FRIT_EVERY,  0},
    {0},
};
/* clang-format on */
