/* A length is cut into a few factors, as Cooley and Tukey do, and the transform along each is a
 * product with a small matrix. A length with no such factors, or a symbolic one, goes through a
 * convolution whose length has them, as Bluestein does. The tables depend on the length alone. */
#include "ops/fourier.h"

#include <math.h>

#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/complex.h"
#include "ops/creation.h"
#include "ops/products.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum {
    USUAL_FACTOR = 32,    /* at most */
    LONGEST_UNCUT = 64,   /* of a length that could be cut */
    LONGEST_DIRECT = 512, /* of one that cannot */
    SYMBOLIC_FACTORS = 3,
    LENGTH_BITS = 48,
};

static frit_expr length_of(frit_value x) {
    return x->type.shape[x->type.rank - 1];
}

static frit_value reshaped(frit_value x, int rank, const frit_expr *shape) {
    return frit_op_reshape(x->node->graph, x, (frit_extents){rank, shape});
}

static frit_value leading(frit_value x, frit_expr count) {
    return frit_op_slice_axis(x->node->graph, x, x->type.rank - 1, frit_expr_index(count->pool, 0),
                              count, 1);
}

/* exp(-2 pi i steps / period), in the precision of x. The steps are integers. */
static frit_value turns(frit_value x, frit_value steps, frit_expr period) {
    frit_graph *graph = x->node->graph;
    frit_value whole = frit_op_extent(graph, period);
    frit_value share = BOTH(DIV, as_dtype(BOTH(REM_TRUNC, steps, whole), FRIT_F64), whole);
    frit_value angle = WITH(MUL, share, -2 * M_PI);
    frit_dtype part = frit_dtype_part(x->type.dtype);
    return frit_op_complex(graph, as_dtype(OF(COS, angle), part), as_dtype(OF(SIN, angle), part));
}

/* Those turns for the steps row * column. */
static frit_value table(frit_value x, frit_expr rows, frit_expr columns, frit_expr period) {
    frit_graph *graph = x->node->graph;
    frit_value row = frit_op_count_along(graph, rows, 0, 2);
    return turns(x, BOTH(MUL, row, frit_op_count_along(graph, columns, 1, 2)), period);
}

/* The first `count` results for the last axis, by one product. */
static frit_value direct(frit_value x, frit_expr count) {
    frit_graph *graph = x->node->graph;
    frit_value matrix = table(x, length_of(x), count, length_of(x));
    if (frit_is_complex(x)) return frit_op_contract(graph, x, -1, matrix, 0);
    frit_value real = frit_op_contract(graph, x, -1, frit_op_real(graph, matrix), 0);
    return frit_op_complex(graph, real,
                           frit_op_contract(graph, x, -1, frit_op_imag(graph, matrix), 0));
}

/* The first `count` results for x[batch, n], where n is the product of the factors. With n = a * b,
 * element j1 * b + j2 is summed over j1 to give k1, turned, and summed over j2 to give k1 + a * k2.
 * Each k1 then joins the batch, and b is the new n. */
static frit_value by_factors(frit_value x, frit_expr_list factors, frit_expr count) {
    frit_graph *graph = x->node->graph;
    frit_expr batch = x->type.shape[0], done = frit_expr_index(graph->pool, 1);
    for (int i = 0; i < factors.count - 1; i++) {
        frit_expr a = factors.items[i];
        frit_expr b = frit_expr_product(graph->pool, factors.count - i - 1, factors.items + i + 1);
        x = reshaped(x, 4, (frit_expr[]){batch, done, a, b});
        x = BOTH(MUL, direct(frit_op_move_axis(graph, x, 2, 3), a),
                 table(x, b, a, frit_expr_mul(a, b)));
        x = frit_op_move_axis(graph, x, 3, 1);
        done = frit_expr_mul(done, a);
    }
    x = reshaped(x, 3, (frit_expr[]){batch, done, factors.items[factors.count - 1]});
    frit_expr needed = frit_block_count(count, done);
    x = frit_op_move_axis(graph, direct(x, needed), 2, 1);
    return leading(frit_op_merge_axes(graph, x, 1, 3), count);
}

