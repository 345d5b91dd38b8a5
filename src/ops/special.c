/* tools/fit_math.py fits the polynomials, and docs/numerics.md has the errors. */
#include "ops/special.h"

#include <math.h>

#include "ops/axes.h"
#include "ops/composite.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

#include "ops/special.def"

#define POLYNOMIAL(array, x) horner(array, FRIT_COUNT(array), x)

static frit_value horner(const double *terms, int count, frit_value x) {
    frit_value sum = like(x, terms[count - 1]);
    for (int i = count - 2; i >= 0; i--) sum = WITH(ADD, BOTH(MUL, sum, x), terms[i]);
    return sum;
}

static frit_value taken_from(double constant, frit_value x) {
    return BOTH(SUB, like(x, constant), x);
}

static frit_value inverse(frit_value x) {
    return frit_op_reciprocal(x->node->graph, x);
}

static frit_value wide_input(const frit_composition *c, int index) {
    return as_dtype(c->inputs[index], FRIT_F64);
}

static void yield_narrowed(const frit_composition *c, frit_value result) {
    frit_op_yield(c, as_dtype(result, c->inputs[0]->type.dtype));
}

/* ---- The inverses of erf ---- */

/* erfinv(x), given also 1 - x and 1 + x, which keep the digits that x loses near its ends. With
 * w = -log(1 - x^2), it is nearly proportional to x at first, and then to sqrt(w). */
static frit_value inverse_erf(frit_value x, frit_value to_one, frit_value from_minus_one) {
    frit_value w = OF(NEG, OF(LOG, BOTH(MUL, to_one, from_minus_one))), root = OF(SQRT, w);
    frit_value middle = BOTH(MUL, x, POLYNOMIAL(erfinv_middle_f64, WITH(SUB, w, 3)));
    frit_value place = WITH(SUB, inverse(OF(SQRT, root)), 0.4);
    frit_value tail = BOTH(MUL, root, POLYNOMIAL(erfinv_tail_f64, place));
    tail = choose(WITH(EQUAL, w, INFINITY), w, tail);
    return choose(WITH(LESS, w, 6), middle, choose(WITH(LESS, x, 0), OF(NEG, tail), tail));
}

static void erfinv(const frit_composition *c) {
    frit_value x = wide_input(c, 0);
    yield_narrowed(c, inverse_erf(x, taken_from(1, x), WITH(ADD, x, 1)));
}

static void erfcinv(const frit_composition *c) {
    frit_value x = wide_input(c, 0);
    yield_narrowed(c, inverse_erf(taken_from(1, x), x, taken_from(2, x)));
}

static void ndtri(const frit_composition *c) {
    frit_value twice = WITH(MUL, wide_input(c, 0), 2);
    frit_value y = inverse_erf(WITH(SUB, twice, 1), taken_from(2, twice), twice);
    yield_narrowed(c, WITH(MUL, y, M_SQRT2));
}

/* ---- digamma ---- */

/* digamma(x) - digamma(root), for x from 0 on: three steps of the recurrence, and then a logarithm
 * and a fit. Every term has the factor x - root, so nothing cancels near the root. */
static frit_value positive_digamma(frit_value x) {
    const double root = 0x1.762d86356be3fp0, root_low = 0x1.b86a722197829p-54;
    frit_value gap = WITH(SUB, WITH(SUB, x, root), root_low), beyond = inverse(WITH(ADD, x, 3));
    frit_value sum = BOTH(MUL, BOTH(MUL, gap, beyond), POLYNOMIAL(digamma_f64, beyond));
    for (int step = 2; step >= 0; step--) {
        frit_value at = step ? WITH(ADD, x, step) : x; /* a zero keeps its sign */
        sum = BOTH(ADD, sum, BOTH(DIV, WITH(DIV, gap, root + step), at));
    }
    sum = BOTH(ADD, sum, OF(LOG1P, WITH(DIV, gap, root + 3)));
    return choose(WITH(EQUAL, x, INFINITY), x, sum);
}

/* digamma(x) = digamma(1 - x) - pi cot(pi x) */
static void digamma(const frit_composition *c) {
    frit_value x = wide_input(c, 0), negative = WITH(LESS, x, 0);
    frit_value y = positive_digamma(choose(negative, taken_from(1, x), x));
    frit_value fraction = BOTH(SUB, x, OF(ROUND_EVEN, x)), angle = WITH(MUL, fraction, M_PI);
    frit_value pole = BOTH(DIV, WITH(MUL, OF(COS, angle), M_PI), OF(SIN, angle));
    pole = override(pole, WITH(EQUAL, fraction, 0), NAN);
    yield_narrowed(c, choose(negative, BOTH(SUB, y, pole), y));
}

