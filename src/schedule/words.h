/* Narrow values as the fields of 32-bit words, the first in the lowest bits. A vector of such words
 * is widened by shifts, which every target has, and no value changes its lane. */
#ifndef FRIT_SCHEDULE_WORDS_H
#define FRIT_SCHEDULE_WORDS_H

#include "scalar/expr.h"

/* How many values such as this one a word holds; 1 if they are better kept as they are. */
int frit_fields_in_word(frit_expr value);

/* The word that has `value` in field number `field`, and zeros in the others. */
frit_expr frit_place_in_word(frit_expr value, frit_expr field);

/* `a`, with `value` in it replaced by field number `field` of `word`. */
frit_expr frit_read_from_word(frit_expr a, frit_expr value, frit_expr word, frit_expr field);

#endif
