/* Python's objects, as prologues and epilogues see them. A callback that fails may leave an
 * exception set. */
#include "lazy.h"

enum { MOST_AXES = sizeof((frit_object_tensor){0}.shape) / sizeof(int64_t) };

static void hold(void *Py_UNUSED(data), frit_object object) {
    Py_INCREF((PyObject *)object);
}

static void release(void *Py_UNUSED(data), frit_object object) {
    Py_DECREF((PyObject *)object);
}

static frit_object_kind kind(void *Py_UNUSED(data), frit_object given) {
    PyObject *object = given;
    if (object == Py_None) return FRIT_OBJECT_NONE;
    if (PyBool_Check(object)) return FRIT_OBJECT_BOOL;
    if (PyLong_CheckExact(object)) return FRIT_OBJECT_INTEGER;
    if (PyFloat_CheckExact(object)) return FRIT_OBJECT_REAL;
    if (PyComplex_CheckExact(object)) return FRIT_OBJECT_COMPLEX;
    if (PyUnicode_CheckExact(object)) return FRIT_OBJECT_STRING;
    if (PySlice_Check(object)) return FRIT_OBJECT_SLICE;
    if (PyTuple_CheckExact(object)) return FRIT_OBJECT_TUPLE;
    if (PyList_CheckExact(object)) return FRIT_OBJECT_LIST;
    return PyDict_CheckExact(object) ? FRIT_OBJECT_DICT : FRIT_OBJECT_OTHER;
}

/* ---- Containers and records ---- */

static int length(void *Py_UNUSED(data), frit_object container, int64_t *count) {
    *count = PyObject_Length(container);
    return *count >= 0;
}

static frit_object element(void *Py_UNUSED(data), frit_object sequence, int64_t index) {
    return PySequence_GetItem(sequence, index);
}

static PyObject *variables_of(PyObject *object) {
    if (!object) return Py_XNewRef(PyEval_GetLocals());
    return PyType_Check(object) ? PyObject_GetAttrString(object, "__dict__")
                                : PyObject_GenericGetDict(object, NULL);
}

/* A module is whatever has the methods of PyTorch's. */
static frit_object get(void *Py_UNUSED(data), frit_access access, frit_object given,
                       frit_object key) {
    PyObject *object = given;
    switch (access) {
    case FRIT_ACCESS_ATTRIBUTE: return PyObject_GetAttr(object, key);
    case FRIT_ACCESS_ITEM: return PyObject_GetItem(object, key);
    case FRIT_ACCESS_PARAMETER: return PyObject_CallMethod(object, "get_parameter", "(O)", key);
    case FRIT_ACCESS_BUFFER: return PyObject_CallMethod(object, "get_buffer", "(O)", key);
    case FRIT_ACCESS_SUBMODULE: return PyObject_CallMethod(object, "get_submodule", "(O)", key);
    case FRIT_ACCESS_TYPE: return Py_NewRef(Py_TYPE(object));
    case FRIT_ACCESS_VARIABLES: return variables_of(object);
    case FRIT_ACCESS_KEYS: return PySequence_Tuple(object);
    case FRIT_ACCESS_ITERATOR: return PyObject_GetIter(object);
    case FRIT_ACCESS_NEXT: return PyIter_Check(object) ? PyIter_Next(object) : NULL;
    case FRIT_ACCESS_WRAPPER: return Py_NewRef(object);
    case FRIT_ACCESS_NUMBER: return PyObject_CallMethod(object, "item", NULL);
    }
    return NULL;
}

static int set(void *Py_UNUSED(data), frit_access access, frit_object object, frit_object key,
               frit_object value) {
    if (access == FRIT_ACCESS_ITEM) return PyObject_SetItem(object, key, value) == 0;
    return PyObject_SetAttr(object, key, value) == 0;
}

static int compare(void *Py_UNUSED(data), frit_object a, frit_relation relation, frit_object b) {
    static const int comparisons[] = {Py_LT, Py_LE, Py_EQ, Py_NE, Py_GT, Py_GE};
    if (relation == FRIT_RELATION_IS) return a == b;
    if (PyErr_Occurred()) return false;
    if (relation == FRIT_RELATION_INSTANCE) return PyObject_IsInstance(a, b) == 1;
    if (relation == FRIT_RELATION_LACKS) return PySequence_Contains(a, b) == 0;
    PyObject *answer = PyObject_RichCompare(a, b, comparisons[relation]);
    int holds = answer && PyObject_IsTrue(answer) == 1;
    Py_XDECREF(answer);
    return holds;
}

