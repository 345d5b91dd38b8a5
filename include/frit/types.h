/* The handles and enumerations that the rest of frit's API shares. Enumerations only grow. */
#ifndef FRIT_TYPES_H
#define FRIT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define FRIT_API __attribute__((visibility("default")))
#else
#define FRIT_API
#endif

typedef enum frit_status {
    FRIT_OK = 0,
    FRIT_ERROR_ARGUMENT = 1,    /* a wrong name, shape, dtype, attribute or option */
    FRIT_ERROR_FILE = 2,        /* a file could not be read or written */
    FRIT_ERROR_FORMAT = 3,      /* a file or text is cut, damaged or of another kind */
    FRIT_ERROR_UNSUPPORTED = 4, /* valid, but frit lacks it or it is past a stated limit */
    FRIT_ERROR_COMPILER = 5,    /* the C compiler is missing or failed */
    FRIT_ERROR_FAULT = 6,       /* the data broke a rule in a run: an index, a check, a callback */
    FRIT_ERROR_MEMORY = 7,
    FRIT_ERROR_INTERNAL = 8, /* a bug in frit */
    FRIT_ERROR_MISMATCH = 9, /* compiled code and the evaluator disagree */
    FRIT_ERROR_DEVICE = 10   /* a GPU or its driver is missing or failed */
} frit_status;

/* Element types. A bool takes one byte, which holds 0 or 1. A complex number is its real part and
 * then its imaginary part. Elements of 4 or 2 bits are packed in row-major order, from the lowest
 * bits of each byte up, and only the tensor's last byte is padded. */
typedef enum frit_dtype {
    FRIT_NO_DTYPE = 0,
    FRIT_BOOL = 1,
    FRIT_I8 = 2,
    FRIT_I16 = 3,
    FRIT_I32 = 4,
    FRIT_I64 = 5,
    FRIT_U8 = 6,
    FRIT_U16 = 7,
    FRIT_U32 = 8,
    FRIT_U64 = 9,
    FRIT_F32 = 10,
    FRIT_F64 = 11,
    FRIT_F16 = 12,  /* IEEE 754's binary16 */
    FRIT_BF16 = 13, /* the upper half of an f32 */
    FRIT_C64 = 14,
    FRIT_C128 = 15,
    /* The rest are for storage: they are moved and converted, and have no arithmetic. */
    FRIT_F8E4M3 = 16, /* with NaN, and no infinities: "E4M3FN" */
    FRIT_F8E5M2 = 17,
    FRIT_F4E2M1 = 18, /* with neither */
    FRIT_I4 = 19,
    FRIT_U4 = 20,
    FRIT_I2 = 21,
    FRIT_U2 = 22,
    FRIT_F8E4M3FNUZ = 23, /* these two have no infinities, and NaN in place of -0 */
    FRIT_F8E5M2FNUZ = 24,
    FRIT_F8E8M0 = 25 /* the powers of two from 2^-127 to 2^127, and NaN */
} frit_dtype;

typedef struct frit_graph frit_graph;             /* a tensor program being built or loaded */
typedef const struct frit_definition *frit_value; /* a tensor in a graph; NULL after an error */
typedef struct frit_weights frit_weights;         /* named tensors that programs can share */
typedef struct frit_options frit_options;         /* how to compile */
typedef struct frit_program frit_program;         /* compiled, immutable, shared by threads */
typedef struct frit_context frit_context;         /* one caller's state for running a program */

/* Callbacks, which frit/host.h explains. */
typedef struct frit_invocation frit_invocation; /* one call of one, valid until it returns */
typedef void frit_shape_rule(frit_invocation *call, int operand_count, const frit_value *operands,
                             void *data);
typedef void frit_external_function(frit_invocation *call, void *data);
typedef frit_value frit_gradient_rule(frit_graph *graph, int operand, int operand_count,
                                      const frit_value *operands, int result_count,
                                      const frit_value *results, const frit_value *cotangents,
                                      void *data);
typedef void frit_printer(frit_invocation *call, const char *message, void *data);

#endif
