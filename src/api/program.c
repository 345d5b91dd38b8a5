/* Compiling, showing and exporting graphs, and asking about programs. */
#include "runtime/program.h"

#include <string.h>

#include "api/handles.h"
#include "export/export.h"
#include "graph/print.h"
#include "report/report.h"

typedef struct request {
    frit_graph *graph;
    const frit_options *options;
    const char *stage, *folder;
    void (*print)(frit_text *, const frit_graph *, const frit_choices *, const char *stage);
    frit_program *program;
    frit_text text;
} request;

/* The library that a graph came from, unless it has been built upon since. */
static const char *library_of(frit_graph *graph) {
    const frit_graph_owner *owner = frit_owner_of(graph);
    if (!owner->library) return NULL;
    frit_arena *work = frit_arena_child(graph->arena);
    bool is_same = strcmp(frit_graph_identity(work, graph), owner->library_identity) == 0;
    frit_arena_free(work);
    return is_same ? owner->library : NULL;
}

static void compile(void *data) {
    request *asked = data;
    frit_choices choices = frit_choices_of(asked->graph->error, asked->options);
    choices.library = library_of(asked->graph);
    asked->program = frit_program_create(asked->graph->error, asked->graph, &choices);
}

frit_program *frit_compile(frit_graph *graph, const frit_options *options) {
    request asked = {.graph = graph, .options = options};
    frit_graph_attempt(graph, compile, &asked);
    return asked.program;
}

static void show(void *data) {
    request *asked = data;
    frit_choices choices = frit_choices_of(asked->graph->error, asked->options);
    asked->text.arena = frit_arena_renew(&frit_owner_of(asked->graph)->shown, asked->graph->arena);
    asked->print(&asked->text, asked->graph, &choices, asked->stage);
}

const char *frit_show(frit_graph *graph, const frit_options *options, const char *stage) {
    request asked = {
        .graph = graph, .options = options, .stage = stage, .print = frit_pipeline_show};
    return frit_graph_attempt(graph, show, &asked) ? frit_text_string(&asked.text) : NULL;
}

const char *frit_draw(frit_graph *graph, const frit_options *options, const char *stage) {
    request asked = {.graph = graph, .options = options, .stage = stage, .print = frit_print_dot};
    return frit_graph_attempt(graph, show, &asked) ? frit_text_string(&asked.text) : NULL;
}

static void export(void *data) {
    request *asked = data;
    frit_choices choices = frit_choices_of(asked->graph->error, asked->options);
    frit_require_given(asked->graph->error, asked->folder, "the folder");
    if (!*asked->folder)
        frit_raise(asked->graph->error, FRIT_ERROR_ARGUMENT, "the name of the folder is empty");
    asked->text.arena = frit_arena_renew(&frit_owner_of(asked->graph)->shown, asked->graph->arena);
    frit_export_folder(&asked->text, asked->graph, &choices, asked->folder);
}

frit_status frit_export(frit_graph *graph, const frit_options *options, const char *folder,
                        const char **report) {
    request asked = {.graph = graph, .options = options, .folder = folder};
    bool done = frit_graph_attempt(graph, export, &asked);
    if (!done && asked.text.arena) { /* its drafts go with it */
        frit_arena_free(asked.text.arena);
        frit_owner_of(graph)->shown = NULL;
    }
    if (report) *report = done ? frit_text_string(&asked.text) : "";
    return frit_graph_status(graph);
}

void frit_program_free(frit_program *program) {
    frit_program_release(program);
}

const frit_graph *frit_program_graph(const frit_program *program) {
    return program ? program->graph : NULL;
}

typedef struct measurement {
    const frit_program *program;
    const int64_t *sizes;
    frit_needs needs;
} measurement;

static void measure(frit_arena *arena, void *data) {
    measurement *job = data;
    job->needs = frit_program_measure(arena, job->program, job->sizes);
}

int64_t frit_program_workspace_size(const frit_program *program, const int64_t *sizes,
                                    int threads) {
    if (!program || threads < 0 || threads > FRIT_MAX_THREADS) return -1;
    for (int i = 0; i < frit_graph_symbol_count(program->graph); i++)
        if (!sizes || sizes[i] < 0 || sizes[i] > FRIT_MAX_ELEMENTS) return -1;
    measurement job = {.program = program, .sizes = sizes};
    if (!frit_attempt_alone(measure, &job)) return -1;
    return job.needs.workspace + job.needs.scratch * (threads ? threads : program->choices.threads);
}
