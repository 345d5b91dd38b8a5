/* Functions of a host's own objects, compiled for the calls that they have seen.
 *
 * Each version of a function is three traces. The prologue unpacks the arguments and checks all
 * that the version assumes; the computation is a program; and the epilogue builds the result and
 * changes the host's objects. The first and last are text, which docs/traces.md describes. frit
 * runs them, and touches objects only through the host's callbacks. */
#ifndef FRIT_TRACES_H
#define FRIT_TRACES_H

#include "frit/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef void *frit_object; /* whatever the host likes, except NULL */

/* Exact types: a subtype of one of these is FRIT_OBJECT_OTHER. */
typedef enum frit_object_kind {
    FRIT_OBJECT_OTHER = 0,
    FRIT_OBJECT_NONE = 1,
    FRIT_OBJECT_BOOL = 2,
    FRIT_OBJECT_INTEGER = 3,
    FRIT_OBJECT_REAL = 4,
    FRIT_OBJECT_COMPLEX = 5,
    FRIT_OBJECT_STRING = 6,
    FRIT_OBJECT_SLICE = 7,
    FRIT_OBJECT_TUPLE = 8,
    FRIT_OBJECT_LIST = 9,
    FRIT_OBJECT_DICT = 10
} frit_object_kind;

/* A way from one object to another. */
typedef enum frit_access {
    FRIT_ACCESS_ATTRIBUTE = 0, /* these five have a key */
    FRIT_ACCESS_ITEM = 1,
    FRIT_ACCESS_PARAMETER = 2,
    FRIT_ACCESS_BUFFER = 3,
    FRIT_ACCESS_SUBMODULE = 4,
    FRIT_ACCESS_TYPE = 5,
    FRIT_ACCESS_VARIABLES = 6, /* a dict of its attributes; for NULL, of the caller's variables */
    FRIT_ACCESS_KEYS = 7,      /* a tuple, in order */
    FRIT_ACCESS_ITERATOR = 8,
    FRIT_ACCESS_NEXT = 9,
    FRIT_ACCESS_WRAPPER = 10, /* through which a module's parts are reached; or else itself */
    FRIT_ACCESS_NUMBER = 11   /* the one element of a tensor */
} frit_access;

typedef enum frit_relation {
    FRIT_RELATION_LESS = 0,
    FRIT_RELATION_LESS_EQUAL = 1,
    FRIT_RELATION_EQUAL = 2,
    FRIT_RELATION_NOT_EQUAL = 3,
    FRIT_RELATION_GREATER = 4,
    FRIT_RELATION_GREATER_EQUAL = 5,
    FRIT_RELATION_IS = 6,
    FRIT_RELATION_INSTANCE = 7, /* a has the type b, or a subtype */
    FRIT_RELATION_LACKS = 8     /* a has no key b */
} frit_relation;

/* frit zeroes one before it asks the host to fill it in. It may grow at its end. */
typedef struct frit_object_tensor {
    frit_dtype dtype;
    int rank;
    int64_t shape[16];
    const char *device; /* NULL for "cpu" */
    int requires_grad, is_subtype;
    const void *data; /* these are asked for only with the elements */
    int is_strided;
    int64_t strides[16]; /* as for frit_set_input() */
} frit_object_tensor;

/* Each callback is passed `data` first. One that returns an object gives frit a reference to it, or
 * NULL for failure; one that returns an int gives 1, or 0 for "no" or for failure. A callback that
 * is NULL always fails, except that `hold`, `release`, `recover`, `leave` and `enter` do nothing.
 */
typedef struct frit_object_host {
    size_t size; /* of this struct, which may grow */
    void *data;
    void (*hold)(void *data, frit_object object);
    void (*release)(void *data, frit_object object);

    frit_object_kind (*kind)(void *data, frit_object object);
    int (*length)(void *data, frit_object container, int64_t *length);
    frit_object (*element)(void *data, frit_object sequence, int64_t index);
    frit_object (*get)(void *data, frit_access access, frit_object object, frit_object key);
    int (*set)(void *data, frit_access access, frit_object object, frit_object key,
               frit_object value);
    int (*compare)(void *data, frit_object a, frit_relation relation, frit_object b);

    /* Writes a bool or an integer to `integer`, and any other number to `parts`. */
    int (*number)(void *data, frit_object number, int64_t *integer, double parts[2]);

    /* A tuple or a list of the items, or a dict of keys and values in turn. FRIT_OBJECT_OTHER asks
     * for a record: its type is first, and the names and values of its fields follow. */
    frit_object (*make)(void *data, frit_object_kind kind, int count, const frit_object *items);

    /* `describe` says whether an object is a tensor, and of what type. `elements` also gives its
     * data, which stays valid and unchanged while frit has the object that it returns. `new_tensor`
     * makes one whose dense, row-major elements frit then writes. */
    int (*describe)(void *data, frit_object object, frit_object_tensor *tensor);
    frit_object (*elements)(void *data, frit_object object, frit_object_tensor *tensor);
    frit_object (*new_tensor)(void *data, frit_dtype dtype, int rank, const int64_t *shape,
                              void **elements);

    /* The addresses [span[0], span[1]) that change when the object is written to. */
    int (*span)(void *data, frit_object object, uintptr_t span[2]);

    /* Called when a step of a prologue has failed. Returns 0 to give up the call, instead of trying
     * the next version. */
    int (*recover)(void *data);

    /* Called before and after the computation, during which other threads may use the function.
     * The second is passed what the first returned. */
    void *(*leave)(void *data);
    void (*enter)(void *data, void *left);
} frit_object_host;

/* It is for one thread at a time, but see `leave`. Callbacks may call it again. */
typedef struct frit_jit frit_jit;

FRIT_API frit_jit *frit_jit_new(const frit_object_host *host); /* NULL if no memory */
FRIT_API void frit_jit_free(frit_jit *function);
FRIT_API const char *frit_jit_error(const frit_jit *function); /* of the last failure */

/* Adds a version, which is tried before the older ones. `computation` may be NULL, and must write
 * no input. The traces call the constants $0, $1...; the host keeps those alive. */
FRIT_API frit_status frit_jit_add(frit_jit *function, const char *prologue,
                                  const frit_program *computation, const char *epilogue,
                                  int constant_count, const frit_object *constants);

/* Runs the newest version whose prologue passes, and gives a reference to its result; or, still
 * with FRIT_OK, gives NULL if none does. A callback that fails after the prologue is a fault.
 * `callable` and `cache_info` are for the ops that unpack them, and may be NULL. */
FRIT_API frit_status frit_jit_call(frit_jit *function, frit_object callable, frit_object cache_info,
                                   int argument_count, const frit_object *arguments,
                                   frit_object *result);

/* The line at which a version's prologue last failed, from 1; 0 if that was because of the number
 * of arguments; or -1. Versions count from 0, in the order that they were added. */
FRIT_API int frit_jit_missed_line(const frit_jit *function, int version);

#ifdef __cplusplus
}
#endif

#endif
