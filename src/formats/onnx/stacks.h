/* What Loop and Scan share: a body, whose outputs of each iteration are stacked. */
#ifndef FRIT_FORMATS_ONNX_STACKS_H
#define FRIT_FORMATS_ONNX_STACKS_H

#include "formats/onnx/bodies.h"

/* The attribute `body`, which must give this many conditions and then the node's outputs. */
const Frit__Onnx__Graph *frit_onnx_loop_body(frit_onnx_node *node, int carried, int conditions);

/* Raises unless this output of the body is a tensor. */
frit_value frit_onnx_body_tensor(frit_onnx_node *node, frit_onnx_binding output);

/* Returns the box that each output leaves the body in. */
frit_onnx_box *frit_onnx_yield_stacked(frit_onnx_node *node, frit_body *body, int count,
                                       const frit_onnx_binding *outputs);

/* Each takes one of those from the front of the loop's results, and moves that on. A run fails if
 * the slices of a scan output differ in shape. */
frit_onnx_sequence frit_onnx_take_stacked(const frit_onnx_box *box, const frit_value **results);
frit_value frit_onnx_scan_output(frit_onnx_node *node, const frit_onnx_box *box,
                                 const frit_value **results);

/* appends.c: whether the body of a Loop does nothing with a carried value but append to it. */
bool frit_onnx_only_appends(const frit_importer *importer, const Frit__Onnx__Graph *body,
                            int carried);

#endif
