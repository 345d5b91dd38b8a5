/* What C's vector extensions cannot say, for each instruction set. The intrinsics headers would
 * cost more to compile than the kernels do, so these are the builtins that gcc and clang have in
 * common, and single instructions of assembly where they have none. */
#include <string.h>

#include "backend/emitter.h"

/* A body as in prelude.c, where @ also stands for the instruction set's suffix for the dtype. */
typedef struct instruction {
    const char *operation, *body;
} instruction;

#define X86_UNARY(text) "__asm__(\"" text " %1, %0\" : \"=v\"(a) : \"v\"(a));\n    return a;"
#define NEON_UNARY(name) "__asm__(\"" name " %0.@, %1.@\" : \"=w\"(a) : \"w\"(a));\n    return a;"

/* clang has moved from a builtin for each width to one for all. */
#define X86_MULADD(call)                                                                           \
    "\n#if __has_builtin(__builtin_elementwise_fma)\n    return __builtin_elementwise_fma(a, b, "  \
    "c);\n"                                                                                        \
    "#else\n    return " call ";\n#endif"

/* The builtins for doubles take `long long`, which int64_t need not be. */
#define AVX2_MASK_TYPE                                                                             \
    "typedef __typeof__(_Generic(*p, float: 0, double: 0LL)) mask "                                \
    "__attribute__((vector_size(32)));\n    "
#define AVX2_MASK                                                                                  \
    AVX2_MASK_TYPE "typedef int halves __attribute__((vector_size(32)));\n"                        \
                   "    const mask m = (mask)((halves){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)(n * "   \
                   "(8 / $L)));\n    "

static const instruction avx2[] = {
    {"muladd", X86_MULADD("__builtin_ia32_vfmadd@256(a, b, c)")},
    {"min", "return __builtin_ia32_min@256(a, b);"},
    {"max", "return __builtin_ia32_max@256(a, b);"},
    {"select", "return __builtin_ia32_blendv@256(b, a, ($T)m);"},
    {"sqrt", X86_UNARY("vsqrt@")},
    {"floor", "return __builtin_ia32_round@256(a, 9);"},
    {"ceil", "return __builtin_ia32_round@256(a, 10);"},
    {"round_even", "return __builtin_ia32_round@256(a, 8);"},
    {"any_nan", "return __builtin_ia32_movmsk@256(($T)(a != a));"},
    {"load_some", AVX2_MASK "return __builtin_ia32_maskload@256((const void *)p, m);"},
    {"load_where", AVX2_MASK_TYPE "return __builtin_ia32_maskload@256((const void *)p, (mask)m);"},
    /* AMD's masked store takes over ten cycles. The empty statement makes `a` a copy: gcc would
     * otherwise keep the caller's value in memory, even an accumulator through its whole loop. */
    {"store_some",
     AVX2_MASK "if (__builtin_constant_p(n)) {\n        __asm__(\"\" : \"+x\"(a));\n        "
               "__builtin_memcpy(p, &a, n * sizeof *p);\n    } else {\n        "
               "__builtin_ia32_maskstore@256((void *)p, m, a);\n    }"},
    {NULL, NULL},
};

#define AVX512_BINARY(name)                                                                        \
    "__asm__(\"" name "@ %2, %1, %0\" : \"=v\"(a) : \"v\"(a), \"v\"(b));\n    return a;"

static const instruction avx512[] = {
    {"muladd", X86_MULADD("__builtin_ia32_vfmadd@512_mask(a, b, c, (1 << $L) - 1, 4)")},
    {"min", AVX512_BINARY("vmin")},
    {"max", AVX512_BINARY("vmax")},
    {"sqrt", X86_UNARY("vsqrt@")},
    {"floor", X86_UNARY("vrndscale@ $$9,")},
    {"ceil", X86_UNARY("vrndscale@ $$10,")},
    {"round_even", X86_UNARY("vrndscale@ $$8,")},
    {"any_nan", "return __builtin_ia32_cmp@512_mask(a, a, 3, (1 << $L) - 1, 4);"},
    {"load_some", "return __builtin_ia32_loadu@512_mask(p, ($T){0}, (1 << n) - 1);"},
    /* A lane of all ones is a NaN. */
    {"load_where",
     "return __builtin_ia32_loadu@512_mask(\n"
     "        p, ($T){0}, __builtin_ia32_cmp@512_mask(($T)m, ($T)m, 3, (1 << $L) - 1, 4));"},
    {"store_some", "__builtin_ia32_storeu@512_mask(p, a, (1 << n) - 1);"},
    {NULL, NULL},
};

