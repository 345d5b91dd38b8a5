/* Products of many complex terms, which no real primitive gives part by part.
 *
 * A reduction over known extents multiplies its terms in pairs until one is left.
 * The others have no fixed number of steps, so they multiply the terms' sizes and add their angles,
 * in float64, with the real form of the same op. */
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/shapes.h"
#include "transform/parts.h"

/* ---- By halves ---- */

/* Elements first, first + 2, ... along an axis, and then `fill`, up to `count` in all. */
static frit_value every_other(frit_value x, int axis, int64_t first, int64_t count, double fill) {
    frit_graph *graph = graph_of(x);
    frit_pool *pool = graph->pool;
    int64_t found = (x->type.shape[axis]->number.integer - first + 1) / 2;
    x = frit_op_slice_axis(graph, x, axis, frit_expr_index(pool, first),
                           frit_expr_index(pool, found), 2);
    return frit_op_pad_axis(graph, x, like(x, fill), axis, frit_expr_index(pool, 0),
                            frit_expr_index(pool, count - found));
}

static frit_parts halved(frit_parts z, int axis) {
    int64_t extent = z.re->type.shape[axis]->number.integer, count = extent ? (extent + 1) / 2 : 1;
    frit_parts halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] = (frit_parts){every_other(z.re, axis, i, count, 1),
                                 every_other(z.im, axis, i, count, 0)};
    return frit_parts_multiply(halves[0], halves[1]);
}

static bool has_known_terms(const frit_node *node) {
    if (node->op != FRIT_OP_REDUCE_PROD) return false;
    frit_integers axes = node->attributes.axes;
    for (int i = 0; i < axes.count; i++)
        if (!frit_expr_is_constant(node->operands[0]->type.shape[axes.items[i]])) return false;
    return true;
}

static frit_parts product_by_halves(const frit_node *node, frit_parts z) {
    frit_integers axes = node->attributes.axes;
    for (int i = 0; i < axes.count; i++)
        while (!frit_expr_is(z.re->type.shape[axes.items[i]], 1)) z = halved(z, (int)axes.items[i]);
    frit_extents shape = frit_shape_of(node->results);
    return (frit_parts){frit_op_reshape(graph_of(z.re), z.re, shape),
                        frit_op_reshape(graph_of(z.re), z.im, shape)};
}

/* ---- In polar form ---- */

/* The angle is QUARTERS of a turn, plus COARSE, plus FINE. The first two add up exactly, and the
 * third is too small for its rounding to tell, so the error grows no faster than a product's. */
enum { SIZE, QUARTERS, COARSE, FINE, FIELD_COUNT };

typedef struct polar {
    frit_value fields[FIELD_COUNT];
} polar;

static polar polar_of(frit_value term) {
    frit_parts z = converted(parts_of(term), FRIT_F64);
    frit_value is_steep = less(size_of(z.re), size_of(z.im));
    z = choose_parts(is_steep, over_i(z), z);
    frit_value is_left = is_below(z.re, 0);
    frit_value angle = real_atan2(choose(is_left, negated(z.im), z.im), size_of(z.re));
    frit_value coarse = times(rounded(times(angle, 0x1p20)), 0x1p-20);
    frit_value half_turn = choose(is_left, like(angle, 2), like(angle, 0));
    return (polar){{real_hypot(z.re, z.im), add(half_turn, is_steep), coarse, sub(angle, coarse)}};
}

static frit_parts turn_by(frit_value angle) {
    return (frit_parts){real_cos(angle), real_sin(angle)};
}

static frit_value has_bit(frit_value whole, double bit) {
    whole = frit_op_convert(graph_of(whole), whole, FRIT_I64);
    return is(both(whole, like(whole, bit)), bit);
}

static frit_parts parts_from(polar p) {
    frit_parts z = frit_parts_multiply(turn_by(p.fields[COARSE]), turn_by(p.fields[FINE]));
    z = choose_parts(has_bit(p.fields[QUARTERS], 1), times_i(z), z);
    z = choose_parts(has_bit(p.fields[QUARTERS], 2), negative(z), z);
    return scaled(z, p.fields[SIZE]);
}

/* The node's op on real terms, with this way of combining them. `updates` are a scatter's. */
static frit_value combined(const frit_node *node, const char *combine, frit_value x,
                           const frit_value *operands, frit_value updates) {
    frit_attributes attributes = node->attributes;
    attributes.combine = combine;
    bool sums = node->op == FRIT_OP_REDUCE_PROD && frit_combiner_named(combine) == FRIT_OP_ADD;
    frit_value terms[] = {x, node->op == FRIT_OP_SCATTER ? operands[1] : NULL, updates};
    return frit_emit(graph_of(x), sums ? FRIT_OP_REDUCE_SUM : node->op, node->operand_count, terms,
                     &attributes);
}

static frit_value flags_like(frit_value x, bool flag) {
    frit_value scalar = frit_op_scalar(graph_of(x), FRIT_BOOL, (frit_number){.integer = flag});
    return frit_op_broadcast_to(graph_of(x), scalar, frit_shape_of(x));
}

static frit_parts product_in_polar_form(const frit_node *node, const frit_value *operands) {
    frit_value first = operands[0], last = operands[node->operand_count - 1];
    polar x = polar_of(first), updates = polar_of(last), total;
    for (int i = 0; i < FIELD_COUNT; i++)
        total.fields[i] =
            combined(node, i == SIZE ? "mul" : "add", x.fields[i], operands, updates.fields[i]);
    frit_parts product = converted(parts_from(total), frit_dtype_part(first->type.dtype));
    if (node->op != FRIT_OP_SCATTER) return product;
    frit_value is_updated =
        combined(node, "set", flags_like(first, false), operands, flags_like(last, true));
    return choose_parts(is_updated, product, parts_of(first));
}

frit_parts frit_parts_product(const frit_node *node, const frit_value *operands) {
    if (has_known_terms(node)) return product_by_halves(node, parts_of(operands[0]));
    return product_in_polar_form(node, operands);
}
