/* The base of frit.Tensor, and the ways in and out for its elements. */
#include "lazy.h"

#include <structmember.h>

/* ---- Storage ---- */

const char *gpu_of(const frit_array *array) {
    const char *device = frit_array_device(array);
    return device && strcmp(device, "cpu") != 0 ? device : NULL;
}

static void free_storage(PyObject *self) {
    free_array_soon(((storage_object *)self)->array);
    Py_TYPE(self)->tp_free(self);
}

static int view_storage(PyObject *self, Py_buffer *view, int flags) {
    const storage_object *storage = (storage_object *)self;
    if (gpu_of(storage->array)) {
        view->obj = NULL;
        PyErr_Format(PyExc_BufferError, "the memory is on %s", gpu_of(storage->array));
        return -1;
    }
    int64_t bits = frit_dtype_bits(frit_array_dtype(storage->array));
    for (int axis = 0; axis < frit_array_rank(storage->array); axis++)
        bits *= frit_array_shape(storage->array)[axis];
    return PyBuffer_FillInfo(view, self, storage->data, (bits + 7) / 8, !storage->writable, flags);
}

static PyObject *get_address(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromVoidPtr(((storage_object *)self)->data);
}

PyTypeObject storage_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "frit._native.Storage",
    .tp_basicsize = sizeof(storage_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = free_storage,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = view_storage},
    .tp_getset = (PyGetSetDef[]){{.name = "address", .get = get_address}, {0}},
};

PyObject *storage_of(const tensor_object *tensor, bool writable) {
    if (!enter_stream()) return NULL;
    frit_array *array = tensor->array;
    PyThreadState *thread = frit_array_is_stored(array) ? NULL : PyEval_SaveThread();
    void *data = (void *)frit_array_data(array);
    if (thread) PyEval_RestoreThread(thread);
    if (!data) return fail_in_stream();
    bool refused = writable && !frit_array_writable_data(array);
    storage_object *storage = refused ? NULL : PyObject_New(storage_object, &storage_type);
    if (storage) {
        storage->array = frit_array_hold(array);
        storage->data = data;
        storage->writable = writable;
    }
    leave_stream();
    return refused ? Py_NewRef(Py_None) : (PyObject *)storage;
}

/* ---- Tensors ---- */

PyObject *wrap_array(frit_array *array) {
    PyObject *self = hooks.tensor_type->tp_alloc(hooks.tensor_type, 0);
    if (self) ((tensor_object *)self)->array = array;
    if (!self) free_array_soon(array);
    return self;
}

static void free_tensor(PyObject *self) {
    tensor_object *tensor = (tensor_object *)self;
    free_array_soon(tensor->array);
    Py_XDECREF(tensor->memory);
    Py_XDECREF(tensor->traced);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    const frit_array *array = ((tensor_object *)self)->array;
    if (!array) Py_RETURN_NONE;
    int rank = frit_array_rank(array);
    int64_t extents[MAX_RANK];
    memcpy(extents, frit_array_shape(array), rank * sizeof *extents);
    return tuple_of(rank, extents);
}

static PyObject *get_dtype_name(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_BuildValue("z", frit_dtype_name(frit_array_dtype(((tensor_object *)self)->array)));
}

static PyObject *get_gpu(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_BuildValue("z", gpu_of(((tensor_object *)self)->array));
}

static PyObject *get_varies(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(frit_array_varies(((tensor_object *)self)->array));
}

static PyObject *read_storage(PyObject *self, PyObject *writable) {
    return storage_of((tensor_object *)self, writable == Py_True);
}

static PyObject *become(PyObject *self, PyObject *other) {
    if (!PyObject_TypeCheck(other, &tensor_base_type))
        return PyErr_Format(PyExc_TypeError, "expected a Tensor");
    if (!enter_stream()) return NULL;
    tensor_object *tensor = (tensor_object *)self;
    frit_array *old = tensor->array;
    tensor->array = frit_array_hold(((tensor_object *)other)->array);
    frit_array_free(old);
    leave_stream();
    return Py_NewRef(self);
}

