/* What the rules draw with: extents, shapes, dtypes, and operands old and new. */
#ifndef DIFFERENTIAL_DRAW_H
#define DIFFERENTIAL_DRAW_H

#include "batch.h"
#include "dice.h"

enum { MOST_AXES = 6 };

typedef struct candidate {
    frit_value value;
    bool used;
    bool wanted; /* as an output, though it is used */
} candidate;

/* The graph of one seed, while it is drawn. */
typedef struct drawing {
    batch *batch;
    frit_graph *graph;
    frit_arena *arena;
    dice *dice;
    int seed, names;
    int first_input;  /* those before it are other seeds' */
    int64_t budget;   /* about how many elements a tensor has at most */
    frit_dtype dtype; /* of most values */
    data_style style;
    bool symbolic;
    frit_expr_list symbols;
    frit_expr_list extents;      /* that have symbols, and may be drawn again */
    FRIT_LIST(candidate) values; /* that may be operands and outputs */
} drawing;

typedef enum leaf_kind { LEAF_INPUT, LEAF_FROZEN, LEAF_REPLACEABLE, LEAF_LITERAL } leaf_kind;

static inline frit_extents as_extents(frit_expr_list list) {
    return (frit_extents){list.count, list.items};
}

static inline frit_integers as_integers(integer_list list) {
    return (frit_integers){list.count, list.items};
}

const char *new_name(drawing *d, const char *stem);
frit_expr constant(const drawing *d, int64_t value);
frit_expr_list shape_of(const drawing *d, frit_value x); /* a copy */

int64_t size_in(const drawing *d, frit_expr extent, int round);
frit_expr new_symbol(drawing *d, const int64_t sizes[ROUNDS]);
frit_expr new_extent(drawing *d, const int64_t sizes[ROUNDS]); /* a symbol, or a formula of one */

/* Over all rounds. A volume counts an extent of 0 as 1. */
int64_t smallest_size(const drawing *d, frit_expr extent);
int64_t volume(const drawing *d, frit_extents shape);

/* A new extent that is, round by round, either 1 or equal to `extent`. */
frit_expr draw_stretching(drawing *d, frit_expr extent);

/* Sizes are at most `limit`, or 1. */
int64_t draw_size(drawing *d, int64_t limit);
frit_expr draw_extent(drawing *d, int64_t limit);
frit_expr_list draw_shape(drawing *d, int rank, int64_t limit);

integer_list draw_permutation(drawing *d, int count);
integer_list draw_axes(drawing *d, int rank, int count); /* increasing */
frit_dtype draw_dtype(drawing *d, unsigned kinds);

/* A new leaf; an input if its shape does not allow that kind. */
frit_value add_leaf(drawing *d, leaf_kind kind, frit_dtype dtype, frit_expr_list shape, recipe how);
frit_value draw_leaf(drawing *d, frit_dtype dtype, frit_expr_list shape);
recipe draw_recipe(drawing *d, data_style style);

/* Later steps may use it. If none does, it is an output. */
void add_candidate(drawing *d, frit_value x);

/* Mostly a recent value, and otherwise a new one, with at least `rank` axes. */
frit_value draw_operand(drawing *d, unsigned kinds, int rank);

/* A value of this shape, and one that broadcasts to it. */
frit_value draw_shaped(drawing *d, frit_dtype dtype, frit_expr_list shape);
frit_value draw_partner(drawing *d, frit_dtype dtype, frit_expr_list shape);

/* The first result of a named op, if it has one. */
frit_value apply(drawing *d, const char *op, int count, const frit_value *operands,
                 frit_attributes attributes);
frit_value apply_to(drawing *d, const char *op, frit_value x, frit_attributes attributes);
frit_value converted(drawing *d, frit_value x, frit_dtype dtype);

#endif
