/* An output in a few lines: its type, its first elements, and its range. Or all of it, as JSON. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "cli.h"

enum { ELEMENTS_SHOWN = 8 };

/* On the processors that frit supports, a long double holds any 64-bit integer exactly. */
static long double element(const output *result, int64_t index) {
    if (result->dtype == FRIT_I64) return ((const int64_t *)result->data)[index];
    if (result->dtype == FRIT_U64) return ((const uint64_t *)result->data)[index];
    int bits = frit_dtype_bits(result->dtype), place = (int)(index * bits % 8 / bits);
    double in_byte[4];
    frit_convert_elements(result->dtype, (const char *)result->data + index * bits / 8, FRIT_F64,
                          in_byte, place + 1);
    return in_byte[place];
}

static void print_number(const char *before, frit_dtype dtype, long double number) {
    fputs(before, stdout);
    if (isnan(number))
        fputs("nan", stdout);
    else if (dtype == FRIT_BOOL)
        fputs(number != 0 ? "true" : "false", stdout);
    else if (!is_whole(dtype))
        printf("%Lg", number);
    else
        printf("%.0Lf", number);
}

static output parts_of(const output *result) {
    return (output){.dtype = result->dtype == FRIT_C64 ? FRIT_F32 : FRIT_F64, .data = result->data};
}

static void print_imaginary_part(const output *result, int64_t index) {
    output parts = parts_of(result);
    long double part = element(&parts, 2 * index + 1);
    print_number(isnan(part) || !signbit(part) ? "+" : "", parts.dtype, part);
    putchar('j');
}

/* NaNs are counted, and left out of the rest. */
static void print_range(const output *result, int64_t count) {
    long double least = NAN, most = NAN, sum = 0;
    int64_t nans = 0;
    for (int64_t i = 0; i < count; i++) {
        long double number = element(result, i);
        nans += isnan(number) != 0;
        if (isnan(number)) continue;
        if (!(least <= number)) least = number;
        if (!(most >= number)) most = number;
        sum += number;
    }
    print_number("  min ", result->dtype, least);
    print_number(", max ", result->dtype, most);
    print_number(", mean ", FRIT_F64, sum / (count - nans));
    if (nans) printf(", %" PRId64 " NaN", nans);
    putchar('\n');
}

static void print_shape(const output *result) {
    putchar('[');
    for (int axis = 0; axis < result->rank; axis++)
        printf("%s%" PRId64, axis ? "," : "", result->shape[axis]);
    putchar(']');
}

void print_summary(const output *result, const char *file) {
    int64_t count = element_count(result->rank, result->shape);
    print_name(stdout, result->name);
    printf(": %s", frit_dtype_name(result->dtype));
    print_shape(result);
    if (file) {
        printf(" -> %s\n", file);
        return;
    }
    for (int64_t i = 0; i < count && i < ELEMENTS_SHOWN; i++) {
        print_number(i ? " " : "\n  ", result->dtype, element(result, i));
        if (is_complex(result->dtype)) print_imaginary_part(result, i);
    }
    puts(count > ELEMENTS_SHOWN ? " ..." : "");
    if (count > ELEMENTS_SHOWN && !is_complex(result->dtype)) print_range(result, count);
}

/* ---- JSON, which is printed as it goes, since an output may be large ---- */

/* A float has the digits that give it back exactly, and always reads as a float. */
static void print_json_number(const output *result, int64_t index) {
    long double number = element(result, index);
    if (is_whole(result->dtype))
        print_number("", result->dtype, number);
    else if (!isfinite(number))
        fputs(isnan(number) ? "\"nan\"" : number < 0 ? "\"-inf\"" : "\"inf\"", stdout);
    else if (number == truncl(number) && fabsl(number) < 1e17)
        printf("%.1Lf", number);
    else
        printf("%.*Lg", result->dtype == FRIT_F64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG, number);
}

static void print_json_values(const output *result) {
    output parts = is_complex(result->dtype) ? parts_of(result) : *result;
    int64_t count = element_count(result->rank, result->shape) << is_complex(result->dtype);
    putchar('[');
    for (int64_t i = 0; i < count; i++) {
        if (i) putchar(',');
        print_json_number(&parts, i);
    }
    putchar(']');
}

void print_json_output(const output *result, const char *file) {
    fputs("{\"name\":", stdout);
    print_json_string(result->name);
    printf(",\"dtype\":\"%s\",\"shape\":", frit_dtype_name(result->dtype));
    print_shape(result);
    fputs(file ? ",\"file\":" : ",\"values\":", stdout);
    file ? print_json_string(file) : print_json_values(result);
    putchar('}');
}
