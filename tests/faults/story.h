/* A story is a list of steps that a user takes. It is told once for each allocation of each step,
 * which fails; first alone, and then with all that follow it in the step.
 *
 * Unless the story is short or FRIT_TEST_FULL is set, only the first allocation by each route of
 * calls is failed. */
#ifndef FRIT_TESTS_FAULTS_STORY_H
#define FRIT_TESTS_FAULTS_STORY_H

#include "frit/lazy.h"
#include "frit/npy.h"
#include "frit/scalar.h"
#include "frit/traces.h"
#include "support/sandbox.h"

/* What the user holds, all of which is freed after each telling. */
typedef struct handles {
    frit_graph *graph, *other;
    frit_options *options;
    frit_weights *weights;
    frit_program *program;
    frit_context *context;
    frit_npy *npy;
    frit_builder *builder;
    frit_jit *function;
    frit_stream *stream;
    frit_tape *tape;
    frit_array *arrays[8];
} handles;

typedef struct outcome {
    frit_status status;
    const char *message;
} outcome;

extern const outcome done, no_handle;
outcome of_graph(const frit_graph *graph);
outcome of_context(const frit_context *context);

typedef struct step {
    const char *name;
    outcome (*take)(handles *held);
    /* Whether the failure stays in held->graph or held->options. If not, the step is taken again,
     * and the story must end as it always does. */
    bool sticks;
} step;

#define STEP(function)                                                                             \
    { #function, function, false }
#define STICKY_STEP(function)                                                                      \
    { #function, function, true }

/* `check` asserts the ending. */
void tell_story(int count, const step *steps, void (*check)(handles *held));
#define TELL(check, ...)                                                                           \
    tell_story(FRIT_COUNT(((step[]){__VA_ARGS__})), (step[]){__VA_ARGS__}, check)

#endif
