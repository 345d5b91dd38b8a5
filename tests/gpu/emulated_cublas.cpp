/* In the place of cuBLASLt: D = op(A) op(B) + bias, on batches of column-major matrices. */
#include "emulated_library.h"

namespace ours {
#include "device/cublas_api.h"
}
using namespace ours;

enum { INVALID_VALUE = 7, NOT_SUPPORTED = 15 };

namespace {

struct record {
    int type = 0; /* of a matrix's elements, or of an operation's arithmetic */
    int64_t rows = 0, columns = 0, spacing = 0;
    std::map<int, int64_t> attributes;

    int64_t get(int attribute, int64_t otherwise = 0) const {
        return attributes.count(attribute) ? attributes.at(attribute) : otherwise;
    }

    int64_t batch() const {
        return get(FRIT_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1);
    }

    int64_t at(int64_t matrix, int64_t row, int64_t column, bool is_transposed) const {
        return matrix * get(FRIT_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) +
               (is_transposed ? column + row * spacing : row + column * spacing);
    }

    format elements() const {
        return type == FRIT_CUDA_R_16F    ? HALF
               : type == FRIT_CUDA_R_16BF ? BRAIN
               : type == FRIT_CUDA_R_64F  ? DOUBLE
                                          : SINGLE;
    }
};

struct product {
    record operation, a, b, d;
    bool turns_a = operation.get(FRIT_CUBLASLT_MATMUL_DESC_TRANSA),
         turns_b = operation.get(FRIT_CUBLASLT_MATMUL_DESC_TRANSB);
    int64_t depth = turns_a ? a.rows : a.columns;

    bool is_valid() const {
        bool is_half = a.elements() == HALF || a.elements() == BRAIN;
        return (turns_a ? a.columns : a.rows) == d.rows &&
               (turns_b ? b.columns : b.rows) == depth &&
               (turns_b ? b.rows : b.columns) == d.columns && a.batch() == d.batch() &&
               b.batch() == d.batch() && a.type == b.type &&
               (d.type == a.type || (is_half && d.elements() == SINGLE)) &&
               (a.elements() == DOUBLE) == (operation.type == FRIT_CUBLAS_COMPUTE_64F);
    }

    std::vector<double> lines(const record &x, const void *data, int64_t matrix, int64_t count,
                              bool is_turned) const {
        std::vector<double> made;
        for (int64_t line = 0; line < count; line++)
            for (int64_t k = 0; k < depth; k++)
                made.push_back(load(x.elements(), data, x.at(matrix, line, k, is_turned)));
        if (operation.type == FRIT_CUBLAS_COMPUTE_32F_FAST_TF32)
            for (double &each : made) each = as_tf32(each);
        return made;
    }

    void compute(int64_t matrix, double scale, const void *left, const void *right,
                 void *result) const {
        bool adds =
            operation.get(FRIT_CUBLASLT_MATMUL_DESC_EPILOGUE) == FRIT_CUBLASLT_EPILOGUE_BIAS;
        const char *bias = on_host((void *)operation.get(FRIT_CUBLASLT_MATMUL_DESC_BIAS_POINTER));
        auto rows = lines(a, left, matrix, d.rows, turns_a),
             columns = lines(b, right, matrix, d.columns, !turns_b);
        for (int64_t i = 0; i < d.rows; i++)
            for (int64_t j = 0; j < d.columns; j++) {
                const double *row = &rows[i * depth], *column = &columns[j * depth];
                double sum = 0;
                for (int64_t k = 0; k < depth; k++) sum += row[k] * column[k];
                store(d.elements(), result, d.at(matrix, i, j, false),
                      scale * sum + (adds ? load(d.elements(), bias, i) : 0));
            }
    }
};

int set(record *object, int attribute, const void *value, size_t size, bool is_long) {
    if (size != (is_long ? 8 : 4)) return INVALID_VALUE;
    object->attributes[attribute] = is_long ? *(const int64_t *)value : *(const int32_t *)value;
    return 0;
}

} // namespace

extern "C" {

int cublasLtCreate(record **made) {
    *made = new record;
    return 0;
}

int cublasLtDestroy(record *object) {
    delete object;
    return 0;
}

int cublasLtMatmulPreferenceCreate(record **) __attribute__((alias("cublasLtCreate")));
int cublasLtMatmulPreferenceDestroy(record *) __attribute__((alias("cublasLtDestroy")));
int cublasLtMatrixLayoutDestroy(record *) __attribute__((alias("cublasLtDestroy")));
int cublasLtMatmulDescDestroy(record *) __attribute__((alias("cublasLtDestroy")));

const char *cublasLtGetStatusName(int code) {
    return code == NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED" : "CUBLAS_STATUS_INVALID_VALUE";
}

int cublasLtMatrixLayoutCreate(record **made, int type, int64_t rows, int64_t columns,
                               int64_t spacing) {
    *made = new record{type, rows, columns, spacing, {}};
    return spacing >= rows ? 0 : INVALID_VALUE;
}

int cublasLtMatmulDescCreate(record **made, int arithmetic, int scale) {
    *made = new record{arithmetic, 0, 0, 0, {}};
    return (arithmetic == FRIT_CUBLAS_COMPUTE_64F) == (scale == FRIT_CUDA_R_64F) ? 0
                                                                                 : INVALID_VALUE;
}

int cublasLtMatrixLayoutSetAttribute(record *object, int name, const void *value, size_t size) {
    return set(object, name, value, size, name == FRIT_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}

int cublasLtMatmulDescSetAttribute(record *object, int name, const void *value, size_t size) {
    return set(object, name, value, size, name == FRIT_CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}

int cublasLtMatmulPreferenceSetAttribute(record *object, int name, const void *value, size_t size) {
    return set(object, name, value, size, name == FRIT_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

int cublasLtMatmulAlgoGetHeuristic(void *, const record *operation, const record *a,
                                   const record *b, const record *, const record *d,
                                   const record *preference, int, frit_heuristic *result,
                                   int *found) {
    if (!product{*operation, *a, *b, *d}.is_valid()) return INVALID_VALUE;
    if (emulated_libraries_decline) return NOT_SUPPORTED;
    *result = {};
    result->algorithm[0] = preference->get(FRIT_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 256);
    *found = 1;
    return 0;
}

int cublasLtMatmul(void *, const record *operation, const void *alpha, const void *left,
                   const record *a, const void *right, const record *b, const void *beta,
                   const void *, const record *, void *result, const record *d,
                   const uint64_t *algorithm, void *room, size_t bytes, void *stream) {
    product job = {*operation, *a, *b, *d};
    format scalars = a->elements() == DOUBLE ? DOUBLE : SINGLE;
    double scale = load(scalars, alpha, 0);
    if (load(scalars, beta, 0) != 0 || (long)room % 256 ||
        ((long)left | (long)right | (long)result) % algorithm[0])
        return INVALID_VALUE;
    return emulated_library_work(stream, [=] {
        use_room(room, bytes);
        for (int64_t matrix = 0; matrix < job.d.batch(); matrix++)
            job.compute(matrix, scale, on_host(left), on_host(right), on_host(result));
    });
}
}
