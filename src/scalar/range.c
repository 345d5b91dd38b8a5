/* Bounds on integer expressions, by interval arithmetic. */
#include "base/tensor.h"
#include "scalar/build.h"

static const frit_range unbounded = {INT64_MIN, INT64_MAX};

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static bool is_infinite(int64_t bound) {
    return bound == INT64_MIN || bound == INT64_MAX;
}

int64_t frit_floor_divide(int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (b == -1) return a == INT64_MIN ? INT64_MAX : -a;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* A sum of two bounds, or `none` if either is missing or it overflows. */
static int64_t add_bounds(int64_t a, int64_t b, int64_t none) {
    int64_t sum;
    return a == none || b == none || __builtin_add_overflow(a, b, &sum) ? none : sum;
}

frit_range frit_range_add(frit_range a, frit_range b) {
    return (frit_range){add_bounds(a.min, b.min, INT64_MIN), add_bounds(a.max, b.max, INT64_MAX)};
}

static int64_t multiply_bounds(int64_t a, int64_t b) {
    int64_t product;
    if (a == 0 || b == 0) return 0;
    if (!is_infinite(a) && !is_infinite(b) && !__builtin_mul_overflow(a, b, &product))
        return product;
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

static frit_range hull(frit_range a, frit_range b) {
    return (frit_range){least(a.min, b.min), most(a.max, b.max)};
}

static frit_range between(int64_t a, int64_t b) {
    return (frit_range){least(a, b), most(a, b)};
}

frit_range frit_range_mul(frit_range a, frit_range b) {
    return hull(between(multiply_bounds(a.min, b.min), multiply_bounds(a.min, b.max)),
                between(multiply_bounds(a.max, b.min), multiply_bounds(a.max, b.max)));
}

static frit_range divide_bound(int64_t a, frit_range divisor) {
    if (is_infinite(a)) return between(a, 0);
    return between(frit_floor_divide(a, most(divisor.min, 1)), frit_floor_divide(a, divisor.max));
}

static frit_range range_div(frit_range a, frit_range b) {
    if (b.min < 0) return unbounded;
    frit_range quotient = hull(divide_bound(a.min, b), divide_bound(a.max, b));
    return b.min == 0 ? hull(quotient, (frit_range){0, 0}) : quotient;
}

static frit_range range_rem(frit_range a, frit_range b) {
    if (b.min < 0) return unbounded;
    frit_range remainder = {0, a.min >= 0 ? least(a.max, most(b.max - 1, 0)) : most(b.max - 1, 0)};
    return b.min == 0 ? hull(remainder, a) : remainder;
}

static frit_range range_of_binary(frit_scalar_op op, frit_range a, frit_range b) {
    switch (op) {
    case FRIT_SCALAR_ADD: return frit_range_add(a, b);
    case FRIT_SCALAR_MUL: return frit_range_mul(a, b);
    case FRIT_SCALAR_DIV: return range_div(a, b);
    case FRIT_SCALAR_REM: return range_rem(a, b);
    case FRIT_SCALAR_MIN: return (frit_range){least(a.min, b.min), least(a.max, b.max)};
    case FRIT_SCALAR_MAX: return (frit_range){most(a.min, b.min), most(a.max, b.max)};
    case FRIT_SCALAR_STRETCH: return hull(a, b);
    default: return unbounded;
    }
}

static frit_range range_of_dtype(frit_dtype dtype) {
    if (frit_dtype_is_real(dtype) || dtype == FRIT_U64) return unbounded;
    return (frit_range){frit_number_lowest(dtype).integer, frit_number_highest(dtype).integer};
}

frit_range frit_range_of(const frit_expression *a) {
    if (frit_expr_is_constant(a) && !frit_dtype_is_real(a->dtype) && a->dtype != FRIT_U64)
        return (frit_range){a->number.integer, a->number.integer};
    if (a->dtype != FRIT_INDEX) return range_of_dtype(a->dtype);
    switch (a->op) {
    case FRIT_SCALAR_CAPACITY:
    case FRIT_SCALAR_SYMBOL: return (frit_range){0, FRIT_MAX_ELEMENTS};
    case FRIT_SCALAR_VARIABLE:
        return (frit_range){0, most(least(a->extent->range.max, FRIT_MAX_ELEMENTS), 1) - 1};
    case FRIT_SCALAR_CAST: return a->operands[0]->range;
    case FRIT_SCALAR_SELECT: return hull(a->operands[1]->range, a->operands[2]->range);
    default:
        return a->count == 2 ? range_of_binary(a->op, a->operands[0]->range, a->operands[1]->range)
                             : unbounded;
    }
}
