/* The attributes of the operators that slide a window over x[batch, channel, spatial axes...]. */
#ifndef FRIT_FORMATS_ONNX_SLIDING_H
#define FRIT_FORMATS_ONNX_SLIDING_H

#include "formats/onnx/node.h"

typedef enum frit_onnx_auto_pad { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER } frit_onnx_auto_pad;

frit_onnx_auto_pad frit_onnx_padding(frit_onnx_node *node);

/* An attribute of `count` items that are at least `least`, which is also their default. */
frit_integers frit_onnx_window_list(frit_onnx_node *node, const char *name, int count,
                                    int64_t least);

/* The window, with its `steps`, `dilations`, `low` and `high`. */
frit_attributes frit_onnx_sliding(frit_onnx_node *node, frit_value x, frit_extents window);

#endif
