/* DLPack's capsules. NumPy makes and reads those of the host's memory, and this those of GPUs. */
#include "native.h"

/* ---- The structs of dlpack.h, version 1 ---- */

typedef struct dlpack_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* in elements */
    uint64_t byte_offset;
} dlpack_tensor;

typedef struct dlpack_legacy {
    dlpack_tensor tensor;
    void *manager;
    void (*deleter)(struct dlpack_legacy *self);
} dlpack_legacy;

typedef struct dlpack_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dlpack_versioned *self);
    uint64_t flags;
    dlpack_tensor tensor;
} dlpack_versioned;

/* A capsule's names, by whether it is versioned. Its taker renames it, and then calls the deleter.
 */
static const char *const fresh[] = {"dltensor", "dltensor_versioned"};
static const char *const used[] = {"used_dltensor", "used_dltensor_versioned"};
static const char *const owned[] = {"frit.dltensor", "frit.dltensor_versioned"};

/* NULL, with no exception, unless the capsule has one of the two names. */
static void *contents(PyObject *capsule, const char *const names[2], bool *is_versioned) {
    *is_versioned = PyCapsule_IsValid(capsule, names[true]);
    const char *name = names[*is_versioned];
    return PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
}

static dlpack_tensor *tensor_in(void *managed, bool is_versioned) {
    if (!is_versioned) return managed;
    dlpack_versioned *whole = managed;
    return whole->major == 1 ? &whole->tensor : NULL;
}

static void delete_contents(PyObject *capsule, const char *const names[2]) {
    bool is_versioned;
    void *managed = contents(capsule, names, &is_versioned);
    dlpack_versioned *versioned = is_versioned ? managed : NULL;
    dlpack_legacy *legacy = is_versioned ? NULL : managed;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (versioned && versioned->deleter) versioned->deleter(versioned);
    if (legacy && legacy->deleter) legacy->deleter(legacy);
    PyErr_Restore(type, value, traceback);
}

/* ---- Giving ---- */

typedef struct loan {
    dlpack_legacy legacy;
    dlpack_versioned versioned;
    PyObject *owner;
    memory lent;
} loan;

/* Any thread may end one, even after the interpreter has. */
static void end_loan(loan *ended) {
    if (!Py_IsInitialized()) return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(ended->owner);
    PyMem_Free(ended);
    PyGILState_Release(state);
}

static void end_legacy(dlpack_legacy *self) {
    end_loan(self->manager);
}

static void end_versioned(dlpack_versioned *self) {
    end_loan(self->manager);
}

static void delete_if_untaken(PyObject *capsule) {
    delete_contents(capsule, fresh);
}

/* Takes an owner, its dense `Memory`, a type code, a device, whether to version it, and flags. */
static PyObject *to_capsule(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *owner, *described;
    dlpack_tensor tensor = {.lanes = 1};
    int is_versioned;
    unsigned long long flags;
    memory given;
    if (!PyArg_ParseTuple(arguments, "OOb(ii)pK:to_capsule", &owner, &described, &tensor.code,
                          &tensor.device_type, &tensor.device_id, &is_versioned, &flags) ||
        !read_memory(described, &given))
        return NULL;
    loan *made = PyMem_Malloc(sizeof *made);
    if (!made) return PyErr_NoMemory();
    int64_t count = 1;
    for (int axis = given.rank - 1; axis >= 0; count *= given.shape[axis--])
        given.strides[axis] = count;
    tensor.data = count ? given.data : NULL;
    tensor.rank = given.rank;
    tensor.bits = (uint8_t)(8 * frit_dtype_size(given.dtype));
    tensor.shape = made->lent.shape;
    tensor.strides = made->lent.strides;
    *made = (loan){{tensor, made, end_legacy},
                   {1, 1, made, end_versioned, flags, tensor},
                   Py_NewRef(owner),
                   given};
    PyObject *capsule =
        PyCapsule_New(is_versioned ? (void *)&made->versioned : (void *)&made->legacy,
                      fresh[is_versioned], delete_if_untaken);
    if (!capsule) end_loan(made);
    return capsule;
}

/* ---- Taking ---- */

static void delete_owned(PyObject *capsule) {
    delete_contents(capsule, owned);
}

/* Gives an owner; the device; the type's code, bits and lanes; and shape, strides, address, flags.
 */
static PyObject *from_capsule(PyObject *Py_UNUSED(module), PyObject *capsule) {
    bool is_versioned;
    void *managed = contents(capsule, fresh, &is_versioned);
    const dlpack_tensor *x = managed ? tensor_in(managed, is_versioned) : NULL;
    if (!x)
        return PyErr_Format(PyExc_BufferError, "this is no unused capsule of DLPack 1 or older");
    if (x->rank < 0 || x->rank > MAX_RANK)
        return PyErr_Format(PyExc_BufferError, "a tensor cannot have rank %d", x->rank);
    PyObject *owner = PyCapsule_New(managed, owned[is_versioned], delete_owned);
    if (!owner) return NULL;
    PyCapsule_SetName(capsule, used[is_versioned]);
    unsigned long long address = (uintptr_t)x->data + x->byte_offset;
    unsigned long long flags = is_versioned ? ((dlpack_versioned *)managed)->flags : 0;
    return Py_BuildValue("N(ii)(iii)NNKK", owner, x->device_type, x->device_id, x->code, x->bits,
                         x->lanes, tuple_of(x->rank, x->shape),
                         x->strides ? tuple_of(x->rank, x->strides) : Py_NewRef(Py_None), address,
                         flags);
}

/* For narrow floats, which NumPy carries only as integers. Changes a capsule's type code, if it
 * is the old one, and returns whether it was. */
static PyObject *recode(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    unsigned char old, code;
    if (!PyArg_ParseTuple(arguments, "Obb:recode", &capsule, &old, &code)) return NULL;
    bool is_versioned;
    void *managed = contents(capsule, fresh, &is_versioned);
    dlpack_tensor *tensor = managed ? tensor_in(managed, is_versioned) : NULL;
    bool changes = tensor && tensor->code == old;
    if (changes) tensor->code = code;
    return PyBool_FromLong(changes);
}

PyMethodDef dlpack_functions[] = {{"to_capsule", to_capsule, METH_VARARGS, NULL},
                                  {"from_capsule", from_capsule, METH_O, NULL},
                                  {"recode", recode, METH_VARARGS, NULL},
                                  {0}};
