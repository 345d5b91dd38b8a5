/* What each command does. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli.h"

static frit_graph *load(const request *asked) {
    show_progress("reading the model");
    frit_graph *graph = allocated(frit_graph_load(asked->model));
    if (frit_graph_status(graph) != FRIT_OK) fail("%s", frit_graph_error(graph));
    return graph;
}

static void print_result(const char *text) {
    show_progress(NULL);
    fputs(text, stdout);
}

static const char *report(frit_context *context, const char *format) {
    const char *text = frit_context_report(context, format);
    if (!text) fail("%s", frit_context_error(context));
    return text;
}

static void check(const request *asked, frit_context *context) {
    char cause[4096];
    show_progress("comparing with the evaluator");
    frit_status status = frit_context_check(context, asked->tolerance, NULL);
    snprintf(cause, sizeof cause, "%s", frit_context_error(context));
    if (status == FRIT_OK || status == FRIT_ERROR_MISMATCH)
        print_result(report(context, asked->json ? "json" : "text"));
    if (status != FRIT_OK) fail("%s", cause);
}

static void profile(const request *asked, frit_context *context) {
    show_progress("timing the kernels");
    if (frit_context_profile(context, asked->runs, NULL) != FRIT_OK)
        fail("%s", frit_context_error(context));
    const char *page = asked->page ? report(context, "html") : NULL;
    print_result(report(context, asked->json ? "json" : "text"));
    if (page) save_text(page, asked->page);
    if (asked->trace) save_text(report(context, "trace"), asked->trace);
}

static void compile_and_use(const request *asked) {
    frit_graph *graph = load(asked);
    input *inputs = read_inputs(asked, graph);
    show_progress("compiling");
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
    show_progress(asked->json ? NULL : "compiling");
    if (asked->json) {
        print_interface(graph);
    } else {
        const char *text =
            (asked->dot ? frit_draw : frit_show)(graph, asked->options, asked->stage);
        if (!text) fail("%s", frit_graph_error(graph));
        print_result(text);
    }
    frit_graph_free(graph);
}

static void export(const request *asked) {
    frit_graph *graph = load(asked);
    const char *files;
    show_progress("exporting");
    if (frit_export(graph, asked->options, asked->destination, &files) != FRIT_OK)
        fail("%s", frit_graph_error(graph));
    print_result(files);
    frit_graph_free(graph);
}

static void convert(const request *asked) {
    frit_graph *graph = load(asked);
    show_progress("saving");
    if (frit_graph_save(graph, asked->destination) != FRIT_OK) fail("%s", frit_graph_error(graph));
    show_progress(NULL);
    bool is_text = strcasecmp(strrchr(asked->destination, '.'), ".frit") == 0;
    if (is_text && frit_weights_count(frit_graph_weights(graph)) > 0)
        fputs("frit: the text form holds no weights; a .safetensors file keeps them\n", stderr);
    frit_graph_free(graph);
}

int main(int count, char **arguments) {
    request asked = parse_arguments(count, arguments);
    watch_signals(asked.options);
    switch (asked.command) {
    case RUN:
    case CHECK:
    case PROFILE: compile_and_use(&asked); break;
    case SHOW: show(&asked); break;
    case EXPORT: export(&asked); break;
    case CONVERT: convert(&asked); break;
    case CACHE: manage_cache(&asked); break;
    case OPS: asked.source ? list_spellings(asked.source, asked.json) : list_ops(asked.json); break;
    case COMMAND_COUNT: break;
    }
    free(asked.targets);
    frit_options_free(asked.options);
    finish();
}
