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
    const frit_buffer *sums; /* NULL if each tile is finished from its registers */
    frit_expr source; /* the load that each task packs panels from, if it is worth prefetching */
    frit_expr row, column; /* all the row axes as one counter, and all the column axes */
    frit_expr left, right; /* in terms of those and the nest's run and position */
    frit_expr narrow;      /* the right factor as it is made from narrow panels, or NULL */
    frit_expr is_thin;     /* when the tile reads that, and no task packs anything */
    frit_expr height;      /* of a strip */
    frit_sweep epilogue;
    frit_partition strips, panels;
    frit_expr group, piece; /* count the depth blocks */
    frit_expr strip, panel;
    int streams; /* panels that a low tile takes at once; `tile.vectors` counts those of them all */
    frit_expr first_row; /* of the strip */
    bool is_whole;       /* all the tile's rows exist; otherwise it repeats the last that does */
    bool is_rest;        /* the tile only does what whole strips leave over */
    frit_expr accumulators[FRIT_MAX_TILE];
} frit_product;

/* The loop over the current block's part of one depth axis. */
typedef struct frit_depth {
    frit_expr counter, count;
    frit_expr at; /* the position on the whole axis */
} frit_depth;

static inline frit_expr frit_index_in(const frit_product *product, int64_t value) {
    return frit_expr_index(product->nest->total->pool, value);
}

static inline frit_expr frit_counter_is_last(frit_expr counter) {
    return frit_expr_eq(frit_expr_plus(counter, 1), frit_counter_extent(counter));
}

static inline frit_expr frit_is_last_depth(const frit_product *product) {
    return frit_expr_and(frit_counter_is_last(product->group),
                         frit_counter_is_last(product->piece));
}

/* Each stream goes through this many of the block's panels. */
static inline frit_expr frit_stream_length(const frit_product *product) {
    return frit_expr_over_up(frit_expr_sub(product->panels.end, product->panels.begin),
                             product->streams);
}

/* Of one vector of the current panels. A stream that has run out repeats the first one. */
static inline frit_expr frit_first_column(const frit_product *product, int vector) {
    int each = product->tile.vectors / product->streams;
    frit_expr panel =
        frit_expr_add(product->panel, frit_expr_times(frit_stream_length(product), vector / each));
    panel = frit_expr_select(frit_expr_lt(panel, product->panels.end), panel, product->panel);
    return frit_expr_plus(frit_expr_times(panel, product->tile.packing.width),
                          (int64_t)(vector % each) * product->tile.lanes);
}

/* tile.c */
frit_expr frit_tile_vector(const frit_product *product, const frit_buffer *buffer,
                           frit_expr address);

/* Where the right factor is, for a run, a position in it and a column. */
frit_expr frit_panel_address(const frit_product *product, const frit_expr *depth, frit_expr column);

/* Opens the loop over the block's panels, and in it sums the current strip's tile over the block's
 * depth, into the accumulators. */
frit_cursor frit_multiply_panels(frit_cursor cursor, const frit_product *product, int rows);

/* Adds one position's products to `sums`, given the vectors of the right factor there. */
void frit_multiply_step(frit_cursor cursor, const frit_product *product, const frit_expr *lefts,
                        int rows, const frit_expr *depth, const frit_expr *rights,
                        const frit_expr *sums);

/* thin.c: the two ways to read narrow panels. One fills the block's wide panels; the other does a
 * tile's sum over the block's depth. */
void frit_widen_block(frit_cursor cursor, const frit_product *product);
void frit_multiply_thin(frit_cursor cursor, const frit_product *product, const frit_expr *lefts,
                        int rows);

/* prefetch.c: what is fetched before each tile, and at each of its steps. */
typedef struct frit_lookahead {
    frit_expr start; /* an address in the panels */
    frit_expr pace;  /* elements for each step */
    int64_t lines;   /* likewise; 0 for none */
} frit_lookahead;

frit_lookahead frit_prefetch_for_tile(frit_cursor cursor, const frit_product *product, int rows);
void frit_prefetch_for_step(frit_cursor cursor, const frit_product *product,
                            frit_lookahead lookahead, frit_expr step);

/* Fetches what each load of narrow panels in `a` will read at this depth of the next block. */
void frit_prefetch_narrow(frit_cursor cursor, const frit_product *product, frit_expr a,
                          const frit_expr *depth);

/* blocks.c */
void frit_choose_blocks(frit_cursor *cursor, frit_product *product, int fixed);
frit_depth frit_block_depth(frit_cursor *cursor, const frit_product *product, int axis);
frit_cursor frit_open_depth(frit_cursor cursor, frit_depth depth);

/* Readies a sweep to run along the columns, and gives how many of its vectors a panel has. */
int64_t frit_aim_along_columns(const frit_plan *plan, const frit_product *product,
                               frit_sweep *sweep);

/* Runs a sweep over the current block's columns. */
void frit_sweep_columns(frit_cursor cursor, const frit_product *product, frit_sweep *sweep);

/* panels.c: gives the tiles panels of a right factor that was not packed ahead. */
void frit_provide_panels(frit_cursor cursor, frit_product *product);

#endif
