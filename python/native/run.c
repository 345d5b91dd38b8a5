/* One run: bind the caller's arrays and new ones for the outputs, then run without the GIL. Each
 * run takes a runner from the program's pool, so threads share nothing that changes. */
#include "native.h"

/* ---- The pool ---- */

runner *take_runner(compiled *self, void *stream) {
    runner **idle = &self->idle;
    while (*idle && (*idle)->stream != stream) idle = &(*idle)->next;
    runner *taken = *idle;
    if (taken) {
        *idle = taken->next;
        return taken;
    }
    size_t views = (size_t)(PyTuple_GET_SIZE(self->inputs) + PyTuple_GET_SIZE(self->outputs));
    taken = PyMem_Calloc(1, sizeof(runner) + views * sizeof(Py_buffer));
    if (taken) taken->context = frit_context_new(self->program);
    if (taken) taken->stream = stream;
    if (taken && taken->context) return taken;
    PyMem_Free(taken);
    return (void *)PyErr_NoMemory();
}

void return_runner(compiled *self, runner *used) {
    frit_context_unbind(used->context);
    while (used->view_count) PyBuffer_Release(&used->views[--used->view_count]);
    used->next = self->idle;
    self->idle = used;
}

void free_runners(compiled *self) {
    while (self->idle) {
        runner *first = self->idle;
        self->idle = first->next;
        frit_context_free(first->context);
        PyMem_Free(first);
    }
}

bool succeeded(const frit_context *context, frit_status status) {
    /* An exception that printing raised is the better account of a failure. */
    if (status != FRIT_OK && !PyErr_Occurred()) raise_status(status, frit_context_error(context));
    return status == FRIT_OK;
}

/* ---- Inputs ---- */

/* The dtype of a view, by its format in the struct module's terms; or FRIT_NO_DTYPE. */
frit_dtype dtype_of_view(const Py_buffer *view) {
    static const frit_dtype signed_by_size[] = {
        [1] = FRIT_I8, [2] = FRIT_I16, [4] = FRIT_I32, [8] = FRIT_I64};
    static const frit_dtype unsigned_by_size[] = {
        [1] = FRIT_U8, [2] = FRIT_U16, [4] = FRIT_U32, [8] = FRIT_U64};
    const char *format = view->format ? view->format : "B";
    if (*format == '@' || *format == '=') format++; /* both are this machine's byte order */
    if (strcmp(format, "Zf") == 0) return FRIT_C64;
    if (strcmp(format, "Zd") == 0) return FRIT_C128;
    if (!format[0] || format[1] || view->itemsize > 8) return FRIT_NO_DTYPE;
    if (strchr("bhilq", *format)) return signed_by_size[view->itemsize];
    if (strchr("BHILQ", *format)) return unsigned_by_size[view->itemsize];
    switch (*format) {
    case '?': return FRIT_BOOL;
    case 'e': return FRIT_F16;
    case 'f': return FRIT_F32;
    case 'd': return FRIT_F64;
    default: return FRIT_NO_DTYPE;
    }
}

/* Arrays never pack their elements, which frit knows from being given strides. */
static bool bind_view(const runner *taken, binder *bind, int index, frit_dtype dtype,
                      const Py_buffer *view) {
    int64_t shape[MAX_RANK], strides[MAX_RANK], dense = view->itemsize;
    for (int axis = view->ndim - 1; axis >= 0; dense *= view->shape[axis--]) {
        shape[axis] = view->shape[axis];
        strides[axis] = view->strides ? view->strides[axis] : dense;
    }
    return succeeded(taken->context,
                     bind(taken->context, index, dtype, view->ndim, shape, strides, view->buf));
}

/* frit needs each bool to be 0 or 1, which an array made from raw bytes may not keep to. */
bool holds_plain_bools(const Py_buffer *view) {
    if (!PyBuffer_IsContiguous(view, 'A')) return false;
    unsigned char bits = 0;
    for (Py_ssize_t i = 0; i < view->len; i++) bits |= ((const unsigned char *)view->buf)[i];
    return bits <= 1;
}

/* Whether the library can read this object as it is. No exception is left set. */
static bool view_directly(PyObject *object, frit_dtype dtype, Py_buffer *view) {
    if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    if (dtype_of_view(view) == dtype && view->ndim <= MAX_RANK &&
        (dtype != FRIT_BOOL || holds_plain_bools(view)))
        return true;
    PyBuffer_Release(view);
    return false;
}

