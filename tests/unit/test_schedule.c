/* Fusion and memory, by reading plans: a lost fusion fails here, with no clock involved. */
#include <string.h>

#include "backend/code.h"
#include "graph/parse.h"
#include "ops/named.h"
#include "schedule/schedule.h"
#include "support/graph_text.h"
#include "transform/transform.h"

static frit_plan *plan_without(frit_arena *arena, unsigned disabled, const char *program) {
    frit_graph *graph = graph_empty(arena);
    const char *text = frit_format(arena, "frit 1\n%s", program);
    frit_parse_graph(graph, "t.frit", (frit_bytes){text, strlen(text)}, frit_build_named);
    frit_settings settings = {.target = frit_target_named("avx2"), .disabled = disabled};
    return frit_schedule(arena, frit_simplify(frit_decompose(graph)), &settings);
}

static frit_plan *plan_of(frit_arena *arena, const char *program) {
    return plan_without(arena, 0, program);
}

/* The kinds of the nests, with `|` between kernels and `*n` for n stores. */
static const char *outline(const frit_plan *plan, const frit_phase *phase) {
    static const char *const kinds[] = {"map", "reduce", "product", "serial", "sort", "check"};
    frit_text text = {.arena = plan->arena};
    for (int i = 0; i < phase->steps.count; i++) {
        frit_nest_list nests = phase->steps.items[i]->nests;
        for (int n = 0; n < nests.count; n++) {
            frit_text_print(&text, "%s%s", n ? " " : i ? " | " : "", kinds[nests.items[n]->kind]);
            if (nests.items[n]->stores.count > 1)
                frit_text_print(&text, "*%d", nests.items[n]->stores.count);
        }
    }
    return frit_text_string(&text);
}

static void assert_runs(const frit_plan *plan, const char *kernels, int64_t workspace_bytes) {
    assert_string_equal(outline(plan, &plan->run), kernels);
    assert_true(frit_expr_is_constant(plan->run.largest.bytes));
    assert_int_equal(plan->run.largest.bytes->number.integer, workspace_bytes);
}

static const char *source_of(const frit_plan *plan) {
    frit_code code = frit_generate_c(frit_lower(plan));
    frit_text text = {.arena = plan->arena};
    for (int i = 0; i < code.parts.count; i++) frit_text_print(&text, "%s", code.parts.items[i]);
    return text.bytes;
}

GRAPH_TEST(test_pointwise_ops_and_views_are_one_loop) {
    assert_runs(plan_of(arena, "%x = input f32[64,48]\n%b = input f32[64]\n"
                               "%t = transpose %x axes=[1,0]\n%s = add %t, %b\n%g = gelu %s\n"
                               "%y = reshape %g shape=[12,256]\noutput %y\n"),
                "map", 0);
}

GRAPH_TEST(test_several_outputs_share_a_loop) {
    assert_runs(plan_of(arena, "%g = input f32[n]\n%m = input f32[n]\n%v = input f32[n]\n"
                               "%a = add %m, %g\n%b = mul %v, %g\n%c = div %a, %b\n"
                               "output %a\noutput %b\noutput %c\n"),
                "map*3", 0);
}

static const char softmax[] = "%x = input f32[rows,columns]\n%y = softmax %x\noutput %y\n";

GRAPH_TEST(test_softmax_is_one_kernel_at_any_size) {
    assert_runs(plan_of(arena, softmax), "reduce map reduce map", 0);
}

static int64_t scratch_of_layer_norm(frit_arena *arena, int length) {
    frit_plan *plan =
        plan_of(arena, frit_format(arena,
                                   "%%x = input f32[8,100,%d]\n%%r = input f32[8,100,%d]\n"
                                   "%%s = add %%x, %%r\n%%y = layer_norm %%s\noutput %%y\n",
                                   length, length));
    assert_runs(plan, "map reduce reduce map", 0);
    return plan->run.steps.items[0]->scratch_bytes->number.integer;
}

/* The rows, and a cache line each for their means and their scales. */
GRAPH_TEST(test_layer_norm_keeps_one_long_row_or_eight_short_ones) {
    assert_int_equal(scratch_of_layer_norm(arena, 1024), 1024 * 4 + 2 * 64);
    assert_int_equal(scratch_of_layer_norm(arena, 64), 8 * 64 * 4 + 2 * 64);
}

GRAPH_TEST(test_reductions_of_one_row_meet) {
    assert_runs(plan_of(arena, "%x = input f32[100,256]\n%a = sum %x axes=[1]\n"
                               "%b = max %x axes=[1]\noutput %a\noutput %b\n"),
                "reduce reduce", 0);
}

