#include "faults/story.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "faults/allocator.h"

enum { MOST_FAULTS = 1 << 20, ROUTE_SLOTS = 1 << 18, SHORT_STORY = 500 /* allocations */ };

typedef struct story {
    int count;
    const step *steps;
    void (*check)(handles *held);
} story;

typedef struct fault {
    int step;
    long number;
    bool is_lasting, has_new_route;
} fault;

const outcome done = {FRIT_OK, ""}, no_handle = {FRIT_ERROR_MEMORY, "no memory"};

outcome of_graph(const frit_graph *graph) {
    return graph ? (outcome){frit_graph_status(graph), frit_graph_error(graph)} : no_handle;
}

outcome of_context(const frit_context *context) {
    return (outcome){frit_context_status(context), frit_context_error(context)};
}

/* No allocator may serve these, since they are filled from within it. */
static unsigned long routes[ROUTE_SLOTS];
static fault faults[MOST_FAULTS];
static int fault_count, surveyed_step;

static bool is_new(unsigned long route) {
    unsigned long slot = route % ROUTE_SLOTS;
    while (routes[slot] && routes[slot] != route) slot = (slot + 1) % ROUTE_SLOTS;
    bool was_empty = !routes[slot];
    routes[slot] = route;
    return was_empty;
}

static void note(long number, unsigned long route) {
    assert_true(fault_count < MOST_FAULTS);
    faults[fault_count++] = (fault){surveyed_step, number, false, is_new(route)};
}

static void free_handles(const handles *held) {
    frit_graph_free(held->graph);
    frit_graph_free(held->other);
    frit_options_free(held->options);
    frit_weights_free(held->weights);
    frit_program_free(held->program);
    frit_context_free(held->context);
    frit_npy_free(held->npy);
    frit_builder_free(held->builder);
    frit_jit_free(held->function);
    frit_stream_free(held->stream);
    frit_tape_free(held->tape);
    for (int i = 0; i < FRIT_COUNT(held->arrays); i++) frit_array_free(held->arrays[i]);
}

static void must_take(const step *next, handles *held) {
    outcome result = next->take(held);
    if (result.status != FRIT_OK) fail_msg("%s failed: %s", next->name, result.message);
}

/* Returns whether the story can go on. A step may do without what it was refused. */
static bool take_with_fault(const step *next, handles *held, fault at, long *injected) {
    fail_allocation(at.number, at.is_lasting);
    outcome result = next->take(held);
    *injected += stop_failing();
    if (result.status == FRIT_OK) return true;
    if (result.status != FRIT_ERROR_MEMORY || !strstr(result.message, "memory"))
        fail_msg("%s, at allocation %ld, gave status %d: %s", next->name, at.number, result.status,
                 result.message);
    if (next->sticks) {
        assert_null(frit_compile(held->graph, held->options));
    } else {
        must_take(next, held);
    }
    return !next->sticks;
}

/* With no fault, it may list those that there could be. */
static void tell(const story *tale, fault at, bool surveys, long *injected) {
    long resources = resources_held();
    int descriptors = files_in("/proc/self/fd");
    handles held = {0};
    bool goes_on = true;
    for (int i = 0; i < tale->count && goes_on; i++) {
        surveyed_step = i;
        if (surveys) survey_allocations(note);
        if (i == at.step) {
            goes_on = take_with_fault(&tale->steps[i], &held, at, injected);
        } else {
            must_take(&tale->steps[i], &held);
        }
        stop_failing();
    }
    if (goes_on) tale->check(&held);
    free_handles(&held);
    if (resources_held() != resources || files_in("/proc/self/fd") != descriptors ||
        files_in(sandbox.temporary))
        fail_msg("step %d, at allocation %ld, leaked", at.step, at.number);
}

/* The first telling fills the cache, so that the second makes the same requests as the rest. */
void tell_story(int count, const step *steps, void (*check)(handles *held)) {
    const story tale = {count, steps, check};
    long injected = 0;
    fault_count = 0;
    tell(&tale, (fault){.step = -1}, false, NULL);
    tell(&tale, (fault){.step = -1}, true, NULL);
    bool tries_all = getenv("FRIT_TEST_FULL") || fault_count <= SHORT_STORY;
    long tried = 0;
    for (int i = 0; i < 2 * fault_count; i++) {
        fault at = faults[i / 2];
        at.is_lasting = i % 2;
        if (!tries_all && !at.has_new_route) continue;
        tell(&tale, at, false, &injected);
        tried++;
    }
    assert_true(injected > 0);
    assert_int_equal(injected, tried);
    print_message("%ld of %d allocations failed, each in two ways\n", tried / 2, fault_count);
}
