/* Running programs. */
#include "runtime/context.h"

#include "api/handles.h"
#include "frit/gpu.h"
#include "runtime/mirrors.h"

frit_context *frit_context_new(const frit_program *program) {
    return program ? frit_context_create(program) : NULL;
}

void frit_context_free(frit_context *context) {
    frit_context_destroy(context);
}

frit_status frit_context_status(const frit_context *context) {
    return context ? context->error.status : FRIT_ERROR_ARGUMENT;
}

const char *frit_context_error(const frit_context *context) {
    return context ? context->error.message : "the context is NULL";
}

frit_status frit_context_attempt(frit_context *context, void (*body)(void *data), void *data) {
    if (!context) return FRIT_ERROR_ARGUMENT;
    frit_error_clear(&context->error);
    frit_try(&context->error, body, data);
    return context->error.status;
}

frit_status frit_context_attempt_in_turn(frit_context *context, void (*body)(void *data),
                                         void *data) {
    bool writes_weights = context && context->inputs.count > context->inputs.open;
    if (!writes_weights) return frit_context_attempt(context, body, data);
    pthread_mutex_t *turn = (pthread_mutex_t *)&context->program->turn;
    pthread_mutex_lock(turn);
    frit_status status = frit_context_attempt(context, body, data);
    pthread_mutex_unlock(turn);
    return status;
}

typedef struct numbered {
    frit_context *context;
    int number;
} numbered;

static void set_threads(void *data) {
    const numbered *asked = data;
    frit_context *context = asked->context;
    int wanted = asked->number ? asked->number : context->program->choices.threads;
    context->threads = frit_thread_count(&context->error, wanted);
}

frit_status frit_context_set_threads(frit_context *context, int threads) {
    return frit_context_attempt(context, set_threads, &(numbered){context, threads});
}

int frit_context_threads(const frit_context *context) {
    return context ? context->threads : -1;
}

typedef struct streaming {
    frit_context *context;
    void *stream;
} streaming;

static void set_stream(void *data) {
    const streaming *asked = data;
    frit_mirrors_set_stream(asked->context, asked->stream);
}

frit_status frit_context_set_stream(frit_context *context, void *stream) {
    return frit_context_attempt(context, set_stream, &(streaming){context, stream});
}

/* ---- Binding ---- */

typedef struct binding {
    frit_context *context;
    bool is_output, by_name;
    const char *name;
    int index;
    frit_given_tensor given;
} binding;

static void bind_port(void *data) {
    const binding *asked = data;
    frit_context *context = asked->context;
    frit_side *side = asked->is_output ? &context->outputs : &context->inputs;
    int index = asked->by_name ? frit_context_find(context, side, asked->name) : asked->index;
    frit_context_bind(context, side, index, &asked->given);
}

frit_status frit_set_input(frit_context *context, const char *name, frit_dtype dtype, int rank,
                           const int64_t *shape, const int64_t *strides, const void *data) {
    frit_given_tensor given = {dtype, rank, shape, strides, data, .writable = false};
    return frit_context_attempt(context, bind_port,
                                &(binding){context, .by_name = true, .name = name, .given = given});
}

frit_status frit_set_input_at(frit_context *context, int index, frit_dtype dtype, int rank,
                              const int64_t *shape, const int64_t *strides, const void *data) {
    frit_given_tensor given = {dtype, rank, shape, strides, data, .writable = false};
    return frit_context_attempt(context, bind_port,
                                &(binding){context, .index = index, .given = given});
}

frit_status frit_set_writable_input(frit_context *context, const char *name, frit_dtype dtype,
                                    int rank, const int64_t *shape, const int64_t *strides,
                                    void *data) {
    frit_given_tensor given = {dtype, rank, shape, strides, data, .writable = true};
    return frit_context_attempt(context, bind_port,
                                &(binding){context, .by_name = true, .name = name, .given = given});
}

frit_status frit_set_writable_input_at(frit_context *context, int index, frit_dtype dtype, int rank,
                                       const int64_t *shape, const int64_t *strides, void *data) {
    frit_given_tensor given = {dtype, rank, shape, strides, data, .writable = true};
    return frit_context_attempt(context, bind_port,
                                &(binding){context, .index = index, .given = given});
}

frit_status frit_set_output(frit_context *context, const char *name, frit_dtype dtype, int rank,
                            const int64_t *shape, const int64_t *strides, void *data) {
    frit_given_tensor given = {dtype, rank, shape, strides, data, .writable = true};
    return frit_context_attempt(
        context, bind_port,
        &(binding){context, .is_output = true, .by_name = true, .name = name, .given = given});
}

frit_status frit_set_output_at(frit_context *context, int index, frit_dtype dtype, int rank,
                               const int64_t *shape, const int64_t *strides, void *data) {
    frit_given_tensor given = {dtype, rank, shape, strides, data, .writable = true};
    return frit_context_attempt(
        context, bind_port, &(binding){context, .is_output = true, .index = index, .given = given});
}

frit_status frit_set_device_input(frit_context *context, const char *name, frit_dtype dtype,
                                  int rank, const int64_t *shape, const int64_t *strides,
                                  void *address) {
    frit_given_tensor given = {
        dtype, rank, shape, strides, address, .writable = true, .on_device = true};
    return frit_context_attempt(context, bind_port,
                                &(binding){context, .by_name = true, .name = name, .given = given});
}

frit_status frit_set_device_output(frit_context *context, const char *name, frit_dtype dtype,
                                   int rank, const int64_t *shape, const int64_t *strides,
                                   void *address) {
    frit_given_tensor given = {
        dtype, rank, shape, strides, address, .writable = true, .on_device = true};
    return frit_context_attempt(
        context, bind_port,
        &(binding){context, .is_output = true, .by_name = true, .name = name, .given = given});
}

void frit_context_unbind(frit_context *context) {
    if (!context) return;
    for (int i = 0; i < context->inputs.open; i++) frit_side_set_bound(&context->inputs, i, false);
    for (int i = 0; i < context->outputs.count; i++)
        frit_side_set_bound(&context->outputs, i, false);
}

/* ---- Running ---- */

static void size_output(void *data) {
    const numbered *asked = data;
    frit_context *context = asked->context;
    if (!frit_is_index(asked->number, context->outputs.count))
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "there is no output %d; the program has %d", asked->number,
                   context->outputs.count);
    frit_context_size(context);
    if (context->outputs.sockets[asked->number].awaits && !context->read)
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "the shape of output \"%s\" depends on data, and is known only after a run",
                   context->outputs.ports[asked->number].name);
}

const int64_t *frit_output_shape(frit_context *context, int index) {
    bool known = frit_context_attempt(context, size_output, &(numbered){context, index}) == FRIT_OK;
    return known ? context->outputs.tensors[index].shape : NULL;
}

static void run(void *context) {
    frit_context_run(context);
}

frit_status frit_run(frit_context *context) {
    return frit_context_attempt_in_turn(context, run, context);
}

const void *frit_output_data(const frit_context *context, int index) {
    bool exists = context && context->ran && frit_is_index(index, context->outputs.count);
    return exists ? context->outputs.tensors[index].data : NULL;
}
