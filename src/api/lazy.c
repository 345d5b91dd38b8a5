/* Streams, arrays and tapes. */
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"
#include "jit/stream.h"
#include "ops/weak.h"

/* ---- Streams ---- */

typedef struct configuration {
    frit_stream *stream;
    const frit_options *options;
} configuration;

static void configure(void *data) {
    const configuration *asked = data;
    frit_choices choices = frit_choices_of(&asked->stream->error, asked->options);
    frit_plans_reset(&asked->stream->plans, &choices);
    frit_depots_clear(&asked->stream->depots);
}

static frit_status attempt(frit_stream *stream, void (*body)(void *data), void *data) {
    if (!stream) return FRIT_ERROR_ARGUMENT;
    return frit_try(&stream->error, body, data) ? FRIT_OK : stream->error.status;
}

frit_status frit_stream_set_options(frit_stream *stream, const frit_options *options) {
    return attempt(stream, configure, &(configuration){stream, options});
}

frit_stream *frit_stream_new(const frit_options *options) {
    frit_stream *stream = calloc(1, sizeof *stream);
    if (!stream) return NULL;
    stream->references = 1;
    stream->arena = stream->plans.arena = stream->signatures.arena = frit_arena_new(&stream->error);
    stream->depots.arena = stream->arena;
    if (stream->arena && frit_stream_set_options(stream, options) == FRIT_OK) return stream;
    frit_stream_release(stream);
    return NULL;
}

void frit_stream_free(frit_stream *stream) {
    if (stream) frit_stream_release(stream);
}

frit_status frit_stream_status(const frit_stream *stream) {
    return stream ? stream->error.status : FRIT_ERROR_ARGUMENT;
}

const char *frit_stream_error(const frit_stream *stream) {
    return stream ? stream->error.message : "the stream is NULL";
}

void frit_stream_set_locator(frit_stream *stream, frit_locator *locator, void *data) {
    if (!stream) return;
    stream->locator = locator;
    stream->locator_data = data;
}

static void drain(void *stream) {
    frit_stream_drain(stream);
}

frit_status frit_stream_flush(frit_stream *stream) {
    return attempt(stream, drain, stream);
}

int64_t frit_stream_count(const frit_stream *stream, const char *what) {
    if (!stream || !what) return -1;
    if (strcmp(what, "compilations") == 0) return stream->plans.compilations;
    if (strcmp(what, "runs") == 0) return stream->runs;
    if (strcmp(what, "stored") == 0) return stream->stored;
    if (strcmp(what, "waiting") == 0) return stream->waiting;
    return strcmp(what, "plans") == 0 ? stream->plans.count : -1;
}

/* ---- Making arrays ---- */

typedef struct creation {
    frit_stream *stream;
    const char *device;
    frit_given_tensor given;
    const frit_array *original; /* of a copy */
    frit_array *array;
} creation;

static frit_strided accept(const creation *asked, const void *data) {
    const frit_given_tensor *given = &asked->given;
    frit_error *error = &asked->stream->error;
    frit_tensor tensor = frit_tensor_accept(error, given->dtype, given->rank, given->shape, data);
    frit_strided memory;
    frit_strided_set(error, &memory, &tensor, given->strides);
    asked->stream->fresh_bytes += memory.bytes;
    return memory;
}

static frit_array *create_on_device(creation *asked) {
    const frit_given_tensor *given = &asked->given;
    frit_require_given(&asked->stream->error, asked->device, "the name of a device");
    frit_depot *depot = frit_depot_named(&asked->stream->depots, asked->device);
    asked->array =
        frit_array_create(asked->stream, given->dtype, given->rank, given->shape, given->strides);
    asked->array->depot = depot;
    return asked->array;
}

static void make_unset(void *data) {
    creation *asked = data;
    accept(asked, "");
    frit_array_reserve(create_on_device(asked));
    frit_array_store(asked->array);
}

static void copy_in(void *data) {
    creation *asked = data;
    const frit_given_tensor *given = &asked->given;
    frit_strided memory = accept(asked, given->data ? given->data : "");
    asked->array = frit_array_create(asked->stream, given->dtype, given->rank, given->shape, NULL);
    void *room = frit_array_reserve(asked->array);
    if (given->data && memory.bytes) frit_strided_read(&memory, room);
    frit_array_store(asked->array);
}

static void borrow(void *data) {
    creation *asked = data;
    const frit_given_tensor *given = &asked->given;
    accept(asked, given->data);
    create_on_device(asked);
    asked->array->data = given->data ? (void *)given->data : &asked->array->small;
    asked->array->is_borrowed = true;
}

