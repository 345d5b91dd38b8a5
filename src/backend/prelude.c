/* Vector types, and the small functions that hide how a target does each operation on them. Every
 * operation has a portable body; instructions.c has better ones for some. */
#include <stdarg.h>
#include <string.h>

#include "backend/emitter.h"
#include "base/embedded.h"
#include "base/narrow_float.h"

const char frit_c_opening[] =
    "#include <stdint.h>\n\n"
    "#ifdef __clang__\n"
    "#pragma GCC diagnostic ignored \"-Wunknown-warning-option\"\n"
    "#pragma GCC diagnostic ignored \"-Wbitwise-instead-of-logical\"\n"
    "#define SHUFFLE(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)\n"
    "#define CROWDED\n"
    "#else\n"
    /* These passes take a quarter of gcc's time, to look for what frit has already done. */
    "#pragma GCC optimize(\"no-tree-vectorize\", \"no-tree-pre\", \"no-code-hoisting\")\n"
    "#pragma GCC optimize(\"no-tree-vrp\", \"no-tree-bit-ccp\", \"no-thread-jumps\")\n"
    "#pragma GCC optimize(\"no-rerun-cse-after-loop\", \"no-tree-loop-distribute-patterns\")\n"
    "#pragma GCC optimize(\"no-ipa-cp\", \"no-ipa-sra\", \"no-ipa-icf\", \"no-ipa-vrp\")\n"
    "#pragma GCC optimize(\"no-ipa-modref\", \"fp-contract=off\")\n"
    "#ifdef __x86_64__ /* these processors reorder instructions themselves */\n"
    "#pragma GCC optimize(\"no-schedule-insns2\")\n"
    "#endif\n"
    /* gcc would hoist the constants of an epilogue, and spill a tile's accumulators for them. */
    "#define CROWDED __attribute__((optimize(\"no-move-loop-invariants\", \"fp-contract=off\")))\n"
    "#define SHUFFLE(type, a, b, ...) __builtin_shuffle(a, b, (type){__VA_ARGS__})\n"
    "#endif\n"
    "#pragma GCC diagnostic ignored \"-Wpsabi\"\n"
    "#pragma GCC diagnostic ignored \"-Wsign-compare\"\n"
    "#pragma GCC diagnostic ignored \"-Wtautological-compare\"\n"
    "#pragma GCC diagnostic ignored \"-Wtype-limits\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-but-set-variable\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-function\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-variable\"\n\n"
    "double lgamma_r(double, int *);\nfloat lgammaf_r(float, int *);\n\n"
#define FRIT_ABI(...) #__VA_ARGS__ "\n\n"
#include "backend/abi.def"
#undef FRIT_ABI
    ;

/* In these, $T is the type, $E its element, $L its lanes, $I the integers of its shape, $H the
 * f16s, $P the i16s, $N the operation, $S its helper for scalars, $A and $Q the helpers any_nan and
 * quotient, and $B and $F the prefix and suffix of libm's functions for the type, which on a GPU
 * have neither. */
typedef struct helper {
    const char *operation, *result, *parameters, *scalar_body, *vector_body;
} helper;

#define EACH_LANE(value) "for (int i = 0; i < $L; i++) a[i] = " value ";\n    return a;"

#define UNARY_BY_LANE(name, body)                                                                  \
    { name, "$T", "$T a", body, EACH_LANE("$S(a[i])") }
#define BINARY_BY_LANE(name, body)                                                                 \
    { name, "$T", "$T a, $T b", body, EACH_LANE("$S(a[i], b[i])") }
#define BINARY_LIBM(name) BINARY_BY_LANE(name, "return $B$N$F(a, b);")
#define ELSE_LIBM(name)                                                                            \
    {                                                                                              \
        "else_" name, "$T", "$T a, $T b", "return a == a ? a : ($T)$B" name "(b);",                \
            "if (__builtin_expect(!$A(a), 1)) return a;\n"                                         \
            "    $E lanes[$L];\n"                                                                  \
            "    for (int i = 0; i < $L; i++) lanes[i] = $S(a[i], b[i]);\n"                        \
            "    __builtin_memcpy(&a, lanes, sizeof a);\n"                                         \
            "    return a;"                                                                        \
    }
