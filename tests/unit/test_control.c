/* Branches and loops through the C API, as text, and in plans. test_control.py has their values. */
#include <stdio.h>
#include <string.h>

#include "support/api.h"

static frit_graph *cell(void) {
    frit_graph *body = frit_graph_new();
    frit_value h = frit_input(body, "h", "f32[2]"), x = frit_input(body, "x", "f32[2]");
    frit_value next = frit_add(body, frit_add(body, h, h), x);
    frit_output(body, "carried", next);
    frit_output(body, "stacked", next);
    return body;
}

static void a_loop_is_built_from_another_graph(void **state) {
    (void)state;
    frit_graph *graph = frit_graph_new(), *body = cell();
    frit_value operands[] = {frit_input(graph, "h", "f32[2]"), frit_input(graph, "x", "f32[n,2]")};
    frit_value results[2];
    frit_apply_regions(graph, "loop", 2, operands, "length=n carried=1", 1, &body, 2, results);
    frit_graph_free(body);
    frit_output(graph, "all", results[1]);
    frit_output(graph, "slope", frit_grad(graph, frit_sum(graph, results[0]), operands[1]));
    frit_program *program = frit_compile(graph, NULL);
    assert_string_equal(frit_graph_error(graph), "");
    frit_context *context = frit_context_new(program);
    frit_set_input(context, "h", FRIT_F32, 1, (int64_t[]){2}, NULL, (float[]){1, 0});
    const float x[] = {1, 2, 3, 4, 5, 6};
    frit_set_input(context, "x", FRIT_F32, 2, (int64_t[]){3, 2}, NULL, x);
    assert_int_equal(frit_run(context), FRIT_OK);
    assert_memory_equal(frit_output_data(context, 0), ((float[]){3, 2, 9, 8, 23, 22}), sizeof x);
    assert_memory_equal(frit_output_data(context, 1), ((float[]){4, 4, 2, 2, 1, 1}), sizeof x);
    frit_context_free(context);
    frit_program_free(program);
    frit_graph_free(graph);
}

static void assert_misuse(const char *op, int count, frit_graph *region, const char *message) {
    frit_graph *graph = frit_graph_new();
    frit_value x = frit_input(graph, "x", "f32[2]"), result = x;
    assert_int_not_equal(frit_apply_regions(graph, op, 2, (frit_value[]){x, x}, "length=3", count,
                                            &region, 1, &result),
                         FRIT_OK);
    assert_null(result);
    assert_non_null(strstr(frit_graph_error(graph), message));
    frit_graph_free(graph);
}

static void misuse_is_named(void **state) {
    (void)state;
    frit_graph *body = cell();
    assert_misuse("add", 1, body, "have regions");
    assert_misuse("branch", 1, body, "it takes 2 regions");
    assert_misuse("loop", 1, NULL, "a region is NULL");
    assert_misuse("loop", 1, body, "it has 2 results, but there is room for 1");
    frit_input(body, "bad", "f33[2]");
    assert_misuse("loop", 1, body, "f33");
    frit_graph_free(body);
}

static const char recurrence[] =
    "frit 1\n"
    "%h = input f32[4,32]\n"
    "%s = input f32[32]\n"
    "%cache = input f32[9,32]\n"
    "%places = input i64[n]\n"
    "%w = weight f32[32,32]\n"
    "%a, %b, %c = loop %h, %cache, %places, %w, %s length=n carried=2 {\n"
    "  %h = input f32[4,32]\n"
    "  %cache = input f32[9,32]\n"
    "  %place = input i64[]\n"
    "  %w = input f32[32,32]\n"
    "  %s = input f32[32]\n"
    "  %scale = exp %s\n"
    "  %p = matmul %h, %w\n"
    "  %next = mul %p, %scale\n"
    "  %row = sum %next axes=[0]\n"
    "  %stored = scatter %cache, %place, %row\n"
    "  %unused = erf %next\n"
    "  output %next\n"
    "  output %stored\n"
    "  output %unused\n"
    "}\n"
    "output %b\n";

