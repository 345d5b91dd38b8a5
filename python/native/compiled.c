/* Compiling or exporting a model, and describing its inputs and outputs. */
#include "native.h"

#include <structmember.h>

/* ---- Descriptions ---- */

static PyObject *decode(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

static PyObject *describe_dtype(frit_dtype dtype) {
    return PyObject_CallFunction(imported.numpy_dtype, "s", frit_dtype_name(dtype));
}

static PyObject *describe_extent(frit_value value, int axis) {
    int64_t extent = frit_value_extent(value, axis, NULL);
    if (extent >= 0) return PyLong_FromLongLong(extent);
    int length = frit_value_extent_text(value, axis, NULL, 0);
    char *text = length < 0 ? NULL : PyMem_Malloc((size_t)length + 1);
    bool written = text && frit_value_extent_text(value, axis, text, (size_t)length + 1) >= 0;
    PyObject *described = written ? decode(text) : PyErr_NoMemory();
    PyMem_Free(text);
    return described;
}

PyObject *describe_shape(frit_value value) {
    int rank = frit_value_rank(value);
    PyObject *shape = PyTuple_New(rank);
    for (int axis = 0; shape && axis < rank; axis++) {
        PyObject *extent = describe_extent(value, axis);
        if (!extent || PyTuple_SetItem(shape, axis, extent) < 0) Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *describe(const char *name, frit_value value) {
    PyObject *decoded = decode(name);
    PyObject *dtype = decoded ? describe_dtype(frit_value_dtype(value)) : NULL;
    return Py_BuildValue("NNN", decoded, dtype, dtype ? describe_shape(value) : NULL);
}

static PyObject *describe_all(const frit_graph *graph, int count,
                              const char *name_at(const frit_graph *graph, int index),
                              frit_value value_at(const frit_graph *graph, int index)) {
    PyObject *all = PyTuple_New(count);
    for (int i = 0; all && i < count; i++) {
        PyObject *description = describe(name_at(graph, i), value_at(graph, i));
        if (!description || PyTuple_SetItem(all, i, description) < 0) Py_CLEAR(all);
    }
    return all;
}

/* ---- Compiling ---- */

static bool set_sizes(frit_options *options, PyObject *sizes,
                      frit_status set(frit_options *, const char *, int64_t)) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(sizes); i++) {
        const char *symbol;
        long long size;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(sizes, i), "sL:sizes", &symbol, &size)) return false;
        set(options, symbol, size);
    }
    return true;
}

/* A wrong option sticks, and is reported by compiling. */
static frit_options *make_options(const char *device, const char *target, int strict,
                                  PyObject *sizes, PyObject *limits, int threads) {
    frit_options *options = new_options();
    if (!options) return (void *)PyErr_NoMemory();
    frit_options_set_device(options, device);
    frit_options_set_target(options, target);
    frit_options_set_strict(options, strict);
    frit_options_set_threads(options, threads);
    if (set_sizes(options, sizes, frit_options_bind) &&
        set_sizes(options, limits, frit_options_limit))
        return options;
    frit_options_free(options);
    return NULL;
}

/* Reading one needs no GIL. */
typedef struct model {
    PyObject *source; /* a compiled program, or bytes: a path, or else an ONNX model */
    int is_path;
    PyObject *inputs; /* a name and then a type for each, all ending in a zero byte */
} model;

static frit_graph *read_model(model given) {
    if (Py_IS_TYPE(given.source, &compiled_type))
        return frit_graph_copy(frit_program_graph(((compiled *)given.source)->program));
    const char *bytes = PyBytes_AS_STRING(given.source), *name = PyBytes_AS_STRING(given.inputs);
    const char *end = name + PyBytes_GET_SIZE(given.inputs);
    if (given.is_path && name == end) return frit_graph_load(bytes);
    frit_graph *graph = frit_graph_new();
    for (const char *type; name < end; name = strchr(type, 0) + 1) {
        type = strchr(name, 0) + 1;
        frit_input(graph, name, type);
    }
    frit_graph_read_onnx(graph, given.is_path ? NULL : bytes,
                         (size_t)PyBytes_GET_SIZE(given.source), given.is_path ? bytes : NULL);
    return graph;
}

/* Frees the graph, and returns whether the last call on it succeeded. */
static bool conclude(frit_graph *graph) {
    bool is_sound = frit_graph_status(graph) == FRIT_OK;
    if (!graph) PyErr_NoMemory();
    if (graph && !is_sound) raise_status(frit_graph_status(graph), frit_graph_error(graph));
    frit_graph_free(graph);
    return is_sound;
}

