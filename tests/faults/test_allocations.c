/* Running out of memory at any point gives an error, and spoils and leaks nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "faults/allocator.h"
#include "faults/onnx_model.h"
#include "faults/story.h"
#include "frit/host.h"

/* Paths are made beforehand, since steps must not allocate for themselves. */
static const char *model, *saved, *exported;
static const char *device;

static const float x[][2] = {{1, 2}, {30, 4}, {-5, -60}};

/* ---- Steps ---- */

static outcome load(handles *held) {
    return of_graph(held->graph = frit_graph_load(model));
}

static outcome choose(handles *held) {
    if (!(held->options = frit_options_new())) {
        frit_graph_free(held->graph); /* there is nothing for the failure to stick in */
        held->graph = NULL;
        return no_handle;
    }
    frit_options_set_device(held->options, device);
    frit_options_set_threads(held->options, 1);
    frit_status status = frit_options_limit(held->options, "n", 100);
    return (outcome){status, frit_options_error(held->options)};
}

static outcome compile(handles *held) {
    held->program = frit_compile(held->graph, held->options);
    assert_int_equal(held->program != NULL, frit_graph_status(held->graph) == FRIT_OK);
    return of_graph(held->graph);
}

static outcome compile_afresh(handles *held) {
    remove_tree(sandbox.cache);
    return compile(held);
}

static outcome open_context(handles *held) {
    return (held->context = frit_context_new(held->program)) ? done : no_handle;
}

static outcome run_on(frit_context *context, int rows, const int64_t *strides) {
    if (frit_set_input(context, "x", FRIT_F32, SHAPE(rows, 2), strides, x) == FRIT_OK)
        frit_run(context);
    return of_context(context);
}

static outcome run_strided(handles *held) {
    return run_on(held->context, 2, STRIDES(16, 4));
}

static outcome run(handles *held) {
    return run_on(held->context, 3, NULL);
}

static outcome check(handles *held) {
    frit_context_check(held->context, -1, NULL);
    return of_context(held->context);
}

static outcome report(handles *held) {
    frit_context_report(held->context, "json");
    return of_context(held->context);
}

static outcome save(handles *held) {
    frit_graph_save(held->graph, saved);
    return of_graph(held->graph);
}

static outcome export(handles *held) {
    remove_tree(exported);
    frit_export(held->graph, held->options, exported, NULL);
    return of_graph(held->graph);
}

static outcome reload(handles *held) {
    frit_graph_free(held->graph);
    return of_graph(held->graph = frit_graph_load(saved));
}

static outcome show(handles *held) {
    frit_show(held->graph, held->options, "kernels");
    return of_graph(held->graph);
}

static outcome draw(handles *held) {
    frit_draw(held->graph, held->options, "plan");
    return of_graph(held->graph);
}

static outcome copy(handles *held) {
    frit_graph_free(held->other);
    outcome result = of_graph(held->other = frit_graph_copy(held->graph));
    if (result.status != FRIT_OK) return result;
    bool is_known = frit_graph_equal(held->graph, held->other) && frit_graph_hash(held->other) &&
                    frit_graph_text(held->other, NULL, 0) > 0;
    return is_known ? done : no_handle;
}

#define COMPILE_AND_RUN                                                                            \
    STICKY_STEP(choose), STEP(compile), STEP(open_context), STEP(run_strided), STEP(run)

/* ---- Text ---- */

static const char text[] =
    "frit 1\n"
    "%x = input f32[n,2]\n"
    "%w = literal f32[2,2] [[0, 0.5], [1, 0]]\n"
    "%swapped = einsum %x, %w equation=\"ij,jk->ik\"\n"
    "%zeros = literal f32[2] [0, 0]\n"
    "%total = loop %zeros, %swapped length=n carried=1 {\n"
    "  %sum = input f32[2]\n  %row = input f32[2]\n  %next = add %sum, %row\n  output %next\n}\n"
    "%size = extent value=n\n"
    "%head = dynamic_truncate %x, %size\n"
    "%sorted = sort %head axis=0\n"
    "output %total\noutput %sorted\n";

