#include "base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/narrow_float.h"

const frit_dtype_info frit_dtypes[FRIT_DTYPE_COUNT + 1] = {
    [FRIT_NO_DTYPE] = {"none", 0, 0, 0, FRIT_NO_DTYPE, 0},
    [FRIT_BOOL] = {"bool", 1, FRIT_KIND_BOOL, 8, FRIT_BOOL, 0},
    [FRIT_I8] = {"i8", 1, FRIT_KIND_SIGNED, 8, FRIT_I8, 0},
    [FRIT_I16] = {"i16", 2, FRIT_KIND_SIGNED, 16, FRIT_I16, 0},
    [FRIT_I32] = {"i32", 4, FRIT_KIND_SIGNED, 32, FRIT_I32, 0},
    [FRIT_I64] = {"i64", 8, FRIT_KIND_SIGNED, 64, FRIT_I64, 0},
    [FRIT_U8] = {"u8", 1, FRIT_KIND_UNSIGNED, 8, FRIT_U8, 0},
    [FRIT_U16] = {"u16", 2, FRIT_KIND_UNSIGNED, 16, FRIT_U16, 0},
    [FRIT_U32] = {"u32", 4, FRIT_KIND_UNSIGNED, 32, FRIT_U32, 0},
    [FRIT_U64] = {"u64", 8, FRIT_KIND_UNSIGNED, 64, FRIT_U64, 0},
    [FRIT_F32] = {"f32", 4, FRIT_KIND_FLOAT, 32, FRIT_F32, 23},
    [FRIT_F64] = {"f64", 8, FRIT_KIND_FLOAT, 64, FRIT_F64, 52},
    [FRIT_F16] = {"f16", 2, FRIT_KIND_FLOAT, 16, FRIT_F32, 10},
    [FRIT_BF16] = {"bf16", 2, FRIT_KIND_FLOAT, 16, FRIT_F32, 7},
    [FRIT_C64] = {"c64", 8, FRIT_KIND_COMPLEX, 64, FRIT_C64, 0},
    [FRIT_C128] = {"c128", 16, FRIT_KIND_COMPLEX, 128, FRIT_C128, 0},
    [FRIT_F8E4M3] = {"f8e4m3", 1, FRIT_KIND_STORAGE, 8, FRIT_F32, 3},
    [FRIT_F8E5M2] = {"f8e5m2", 1, FRIT_KIND_STORAGE, 8, FRIT_F32, 2},
    [FRIT_F4E2M1] = {"f4e2m1", 1, FRIT_KIND_STORAGE, 4, FRIT_F32, 1},
    [FRIT_I4] = {"i4", 1, FRIT_KIND_STORAGE, 4, FRIT_I8, 0},
    [FRIT_U4] = {"u4", 1, FRIT_KIND_STORAGE, 4, FRIT_U8, 0},
    [FRIT_I2] = {"i2", 1, FRIT_KIND_STORAGE, 2, FRIT_I8, 0},
    [FRIT_U2] = {"u2", 1, FRIT_KIND_STORAGE, 2, FRIT_U8, 0},
    [FRIT_F8E4M3FNUZ] = {"f8e4m3fnuz", 1, FRIT_KIND_STORAGE, 8, FRIT_F32, 3},
    [FRIT_F8E5M2FNUZ] = {"f8e5m2fnuz", 1, FRIT_KIND_STORAGE, 8, FRIT_F32, 2},
    [FRIT_F8E8M0] = {"f8e8m0", 1, FRIT_KIND_STORAGE, 8, FRIT_F32, 0},
    [FRIT_INDEX] = {"index", 8, FRIT_KIND_SIGNED, 64, FRIT_INDEX, 0},
};

frit_dtype frit_dtype_named(const char *name, size_t length) {
    for (int dtype = FRIT_BOOL; dtype < FRIT_DTYPE_COUNT; dtype++) {
        const char *known = frit_dtypes[dtype].name;
        if (strlen(known) == length && memcmp(known, name, length) == 0) return (frit_dtype)dtype;
    }
    return FRIT_NO_DTYPE;
}

