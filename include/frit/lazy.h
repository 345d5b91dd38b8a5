/* Lazy tensors. Ops on arrays are recorded in a stream, and run fused when a value is read:
 *
 *     frit_stream *stream = frit_stream_new(NULL);
 *     frit_array *x = frit_array_new(stream, FRIT_F32, 1, (int64_t[]){1000}, NULL, numbers);
 *     frit_array *y = FRIT_RECORD(stream, "tanh", NULL, x);
 *     frit_array *total = FRIT_RECORD(stream, "sum", NULL, y);
 *     frit_array_free(y);                          // so that it is never stored
 *     const float *result = frit_array_data(total); // one kernel
 *
 * An array never changes. Each that a function returns is the caller's to free, in any order. A
 * stream, with its arrays and tapes, is for one thread at a time. Errors do not stick, but an op
 * that is given NULL fails with the last error, so one check serves a run of calls. */
#ifndef FRIT_LAZY_H
#define FRIT_LAZY_H

#include "frit/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct frit_stream frit_stream; /* what is yet to run, and the plans that ran before */
typedef struct frit_array frit_array;   /* a tensor of known type, which may not be computed yet */
typedef struct frit_tape frit_tape;     /* keeps ops after they have run, for derivatives */

/* ---- Streams ---- */

/* `options` may be NULL. It returns NULL if there is no memory, or if the options have an error. */
FRIT_API frit_stream *frit_stream_new(const frit_options *options);
FRIT_API void frit_stream_free(frit_stream *stream);
FRIT_API frit_status frit_stream_status(const frit_stream *stream); /* of the last failure */
FRIT_API const char *frit_stream_error(const frit_stream *stream);

/* For all that runs from now on. The plans are forgotten, and idle memory on GPUs is given back. */
FRIT_API frit_status frit_stream_set_options(frit_stream *stream, const frit_options *options);

/* An op that may fault when it runs, such as `take`, asks the locator where it is being recorded,
 * for the message. The answer, such as "train.c:40", is copied, and may be NULL. */
typedef const char *frit_locator(void *data);
FRIT_API void frit_stream_set_locator(frit_stream *stream, frit_locator *locator, void *data);

/* Runs all that is waiting. A fault is not reported here, but by the arrays that it spoils. */
FRIT_API frit_status frit_stream_flush(frit_stream *stream);

/* How many "compilations" and "runs" there have been, and how many arrays those have "stored"; how
 * many ops are "waiting", and how many "plans" are kept. Any other word gives -1. */
FRIT_API int64_t frit_stream_count(const frit_stream *stream, const char *what);

/* ---- Arrays ---- */

/* A copy of a tensor, with `strides` as for frit_set_input(). If `data` is NULL, the elements are
 * unset, and are to be written through frit_array_writable_data(). */
FRIT_API frit_array *frit_array_new(frit_stream *stream, frit_dtype dtype, int rank,
                                    const int64_t *shape, const int64_t *strides, const void *data);

/* The caller's memory, with no copy. Ops read it when they run, so it must not change until
 * release(owner) is called, which is when neither the array nor any op needs it. `release` may be
 * NULL. It must not use the stream, and is not called if this fails. */
typedef void frit_release(void *owner);
FRIT_API frit_array *frit_array_borrow(frit_stream *stream, frit_dtype dtype, int rank,
                                       const int64_t *shape, const int64_t *strides,
                                       const void *data, frit_release *release, void *owner);

/* A weak number of rank 0, given as one element of `dtype`. As a Python number does in NumPy, it
 * takes the dtype of the operands beside it, unless it is of a more general kind. */
FRIT_API frit_array *frit_array_number(frit_stream *stream, frit_dtype dtype, const void *element);

/* That rule by itself: changes the dtype of each operand that `is_weak` to what `op` takes it as.
 */
FRIT_API frit_status frit_settle_numbers(const char *op, int operand_count, const int *is_weak,
                                         frit_dtype *dtypes);

FRIT_API frit_array *frit_array_hold(frit_array *array); /* the same array, to be freed once more */
FRIT_API void frit_array_free(frit_array *array);

