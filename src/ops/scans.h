/* Running totals and sorting, along one axis. */
#ifndef FRIT_OPS_SCANS_H
#define FRIT_OPS_SCANS_H

#include "graph/graph.h"

/* The primitives `scan` and `argsort`. The axis may be negative. */
frit_value frit_op_running(frit_graph *graph, frit_value x, int64_t axis, const char *combine);
frit_value frit_op_ranking(frit_graph *graph, frit_value x, int64_t axis, bool descending);

/* These keep x's dtype. With `include_initial`, the result is one longer, and starts at 0 or 1. */
frit_value frit_op_cumulative_sum(frit_graph *graph, frit_value x, int64_t axis,
                                  bool include_initial);
frit_value frit_op_cumulative_prod(frit_graph *graph, frit_value x, int64_t axis,
                                   bool include_initial);

/* Returns the values; their positions follow. */
frit_value frit_op_top_k(frit_graph *graph, frit_value x, frit_expr k, int64_t axis, bool largest);

#endif
