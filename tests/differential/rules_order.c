/* Rules for the ops that meet their elements in order. */
#include "rules.h"

const char *draw_combiner(drawing *d, frit_dtype dtype, bool may_set) {
    static const char *const names[] = {"min", "max", "add", "mul"};
    if (may_set && chance(d->dice, 20)) return "set";
    if (dtype == FRIT_BOOL) return names[between(d->dice, 0, 1)];
    return names[between(d->dice, frit_dtype_is(dtype, FRIT_ANY) ? 0 : 2, 3)];
}

/* The updates have the shape of a take, and are sometimes that take. */
frit_value draw_scatter(drawing *d, const rule *r) {
    frit_value taken = draw_take(d, &(rule){.op = "take", .kinds = r->kinds});
    const frit_node *take = taken->node;
    frit_value updates =
        chance(d->dice, 25) ? taken : draw_shaped(d, taken->type.dtype, shape_of(d, taken));
    frit_attributes a = {.given = HAS(AXIS) | HAS(COMBINE),
                         .axis = take->attributes.axis,
                         .combine = draw_combiner(d, taken->type.dtype, true)};
    return apply(d, r->op, 3, (frit_value[]){take->operands[0], take->operands[1], updates}, a);
}

frit_value draw_scan(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_attributes a = {.given = HAS(AXIS) | HAS(COMBINE),
                         .axis = between(d->dice, 0, x->type.rank - 1)};
    a.combine = draw_combiner(d, x->type.dtype, false);
    return apply_to(d, r->op, x, a);
}

frit_value draw_argsort(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    frit_attributes a = {.given = HAS(AXIS) | HAS(DESCENDING),
                         .axis = between(d->dice, 0, x->type.rank - 1)};
    a.descending = chance(d->dice, 50);
    return apply_to(d, r->op, x, a);
}
