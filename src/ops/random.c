/* Random draws, each a composite whose first operand is the generator's state: a seed and an
 * offset. Element i of a draw is a function of one Philox block, whose key is the seed and whose
 * counter is offset + i. The second result is the state with its offset past the blocks used. */
#include <math.h>

#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/composite.h"
#include "ops/constants.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/philox.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/rows.h"
#include "ops/scans.h"
#include "ops/shapes.h"

enum { SINGLE_DIGITS = 24, DOUBLE_DIGITS = 53 };
enum { FEW_SAMPLES = 16 }; /* up to here, a pass over the categories for each beats a sort */

/* ---- The generator ---- */

static frit_expr count_of(frit_graph *graph, frit_extents shape) {
    return frit_expr_product(graph->pool, shape.count, shape.items);
}

static frit_value state_part(const frit_composition *c, int which, frit_extents shape) {
    frit_value part = frit_op_component(c->region, c->inputs[0], which);
    return frit_op_convert(c->region, frit_op_broadcast_to(c->region, part, shape), FRIT_U64);
}

static frit_philox_block blocks(const frit_composition *c, frit_extents shape) {
    frit_graph *region = c->region;
    frit_value places =
        frit_op_reshape(region, frit_op_count_along(region, count_of(region, shape), 0, 1), shape);
    frit_value counter =
        frit_op_add(region, state_part(c, 1, shape), frit_op_convert(region, places, FRIT_U64));
    frit_value seed = state_part(c, 0, shape), zero = frit_op_zeros(region, FRIT_U64, shape);
    frit_philox_block block = {
        {frit_op_low_word(region, counter), frit_op_high_word(region, counter), zero, zero}};
    return frit_op_philox(region, block, (frit_value[]){seed, frit_op_high_word(region, seed)});
}

/* `shape` is that of the blocks. */
static void yield_draw(const frit_composition *c, frit_value draw, frit_extents shape) {
    frit_graph *region = c->region;
    frit_value state = c->inputs[0];
    frit_value used = frit_op_mul(region, frit_op_iota(region, frit_shape_of(state), 0),
                                  frit_op_extent(region, count_of(region, shape)));
    frit_op_yield(c, draw);
    frit_op_yield(c, frit_op_add(region, state, frit_op_convert(region, used, state->type.dtype)));
}

/* The first or second 64 bits of each block; the earlier word is the higher. */
static frit_value half_of(frit_graph *graph, frit_philox_block block, int which) {
    return frit_op_binary(
        graph, FRIT_OP_OR,
        frit_op_with_scalar(graph, FRIT_OP_SHIFT_LEFT, block.words[2 * which], 32),
        block.words[2 * which + 1]);
}

/* The leading `digits` of 64 bits, as a fraction in [0, 1). */
static frit_value fraction(frit_graph *graph, frit_value bits, int digits, frit_dtype dtype) {
    frit_value whole = frit_op_with_scalar(graph, FRIT_OP_SHIFT_RIGHT, bits, 64 - digits);
    whole = frit_op_convert(graph, whole, digits < 32 ? FRIT_I32 : FRIT_I64);
    return frit_op_with_scalar(graph, FRIT_OP_MUL, frit_op_convert(graph, whole, dtype),
                               ldexp(1, -digits));
}

/* In f64 for f64, and otherwise in f32. */
static frit_value unit(frit_graph *graph, frit_value bits, frit_dtype dtype) {
    if (dtype == FRIT_F64) return fraction(graph, bits, DOUBLE_DIGITS, FRIT_F64);
    return fraction(graph, bits, SINGLE_DIGITS, FRIT_F32);
}

/* In (0, 1], with all the digits that its logarithm can use. */
static frit_value positive_unit(frit_graph *graph, frit_value bits, frit_dtype dtype) {
    return frit_op_with_scalar(graph, FRIT_OP_ADD, fraction(graph, bits, DOUBLE_DIGITS - 1, dtype),
                               ldexp(1, -DOUBLE_DIGITS));
}

/* ---- Distributions ---- */

static frit_value parameter(const frit_composition *c, int operand, frit_dtype dtype,
                            double otherwise) {
    frit_value given = operand < c->count
                           ? c->inputs[operand]
                           : frit_op_scalar(c->region, FRIT_F64, (frit_number){.real = otherwise});
    return frit_op_convert(c->region, given, dtype);
}

