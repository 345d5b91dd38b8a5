/* Finding the work that a GPU maker's library could do. What is found becomes a composite, whose
 * region does the same with frit's own kernels. Its `seen` has the shapes of its operands and
 * result as the library takes them, and its `axes` their orders in memory, outermost first. */
#ifndef FRIT_TRANSFORM_OFFERS_OFFERS_H
#define FRIT_TRANSFORM_OFFERS_OFFERS_H

#include "graph/graph.h"
#include "target/offers.h"
#include "transform/facts.h"

/* The values here are those of the graph that is read, unless they are said to be copies. */
typedef struct frit_offering {
    frit_graph *into;
    frit_value *copies;     /* by value */
    const frit_usage *uses; /* by value */
    const bool *is_frozen;  /* by node */
    bool (*has_library)(frit_offer_kind kind);
} frit_offering;

/* What becomes of a value, as far as it has one use. */
typedef struct frit_destination {
    frit_dtype dtype;    /* that it is rounded to */
    frit_integers order; /* of its axes, outermost first */
    frit_extents shape;  /* that it is given, in that order */
} frit_destination;

/* Builds the result from the operands, all as the library sees them but at least 32 bits wide. */
typedef frit_value frit_offer_meaning(int count, const frit_value *operands,
                                      const frit_attributes *attributes);

typedef struct frit_match {
    frit_offer_kind kind;
    frit_offer_meaning *meaning;
    frit_attributes attributes;
    int count;
    frit_value operands[FRIT_MAX_OFFERED - 1]; /* copies, as the library sees them */
    frit_integers orders[FRIT_MAX_OFFERED];    /* theirs, and then the result's */
    frit_dtype dtype;                          /* of the result */
    frit_integers order; /* the result's order again, in axes of the value that it replaces */
} frit_match;

/* Each says whether a value is the result of such work, and enough of it to repay a call. */
typedef bool frit_matcher(const frit_offering *offering, frit_value value, frit_match *match);
frit_matcher frit_match_product, frit_match_convolution, frit_match_attention;

/* ---- surroundings.c ---- */

/* A copy as the 16-bit floats that it was widened from; or else as it is. */
frit_value frit_narrowed(frit_value copy);

static inline frit_value frit_narrowed_copy(const frit_offering *offering, frit_value value) {
    return frit_narrowed(offering->copies[value->id]);
}

/* Gives copies of both factors of a product in one dtype. Returns false if they are better read by
 * a kernel of frit's: frozen weights are not widened in memory. */
bool frit_take_factors(const frit_offering *offering, const frit_value factors[2],
                       frit_value copies[2]);

/* The order that a value's axes are likely to have in memory, outermost first. */
frit_integers frit_likely_order(frit_value value);

frit_destination frit_destination_of(const frit_offering *offering, frit_value value);

/* The dtype of `factor` if the value is to be rounded to that, and otherwise its own. */
frit_dtype frit_result_dtype(const frit_offering *offering, frit_value value, frit_value factor);

/* Whether a node is a `dot` of floats with enough work to repay a call. Every offer has one. */
bool frit_is_worth_a_call(const frit_node *dot);

#endif
