/* The file as a program, and as weights alone; and its header against Jansson's reading of it. */
#include <jansson.h>
#include <string.h>

#include "formats/json.h"
#include "fuzz/harness.h"

enum { LENGTH_BYTES = 8 };

static bool agree(const frit_json *ours, const json_t *theirs) {
    switch (ours->kind) {
    case FRIT_JSON_NULL: return json_is_null(theirs);
    case FRIT_JSON_BOOL: return ours->integer ? json_is_true(theirs) : json_is_false(theirs);
    case FRIT_JSON_REAL: return json_is_real(theirs);
    case FRIT_JSON_INTEGER:
        return json_is_integer(theirs) && json_integer_value(theirs) == ours->integer;
    case FRIT_JSON_STRING:
        return json_is_string(theirs) && strcmp(json_string_value(theirs), ours->string) == 0;
    default: break;
    }
    bool is_list = ours->kind == FRIT_JSON_LIST;
    size_t count = 0;
    for (const frit_json *item = ours->first; item; item = item->next, count++)
        if (!agree(item,
                   is_list ? json_array_get(theirs, count) : json_object_get(theirs, item->key)))
            return false;
    return is_list ? json_is_array(theirs) && json_array_size(theirs) == count
                   : json_is_object(theirs) && json_object_size(theirs) == count;
}

typedef struct reading {
    frit_arena *arena;
    frit_bytes text;
    const frit_json *value;
} reading;

static void read_ours(void *data) {
    reading *job = data;
    job->value = frit_json_read(job->arena, "it", job->text);
}

/* Jansson also refuses repeated keys and large numbers, takes deeper nesting, and may skip a NUL.
 */
static void compare_readers(frit_bytes text) {
    frit_error error = {0};
    reading job = {frit_arena_new(&error), text, NULL};
    frit_try(&error, read_ours, &job);
    json_error_t problem;
    json_t *theirs =
        json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    if (theirs && job.value) {
        require(agree(job.value, theirs), "Jansson reads the same", "");
    } else if (theirs) {
        require(strstr(error.message, "too deep") || memchr(text.data, 0, text.length),
                "Jansson refuses it too", error.message);
    } else if (job.value) {
        require(json_error_code(&problem) == json_error_duplicate_key ||
                    json_error_code(&problem) == json_error_numeric_overflow,
                "Jansson reads it too", problem.text);
    }
    json_decref(theirs);
    frit_arena_free(job.arena);
}

void fuzz(frit_bytes input) {
    judge_graph(frit_graph_load("input.safetensors"));
    frit_graph *graph = frit_graph_parse("frit 1\n%x = input f32[]\noutput %x\n", NULL);
    frit_weights *weights = frit_graph_weights(graph);
    frit_status status = frit_weights_load(weights, "input.safetensors");
    if (judge(status, frit_weights_error(weights))) {
        judge_graph(graph);
    } else {
        require(frit_weights_count(weights) == 0, "a failure adds no weights", "");
        frit_graph_free(graph);
    }
    uint64_t length;
    if (input.length < LENGTH_BYTES) return;
    memcpy(&length, input.data, LENGTH_BYTES);
    if (length > input.length - LENGTH_BYTES) length = input.length - LENGTH_BYTES;
    compare_readers((frit_bytes){input.data + LENGTH_BYTES, length});
}

/* Half of the mutations change the header alone, and mend its length. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t length = UINT64_MAX;
    if (size >= LENGTH_BYTES) memcpy(&length, data, LENGTH_BYTES);
    if (seed % 2 || size < LENGTH_BYTES || size > room || !length || length > size - LENGTH_BYTES)
        return LLVMFuzzerMutate(data, size, room);
    size_t rest = size - LENGTH_BYTES - length;
    memmove(data + room - rest, data + size - rest, rest);
    length = LLVMFuzzerMutate(data + LENGTH_BYTES, length, room - rest - LENGTH_BYTES);
    memcpy(data, &length, LENGTH_BYTES);
    memmove(data + LENGTH_BYTES + length, data + room - rest, rest);
    return LENGTH_BYTES + length + rest;
}