static frit_value stretched(const frit_composition *c, frit_value parameter) {
    return frit_op_broadcast_to(c->region, parameter, c->attributes->shape);
}

static frit_value both(frit_graph *graph, frit_value x, frit_value y) {
    return frit_op_binary(graph, FRIT_OP_AND, x, y);
}

static frit_value at_most(frit_graph *graph, frit_value x, frit_value y) {
    return frit_op_binary(graph, FRIT_OP_LESS_EQUAL, x, y);
}

static void bits(const frit_composition *c) {
    frit_graph *region = c->region;
    const frit_attributes *a = c->attributes;
    frit_value leading =
        frit_op_with_scalar(region, FRIT_OP_SHIFT_RIGHT, half_of(region, blocks(c, a->shape), 0),
                            64 - 8 * frit_dtypes[a->dtype].size);
    yield_draw(c, frit_op_convert(region, leading, a->dtype), a->shape);
}

/* Weighing the two ends cannot overflow, as their difference can. What rounds to `high` is `low`.
 */
static frit_value between(const frit_composition *c, frit_value u) {
    frit_graph *region = c->region;
    frit_dtype dtype = c->attributes->dtype, wide = u->type.dtype;
    frit_value low = parameter(c, 1, dtype, 0), high = parameter(c, 2, dtype, 1);
    frit_value finite =
        both(region, frit_op_is_finite(region, low), frit_op_is_finite(region, high));
    frit_op_check(region, "random_uniform", both(region, finite, at_most(region, low, high)),
                  "low and high must be finite, and in order");
    low = stretched(c, low);
    high = stretched(c, high);
    frit_value rest = frit_op_sub(region, frit_op_scalar_like(region, u, 1), u);
    frit_value y =
        frit_op_add(region, frit_op_mul(region, frit_op_convert(region, low, wide), rest),
                    frit_op_mul(region, frit_op_convert(region, high, wide), u));
    y = frit_op_clamp(region, frit_op_convert(region, y, dtype), low, NULL);
    return frit_op_where(region, frit_op_greater(region, high, y), y, low);
}

static void uniform(const frit_composition *c) {
    const frit_attributes *a = c->attributes;
    frit_value u = unit(c->region, half_of(c->region, blocks(c, a->shape), 0), a->dtype);
    yield_draw(c, c->count == 1 && u->type.dtype == a->dtype ? u : between(c, u), a->shape);
}

/* By Box and Muller's transform. */
static void normal(const frit_composition *c) {
    frit_graph *region = c->region;
    const frit_attributes *a = c->attributes;
    frit_philox_block block = blocks(c, a->shape);
    frit_value angle = frit_op_with_scalar(
        region, FRIT_OP_MUL, unit(region, half_of(region, block, 1), a->dtype), 2 * M_PI);
    frit_dtype wide = angle->type.dtype;
    frit_value tail =
        frit_op_unary(region, FRIT_OP_LOG, positive_unit(region, half_of(region, block, 0), wide));
    frit_value radius =
        frit_op_unary(region, FRIT_OP_SQRT, frit_op_with_scalar(region, FRIT_OP_MUL, tail, -2));
    frit_value y = frit_op_mul(region, radius, frit_op_unary(region, FRIT_OP_COS, angle));
    if (c->count > 1) {
        frit_value deviation = parameter(c, 2, wide, 1);
        frit_op_check(region, "random_normal",
                      at_most(region, frit_op_scalar_like(region, y, 0), deviation),
                      "the deviation must be at least 0");
        y = frit_op_add(region, frit_op_mul(region, y, stretched(c, deviation)),
                        stretched(c, parameter(c, 1, wide, 0)));
    }
    yield_draw(c, frit_op_convert(region, y, a->dtype), a->shape);
}

/* True with probability p, which is the last operand. */
static frit_value happens(const frit_composition *c, const char *op, frit_extents shape) {
    frit_graph *region = c->region;
    frit_value p = frit_op_convert(region, c->inputs[c->count - 1], FRIT_F64);
    frit_op_check(region, op,
                  both(region, at_most(region, frit_op_scalar_like(region, p, 0), p),
                       at_most(region, p, frit_op_scalar_like(region, p, 1))),
                  "p must be from 0 to 1");
    frit_value u = unit(region, half_of(region, blocks(c, shape), 0), FRIT_F64);
    return frit_op_greater(region, frit_op_broadcast_to(region, p, shape), u);
}

