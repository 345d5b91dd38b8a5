/* Named tensors that graphs and programs share, counted by reference. */
#ifndef FRIT_GRAPH_WEIGHTS_H
#define FRIT_GRAPH_WEIGHTS_H

#include <stdatomic.h>

#include "base/table.h"
#include "base/tensor.h"

typedef struct frit_weight_entry {
    const char *name;
    frit_tensor tensor;    /* the data may be a read-only mapping, unless it is replaceable */
    bool is_copy;          /* the data is known to be no mapping */
    bool replaceable;      /* read afresh by every run; otherwise frozen, and prepared once */
    bool only_for_writing; /* replaceable since a program writes it, and not by request */
    atomic_bool in_use;    /* a program was compiled with it, so `replaceable` is settled */
} frit_weight_entry;

struct frit_weights {
    frit_error error; /* of the last public call on this handle */
    frit_arena *arena;
    atomic_int references;
    frit_table by_name;
    FRIT_LIST(frit_weight_entry *) entries;
};

/* An empty set with one reference, or NULL if there is no memory. */
frit_weights *frit_weights_create(void);
void frit_weights_release(frit_weights *weights);

/* Takes a reference that ends with the arena. */
void frit_weights_hold(frit_weights *weights, frit_arena *holder);

/* The arena in which to allocate or map weights' data, set to raise on the caller's error. */
frit_arena *frit_weights_arena(frit_weights *weights, frit_error *error);

/* Adds a frozen weight whose data already lives in that arena. Raises if the name is taken. */
frit_weight_entry *frit_weights_insert(frit_weights *weights, frit_error *error, const char *name,
                                       const frit_tensor *tensor);

/* The same for a copy of the tensor's data, or for zeros if that is NULL. */
frit_weight_entry *frit_weights_insert_copy(frit_weights *weights, frit_error *error,
                                            const char *name, frit_tensor tensor);

/* Makes a weight replaceable. Raises if it is frozen in a program. */
void frit_weights_thaw(frit_weights *weights, frit_error *error, frit_weight_entry *entry);

/* NULL if `weights` is NULL or has no such name. */
frit_weight_entry *frit_weights_find(const frit_weights *weights, const char *name);

#endif
