/* Binary search, and the arithmetic of halving. */
#include "kernel/gpu/squad.h"

enum { WORD_BITS = 64 };

frit_expr frit_bit_length(frit_expr index) {
    frit_expr word = frit_expr_cast(index, FRIT_I64);
    return frit_expr_cast(
        frit_expr_sub(frit_expr_integer(word, WORD_BITS), frit_expr_unary(FRIT_SCALAR_CLZ, word)),
        FRIT_INDEX);
}

frit_expr frit_power_of_two(frit_expr exponent) {
    frit_expr word = frit_expr_cast(exponent, FRIT_I64);
    return frit_expr_cast(
        frit_expr_binary(FRIT_SCALAR_SHIFT_LEFT, frit_expr_integer(word, 1), word), FRIT_INDEX);
}

frit_expr frit_search(frit_cursor cursor, frit_expr begin, frit_expr end, frit_expr probe,
                      frit_expr is_before) {
    frit_expr low = frit_hold(cursor, begin), high = frit_hold(cursor, end),
              step = frit_new_counter(&cursor, frit_expr_index(probe->pool, WORD_BITS));
    cursor = frit_open_range(cursor, step, frit_expr_index(probe->pool, 0),
                             frit_bit_length(frit_expr_sub(high, low)), 1);
    cursor = frit_open_branch(cursor, frit_expr_lt(low, high), NULL);
    frit_assign(cursor, probe, frit_expr_over(frit_expr_add(low, high), 2));
    frit_cursor after;
    frit_assign(frit_open_branch(cursor, is_before, &after), low, frit_expr_plus(probe, 1));
    frit_assign(after, high, probe);
    return low;
}