static void has_sums_and_order(handles *held) {
    assert_floats(frit_output_data(held->context, 0), -54, 13);
    assert_floats(frit_output_data(held->context, 1), -5, -60, 1, 2, 30, 4);
}

static void reading_text_and_running_it(void **state) {
    (void)state;
    write_file(model = in_sandbox("model.frit"), text);
    saved = in_sandbox("saved.frit");
    device = "reference";
    TELL(has_sums_and_order, STICKY_STEP(load), STEP(copy), STEP(save), COMPILE_AND_RUN);
    device = "cpu";
    TELL(has_sums_and_order, STICKY_STEP(load), COMPILE_AND_RUN);
}

/* ---- ONNX ---- */

static void has_the_models_outputs(handles *held) {
    assert_floats(frit_output_data(held->context, 0), -12, -0.0f, -14, -20, -0.0f, -0.0f);
}

static void importing_onnx(void **state) {
    (void)state;
    write_onnx_model();
    model = in_sandbox("model.onnx");
    device = "cpu";
    TELL(has_the_models_outputs, STICKY_STEP(load), COMPILE_AND_RUN);
}

/* ---- Building and differentiating ---- */

static outcome build(handles *held) {
    frit_graph *g = held->graph = frit_graph_new();
    frit_input(g, "x", "f32[n,2]");
    return of_graph(g);
}

static outcome add_weight(handles *held) {
    frit_weights *weights = frit_graph_weights(held->graph);
    frit_status status = frit_weights_add(weights, "w", FRIT_F32, SHAPE(2, 2), FLOATS(1, 0, 0, 2));
    return (outcome){status, frit_weights_error(weights)};
}

/* The loss is the sum of relu(x @ w)^2, and of softmaxes along an axis of 1, which are constant. */
static outcome differentiate(handles *held) {
    frit_graph *g = held->graph;
    frit_value input = frit_graph_input(g, 0), w = frit_weight(g, "w", NULL), tangent = NULL;
    frit_value h = frit_relu(g, frit_matmul(g, input, w));
    frit_value ones = frit_softmax(g, FRIT_APPLY(g, "reshape", "shape=[n,2,1]", h));
    frit_value loss = frit_add(g, frit_sum(g, frit_mul(g, h, h)), frit_sum(g, ones));
    frit_output(g, "slope", frit_grad(g, loss, w));
    frit_jvp(g, 1, &h, 1, &input, &input, &tangent);
    frit_output(g, "tangent", tangent);
    return of_graph(g);
}

/* relu(x @ w) is [[1, 4], [30, 8], [0, 0]], and the slope is twice x's transpose times that. */
static void has_derivatives(handles *held) {
    assert_floats(frit_output_data(held->context, 0), 1802, 488, 244, 80);
    const float *tangent = frit_output_data(held->context, 1), wanted[] = {1, 4, 30, 8, 0, 0};
    for (int i = 0; i < FRIT_COUNT(wanted); i++) assert_true(tangent[i] == wanted[i]);
}

#define BUILD STICKY_STEP(build), STEP(add_weight), STICKY_STEP(differentiate)

static void building_differentiating_and_storing(void **state) {
    (void)state;
    saved = in_sandbox("saved.safetensors");
    device = "reference";
    TELL(has_derivatives, BUILD, STEP(save), STICKY_STEP(reload), COMPILE_AND_RUN);
    device = "cpu";
    TELL(has_derivatives, BUILD, COMPILE_AND_RUN, STEP(check), STEP(report));
}

/* ---- Formulas, external ops, regions and halves ---- */

static void has_its_operands_type(frit_invocation *call, int count, const frit_value *operands,
                                  void *data) {
    (void)count, (void)operands, (void)data;
    frit_invocation_add_result(call, "f32[n,2]");
}

