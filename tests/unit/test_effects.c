/* Writes to inputs, calls to the host, and extents that depend on data, through the public API. The
 * state is how to compile: a device, or the CPU with one optimization off. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "frit/host.h"
#include "graph/readings.h"
#include "support/api.h"

static bool is_device(const char *way) {
    return strcmp(way, "cpu") == 0 || strcmp(way, "reference") == 0;
}

/* Frees the graph. */
static frit_context *compiled(frit_graph *graph, const char *way) {
    frit_options *options = frit_options_new();
    (is_device(way) ? frit_options_set_device : frit_options_disable)(options, way);
    frit_program *program = frit_compile(graph, options);
    if (!program) fail_msg("%s", frit_graph_error(graph));
    frit_context *context = frit_context_new(program);
    frit_program_free(program);
    frit_options_free(options);
    frit_graph_free(graph);
    return context;
}

static void give(frit_context *c, const char *name, int rank, const int64_t *shape, float *data) {
    assert_done(c, frit_set_writable_input(c, name, FRIT_F32, rank, shape, NULL, data));
}

static void run(frit_context *c) {
    assert_done(c, frit_run(c));
}

static void assert_refused(frit_graph *graph, const char *body, const char *message) {
    char text[1000];
    (void)snprintf(text, sizeof text, "frit 1\n%s", body);
    frit_graph_read(graph, text, "t");
    assert_null(frit_show(graph, NULL, "graph"));
    assert_string_equal(frit_graph_error(graph), message);
    frit_graph_free(graph);
}

/* ---- External ops ---- */

/* rows(x) of a matrix [m,n] gives the running sums along its rows, and i32[m] counts of the
 * elements that are not 0. It fails on a negative element. The data counts the calls. */
static void rule_of_rows(frit_invocation *call, int count, const frit_value *operands, void *data) {
    (void)data;
    if (count != 1 || frit_value_rank(operands[0]) != 2) {
        frit_invocation_fail(call, "it takes one matrix");
        return;
    }
    char rows[40], type[80];
    frit_value_type_text(operands[0], type, sizeof type);
    frit_invocation_add_result(call, type);
    frit_value_extent_text(operands[0], 0, rows, sizeof rows);
    (void)snprintf(type, sizeof type, "i32[%s]", rows);
    frit_invocation_add_result(call, type);
}

static void sum_rows(frit_invocation *call, void *calls) {
    ++*(int *)calls;
    assert_int_equal(frit_invocation_operand_count(call), 1);
    assert_int_equal(frit_invocation_result_count(call), 2);
    assert_int_equal(frit_invocation_dtype(call, 2), FRIT_I32);
    assert_int_equal(frit_invocation_rank(call, 2), 1);
    assert_null(frit_invocation_data(call, 3));
    const int64_t *shape = frit_invocation_shape(call, 0);
    const float *x = frit_invocation_data(call, 0);
    float *sums = frit_invocation_data(call, 1);
    int32_t *counts = frit_invocation_data(call, 2);
    for (int64_t row = 0; row < shape[0]; row++) {
        float sum = 0;
        counts[row] = 0;
        for (int64_t at = row * shape[1]; at < (row + 1) * shape[1]; at++) {
            if (x[at] < 0) frit_invocation_fail(call, at ? "a later one is negative" : "negative");
            sums[at] = sum += x[at];
            counts[row] += x[at] != 0;
        }
    }
}

static frit_graph *with_rows(int *calls) {
    frit_graph *graph = frit_graph_new();
    assert_int_equal(frit_graph_add_external(graph, "rows", rule_of_rows, sum_rows, calls),
                     FRIT_OK);
    return graph;
}

