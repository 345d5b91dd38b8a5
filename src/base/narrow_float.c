#include "base/narrow_float.h"

#include <math.h>

frit_float_format frit_float_format_of(frit_dtype dtype) {
    if (dtype == FRIT_F8E8M0) return (frit_float_format){0, 127, 0, 254, 255, 255};
    int fraction_bits = frit_dtypes[dtype].fraction_bits;
    uint32_t sign = 1U << (frit_dtypes[dtype].bits - 1), last = sign - 1;
    uint32_t infinity = sign - (1U << fraction_bits), quiet = 1U << (fraction_bits - 1);
    int bias = (int)(last >> fraction_bits) / 2;
    switch (dtype) {
    case FRIT_F4E2M1: return (frit_float_format){fraction_bits, bias, sign, last, last, last};
    case FRIT_F8E4M3: return (frit_float_format){fraction_bits, bias, sign, last - 1, last, last};
    case FRIT_F8E4M3FNUZ:
    case FRIT_F8E5M2FNUZ:
        return (frit_float_format){fraction_bits, bias + 1, sign, last, sign, sign};
    default:
        return (frit_float_format){fraction_bits, bias,     sign,
                                   infinity - 1,  infinity, infinity | quiet};
    }
}

/* The nearest power of two, where a tie goes up. */
static uint32_t encode_power(frit_float_format format, double value) {
    if (!(value >= 0 && value < ldexp(1.5, format.bias))) return format.nan;
    int exponent = ilogb(fmax(value, ldexp(1, -format.bias)));
    return (uint32_t)(exponent + format.bias + (value >= ldexp(1.5, exponent)));
}

uint32_t frit_float_encode(frit_dtype dtype, double value) {
    frit_float_format format = frit_float_format_of(dtype);
    if (dtype == FRIT_F8E8M0) return encode_power(format, value);
    uint32_t sign = signbit(value) ? format.sign : 0;
    if (isnan(value)) return format.nan > format.largest ? sign | format.nan : format.nan;
    if (isinf(value)) return sign | format.overflow;
    /* Subnormals are spaced as the least normals are. Rounding up carries into the exponent. */
    int least = 1 - format.bias, exponent = ilogb(fmax(fabs(value), ldexp(1, least)));
    uint32_t steps = (uint32_t)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
    uint32_t magnitude = ((uint32_t)(exponent - least) << format.fraction_bits) + steps;
    if (!magnitude && !frit_float_has_negative_zero(format)) return 0;
    return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

double frit_float_decode(frit_dtype dtype, uint32_t code) {
    frit_float_format format = frit_float_format_of(dtype);
    if (code == format.nan && code > format.largest) return NAN;
    if (dtype == FRIT_F8E8M0) return ldexp(1, (int)code - format.bias);
    uint32_t magnitude = code & (format.sign - 1);
    double sign = code & format.sign ? -1 : 1;
    if (magnitude > format.largest)
        return copysign(magnitude == format.overflow && magnitude != format.nan ? INFINITY : NAN,
                        sign);
    uint32_t field = magnitude >> format.fraction_bits, binades = field > 0 ? field - 1 : 0;
    uint32_t steps = magnitude - (binades << format.fraction_bits);
    return sign * ldexp(steps, (int)binades + 1 - format.bias - format.fraction_bits);
}
