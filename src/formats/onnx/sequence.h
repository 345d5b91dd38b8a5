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
    frit_expr part; /* the items' extent along the axis, the last's at most; or they lack it */
    /* Where the items of a stack differ along one of their axes, it is padded, and this has their
     * extents. Then `axis` is 0, and there is no `part`. */
    frit_value sizes[FRIT_MAX_RANK];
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

bool frit_onnx_sequence_is_ragged(const frit_onnx_sequence *sequence);

/* The items joined along one of their own axes. */
frit_value frit_onnx_sequence_join(frit_importer *importer, const frit_onnx_sequence *sequence,
                                   int64_t axis);

frit_onnx_sequence frit_onnx_stack_of_one(frit_value item);

/* The items of a sequence, and then those of a stack. They need one rank. */
frit_onnx_binding frit_onnx_sequence_extend(frit_importer *importer,
                                            const frit_onnx_sequence *first,
                                            frit_onnx_sequence rest);

#endif
