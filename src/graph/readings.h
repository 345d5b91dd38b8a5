/* Extents that depend on data. A `read_extent` gives a symbol its size in the middle of a run, from
 * 0 up to a bound. It is an effect, so it comes before all that was built with the symbol.
 *
 * The readings cut a run into epochs: epoch e comes after the first e of them. */
#ifndef FRIT_GRAPH_READINGS_H
#define FRIT_GRAPH_READINGS_H

#include "graph/graph.h"

/* Reads an i64 of rank 0, unless it has been read with this bound already. Returns the symbol,
 * which is named `stem` and a number. The size is clamped to [0, bound]. With a NULL bound, a size
 * of 2^48 or more is a fault. */
frit_expr frit_graph_read_extent(frit_graph *graph, frit_value size, frit_expr bound,
                                 const char *stem);

/* The place among the graph's readings of the last one that an extent or a condition waits for, or
 * -1 if the inputs' shapes settle it. These four neither allocate nor raise. */
int frit_extent_awaits(const frit_graph *graph, frit_expr extent);
bool frit_value_awaits(frit_value value);

/* Whether a symbol is read by the graph, or by a region that keeps it to itself. */
bool frit_symbol_is_read(const frit_graph *graph, frit_expr symbol);

/* An allowance is a symbol that stands in for a bound where a region has none. No input gives its
 * size: a context tries larger ones until the requirements on it hold. It is known by its name. */
frit_expr frit_graph_new_allowance(frit_graph *graph);
bool frit_symbol_is_allowance(const frit_graph *graph, frit_expr symbol);

/* The first epoch in which it is known. */
int frit_extent_epoch(const frit_graph *graph, frit_expr extent);
int frit_type_epoch(const frit_graph *graph, frit_type type);

/* An extent that waits for nothing, and is no smaller than this one whatever sizes are read, or
 * else is past the limit of 2^48. It heeds the bounds, and requirements such as `kept <= 100`. */
frit_expr frit_extent_ceiling(const frit_graph *graph, frit_expr extent);
frit_type frit_type_ceiling(const frit_graph *graph, frit_type type);

#endif