static bool view_conformed(PyObject *object, PyObject *description, bool written, Py_buffer *view) {
    PyObject *array =
        PyObject_CallFunctionObjArgs(written ? imported.writable : imported.conform, object,
                                     PyTuple_GET_ITEM(description, FIELD_NAME),
                                     PyTuple_GET_ITEM(description, FIELD_DTYPE), NULL);
    bool viewed =
        array && PyObject_GetBuffer(array, view, written ? PyBUF_STRIDED : PyBUF_STRIDED_RO) == 0;
    Py_XDECREF(array);
    return viewed;
}

static bool bind_input(const compiled *self, runner *taken, int index, PyObject *inputs) {
    PyObject *description = PyTuple_GET_ITEM(self->inputs, index);
    frit_dtype dtype = frit_value_dtype(frit_graph_input(frit_program_graph(self->program), index));
    Py_buffer *view = &taken->views[taken->view_count];
    PyObject *object = PyObject_GetItem(inputs, PyTuple_GET_ITEM(description, FIELD_NAME));
    bool written = PyTuple_GET_ITEM(self->written, index) == Py_True;
    bool viewed = object && ((!written && view_directly(object, dtype, view)) ||
                             view_conformed(object, description, written, view));
    Py_XDECREF(object);
    if (!viewed) return false;
    taken->view_count++;
    /* Only an input that is written, and so has a writable view, is changed. */
    return bind_view(taken, frit_set_writable_input_at, index, dtype, view);
}

/* ---- Outputs ---- */

