/* Sequences of tensors, which exist only while a model is imported. One whose length is known then
 * is a list of values. Any other is one tensor, cut along an axis. */
#ifndef FRIT_FORMATS_ONNX_SEQUENCE_H
#define FRIT_FORMATS_ONNX_SEQUENCE_H

#include "formats/onnx/importer.h"

struct frit_onnx_sequence {
    frit_dtype dtype;
    frit_value_list items; /* unless there is a `whole` */
    frit_value whole;
    int axis;
    frit_expr
        part; /* each item's extent along the axis, the last's at most; NULL if they lack it */
};

/* Raises unless all the items have the dtype. */
frit_onnx_binding frit_onnx_list_of(frit_importer *importer, frit_dtype dtype,
                                    frit_value_list items);

/* It becomes a list if it has a fixed and modest length. */
frit_onnx_binding frit_onnx_parts_of(frit_importer *importer, frit_value whole, int axis,
                                     frit_expr part);

frit_expr frit_onnx_sequence_length(const frit_importer *importer,
                                    const frit_onnx_sequence *sequence);

/* The position must be inside it. The items of a list need one rank, unless it is a constant. */
frit_value frit_onnx_sequence_item(frit_importer *importer, const frit_onnx_sequence *sequence,
                                   frit_expr position);

/* The items along a new first axis. There must be a shape that they all have. */
frit_value frit_onnx_sequence_stack(frit_importer *importer, const frit_onnx_sequence *sequence);

#endif
