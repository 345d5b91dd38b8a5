/* Queuing a program's run on memory of its GPU. The caller answers for the addresses, and keeps
 * them from other use until the work is queued. */
#include "native.h"

/* ---- The device itself ---- */

/* Frees the handle, and returns whether the last call on it succeeded. */
static bool conclude(frit_gpu *gpu) {
    bool is_sound = frit_gpu_status(gpu) == FRIT_OK;
    if (!gpu) PyErr_NoMemory();
    if (gpu && !is_sound) raise_status(frit_gpu_status(gpu), frit_gpu_error(gpu));
    frit_gpu_free(gpu);
    return is_sound;
}

static PyObject *wait_for(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *device;
    if (!PyArg_ParseTuple(arguments, "s:wait_for", &device)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    frit_gpu *gpu = frit_gpu_open(device);
    frit_gpu_wait(gpu);
    PyEval_RestoreThread(thread);
    return conclude(gpu) ? Py_NewRef(Py_None) : NULL;
}

static int read_address(PyObject *integer, void *address) {
    *(void **)address = PyLong_AsVoidPtr(integer);
    return !PyErr_Occurred();
}

static PyObject *copy_within(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *device;
    void *to, *from;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(arguments, "sO&O&n:copy_within", &device, read_address, &to, read_address,
                          &from, &bytes))
        return NULL;
    frit_gpu *gpu = frit_gpu_open(device);
    frit_gpu_copy(gpu, to, from, (size_t)bytes);
    return conclude(gpu) ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef gpu_functions[] = {{"wait_for", wait_for, METH_VARARGS, NULL},
                               {"copy_within", copy_within, METH_VARARGS, NULL},
                               {0}};

/* ---- Runs ---- */

typedef struct launching {
    const frit_graph *graph;
    const char *device;
    PyObject *inputs, *place_output;
    void *stream;
    frit_context *context;
} launching;

static int64_t bits_of(const memory *given) {
    int64_t bits = frit_dtype_bits(given->dtype);
    for (int axis = 0; axis < given->rank; axis++)
        if (__builtin_mul_overflow(bits, given->shape[axis], &bits)) bits = INT64_MAX;
    return bits;
}

/* A tensor with no elements may have no address, and then counts as the host's. */
static bool bind(const launching *job, bool is_output, int index, const memory *given) {
    const int64_t *strides = given->is_strided ? given->strides : NULL;
    if (!given->data)
        return succeeded(job->context,
                         (is_output ? frit_set_output_at : frit_set_writable_input_at)(
                             job->context, index, given->dtype, given->rank, given->shape, strides,
                             given->data));
    const char *name =
        (is_output ? frit_graph_output_name : frit_graph_input_name)(job->graph, index);
    return succeeded(job->context, (is_output ? frit_set_device_output : frit_set_device_input)(
                                       job->context, name, given->dtype, given->rank, given->shape,
                                       strides, given->data));
}

/* Asks the caller where an output goes. */
static bool place(const launching *job, int index, memory *given) {
    frit_value value = frit_graph_output(job->graph, index);
    const int64_t *shape = frit_output_shape(job->context, index);
    if (!shape) return succeeded(job->context, frit_context_status(job->context));
    PyObject *described = PyObject_CallFunction(job->place_output, "isN", index,
                                                frit_dtype_name(frit_value_dtype(value)),
                                                tuple_of(frit_value_rank(value), shape));
    bool placed = described && read_memory(described, given);
    Py_XDECREF(described);
    return placed;
}

/* For an output whose shape depends on data, which the context has kept on the host. */
static bool send_output(const launching *job, int index) {
    memory given = {0};
    if (!place(job, index, &given)) return false;
    if (given.is_strided)
        return PyErr_Format(
            PyExc_ValueError,
            "the shape of output \"%s\" depends on data, so its memory must be dense",
            frit_graph_output_name(job->graph, index));
    frit_gpu *gpu = frit_gpu_open(job->device);
    if (job->stream) frit_gpu_set_stream(gpu, job->stream);
    frit_gpu_upload(gpu, given.data, frit_output_data(job->context, index),
                    (size_t)(bits_of(&given) + 7) / 8);
    return conclude(gpu);
}

static bool bind_and_run(const launching *job) {
    int output_count = frit_graph_output_count(job->graph);
    memory given = {0};
    for (int i = 0; i < PyList_GET_SIZE(job->inputs); i++)
        if (!read_memory(PyList_GET_ITEM(job->inputs, i), &given) || !bind(job, false, i, &given))
            return false;
    for (int i = 0; i < output_count; i++)
        if (!frit_graph_output_depends_on_data(job->graph, i) &&
            !(place(job, i, &given) && bind(job, true, i, &given)))
            return false;
    if (job->stream && !succeeded(job->context, frit_context_set_stream(job->context, job->stream)))
        return false;
    if (!run_context(job->context)) return false;
    for (int i = 0; i < output_count; i++)
        if (frit_graph_output_depends_on_data(job->graph, i) && !send_output(job, i)) return false;
    return true;
}

PyObject *launch(PyObject *object, PyObject *arguments) {
    compiled *self = (compiled *)object;
    launching job = {.graph = frit_program_graph(self->program)};
    if (!PyArg_ParseTuple(arguments, "sO!OO&:launch", &job.device, &PyList_Type, &job.inputs,
                          &job.place_output, read_address, &job.stream))
        return NULL;
    runner *taken = take_runner(self, job.stream);
    if (!taken) return NULL;
    job.context = taken->context;
    bool ran = bind_and_run(&job);
    return_runner(self, taken);
    return ran ? Py_NewRef(Py_None) : NULL;
}
