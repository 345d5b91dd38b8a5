/* Products of integers of up to 16 bits, summed in 32. Processors multiply two neighbours along the
 * depth and add both in one instruction, so a pair takes the place of a float, and the tile is
 * otherwise the same. The right factor's panels keep a pair of bytes as 16 bits. */
#include "schedule/contraction.h"

static bool fits_half_word(frit_dtype dtype) {
    return dtype == FRIT_I8 || dtype == FRIT_U8 || dtype == FRIT_I16;
}

bool frit_widens_to_word(const frit_node *node) {
    return node->op == FRIT_OP_CONVERT && node->attributes.dtype == FRIT_I32 &&
           fits_half_word(node->operands[0]->type.dtype);
}

bool frit_multiplies_pairs(const frit_node *dot) {
    for (int side = 0; side < 2; side++) {
        const frit_node *node = dot->operands[side]->node;
        while (frit_node_family(node) == FRIT_FAMILY_VIEW) node = node->operands[0]->node;
        if (!frit_widens_to_word(node)) return false;
    }
    return true;
}

static frit_expr narrowed(frit_expr a, frit_dtype dtype) {
    bool was_widened = a->op == FRIT_SCALAR_CAST && fits_half_word(a->operands[0]->dtype);
    return frit_expr_cast(was_widened ? a->operands[0] : a, dtype);
}

void frit_narrow_factors(frit_contraction *contraction) {
    frit_expr right = contraction->right.element;
    bool has_bytes = right->op == FRIT_SCALAR_CAST && right->operands[0]->dtype == FRIT_I8;
    contraction->left.element = narrowed(contraction->left.element, FRIT_I16);
    contraction->right.element = narrowed(right, has_bytes ? FRIT_I8 : FRIT_I16);
}

/* The first in the lower half. */
static frit_expr side_by_side(frit_expr first, frit_expr second) {
    int bits = frit_dtypes[first->dtype].bits;
    frit_dtype both = bits == 8 ? FRIT_I16 : FRIT_I32;
    first = frit_expr_cast(first, both);
    return frit_expr_or(frit_expr_and(first, frit_expr_integer(first, (1 << bits) - 1)),
                        frit_expr_binary(FRIT_SCALAR_SHIFT_LEFT, frit_expr_cast(second, both),
                                         frit_expr_integer(first, bits)));
}

/* The last pair of an odd run steps back, so as to read nothing beyond it, and the right factor has
 * 0 for the position that is repeated. */
void frit_pair_up(frit_contraction *contraction, frit_expr *position) {
    frit_expr length = frit_counter_extent(*position),
              pair = frit_expr_variable(FRIT_FIRST_REDUCED_TAG + 1, frit_expr_over_up(length, 2));
    frit_expr own = frit_expr_times(pair, 2),
              first = frit_expr_min(own, frit_expr_plus(length, -2));
    frit_expr lefts[2], rights[2];
    for (int i = 0; i < 2; i++) {
        frit_expr at = frit_expr_plus(first, i);
        lefts[i] = frit_expr_substitute(contraction->left.element, 1, position, &at);
        rights[i] = frit_expr_substitute(contraction->right.element, 1, position, &at);
    }
    rights[0] =
        frit_expr_select(frit_expr_eq(first, own), rights[0], frit_expr_integer(rights[0], 0));
    contraction->left.element = frit_expr_vector(lefts, 2);
    contraction->right.element = side_by_side(rights[0], rights[1]);
    *position = pair;
}
