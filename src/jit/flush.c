/* Running batches, and choosing when to run those that nobody asks for. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/stream.h"

enum {
    SHORTEST_CUT = 64, /* ops */
    LONGEST_CUT = 256,
    BYTES_LIKE_AN_OP = 1 << 20, /* waiting ops keep their inputs alive, so those count too */
    TRAIL_SHIFT = 4,            /* so that a trail is the last 16 ops */
    DEBT_OF_COMPILING = 4,
    MOST_DEBT = 16 * DEBT_OF_COMPILING,
};

/* ---- Failures. One stays with its step, and spoils only what depends on that. ---- */

void frit_recorded_check(frit_stream *stream, const frit_recorded *step) {
    if (step->failure)
        frit_raise(&stream->error, step->failure->status, "%s", step->failure->message);
}

static void fail(frit_stream *stream, frit_recorded *step, frit_status status, const char *origin,
                 const char *message) {
    size_t bytes = (origin ? strlen(origin) + 2 : 0) + strlen(message) + 1;
    frit_failure *failure = frit_stream_allocate(stream, sizeof *failure + bytes);
    failure->status = status;
    (void)snprintf(failure->message, bytes, "%s%s%s", FRIT_ORIGIN(origin), message);
    step->failure = failure;
    frit_dequeue(stream, step);
}

/* Returns whether any step of the batch has a failed operand, and so fails too. */
static bool spread_failures(frit_stream *stream) {
    const frit_batch *batch = &stream->batch;
    bool any = false;
    for (int at = 0; at < batch->steps.count; at++) {
        frit_recorded *step = batch->steps.items[at];
        for (int i = 0; i < step->signature->operand_count && !step->failure; i++) {
            if (!frit_batch_computes(batch, step->arrays[i])) continue;
            const frit_failure *cause = step->arrays[i]->source->failure;
            if (cause) fail(stream, step, cause->status, NULL, cause->message);
            any |= cause != NULL;
        }
    }
    return any;
}

/* Blames the step that the error names, or else the root. What may pass, such as a lack of memory
 * or of a compiler, is raised, and leaves the steps waiting. */
static void blame(frit_stream *stream, frit_recorded *root) {
    frit_error *error = &stream->error;
    if (error->status == FRIT_ERROR_MEMORY || error->status == FRIT_ERROR_COMPILER ||
        error->status == FRIT_ERROR_FILE)
        frit_raise_again(error);
    char *rest = error->message;
    long place = *rest == '#' ? strtol(rest + 1, &rest, 10) : -1;
    if (place < 0 || place >= stream->batch.steps.count || strncmp(rest, ": ", 2) != 0) {
        if (error->status == FRIT_ERROR_ARGUMENT) frit_raise_again(error);
        fail(stream, root, error->status, NULL, error->message);
        return;
    }
    frit_recorded *step = stream->batch.steps.items[place];
    fail(stream, step, error->status, step->origin, rest + 2);
}

/* ---- One run ---- */

static void bind(frit_context *context, frit_side *side, int index, const frit_array *array,
                 const void *data) {
    frit_context_bind(context, side, index,
                      &(frit_given_tensor){array->dtype, array->rank, array->shape, array->strides,
                                           data,
                                           .on_device = array->depot && frit_array_bytes(array)});
}

/* Returns how many there are. */
static int bind_tables(const frit_batch_plan *plan, const frit_numbers *scalars) {
    int count = 0;
    for (int dtype = 0; scalars->words.count && dtype < FRIT_DTYPE_COUNT; dtype++) {
        if (!scalars->has[dtype]) continue;
        int64_t extent = frit_numbers_extent(scalars, dtype);
        frit_given_tensor given = {dtype, 1, &extent, .data = plan->table.address,
                                   .on_device = true};
        frit_context_bind(plan->context, &plan->context->inputs, count++, &given);
    }
    return count;
}

typedef struct launch {
    const frit_batch *batch;
    const frit_batch_plan *plan;
} launch;

static void bind_and_run(void *data) {
    const launch *job = data;
    const frit_batch *batch = job->batch;
    frit_context *context = job->plan->context;
    frit_integers extra = job->plan->extra_inputs;
    int next = bind_tables(job->plan, &batch->scalars);
    for (int i = 0; i < batch->inputs.count; i++) {
        const frit_array *input = batch->inputs.items[i];
        if (input->depot == batch->depot)
            bind(context, &context->inputs, next++, input, input->data);
    }
    for (int i = 0; i < extra.count; i++) {
        int64_t shape[] = {llabs(batch->numbers.items[extra.items[i]]), 0};
        frit_context_bind(context, &context->inputs, next++,
                          &(frit_given_tensor){.dtype = FRIT_BOOL, .rank = 2, .shape = shape});
    }
    for (int i = 0; i < batch->outputs.count; i++)
        if (!context->outputs.sockets[i].awaits)
            bind(context, &context->outputs, i, batch->outputs.items[i],
                 batch->outputs.items[i]->memory);
    frit_context_run(context);
}

