/* A graph compiled and run as users do it. */
#include "device.h"
#include "frit/frit.h"

typedef struct library {
    const frit_graph *graph;
    frit_options *options;
    frit_program *program;
    frit_context *context;
} library;

const char *optimization_name(frit_optimization optimization) {
#define X(id, name) name,
    static const char *const names[] = {FRIT_OPTIMIZATIONS(X)};
#undef X
    return names[optimization];
}

static void close_library(void *state) {
    library *self = state;
    frit_context_free(self->context);
    frit_program_free(self->program);
    frit_options_free(self->options);
}

static void check(const library *self, frit_status status) {
    if (status != FRIT_OK)
        frit_raise(self->graph->error, status, "%s", frit_context_error(self->context));
}

static void run_library(const device *opened, const run *request) {
    const library *self = opened->state;
    check(self, frit_context_set_threads(self->context, request->threads));
    for (int i = 0; i < self->graph->inputs.count; i++) {
        const frit_tensor *x = &request->inputs[i];
        check(self, frit_set_writable_input_at(self->context, i, x->dtype, x->rank, x->shape, NULL,
                                               x->data));
    }
    for (int i = 0; i < self->graph->outputs.count; i++) {
        const frit_tensor *y = &request->outputs[i];
        check(self,
              frit_set_output_at(self->context, i, y->dtype, y->rank, y->shape, NULL, y->data));
    }
    check(self, frit_run(self->context));
}

device open_library(frit_arena *arena, frit_graph *graph, const frit_settings *settings,
                    bool reference) {
    library *self = FRIT_NEW(arena, library, 1);
    frit_arena_defer(arena, close_library, self);
    self->graph = graph;
    self->options = frit_options_new();
    frit_options_set_device(self->options, reference ? "reference" : "cpu");
    (frit_target_is_gpu(settings->target) ? frit_options_set_device : frit_options_set_target)(
        self->options, settings->target->name);
    frit_options_set_strict(self->options, settings->strict);
    for (frit_optimization each = 0; each < FRIT_OPTIMIZATION_COUNT; each++)
        if (!frit_enabled(settings, each))
            frit_options_disable(self->options, optimization_name(each));

    self->program = frit_compile(graph, self->options);
    if (!self->program) frit_raise_within(graph->error, "compiling: ");
    self->context = frit_context_new(self->program);
    return (device){run_library, true, self};
}
