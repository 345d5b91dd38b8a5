/* Programs that write their weights, through the public API. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "frit/host.h"
#include "runtime/program.h"
#include "support/api.h"

static const char *const devices[] = {"reference", "cpu", "opencl"};

static const void *data_of(const frit_graph *graph, const char *name) {
    const frit_weights *weights = frit_graph_weights(graph);
    return frit_weights_data(weights, frit_weights_index(weights, name));
}

static frit_context *new_context(frit_graph *graph, const char *device) {
    frit_program *program = must_compile(graph, device);
    frit_context *context = frit_context_new(program);
    frit_program_free(program);
    return context;
}

/* `a` and `b` change places, the region reads the old `a`, and half of `z` is set. */
static frit_graph *exchange(void) {
    frit_graph *graph = graph_for("%x = input f32[2]\n"
                                  "%a = weight f32[2]\n%b = weight f32[2]\n%z = weight c64[2]\n"
                                  "%sum = add %b, %x\n"
                                  "%new_a = copy %sum, %a\n"
                                  "%new_b = copy %a, %b\n"
                                  "%y = composite %new_a name=reader {\n"
                                  "%p = input f32[2]\n%a = weight f32[2]\n%q = mul %p, %a\n"
                                  "output %q\n}\n"
                                  "%last = slice %z shape=[1] starts=[1] steps=[1]\n"
                                  "%squared = mul %last, %last\n"
                                  "%new_last = copy %squared, %last\n"
                                  "%ok = equal %x, %x\ncheck %ok message=\"NaN\"\n"
                                  "output %y\n");
    frit_weights *weights = frit_graph_weights(graph);
    frit_weights_add(weights, "a", FRIT_F32, SHAPE(2), FLOATS(1, 2));
    frit_weights_add(weights, "b", FRIT_F32, SHAPE(2), FLOATS(3, 4));
    frit_weights_add(weights, "z", FRIT_C64, SHAPE(2), FLOATS(5, 6, 1, 2));
    return graph;
}

static void runs_that_succeed_change_the_weights(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        frit_graph *graph = exchange();
        frit_context *c = new_context(graph, devices[i]);
        float x[2] = {10, 20};
        assert_done(c, frit_set_input(c, "x", FRIT_F32, SHAPE(2), NULL, x));
        assert_done(c, frit_run(c));
        assert_floats(frit_output_data(c, 0), 13, 48);
        assert_floats(data_of(graph, "z"), 5, 6, -3, 4);

        if (i) assert_done(c, frit_context_check(c, 0, NULL));
        x[1] = __builtin_nanf("");
        assert_int_equal(frit_run(c), FRIT_ERROR_FAULT);
        assert_floats(data_of(graph, "a"), 13, 24);
        assert_floats(data_of(graph, "b"), 1, 2);

        frit_context_unbind(c);
        assert_done(c, frit_set_input(c, "x", FRIT_F32, SHAPE(2), NULL, data_of(graph, "b")));
        assert_done(c, frit_run(c));
        assert_floats(data_of(graph, "a"), 2, 4);
        assert_floats(data_of(graph, "b"), 13, 24);
        assert_failed(c, frit_set_input_at(c, 1, FRIT_F32, SHAPE(2), NULL, x), FRIT_ERROR_ARGUMENT,
                      "there is no input 1; the program has 1");
        frit_context_free(c);
        frit_graph_free(graph);
    }
}

/* y = -w, and a step on the same weights that adds 1, 2, 3... to w, counting in its state. */
static frit_graph *new_model(void) {
    frit_graph *model = graph_for("%w = weight f32[2]\n%y = neg %w\noutput %y\n");
    frit_weights_add(frit_graph_weights(model), "w", FRIT_F32, SHAPE(2), FLOATS(10, 20));
    return model;
}

static frit_graph *step_of(const frit_graph *model) {
    frit_graph *g = frit_graph_copy(model);
    frit_value w = frit_weight(g, "w", NULL), count = frit_weight_like(g, "count", w);
    count = FRIT_APPLY(g, "copy", NULL, frit_add(g, count, frit_scalar(g, FRIT_F32, 1)), count);
    FRIT_APPLY(g, "copy", NULL, frit_add(g, w, count), w);
    return g;
}

static void run_once(frit_graph *graph) {
    frit_context *c = new_context(graph, "reference");
    assert_done(c, frit_run(c));
    frit_context_free(c);
}

static void a_weight_that_is_frozen_in_a_program_cannot_be_written(void **state) {
    (void)state;
    frit_graph *model = new_model(), *step = step_of(model);
    run_once(model);
    assert_null(frit_compile(step, NULL));
    assert_string_equal(
        frit_graph_error(step),
        "weight \"w\" is frozen in a program; make it replaceable before compiling");
    frit_graph_free(model);
    frit_graph_free(step);
}