static void bernoulli(const frit_composition *c) {
    const frit_attributes *a = c->attributes;
    frit_value y = happens(c, "random_bernoulli", a->shape);
    yield_draw(c, frit_op_convert(c->region, y, a->dtype), a->shape);
}

/* Where p is 1 nothing is kept, and the scale is only kept finite. */
static void thin_out(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value x = c->inputs[1], p = frit_op_convert(region, c->inputs[2], FRIT_F64);
    frit_value one = frit_op_scalar_like(region, p, 1);
    frit_value share =
        frit_op_where(region, at_most(region, one, p), one, frit_op_sub(region, one, p));
    frit_value scale =
        frit_op_convert(region, frit_op_reciprocal(region, share), frit_dtypes[x->type.dtype].wide);
    frit_value kept = frit_op_convert(region, frit_op_mul(region, x, scale), x->type.dtype);
    frit_value y = frit_op_where(region, happens(c, "dropout", frit_shape_of(x)),
                                 frit_op_scalar_like(region, x, 0), kept);
    yield_draw(c, y, frit_shape_of(x));
}

/* The whole part of span + 1 times the block, read as a fraction of 128 bits. No value is then more
 * likely than another by more than one part in 2^64. It is a long multiplication, by words. */
static frit_value scaled_to(frit_graph *graph, frit_philox_block block, frit_value span) {
    frit_value low = frit_op_with_scalar(graph, FRIT_OP_ADD, frit_op_low_word(graph, span), 1);
    frit_value high = frit_op_high_word(graph, span);
    frit_value carry = frit_op_scalar_like(graph, span, 0);
    for (int i = 3; i >= 0; i--) {
        frit_value under = frit_op_add(graph, frit_op_mul(graph, block.words[i], low),
                                       frit_op_low_word(graph, carry));
        frit_value over = frit_op_add(graph, frit_op_mul(graph, block.words[i], high),
                                      frit_op_high_word(graph, carry));
        carry = frit_op_add(graph, over, frit_op_high_word(graph, under));
    }
    return carry;
}

static frit_value survives(frit_graph *graph, frit_value x, frit_dtype dtype) {
    return frit_op_binary(graph, FRIT_OP_EQUAL, frit_op_convert(graph, x, dtype), x);
}

static void integers(const frit_composition *c) {
    frit_graph *region = c->region;
    const frit_attributes *a = c->attributes;
    frit_value low = c->inputs[1], high = c->inputs[2];
    frit_value last = high->type.dtype == FRIT_U64 ? high : frit_op_convert(region, high, FRIT_I64);
    last = frit_op_with_scalar(region, FRIT_OP_SUB, last, 1);
    frit_value fits =
        both(region, survives(region, low, a->dtype), survives(region, last, a->dtype));
    frit_op_check(region, "random_integers", both(region, fits, frit_op_greater(region, high, low)),
                  "low must be below high, and the dtype must hold all between");
    low = frit_op_convert(region, stretched(c, low), FRIT_U64);
    frit_value span =
        frit_op_sub(region, frit_op_convert(region, stretched(c, last), FRIT_U64), low);
    frit_value y = frit_op_add(region, low, scaled_to(region, blocks(c, a->shape), span));
    yield_draw(c, frit_op_convert(region, y, a->dtype), a->shape);
}

/* ---- Categories ---- */

static frit_value sum_last(frit_graph *graph, frit_value x, bool keep_axes) {
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, x, frit_integers_filled(graph, 1, -1),
                          keep_axes);
}

/* How many of the increasing `edges` are at most each of the `points`, along their last axes. */
static frit_value edges_passed(frit_graph *graph, frit_value edges, frit_value points) {
    int last = edges->type.rank - 1;
    frit_expr edge_count = edges->type.shape[last], point_count = points->type.shape[last];
    if (point_count->range.max <= FEW_SAMPLES) {
        frit_value passed =
            at_most(graph, frit_op_unsqueeze(graph, edges, frit_integers_filled(graph, 1, -2)),
                    frit_op_unsqueeze(graph, points, frit_integers_filled(graph, 1, -1)));
        return sum_last(graph, frit_op_convert(graph, passed, FRIT_I64), false);
    }
    /* Sort the two together, count the edges along the way, and put the counts back. */
    frit_value order = frit_op_ranking(
        graph, frit_op_concat(graph, 2, (frit_value[]){edges, points}, last), last, false);
    frit_value is_edge = frit_op_greater(graph, frit_op_extent(graph, edge_count), order);
    frit_value counts =
        frit_op_running(graph, frit_op_convert(graph, is_edge, FRIT_I64), last, "add");
    frit_places origins = frit_places_of_elements(
        graph, "random_multinomial", frit_op_zeros(graph, FRIT_I64, frit_shape_of(order)), order,
        last, FRIT_BOUNDS_ERROR);
    return frit_op_slice_axis(graph, frit_places_write(&origins, counts, "set"), last, edge_count,
                              point_count, 1);
}