static void external_ops_run_between_kernels(void **way) {
    int calls = 0;
    frit_graph *graph = with_rows(&calls);
    frit_graph_read(graph,
                    "frit 1\n%x = input f32[m,n]\n"
                    "%t = transpose %x\n"
                    "%twice = add %t, %t\n"
                    "%sums, %counts = rows %twice\n"
                    "%again, %unused = rows %twice\n"
                    "%both = add %sums, %again\n"
                    "%direct, %ignored = rows %x\n"
                    "%dead, %too = rows %both\n"
                    "%w = literal f32[1,2] [1,2]\n"
                    "%kept, %alive = rows %w\n"
                    "sink %alive\n"
                    "output %both\noutput %counts\noutput %direct\n",
                    "t");
    frit_context *c = compiled(graph, *way);
    assert_int_equal(calls, 0);
    float x[] = {1, 0, 3, 4, 5, 0};
    give(c, "x", SHAPE(2, 3), x);
    run(c);
    assert_int_equal(calls, 3);
    assert_floats(frit_output_data(c, 0), 4, 20, 0, 20, 12, 12);
    assert_memory_equal(frit_output_data(c, 1), ((int32_t[]){2, 1, 1}), 12);
    assert_floats(frit_output_data(c, 2), 1, 1, 4, 4, 9, 9);

    give(c, "x", SHAPE(0, 3), NULL);
    run(c);
    assert_memory_equal(frit_output_data(c, 1), ((int32_t[]){0, 0, 0}), 12);
    give(c, "x", SHAPE(1, 2), FLOATS(-1, -1));
    assert_failed(c, frit_run(c), FRIT_ERROR_FAULT, "t:5: rows: negative");
    give(c, "x", SHAPE(1, 2), x);
    run(c);
    assert_floats(frit_output_data(c, 0), 4, 0);
    frit_context_free(c);
}

static void external_ops_are_built_from_c_and_stored(void **way) {
    int calls = 0;
    frit_graph *built = with_rows(&calls);
    frit_value x = frit_input(built, "x", "f32[m,2]"), results[2];
    frit_apply_many(built, "rows", 1, &x, NULL, 2, results);
    frit_output(built, "sums", results[0]);
    const char *text = frit_show(built, NULL, "graph");
    assert_mentions(text, "external %0 name=rows types=[f32[m,2],i32[m]]");

    frit_graph *loaded = frit_graph_parse(text, "t");
    assert_null(frit_compile(loaded, NULL));
    assert_string_equal(frit_graph_error(loaded), "t:3: the external op rows is not registered");
    frit_graph_add_external(loaded, "rows", rule_of_rows, sum_rows, &calls);
    frit_graph *graphs[] = {loaded, frit_graph_copy(built)};
    frit_graph_free(built);
    for (int i = 0; i < 2; i++) {
        frit_context *c = compiled(graphs[i], *way);
        give(c, "x", SHAPE(2, 2), FLOATS(1, 2, 3, 4));
        run(c);
        assert_floats(frit_output_data(c, 0), 1, 3, 3, 7);
        frit_context_free(c);
    }
}

static void declare_given(frit_invocation *call, int count, const frit_value *operands,
                          void *type) {
    (void)count, (void)operands;
    if (type) frit_invocation_add_result(call, type);
}

static frit_graph *declaring(const char *type) {
    frit_graph *graph = frit_graph_new();
    frit_graph_add_external(graph, "exp", declare_given, sum_rows, (void *)type);
    return graph;
}

static void times_i(frit_invocation *call, void *data) {
    (void)data;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(frit_invocation_dtype(call, i), FRIT_C64);
        assert_int_equal(frit_invocation_rank(call, i), 1);
    }
    const float *z = frit_invocation_data(call, 0);
    float *turned = frit_invocation_data(call, 1);
    for (int64_t i = 0; i < 2 * *frit_invocation_shape(call, 0); i += 2)
        turned[i] = -z[i + 1], turned[i + 1] = z[i];
}

/* Compiling `abs` builds `hypot` by name, and must not find the graph's own. */
static void complex_tensors_reach_the_host_whole(void **way) {
    frit_graph *graph = frit_graph_new();
    frit_graph_add_external(graph, "hypot", declare_given, times_i, "c64[n]");
    frit_graph_read(graph,
                    "frit 1\n%z = input c64[n]\n%once = hypot %z\n%sum = add %once, %z\n"
                    "%twice = hypot %sum\n%z1 = copy %twice, %z\nsink %sum\n%size = abs %z\n"
                    "output %size\n",
                    "t");
    frit_context *c = compiled(graph, *way);
    float z[] = {3, 4, 0, -2};
    assert_done(c, frit_set_writable_input(c, "z", FRIT_C64, SHAPE(2), NULL, z));
    run(c);
    assert_floats(z, -7, -1, 2, 2); /* z(i - 1) */
    assert_floats(frit_output_data(c, 0), 5, 2);
    frit_context_free(c);
}

