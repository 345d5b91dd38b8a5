/* What the simplifier's rules share.
 *
 * A rule looks at a node whose operands are already simple, and returns a simpler value of the same
 * type, or NULL. It keeps NaN, infinity and signed zero, never regroups pointwise arithmetic, and
 * leaves out no operand that frit_simplifier_may_drop() has not cleared. */
#ifndef FRIT_TRANSFORM_RULES_H
#define FRIT_TRANSFORM_RULES_H

#include "graph/graph.h"

enum { MOST_OPERANDS = 3 }; /* of a pointwise op */

typedef struct frit_simplifier frit_simplifier;
typedef frit_value frit_rule(frit_simplifier *simplifier, const frit_node *node);

/* Emits a node with one result, and simplifies it in turn. */
frit_value frit_simplifier_emit(frit_simplifier *simplifier, frit_primitive op, int operand_count,
                                const frit_value *operands, const frit_attributes *attributes);

/* Whether every fault that `dropped` could report is still reported by `kept`. */
bool frit_simplifier_may_drop(const frit_simplifier *simplifier, frit_value dropped,
                              frit_value kept);

/* The first result that one of `rules` gives. The list ends with NULL. */
frit_value frit_simplifier_try(frit_simplifier *simplifier, const frit_node *node,
                               frit_rule *const *rules);

frit_rule frit_fold_literals, frit_simplify_pointwise, frit_simplify_view, frit_simplify_join;
frit_rule frit_simplify_product, frit_reduce_before_grouping, frit_compute_before_grouping;

/* Whether a value is a literal, or the broadcast of one, whose elements are all this `number`. */
bool frit_value_is_uniform(frit_value value, frit_number *number);

#endif
