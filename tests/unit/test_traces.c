/* A C program as the host of a function: its objects are vectors, numbers and records of those. */
#include <stdlib.h>
#include <string.h>

#include "frit/traces.h"
#include "support/api.h"

typedef struct object {
    int references;
    frit_object_kind kind; /* FRIT_OBJECT_OTHER for a vector */
    int64_t length;
    float elements[8];
    double real;
    struct object *fields[2]; /* of a list */
} object;

static void hold(void *data, frit_object held) {
    (void)data;
    ((object *)held)->references++;
}

static void release(void *data, frit_object held) {
    object *x = held;
    if (--x->references) return;
    for (int i = 0; x->kind == FRIT_OBJECT_LIST && i < x->length; i++) release(data, x->fields[i]);
    free(x);
}

static object *new_object(object draft) {
    draft.references = 1;
    return memcpy(malloc(sizeof draft), &draft, sizeof draft);
}

static frit_object_kind kind(void *data, frit_object x) {
    (void)data;
    return ((object *)x)->kind;
}

static int length(void *data, frit_object x, int64_t *count) {
    *count = ((object *)x)->length;
    return kind(data, x) == FRIT_OBJECT_LIST;
}

static frit_object element(void *data, frit_object x, int64_t index) {
    hold(data, ((object *)x)->fields[index]);
    return ((object *)x)->fields[index];
}

static int set(void *data, frit_access access, frit_object x, frit_object key, frit_object value) {
    object **field = &((object *)x)->fields[(int)((object *)key)->real];
    hold(data, value);
    release(data, *field);
    *field = value;
    return access == FRIT_ACCESS_ITEM;
}

static int number(void *data, frit_object x, int64_t *integer, double parts[2]) {
    *integer = 0;
    parts[0] = ((object *)x)->real;
    return kind(data, x) == FRIT_OBJECT_REAL;
}

static int describe(void *data, frit_object x, frit_object_tensor *tensor) {
    *tensor =
        (frit_object_tensor){FRIT_F32, 1, {((object *)x)->length}, .data = ((object *)x)->elements};
    return kind(data, x) == FRIT_OBJECT_OTHER;
}

static frit_object elements(void *data, frit_object x, frit_object_tensor *tensor) {
    describe(data, x, tensor);
    hold(data, x);
    return x;
}

static frit_object new_tensor(void *data, frit_dtype dtype, int rank, const int64_t *shape,
                              void **room) {
    (void)data;
    if (dtype != FRIT_F32 || rank != 1 || shape[0] > 4) return NULL;
    object *x = new_object((object){.length = shape[0]});
    *room = x->elements;
    return x;
}

static const frit_object_host host = {.size = sizeof host,
                                      .hold = hold,
                                      .release = release,
                                      .kind = kind,
                                      .length = length,
                                      .element = element,
                                      .set = set,
                                      .number = number,
                                      .describe = describe,
                                      .elements = elements,
                                      .new_tensor = new_tensor};

/* Takes a list of a vector and a rate, and puts the scaled vector in its place. */
static frit_jit *scaler(frit_object zero) {
    frit_graph *graph = graph_for("%x = input f32[n]\n%rate = input f32[]\n"
                                  "%y = mul %x, %rate\noutput %y\n");
    frit_program *program = must_compile(graph, "reference");
    frit_jit *function = frit_jit_new(&host);
    assert_int_equal(frit_jit_add(function,
                                  "%state = unpack_trivial\n"
                                  "%x, %rate = unpack_sequence %state\n"
                                  "check_tensor %x type=f32[n]\n"
                                  "require condition=n != 1\n"
                                  "check_truth %rate truth=true\n"
                                  "return %x, %rate, %state\n",
                                  program,
                                  "%y = unpack_trivial\n"
                                  "%state = unpack_trivial\n"
                                  "pack_item %state, $0, %y\n"
                                  "return %y\n",
                                  1, &zero),
                     FRIT_OK);
    frit_program_free(program);
    frit_graph_free(graph);
    return function;
}

static void test_a_c_program_is_a_host(void **unused) {
    (void)unused;
    object zero = {.references = 1, .kind = FRIT_OBJECT_REAL};
    frit_jit *function = scaler(&zero);
    object *rate = new_object((object){.kind = FRIT_OBJECT_REAL, .real = 3});
    object *state = new_object(
        (object){.kind = FRIT_OBJECT_LIST,
                 .length = 2,
                 .fields = {new_object((object){.length = 2, .elements = {1, 2}}), rate}});
    frit_object arguments[] = {state}, result;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(frit_jit_call(function, NULL, NULL, 1, arguments, &result), FRIT_OK);
        assert_ptr_equal(result, state->fields[0]);
        release(NULL, result);
    }
    assert_floats(state->fields[0]->elements, 9, 18);
    assert_int_equal(frit_jit_missed_line(function, 0), -1);

    state->fields[0]->length = 1;
    assert_int_equal(frit_jit_call(function, NULL, NULL, 1, arguments, &result), FRIT_OK);
    assert_null(result);
    assert_int_equal(frit_jit_missed_line(function, 0), 4);

    state->fields[0]->length = 5;
    assert_int_equal(frit_jit_call(function, NULL, NULL, 1, arguments, &result), FRIT_ERROR_FAULT);
    assert_mentions(frit_jit_error(function), "the host has no tensor for output");
    assert_int_equal(state->references + rate->references + state->fields[0]->references, 3);
    release(NULL, state);
    frit_jit_free(function);
}

static void test_a_missing_callback_fails_its_step(void **unused) {
    (void)unused;
    frit_jit *function = frit_jit_new(&host);
    frit_object result;
    assert_int_equal(frit_jit_add(function, "return", NULL, "%x = pack_list\nreturn %x", 0, NULL),
                     FRIT_OK);
    assert_int_equal(frit_jit_call(function, NULL, NULL, 0, NULL, &result), FRIT_ERROR_FAULT);
    assert_string_equal(frit_jit_error(function), "epilogue:1: pack_list failed");
    assert_int_equal(frit_jit_add(function, NULL, NULL, "", 0, NULL), FRIT_ERROR_ARGUMENT);
    frit_jit_free(function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_c_program_is_a_host),
        cmocka_unit_test(test_a_missing_callback_fails_its_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
