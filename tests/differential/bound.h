/* What one element of a right answer may be, by the rules of docs/numerics.md.
 *
 * A float lies between two ends, in the order that puts -0 below +0. Exact ops on exact operands
 * keep the ends equal, and so demand equal bits. Any other dtype is either exact or unknown. */
#ifndef DIFFERENTIAL_BOUND_H
#define DIFFERENTIAL_BOUND_H

#include "graph/catalogue.h"

typedef struct bound {
    double low, high; /* both NaN for NaN; infinite only if they are equal; 0 for other dtypes */
    bool unknown;     /* anything goes: an error may have crossed a jump, a pole or an overflow */
    bool sign_known;  /* of an unknown integer that holds a float's bits */
} bound;

static const bound unknown_bound = {.unknown = true};

bound bound_exactly(double value);
bool bound_is_exact(bound b);
bool bound_allows(bound b, double value);

/* op(x, y) of floats, for a pointwise op with a float result; a unary op takes x twice. */
bound bound_arithmetic(frit_primitive op, frit_dtype dtype, bound x, bound y, bool strict);
bound bound_either(bound x, bound y);
bound bound_narrowed(bound x, frit_dtype dtype);

/* The bits of a float. Those of a NaN may be any. */
bound bound_bits(bound x);

/* Whether a comparison, or a conversion to an integer or a bool, can come out only one way. */
bool bound_settles_comparison(frit_primitive op, bound x, bound y);
bool bound_settles_conversion(bound x, frit_dtype dtype);

/* Terms are given as x[x_places[i]]. They may be combined in any order. */
typedef struct terms {
    const bound *bounds;
    const int64_t *places;
    int64_t count;
} terms;

bound bound_reduction(frit_primitive op, frit_dtype dtype, terms x);
/* Widens the bound of each running sum, at its last term's place, to allow for any grouping. */
void bound_regrouped_sums(frit_dtype dtype, terms x, bound *sums);

bound bound_dot(frit_dtype dtype, terms x, terms y);

#endif
