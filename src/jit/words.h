/* A number of the host's as an operand on a GPU. Uploading it would wait for the device, so its
 * bits go as sizes, 32 at a time, and reach the kernels as their arguments. */
#ifndef FRIT_JIT_WORDS_H
#define FRIT_JIT_WORDS_H

#include "graph/graph.h"

enum { FRIT_MOST_WORDS = 4 };

/* Splits one element, and returns how many words it has. */
int frit_words_of(frit_dtype dtype, const void *element, int64_t words[FRIT_MOST_WORDS]);

/* Adds an input bool[n,0] for each of those words, and returns the element that they make. */
frit_value frit_words_input(frit_graph *graph, frit_dtype dtype);

#endif