/* Empty if a factor would be too long. */
static frit_expr_list small_factors(frit_graph *graph, int64_t length) {
    frit_expr_list factors = {0};
    while (length > LONGEST_UNCUT) {
        int64_t factor = USUAL_FACTOR;
        while (length % factor) factor--;
        for (int64_t more = USUAL_FACTOR; factor == 1 && more <= LONGEST_DIRECT; more++)
            if (length % more == 0) factor = more;
        if (factor == 1) return (frit_expr_list){0};
        if (factor == length) break;
        FRIT_PUSH(graph->arena, &factors, frit_expr_index(graph->pool, factor));
        length /= factor;
    }
    FRIT_PUSH(graph->arena, &factors, frit_expr_index(graph->pool, length));
    return factors;
}

/* Factors of the first power of two that is at least `least`. If that is symbolic, they take turns
 * to double. */
static frit_expr_list factors_to_cover(frit_graph *graph, frit_expr least) {
    frit_expr_list factors = {0};
    for (int i = 0; i < SYMBOLIC_FACTORS; i++) {
        frit_expr factor = frit_expr_index(graph->pool, 1);
        for (int bit = i; bit < LENGTH_BITS; bit += SYMBOLIC_FACTORS) {
            frit_expr passed = frit_expr_lt(frit_expr_index(graph->pool, (int64_t)1 << bit), least);
            frit_expr doubled = frit_expr_index(graph->pool, (int64_t)2 << bit / SYMBOLIC_FACTORS);
            factor = frit_expr_select(passed, doubled, factor);
        }
        FRIT_PUSH(graph->arena, &factors, factor);
    }
    frit_expr length = frit_expr_product(graph->pool, factors.count, factors.items);
    return frit_expr_is_constant(length) ? small_factors(graph, length->number.integer) : factors;
}

/* exp(-pi i j^2 / n) for each j. */
static frit_value chirp(frit_value x, frit_value j) {
    return turns(x, BOTH(MUL, j, j), frit_expr_times(length_of(x), 2));
}

/* Since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution between two products with a
 * chirp. A circular one of any length from 2n - 1 will do. */
static frit_value by_convolution(frit_value x, frit_expr count) {
    frit_graph *graph = x->node->graph;
    frit_expr n = length_of(x);
    frit_expr_list factors = factors_to_cover(graph, frit_expr_plus(frit_expr_times(n, 2), -1));
    frit_expr length = frit_expr_product(graph->pool, factors.count, factors.items);
    frit_value whole = frit_op_extent(graph, length), j = frit_op_count_along(graph, length, 1, 2);
    frit_value filter = frit_op_conj(graph, chirp(x, BOTH(MINIMUM, j, BOTH(SUB, whole, j))));
    frit_value ends = chirp(x, frit_op_count_along(graph, n, 0, 1));

    frit_value y = frit_op_pad_axis(graph, BOTH(MUL, x, ends), like(ends, 0), 1,
                                    frit_expr_index(graph->pool, 0), frit_expr_sub(length, n));
    y = BOTH(MUL, by_factors(y, factors, length), by_factors(filter, factors, length));
    y = frit_op_conj(graph, by_factors(frit_op_conj(graph, y), factors, count));
    frit_value scale = frit_op_reciprocal(graph, as_dtype(whole, frit_dtype_part(y->type.dtype)));
    return BOTH(MUL, y, BOTH(MUL, leading(ends, count), scale));
}

/* A short length needs no convolution. Of the two ways, the one that does not suit the length of a
 * run is asked for no results. */
static frit_value by_either(frit_value x, frit_expr count) {
    frit_graph *graph = x->node->graph;
    frit_expr n = length_of(x), zero = frit_expr_index(graph->pool, 0);
    frit_expr longest = frit_expr_index(graph->pool, USUAL_FACTOR),
              is_short = frit_expr_le(n, longest);
    frit_value few =
        direct(leading(x, frit_expr_min(n, longest)), frit_expr_select(is_short, count, zero));
    frit_value many = by_convolution(x, frit_expr_select(is_short, zero, count));
    return frit_op_concat(graph, 2, (frit_value[]){few, many}, 1);
}

frit_value frit_op_fourier(frit_graph *graph, frit_value x, frit_expr count) {
    int last = x->type.rank - 1;
    frit_expr n = length_of(x);
    if (n->range.max <= LONGEST_UNCUT) return direct(x, count);
    frit_value y = frit_op_merge_axes(graph, x, 0, last);
    if (frit_expr_is_constant(n)) {
        frit_expr_list factors = small_factors(graph, n->number.integer);
        y = factors.count ? by_factors(y, factors, count) : by_convolution(y, count);
    } else {
        y = by_either(y, count);
    }
    return frit_op_reshape(graph, y, frit_extents_with(graph, x, last, count));
}
