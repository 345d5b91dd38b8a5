/* What a machine offers to generated code. */
#ifndef FRIT_TARGET_TARGET_H
#define FRIT_TARGET_TARGET_H

#include <stdbool.h>
#include <stdint.h>

typedef enum frit_instruction_set {
    FRIT_PORTABLE,
    FRIT_AVX2,
    FRIT_AVX512,
    FRIT_NEON,
    FRIT_CUDA,
    FRIT_OPENCL
} frit_instruction_set;

typedef struct frit_target {
    const char *name;
    frit_instruction_set instructions;
    int vector_bytes;
    int vector_registers;
    int64_t level1_bytes, level2_bytes; /* the data caches that schedules count on, for one core */
    const char *const *compiler_flags;  /* ends with NULL */
} frit_target;

/* avx512, avx2, neon, portable, and portable512: the schedules of avx512 in portable code. */
extern const frit_target frit_targets[];
extern const int frit_target_count;

/* Code for these keeps within limits that all GPUs in use meet, and so does not depend on which. */
extern const frit_target frit_cuda_target, frit_opencl_target;
enum { FRIT_WARP = 32, FRIT_GROUP = 256 }; /* threads: that go in step, and the most in a group */

static inline bool frit_target_is_gpu(const frit_target *target) {
    return target->instructions == FRIT_CUDA || target->instructions == FRIT_OPENCL;
}

const frit_target *frit_target_named(const char *name); /* NULL if there is none */

static inline bool frit_target_fuses_muladd(const frit_target *target) {
    return target->instructions != FRIT_PORTABLE;
}

static inline bool frit_target_widens_halves(const frit_target *target) {
    return target->instructions != FRIT_PORTABLE;
}

bool frit_target_runs_here(const frit_target *target);
const frit_target *frit_target_native(void); /* the best one that runs here */

#endif
