/* Generated code wants dense tensors, and outputs that overlap nothing. The caller's memory is used
 * in place where it is like that, and is otherwise copied to or from a store of the context. */
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

#include "eval/eval.h"
#include "graph/readings.h"
#include "runtime/extensions.h"
#include "runtime/growth.h"
#include "runtime/message.h"
#include "runtime/mirrors.h"
#include "runtime/replicas.h"
#include "runtime/sizes.h"

static frit_side new_side(frit_arena *arena, const char *noun, frit_port_list ports) {
    int count = ports.count;
    return (frit_side){
        .noun = noun,
        .count = count,
        .open = count,
        .ports = ports.items,
        .sockets = FRIT_NEW(arena, frit_socket, count),
        .tensors = FRIT_NEW(arena, frit_tensor, count),
        .data = FRIT_NEW(arena, void *, count),
        .claims.items = FRIT_NEW(arena, frit_claim, 2 * count),
    };
}

static void bind_weight(frit_context *context, int index, const frit_weight_entry *entry) {
    frit_side *inputs = &context->inputs;
    inputs->tensors[index] = entry->tensor;
    frit_strided_set(&context->error, &inputs->sockets[index].memory, &entry->tensor, NULL);
    frit_side_set_bound(inputs, index, true);
}

static void set_up(void *data) {
    frit_context *context = data;
    frit_arena *arena = context->arena;
    const frit_graph *graph = context->program->graph;
    frit_program_hold(context->program, arena);
    context->threads = context->program->choices.threads;
    context->inputs = new_side(arena, "input", context->program->inputs);
    context->inputs.open = graph->inputs.count;
    context->outputs = new_side(arena, "output", graph->outputs);
    context->sizes = FRIT_NEW(arena, int64_t, graph->pool->symbols.count);
    context->host.inner_sizes = context->sizes;
    frit_allowances_start(&context->program->allowances, context->sizes);
    if (context->program->allowances.symbols.count)
        context->earlier_sizes = FRIT_NEW(arena, int64_t, graph->pool->symbols.count);
    for (int i = 0; i < context->inputs.count; i++)
        context->inputs.sockets[i].written = frit_last_write(context->inputs.ports[i].value);
    for (int i = 0; i < context->program->loose.count; i++) {
        frit_loose_weight weight = context->program->loose.items[i];
        if (weight.input >= 0) bind_weight(context, weight.input, weight.entry);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        context->outputs.sockets[i].awaits = frit_value_awaits(graph->outputs.items[i].value);
    context->team.call = (frit_call){
        .sizes = context->sizes, .inputs = context->inputs.data, .outputs = context->outputs.data};
    if (context->program->native && context->program->native->gpu) frit_mirrors_set_up(context);
}

frit_context *frit_context_create(const frit_program *program) {
    frit_context *context = calloc(1, sizeof *context);
    if (!context) return NULL;
    context->program = program;
    context->arena = frit_arena_new(&context->error);
    if (context->arena && frit_try(&context->error, set_up, context)) return context;
    frit_context_destroy(context);
    return NULL;
}

void frit_context_destroy(frit_context *context) {
    if (context) frit_arena_free(context->arena);
    free(context);
}

static void destroy(void *context) {
    frit_context_destroy(context);
}

frit_context *frit_context_in(frit_arena *owner, const frit_program *program) {
    frit_context *context = frit_context_create(program);
    if (!context) frit_raise(frit_arena_error(owner), FRIT_ERROR_MEMORY, "out of memory");
    frit_arena_defer(owner, destroy, context);
    return context;
}

frit_context *frit_context_aside(const frit_context *context, const frit_program *program,
                                 frit_arena *owner) {
    frit_context *aside = frit_context_in(owner, program);
    aside->threads = context->threads;
    aside->rehearses = true;
    if (aside->team.call.gpu)
        frit_station_of(&aside->team.call)->queue = frit_station_of(&context->team.call)->queue;
    for (int i = 0; i < aside->inputs.count; i++) {
        if (frit_is_on_device(&context->inputs.sockets[i]) && !aside->team.call.gpu)
            frit_raise(frit_arena_error(owner), FRIT_ERROR_ARGUMENT,
                       "input \"%s\" must be in the host's memory for this",
                       context->inputs.ports[i].name);
        frit_side_set_bound(&aside->inputs, i, true);
        aside->inputs.sockets[i].on_device = context->inputs.sockets[i].on_device;
        aside->inputs.sockets[i].memory = context->inputs.sockets[i].memory;
        aside->inputs.tensors[i] = context->inputs.tensors[i];
    }
    return aside;
}

/* ---- Binding ---- */

static const char *port_name(const void *ports, int index) {
    return ((const frit_port *)ports)[index].name;
}

int frit_context_find(frit_context *context, const frit_side *side, const char *name) {
    const frit_program *program = context->program;
    bool is_output = side == &context->outputs;
    const frit_table *names = is_output ? &program->output_names : &program->input_names;
    const frit_port *port = name ? frit_table_find_name(names, name) : NULL;
    if (port) return (int)(port - (is_output ? side->ports : program->graph->inputs.items));
    return frit_choose(context->arena, side->noun, name, side->open, port_name, side->ports);
}

typedef struct description {
    frit_error *error;
    const frit_given_tensor *given;
    frit_socket *socket;
    bool is_output, has_gpu;
} description;

static void describe(void *data) {
    const description *job = data;
    const frit_given_tensor *given = job->given;
    frit_socket *socket = job->socket;
    if (socket->written && !given->writable)
        frit_raise(job->error, FRIT_ERROR_ARGUMENT,
                   "the program writes it, so bind it with frit_set_writable_input()");
    if (socket->awaits)
        frit_raise(job->error, FRIT_ERROR_ARGUMENT,
                   "its shape depends on data, so leave it unbound, and the context will keep it");
    if (given->on_device && !job->has_gpu)
        frit_raise(job->error, FRIT_ERROR_ARGUMENT, "it is on a GPU, and the program is not");
    frit_tensor tensor =
        frit_tensor_accept(job->error, given->dtype, given->rank, given->shape, given->data);
    frit_strided_set(job->error, &socket->memory, &tensor, given->strides);
    socket->on_device = given->on_device;
    if (given->on_device && (uintptr_t)given->data % FRIT_DEVICE_ALIGNMENT)
        socket->memory.aligned = false;
    if ((job->is_output || socket->written) && !frit_strided_is_nested(&socket->memory))
        frit_raise(job->error, FRIT_ERROR_ARGUMENT,
                   "the strides overlap or interleave its elements");
}

void frit_context_bind(frit_context *context, frit_side *side, int index,
                       const frit_given_tensor *given) {
    frit_error *error = &context->error;
    if (index < 0 || index >= side->open)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "there is no %s %d; the program has %d", side->noun,
                   index, side->open);
    frit_socket *socket = &side->sockets[index];
    bool is_output = side == &context->outputs;
    frit_side_set_bound(side, index, false);
    if (!frit_try(error, describe,
                  &(description){error, given, socket, is_output, context->team.call.gpu}))
        frit_raise_within(error, "%s \"%s\": ", side->noun, side->ports[index].name);

    const frit_tensor *tensor = &socket->memory.tensor;
    if (!is_output && !frit_tensors_alike(tensor, &side->tensors[index])) {
        frit_input_check(context->arena, &side->ports[index], tensor);
        side->tensors[index] = *tensor;
        context->sized = context->read = false;
    }
    frit_side_set_bound(side, index, true);
}

