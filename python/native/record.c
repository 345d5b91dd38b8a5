/* Recording ops on tensors and numbers, and tapes. */
#include "lazy.h"

enum { FEW_OPERANDS = 8 };

int tracers, tapes;

/* ---- Operands ---- */

static bool fits_64_bits(PyObject *integer) {
    int overflow;
    PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow <= 0) return !overflow;
    PyLong_AsUnsignedLongLong(integer);
    bool fits = !PyErr_Occurred();
    PyErr_Clear();
    return fits;
}

static bool is_plain(PyObject *operand, bool may_share) {
    if (Py_IS_TYPE(operand, hooks.tensor_type)) {
        const tensor_object *tensor = (tensor_object *)operand;
        return tensor->array && (may_share || !tensor->memory || tensor->memory == Py_None);
    }
    if (PyLong_CheckExact(operand)) return fits_64_bits(operand);
    return PyFloat_CheckExact(operand) || PyBool_Check(operand) || PyComplex_CheckExact(operand);
}

static bool are_plain(PyObject *const *operands, Py_ssize_t count, bool may_share) {
    for (Py_ssize_t i = 0; i < count; i++)
        if (!is_plain(operands[i], may_share)) return false;
    return true;
}

static frit_array *integer_array(PyObject *integer) {
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow) return frit_array_number(stream, FRIT_I64, &value);
    return frit_array_number(stream, FRIT_U64, &(uint64_t){PyLong_AsUnsignedLongLong(integer)});
}

/* The array of a plain operand, held once more. */
static frit_array *array_of(PyObject *operand) {
    if (Py_IS_TYPE(operand, hooks.tensor_type))
        return frit_array_hold(((tensor_object *)operand)->array);
    if (PyFloat_CheckExact(operand))
        return frit_array_number(stream, FRIT_F64, &(double){PyFloat_AS_DOUBLE(operand)});
    if (PyBool_Check(operand))
        return frit_array_number(stream, FRIT_BOOL, &(bool){operand == Py_True});
    if (PyLong_CheckExact(operand)) return integer_array(operand);
    Py_complex number = PyComplex_AsCComplex(operand);
    return frit_array_number(stream, FRIT_C128, (double[]){number.real, number.imag});
}

/* ---- Ops ---- */

