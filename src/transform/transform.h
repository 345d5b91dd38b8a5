/* Passes from graph to graph. Each builds a new graph in the same arena; but one whose argument is
 * not const may return that, if it finds nothing to do. */
#ifndef FRIT_TRANSFORM_TRANSFORM_H
#define FRIT_TRANSFORM_TRANSFORM_H

#include "graph/graph.h"
#include "target/offers.h"

/* Replaces every composite by its region, leaving only primitives, and no weight in a region. What
 * an unused result or operand of a composite needed is then dead, like anything else that no output
 * needs. */
frit_graph *frit_decompose(const frit_graph *graph);

/* Makes inputs, after the graph's own, of the weights that frit_written_weights() lists. So the
 * floors below write only to inputs. */
frit_graph *frit_lift_written_weights(frit_graph *graph);

/* Replaces each complex value by its two parts. Inputs, weights and outputs become real tensors of
 * pairs, in the same memory. A graph with no complex values is returned as it is. */
frit_graph *frit_split_complex(frit_graph *graph);

/* Has 16-bit floats computed in float32, and makes tensors of packed dtypes their bytes, at inputs,
 * weights and outputs too. Only `convert`, `bitcast`, `where` and the ops that move elements still
 * see a narrow float. */
frit_graph *frit_widen(const frit_graph *graph);

/* Puts 3x3 convolutions by frozen filters in Winograd's form, where that is quicker. */
frit_graph *frit_use_winograd(frit_graph *graph);

/* Folds literals and known conditions, merges equal nodes and chains of views, and computes before
 * broadcasting. The regions of composites are left as they are. */
frit_graph *frit_simplify(const frit_graph *graph);

/* These three are for branches and loops. The first drops the results and operands that are not
 * needed. The second has each region compute the frozen values that it uses. The third takes out of
 * a loop what does not change, unless that is frozen or could fault. */
frit_graph *frit_prune_control(frit_graph *graph);
frit_graph *frit_sink_frozen(frit_graph *graph);
frit_graph *frit_hoist_invariants(frit_graph *graph);

/* Makes composites of the large products, convolutions and attention that a library could do. It
 * is the last pass, since the others expect none. */
frit_graph *frit_offer_to_libraries(frit_graph *graph, bool (*has_library)(frit_offer_kind kind));

#endif