static void negate(frit_invocation *call, void *data) {
    (void)data;
    const float *from = frit_invocation_data(call, 0);
    float *to = frit_invocation_data(call, 1);
    for (int64_t i = 0; i < 2 * frit_invocation_shape(call, 0)[0]; i++) to[i] = -from[i];
}

static outcome new_builder(handles *held) {
    return (held->builder = frit_builder_new(NULL)) ? done : no_handle;
}

/* A joint program, whose forward half gives (-x)^2. */
static outcome extend(handles *held) {
    frit_graph *g = held->graph, *region = held->other = frit_graph_new();
    frit_formula v = frit_scalar_variable(held->builder, "v", "f32");
    frit_value inner = frit_input(region, "inner", "f32[n,2]"), y = NULL;
    frit_output(region, "square", frit_apply_formula(region, frit_scalar_mul(v, v), 1, &v, &inner));
    frit_graph_add_external(g, "negate", has_its_operands_type, negate, NULL);
    frit_value negated = FRIT_APPLY(g, "negate", NULL, frit_graph_input(g, 0));
    if (!region) frit_graph_free(g), g = held->graph = NULL;
    frit_apply_regions(g, "composite", 1, &negated, "name=square", 1, &region, 1, &y);
    frit_output(g, "y", y);
    frit_output(g, "slope",
                FRIT_APPLY(g, "vjp", NULL, y, FRIT_APPLY(g, "exogenous_like", NULL, y), negated));
    return of_graph(g);
}

static outcome halve(handles *held) {
    frit_graph *joint = held->graph;
    held->graph = frit_graph_forward_half(joint);
    frit_graph_free(joint);
    return of_graph(held->graph);
}

static void has_squares(handles *held) {
    assert_floats(frit_output_data(held->context, 0), 1, 4, 900, 16, 25, 3600);
}

static void extending_the_catalogue(void **state) {
    (void)state;
    device = "cpu";
    TELL(has_squares, STICKY_STEP(build), STEP(new_builder), STICKY_STEP(extend),
         STICKY_STEP(halve), COMPILE_AND_RUN);
}

/* ---- Generating code ---- */

static void has_products(handles *held) {
    assert_floats(frit_output_data(held->context, 0), 1, 4, 30, 8, -5, -120);
}

static outcome multiply(handles *held) {
    frit_graph *g = held->graph;
    frit_output(g, "y", frit_matmul(g, frit_graph_input(g, 0), frit_weight(g, "w", NULL)));
    return of_graph(g);
}

/* To save time, this compiler builds each library once, and afterwards copies it. */
static void use_quick_compiler(void) {
    write_compiler(frit_format(sandbox.arena,
                               "kept=%s; for word; do case $word in -c) [ -e $kept ] && exit;; "
                               "*.so) out=$word;; esac; done\n"
                               "[ -e $kept ] && exec cp $kept \"$out\"\n"
                               "cc \"$@\" && { [ -z \"$out\" ] || cp \"$out\" $kept; }",
                               in_sandbox("kept")));
}

#define MULTIPLY STICKY_STEP(build), STEP(add_weight), STICKY_STEP(multiply), STICKY_STEP(choose)

static void generating_and_building_code(void **state) {
    (void)state;
    use_quick_compiler();
    device = "cpu";
    TELL(has_products, MULTIPLY, STEP(compile_afresh), STEP(open_context), STEP(run));
}

static void has_exported(handles *held) {
    (void)held;
    assert_int_equal(files_in(exported), 4); /* and so no drafts */
}

static void showing_and_exporting(void **state) {
    (void)state;
    exported = in_sandbox("exported");
    device = "cpu";
    TELL(has_exported, MULTIPLY, STEP(show), STEP(draw), STEP(export));
}

/* ---- GPUs ---- */

static outcome show_source(handles *held) {
    frit_show(held->graph, held->options, "source");
    return of_graph(held->graph);
}

static void has_a_kernel(handles *held) {
    assert_mentions(frit_show(held->graph, held->options, "source"), "__global__");
}

