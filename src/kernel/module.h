/* Kernels: loops over scalar and vector expressions. Here a load has one coordinate, an address. */
#ifndef FRIT_KERNEL_MODULE_H
#define FRIT_KERNEL_MODULE_H

#include "schedule/plan.h"

typedef struct frit_statement frit_statement;
typedef FRIT_LIST(frit_statement *) frit_block;

typedef enum frit_statement_kind {
    FRIT_LOOP,     /* runs `body` with the counter `subject` from `begin` up to `end` */
    FRIT_BRANCH,   /* runs `body` if `subject` holds, and `otherwise` if not */
    FRIT_LET,      /* fixes the counter `subject` at `begin` for the rest of the block */
    FRIT_ASSIGN,   /* computes all the values, then puts each in its place: a register or a load */
    FRIT_PREFETCH, /* the load `subject` will be wanted soon; it may lie outside its buffer */
    FRIT_FAULT,    /* reports `fault` and the index `subject`; on a CPU, it leaves the kernel */
    FRIT_BARRIER,  /* all the threads of a work group reach it, and then see each other's stores */
    FRIT_EXCHANGE, /* likewise a warp's; `subject` gets `begin` from the thread that is one bit,
                      `end`, away */
} frit_statement_kind;

typedef struct frit_assignment {
    frit_expr place, value;
} frit_assignment;

typedef FRIT_LIST(frit_assignment) frit_assignments;

struct frit_statement {
    frit_statement_kind kind;
    frit_expr subject, begin, end;
    frit_block body, otherwise;
    frit_assignments assignments;
    int unroll; /* for a loop; 0 leaves it to the C compiler */
    int fault;
};

/* The body does one row, and rows are independent. A task is a run of consecutive rows.
 *
 * On a GPU a row is done by a work group, and the scratch is one for all of them. A vector there is
 * only loaded or stored, whole and at a multiple of its size, or made from lanes or taken apart. */
typedef struct frit_kernel {
    const frit_host_call *host;         /* if not NULL, this is called, and there is no body */
    const struct frit_routine *regions; /* of that call */
    frit_expr row;                      /* a counter, or 0 if there is only one row */
    frit_expr rows_per_task;
    frit_block body;
    frit_expr_list registers;
    frit_expr scratch_bytes;
    bool is_crowded; /* a loop needs every register, so constants must not be kept across it */

    /* On a GPU: */
    frit_expr thread;         /* a counter over those of the group */
    frit_expr launch;         /* a counter over its launches; or NULL for one */
    bool heeds_faults;        /* it does nothing once one has been reported */
    struct frit_kernel *next; /* of the same step */
} frit_kernel;

typedef struct frit_routine {
    const frit_plan *plan;          /* the program's, or a region's */
    FRIT_LIST(frit_kernel) kernels; /* in the order they run */
    frit_pile_list epochs;          /* these two as in its phase */
    frit_pile largest;
} frit_routine;

typedef struct frit_module {
    frit_arena *arena;
    frit_pool *pool;
    const frit_graph *graph;
    const frit_target *target;
    FRIT_LIST(const frit_buffer *) buffers; /* the plan's, then those that kernels add */
    frit_routine prepare, run;
    frit_expr prepared_bytes;
    frit_extension_list extensions;
    bool can_fault; /* some kernel reports faults */
} frit_module;

/* Of indices, where `b` need not be a constant. */
static inline frit_expr frit_divide_up(frit_expr a, frit_expr b) {
    return frit_expr_div(frit_expr_plus(frit_expr_add(a, b), -1), b);
}

/* The module lives in the plan's arena. */
frit_module *frit_lower(const frit_plan *plan);

void frit_module_print(frit_text *text, const frit_module *module);

#endif