/* Only for targets that have the instruction, which takes whole registers. */
#define WIDEN                                                                                      \
    "uint16_t from __attribute__((vector_size($L < 8 ? 16 : 2 * $L))) = {0};\n"                    \
    "    float to __attribute__((vector_size($L < 4 ? 16 : 4 * $L)));\n"                           \
    "    $T a;\n"                                                                                  \
    "    __builtin_memcpy(&from, &h, sizeof h);\n"                                                 \
    "#ifdef __aarch64__\n"                                                                         \
    "    __asm__(\"fcvtl %0.4s, %1.4h\" : \"=w\"(to) : \"w\"(from));\n"                            \
    "#else\n"                                                                                      \
    "    __asm__(\"vcvtph2ps %1, %0\" : \"=v\"(to) : \"v\"(from));\n"                              \
    "#endif\n"                                                                                     \
    "    __builtin_memcpy(&a, &to, sizeof a);\n"                                                   \
    "    return a;"
#define WIDEN_PAIR                                                                                 \
    "typedef int8_t bytes __attribute__((vector_size(2 * $L)));\n"                                 \
    "    typedef int16_t halves __attribute__((vector_size(4 * $L)));\n"                           \
    "    return ($T)__builtin_convertvector((bytes)a, halves);"
/* `wraps` is the unsigned type. */
#define MULADD_PAIRS(wraps)                                                                        \
    "typedef uint32_t " wraps ";\n"                                                                \
    "    const $T low = (($T)((wraps)a << 16) >> 16) * (($T)((wraps)b << 16) >> 16);\n"            \
    "    return ($T)((wraps)c + (wraps)low + (wraps)((a >> 16) * (b >> 16)));"
#define AT_THE_TOP "((uint64_t)a << (64 - 8 * sizeof a))"

