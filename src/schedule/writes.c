/* Writes to inputs. Each input's last contents are scheduled like an output, into a buffer of their
 * own. Once the steps are formed, that buffer becomes the input itself if nothing could tell, and
 * is otherwise copied to the input by a last step. So every read sees the old values, and no input
 * changes until the run can no longer fail.
 *
 * A loop's region writes its carried values likewise, but one that cannot be in place is an output.
 */
#include "graph/control.h"
#include "schedule/scheduler.h"

frit_value frit_contents_of_update(const frit_scheduler *scheduler, int input) {
    const frit_graph *graph = scheduler->graph;
    const frit_node *loop = scheduler->plan->owner;
    if (loop && input < frit_carried_count(loop))
        return graph->outputs.items[frit_first_yielded(loop) + input].value;
    const frit_node *write = frit_last_write(graph->inputs.items[input].value);
    return write && write->operands[0] != write->operands[1] ? write->operands[0] : NULL;
}

void frit_add_write_buffers(frit_scheduler *scheduler) {
    for (int i = 0; i < scheduler->graph->inputs.count; i++) {
        frit_value contents = frit_contents_of_update(scheduler, i);
        if (!contents) continue;
        frit_buffer *buffer = frit_buffer_new(scheduler, contents->node, contents->type.dtype,
                                              frit_shape_of(contents));
        buffer->storage = FRIT_IN_UPDATE;
        buffer->slot = i;
        frit_facts *facts = frit_facts_of(scheduler, contents);
        if (!facts->output) facts->output = buffer;
    }
}

frit_buffer *frit_input_of_update(const frit_scheduler *scheduler, const frit_buffer *update) {
    return frit_facts_of(scheduler, scheduler->graph->inputs.items[update->slot].value)->buffer;
}

/* ---- When an update can be made in place ---- */

static frit_nest *first_writer(const frit_buffer *update) {
    frit_nest *first = update->writers.items[0];
    for (int i = 1; i < update->writers.count; i++)
        if (update->writers.items[i]->step->position < first->step->position)
            first = update->writers.items[i];
    return first;
}

static bool loads_from(const frit_plan *plan, frit_expr a, const frit_buffer *buffer) {
    frit_expr_list loads = {0};
    if (a) frit_expr_collect(plan->arena, a, FRIT_SCALAR_LOAD, &loads);
    for (int i = 0; i < loads.count; i++)
        if (frit_plan_buffer_of(plan, loads.items[i]) == buffer) return true;
    return false;
}

/* A nest's store to the update or to a part of it, if its step has no other. */
static const frit_store *only_store(const frit_nest *nest, const frit_buffer *update) {
    const frit_store *found = NULL;
    int count = 0;
    for (int i = 0; i < update->writers.count; i++)
        count += update->writers.items[i] != nest && update->writers.items[i]->step == nest->step;
    for (int i = 0; i < nest->stores.count; i++) {
        if (nest->stores.items[i].buffer->whole != update) continue;
        found = &nest->stores.items[i];
        count++;
    }
    return count == 1 ? found : NULL;
}

/* Whether a nest reads each element of the input only as it replaces it. */
static bool reads_as_it_writes(const frit_plan *plan, const frit_nest *nest,
                               const frit_buffer *input, const frit_buffer *update) {
    const frit_store *store = only_store(nest, update);
    if (!store || loads_from(plan, nest->term, input) || loads_from(plan, nest->factor, input))
        return false;
    frit_expr written = frit_buffer_address(plan->pool, store->buffer, store->at.items);
    for (int i = 0; i < nest->loads.count; i++) {
        frit_expr load = nest->loads.items[i];
        if (frit_plan_buffer_of(plan, load) == input &&
            frit_buffer_address(plan->pool, input, load->operands + 1) != written)
            return false;
    }
    return nest->kind == FRIT_NEST_MAP || nest->kind == FRIT_NEST_REDUCE ||
           nest->kind == FRIT_NEST_PRODUCT;
}

/* NULL if there is none, or if the plan is a region's, whose inputs no caller sees. */
static const frit_step *last_step_that_can_fail(const frit_plan *plan) {
    for (int i = plan->run.steps.count - 1; i >= 0 && !plan->owner; i--)
        if (frit_nest_can_fail(plan->run.steps.items[i]->nests.items[0]))
            return plan->run.steps.items[i];
    return NULL;
}

static bool can_be_in_place(const frit_scheduler *scheduler, const frit_buffer *update,
                            const frit_step *fallible) {
    const frit_buffer *input = frit_input_of_update(scheduler, update);
    int start = first_writer(update)->step->position;
    for (int i = 0; i < input->readers.count; i++) {
        const frit_nest *reader = input->readers.items[i];
        if (reader->step->position >= start &&
            (reader->step->position > start ||
             !reads_as_it_writes(scheduler->plan, reader, input, update)))
            return false;
    }
    return !fallible || fallible->position < start;
}

