/* The part of cuBLASLt that frit uses. Every handle is a pointer. */
#ifndef FRIT_DEVICE_CUBLAS_API_H
#define FRIT_DEVICE_CUBLAS_API_H

#include <stddef.h>
#include <stdint.h>

#include "device/constants.h"

/* cublasLtMatmulHeuristicResult_t */
typedef struct frit_heuristic {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int state;
    float waves;
    int reserved[4];
} frit_heuristic;

#define FRIT_CUBLAS_CALLS(X)                                                                       \
    X(int, cublasLtCreate, (void **))                                                              \
    X(int, cublasLtDestroy, (void *))                                                              \
    X(const char *, cublasLtGetStatusName, (int))                                                  \
    X(int, cublasLtMatrixLayoutCreate, (void **, int, uint64_t, uint64_t, int64_t))                \
    X(int, cublasLtMatrixLayoutSetAttribute, (void *, int, const void *, size_t))                  \
    X(int, cublasLtMatrixLayoutDestroy, (void *))                                                  \
    X(int, cublasLtMatmulDescCreate, (void **, int, int))                                          \
    X(int, cublasLtMatmulDescSetAttribute, (void *, int, const void *, size_t))                    \
    X(int, cublasLtMatmulDescDestroy, (void *))                                                    \
    X(int, cublasLtMatmulPreferenceCreate, (void **))                                              \
    X(int, cublasLtMatmulPreferenceSetAttribute, (void *, int, const void *, size_t))              \
    X(int, cublasLtMatmulPreferenceDestroy, (void *))                                              \
    X(int, cublasLtMatmulAlgoGetHeuristic,                                                         \
      (void *, void *, void *, void *, void *, void *, void *, int, frit_heuristic *, int *))      \
    X(int, cublasLtMatmul,                                                                         \
      (void *, void *, const void *, const void *, void *, const void *, void *, const void *,     \
       const void *, void *, void *, void *, const void *, void *, size_t, void *))

#define FRIT_CUBLAS_CONSTANTS(X)                                                                   \
    X(CUDA_R_32F, 0)                                                                               \
    X(CUDA_R_64F, 1)                                                                               \
    X(CUDA_R_16F, 2)                                                                               \
    X(CUDA_R_16BF, 14)                                                                             \
    X(CUBLAS_OP_N, 0)                                                                              \
    X(CUBLAS_OP_T, 1)                                                                              \
    X(CUBLAS_COMPUTE_32F, 68)                                                                      \
    X(CUBLAS_COMPUTE_64F, 70)                                                                      \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                                            \
    X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                                                       \
    X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)                                              \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                                                              \
    X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                                                              \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                                            \
    X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                                                        \
    X(CUBLASLT_EPILOGUE_BIAS, 4)                                                                   \
    X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)                                                   \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                                                 \
    X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)

enum { FRIT_CUBLAS_CONSTANTS(FRIT_AS_ENUMERATOR) };

#endif
