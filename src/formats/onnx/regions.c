/* Reading images at places that are data: on grids, and over regions of interest. */
#include "formats/onnx/node.h"
#include "graph/readings.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/sampling.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Grids ---- */

static frit_value grid_sample(frit_onnx_node *node) {
    static const char *const modes[] = {"linear", "nearest", "cubic", NULL};
    static const char *const older_modes[] = {"bilinear", "nearest", "bicubic", NULL};
    static const char *const bounds[] = {"zeros", "border", "reflection", NULL};
    frit_value x = frit_onnx_input(node, 0), grid = frit_onnx_input(node, 1);
    frit_attributes a = {
        .mode = modes[frit_onnx_choice(node, "mode", node->opset < 20 ? older_modes : modes)]};
    a.bounds = bounds[frit_onnx_choice(node, "padding_mode", bounds)];
    a.align_corners = frit_onnx_flag(node, "align_corners", false);
    return as_dtype(
        frit_op_grid_sample(node->graph, is_real(x) ? x : as_dtype(x, FRIT_F64), grid, a),
        x->type.dtype);
}

static frit_value real_extent(frit_value like_this, frit_expr extent) {
    return as_dtype(frit_op_extent(like_this->node->graph, extent), like_this->type.dtype);
}

/* 0, 1, ... below `count`, in the dtype of `like_this`, along one axis of `rank`. */
static frit_value real_count(frit_value like_this, frit_expr count, int axis, int rank) {
    return as_dtype(frit_op_count_along(like_this->node->graph, count, axis, rank),
                    like_this->type.dtype);
}

static frit_value affine_grid(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value theta = frit_onnx_input(node, 0);
    frit_extents size = frit_onnx_extents_input(node, 1);
    int spatial = size.count - 2, aligned = frit_onnx_flag(node, "align_corners", false);
    if (spatial != 2 && spatial != 3) FRIT_ONNX_INVALID(node, "size must have 4 or 5 items");
    frit_expr wanted[] = {size.items[0], frit_expr_index(graph->pool, spatial),
                          frit_expr_index(graph->pool, spatial + 1)};
    frit_op_require_shape(graph, node->op->name, "theta", theta, (frit_extents){3, wanted});
    theta = frit_op_unsqueeze(graph, theta, frit_axes_range(graph, 1, 1 + spatial));
    frit_value y = frit_op_component(graph, theta, spatial);
    for (int i = 0; i < spatial; i++) {
        frit_expr extent = size.items[2 + i];
        frit_expr span =
            frit_expr_max(frit_expr_plus(extent, -aligned), frit_expr_index(graph->pool, 1));
        frit_value doubled = BOTH(SUB, WITH(MUL, real_count(y, extent, 1 + i, size.count), 2),
                                  real_extent(y, frit_expr_plus(extent, -1)));
        y = BOTH(ADD, y,
                 BOTH(MUL, frit_op_component(graph, theta, spatial - 1 - i),
                      BOTH(DIV, doubled, real_extent(y, span))));
    }
    return y;
}

/* ---- Regions. Each is cut into bins, and each bin has taps along both axes of the image. Tensors
 * here have the axes [region, bin row, bin column, tap row, tap column]. ---- */

enum { RANK = 5, BINS = 1, TAPS = 3 };

static frit_value read_boxes(frit_onnx_node *node, int length) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), boxes = frit_onnx_input_like(node, 1, x);
    frit_op_insist(graph, node->op->name, "the input", x, x->type.rank == 4, "have 4 axes");
    frit_op_insist(graph, node->op->name, "the regions", boxes, boxes->type.rank == 2,
                   "have 2 axes");
    frit_op_require_shape(graph, node->op->name, "the regions", boxes,
                          frit_extents_with(graph, boxes, 1, frit_expr_index(graph->pool, length)));
    return frit_op_unsqueeze(graph, boxes, frit_axes_range(graph, 1, RANK));
}

static frit_expr bin_count(frit_onnx_node *node, int64_t count) {
    if (count < 1) FRIT_ONNX_INVALID(node, "the pooled extents must be positive");
    return frit_expr_index(node->graph->pool, count);
}

