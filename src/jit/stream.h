/* Lazy tensors: arrays, the recorded ops that compute them, and the stream that runs those.
 *
 * An array with no data has the step that computes it, which holds its operands. A step is either
 * in the stream's queue, and runs with its neighbours, or dormant, and runs again inside whatever
 * needs it. Views of stored arrays are dormant, and so is what a tape keeps after it has run.
 *
 * A step runs on one device. On a GPU its operands are there too, or are numbers of its own.
 *
 * These objects come and go by the million, so they count references instead of living in arenas.
 * Everything here raises on the stream's error. */
#ifndef FRIT_JIT_STREAM_H
#define FRIT_JIT_STREAM_H

#include "jit/plans.h"
#include "jit/signature.h"

enum { FRIT_MOST_TAPES = 32, FRIT_REMEMBERED_HASHES = 509 };

typedef uint32_t frit_tape_set;

struct frit_array {
    frit_stream *stream;
    int64_t holders, uses; /* by the caller, and as an operand */
    frit_recorded *source; /* NULL once it is stored, unless a tape keeps that */
    void *data;            /* NULL until it is stored */
    void *memory;          /* its own, which becomes `data` when it has been filled */
    frit_depot *depot;     /* of the GPU that those two are on; NULL for the host */
    frit_lot *lot;         /* which has its `memory` there */
    bool is_borrowed, is_weak;
    const int64_t *strides; /* of borrowed data; or NULL */
    frit_release *release;
    void *owner;
    frit_tape_set tapes; /* the open ones with whose variables it varies */

    uint64_t batch; /* the last that had it, for which the next two hold */
    int number, inner_uses;

    frit_element_room small; /* serves as `memory` if that is enough */
    frit_dtype dtype;
    int rank;
    int64_t shape[];
};

typedef struct frit_failure {
    frit_status status;
    char message[];
} frit_failure;

struct frit_recorded {
    frit_signature *signature;
    int references; /* from results and tapes */
    int pins;       /* the tapes among those */
    int view_depth; /* for a dormant view, how many there are down to stored arrays; else 0 */
    bool is_queued;
    frit_depot *depot;
    frit_recorded *previous, *next;
    frit_tape *tape; /* what a derivative looks through */
    char *origin;
    frit_failure *failure;

    frit_recorded *group;   /* leads to one of the queued steps that it is connected with */
    uint64_t batch, replay; /* the last that had it, and that needs it even if it has run */

    frit_array *arrays[]; /* the operands; then the results that still have it as their source */
};

struct frit_tape {
    frit_stream *stream;
    frit_arena *arena;
    int references;
    frit_tape_set bit; /* 0 once it is closed */
    uint64_t replay;
    frit_recorded_list steps;
};

struct frit_stream {
    frit_error error;
    frit_arena *arena;
    int64_t references; /* from the caller, arrays and tapes */
    frit_locator *locator;
    void *locator_data;

    frit_recorded *first, *last; /* the queue */
    int64_t waiting;
    frit_recorded *dead; /* to be freed */
    frit_tape_set open_tapes;
    frit_tape *tapes[FRIT_MOST_TAPES];

    frit_recorded *latest;   /* while it is being recorded, which is a reference */
    frit_array_list results; /* its results */

    /* For cutting a queue that nobody reads. */
    uint64_t trail;     /* a hash of the last ops */
    size_t fresh_bytes; /* given to new arrays since the last run */
    int debt;           /* grows when a cut has to compile, and shrinks when it does not */
    uint64_t cuts[FRIT_REMEMBERED_HASHES], strangers[FRIT_REMEMBERED_HASHES];

    frit_depots depots;
    frit_batch batch;
    frit_plans plans;
    frit_signatures signatures;
    int64_t runs, stored;
};

static inline frit_array **frit_results_of(frit_recorded *step) {
    return step->arrays + step->signature->operand_count;
}

/* ---- lifetimes.c ---- */

/* Zeroed memory for free(). */
void *frit_stream_allocate(frit_stream *stream, size_t bytes);

/* Drops a reference, and frees the stream with the last. */
void frit_stream_release(frit_stream *stream);

/* An array that is held once, and has no data. `strides` may be NULL. */
frit_array *frit_array_create(frit_stream *stream, frit_dtype dtype, int rank, const int64_t *shape,
                              const int64_t *strides);
frit_tensor frit_array_tensor(const frit_array *array);
void *frit_array_reserve(frit_array *array); /* its `memory` */
void frit_array_store(frit_array *array);    /* makes that its data */
size_t frit_array_bytes(const frit_array *array);

void frit_enqueue(frit_stream *stream, frit_recorded *step);
void frit_dequeue(frit_stream *stream, frit_recorded *step); /* if it is queued */

/* These leave steps that have lost their last reference to frit_stream_sweep(), so that freeing a
 * long chain does not recurse. None of them raises. */
void frit_array_release(frit_array *array);
void frit_recorded_release(frit_stream *stream, frit_recorded *step);
void frit_tape_release(frit_tape *tape);
void frit_stream_sweep(frit_stream *stream);

/* ---- record.c ---- */

/* Leaves the results, each held once, in the stream's list. A derivative needs the tape that it
 * looks `through`; the results also vary with the variables of `watchers`. */
void frit_stream_record(frit_stream *stream, const frit_application *use, frit_tape *through,
                        frit_tape_set watchers);

frit_tape *frit_tape_open(frit_stream *stream);
void frit_tape_shut(frit_tape *tape);

/* ---- flush.c ---- */

/* Runs a step, with the queued ones that it is connected with, and stores `wanted`, which is NULL
 * or one of its results. Raises its failure, if it has one. */
void frit_stream_compute(frit_stream *stream, frit_recorded *step, const frit_array *wanted);

void frit_stream_drain(frit_stream *stream);

/* Drains the queue if it is long, at a point that a loop will come to again. `next` stands for what
 * is about to be recorded. */
void frit_stream_cut_if_due(frit_stream *stream, uint64_t next);

/* Raises if the step has failed. */
void frit_recorded_check(frit_stream *stream, const frit_recorded *step);

#endif
