/* Every op that users can build, primitive or composed, by name. */
#ifndef FRIT_OPS_NAMED_H
#define FRIT_OPS_NAMED_H

#include "graph/graph.h"

typedef struct frit_op_description {
    const char *name;
    const char *family;    /* "pointwise", "view", ..., or "composition" */
    const char *signature; /* "x, y", "x axes=[..] keep_axes=false" */
    const char *meaning;
    int fewest, most; /* operands */
} frit_op_description;

int frit_named_op_count(void);
frit_op_description frit_named_op(int index); /* the strings are static */

/* A frit_op_builder. Pointwise ops promote and broadcast by NumPy's rules, axes may be negative,
 * `axis=k` stands for `axes=[k]`, and attributes that are not given take their defaults. With
 * operands and attributes that suit a primitive as they are, it emits that primitive. */
frit_value_list frit_build_named(frit_graph *graph, const char *name, int operand_count,
                                 const frit_value *operands, const frit_attributes *attributes);

#endif
