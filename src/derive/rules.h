/* How the derivative of one op is written, be it a primitive or a named composite.
 *
 * A rule builds ordinary ops, so derivatives nest. It deals with one operand at a time, and is
 * called only for operands that vary; what two calls both build is one node. Only floats and
 * complex numbers vary. NULL stands for zero, in what a rule is given and in what it returns. What
 * it returns has the dtype and extents of the value that it belongs to, however those are spelled.
 */
#ifndef FRIT_DERIVE_RULES_H
#define FRIT_DERIVE_RULES_H

#include "graph/graph.h"

/* One use of an op. Build in `graph` on `in` and `out`, never on the node's own operands and
 * results, which may lie in a region. Using `out` reuses the op; so does building again a step of a
 * composite's region, since equal steps merge when it is inlined. */
typedef struct frit_primal {
    frit_graph *graph;
    const frit_node *node;
    const frit_attributes *attributes; /* the node's */
    int count;                         /* of operands */
    const frit_value *in, *out;
    const void *memo; /* NULL at first; kept between the calls for one use */
} frit_primal;

/* What the tangent `t` of one operand adds to the tangent of one result. It is linear in `t`, and
 * `t` passes only through linear steps: views, sums, `where`, products with what is not `t`. */
typedef frit_value frit_tangent_rule(frit_primal *p, int operand, frit_value t, int result);

/* The cotangent of one operand, given one for each result, of which at least one is not NULL. It is
 * the adjoint of the tangent rule under Re(conj(a) b), so it conjugates complex factors. */
typedef frit_value frit_cotangent_rule(frit_primal *p, int operand, const frit_value *cotangents);

/* Either rule may be left out. Without `cotangent`, the steps of `tangent` are transposed; without
 * `tangent`, forward mode goes through the composite's region. A composite that a tangent passes
 * through, such as `conv`, is transposed by its `cotangent` if it has one, or else by its region.
 */
typedef struct frit_derivative {
    const char *name; /* of a composite */
    frit_tangent_rule *tangent;
    frit_cotangent_rule *cotangent;
    bool is_symmetric; /* one result, and `tangent` is its own transpose: pointwise, or softmax */
    bool is_linear;    /* in all operands at once, so the op itself is its tangent rule */
    bool is_constant;  /* its derivative is zero */

    /* Text can give any composite any name. So a rule is used only if the catalogue's op of that
     * name, given the node's operands and attributes, builds this very node; any other composite
     * goes through its region. For one that the catalogue does not build so, this decides. */
    bool (*recognizes)(const frit_node *node);
} frit_derivative;

/* Each topic keeps its rows beside its rules, and is listed in composites.c. */
typedef struct frit_derivative_rows {
    int count;
    const frit_derivative *items;
} frit_derivative_rows;

extern const frit_derivative_rows frit_function_derivatives, frit_layer_derivatives,
    frit_window_derivatives, frit_formula_derivatives;

/* What a composite with no rule gets, for a rule that has nothing better for some operand. */
frit_tangent_rule frit_tangent_by_region;

/* The tangent rule of an op that is linear in each operand alone: the op again, with `t` for it. */
frit_tangent_rule frit_tangent_of_product;

/* Sums `g` down to `shape`, undoing a broadcast that put its axes at `axes`. An extent that is 1
 * only at run time is summed only then. */
frit_value frit_unbroadcast(frit_value g, frit_extents shape, frit_integers axes);

frit_value frit_sum_over(frit_value x, frit_integers axes);
frit_value frit_zeros_like(frit_value x);
frit_value frit_add_tangents(frit_value a, frit_value b); /* either may be NULL */

#endif