static void wrong_external_ops_are_refused(void **state) {
    (void)state;
    const char *use = "%x = input f32[3]\n%y = exp %x\noutput %y\n";
    assert_refused(declaring(NULL), use, "t:3:6: exp: its shape rule declared no result");
    assert_refused(declaring("f33[]"), use,
                   "t:3:6: exp: \"f33[]\", column 1: there is no dtype named f33");
    assert_refused(declaring("f32[-1]"), use,
                   "t:3:6: external: the extent -1 of axis 0 is negative");
    assert_refused(declaring("i4[2]"), use,
                   "t:3:6: external: not defined for i4[2], which is packed");
    assert_refused(declaring("f32[q]"), use,
                   "no input has the symbol \"q\" as an extent, so its size is unknown");
    assert_refused(with_rows(NULL), "%x = input f32[3]\n%a, %b = rows %x\n",
                   "t:3:10: rows: it takes one matrix");
    assert_refused(frit_graph_new(), "%x = input f32[3,3]\n%a, %b = rows %x\n",
                   "t:3:10: there is no op named \"rows\"; `frit ops` lists them");

    const char *lie = "%x = input f32[3,3]\n%a = external %x name=rows types=[f32[1]]\noutput %a\n";
#define FOUND "rows: the stated types differ from its rule's types=[f32[3,3],i32[3]]"
    assert_refused(with_rows(NULL), lie, "t:3:6: " FOUND);
    frit_graph *stated = graph_for(lie), *copy = frit_graph_copy(stated);
    frit_graph_add_external(copy, "rows", rule_of_rows, sum_rows, NULL);
    assert_string_equal(frit_graph_error(copy), "t:3: " FOUND);
    frit_graph_add_external(stated, "two words", rule_of_rows, sum_rows, NULL);
    assert_mentions(frit_graph_error(stated), "must be a word, not \"two words\"");
    frit_graph_free(copy);
    frit_graph_free(stated);

    frit_graph *twice = with_rows(NULL);
    frit_graph_add_external(twice, "rows", rule_of_rows, sum_rows, NULL);
    assert_string_equal(frit_graph_error(twice), "the external op rows is already registered");
    frit_graph_free(twice);
}

/* ---- Writes ---- */

static const char momentum[] = "%p = input f32[n]\n%m = input f32[n]\n%g = input f32[n]\n"
                               "%half = literal f32[] 0.5\n"
                               "%decayed = mul %m, %half\n"
                               "%m1 = add %decayed, %g\n"
                               "%m2 = copy %m1, %m\n"
                               "%p1 = sub %p, %m2\n"
                               "%p2 = copy %p1, %p\n";

/* The gradient for the layer below reads the weights after their update is known. */
static const char training[] = "%w = input f32[40,40]\n%x = input f32[40,40]\n"
                               "%slope = matmul %x, %x\n"
                               "%w1 = sub %w, %slope\n"
                               "%w2 = copy %w1, %w\n"
                               "%below = matmul %w, %x\n"
                               "output %below\n";

static const char cache[] = "%cache = input f32[4,2]\n%at = input i64[1]\n%row = input f32[1,2]\n"
                            "%filled = scatter %cache, %at, %row\n"
                            "%now = copy %filled, %cache\n"
                            "%total = sum %now axes=[0]\n"
                            "output %total\n";

static void updates_change_the_callers_memory(void **way) {
    enum { COUNT = 40003 }; /* enough for threads, and for a last partial vector */
    static float p[COUNT], m[COUNT], g[COUNT];
    for (int i = 0; i < COUNT; i++) p[i] = (float)i, m[i] = 4, g[i] = (float)(i % 3);
    frit_context *c = compiled(graph_for(momentum), *way);
    frit_context_set_threads(c, 3);
    give(c, "p", SHAPE(COUNT), p);
    give(c, "m", SHAPE(COUNT), m);
    give(c, "g", SHAPE(COUNT), g);
    run(c);
    run(c);
    for (int i = 0; i < COUNT; i++) /* m goes from 4 to 2 + g, and then to 1 + 1.5g */
        assert_true(m[i] == 1 + 1.5 * g[i] && p[i] == i - 3 - 2.5 * g[i] && g[i] == (float)(i % 3));

    float backwards[] = {10, -1, 20, -1, 30};
    assert_done(c, frit_set_writable_input(c, "p", FRIT_F32, SHAPE(3), STRIDES(-8), &backwards[4]));
    float shared[] = {2, 4, 6};
    give(c, "m", SHAPE(3), shared);
    give(c, "g", SHAPE(3), shared);
    run(c);
    assert_floats(shared, 3, 6, 9);
    assert_floats(backwards, 1, -1, 14, -1, 27);
    frit_context_free(c);
}

