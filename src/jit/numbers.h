/* The host's numbers as operands on a GPU. A plan reads them all from one table of 32-bit words,
 * which it is given as one input for each of their dtypes, so that no kernel has to convert one.
 *
 * Uploading that would wait for the device. So a small program, the scribe, writes the pages of it
 * that have changed: it takes words as sizes, which reach its kernel as arguments. */
#ifndef FRIT_JIT_NUMBERS_H
#define FRIT_JIT_NUMBERS_H

#include "graph/graph.h"
#include "jit/depot.h"
#include "runtime/pipeline.h"

/* Its lists are used again and again. */
typedef struct frit_numbers {
    FRIT_LIST(uint32_t) words;
    FRIT_LIST(int) places; /* of each number, in elements of its dtype */
    bool has[FRIT_DTYPE_COUNT];
} frit_numbers;

void frit_numbers_clear(frit_numbers *numbers);
void frit_numbers_add(frit_arena *arena, frit_numbers *numbers, frit_dtype dtype,
                      const void *element);

/* The extent of the table as a vector of a dtype. */
static inline int64_t frit_numbers_extent(const frit_numbers *numbers, frit_dtype dtype) {
    return numbers->words.count * (int64_t)sizeof(uint32_t) / frit_dtypes[dtype].size;
}

/* One element of such a vector. */
frit_value frit_numbers_read(frit_value vector, int place);

/* All zeros is one that has no memory yet. */
typedef struct frit_number_table {
    char *address;
    uint32_t *words; /* as the device has them, once it is written */
    bool is_written;
} frit_number_table;

/* Queues what makes the table hold the numbers, whose dtypes are always the same. Its memory is
 * `owner`'s. The choices are for the depot's device. */
void frit_numbers_send(frit_arena *owner, frit_number_table *table, const frit_numbers *numbers,
                       frit_depot *depot, const frit_choices *choices);

#endif
