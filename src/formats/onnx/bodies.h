/* Importing a subgraph into the region of a branch or a loop. */
#ifndef FRIT_FORMATS_ONNX_BODIES_H
#define FRIT_FORMATS_ONNX_BODIES_H

#include "formats/onnx/node.h"
#include "graph/control.h"

/* A region that is being imported, and those around it. */
struct frit_onnx_nesting {
    frit_body *body;
    frit_onnx_nesting *outer;
};

/* Makes the body's graph the importer's, and then its owner again. Leaving gives an
 * allowance to each extent that the body reads with no bound. */
void frit_onnx_enter_body(frit_importer *importer, frit_body *body);
void frit_onnx_leave_body(frit_importer *importer);

/* frit_onnx_import_subgraph() between those two. */
frit_onnx_binding *frit_onnx_import_body(frit_importer *importer, frit_body *body,
                                         const Frit__Onnx__Graph *source, int count,
                                         const frit_onnx_binding *inputs);

/* A value whose extents change within a region passes its edge padded to a capacity, with its
 * true sizes beside it. The capacity is NULL for each of the other axes. */
typedef struct frit_onnx_box {
    frit_expr capacity[FRIT_MAX_RANK];
} frit_onnx_box;

/* Appends the padded value, and then the sizes. */
void frit_onnx_pack(frit_value value, const frit_onnx_box *box, frit_value_list *list);

/* Takes them from the front of `*list`, and moves that on. */
frit_value frit_onnx_unpack(const frit_onnx_box *box, const frit_value **list);

/* The results of a node, from `first` on. */
const frit_value *frit_onnx_results(const frit_node *node, int first);

#endif