static const char dense[] =
    "%x = input f32[2,50,96]\n%w = weight f32[96,64]\n%b = weight f32[64]\n"
    "%r = input f32[100,64]\n%p = matmul %x, %w\n%q = add %p, %b\n"
    "%f = reshape %q shape=[100,64]\n%g = gelu %f\n%y = add %g, %r\noutput %y\n";

GRAPH_TEST(test_epilogue_joins_a_product_through_a_reshape) {
    frit_plan *plan = plan_of(arena, dense);
    assert_runs(plan, "product", 0);
    assert_string_equal(outline(plan, &plan->prepare), "map");
    assert_int_equal(plan->prepared_bytes->number.integer, 96 * 64 * 4);
}

GRAPH_TEST(test_what_depends_on_frozen_weights_is_prepared) {
    frit_plan *plan = plan_of(arena, "%x = input f32[n,64]\n%w = weight f32[64]\n"
                                     "%e = exp %w\n%y = mul %x, %e\noutput %y\n");
    assert_runs(plan, "map", 0);
    assert_int_equal(plan->prepared_bytes->number.integer, 64 * 4);
}

GRAPH_TEST(test_attention_meets_over_each_head) {
    assert_runs(
        plan_of(arena,
                "%q = input f32[b,8,n,32]\n%k = input f32[b,8,n,32]\n%v = input f32[b,8,n,32]\n"
                "%t = transpose %k axes=[0,1,3,2]\n%s = matmul %q, %t\n%p = softmax %s\n"
                "%y = matmul %p, %v\noutput %y\n"),
        "map map product reduce map reduce map product", 0);
}

GRAPH_TEST(test_convolutions_stay_channels_last) {
    frit_plan *plan =
        plan_of(arena, "%x = input f32[1,16,20,20]\n%a = weight f32[32,16,1,1]\n"
                       "%d = weight f32[32,1,3,3]\n%c = weight f32[8,32,1,1]\n"
                       "%e = conv %x, %a\n%f = relu %e\n"
                       "%g = conv %f, %d groups=32 low=[1,1] high=[1,1]\n%h = relu %g\n"
                       "%i = conv %h, %c\n%y = mean %i axes=[2,3]\noutput %y\n");
    assert_runs(plan, "product | reduce | product | reduce", (int64_t)2 * 32 * 400 * 4);
    const frit_buffer *expanded = plan->run.steps.items[0]->nests.items[0]->stores.items[0].buffer;
    assert_int_equal(expanded->order[3], 1);
    assert_null(strstr(strstr(source_of(plan), "frit_kernel_3("), "(f32x8){b"));
}

GRAPH_TEST(test_a_stencil_is_stored_and_its_room_reused) {
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%%u0 = input f32[1029]\n");
    for (int i = 0, n = 1028; i < 5; i++, n--)
        frit_text_print(
            &text,
            "%%l%d = slice %%u%d shape=[%d] starts=[0] steps=[1]\n"
            "%%r%d = slice %%u%d shape=[%d] starts=[1] steps=[1]\n%%u%d = add %%l%d, %%r%d\n",
            i, i, n, i, i, n, i + 1, i, i);
    frit_text_print(&text, "output %%u5\n");
    /* Two buffers take turns, each 1025 to 1028 floats in 65 cache lines. */
    assert_runs(plan_of(arena, text.bytes), "map | map | map | map | map", (int64_t)2 * 65 * 64);
    assert_runs(plan_without(arena, 1U << FRIT_OPTIMIZE_REUSE, text.bytes),
                "map | map | map | map | map", (int64_t)4 * 65 * 64);
}

GRAPH_TEST(test_each_fusion_has_a_switch) {
    frit_plan *plan = plan_without(arena, 1U << FRIT_OPTIMIZE_ROWS, softmax);
    assert_string_equal(outline(plan, &plan->run), "reduce | map | reduce | map");
    plan = plan_without(arena, 1U << FRIT_OPTIMIZE_JOIN, dense);
    assert_string_equal(outline(plan, &plan->run), "product | map");
    plan = plan_without(arena, 1U << FRIT_OPTIMIZE_TILE, dense);
    assert_string_equal(outline(plan, &plan->run), "reduce");
    plan = plan_without(arena, 1U << FRIT_OPTIMIZE_PREPARE, dense);
    assert_string_equal(outline(plan, &plan->run), "map | product");
    assert_null(
        strstr(source_of(plan_without(arena, 1U << FRIT_OPTIMIZE_VECTORIZE, dense)), "f32x8"));
}

GRAPH_TEST(test_equal_layers_are_compiled_once) {
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%%x0 = input f32[n,64]\n");
    for (int i = 0; i < 12; i++)
        frit_text_print(
            &text, "%%w%d = weight f32[64,64]\n%%p%d = matmul %%x%d, %%w%d\n%%x%d = tanh %%p%d\n",
            i, i, i, i, i + 1, i);
    frit_text_print(&text, "output %%x12\n");
    frit_plan *plan = plan_of(arena, text.bytes);
    assert_int_equal(plan->run.steps.count, 12);
    assert_int_equal(frit_generate_c(frit_lower(plan)).parts.count, 3); /* pack, layer, driver */
}

