/* All that follows from an op's name, its attributes and its operands' types. Finding that out
 * takes building the op, so the answers are remembered, and recording it again costs a look-up. */
#ifndef FRIT_JIT_SIGNATURE_H
#define FRIT_JIT_SIGNATURE_H

#include "frit/lazy.h"
#include "graph/graph.h"

typedef struct frit_signature {
    frit_arena *arena; /* a child of the table's */
    int references;
    uint64_t hash;
    const char *key;
    size_t key_length;

    const char *op, *attributes;
    int operand_count, result_count;
    const frit_dtype *operand_dtypes; /* with weak numbers settled */
    const frit_tensor *results;       /* without data */

    /* The relative form hashes all but the sizes. Of an extent it keeps whether that is 0, 1 or
     * more, and of another number its sign. `numbers` has the attributes' extents that it omits. */
    uint64_t form[2];
    frit_integers numbers;

    bool is_view;       /* it only moves elements, or makes them from nothing */
    bool may_fault;     /* when it runs */
    bool is_urgent;     /* it has no results, or their shapes depend on data, so it runs at once */
    bool is_derivative; /* it looks behind its operands */
    bool stops_derivatives;
} frit_signature;

enum { FRIT_SIGNATURE_SLOTS = 4096 };

/* Start one as `frit_signatures table = {.arena = arena}`. */
typedef struct frit_signatures {
    frit_arena *arena;
    frit_arena *work;
    frit_text key;
    unsigned turn;
    frit_signature *slots[FRIT_SIGNATURE_SLOTS];
} frit_signatures;

typedef struct frit_application {
    const char *op, *attributes;
    int count;
    frit_array *const *operands;
    const char *device; /* NULL for that of the operands */
} frit_application;

/* Raises if the op refuses. The next call may free the result, unless it has been given a
 * reference. */
frit_signature *frit_signature_of(frit_signatures *table, const frit_application *use);
void frit_signature_release(frit_signature *signature);

/* The extents in an attribute that count among the `numbers`. */
frit_extents frit_attribute_numbers(const frit_attributes *attributes, frit_attribute id);

#endif
