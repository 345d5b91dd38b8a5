/* What the parts of the C emitter share. */
#ifndef FRIT_BACKEND_EMITTER_H
#define FRIT_BACKEND_EMITTER_H

#include "backend/code.h"
#include "scalar/listing.h"

/* The types and small functions that the kernels use, each defined when it is first asked for. */
typedef struct frit_prelude {
    const frit_target *target;
    const char *scope; /* ends the name of every function; "" unless the code is a section */
    frit_text text;
    frit_table defined;
    frit_text asked; /* the last name that was looked up there */
} frit_prelude;

/* prelude.c. A vector of bools is a mask: integers with all their bits set or clear. */
frit_prelude frit_prelude_new(frit_arena *arena, const frit_target *target);
frit_prelude frit_prelude_scoped(frit_arena *arena, const frit_target *target, const char *scope);
frit_prelude frit_prelude_for_device(frit_arena *arena, const frit_target *target);
frit_prelude frit_prelude_for_launches(frit_arena *arena); /* of the C that launches its kernels */
extern const char frit_c_opening[];                        /* which a scoped prelude lacks */
frit_dtype frit_mask_dtype(const frit_prelude *prelude, int lanes);
const char *frit_c_type(frit_prelude *prelude, frit_dtype dtype, int lanes);
const char *frit_c_element_type(frit_dtype dtype); /* in memory */

/* The name of the function that does an operation, such as "load" or "sqrt", on this type. */
const char *frit_c_helper(frit_prelude *prelude, const char *operation, frit_dtype dtype,
                          int lanes);

/* For GPUs, whose dialects have no literals of unions or structs: the names of the functions that
 * give a scalar's bits another type, and that make a vector of its lanes. */
const char *frit_c_bitcaster(frit_prelude *prelude, frit_dtype from, frit_dtype to);
const char *frit_c_vector_maker(frit_prelude *prelude, frit_dtype dtype, int lanes);

/* instructions.c: the target's own way to do an operation on a full vector of floats, as the body
 * of a function of the usual parameters; NULL if it has none. */
const char *frit_c_instruction(frit_arena *arena, const frit_target *target, const char *operation,
                               frit_dtype dtype);

typedef struct frit_named_buffer {
    const frit_buffer *buffer;
    bool written;
} frit_named_buffer;

/* One C function being written. */
typedef struct frit_function {
    frit_prelude *prelude;
    const frit_module *module;
    frit_text text;
    int indent;
    int temporaries;
    bool has_barrier;
    bool checks_overflow; /* indices go through frit_sum and frit_product, which set `overflowed` */
    frit_listing listing; /* of the current statement */
    FRIT_LIST(frit_named_buffer) buffers; /* those it names, as b0, b1, ... */
    frit_expr_list numbers;               /* on a GPU, the sizes that it names, as n0, n1, ... */
} frit_function;

static inline bool frit_is_on_gpu(const frit_function *function) {
    return frit_target_is_gpu(function->prelude->target);
}

/* Whether it is part of a driver whose buffers are on a GPU. */
static inline bool frit_drives_gpu(const frit_function *function) {
    return frit_target_is_gpu(function->module->target);
}

/* expression.c */
frit_function frit_function_new(frit_prelude *prelude, const frit_module *module);
FRIT_PRINTF(2) void frit_c_line(frit_function *function, const char *format, ...);

/* Forgets the named parts. A statement then counts its expressions in the listing, and writes them.
 */
void frit_c_start_statement(frit_function *function);

/* Starts one whose only expression is `a`. The first returns that, and the second its value. */
frit_expr frit_c_alone(frit_function *function, frit_expr a);
const char *frit_c_lone_value(frit_function *function, frit_expr a);

/* May first write lines that name parts of `a`. An operator's result has no parentheses. */
const char *frit_c_value(frit_function *function, frit_expr a);
const char *frit_c_named_value(frit_function *function, frit_expr a);
const char *frit_c_element(frit_function *function, frit_expr load); /* "b2[i + 1]" */
void frit_c_store(frit_function *function, frit_expr place, const char *value);

typedef FRIT_LIST(const frit_buffer *) frit_arguments; /* that the driver passes to a step */

/* kernel.c: the pieces of a kernel's definition that lie between the mentions of its name. */
typedef struct frit_kernel_source {
    const char *qualifier, *loops, *offsets, *passed;
    frit_arguments arguments;
} frit_kernel_source;

/* The texts are in `arena`, and the arguments in the module's. */
frit_kernel_source frit_c_kernel(frit_arena *arena, frit_prelude *prelude,
                                 const frit_module *module, const frit_kernel *kernel);

const char *frit_c_name_kernel(const frit_prelude *prelude, frit_kernel_source source, int number);

void frit_c_registers(frit_function *function, const frit_kernel *kernel);
void frit_c_block(frit_function *function, const frit_block *block);

/* The address of a buffer, in the function that has the ABI's signature. */
const char *frit_c_pass(frit_kernel_source *source, frit_function *entry,
                        const frit_buffer *buffer);

/* gpu_kernel.c: the same two for a GPU. The second adds the kernel to the device's source, and
 * returns the function that launches it. */
frit_kernel_source frit_gpu_kernel(frit_arena *arena, frit_prelude *host, frit_prelude *device,
                                   const frit_module *module, const frit_kernel *kernel);
const char *frit_gpu_name_kernel(frit_prelude *device, frit_kernel_source source, int number);

/* driver.c */
typedef struct frit_launch frit_launch;
typedef FRIT_LIST(frit_launch) frit_launches;

struct frit_launch {
    const frit_kernel *kernel;
    frit_arguments arguments;
    int number;               /* of the function that it calls */
    frit_launches regions[2]; /* of a branch or a loop */
};

/* What all the drivers of a translation unit share. It comes before them. */
const char *frit_c_interpreter(frit_arena *arena, int most_arguments);
int frit_most_arguments(frit_launches launches, int most);

frit_expr frit_most_scratch(const frit_module *module, const frit_routine *routine);
void frit_c_open_entry(frit_function *function, const char *name, const char *parameters);
void frit_c_open_step(frit_function *function, const char *stem, int number); /* like a kernel */

/* The functions for those steps that are the driver's own; and the rest of a routine's function. */
void frit_c_own_steps(frit_function *function, frit_launches launches);
void frit_c_routine(frit_function *function, const frit_routine *routine, frit_launches launches);

/* Declares a variable with the value at an address in the call's memory. On a GPU that may fault.
 */
void frit_c_fetch(frit_function *function, frit_dtype dtype, const char *name, const char *address);

void frit_c_levels(frit_function *function, const frit_pile *pile);
void frit_c_extensions(frit_function *function); /* lists them in `needs` */

const char *frit_c_driver(frit_prelude *prelude, const frit_module *module, frit_launches prepare,
                          frit_launches run);

/* readings.c: the function read_NUMBER, and frit_entry_measure_epoch. */
void frit_c_reading(frit_function *function, const frit_host_call *reading);
void frit_c_measure_epoch(frit_function *function);

/* Starts a statement with lines that leave the function if `a` overflows. */
const char *frit_c_guarded_value(frit_function *function, frit_expr a);

/* offers.c: the line that offers a call's work to a library, or else to the function `region`. */
void frit_c_offer(frit_function *function, const frit_host_call *call, const char *region);

/* control.c: the function control_NUMBER, and the lines that check a region's requirements. */
void frit_c_control(frit_function *function, const frit_launch *launch);
void frit_c_guards(frit_function *function, const frit_plan *region, int epoch);

#endif