static void reads_see_the_old_values(void **way) {
    frit_context *c =
        compiled(graph_for("%a = input f32[3,3]\n%b = input f32[3]\n%c = input f32[3]\n"
                           "%d = input f32[4]\n%e = input f32[2,2]\n"
                           "%turned = transpose %a\n"
                           "%sum = add %a, %turned\n"
                           "%a1 = copy %sum, %a\n"
                           "%b1 = copy %c, %b\n"
                           "%c1 = copy %b, %c\n"
                           "%shifted = pad %d low=[1] high=[-1]\n"
                           "%d1 = copy %shifted, %d\n"
                           "%square = matmul %e, %e\n"
                           "%e1 = copy %square, %e\n"
                           "output %d\noutput %d1\n"),
                 *way);
    float a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, b[] = {1, 2, 3}, other[] = {4, 5, 6};
    float d[] = {1, 2, 3, 4}, e[] = {1, 2, 3, 4};
    give(c, "a", SHAPE(3, 3), a);
    give(c, "b", SHAPE(3), b);
    give(c, "c", SHAPE(3), other);
    give(c, "d", SHAPE(4), d);
    give(c, "e", SHAPE(2, 2), e);
    run(c);
    assert_floats(a, 2, 6, 10, 6, 10, 14, 10, 14, 18);
    assert_floats(b, 4, 5, 6);
    assert_floats(other, 1, 2, 3);
    assert_floats(d, 0, 1, 2, 3);
    assert_floats(e, 7, 10, 15, 22);
    assert_floats(frit_output_data(c, 0), 1, 2, 3, 4);
    assert_floats(frit_output_data(c, 1), 0, 1, 2, 3);
    frit_context_free(c);

    static float w[1600], x[1600];
    for (int i = 0; i < 1600; i++) w[i] = (float)i, x[i] = i % 41 ? 0 : 2;
    c = compiled(graph_for(training), *way);
    give(c, "w", SHAPE(40, 40), w);
    give(c, "x", SHAPE(40, 40), x);
    run(c);
    const float *below = frit_output_data(c, 0);
    for (int i = 0; i < 1600; i++)
        assert_true(w[i] == (float)i - 2 * x[i] && below[i] == (float)(2 * i));
    frit_context_free(c);
}

static void aliases_follow_the_copies(void **way) {
    frit_context *c =
        compiled(graph_for("%x = input f32[2,3]\n"
                           "%flat = reshape %x shape=[6]\n"
                           "%turned = transpose %x\n"
                           "%top, %bottom = split %x sizes=[1,1]\n"
                           "%kept = clone %x\n"
                           "%new = literal f32[3,2] [10,40,20,50,30,60]\n"
                           "%turned1 = copy %new, %turned\n"
                           "%flat1, %kept1, %bottom1 = update_aliases %flat, %kept, %bottom\n"
                           "%negated = neg %bottom1\n"
                           "%bottom2 = copy %negated, %bottom1\n"
                           "%odd = slice %flat1 shape=[2] starts=[3] steps=[-2]\n"
                           "%pair = literal f32[2] [7,8]\n"
                           "%odd1 = copy %pair, %odd\n"
                           "%turned2 = update_aliases %turned1\n"
                           "%corner = slice %turned2 shape=[1,1] starts=[2,1]\n"
                           "%number = item %corner\n"
                           "output %flat\noutput %flat1\noutput %kept1\n"
                           "output %bottom2\noutput %turned2\noutput %number\n"),
                 *way);
    float x[] = {1, 2, 3, 4, 5, 6};
    give(c, "x", SHAPE(2, 3), x);
    run(c);
    assert_floats(x, 10, 8, 30, 7, -50, -60);
    assert_floats(frit_output_data(c, 0), 1, 2, 3, 4, 5, 6);
    assert_floats(frit_output_data(c, 1), 10, 20, 30, 40, 50, 60);
    assert_floats(frit_output_data(c, 2), 1, 2, 3, 4, 5, 6);
    assert_floats(frit_output_data(c, 3), -40, -50, -60);
    assert_floats(frit_output_data(c, 4), 10, 7, 8, -50, 30, -60);
    assert_floats(frit_output_data(c, 5), -60);
    frit_context_free(c);
}

