/* Matrix products, convolution and pooling. */
#include <inttypes.h>
#include <math.h>

#include "formats/onnx/node.h"
#include "ops/axes.h"
#include "ops/named.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/sampling.h"
#include "ops/shapes.h"
#include "ops/transposed.h"
#include "ops/windows.h"

/* ---- Matrix products ---- */

static frit_value matmul(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return frit_op_matmul(node->graph, x, frit_onnx_input_like(node, 1, x));
}

static frit_value scaled(frit_onnx_node *node, frit_value x, double factor) {
    bool whole = factor == floor(factor) && fabs(factor) <= INT32_MAX;
    if (!whole && !frit_dtype_is(x->type.dtype, FRIT_FLOATS))
        FRIT_ONNX_UNSUPPORTED(node, "scaling integers by %g is not supported", factor);
    return factor == 1 ? x : frit_op_with_scalar(node->graph, FRIT_OP_MUL, x, factor);
}

/* As in BLAS, a beta of 0 leaves C unread, even if it holds NaNs. */
static frit_value gemm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value a = frit_onnx_input(node, 0), b = frit_onnx_input_like(node, 1, a);
    if (a->type.rank < 1 || b->type.rank != 2)
        FRIT_ONNX_INVALID(node, "%s cannot be multiplied by %s",
                          frit_type_text(graph->arena, a->type),
                          frit_type_text(graph->arena, b->type));
    int a_axis = frit_onnx_integer(node, "transA", 0) && a->type.rank > 1 ? -2 : -1;
    int b_axis = frit_onnx_integer(node, "transB", 0) ? 1 : 0;
    frit_value y = scaled(node, frit_op_contract(graph, a, a_axis, b, b_axis),
                          frit_onnx_real(node, "alpha", 1));
    double beta = frit_onnx_real(node, "beta", 1);
    if (!frit_onnx_has_input(node, 2)) return y;
    frit_value c = scaled(node, frit_onnx_input_like(node, 2, a), beta);
    return beta == 0 ? y : frit_op_add(graph, y, frit_op_broadcast_to(graph, c, frit_shape_of(y)));
}