static int count_of(const char *text, const char *word) {
    int count = 0;
    for (; (text = strstr(text, word)); text++) count++;
    return count;
}

static void a_loop_holds_only_what_changes(void **state) {
    (void)state;
    frit_graph *graph = frit_graph_parse(recurrence, NULL);
    const char *plan = frit_show(graph, NULL, "plan");
    assert_non_null(plan);
    const char *loop = strstr(plan, "\nrun loop");
    assert_non_null(strstr(plan, "packed"));
    assert_non_null(strstr(plan, "prepare step 0"));
    assert_true(strstr(plan, "exp(") < loop);
    assert_null(strstr(loop, "exp("));
    assert_null(strstr(plan, "erf"));
    assert_null(strstr(loop, "i0<9")); /* the cache is not copied */
    frit_graph_free(graph);
}

static void a_gradient_runs_the_loop_forward_once(void **state) {
    (void)state;
    frit_graph *graph = frit_graph_parse(recurrence, NULL);
    frit_value loss = frit_sum(graph, frit_graph_output(graph, 0));
    frit_output(graph, "h", frit_grad(graph, loss, frit_graph_input(graph, 0)));
    frit_output(graph, "s", frit_grad(graph, loss, frit_graph_input(graph, 1)));
    assert_int_equal(count_of(frit_show(graph, NULL, "simplified"), "= loop"), 2);
    frit_graph_free(graph);
}

static frit_graph *choice(const char *condition, const char *requirement) {
    char text[512];
    (void)snprintf(text, sizeof text,
                   "frit 1\n%%x = input f32[n]\n%%p = %s\n%%y = branch %%p, %%x {\n"
                   "%%a = input f32[n]\n%%b = exp %%a\noutput %%b\n} else {\n"
                   "%%a = input f32[n]\n%s\noutput %%a\n}\noutput %%y\n",
                   condition, requirement);
    return frit_graph_parse(text, NULL);
}

static void a_branch_is_printed_compared_and_folded(void **state) {
    (void)state;
    frit_graph *graph = choice("input bool[]", "require n < 4"),
               *other = choice("input bool[]", "");
    frit_graph *again = frit_graph_parse(frit_show(graph, NULL, "graph"), NULL);
    assert_true(frit_graph_equal(graph, again));
    assert_false(frit_graph_equal(graph, other));
    frit_graph *known = choice("literal bool[] true", "");
    const char *folded = frit_show(known, NULL, "simplified");
    assert_int_equal(count_of(folded, "branch"), 0);
    assert_int_equal(count_of(folded, "exp"), 1);
    frit_graph *all[] = {graph, other, again, known};
    for (int i = 0; i < 4; i++) frit_graph_free(all[i]);
}

static void sizes_that_suit_only_one_region_can_be_bound(void **state) {
    (void)state;
    frit_graph *graph = choice("input bool[]", "require n < 2 \"too long\"");
    frit_options *options = frit_options_new();
    frit_options_bind(options, "n", 2);
    frit_options_set_device(options, "reference");
    frit_program *program = frit_compile(graph, options);
    frit_context *context = frit_context_new(program);
    uint8_t p = 1;
    frit_set_input(context, "x", FRIT_F32, SHAPE(2), NULL, (float[]){0, 0});
    frit_set_input(context, "p", FRIT_BOOL, 0, NULL, NULL, &p);
    assert_int_equal(frit_run(context), FRIT_OK);
    p = 0;
    assert_int_equal(frit_run(context), FRIT_ERROR_FAULT);
    assert_non_null(strstr(frit_context_error(context), "too long"));
    frit_context_free(context);
    frit_program_free(program);
    frit_options_free(options);
    frit_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_is_built_from_another_graph),
        cmocka_unit_test(misuse_is_named),
        cmocka_unit_test(a_loop_holds_only_what_changes),
        cmocka_unit_test(a_gradient_runs_the_loop_forward_once),
        cmocka_unit_test(a_branch_is_printed_compared_and_folded),
        cmocka_unit_test(sizes_that_suit_only_one_region_can_be_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
