/* What the gradient of an embedding shares with the op `embedding_backward`. */
#ifndef FRIT_OPS_LAYERS_H
#define FRIT_OPS_LAYERS_H

#include "graph/graph.h"

/* The table with row `padding_index` as 0, and with `scale_by_frequency`, each row divided by how
 * often the indices name it. */
frit_value frit_op_weigh_rows(frit_graph *graph, frit_value table, frit_value indices,
                              const frit_attributes *a);

#endif
