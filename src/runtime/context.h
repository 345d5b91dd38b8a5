/* One caller's state for running a program. The functions here raise on the context's error. */
#ifndef FRIT_RUNTIME_CONTEXT_H
#define FRIT_RUNTIME_CONTEXT_H

#include "runtime/claims.h"
#include "runtime/program.h"

typedef struct frit_socket {
    bool bound;
    bool written;        /* an input that the program changes */
    bool awaits;         /* an output whose shape depends on data */
    bool extended;       /* in this run, an input and an output that starts with it are in place */
    frit_strided memory; /* the caller's, if it is bound */
    frit_room store;     /* the context's, for when the caller's cannot be used in place */
    bool on_device;      /* the caller's is a GPU's */
    frit_room mirror;    /* on a GPU, for when neither of those can be used */
} frit_socket;

static inline bool frit_is_on_device(const frit_socket *socket) {
    return socket->bound && socket->on_device;
}

/* The inputs, or the outputs, in the graph's order. */
typedef struct frit_side {
    const char *noun;
    int count;
    int open; /* how many the caller binds; the rest are written weights */
    const frit_port *ports;
    frit_socket *sockets;
    frit_tensor *tensors; /* as the program sees them */
    void **data;          /* of those tensors, in the form that generated code takes */
    void **addresses;     /* which on a GPU takes these instead */
    int bound;            /* how many of the sockets are */
    frit_claims claims;   /* what the current run may write or free, by socket */
} frit_side;

static inline void frit_side_set_bound(frit_side *side, int index, bool is_bound) {
    side->bound += is_bound - side->sockets[index].bound;
    side->sockets[index].bound = is_bound;
}

struct frit_context {
    frit_error error;
    frit_arena *arena;
    const frit_program *program;
    int threads;
    frit_side inputs, outputs;
    bool sized; /* `sizes`, `needs` and the outputs' shapes suit the inputs' shapes */
    bool ran;   /* the outputs hold the results of the last run */
    int64_t *sizes;
    int64_t *earlier_sizes; /* as the current run found them, if there are allowances */
    bool read;              /* `sizes` also has the extents that the last run read */
    bool rehearses; /* written inputs are left in their stores, and the caller's are not changed */
    frit_host host;
    frit_needs needs;
    frit_team team;
    struct frit_lease **leases;      /* on a GPU, one for each of the program's loose weights */
    frit_arena *evaluation, *report; /* children that the next of their kind replaces */
    const struct frit_comparison *comparison; /* these two are in `report`, and at most one is */
    const struct frit_profile *profile;
};

/* Whether kernels write the weights' replicas, and leave the host's data alone. */
static inline bool frit_writes_replicas(const frit_context *context) {
    return context->team.call.gpu && !context->rehearses;
}

/* How many of the inputs a run takes from their sockets. */
static inline int frit_socketed_inputs(const frit_context *context) {
    return frit_writes_replicas(context) ? context->inputs.open : context->inputs.count;
}

/* NULL if there is no memory. */
frit_context *frit_context_create(const frit_program *program);
void frit_context_destroy(frit_context *context);

/* One that ends with an arena, on whose error this raises. */
frit_context *frit_context_in(frit_arena *owner, const frit_program *program);

/* A context that rehearses a program on the inputs of another, and raises on its own error. */
frit_context *frit_context_aside(const frit_context *context, const frit_program *program,
                                 frit_arena *owner);

/* The index of the input or output of this name. */
int frit_context_find(frit_context *context, const frit_side *side, const char *name);

/* A tensor as a caller describes it, not yet checked. */
typedef struct frit_given_tensor {
    frit_dtype dtype;
    int rank;
    const int64_t *shape, *strides;
    const void *data;
    bool writable, on_device;
} frit_given_tensor;

void frit_context_bind(frit_context *context, frit_side *side, int index,
                       const frit_given_tensor *given);

/* Whether a run may change the memory of an input, other than by writing that input. */
bool frit_input_may_change(const frit_context *context, int index);

/* Works out the sizes and the outputs' shapes from the inputs, if their shapes are new. */
void frit_context_size(frit_context *context);

void frit_context_run(frit_context *context);

#endif
