/* Two kernels that do nothing but find a machine's limits. */
#ifndef FRIT_BACKEND_PROBE_H
#define FRIT_BACKEND_PROBE_H

#include "backend/code.h"

/* The code exports the kernels frit_probe_arithmetic, each of whose tasks is `task_flops` of f32
 * in registers, and frit_probe_memory, each of whose tasks reads its own `task_bytes` of the first
 * buffer. Each thread needs FRIT_ALIGNMENT bytes of scratch. */
typedef struct frit_probes {
    frit_code code;
    int64_t task_flops, task_bytes;
} frit_probes;

frit_probes frit_generate_probes(frit_arena *arena, const frit_target *target);

#endif
