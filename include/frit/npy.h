/* NumPy's .npy files, for programs that want tensors from disk. The rules of frit.h for errors,
 * ownership and threads hold here too. */
#ifndef FRIT_NPY_H
#define FRIT_NPY_H

#include "frit/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Holds the tensor that was last read, and the error of the last read or write. */
typedef struct frit_npy frit_npy;

FRIT_API frit_npy *frit_npy_new(void); /* NULL if there is no memory */
FRIT_API void frit_npy_free(frit_npy *npy);
FRIT_API const char *frit_npy_error(const frit_npy *npy);

/* Reads a file of format version 1, 2 or 3, in either byte order and either axis order. After a
 * failure the handle holds no tensor. Raw elements of two bytes are read as bf16, and of one as u8.
 */
FRIT_API frit_status frit_npy_read(frit_npy *npy, const char *path);

/* The tensor is dense, row-major and in this machine's byte order, and valid until the next read.
 * With no tensor these give FRIT_NO_DTYPE, -1, NULL and NULL. */
FRIT_API frit_dtype frit_npy_dtype(const frit_npy *npy);
FRIT_API int frit_npy_rank(const frit_npy *npy);
FRIT_API const int64_t *frit_npy_shape(const frit_npy *npy);
FRIT_API const void *frit_npy_data(const frit_npy *npy);

/* Writes any dense, row-major tensor. An old file is replaced whole or not at all. Dtypes that
 * NumPy lacks are written as raw elements, unpacked. */
FRIT_API frit_status frit_npy_write(frit_npy *npy, const char *path, frit_dtype dtype, int rank,
                                    const int64_t *shape, const void *data);

#ifdef __cplusplus
}
#endif

#endif
