#include "openings.h"

#include <math.h>

#include "graph/parse.h"
#include "ops/arrangements.h"
#include "ops/constants.h"

enum {
    OPENED_EVERY = 13, /* seeds; it is prime to the size of a batch */
    BUDGET = 80000,
    PAST_THE_CACHE = 70000, /* floats, of which half the second-level cache holds fewer */
};

#define SHAPE(...)                                                                                 \
    (frit_expr_list) {                                                                             \
        (frit_expr[]){__VA_ARGS__}, FRIT_COUNT(((frit_expr[]){__VA_ARGS__})), 0                    \
    }
#define OP(d, op, attributes, ...)                                                                 \
    apply(d, op, FRIT_COUNT(((frit_value[]){__VA_ARGS__})), (frit_value[]){__VA_ARGS__},           \
          frit_parse_attributes((d)->graph, attributes))
#define TEXT(d, ...) frit_format((d)->arena, __VA_ARGS__)

static frit_value new_leaf(drawing *d, leaf_kind kind, frit_dtype dtype, frit_expr_list shape) {
    return add_leaf(d, kind, dtype, shape, draw_recipe(d, d->style));
}

static frit_value new_input(drawing *d, frit_expr_list shape) {
    return new_leaf(d, LEAF_INPUT, d->dtype, shape);
}