/* ---- Placing the updates ---- */

static void move_to_end(frit_phase *phase, frit_step *step) {
    for (int i = step->position; i + 1 < phase->steps.count; i++) {
        phase->steps.items[i] = phase->steps.items[i + 1];
        phase->steps.items[i]->position = i;
    }
    step->position = phase->steps.count - 1;
    phase->steps.items[step->position] = step;
}

/* In training, the old weights are still read after their update is known. So that can wait. */
static void put_off(frit_phase *phase, frit_step *step) {
    if (!frit_nest_can_fail(step->nests.items[0]) && frit_step_can_wait(step, step))
        move_to_end(phase, step);
}

/* A scatter starts by copying its operand, which in place is no work at all. */
static void drop_if_idle(frit_plan *plan, const frit_nest *nest, const frit_buffer *input) {
    if (nest->kind != FRIT_NEST_MAP || nest->step->nests.count > 1 || nest->stores.count > 1)
        return;
    frit_expr value = nest->stores.items->value;
    if (value->op != FRIT_SCALAR_LOAD || frit_plan_buffer_of(plan, value) != input ||
        !frit_expr_is(value->operands[0], true))
        return;
    move_to_end(&plan->run, nest->step);
    plan->run.steps.count--;
}

static void make_in_place(frit_scheduler *scheduler, frit_buffer *update) {
    frit_buffer *input = frit_input_of_update(scheduler, update);
    update->whole = input;
    update->storage = FRIT_IN_WHOLE;
    if (scheduler->plan->owner) scheduler->plan->in_place[update->slot] = true;
    for (int axis = 0; axis < update->shape.count; axis++)
        frit_axes_push(&update->origin, frit_expr_index(scheduler->pool, 0));
    drop_if_idle(scheduler->plan, first_writer(update), input);
}

/* As parts of the input, an update and its own parts have the input's one name in a kernel. */
static void pass_parts_to_inputs(const frit_plan *plan) {
    for (int id = 0; id < plan->own_buffers.count; id++) {
        frit_buffer *buffer = plan->own_buffers.items[id];
        buffer->whole = buffer->whole->whole;
    }
}

static void copy_last(frit_scheduler *scheduler, frit_buffer *update) {
    frit_stage copy = {
        .buffer = frit_input_of_update(scheduler, update),
        .at = frit_counters_for((frit_extents){update->shape.count, update->shape.items}, 0)};
    copy.value = frit_expr_load(update->id, update->dtype, frit_expr_bool(scheduler->pool, true),
                                copy.at.count, copy.at.items);
    update->storage = FRIT_IN_WORKSPACE;
    frit_add_nest(scheduler, (frit_nest){.kind = FRIT_NEST_MAP}, &copy, copy.buffer->order);
    frit_nest *nest = scheduler->nests.items[scheduler->nests.count - 1];
    nest->step = FRIT_NEW(scheduler->arena, frit_step, 1);
    FRIT_PUSH(scheduler->arena, &nest->step->nests, nest);
    frit_add_step(scheduler->plan, nest->step);
}

static void make_output(frit_scheduler *scheduler, frit_buffer *update) {
    update->storage = FRIT_IN_OUTPUT;
    update->slot += frit_first_yielded(scheduler->plan->owner);
}

void frit_place_writes(frit_scheduler *scheduler) {
    frit_plan *plan = scheduler->plan;
    FRIT_LIST(frit_buffer *) updates = {0};
    for (int id = 0; id < plan->own_buffers.count; id++) {
        frit_buffer *buffer = plan->own_buffers.items[id];
        if (buffer->storage != FRIT_IN_UPDATE) continue;
        if (buffer->writers.count) {
            FRIT_PUSH(plan->arena, &updates, buffer);
        } else {
            buffer->storage = FRIT_IN_WORKSPACE; /* it has no elements */
        }
    }
    const frit_step *fallible = last_step_that_can_fail(plan);
    bool may_reuse = frit_may(scheduler, FRIT_OPTIMIZE_REUSE);
    for (int i = 0; i < updates.count && may_reuse; i++)
        if (!can_be_in_place(scheduler, updates.items[i], fallible))
            put_off(&plan->run, first_writer(updates.items[i])->step);
    for (int i = 0; i < updates.count; i++)
        (may_reuse && can_be_in_place(scheduler, updates.items[i], fallible) ? make_in_place
         : plan->owner                                                       ? make_output
                       : copy_last)(scheduler, updates.items[i]);
    pass_parts_to_inputs(plan);
}
