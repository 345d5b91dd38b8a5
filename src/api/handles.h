/* What the public functions share. Each sets up a frit_try(), below which errors unwind. */
#ifndef FRIT_API_HANDLES_H
#define FRIT_API_HANDLES_H

#include "frit/frit.h"
#include "runtime/pipeline.h"

/* What stands behind a graph that a user holds. The graph's error leads to it. */
typedef struct frit_graph_owner {
    frit_error error;
    frit_weights *weights;        /* the graph's, of which this is a reference */
    frit_arena *shown;            /* holds the text of the last frit_show() or frit_export() */
    const char *library;          /* that it was loaded from, or NULL */
    const char *library_identity; /* of the program in that library */
} frit_graph_owner;

static inline frit_graph_owner *frit_owner_of(const frit_graph *graph) {
    return (frit_graph_owner *)graph->error;
}

struct frit_options {
    frit_error error;
    frit_arena *arena;
    frit_choices choices;
};

frit_choices frit_default_choices(void);

/* Those of the options, which may be NULL. Passes on the error that has stuck in them. */
frit_choices frit_choices_of(frit_error *error, const frit_options *options);

/* Runs body(data) unless the graph is NULL or broken, and returns whether it ran to its end. */
bool frit_graph_attempt(frit_graph *graph, void (*body)(void *data), void *data);

/* The same for a body that changes the graph, whose failure breaks it. */
bool frit_graph_change(frit_graph *graph, void (*body)(void *data), void *data);

/* Runs body(data) unless the context is NULL, in place of its last error. */
frit_status frit_context_attempt(frit_context *context, void (*body)(void *data), void *data);

/* The same for a body that uses the weights, while no other run of the program writes them. */
frit_status frit_context_attempt_in_turn(frit_context *context, void (*body)(void *data),
                                         void *data);

/* Runs body(arena, data) with an arena of its own, for a call that has no handle to fail on. */
bool frit_attempt_alone(void (*body)(frit_arena *arena, void *data), void *data);

typedef const char *frit_describer(frit_arena *arena, const void *subject);

/* Writes what `describe` says of the subject as snprintf() would; -1 on failure. */
int frit_describe_into(char *buffer, size_t size, frit_describer *describe, const void *subject);

static inline void frit_require_given(frit_error *error, const void *pointer, const char *what) {
    if (!pointer) frit_raise(error, FRIT_ERROR_ARGUMENT, "%s is NULL", what);
}

/* Raises if another graph is NULL, or passes on the error that broke it. */
static inline void frit_require_whole(frit_error *error, const frit_graph *graph,
                                      const char *what) {
    frit_require_given(error, graph, what);
    if (graph->broken) frit_raise_from(error, graph->error);
}

/* Raises unless `value` is one of this graph's. `user` names the op, for the message. */
void frit_require_own(const frit_graph *graph, const char *user, frit_value value);
void frit_require_operands(const frit_graph *graph, const char *op, int count,
                           const frit_value *operands);

void frit_require_room(const frit_graph *graph, const char *op, int result_count, int room);

static inline bool frit_is_index(int index, int count) {
    return index >= 0 && index < count;
}

#endif
