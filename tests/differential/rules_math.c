/* Rules for pointwise ops whose operands need care, if the results are to be worth comparing. */
#include <string.h>

#include "ops/pointwise.h"
#include "rules.h"

static const frit_attributes none = {0};

/* If real, mostly within [0, 1). */
frit_value draw_of_fraction(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    if (chance(d->dice, 85) && !frit_is_complex(x)) {
        frit_value size = apply_to(d, "abs", x, none);
        x = frit_op_div(d->graph, size, frit_op_with_scalar(d->graph, FRIT_OP_ADD, size, 1));
    }
    return apply_to(d, r->op, x, none);
}

/* If real, mostly above 1. */
frit_value draw_of_large(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    if (chance(d->dice, 85) && !frit_is_complex(x))
        x = frit_op_with_scalar(d->graph, FRIT_OP_ADD, apply_to(d, "abs", x, none), 1.5);
    return apply_to(d, r->op, x, none);
}

/* What reads the bits of a float is unknown after any inexact op, so that float is a leaf. */
frit_value draw_of_leaves(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_value fresh = draw_leaf(d, x->type.dtype, shape_of(d, x));
    frit_value operands[] = {strcmp(r->op, "copysign") == 0 ? x : fresh,
                             draw_leaf(d, x->type.dtype, shape_of(d, x))};
    return apply(d, r->op, strcmp(r->op, "frexp") == 0 ? 1 : 2, operands, none);
}

frit_value draw_zeta(drawing *d, const rule *r) {
    frit_value x = apply_to(d, "abs", draw_operand(d, r->kinds, 0), none);
    frit_value q = apply_to(d, "abs", draw_partner(d, x->type.dtype, shape_of(d, x)), none);
    frit_value operands[] = {frit_op_with_scalar(d->graph, FRIT_OP_ADD, x, 1.5),
                             frit_op_with_scalar(d->graph, FRIT_OP_ADD, q, 0.25)};
    return apply(d, r->op, 2, operands, none);
}

frit_value draw_sign(drawing *d, const rule *r) {
    frit_attributes choice = {.given = HAS(NAN_TO_ZERO), .nan_to_zero = chance(d->dice, 50)};
    return apply_to(d, r->op, draw_operand(d, r->kinds, 0), choice);
}

/* By way of a byte, so that the check holds in every round. */
frit_value draw_convert_checked(drawing *d, const rule *r) {
    frit_value byte = converted(d, draw_operand(d, r->kinds, 0), FRIT_I8);
    frit_value x = converted(d, byte, chance(d->dice, 50) ? FRIT_F32 : FRIT_I64);
    return apply_to(d, r->op, x, (frit_attributes){.given = HAS(DTYPE), .dtype = FRIT_I16});
}

frit_value draw_bitcast(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, frit_dtype_is(d->dtype, FRIT_KIND_COMPLEX));
    frit_attributes parts = {.given = HAS(DTYPE), .dtype = frit_dtype_part(x->type.dtype)};
    if (frit_is_complex(x)) return x->type.rank ? apply_to(d, r->op, x, parts) : x;
    unsigned kind = 0;
    while (!frit_dtype_of(kind, frit_dtypes[x->type.dtype].size) || kind == FRIT_KIND_BOOL)
        kind = FRIT_KIND_SIGNED << between(d->dice, 0, 2);
    frit_dtype dtype = frit_dtype_of(kind, frit_dtypes[x->type.dtype].size);
    return apply_to(d, r->op, x, (frit_attributes){.given = HAS(DTYPE), .dtype = dtype});
}

/* Half of the counts are kept below twice the width. */
frit_value draw_shift(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_value count = draw_partner(d, x->type.dtype, shape_of(d, x));
    if (chance(d->dice, 50))
        count = frit_op_with_scalar(d->graph, FRIT_OP_AND, count,
                                    16 * frit_dtypes[x->type.dtype].size - 1);
    return apply(d, r->op, 2, (frit_value[]){x, count}, none);
}
