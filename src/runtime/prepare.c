/* A weight in a file leaves memory after the last step that packs it. One that cannot be read in
 * place, and that just one step needs, passes through a stage that all steps share. */
#include "runtime/prepare.h"

#include <string.h>

#include "runtime/sizes.h"

enum { BYTES_PER_TASK = 1 << 18 };

typedef struct errand {
    const frit_weight_entry *weight;
    int slot;
    bool is_staged;
    size_t offset; /* in the stage */
} errand;

typedef struct frit_errands {
    FRIT_LIST(errand) list;
    size_t staged_bytes;
} frit_errands;

/* ---- Planning ---- */

static void *copy_literal(frit_arena *arena, const frit_node *node) {
    frit_tensor literal = frit_type_at_sizes(node->results[0].type, NULL);
    size_t bytes = frit_tensor_bytes(&literal);
    void *copy = frit_allocate_data(arena, bytes);
    return bytes ? memcpy(copy, node->attributes.values, bytes) : copy;
}

/* The last step of preparing that reads a buffer, or NULL. */
static const frit_step *last_reader(const frit_buffer *buffer, bool *is_only_reader) {
    const frit_step *last = NULL;
    *is_only_reader = true;
    for (int i = 0; i < buffer->readers.count; i++) {
        const frit_nest *nest = buffer->readers.items[i];
        *is_only_reader &= nest->step == buffer->readers.items[0]->step;
        if (nest->frozen && (!last || nest->step->position > last->position)) last = nest->step;
    }
    return last;
}

static void add_weight(frit_preparation *preparation, frit_arena *arena, const frit_buffer *buffer,
                       frit_weight_entry *weight) {
    bool is_only_reader;
    const frit_step *step = last_reader(buffer, &is_only_reader);
    errand job = {weight, buffer->slot, step && is_only_reader && frit_weight_needs_copy(weight),
                  0};
    if (!job.is_staged) preparation->constants[job.slot] = frit_weight_tensor(weight).data;
    if (!step || !weight->source) return;
    frit_errands *errands = &preparation->errands[step->position];
    job.offset = errands->staged_bytes;
    if (job.is_staged)
        errands->staged_bytes += (frit_tensor_bytes(&weight->tensor) + FRIT_ALIGNMENT - 1) /
                                 FRIT_ALIGNMENT * FRIT_ALIGNMENT;
    FRIT_PUSH(arena, &errands->list, job);
}

frit_preparation frit_preparation_of(frit_arena *arena, const frit_plan *plan,
                                     const frit_weights *weights) {
    int steps = plan->prepare.steps.count;
    frit_preparation preparation = {.constants = FRIT_NEW(arena, void *, plan->constants.count),
                                    .step_count = steps,
                                    .errands = FRIT_NEW(plan->arena, frit_errands, steps)};
    for (int id = 0; id < plan->buffers.count; id++) {
        const frit_buffer *buffer = plan->buffers.items[id];
        if (buffer->storage != FRIT_IN_CONSTANT || !buffer->readers.count) continue;
        if (buffer->node->op == FRIT_OP_WEIGHT) {
            add_weight(&preparation, plan->arena, buffer,
                       frit_weights_find(weights, buffer->node->attributes.name));
        } else {
            preparation.constants[buffer->slot] = copy_literal(arena, buffer->node);
        }
    }
    size_t most = 0;
    for (int i = 0; i < steps; i++)
        if (preparation.errands[i].staged_bytes > most) most = preparation.errands[i].staged_bytes;
    preparation.stage = frit_allocate_data(plan->arena, most);
    return preparation;
}

/* ---- Running ---- */

typedef struct proxy {
    frit_call call; /* first, so that call->parallel can find the rest */
    frit_team *team;
    const frit_preparation *preparation;
    int step;
} proxy;

static void copy_tasks(frit_call *call, void *const *buffers, char *scratch, int64_t first,
                       int64_t last) {
    (void)call, (void)scratch;
    const frit_bytes *from = buffers[0];
    size_t begin = (size_t)first * BYTES_PER_TASK, end = (size_t)last * BYTES_PER_TASK;
    if (end > from->length) end = from->length;
    memcpy((char *)buffers[1] + begin, from->data + begin, end - begin);
}

static void stage_next(const proxy *state) {
    const frit_preparation *preparation = state->preparation;
    if (state->step == preparation->step_count) return;
    const frit_errands *errands = &preparation->errands[state->step];
    for (int i = 0; i < errands->list.count; i++) {
        const errand *job = &errands->list.items[i];
        if (!job->is_staged) continue;
        frit_bytes from = job->weight->source->part;
        void *to = preparation->constants[job->slot] = preparation->stage + job->offset;
        frit_call *call = &state->team->call;
        call->parallel(call, copy_tasks, (void *[]){&from, to},
                       (int64_t)((from.length + BYTES_PER_TASK - 1) / BYTES_PER_TASK));
    }
}

static void take_step(frit_call *call, frit_kernel_function *kernel, void *const *buffers,
                      int64_t tasks) {
    proxy *state = (proxy *)call;
    state->team->call.parallel(&state->team->call, kernel, buffers, tasks);
    call->fault = state->team->call.fault;
    const frit_errands *errands = &state->preparation->errands[state->step++];
    for (int i = 0; i < errands->list.count; i++) {
        const frit_weight_source *source = errands->list.items[i].weight->source;
        frit_file_evict(source->file, source->part);
    }
    stage_next(state);
}

void frit_preparation_run(const frit_preparation *preparation, frit_team *team,
                          frit_entry_function *entry) {
    proxy state = {.call = team->call, .team = team, .preparation = preparation};
    state.call.parallel = take_step;
    stage_next(&state);
    entry(&state.call);
}
