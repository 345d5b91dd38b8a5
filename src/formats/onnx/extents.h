/* Extents and axes that a node takes from its inputs. What follows from shapes and constants stays
 * an expression. What depends on data is read into a new symbol in each run, so a rule that works
 * on these extents serves both. */
#ifndef FRIT_FORMATS_ONNX_EXTENTS_H
#define FRIT_FORMATS_ONNX_EXTENTS_H

#include "formats/onnx/node.h"

/* ---- Sizes. Each is an i64 of rank 0. ---- */

/* The expression for a size, if it is known. Otherwise a symbol for it, clamped to [0, bound]; the
 * bound may be NULL. Reading one value twice gives one symbol. */
frit_expr frit_onnx_read(frit_onnx_node *node, frit_value size, frit_expr bound);

/* The same, but a run fails with this message if the size that it reads is negative. */
frit_expr frit_onnx_read_natural(frit_onnx_node *node, frit_value size, const char *message);

/* That, for an input that must be one number. A float is truncated. */
frit_expr frit_onnx_size_input(frit_onnx_node *node, int index);

/* magnitudes.c: an extent that the size never passes, or NULL. The size was sought as known. */
frit_expr frit_onnx_bound_by_magnitude(frit_importer *importer, frit_value size);

/* Makes a run fail unless every element is true. */
void frit_onnx_check(frit_onnx_node *node, frit_value condition, const char *message);

/* Likewise, unless each of the samples' lengths is from 0 to `longest`. */
void frit_onnx_check_sequence_lengths(frit_onnx_node *node, frit_value lengths, frit_expr longest);

/* ---- Lists. See also frit_onnx_extents_input(). ---- */

/* The elements of an input with at most one axis, of a fixed length, as values of rank 0. The
 * second wants integers, and makes them i64. */
frit_value_list frit_onnx_items_input(frit_onnx_node *node, int index);
frit_value_list frit_onnx_integer_items_input(frit_onnx_node *node, int index);

/* These three are an attribute before opset `since`, and input `index` from then on. They are
 * empty if absent. Offsets may be negative. Axes are distinct, and from 0 to `rank` - 1. */
frit_value_list frit_onnx_moved_items(frit_onnx_node *node, const char *name, int since, int index);
frit_extents frit_onnx_moved_offsets(frit_onnx_node *node, const char *name, int since, int index);
frit_extents frit_onnx_moved_axes(frit_onnx_node *node, const char *name, int since, int index,
                                  int rank);

/* An input that must hold one axis. */
frit_expr frit_onnx_axis_input(frit_onnx_node *node, int index, int rank);

/* ---- Working with axes that are extents. With constants, all of these fold. ---- */

frit_expr frit_onnx_is_among(frit_graph *graph, int axis, frit_extents axes);

/* The extent of x along an axis. */
frit_expr frit_onnx_extent_along(frit_value x, frit_expr axis);

/* x's shape without some axes, and with axes of extent 1 at some places of the result. */
frit_extents frit_onnx_shape_without(frit_value x, frit_extents axes);
frit_extents frit_onnx_shape_with_ones(frit_value x, frit_extents axes);

/* A tensor as an op along one axis sees it: as it is if that axis is a constant, and otherwise
 * reshaped to [outer, n, inner]. */
typedef struct frit_onnx_line {
    frit_value x;
    int axis; /* of x */
    frit_value original;
    frit_expr original_axis;
} frit_onnx_line;

frit_onnx_line frit_onnx_line_along(frit_value x, frit_expr axis);

/* Gives the original's axes back to y, whose shape is that of line.x but along line.axis. */
frit_value frit_onnx_line_restore(frit_onnx_line line, frit_value y);

#endif
