/* Floats of fewer than 32 bits. A code is the bits of one: a sign, then a magnitude that counts up
 * through the subnormals and the normals, as in IEEE 754. They differ in how that count ends.
 * f8e8m0 is the exception: its code is an exponent alone. */
#ifndef FRIT_BASE_NARROW_FLOAT_H
#define FRIT_BASE_NARROW_FLOAT_H

#include "base/dtype.h"

typedef struct frit_float_format {
    int fraction_bits, bias;
    uint32_t sign;     /* its bit */
    uint32_t largest;  /* the last finite magnitude */
    uint32_t overflow; /* what too large a number becomes: infinity, else NaN, else `largest` */
    uint32_t nan;      /* what a NaN becomes */
} frit_float_format;

static inline bool frit_float_has_negative_zero(frit_float_format format) {
    return format.nan != format.sign;
}

static inline bool frit_dtype_is_narrow_float(frit_dtype dtype) {
    return frit_dtype_is_real(dtype) && frit_dtype_is_narrow(dtype);
}

/* The unsigned integer that holds a narrow float's code; any other dtype is its own. */
static inline frit_dtype frit_float_carrier(frit_dtype dtype) {
    if (!frit_dtype_is_narrow_float(dtype)) return dtype;
    return frit_dtype_of(FRIT_KIND_UNSIGNED, frit_dtypes[dtype].size);
}

frit_float_format frit_float_format_of(frit_dtype dtype);

/* Rounds to nearest, and ties to even. */
uint32_t frit_float_encode(frit_dtype dtype, double value);
double frit_float_decode(frit_dtype dtype, uint32_t code);

#endif
