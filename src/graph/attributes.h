/* The attributes of a node: one record for all ops, of which each op uses a few fields. */
#ifndef FRIT_GRAPH_ATTRIBUTES_H
#define FRIT_GRAPH_ATTRIBUTES_H

#include "base/tensor.h"
#include "scalar/rewrite.h"

enum { FRIT_MAX_LITERAL = 256 }; /* elements; anything larger is a weight */

typedef struct frit_integers {
    int count;
    const int64_t *items;
} frit_integers;

typedef struct frit_extents {
    int count;
    const frit_expr *items;
} frit_extents;

/* The C type of each kind of attribute. */
#define FRIT_FIELD_TEXT const char *
#define FRIT_FIELD_DTYPE frit_dtype
#define FRIT_FIELD_FLAG bool
#define FRIT_FIELD_INTEGER int64_t
#define FRIT_FIELD_INTEGERS frit_integers
#define FRIT_FIELD_REAL double
#define FRIT_FIELD_EXTENT frit_expr
#define FRIT_FIELD_EXTENTS frit_extents
#define FRIT_FIELD_TYPES frit_extents    /* packed by frit_types_append() */
#define FRIT_FIELD_ELEMENTS const void * /* dense, as many as `shape` says, of `dtype` */

typedef enum frit_attribute {
#define FRIT_ATTRIBUTE(id, field, kind) FRIT_ATTRIBUTE_##id,
#include "graph/attributes.def"
#undef FRIT_ATTRIBUTE
    FRIT_ATTRIBUTE_COUNT
} frit_attribute;

typedef uint64_t frit_attribute_set;
#define FRIT_HAS(id) ((frit_attribute_set)1 << FRIT_ATTRIBUTE_##id)

typedef struct frit_attributes {
    /* The fields that hold something. frit_emit() fills this in for a primitive. */
    frit_attribute_set given;
#define FRIT_ATTRIBUTE(id, field, kind) FRIT_FIELD_##kind field;
#include "graph/attributes.def"
#undef FRIT_ATTRIBUTE
} frit_attributes;

typedef enum frit_attribute_kind {
    FRIT_HOLDS_TEXT,
    FRIT_HOLDS_DTYPE,
    FRIT_HOLDS_FLAG,
    FRIT_HOLDS_INTEGER,
    FRIT_HOLDS_INTEGERS,
    FRIT_HOLDS_REAL,
    FRIT_HOLDS_EXTENT,
    FRIT_HOLDS_EXTENTS,
    FRIT_HOLDS_TYPES,
    FRIT_HOLDS_ELEMENTS
} frit_attribute_kind;

typedef struct frit_attribute_info {
    const char *name;
    frit_attribute_kind kind;
    size_t offset, size; /* of its field */
} frit_attribute_info;

extern const frit_attribute_info frit_attribute_infos[FRIT_ATTRIBUTE_COUNT];

/* Loops `id` over the members of a set, in the order of attributes.def. */
#define FRIT_EACH_ATTRIBUTE(id, set)                                                               \
    for (frit_attribute id = frit_attribute_next(set, 0); (id) < FRIT_ATTRIBUTE_COUNT;             \
         (id) = frit_attribute_next(set, (int)(id) + 1))

static inline frit_attribute frit_attribute_next(frit_attribute_set set, int from) {
    while (from < FRIT_ATTRIBUTE_COUNT && !(set >> from & 1)) from++;
    return (frit_attribute)from;
}

/* Like strchr(), this is as constant as its argument. */
static inline void *frit_attribute_field(const frit_attributes *attributes, frit_attribute id) {
    return (char *)attributes + frit_attribute_infos[id].offset;
}

/* FRIT_ATTRIBUTE_COUNT if no attribute has this name. */
frit_attribute frit_attribute_named(const char *name);

/* The extents that an attribute holds: a list, one, or none. */
frit_extents frit_attribute_extents(const frit_attributes *attributes, frit_attribute id);

/* What follows looks only at the fields that are `given`. */

/* Raises unless each field is well formed, which the rest take for granted. */
void frit_attributes_check(const frit_attributes *attributes, const frit_pool *pool);

/* The number of `values`, from a static `shape`. Raises if it is past FRIT_MAX_LITERAL. */
int frit_attributes_value_count(const frit_attributes *attributes, frit_error *error);

bool frit_attributes_have_symbols(const frit_attributes *attributes);

uint64_t frit_attributes_hash(uint64_t seed, const frit_attributes *attributes);

/* Within one pool. Floats are compared by their bits. */
bool frit_attributes_equal(const frit_attributes *a, const frit_attributes *b);

/* A deep copy, whose extents have passed through `rewriter` unless that is NULL. */
frit_attributes frit_attributes_copy(frit_arena *arena, const frit_attributes *attributes,
                                     frit_rewriter *rewriter);

#endif
