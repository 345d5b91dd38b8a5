/* Rules for the compositions that create, arrange, index, sort, sample and draw. */
#include <string.h>

#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "rules.h"

static bool is(const rule *r, const char *op) {
    return strcmp(r->op, op) == 0;
}

static int any_axis(drawing *d, frit_value x) {
    return between(d->dice, 0, x->type.rank - 1);
}

static frit_integers some_axes(drawing *d, int rank, int count) {
    return (frit_integers){count, draw_permutation(d, rank).items};
}

static frit_expr_list as_list(frit_extents extents) {
    return (frit_expr_list){(frit_expr *)extents.items, extents.count, extents.count};
}

static frit_value new_input(drawing *d, frit_dtype dtype, frit_extents shape, data_style style) {
    return add_leaf(d, LEAF_INPUT, dtype, as_list(shape), draw_recipe(d, style));
}

/* A new operand of about `limit` elements, for an op whose result may be much larger. */
static frit_value small_operand(drawing *d, const rule *r, int rank, int64_t limit) {
    return draw_leaf(d, draw_dtype(d, r->kinds), draw_shape(d, rank, limit));
}

/* ---- Creating and arranging ---- */

static frit_value draw_filled(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_value fill = draw_partner(d, x->type.dtype, (frit_expr_list){0});
    frit_attributes a = {
        .given = HAS(SHAPE) | HAS(DTYPE), .shape = frit_shape_of(x), .dtype = x->type.dtype};
    return frit_op_add(d->graph, x, apply(d, r->op, is(r, "full"), &fill, a));
}

static frit_value draw_arange(drawing *d, const rule *r) {
    frit_attributes a = {.given = HAS(START) | HAS(STOP) | HAS(STEP),
                         .start = draw_extent(d, 9),
                         .stop = draw_extent(d, d->budget)};
    a.step = chance(d->dice, 15) ? -2 : between(d->dice, 1, 3);
    return apply(d, r->op, 0, NULL, a);
}

static frit_value draw_over_axes(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_integers axes = some_axes(d, x->type.rank, between(d->dice, 1, x->type.rank));
    return apply_to(d, r->op, x, (frit_attributes){.given = HAS(AXES), .axes = axes});
}

static frit_value draw_column_major(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 2);
    frit_extents shape = frit_extents_at(d->graph, x, some_axes(d, x->type.rank, x->type.rank));
    return apply_to(d, r->op, x, (frit_attributes){.given = HAS(SHAPE), .shape = shape});
}

static frit_value draw_repeats(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_expr times = draw_extent(d, 3);
    frit_attributes a = {
        .given = HAS(AXIS) | HAS(REPEATS), .axis = any_axis(d, x), .repeats = {1, &times}};
    return apply_to(d, r->op, x, a);
}

static frit_value draw_pad_to_match(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_value reference = small_operand(d, r, x->type.rank, 60);
    frit_attributes a = {.given = HAS(AXIS), .axis = any_axis(d, x)};
    return apply(d, r->op, 2, (frit_value[]){x, reference}, a);
}

static frit_value draw_slice_assign(drawing *d, const rule *r) {
    const frit_node *slice = draw_slice(d, &(rule){.op = "slice", .kinds = r->kinds})->node;
    frit_value x = slice->operands[0];
    frit_value update = draw_partner(d, x->type.dtype, shape_of(d, slice->results));
    return apply(d, r->op, 2, (frit_value[]){x, update}, slice->attributes);
}

static frit_value draw_matrices(drawing *d, const rule *r) {
    bool embeds = is(r, "embed_diagonal");
    frit_value x =
        embeds ? small_operand(d, r, between(d->dice, 1, 2), 33) : draw_operand(d, r->kinds, 2);
    frit_attributes a = {.given = HAS(AXES), .axes = some_axes(d, x->type.rank + embeds, 2)};
    a.k = a.offset = frit_expr_plus(draw_extent(d, 4), -2);
    if (!is(r, "swap_axes")) a.given |= embeds || is(r, "diagonal") ? HAS(OFFSET) : HAS(K);
    return apply_to(d, r->op, x, a);
}

/* ---- Indexing ---- */