/* A driver is slow to build a program, so all the tellings share one. */
static frit_program *gpu_program;

static outcome open_gpu_context(handles *held) {
    return (held->context = frit_context_new(gpu_program)) ? done : no_handle;
}

static void using_a_gpu(void **state) {
    (void)state;
    device = "cuda";
    TELL(has_a_kernel, MULTIPLY, STEP(show_source));
    frit_graph *graph = frit_graph_parse(text, NULL);
    gpu_program = must_compile(graph, "opencl");
    TELL(has_sums_and_order, STEP(open_gpu_context), STEP(run_strided), STEP(run));
    frit_program_free(gpu_program);
    frit_graph_free(graph);
}

/* ---- Files of tensors ---- */

enum { WEIGHT_COUNT = 20 };

static outcome new_weights(handles *held) {
    return (held->weights = frit_weights_new()) ? done : no_handle;
}

static outcome load_weights(handles *held) {
    frit_status status = frit_weights_load(held->weights, saved);
    assert_int_equal(frit_weights_count(held->weights), status == FRIT_OK ? WEIGHT_COUNT : 0);
    return (outcome){status, frit_weights_error(held->weights)};
}

static outcome thaw_weight(handles *held) {
    frit_status status = frit_weights_make_replaceable(held->weights, "0");
    return (outcome){status, frit_weights_error(held->weights)};
}

/* The lengths of the names cross those at which a buffer for them might grow. */
static const char *name_of_weight(int index, char name[static 2 * WEIGHT_COUNT]) {
    (void)snprintf(name, 2 * WEIGHT_COUNT, "%0*d", index + index / 15 * 15, index);
    return name;
}

static void has_weights(handles *held) {
    for (int i = 0; i < WEIGHT_COUNT; i++) {
        int index =
            frit_weights_index(held->weights, name_of_weight(i, (char[2 * WEIGHT_COUNT]){0}));
        assert_true(index >= 0);
        assert_floats(frit_weights_data(held->weights, index), (float)i);
    }
}

static void loading_weights(void **state) {
    (void)state;
    frit_graph *graph = graph_for("%x = input f32[]\noutput %x\n");
    for (int i = 0; i < WEIGHT_COUNT; i++)
        frit_weights_add(frit_graph_weights(graph), name_of_weight(i, (char[2 * WEIGHT_COUNT]){0}),
                         FRIT_F32, SHAPE(1), FLOATS((float)i));
    assert_int_equal(frit_graph_save(graph, saved = in_sandbox("w.safetensors")), FRIT_OK);
    frit_graph_free(graph);
    TELL(has_weights, STEP(new_weights), STEP(load_weights), STEP(thaw_weight));
}

static outcome new_npy(handles *held) {
    return (held->npy = frit_npy_new()) ? done : no_handle;
}

static outcome write_npy(handles *held) {
    (void)unlink(saved);
    frit_status status = frit_npy_write(held->npy, saved, FRIT_F32, SHAPE(3, 2), x);
    return (outcome){status, frit_npy_error(held->npy)};
}

static outcome read_npy(handles *held) {
    frit_status status = frit_npy_read(held->npy, saved);
    return (outcome){status, frit_npy_error(held->npy)};
}

static void has_the_tensor(handles *held) {
    assert_memory_equal(frit_npy_data(held->npy), x, sizeof x);
}

static void writing_and_reading_npy(void **state) {
    (void)state;
    saved = in_sandbox("x.npy");
    TELL(has_the_tensor, STEP(new_npy), STEP(write_npy), STEP(read_npy));
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(writing_and_reading_npy),      SANDBOXED(loading_weights),
        SANDBOXED(showing_and_exporting),        SANDBOXED(using_a_gpu),
        SANDBOXED(generating_and_building_code), SANDBOXED(building_differentiating_and_storing),
        SANDBOXED(extending_the_catalogue),      SANDBOXED(importing_onnx),
        SANDBOXED(reading_text_and_running_it),
    };
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    install_allocator();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