/* Views that do not cancel would double an address at each turn. */
GRAPH_TEST(test_long_chains_give_code_of_linear_size) {
    enum { LENGTH = 600 };
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%%x0 = input f32[6,35]\n");
    for (int i = 0; i < LENGTH; i++)
        frit_text_print(&text,
                        "%%r%d = reshape %%x%d shape=[%s]\n%%t%d = transpose %%r%d "
                        "axes=[1,0]\n%%x%d = neg %%t%d\n",
                        i, i, i % 2 ? "10,21" : "14,15", i, i, i + 1, i);
    frit_text_print(&text, "output %%x%d\n", LENGTH);
    assert_in_range(strlen(source_of(plan_of(arena, text.bytes))), 1, 2000 * LENGTH);
}

GRAPH_TEST(test_chains_of_functions_stay_within_the_depth_limit) {
    static const char *const functions[] = {"log", "exp", "tanh", "erf"};
    for (int f = 0; f < 2 * FRIT_COUNT(functions); f++) {
        frit_text text = {.arena = arena};
        frit_text_print(&text, "%%x0 = input f%d[n]\n", f % 2 ? 64 : 32);
        for (int i = 0; i < 200; i++)
            frit_text_print(&text, "%%x%d = %s %%x%d\n", i + 1, functions[f / 2], i);
        frit_text_print(&text, "output %%x200\n");
        assert_non_null(strstr(source_of(plan_of(arena, text.bytes)), "frit_entry_run"));
    }
}

GRAPH_TEST(test_producers_write_into_a_concat) {
    assert_runs(plan_of(arena,
                        "%x = input f32[50,32]\n%v = weight f32[32,16]\n%w = weight f32[32,24]\n"
                        "%p = matmul %x, %v\n%q = matmul %x, %w\n%r = relu %q\n"
                        "%y = concat %p, %r, %x axis=1\noutput %y\n"),
                "product | product | map", 0);
}

GRAPH_TEST(test_a_product_waits_for_its_epilogue) {
    assert_runs(plan_of(arena, "%x = input f32[50,32]\n%w = weight f32[32,16]\n%s = input f32[16]\n"
                               "%p = matmul %x, %w\n%e = exp %s\n%y = mul %p, %e\noutput %y\n"),
                "map | product", 64);
}

GRAPH_TEST(test_quantized_weights_stay_narrow) {
    frit_plan *plan = plan_of(
        arena, "%x = input f32[n,96]\n%q = weight i8[96,64]\n%s = weight f32[64]\n"
               "%c = convert %q dtype=f32\n%w = mul %c, %s\n%y = matmul %x, %w\noutput %y\n");
    assert_runs(plan, "product", 0);
    assert_int_equal(plan->prepared_bytes->number.integer, 96 * 64 + 64 * 4); /* codes and scales */
}

GRAPH_TEST(test_a_transpose_gathers_nothing) {
    const char *source = source_of(
        plan_of(arena, "%x = input f32[64,40]\n%y = transpose %x axes=[1,0]\noutput %y\n"));
    assert_non_null(strstr(source, "load_f32x8("));
    assert_null(strstr(source, "{b0["));
    assert_null(strstr(source, "(f32x8){t")); /* nor builds a vector lane by lane */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pointwise_ops_and_views_are_one_loop),
        cmocka_unit_test(test_several_outputs_share_a_loop),
        cmocka_unit_test(test_softmax_is_one_kernel_at_any_size),
        cmocka_unit_test(test_layer_norm_keeps_one_long_row_or_eight_short_ones),
        cmocka_unit_test(test_reductions_of_one_row_meet),
        cmocka_unit_test(test_epilogue_joins_a_product_through_a_reshape),
        cmocka_unit_test(test_what_depends_on_frozen_weights_is_prepared),
        cmocka_unit_test(test_attention_meets_over_each_head),
        cmocka_unit_test(test_convolutions_stay_channels_last),
        cmocka_unit_test(test_a_stencil_is_stored_and_its_room_reused),
        cmocka_unit_test(test_producers_write_into_a_concat),
        cmocka_unit_test(test_a_product_waits_for_its_epilogue),
        cmocka_unit_test(test_quantized_weights_stay_narrow),
        cmocka_unit_test(test_a_transpose_gathers_nothing),
        cmocka_unit_test(test_each_fusion_has_a_switch),
        cmocka_unit_test(test_chains_of_functions_stay_within_the_depth_limit),
        cmocka_unit_test(test_equal_layers_are_compiled_once),
        cmocka_unit_test(test_long_chains_give_code_of_linear_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