/* Along an axis that may be empty, indices can only be dropped. */
static frit_attributes draw_bounds(drawing *d, frit_expr extent) {
    static const char *const names[] = {"error", "clamp", "drop"};
    const char *bounds = smallest_size(d, extent) ? ONE_OF(d->dice, names) : "drop";
    return (frit_attributes){.given = HAS(BOUNDS), .bounds = bounds};
}

/* Some lie outside the axis, where the bounds allow that. */
static frit_value draw_positions(drawing *d, frit_extents shape, frit_expr extent,
                                 const char *bounds) {
    frit_dtype dtype = chance(d->dice, 50) ? FRIT_I32 : FRIT_I64;
    frit_expr reach = frit_expr_plus(extent, strcmp(bounds, "error") == 0 ? 0 : 2);
    return frit_op_binary(d->graph, FRIT_OP_REM_TRUNC, new_input(d, dtype, shape, DATA_EXTREME),
                          converted(d, frit_op_extent(d->graph, reach), dtype));
}

static frit_attributes with_combine(drawing *d, frit_attributes a, frit_value x) {
    a.given |= HAS(COMBINE);
    a.combine = draw_combiner(d, x->type.dtype, true);
    return a;
}

static frit_value draw_elements(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    int axis = any_axis(d, x);
    frit_attributes a = draw_bounds(d, x->type.shape[axis]);
    a.given |= HAS(AXIS);
    a.axis = axis;
    frit_extents shape = frit_extents_with(d->graph, x, axis, draw_extent(d, 4));
    frit_value indices = draw_positions(d, shape, x->type.shape[axis], a.bounds);
    if (!is(r, "scatter_elements")) return apply(d, r->op, 2, (frit_value[]){x, indices}, a);
    frit_value updates = draw_shaped(d, x->type.dtype, as_list(shape));
    return apply(d, r->op, 3, (frit_value[]){x, indices, updates}, with_combine(d, a, x));
}

static frit_value draw_coordinates(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 2);
    frit_integers axes = some_axes(d, x->type.rank, 2);
    frit_extents indexed = frit_extents_at(d->graph, x, axes);
    frit_attributes a = draw_bounds(d, frit_expr_mul(indexed.items[0], indexed.items[1]));
    a.given |= HAS(AXES);
    a.axes = axes;
    frit_extents shape = as_extents(draw_shape(d, between(d->dice, 0, 2), 9));
    frit_value rows = draw_positions(d, shape, indexed.items[0], a.bounds);
    frit_value columns = draw_positions(d, shape, indexed.items[1], a.bounds);
    frit_value read = apply(d, "index", 3, (frit_value[]){x, rows, columns}, a);
    if (is(r, "index")) return read;
    frit_value updates = draw_partner(d, x->type.dtype, shape_of(d, read));
    return apply(d, r->op, 4, (frit_value[]){x, updates, rows, columns}, with_combine(d, a, x));
}

static frit_value draw_boxes(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    bool is_single = strstr(r->op, "dynamic");
    frit_expr_list window = shape_of(d, x);
    for (int axis = 0; axis < window.count; axis++)
        if (chance(d->dice, 60))
            window.items[axis] = frit_expr_over_up(window.items[axis], between(d->dice, 2, 3));
    frit_attributes a = {.given = HAS(AXES) | HAS(BOUNDS),
                         .bounds = chance(d->dice, 50) ? "clamp" : "drop"};
    a.axes = some_axes(d, x->type.rank, between(d->dice, 1, x->type.rank));
    frit_extents count = as_extents(draw_shape(d, !is_single, 3));
    frit_value starts = draw_positions(
        d, frit_extents_join(d->graph, count, frit_extents_filled(d->graph, 1, a.axes.count)),
        constant(d, 3), a.bounds);
    if (is(r, "gather_windows") || is(r, "dynamic_slice")) {
        a.given |= is_single ? HAS(SHAPE) : HAS(WINDOW);
        a.shape = a.window = as_extents(window);
        return apply(d, r->op, 2, (frit_value[]){x, starts}, a);
    }
    frit_value updates = draw_shaped(
        d, x->type.dtype, as_list(frit_extents_join(d->graph, count, as_extents(window))));
    if (is_single) return apply(d, r->op, 3, (frit_value[]){x, updates, starts}, a);
    return apply(d, r->op, 3, (frit_value[]){x, starts, updates}, with_combine(d, a, x));
}