static frit_program *compile_model(model given, const frit_options *options) {
    PyThreadState *thread = PyEval_SaveThread();
    frit_graph *graph = read_model(given);
    frit_program *program = frit_compile(graph, options);
    PyEval_RestoreThread(thread);
    conclude(graph);
    return program;
}

static bool describe_ports(compiled *self) {
    const frit_graph *graph = frit_program_graph(self->program);
    self->inputs =
        describe_all(graph, frit_graph_input_count(graph), frit_graph_input_name, frit_graph_input);
    if (!self->inputs) return false;
    self->outputs = describe_all(graph, frit_graph_output_count(graph), frit_graph_output_name,
                                 frit_graph_output);
    self->written = self->outputs ? PyTuple_New(frit_graph_input_count(graph)) : NULL;
    for (int i = 0; self->written && i < frit_graph_input_count(graph); i++)
        PyTuple_SET_ITEM(self->written, i, PyBool_FromLong(frit_graph_input_is_written(graph, i)));
    return self->written;
}

PyObject *wrap_program(frit_program *program) {
    compiled *self = (compiled *)PyType_GenericAlloc(&compiled_type, 0);
    if (!self) {
        frit_program_free(program);
        return NULL;
    }
    self->program = program;
    if (!describe_ports(self)) Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *compile(PyObject *Py_UNUSED(module), PyObject *arguments) {
    model given;
    PyObject *sizes, *limits;
    const char *device, *target;
    int strict, threads, tf32;
    if (!PyArg_ParseTuple(arguments, "OpSsspO!O!ip:load", &given.source, &given.is_path,
                          &given.inputs, &device, &target, &strict, &PyTuple_Type, &sizes,
                          &PyTuple_Type, &limits, &threads, &tf32))
        return NULL;
    frit_options *options = make_options(device, target, strict, sizes, limits, threads);
    frit_options_set_tf32(options, tf32);
    frit_program *program = options ? compile_model(given, options) : NULL;
    frit_options_free(options);
    return program ? wrap_program(program) : NULL;
}

PyObject *export(PyObject *Py_UNUSED(module), PyObject *arguments) {
    model given;
    PyObject *sizes, *limits;
    const char *folder, *target, *prefix;
    int strict, shared;
    if (!PyArg_ParseTuple(arguments, "OpSyspO!O!sp:export", &given.source, &given.is_path,
                          &given.inputs, &folder, &target, &strict, &PyTuple_Type, &sizes,
                          &PyTuple_Type, &limits, &prefix, &shared))
        return NULL;
    frit_options *options = make_options("cpu", target, strict, sizes, limits, 0);
    frit_options_set_prefix(options, prefix);
    frit_options_set_shared(options, shared);
    bool done = options != NULL;
    if (done) {
        PyThreadState *thread = PyEval_SaveThread();
        frit_graph *graph = read_model(given);
        frit_export(graph, options, folder, NULL);
        PyEval_RestoreThread(thread);
        done = conclude(graph);
    }
    frit_options_free(options);
    return done ? Py_NewRef(Py_None) : NULL;
}

/* ---- The type ---- */

static void deallocate(PyObject *object) {
    compiled *self = (compiled *)object;
    free_runners(self);
    frit_program_free(self->program);
    Py_XDECREF(self->inputs);
    Py_XDECREF(self->outputs);
    Py_XDECREF(self->written);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *save(PyObject *self, PyObject *arguments) {
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y:save", &path)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    frit_graph *graph = read_model((model){.source = self});
    frit_graph_save(graph, path);
    PyEval_RestoreThread(thread);
    return conclude(graph) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"run", run, METH_VARARGS, NULL},         {"profile", profile, METH_VARARGS, NULL},
    {"execute", execute, METH_VARARGS, NULL}, {"launch", launch, METH_VARARGS, NULL},
    {"save", save, METH_VARARGS, NULL},       {0}};

static PyMemberDef members[] = {
    {"inputs", T_OBJECT_EX, offsetof(compiled, inputs), READONLY, NULL},
    {"outputs", T_OBJECT_EX, offsetof(compiled, outputs), READONLY, NULL},
    {"written", T_OBJECT_EX, offsetof(compiled, written), READONLY, NULL},
    {0},
};

PyTypeObject compiled_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "frit._native.Compiled",
    .tp_basicsize = sizeof(compiled),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = deallocate,
    .tp_methods = methods,
    .tp_members = members,
};