static void make_number(void *data) {
    creation *asked = data;
    frit_dtype dtype = asked->given.dtype;
    frit_error *error = &asked->stream->error;
    frit_require_given(error, asked->given.data, "the number");
    if (!frit_dtype_name(dtype) || !frit_dtype_is(dtype, FRIT_VALUES))
        frit_raise(error, FRIT_ERROR_ARGUMENT, "a number needs a dtype that has arithmetic");
    frit_array *array = asked->array = frit_array_create(asked->stream, dtype, 0, NULL, NULL);
    array->data = array->memory = memcpy(&array->small, asked->given.data, frit_dtypes[dtype].size);
    array->is_weak = true;
}

static void copy_across(void *data) {
    creation *asked = data;
    const frit_array *original = asked->original;
    frit_depots *depots = &asked->stream->depots;
    make_unset(asked);
    frit_depots_move(depots, asked->array->depot, asked->array->data, original->depot,
                     original->data, frit_array_bytes(original));
}

static frit_array *create(void (*body)(void *data), creation asked) {
    if (attempt(asked.stream, body, &asked) == FRIT_OK) return asked.array;
    frit_array_free(asked.array);
    return NULL;
}

frit_array *frit_array_new(frit_stream *stream, frit_dtype dtype, int rank, const int64_t *shape,
                           const int64_t *strides, const void *data) {
    return create(copy_in,
                  (creation){stream, .given = {dtype, rank, shape, strides, .data = data}});
}

frit_array *frit_array_new_on(frit_stream *stream, const char *device, frit_dtype dtype, int rank,
                              const int64_t *shape) {
    return create(make_unset, (creation){stream, device, .given = {.dtype = dtype, rank, shape}});
}

frit_array *frit_array_copy(frit_array *array, const char *device) {
    if (!frit_array_data(array)) return NULL;
    frit_given_tensor type = {.dtype = array->dtype, array->rank, array->shape};
    frit_array *dense = array->strides ? frit_array_new(array->stream, type.dtype, type.rank,
                                                        type.shape, array->strides, array->data)
                                       : frit_array_hold(array);
    frit_array *copy =
        dense ? create(copy_across, (creation){array->stream, device, type, .original = dense})
              : NULL;
    frit_array_free(dense);
    return copy;
}

static frit_array *borrowed(creation asked, frit_release *release, void *owner) {
    frit_array *array = create(borrow, asked);
    if (!array) return NULL;
    array->release = release;
    array->owner = owner;
    return array;
}

frit_array *frit_array_borrow(frit_stream *stream, frit_dtype dtype, int rank, const int64_t *shape,
                              const int64_t *strides, const void *data, frit_release *release,
                              void *owner) {
    frit_given_tensor given = {dtype, rank, shape, strides, .data = data};
    return borrowed((creation){stream, "cpu", .given = given}, release, owner);
}

frit_array *frit_array_borrow_on(frit_stream *stream, const char *device, frit_dtype dtype,
                                 int rank, const int64_t *shape, const void *address,
                                 frit_release *release, void *owner) {
    frit_given_tensor given = {dtype, rank, shape, .data = address};
    return borrowed((creation){stream, device, .given = given}, release, owner);
}

frit_array *frit_array_number(frit_stream *stream, frit_dtype dtype, const void *element) {
    return create(make_number, (creation){stream, .given = {.dtype = dtype, .data = element}});
}

frit_status frit_settle_numbers(const char *op, int operand_count, const int *is_weak,
                                frit_dtype *dtypes) {
    if (!op || (operand_count && (!is_weak || !dtypes))) return FRIT_ERROR_ARGUMENT;
    for (int i = 0; i < operand_count; i++)
        if (!frit_dtype_name(dtypes[i])) return FRIT_ERROR_ARGUMENT;
    frit_weak_settle(op, operand_count, is_weak, dtypes);
    return FRIT_OK;
}

/* ---- Holding and reading them ---- */

frit_array *frit_array_hold(frit_array *array) {
    if (array) array->holders++;
    return array;
}

static void sweep_and_release(frit_stream *stream) {
    frit_stream_sweep(stream);
    frit_stream_release(stream);
}

void frit_array_free(frit_array *array) {
    if (!array) return;
    frit_stream *stream = array->stream;
    stream->references++;
    frit_array_release(array);
    sweep_and_release(stream);
}

frit_dtype frit_array_dtype(const frit_array *array) {
    return array ? array->dtype : FRIT_NO_DTYPE;
}

int frit_array_rank(const frit_array *array) {
    return array ? array->rank : -1;
}

const int64_t *frit_array_shape(const frit_array *array) {
    return array ? array->shape : NULL;
}

const char *frit_array_device(const frit_array *array) {
    return array ? frit_depot_name(array->depot) : NULL;
}

int frit_array_is_stored(const frit_array *array) {
    return array && array->data;
}