static frit_value einsum(frit_onnx_node *node) {
    frit_attributes a = {.given = FRIT_HAS(EQUATION), .equation = frit_onnx_text(node, "equation")};
    if (!a.equation) FRIT_ONNX_INVALID(node, "the attribute equation is missing");
    frit_value *operands = FRIT_NEW(node->importer->scratch, frit_value, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        operands[i] = frit_onnx_input_like(node, i, frit_onnx_input(node, 0));
    return *frit_build_named(node->graph, "einsum", node->input_count, operands, &a).items;
}

/* ---- Windows ---- */

typedef enum padding { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER } padding;

static padding read_padding(frit_onnx_node *node) {
    static const char *const modes[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    return (padding)frit_onnx_choice(node, "auto_pad", modes);
}

/* An attribute of `count` items that are at least `least`, which is also their default. */
static frit_integers window_list(frit_onnx_node *node, const char *name, int count, int64_t least) {
    frit_integers list = frit_onnx_integers(node, name);
    if (!list.count) return frit_integers_filled(node->graph, count, least);
    if (list.count != count)
        FRIT_ONNX_INVALID(node, "%s has %d items, but must have %d", name, list.count, count);
    for (int i = 0; i < count; i++)
        if (list.items[i] < least || list.items[i] > FRIT_MAX_ELEMENTS)
            FRIT_ONNX_INVALID(node, "%s cannot hold %" PRId64, name, list.items[i]);
    return list;
}

/* The padding that gives extent / step windows, rounded up. */
static frit_expr same_padding(frit_expr extent, frit_expr window, int64_t step, int64_t dilation) {
    frit_expr reach = frit_expr_times(frit_expr_plus(window, -1), dilation);
    frit_expr after_last_start = frit_expr_modulo(frit_expr_plus(extent, -1), step);
    return frit_expr_max(frit_expr_sub(reach, after_last_start), frit_expr_index(extent->pool, 0));
}

static frit_attributes read_sliding(frit_onnx_node *node, frit_value x, frit_extents window) {
    int count = window.count;
    if (x->type.rank != count + 2)
        FRIT_ONNX_INVALID(node, "a kernel of %d axes does not suit the input %s", count,
                          frit_type_text(node->graph->arena, x->type));
    frit_integers steps = window_list(node, "strides", count, 1);
    frit_integers dilations = window_list(node, "dilations", count, 1);
    frit_integers pads = window_list(node, "pads", 2 * count, 0);
    padding mode = read_padding(node);
    frit_expr *low = FRIT_NEW(node->importer->scratch, frit_expr, count);
    frit_expr *high = FRIT_NEW(node->importer->scratch, frit_expr, count);
    for (int i = 0; i < count; i++) {
        if (mode != EXPLICIT && (pads.items[i] || pads.items[count + i]))
            FRIT_ONNX_INVALID(node, "it has both pads and auto_pad");
        low[i] = frit_expr_index(node->graph->pool, pads.items[i]);
        high[i] = frit_expr_index(node->graph->pool, pads.items[count + i]);
        if (mode != SAME_UPPER && mode != SAME_LOWER) continue;
        frit_expr total =
            same_padding(x->type.shape[2 + i], window.items[i], steps.items[i], dilations.items[i]);
        low[i] = mode == SAME_UPPER ? frit_expr_over(total, 2) : frit_expr_over_up(total, 2);
        high[i] = frit_expr_sub(total, low[i]);
    }
    return (frit_attributes){.window = window,
                             .steps = steps,
                             .dilations = dilations,
                             .low = {count, low},
                             .high = {count, high}};
}

static frit_extents filter_window(frit_onnx_node *node, frit_value w) {
    if (w->type.rank < 3) FRIT_ONNX_INVALID(node, "the filters need at least 3 axes");
    frit_extents window = {w->type.rank - 2, w->type.shape + 2};
    frit_extents stated = frit_extents_from(node->graph, frit_onnx_integers(node, "kernel_shape"));
    for (int i = 0; i < stated.count; i++)
        frit_graph_require(node->graph,
                           stated.count == window.count
                               ? frit_expr_eq(stated.items[i], window.items[i])
                               : frit_expr_bool(node->graph->pool, false),
                           "kernel_shape must agree with the filters %s",
                           frit_type_text(node->importer->scratch, w->type));
    return window;
}

static frit_value conv(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0), w = frit_onnx_input_like(node, 1, x);
    frit_value bias = frit_onnx_has_input(node, 2) ? frit_onnx_input_like(node, 2, x) : NULL;
    frit_attributes attributes = read_sliding(node, x, filter_window(node, w));
    attributes.groups = frit_onnx_integer(node, "group", 1);
    return frit_op_conv(node->graph, bias ? 3 : 2, (frit_value[]){x, w, bias}, attributes);
}

/* Crops to `output_shape`, or to each extent times its step. What is lacking comes at the end. */
static void crop_to_fit(frit_onnx_node *node, frit_value x, frit_attributes *a) {
    padding mode = read_padding(node);
    bool is_stated = frit_onnx_integers(node, "output_shape").count;
    if (!is_stated && mode != SAME_UPPER && mode != SAME_LOWER) return;
    int count = a->window.count;
    frit_integers stated = window_list(node, "output_shape", count, 0);
    frit_expr *low = FRIT_NEW(node->importer->scratch, frit_expr, count);
    frit_expr *high = FRIT_NEW(node->importer->scratch, frit_expr, count);
    for (int i = 0; i < count; i++) {
        frit_expr stretched = frit_expr_times(x->type.shape[2 + i], a->steps.items[i]);
        frit_expr reach =
            frit_expr_times(frit_expr_plus(a->window.items[i], -1), a->dilations.items[i]);
        frit_expr total =
            frit_expr_plus(frit_expr_add(reach, a->output_padding.items[i]), 1 - a->steps.items[i]);
        if (is_stated) total = frit_expr_add(total, frit_expr_plus(stretched, -stated.items[i]));
        frit_expr excess = frit_expr_max(total, frit_expr_index(total->pool, 0));
        low[i] = mode == SAME_UPPER ? frit_expr_over(excess, 2) : frit_expr_over_up(excess, 2);
        high[i] = frit_expr_sub(total, low[i]);
    }
    a->low = (frit_extents){count, low};
    a->high = (frit_extents){count, high};
}

static frit_value conv_transpose(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0), w = frit_onnx_input_like(node, 1, x);
    frit_value bias = frit_onnx_has_input(node, 2) ? frit_onnx_input_like(node, 2, x) : NULL;
    frit_attributes a = read_sliding(node, x, filter_window(node, w));
    a.groups = frit_onnx_integer(node, "group", 1);
    a.output_padding =
        frit_extents_from(node->graph, window_list(node, "output_padding", a.window.count, 0));
    crop_to_fit(node, x, &a);
    return frit_op_conv_transpose(node->graph, bias ? 3 : 2, (frit_value[]){x, w, bias}, a);
}

