/* What each command does. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli.h"
#include "frit/host.h"

static frit_graph *load(const request *asked) {
    frit_graph *graph = allocated(frit_graph_load(asked->model));
    if (frit_graph_status(graph) != FRIT_OK) fail("%s", frit_graph_error(graph));
    return graph;
}

static void print_tensor(frit_invocation *call, const char *message, void *data) {
    (void)data;
    print_summary(&(output){.name = *message ? message : "print",
                            .dtype = frit_invocation_dtype(call, 0),
                            .rank = frit_invocation_rank(call, 0),
                            .shape = frit_invocation_shape(call, 0),
                            .data = frit_invocation_data(call, 0)});
}

static output result_of(const char *name, frit_value value, const int64_t *shape,
                        const void *data) {
    return (output){name, frit_value_dtype(value), frit_value_rank(value), shape, data};
}

/* The results are the outputs, and then the inputs that were written. */
static void run(const request *asked, const frit_graph *graph, frit_context *context,
                const input *inputs) {
    frit_context_set_printer(context, print_tensor, NULL);
    if (frit_run(context) != FRIT_OK) fail("%s", frit_context_error(context));
    int count = frit_graph_output_count(graph);
    output *results =
        allocate((size_t)count + (size_t)frit_graph_input_count(graph), sizeof *results);
    for (int i = 0; i < count; i++)
        results[i] = result_of(frit_graph_output_name(graph, i), frit_graph_output(graph, i),
                               frit_output_shape(context, i), frit_output_data(context, i));
    for (int i = 0; i < frit_graph_input_count(graph); i++)
        if (frit_graph_input_is_written(graph, i))
            results[count++] =
                result_of(frit_graph_input_name(graph, i), frit_graph_input(graph, i),
                          inputs[i].shape, inputs[i].data);
    for (int i = 0; i < count && !asked->destination; i++) print_summary(&results[i]);
    if (asked->destination) save_outputs(results, count, asked->destination);
    free(results);
}

static void check(const request *asked, frit_context *context) {
    const char *report = "";
    frit_status status = frit_context_check(context, asked->tolerance, &report);
    fputs(report, stdout);
    if (status != FRIT_OK) fail("%s", frit_context_error(context));
}

static void save_text(const char *text, const char *path) {
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

static void profile(const request *asked, frit_context *context) {
    const char *report, *trace;
    if (frit_context_profile(context, asked->runs, &report, asked->trace ? &trace : NULL) !=
        FRIT_OK)
        fail("%s", frit_context_error(context));
    fputs(report, stdout);
    if (asked->trace) save_text(trace, asked->trace);
}

static void compile_and_use(const request *asked) {
    frit_graph *graph = load(asked);
    input *inputs = read_inputs(asked, graph);
    frit_program *program = frit_compile(graph, asked->options);
    if (!program) fail("%s", frit_graph_error(graph));
    frit_context *context = allocated(frit_context_new(program));
    bind_inputs(context, frit_program_graph(program), inputs);

    if (asked->command == RUN) run(asked, frit_program_graph(program), context, inputs);
    if (asked->command == CHECK) check(asked, context);
    if (asked->command == PROFILE) profile(asked, context);

    frit_context_free(context);
    frit_program_free(program);
    free_inputs(inputs, frit_graph_input_count(graph));
    frit_graph_free(graph);
}

static void show(const request *asked) {
    frit_graph *graph = load(asked);
    const char *text = frit_show(graph, asked->options, asked->stage);
    if (!text) fail("%s", frit_graph_error(graph));
    fputs(text, stdout);
    frit_graph_free(graph);
}

static void export(const request *asked) {
    frit_graph *graph = load(asked);
    const char *report;
    if (frit_export(graph, asked->options, asked->destination, &report) != FRIT_OK)
        fail("%s", frit_graph_error(graph));
    fputs(report, stdout);
    frit_graph_free(graph);
}

static void convert(const request *asked) {
    frit_graph *graph = load(asked);
    if (frit_graph_save(graph, asked->destination) != FRIT_OK) fail("%s", frit_graph_error(graph));
    bool is_text = strcasecmp(strrchr(asked->destination, '.'), ".frit") == 0;
    if (is_text && frit_weights_count(frit_graph_weights(graph)) > 0)
        fputs("frit: the text form holds no weights; a .safetensors file keeps them\n", stderr);
    frit_graph_free(graph);
}

int main(int count, char **arguments) {
    signal(SIGXFSZ, SIG_IGN); /* a file past `ulimit -f` is a failed write like any other */
    request asked = parse_arguments(count, arguments);
    switch (asked.command) {
    case RUN:
    case CHECK:
    case PROFILE: compile_and_use(&asked); break;
    case SHOW: show(&asked); break;
    case EXPORT: export(&asked); break;
    case CONVERT: convert(&asked); break;
    case CACHE: manage_cache(&asked); break;
    case OPS: asked.source ? list_spellings(asked.source) : list_ops(); break;
    }
    free(asked.targets);
    frit_options_free(asked.options);
    finish();
}
