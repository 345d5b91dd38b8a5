/* frit._native, the C half of the Python package. It uses frit's public API alone, and reaches
 * NumPy through the buffer protocol, so one build serves every version of NumPy. Functions follow
 * Python's rule: NULL or false means that an exception is set. */
#ifndef FRIT_PYTHON_NATIVE_H
#define FRIT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

#include "frit/frit.h"
#include "frit/gpu.h"
#include "frit/host.h"

enum { MAX_RANK = 64 }; /* NumPy's limit, which is above frit's */

/* The fields of the tuple that describes an input or an output. */
enum { FIELD_NAME, FIELD_DTYPE, FIELD_SHAPE };

/* All that one run needs for itself. */
typedef struct runner {
    struct runner *next;
    frit_context *context;
    void *stream; /* of CUDA's, on which its workspace may still be in use */
    int view_count;
    Py_buffer views[]; /* room for every input and output */
} runner;

typedef struct compiled {
    PyObject_HEAD
    frit_program *program;
    PyObject *inputs, *outputs; /* tuples of descriptions */
    PyObject *written;          /* a tuple with a bool for each input */
    runner *idle;               /* guarded by the GIL */
} compiled;

/* Set once, when the module is imported. */
typedef struct imports {
    PyObject *empty;                                   /* from numpy */
    PyObject *conform, *numpy_dtype, *writable, *show; /* from frit._arrays */
} imports;

extern imports imported;

/* module.c: sets the exception that suits the status, and returns NULL. */
void *raise_status(frit_status status, const char *message);
frit_options *new_options(void); /* with which Ctrl-C interrupts the C compiler */

/* compiled.c */
extern PyTypeObject compiled_type;
PyObject *describe_shape(frit_value value);
PyObject *wrap_program(frit_program *program); /* which takes ownership of it */
PyObject *compile(PyObject *module, PyObject *arguments);
PyObject *export(PyObject *module, PyObject *arguments);

/* run.c */
typedef frit_status binder(frit_context *context, int index, frit_dtype dtype, int rank,
                           const int64_t *shape, const int64_t *strides, void *data);

PyObject *run(PyObject *object, PyObject *arguments);
PyObject *profile(PyObject *object, PyObject *arguments);
runner *take_runner(compiled *self, void *stream);
void return_runner(compiled *self, runner *used);
void free_runners(compiled *self);
bool succeeded(const frit_context *context, frit_status status);
bool run_context(frit_context *context); /* without the GIL */
PyObject *tuple_of(int count, const int64_t *integers);
frit_dtype dtype_of_view(const Py_buffer *view);
bool holds_plain_bools(const Py_buffer *view);

/* launch.c */
extern PyMethodDef gpu_functions[];
PyObject *launch(PyObject *object, PyObject *arguments);

/* dlpack.c */
extern PyMethodDef dlpack_functions[];

/* stream.c */
bool add_lazy_tensors(PyObject *module);

/* graph.c */
extern PyTypeObject graph_type, value_type;

/* execute.c */
typedef struct memory {
    frit_dtype dtype;
    int rank;
    bool is_strided;
    int64_t shape[MAX_RANK], strides[MAX_RANK]; /* the strides are in bytes */
    void *data;
} memory;

bool read_memory(PyObject *described, memory *given); /* from a `Memory` of _native.pyi */
PyObject *execute(PyObject *object, PyObject *arguments);

#endif