/* One result is given bare, and any other number as a tuple. */
static PyObject *wrap_results(frit_array *const *results, int count) {
    if (count == 1) return wrap_array(results[0]);
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++) {
        PyObject *tensor = tuple ? wrap_array(results[i]) : NULL;
        if (!tuple) frit_array_free(results[i]);
        if (!tensor || PyTuple_SetItem(tuple, i, tensor) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

/* The arguments are an op, its attributes as text, and plain operands. */
static PyObject *record_plain(frit_tape *tape, PyObject *const *arguments, Py_ssize_t length) {
    const char *op = PyUnicode_AsUTF8(arguments[0]);
    const char *attributes = op ? PyUnicode_AsUTF8(arguments[1]) : NULL;
    if (!attributes) return NULL;
    int count = (int)Py_MIN(length - 2, INT_MAX);
    frit_array *few[FEW_OPERANDS], *const *results;
    frit_array **operands = count > FEW_OPERANDS ? PyMem_New(frit_array *, count) : few;
    if (!operands) return PyErr_NoMemory();
    PyObject *wrapped = NULL;
    if (enter_stream()) {
        for (int i = 0; i < count; i++) operands[i] = array_of(arguments[2 + i]);
        int made = tape ? frit_tape_derive(tape, op, count, operands, &results)
                        : frit_record_many(stream, op, count, operands, attributes, &results);
        for (int i = 0; i < count; i++) frit_array_free(operands[i]);
        wrapped = made < 0 ? fail_in_stream() : wrap_results(results, made);
        if (made >= 0) leave_stream();
    }
    if (operands != few) PyMem_Free((void *)operands);
    if (PyErr_Occurred()) Py_CLEAR(wrapped); /* from finding the user's line */
    return wrapped;
}

static PyObject *record_checked(frit_tape *tape, PyObject *const *arguments, Py_ssize_t length) {
    if (length >= 2 && are_plain(arguments + 2, length - 2, true))
        return record_plain(tape, arguments, length);
    return PyErr_Format(PyExc_TypeError, "expected an op, attributes, and tensors or numbers");
}

static PyObject *record(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                        Py_ssize_t length) {
    return record_checked(NULL, arguments, length);
}

/* Takes a device, an op with one result, its attributes, and at most one plain operand. */
static PyObject *record_on(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *device, *op, *attributes;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(arguments, "sss|O:record_on", &device, &op, &attributes, &given))
        return NULL;
    if (given && !is_plain(given, true)) return PyErr_Format(PyExc_TypeError, "expected a Tensor");
    if (!enter_stream()) return NULL;
    frit_array *operand = given ? array_of(given) : NULL;
    frit_array *result = frit_record_on(stream, device, op, given != NULL, &operand, attributes);
    frit_array_free(operand);
    if (!result) return fail_in_stream();
    leave_stream();
    return wrap_array(result);
}

static PyObject *apply(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t length) {
    if (!tracers && length >= 2 && are_plain(arguments + 2, length - 2, false))
        return record_plain(NULL, arguments, length);
    return PyObject_Vectorcall(hooks.apply_slowly, arguments, (size_t)length, NULL);
}

static PyObject *count_workers(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int more_tracers, more_tapes;
    if (!PyArg_ParseTuple(arguments, "ii:count_workers", &more_tracers, &more_tapes)) return NULL;
    tracers += more_tracers;
    tapes += more_tapes;
    Py_RETURN_NONE;
}

PyMethodDef record_functions[] = {
    {"apply", (PyCFunction)(void (*)(void))apply, METH_FASTCALL, NULL},
    {"record", (PyCFunction)(void (*)(void))record, METH_FASTCALL, NULL},
    {"record_on", record_on, METH_VARARGS, NULL},
    {"count_workers", count_workers, METH_VARARGS, NULL},
    {0},
};

/* ---- Tapes ---- */

typedef struct tape_object {
    PyObject_HEAD
    frit_tape *tape;
} tape_object;

static PyObject *new_tape(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                          PyObject *Py_UNUSED(keywords)) {
    if (!enter_stream()) return NULL;
    frit_tape *tape = frit_tape_new(stream);
    if (!tape) return fail_in_stream();
    leave_stream();
    tape_object *self = PyObject_New(tape_object, type);
    if (self) self->tape = tape;
    if (!self) free_tape_soon(tape);
    return (PyObject *)self;
}

static void free_tape(PyObject *self) {
    free_tape_soon(((tape_object *)self)->tape);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *watch(PyObject *self, PyObject *tensor) {
    if (!Py_IS_TYPE(tensor, hooks.tensor_type) || !is_plain(tensor, false))
        return PyErr_Format(PyExc_TypeError, "expected a Tensor with memory of its own");
    if (!enter_stream()) return NULL;
    frit_array *variable =
        frit_tape_watch(((tape_object *)self)->tape, ((tensor_object *)tensor)->array);
    if (!variable) return fail_in_stream();
    leave_stream();
    return wrap_array(variable);
}

static PyObject *close_tape(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    if (!enter_stream()) return NULL;
    frit_tape_close(((tape_object *)self)->tape);
    leave_stream();
    Py_RETURN_NONE;
}

static PyObject *derive(PyObject *self, PyObject *const *arguments, Py_ssize_t length) {
    return record_checked(((tape_object *)self)->tape, arguments, length);
}

PyTypeObject tape_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "frit._native.Tape",
    .tp_basicsize = sizeof(tape_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = new_tape,
    .tp_dealloc = free_tape,
    .tp_methods =
        (PyMethodDef[]){{"watch", watch, METH_O, NULL},
                        {"close", close_tape, METH_NOARGS, NULL},
                        {"derive", (PyCFunction)(void (*)(void))derive, METH_FASTCALL, NULL},
                        {0}},
};
