/* Scalar and vector expressions, for extents and for kernel bodies alike.
 *
 * Expressions are immutable and interned in a pool, so equal ones are one pointer. Builders fold as
 * they build. Float folding keeps NaN, infinity and signed zero. Index arithmetic is kept as a
 * sorted sum of products, so `batch * 12 * n` and `n * (batch * 12)` are the same expression. */
#ifndef FRIT_SCALAR_EXPR_H
#define FRIT_SCALAR_EXPR_H

#include "base/dtype.h"
#include "base/table.h"
#include "base/text.h"

typedef enum frit_scalar_op {
#define FRIT_SCALAR(id, name, infix) FRIT_SCALAR_##id,
#include "scalar/scalar.def"
#undef FRIT_SCALAR
    FRIT_SCALAR_OP_COUNT
} frit_scalar_op;

typedef struct frit_scalar_info {
    const char *name, *infix;
} frit_scalar_info;

extern const frit_scalar_info frit_scalar_ops[FRIT_SCALAR_OP_COUNT];

static inline bool frit_scalar_is_function(frit_scalar_op op) {
    return op >= FRIT_SCALAR_EXP;
}

/* Inclusive bounds. INT64_MIN and INT64_MAX stand for no bound. */
typedef struct frit_range {
    int64_t min, max;
} frit_range;

typedef struct frit_pool frit_pool;
typedef const struct frit_expression *frit_expr;

/* Builders refuse expressions deeper than this, which bounds every recursion over one. */
enum { FRIT_MAX_EXPR_DEPTH = 2000 };
_Noreturn void frit_raise_too_deep(frit_error *error);

/* A math function, or a cast of a narrow float, counts as deep as it may become when expanded. */
enum { FRIT_FUNCTION_DEPTH = 40, FRIT_POWER_DEPTH = 80, FRIT_CONVERSION_DEPTH = 10 };

typedef struct frit_expression {
    frit_scalar_op op;
    frit_dtype dtype;
    int lanes; /* 1 for a scalar */
    int count;
    const frit_expr *operands;
    int tag;
    frit_number number;
    const char *name;
    frit_expr extent;

    /* Derived when the expression is interned. */
    frit_pool *pool;
    uint64_t hash;    /* of the structure: the same in every pool and process */
    frit_range range; /* of an index, integer or bool */
    int depth;
    uint64_t variables; /* a bit for the tag of each loop counter inside */
} frit_expression;

typedef FRIT_LIST(frit_expr) frit_expr_list;

enum { FRIT_RECENT_INDICES = 251 };

struct frit_pool {
    frit_arena *arena;
    frit_table interned;
    frit_expr_list symbols;                        /* by tag */
    frit_expr recent_indices[FRIT_RECENT_INDICES]; /* constants, by their remainders */
};

frit_pool *frit_pool_new(frit_arena *arena);

/* ---- Leaves ---- */

frit_expr frit_expr_constant(frit_pool *pool, frit_dtype dtype, frit_number number);
frit_expr frit_expr_index(frit_pool *pool, int64_t value);
frit_expr frit_expr_bool(frit_pool *pool, bool value);

/* A constant of the same type as `like`. */
frit_expr frit_expr_real(frit_expr like, double value);
frit_expr frit_expr_integer(frit_expr like, int64_t value);

/* The index of this name, from 0 to FRIT_MAX_ELEMENTS. The name is copied. */
frit_expr frit_expr_symbol(frit_pool *pool, const char *name);

frit_expr frit_expr_capacity(frit_pool *pool, int tag);

/* A counter in [0, extent), with a tag below 64; the constant 0 if the extent is 1. */
frit_expr frit_expr_variable(int tag, frit_expr extent);

frit_expr frit_expr_register(frit_pool *pool, int tag, frit_dtype dtype, int lanes);
frit_expr frit_expr_load(int buffer, frit_dtype dtype, frit_expr guard, int rank,
                         const frit_expr *coordinates);
frit_expr frit_expr_load_vector(int buffer, frit_dtype dtype, int lanes, frit_expr count,
                                frit_expr address);

/* ---- Operators ---- */

