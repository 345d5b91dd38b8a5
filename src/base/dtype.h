/* What there is to know about each element type. */
#ifndef FRIT_BASE_DTYPE_H
#define FRIT_BASE_DTYPE_H

#include <stdbool.h>

#include "frit/types.h"

enum { FRIT_DTYPE_COUNT = FRIT_F8E8M0 + 1 }; /* tensor dtypes run from FRIT_BOOL up to this */

/* The type of extents and addresses, in scalar expressions only. It is a 64-bit integer that is
 * known never to overflow, so unlike FRIT_I64 it may be regrouped and divided by algebra. */
#define FRIT_INDEX ((frit_dtype)FRIT_DTYPE_COUNT)

/* Kinds are bits, so that a set of them can say which dtypes an op takes. */
enum {
    FRIT_KIND_BOOL = 1,
    FRIT_KIND_SIGNED = 2,
    FRIT_KIND_UNSIGNED = 4,
    FRIT_KIND_FLOAT = 8, /* of 16, 32 or 64 bits */
    FRIT_KIND_COMPLEX = 16,
    FRIT_KIND_STORAGE = 32, /* the shorter floats and the packed integers: no arithmetic */
    FRIT_INTEGERS = FRIT_KIND_SIGNED | FRIT_KIND_UNSIGNED,
    FRIT_BITS = FRIT_INTEGERS | FRIT_KIND_BOOL,
    FRIT_FLOATS = FRIT_KIND_FLOAT,
    FRIT_NUMBERS = FRIT_INTEGERS | FRIT_FLOATS,
    FRIT_ANY = FRIT_NUMBERS | FRIT_KIND_BOOL, /* all that compute and have an order */
    FRIT_FRACTIONS = FRIT_FLOATS | FRIT_KIND_COMPLEX,
    FRIT_ALGEBRA = FRIT_NUMBERS | FRIT_KIND_COMPLEX, /* all that add and multiply */
    FRIT_VALUES = FRIT_ANY | FRIT_KIND_COMPLEX,      /* all that compute */
    FRIT_EVERY = FRIT_ANY | FRIT_KIND_COMPLEX | FRIT_KIND_STORAGE,
};

typedef struct frit_dtype_info {
    const char *name; /* as in the text form: "f32" */
    int size;         /* in bytes, rounded up */
    unsigned kind;
    int bits;
    frit_dtype wide;   /* what it is computed in, which holds all its values; most are their own */
    int fraction_bits; /* of a real float */
} frit_dtype_info;

extern const frit_dtype_info frit_dtypes[FRIT_DTYPE_COUNT + 1];

static inline bool frit_dtype_is(frit_dtype dtype, unsigned kinds) {
    return frit_dtypes[dtype].kind & kinds;
}

static inline bool frit_dtype_is_narrow(frit_dtype dtype) {
    return frit_dtypes[dtype].wide != dtype;
}

static inline bool frit_dtype_is_half(frit_dtype dtype) {
    return dtype == FRIT_F16 || dtype == FRIT_BF16;
}

/* Whether several elements share a byte. */
static inline bool frit_dtype_is_packed(frit_dtype dtype) {
    return frit_dtypes[dtype].bits < 8;
}

/* Whether it is a real float of any width, those that are only stored included. */
static inline bool frit_dtype_is_real(frit_dtype dtype) {
    return frit_dtype_is(frit_dtypes[dtype].wide, FRIT_KIND_FLOAT);
}

/* The dtype of each half of a complex one; any other is its own. */
static inline frit_dtype frit_dtype_part(frit_dtype dtype) {
    return dtype == FRIT_C64 ? FRIT_F32 : dtype == FRIT_C128 ? FRIT_F64 : dtype;
}

/* What `count` elements take, one after another. */
static inline size_t frit_dtype_bytes(frit_dtype dtype, int64_t count) {
    return ((size_t)count * (size_t)frit_dtypes[dtype].bits + 7) / 8;
}

/* The tensor dtype with this name, or the first of this kind and size; else FRIT_NO_DTYPE. */
frit_dtype frit_dtype_named(const char *name, size_t length);
frit_dtype frit_dtype_of(unsigned kind, int size);

/* One element of any dtype: `real` for floats, and otherwise `integer`, extended by the dtype's
 * own signedness (so a large u64 looks negative).
 *
 * Of a complex element it is the real part, and storing one clears the imaginary part. Both parts
 * are numbers 2 * index and 2 * index + 1 of frit_dtype_part(). */
typedef union frit_number {
    int64_t integer;
    double real;
} frit_number;

frit_number frit_number_load(frit_dtype dtype, const void *data, int64_t index);

/* Integers wrap, and floats round, to the dtype. */
void frit_number_store(frit_dtype dtype, void *data, int64_t index, frit_number number);
frit_number frit_number_narrow(frit_dtype dtype, frit_number number);

/* What `convert` gives, once it is stored or narrowed. Nothing is rounded twice on the way. */
frit_number frit_number_convert(frit_dtype from, frit_dtype to, frit_number number);

/* The ends of a dtype's order: infinities for floats. */
frit_number frit_number_lowest(frit_dtype dtype);
frit_number frit_number_highest(frit_dtype dtype);

/* The largest finite value of a real float. */
double frit_dtype_largest(frit_dtype dtype);

/* Large enough, and aligned, for one element of any dtype. */
typedef struct frit_element_room {
    double parts[2];
} frit_element_room;

/* Copies one element, bit for bit. */
void frit_element_copy(frit_dtype dtype, void *to, int64_t to_index, const void *from,
                       int64_t from_index);

#endif