static const helper helpers[] = {
    {"load", "$T", "const $E *p", NULL,
     "$T a;\n    __builtin_memcpy(&a, p, sizeof a);\n    return a;"},
    {"store", "void", "$E *p, $T a", NULL, "__builtin_memcpy(p, &a, sizeof a);"},
    {"load_some", "$T", "const $E *p, int64_t n", NULL,
     "$T a = {0};\n    for (int i = 0; i < $L; i++) if (i < n) a[i] = p[i];\n    return a;"},
    {"load_where", "$T", "const $E *p, $I m", NULL,
     "$T a = {0};\n#pragma GCC unroll $L\n"
     "    for (int i = 0; i < $L; i++) if (m[i]) a[i] = p[i];\n    return a;"},
    {"store_some", "void", "$E *p, $T a, int64_t n", NULL,
     "for (int i = 0; i < $L; i++) if (i < n) p[i] = a[i];"},
    {"widen", "$T", "$H h", WIDEN, WIDEN},
    {"splat", "$T", "$E x", NULL, "return x - ($T){0};"},
    {"select", "$T", "$I m, $T a, $T b", NULL, "return ($T)((m & ($I)a) | (~m & ($I)b));"},
    {"min", "$T", "$T a, $T b", "return a < b ? a : b;",
     "$I m = ($I)(a < b);\n    return ($T)((m & ($I)a) | (~m & ($I)b));"},
    {"max", "$T", "$T a, $T b", "return a > b ? a : b;",
     "$I m = ($I)(a > b);\n    return ($T)((m & ($I)a) | (~m & ($I)b));"},
    {"abs", "$T", "$T a", "return $Bfabs$F(a);", "return ($T)(($I)a & ~($I)-($T){0});"},
    {"round_even", "$T", "$T a", "return $Bnearbyint$F(a);",
     EACH_LANE("__builtin_nearbyint$F(a[i])")},
    {"muladd", "$T", "$T a, $T b, $T c", "return $Bfma$F(a, b, c);",
     EACH_LANE("__builtin_fma$F(a[i], b[i], c[i])")},
    {"fma", "$T", "$T a, $T b, $T c", "return $Bfma$F(a, b, c);",
     EACH_LANE("$S(a[i], b[i], c[i])")},
    {"muladd_pairs", "$T", "$T a, $T b, $T c", MULADD_PAIRS("wraps"),
     MULADD_PAIRS("wraps __attribute__((vector_size(4 * $L)))")},
    {"widen_pair", "$T", "$P a", WIDEN_PAIR, WIDEN_PAIR},
    {"any_nan", "int", "$T a", NULL,
     "$I m = ($I)(a != a);\n    int any = 0;\n"
     "    for (int i = 0; i < $L; i++) any |= (int)m[i];\n    return any;"},
    ELSE_LIBM("sin"),
    ELSE_LIBM("cos"),
    BINARY_LIBM("pow"),
    BINARY_LIBM("fmod"),
    BINARY_LIBM("atan2"),
    BINARY_LIBM("hypot"),
    BINARY_LIBM("copysign"),
    BINARY_LIBM("nextafter"),
    BINARY_BY_LANE("ldexp",
                   "if (b != b) return b;\n"
                   "    return $Bldexp$F(a, b < -4096 ? -4096 : b > 4096 ? 4096 : (int)b);"),
    /* Plain lgamma writes to a global, but Windows has no other. */
    UNARY_BY_LANE("lgamma", "\n#ifdef _WIN32\n    return __builtin_lgamma$F(a);\n#else\n"
                            "    return lgamma$F_r(a, &(int){0});\n#endif"),
    UNARY_BY_LANE("clz", "return ($T)(a ? $Bclzll" AT_THE_TOP " : 8 * sizeof a);"),
    UNARY_BY_LANE("popcount", "return ($T)$Bpopcountll" AT_THE_TOP ";"),
    BINARY_BY_LANE("power", "if (b < 0 && a != 1 && a != -1) return 0;\n"
                            "    uint64_t product = 1, square = (uint64_t)a;\n"
                            "    for (uint64_t n = (uint64_t)b; n; n >>= 1, square *= square)\n"
                            "        if (n & 1) product *= square;\n"
                            "    return ($T)product;"),
    {"stretch", "$T", "$T a, $T b", "return a == 1 ? b : a;", NULL},
    {"div", "$T", "$T a, $T b", "return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));",
     NULL},
    {"rem", "$T", "$T a, $T b",
     "return b == 0 ? a : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);", NULL},
    /* Those two for GPUs, where neither is negative. */
    {"quotient", "$T", "$T a, $T b",
     "if (b == 0) return 0;\n    return (a | b) >> 32 ? (uint64_t)a / (uint64_t)b : (uint32_t)a / "
     "(uint32_t)b;",
     NULL},
    {"leftover", "$T", "$T a, $T b", "return a - b * $Q(a, b);", NULL},
    {NULL, "$T", "$T a", "return $B$N$F(a);", EACH_LANE("__builtin_$N$F(a[i])")},
};

frit_prelude frit_prelude_scoped(frit_arena *arena, const frit_target *target, const char *scope) {
    return (frit_prelude){target, scope, {.arena = arena}, {.arena = arena}, {.arena = arena}};
}

frit_prelude frit_prelude_new(frit_arena *arena, const frit_target *target) {
    frit_prelude prelude = frit_prelude_scoped(arena, target, "");
    frit_text_print(
        &prelude.text,
        "/* Generated by frit. Compile without fast-math, and with -ffp-contract=off. */\n%s",
        frit_c_opening);
    return prelude;
}

frit_prelude frit_prelude_for_launches(frit_arena *arena) {
    frit_prelude prelude = frit_prelude_new(arena, frit_target_named("portable"));
    frit_text_print(&prelude.text, "%s",
#define FRIT_ABI(...) #__VA_ARGS__ "\n\n"
#include "backend/gpu_abi.def"
#undef FRIT_ABI
    );
    return prelude;
}

