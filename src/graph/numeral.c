#include "graph/numeral.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/narrow_float.h"
#include "base/plain_locale.h"

enum { LONGEST_COMPLEX = 1000 }; /* characters */

/* ---- Floats as bits: converting a NaN to another width may change it ---- */

typedef struct float_layout {
    uint64_t sign, exponent, fraction, quiet; /* masks */
    frit_dtype bits;                          /* the integer of its size */
    int digits;                               /* the fewest to print */
} float_layout;

static float_layout layout_of(frit_dtype dtype) {
    const frit_dtype_info *info = &frit_dtypes[dtype];
    if (info->bits == 8 && dtype != FRIT_F8E5M2) { /* it has no infinity, and its NaN no payload */
        frit_float_format format = frit_float_format_of(dtype);
        return (float_layout){.sign = format.sign & ~format.nan,
                              .exponent = format.nan,
                              .bits = FRIT_U8,
                              .digits = FLT_DIG};
    }
    uint64_t sign = (uint64_t)1 << (info->bits - 1);
    uint64_t quiet = (uint64_t)1 << (info->fraction_bits - 1);
    return (float_layout){.sign = sign,
                          .exponent = sign - 2 * quiet,
                          .fraction = 2 * quiet - 1,
                          .quiet = quiet,
                          .bits = frit_dtype_of(FRIT_KIND_UNSIGNED, info->size),
                          .digits = dtype == FRIT_F64 ? DBL_DIG : FLT_DIG};
}

static uint64_t load_bits(frit_dtype dtype, const void *element) {
    frit_element_room bits;
    memcpy(&bits, element, (size_t)frit_dtypes[dtype].size);
    return (uint64_t)frit_number_load(layout_of(dtype).bits, &bits, 0).integer;
}

static void store_bits(frit_dtype dtype, void *element, uint64_t value) {
    frit_element_room bits;
    frit_number_store(layout_of(dtype).bits, &bits, 0, (frit_number){.integer = (int64_t)value});
    memcpy(element, &bits, (size_t)frit_dtypes[dtype].size);
}

/* Rounds straight to f32 or f64, and by way of f64 to a shorter float, as NumPy does. */
static double read_decimal(frit_dtype dtype, const char *numeral, char **end) {
    if (dtype == FRIT_F32) return strtof(numeral, end);
    double value = strtod(numeral, end);
    if (dtype == FRIT_F4E2M1 && fabs(value) >= 7) return INFINITY; /* it would saturate unseen */
    return frit_number_narrow(dtype, (frit_number){.real = value}).real;
}

/* ---- Printing ---- */

static void print_float(frit_text *text, frit_dtype dtype, const void *element) {
    float_layout layout = layout_of(dtype);
    double value = frit_number_load(dtype, element, 0).real;
    if (!isfinite(value)) {
        uint64_t bits = load_bits(dtype, element);
        uint64_t payload = bits & layout.fraction;
        frit_text_print(text, "%s%s", bits & layout.sign ? "-" : "", isnan(value) ? "nan" : "inf");
        if (payload && payload != layout.quiet) frit_text_print(text, "(0x%" PRIx64 ")", payload);
        return;
    }
    char numeral[32];
    locale_t hosts = frit_enter_plain_locale();
    for (int digits = layout.digits; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(numeral, sizeof numeral, "%.*g", digits, value);
        if (read_decimal(dtype, numeral, NULL) == value) break;
    }
    (void)uselocale(hosts);
    frit_text_print(text, "%s", numeral);
}

static void print_complex(frit_text *text, frit_dtype part, const char *element) {
    const char *imaginary = element + frit_dtypes[part].size;
    print_float(text, part, element);
    if (!(load_bits(part, imaginary) & layout_of(part).sign)) frit_text_print(text, "+");
    print_float(text, part, imaginary);
    frit_text_print(text, "j");
}

void frit_numeral_print(frit_text *text, frit_dtype dtype, const void *element) {
    int64_t integer = frit_number_load(dtype, element, 0).integer;
    switch (frit_dtypes[frit_dtypes[dtype].wide].kind) {
    case FRIT_KIND_BOOL: frit_text_print(text, "%s", integer ? "true" : "false"); break;
    case FRIT_KIND_SIGNED: frit_text_print(text, "%" PRId64, integer); break;
    case FRIT_KIND_UNSIGNED: frit_text_print(text, "%" PRIu64, (uint64_t)integer); break;
    case FRIT_KIND_COMPLEX: print_complex(text, frit_dtype_part(dtype), element); break;
    default: print_float(text, dtype, element); break;
    }
}

