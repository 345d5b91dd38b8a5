/* Elements of 8 bits or fewer as their codes, one in each u8, and codes packed into words. */
#ifndef FRIT_OPS_CODES_H
#define FRIT_OPS_CODES_H

#include "graph/graph.h"

/* The codes of x converted to `dtype`, with no tensor of a packed dtype on the way. */
frit_value frit_op_encode(frit_graph *graph, frit_value x, frit_dtype dtype);

/* The elements of `dtype` that have these codes, as the dtype that it is computed in. */
frit_value frit_op_decode(frit_graph *graph, frit_value codes, frit_dtype dtype);

/* Neighbours along `axis` share an unsigned `word`, the first in its lowest `bits`. Zeros fill the
 * last word. */
frit_value frit_op_pack_codes(frit_graph *graph, frit_value codes, int bits, frit_dtype word,
                              int axis);

/* The first `count` codes along `axis`. Here and above, codes may also have 16 or 32 bits. */
frit_value frit_op_unpack_codes(frit_graph *graph, frit_value words, int bits, int axis,
                                frit_expr count);

#endif
