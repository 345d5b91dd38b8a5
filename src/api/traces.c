/* Functions of a host's objects. */
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"
#include "jit/function.h"

frit_jit *frit_jit_new(const frit_object_host *host) {
    frit_jit *function = host ? calloc(1, sizeof *function) : NULL;
    if (!function) return NULL;
    memcpy(&function->host, host, host->size < sizeof *host ? host->size : sizeof *host);
    function->arena = frit_arena_new(&function->error);
    if (function->arena) return function;
    free(function);
    return NULL;
}

void frit_jit_free(frit_jit *function) {
    if (function) frit_arena_free(function->arena);
    free(function);
}

const char *frit_jit_error(const frit_jit *function) {
    return function ? function->error.message : "the function is NULL";
}

static bool are_objects(int count, const frit_object *objects) {
    for (int i = 0; objects && i < count; i++)
        if (!objects[i]) return false;
    return count == 0 || (count > 0 && objects);
}

typedef struct request {
    frit_jit *function;
    const char *prologue, *epilogue;
    const frit_program *computation;
    int count;
    const frit_object *constants;
} request;

static void add(void *data) {
    const request *asked = data;
    frit_error *error = &asked->function->error;
    frit_require_given(error, asked->prologue, "the prologue");
    frit_require_given(error, asked->epilogue, "the epilogue");
    if (!are_objects(asked->count, asked->constants))
        frit_raise(error, FRIT_ERROR_ARGUMENT, "there is no list of %d constants", asked->count);
    frit_jit_add_version(asked->function, asked->prologue, asked->computation, asked->epilogue,
                         asked->count, asked->constants);
}

frit_status frit_jit_add(frit_jit *function, const char *prologue, const frit_program *computation,
                         const char *epilogue, int constant_count, const frit_object *constants) {
    if (!function) return FRIT_ERROR_ARGUMENT;
    request asked = {function, prologue, epilogue, computation, constant_count, constants};
    return frit_try(&function->error, add, &asked) ? FRIT_OK : function->error.status;
}

frit_status frit_jit_call(frit_jit *function, frit_object callable, frit_object cache_info,
                          int argument_count, const frit_object *arguments, frit_object *result) {
    if (result) *result = NULL;
    if (!function) return FRIT_ERROR_ARGUMENT;
    if (!result || !are_objects(argument_count, arguments))
        return frit_error_set(&function->error, FRIT_ERROR_ARGUMENT,
                              "an argument, or the place for the result, is NULL");
    return frit_jit_run(function, (frit_object[]){callable, cache_info}, argument_count, arguments,
                        result);
}

int frit_jit_missed_line(const frit_jit *function, int version) {
    bool exists = function && frit_is_index(version, function->versions.count);
    return exists ? function->versions.items[version]->missed_line : -1;
}