/* ---- Parsing ---- */

static bool parse_digits(const char *digits, int base, const char *ending, uint64_t *value) {
    size_t length = strspn(digits, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    errno = 0;
    *value = strtoull(digits, NULL, base);
    return length > 0 && errno == 0 && strcmp(digits + length, ending) == 0;
}

static bool parse_integer(frit_dtype dtype, bool negative, const char *digits, void *element) {
    uint64_t magnitude;
    uint64_t limit = negative ? -(uint64_t)frit_number_lowest(dtype).integer
                              : (uint64_t)frit_number_highest(dtype).integer;
    if (!parse_digits(digits, 10, "", &magnitude) || magnitude > limit) return false;
    frit_number number = {.integer = (int64_t)(negative ? -magnitude : magnitude)};
    frit_number_store(dtype, element, 0, number);
    return true;
}

static bool parse_nonfinite(frit_dtype dtype, bool negative, const char *word, void *element) {
    static const char opening[] = "nan(0x";
    float_layout layout = layout_of(dtype);
    bool is_nan = strcmp(word, "nan") == 0;
    uint64_t payload = is_nan ? layout.quiet : 0;
    if (strncmp(word, opening, strlen(opening)) == 0 &&
        !parse_digits(word + strlen(opening), 16, ")", &payload))
        return false;
    bool is_infinity = strcmp(word, "inf") == 0 && layout.fraction;
    if (dtype == FRIT_F4E2M1 || payload > layout.fraction || !(payload || is_nan || is_infinity))
        return false;
    store_bits(dtype, element, (negative ? layout.sign : 0) | layout.exponent | payload);
    return true;
}

static bool parse_decimal(frit_dtype dtype, const char *numeral, void *element) {
    if (numeral[strspn(numeral, "0123456789.eE+-")]) return false;
    char *end;
    locale_t hosts = frit_enter_plain_locale();
    double value = read_decimal(dtype, numeral, &end);
    (void)uselocale(hosts);
    frit_number_store(dtype, element, 0, (frit_number){.real = value});
    return end != numeral && !*end && isfinite(value);
}

/* Where the last signed term starts; the sign of an exponent starts none. */
static size_t last_term(const char *numeral, size_t length) {
    size_t at = length - 1;
    while (at > 0 && (!strchr("+-", numeral[at]) || strchr("eE", numeral[at - 1]))) at--;
    return at;
}

/* complex = real | imaginary "j" | real signed-imaginary "j" */
static bool parse_complex(frit_dtype part, const char *numeral, char *element) {
    char *imaginary = element + frit_dtypes[part].size, terms[LONGEST_COMPLEX + 1];
    size_t length = strlen(numeral);
    memset(element, 0, 2 * (size_t)frit_dtypes[part].size);
    if (length < 2 || numeral[--length] != 'j') return frit_numeral_parse(part, numeral, element);
    if (length > LONGEST_COMPLEX) return false;
    memcpy(terms, numeral, length);
    terms[length] = 0;
    size_t split = last_term(terms, length);
    if (!frit_numeral_parse(part, terms + split, imaginary)) return false;
    terms[split] = 0;
    return split == 0 || frit_numeral_parse(part, terms, element);
}

bool frit_numeral_parse(frit_dtype dtype, const char *numeral, void *element) {
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return parse_complex(frit_dtype_part(dtype), numeral, element);
    bool negative = numeral[0] == '-';
    const char *magnitude = numeral + (negative || numeral[0] == '+');
    if (frit_dtype_is_real(dtype))
        return parse_nonfinite(dtype, negative, magnitude, element) ||
               parse_decimal(dtype, numeral, element);
    if (dtype == FRIT_BOOL && strcmp(numeral, "true") == 0) magnitude = "1";
    if (dtype == FRIT_BOOL && strcmp(numeral, "false") == 0) magnitude = "0";
    return parse_integer(dtype, negative, magnitude, element);
}
