/* The table of primitives. Behaviour belongs to families: each floor keeps its own table by family.
 */
#ifndef FRIT_GRAPH_CATALOGUE_H
#define FRIT_GRAPH_CATALOGUE_H

#include "graph/attributes.h"

typedef enum frit_primitive {
#define FRIT_OP(id, name, family, operands, dtypes, traits, attributes, meaning) FRIT_OP_##id,
#include "graph/ops.def"
#undef FRIT_OP
    FRIT_OP_COUNT
} frit_primitive;

typedef enum frit_family {
    FRIT_FAMILY_SOURCE,    /* no operands */
    FRIT_FAMILY_POINTWISE, /* operands and result of one shape */
    FRIT_FAMILY_VIEW,      /* each element is one of the operand's, found by index arithmetic */
    FRIT_FAMILY_JOIN,      /* each element comes from one operand, chosen by its position */
    FRIT_FAMILY_GATHER,    /* positions are data */
    FRIT_FAMILY_SCATTER,
    FRIT_FAMILY_SCAN,
    FRIT_FAMILY_SORT,
    FRIT_FAMILY_REDUCE,
    FRIT_FAMILY_CONTRACT,
    FRIT_FAMILY_EFFECT,
    FRIT_FAMILY_HOST,       /* done by a call to the host, between kernels */
    FRIT_FAMILY_DERIVATIVE, /* only for differentiation, and gone before a program is compiled */
    FRIT_FAMILY_REGION,
    FRIT_FAMILY_CONTROL, /* runs its regions as often as the run decides */
    FRIT_FAMILY_COUNT
} frit_family;

enum {
    FRIT_COMMUTES = 1,
    FRIT_COMPARES = 2, /* the result is bool */
    FRIT_COSTLY = 4,   /* worth storing rather than computing twice */
    FRIT_INEXACT = 8,  /* float results may differ from the evaluator's, within a stated bound */
    FRIT_ORDERED = 16, /* has an effect: never merged, dropped or reordered with its like */
};

enum { FRIT_MANY = -1 };

typedef struct frit_op_info {
    const char *name;
    frit_family family;
    int operand_count; /* or FRIT_MANY */
    unsigned dtypes, traits;
    frit_attribute_set attributes;
    const char *meaning;
} frit_op_info;

extern const frit_op_info frit_ops[FRIT_OP_COUNT];

/* Whether an op states its own type, instead of having it inferred. */
static inline bool frit_op_is_declaration(frit_primitive op) {
    return op == FRIT_OP_INPUT || op == FRIT_OP_WEIGHT || op == FRIT_OP_LITERAL;
}

static inline int frit_op_region_count(frit_primitive op) {
    if (op == FRIT_OP_BRANCH) return 2;
    return op == FRIT_OP_COMPOSITE || frit_ops[op].family == FRIT_FAMILY_CONTROL;
}

/* FRIT_OP_COUNT if no primitive has this name. */
frit_primitive frit_primitive_named(const char *name);

/* The pointwise op that a `combine` attribute names; FRIT_OP_COUNT if it names none. */
frit_primitive frit_combiner_named(const char *name);
#define FRIT_COMBINE_SET FRIT_OP_WHERE /* "set", which chooses the new value */

/* Whether operand 1 holds indices into operand 0, which may be out of range. */
static inline bool frit_op_takes_indices(frit_primitive op) {
    return frit_ops[op].family == FRIT_FAMILY_GATHER || frit_ops[op].family == FRIT_FAMILY_SCATTER;
}

#endif