/* Either this size, or a symbol, which the compiler has to take for large. */
static frit_expr size_or_symbol(drawing *d, int64_t size, int64_t largest) {
    if (!d->symbolic || chance(d->dice, 30)) return constant(d, size);
    int64_t sizes[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        sizes[round] = chance(d->dice, 20) ? 1 : between(d->dice, 2, largest);
    return new_extent(d, sizes);
}

/* ---- Between the parts ---- */

static frit_value shifted(drawing *d, frit_value x, int axis) {
    int distance = between(d->dice, -2, 2);
    frit_value zero = frit_op_scalar_like(d->graph, x, 0);
    return frit_op_pad_axis(d->graph, x, zero, axis, constant(d, distance), constant(d, -distance));
}

static frit_value added_in_place(drawing *d, frit_value x) {
    frit_value old = new_input(d, shape_of(d, x));
    return OP(d, "copy", "", OP(d, "add", "", x, old), old);
}

/* A value on the way at times has a second reader, or goes through an op that keeps its shape and
 * that the optimizations of its neighbours do not expect. */
static frit_value perhaps_disturbed(drawing *d, frit_value x) {
    if (chance(d->dice, 70)) return x;
    int axis = between(d->dice, 0, x->type.rank - 1);
    const char *one = TEXT(d, "axis=%d", axis), *list = TEXT(d, "axes=[%d]", axis);
    switch (between(d->dice, 0, 9)) {
    case 0: add_candidate(d, OP(d, "max", list, x)); return x;
    case 1: return OP(d, "softmax", list, x);
    case 2: return OP(d, "flip", list, x);
    case 3: return OP(d, "cumulative_max", one, x);
    case 4: return OP(d, "sub", "", x, OP(d, "max", TEXT(d, "%s keep_axes=true", list), x));
    case 5: return OP(d, "add", "", x, draw_partner(d, d->dtype, shape_of(d, x)));
    case 6: x = shifted(d, x, axis); return OP(d, "add", "", x, shifted(d, x, axis));
    case 7: return added_in_place(d, x);
    default: add_candidate(d, x); return x;
    }
}

/* ---- Products ---- */

static frit_value draw_deep_product(drawing *d, const rule *r) {
    d->symbolic = false;
    d->budget = 150000;
    return draw_matmul(d, r);
}

static frit_value draw_activation(drawing *d, frit_value x) {
    static const char *const ops[] = {"clone", "relu", "tanh", "softmax", "layer_norm", "rms_norm"};
    return perhaps_disturbed(d, OP(d, ONE_OF(d->dice, ops), "", x));
}

static frit_value draw_layer(drawing *d, frit_value x, frit_expr width) {
    leaf_kind kind = chance(d->dice, 60) ? LEAF_FROZEN : LEAF_INPUT;
    frit_value w = new_leaf(d, kind, d->dtype, SHAPE(x->type.shape[x->type.rank - 1], width));
    x = OP(d, "matmul", "", x, w);
    if (chance(d->dice, 40)) x = OP(d, "add", "", x, draw_leaf(d, d->dtype, SHAPE(width)));
    return draw_activation(d, x);
}

/* Thin layers over many rows, which go through them in bands. */
static frit_value draw_layers(drawing *d, const rule *r) {
    (void)r;
    static const int64_t widths[] = {2, 5, 16, 17, 32, 33, 100}, inners[] = {1, 2, 13, 96, 100};
    int64_t width = ONE_OF(d->dice, widths), inner = ONE_OF(d->dice, inners);
    int64_t outer = PAST_THE_CACHE / width / inner + between(d->dice, 1, 3);
    frit_expr rows = size_or_symbol(d, outer, outer / 4 + 3);
    frit_expr depth = constant(d, between(d->dice, 2, width < 8 ? width : 8));
    frit_value x = new_input(d, SHAPE(rows, constant(d, inner), depth));
    x = draw_layer(d, x, size_or_symbol(d, width, width));
    if (chance(d->dice, 70)) x = draw_layer(d, x, constant(d, between(d->dice, 1, 9)));
    if (chance(d->dice, 60)) return x;
    const char *axes = chance(d->dice, 50) ? "axes=[1,2]" : "axes=[2]";
    return OP(d, chance(d->dice, 50) ? "sum" : "softmax", axes, x);
}

/* ---- Attention ---- */

static frit_value place_along(drawing *d, frit_value scores, int axis) {
    return frit_op_iota(d->graph, (frit_extents){2, scores->type.shape + 1}, axis);
}

/* Causal, from any diagonal and perhaps within a window or of the first key; or given. */
static frit_value draw_mask(drawing *d, frit_value scores) {
    const frit_expr *shape = scores->type.shape;
    if (chance(d->dice, 25)) return new_leaf(d, LEAF_INPUT, FRIT_BOOL, SHAPE(shape[1], shape[2]));
    frit_value key = place_along(d, scores, 1);
    frit_value behind = OP(d, "sub", "", place_along(d, scores, 0), key);
    frit_value first = frit_op_scalar_like(d->graph, behind, -between(d->dice, 0, 20));
    frit_value mask = OP(d, "greater_equal", "", behind, first);
    if (chance(d->dice, 80)) return mask;
    frit_value window = frit_op_scalar_like(d->graph, behind, 150);
    mask = OP(d, "and", "", mask, OP(d, "less", "", behind, window));
    return OP(d, "or", "", mask, OP(d, "equal", "", key, frit_op_scalar_like(d->graph, key, 0)));
}

static frit_value masked(drawing *d, frit_value scores) {
    frit_value mask = draw_mask(d, scores);
    frit_value hidden = frit_op_scalar_like(d->graph, scores, -INFINITY);
    if (chance(d->dice, 60)) return OP(d, "where", "", mask, scores, hidden);
    frit_value seen = frit_op_scalar_like(d->graph, scores, 0);
    return OP(d, "add", "", scores, OP(d, "where", "", mask, seen, hidden));
}

/* Keys or values, which at times are a cache with some more positions, and then an output too. */
static frit_value draw_positions(drawing *d, frit_expr heads, frit_expr past, frit_expr fresh) {
    frit_expr depth = constant(d, 4 * between(d->dice, 1, 2));
    frit_value old = new_input(d, SHAPE(heads, past, depth));
    if (!fresh) return old;
    frit_value all = OP(d, "concat", "axis=1", old, new_input(d, SHAPE(heads, fresh, depth)));
    add_candidate(d, all);
    return all;
}

static frit_value draw_attention(drawing *d, const rule *r) {
    (void)r;
    static const int64_t key_counts[] = {2, 5, 16, 17, 33, 64, 100, 260};
    int64_t key_count = ONE_OF(d->dice, key_counts);
    frit_expr queries = size_or_symbol(d, PAST_THE_CACHE / key_count + between(d->dice, 1, 3), 220);
    bool has_few_heads = frit_expr_is_constant(queries) || key_count > 33 || chance(d->dice, 30);
    frit_expr heads = has_few_heads ? size_or_symbol(d, 1, 2) : constant(d, 12);
    frit_expr past = size_or_symbol(d, key_count, key_count);
    frit_expr fresh = chance(d->dice, 25) ? constant(d, between(d->dice, 1, 3)) : NULL;
    frit_value keys = draw_positions(d, heads, past, fresh);
    frit_value values = draw_positions(d, heads, past, fresh);
    frit_value scores = new_input(d, SHAPE(heads, queries, keys->type.shape[2]));
    scores = OP(d, "matmul", "", scores, OP(d, "transpose", "axes=[0,2,1]", keys));
    scores = perhaps_disturbed(d, scores);
    if (chance(d->dice, 50))
        scores = OP(d, "mul", "", scores, frit_op_scalar_like(d->graph, scores, 0.35));
    if (chance(d->dice, 80)) scores = perhaps_disturbed(d, masked(d, scores));
    return OP(d, "matmul", "", perhaps_disturbed(d, OP(d, "softmax", "", scores)), values);
}

/* ---- Narrow weights ---- */

static frit_value draw_narrow_matrix(drawing *d, int64_t rows, int64_t columns, int depth_axis) {
    static const frit_dtype dtypes[] = {FRIT_I8, FRIT_U8, FRIT_I4,     FRIT_U4,     FRIT_I2,
                                        FRIT_U2, FRIT_I4, FRIT_F4E2M1, FRIT_F8E4M3, FRIT_BF16};
    static const int64_t blocks[] = {3, 8, 16, 32, 1000};
    frit_expr_list shape = SHAPE(constant(d, rows), constant(d, columns));
    frit_dtype dtype = ONE_OF(d->dice, dtypes);
    frit_value codes = new_leaf(d, LEAF_FROZEN, dtype, shape);
    if (dtype == FRIT_BF16 || chance(d->dice, 10)) return converted(d, codes, d->dtype);
    int64_t block = ONE_OF(d->dice, blocks);
    shape.items[depth_axis] = frit_expr_over_up(shape.items[depth_axis], block);
    frit_value scales = new_leaf(d, LEAF_FROZEN, d->dtype, shape);
    return OP(d, "dequantize", TEXT(d, depth_axis ? "block=[1,%d]" : "block=[%d,1]", (int)block),
              codes, scales);
}

static frit_value draw_narrow_product(drawing *d, const rule *r) {
    (void)r;
    static const int64_t depths[] = {9, 16, 24, 32, 64, 70, 128, 288, 544},
                         row_counts[] = {1, 1, 2, 3, 5, 8, 9, 30};
    int64_t depth = ONE_OF(d->dice, depths), columns = between(d->dice, 1, 100);
    frit_expr rows = size_or_symbol(d, ONE_OF(d->dice, row_counts), 14);
    frit_value x = new_input(d, SHAPE(rows, constant(d, depth)));
    if (chance(d->dice, 50)) {
        frit_value matrix = draw_narrow_matrix(d, depth, columns, 0);
        return perhaps_disturbed(d, OP(d, "matmul", "", x, matrix));
    }
    frit_value table = draw_narrow_matrix(d, columns, depth, 1);
    if (chance(d->dice, 30)) {
        recipe how = draw_recipe(d, DATA_INDICES);
        how.extent = columns;
        frit_value tokens = add_leaf(d, LEAF_INPUT, FRIT_I64, SHAPE(rows), how);
        x = OP(d, "add", "", x, OP(d, "take", "", table, tokens));
    }
    return perhaps_disturbed(d, OP(d, "matmul", "", x, OP(d, "transpose", "", table)));
}

/* ---- Images ---- */

/* With so many terms, all of about one size, Winograd's form keeps to the bound of any sum. */
static frit_value draw_wide_convolution(drawing *d, const rule *r) {
    (void)r;
    frit_expr from = constant(d, between(d->dice, 48, 56)), three = constant(d, 3);
    frit_expr to = constant(d, between(d->dice, 48, 66));
    frit_expr height = frit_expr_plus(size_or_symbol(d, between(d->dice, 12, 15), 8), 2);
    frit_expr width = frit_expr_plus(size_or_symbol(d, between(d->dice, 12, 15), 8), 2);
    frit_value x = new_input(d, SHAPE(constant(d, 1), from, height, width));
    frit_value filters = new_leaf(d, LEAF_FROZEN, d->dtype, SHAPE(to, from, three, three));
    int low = between(d->dice, 0, 1), high = between(d->dice, 0, 1);
    x = OP(d, "conv", TEXT(d, "low=[%d,%d] high=[%d,1]", low, low, high), x, filters);
    return perhaps_disturbed(d, x);
}

static frit_value draw_stencil(drawing *d, frit_value x) {
    int rows = between(d->dice, 1, 3), columns = between(d->dice, 1, 2);
    int above = between(d->dice, 0, rows - 1), below = between(d->dice, 0, rows - 1);
    const char *margins = TEXT(d, "low=[%d,0] high=[%d,%d]", above, below, columns - 1);
    if (chance(d->dice, 50))
        return OP(d, "max_pool", TEXT(d, "window=[%d,%d] %s", rows, columns, margins), x);
    frit_expr one = constant(d, 1);
    frit_expr_list shape = SHAPE(one, one, constant(d, rows), constant(d, columns));
    return OP(d, "conv", margins, x, draw_leaf(d, d->dtype, shape));
}

/* They share bands of rows, and compute the margins twice. */
static frit_value draw_stencils(drawing *d, const rule *r) {
    (void)r;
    int height = between(d->dice, 400, 420);
    frit_expr width = size_or_symbol(d, 2 * PAST_THE_CACHE / height, 70), one = constant(d, 1);
    frit_value x = new_input(d, SHAPE(one, one, constant(d, height), width));
    for (int left = between(d->dice, 2, 3); left > 0; left--)
        x = perhaps_disturbed(d, draw_stencil(d, x));
    return x;
}

/* ---- Choosing ---- */

const opening *choose_opening(drawing *d) {
    static const opening openings[] = {
        {{"matmul", draw_deep_product, FRIT_NUMBERS, 0}, true, true},
        {{"attention", draw_attention, FRIT_FLOATS, 0}, true, false},
        {{"narrow product", draw_narrow_product, FRIT_FLOATS, 0}, true, false},
        {{"layers", draw_layers, FRIT_FLOATS, 0}, true, false},
        {{"matmul", draw_deep_product, FRIT_NUMBERS, 0}, true, true},
        {{"attention", draw_attention, FRIT_FLOATS, 0}, true, false},
        {{"narrow product", draw_narrow_product, FRIT_FLOATS, 0}, true, false},
        {{"stencils", draw_stencils, FRIT_FLOATS, 0}, true, false},
        {{"wide convolution", draw_wide_convolution, FRIT_FLOATS, 0}, false, false},
    };
    if (d->seed % OPENED_EVERY) return NULL;
    const opening *chosen = &openings[d->seed / OPENED_EVERY % FRIT_COUNT(openings)];
    d->budget = BUDGET;
    d->symbolic = chance(d->dice, 60);
    if (!frit_dtype_is(d->dtype, chosen->rule.kinds)) d->dtype = FRIT_F32;
    if (!chosen->takes_any_data) d->style = DATA_PLAIN;
    return chosen;
}