/* ---- zeta ---- */

enum { SUMMED_TERMS = 12 };

/* The terms from a on, by Euler and Maclaurin. Where x is so large that their series diverges,
 * these terms are negligible beside the first ones. */
static frit_value zeta_tail(frit_value x, frit_value a) {
    static const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                       5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
    frit_value step = inverse(a), sum = like(x, 0);
    for (int k = FRIT_COUNT(bernoulli); k > 0; k--) {
        frit_value rise = BOTH(MUL, WITH(ADD, x, 2 * k - 1), step);
        rise = BOTH(MUL, rise, BOTH(MUL, WITH(ADD, x, 2 * k), step));
        sum = WITH(DIV, WITH(ADD, BOTH(MUL, sum, rise), bernoulli[k - 1]), 2 * k * (2 * k - 1));
    }
    sum = BOTH(MUL, WITH(ADD, BOTH(MUL, BOTH(MUL, x, step), sum), 0.5), step);
    frit_value scale = BOTH(POW, a, taken_from(1, x));
    sum = BOTH(MUL, scale, BOTH(ADD, sum, inverse(WITH(SUB, x, 1))));
    return override(sum, WITH(EQUAL, scale, 0), 0);
}

/* For a positive q. The first terms lie along a new, leading axis. */
static frit_value positive_zeta(frit_graph *graph, frit_value x, frit_value q) {
    frit_value counts = frit_op_iota(graph, frit_extents_filled(graph, 1, SUMMED_TERMS), 0);
    counts = frit_op_unsqueeze(graph, counts, frit_axes_range(graph, 1, 1 + q->type.rank));
    frit_value terms = BOTH(POW, BOTH(ADD, q, counts), OF(NEG, x));
    frit_value first =
        frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, terms, frit_axes_range(graph, 0, 1), false);
    return BOTH(ADD, first, zeta_tail(x, WITH(ADD, q, SUMMED_TERMS)));
}

/* A negative q needs a whole x. The terms below zero then mirror those from ceil(q) - q up to -q,
 * which are a difference of two sums. For a positive q those get harmless operands, or their
 * infinities would turn derivatives into NaN. */
static void zeta(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value x = wide_input(c, 0);
    frit_value q = frit_op_expand(region, wide_input(c, 1), frit_shape_of(x));
    frit_value negative = WITH(LESS_EQUAL, q, 0), fraction = BOTH(SUB, q, OF(FLOOR, q));
    frit_value above = positive_zeta(region, x, choose(negative, fraction, q));
    frit_value mirror = positive_zeta(region, x, choose(negative, BOTH(SUB, OF(CEIL, q), q), q));
    frit_value excess = positive_zeta(region, x, choose(negative, taken_from(1, q), q));
    frit_value sign = BOTH(POW, override(like(x, 1), negative, -1), x);
    frit_value whole =
        BOTH(SUB, BOTH(ADD, above, BOTH(MUL, sign, mirror)), BOTH(MUL, sign, excess));
    whole = override(whole, BOTH(EQUAL, q, OF(FLOOR, q)), INFINITY);

    frit_value y = override(choose(negative, whole, above), WITH(EQUAL, x, 1), INFINITY);
    yield_narrowed(c, override(y, OF(NOT, BOTH(LESS_EQUAL, like(x, 1), x)), NAN));
}

/* ---- The ops ---- */

static frit_value special(frit_graph *graph, const char *name, frit_meaning *meaning, int count,
                          const frit_value *operands) {
    const frit_value *reals = as_reals(graph, name, count, operands);
    return frit_op_composite(graph, name, meaning, count, reals, (frit_attributes){0});
}

frit_value frit_op_erfinv(frit_graph *graph, frit_value x) {
    return special(graph, "erfinv", erfinv, 1, &x);
}

frit_value frit_op_erfcinv(frit_graph *graph, frit_value x) {
    return special(graph, "erfcinv", erfcinv, 1, &x);
}

frit_value frit_op_ndtri(frit_graph *graph, frit_value x) {
    return special(graph, "ndtri", ndtri, 1, &x);
}

frit_value frit_op_digamma(frit_graph *graph, frit_value x) {
    return special(graph, "digamma", digamma, 1, &x);
}

frit_value frit_op_zeta(frit_graph *graph, frit_value x, frit_value q) {
    return special(graph, "zeta", zeta, 2, (frit_value[]){x, q});
}
