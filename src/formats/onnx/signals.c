/* Spectra, and the windows and filter banks that go with them. */
#include <math.h>

#include "formats/onnx/extents.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/complex.h"
#include "ops/creation.h"
#include "ops/fourier.h"
#include "ops/indexing.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Transforms. A signal's last axis holds one real part, or a real and an imaginary one. ----
 */

static frit_value read_signal(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_op_insist(graph, node->op->name, "the input", x, x->type.rank >= 2,
                   "have at least 2 axes");
    frit_expr parts = x->type.shape[x->type.rank - 1];
    frit_op_insist(graph, node->op->name, "the input", x,
                   frit_expr_is(parts, 1) || frit_expr_is(parts, 2),
                   "have a fixed last extent of 1 or 2");
    frit_value real = frit_op_component(graph, x, 0);
    if (frit_expr_is(parts, 1)) return real;
    return frit_op_complex(graph, real, frit_op_component(graph, x, 1));
}

static frit_value as_parts(frit_value z) {
    frit_graph *graph = z->node->graph;
    z = frit_op_unsqueeze(graph, z, frit_integers_filled(graph, 1, -1));
    if (!frit_is_complex(z)) return z;
    return frit_op_concat(graph, 2, (frit_value[]){frit_op_real(graph, z), frit_op_imag(graph, z)},
                          -1);
}

static frit_expr one_side_of(frit_expr length) {
    return frit_expr_plus(frit_expr_over(length, 2), 1);
}

static void require_positive(frit_onnx_node *node, const char *what, frit_expr size) {
    frit_graph_require(node->graph, frit_expr_lt(frit_expr_index(size->pool, 0), size),
                       "%s must be positive", what);
}

/* The last axis, cut or filled with zeros. */
static frit_value with_length(frit_value x, frit_expr length) {
    int last = x->type.rank - 1;
    return frit_op_pad_axis(x->node->graph, x, like(x, 0), last, frit_expr_index(length->pool, 0),
                            frit_expr_sub(length, x->type.shape[last]));
}

/* The whole spectrum of a real signal, from its first side. */
static frit_value both_sides(frit_value side, frit_expr length) {
    frit_graph *graph = side->node->graph;
    frit_value k = frit_op_count_along(graph, length, 0, 1);
    frit_value mirrored = BOTH(SUB, frit_op_extent(graph, length), k);
    frit_value z =
        frit_op_take(graph, with_length(side, one_side_of(length)), BOTH(MINIMUM, k, mirrored), -1);
    return choose(BOTH(LESS, mirrored, k), frit_op_conj(graph, z), z);
}

/* Times its length. */
static frit_value inverse_transform(frit_value z, frit_expr length, bool is_real_signal) {
    frit_graph *graph = z->node->graph;
    z = is_real_signal ? both_sides(z, length) : with_length(z, length);
    z = frit_op_conj(graph, frit_op_fourier(graph, frit_op_conj(graph, z), length));
    return is_real_signal ? frit_op_real(graph, z) : z;
}

static frit_expr transformed_axis(frit_onnx_node *node, int rank) {
    frit_graph *graph = node->graph;
    int64_t stated = node->opset < 20 ? frit_onnx_integer(node, "axis", 1) : -2;
    frit_expr axis =
        node->opset >= 20 && frit_onnx_has_input(node, 2)
            ? frit_onnx_axis_input(node, 2, rank)
            : frit_expr_index(graph->pool, frit_axis_resolve(graph, "DFT", stated, rank));
    frit_expr last_allowed = frit_expr_index(graph->pool, rank - 2);
    frit_graph_require(graph, frit_expr_le(axis, last_allowed),
                       "the axis must not be the last one");
    return frit_expr_min(axis, last_allowed);
}

static frit_value transform(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value z = read_signal(node);
    frit_onnx_line line = frit_onnx_line_along(z, transformed_axis(node, z->type.rank + 1));
    bool inverse = frit_onnx_flag(node, "inverse", false);
    bool one_sided = frit_onnx_flag(node, "onesided", false);
    frit_expr length = line.x->type.shape[line.axis];
    if (inverse && one_sided) length = frit_expr_times(frit_expr_plus(length, -1), 2);
    if (frit_onnx_has_input(node, 1)) length = frit_onnx_size_input(node, 1);
    require_positive(node, "the length of the transform", length);
    int last = line.x->type.rank - 1;
    z = frit_op_move_axis(graph, line.x, line.axis, last);
    z = inverse ? inverse_transform(z, length, one_sided)
                : frit_op_fourier(graph, with_length(z, length),
                                  one_sided ? one_side_of(length) : length);
    frit_value y =
        as_parts(frit_onnx_line_restore(line, frit_op_move_axis(graph, z, last, line.axis)));
    return inverse ? BOTH(DIV, y, as_dtype(frit_op_extent(graph, length), y->type.dtype)) : y;
}

static frit_value frames_of(frit_onnx_node *node, frit_value z, frit_expr length) {
    frit_graph *graph = node->graph;
    frit_expr step = frit_onnx_size_input(node, 1);
    require_positive(node, "frame_step", step);
    frit_expr room = frit_expr_sub(z->type.shape[1], length);
    frit_graph_require(graph, frit_expr_le(frit_expr_index(graph->pool, 0), room),
                       "the signal must be at least as long as a frame");
    if (frit_expr_is_constant(step))
        return frit_op_unfold_axis(graph, z, 1, length, step->number.integer);
    frit_expr count = frit_expr_plus(
        frit_expr_div(room, frit_expr_max(step, frit_expr_index(graph->pool, 1))), 1);
    frit_value starts =
        BOTH(MUL, frit_op_count_along(graph, count, 0, 2), frit_op_extent(graph, step));
    return frit_op_take(graph, z, BOTH(ADD, starts, frit_op_count_along(graph, length, 1, 2)), 1);
}

