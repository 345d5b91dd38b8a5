/* Matrix products and convolution. */
#include <math.h>

#include "formats/onnx/sliding.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/indexing.h"
#include "ops/named.h"
#include "ops/products.h"
#include "ops/sampling.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"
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

/* ---- Convolution ---- */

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
    frit_value bias = frit_onnx_optional_input_like(node, 2, x);
    frit_attributes attributes = frit_onnx_sliding(node, x, filter_window(node, w));
    attributes.groups = frit_onnx_integer(node, "group", 1);
    return frit_op_conv(node->graph, bias ? 3 : 2, (frit_value[]){x, w, bias}, attributes);
}

/* Crops to `output_shape`, or to each extent times its step. What is lacking comes at the end. */
static void crop_to_fit(frit_onnx_node *node, frit_value x, frit_attributes *a) {
    frit_onnx_auto_pad mode = frit_onnx_padding(node);
    bool is_stated = frit_onnx_integers(node, "output_shape").count;
    if (!is_stated && mode != SAME_UPPER && mode != SAME_LOWER) return;
    int count = a->window.count;
    frit_integers stated = frit_onnx_window_list(node, "output_shape", count, 0);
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
    frit_value bias = frit_onnx_optional_input_like(node, 2, x);
    frit_attributes a = frit_onnx_sliding(node, x, filter_window(node, w));
    a.groups = frit_onnx_integer(node, "group", 1);
    a.output_padding = frit_extents_from(
        node->graph, frit_onnx_window_list(node, "output_padding", a.window.count, 0));
    crop_to_fit(node, x, &a);
    return frit_op_conv_transpose(node->graph, bias ? 3 : 2, (frit_value[]){x, w, bias}, a);
}

/* ---- Deformable convolution ---- */

/* Input `index`, which holds `each` numbers for every tap of every window, as
 * [batch * offset group, window, tap, each]. `taps` is [windows..., taps...]. */
static frit_value for_each_tap(frit_onnx_node *node, int index, const char *role, frit_extents taps,
                               int64_t groups, int each) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), given = frit_onnx_input_like(node, index, x);
    int spatial = taps.count / 2;
    frit_expr tap_count = frit_expr_product(graph->pool, spatial, taps.items + spatial);
    frit_expr leading[] = {x->type.shape[0],
                           frit_expr_times(frit_expr_times(tap_count, groups), each)};
    frit_op_require_shape(
        graph, node->op->name, role, given,
        frit_extents_join(graph, (frit_extents){2, leading}, (frit_extents){spatial, taps.items}));
    frit_expr shape[] = {frit_expr_times(leading[0], groups), tap_count,
                         frit_expr_index(graph->pool, each),
                         frit_expr_product(graph->pool, spatial, taps.items)};
    return frit_op_move_axis(graph, frit_op_reshape(graph, given, (frit_extents){4, shape}), 3, 1);
}

/* What the taps read, as [batch * offset group, window, tap, channel]. */
static frit_value deformed_windows(frit_onnx_node *node, frit_value x, frit_extents taps,
                                   const frit_attributes *a) {
    frit_graph *graph = node->graph;
    int spatial = a->window.count;
    int64_t groups = frit_onnx_count(node, "offset_group", 1);
    frit_value offsets = for_each_tap(node, 2, "the offsets", taps, groups, spatial);
    frit_value *points = FRIT_NEW(node->importer->scratch, frit_value, spatial);
    for (int i = 0; i < spatial; i++) {
        frit_value window = WITH(MUL, frit_op_iota(graph, taps, i), (double)a->steps.items[i]);
        frit_value tap =
            WITH(MUL, frit_op_iota(graph, taps, spatial + i), (double)a->dilations.items[i]);
        frit_value usual =
            BOTH(SUB, BOTH(ADD, window, tap), frit_op_extent(graph, a->low.items[i]));
        usual = frit_op_reshape(graph, usual, (frit_extents){2, offsets->type.shape + 1});
        points[i] = BOTH(ADD, as_dtype(usual, x->type.dtype), frit_op_component(graph, offsets, i));
    }
    frit_value y = frit_op_interpolate(
        graph, frit_op_merge_axes(graph, frit_op_group_axis(graph, x, 1, groups), 0, 2), points);
    if (!frit_onnx_has_input(node, 4)) return y;
    return BOTH(MUL, y, for_each_tap(node, 4, "the mask", taps, groups, 1));
}

static frit_value deform_conv(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), w = frit_onnx_input_like(node, 1, x);
    frit_attributes a = frit_onnx_sliding(node, x, filter_window(node, w));
    a.groups = frit_onnx_integer(node, "group", 1);
    frit_value plain = frit_op_conv(graph, 2, (frit_value[]){x, w}, a); /* for checks and shape */
    int rank = x->type.rank;
    frit_extents windows = {rank - 2, plain->type.shape + 2};
    frit_value read = deformed_windows(node, x, frit_extents_join(graph, windows, a.window), &a);

    /* From [batch, offset group, window, tap, channel] to [batch, window, tap, group, channel]. */
    frit_expr batch[] = {x->type.shape[0],
                         frit_expr_index(graph->pool, frit_onnx_integer(node, "offset_group", 1))};
    read = frit_op_reshape(graph, read,
                           frit_extents_join(graph, (frit_extents){2, batch},
                                             (frit_extents){3, read->type.shape + 1}));
    read = frit_op_merge_axes(graph, frit_op_move_axis(graph, read, 1, 3), 3, 5);
    frit_attributes axes = {.left_batch = frit_integers_filled(graph, 1, 3),
                            .right_batch = frit_integers_filled(graph, 1, 0),
                            .left_sum = {2, (int64_t[]){2, 4}},
                            .right_sum = {2, (int64_t[]){3, 2}}};
    frit_value y = frit_op_dot(
        graph, frit_op_group_axis(graph, read, 3, a.groups),
        frit_op_group_axis(graph, frit_op_merge_axes(graph, w, 2, rank), 0, a.groups), axes);
    y = frit_op_transpose(graph, y, (frit_integers){4, (int64_t[]){1, 0, 3, 2}});
    y = frit_op_reshape(graph, y, frit_shape_of(plain));
    if (!frit_onnx_has_input(node, 3)) return y;
    return BOTH(ADD, y,
                frit_op_broadcast(graph, frit_onnx_input_like(node, 3, x), frit_shape_of(y),
                                  frit_axes_range(graph, 1, 2)));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_layers[] = {
    {"MatMul",        matmul,         FRIT_NUMBERS, 0},
    {"Gemm",          gemm,           FRIT_NUMBERS, 0},
    {"Einsum",        einsum,         FRIT_NUMBERS, 0},
    {"Conv",          conv,           FRIT_FLOATS,  0},
    {"ConvTranspose", conv_transpose, FRIT_FLOATS,  0},
    {"DeformConv",    deform_conv,    FRIT_FLOATS,  0},
    {0},
};
/* clang-format on */
