/* All ops that users can name: those of src/ops, and then those that differentiate. */
#ifndef FRIT_DERIVE_NAMED_H
#define FRIT_DERIVE_NAMED_H

#include "ops/named.h"

int frit_catalogue_count(void);
frit_op_description frit_catalogue_op(int index);

/* A frit_op_builder for a name that a user gave, which may be an op registered with the graph.
 * Those come first, so that an op added to the catalogue breaks no program. */
frit_value_list frit_build_op(frit_graph *graph, const char *name, int operand_count,
                              const frit_value *operands, const frit_attributes *attributes);

#endif
