#include "ops/reductions.h"

#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

frit_value frit_op_reduce(frit_graph *graph, frit_primitive op, frit_value x, frit_integers axes,
                          bool keep_axes) {
    axes = frit_axes_sorted(graph, frit_ops[op].name, axes, x->type.rank);
    frit_value reduced = frit_emit(graph, op, 1, &x, &(frit_attributes){.axes = axes});
    return keep_axes ? frit_op_unsqueeze(graph, reduced, axes) : reduced;
}

frit_value frit_op_term_count(frit_graph *graph, frit_value x, frit_integers axes) {
    frit_expr count =
        frit_size_along(graph, x, frit_axes_resolve(graph, "mean", axes, x->type.rank));
    if (frit_expr_is_constant(count))
        return frit_op_scalar_like(graph, x, (double)count->number.integer);
    return frit_op_convert(graph, frit_op_extent(graph, count), x->type.dtype);
}

frit_value frit_op_mean(frit_graph *graph, frit_value x, frit_integers axes, bool keep_axes) {
    if (frit_dtype_is(x->type.dtype, FRIT_BITS)) x = frit_op_convert(graph, x, FRIT_F64);
    frit_value count = frit_op_term_count(graph, x, axes);
    frit_value sum = frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, x, axes, false);
    frit_value mean = frit_op_div(graph, sum, count);
    return keep_axes ? frit_op_unsqueeze(graph, mean, axes) : mean;
}

frit_value frit_op_unreduce(frit_graph *graph, frit_value reduced, frit_value original,
                            frit_integers axes) {
    int rank = original->type.rank;
    axes = frit_axes_resolve(graph, "broadcast", axes, rank);
    return frit_op_broadcast(graph, reduced, frit_shape_of(original),
                             frit_axes_except(graph, axes, rank));
}