static frit_value short_time_transform(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_op_insist(graph, "STFT", "the signal", x, x->type.rank == 2 || x->type.rank == 3,
                   "have 2 or 3 axes");
    frit_value z = x->type.rank == 2 ? x : read_signal(node); /* PyTorch leaves out the parts */
    frit_value window = frit_onnx_optional_input_like(node, 2, x);
    frit_expr length = window && window->type.rank    ? window->type.shape[0]
                       : frit_onnx_has_input(node, 3) ? frit_onnx_size_input(node, 3)
                                                      : z->type.shape[1];
    require_positive(node, "the length of a frame", length);
    frit_value frames = frames_of(node, z, length);
    if (window) {
        frit_expr stated = frit_onnx_has_input(node, 3) ? frit_onnx_size_input(node, 3) : length;
        frit_op_require_shape(graph, "STFT", "the window", window, (frit_extents){1, &stated});
        frames = BOTH(MUL, frames, window);
    }
    bool one_sided = frit_onnx_flag(node, "onesided", true);
    return as_parts(frit_op_fourier(graph, frames, one_sided ? one_side_of(length) : length));
}

/* ---- Tables, which are computed in float64 ---- */

static frit_value real_count(frit_graph *graph, frit_expr count, int axis, int rank) {
    return as_dtype(frit_op_count_along(graph, count, axis, rank), FRIT_F64);
}

static frit_value as_output(frit_onnx_node *node, frit_value table) {
    return as_dtype(table, frit_onnx_dtype_attribute(node, "output_datatype", FRIT_F32));
}

/* level - first cos(angle) + second cos(2 angle), where the angle goes once around. */
static frit_value cosine_window(frit_onnx_node *node, double level, double first, double second) {
    frit_graph *graph = node->graph;
    frit_expr size = frit_onnx_size_input(node, 0);
    frit_expr period = frit_expr_plus(size, frit_onnx_flag(node, "periodic", true) ? 0 : -1);
    frit_value angle = BOTH(DIV, WITH(MUL, real_count(graph, size, 0, 1), 2 * M_PI),
                            frit_op_extent(graph, period));
    frit_value y = WITH(ADD, WITH(MUL, OF(COS, angle), -first), level);
    if (second != 0) y = BOTH(ADD, y, WITH(MUL, OF(COS, WITH(MUL, angle, 2)), second));
    return as_output(node, y);
}

static frit_value hann_window(frit_onnx_node *node) {
    return cosine_window(node, 0.5, 0.5, 0);
}

static frit_value hamming_window(frit_onnx_node *node) {
    if (node->opset < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
    double level = frit_onnx_real(node, "alpha", 0.54);
    return cosine_window(node, level, frit_onnx_real(node, "beta", 0.46), 0);
}

static frit_value blackman_window(frit_onnx_node *node) {
    return cosine_window(node, 0.42, 0.5, 0.08);
}

static frit_value real_input(frit_onnx_node *node, int index) {
    return as_dtype(frit_onnx_scalar_input(node, index, frit_onnx_input(node, index)->type.dtype),
                    FRIT_F64);
}

/* Band i is a triangle over the edges i, i + 1 and i + 2, which are evenly spaced in mels and then
 * rounded down to bins of the spectrum. The mel scale's constant factor cancels. */
static frit_value mel_weights(frit_onnx_node *node) {
    const double knee = 700; /* in hertz */
    frit_graph *graph = node->graph;
    frit_expr bands = frit_onnx_size_input(node, 0), length = frit_onnx_size_input(node, 1);
    frit_value low = OF(LOG1P, WITH(DIV, real_input(node, 3), knee));
    frit_value high = OF(LOG1P, WITH(DIV, real_input(node, 4), knee));
    frit_value step =
        BOTH(DIV, BOTH(SUB, high, low), frit_op_extent(graph, frit_expr_plus(bands, 2)));
    frit_value edges[3];
    for (int i = 0; i < 3; i++) {
        frit_value mels =
            BOTH(ADD, BOTH(MUL, WITH(ADD, real_count(graph, bands, 1, 2), i), step), low);
        frit_value scaled = BOTH(MUL, WITH(MUL, OF(EXPM1, mels), knee),
                                 frit_op_extent(graph, frit_expr_plus(length, 1)));
        edges[i] = OF(FLOOR, BOTH(DIV, scaled, real_input(node, 2)));
    }
    frit_value bin = real_count(graph, one_side_of(length), 0, 2);
    frit_value foot = choose(BOTH(LESS, bin, edges[1]), edges[0], edges[2]);
    frit_value slope = BOTH(DIV, BOTH(SUB, bin, foot), BOTH(SUB, edges[1], foot));
    frit_value is_outside =
        BOTH(OR, BOTH(LESS_EQUAL, bin, edges[0]), BOTH(LESS_EQUAL, edges[2], bin));
    return as_output(node, override(override(slope, is_outside, 0), BOTH(EQUAL, bin, edges[1]), 1));
}

/* clang-format off */
const frit_onnx_operator frit_onnx_signals[] = {
    {"DFT",             transform,            FRIT_FLOATS,      0},
    {"STFT",            short_time_transform, FRIT_FLOATS,      0},
    {"HannWindow",      hann_window,          FRIT_KIND_SIGNED, 0},
    {"HammingWindow",   hamming_window,       FRIT_KIND_SIGNED, 0},
    {"BlackmanWindow",  blackman_window,      FRIT_KIND_SIGNED, 0},
    {"MelWeightMatrix", mel_weights,          FRIT_KIND_SIGNED, 0},
    {0},
};
/* clang-format on */
