/* Building graphs from Python, for the package's own front ends. As in C, the first error sticks:
 * a graph that has raised one raises it again. A graph is for one thread at a time. */
#include "native.h"

typedef struct graph_object {
    PyObject_HEAD
    frit_graph *graph;
} graph_object;

typedef struct value_object {
    PyObject_HEAD
    PyObject *owner; /* its graph, which it keeps alive */
    frit_value value;
} value_object;

static frit_graph *graph_of(PyObject *self) {
    return ((graph_object *)self)->graph;
}

static void *raise_from(const frit_graph *graph) {
    return raise_status(frit_graph_status(graph), frit_graph_error(graph));
}

static PyObject *none_if_sound(PyObject *self) {
    const frit_graph *graph = graph_of(self);
    return frit_graph_status(graph) == FRIT_OK ? Py_NewRef(Py_None) : raise_from(graph);
}

/* ---- Values ---- */

static PyObject *wrap_value(PyObject *owner, frit_value value) {
    if (!value) return raise_from(graph_of(owner));
    value_object *wrapped = PyObject_New(value_object, &value_type);
    if (!wrapped) return NULL;
    wrapped->owner = Py_NewRef(owner);
    wrapped->value = value;
    return (PyObject *)wrapped;
}

static void free_value(PyObject *self) {
    Py_DECREF(((value_object *)self)->owner);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(frit_dtype_name(frit_value_dtype(((value_object *)self)->value)));
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    return describe_shape(((value_object *)self)->value);
}

/* An axis's extent, given a dict of sizes by the symbols' names. One that it lacks counts as 0. */
static PyObject *extent_at(PyObject *self, PyObject *arguments) {
    int axis;
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "iO!:extent_at", &axis, &PyDict_Type, &given)) return NULL;
    const frit_graph *graph = graph_of(((value_object *)self)->owner);
    int64_t *sizes = PyMem_New(int64_t, frit_graph_symbol_count(graph));
    if (!sizes) return PyErr_NoMemory();
    for (int i = 0; i < frit_graph_symbol_count(graph); i++) {
        PyObject *size = PyDict_GetItemString(given, frit_graph_symbol_name(graph, i));
        sizes[i] = size ? PyLong_AsLongLong(size) : 0;
    }
    int64_t extent = frit_value_extent(((value_object *)self)->value, axis, sizes);
    PyMem_Free(sizes);
    return PyErr_Occurred() ? NULL : PyLong_FromLongLong(extent);
}

PyTypeObject value_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "frit._native.Value",
    .tp_basicsize = sizeof(value_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = free_value,
    .tp_methods = (PyMethodDef[]){{"extent_at", extent_at, METH_VARARGS, NULL}, {0}},
    .tp_getset = (PyGetSetDef[]){{.name = "dtype", .get = get_dtype},
                                 {.name = "shape", .get = get_shape},
                                 {0}},
};

typedef struct value_list {
    int count;
    frit_value *items;
} value_list;

static bool reserve(value_list *list, Py_ssize_t count) {
    bool fits = count >= 0 && count <= INT_MAX;
    list->items = fits ? (frit_value *)PyMem_Calloc((size_t)count, sizeof(frit_value)) : NULL;
    list->count = (int)count;
    return list->items || PyErr_NoMemory();
}

static void release(value_list list) {
    PyMem_Free((void *)list.items);
}

static bool unwrap_values(PyObject *tuple, value_list *list) {
    if (!reserve(list, PyTuple_GET_SIZE(tuple))) return false;
    for (int i = 0; i < list->count; i++) {
        PyObject *item = PyTuple_GET_ITEM(tuple, i);
        if (!Py_IS_TYPE(item, &value_type))
            return PyErr_Format(PyExc_TypeError, "expected a Value, not %s",
                                Py_TYPE(item)->tp_name);
        list->items[i] = ((value_object *)item)->value;
    }
    return true;
}

