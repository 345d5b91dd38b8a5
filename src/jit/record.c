/* Recording one op, and the tapes that keep what is recorded. */
#include <inttypes.h>
#include <string.h>

#include "jit/stream.h"
#include "ops/weak.h"

enum { DEEPEST_VIEW = 8 }; /* a longer chain of views is stored, so that it cannot grow for ever */

/* ---- Tapes ---- */

frit_tape *frit_tape_open(frit_stream *stream) {
    frit_stream_cut_if_due(stream, 1);
    int slot = 0;
    while (slot < FRIT_MOST_TAPES && stream->tapes[slot]) slot++;
    if (slot == FRIT_MOST_TAPES)
        frit_raise(&stream->error, FRIT_ERROR_UNSUPPORTED, "more than %d tapes would be open",
                   FRIT_MOST_TAPES);
    frit_arena *arena = frit_arena_child(stream->arena);
    frit_tape *tape = stream->tapes[slot] = FRIT_NEW(arena, frit_tape, 1);
    *tape = (frit_tape){stream, arena, .references = 1, .bit = (frit_tape_set)1 << slot};
    stream->open_tapes |= tape->bit;
    stream->references++;
    return tape;
}

void frit_tape_shut(frit_tape *tape) {
    if (!tape->bit) return;
    for (int at = 0; at < tape->steps.count; at++) {
        frit_recorded *step = tape->steps.items[at];
        frit_array **results = frit_results_of(step);
        for (int i = 0; i < step->signature->result_count; i++)
            if (results[i]) results[i]->tapes &= ~tape->bit;
    }
    tape->stream->tapes[__builtin_ctz(tape->bit)] = NULL;
    tape->stream->open_tapes &= ~tape->bit;
    tape->bit = 0;
}

static void put_on_tapes(frit_stream *stream, frit_recorded *step, frit_tape_set tapes) {
    for (frit_tape_set rest = tapes; rest; rest &= rest - 1) {
        frit_tape *tape = stream->tapes[__builtin_ctz(rest)];
        FRIT_PUSH(tape->arena, &tape->steps, step);
        step->references++;
        step->pins++;
    }
    frit_array **results = frit_results_of(step);
    for (int i = 0; !step->signature->stops_derivatives && i < step->signature->result_count; i++)
        if (frit_dtype_is(results[i]->dtype, FRIT_FRACTIONS)) results[i]->tapes = tapes;
}

/* ---- Steps ---- */

static _Noreturn void refuse_number(frit_stream *stream, const char *op, const frit_array *number,
                                    frit_dtype dtype) {
    uint64_t bits = (uint64_t)frit_number_load(number->dtype, number->data, 0).integer;
    bool negative = number->dtype != FRIT_U64 && bits > INT64_MAX;
    frit_raise(&stream->error, FRIT_ERROR_ARGUMENT, "%s: %s cannot hold %s%" PRIu64, op,
               frit_dtypes[dtype].name, negative ? "-" : "", negative ? 0 - bits : bits);
}

static frit_array *new_number(frit_stream *stream, frit_dtype dtype, frit_element_room element) {
    frit_array *array = frit_array_create(stream, dtype, 0, NULL, NULL);
    array->holders = 0;
    array->small = element;
    array->data = array->memory = &array->small;
    return array;
}

static frit_array *copied(frit_stream *stream, const frit_array *number) {
    frit_element_room element = {0};
    memcpy(&element, number->data, frit_dtypes[number->dtype].size);
    return new_number(stream, number->dtype, element);
}

static frit_array *converted(frit_stream *stream, const char *op, const frit_array *number,
                             frit_dtype dtype) {
    frit_element_room element = {0};
    if (!frit_weak_convert(number->dtype, number->data, dtype, &element))
        refuse_number(stream, op, number, dtype);
    return new_number(stream, dtype, element);
}

/* Whether a step on a GPU may take its value from the host, which cuts it off from any tape. */
static bool is_number(const frit_array *array) {
    return !array->depot && !array->rank && !array->tapes && !frit_dtype_is_packed(array->dtype);
}

static frit_depot *depot_for(frit_stream *stream, const frit_application *use) {
    frit_depot *depot = use->device ? frit_depot_named(&stream->depots, use->device) : NULL;
    for (int i = 0; !use->device && !depot && i < use->count; i++) depot = use->operands[i]->depot;
    for (int i = 0; i < use->count; i++) {
        frit_array *operand = use->operands[i];
        if (operand->depot == depot) continue;
        if (!is_number(operand))
            frit_raise(&stream->error, FRIT_ERROR_ARGUMENT,
                       "%s: it mixes the devices %s and %s; move a tensor first", use->op,
                       frit_depot_name(depot), frit_depot_name(operand->depot));
        if (!operand->data) frit_stream_compute(stream, operand->source, operand);
    }
    return depot;
}