static frit_value grid_sample(frit_onnx_node *node) {
    static const char *const modes[] = {"linear", "nearest", "cubic", NULL};
    static const char *const older_modes[] = {"bilinear", "nearest", "bicubic", NULL};
    static const char *const bounds[] = {"zeros", "border", "reflection", NULL};
    frit_value x = frit_onnx_input(node, 0), grid = frit_onnx_input(node, 1);
    frit_attributes a = {
        .mode = modes[frit_onnx_choice(node, "mode", node->opset < 20 ? older_modes : modes)]};
    a.bounds = bounds[frit_onnx_choice(node, "padding_mode", bounds)];
    a.align_corners = frit_onnx_integer(node, "align_corners", 0);
    return frit_op_convert(node->graph, frit_op_grid_sample(node->graph, x, grid, a),
                           x->type.dtype);
}

/* With auto_pad, the specification gives the same extents whatever ceil_mode is. */
static frit_attributes read_pooling(frit_onnx_node *node) {
    frit_extents window = frit_extents_from(node->graph, frit_onnx_integers(node, "kernel_shape"));
    frit_attributes attributes = read_sliding(node, frit_onnx_input(node, 0), window);
    attributes.round_up = frit_onnx_integer(node, "ceil_mode", 0) && read_padding(node) == EXPLICIT;
    return attributes;
}

/* `storage_order` applies only to the second output, which is refused. */
static frit_value max_pool(frit_onnx_node *node) {
    frit_onnx_attribute(node, "storage_order", FRIT_ONNX_INTEGER);
    return frit_op_max_pool(node->graph, frit_onnx_input(node, 0), read_pooling(node));
}

static frit_value average_pool(frit_onnx_node *node) {
    frit_attributes attributes = read_pooling(node);
    attributes.count_padding = frit_onnx_integer(node, "count_include_pad", 0);
    return frit_op_average_pool(node->graph, frit_onnx_input(node, 0), attributes);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_layers[] = {
    {"MatMul",                matmul,        FRIT_NUMBERS, 0},
    {"Gemm",                  gemm,          FRIT_NUMBERS, 0},
    {"Einsum",                einsum,        FRIT_NUMBERS, 0},
    {"Conv",                  conv,          FRIT_FLOATS,  0},
    {"ConvTranspose",         conv_transpose, FRIT_FLOATS, 0},
    {"GridSample",            grid_sample,   FRIT_FLOATS,  0},
    {"MaxPool",               max_pool,      FRIT_NUMBERS, 0},
    {"AveragePool",           average_pool,  FRIT_FLOATS,  0},
    {0},
};
/* clang-format on */
