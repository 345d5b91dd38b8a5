/* Lazy tensors and guarded functions that run out of memory fail, and can then go on. */
#include "faults/allocator.h"
#include "faults/story.h"

/* ---- Lazy tensors ---- */

enum { X, VARIABLE, SQUARES, LOSS, SLOPE, ANSWER };

static outcome of_stream(const handles *held, bool succeeded) {
    return succeeded ? done
                     : (outcome){frit_stream_status(held->stream), frit_stream_error(held->stream)};
}

static outcome keep(handles *held, int slot, frit_array *array) {
    frit_array_free(held->arrays[slot]);
    held->arrays[slot] = array;
    return of_stream(held, array);
}

static outcome open_stream(handles *held) {
    return (held->stream = frit_stream_new(NULL)) ? done : no_handle;
}

static int64_t length;

static outcome make_array(handles *held) {
    const float numbers[] = {1, 2, 3, 4, 5, 6};
    return keep(held, X, frit_array_new(held->stream, FRIT_F32, SHAPE(length), NULL, numbers));
}

static outcome make_short_array(handles *held) {
    length = 5;
    return make_array(held);
}

static outcome make_long_array(handles *held) {
    length = 6;
    return make_array(held);
}

static outcome open_tape(handles *held) {
    frit_tape_free(held->tape);
    held->tape = frit_tape_new(held->stream);
    return of_stream(held, held->tape);
}

static outcome watch(handles *held) {
    return keep(held, VARIABLE, frit_tape_watch(held->tape, held->arrays[X]));
}

static outcome square(handles *held) {
    frit_array *x = held->arrays[VARIABLE];
    return keep(held, SQUARES, FRIT_RECORD(held->stream, "mul", NULL, x, x));
}

static outcome sum(handles *held) {
    frit_array *three = frit_array_number(held->stream, FRIT_I64, &(int64_t){3});
    frit_array *terms = FRIT_RECORD(held->stream, "mul", NULL, held->arrays[SQUARES], three);
    outcome result = keep(held, LOSS, FRIT_RECORD(held->stream, "sum", NULL, terms));
    frit_array_free(three);
    frit_array_free(terms);
    return result;
}

static outcome derive(handles *held) {
    frit_array *operands[] = {held->arrays[LOSS], held->arrays[VARIABLE]}, *const * results;
    int count = frit_tape_derive(held->tape, "grad", 2, operands, &results);
    return keep(held, SLOPE, count == 1 ? results[0] : NULL);
}

static outcome fetch(handles *held) {
    return keep(held, ANSWER, frit_array_copy(held->arrays[SLOPE], "cpu"));
}

static void has_slopes(handles *held) {
    assert_int_equal(frit_array_shape(held->arrays[ANSWER])[0], length);
    assert_memory_equal(frit_array_data(held->arrays[ANSWER]), FLOATS(6, 12, 18, 24, 30, 36),
                        length * sizeof(float));
}

#define DIFFERENTIATE                                                                              \
    STEP(open_tape), STEP(watch), STEP(square), STEP(sum), STEP(derive), STEP(fetch)

/* The second size widens the plan. */
static void lazy_tensors(void **state) {
    (void)state;
    TELL(has_slopes, STEP(open_stream), STEP(make_short_array), DIFFERENTIATE,
         STEP(make_long_array), DIFFERENTIATE);
}

/* ---- A guarded function, whose host's objects are all vectors of two floats ---- */

static float argument[] = {1, 2}, result[2];

static int describe(void *data, frit_object object, frit_object_tensor *tensor) {
    (void)data;
    *tensor = (frit_object_tensor){FRIT_F32, 1, {2}, .data = object};
    return 1;
}

static frit_object elements(void *data, frit_object object, frit_object_tensor *tensor) {
    describe(data, object, tensor);
    return object;
}

static frit_object new_tensor(void *data, frit_dtype dtype, int rank, const int64_t *shape,
                              void **room) {
    (void)data, (void)dtype, (void)rank, (void)shape;
    return *room = result;
}

static frit_program *doubler;

static outcome new_function(handles *held) {
    const frit_object_host host = {
        .size = sizeof host, .describe = describe, .elements = elements, .new_tensor = new_tensor};
    result[0] = result[1] = 0;
    return (held->function = frit_jit_new(&host)) ? done : no_handle;
}

static outcome add_version(handles *held) {
    frit_status status =
        frit_jit_add(held->function, "%x = unpack_trivial\ncheck_tensor %x type=f32[n]\nreturn %x",
                     doubler, "%y = unpack_trivial\nreturn %y", 0, NULL);
    return (outcome){status, frit_jit_error(held->function)};
}

static outcome call(handles *held) {
    frit_object given;
    frit_status status =
        frit_jit_call(held->function, NULL, NULL, 1, (frit_object[]){argument}, &given);
    assert_ptr_equal(given, status == FRIT_OK ? result : NULL);
    return (outcome){status, frit_jit_error(held->function)};
}

static void has_doubles(handles *held) {
    (void)held;
    assert_floats(result, 2, 4);
}

static void a_guarded_function(void **state) {
    (void)state;
    frit_graph *graph = graph_for("%x = input f32[n]\n%y = add %x, %x\noutput %y\n");
    doubler = must_compile(graph, "cpu");
    TELL(has_doubles, STEP(new_function), STEP(add_version), STEP(call));
    frit_program_free(doubler);
    frit_graph_free(graph);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_guarded_function),
        SANDBOXED(lazy_tensors),
    };
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    install_allocator();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
