/* The base of what frit.jit returns. A call that some version fits runs no Python at all. */
#include "lazy.h"

typedef struct function_object {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    frit_jit *function;
} function_object;

static frit_jit *function_of(PyObject *self) {
    return ((function_object *)self)->function;
}

/* NULL with no exception if no version fits. The cache's info is the keywords' names, or None. */
static PyObject *run_version(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                             PyObject *keywords) {
    if (keywords && !PyTuple_GET_SIZE(keywords)) keywords = NULL;
    count += keywords ? PyTuple_GET_SIZE(keywords) : 0;
    frit_object result;
    frit_status status =
        frit_jit_call(function_of(self), self, keywords ? keywords : Py_None,
                      (int)Py_MIN(count, INT_MAX), (const frit_object *)arguments, &result);
    if (status != FRIT_OK && !PyErr_Occurred())
        raise_status(status, frit_jit_error(function_of(self)));
    return result;
}

static PyObject *call(PyObject *self, PyObject *const *arguments, size_t flagged,
                      PyObject *keywords) {
    Py_ssize_t count = PyVectorcall_NARGS(flagged);
    PyObject *result = tracers || tapes ? NULL : run_version(self, arguments, count, keywords);
    if (result || PyErr_Occurred()) return result;
    PyObject *slowly = PyObject_GetAttrString(self, "_call_slowly");
    result = slowly ? PyObject_Vectorcall(slowly, arguments, (size_t)count, keywords) : NULL;
    Py_XDECREF(slowly);
    return result;
}

/* Gives a tuple of the result, which is empty if no version fits. */
static PyObject *try_call(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                          PyObject *keywords) {
    PyObject *result = run_version(self, arguments, count, keywords);
    if (result) return Py_BuildValue("(N)", result);
    return PyErr_Occurred() ? NULL : PyTuple_New(0);
}

/* The caller keeps the constants alive, where the garbage collector can see them. */
static PyObject *add_version(PyObject *self, PyObject *arguments) {
    const char *prologue, *epilogue;
    PyObject *computation, *constants;
    if (!PyArg_ParseTuple(arguments, "sOsO!:_add", &prologue, &computation, &epilogue,
                          &PyTuple_Type, &constants))
        return NULL;
    bool computes = Py_IS_TYPE(computation, &compiled_type);
    frit_status status = frit_jit_add(
        function_of(self), prologue, computes ? ((compiled *)computation)->program : NULL, epilogue,
        (int)PyTuple_GET_SIZE(constants), (const frit_object *)PySequence_Fast_ITEMS(constants));
    if (status != FRIT_OK) return raise_status(status, frit_jit_error(function_of(self)));
    Py_RETURN_NONE;
}

static PyObject *missed_line(PyObject *self, PyObject *arguments) {
    int version;
    if (!PyArg_ParseTuple(arguments, "i:_missed_line", &version)) return NULL;
    return PyLong_FromLong(frit_jit_missed_line(function_of(self), version));
}

static PyObject *new_function(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                              PyObject *Py_UNUSED(keywords)) {
    function_object *self = (function_object *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->vectorcall = call;
    self->function = frit_jit_new(&python_host);
    if (self->function) return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static void free_function(PyObject *self) {
    frit_jit_free(function_of(self));
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject function_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "frit._native.Function",
    .tp_basicsize = sizeof(function_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(function_object, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_new = new_function,
    .tp_dealloc = free_function,
    .tp_methods = (PyMethodDef[]){{"_add", add_version, METH_VARARGS, NULL},
                                  {"_missed_line", missed_line, METH_VARARGS, NULL},
                                  {"_try", (PyCFunction)(void (*)(void))try_call,
                                   METH_FASTCALL | METH_KEYWORDS, NULL},
                                  {0}},
};

/* ---- For tracing ---- */

static PyObject *lend_host_hooks(PyObject *Py_UNUSED(module), PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "O!OOO:lend_host_hooks", &PyType_Type, &host_hooks.array_type,
                          &host_hooks.describe, &host_hooks.copy, &host_hooks.make_record))
        return NULL;
    Py_INCREF(arguments); /* which keeps them for ever */
    Py_RETURN_NONE;
}

static PyObject *lend_foreign_tensors(PyObject *Py_UNUSED(module), PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "O!O:lend_foreign_tensors", &PyType_Type,
                          &host_hooks.foreign_type, &host_hooks.foreign_memory))
        return NULL;
    Py_INCREF(arguments); /* which keeps them for ever */
    Py_RETURN_NONE;
}

/* Takes an op, and for each operand its dtype and whether it is weak. Gives the settled dtypes. */
static PyObject *settle_numbers(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *op, *name;
    PyObject *operands;
    if (!PyArg_ParseTuple(arguments, "sO!:settle_numbers", &op, &PyTuple_Type, &operands))
        return NULL;
    int count = (int)Py_MIN(PyTuple_GET_SIZE(operands), INT_MAX), *is_weak = PyMem_New(int, count);
    frit_dtype *dtypes = PyMem_New(frit_dtype, count);
    PyObject *settled = is_weak && dtypes ? PyTuple_New(count) : PyErr_NoMemory();
    for (int i = 0; settled && i < count; i++) {
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(operands, i), "sp", &name, &is_weak[i]))
            Py_CLEAR(settled);
        if (settled) dtypes[i] = frit_dtype_from_name(name);
    }
    if (settled) frit_settle_numbers(op, count, is_weak, dtypes);
    for (int i = 0; settled && i < count; i++) {
        PyObject *dtype = Py_BuildValue("z", frit_dtype_name(dtypes[i]));
        if (!dtype || PyTuple_SetItem(settled, i, dtype) < 0) Py_CLEAR(settled);
    }
    PyMem_Free(is_weak);
    PyMem_Free(dtypes);
    return settled;
}

PyMethodDef function_functions[] = {
    {"lend_host_hooks", lend_host_hooks, METH_VARARGS, NULL},
    {"lend_foreign_tensors", lend_foreign_tensors, METH_VARARGS, NULL},
    {"settle_numbers", settle_numbers, METH_VARARGS, NULL},
    {0}};