static int number(void *Py_UNUSED(data), frit_object given, int64_t *integer, double parts[2]) {
    PyObject *object = given;
    if (PyLong_Check(object)) {
        *integer = PyLong_AsLongLong(object);
        return *integer != -1 || !PyErr_Occurred();
    }
    if (!PyFloat_Check(object) && !PyComplex_Check(object)) return false;
    parts[0] = PyComplex_RealAsDouble(object);
    parts[1] = PyComplex_Check(object) ? PyComplex_ImagAsDouble(object) : 0;
    return true;
}

static PyObject *make_dict(int count, const frit_object *items) {
    PyObject *dict = PyDict_New();
    for (int i = 0; dict && i < count; i += 2)
        if (PyDict_SetItem(dict, items[i], items[i + 1]) < 0) Py_CLEAR(dict);
    return dict;
}

static frit_object make(void *Py_UNUSED(data), frit_object_kind wanted, int count,
                        const frit_object *items) {
    if (wanted == FRIT_OBJECT_DICT) return make_dict(count, items);
    if (wanted == FRIT_OBJECT_OTHER)
        return PyObject_CallFunction(host_hooks.make_record, "ON", items[0],
                                     make_dict(count - 1, items + 1));
    PyObject *made = wanted == FRIT_OBJECT_LIST ? PyList_New(count) : PyTuple_New(count);
    for (int i = 0; made && i < count; i++)
        PySequence_Fast_ITEMS(made)[i] = Py_NewRef((PyObject *)items[i]);
    return made;
}

/* ---- Tensors. Python makes a frit.Tensor of any that is not one, or a plain NumPy array. ---- */

static const tensor_object *as_tensor(PyObject *object) {
    return Py_IS_TYPE(object, hooks.tensor_type) ? (tensor_object *)object : NULL;
}

static bool describe_array(const frit_array *array, frit_object_tensor *tensor) {
    if (!array) return false;
    tensor->dtype = frit_array_dtype(array);
    tensor->rank = frit_array_rank(array);
    tensor->device = gpu_of(array);
    memcpy(tensor->shape, frit_array_shape(array), tensor->rank * sizeof *tensor->shape);
    return true;
}

/* A NumPy array's memory lasts as long as it does. No exception is left set. */
static bool describe_numpy(PyObject *object, bool with_elements, frit_object_tensor *tensor) {
    Py_buffer view;
    if (!Py_IS_TYPE(object, host_hooks.array_type)) return false;
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    tensor->dtype = dtype_of_view(&view);
    bool is_plain = tensor->dtype && view.ndim <= MOST_AXES &&
                    !(with_elements && tensor->dtype == FRIT_BOOL && !holds_plain_bools(&view));
    for (int axis = 0; is_plain && axis < view.ndim; axis++) {
        tensor->shape[axis] = view.shape[axis];
        tensor->strides[axis] = view.strides[axis];
    }
    tensor->rank = view.ndim;
    tensor->data = view.buf;
    tensor->is_strided = is_plain;
    PyBuffer_Release(&view);
    return is_plain;
}

static bool is_foreign(PyObject *object) {
    return host_hooks.foreign_type && PyObject_TypeCheck(object, host_hooks.foreign_type);
}

/* It counts as a subtype, so that no version for frit's own tensors takes it. */
static bool describe_foreign(PyObject *object, frit_object_tensor *tensor) {
    PyObject *answer = PyObject_CallOneArg(host_hooks.foreign_memory, object), *described;
    memory given;
    bool found =
        answer &&
        PyArg_ParseTuple(answer, "Ops", &described, &tensor->requires_grad, &tensor->device) &&
        read_memory(described, &given) && given.rank <= MOST_AXES;
    Py_XDECREF(answer);
    if (!found) return false;
    tensor->dtype = given.dtype;
    tensor->rank = given.rank;
    tensor->data = given.data;
    tensor->is_subtype = true;
    tensor->is_strided = given.is_strided;
    memcpy(tensor->shape, given.shape, given.rank * sizeof *given.shape);
    if (given.is_strided) memcpy(tensor->strides, given.strides, given.rank * sizeof *given.shape);
    return true;
}

static int describe(void *Py_UNUSED(data), frit_object object, frit_object_tensor *tensor) {
    if (as_tensor(object)) return describe_array(as_tensor(object)->array, tensor);
    if (describe_numpy(object, false, tensor)) return true;
    if (is_foreign(object)) return describe_foreign(object, tensor);
    PyObject *answer = PyObject_CallOneArg(host_hooks.describe, object), *made;
    bool found = answer && PyArg_ParseTuple(answer, "O!pp", hooks.tensor_type, &made,
                                            &tensor->requires_grad, &tensor->is_subtype);
    found = found && describe_array(as_tensor(made)->array, tensor);
    Py_XDECREF(answer);
    return found;
}

