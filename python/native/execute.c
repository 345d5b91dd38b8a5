/* Running a program on memory that is given by its address, as other libraries' tensors are. The
 * caller answers for the addresses, and keeps them valid until the run returns. */
#include "native.h"

/* ---- Memory ---- */

static bool read_integers(PyObject *tuple, int count, int64_t scale, int64_t *integers) {
    if (!PyTuple_Check(tuple) || PyTuple_GET_SIZE(tuple) != count || count > MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "expected a tuple with an integer for each axis");
    for (int i = 0; i < count; i++) {
        long long integer = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i));
        if (integer == -1 && PyErr_Occurred()) return false;
        if (__builtin_mul_overflow(integer, scale, &integers[i]))
            return PyErr_Format(PyExc_OverflowError, "a stride is too large");
    }
    return true;
}

bool read_memory(PyObject *described, memory *given) {
    const char *dtype;
    PyObject *shape, *strides;
    unsigned long long address;
    if (!PyArg_ParseTuple(described, "sO!OK:memory", &dtype, &PyTuple_Type, &shape, &strides,
                          &address))
        return false;
    given->dtype = frit_dtype_from_name(dtype);
    given->rank = (int)Py_MIN(PyTuple_GET_SIZE(shape), INT_MAX);
    given->is_strided = strides != Py_None;
    given->data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    int64_t size = (int64_t)frit_dtype_size(given->dtype);
    return read_integers(shape, given->rank, 1, given->shape) &&
           (!given->is_strided || read_integers(strides, given->rank, size, given->strides));
}

/* ---- Running ---- */

static bool bind_all(frit_context *context, binder *bind, PyObject *list) {
    for (int i = 0; i < PyList_GET_SIZE(list); i++) {
        memory given;
        if (!read_memory(PyList_GET_ITEM(list, i), &given) ||
            !succeeded(context, bind(context, i, given.dtype, given.rank, given.shape,
                                     given.is_strided ? given.strides : NULL, given.data)))
            return false;
    }
    return true;
}

static bool run_on(frit_context *context, PyObject *inputs, PyObject *outputs, int threads) {
    bool keeps_threads = threads == frit_context_threads(context);
    return (keeps_threads || succeeded(context, frit_context_set_threads(context, threads))) &&
           bind_all(context, frit_set_writable_input_at, inputs) &&
           bind_all(context, frit_set_output_at, outputs) && run_context(context);
}

PyObject *execute(PyObject *object, PyObject *arguments) {
    compiled *self = (compiled *)object;
    PyObject *inputs, *outputs;
    int threads;
    if (!PyArg_ParseTuple(arguments, "O!O!i:execute", &PyList_Type, &inputs, &PyList_Type, &outputs,
                          &threads))
        return NULL;
    runner *taken = take_runner(self, NULL);
    if (!taken) return NULL;
    bool ran = run_on(taken->context, inputs, outputs, threads);
    return_runner(self, taken);
    return ran ? Py_NewRef(Py_None) : NULL;
}
