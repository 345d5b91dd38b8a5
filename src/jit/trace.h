/* A prologue or an epilogue: a list of steps over registers, each of which holds a host's object.
 * The first registers are the constants. */
#ifndef FRIT_JIT_TRACE_H
#define FRIT_JIT_TRACE_H

#include <limits.h>

#include "frit/traces.h"
#include "ops/named.h"
#include "runtime/memory.h"

typedef struct frit_trace_op {
    frit_op_description is;
    int result_count; /* INT_MAX for any number */
    int how;
} frit_trace_op;

extern const frit_trace_op frit_trace_ops[];
extern const int frit_trace_op_count;

typedef struct frit_trace_step {
    int op, line;
    int operand_count, result_count;
    const int *operands;

    /* The attributes. `number` is a length, a truth, a relation, or an argument's place. */
    frit_type type;
    frit_expr expression;
    uint32_t binds; /* the axes of the type, or else bit 0 for the size, that have new symbols */
    const char *device;
    bool requires_grad, plain, signed_zero, is_negated;
    int64_t number;
} frit_trace_step;

typedef struct frit_trace {
    FRIT_LIST(frit_trace_step) steps; /* the last is the `return` */
    int constant_count, register_count, argument_count, symbol_count, most_operands;
} frit_trace;

/* Raises "NAME:LINE: what is wrong". */
frit_trace frit_trace_parse(frit_arena *arena, const char *name, const char *text,
                            int constant_count);

/* What one run of a trace changes. */
typedef struct frit_trace_state {
    const frit_object_host *host;
    const frit_trace *trace;
    frit_object *registers, *operands;
    int64_t *sizes;
    frit_span *spans;
    frit_object ambient[2]; /* the callable and the cache's info */
    const frit_object *arguments;
    int used; /* registers from here on are empty */
} frit_trace_state;

frit_trace_state frit_trace_state_new(frit_arena *arena, const frit_object_host *host,
                                      const frit_trace *trace, const frit_object *constants);

/* Returns the step that failed; or NULL, with the results in `operands`. It never raises. */
const frit_trace_step *frit_trace_run(frit_trace_state *state);

/* Releases what a run has left in the registers. */
void frit_trace_clear(frit_trace_state *state);

static inline void frit_object_release(const frit_object_host *host, frit_object object) {
    if (object && host->release) host->release(host->data, object);
}

/* Calls the host, or fails if it has no such callback. */
#define FRIT_ASK(host, callback, ...)                                                              \
    ((host)->callback ? (host)->callback((host)->data, __VA_ARGS__) : 0)

#endif
