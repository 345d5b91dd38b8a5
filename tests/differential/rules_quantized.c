/* The rule for all the quantization ops. Codes have no arithmetic, so each draw makes the whole
 * trip from floats to codes, perhaps through words or a view, and back. */
#include <string.h>

#include "rules.h"

static frit_value through_words(drawing *d, frit_value codes) {
    frit_attributes a = {.given = HAS(AXIS), .axis = between(d->dice, 0, codes->type.rank - 1)};
    frit_value words = apply_to(d, "pack_words", codes, a);
    a.given |= HAS(DTYPE) | HAS(LENGTH);
    a.dtype = codes->type.dtype;
    a.length = codes->type.shape[a.axis];
    return apply_to(d, "unpack_words", words, a);
}

frit_value draw_quantized(drawing *d, const rule *r) {
    static const frit_dtype dtypes[] = {FRIT_I8,     FRIT_I4,     FRIT_I2,
                                        FRIT_F8E4M3, FRIT_F8E5M2, FRIT_F4E2M1};
    frit_value x =
        draw_leaf(d, draw_dtype(d, r->kinds), draw_shape(d, between(d->dice, 1, 3), d->budget));
    frit_expr_list block = shape_of(d, x);
    for (int axis = 0; axis < block.count; axis++)
        block.items[axis] = constant(d, between(d->dice, 1, 8));
    frit_attribute_set blocked = chance(d->dice, 70) ? HAS(BLOCK) : 0;
    frit_attributes a = {.given = blocked | HAS(DTYPE) | HAS(SYMMETRIC),
                         .block = as_extents(block),
                         .dtype = ONE_OF(d->dice, dtypes)};
    a.symmetric = chance(d->dice, 50);
    frit_value scales = apply_to(d, "calibrate", x, a);
    frit_value codes = apply(d, "quantize", 2, (frit_value[]){x, scales}, a);
    if (strstr(r->op, "words")) codes = through_words(d, codes);
    if (chance(d->dice, 50)) codes = apply_to(d, "flip", codes, (frit_attributes){0});
    a.given = blocked;
    return apply(d, "dequantize", 2, (frit_value[]){codes, scales}, a);
}