/* ---- Along axes ---- */

static frit_value draw_position(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    int axis = any_axis(d, x);
    if (!smallest_size(d, x->type.shape[axis])) return x;
    return apply_to(d, r->op, x, (frit_attributes){.given = HAS(AXIS), .axis = axis});
}

static frit_value draw_along_axis(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_attributes a = {.given = HAS(AXIS), .axis = any_axis(d, x)};
    a.descending = a.include_initial = chance(d->dice, 50);
    a.k = frit_expr_over_up(x->type.shape[a.axis], between(d->dice, 1, 4));
    if (is(r, "sort") || is(r, "top_k")) a.given |= HAS(DESCENDING);
    if (is(r, "top_k")) a.given |= HAS(K);
    if (is(r, "cumulative_sum") || is(r, "cumulative_prod")) a.given |= HAS(INCLUDE_INITIAL);
    return apply_to(d, r->op, x, a);
}

/* ---- Layers ---- */

static frit_value draw_embedding(drawing *d, const rule *r) {
    frit_expr shape[] = {constant(d, between(d->dice, 1, 9)), draw_extent(d, 33)};
    frit_value table = draw_leaf(d, draw_dtype(d, r->kinds), as_list((frit_extents){2, shape}));
    frit_extents places = as_extents(draw_shape(d, between(d->dice, 0, 2), d->budget / 33));
    frit_value indices = draw_positions(d, places, shape[0], "error");
    frit_attributes a = {.given = HAS(PADDING_INDEX) | HAS(SCALE_BY_FREQUENCY),
                         .padding_index = between(d->dice, -1, 0)};
    a.scale_by_frequency = chance(d->dice, 50);
    frit_value rows = apply(d, "embedding", 2, (frit_value[]){table, indices}, a);
    if (is(r, "embedding")) return rows;
    a.given |= HAS(SHAPE);
    a.shape = frit_shape_of(table);
    return apply(d, r->op, 2,
                 (frit_value[]){draw_shaped(d, table->type.dtype, shape_of(d, rows)), indices}, a);
}

static frit_value draw_cross_entropy(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    int64_t axis = any_axis(d, x);
    frit_attributes a = draw_bounds(d, x->type.shape[axis]);
    a.given |= HAS(AXIS);
    a.axis = axis;
    frit_integers others = frit_axes_except(d->graph, (frit_integers){1, &axis}, x->type.rank);
    frit_value labels =
        draw_positions(d, frit_extents_at(d->graph, x, others), x->type.shape[axis], a.bounds);
    return apply(d, r->op, 2, (frit_value[]){x, labels}, a);
}

static frit_value draw_linear(drawing *d, const rule *r) {
    frit_value operands[3] = {draw_operand(d, r->kinds, 1)};
    frit_type type = operands[0]->type;
    frit_expr shape[] = {draw_extent(d, 9), type.shape[type.rank - 1]};
    for (int i = 1; i < 3; i++)
        operands[i] = draw_leaf(d, type.dtype, as_list((frit_extents){3 - i, shape}));
    return apply(d, r->op, between(d->dice, 2, 3), operands, (frit_attributes){0});
}

static frit_value draw_cross(drawing *d, const rule *r) {
    frit_expr_list shape = draw_shape(d, between(d->dice, 1, 3), d->budget / 3);
    frit_attributes a = {.given = HAS(AXIS), .axis = between(d->dice, 0, shape.count - 1)};
    shape.items[a.axis] = constant(d, 3);
    frit_value x = draw_leaf(d, draw_dtype(d, r->kinds), shape);
    return apply(d, r->op, 2, (frit_value[]){x, draw_shaped(d, x->type.dtype, shape)}, a);
}

