#include "api/handles.h"

#include <stdio.h>

bool frit_graph_attempt(frit_graph *graph, void (*body)(void *data), void *data) {
    if (!graph || graph->broken) return false;
    frit_error_clear(graph->error);
    return frit_try(graph->error, body, data);
}

bool frit_graph_change(frit_graph *graph, void (*body)(void *data), void *data) {
    if (frit_graph_attempt(graph, body, data)) return true;
    if (graph) graph->broken = true;
    return false;
}

typedef struct lone_call {
    void (*body)(frit_arena *arena, void *data);
    frit_arena *arena;
    void *data;
} lone_call;

static void call_alone(void *data) {
    const lone_call *call = data;
    call->body(call->arena, call->data);
}

bool frit_attempt_alone(void (*body)(frit_arena *arena, void *data), void *data) {
    frit_error error = {0};
    frit_arena *arena = frit_arena_new(&error);
    bool done = arena && frit_try(&error, call_alone, &(lone_call){body, arena, data});
    frit_arena_free(arena);
    return done;
}

typedef struct description {
    char *buffer;
    size_t size;
    frit_describer *describe;
    const void *subject;
    int length;
} description;

static void write_description(frit_arena *arena, void *data) {
    description *job = data;
    job->length = snprintf(job->buffer, job->buffer ? job->size : 0, "%s",
                           job->describe(arena, job->subject));
}

int frit_describe_into(char *buffer, size_t size, frit_describer *describe, const void *subject) {
    description job = {buffer, size, describe, subject, -1};
    frit_attempt_alone(write_description, &job);
    return job.length;
}

void frit_require_own(const frit_graph *graph, const char *user, frit_value value) {
    if (!value) frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: a value is NULL", user);
    if (value->node->graph != graph)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: a value belongs to another graph", user);
}

void frit_require_operands(const frit_graph *graph, const char *op, int count,
                           const frit_value *operands) {
    if (count < 0 || (count && !operands))
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: there is no list of %d operands", op,
                        count);
    for (int i = 0; i < count; i++) frit_require_own(graph, op, operands[i]);
}

void frit_require_room(const frit_graph *graph, const char *op, int result_count, int room) {
    if (result_count != room)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "%s: it has %d results, but there is room for %d", op, result_count, room);
}