frit_expr frit_expr_unary(frit_scalar_op op, frit_expr a);
frit_expr frit_expr_binary(frit_scalar_op op, frit_expr a, frit_expr b);
frit_expr frit_expr_select(frit_expr condition, frit_expr a, frit_expr b);
frit_expr frit_expr_muladd(frit_expr a, frit_expr b, frit_expr c);
frit_expr frit_expr_fma(frit_expr a, frit_expr b, frit_expr c);
frit_expr frit_expr_muladd_pairs(frit_expr a, frit_expr b, frit_expr c);
frit_expr frit_expr_widen_pair(frit_expr a);
frit_expr frit_expr_cast(frit_expr a, frit_dtype dtype);
frit_expr frit_expr_bitcast(frit_expr a, frit_dtype dtype);
frit_expr frit_expr_splat(frit_expr a, int lanes);
frit_expr frit_expr_vector(const frit_expr *scalars, int lanes);
frit_expr frit_expr_lane(frit_expr vector, int lane);
frit_expr frit_expr_weave(frit_expr a, frit_expr b, int block, bool odd);

/* `original` over other operands, folded afresh. Its lanes follow the operands'. */
frit_expr frit_expr_rebuild(frit_expr original, const frit_expr *operands);

#define FRIT_BINARY_BUILDER(name, id)                                                              \
    static inline frit_expr frit_expr_##name(frit_expr a, frit_expr b) {                           \
        return frit_expr_binary(FRIT_SCALAR_##id, a, b);                                           \
    }
FRIT_BINARY_BUILDER(add, ADD)
FRIT_BINARY_BUILDER(sub, SUB)
FRIT_BINARY_BUILDER(mul, MUL)
FRIT_BINARY_BUILDER(div, DIV)
FRIT_BINARY_BUILDER(rem, REM)
FRIT_BINARY_BUILDER(min, MIN)
FRIT_BINARY_BUILDER(max, MAX)
FRIT_BINARY_BUILDER(stretch, STRETCH)
FRIT_BINARY_BUILDER(and, AND)
FRIT_BINARY_BUILDER(or, OR)
FRIT_BINARY_BUILDER(xor, XOR)
FRIT_BINARY_BUILDER(eq, EQ)
FRIT_BINARY_BUILDER(ne, NE)
FRIT_BINARY_BUILDER(lt, LT)
FRIT_BINARY_BUILDER(le, LE)
#undef FRIT_BINARY_BUILDER

/* ---- Indices. Constants that overflow raise an error. ---- */

frit_expr frit_expr_plus(frit_expr a, int64_t b);
frit_expr frit_expr_times(frit_expr a, int64_t b);
frit_expr frit_expr_over(frit_expr a, int64_t b);    /* rounds down */
frit_expr frit_expr_over_up(frit_expr a, int64_t b); /* rounds up */
frit_expr frit_expr_modulo(frit_expr a, int64_t b);
frit_expr frit_expr_product(frit_pool *pool, int count, const frit_expr *factors);
frit_expr frit_expr_largest(frit_pool *pool, int count, const frit_expr *items); /* 0 of none */

/* ---- Questions ---- */

static inline bool frit_expr_is_constant(frit_expr a) {
    return a->op == FRIT_SCALAR_CONSTANT;
}

/* Whether an index, integer or bool is this constant. */
static inline bool frit_expr_is(frit_expr a, int64_t value) {
    return frit_expr_is_constant(a) && a->number.integer == value;
}

static inline bool frit_expr_uses(frit_expr a, frit_expr variable) {
    return a->variables & variable->variables;
}

/* The value of an index or bool over symbols alone, given their sizes by tag. Returns false if it
 * overflows. It neither allocates nor raises, so threads may share the expression. */
bool frit_expr_evaluate(frit_expr a, const int64_t *sizes, int64_t *value);

/* Extents print as in the text form: `12*batch + min(n, 512) - 1`, `(n + 1)/2`, `n % 4`,
 * `stretch(a, b)`, `select(a < b, a, b)`, with C's precedence; odd names are quoted. */
void frit_expr_print(frit_text *text, frit_expr a);
const char *frit_expr_text(frit_arena *arena, frit_expr a);

#endif