/* For an output whose shape depends on data, which the context has kept. */
static void fetch(frit_array *array, const frit_tensor *kept) {
    memcpy(array->shape, kept->shape, array->rank * sizeof *array->shape);
    frit_depots_move(&array->stream->depots, array->depot, frit_array_reserve(array), NULL,
                     kept->data, frit_tensor_bytes(kept));
}

static void run(void *data) {
    frit_stream *stream = data;
    frit_batch *batch = &stream->batch;
    frit_batch_plan *plan = frit_plans_provide(&stream->plans, batch);
    const frit_side *outputs = &plan->context->outputs;
    frit_error *error = &plan->context->error;
    for (int i = 0; i < outputs->count; i++)
        if (!outputs->sockets[i].awaits) frit_array_reserve(batch->outputs.items[i]);
    if (batch->scalars.words.count)
        frit_numbers_send(plan->arena, &plan->table, &batch->scalars, batch->depot,
                          &plan->program->choices);
    if (!frit_try(error, bind_and_run, &(launch){batch, plan})) {
        if (error->status != FRIT_ERROR_ARGUMENT || !frit_plan_give_up_symbols(plan))
            frit_raise_from(&stream->error, error);
        run(stream);
        return;
    }
    for (int i = 0; i < outputs->count; i++)
        if (outputs->sockets[i].awaits) fetch(batch->outputs.items[i], &outputs->tensors[i]);
    stream->runs++;
    stream->stored += outputs->count;
}

/* A GPU that has run out of memory may have enough without what is kept for later runs. */
static bool try_to_run(frit_stream *stream) {
    if (frit_try(&stream->error, run, stream)) return true;
    if (stream->error.status != FRIT_ERROR_MEMORY || !stream->batch.depot) return false;
    frit_plans_release_workspaces(&stream->plans);
    frit_depots_clear(&stream->depots);
    return frit_try(&stream->error, run, stream);
}

/* Gathers and describes a batch with no failure in it. Returns false if the root has failed. */
static bool prepare(frit_stream *stream, frit_recorded *root, const frit_array *wanted,
                    bool alone) {
    while (!root->failure) {
        frit_batch_gather(stream, root, alone);
        if (spread_failures(stream)) continue;
        frit_batch_describe(stream, wanted);
        return true;
    }
    return false;
}

/* Returns false if a step has failed instead. Otherwise the root may have been freed. */
static bool carry_out(frit_stream *stream, frit_recorded *root) {
    const frit_batch *batch = &stream->batch;
    if ((batch->outputs.count || batch->is_urgent) && !try_to_run(stream)) {
        blame(stream, root);
        return false;
    }
    for (int i = 0; i < batch->steps.count; i++) frit_dequeue(stream, batch->steps.items[i]);
    for (int i = 0; i < batch->outputs.count; i++) frit_array_store(batch->outputs.items[i]);
    frit_stream_sweep(stream);
    stream->fresh_bytes = 0;
    return true;
}

void frit_stream_compute(frit_stream *stream, frit_recorded *step, const frit_array *wanted) {
    while (prepare(stream, step, wanted, false))
        if (carry_out(stream, step)) return;
    frit_recorded_check(stream, step);
}

void frit_stream_drain(frit_stream *stream) {
    while (stream->first) {
        frit_recorded *root = stream->first;
        if (prepare(stream, root, NULL, false)) carry_out(stream, root);
    }
}

/* ---- Cuts ---- */

/* Returns whether the hash was there already. */
static bool remember(uint64_t *table, uint64_t hash) {
    uint64_t *slot = &table[hash % FRIT_REMEMBERED_HASHES];
    bool known = *slot == hash;
    *slot = hash;
    return known;
}

/* Ops that follow no pattern would compile at every cut. Once too many cuts have, a form is worth
 * compiling only when it comes for the second time. */
static bool is_worth_fusing(frit_stream *stream) {
    if (frit_plans_know(&stream->plans, &stream->batch)) {
        stream->debt -= stream->debt > 0;
        return true;
    }
    if (stream->debt >= MOST_DEBT)
        return remember(stream->strangers, frit_batch_hash(&stream->batch));
    stream->debt += DEBT_OF_COMPILING;
    return true;
}

static void cut(frit_stream *stream) {
    for (bool alone = false; stream->first;) {
        frit_recorded *root = stream->first;
        if (!prepare(stream, root, NULL, alone)) continue;
        if (alone || is_worth_fusing(stream)) {
            carry_out(stream, root);
        } else {
            alone = true;
        }
    }
    stream->fresh_bytes = 0;
}

/* The first cut is made when the queue is full. Later ones come wherever the same ops lead up to
 * them, so that a loop is cut at one point of its body, and into batches of one form. */
void frit_stream_cut_if_due(frit_stream *stream, uint64_t next) {
    stream->trail = (stream->trail << TRAIL_SHIFT) + next;
    int64_t load = stream->waiting + (int64_t)(stream->fresh_bytes / BYTES_LIKE_AN_OP);
    if (load < SHORTEST_CUT || stream->open_tapes) return;
    if (load < LONGEST_CUT && stream->cuts[stream->trail % FRIT_REMEMBERED_HASHES] != stream->trail)
        return;
    remember(stream->cuts, stream->trail);
    cut(stream);
}
