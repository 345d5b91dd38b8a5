/* The choices that shape generated code. */
#ifndef FRIT_TARGET_SETTINGS_H
#define FRIT_TARGET_SETTINGS_H

#include "base/text.h"
#include "target/target.h"

/* Every optimization can be switched off, by the name given here. */
#define FRIT_OPTIMIZATIONS(X)                                                                      \
    X(SIMPLIFY, "simplify")   /* rewrite the graph */                                              \
    X(WINOGRAD, "winograd")   /* convolve with fewer multiplications, unless strict */             \
    X(INLINE, "inline")       /* compute pointwise ops inside their consumers */                   \
    X(JOIN, "join")           /* epilogues, and several outputs from one loop nest */              \
    X(ROWS, "rows")           /* share outer loops between nests */                                \
    X(SPLIT, "split")         /* cut long reductions into pieces */                                \
    X(LAYOUT, "layout")       /* store intermediates in the order that suits their loops */        \
    X(PREPARE, "prepare")     /* compute once what depends only on frozen weights */               \
    X(TILE, "tile")           /* run contractions on a register tile */                            \
    X(VECTORIZE, "vectorize") /* use vector instructions */                                        \
    X(REUSE, "reuse")         /* let buffers share workspace */                                    \
    X(LIBRARIES, "libraries") /* call cuBLASLt and cuDNN where they are quicker, unless strict */

typedef enum frit_optimization {
#define X(id, name) FRIT_OPTIMIZE_##id,
    FRIT_OPTIMIZATIONS(X)
#undef X
        FRIT_OPTIMIZATION_COUNT
} frit_optimization;

typedef struct frit_settings {
    const frit_target *target;
    bool strict;       /* round every multiplication and addition on its own */
    bool tf32;         /* those libraries may round float32 factors to TF32 */
    unsigned disabled; /* a bit for each frit_optimization that is off */
} frit_settings;

/* Every field, since the cache knows code by this text. */
static inline void frit_settings_print(frit_text *text, const frit_settings *settings) {
    frit_text_print(text, " %s %d %d %u\n", settings->target->name, settings->strict,
                    settings->tf32, settings->disabled);
}

static inline bool frit_enabled(const frit_settings *settings, frit_optimization optimization) {
    return !(settings->disabled >> optimization & 1);
}

#endif
