/* What the parts of a tiled product's lowering share. */
#ifndef FRIT_KERNEL_PRODUCT_H
#define FRIT_KERNEL_PRODUCT_H

#include "kernel/lowering.h"

enum { FRIT_MAX_TILE = 32 }; /* accumulators */

/* Some units (strips or panels), dealt evenly into blocks. */
typedef struct frit_partition {
    frit_expr units, block, begin, end;
    int64_t largest; /* units in a block */
} frit_partition;

typedef struct frit_product {
    const frit_nest *nest;
    frit_tile tile;
    const frit_buffer *sums;
    frit_expr row, column; /* all the row axes as one counter, and all the column axes */
    frit_expr left, right; /* in terms of those and the nest's run and position */
    frit_sweep epilogue;
    frit_partition strips, panels;
    frit_expr group, piece; /* count the depth blocks */
    frit_expr strip, panel;
    frit_expr accumulators[FRIT_MAX_TILE];
} frit_product;

/* The loop over the current block's part of one depth axis. */
typedef struct frit_depth {
    frit_expr counter, count;
    frit_expr at; /* the position on the whole axis */
} frit_depth;

static inline frit_expr frit_counter_is_last(frit_expr counter) {
    return frit_expr_eq(frit_expr_plus(counter, 1), frit_counter_extent(counter));
}

/* blocks.c */
void frit_choose_blocks(frit_cursor *cursor, frit_product *product, int fixed);
frit_depth frit_block_depth(frit_cursor *cursor, const frit_product *product, int axis);
frit_cursor frit_open_depth(frit_cursor cursor, frit_depth depth);

/* Readies a sweep to run along the columns, and gives how many of its vectors a panel has. */
int64_t frit_aim_along_columns(const frit_plan *plan, const frit_product *product,
                               frit_sweep *sweep);

/* Runs a sweep over the current block's columns. */
void frit_sweep_columns(frit_cursor cursor, const frit_product *product, frit_sweep *sweep);

/* panels.c: computes the right factor's current block in scratch, and has the tiles read that. */
void frit_pack_block(frit_cursor cursor, frit_product *product);

#endif
