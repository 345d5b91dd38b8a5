/* The catalogue's descriptors, against what building really does. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "graph/graph.h"
#include "support/api.h"

static void ops_are_found_by_name(void **state) {
    (void)state;
    for (int op = 0; op < frit_op_count(); op++) {
        assert_int_equal(frit_op_index(frit_op_name(op)), op); /* so no name is there twice */
        assert_in_range(frit_op_fewest_operands(op), 0, frit_op_most_operands(op));
    }
    int concat = frit_op_index("concat"), conv = frit_op_index("conv");
    assert_int_equal(frit_op_most_operands(concat), INT_MAX);
    assert_int_equal(frit_op_fewest_operands(conv), 2);
    assert_int_equal(frit_op_most_operands(conv), 3);
    assert_int_equal(frit_op_takes(conv, FRIT_F32), -1);
    assert_string_equal(frit_op_dtype_policy(conv), "composed");
    assert_string_equal(frit_op_dtype_policy(frit_op_index("check")), "none");
    assert_int_equal(frit_op_is_host_only(concat), 0);
    assert_int_equal(frit_op_is_host_only(frit_op_index("print")), 1);
}

static void bad_indices_are_safe(void **state) {
    (void)state;
    assert_int_equal(frit_op_index("conjure"), -1);
    assert_int_equal(frit_op_index(NULL), -1);
    assert_int_equal(frit_op_fewest_operands(-1), -1);
    assert_int_equal(frit_op_most_operands(frit_op_count()), -1);
    assert_int_equal(frit_op_is_host_only(-1), -1);
    assert_int_equal(frit_op_takes(frit_op_index("add"), (frit_dtype)99), 0);
    assert_null(frit_op_dtype_policy(frit_op_count()));
    assert_null(frit_spelling_text(frit_spelling_count()));
}

static frit_dtype promised(const char *policy, frit_dtype dtype) {
    if (strcmp(policy, "real") == 0) return frit_dtype_part(dtype);
    if (strcmp(policy, "complex") == 0) return dtype == FRIT_F64 ? FRIT_C128 : FRIT_C64;
    return strcmp(policy, "same") == 0 ? dtype : frit_dtype_from_name(policy);
}

typedef struct trial {
    frit_graph *graph;
    frit_primitive op;
    frit_dtype dtype, result;
} trial;

static void emit(void *data) {
    trial *t = data;
    char type[32];
    snprintf(type, sizeof type, "%s[4]", frit_dtype_name(t->dtype));
    frit_value x = frit_input(t->graph, "x", type);
    frit_value first = t->op == FRIT_OP_WHERE ? frit_input(t->graph, "condition", "bool[4]") : x;
    int count = frit_op_fewest_operands((int)t->op);
    t->result = frit_emit(t->graph, t->op, count, (frit_value[]){first, x, x}, NULL)->type.dtype;
}

static void primitives_take_and_give_the_dtypes_that_they_say(void **state) {
    (void)state;
    for (frit_primitive op = 0; op < FRIT_OP_COUNT; op++) {
        if (frit_ops[op].attributes & ~(FRIT_HAS(AXIS) | FRIT_HAS(DESCENDING))) continue;
        const char *policy = frit_op_dtype_policy((int)op);
        if (op == FRIT_OP_TAKE || strcmp(policy, "none") == 0 || frit_op_region_count(op)) continue;
        for (frit_dtype dtype = FRIT_BOOL; frit_dtype_name(dtype); dtype++) {
            trial t = {frit_graph_new(), op, dtype, FRIT_NO_DTYPE};
            frit_try(t.graph->error, emit, &t);
            frit_graph_free(t.graph);
            if (t.result !=
                (frit_op_takes((int)op, dtype) ? promised(policy, dtype) : FRIT_NO_DTYPE))
                fail_msg("%s of %s", frit_op_name((int)op), frit_dtype_name(dtype));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ops_are_found_by_name),
        cmocka_unit_test(bad_indices_are_safe),
        cmocka_unit_test(primitives_take_and_give_the_dtypes_that_they_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
