/* The module itself, and its exceptions. */
#include "native.h"

imports imported;

static PyObject *exception_for(frit_status status) {
    switch (status) {
    case FRIT_ERROR_ARGUMENT:
    case FRIT_ERROR_FORMAT: return PyExc_ValueError;
    case FRIT_ERROR_FILE: return PyExc_OSError;
    case FRIT_ERROR_UNSUPPORTED: return PyExc_NotImplementedError;
    case FRIT_ERROR_FAULT: return PyExc_IndexError;
    case FRIT_ERROR_MEMORY: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
    }
}

void *raise_status(frit_status status, const char *message) {
    /* Ctrl-C is the better account of why the compiler stopped. */
    if (status == FRIT_ERROR_COMPILER && (PyErr_Occurred() || PyErr_CheckSignals() < 0))
        return NULL;
    return PyErr_Format(exception_for(status), "%s", message); /* which replaces bad UTF-8 */
}

static int handle_signals(void *Py_UNUSED(data)) {
    PyGILState_STATE state = PyGILState_Ensure();
    int raised = PyErr_CheckSignals();
    PyGILState_Release(state);
    return raised;
}

frit_options *new_options(void) {
    frit_options *options = frit_options_new();
    frit_options_set_interrupt(options, handle_signals, NULL);
    return options;
}

static PyObject *import_from(const char *module_name, const char *name) {
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *object = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return object;
}

static bool import_all(void) {
    imported.empty = import_from("numpy", "empty");
    imported.numpy_dtype = imported.empty ? import_from("frit._arrays", "numpy_dtype") : NULL;
    imported.conform = imported.numpy_dtype ? import_from("frit._arrays", "conform") : NULL;
    imported.writable = imported.conform ? import_from("frit._arrays", "writable") : NULL;
    imported.show = imported.writable ? import_from("frit._arrays", "show") : NULL;
    return imported.show;
}

static PyMethodDef functions[] = {
    {"compile", compile, METH_VARARGS, NULL}, {"export", export, METH_VARARGS, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "frit._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = import_all() ? PyModule_Create(&definition) : NULL;
    if (module &&
        (PyModule_AddType(module, &compiled_type) < 0 ||
         PyModule_AddType(module, &graph_type) < 0 || PyModule_AddType(module, &value_type) < 0 ||
         !add_lazy_tensors(module) || PyModule_AddFunctions(module, gpu_functions) < 0 ||
         PyModule_AddFunctions(module, dlpack_functions) < 0 ||
         PyModule_AddStringConstant(module, "__version__", frit_version()) < 0))
        Py_CLEAR(module);
    return module;
}
