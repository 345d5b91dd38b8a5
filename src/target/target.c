#include "target/target.h"

#include <stddef.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/arena.h"

#define KIB ((int64_t)1024)

static const char *const avx512_flags[] = {"-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl",
                                           "-mfma",     "-mf16c",     NULL};
static const char *const avx2_flags[] = {"-mavx2", "-mfma", "-mf16c", NULL};
static const char *const no_flags[] = {NULL};

/* Best first. Cache sizes are those of the target's smaller processors and are not read from the
 * machine: blocking decides the order of sums, and so the bits of results. */
const frit_target frit_targets[] = {
    {"avx512", FRIT_AVX512, 64, 32, 32 * KIB, 1024 * KIB, avx512_flags},
    {"avx2", FRIT_AVX2, 32, 16, 32 * KIB, 512 * KIB, avx2_flags},
    {"neon", FRIT_NEON, 16, 32, 32 * KIB, 512 * KIB, no_flags},
    {"portable", FRIT_PORTABLE, 16, 16, 32 * KIB, 256 * KIB, no_flags},
    {"portable512", FRIT_PORTABLE, 64, 32, 32 * KIB, 1024 * KIB, no_flags},
};
const int frit_target_count = FRIT_COUNT(frit_targets);

const frit_target frit_cuda_target = {"cuda", FRIT_CUDA, 16, 0, 0, 0, no_flags};
const frit_target frit_opencl_target = {"opencl", FRIT_OPENCL, 16, 0, 0, 0, no_flags};

const frit_target *frit_target_named(const char *name) {
    for (int i = 0; i < frit_target_count; i++)
        if (strcmp(frit_targets[i].name, name) == 0) return &frit_targets[i];
    return NULL;
}

#if defined(__x86_64__)
/* clang 14's __builtin_cpu_supports does not know F16C. */
static bool has_fma_and_f16c(void) {
    unsigned a, b, c, d;
    return __builtin_cpu_supports("fma") && __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C;
}
#endif

bool frit_target_runs_here(const frit_target *target) {
    switch (target->instructions) {
#if defined(__x86_64__)
    case FRIT_AVX2: return __builtin_cpu_supports("avx2") && has_fma_and_f16c();
    case FRIT_AVX512:
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
               has_fma_and_f16c();
#elif defined(__aarch64__)
    case FRIT_NEON:
#endif
    case FRIT_PORTABLE: return true;
    default: return false;
    }
}

const frit_target *frit_target_native(void) {
    const frit_target *target = frit_targets;
    while (!frit_target_runs_here(target)) target++;
    return target;
}
