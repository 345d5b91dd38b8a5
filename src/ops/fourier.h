/* The discrete Fourier transform. */
#ifndef FRIT_OPS_FOURIER_H
#define FRIT_OPS_FOURIER_H

#include "graph/graph.h"

/* The sum over j of x[..., j] exp(-2 pi i j k / n), for each k below `count`, which is at most n. x
 * is real or complex, with parts of f32 or f64, and the result is complex. */
frit_value frit_op_fourier(frit_graph *graph, frit_value x, frit_expr count);

#endif