static frit_value draw_conv_transpose(drawing *d, const rule *r) {
    int spatial = between(d->dice, 1, 3);
    frit_attributes a = {.given = HAS(GROUPS) | HAS(STEPS) | HAS(DILATIONS),
                         .groups = between(d->dice, 1, 2)};
    frit_expr_list image = draw_shape(d, spatial + 2, d->budget / 30), filters = {0};
    image.items[1] = constant(d, a.groups * between(d->dice, 1, 9));
    FRIT_PUSH(d->arena, &filters, image.items[1]);
    FRIT_PUSH(d->arena, &filters, draw_extent(d, 9));
    integer_list steps = {0}, dilations = {0};
    for (int i = 0; i < spatial; i++) {
        image.items[2 + i] = frit_expr_max(image.items[2 + i], constant(d, 1));
        FRIT_PUSH(d->arena, &filters, constant(d, between(d->dice, 1, 3)));
        FRIT_PUSH(d->arena, &steps, between(d->dice, 1, 2));
        FRIT_PUSH(d->arena, &dilations, between(d->dice, 1, 2));
    }
    a.steps = as_integers(steps);
    a.dilations = as_integers(dilations);
    frit_value x = draw_leaf(d, draw_dtype(d, r->kinds), image);
    return apply(d, r->op, 2, (frit_value[]){x, draw_leaf(d, x->type.dtype, filters)}, a);
}

/* The points are eighths, so that no rounding decides which pixels they read. */
static frit_value draw_grid_sample(drawing *d, const rule *r) {
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    static const char *const bounds[] = {"zeros", "border", "reflection"};
    int spatial = between(d->dice, 1, 2);
    frit_value x = small_operand(d, r, spatial + 2, d->budget / 30);
    frit_expr_list shape = draw_shape(d, spatial + 2, 30);
    shape.items[0] = x->type.shape[0];
    shape.items[spatial + 1] = constant(d, spatial);
    frit_value whole =
        converted(d, new_input(d, FRIT_I32, as_extents(shape), DATA_PLAIN), x->type.dtype);
    frit_value grid = frit_op_with_scalar(d->graph, FRIT_OP_MUL, whole, 0.125);
    frit_attributes a = {.given = HAS(MODE) | HAS(BOUNDS) | HAS(ALIGN_CORNERS),
                         .mode = ONE_OF(d->dice, modes)};
    a.bounds = ONE_OF(d->dice, bounds);
    a.align_corners = chance(d->dice, 50);
    return apply(d, r->op, 2, (frit_value[]){x, grid}, a);
}

/* ---- Random numbers. A block takes many ops, so their shapes are small. ---- */

static frit_value draw_philox(drawing *d, const rule *r) {
    frit_expr counters[] = {draw_extent(d, 33), constant(d, 4)};
    frit_value counter = new_input(d, FRIT_U32, (frit_extents){2, counters}, DATA_EXTREME);
    frit_value key = new_input(d, FRIT_U32, frit_extents_filled(d->graph, 1, 2), DATA_EXTREME);
    return apply(d, r->op, 2, (frit_value[]){counter, key}, (frit_attributes){0});
}

static frit_value new_state(drawing *d) {
    frit_dtype dtype = chance(d->dice, 50) ? FRIT_U64 : FRIT_I64;
    return new_input(d, dtype, frit_extents_filled(d->graph, 1, 2), DATA_EXTREME);
}

static frit_value real(drawing *d, double value) {
    return frit_op_scalar(d->graph, FRIT_F32, (frit_number){.real = value});
}

static frit_value draw_random(drawing *d, const rule *r) {
    frit_value operands[] = {new_state(d), real(d, 0.25), real(d, 3)};
    frit_attributes a = {.given = HAS(SHAPE) | HAS(DTYPE), .dtype = draw_dtype(d, r->kinds)};
    a.shape = as_extents(draw_shape(d, between(d->dice, 0, 3), 200));
    int count = is(r, "random_bits") ? 1 : is(r, "random_bernoulli") ? 2 : 3;
    for (int i = 1; i < count && is(r, "random_integers"); i++)
        operands[i] = converted(d, operands[i], FRIT_I32);
    return apply(d, r->op, count, operands, a);
}

static frit_value draw_dropout(drawing *d, const rule *r) {
    frit_value operands[] = {new_state(d), small_operand(d, r, 2, 200), real(d, 0.25)};
    return apply(d, r->op, 3, operands, (frit_attributes){0});
}

