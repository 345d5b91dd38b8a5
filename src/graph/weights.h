/* Named tensors that graphs and programs share, counted by reference. */
#ifndef FRIT_GRAPH_WEIGHTS_H
#define FRIT_GRAPH_WEIGHTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/table.h"
#include "base/tensor.h"

/* Where a weight lies in a mapped file. */
typedef struct frit_weight_source {
    frit_bytes file, part;
    void *copy; /* NULL if it is read in place; else room that is filled when it is first needed */
    bool is_copied;
    pthread_mutex_t lock; /* of that flag and that room */
} frit_weight_source;

/* A copy of a replaceable weight in a device's memory, which runtime/replicas.c keeps. */
typedef struct frit_weight_replica {
    struct frit_weight_replica *next;
    atomic_bool is_current;
    void (*fetch)(frit_error *error, struct frit_weight_replica *replica); /* into the tensor */
    void (*release)(struct frit_weight_replica *replica);
} frit_weight_replica;

typedef struct frit_weight_entry {
    const char *name;
    int index;                  /* among the entries */
    frit_tensor tensor;         /* to read its data, ask frit_weight_tensor() */
    frit_weight_source *source; /* NULL unless it is frozen and in a file */
    bool is_copy;               /* the data is known to be no mapping */
    bool replaceable;           /* read afresh by every run; otherwise frozen, and prepared once */
    bool only_for_writing;      /* replaceable since a program writes it, and not by request */
    atomic_bool in_use;         /* a program was compiled with it, so `replaceable` is settled */
    pthread_mutex_t lock;       /* of the replicas */
    frit_weight_replica *replicas;
    _Atomic(frit_weight_replica *) newest; /* NULL unless the tensor's data is out of date */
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

/* The same for data in a file that is mapped into that arena. It is read there if `in_place` and if
 * it is aligned, and is otherwise copied when it is needed. */
frit_weight_entry *frit_weights_insert_mapped(frit_weights *weights, frit_error *error,
                                              const char *name, frit_tensor tensor, frit_bytes file,
                                              bool in_place);

/* Takes back the later insertions, which nothing may have used. It cannot fail. */
void frit_weights_keep_first(frit_weights *weights, int count);

/* The weight with its data, which is read-only unless it is replaceable. Any thread may ask. */
frit_tensor frit_weight_tensor(const frit_weight_entry *entry);

/* Brings that data up to date, if a device has written the weight. Any thread may ask. */
void frit_weight_bring_home(frit_error *error, const frit_weight_entry *entry);

/* Says that one replica has changed, or with NULL the tensor, and that the rest are out of date. */
void frit_weight_note_change(frit_weight_entry *entry, frit_weight_replica *changed);

/* Calls body(data) with the weight's lock held. What it raises is passed on with the name. */
void frit_weight_lock_for(frit_error *error, frit_weight_entry *entry, void (*body)(void *data),
                          void *data);

static inline bool frit_weight_needs_copy(const frit_weight_entry *entry) {
    return entry->source && entry->source->copy;
}

/* Makes a weight replaceable. Raises if it is frozen in a program. */
void frit_weights_thaw(frit_weights *weights, frit_error *error, frit_weight_entry *entry);

/* NULL if `weights` is NULL or has no such name. */
frit_weight_entry *frit_weights_find(const frit_weights *weights, const char *name);

/* One that is not there counts, so that a program can be shown without its weights. */
static inline bool frit_weight_is_frozen(const frit_weights *weights, const char *name) {
    const frit_weight_entry *entry = frit_weights_find(weights, name);
    return !entry || !entry->replaceable;
}

#endif