/* ---- Sizes ---- */

static _Noreturn void report_unbound(frit_context *context) {
    const frit_side *inputs = &context->inputs;
    frit_text message = frit_message_begin(context->arena);
    for (int i = 0; i < inputs->count; i++)
        if (!inputs->sockets[i].bound)
            frit_text_print(&message, "%s %s: %s",
                            message.length ? "," : "no data is given for input",
                            frit_quoted(message.arena, inputs->ports[i].name),
                            frit_type_text(message.arena, inputs->ports[i].value->type));
    frit_message_raise(&message, FRIT_ERROR_ARGUMENT);
}

void frit_context_size(frit_context *context) {
    if (context->inputs.bound < context->inputs.count) report_unbound(context);
    if (context->sized) return;

    const frit_program *program = context->program;
    frit_side *outputs = &context->outputs;
    frit_sizes_infer(context->arena, program->graph, context->inputs.tensors, context->sizes);
    frit_context_foresee(context);
    for (int i = 0; i < outputs->count; i++) {
        void *last_result = outputs->tensors[i].data;
        outputs->tensors[i] = frit_type_at_sizes(program->largest_outputs[i], context->sizes);
        outputs->tensors[i].data = last_result;
    }
    context->sized = true;
}

static void check_output(frit_context *context, int index) {
    const frit_side *outputs = &context->outputs;
    const frit_tensor *given = &outputs->sockets[index].memory.tensor;
    if (!outputs->sockets[index].bound || frit_tensors_alike(given, &outputs->tensors[index]))
        return;
    frit_text message = frit_message_begin(context->arena);
    frit_text_print(&message, "output %s is %s, but the memory for it is %s",
                    frit_quoted(message.arena, outputs->ports[index].name),
                    frit_tensor_type_text(message.arena, &outputs->tensors[index]),
                    frit_tensor_type_text(message.arena, given));
    frit_message_raise(&message, FRIT_ERROR_ARGUMENT);
}

