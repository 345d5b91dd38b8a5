/* Programs and ops as data: copying, comparing, hashing, printing and saving them. */
#include <string.h>

#include "api/handles.h"
#include "base/replace.h"
#include "formats/stored.h"
#include "graph/print.h"
#include "graph/rebuild.h"

static bool is_whole(const frit_graph *graph) {
    return graph && !graph->broken;
}

/* ---- Copying ---- */

typedef struct copying {
    frit_graph *into;
    const frit_graph *graph;
    const frit_node *node; /* if only one is wanted */
} copying;

static void copy(void *data) {
    const copying *job = data;
    const frit_graph *graph = job->graph;
    frit_require_whole(job->into->error, graph, "what is to be copied");
    if (job->node) {
        frit_node_clone_into(job->into, job->node);
    } else {
        frit_graph_clone_into(job->into, graph, 0, NULL);
    }
}

static frit_graph *make_copy(const frit_graph *graph, const frit_node *node) {
    frit_graph *into = frit_graph_new();
    if (graph) frit_graph_set_weights(into, graph->weights);
    frit_graph_change(into, copy, &(copying){into, graph, node});
    return into;
}

frit_graph *frit_graph_copy(const frit_graph *graph) {
    return make_copy(graph, NULL);
}

frit_graph *frit_graph_of_op(frit_value value) {
    return value ? make_copy(value->node->graph, value->node) : make_copy(NULL, NULL);
}

/* ---- Printing, and identity ---- */

static frit_text text_of(frit_arena *arena, const frit_graph *graph) {
    frit_text text = {.arena = arena};
    frit_graph_print(&text, graph);
    return text;
}

static const char *describe(frit_arena *arena, const void *graph) {
    return text_of(arena, graph).bytes;
}

int frit_graph_text(const frit_graph *graph, char *buffer, size_t size) {
    return is_whole(graph) ? frit_describe_into(buffer, size, describe, graph) : -1;
}

typedef struct question {
    const frit_graph *graph, *other;
    uint64_t answer;
} question;

static void compare(frit_arena *arena, void *data) {
    question *asked = data;
    asked->answer = strcmp(frit_graph_identity(arena, asked->graph),
                           frit_graph_identity(arena, asked->other)) == 0;
}

int frit_graph_equal(const frit_graph *graph, const frit_graph *other) {
    question asked = {.graph = graph, .other = other};
    return is_whole(graph) && is_whole(other) && frit_attempt_alone(compare, &asked) &&
           asked.answer;
}

static void hash(frit_arena *arena, void *data) {
    question *asked = data;
    asked->answer = frit_hash_string(0, frit_graph_identity(arena, asked->graph));
}

uint64_t frit_graph_hash(const frit_graph *graph) {
    question asked = {.graph = graph};
    return is_whole(graph) && frit_attempt_alone(hash, &asked) ? asked.answer : 0;
}

/* ---- Saving ---- */

typedef struct saving {
    frit_graph *graph;
    const char *path;
    frit_arena *scratch;
} saving;

static void save(void *data) {
    saving *job = data;
    const frit_graph *graph = job->graph;
    frit_require_given(graph->error, job->path, "the path");
    if (!graph->outputs.count && !graph->effects.count)
        frit_raise(graph->error, FRIT_ERROR_ARGUMENT, "the graph has no outputs");
    job->scratch = frit_arena_child(graph->arena);
    if (frit_has_extension(job->path, ".safetensors")) {
        frit_stored_save(job->scratch, graph, job->path);
    } else if (frit_has_extension(job->path, ".frit")) {
        frit_text text = text_of(job->scratch, graph);
        frit_file_replace(job->scratch, job->path, 1, &(frit_bytes){text.bytes, text.length});
    } else {
        frit_raise(
            graph->error, FRIT_ERROR_ARGUMENT,
            "cannot write %s: the name must end in .safetensors, or in .frit for the program "
            "without its weights",
            job->path);
    }
}

frit_status frit_graph_save(frit_graph *graph, const char *path) {
    saving job = {graph, path, NULL};
    frit_graph_attempt(graph, save, &job);
    frit_arena_free(job.scratch);
    return frit_graph_status(graph);
}