static void take_operands(frit_stream *stream, frit_recorded *step, frit_array *const *operands) {
    const frit_signature *signature = step->signature;
    for (int i = 0; i < signature->operand_count; i++) {
        frit_array *operand = operands[i];
        frit_dtype dtype = signature->operand_dtypes[i];
        /* Always a new one, so that a form does not depend on which numbers are the same array. */
        if (operand->is_weak) {
            operand = converted(stream, signature->op, operand, dtype);
        } else if (operand->depot != step->depot) {
            operand = copied(stream, operand);
        } else if (!operand->data) {
            frit_recorded_check(stream, operand->source);
        }
        operand->uses++;
        step->arrays[i] = operand;
    }
}

static void make_results(frit_stream *stream, frit_recorded *step) {
    for (int i = 0; i < step->signature->result_count; i++) {
        const frit_tensor *type = &step->signature->results[i];
        FRIT_PUSH(stream->arena, &stream->results,
                  frit_array_create(stream, type->dtype, type->rank, type->shape, NULL));
        frit_results_of(step)[i] = stream->results.items[i];
        stream->results.items[i]->source = step;
        stream->results.items[i]->depot = step->depot;
        step->references++;
    }
}

static void locate(frit_stream *stream, frit_recorded *step) {
    const char *origin = stream->locator ? stream->locator(stream->locator_data) : NULL;
    if (!origin) return;
    size_t bytes = strlen(origin) + 1;
    step->origin = memcpy(frit_stream_allocate(stream, bytes), origin, bytes);
}

static int view_depth(const frit_recorded *step) {
    if (!step->signature->is_view) return 0;
    int deepest = 0;
    for (int i = 0; i < step->signature->operand_count; i++) {
        if (step->arrays[i]->data) continue;
        int depth = step->arrays[i]->source->view_depth;
        if (!depth || depth == DEEPEST_VIEW) return 0;
        if (depth > deepest) deepest = depth;
    }
    return deepest + 1;
}

typedef struct request {
    frit_stream *stream;
    const frit_application *use;
    frit_tape *through;
    frit_tape_set watchers;
} request;

static void record(void *data) {
    const request *asked = data;
    frit_stream *stream = asked->stream;
    const frit_application *use = asked->use;
    frit_depot *depot = depot_for(stream, use);
    frit_signature *signature = frit_signature_of(&stream->signatures, use);
    if (signature->is_derivative != (asked->through != NULL))
        frit_raise(&stream->error, FRIT_ERROR_ARGUMENT, "%s: %s", use->op,
                   asked->through ? "a tape derives by grad, vjp or jvp"
                                  : "a derivative of arrays needs a tape");
    if (!asked->through) frit_stream_cut_if_due(stream, signature->form[0]);

    size_t arrays = (size_t)signature->operand_count + signature->result_count;
    frit_recorded *step = stream->latest =
        frit_stream_allocate(stream, sizeof *step + arrays * sizeof(frit_array *));
    step->references = 1;
    step->depot = depot;
    step->signature = signature;
    signature->references++;
    step->tape = asked->through;
    if (step->tape) step->tape->references++;
    take_operands(stream, step, use->operands);
    make_results(stream, step);
    if (signature->may_fault) locate(stream, step);

    frit_tape_set tapes = asked->watchers;
    for (int i = 0; i < use->count; i++) tapes |= step->arrays[i]->tapes;
    if (tapes) put_on_tapes(stream, step, tapes);
    step->view_depth = view_depth(step);
    if (!step->view_depth) frit_enqueue(stream, step);
    if (signature->is_urgent) frit_stream_compute(stream, step, NULL);
}

void frit_stream_record(frit_stream *stream, const frit_application *use, frit_tape *through,
                        frit_tape_set watchers) {
    stream->results.count = 0;
    bool done = frit_try(&stream->error, record, &(request){stream, use, through, watchers});
    while (!done && stream->results.count)
        frit_array_release(stream->results.items[--stream->results.count]);
    if (stream->latest) frit_recorded_release(stream, stream->latest);
    stream->latest = NULL;
    frit_stream_sweep(stream);
    if (!done) frit_raise_again(&stream->error);
}
