/* Writing the text form, which parse.h reads back. See docs/text-format.md. */
#ifndef FRIT_GRAPH_PRINT_H
#define FRIT_GRAPH_PRINT_H

#include "graph/graph.h"

enum { FRIT_TEXT_VERSION = 1 };

/* Only reads the graph, and raises on the error of the text's arena. */
void frit_graph_print(frit_text *text, const frit_graph *graph);

/* The printed form leaves out dead nodes, origins and the order of creation. So it is a graph's
 * identity, once the messages of requirements, which name their origins, are gone too. */
const char *frit_graph_identity(frit_arena *arena, const frit_graph *graph);

/* The attributes that are `given`, each after a space: ` axes=[1,0] keep_axes=true`. */
void frit_attributes_print(frit_text *text, const frit_attributes *attributes);

#endif