/* The largest of some whole floats, and at least 1, as an extent. */
static frit_expr read_most(frit_value counts, frit_expr bound) {
    frit_graph *graph = counts->node->graph;
    frit_value most = frit_op_reduce(graph, FRIT_OP_REDUCE_MAX, as_dtype(counts, FRIT_I64),
                                     frit_axes_range(graph, 0, RANK), false);
    return frit_expr_max(frit_graph_read_extent(graph, most, bound, "taps"),
                         frit_expr_index(graph->pool, 1));
}

/* The channels of each tap's pixel, along a last axis. */
static frit_value read_pixels(frit_value x, frit_value images, const frit_value pixels[2]) {
    frit_graph *graph = x->node->graph;
    frit_extents shape =
        frit_shape_meet(graph, "regions", frit_shape_of(pixels[0]), frit_shape_of(pixels[1]));
    frit_places places = frit_places_in(graph, x, shape, FRIT_BOUNDS_ERROR);
    frit_places_index(&places, 0, images);
    for (int i = 0; i < 2; i++) {
        frit_value whole = as_dtype(pixels[i], FRIT_I64);
        frit_value last = frit_op_extent(graph, frit_expr_plus(x->type.shape[2 + i], -1));
        frit_places_add(&places, 2 + i, frit_op_clamp(graph, whole, like(whole, 0), last));
    }
    return frit_places_read(&places);
}

static frit_value for_each_channel(frit_value x) {
    return frit_op_unsqueeze(x->node->graph, x, frit_integers_filled(x->node->graph, 1, -1));
}

/* [region, channel, bin row, bin column] */
static frit_value pool_taps(frit_primitive op, frit_value terms) {
    frit_graph *graph = terms->node->graph;
    frit_value y = frit_op_reduce(graph, op, terms, frit_axes_range(graph, TAPS, RANK), false);
    return frit_op_move_axis(graph, y, 3, 1);
}

/* A bin's last pixel is repeated to fill the taps of the largest bin. */
static frit_value max_roi_pool(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), boxes = read_boxes(node, 5), pixels[2];
    frit_integers pooled = frit_onnx_integers(node, "pooled_shape");
    frit_onnx_check_length(node, "pooled_shape", pooled.count, 2);
    frit_value corners =
        frit_op_round_away(graph, WITH(MUL, boxes, frit_onnx_real(node, "spatial_scale", 1)));
    frit_value is_empty = frit_op_scalar(graph, FRIT_BOOL, (frit_number){0});
    for (int i = 0; i < 2; i++) {
        frit_expr bins = bin_count(node, pooled.items[i]), extent = x->type.shape[2 + i];
        frit_value first = frit_op_component(graph, corners, 2 - i);
        frit_value span = WITH(ADD, BOTH(SUB, frit_op_component(graph, corners, 4 - i), first), 1);
        frit_value width = BOTH(DIV, WITH(MAXIMUM, span, 1), real_extent(x, bins));
        frit_value bin = real_count(x, bins, BINS + i, RANK);
        frit_value start = WITH(MAXIMUM, BOTH(ADD, first, OF(FLOOR, BOTH(MUL, bin, width))), 0);
        frit_value end = BOTH(ADD, first, OF(CEIL, BOTH(MUL, WITH(ADD, bin, 1), width)));
        end = BOTH(MINIMUM, end, real_extent(x, extent));
        is_empty = BOTH(OR, is_empty, BOTH(LESS_EQUAL, end, start));
        frit_value taps = real_count(x, read_most(BOTH(SUB, end, start), extent), TAPS + i, RANK);
        pixels[i] = BOTH(MINIMUM, BOTH(ADD, start, taps), WITH(SUB, end, 1));
    }
    frit_value images = as_dtype(frit_op_component(graph, boxes, 0), FRIT_I64);
    return pool_taps(FRIT_OP_REDUCE_MAX,
                     override(read_pixels(x, images, pixels), for_each_channel(is_empty), 0));
}

typedef struct taps {
    frit_value pixels, weights;
} taps;

/* Along one axis, a bin has evenly spaced samples, and each sample has two taps. Where the number
 * of samples follows the region's size, the last is repeated, and has no weight in a mean. */
