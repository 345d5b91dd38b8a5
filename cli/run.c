/* Running a model, and telling what it gave. */
#include <stdlib.h>

#include "cli.h"
#include "frit/host.h"

/* Tensors that are printed one after another: in JSON, as the items of a list. */
typedef struct listing {
    bool json;
    int count;
} listing;

static void list_output(listing *list, const output *result, const char *file) {
    if (list->json && list->count++) putchar(',');
    (list->json ? print_json_output : print_summary)(result, file);
}

/* JSON is one line, which progress would overwrite, so once that has begun there is no more. */
static void print_tensor(frit_invocation *call, const char *message, void *data) {
    listing *printed = data;
    const char *activity = show_progress(NULL);
    if (printed->json && !printed->count) fputs("{\"printed\":[", stdout);
    list_output(printed,
                &(output){.name = *message ? message : "print",
                          .dtype = frit_invocation_dtype(call, 0),
                          .rank = frit_invocation_rank(call, 0),
                          .shape = frit_invocation_shape(call, 0),
                          .data = frit_invocation_data(call, 0)},
                NULL);
    if (!printed->json) show_progress(activity);
}

static output result_of(const char *name, frit_value value, const int64_t *shape,
                        const void *data) {
    return (output){name, frit_value_dtype(value), frit_value_rank(value), shape, data};
}

/* The results are the outputs, and then the inputs that were written. Returns their number. */
static int gather(output *results, const frit_graph *graph, frit_context *context,
                  const input *inputs) {
    int count = frit_graph_output_count(graph);
    for (int i = 0; i < count; i++)
        results[i] = result_of(frit_graph_output_name(graph, i), frit_graph_output(graph, i),
                               frit_output_shape(context, i), frit_output_data(context, i));
    for (int i = 0; i < frit_graph_input_count(graph); i++)
        if (frit_graph_input_is_written(graph, i))
            results[count++] =
                result_of(frit_graph_input_name(graph, i), frit_graph_input(graph, i),
                          inputs[i].shape, inputs[i].data);
    return count;
}

void run(const request *asked, const frit_graph *graph, frit_context *context,
         const input *inputs) {
    listing printed = {.json = asked->json}, given = printed;
    frit_context_set_printer(context, print_tensor, &printed);
    show_progress("running");
    if (frit_run(context) != FRIT_OK) fail("%s", frit_context_error(context));
    output *results =
        allocate((size_t)frit_graph_output_count(graph) + (size_t)frit_graph_input_count(graph),
                 sizeof *results);
    int count = gather(results, graph, context, inputs);
    show_progress("saving");
    char **files = asked->destination ? save_outputs(results, count, asked->destination) : NULL;
    show_progress(NULL);
    if (asked->json) printf("%s],\"results\":[", printed.count ? "" : "{\"printed\":[");
    for (int i = 0; i < count; i++) list_output(&given, &results[i], files ? files[i] : NULL);
    if (asked->json) puts("]}");
    for (int i = 0; files && i < count; i++) free(files[i]);
    free((void *)files);
    free(results);
}
