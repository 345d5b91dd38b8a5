/* The part of OpenCL 1.2 that frit uses. Every handle is a pointer. */
#ifndef FRIT_DEVICE_OPENCL_API_H
#define FRIT_DEVICE_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

#include "device/constants.h"

/* Each list of events to wait for is empty, and none is asked for. */
#define FRIT_CL_EVENTS uint32_t, const void *, void *

#define FRIT_OPENCL_CALLS(X)                                                                       \
    X(int, clGetPlatformIDs, (uint32_t, void **, uint32_t *))                                      \
    X(int, clGetDeviceIDs, (void *, uint64_t, uint32_t, void **, uint32_t *))                      \
    X(int, clGetDeviceInfo, (void *, uint32_t, size_t, void *, size_t *))                          \
    X(void *, clCreateContext, (const intptr_t *, uint32_t, void *const *, void *, void *, int *)) \
    X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                             \
    X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                           \
    X(int, clReleaseMemObject, (void *))                                                           \
    X(int, clFlush, (void *))                                                                      \
    X(int, clFinish, (void *))                                                                     \
    X(int, clEnqueueWriteBuffer,                                                                   \
      (void *, void *, uint32_t, size_t, size_t, const void *, FRIT_CL_EVENTS))                    \
    X(int, clEnqueueReadBuffer,                                                                    \
      (void *, void *, uint32_t, size_t, size_t, void *, FRIT_CL_EVENTS))                          \
    X(int, clEnqueueCopyBuffer, (void *, void *, void *, size_t, size_t, size_t, FRIT_CL_EVENTS))  \
    X(void *, clCreateProgramWithSource, (void *, uint32_t, const char **, const size_t *, int *)) \
    X(int, clBuildProgram, (void *, uint32_t, void *const *, const char *, void *, void *))        \
    X(int, clGetProgramBuildInfo, (void *, void *, uint32_t, size_t, void *, size_t *))            \
    X(int, clReleaseProgram, (void *))                                                             \
    X(void *, clCreateKernel, (void *, const char *, int *))                                       \
    X(int, clReleaseKernel, (void *))                                                              \
    X(int, clSetKernelArg, (void *, uint32_t, size_t, const void *))                               \
    X(int, clEnqueueNDRangeKernel,                                                                 \
      (void *, void *, uint32_t, const size_t *, const size_t *, const size_t *, FRIT_CL_EVENTS))

#define FRIT_OPENCL_CONSTANTS(X)                                                                   \
    X(CL_CONTEXT_PLATFORM, 0x1084)                                                                 \
    X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                                                          \
    X(CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017)                                                        \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                       \
    X(CL_DEVICE_NAME, 0x102B)                                                                      \
    X(CL_DEVICE_PLATFORM, 0x1031)                                                                  \
    X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                                          \
    X(CL_DEVICE_TYPE_ACCELERATOR, 1 << 3)                                                          \
    X(CL_DEVICE_TYPE_CPU, 1 << 1)                                                                  \
    X(CL_DEVICE_TYPE_GPU, 1 << 2)                                                                  \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)                                                 \
    X(CL_MEM_READ_WRITE, 1 << 0)                                                                   \
    X(CL_PROGRAM_BUILD_LOG, 0x1183)

#define FRIT_OPENCL_ERRORS(X)                                                                      \
    X(CL_DEVICE_NOT_AVAILABLE, -2)                                                                 \
    X(CL_COMPILER_NOT_AVAILABLE, -3)                                                               \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                        \
    X(CL_OUT_OF_RESOURCES, -5)                                                                     \
    X(CL_OUT_OF_HOST_MEMORY, -6)                                                                   \
    X(CL_BUILD_PROGRAM_FAILURE, -11)                                                               \
    X(CL_INVALID_VALUE, -30)                                                                       \
    X(CL_INVALID_COMMAND_QUEUE, -36)                                                               \
    X(CL_INVALID_MEM_OBJECT, -38)                                                                  \
    X(CL_INVALID_WORK_GROUP_SIZE, -54)                                                             \
    X(CL_INVALID_BUFFER_SIZE, -61)

enum { FRIT_OPENCL_CONSTANTS(FRIT_AS_ENUMERATOR) FRIT_OPENCL_ERRORS(FRIT_AS_ENUMERATOR) };

#endif