static PyObject *wrap_values(PyObject *owner, frit_status status, value_list list) {
    if (status != FRIT_OK) return raise_from(graph_of(owner));
    PyObject *tuple = PyTuple_New(list.count);
    for (int i = 0; tuple && i < list.count; i++) {
        PyObject *value = wrap_value(owner, list.items[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

/* ---- Building ---- */

static PyObject *set_origin(PyObject *self, PyObject *arguments) {
    const char *origin;
    if (!PyArg_ParseTuple(arguments, "z:set_origin", &origin)) return NULL;
    frit_graph_set_origin(graph_of(self), origin);
    return none_if_sound(self);
}

static PyObject *add_input(PyObject *self, PyObject *arguments) {
    const char *name, *type;
    if (!PyArg_ParseTuple(arguments, "ss:input", &name, &type)) return NULL;
    return wrap_value(self, frit_input(graph_of(self), name, type));
}

static bool add_weight(frit_weights *weights, PyObject *key, PyObject *described) {
    const char *name = PyUnicode_AsUTF8(key);
    memory given;
    if (!name || !read_memory(described, &given)) return false;
    if (given.is_strided) return PyErr_Format(PyExc_ValueError, "a weight takes no strides");
    frit_status status =
        frit_weights_add(weights, name, given.dtype, given.rank, given.shape, given.data);
    return status == FRIT_OK || raise_status(status, frit_weights_error(weights));
}

/* Programs that were compiled before keep the weights that they had. */
static PyObject *set_weights(PyObject *self, PyObject *arguments) {
    PyObject *given, *name, *described;
    if (!PyArg_ParseTuple(arguments, "O!:set_weights", &PyDict_Type, &given)) return NULL;
    frit_weights *weights = frit_weights_new();
    bool added = weights || PyErr_NoMemory();
    for (Py_ssize_t at = 0; added && PyDict_Next(given, &at, &name, &described);)
        added = add_weight(weights, name, described);
    if (added) frit_graph_set_weights(graph_of(self), weights);
    frit_weights_free(weights);
    return added ? Py_NewRef(Py_None) : NULL;
}

static PyObject *add_output(PyObject *self, PyObject *arguments) {
    const char *name;
    value_object *value;
    if (!PyArg_ParseTuple(arguments, "sO!:output", &name, &value_type, &value)) return NULL;
    frit_output(graph_of(self), name, value->value);
    return none_if_sound(self);
}

static PyObject *apply(PyObject *self, PyObject *arguments) {
    const char *op, *attributes;
    PyObject *given, *wrapped = NULL;
    value_list operands = {0};
    if (PyArg_ParseTuple(arguments, "sO!s:apply", &op, &PyTuple_Type, &given, &attributes) &&
        unwrap_values(given, &operands)) {
        const frit_value *results;
        int count = frit_apply_listed(graph_of(self), op, operands.count, operands.items,
                                      attributes, &results);
        wrapped = wrap_values(self, frit_graph_status(graph_of(self)),
                              (value_list){count, (frit_value *)results});
    }
    release(operands);
    return wrapped;
}

/* Takes outputs, inputs, and a seed for each output, or in forward mode for each input. */
static PyObject *derive(PyObject *self, PyObject *arguments, bool is_forward) {
    PyObject *given[3], *wrapped = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!O!", &PyTuple_Type, &given[0], &PyTuple_Type, &given[1],
                          &PyTuple_Type, &given[2]))
        return NULL;
    if (PyTuple_GET_SIZE(given[is_forward]) != PyTuple_GET_SIZE(given[2]))
        return PyErr_Format(PyExc_ValueError, "there are too many seeds, or too few");
    value_list outputs = {0}, inputs = {0}, seeds = {0}, results = {0};
    if (unwrap_values(given[0], &outputs) && unwrap_values(given[1], &inputs) &&
        unwrap_values(given[2], &seeds) &&
        reserve(&results, is_forward ? outputs.count : inputs.count)) {
        frit_graph *graph = graph_of(self);
        frit_status status = is_forward
                                 ? frit_jvp(graph, outputs.count, outputs.items, inputs.count,
                                            inputs.items, seeds.items, results.items)
                                 : frit_vjp(graph, outputs.count, outputs.items, seeds.items,
                                            inputs.count, inputs.items, results.items);
        wrapped = wrap_values(self, status, results);
    }
    release(outputs);
    release(inputs);
    release(seeds);
    release(results);
    return wrapped;
}

static PyObject *jvp(PyObject *self, PyObject *arguments) {
    return derive(self, arguments, true);
}

static PyObject *vjp(PyObject *self, PyObject *arguments) {
    return derive(self, arguments, false);
}

/* Applies another graph as one op, and takes that graph's weights in place of its own. */
static PyObject *call(PyObject *self, PyObject *arguments) {
    PyObject *other, *given, *wrapped = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!:call", &graph_type, &other, &PyTuple_Type, &given))
        return NULL;
    frit_graph *region = graph_of(other);
    value_list operands = {0}, results = {0};
    if (unwrap_values(given, &operands) && reserve(&results, frit_graph_output_count(region))) {
        frit_graph_set_weights(graph_of(self), frit_graph_weights(region));
        frit_status status =
            frit_apply_regions(graph_of(self), "composite", operands.count, operands.items,
                               "name=\"call\"", 1, &region, results.count, results.items);
        wrapped = wrap_values(self, status, results);
    }
    release(operands);
    release(results);
    return wrapped;
}

/* ---- Whole graphs ---- */

/* Takes ownership of the graph. */
static PyObject *wrap_graph(frit_graph *graph) {
    if (!graph) return PyErr_NoMemory();
    graph_object *wrapped = frit_graph_status(graph) == FRIT_OK
                                ? PyObject_New(graph_object, &graph_type)
                                : raise_from(graph);
    if (wrapped) {
        wrapped->graph = graph;
    } else {
        frit_graph_free(graph);
    }
    return (PyObject *)wrapped;
}

static PyObject *new_graph(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *keywords) {
    bool bare = PyArg_ParseTupleAndKeywords(arguments, keywords, ":Graph", (char *[]){NULL});
    return bare ? wrap_graph(frit_graph_new()) : NULL;
}

static void free_graph(PyObject *self) {
    frit_graph_free(graph_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *halves(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    PyObject *forward = wrap_graph(frit_graph_forward_half(graph_of(self)));
    PyObject *backward = forward ? wrap_graph(frit_graph_backward_half(graph_of(self))) : NULL;
    return Py_BuildValue("NN", forward, backward);
}

static PyObject *list_names(const frit_graph *graph, int count,
                            const char *name_at(const frit_graph *graph, int index)) {
    PyObject *names = PyTuple_New(count);
    for (int i = 0; names && i < count; i++) {
        PyObject *name = PyUnicode_FromString(name_at(graph, i));
        if (!name || PyTuple_SetItem(names, i, name) < 0) Py_CLEAR(names);
    }
    return names;
}

static PyObject *get_input_names(PyObject *self, void *Py_UNUSED(closure)) {
    const frit_graph *graph = graph_of(self);
    return list_names(graph, frit_graph_input_count(graph), frit_graph_input_name);
}

static PyObject *get_inputs(PyObject *self, void *Py_UNUSED(closure)) {
    value_list inputs = {0};
    if (!reserve(&inputs, frit_graph_input_count(graph_of(self)))) return NULL;
    for (int i = 0; i < inputs.count; i++) inputs.items[i] = frit_graph_input(graph_of(self), i);
    PyObject *wrapped = wrap_values(self, FRIT_OK, inputs);
    release(inputs);
    return wrapped;
}

static PyObject *get_output_names(PyObject *self, void *Py_UNUSED(closure)) {
    const frit_graph *graph = graph_of(self);
    return list_names(graph, frit_graph_output_count(graph), frit_graph_output_name);
}

static PyObject *show(PyObject *self, PyObject *arguments) {
    const char *stage;
    if (!PyArg_ParseTuple(arguments, "s:show", &stage)) return NULL;
    const char *text = frit_show(graph_of(self), NULL, stage);
    return text ? PyUnicode_FromString(text) : raise_from(graph_of(self));
}

static PyObject *compile_graph(PyObject *self, PyObject *arguments) {
    const char *device;
    int strict, threads, tf32;
    if (!PyArg_ParseTuple(arguments, "spip:compile", &device, &strict, &threads, &tf32))
        return NULL;
    frit_options *options = new_options();
    if (!options) return PyErr_NoMemory();
    frit_options_set_device(options, device);
    frit_options_set_strict(options, strict);
    frit_options_set_threads(options, threads);
    frit_options_set_tf32(options, tf32);
    PyThreadState *thread = PyEval_SaveThread();
    frit_program *program = frit_compile(graph_of(self), options);
    PyEval_RestoreThread(thread);
    frit_options_free(options);
    return program ? wrap_program(program) : raise_from(graph_of(self));
}

static PyMethodDef methods[] = {
    {"set_origin", set_origin, METH_VARARGS, NULL},
    {"input", add_input, METH_VARARGS, NULL},
    {"set_weights", set_weights, METH_VARARGS, NULL},
    {"output", add_output, METH_VARARGS, NULL},
    {"apply", apply, METH_VARARGS, NULL},
    {"jvp", jvp, METH_VARARGS, NULL},
    {"call", call, METH_VARARGS, NULL},
    {"vjp", vjp, METH_VARARGS, NULL},
    {"halves", halves, METH_NOARGS, NULL},
    {"show", show, METH_VARARGS, NULL},
    {"compile", compile_graph, METH_VARARGS, NULL},
    {0},
};

PyTypeObject graph_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "frit._native.Graph",
    .tp_basicsize = sizeof(graph_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = new_graph,
    .tp_dealloc = free_graph,
    .tp_methods = methods,
    .tp_getset = (PyGetSetDef[]){{.name = "input_names", .get = get_input_names},
                                 {.name = "inputs", .get = get_inputs},
                                 {.name = "output_names", .get = get_output_names},
                                 {0}},
};