/* The categories share out [0, 1). The last edge is exactly 1, so no point passes it. */
static void draw_with_replacement(const frit_composition *c, frit_value weights) {
    frit_graph *region = c->region;
    int last = weights->type.rank - 1;
    frit_extents shape = frit_extents_with(region, weights, last, c->attributes->k);
    frit_value sums = frit_op_running(region, weights, last, "add");
    frit_value total =
        frit_op_slice_axis(region, sums, last, frit_expr_plus(sums->type.shape[last], -1),
                           frit_expr_index(region->pool, 1), 1);
    frit_value points = unit(region, half_of(region, blocks(c, shape), 0), FRIT_F64);
    yield_draw(c, edges_passed(region, frit_op_div(region, sums, total), points), shape);
}

/* Each category waits an exponential time at the rate of its weight, and the first k are drawn. */
static void draw_without_replacement(const frit_composition *c, frit_value weights) {
    frit_graph *region = c->region;
    frit_extents shape = frit_shape_of(weights);
    frit_value u = positive_unit(region, half_of(region, blocks(c, shape), 0), FRIT_F64);
    frit_value wait = frit_op_unary(region, FRIT_OP_NEG, frit_op_unary(region, FRIT_OP_LOG, u));
    frit_value speed = frit_op_sub(region, frit_op_unary(region, FRIT_OP_LOG, weights),
                                   frit_op_unary(region, FRIT_OP_LOG, wait));
    yield_draw(c, frit_op_top_k(region, speed, c->attributes->k, -1, true) + 1, shape);
}

static void multinomial(const frit_composition *c) {
    frit_graph *region = c->region;
    frit_value weights = frit_op_convert(region, c->inputs[1], FRIT_F64);
    frit_value zero = frit_op_scalar_like(region, weights, 0),
               total = sum_last(region, weights, false);
    frit_op_check(region, "random_multinomial", at_most(region, zero, weights),
                  "each weight must be at least 0");
    frit_op_check(
        region, "random_multinomial",
        both(region, frit_op_greater(region, total, zero), frit_op_is_finite(region, total)),
        "the weights must have a finite sum above 0");
    (c->attributes->replacement ? draw_with_replacement : draw_without_replacement)(c, weights);
}

/* ---- The rows ---- */

static frit_value emit_draw(call *c) {
    frit_value state = c->in[0];
    bool is_wide = state->type.dtype == FRIT_I64 || state->type.dtype == FRIT_U64;
    frit_op_insist(c->graph, c->op->name, "the state", state,
                   is_wide && state->type.rank == 1 && frit_expr_is(state->type.shape[0], 2),
                   "be u64[2] or i64[2]");
    c->a.given = c->op->required | c->op->optional;
    return frit_op_composite(c->graph, c->op->name, c->op->region, c->count, c->in, c->a);
}

/* A draw of a given shape and dtype. `results` and `parameters` are the kinds that those may be. */
static frit_value shaped_draw(call *c, frit_dtype usual, unsigned results, unsigned parameters) {
    const char *op = c->op->name;
    if (!GIVEN(c, DTYPE)) c->a.dtype = usual;
    if (!frit_dtype_is(c->a.dtype, results))
        frit_graph_fail(c->graph, FRIT_ERROR_ARGUMENT, "%s: dtype cannot be %s", op,
                        frit_dtypes[c->a.dtype].name);
    frit_op_require_sizes(c->graph, op, "shape", c->a.shape);
    for (int i = 1; i < c->count; i++) {
        frit_op_insist(c->graph, op, "a parameter", c->in[i],
                       frit_dtype_is(c->in[i]->type.dtype, parameters),
                       parameters == FRIT_INTEGERS ? "be of integers" : "be of real numbers");
        frit_op_fit(c->graph, op, "a parameter", c->in[i], c->a.shape);
    }
    return emit_draw(c);
}

