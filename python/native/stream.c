/* The one stream: taking turns at it, and its settings. */
#include "lazy.h"

lazy_hooks hooks;
frit_stream *stream;

/* ---- Taking turns. The GIL guards all of this. ---- */

typedef struct orphan {
    struct orphan *next;
    frit_array *array;
    frit_tape *tape;
} orphan;

static PyThread_type_lock lock;
static PyThreadState *occupant;
static orphan *orphans;

bool enter_stream(void) {
    PyThreadState *self = PyThreadState_Get();
    if (occupant == self)
        return PyErr_Format(PyExc_RuntimeError,
                            "a signal handler or a finalizer used tensors while frit was busy");
    while (!PyThread_acquire_lock(lock, NOWAIT_LOCK)) {
        PyEval_SaveThread();
        if (PyThread_acquire_lock_timed(lock, -1, 1) == PY_LOCK_ACQUIRED)
            PyThread_release_lock(lock);
        PyEval_RestoreThread(self);
        if (PyErr_CheckSignals() < 0) return false;
    }
    occupant = self;
    return true;
}

void leave_stream(void) {
    while (orphans) {
        orphan *first = orphans;
        orphans = first->next;
        frit_array_free(first->array);
        frit_tape_free(first->tape);
        PyMem_Free(first);
    }
    occupant = NULL;
    PyThread_release_lock(lock);
}

static void free_soon(frit_array *array, frit_tape *tape) {
    if (PyThread_acquire_lock(lock, NOWAIT_LOCK)) {
        occupant = PyThreadState_Get();
        frit_array_free(array);
        frit_tape_free(tape);
        leave_stream();
        return;
    }
    orphan *added = PyMem_Malloc(sizeof *added);
    if (!added) return;
    *added = (orphan){orphans, array, tape};
    orphans = added;
}

void free_array_soon(frit_array *array) {
    if (array) free_soon(array, NULL);
}

void free_tape_soon(frit_tape *tape) {
    if (tape) free_soon(NULL, tape);
}

void *fail_in_stream(void) {
    frit_status status = frit_stream_status(stream);
    const char *text = frit_stream_error(stream);
    PyObject *message = PyErr_Occurred() ? NULL : PyBytes_FromString(text);
    leave_stream();
    if (!message) return NULL;
    if (status == FRIT_ERROR_ARGUMENT) {
        PyObject *error = PyObject_CallFunction(
            hooks.refusal, "N", PyUnicode_FromFormat("%s", PyBytes_AS_STRING(message)));
        if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_XDECREF(error);
    } else {
        raise_status(status, PyBytes_AS_STRING(message));
    }
    Py_DECREF(message);
    return NULL;
}

/* ---- Forking. A child has only one thread, so no other may be in the stream. ---- */

static PyThreadState *forker;

static PyObject *before_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    if (!enter_stream()) return NULL;
    forker = occupant;
    Py_RETURN_NONE;
}

static PyObject *after_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    if (forker == PyThreadState_Get()) {
        forker = NULL;
        leave_stream();
    }
    Py_RETURN_NONE;
}

/* ---- Settings ---- */

static const char *locate(void *Py_UNUSED(data)) {
    static PyObject *line;
    Py_XSETREF(line, PyObject_CallNoArgs(hooks.user_line));
    return line ? PyUnicode_AsUTF8(line) : NULL;
}

static PyObject *lend_hooks(PyObject *Py_UNUSED(module), PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "O!OOO:lend_hooks", &PyType_Type, &hooks.tensor_type,
                          &hooks.apply_slowly, &hooks.refusal, &hooks.user_line))
        return NULL;
    Py_INCREF(arguments); /* which keeps them for ever */
    frit_stream_set_locator(stream, locate, NULL);
    Py_RETURN_NONE;
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *device;
    int strict, threads, tf32;
    if (!PyArg_ParseTuple(arguments, "spip:configure", &device, &strict, &threads, &tf32) ||
        !enter_stream())
        return NULL;
    frit_options *options = new_options();
    frit_options_set_device(options, device);
    frit_options_set_strict(options, strict);
    frit_options_set_threads(options, threads);
    frit_options_set_tf32(options, tf32);
    bool done = options ? frit_stream_set_options(stream, options) == FRIT_OK : !!PyErr_NoMemory();
    frit_options_free(options);
    if (!done) return fail_in_stream();
    leave_stream();
    Py_RETURN_NONE;
}

static PyObject *flush(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    if (!enter_stream()) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    frit_status status = frit_stream_flush(stream);
    PyEval_RestoreThread(thread);
    if (status != FRIT_OK) return fail_in_stream();
    leave_stream();
    Py_RETURN_NONE;
}

static PyObject *count(PyObject *Py_UNUSED(module), PyObject *word) {
    const char *what = PyUnicode_AsUTF8(word);
    if (!what || !enter_stream()) return NULL;
    int64_t number = frit_stream_count(stream, what);
    leave_stream();
    return PyLong_FromLongLong(number);
}

static PyObject *catalogue(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    PyObject *rows = PyTuple_New(frit_op_count());
    for (int op = 0; rows && op < frit_op_count(); op++) {
        PyObject *row = Py_BuildValue("ssss", frit_op_name(op), frit_op_family(op),
                                      frit_op_signature(op), frit_op_meaning(op));
        if (!row || PyTuple_SetItem(rows, op, row) < 0) Py_CLEAR(rows);
    }
    return rows;
}

static PyMethodDef functions[] = {
    {"before_fork", before_fork, METH_NOARGS, NULL},
    {"after_fork", after_fork, METH_NOARGS, NULL},
    {"lend_hooks", lend_hooks, METH_VARARGS, NULL},
    {"configure", configure, METH_VARARGS, NULL},
    {"flush", flush, METH_NOARGS, NULL},
    {"count", count, METH_O, NULL},
    {"catalogue", catalogue, METH_NOARGS, NULL},
    {0},
};

bool add_lazy_tensors(PyObject *module) {
    frit_options *options = new_options();
    stream = options ? frit_stream_new(options) : NULL;
    frit_options_free(options);
    lock = PyThread_allocate_lock();
    if (!stream || !lock) return PyErr_NoMemory();
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddFunctions(module, tensor_functions) == 0 &&
           PyModule_AddFunctions(module, record_functions) == 0 &&
           PyModule_AddFunctions(module, function_functions) == 0 &&
           PyModule_AddType(module, &function_type) == 0 &&
           PyModule_AddType(module, &tensor_base_type) == 0 &&
           PyModule_AddType(module, &storage_type) == 0 &&
           PyModule_AddType(module, &tape_type) == 0;
}
