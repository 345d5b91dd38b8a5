/* The sizes of a graph's symbols: read from its inputs, and checked before any code sees them. */
#ifndef FRIT_RUNTIME_SIZES_H
#define FRIT_RUNTIME_SIZES_H

#include "graph/graph.h"

/* A value of each shape that depends on symbols, among the nodes of the graph and its regions. It
 * is as large as the extents that are read can make it. */
frit_value_list frit_symbolic_shapes(const frit_graph *graph);

/* The same shapes as they are, in a list for each epoch. */
const frit_value_list *frit_shapes_by_epoch(const frit_graph *graph);

/* The functions below only read the graph. They raise on the arena's error, and allocate only to
 * word a message. */

/* Raises unless the tensor has the dtype, rank and constant extents of the graph's input. */
void frit_input_check(frit_arena *arena, const frit_port *input, const frit_tensor *given);

/* Finds the sizes at which the graph has these inputs, each of which has passed the check above. */
void frit_sizes_infer(frit_arena *arena, const frit_graph *graph, const frit_tensor *inputs,
                      int64_t *sizes);

/* Raises unless the graph's requirements hold, and the shapes are within the limits. */
void frit_sizes_check(frit_arena *arena, const frit_graph *graph, frit_value_list shapes,
                      const int64_t *sizes);

/* The check above has the requirements of epoch 0. These are its two halves, for any epoch. */
void frit_sizes_check_epoch(frit_arena *arena, const frit_graph *graph, int epoch,
                            const int64_t *sizes);
void frit_sizes_check_limits(frit_arena *arena, const frit_graph *graph, frit_value_list shapes,
                             const int64_t *sizes);

/* Passes on an error that frit_try() caught, with the origin and the size of one of the readings.
 */
_Noreturn void frit_raise_at_reading(frit_arena *arena, const frit_graph *graph, int reading,
                                     const int64_t *sizes);

bool frit_shapes_fit(frit_value_list shapes, const int64_t *sizes); /* within the limits */

/* A tensor of this type with no data. An extent that overflows comes out as -1. */
frit_tensor frit_type_at_sizes(frit_type type, const int64_t *sizes);

#endif
