/* Reading the text form. Errors give the source's name, line and column. */
#ifndef FRIT_GRAPH_PARSE_H
#define FRIT_GRAPH_PARSE_H

#include "base/file.h"
#include "graph/graph.h"

/* Builds the op of this name and returns its results. Through this the floor above lends its
 * compositions and its broadcasting to the text form. */
typedef frit_value_list frit_op_builder(frit_graph *graph, const char *name, int operand_count,
                                        const frit_value *operands,
                                        const frit_attributes *attributes);

/* Reads a whole program into an empty graph. With no `builder`, only primitives are known. */
void frit_parse_graph(frit_graph *graph, const char *source_name, frit_bytes text,
                      frit_op_builder *builder);

frit_type frit_parse_type(frit_graph *graph, const char *text);             /* "f32[batch,768]" */
frit_attributes frit_parse_attributes(frit_graph *graph, const char *text); /* "axes=[1,0]" */

/* Raises unless these are the op's attributes. Of the primitives only `loop` has defaults, and only
 * a composite takes more than it needs. */
void frit_check_given(const frit_graph *graph, frit_primitive op, frit_attribute_set given);

#endif
