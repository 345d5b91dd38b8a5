/* Stands before the real cuDNN, and has that rank and build its engines for a device that is only
 * described, by the JSON in $CUDNN_DEVICE. Nothing is run: each execution prints a line. */
#include <cudnn.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define REAL(function)                                                                             \
    ((decltype(&function))dlsym(dlopen("libcudnn_graph.so.9", RTLD_NOW), #function))

static cudnnBackendDescriptor_t device;

static cudnnStatus_t name_device(cudnnBackendDescriptor_t object, cudnnBackendAttributeName_t as) {
    return REAL(cudnnBackendSetAttribute)(object, as, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &device);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    const char *json = getenv("CUDNN_DEVICE");
    REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device);
    REAL(cudnnBackendSetAttribute)
    (device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, strlen(json) + 1, json);
    *handle = (cudnnHandle_t)device;
    return REAL(cudnnBackendFinalize)(device);
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    return REAL(cudnnBackendDestroyDescriptor)(handle);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) {
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t object,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values) {
    if (name == CUDNN_ATTR_ENGINEHEUR_MODE) name_device(object, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
    if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
        name_device(object, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
    if (type == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
    return REAL(cudnnBackendSetAttribute)(object, name, type, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, cudnnBackendDescriptor_t,
                                  cudnnBackendDescriptor_t) {
    puts("executed");
    return CUDNN_STATUS_SUCCESS;
}
