/* Resize and Upsample: their method, and the change that they ask of each axis. */
#include <math.h>
#include <string.h>

#include "formats/onnx/extents.h"
#include "formats/onnx/resampling.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/pointwise.h"

enum { X, REGION, SCALES, SIZES }; /* the inputs */
enum { LARGEST_SCALE = 1 << 20 };

/* Upsample and the first Resize have scales as their second input, and one attribute. */
static bool is_old(const frit_onnx_node *node) {
    return node->opset < 11 || strcmp(node->op->name, "Upsample") == 0;
}

static method read_method(frit_onnx_node *node) {
    static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const mappings[] = {
        "half_pixel",         "pytorch_half_pixel", "half_pixel_symmetric", "align_corners",
        "tf_crop_and_resize", "asymmetric",         "tf_half_pixel_for_nn", NULL};
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    method how = {node, node->graph, .filter = (filter)frit_onnx_choice(node, "mode", filters),
                  .rounding = OUTWARD, .mapping = STARTS};
    if (is_old(node)) return how;
    how.rounding = (rounding)frit_onnx_choice(node, "nearest_mode", roundings);
    how.mapping = (mapping)frit_onnx_choice(node, "coordinate_transformation_mode", mappings);
    how.cubic_slope = frit_onnx_real(node, "cubic_coeff_a", -0.75);
    how.antialias = frit_onnx_flag(node, "antialias", false);
    how.exclude_outside = frit_onnx_flag(node, "exclude_outside", false);
    how.policy = (policy)frit_onnx_choice(node, "keep_aspect_ratio_policy", policies);
    how.outside = frit_onnx_real(node, "extrapolation_value", 0);
    if (frit_onnx_has_input(node, REGION)) frit_onnx_input(node, REGION);
    return how;
}

static bool is_given(frit_onnx_node *node, int input) {
    return frit_onnx_has_input(node, input) &&
           !frit_type_is_empty(frit_onnx_input(node, input)->type);
}

/* The first convergent of its continued fraction that rounds to the scale: 7/10 for 0.7f. */
static void scale_by_fraction(frit_onnx_node *node, change *c, double scale) {
    double rest = scale;
    if (!(scale >= 1.0 / LARGEST_SCALE && scale <= LARGEST_SCALE))
        FRIT_ONNX_INVALID(node, "the scale %g is not between 2^-20 and 2^20", scale);
    double gained = 1, per = 0, earlier_gained = 0, earlier_per = 1;
    while (per == 0 || (float)(gained / per) != (float)scale) {
        double whole = floor(rest);
        double next_gained = whole * gained + earlier_gained, next_per = whole * per + earlier_per;
        earlier_gained = gained, earlier_per = per, gained = next_gained, per = next_per;
        if (rest > whole) rest = 1 / (rest - whole);
    }
    c->gained = frit_expr_index(node->graph->pool, (int64_t)gained);
    c->per = frit_expr_index(node->graph->pool, (int64_t)per);
    frit_expr longest = frit_expr_index(node->graph->pool, INT64_MAX / (int64_t)gained);
    frit_graph_require(node->graph, frit_expr_le(c->from, longest),
                       "axis %d must be short enough to scale by %g", c->axis, scale);
    c->to = frit_expr_over(frit_expr_mul(c->from, c->gained), (int64_t)per);
}

static void scale_by(frit_onnx_node *node, change *c, frit_value scale) {
    frit_graph *graph = node->graph;
    if (scale->type.dtype != FRIT_F32) FRIT_ONNX_INVALID(node, "the scales must be float32");
    frit_expr known = frit_onnx_known_scalar(node->importer, scale);
    if (known && known->dtype == FRIT_F32) {
        scale_by_fraction(node, c, known->number.real);
        return;
    }
    c->scale = frit_op_convert(graph, scale, FRIT_F64);
    frit_value least = frit_op_scalar_like(graph, scale, 1.0 / LARGEST_SCALE);
    frit_value moderate =
        frit_op_clamp(graph, scale, least, frit_op_scalar_like(graph, scale, LARGEST_SCALE));
    frit_onnx_check(node, frit_op_binary(graph, FRIT_OP_EQUAL, scale, moderate),
                    "a scale is not between 2^-20 and 2^20");
    c->to = frit_onnx_read(node, frit_onnx_scaled_size(c->from, c->scale), NULL);
}

static frit_value_list read_scales(frit_onnx_node *node) {
    if (node->opset >= 9) return frit_onnx_items_input(node, is_old(node) ? 1 : SCALES);
    const Frit__Onnx__Attribute *given = frit_onnx_attribute(node, "scales", FRIT_ONNX_REALS);
    frit_value_list scales = {0};
    for (size_t i = 0; given && i < given->n_reals; i++)
        FRIT_PUSH(node->importer->scratch, &scales,
                  frit_op_scalar(node->graph, FRIT_F32, (frit_number){.real = given->reals[i]}));
    return scales;
}

