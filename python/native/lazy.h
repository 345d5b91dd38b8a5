/* The C half of frit.Tensor. All tensors belong to one stream, which threads take in turns. */
#ifndef FRIT_PYTHON_LAZY_H
#define FRIT_PYTHON_LAZY_H

#include "frit/lazy.h"
#include "frit/traces.h"
#include "native.h"

typedef struct tensor_object {
    PyObject_HEAD
    frit_array *array; /* NULL if it exists only in a trace */
    PyObject *memory;  /* the NumPy array or the GPU's memory that it shares, which may change */
    PyObject *traced;  /* what stands for it in a trace */
    char is_part;      /* NumPy would have made it as a view */
    char is_numpys;    /* in a trace it stands for NumPy's array or scalar */
    char is_scalar;    /* and for the latter, which never changes */
} tensor_object;

/* What frit._tensor lends, once. */
typedef struct lazy_hooks {
    PyTypeObject *tensor_type;
    PyObject *apply_slowly, *refusal, *user_line;
} lazy_hooks;

extern lazy_hooks hooks;
extern frit_stream *stream;

/* ---- stream.c ---- */

/* Whatever changes the stream, its arrays or its tapes goes between these. Only the thread that has
 * entered may let go of the GIL meanwhile, or run Python. */
bool enter_stream(void);
void leave_stream(void);

/* These wait for the stream to be left, if they have to, without blocking. */
void free_array_soon(frit_array *array);
void free_tape_soon(frit_tape *tape);

/* Raises the stream's error, leaves it, and returns NULL. */
void *fail_in_stream(void);

/* ---- tensor.c ---- */

extern PyTypeObject tensor_base_type, storage_type;
extern PyMethodDef tensor_functions[];

/* Takes ownership of the array, which may be NULL. */
PyObject *wrap_array(frit_array *array);

/* NULL if it is on the host. */
const char *gpu_of(const frit_array *array);

/* Computes the tensor. Returns an object that keeps its array alive, and has its bytes as a buffer
 * or at an address on a GPU; or None, if those are to be writable and cannot be. */
PyObject *storage_of(const tensor_object *tensor, bool writable);

typedef struct storage_object {
    PyObject_HEAD
    frit_array *array;
    void *data;
    bool writable;
} storage_object;

/* ---- record.c ---- */

extern PyTypeObject tape_type;
extern PyMethodDef record_functions[];
extern int tracers, tapes; /* at work in any thread */

/* ---- host.c ---- */

/* What frit._traces lends, once. */
typedef struct python_host_hooks {
    PyTypeObject *array_type;
    PyObject *describe, *copy, *make_record;
    PyTypeObject *foreign_type; /* PyTorch's tensors; NULL until a function of those is traced */
    /* Gives one's `Memory`, whether it requires a gradient, and its device as a lasting string. */
    PyObject *foreign_memory;
} python_host_hooks;

extern python_host_hooks host_hooks;
extern const frit_object_host python_host;

/* ---- function.c ---- */

extern PyTypeObject function_type;
extern PyMethodDef function_functions[];

#endif