frit_prelude frit_prelude_for_device(frit_arena *arena, const frit_target *target) {
    frit_prelude prelude = frit_prelude_scoped(arena, target, "");
    frit_text_print(&prelude.text, "%s",
                    target->instructions == FRIT_CUDA ? frit_text_of_cuda_cu
                                                      : frit_text_of_opencl_cl);
    return prelude;
}

/* Sets `*name`, and returns whether it is new, and so must be defined now. A name is asked for at
 * each of its uses, and is kept only once. */
FRIT_PRINTF(3)
static bool claim(frit_prelude *prelude, const char **name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    prelude->asked.length = 0;
    frit_text_print_list(&prelude->asked, format, arguments);
    va_end(arguments);
    *name = frit_table_find_name(&prelude->defined, prelude->asked.bytes);
    if (*name) return false;
    *name = frit_format(prelude->text.arena, "%s", prelude->asked.bytes);
    frit_table_put_name(&prelude->defined, *name, *name);
    return true;
}

frit_dtype frit_mask_dtype(const frit_prelude *prelude, int lanes) {
    return frit_dtype_of(FRIT_KIND_SIGNED, prelude->target->vector_bytes / lanes);
}

const char *frit_c_element_type(frit_dtype dtype) {
    static const char *const names[FRIT_DTYPE_COUNT + 1] = {
        [FRIT_BOOL] = "uint8_t", [FRIT_I8] = "int8_t",    [FRIT_I16] = "int16_t",
        [FRIT_I32] = "int32_t",  [FRIT_I64] = "int64_t",  [FRIT_U8] = "uint8_t",
        [FRIT_U16] = "uint16_t", [FRIT_U32] = "uint32_t", [FRIT_U64] = "uint64_t",
        [FRIT_F32] = "float",    [FRIT_F64] = "double",   [FRIT_INDEX] = "int64_t"};
    return names[frit_float_carrier(dtype)];
}

const char *frit_c_type(frit_prelude *prelude, frit_dtype dtype, int lanes) {
    if (lanes == 1) return dtype == FRIT_BOOL ? "int" : frit_c_element_type(dtype);
    if (dtype == FRIT_BOOL) dtype = frit_mask_dtype(prelude, lanes);
    const char *name;
    if (!claim(prelude, &name, "%sx%d", frit_dtypes[dtype].name, lanes)) return name;
    const char *element = frit_c_element_type(dtype);
    int bytes = lanes * frit_dtypes[dtype].size;
    if (frit_target_is_gpu(prelude->target)) {
        frit_text_print(&prelude->text,
                        "typedef struct __attribute__((aligned(%d))) { %s lane[%d]; } %s;\n\n",
                        bytes, element, lanes, name);
    } else {
        frit_text_print(&prelude->text, "typedef %s %s __attribute__((vector_size(%d)));\n\n",
                        element, name, bytes);
    }
    return name;
}

static const char *fill_in(frit_prelude *prelude, const char *pattern, const char *operation,
                           frit_dtype dtype, int lanes) {
    frit_text text = {.arena = prelude->text.arena};
    bool on_gpu = frit_target_is_gpu(prelude->target);
    for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2) {
        frit_text_append(&text, pattern, (size_t)(mark - pattern));
        switch (mark[1]) {
        case 'T': frit_text_print(&text, "%s", frit_c_type(prelude, dtype, lanes)); break;
        case 'E': frit_text_print(&text, "%s", frit_c_element_type(dtype)); break;
        case 'L': frit_text_print(&text, "%d", lanes); break;
        case 'I':
            frit_text_print(&text, "%s",
                            frit_c_type(prelude,
                                        frit_dtype_of(FRIT_KIND_SIGNED, frit_dtypes[dtype].size),
                                        lanes));
            break;
        case 'H': frit_text_print(&text, "%s", frit_c_type(prelude, FRIT_F16, lanes)); break;
        case 'P': frit_text_print(&text, "%s", frit_c_type(prelude, FRIT_I16, lanes)); break;
        case '$': frit_text_print(&text, "$"); break;
        case 'S': frit_text_print(&text, "%s", frit_c_helper(prelude, operation, dtype, 1)); break;
        case 'A':
            frit_text_print(&text, "%s", frit_c_helper(prelude, "any_nan", dtype, lanes));
            break;
        case 'Q': frit_text_print(&text, "%s", frit_c_helper(prelude, "quotient", dtype, 1)); break;
        case 'N': frit_text_print(&text, "%s", operation); break;
        case 'B': frit_text_print(&text, "%s", on_gpu ? "" : "__builtin_"); break;
        default: frit_text_print(&text, "%s", dtype == FRIT_F32 && !on_gpu ? "f" : ""); break;
        }
    }
    frit_text_print(&text, "%s", pattern);
    return text.bytes;
}