/* ---- Placing tensors ---- */

static void stake_claims(frit_context *context) {
    frit_side *inputs = &context->inputs, *outputs = &context->outputs;
    inputs->claims.count = outputs->claims.count = 0;
    for (int i = 0, count = frit_socketed_inputs(context); i < count; i++)
        if (inputs->sockets[i].written)
            frit_claims_add(&inputs->claims, inputs->sockets[i].memory.span, i);
    for (int i = 0; i < outputs->count; i++) {
        const frit_socket *socket = &outputs->sockets[i];
        frit_claims_add(&outputs->claims, frit_room_span(&socket->store), i);
        if (socket->bound) frit_claims_add(&outputs->claims, socket->memory.span, i);
    }
    frit_claims_arrange(&inputs->claims);
    frit_claims_arrange(&outputs->claims);
}

bool frit_input_may_change(const frit_context *context, int index) {
    frit_span span = context->inputs.sockets[index].memory.span;
    return frit_claims_meet(&context->outputs.claims, span, -1) ||
           frit_claims_meet(&context->inputs.claims, span, index);
}

static void check_written_input(frit_context *context, int index) {
    if (context->inputs.sockets[index].written && frit_input_may_change(context, index))
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "input \"%s\" is written, and its memory overlaps that of an output or of "
                   "another written input",
                   context->inputs.ports[index].name);
}

static void *place_input(frit_context *context, int index) {
    frit_socket *socket = &context->inputs.sockets[index];
    const frit_strided *memory = &socket->memory;
    if (frit_is_on_device(socket)) return frit_place_on_device(context, &context->inputs, index);
    if (socket->extended) return memory->tensor.data;
    if (memory->dense && !frit_input_may_change(context, index) &&
        !(socket->written && context->rehearses))
        return memory->tensor.data;
    char *copy = frit_room_reserve(&socket->store, context->arena, memory->bytes);
    frit_strided_read(memory, copy);
    return copy;
}

static void *place_output(frit_context *context, int index) {
    frit_side *outputs = &context->outputs;
    frit_socket *socket = &outputs->sockets[index];
    const frit_strided *memory = &socket->memory;
    if (frit_is_on_device(socket)) return frit_place_on_device(context, outputs, index);
    if (socket->extended) return memory->tensor.data;
    if (socket->bound && memory->dense && !frit_claims_meet(&outputs->claims, memory->span, index))
        return memory->tensor.data;
    if (socket->awaits) return frit_context_place_awaited(context, index);
    return frit_room_reserve(&socket->store, context->arena,
                             frit_tensor_bytes(&outputs->tensors[index]));
}

static void deliver_input(frit_context *context, int index) {
    const frit_socket *socket = &context->inputs.sockets[index];
    void *contents = context->inputs.tensors[index].data = context->inputs.data[index];
    if (socket->written && !context->rehearses && contents != socket->memory.tensor.data)
        frit_strided_write(&socket->memory, contents);
}

static void deliver_output(frit_context *context, int index) {
    frit_side *outputs = &context->outputs;
    const frit_socket *socket = &outputs->sockets[index];
    void *result = outputs->data[index];
    if (socket->bound && socket->memory.bytes && result != socket->memory.tensor.data) {
        frit_strided_write(&socket->memory, result);
        result = socket->memory.tensor.data;
    }
    if (socket->awaits)
        outputs->tensors[index] =
            frit_type_at_sizes(outputs->ports[index].value->type, context->sizes);
    outputs->tensors[index].data = result;
}

/* ---- Running ---- */

static void copy_elements(void *to, const frit_tensor *from) {
    size_t bytes = frit_tensor_bytes(from);
    if (bytes) memcpy(to, from->data, bytes);
}

