/* The differential test is only as good as its graphs and its bounds. This checks that the graphs
 * have what they should, and that the bounds refuse wrong answers. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "batch.h"
#include "bound.h"
#include "draw.h"
#include "frit/frit.h"

enum { SEEDS = 216 }; /* no more than the differential test runs by default */

typedef struct census {
    frit_graph *graph;
    int ops[FRIT_OP_COUNT], dtypes[FRIT_DTYPE_COUNT];
    int scalars, empty, symbolic, stretched, large, deep_products;
} census;

static int64_t size_of(frit_type type) {
    int64_t count = 1;
    for (int axis = 0; axis < type.rank; axis++) count *= type.shape[axis]->number.integer;
    return count;
}

static void count_value(census *c, frit_value value) {
    const frit_node *node = value->node;
    c->dtypes[value->type.dtype]++;
    c->scalars += value->type.rank == 0;
    if (!frit_type_is_static(value->type)) {
        c->symbolic++;
        for (int axis = 0; axis < value->type.rank; axis++)
            c->stretched += value->type.shape[axis]->op == FRIT_SCALAR_STRETCH;
        return;
    }
    c->empty += size_of(value->type) == 0;
    c->large += size_of(value->type) > 50000;
    if (node->op != FRIT_OP_DOT || node->attributes.left_sum.count != 1) return;
    frit_expr depth = node->operands[0]->type.shape[node->attributes.left_sum.items[0]];
    c->deep_products += depth->range.min > 600 && size_of(value->type) > 200;
}

static void take_census(void *data) {
    census *c = data;
    batch drawn = {.graph = c->graph};
    for (int seed = 0; seed < SEEDS; seed++) batch_add(&drawn, seed, UNCUT);
    frit_node_list order = frit_graph_order(c->graph, c->graph->arena);
    for (int at = 0; at < order.count; at++) {
        c->ops[order.items[at]->op]++;
        if (order.items[at]->result_count > 0) count_value(c, order.items[at]->results);
    }
}

static void test_the_graphs_leave_nothing_out(void **state) {
    (void)state;
    census c = {.graph = frit_graph_new()};
    if (!frit_try(c.graph->error, take_census, &c)) fail_msg("%s", c.graph->error->message);
    frit_graph_free(c.graph);
    for (int op = 0; op < FRIT_OP_COUNT; op++)
        if (c.ops[op] == 0 && frit_ops[op].family != FRIT_FAMILY_DERIVATIVE)
            fail_msg("no graph has a live %s", frit_ops[op].name);
    for (int dtype = FRIT_BOOL; dtype <= LAST_DRAWN_DTYPE; dtype++)
        assert_true(c.dtypes[dtype] > 0);
    assert_true(c.scalars > 0 && c.empty > 0 && c.large > 0);
    assert_true(c.symbolic > 0 && c.stretched > 0);
    assert_true(c.deep_products > 0);
}

static bound of(frit_primitive op, double x, double y, bool strict) {
    return bound_arithmetic(op, FRIT_F32, bound_exactly(x), bound_exactly(y), strict);
}

static void test_exact_ops_allow_one_answer(void **state) {
    (void)state;
    bound third = of(FRIT_OP_DIV, 1, 3, true);
    assert_true(bound_allows(third, 0x1.555556p-2));
    assert_false(bound_allows(third, 0x1.555554p-2));
    assert_false(bound_allows(third, NAN));
    assert_false(bound_allows(of(FRIT_OP_MUL, -1, 0, false), 0.0));
    assert_false(bound_allows(of(FRIT_OP_MAXIMUM, -0.0, 0.0, false), 0.0));
    assert_false(bound_allows(of(FRIT_OP_MUL, INFINITY, 0, false), 0));
}

/* (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24 when fused, and 0 when not. */
static void test_only_strict_refuses_a_fused_multiply_add(void **state) {
    (void)state;
    for (int strict = 0; strict < 2; strict++) {
        bound square = of(FRIT_OP_MUL, 1 + 0x1p-12, 1 + 0x1p-12, strict);
        bound rest =
            bound_arithmetic(FRIT_OP_SUB, FRIT_F32, square, bound_exactly(1 + 0x1p-11), strict);
        assert_true(bound_allows(rest, 0));
        assert_int_equal(bound_allows(rest, 0x1p-24), !strict);
        assert_false(bound_allows(rest, 0x1p-22));
    }
}

static void test_functions_are_held_to_a_few_units(void **state) {
    (void)state;
    bound e = of(FRIT_OP_EXP, 1, 1, true);
    assert_true(bound_allows(e, (float)M_E + 2 * 0x1p-22));
    assert_false(bound_allows(e, (float)M_E + 6 * 0x1p-22));
    assert_false(bound_allows(of(FRIT_OP_EXP, -INFINITY, -INFINITY, true), FLT_TRUE_MIN));
}

static void test_a_long_sum_misses_no_term(void **state) {
    (void)state;
    enum { COUNT = 700 };
    static const int64_t places[COUNT] = {0};
    bound term = bound_exactly(0.75);
    bound total = bound_reduction(FRIT_OP_REDUCE_SUM, FRIT_F32, (terms){&term, places, COUNT});
    assert_true(bound_allows(total, 525.01));
    assert_false(bound_allows(total, 524.25));
    term = bound_exactly(3);
    total = bound_dot(FRIT_F32, (terms){&term, places, COUNT}, (terms){&term, places, COUNT});
    assert_true(bound_is_exact(total) && total.low == 6300);
}

static void test_jumps_and_poles_make_unknowns(void **state) {
    (void)state;
    bound around_zero = {.low = -1e-7, .high = 1e-7}, one = bound_exactly(1);
    assert_true(bound_arithmetic(FRIT_OP_DIV, FRIT_F32, one, around_zero, true).unknown);
    assert_true(bound_arithmetic(FRIT_OP_SQRT, FRIT_F32, around_zero, around_zero, true).unknown);
    assert_false(bound_settles_comparison(FRIT_OP_LESS, around_zero, bound_exactly(0)));
    assert_true(bound_settles_comparison(FRIT_OP_LESS, around_zero, one));
    assert_false(bound_settles_conversion(around_zero, FRIT_BOOL));
    assert_true(bound_settles_conversion(around_zero, FRIT_I32));
    assert_false(bound_bits(around_zero).sign_known);
    assert_true(bound_either(one, bound_exactly(NAN)).unknown);
    assert_true(bound_allows(bound_either(one, around_zero), -1e-7));
    assert_false(bound_allows(bound_either(one, around_zero), 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_graphs_leave_nothing_out),
        cmocka_unit_test(test_exact_ops_allow_one_answer),
        cmocka_unit_test(test_only_strict_refuses_a_fused_multiply_add),
        cmocka_unit_test(test_functions_are_held_to_a_few_units),
        cmocka_unit_test(test_a_long_sum_misses_no_term),
        cmocka_unit_test(test_jumps_and_poles_make_unknowns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