/* NEON's own minimum and maximum order the zeros and pass on NaN, so they are not ours. */
static const instruction neon[] = {
    {"muladd",
     "__asm__(\"fmla %0.@, %1.@, %2.@\" : \"+w\"(c) : \"w\"(a), \"w\"(b));\n    return c;"},
    {"sqrt", NEON_UNARY("fsqrt")},
    {"floor", NEON_UNARY("frintm")},
    {"ceil", NEON_UNARY("frintp")},
    {"round_even", NEON_UNARY("frintn")},
    {NULL, NULL},
};

/* For i32. gcc 12 would widen a vector of bytes half at a time. */
static const instruction avx2_integers[] = {
    {"muladd_pairs",
     "typedef short halves __attribute__((vector_size(32)));\n"
     "    typedef unsigned wraps __attribute__((vector_size(32)));\n"
     "    return ($T)((wraps)c + (wraps)__builtin_ia32_pmaddwd256((halves)a, (halves)b));"},
    {"widen_pair", "typedef short halves __attribute__((vector_size(32)));\n#ifdef __clang__\n"
                   "    typedef int8_t bytes __attribute__((vector_size(16)));\n"
                   "    return ($T)__builtin_convertvector((bytes)a, halves);\n#else\n"
                   "    typedef char bytes __attribute__((vector_size(16)));\n"
                   "    return ($T)(halves)__builtin_ia32_pmovsxbw256((bytes)a);\n#endif"},
    {NULL, NULL},
};

/* The addition is in C, since gcc spills a tile's accumulators if they pass through assembly. */
static const instruction avx512_integers[] = {
    {"muladd_pairs", "typedef unsigned wraps __attribute__((vector_size(64)));\n"
                     "    __asm__(\"vpmaddwd %2, %1, %0\" : \"=v\"(a) : \"v\"(a), \"v\"(b));\n"
                     "    return ($T)((wraps)c + (wraps)a);"},
    {"widen_pair",
     "$T b;\n    __asm__(\"vpmovsxbw %1, %0\" : \"=v\"(b) : \"v\"(a));\n    return b;"},
    {NULL, NULL},
};

static const instruction neon_integers[] = {
    {"muladd_pairs",
     "#define ADD(x, y) __asm__(\"smlal %0.4s, %1.4h, %2.4h\" : \"+w\"(c) : \\\n"
     "        \"w\"(__builtin_convertvector(x, $P)), \"w\"(__builtin_convertvector(y, $P)))\n"
     "    ADD(a, b);\n    ADD(a >> 16, b >> 16);\n#undef ADD\n    return c;"},
    {NULL, NULL},
};

/* For scalars, which are all that a GPU computes with. */
static const instruction gpu[] = {
    {"widen", "return widen_half(h);"},
    {"lgamma", "return lgamma(a);"},
    {NULL, NULL},
};

static const struct {
    const instruction *floats, *integers;
    const char *single_suffix, *double_suffix;
} sets[] = {
    [FRIT_PORTABLE] = {NULL, NULL, NULL, NULL},
    [FRIT_AVX2] = {avx2, avx2_integers, "ps", "pd"},
    [FRIT_AVX512] = {avx512, avx512_integers, "ps", "pd"},
    [FRIT_NEON] = {neon, neon_integers, "4s", "2d"},
    [FRIT_CUDA] = {gpu, NULL, "", ""},
    [FRIT_OPENCL] = {gpu, NULL, "", ""},
};

const char *frit_c_instruction(frit_arena *arena, const frit_target *target, const char *operation,
                               frit_dtype dtype) {
    const instruction *found = frit_dtype_is(dtype, FRIT_FLOATS)
                                   ? sets[target->instructions].floats
                                   : sets[target->instructions].integers;
    while (found && found->operation && strcmp(found->operation, operation) != 0) found++;
    if (!found || !found->body) return NULL;
    const char *suffix = dtype == FRIT_F32 ? sets[target->instructions].single_suffix
                                           : sets[target->instructions].double_suffix;
    frit_text text = {.arena = arena};
    for (const char *at = found->body; *at; at++)
        frit_text_append(&text, *at == '@' ? suffix : at, *at == '@' ? strlen(suffix) : 1);
    return text.bytes;
}
