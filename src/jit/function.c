/* A prologue returns the computation's inputs, and then objects for the epilogue. The epilogue's
 * arguments are the computation's outputs, and then those objects. */
#include "jit/function.h"

#include <stdlib.h>
#include <string.h>

/* All that one call needs for itself. */
typedef struct frit_frame {
    struct frit_frame *next;
    const frit_jit_version *version;
    frit_trace_state prologue, epilogue;
    frit_context *context;
    frit_object *owners;        /* of the inputs' data */
    frit_element_room *numbers; /* for the inputs that are the host's numbers */
    frit_object *passed;        /* to the epilogue */
} frit_frame;

static int result_count(const frit_trace *trace) {
    return trace->steps.items[trace->steps.count - 1].operand_count;
}

/* ---- Versions ---- */

typedef struct addition {
    frit_jit *function;
    frit_jit_version version;
    const char *prologue, *epilogue;
    int constant_count;
} addition;

static void check_version(frit_error *error, const frit_jit_version *version) {
    int returned = result_count(&version->prologue);
    int passed = version->output_count + returned - version->input_count;
    if (returned < version->input_count)
        frit_raise(error, FRIT_ERROR_ARGUMENT,
                   "the prologue returns %d objects, but the computation has %d inputs", returned,
                   version->input_count);
    if (version->epilogue.argument_count != passed)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the epilogue takes %d arguments, but is passed %d",
                   version->epilogue.argument_count, passed);
    if (result_count(&version->epilogue) != 1)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "the epilogue must return one object");
    for (int i = 0; version->computation && i < version->input_count; i++)
        if (frit_last_write(version->computation->graph->inputs.items[i].value))
            frit_raise(error, FRIT_ERROR_ARGUMENT,
                       "the computation writes an input, which is for the epilogue to do");
}

static void add(void *data) {
    addition *asked = data;
    frit_jit *function = asked->function;
    frit_arena *arena = asked->version.arena;
    frit_jit_version *version = FRIT_COPY(arena, frit_jit_version, &asked->version, 1);
    version->prologue = frit_trace_parse(arena, "prologue", asked->prologue, asked->constant_count);
    version->epilogue = frit_trace_parse(arena, "epilogue", asked->epilogue, asked->constant_count);
    version->constants = FRIT_COPY(arena, frit_object, version->constants, asked->constant_count);
    if (version->computation) {
        frit_program_hold(version->computation, arena);
        version->input_count = version->computation->graph->inputs.count;
        version->output_count = version->computation->graph->outputs.count;
    }
    check_version(&function->error, version);
    FRIT_PUSH(function->arena, &function->versions, version);
}

void frit_jit_add_version(frit_jit *function, const char *prologue, const frit_program *computation,
                          const char *epilogue, int constant_count, const frit_object *constants) {
    frit_jit_version version = {.arena = frit_arena_child(function->arena),
                                .computation = computation,
                                .constants = constants,
                                .missed_line = -1};
    if (frit_try(&function->error, add,
                 &(addition){function, version, prologue, epilogue, constant_count}))
        return;
    frit_arena_free(version.arena);
    frit_raise_again(&function->error);
}

/* ---- Frames ---- */

typedef struct supply {
    const frit_object_host *host;
    frit_jit_version *version;
} supply;

static void add_frame(void *data) {
    const supply *job = data;
    frit_jit_version *version = job->version;
    frit_arena *arena = version->arena;
    frit_frame *frame = FRIT_NEW(arena, frit_frame, 1);
    *frame = (frit_frame){
        .version = version,
        .prologue = frit_trace_state_new(arena, job->host, &version->prologue, version->constants),
        .epilogue = frit_trace_state_new(arena, job->host, &version->epilogue, version->constants),
        .owners = FRIT_NEW(arena, frit_object, version->input_count),
        .numbers = FRIT_NEW(arena, frit_element_room, version->input_count),
        .passed = FRIT_NEW(arena, frit_object, version->epilogue.argument_count)};
    if (version->computation) frame->context = frit_context_in(arena, version->computation);
    version->idle = frame;
}

static void clear_frame(frit_frame *frame) {
    const frit_object_host *host = frame->prologue.host;
    frit_trace_clear(&frame->epilogue);
    frit_trace_clear(&frame->prologue);
    for (int i = 0; i < frame->version->input_count; i++) {
        frit_object_release(host, frame->owners[i]);
        frame->owners[i] = NULL;
    }
    for (int i = 0; i < frame->version->output_count; i++) {
        frit_object_release(host, frame->passed[i]);
        frame->passed[i] = NULL;
    }
}

/* ---- The computation. These raise on the context's error, which is the frame's own. ---- */

static _Noreturn void host_failed(frit_context *context, const frit_side *side, int index) {
    frit_raise(&context->error, FRIT_ERROR_FAULT, "the host has no tensor for %s \"%s\"",
               side->noun, side->ports[index].name);
}

/* An integer for a bool[n,0] is the size of n. Any other number is converted to the input's dtype.
 */
