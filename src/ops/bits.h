/* Ops on the fields of floats, which work in each float's own format. */
#ifndef FRIT_OPS_BITS_H
#define FRIT_OPS_BITS_H

#include "ops/composite.h"

frit_value frit_op_signbit(frit_graph *graph, frit_value x);
frit_value frit_op_copysign(frit_graph *graph, frit_value x, frit_value y);
frit_value frit_op_nextafter(frit_graph *graph, frit_value x, frit_value y);

/* Returns the mantissa; the exponent follows it. */
frit_value frit_op_frexp(frit_graph *graph, frit_value x);
frit_meaning frit_frexp_meaning;

#endif