static PyObject *elements_of_own(const tensor_object *own, frit_object_tensor *tensor) {
    PyObject *storage = own && own->array ? storage_of(own, false) : NULL;
    if (!storage) return NULL;
    describe_array(((storage_object *)storage)->array, tensor);
    tensor->data = ((storage_object *)storage)->data;
    return storage;
}

static bool is_shared(const tensor_object *own) {
    return own && own->memory && own->memory != Py_None;
}

static PyObject *memory_of(PyObject *object) {
    const tensor_object *own = as_tensor(object);
    return is_shared(own) && !gpu_of(own->array) ? own->memory : object;
}

static frit_object elements(void *Py_UNUSED(data), frit_object given, frit_object_tensor *tensor) {
    PyObject *object = memory_of(given);
    if (as_tensor(object)) return elements_of_own(as_tensor(object), tensor);
    if (describe_numpy(object, true, tensor)) return Py_NewRef(object);
    if (is_foreign(object)) return describe_foreign(object, tensor) ? Py_NewRef(object) : NULL;
    PyObject *copy = PyObject_CallOneArg(host_hooks.copy, object);
    PyObject *storage = copy ? elements_of_own(as_tensor(copy), tensor) : NULL;
    Py_XDECREF(copy);
    return storage;
}

static frit_object new_tensor(void *Py_UNUSED(data), frit_dtype dtype, int rank,
                              const int64_t *shape, void **room) {
    if (!enter_stream()) return NULL;
    frit_array *array = frit_array_new(stream, dtype, rank, shape, NULL, NULL);
    if (!array) return fail_in_stream();
    *room = frit_array_writable_data(array);
    leave_stream();
    return wrap_array(array);
}

static bool span_of_foreign(PyObject *object, uintptr_t ends[2]) {
    frit_object_tensor x = {0};
    if (!describe_foreign(object, &x) || !x.is_strided) return false;
    ends[0] = (uintptr_t)x.data;
    ends[1] = ends[0] + frit_dtype_size(x.dtype);
    bool is_empty = false;
    for (int axis = 0; axis < x.rank; axis++) {
        ends[x.strides[axis] > 0] += (x.shape[axis] - 1) * x.strides[axis];
        is_empty |= x.shape[axis] == 0;
    }
    if (is_empty) ends[1] = ends[0];
    return true;
}

static bool span_on_gpu(frit_array *shared, uintptr_t ends[2]) {
    size_t bytes = frit_dtype_size(frit_array_dtype(shared));
    for (int axis = 0; axis < frit_array_rank(shared); axis++)
        bytes *= frit_array_shape(shared)[axis];
    ends[0] = (uintptr_t)frit_array_data(shared);
    ends[1] = ends[0] + bytes;
    return true;
}

static int span(void *Py_UNUSED(data), frit_object given, uintptr_t ends[2]) {
    PyObject *object = memory_of(given);
    if (is_foreign(object)) return span_of_foreign(object, ends);
    if (is_shared(as_tensor(object))) return span_on_gpu(as_tensor(object)->array, ends);
    ends[0] = (uintptr_t)object;
    ends[1] = ends[0] + 1;
    Py_buffer view;
    if (!PyObject_TypeCheck(object, host_hooks.array_type)) return true;
    if (PyObject_GetBuffer(object, &view, PyBUF_STRIDED_RO) < 0) return false;
    ends[0] = (uintptr_t)view.buf;
    ends[1] = ends[0] + (view.len ? view.itemsize : 0);
    for (int axis = 0; view.len && axis < view.ndim; axis++)
        ends[view.strides[axis] > 0] += (view.shape[axis] - 1) * view.strides[axis];
    PyBuffer_Release(&view);
    return true;
}

/* ---- The rest ---- */

static int recover(void *Py_UNUSED(data)) {
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyErr_Clear();
    return true;
}

static void *leave(void *Py_UNUSED(data)) {
    return PyEval_SaveThread();
}

static void enter(void *Py_UNUSED(data), void *thread) {
    PyEval_RestoreThread(thread);
}

python_host_hooks host_hooks;

const frit_object_host python_host = {.size = sizeof python_host,
                                      .hold = hold,
                                      .release = release,
                                      .kind = kind,
                                      .length = length,
                                      .element = element,
                                      .get = get,
                                      .set = set,
                                      .compare = compare,
                                      .number = number,
                                      .make = make,
                                      .describe = describe,
                                      .elements = elements,
                                      .new_tensor = new_tensor,
                                      .span = span,
                                      .recover = recover,
                                      .leave = leave,
                                      .enter = enter};