static void evaluate(frit_context *context) {
    frit_side *inputs = &context->inputs, *outputs = &context->outputs;
    frit_arena *arena = frit_arena_renew(&context->evaluation, context->arena);
    frit_tensor *results = FRIT_NEW(arena, frit_tensor, outputs->count);
    for (int i = 0; i < inputs->count; i++) inputs->tensors[i].data = inputs->data[i];
    frit_evaluation evaluation = {.arena = arena,
                                  .sizes = context->sizes,
                                  .host = &context->host,
                                  .written = &(frit_table){.arena = arena}};
    frit_evaluate(&evaluation, context->program->graph, inputs->tensors, results);
    for (int i = 0; i < outputs->count; i++) copy_elements(outputs->data[i], &results[i]);
    for (int i = 0; i < inputs->count; i++)
        if (inputs->sockets[i].written)
            copy_elements(inputs->data[i],
                          frit_table_find_pointer(evaluation.written, inputs->ports[i].value));
    frit_arena_renew(&context->evaluation, context->arena);
}

static void compute(void *data) {
    frit_context *context = data;
    frit_side *outputs = &context->outputs;
    for (int i = 0; i < outputs->count; i++) outputs->data[i] = place_output(context, i);
    if (context->program->native) {
        frit_team_equip(&context->team, context->arena, context->threads, context->needs.workspace,
                        context->needs.scratch);
        if (context->team.call.gpu) frit_mirrors_send(context);
        frit_native_run(context->program->native, &context->team, &context->host, &context->error);
        if (context->team.call.gpu) frit_mirrors_bring_back(context);
    } else {
        evaluate(context);
    }
}

static void check_outputs(void *data) {
    frit_context *context = data;
    for (int i = 0; i < context->outputs.count; i++) check_output(context, i);
}

static void compute_until_allowed(void *data) {
    frit_context *context = data;
    const frit_allowances *allowances = &context->program->allowances;
    while (!frit_try(&context->error, compute, context)) {
        if (context->error.status != FRIT_ERROR_FAULT || !allowances->can_repeat ||
            !frit_allowances_enlarge(allowances, context->sizes))
            frit_raise_again(&context->error);
        frit_error_clear(&context->error);
        context->sized = false;
        frit_context_size(context);
        if (!frit_try(&context->error, check_outputs, context))
            frit_raise_within(&context->error, "an allowance has grown, so ");
    }
}

/* What a failed run asked for may be more than any run can have, so it is forgotten. */
static void compute_with_allowances(frit_context *context) {
    size_t bytes = context->program->graph->pool->symbols.count * sizeof *context->sizes;
    memcpy(context->earlier_sizes, context->sizes, bytes);
    if (frit_try(&context->error, compute_until_allowed, context)) return;
    memcpy(context->sizes, context->earlier_sizes, bytes);
    context->sized = false;
    frit_raise_again(&context->error);
}

static void bring_weights_home(frit_context *context) {
    for (int i = 0; i < context->program->loose.count; i++)
        frit_weight_bring_home(&context->error, context->program->loose.items[i].entry);
}

static void deliver_weight(const frit_context *context, int index) {
    frit_loose_weight weight = context->program->loose.items[index];
    if (weight.input < 0 || context->rehearses) return;
    if (context->leases) {
        frit_lease_commit(context->leases[index]);
    } else {
        frit_weight_note_change(weight.entry, NULL);
    }
}

void frit_context_run(frit_context *context) {
    frit_side *inputs = &context->inputs, *outputs = &context->outputs;
    int socketed = frit_socketed_inputs(context);
    context->ran = context->read = false;
    frit_context_size(context);
    check_outputs(context);
    stake_claims(context);
    for (int i = 0; i < socketed; i++) check_written_input(context, i);
    frit_context_find_capacities(context);
    if (!frit_writes_replicas(context)) bring_weights_home(context);

    /* Inputs first: one may lie in the store of an output, which is about to grow. */
    for (int i = 0; i < socketed; i++) inputs->data[i] = place_input(context, i);
    if (context->team.call.gpu) frit_mirrors_send_inputs(context);
    if (context->program->allowances.symbols.count) {
        compute_with_allowances(context);
    } else {
        compute(context);
    }
    for (int i = 0; i < outputs->count; i++) deliver_output(context, i);
    for (int i = 0; i < socketed; i++) deliver_input(context, i);
    for (int i = 0; i < context->program->loose.count; i++) deliver_weight(context, i);
    context->ran = context->read = true;
}