static void a_scatter_fills_a_cache(void **way) {
    frit_context *c = compiled(graph_for(cache), *way);
    float rows[] = {1, 2, 0, 0, 0, 0, 0, 0};
    int64_t at = 2;
    give(c, "cache", SHAPE(4, 2), rows);
    give(c, "row", SHAPE(1, 2), FLOATS(5, 6));
    assert_done(c, frit_set_input(c, "at", FRIT_I64, SHAPE(1), NULL, &at));
    run(c);
    assert_floats(frit_output_data(c, 0), 6, 8);
    at = 4;
    assert_int_equal(frit_run(c), FRIT_ERROR_FAULT);
    assert_floats(rows, 1, 2, 0, 0, 5, 6, 0, 0);
    frit_context_free(c);
}

static void effects_are_printed_and_read(void **state) {
    (void)state;
    frit_graph *graph = graph_for("%x = input f32[n]\n%y = neg %x\n%z = copy %y, %x\n"
                                  "print %z message=\"a b\"\nsink %x, %y\n");
    const char *text = frit_show(graph, NULL, "decomposed");
    assert_string_equal(text, "frit 1\n%0 = input x f32[n]\n%1 = neg %0  # f32[n]\nwrite %1, %0\n"
                              "print %1 message=\"a b\"\nsink %0, %1\n");
    frit_graph *again = frit_graph_parse(frit_show(graph, NULL, "graph"), NULL);
    assert_true(frit_graph_equal(graph, again));
    frit_graph_free(again);
    frit_graph_free(graph);
}

static void assert_plan(const char *body, int steps, const char *workspace) {
    frit_graph *graph = graph_for(body);
    const char *plan = frit_show(graph, NULL, "plan");
    int found = 0;
    for (const char *at = plan; (at = strstr(at, "run step")); at++) found++;
    if (found != steps) fail_msg("not %d steps:\n%s", steps, plan);
    assert_mentions(plan, workspace);
    frit_graph_free(graph);
}

static void plain_updates_are_made_in_place(void **state) {
    (void)state;
    assert_plan(momentum, 1, "workspace: 0 bytes");
    assert_plan(training, 2, "part of b0");
    assert_plan(cache, 3, "workspace: 0 bytes"); /* the check, the scatter and the sum */
}

static void written_inputs_are_bound_as_such(void **way) {
    frit_graph *graph = graph_for(momentum);
    frit_output(graph, "g", frit_graph_input(graph, 2));
    assert_int_equal(frit_graph_input_is_written(graph, 1), 1);
    assert_int_equal(frit_graph_input_is_written(graph, 2), 0);
    assert_int_equal(frit_graph_input_is_written(graph, 3), -1);
    frit_context *c = compiled(graph, *way);
    frit_status bad = FRIT_ERROR_ARGUMENT;
    float data[] = {1, 2, 3, 4, 5, 6};
    assert_failed(c, frit_set_input(c, "p", FRIT_F32, SHAPE(2), NULL, data), bad,
                  "input \"p\": the program writes it, so bind it with frit_set_writable_input()");
    assert_failed(c, frit_set_writable_input_at(c, 0, FRIT_F32, SHAPE(2), STRIDES(0), data), bad,
                  "input \"p\": the strides overlap or interleave its elements");
    const char *overlap = "input \"p\" is written, and its memory overlaps that of an output or of "
                          "another written input";
    give(c, "p", SHAPE(2), data);
    give(c, "m", SHAPE(2), data + 1);
    give(c, "g", SHAPE(2), data + 4);
    assert_failed(c, frit_run(c), bad, overlap);
    give(c, "m", SHAPE(2), data + 2);
    if (strcmp(*way, "cpu") == 0) {
        const char *report;
        assert_done(c, frit_context_check(c, 0, &report));
        assert_mentions(report, "\np: f32[2] agrees");
    }
    assert_done(c, frit_set_output(c, "g", FRIT_F32, SHAPE(2), NULL, data));
    assert_failed(c, frit_run(c), bad, overlap);
    assert_floats(data, 1, 2, 3, 4, 5, 6);
    frit_context_free(c);
}