FRIT_API frit_dtype frit_array_dtype(const frit_array *array);
FRIT_API int frit_array_rank(const frit_array *array);
FRIT_API const int64_t *frit_array_shape(const frit_array *array);
FRIT_API int frit_array_is_stored(const frit_array *array); /* 1 if reading it runs nothing */

/* Computes the array if it has to, and gives its elements, or NULL on failure. They last as long as
 * the array, and are dense and row-major, unless they were borrowed with strides. */
FRIT_API const void *frit_array_data(frit_array *array);

/* The same, if they may be changed: they are not borrowed, the array is held once, and no op needs
 * it. Otherwise NULL. They must stay as they are once it is used again. */
FRIT_API void *frit_array_writable_data(frit_array *array);

/* ---- Recording ---- */

/* As frit_apply(), for arrays. What is wrong with the types or attributes is found at once. */
FRIT_API frit_array *frit_record(frit_stream *stream, const char *op, int operand_count,
                                 frit_array *const *operands, const char *attributes);

#define FRIT_RECORD(stream, op, attributes, ...)                                                   \
    frit_record(stream, op, (int)(sizeof((frit_array *[]){__VA_ARGS__}) / sizeof(frit_array *)),   \
                (frit_array *[]){__VA_ARGS__}, attributes)

/* For any number of results. Returns how many, or -1, and points `*results` at a list of them that
 * is valid until the next op is recorded. */
FRIT_API int frit_record_many(frit_stream *stream, const char *op, int operand_count,
                              frit_array *const *operands, const char *attributes,
                              frit_array *const **results);

/* ---- Devices ----
 *
 * An array is on "cpu", or on a GPU as frit/gpu.h names them. An op runs where its operands are,
 * and its results stay there. They must all be on one device, except that a GPU takes as a number
 * an array of rank 0 on the host that does not vary.
 *
 * On a GPU, frit_array_data() queues the work, on CUDA's default stream, and gives an address in
 * the device's memory. That of an array which has been freed goes to later ones. */

FRIT_API const char *frit_array_device(const frit_array *array); /* "cuda:0" is given as "cuda" */

/* Computes the array, and copies it to any device. The copy does not vary. It waits for a GPU,
 * unless it stays on the same one. */
FRIT_API frit_array *frit_array_copy(frit_array *array, const char *device);

/* As frit_array_new() with no data, frit_array_borrow() with no strides, and frit_record(). The
 * last is for an op that has only numbers or no operands, such as "zeros". */
FRIT_API frit_array *frit_array_new_on(frit_stream *stream, const char *device, frit_dtype dtype,
                                       int rank, const int64_t *shape);
FRIT_API frit_array *frit_array_borrow_on(frit_stream *stream, const char *device, frit_dtype dtype,
                                          int rank, const int64_t *shape, const void *address,
                                          frit_release *release, void *owner);
FRIT_API frit_array *frit_record_on(frit_stream *stream, const char *device, const char *op,
                                    int operand_count, frit_array *const *operands,
                                    const char *attributes);

/* ---- Derivatives ----
 *
 * While a tape is open, it keeps each op that depends on an array that it watches, even once that
 * has been read. At most 32 are open at once. */

FRIT_API frit_tape *frit_tape_new(frit_stream *stream);
FRIT_API void frit_tape_close(frit_tape *tape);
FRIT_API void frit_tape_free(frit_tape *tape);

/* A variable with the value of x. */
FRIT_API frit_array *frit_tape_watch(frit_tape *tape, frit_array *x);

/* 1 if a derivative would pass from the array to a variable of an open tape, and 0 if not. */
FRIT_API int frit_array_varies(const frit_array *array);

/* Closes the tape, and records "grad", "vjp" or "jvp" by its variables, as frit_record_many(). */
FRIT_API int frit_tape_derive(frit_tape *tape, const char *op, int operand_count,
                              frit_array *const *operands, frit_array *const **results);

#ifdef __cplusplus
}
#endif

#endif