static const char *body_for(const frit_prelude *prelude, const helper *found, const char *operation,
                            frit_dtype dtype, int lanes) {
    const frit_target *target = prelude->target;
    if (strcmp(operation, "muladd") == 0 && !frit_target_fuses_muladd(target))
        return "return a * b + c;";
    bool fills_register =
        frit_target_is_gpu(target) || lanes * frit_dtypes[dtype].size == target->vector_bytes;
    const char *instruction =
        fills_register ? frit_c_instruction(prelude->text.arena, target, operation, dtype) : NULL;
    return instruction ? instruction : lanes == 1 ? found->scalar_body : found->vector_body;
}

const char *frit_c_helper(frit_prelude *prelude, const char *operation, frit_dtype dtype,
                          int lanes) {
    frit_arena *arena = prelude->text.arena;
    const char *type = lanes == 1 ? frit_dtypes[dtype].name : frit_c_type(prelude, dtype, lanes),
               *name;
    if (!claim(prelude, &name, "%s_%s%s", operation, type, prelude->scope)) return name;
    const helper *found = helpers;
    while (found->operation && strcmp(found->operation, operation) != 0) found++;
    const char *pattern = frit_format(
        arena, "%s %s %s(%s) {\n    %s\n}\n\n",
        frit_target_is_gpu(prelude->target) ? "HELPER"
                                            : "static inline __attribute__((always_inline))",
        found->result, name, found->parameters, body_for(prelude, found, operation, dtype, lanes));
    const char *definition = fill_in(prelude, pattern, operation, dtype, lanes);
    frit_text_print(&prelude->text, "%s", definition);
    return name;
}

const char *frit_c_bitcaster(frit_prelude *prelude, frit_dtype from, frit_dtype to) {
    const char *before = frit_c_element_type(from), *after = frit_c_element_type(to), *name;
    if (claim(prelude, &name, "%s_as_%s", frit_dtypes[from].name, frit_dtypes[to].name))
        frit_text_print(&prelude->text,
                        "HELPER %s %s(%s a) {\n    union { %s from; %s to; } both = {a};\n"
                        "    return both.to;\n}\n\n",
                        after, name, before, before, after);
    return name;
}

const char *frit_c_vector_maker(frit_prelude *prelude, frit_dtype dtype, int lanes) {
    frit_arena *arena = prelude->text.arena;
    const char *type = frit_c_type(prelude, dtype, lanes), *name;
    if (!claim(prelude, &name, "make_%s", type)) return name;
    frit_text parameters = {.arena = arena}, values = {.arena = arena};
    for (int lane = 0; lane < lanes; lane++) {
        frit_text_print(&parameters, "%s%s a%d", lane ? ", " : "", frit_c_element_type(dtype),
                        lane);
        frit_text_print(&values, "%sa%d", lane ? ", " : "", lane);
    }
    frit_text_print(&prelude->text,
                    "HELPER %s %s(%s) {\n    %s all = {{%s}};\n    return all;\n}\n\n", type, name,
                    parameters.bytes, type, values.bytes);
    return name;
}
