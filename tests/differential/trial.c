#include "trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "eval/eval.h"
#include "graph/weights.h"

typedef struct round_state {
    frit_arena *arena;
    const batch *batch;
    const device *device;
    int number;
    run request;
} round_state;

bool trial_draw(const trial *t, batch *into) {
    for (int i = 0; i < t->seed_count; i++)
        if (!batch_add(into, t->first_seed + i, t->cut)) return false;
    into->graph->origin = NULL;
    return true;
}

/* ---- Tensors ---- */

static int64_t size_now(const round_state *r, frit_expr extent) {
    int64_t size;
    FRIT_ASSERT(r->batch->graph->error, frit_expr_evaluate(extent, r->request.sizes, &size));
    return size;
}

/* Each has an allocation of its own and of just its size, so that AddressSanitizer sees any access
 * beyond it; and starts as rubbish. */
static frit_tensor *new_tensors(const round_state *r, int count, const frit_port *ports) {
    frit_error *error = r->batch->graph->error;
    frit_tensor *tensors = FRIT_NEW(r->arena, frit_tensor, count);
    for (int i = 0; i < count; i++) {
        frit_type type = ports[i].value->type;
        int64_t shape[FRIT_MAX_RANK];
        for (int axis = 0; axis < type.rank; axis++) shape[axis] = size_now(r, type.shape[axis]);
        tensors[i] = frit_tensor_describe(error, type.dtype, type.rank, shape);
        size_t bytes = frit_tensor_bytes(&tensors[i]);
        if (bytes == 0) continue;
        tensors[i].data = malloc(bytes);
        FRIT_ASSERT(error, tensors[i].data);
        memset(tensors[i].data, 0xa5, bytes);
        frit_arena_defer(r->arena, free, tensors[i].data);
    }
    return tensors;
}

static void set_data(round_state *r) {
    const batch *b = r->batch;
    const frit_graph *graph = b->graph;
    for (int i = 0; i < graph->requirements.count; i++)
        if (!size_now(r, graph->requirements.items[i].condition))
            frit_raise(graph->error, FRIT_ERROR_INTERNAL, "a rule drew invalid sizes: %s",
                       graph->requirements.items[i].message);
    r->request.inputs = new_tensors(r, graph->inputs.count, graph->inputs.items);
    for (int i = 0; i < b->inputs.count; i++)
        fill_tensor(&r->request.inputs[i], b->inputs.items[i].how, r->number);
    for (int i = 0; i < b->replaceable.count; i++) {
        leaf weight = b->replaceable.items[i];
        frit_weight_entry *entry =
            frit_weights_find(graph->weights, weight.value->node->attributes.name);
        fill_tensor(&entry->tensor, weight.how, r->number);
        frit_weight_note_change(entry, NULL);
    }
}

/* Returns the outputs and then the inputs, of which those that are written are copies. */
static const frit_tensor *run_on(round_state *r, int threads) {
    const frit_graph *graph = r->batch->graph;
    int count = graph->outputs.count;
    frit_tensor *all = FRIT_NEW(r->arena, frit_tensor, count + graph->inputs.count);
    for (int i = 0; i < count; i++) all[i] = *new_tensors(r, 1, &graph->outputs.items[i]);
    for (int i = 0; i < graph->inputs.count; i++) {
        const frit_tensor *input = &r->request.inputs[i];
        bool is_written = frit_last_write(graph->inputs.items[i].value);
        all[count + i] = is_written ? *new_tensors(r, 1, &graph->inputs.items[i]) : *input;
        if (is_written && input->data)
            memcpy(all[count + i].data, input->data, frit_tensor_bytes(input));
    }
    r->device->run(r->device, &(run){r->request.sizes, all + count, all, threads});
    return all;
}

/* ---- Faults ---- */

static void try_evaluator(void *data) {
    const round_state *r = data;
    const frit_graph *graph = r->batch->graph;
    frit_evaluation evaluation = {.arena = r->arena, .sizes = r->request.sizes};
    frit_evaluate(&evaluation, graph, r->request.inputs,
                  FRIT_NEW(r->arena, frit_tensor, graph->outputs.count));
}

static void try_device(void *data) {
    run_on(data, 3);
}

static const char *outcome_of(round_state *r, void (*attempt)(void *data)) {
    frit_error *error = r->batch->graph->error;
    if (frit_try(error, attempt, r)) return NULL;
    const char *outcome = frit_format(r->arena, "status %d, %s", error->status, error->message);
    frit_error_clear(error);
    return outcome;
}