/* Gives every axis the least or the greatest of the scales, and rounds the sizes to suit. */
static void keep_aspect_ratio(policy wanted, int count, change *changes) {
    frit_expr gained = changes[0].gained, per = changes[0].per;
    for (int i = 1; i < count; i++) {
        frit_expr own = frit_expr_mul(changes[i].gained, per),
                  best = frit_expr_mul(gained, changes[i].per);
        frit_expr wins = wanted == NOT_LARGER ? frit_expr_lt(own, best) : frit_expr_lt(best, own);
        gained = frit_expr_select(wins, changes[i].gained, gained);
        per = frit_expr_select(wins, changes[i].per, per);
    }
    for (change *c = changes; c < changes + count; c++) {
        frit_expr doubled = frit_expr_times(frit_expr_mul(c->from, gained), 2);
        *c = (change){c->axis, c->from,
                      frit_expr_div(frit_expr_add(doubled, per), frit_expr_times(per, 2)),
                      .gained = gained, .per = per};
    }
}

static void read_region(frit_onnx_node *node, int count, change *changes) {
    frit_value_list region = frit_onnx_items_input(node, REGION);
    frit_onnx_check_length(node, "roi", region.count, 2 * count);
    for (int i = 0; i < count; i++) {
        changes[i].begin = frit_op_convert(node->graph, region.items[i], FRIT_F64);
        changes[i].end = frit_op_convert(node->graph, region.items[count + i], FRIT_F64);
    }
}

static const change *read_changes(const method *how, frit_value x, frit_integers axes) {
    frit_onnx_node *node = how->node;
    bool has_scales = is_old(node) || is_given(node, SCALES);
    if (!is_old(node) && has_scales == is_given(node, SIZES))
        FRIT_ONNX_INVALID(node, "it needs either scales or sizes");
    frit_value_list scales = has_scales ? read_scales(node) : (frit_value_list){0};
    frit_extents sizes = has_scales ? (frit_extents){0} : frit_onnx_extents_input(node, SIZES);
    if (scales.count + sizes.count != axes.count)
        FRIT_ONNX_INVALID(node, "it has %d %s for %d axes", scales.count + sizes.count,
                          has_scales ? "scales" : "sizes", axes.count);
    change *changes = FRIT_NEW(node->importer->scratch, change, axes.count);
    for (int i = 0; i < axes.count; i++) {
        change *c = &changes[i];
        *c = (change){(int)axes.items[i], .from = x->type.shape[axes.items[i]]};
        if (has_scales) scale_by(node, c, scales.items[i]);
        if (!has_scales) c->to = c->gained = sizes.items[i], c->per = c->from;
    }
    if (sizes.count && how->policy != STRETCH) keep_aspect_ratio(how->policy, axes.count, changes);
    if (how->mapping == CROP) read_region(node, axes.count, changes);
    return changes;
}

static frit_value as_floats(frit_onnx_node *node, frit_value x) {
    frit_dtype dtype = x->type.dtype;
    if (!frit_dtype_is(dtype, FRIT_FLOATS | FRIT_INTEGERS))
        FRIT_ONNX_UNSUPPORTED(node, "only floats and integers can be interpolated");
    bool fits_f32 = dtype == FRIT_F32 || frit_dtypes[dtype].size <= 2;
    return frit_op_convert(node->graph, x, fits_f32 ? FRIT_F32 : FRIT_F64);
}

static frit_value resize(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    method how = read_method(node);
    frit_value x = frit_onnx_input(node, X);
    frit_dtype dtype = x->type.dtype;
    if (how.filter != NEAREST) x = as_floats(node, x);
    frit_integers axes = frit_onnx_integers(node, "axes");
    axes = axes.count ? frit_axes_resolve(graph, node->op->name, axes, x->type.rank)
                      : frit_axes_range(graph, 0, x->type.rank);
    x = frit_onnx_resample(&how, x, axes.count, read_changes(&how, x, axes));
    if (x->type.dtype != dtype && frit_dtype_is(dtype, FRIT_INTEGERS))
        x = frit_op_unary(graph, FRIT_OP_ROUND_EVEN, x);
    return frit_op_convert(graph, x, dtype);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_resizes[] = {
    {"Resize",   resize, FRIT_EVERY, 0},
    {"Upsample", resize, FRIT_EVERY, 0},
    {0},
};
/* clang-format on */
