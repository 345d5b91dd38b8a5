#include "schedule/words.h"

#include "scalar/rewrite.h"

enum { WORD_BITS = 32, MOST_FIELDS = 16 };

static frit_expr with(frit_scalar_op op, frit_expr a, int64_t b) {
    return frit_expr_binary(op, a, frit_expr_integer(a, b));
}

/* Bounds on an integer, through the masks and sign extensions that packed dtypes are read by. */
static frit_range range_of(frit_expr a) {
    bool has_constant = a->count == 2 && frit_expr_is_constant(a->operands[1]);
    if (!(a->op == FRIT_SCALAR_CAST || has_constant) ||
        !frit_dtype_is(a->operands[0]->dtype, FRIT_INTEGERS))
        return a->range;
    frit_range from = range_of(a->operands[0]), range = a->range;
    int64_t by = has_constant ? a->operands[1]->number.integer : 0;
    if (by < 0 || by > INT16_MAX) return range;
    if (a->op == FRIT_SCALAR_CAST) range = from;
    if (a->op == FRIT_SCALAR_AND) range = (frit_range){0, by};
    if (from.min >= 0 && from.max <= INT16_MAX) {
        bool is_mask = (from.max & (from.max + 1)) == 0;
        if (a->op == FRIT_SCALAR_XOR && is_mask) range = (frit_range){0, from.max | by};
        if (a->op == FRIT_SCALAR_SUB) range = (frit_range){from.min - by, from.max - by};
    }
    return range.min >= a->range.min && range.max <= a->range.max ? range : a->range;
}

int frit_fields_in_word(frit_expr value) {
    if (!frit_dtype_is(value->dtype, FRIT_INTEGERS)) return value->dtype == FRIT_BF16 ? 2 : 1;
    frit_range range = range_of(value);
    for (int fields = MOST_FIELDS; fields > 1; fields /= 2) {
        int64_t limit = (int64_t)1 << (WORD_BITS / fields - (range.min < 0));
        if (range.min >= -limit && range.max < limit) return fields;
    }
    return 1;
}

frit_expr frit_place_in_word(frit_expr value, frit_expr field) {
    int64_t bits = WORD_BITS / frit_fields_in_word(value);
    if (value->dtype == FRIT_BF16) value = frit_expr_bitcast(value, FRIT_U16);
    return frit_expr_binary(
        FRIT_SCALAR_SHIFT_LEFT,
        with(FRIT_SCALAR_AND, frit_expr_cast(value, FRIT_I32), ((int64_t)1 << bits) - 1),
        frit_expr_cast(frit_expr_times(field, bits), FRIT_I32));
}

/* The value in a field, as an i32 or an f32. */
static frit_expr wide_field(frit_expr value, frit_expr word, frit_expr field) {
    int64_t bits = WORD_BITS / frit_fields_in_word(value), top = WORD_BITS - bits;
    frit_expr below = frit_expr_times(field, bits),
              above = frit_expr_plus(frit_expr_times(field, -bits), top);
    frit_expr raised =
        frit_expr_binary(FRIT_SCALAR_SHIFT_LEFT, word, frit_expr_cast(above, FRIT_I32));
    if (value->dtype == FRIT_BF16)
        return frit_expr_bitcast(with(FRIT_SCALAR_AND, raised, -((int64_t)1 << bits)), FRIT_F32);
    if (range_of(value).min < 0) return with(FRIT_SCALAR_SHIFT_RIGHT, raised, top);
    return with(FRIT_SCALAR_AND,
                frit_expr_binary(FRIT_SCALAR_SHIFT_RIGHT, word, frit_expr_cast(below, FRIT_I32)),
                ((int64_t)1 << bits) - 1);
}

/* A cast of the value starts from the wide field, and does not narrow that first. */
static frit_expr read_field(frit_rewriter *rewriter, frit_expr a) {
    const frit_expr *change = rewriter->data;
    bool reads = a == change[0] || (a->op == FRIT_SCALAR_CAST && a->operands[0] == change[0]);
    return reads ? frit_expr_cast(change[1], a->dtype) : NULL;
}

frit_expr frit_read_from_word(frit_expr a, frit_expr value, frit_expr word, frit_expr field) {
    frit_expr change[] = {value, wide_field(value, word, field)};
    frit_rewriter rewriter =
        frit_rewriter_new(frit_arena_child(a->pool->arena), read_field, (void *)change);
    a = frit_rewrite(&rewriter, a);
    frit_arena_free(rewriter.done.arena);
    return a;
}
