/* What known.c, which walks and moves elements, shares with the files that compute on them. */
#ifndef FRIT_FORMATS_ONNX_KNOWN_H
#define FRIT_FORMATS_ONNX_KNOWN_H

#include "formats/onnx/importer.h"

/* What must hold for some expressions to be the elements that they stand for. It becomes a
 * requirement only if a rule is given them, and not if they end in something that is unknown. */
typedef struct frit_onnx_proviso {
    frit_expr condition; /* may be NULL */
    const char *message;
    struct frit_onnx_proviso *earlier[2];
    const frit_graph *required_in; /* the graph that it was last required in */
} frit_onnx_proviso;

/* One node, whose operands have parts, and the parts of its result, which start as unknown. A rule
 * that returns false has left them so. */
typedef struct step {
    frit_importer *importer;
    const frit_node *node;
    const frit_known *operands;
    int count;
    frit_onnx_part *parts;
    frit_onnx_proviso *proviso;
} step;

static inline const frit_known *recall(const frit_importer *importer, frit_value value) {
    return frit_table_find_pointer(&importer->known, value);
}

static inline frit_expr constant(frit_pool *pool, frit_dtype dtype, frit_number number) {
    return frit_expr_constant(pool, frit_dtype_is(dtype, FRIT_INTEGERS) ? FRIT_INDEX : dtype,
                              number);
}

void frit_onnx_inherit(step *s, const frit_known *operand); /* its proviso */

bool frit_onnx_follow_pointwise(step *s);
bool frit_onnx_follow_reduction(step *s);

#endif