int frit_array_varies(const frit_array *array) {
    return array && array->tapes;
}

static void compute(void *data) {
    const frit_array *array = data;
    frit_stream_compute(array->stream, array->source, array);
}

const void *frit_array_data(frit_array *array) {
    if (array && !array->data) attempt(array->stream, compute, array);
    return array ? array->data : NULL;
}

void *frit_array_writable_data(frit_array *array) {
    if (!frit_array_data(array)) return NULL;
    bool is_free = array->holders == 1 && !array->uses && !array->source && !array->is_borrowed;
    return is_free ? array->data : NULL;
}

/* ---- Recording ---- */

typedef struct request {
    frit_stream *stream;
    frit_application use;
    frit_tape *through;
    frit_tape_set watchers;
} request;

static void check_operands(frit_stream *stream, const frit_application *use) {
    frit_error *error = &stream->error;
    if (use->count < 0 || (use->count && !use->operands))
        frit_raise(error, FRIT_ERROR_ARGUMENT, "%s: there is no list of %d operands", use->op,
                   use->count);
    for (int i = 0; i < use->count; i++) {
        if (!use->operands[i] && error->status != FRIT_OK) frit_raise_again(error);
        if (!use->operands[i] || use->operands[i]->stream != stream)
            frit_raise(error, FRIT_ERROR_ARGUMENT, "%s: an array %s", use->op,
                       use->operands[i] ? "belongs to another stream" : "is NULL");
    }
}

static void record(void *data) {
    request *asked = data;
    frit_require_given(&asked->stream->error, asked->use.op, "the name of an op");
    check_operands(asked->stream, &asked->use);
    if (!asked->use.attributes) asked->use.attributes = "";
    frit_stream_record(asked->stream, &asked->use, asked->through, asked->watchers);
}

static int many_results(request asked, frit_array *const **results) {
    frit_stream *stream = asked.stream;
    if (stream && !results)
        frit_error_set(&stream->error, FRIT_ERROR_ARGUMENT, "there is no place for the results");
    if (!results || attempt(stream, record, &asked) != FRIT_OK) return -1;
    *results = stream->results.items;
    return stream->results.count;
}

static frit_array *one_result(request asked) {
    frit_array *const *results;
    int count = many_results(asked, &results);
    if (count == 1) return results[0];
    for (int i = 0; i < count; i++) frit_array_free(results[i]);
    if (count >= 0)
        frit_error_set(&asked.stream->error, FRIT_ERROR_ARGUMENT,
                       "%s: it has %d results, so use frit_record_many()", asked.use.op, count);
    return NULL;
}

frit_array *frit_record(frit_stream *stream, const char *op, int operand_count,
                        frit_array *const *operands, const char *attributes) {
    return frit_record_on(stream, NULL, op, operand_count, operands, attributes);
}

frit_array *frit_record_on(frit_stream *stream, const char *device, const char *op,
                           int operand_count, frit_array *const *operands, const char *attributes) {
    return one_result((request){stream, .use = {op, attributes, operand_count, operands, device}});
}

int frit_record_many(frit_stream *stream, const char *op, int operand_count,
                     frit_array *const *operands, const char *attributes,
                     frit_array *const **results) {
    return many_results((request){stream, .use = {op, attributes, operand_count, operands, NULL}},
                        results);
}

/* ---- Tapes ---- */

typedef struct opening {
    frit_stream *stream;
    frit_tape *tape;
} opening;

static void open_tape(void *data) {
    opening *asked = data;
    asked->tape = frit_tape_open(asked->stream);
}

frit_tape *frit_tape_new(frit_stream *stream) {
    opening asked = {stream, NULL};
    attempt(stream, open_tape, &asked);
    return asked.tape;
}

void frit_tape_close(frit_tape *tape) {
    if (tape) frit_tape_shut(tape);
}

void frit_tape_free(frit_tape *tape) {
    if (!tape) return;
    frit_stream *stream = tape->stream;
    stream->references++;
    frit_tape_shut(tape);
    frit_tape_release(tape);
    sweep_and_release(stream);
}

frit_array *frit_tape_watch(frit_tape *tape, frit_array *x) {
    if (!tape) return NULL;
    if (tape->bit)
        return one_result((request){tape->stream, {"clone", "", 1, &x, NULL}, NULL, tape->bit});
    frit_error_set(&tape->stream->error, FRIT_ERROR_ARGUMENT, "the tape is closed");
    return NULL;
}

int frit_tape_derive(frit_tape *tape, const char *op, int operand_count,
                     frit_array *const *operands, frit_array *const **results) {
    if (!tape) return -1;
    frit_tape_shut(tape);
    return many_results((request){tape->stream, {op, "", operand_count, operands, NULL}, tape, 0},
                        results);
}
