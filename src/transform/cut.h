/* A minimum cut of a network. */
#ifndef FRIT_TRANSFORM_CUT_H
#define FRIT_TRANSFORM_CUT_H

#include "base/arena.h"

typedef struct frit_flow frit_flow;

enum { FRIT_CUT_SOURCE, FRIT_CUT_SINK, FRIT_CUT_FIRST_VERTEX };

/* Vertices are numbered below `count`, and include the two ends. */
frit_flow *frit_flow_new(frit_arena *arena, int count);

/* A capacity may be infinite, except from the source. */
void frit_flow_connect(frit_flow *flow, int from, int to, double capacity);

/* For each vertex, whether it is on the sink's side. Of all the minimum cuts, this is the one that
 * has the fewest there. It uses the network up. */
const bool *frit_flow_cut(frit_flow *flow);

#endif
