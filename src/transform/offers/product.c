/* A `dot` as a batch of matrix products, with the bias that is added to it. */
#include "ops/axes.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/shapes.h"
#include "transform/offers/offers.h"

enum { FEWEST_LINES = 5 }; /* of rows and of columns; with fewer it is a reduction, and fuses */

static frit_value multiply(int count, const frit_value *operands, const frit_attributes *unused) {
    (void)unused;
    frit_graph *graph = operands[0]->node->graph;
    frit_value y = frit_op_matmul(graph, operands[0], operands[1]);
    if (count < 3) return y;
    return frit_op_add(graph, y, frit_op_broadcast_to(graph, operands[2], frit_shape_of(y)));
}

/* The axes of a tensor that make a batch of matrices. */
typedef struct grouping {
    frit_integers batch, rows, columns;
} grouping;

static frit_integers all_axes(frit_graph *graph, grouping axes) {
    return frit_integers_join(graph, axes.batch,
                              frit_integers_join(graph, axes.rows, axes.columns));
}

static frit_value as_matrices(frit_graph *graph, frit_value x, grouping axes) {
    frit_expr shape[] = {frit_size_along(graph, x, axes.batch),
                         frit_size_along(graph, x, axes.rows),
                         frit_size_along(graph, x, axes.columns)};
    return frit_op_reshape(graph, frit_op_transpose(graph, x, all_axes(graph, axes)),
                           (frit_extents){3, shape});
}

static bool is_column_major(grouping axes, frit_integers order) {
    return frit_integers_find(axes.rows, order.items[order.count - 1]) >= 0;
}

static frit_integers order_of_matrices(bool is_turned) {
    static const int64_t orders[2][3] = {{0, 1, 2}, {0, 2, 1}};
    return (frit_integers){3, orders[is_turned]};
}

static grouping factor_axes(frit_graph *graph, const frit_node *dot, int side) {
    const frit_attributes *a = &dot->attributes;
    frit_integers batch = side ? a->right_batch : a->left_batch,
                  summed = side ? a->right_sum : a->left_sum;
    frit_integers own = frit_axes_except(graph, frit_integers_join(graph, batch, summed),
                                         dot->operands[side]->type.rank);
    return side ? (grouping){batch, summed, own} : (grouping){batch, own, summed};
}

static grouping result_axes(frit_graph *graph, const frit_node *dot) {
    int batch = dot->attributes.left_batch.count;
    int columns = dot->operands[0]->type.rank - dot->attributes.left_sum.count;
    return (grouping){frit_axes_range(graph, 0, batch), frit_axes_range(graph, batch, columns),
                      frit_axes_range(graph, columns, dot->results->type.rank)};
}

/* Sliding windows would have to be copied out, at many times the size of their source. */
static bool slides(frit_value value) {
    while (frit_node_family(value->node) == FRIT_FAMILY_VIEW && value->node->op != FRIT_OP_UNFOLD)
        value = value->node->operands[0];
    return value->node->op == FRIT_OP_UNFOLD;
}

static bool suits(frit_graph *graph, const frit_node *dot) {
    if (!frit_is_worth_a_call(dot)) return false;
    grouping axes = result_axes(graph, dot);
    return frit_size_along(graph, dot->results, axes.rows)->range.max >= FEWEST_LINES &&
           frit_size_along(graph, dot->results, axes.columns)->range.max >= FEWEST_LINES &&
           !slides(dot->operands[0]) && !slides(dot->operands[1]);
}

/* The vector that `sum` adds to each row of the `dot` on one of its sides; or NULL. */
static frit_value bias_of(const frit_offering *offering, const frit_node *sum, int side) {
    const frit_node *dot = sum->operands[side]->node, *spread = sum->operands[!side]->node;
    if (dot->op != FRIT_OP_DOT || offering->uses[dot->results->id].count != 1 ||
        spread->op != FRIT_OP_BROADCAST || spread->operands[0]->type.rank != 1)
        return NULL;
    frit_value bias = spread->operands[0];
    frit_integers axes = spread->attributes.axes;
    return frit_integers_equal(axes, result_axes(offering->into, dot).columns) &&
                   bias->type.shape[0] == dot->results->type.shape[axes.items[0]]
               ? bias
               : NULL;
}

/* The bias has the dtype of the result. */
static void add_bias(const frit_offering *offering, frit_value bias, frit_match *match) {
    frit_value narrow = frit_narrowed_copy(offering, bias);
    if (narrow->type.dtype != match->dtype) match->dtype = bias->type.dtype;
    match->orders[match->count] = frit_axes_range(offering->into, 0, 1);
    match->operands[match->count++] =
        narrow->type.dtype == match->dtype ? narrow : offering->copies[bias->id];
}

static bool match_dot(const frit_offering *offering, frit_value value, const frit_node *dot,
                      frit_value bias, frit_match *match) {
    frit_graph *graph = offering->into;
    *match = (frit_match){.kind = FRIT_OFFER_PRODUCT, .meaning = multiply, .count = 2};
    if (!suits(graph, dot) || !frit_take_factors(offering, dot->operands, match->operands))
        return false;
    for (int side = 0; side < 2; side++) {
        grouping axes = factor_axes(graph, dot, side);
        match->operands[side] = as_matrices(graph, match->operands[side], axes);
        match->orders[side] =
            order_of_matrices(is_column_major(axes, frit_likely_order(dot->operands[side])));
    }
    match->dtype = frit_result_dtype(offering, value, match->operands[0]);
    if (bias) add_bias(offering, bias, match);
    grouping axes = result_axes(graph, dot);
    bool is_turned = !bias && is_column_major(axes, frit_destination_of(offering, value).order);
    match->orders[match->count] = order_of_matrices(is_turned);
    match->order =
        all_axes(graph, is_turned ? (grouping){axes.batch, axes.columns, axes.rows} : axes);
    return true;
}

bool frit_match_product(const frit_offering *offering, frit_value value, frit_match *match) {
    const frit_node *node = value->node;
    for (int side = 0; side < 2 && node->op == FRIT_OP_ADD; side++) {
        frit_value bias = bias_of(offering, node, side);
        if (bias) return match_dot(offering, value, node->operands[side]->node, bias, match);
    }
    return match_dot(offering, value, node, NULL, match);
}