static void a_program_that_shares_the_weights_sees_each_step(void **state) {
    (void)state;
    frit_graph *model = new_model(), *step = step_of(model);
    frit_context *trainer = new_context(step, "cpu"), *user = new_context(model, "cpu");
    assert_done(trainer, frit_run(trainer));
    assert_done(trainer, frit_run(trainer));
    assert_done(user, frit_run(user));
    assert_floats(frit_output_data(user, 0), -13, -23);
    assert_non_null(strstr(frit_show(step, NULL, "plan"), "part of"));
    frit_context_free(trainer);
    frit_context_free(user);
    frit_graph_free(model);
    frit_graph_free(step);
}

static void a_step_is_saved_with_its_state_and_a_model_without(void **state) {
    (void)state;
    char path[] = "/tmp/frit-XXXXXX.safetensors";
    close(mkstemps(path, (int)strlen(".safetensors")));
    frit_graph *model = new_model(), *step = step_of(model);
    run_once(step);

    assert_int_equal(frit_graph_save(step, path), FRIT_OK);
    frit_graph *resumed = frit_graph_load(path);
    assert_non_null(frit_weight_like(resumed, "count", frit_graph_output(resumed, 0)));
    run_once(resumed);
    assert_floats(data_of(resumed, "w"), 13, 23);

    assert_int_equal(frit_graph_save(model, path), FRIT_OK);
    frit_graph *trained = frit_graph_load(path);
    frit_weights *weights = frit_graph_weights(trained);
    assert_int_equal(frit_weights_count(weights), 1);
    assert_floats(data_of(trained, "w"), 11, 21);
    frit_weights_replace(weights, "w", FRIT_F32, SHAPE(2), FLOATS(0, 0));
    assert_mentions(frit_weights_error(weights), "is frozen");

    remove(path);
    frit_graph *graphs[] = {model, step, resumed, trained};
    for (int i = 0; i < 4; i++) frit_graph_free(graphs[i]);
}

static void same_type(frit_invocation *call, int count, const frit_value *operands, void *data) {
    (void)count, (void)operands, (void)data;
    frit_invocation_add_result(call, "f32[2]");
}

/* It always fails, which spares a profile its measuring of the machine. */
static void try_the_turn(frit_invocation *call, void *data) {
    pthread_mutex_t *turn = &(*(frit_program **)data)->turn;
    bool is_free = pthread_mutex_trylock(turn) == 0;
    if (is_free) pthread_mutex_unlock(turn);
    frit_invocation_fail(call, is_free ? "another run could start" : "other runs must wait");
}

static void runs_checks_and_profiles_of_a_writer_take_turns(void **state) {
    (void)state;
    frit_program *program = NULL;
    frit_graph *graph = new_model();
    frit_graph_add_external(graph, "probe", same_type, try_the_turn, &program);
    frit_value w = frit_weight(graph, "w", NULL);
    FRIT_APPLY(graph, "copy", NULL, FRIT_APPLY(graph, "probe", NULL, w), w);
    program = must_compile(graph, "cpu");
    frit_context *c = frit_context_new(program);
    frit_run(c);
    assert_mentions(frit_context_error(c), "other runs must wait");
    frit_context_check(c, 0, NULL);
    assert_mentions(frit_context_error(c), "other runs must wait");
    frit_context_profile(c, 1, NULL);
    assert_mentions(frit_context_error(c), "other runs must wait");
    assert_int_equal(pthread_mutex_trylock(&program->turn), 0);
    pthread_mutex_unlock(&program->turn);
    frit_context_free(c);
    frit_program_free(program);
    frit_graph_free(graph);
}

static void state_needs_a_fixed_type_of_its_own(void **state) {
    (void)state;
    frit_graph *graph = new_model();
    assert_null(frit_weight_like(graph, "w", frit_scalar(graph, FRIT_F32, 0)));
    assert_string_equal(frit_graph_error(graph), "weight: \"w\" is f32[2], not f32[]");
    frit_graph_free(graph);
    graph = frit_graph_new();
    assert_null(frit_weight_like(graph, "m", frit_input(graph, "x", "f32[n]")));
    assert_string_equal(frit_graph_error(graph),
                        "weight: \"m\" needs a shape without symbols, unlike f32[n]");
    frit_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_that_succeed_change_the_weights),
        cmocka_unit_test(a_weight_that_is_frozen_in_a_program_cannot_be_written),
        cmocka_unit_test(a_program_that_shares_the_weights_sees_each_step),
        cmocka_unit_test(a_step_is_saved_with_its_state_and_a_model_without),
        cmocka_unit_test(runs_checks_and_profiles_of_a_writer_take_turns),
        cmocka_unit_test(state_needs_a_fixed_type_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
