/* The scalar IR: normal forms by example, and every index rule against plain arithmetic. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "scalar/rewrite.h"

static frit_error error;

static int open_pool(void **state) {
    *state = frit_pool_new(frit_arena_new(&error));
    return 0;
}

static int close_pool(void **state) {
    frit_arena_free(((frit_pool *)*state)->arena);
    return 0;
}

static void assert_prints(frit_expr a, const char *expected) {
    assert_string_equal(frit_expr_text(a->pool->arena, a), expected);
}

static void test_sums_have_one_form(void **state) {
    frit_expr n = frit_expr_symbol(*state, "n"), m = frit_expr_symbol(*state, "m");
    assert_ptr_equal(frit_expr_mul(frit_expr_times(n, 12), m),
                     frit_expr_mul(n, frit_expr_times(m, 12)));
    assert_prints(frit_expr_sub(frit_expr_add(n, m), m), "n");
    assert_prints(frit_expr_plus(frit_expr_times(n, -2), -1), "-2*n - 1");
    assert_prints(frit_expr_over(frit_expr_plus(n, 1), 2), "(n + 1)/2");
    assert_prints(frit_expr_symbol(*state, "batch size"), "\"batch size\"");
}

static void test_flattening_is_undone(void **state) {
    frit_expr n = frit_expr_symbol(*state, "n");
    const frit_expr extents[] = {frit_expr_index(*state, 7), n, frit_expr_times(n, 3),
                                 frit_expr_plus(frit_expr_over(n, 2), 1)};
    for (int e = 0; e < FRIT_COUNT(extents); e++) {
        frit_expr i = frit_expr_variable(0, n), j = frit_expr_variable(1, extents[e]);
        frit_expr flat = frit_expr_add(frit_expr_mul(i, extents[e]), j);
        assert_ptr_equal(frit_expr_div(flat, extents[e]), i);
        assert_ptr_equal(frit_expr_rem(flat, extents[e]), j);
        assert_ptr_equal(frit_expr_stride(flat, i), extents[e]);
        frit_expr whole = frit_expr_mul(frit_expr_div(i, extents[e]), extents[e]);
        assert_ptr_equal(frit_expr_add(whole, frit_expr_rem(i, extents[e])), i);
    }
}

static void test_ranges_decide_comparisons(void **state) {
    frit_expr n = frit_expr_symbol(*state, "n"), limit = frit_expr_index(*state, 512);
    frit_expr i = frit_expr_variable(0, frit_expr_min(n, limit));
    assert_prints(frit_expr_lt(i, n), "true");
    assert_prints(frit_expr_lt(frit_expr_plus(i, 1), n), "i0 + 1 < n");
    assert_prints(frit_expr_eq(n, frit_expr_index(*state, -1)), "false");
    assert_prints(frit_expr_min(n, frit_expr_index(*state, INT64_MAX)), "n");
    assert_prints(frit_expr_stretch(frit_expr_min(n, limit), n), "n");
    assert_prints(frit_expr_stretch(n, limit), "512");
}

static void test_float_folding_keeps_special_values(void **state) {
    frit_expr x = frit_expr_register(*state, 0, FRIT_F32, 1);
    assert_prints(frit_expr_mul(x, frit_expr_real(x, 1)), "r0");
    assert_prints(frit_expr_mul(x, frit_expr_real(x, 0)), "r0*0");
    assert_prints(frit_expr_add(x, frit_expr_real(x, 0)), "r0 + 0");
    assert_prints(frit_expr_eq(x, x), "r0 == r0");
    assert_true(frit_expr_add(frit_expr_real(x, 16777216), frit_expr_real(x, 1))->number.real ==
                16777216);
    assert_true(
        isnan(frit_expr_mul(frit_expr_real(x, INFINITY), frit_expr_real(x, 0))->number.real));
}

static void test_functions_of_constants_fold(void **state) {
    frit_expr two = frit_expr_constant(*state, FRIT_F32, (frit_number){.real = 2});
    frit_expr five = frit_expr_real(two, 5), zero = frit_expr_real(two, 0);
    frit_expr nan = frit_expr_real(two, NAN);
    assert_prints(frit_expr_unary(FRIT_SCALAR_SIGMOID, zero), "0.5");
    assert_prints(frit_expr_unary(FRIT_SCALAR_LGAMMA, two), "0");
    assert_prints(frit_expr_binary(FRIT_SCALAR_POW, five, two), "25");
    assert_prints(frit_expr_binary(FRIT_SCALAR_LDEXP, five, two), "20");
    assert_prints(frit_expr_binary(FRIT_SCALAR_FMOD, five, two), "1");
    assert_prints(frit_expr_binary(FRIT_SCALAR_HYPOT, five, frit_expr_real(two, 12)), "13");
    assert_prints(frit_expr_binary(FRIT_SCALAR_ATAN2, zero, two), "0");
    assert_prints(frit_expr_binary(FRIT_SCALAR_ELSE_COS, nan, zero), "1");
    assert_prints(frit_expr_binary(FRIT_SCALAR_ELSE_SIN, two, zero), "2");
    frit_expr three = frit_expr_constant(*state, FRIT_I8, (frit_number){3});
    frit_expr minus_one = frit_expr_integer(three, -1);
    assert_prints(frit_expr_binary(FRIT_SCALAR_POWER, three, three), "27");
    assert_prints(frit_expr_binary(FRIT_SCALAR_POWER, three, minus_one), "0");
    assert_prints(frit_expr_binary(FRIT_SCALAR_POWER, minus_one, minus_one), "-1");
}

static void test_integers_wrap_at_their_width(void **state) {
    frit_expr byte = frit_expr_constant(*state, FRIT_I8, (frit_number){100});
    assert_prints(frit_expr_add(byte, byte), "-56");
    assert_prints(frit_expr_cast(frit_expr_add(byte, byte), FRIT_U8), "200");
    assert_prints(frit_expr_bitcast(frit_expr_cast(byte, FRIT_F32), FRIT_U32), "1120403456");
}

/* A random index beside the value that plain arithmetic gives it. */
typedef struct sample {
    frit_expr expr;
    int64_t value;
} sample;