static void wrong_effects_are_refused(void **state) {
    (void)state;
    assert_refused(
        frit_graph_new(), "%x = input f32[3]\n%y = clone %x\n%z = copy %x, %y\n",
        "t:4:6: copy: the destination must be an input, a weight or a view of one; any other value "
        "has no memory, so use the source in its place (given f32[3] and f32[3])");
    assert_refused(frit_graph_new(), "%x = input f32[3]\n%y = input f64[3]\n%z = copy %x, %y\n",
                   "t:4:6: copy: the source is f32[3], and the destination f64[3]");
    assert_refused(
        frit_graph_new(), "%x = input f32[3]\n%y = neg %x\nwrite %x, %y\n",
        "t:4:1: write: the destination must be an input or a weight (given f32[3] and f32[3])");
    assert_refused(frit_graph_new(),
                   "%x = input f32[3]\ncomposite %x name=c {\n%y = input f32[3]\nwrite %y, %y\n}\n",
                   "t:3:1: composite: a region cannot hold a `write`");
    assert_refused(frit_graph_new(), "%x = input f32[3]\n%y = item %x\n",
                   "t:3:6: item: f32[3] must have one element");
}

/* ---- Printing ---- */

static void log_first(frit_invocation *call, const char *message, void *log) {
    const float *x = frit_invocation_data(call, 0);
    char *end = strchr(log, '\0');
    (void)snprintf(end, 30, "%s %g %g;", message, x[0], x[1]);
    if (x[0] == 13) frit_invocation_fail(call, "unlucky");
}

static void effects_keep_their_order(void **way) {
    frit_context *c = compiled(graph_for("%x = input f32[2,2]\n"
                                         "%turned = transpose %x\n"
                                         "print %turned message=first\n"
                                         "%twice = add %x, %x\n"
                                         "%x1 = copy %twice, %x\n"
                                         "print %x1\n"
                                         "print %x1\n"
                                         "%limit = literal f32[] 9\n"
                                         "%small = less %x1, %limit\n"
                                         "check %small message=\"too large\"\n"
                                         "print %x message=old\n"),
                               *way);
    float x[] = {0.5F, 1, 1.5F, 2};
    char log[200] = "";
    give(c, "x", SHAPE(2, 2), x);
    run(c);
    frit_context_set_printer(c, log_first, log);
    run(c);
    assert_string_equal(log, "first 1 3; 2 4; 2 4;old 1 2;");
    *log = '\0';
    assert_failed(c, frit_run(c), FRIT_ERROR_FAULT, "t:11: check: too large");
    assert_string_equal(log, "first 2 6; 4 8; 4 8;");
    x[0] = 13;
    assert_failed(c, frit_run(c), FRIT_ERROR_FAULT, "t:4: print: unlucky");
    assert_floats(x, 13, 4, 6, 8);
    frit_context_free(c);
}

/* ---- Extents that depend on data ---- */

static const char truncation[] = "%x = input f32[2,n]\n%size = input f64[]\n"
                                 "%twice = add %x, %x\n"
                                 "sink %twice\n"
                                 "%head = dynamic_truncate %twice, %size axis=1 name=k\n"
                                 "%tail = slice %x shape=[2,n-k] starts=[0,k]\n"
                                 "%gram = dot %tail, %tail left_sum=[0] right_sum=[0]\n"
                                 "%total = sum %gram\n"
                                 "%k = extent value=k\n"
                                 "%count = convert %k dtype=f32\n"
                                 "%shifted = add %twice, %count\n"
                                 "%less = dynamic_truncate %head, %size\n"
                                 "output %head\noutput %total\noutput %shifted\noutput %less\n";

static void extents_are_read_from_data(void **way) {
    frit_context *c = compiled(graph_for(truncation), *way);
    float x[] = {1, 2, 3, 4, 5, 6};
    double size;
    give(c, "x", SHAPE(2, 3), x);
    assert_done(c, frit_set_input(c, "size", FRIT_F64, 0, NULL, NULL, &size));
    const struct {
        double size;
        int64_t kept;
        float total; /* the squares of the sums of the tail's two rows */
    } cases[] = {{0.49999999999999994, 0, 261},
                 {0.5, 1, 146},
                 {1.5, 2, 45},
                 {2.5, 3, 0},
                 {-1.5, 0, 261},
                 {1e300, 3, 0},
                 {2.4, 2, 45}};
    for (int i = 0; i < 7; i++) {
        size = cases[i].size;
        int64_t kept = cases[i].kept;
        run(c);
        assert_memory_equal(frit_output_shape(c, 0), ((int64_t[]){2, kept}), 16);
        assert_memory_equal(frit_output_shape(c, 3), ((int64_t[]){kept < 2 ? kept : 2, kept}), 16);
        const float *head = frit_output_data(c, 0), *shifted = frit_output_data(c, 2);
        for (int at = 0; at < 2 * kept; at++)
            assert_true(head[at] == 2 * x[at / kept * 3 + at % kept]);
        assert_floats(frit_output_data(c, 1), cases[i].total);
        for (int at = 0; at < 6; at++) assert_true(shifted[at] == 2 * x[at] + (float)kept);
    }
    size = NAN;
    assert_failed(c, frit_run(c), FRIT_ERROR_FAULT,
                  "t:6: check: dynamic_truncate: the size is not finite");
    assert_null(frit_output_shape(c, 0));
    frit_context_free(c);
}

