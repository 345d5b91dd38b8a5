/* From a graph of primitives to C source. */
#ifndef FRIT_BACKEND_CODE_H
#define FRIT_BACKEND_CODE_H

#include "kernel/module.h"

#define FRIT_ABI(...) __VA_ARGS__
#include "backend/abi.def"
#include "backend/gpu_abi.def"
#undef FRIT_ABI

enum { FRIT_FIRST_CONDITION = 2 }; /* in a GPU's status */

/* What the driver exports, as frit_entry_measure, frit_entry_prepare and frit_entry_run. */
typedef void frit_measure_function(const int64_t *sizes, frit_needs *needs);
typedef void frit_entry_function(frit_call *call);

/* The measure above holds whatever extents are read from data. Code that reads some also exports
 * frit_entry_measure_epoch, which gives the extensions, and the workspace and scratch for what
 * becomes known in one epoch, at the sizes that have been read by then. */
typedef void frit_epoch_function(const int64_t *sizes, int64_t epoch, frit_needs *needs);

/* A step that is a call has no kernels, and only on a GPU has one several. */
typedef struct frit_step_code {
    int kernels;
    const char *source;
} frit_step_code;

/* The prelude followed by any of the parts is a translation unit, and so is the prelude followed
 * by all of them. The last part is the driver. No user's text appears in any of it. */
typedef struct frit_code {
    const char *prelude;
    FRIT_LIST(const char *) parts;
    const bool *runs_once; /* for each part, whether only preparing uses it; or NULL */
    frit_step_code *steps; /* of a run, by number */
    /* For a GPU, the parts only launch these kernels, which are named kernel_0 and so on. */
    const char *device_source;
    int kernel_count;
    bool needs_f64;
} frit_code;

/* The compiler must be given the target's flags and these, which end with NULL. */
extern const char *const frit_code_flags[];

frit_code frit_generate_c(const frit_module *module);

/* The same code for a translation unit that holds that of several targets, after the opening and
 * one interpreter. So all else that a program defines must be static, with a name that ends in
 * `scope`. */
typedef struct frit_section {
    const char *text;
    int most_arguments; /* of a step */
} frit_section;

frit_section frit_generate_section(const frit_module *module, const char *scope);

#endif