static frit_value random_bits(call *c) {
    return shaped_draw(c, FRIT_U32, FRIT_KIND_UNSIGNED, 0);
}

static frit_value random_floats(call *c) {
    if (c->count == 2)
        frit_graph_fail(c->graph, FRIT_ERROR_ARGUMENT, "%s: it takes both parameters or neither",
                        c->op->name);
    return shaped_draw(c, FRIT_F32, FRIT_FLOATS, FRIT_NUMBERS);
}

static frit_value random_bernoulli(call *c) {
    if (!GIVEN(c, SHAPE)) c->a.shape = frit_shape_of(c->in[1]);
    return shaped_draw(c, FRIT_BOOL, FRIT_ANY, FRIT_NUMBERS);
}

static frit_value dropout(call *c) {
    frit_value x = c->in[1], p = c->in[2];
    frit_op_insist(c->graph, "dropout", "x", x, frit_dtype_is(x->type.dtype, FRIT_FLOATS),
                   "be of floats");
    frit_op_insist(c->graph, "dropout", "p", p, frit_dtype_is(p->type.dtype, FRIT_NUMBERS),
                   "be of real numbers");
    frit_op_fit(c->graph, "dropout", "p", p, frit_shape_of(x));
    return emit_draw(c);
}

static frit_value random_integers(call *c) {
    return shaped_draw(c, FRIT_I64, FRIT_INTEGERS, FRIT_INTEGERS);
}

static frit_value random_multinomial(call *c) {
    frit_graph *graph = c->graph;
    const char *op = c->op->name;
    frit_value weights = c->in[1];
    frit_expr one = frit_expr_index(graph->pool, 1);
    if (!GIVEN(c, K)) c->a.k = one;
    frit_op_insist(graph, op, "the weights", weights,
                   weights->type.rank > 0 && frit_dtype_is(weights->type.dtype, FRIT_FLOATS),
                   "be of floats, with an axis");
    frit_op_require_sizes(graph, op, "k", (frit_extents){1, &c->a.k});
    frit_expr fewest = c->a.replacement ? one : frit_expr_max(c->a.k, one);
    frit_op_require(graph, op, "the weights", weights,
                    frit_expr_le(fewest, weights->type.shape[weights->type.rank - 1]),
                    frit_format(graph->arena, "have a last extent of at least %s",
                                frit_expr_text(graph->arena, fewest)));
    return emit_draw(c);
}

/* The dtype of a draw does not follow that of its parameters. */
#define DRAW(builder, text)                                                                        \
    .region = (builder), .keeps_halves = true, .meaning = text "; then the next state"

/* clang-format off */
static const named_op rows[] = {
    {"random_bits", USE("state shape=[..] dtype=u32", 1, 1, HAS(SHAPE), HAS(DTYPE), random_bits),
     DRAW(bits, "Unsigned integers with every bit random")},
    {"random_uniform", USE("state[, low, high] shape=[..] dtype=f32", 1, 3,
                           HAS(SHAPE), HAS(DTYPE), random_floats),
     DRAW(uniform, "Floats uniform in [low, high), or in [0, 1)")},
    {"random_normal", USE("state[, mean, deviation] shape=[..] dtype=f32", 1, 3,
                          HAS(SHAPE), HAS(DTYPE), random_floats),
     DRAW(normal, "Normal floats, by default standard")},
    {"random_bernoulli", USE("state, p shape=same dtype=bool", 2, 2,
                             0, HAS(SHAPE) | HAS(DTYPE), random_bernoulli),
     DRAW(bernoulli, "1 with probability p, and otherwise 0")},
    {"random_integers", USE("state, low, high shape=[..] dtype=i64", 3, 3,
                            HAS(SHAPE), HAS(DTYPE), random_integers),
     DRAW(integers, "Integers uniform in [low, high)")},
    {"random_multinomial", USE("state, weights k=1 replacement=false", 2, 2,
                               0, HAS(K) | HAS(REPLACEMENT), random_multinomial),
     DRAW(multinomial, "`k` positions along the last axis, as likely as their weights")},
    {"dropout", USE("state, x, p", 3, 3, 0, 0, dropout),
     DRAW(thin_out, "0 where `random_bernoulli` of p is true, and x / (1 - p) elsewhere")},
};
/* clang-format on */

const frit_op_rows frit_random_rows = {FRIT_COUNT(rows), rows};