/* Spoils each input of indices or truths in turn. */
static void provoke_faults(round_state *r, findings *found) {
    for (int i = 0; i < r->batch->inputs.count; i++) {
        recipe how = r->batch->inputs.items[i].how;
        if (!spoil_tensor(&r->request.inputs[i], how)) continue;
        const char *expected = outcome_of(r, try_evaluator);
        const char *actual = outcome_of(r, try_device);
        if (expected && actual ? strcmp(expected, actual) != 0 : expected != actual)
            frit_raise(r->batch->graph->error, FRIT_ERROR_MISMATCH,
                       "with %s spoiled, the run gives <%s> and the evaluator <%s>",
                       r->batch->graph->inputs.items[i].name, actual ? actual : "no fault",
                       expected ? expected : "no fault");
        found->faults += expected != NULL;
        fill_tensor(&r->request.inputs[i], how, r->number);
    }
}

/* ---- Judging ---- */

static void print_element(frit_text *text, const frit_tensor *tensor, int64_t index) {
    frit_number number = frit_number_load(tensor->dtype, tensor->data, index);
    if (frit_dtype_is(tensor->dtype, FRIT_FLOATS)) {
        frit_text_print(text, "%.*g", tensor->dtype == FRIT_F32 ? 9 : 17, number.real);
    } else if (tensor->dtype == FRIT_BOOL) {
        frit_text_print(text, "%d", ((const uint8_t *)tensor->data)[index]);
    } else {
        frit_text_print(text, tensor->dtype == FRIT_U64 ? "%" PRIu64 : "%" PRId64, number.integer);
    }
}

static void judge(const round_state *r, const char *name, const answer *expected,
                  const frit_tensor *actual) {
    int64_t miss = answer_first_miss(expected, actual);
    if (miss < 0) return;
    frit_text text = {.arena = r->arena};
    frit_text_print(&text, "element %" PRId64 " of %s, %s, is ", miss, name,
                    frit_tensor_type_text(r->arena, actual));
    print_element(&text, actual, miss);
    frit_text_print(&text, "; the evaluator has ");
    print_element(&text, &expected->tensor, miss);
    bound b = expected->bounds[miss];
    if (!bound_is_exact(b)) frit_text_print(&text, ", and %.17g to %.17g would do", b.low, b.high);
    frit_raise(r->batch->graph->error, FRIT_ERROR_MISMATCH, "%s", frit_text_string(&text));
}

static void judge_outputs(round_state *r, const trial *t, findings *found) {
    const frit_graph *graph = r->batch->graph;
    int threads = 2 + r->number;
    const frit_tensor *alone = run_on(r, 1), *shared = run_on(r, threads);
    answer *expected =
        oracle_answers(r->arena, graph, r->request.sizes, r->request.inputs, &t->settings);
    for (int i = 0, input = -graph->outputs.count; input < graph->inputs.count; i++, input++) {
        if (input >= 0 && !frit_last_write(graph->inputs.items[input].value)) continue;
        const char *name = (input < 0 ? graph->outputs.items[i] : graph->inputs.items[input]).name;
        frit_tensor pairs = as_pairs(alone[i]);
        if (!t->reference || !expected[i].is_of_parts) judge(r, name, &expected[i], &pairs);
        size_t bytes = frit_tensor_bytes(&alone[i]);
        if (bytes && memcmp(alone[i].data, shared[i].data, bytes) != 0)
            frit_raise(graph->error, FRIT_ERROR_MISMATCH, "%s differs between 1 and %d threads",
                       name, threads);
        tally_add(&found->answers, &expected[i]);
    }
}

typedef struct round_job {
    round_state state;
    const trial *trial;
    findings *found;
} round_job;

static void play_round(void *data) {
    round_job *job = data;
    set_data(&job->state);
    if (job->state.device->words_faults && job->state.number == 1)
        provoke_faults(&job->state, job->found);
    judge_outputs(&job->state, job->trial, job->found);
}

static const char *sizes_text(frit_arena *arena, const batch *b, int round) {
    frit_text text = {.arena = arena};
    for (int tag = 0; tag < b->sizes[round].count; tag++)
        frit_text_print(&text, " %s=%" PRId64, b->graph->pool->symbols.items[tag]->name,
                        b->sizes[round].items[tag]);
    return frit_text_string(&text);
}

void trial_run(const trial *t, const batch *drawn, findings *found) {
    frit_graph *graph = drawn->graph;
    frit_arena *arena = frit_arena_child(graph->arena);
    bool has_c = !t->reference && !frit_target_is_gpu(t->settings.target);
    device opened = !has_c ? (device){0} : open_source(arena, graph, &t->settings);
    if (t->settings.target == &frit_opencl_target && has_nvrtc())
        build_cubins(arena, graph, &t->settings);
    if (reach_of(t->settings.target) == REACH_NATIVE)
        opened = open_library(arena, graph, &t->settings, t->reference);

    for (int round = 0; opened.run && round < ROUNDS; round++) {
        run request = {.sizes = drawn->sizes[round].items};
        round_job job = {{frit_arena_child(arena), drawn, &opened, round, request}, t, found};
        if (!frit_try(graph->error, play_round, &job))
            frit_raise_within(graph->error, "round %d%s: ", round, sizes_text(arena, drawn, round));
        frit_arena_free(job.state.arena);
    }
    frit_arena_free(arena);
}