static void such_shapes_are_known_after_a_run(void **way) {
    frit_graph *graph = graph_for("%x = input f32[n]\n%size = input u64[]\n"
                                  "%head = dynamic_truncate %x, %size name=k\n"
                                  "%pairs = reshape %head shape=[k/2,2]\n"
                                  "output %pairs\noutput %x\n");
    assert_int_equal(frit_graph_symbol_depends_on_data(graph, 0), 0);
    assert_int_equal(frit_graph_symbol_depends_on_data(graph, 1), 1);
    assert_int_equal(frit_graph_output_depends_on_data(graph, 0), 1);
    assert_int_equal(frit_graph_output_depends_on_data(graph, 1), 0);
    frit_context *c = compiled(graph, *way);
    float x[] = {1, 2, 3, 4};
    uint64_t size = UINT64_MAX;
    give(c, "x", SHAPE(4), x);
    assert_done(c, frit_set_input(c, "size", FRIT_U64, 0, NULL, NULL, &size));
    assert_null(frit_output_shape(c, 0));
    assert_string_equal(frit_context_error(c), "the shape of output \"pairs\" depends on data, and "
                                               "is known only after a run");
    assert_int_equal(frit_output_shape(c, 1)[0], 4);
    assert_failed(c, frit_set_output_at(c, 0, FRIT_F32, SHAPE(2, 2), NULL, x), FRIT_ERROR_ARGUMENT,
                  "output \"pairs\": its shape depends on data, so leave it unbound, and the "
                  "context will keep it");
    run(c);
    assert_int_equal(frit_output_shape(c, 0)[0], 2);
    if (strcmp(*way, "cpu") == 0) assert_done(c, frit_context_check(c, 0, NULL));
    size = 3;
    assert_failed(
        c, frit_run(c), FRIT_ERROR_FAULT,
        "t:5: reshape: f32[k] and f32[k/2,2] differ in their number of elements (k is 3)");
    size = 2;
    run(c);
    assert_int_equal(frit_output_shape(c, 0)[0], 1);
    give(c, "x", SHAPE(3), x);
    assert_null(frit_output_shape(c, 0));
    frit_context_free(c);
}

static void memory_is_planned_for_any_size_read(void **state) {
    (void)state;
    frit_graph *graph = graph_for(truncation);
    frit_program *program = must_compile(graph, "cpu");
    int64_t bytes = frit_program_workspace_size(program, (int64_t[]){1000, 0, 0}, 1);
    assert_true(bytes >= 1000 * 1000 * 4); /* %gram, where k is 0 */
    assert_int_equal(frit_program_workspace_size(program, (int64_t[]){1000, 1000, 2}, 1), bytes);
    assert_int_equal(frit_program_workspace_size(program, (int64_t[]){1 << 30, 1 << 30, 0}, 1), -1);
    frit_graph *again = frit_graph_parse(frit_show(graph, NULL, "graph"), NULL);
    assert_true(frit_graph_equal(graph, again));

    frit_options *options = frit_options_new();
    frit_options_bind(options, "k", 2);
    assert_null(frit_compile(graph, options));
    assert_string_equal(frit_graph_error(graph), "\"k\" depends on data, and cannot be bound");
    frit_options_free(options);
    frit_program_free(program);
    frit_graph_free(again);
    frit_graph_free(graph);
}