frit_dtype frit_dtype_of(unsigned kind, int size) {
    for (int dtype = FRIT_BOOL; dtype < FRIT_DTYPE_COUNT; dtype++)
        if (frit_dtypes[dtype].kind == kind && frit_dtypes[dtype].size == size)
            return (frit_dtype)dtype;
    return FRIT_NO_DTYPE;
}

static frit_number integer(int64_t value) {
    return (frit_number){.integer = value};
}

static frit_number real(double value) {
    return (frit_number){.real = value};
}

static bool is_signed(frit_dtype dtype) {
    return frit_dtype_is(frit_dtypes[dtype].wide, FRIT_KIND_SIGNED);
}

/* ---- The bits of narrow elements ---- */

static uint32_t load_code(frit_dtype dtype, const void *data, int64_t index) {
    int bits = frit_dtypes[dtype].bits;
    if (bits == 16) return ((const uint16_t *)data)[index];
    return ((const uint8_t *)data)[index * bits / 8] >> (index * bits % 8) & ((1U << bits) - 1);
}

static void store_code(frit_dtype dtype, void *data, int64_t index, uint32_t code) {
    int bits = frit_dtypes[dtype].bits, shift = (int)(index * bits % 8);
    if (bits == 16) {
        ((uint16_t *)data)[index] = (uint16_t)code;
        return;
    }
    uint8_t *byte = (uint8_t *)data + index * bits / 8;
    uint32_t field = ((1U << bits) - 1) << shift;
    *byte = (uint8_t)((*byte & ~field) | (code << shift & field));
}

static frit_number decode(frit_dtype dtype, uint32_t code) {
    if (frit_dtype_is_real(dtype)) return real(frit_float_decode(dtype, code));
    return frit_number_narrow(dtype, integer(code));
}

static uint32_t encode(frit_dtype dtype, frit_number number) {
    if (frit_dtype_is_real(dtype)) return frit_float_encode(dtype, number.real);
    return (uint32_t)number.integer;
}

/* ---- Elements ---- */

frit_number frit_number_load(frit_dtype dtype, const void *data, int64_t index) {
    if (frit_dtype_is_narrow(dtype)) return decode(dtype, load_code(dtype, data, index));
    switch (dtype) {
    case FRIT_BOOL: return integer(((const uint8_t *)data)[index] != 0);
    case FRIT_I8: return integer(((const int8_t *)data)[index]);
    case FRIT_I16: return integer(((const int16_t *)data)[index]);
    case FRIT_I32: return integer(((const int32_t *)data)[index]);
    case FRIT_U8: return integer(((const uint8_t *)data)[index]);
    case FRIT_U16: return integer(((const uint16_t *)data)[index]);
    case FRIT_U32: return integer(((const uint32_t *)data)[index]);
    case FRIT_F32: return real(((const float *)data)[index]);
    case FRIT_F64: return real(((const double *)data)[index]);
    case FRIT_C64: return real(((const float *)data)[2 * index]);
    case FRIT_C128: return real(((const double *)data)[2 * index]);
    default: return integer(((const int64_t *)data)[index]);
    }
}

void frit_number_store(frit_dtype dtype, void *data, int64_t index, frit_number number) {
    if (frit_dtype_is_narrow(dtype)) {
        store_code(dtype, data, index, encode(dtype, number));
        return;
    }
    switch (dtype) {
    case FRIT_BOOL: ((uint8_t *)data)[index] = number.integer != 0; break;
    case FRIT_I8:
    case FRIT_U8: ((uint8_t *)data)[index] = (uint8_t)number.integer; break;
    case FRIT_I16:
    case FRIT_U16: ((uint16_t *)data)[index] = (uint16_t)number.integer; break;
    case FRIT_I32:
    case FRIT_U32: ((uint32_t *)data)[index] = (uint32_t)number.integer; break;
    case FRIT_F32: ((float *)data)[index] = (float)number.real; break;
    case FRIT_F64: ((double *)data)[index] = number.real; break;
    case FRIT_C64:
    case FRIT_C128:
        frit_number_store(frit_dtype_part(dtype), data, 2 * index, number);
        frit_number_store(frit_dtype_part(dtype), data, 2 * index + 1, real(0));
        break;
    default: ((int64_t *)data)[index] = number.integer; break;
    }
}

