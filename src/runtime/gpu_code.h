/* A program's kernels and constants, on a GPU. */
#ifndef FRIT_RUNTIME_GPU_CODE_H
#define FRIT_RUNTIME_GPU_CODE_H

#include "graph/weights.h"
#include "runtime/pipeline.h"

typedef struct frit_gpu_code {
    frit_device *device;
    void **kernels;
    void **constants; /* in the ABI's order */
    int status_words;
    bool can_fault;
    bool is_straight; /* it only launches, and what it launches depends on the sizes alone */
} frit_gpu_code;

/* What only preparing needs is kept in the module's arena. */
frit_gpu_code *frit_gpu_code_load(frit_arena *arena, frit_device *device,
                                  const frit_choices *choices, const frit_module *module,
                                  const frit_code *code, const frit_weights *weights);

#endif
