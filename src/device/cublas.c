/* Products, by cuBLASLt. Its matrices are column-major, so a row-major result is computed as its
 * transpose, from the factors' transposes in the other order. */
#include "device/cublas_api.h"
#include "device/cuda.h"
#include "device/methods.h"

static struct { FRIT_CUBLAS_CALLS(FRIT_AS_POINTER) } api;

static frit_vendor vendor = {
    .what = "cuBLASLt",
    .files = (const char *const[]){"libcublasLt.so.13", "libcublasLt.so.12", NULL},
    .names = (const char *const[]){FRIT_CUBLAS_CALLS(FRIT_AS_NAME) NULL},
    .functions = &api};

static void check(frit_error *error, const char *call, int code) {
    if (code)
        frit_raise(error, FRIT_ERROR_DEVICE, "%s gives %s", call, api.cublasLtGetStatusName(code));
}

#define CALL(error, function, ...) check(error, #function, api.function(__VA_ARGS__))
#define SET(error, kind, object, attribute, type, value)                                           \
    CALL(error, cublasLt##kind##SetAttribute, object, attribute, &(type){value}, sizeof(type))

enum { A, B, D, BIAS = 2 };

typedef struct product {
    void *operation, *layouts[3], *preference;
    frit_heuristic choice;
    int count;      /* of the operands */
    bool is_turned; /* the result is row-major */
    bool is_double;
} product;

static void discard(void *data) {
    const product *own = data;
    if (own->operation) (void)api.cublasLtMatmulDescDestroy(own->operation);
    if (own->preference) (void)api.cublasLtMatmulPreferenceDestroy(own->preference);
    for (int i = 0; i < FRIT_COUNT(own->layouts); i++)
        if (own->layouts[i]) (void)api.cublasLtMatrixLayoutDestroy(own->layouts[i]);
}

static void *open_handle(frit_arena *owner, frit_device *device) {
    void **handle = frit_cuda_slot(owner, device, api.cublasLtDestroy);
    CALL(frit_arena_error(owner), cublasLtCreate, handle);
    return *handle;
}

static int type_of(const frit_view *view) {
    switch (view->dtype) {
    case FRIT_F16: return FRIT_CUDA_R_16F;
    case FRIT_BF16: return FRIT_CUDA_R_16BF;
    case FRIT_F64: return FRIT_CUDA_R_64F;
    default: return FRIT_CUDA_R_32F;
    }
}

/* Describes the matrices as they lie. Returns whether their transposes are the ones wanted. */
static bool lay_out(frit_error *error, product *own, int which, const frit_view *view) {
    int wanted = own->is_turned ? 2 : 1;
    int inner = view->strides[wanted] == 1 ? wanted : 3 - wanted, outer = 3 - inner;
    int64_t rows = view->shape[inner], spacing = view->strides[outer];
    if (view->shape[0] > INT32_MAX)
        frit_raise(error, FRIT_ERROR_UNSUPPORTED, "the batch is too large for cuBLASLt");
    CALL(error, cublasLtMatrixLayoutCreate, &own->layouts[which], type_of(view), (uint64_t)rows,
         (uint64_t)view->shape[outer], spacing > rows ? spacing : rows);
    SET(error, MatrixLayout, own->layouts[which], FRIT_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
        (int32_t)view->shape[0]);
    SET(error, MatrixLayout, own->layouts[which], FRIT_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
        int64_t, view->strides[0]);
    return inner != wanted;
}

static void describe(frit_error *error, product *own, const frit_offered *offer) {
    bool rounds = offer->tf32 && offer->tensors[0].dtype == FRIT_F32;
    CALL(error, cublasLtMatmulDescCreate, &own->operation,
         own->is_double ? FRIT_CUBLAS_COMPUTE_64F
         : rounds       ? FRIT_CUBLAS_COMPUTE_32F_FAST_TF32
                        : FRIT_CUBLAS_COMPUTE_32F,
         own->is_double ? FRIT_CUDA_R_64F : FRIT_CUDA_R_32F);
    for (int which = A; which <= B; which++) {
        bool is_transposed = lay_out(error, own, which, &offer->tensors[which ^ own->is_turned]);
        SET(error, MatmulDesc, own->operation,
            which == A ? FRIT_CUBLASLT_MATMUL_DESC_TRANSA : FRIT_CUBLASLT_MATMUL_DESC_TRANSB,
            int32_t, is_transposed ? FRIT_CUBLAS_OP_T : FRIT_CUBLAS_OP_N);
    }
    lay_out(error, own, D, &offer->tensors[own->count]);
}

static void set_bias(frit_error *error, const product *own, uintptr_t address) {
    SET(error, MatmulDesc, own->operation, FRIT_CUBLASLT_MATMUL_DESC_BIAS_POINTER, uintptr_t,
        address);
}

/* Partial sums are kept as wide as they are computed. */
static void state_preference(frit_error *error, product *own) {
    CALL(error, cublasLtMatmulPreferenceCreate, &own->preference);
    SET(error, MatmulPreference, own->preference, FRIT_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
        uint64_t, FRIT_LIBRARY_ROOM);
    SET(error, MatmulPreference, own->preference, FRIT_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t, FRIT_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (int matrix = FRIT_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
         matrix <= FRIT_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES; matrix++)
        SET(error, MatmulPreference, own->preference, matrix, uint32_t, FRIT_OFFERED_ALIGNMENT);
}

static void *plan(frit_arena *owner, frit_device *device, void *handle, const frit_offered *offer) {
    (void)device;
    frit_error *error = frit_arena_error(owner);
    product *own = FRIT_NEW(owner, product, 1);
    *own = (product){.count = (int)offer->count,
                     .is_turned = offer->tensors[offer->count].strides[2] == 1,
                     .is_double = offer->tensors[0].dtype == FRIT_F64};
    frit_arena_defer(owner, discard, own);
    describe(error, own, offer);
    if (own->count > BIAS) {
        SET(error, MatmulDesc, own->operation, FRIT_CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
            FRIT_CUBLASLT_EPILOGUE_BIAS);
        set_bias(error, own, FRIT_OFFERED_ALIGNMENT); /* the search looks only at its alignment */
    }
    state_preference(error, own);
    int found = 0;
    CALL(error, cublasLtMatmulAlgoGetHeuristic, handle, own->operation, own->layouts[A],
         own->layouts[B], own->layouts[D], own->layouts[D], own->preference, 1, &own->choice,
         &found);
    if (!found) frit_raise(error, FRIT_ERROR_UNSUPPORTED, "cuBLASLt has no algorithm for it");
    return own;
}

static void run(frit_error *error, void *handle, void *planned, const frit_work *work) {
    static const float singles[] = {1, 0};
    static const double doubles[] = {1, 0};
    const product *own = planned;
    const void *one = own->is_double ? (const void *)doubles : singles;
    const void *zero = own->is_double ? (const void *)&doubles[1] : &singles[1];
    void *result = work->addresses[own->count];
    if (own->count > BIAS) set_bias(error, own, (uintptr_t)work->addresses[BIAS]);
    CALL(error, cublasLtMatmul, handle, own->operation, one, work->addresses[own->is_turned],
         own->layouts[A], work->addresses[!own->is_turned], own->layouts[B], zero, result,
         own->layouts[D], result, own->layouts[D], own->choice.algorithm, work->room,
         FRIT_LIBRARY_ROOM, work->stream);
}

const frit_provider frit_cublas = {&vendor, open_handle, plan, run};