static void no_extent_passes_its_ceiling(void **state) {
    (void)state;
    static const char *const extents[] = {"k",
                                          "n - k",
                                          "(n - k)*k",
                                          "(k - 3)*(j - 2)",
                                          "(n - 4)*(j - k)",
                                          "(n - k)/3",
                                          "n/k",
                                          "5 - max(k, n)/n",
                                          "min(k - 2*n, -n)/n + 5",
                                          "(j - 9)/(k - 2)",
                                          "n % (k + 1)",
                                          "(j - n) % (k - 3)",
                                          "-(k % 4)",
                                          "min(k, n - j)",
                                          "-max(k, 2*j)",
                                          "select(k < 2, 9 - j, j)",
                                          "stretch(k, n + 3)"};
    for (int i = 0; i < FRIT_COUNT(extents); i++) {
        char text[300];
        (void)snprintf(text, sizeof text,
                       "%%x = input f32[n]\n%%s = input i64[]\nread_extent %%s value=k bound=n\n"
                       "read_extent %%s value=j bound=n - k\n%%e = extent value=%s\noutput %%e\n",
                       extents[i]);
        frit_graph *graph = graph_for(text);
        frit_expr extent = frit_graph_output(graph, 0)->node->attributes.value;
        frit_expr ceiling = frit_extent_ceiling(graph, extent);
        assert_int_equal(frit_extent_awaits(graph, ceiling), -1);
        for (int64_t at = 0; at < 1000; at++) {
            int64_t sizes[] = {at / 100, at / 10 % 10, at % 10}, size, most;
            if (sizes[1] + sizes[2] > sizes[0]) continue;
            assert_true(frit_expr_evaluate(extent, sizes, &size));
            assert_true(frit_expr_evaluate(ceiling, sizes, &most));
            if (size > most) fail_msg("%s passes its ceiling at %d", extents[i], (int)at);
        }
        frit_graph_free(graph);
    }
}

static void wrong_readings_are_refused(void **state) {
    (void)state;
#define START "%x = input f32[n]\n%s = input i64[]\n"
    assert_refused(
        frit_graph_new(), START "%y = dynamic_truncate %x, %s name=n\n",
        "t:4:6: dynamic_truncate: there is already a symbol named n (given f32[n] and i64[])");
    assert_refused(frit_graph_new(), START "%y = dynamic_truncate %x, %x\n",
                   "t:4:6: dynamic_truncate: the size is f32[n], and should be a number of rank 0");
    assert_refused(frit_graph_new(), START "read_extent %s value=n bound=3\n",
                   "t:2: the symbol \"n\" is used before it is read");
    assert_refused(frit_graph_new(),
                   START "%i = iota shape=[k]\nprint %i\nread_extent %s value=k bound=n\n",
                   "t:4: the symbol \"k\" is used before it is read");
    assert_refused(frit_graph_new(),
                   START "read_extent %s value=k bound=n\nread_extent %s value=k bound=n\n",
                   "t:5: the symbol \"k\" is read twice");
    assert_refused(frit_graph_new(), START "read_extent %s value=k+1 bound=n\n",
                   "t:4:1: read_extent: the value is k + 1, and should be a symbol (given i64[])");
}

static const char *current_way;

static int in_current_way(void **way) {
    *way = (void *)current_way;
    return 0;
}

int main(void) {
    static const char *const ways[] = {"reference", "cpu",       "simplify", "inline",
                                       "join",      "rows",      "layout",   "prepare",
                                       "tile",      "vectorize", "reuse"};
    const struct CMUnitTest once[] = {
        cmocka_unit_test(wrong_external_ops_are_refused),
        cmocka_unit_test(plain_updates_are_made_in_place),
        cmocka_unit_test(wrong_effects_are_refused),
        cmocka_unit_test(effects_are_printed_and_read),
        cmocka_unit_test(memory_is_planned_for_any_size_read),
        cmocka_unit_test(wrong_readings_are_refused),
        cmocka_unit_test(no_extent_passes_its_ceiling),
    };
    const struct CMUnitTest on_devices[] = {
        cmocka_unit_test(external_ops_are_built_from_c_and_stored),
        cmocka_unit_test(complex_tensors_reach_the_host_whole),
        cmocka_unit_test(written_inputs_are_bound_as_such),
        cmocka_unit_test(such_shapes_are_known_after_a_run),
    };
    const struct CMUnitTest in_every_way[] = {
        cmocka_unit_test(external_ops_run_between_kernels),
        cmocka_unit_test(updates_change_the_callers_memory),
        cmocka_unit_test(reads_see_the_old_values),
        cmocka_unit_test(aliases_follow_the_copies),
        cmocka_unit_test(a_scatter_fills_a_cache),
        cmocka_unit_test(effects_keep_their_order),
        cmocka_unit_test(extents_are_read_from_data),
    };
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        current_way = ways[i];
        failures += cmocka_run_group_tests_name(ways[i], in_every_way, in_current_way, NULL);
        if (is_device(ways[i]))
            failures += cmocka_run_group_tests_name(ways[i], on_devices, in_current_way, NULL);
    }
    return failures;
}
