/* The rules for branches and loops. Conditions are exact, so that the oracle takes the same way. */
#include "graph/control.h"
#include "ops/constants.h"
#include "ops/named.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"
#include "rules.h"

static frit_value build(frit_body *body, const char *op, frit_value x, frit_value y) {
    return frit_build_named(body->graph, op, y ? 2 : 1, (frit_value[]){x, y}, NULL).items[0];
}

static frit_value outer_leaf(drawing *d, frit_body *body, frit_dtype dtype, frit_expr_list shape) {
    return frit_body_capture(body, draw_leaf(d, dtype, shape));
}

static frit_value times_matrix(drawing *d, frit_body *body, frit_value x) {
    frit_expr side = x->type.shape[x->type.rank - 1];
    frit_expr_list square = {(frit_expr[]){side, side}, 2, 2};
    if (volume(d, as_extents(square)) > d->budget) return x;
    return build(body, "matmul", x, outer_leaf(d, body, x->type.dtype, square));
}

static frit_value draw_change(drawing *d, frit_body *body, frit_value x, int depth);

static frit_value inner_loop(drawing *d, frit_body *outer, frit_value x, int depth) {
    frit_body body = frit_body_new(outer->graph);
    frit_body_yield(&body, draw_change(d, &body, frit_body_carry(&body, x), depth + 1));
    return frit_emit_loop(&body, constant(d, between(d->dice, 0, 2)), false)->results;
}

/* A value of the type of x. Only some can be computed over x, and some have work to hoist. */
static frit_value draw_change(drawing *d, frit_body *body, frit_value x, int depth) {
    int kind = between(d->dice, 0, depth ? 2 : 6), last = x->type.rank - 1;
    if (kind == 0) return x;
    if (kind == 1 || last < 0) return build(body, "neg", x, NULL);
    if (kind == 2)
        return frit_op_slice_axis(body->graph, x, last, frit_expr_plus(x->type.shape[last], -1),
                                  x->type.shape[last], -1);
    if (kind == 3) return times_matrix(d, body, x);
    if (kind == 4) return inner_loop(d, body, x, depth);
    frit_value other = outer_leaf(d, body, x->type.dtype, shape_of(d, x));
    return build(body, "sub", x, kind == 5 ? other : build(body, "mul", other, other));
}

static frit_value draw_changes(drawing *d, frit_body *body, frit_value x) {
    x = draw_change(d, body, x, 0);
    return chance(d->dice, 50) ? x : draw_change(d, body, x, 0);
}

/* From 0 to 3, and not the same in every round. */
static frit_expr draw_count(drawing *d) {
    int64_t sizes[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) sizes[round] = between(d->dice, 0, 3);
    return d->symbolic ? new_extent(d, sizes) : constant(d, sizes[0]);
}

static frit_value count_from_data(drawing *d) {
    recipe how = draw_recipe(d, DATA_WHOLE);
    frit_value count = add_leaf(d, LEAF_INPUT, FRIT_I32, (frit_expr_list){0}, how);
    return frit_op_with_scalar(d->graph, FRIT_OP_AND, count, 3);
}

static frit_value is_positive(frit_graph *graph, frit_value count) {
    return frit_op_binary(graph, FRIT_OP_LESS, frit_op_scalar_like(graph, count, 0), count);
}

frit_value draw_branch(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_value condition = chance(d->dice, 50) ? is_positive(d->graph, count_from_data(d))
                                               : frit_op_extent(d->graph, draw_count(d));
    frit_body then = frit_body_new(d->graph);
    frit_body_yield(&then, draw_changes(d, &then, frit_body_capture(&then, x)));
    frit_body otherwise = frit_body_otherwise(&then);
    frit_body_yield(&otherwise, draw_changes(d, &otherwise, frit_body_capture(&otherwise, x)));
    return frit_emit_branch(condition, &then, &otherwise)->results;
}

frit_value draw_while(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0), count = count_from_data(d);
    frit_body body = frit_body_new(d->graph);
    x = frit_body_carry(&body, x);
    frit_value left =
        frit_op_with_scalar(body.graph, FRIT_OP_SUB, frit_body_carry(&body, count), 1);
    frit_body_yield(&body, is_positive(body.graph, left));
    frit_body_yield(&body, draw_changes(d, &body, x));
    frit_body_yield(&body, left);
    return frit_emit_while(is_positive(d->graph, count), &body)->results;
}

/* Two carried values, which may change places, take in the slices of the operand. */
frit_value draw_loop(drawing *d, const rule *r) {
    frit_value xs = draw_operand(d, r->kinds, 1);
    frit_expr_list shape = shape_of(d, xs), slice = {shape.items + 1, shape.count - 1, 0};
    frit_expr length = shape.items[0];
    if (volume(d, (frit_extents){1, &length}) > 5) {
        length = frit_expr_min(length, draw_count(d));
        xs = frit_op_slice_axis(d->graph, xs, 0, constant(d, 0), length, 1);
    }
    frit_body body = frit_body_new(d->graph);
    frit_value a = frit_body_carry(&body, draw_leaf(d, xs->type.dtype, slice));
    frit_value b = frit_body_carry(&body, draw_leaf(d, xs->type.dtype, slice));
    frit_value next = draw_changes(d, &body, build(&body, "add", a, frit_body_slice(&body, xs)));
    bool swaps = chance(d->dice, 50);
    frit_body_yield(&body, swaps ? b : next);
    frit_body_yield(&body, swaps ? next : draw_changes(d, &body, b));
    frit_body_yield(&body, chance(d->dice, 50) ? next : build(&body, "sub", a, b));
    return frit_emit_loop(&body, length, chance(d->dice, 30))->results;
}