static taps aligned_taps(frit_onnx_node *node, frit_value start, frit_value span, int axis,
                         bool is_mean) {
    frit_graph *graph = node->graph;
    frit_expr bins =
        bin_count(node, frit_onnx_integer(node, axis ? "output_width" : "output_height", 1));
    frit_value width = BOTH(DIV, span, real_extent(span, bins));
    int64_t ratio = frit_onnx_integer(node, "sampling_ratio", 0);
    frit_value count = ratio > 0 ? like(span, (double)ratio) : OF(CEIL, width);
    frit_expr most = ratio > 0 ? frit_expr_index(graph->pool, ratio) : read_most(count, NULL);

    frit_value tap = real_count(span, frit_expr_times(most, 2), TAPS + axis, RANK);
    frit_value sample = OF(FLOOR, WITH(MUL, tap, 0.5));
    frit_value is_first = BOTH(EQUAL, tap, WITH(MUL, sample, 2));
    frit_value divisor = WITH(MAXIMUM, count, 1);
    frit_value within = WITH(ADD, BOTH(MINIMUM, sample, WITH(SUB, count, 1)), 0.5);
    frit_value p = BOTH(ADD, start, BOTH(MUL, real_count(span, bins, BINS + axis, RANK), width));
    p = BOTH(ADD, p, BOTH(DIV, BOTH(MUL, within, width), divisor));

    frit_value end = real_extent(p, frit_onnx_input(node, 0)->type.shape[2 + axis]);
    frit_value is_void = BOTH(OR, BOTH(OR, WITH(LESS, p, -1), BOTH(LESS, end, p)),
                              BOTH(LESS_EQUAL, count, is_mean ? sample : like(p, 0)));
    p = frit_op_clamp(graph, p, like(p, 0), WITH(SUB, end, 1));
    frit_value before = OF(FLOOR, p), past = BOTH(SUB, p, before);
    frit_value weights = override(choose(is_first, BOTH(SUB, like(p, 1), past), past), is_void, 0);
    return (taps){choose(is_first, before, WITH(ADD, before, 1)),
                  is_mean ? BOTH(DIV, weights, divisor) : weights};
}

/* The mode "max" takes the largest weighted tap, as ONNX's reference and ONNX Runtime do. */
static frit_value roi_align(frit_onnx_node *node) {
    static const char *const origins[] = {"half_pixel", "output_half_pixel", NULL};
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), boxes = read_boxes(node, 4);
    frit_value images = frit_onnx_input(node, 2);
    frit_op_require_shape(graph, node->op->name, "the batch indices", images,
                          (frit_extents){1, boxes->type.shape});
    bool is_mean = !frit_onnx_choice(node, "mode", (const char *[]){"avg", "max", NULL});
    bool shifts = frit_onnx_text(node, "coordinate_transformation_mode")
                      ? !frit_onnx_choice(node, "coordinate_transformation_mode", origins)
                      : node->opset >= 16;
    boxes = WITH(SUB, WITH(MUL, boxes, frit_onnx_real(node, "spatial_scale", 1)), shifts ? 0.5 : 0);
    taps along[2];
    for (int i = 0; i < 2; i++) {
        frit_value start = frit_op_component(graph, boxes, 1 - i);
        frit_value span = BOTH(SUB, frit_op_component(graph, boxes, 3 - i), start);
        along[i] = aligned_taps(node, start, shifts ? span : WITH(MAXIMUM, span, 1), i, is_mean);
    }
    images = frit_op_unsqueeze(graph, images, frit_axes_range(graph, 1, RANK));
    frit_value read = read_pixels(x, images, (frit_value[]){along[0].pixels, along[1].pixels});
    frit_value weights = for_each_channel(BOTH(MUL, along[0].weights, along[1].weights));
    return pool_taps(is_mean ? FRIT_OP_REDUCE_SUM : FRIT_OP_REDUCE_MAX, BOTH(MUL, read, weights));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_regions[] = {
    {"GridSample", grid_sample,  FRIT_NUMBERS, 0},
    {"AffineGrid", affine_grid,  FRIT_FLOATS,  0},
    {"MaxRoiPool", max_roi_pool, FRIT_FLOATS,  0},
    {"RoiAlign",   roi_align,    FRIT_FLOATS,  0},
    {0},
};
/* clang-format on */