static bool bind_number(frit_frame *frame, int index, frit_object object) {
    const frit_object_host *host = frame->prologue.host;
    frit_context *context = frame->context;
    frit_object_kind kind = FRIT_ASK(host, kind, object);
    frit_number number = {0};
    double parts[2] = {0};
    if (kind < FRIT_OBJECT_BOOL || kind > FRIT_OBJECT_REAL ||
        !FRIT_ASK(host, number, object, &number.integer, parts))
        return false;
    frit_type type = context->inputs.ports[index].value->type;
    int64_t shape[] = {number.integer == INT64_MIN ? -1 : llabs(number.integer), 0};
    frit_given_tensor given = {type.dtype, type.rank ? 2 : 0, shape,
                               .data = &frame->numbers[index]};
    if (kind == FRIT_OBJECT_REAL) number.real = parts[0];
    number = frit_number_convert(kind == FRIT_OBJECT_REAL ? FRIT_F64 : FRIT_I64,
                                 frit_dtype_part(type.dtype), number);
    frit_number_store(type.dtype, &frame->numbers[index], 0, number);
    frit_context_bind(context, &context->inputs, index, &given);
    return true;
}

static void bind_input(frit_frame *frame, int index) {
    frit_context *context = frame->context;
    frit_object object = frame->prologue.operands[index];
    if (bind_number(frame, index, object)) return;
    frit_object_tensor x = {0};
    frame->owners[index] = FRIT_ASK(frame->prologue.host, elements, object, &x);
    if (!frame->owners[index]) host_failed(context, &context->inputs, index);
    frit_given_tensor given = {x.dtype, x.rank, x.shape, x.is_strided ? x.strides : NULL,
                               .data = x.data};
    frit_context_bind(context, &context->inputs, index, &given);
}

static void *new_output(frit_frame *frame, int index) {
    frit_context *context = frame->context;
    const frit_tensor *type = &context->outputs.tensors[index];
    void *data = NULL;
    frame->passed[index] =
        FRIT_ASK(frame->prologue.host, new_tensor, type->dtype, type->rank, type->shape, &data);
    if (!frame->passed[index]) host_failed(context, &context->outputs, index);
    return data;
}

static void run_context(void *context) {
    frit_context_run(context);
}

static void compute(void *data) {
    frit_frame *frame = data;
    const frit_object_host *host = frame->prologue.host;
    frit_context *context = frame->context;
    frit_side *outputs = &context->outputs;
    for (int i = 0; i < frame->version->input_count; i++) bind_input(frame, i);
    frit_context_size(context);
    for (int i = 0; i < outputs->count; i++) {
        const frit_tensor *type = &outputs->tensors[i];
        if (outputs->sockets[i].awaits) continue;
        frit_given_tensor given = {type->dtype, type->rank, type->shape,
                                   .data = new_output(frame, i)};
        frit_context_bind(context, outputs, i, &given);
    }

    void *left = host->leave ? host->leave(host->data) : NULL;
    bool done = frit_try(&context->error, run_context, context);
    if (host->enter) host->enter(host->data, left);
    if (!done) frit_raise_again(&context->error);

    for (int i = 0; i < outputs->count; i++) {
        if (!outputs->sockets[i].awaits) continue;
        void *elements = new_output(frame, i);
        size_t bytes = frit_tensor_bytes(&outputs->tensors[i]);
        if (bytes) memcpy(elements, outputs->tensors[i].data, bytes);
    }
}

/* ---- Calls ---- */

static frit_status step_failed(frit_jit *function, const char *trace, const frit_trace_step *step) {
    return frit_error_set(&function->error, FRIT_ERROR_FAULT, "%s:%d: %s failed", trace, step->line,
                          frit_trace_ops[step->op].is.name);
}

static frit_status finish(frit_jit *function, frit_frame *frame, frit_object *result) {
    const frit_jit_version *version = frame->version;
    frit_context *context = frame->context;
    if (context && !frit_try(&context->error, compute, frame))
        return frit_error_set(&function->error, context->error.status, "%s",
                              context->error.message);
    for (int i = version->output_count; i < version->epilogue.argument_count; i++)
        frame->passed[i] =
            frame->prologue.operands[version->input_count + i - version->output_count];
    frame->epilogue.arguments = frame->passed;
    const frit_trace_step *failed = frit_trace_run(&frame->epilogue);
    if (failed) return step_failed(function, "epilogue", failed);
    *result = frame->epilogue.operands[0];
    if (function->host.hold) function->host.hold(function->host.data, *result);
    return FRIT_OK;
}

static frit_status try_version(frit_jit *function, frit_jit_version *version,
                               const frit_object ambient[2], const frit_object *arguments,
                               frit_object *result) {
    const frit_object_host *host = &function->host;
    if (!version->idle && !frit_try(&function->error, add_frame, &(supply){host, version}))
        return function->error.status;
    frit_frame *frame = version->idle;
    version->idle = frame->next;
    for (int i = 0; i < 2; i++)
        frame->prologue.ambient[i] = frame->epilogue.ambient[i] = ambient[i];
    frame->prologue.arguments = arguments;

    const frit_trace_step *missed = frit_trace_run(&frame->prologue);
    frit_status status = missed ? FRIT_OK : finish(function, frame, result);
    if (missed) version->missed_line = missed->line;
    if (missed && host->recover && !host->recover(host->data))
        status = step_failed(function, "prologue", missed);
    clear_frame(frame);
    frame->next = version->idle;
    version->idle = frame;
    return status;
}

frit_status frit_jit_run(frit_jit *function, const frit_object ambient[2], int count,
                         const frit_object *arguments, frit_object *result) {
    frit_status status = FRIT_OK;
    for (int i = function->versions.count - 1; i >= 0 && status == FRIT_OK && !*result; i--) {
        frit_jit_version *version = function->versions.items[i];
        if (version->prologue.argument_count == count) {
            status = try_version(function, version, ambient, arguments, result);
        } else {
            version->missed_line = 0;
        }
    }
    return status;
}