/* NumPy tries this first, and ignores how it fails, so a Ctrl-C has to be made again. */
static int view_tensor(PyObject *self, Py_buffer *view, int flags) {
    const char *gpu = gpu_of(((tensor_object *)self)->array);
    PyObject *array = gpu ? PyErr_Format(PyExc_BufferError, "the tensor is on %s", gpu)
                          : PyObject_CallMethod(self, "__array__", NULL);
    if (!array && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyErr_SetString(PyExc_BufferError, "the tensor was not computed");
        PyErr_SetInterrupt();
    }
    view->obj = NULL;
    int result = array ? PyObject_GetBuffer(array, view, flags) : -1;
    Py_XDECREF(array);
    return result;
}

PyTypeObject tensor_base_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "frit._native.TensorBase",
    .tp_basicsize = sizeof(tensor_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = free_tensor,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = view_tensor},
    .tp_methods = (PyMethodDef[]){{"_storage", read_storage, METH_O, NULL},
                                  {"_become", become, METH_O, NULL},
                                  {0}},
    .tp_members =
        (PyMemberDef[]){{"_memory", T_OBJECT, offsetof(tensor_object, memory), 0, NULL},
                        {"_traced", T_OBJECT, offsetof(tensor_object, traced), 0, NULL},
                        {"_is_part", T_BOOL, offsetof(tensor_object, is_part), 0, NULL},
                        {"_is_numpys", T_BOOL, offsetof(tensor_object, is_numpys), 0, NULL},
                        {"_is_scalar", T_BOOL, offsetof(tensor_object, is_scalar), 0, NULL},
                        {0}},
    .tp_getset = (PyGetSetDef[]){{.name = "_shape", .get = get_shape},
                                 {.name = "_dtype_name", .get = get_dtype_name},
                                 {.name = "_gpu", .get = get_gpu},
                                 {.name = "_varies", .get = get_varies},
                                 {0}},
};

/* ---- Making them ---- */

static PyObject *blank(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return wrap_array(NULL);
}

static void release_owner(void *owner) {
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)owner);
    PyGILState_Release(state);
}

/* A NumPy array's memory lasts as long as it does, so its buffer need not be held. */
static PyObject *from_numpy(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *source;
    const char *name;
    int shared;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "Osp:from_numpy", &source, &name, &shared) ||
        PyObject_GetBuffer(source, &view, PyBUF_STRIDED_RO) < 0)
        return NULL;
    int rank = Py_MIN(view.ndim, MAX_RANK);
    int64_t shape[MAX_RANK], strides[MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = view.shape[axis];
        strides[axis] = view.strides[axis];
    }
    const void *data = view.buf;
    PyBuffer_Release(&view);
    if (!enter_stream()) return NULL;
    frit_dtype dtype = frit_dtype_from_name(name);
    frit_array *array =
        shared ? frit_array_borrow(stream, dtype, rank, shape, strides, data, release_owner, source)
               : frit_array_new(stream, dtype, rank, shape, strides, data);
    if (!array) return fail_in_stream();
    if (shared) Py_INCREF(source);
    leave_stream();
    return wrap_array(array);
}

/* ---- On any device ---- */

/* Takes a device, and a `Memory` whose address counts only if there is an owner to keep alive. */
static PyObject *on_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *device;
    PyObject *described, *owner;
    memory given;
    if (!PyArg_ParseTuple(arguments, "sOO:on_device", &device, &described, &owner) ||
        !read_memory(described, &given) || !enter_stream())
        return NULL;
    frit_array *array =
        owner == Py_None ? frit_array_new_on(stream, device, given.dtype, given.rank, given.shape)
                         : frit_array_borrow_on(stream, device, given.dtype, given.rank,
                                                given.shape, given.data, release_owner, owner);
    if (!array) return fail_in_stream();
    if (owner != Py_None) Py_INCREF(owner);
    leave_stream();
    return wrap_array(array);
}

static PyObject *copy_to(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tensor_object *tensor;
    const char *device;
    if (!PyArg_ParseTuple(arguments, "O!s:copy_to", &tensor_base_type, &tensor, &device) ||
        !enter_stream())
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    frit_array *copy = frit_array_copy(tensor->array, device);
    PyEval_RestoreThread(thread);
    if (!copy) return fail_in_stream();
    leave_stream();
    return wrap_array(copy);
}

PyMethodDef tensor_functions[] = {{"blank", blank, METH_NOARGS, NULL},
                                  {"from_numpy", from_numpy, METH_VARARGS, NULL},
                                  {"on_device", on_device, METH_VARARGS, NULL},
                                  {"copy_to", copy_to, METH_VARARGS, NULL},
                                  {0}};