static frit_value draw_multinomial(drawing *d, const rule *r) {
    frit_expr shape[] = {draw_extent(d, 5), constant(d, between(d->dice, 20, 40))};
    frit_value whole =
        converted(d, new_input(d, FRIT_U8, (frit_extents){2, shape}, DATA_EXTREME), FRIT_F32);
    frit_value operands[] = {new_state(d), frit_op_with_scalar(d->graph, FRIT_OP_ADD, whole, 1)};
    frit_attributes a = {.given = HAS(K) | HAS(REPLACEMENT), .k = draw_extent(d, 20)};
    a.replacement = chance(d->dice, 50);
    return apply(d, r->op, 2, operands, a);
}

const rule composed_rules[] = {
    {"zeros", draw_filled, FRIT_ALGEBRA, 1},
    {"ones", draw_filled, FRIT_ALGEBRA, 1},
    {"full", draw_filled, FRIT_ALGEBRA, 1},
    {"arange", draw_arange, 0, 1},
    {"flip", draw_over_axes, FRIT_VALUES, 1},
    {"swap_axes", draw_matrices, FRIT_VALUES, 1},
    {"reshape_column_major", draw_column_major, FRIT_VALUES, 1},
    {"tile", draw_repeats, FRIT_VALUES, 1},
    {"repeat", draw_repeats, FRIT_VALUES, 1},
    {"pad_to_match", draw_pad_to_match, FRIT_VALUES, 1},
    {"slice_assign", draw_slice_assign, FRIT_VALUES, 1},
    {"diagonal", draw_matrices, FRIT_VALUES, 1},
    {"embed_diagonal", draw_matrices, FRIT_VALUES, 1},
    {"tril", draw_matrices, FRIT_VALUES, 1},
    {"triu", draw_matrices, FRIT_VALUES, 1},
    {"gather_elements", draw_elements, FRIT_VALUES, 1},
    {"take_along_axis", draw_elements, FRIT_VALUES, 1},
    {"scatter_elements", draw_elements, FRIT_VALUES, 1},
    {"index", draw_coordinates, FRIT_VALUES, 1},
    {"index_put", draw_coordinates, FRIT_VALUES, 1},
    {"gather_windows", draw_boxes, FRIT_VALUES, 1},
    {"scatter_windows", draw_boxes, FRIT_VALUES, 1},
    {"dynamic_slice", draw_boxes, FRIT_VALUES, 1},
    {"dynamic_update_slice", draw_boxes, FRIT_VALUES, 1},
    {"argmax", draw_position, FRIT_ANY, 1},
    {"argmin", draw_position, FRIT_ANY, 1},
    {"var", draw_over_axes, FRIT_VALUES, 1},
    {"var_mean", draw_over_axes, FRIT_VALUES, 1},
    {"std", draw_over_axes, FRIT_VALUES, 1},
    {"cumulative_sum", draw_along_axis, FRIT_VALUES, 1},
    {"cumulative_prod", draw_along_axis, FRIT_VALUES, 1},
    {"cumulative_max", draw_along_axis, FRIT_ANY, 1},
    {"cumulative_min", draw_along_axis, FRIT_ANY, 1},
    {"sort", draw_along_axis, FRIT_ANY, 1},
    {"top_k", draw_along_axis, FRIT_ANY, 1},
    {"embedding", draw_embedding, FRIT_VALUES, 1},
    {"embedding_backward", draw_embedding, FRIT_FRACTIONS, 1},
    {"cross_entropy", draw_cross_entropy, FRIT_FLOATS, 1},
    {"linear", draw_linear, FRIT_ALGEBRA, 1},
    {"cross", draw_cross, FRIT_ALGEBRA, 1},
    {"conv_transpose", draw_conv_transpose, FRIT_ALGEBRA, 1},
    /* These make large kernels, so they are drawn only by the seeds that number them. */
    {"grid_sample", draw_grid_sample, FRIT_FLOATS, 0},
    {"philox", draw_philox, 0, 0},
    {"random_bits", draw_random, FRIT_KIND_UNSIGNED, 0},
    {"random_uniform", draw_random, FRIT_FLOATS, 0},
    {"random_normal", draw_random, FRIT_FLOATS, 0},
    {"random_bernoulli", draw_random, FRIT_ANY, 0},
    {"random_integers", draw_random, FRIT_INTEGERS, 0},
    {"random_multinomial", draw_multinomial, 0, 0},
    {"dropout", draw_dropout, FRIT_FLOATS, 0},
    {0},
};
