/* The part of cuDNN 9's graph API that frit uses. Every handle is a pointer. */
#ifndef FRIT_DEVICE_CUDNN_API_H
#define FRIT_DEVICE_CUDNN_API_H

#include <stdint.h>

#include "device/constants.h"

#define FRIT_CUDNN_CALLS(X)                                                                        \
    X(int, cudnnCreate, (void **))                                                                 \
    X(int, cudnnDestroy, (void *))                                                                 \
    X(int, cudnnSetStream, (void *, void *))                                                       \
    X(const char *, cudnnGetErrorString, (int))                                                    \
    X(int, cudnnBackendCreateDescriptor, (int, void **))                                           \
    X(int, cudnnBackendDestroyDescriptor, (void *))                                                \
    X(int, cudnnBackendSetAttribute, (void *, int, int, int64_t, const void *))                    \
    X(int, cudnnBackendGetAttribute, (void *, int, int, int64_t, int64_t *, void *))               \
    X(int, cudnnBackendFinalize, (void *))                                                         \
    X(int, cudnnBackendExecute, (void *, void *, void *))

#define FRIT_CUDNN_CONSTANTS(X)                                                                    \
    X(CUDNN_DATA_FLOAT, 0)                                                                         \
    X(CUDNN_DATA_DOUBLE, 1)                                                                        \
    X(CUDNN_DATA_HALF, 2)                                                                          \
    X(CUDNN_DATA_BFLOAT16, 9)                                                                      \
    X(CUDNN_CROSS_CORRELATION, 1)                                                                  \
    X(CUDNN_POINTWISE_ADD, 0)                                                                      \
    X(CUDNN_POINTWISE_MUL, 1)                                                                      \
    X(CUDNN_POINTWISE_DIV, 6)                                                                      \
    X(CUDNN_POINTWISE_SUB, 9)                                                                      \
    X(CUDNN_POINTWISE_EXP, 13)                                                                     \
    X(CUDNN_POINTWISE_LOG, 15)                                                                     \
    X(CUDNN_POINTWISE_IDENTITY, 21)                                                                \
    X(CUDNN_REDUCE_TENSOR_ADD, 0)                                                                  \
    X(CUDNN_REDUCE_TENSOR_MAX, 3)                                                                  \
    X(CUDNN_HEUR_MODE_A, 3)                                                                        \
    X(CUDNN_TYPE_HANDLE, 0)                                                                        \
    X(CUDNN_TYPE_DATA_TYPE, 1)                                                                     \
    X(CUDNN_TYPE_BOOLEAN, 2)                                                                       \
    X(CUDNN_TYPE_INT64, 3)                                                                         \
    X(CUDNN_TYPE_FLOAT, 4)                                                                         \
    X(CUDNN_TYPE_DOUBLE, 5)                                                                        \
    X(CUDNN_TYPE_VOID_PTR, 6)                                                                      \
    X(CUDNN_TYPE_CONVOLUTION_MODE, 7)                                                              \
    X(CUDNN_TYPE_HEUR_MODE, 8)                                                                     \
    X(CUDNN_TYPE_NUMERICAL_NOTE, 11)                                                               \
    X(CUDNN_TYPE_POINTWISE_MODE, 14)                                                               \
    X(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)                                                           \
    X(CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 18)                                                      \
    X(CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                                                         \
    X(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)                                                 \
    X(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2)                                         \
    X(CUDNN_NUMERICAL_NOTE_FFT, 3)                                                                 \
    X(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 4)                                                    \
    X(CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                                                         \
    X(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, 0)                                                       \
    X(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13)                                            \
    X(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1)                                                     \
    X(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                                  \
    X(CUDNN_BACKEND_MATMUL_DESCRIPTOR, 18)                                                         \
    X(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, 19)                                               \
    X(CUDNN_BACKEND_REDUCTION_DESCRIPTOR, 21)                                                      \
    X(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, 22)                                            \
    X(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                                                 \
    X(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                                                      \
    X(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                                                       \
    X(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                                                          \
    X(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                                                  \
    X(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                                                   \
    X(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                                                       \
    X(CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                                                            \
    X(CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                                                           \
    X(CUDNN_ATTR_TENSOR_STRIDES, 903)                                                              \
    X(CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                                                            \
    X(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907)                                                           \
    X(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 908)                                                          \
    X(CUDNN_ATTR_POINTWISE_MODE, 0)                                                                \
    X(CUDNN_ATTR_POINTWISE_MATH_PREC, 1)                                                           \
    X(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750)                                           \
    X(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, 751)                                                   \
    X(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, 752)                                                   \
    X(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, 753)                                                   \
    X(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)                                                       \
    X(CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101)                                                       \
    X(CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)                                                       \
    X(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103)                                                  \
    X(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)                                                   \
    X(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105)                                                    \
    X(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                                                    \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                                         \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                                          \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)                                     \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                                             \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                                             \
    X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                                             \
    X(CUDNN_ATTR_MATMUL_COMP_TYPE, 1500)                                                           \
    X(CUDNN_ATTR_OPERATION_MATMUL_ADESC, 1520)                                                     \
    X(CUDNN_ATTR_OPERATION_MATMUL_BDESC, 1521)                                                     \
    X(CUDNN_ATTR_OPERATION_MATMUL_CDESC, 1522)                                                     \
    X(CUDNN_ATTR_OPERATION_MATMUL_DESC, 1523)                                                      \
    X(CUDNN_ATTR_REDUCTION_OPERATOR, 1600)                                                         \
    X(CUDNN_ATTR_REDUCTION_COMP_TYPE, 1601)                                                        \
    X(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, 1610)                                                  \
    X(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, 1611)                                                  \
    X(CUDNN_ATTR_OPERATION_REDUCTION_DESC, 1612)                                                   \
    X(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)                                                       \
    X(CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                                                          \
    X(CUDNN_ATTR_ENGINEHEUR_MODE, 200)                                                             \
    X(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                                                  \
    X(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                                                          \
    X(CUDNN_ATTR_ENGINECFG_ENGINE, 300)                                                            \
    X(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)                                                      \
    X(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                                                       \
    X(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                                                \
    X(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                                               \
    X(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                                                    \
    X(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                                                 \
    X(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)

enum { FRIT_CUDNN_CONSTANTS(FRIT_AS_ENUMERATOR) };

#endif
