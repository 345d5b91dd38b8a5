/* A `dot` as the scheduler sees it: two elements, multiplied and summed over some counters. Matrix
 * products, convolutions and the steps of an einsum differ only in their index arithmetic. */
#ifndef FRIT_SCHEDULE_CONTRACTION_H
#define FRIT_SCHEDULE_CONTRACTION_H

#include "schedule/scheduler.h"

typedef struct frit_factor {
    const frit_node *node;
    frit_expr element; /* in terms of the result's counters and the summed ones */
    frit_axes own;     /* the result's counters that the other factor does not use */
    bool frozen;
    bool has_other_uses;
} frit_factor;

/* The lists of counters leave out extents of 1. */
typedef struct frit_contraction {
    frit_stage result;
    frit_axes batch, summed;
    frit_factor left, right;
    int wanted[FRIT_MAX_AXES]; /* the order of the result's axes that suits what follows it */
    bool is_bound;             /* any other order would cost a copy */
} frit_contraction;

/* contraction.c: adds a stage that copies a factor. */
void frit_add_factor_stage(frit_scheduler *scheduler, const frit_factor *factor, frit_stage *stage);

/* Stores a factor with these counters as its axes, and gives the load of that. */
frit_expr frit_copy_factor(frit_scheduler *scheduler, const frit_factor *factor,
                           const frit_axes *counters);

/* The last counter of a result that has its axes in this order, or NULL if it has one element. */
frit_expr frit_innermost_counter(const frit_stage *stage, const int *order);

/* product.c */
void frit_add_product(frit_scheduler *scheduler, frit_contraction *contraction);

/* packing.c: stores the panels of a factor, whose element is in terms of `at`: the batch counters,
 * then the run, the position in it and the column. Gives the element as it is read from those.
 * The tile of a narrow factor may change its shape, to suit the product's `rows`. */
frit_expr frit_pack_factor(frit_scheduler *scheduler, const frit_factor *factor,
                           const frit_axes *at, frit_expr rows, frit_tile *tile);

/* pairs.c: makes the left factor of an integer product an i16, and the right an i8 or an i16. */
void frit_narrow_factors(frit_contraction *contraction);

/* Has `position`, in a run of two or more, count pairs. The left factor becomes a vector of two,
 * and the right one an integer of two halves. */
void frit_pair_up(frit_contraction *contraction, frit_expr *position);

/* tiling.c */
frit_tile frit_choose_tile(const frit_plan *plan, frit_dtype dtype, frit_expr rows,
                           frit_expr columns);
frit_packing frit_choose_packing(const frit_plan *plan, frit_dtype dtype, frit_tile tile,
                                 frit_expr runs, frit_expr length, bool is_shallow);

/* The cycles that a tile takes over all rows and columns, for one step along the depth. */
double frit_tile_cycles(const frit_plan *plan, frit_tile tile, frit_expr rows, frit_expr columns);

#endif