void frit_element_copy(frit_dtype dtype, void *to, int64_t to_index, const void *from,
                       int64_t from_index) {
    int64_t size = frit_dtypes[dtype].size;
    if (frit_dtype_is_packed(dtype)) {
        store_code(dtype, to, to_index, load_code(dtype, from, from_index));
    } else {
        memcpy((char *)to + to_index * size, (const char *)from + from_index * size, (size_t)size);
    }
}

/* ---- Numbers ---- */

frit_number frit_number_narrow(frit_dtype dtype, frit_number number) {
    dtype = frit_dtype_part(dtype);
    if (dtype == FRIT_BOOL) return integer(number.integer != 0);
    if (dtype == FRIT_F32) return real((float)number.real);
    if (frit_dtypes[dtype].bits == 64) return number;
    if (frit_dtype_is_real(dtype)) return decode(dtype, encode(dtype, number));
    int spare = 64 - frit_dtypes[dtype].bits;
    uint64_t high = (uint64_t)number.integer << spare;
    return integer(is_signed(dtype) ? (int64_t)high >> spare : (int64_t)(high >> spare));
}

frit_number frit_number_highest(frit_dtype dtype) {
    if (frit_dtype_is_real(dtype)) return real(INFINITY);
    if (!is_signed(dtype)) return frit_number_narrow(dtype, integer(-1));
    return integer(INT64_MAX >> (64 - frit_dtypes[dtype].bits));
}

frit_number frit_number_lowest(frit_dtype dtype) {
    if (frit_dtype_is_real(dtype)) return real(-INFINITY);
    return integer(is_signed(dtype) ? -frit_number_highest(dtype).integer - 1 : 0);
}

double frit_dtype_largest(frit_dtype dtype) {
    if (!frit_dtype_is_narrow(dtype)) return dtype == FRIT_F32 ? FLT_MAX : DBL_MAX;
    return frit_float_decode(dtype, frit_float_format_of(dtype).largest);
}

static frit_number saturate(double x, frit_dtype to) {
    double limit = ldexp(1, frit_dtypes[to].bits - is_signed(to));
    if (isnan(x)) return integer(0);
    if (x >= limit) return frit_number_highest(to);
    if (x <= (is_signed(to) ? -limit : 0)) return frit_number_lowest(to);
    return integer(is_signed(to) ? (int64_t)x : (int64_t)(uint64_t)x);
}

/* On the way to a shorter float, the bits that a double lacks only mark the last one that it has.
 * That keeps a number off the ties that it was not on. */
static double integer_as_real(int64_t x, frit_dtype from, frit_dtype to) {
    const uint64_t lacking = 0x7ff;
    bool negative = from != FRIT_U64 && x < 0;
    uint64_t magnitude = negative ? -(uint64_t)x : (uint64_t)x;
    if (to != FRIT_F64 && magnitude >> DBL_MANT_DIG)
        magnitude = (magnitude | ((magnitude & lacking) + lacking)) & ~lacking;
    return negative ? -(double)magnitude : (double)magnitude;
}

frit_number frit_number_convert(frit_dtype from, frit_dtype to, frit_number number) {
    from = frit_dtype_part(from);
    to = frit_dtype_part(to);
    if (frit_dtype_is_real(from) == frit_dtype_is_real(to)) return number;
    if (frit_dtype_is_real(to)) return real(integer_as_real(number.integer, from, to));
    return to == FRIT_BOOL ? integer(number.real != 0) : saturate(number.real, to);
}