PyObject *tuple_of(int count, const int64_t *integers) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *integer = PyLong_FromLongLong(integers[i]);
        if (!integer || PyTuple_SetItem(tuple, i, integer) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *new_array(PyObject *dtype, int rank, const int64_t *shape) {
    PyObject *extents = tuple_of(rank, shape);
    if (!extents) return NULL;
    PyObject *array = PyObject_Vectorcall(imported.empty, (PyObject *[]){extents, dtype}, 2, NULL);
    Py_DECREF(extents);
    return array;
}

/* Packed elements get a byte each. */
static PyObject *copied_array(frit_dtype dtype, int rank, const int64_t *shape, const void *data) {
    PyObject *descriptor = PyObject_CallFunction(imported.numpy_dtype, "s", frit_dtype_name(dtype));
    PyObject *array = descriptor ? new_array(descriptor, rank, shape) : NULL;
    Py_XDECREF(descriptor);
    Py_buffer view;
    if (array && PyObject_GetBuffer(array, &view, PyBUF_CONTIG) < 0) Py_CLEAR(array);
    if (!array) return NULL;
    int bits = frit_dtype_bits(dtype);
    if (bits >= 8 && view.len) memcpy(view.buf, data, (size_t)view.len);
    for (Py_ssize_t i = 0; bits < 8 && i < view.len; i++)
        ((uint8_t *)view.buf)[i] =
            ((const uint8_t *)data)[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    PyBuffer_Release(&view);
    return array;
}

/* For an output whose shape depends on data, which the context has kept. */
static bool fetch_output(const compiled *self, const runner *taken, int index, PyObject *outputs) {
    PyObject *description = PyTuple_GET_ITEM(self->outputs, index);
    frit_value value = frit_graph_output(frit_program_graph(self->program), index);
    PyObject *array = copied_array(frit_value_dtype(value), frit_value_rank(value),
                                   frit_output_shape(taken->context, index),
                                   frit_output_data(taken->context, index));
    bool kept =
        array && PyDict_SetItem(outputs, PyTuple_GET_ITEM(description, FIELD_NAME), array) == 0;
    Py_XDECREF(array);
    return kept;
}

static PyObject *new_output(const compiled *self, const runner *taken, int index) {
    frit_value value = frit_graph_output(frit_program_graph(self->program), index);
    const int64_t *shape = frit_output_shape(taken->context, index);
    if (!shape)
        return raise_status(frit_context_status(taken->context),
                            frit_context_error(taken->context));
    return new_array(PyTuple_GET_ITEM(PyTuple_GET_ITEM(self->outputs, index), FIELD_DTYPE),
                     frit_value_rank(value), shape);
}

/* `given` has the caller's arrays for some outputs, which are known to be of the right dtypes. */
static bool bind_output(const compiled *self, runner *taken, int index, PyObject *given,
                        PyObject *outputs) {
    const frit_graph *graph = frit_program_graph(self->program);
    PyObject *name = PyTuple_GET_ITEM(PyTuple_GET_ITEM(self->outputs, index), FIELD_NAME);
    PyObject *array = Py_XNewRef(PyDict_GetItem(given, name));
    if (!array && frit_graph_output_depends_on_data(graph, index))
        return PyDict_SetItem(outputs, name, Py_None) == 0; /* its place */
    if (!array) array = new_output(self, taken, index);

    Py_buffer *view = &taken->views[taken->view_count];
    bool viewed = array && PyDict_SetItem(outputs, name, array) == 0 &&
                  PyObject_GetBuffer(array, view, PyBUF_STRIDED) == 0;
    Py_XDECREF(array);
    if (!viewed) return false;
    taken->view_count++;
    return bind_view(taken, frit_set_output_at, index,
                     frit_value_dtype(frit_graph_output(graph, index)), view);
}

/* ---- Running ---- */

static void print_tensor(frit_invocation *call, const char *message, void *Py_UNUSED(data)) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *array = copied_array(frit_invocation_dtype(call, 0), frit_invocation_rank(call, 0),
                                   frit_invocation_shape(call, 0), frit_invocation_data(call, 0));
    PyObject *shown = array ? PyObject_CallFunction(imported.show, "yO", message, array) : NULL;
    if (!shown) frit_invocation_fail(call, NULL);
    Py_XDECREF(shown);
    Py_XDECREF(array);
    PyGILState_Release(state);
}

bool run_context(frit_context *context) {
    frit_context_set_printer(context, print_tensor, NULL);
    PyThreadState *thread = PyEval_SaveThread();
    frit_status status = frit_run(context);
    PyEval_RestoreThread(thread);
    return succeeded(context, status);
}

static bool run_into(const compiled *self, runner *taken, PyObject *inputs, PyObject *given,
                     PyObject *outputs) {
    for (int i = 0; i < PyTuple_GET_SIZE(self->inputs); i++)
        if (!bind_input(self, taken, i, inputs)) return false;
    for (int i = 0; i < PyTuple_GET_SIZE(self->outputs); i++)
        if (!bind_output(self, taken, i, given, outputs)) return false;
    if (!run_context(taken->context)) return false;
    for (int i = 0; i < PyTuple_GET_SIZE(self->outputs); i++)
        if (frit_graph_output_depends_on_data(frit_program_graph(self->program), i) &&
            !fetch_output(self, taken, i, outputs))
            return false;
    return true;
}

PyObject *run(PyObject *object, PyObject *arguments) {
    PyObject *inputs, *given;
    if (!PyArg_ParseTuple(arguments, "OO!", &inputs, &PyDict_Type, &given)) return NULL;
    compiled *self = (compiled *)object;
    runner *taken = take_runner(self, NULL);
    if (!taken) return NULL;
    PyObject *outputs = PyDict_New();
    if (outputs && !run_into(self, taken, inputs, given, outputs)) Py_CLEAR(outputs);
    return_runner(self, taken);
    return outputs;
}

static PyObject *report(frit_context *context, const char *format) {
    const char *text = frit_context_report(context, format);
    if (!text) return raise_status(frit_context_status(context), frit_context_error(context));
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

static PyObject *profile_with(const compiled *self, runner *taken, PyObject *inputs, int runs) {
    for (int i = 0; i < PyTuple_GET_SIZE(self->inputs); i++)
        if (!bind_input(self, taken, i, inputs)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    frit_status status = frit_context_profile(taken->context, runs, NULL);
    PyEval_RestoreThread(thread);
    if (!succeeded(taken->context, status)) return NULL;
    PyObject *table = report(taken->context, "text");
    PyObject *trace = table ? report(taken->context, "trace") : NULL;
    return Py_BuildValue("NNN", table, trace, trace ? report(taken->context, "html") : NULL);
}

PyObject *profile(PyObject *object, PyObject *arguments) {
    PyObject *inputs;
    int runs;
    if (!PyArg_ParseTuple(arguments, "Oi:profile", &inputs, &runs)) return NULL;
    compiled *self = (compiled *)object;
    runner *taken = take_runner(self, NULL);
    if (!taken) return NULL;
    PyObject *texts = profile_with(self, taken, inputs, runs);
    return_runner(self, taken);
    return texts;
}