static uint64_t seed = 1;

static int64_t below(int64_t limit) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)((seed >> 32) * (uint64_t)limit >> 32);
}

static sample combine(sample a, sample b, sample divisor) {
    int64_t quotient = (int64_t)floor((double)a.value / (double)divisor.value);
    switch (below(9)) {
    case 0:
    case 1: return (sample){frit_expr_add(a.expr, b.expr), a.value + b.value};
    case 2: return (sample){frit_expr_sub(a.expr, b.expr), a.value - b.value};
    case 3: return (sample){frit_expr_mul(a.expr, divisor.expr), a.value * divisor.value};
    case 4: return (sample){frit_expr_div(a.expr, divisor.expr), quotient};
    case 5:
        return (sample){frit_expr_rem(a.expr, divisor.expr), a.value - quotient * divisor.value};
    case 6: return (sample){frit_expr_min(a.expr, b.expr), a.value < b.value ? a.value : b.value};
    case 7: return (sample){frit_expr_max(a.expr, b.expr), a.value > b.value ? a.value : b.value};
    default:
        return (sample){frit_expr_select(frit_expr_lt(a.expr, b.expr), divisor.expr, a.expr),
                        a.value < b.value ? divisor.value : a.value};
    }
}

static void check_one_program(frit_pool *pool) {
    enum { DIVISORS = 6, COUNTERS = 4, STEPS = 14 };
    frit_expr n = frit_expr_symbol(pool, "n"), m = frit_expr_symbol(pool, "m");
    int64_t sizes[] = {1 + below(9), 1 + below(9)}, c = 1 + below(8), d = c * (1 + below(4));
    sample known[DIVISORS + COUNTERS + STEPS] = {{n, sizes[0]},
                                                 {m, sizes[1]},
                                                 {frit_expr_index(pool, c), c},
                                                 {frit_expr_index(pool, d), d},
                                                 {frit_expr_times(n, c), sizes[0] * c},
                                                 {frit_expr_plus(m, 1), sizes[1] + 1}};
    frit_expr counters[COUNTERS], values[COUNTERS];
    int count = DIVISORS;
    for (int i = 0; i < COUNTERS; i++, count++) {
        sample extent = known[below(DIVISORS)];
        known[count] =
            (sample){counters[i] = frit_expr_variable(i, extent.expr), below(extent.value)};
        values[i] = frit_expr_index(pool, known[count].value);
    }
    for (; count < FRIT_COUNT(known); count++) {
        sample a = known[count - 1 - below(4)], b = known[below(count)];
        sample made = known[count] = combine(a, b, known[below(DIVISORS)]);
        int64_t value = 0;
        assert_true(frit_expr_evaluate(frit_expr_substitute(made.expr, COUNTERS, counters, values),
                                       sizes, &value));
        if (value != made.value) print_error("%s\n", frit_expr_text(pool->arena, made.expr));
        assert_int_equal(value, made.value);
        assert_true(made.expr->range.min <= value && value <= made.expr->range.max);
    }
}

static void test_index_rules_keep_values(void **state) {
    for (int trial = 0; trial < 4000; trial++) {
        frit_arena *arena = frit_arena_child(((frit_pool *)*state)->arena);
        check_one_program(frit_pool_new(arena));
        frit_arena_free(arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sums_have_one_form),
        cmocka_unit_test(test_flattening_is_undone),
        cmocka_unit_test(test_ranges_decide_comparisons),
        cmocka_unit_test(test_float_folding_keeps_special_values),
        cmocka_unit_test(test_functions_of_constants_fold),
        cmocka_unit_test(test_integers_wrap_at_their_width),
        cmocka_unit_test(test_index_rules_keep_values),
    };
    return cmocka_run_group_tests(tests, open_pool, close_pool);
}
