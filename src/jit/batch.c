#include "jit/stream.h"

/* ---- Gathering ---- */

static frit_recorded *leader_of(frit_recorded *step) {
    while (step->group != step) step = step->group = step->group->group;
    return step;
}

static void find_groups(frit_stream *stream) {
    for (frit_recorded *step = stream->first; step; step = step->next) {
        step->group = step;
        for (int i = 0; i < step->signature->operand_count; i++) {
            frit_recorded *source = step->arrays[i]->source;
            if (source && source->is_queued) leader_of(source)->group = step;
        }
    }
}

/* A derivative needs the ops behind its operands, whether or not they have run. */
static void replay(frit_tape *tape, uint64_t stamp) {
    if (!tape || tape->replay == stamp) return;
    tape->replay = stamp;
    for (int i = 0; i < tape->steps.count; i++) {
        tape->steps.items[i]->replay = stamp;
        replay(tape->steps.items[i]->tape, stamp);
    }
}

bool frit_batch_computes(const frit_batch *batch, const frit_array *array) {
    return !array->data || (array->source && array->source->replay == batch->stamp);
}

/* Adds the step after all that it needs. */
static void walk_from(frit_stream *stream, frit_recorded *root) {
    frit_batch *batch = &stream->batch;
    batch->stack.count = 0;
    FRIT_PUSH(stream->arena, &batch->stack, root);
    while (batch->stack.count) {
        frit_recorded *step = batch->stack.items[batch->stack.count - 1];
        int depth = batch->stack.count;
        for (int i = 0; step->batch != batch->stamp && i < step->signature->operand_count; i++) {
            const frit_array *operand = step->arrays[i];
            if (frit_batch_computes(batch, operand) && operand->source->batch != batch->stamp &&
                !operand->source->failure)
                FRIT_PUSH(stream->arena, &batch->stack, operand->source);
        }
        if (batch->stack.count > depth) continue;
        if (step->batch != batch->stamp) FRIT_PUSH(stream->arena, &batch->steps, step);
        step->batch = batch->stamp;
        batch->stack.count--;
    }
}

static void walk_from_each(frit_stream *stream, frit_recorded *root, const frit_recorded *leader) {
    frit_batch *batch = &stream->batch;
    batch->steps.count = 0;
    for (frit_recorded *step = leader ? stream->first : NULL; step; step = step->next)
        if (leader_of(step) == leader) walk_from(stream, step);
    walk_from(stream, root);
}

static int count_derivatives(const frit_batch *batch) {
    int count = 0;
    for (int i = 0; i < batch->steps.count; i++) count += batch->steps.items[i]->tape != NULL;
    return count;
}

void frit_batch_gather(frit_stream *stream, frit_recorded *root, bool alone) {
    frit_batch *batch = &stream->batch;
    bool with_group = root->is_queued && !alone;
    if (with_group) find_groups(stream);
    const frit_recorded *leader = with_group ? leader_of(root) : NULL;
    batch->stamp++;
    walk_from_each(stream, root, leader);

    /* What is replayed may need dormant derivatives, which have tapes of their own. */
    for (int replayed = 0; count_derivatives(batch) > replayed;) {
        replayed = count_derivatives(batch);
        batch->stamp++;
        for (int i = 0; i < batch->steps.count; i++)
            replay(batch->steps.items[i]->tape, batch->stamp);
        walk_from_each(stream, root, leader);
    }
}

/* ---- Describing ---- */

static void take_inputs(frit_stream *stream, frit_recorded *step) {
    frit_batch *batch = &stream->batch;
    for (int i = 0; i < step->signature->operand_count; i++) {
        frit_array *operand = step->arrays[i];
        if (operand->batch != batch->stamp) {
            operand->batch = batch->stamp;
            operand->inner_uses = 0;
            if (!frit_batch_computes(batch, operand)) {
                operand->number = batch->inputs.count;
                FRIT_PUSH(stream->arena, &batch->inputs, operand);
                for (int axis = 0; axis < operand->rank; axis++)
                    FRIT_PUSH(stream->arena, &batch->numbers, operand->shape[axis]);
            }
        }
        if (!step->pins) operand->inner_uses++;
    }
}

/* What a tape keeps can be computed again, so it is stored only for the caller. */
static bool outlives(const frit_batch *batch, const frit_array *result) {
    const frit_recorded *step = result->source;
    if (result->data || step->view_depth) return false;
    int inner_uses = result->batch == batch->stamp ? result->inner_uses : 0;
    return result->holders || (!step->pins && result->uses > inner_uses);
}

static void describe_step(frit_stream *stream, frit_recorded *step, int first_number,
                          const frit_array *wanted) {
    frit_arena *arena = stream->arena;
    frit_batch *batch = &stream->batch;
    const frit_signature *signature = step->signature;
    batch->is_urgent |= step->is_queued && signature->is_urgent;
    FRIT_PUSH(arena, &batch->form, (int64_t)signature->form[0]);
    FRIT_PUSH(arena, &batch->form, (int64_t)signature->form[1]);
    for (int i = 0; i < signature->operand_count; i++)
        FRIT_PUSH(arena, &batch->form, step->arrays[i]->number);
    for (int i = 0; i < signature->numbers.count; i++)
        FRIT_PUSH(arena, &batch->numbers, signature->numbers.items[i]);
    for (int i = 0; i < signature->result_count; i++) {
        frit_array *result = frit_results_of(step)[i];
        bool is_output = result && (result == wanted || outlives(batch, result));
        if (result && frit_batch_computes(batch, result)) result->number = first_number + i;
        if (is_output) FRIT_PUSH(arena, &batch->outputs, result);
        FRIT_PUSH(arena, &batch->form, is_output);
    }
}

static void describe_device(frit_stream *stream) {
    frit_batch *batch = &stream->batch;
    batch->depot = batch->steps.items[0]->depot;
    frit_numbers_clear(&batch->scalars);
    FRIT_PUSH(stream->arena, &batch->form, (intptr_t)batch->depot);
    for (int i = 0; batch->depot && i < batch->inputs.count; i++) {
        const frit_array *input = batch->inputs.items[i];
        FRIT_PUSH(stream->arena, &batch->form, input->depot != NULL);
        if (!input->depot)
            frit_numbers_add(stream->arena, &batch->scalars, input->dtype, input->data);
    }
}

void frit_batch_describe(frit_stream *stream, const frit_array *wanted) {
    frit_batch *batch = &stream->batch;
    batch->inputs.count = batch->outputs.count = batch->form.count = batch->numbers.count = 0;
    batch->is_urgent = false;
    for (int i = 0; i < batch->steps.count; i++) take_inputs(stream, batch->steps.items[i]);
    FRIT_PUSH(stream->arena, &batch->form, batch->inputs.count);
    describe_device(stream);
    for (int i = 0, number = batch->inputs.count; i < batch->steps.count; i++) {
        describe_step(stream, batch->steps.items[i], number, wanted);
        number += batch->steps.items[i]->signature->result_count;
    }
}
