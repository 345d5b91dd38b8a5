/* The steps that run together, and their relative form: all about them but sizes and data. */
#ifndef FRIT_JIT_BATCH_H
#define FRIT_JIT_BATCH_H

#include "base/arena.h"
#include "frit/lazy.h"
#include "jit/numbers.h"

typedef struct frit_recorded frit_recorded;
typedef FRIT_LIST(frit_recorded *) frit_recorded_list;
typedef FRIT_LIST(frit_array *) frit_array_list;
typedef FRIT_LIST(int64_t) frit_word_list;

/* Its lists are used again and again. Values are numbered with the inputs first, and then every
 * result of each step. */
typedef struct frit_batch {
    uint64_t stamp; /* which marks its steps and arrays */
    frit_recorded_list steps, stack;
    frit_array_list inputs, outputs;
    frit_depot *depot;    /* of the GPU that it runs on, if any */
    frit_numbers scalars; /* the inputs that are not on that */
    bool is_urgent;
    frit_word_list form;
    frit_word_list numbers; /* the inputs' extents, and then those of each step's attributes */
} frit_batch;

/* Fills the stream's batch with `root`, the queued steps that it is connected with unless it is to
 * be `alone`, and the dormant ones that those need. */
void frit_batch_gather(frit_stream *stream, frit_recorded *root, bool alone);

/* Whether the gathered batch computes this operand, instead of taking it as an input. */
bool frit_batch_computes(const frit_batch *batch, const frit_array *array);

/* Chooses the outputs, with `wanted` among them unless it is NULL, and works out the form. */
void frit_batch_describe(frit_stream *stream, const frit_array *wanted);

#endif
