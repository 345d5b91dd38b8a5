/* The transposes of the primitives that move, add or contract elements. */
#include "derive/engine.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/complex.h"
#include "ops/creation.h"
#include "ops/overlap.h"
#include "ops/reductions.h"
#include "ops/scans.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

static frit_expr constant(frit_value x, int64_t value) {
    return frit_expr_index(x->node->graph->pool, value);
}

frit_value frit_sum_over(frit_value x, frit_integers axes) {
    return axes.count ? frit_op_reduce(x->node->graph, FRIT_OP_REDUCE_SUM, x, axes, false) : x;
}

/* ---- Broadcasts and sums ---- */

/* The axis holds either one copy of `extent` elements, or many copies of one. */
static frit_value sum_copies(frit_value g, int axis, frit_expr extent) {
    frit_graph *graph = g->node->graph;
    frit_expr one = constant(g, 1);
    frit_expr parts[] = {frit_expr_select(frit_expr_eq(extent, one), g->type.shape[axis], one),
                         extent};
    frit_extents after = {g->type.rank - axis - 1, g->type.shape + axis + 1};
    frit_extents shape =
        frit_extents_join(graph, (frit_extents){axis, g->type.shape},
                          frit_extents_join(graph, (frit_extents){2, parts}, after));
    return frit_sum_over(frit_op_reshape(graph, g, shape), frit_integers_filled(graph, 1, axis));
}

frit_value frit_unbroadcast(frit_value g, frit_extents shape, frit_integers axes) {
    frit_graph *graph = g->node->graph;
    int64_t kept[FRIT_MAX_RANK];
    int count = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i];
        if (frit_expr_is(shape.items[i], 1) && !frit_expr_is(g->type.shape[axis], 1)) continue;
        kept[count++] = axis;
    }
    g = frit_sum_over(g, frit_axes_except(graph, (frit_integers){count, kept}, g->type.rank));
    for (int i = 0, axis = 0; i < axes.count && axis < count; i++) {
        if (axes.items[i] != kept[axis]) continue;
        frit_expr extent = shape.items[i];
        if (extent != g->type.shape[axis] && !frit_expr_is_constant(extent))
            g = sum_copies(g, axis, extent);
        axis++;
    }
    return frit_op_reshape(graph, g, shape);
}

static frit_value broadcast_back(frit_primal *p, int operand, const frit_value *g) {
    return frit_unbroadcast(*g, frit_shape_of(p->in[operand]), p->attributes->axes);
}

static frit_value sum_back(frit_primal *p, int operand, const frit_value *g) {
    return frit_op_unreduce(p->graph, *g, p->in[operand], p->attributes->axes);
}

static frit_value running_sum_back(frit_primal *p, int operand, const frit_value *g) {
    (void)operand;
    int axis = (int)p->attributes->axis;
    frit_value sums = frit_op_running(p->graph, frit_op_flip(p->graph, *g, axis), axis, "add");
    return frit_op_flip(p->graph, sums, axis);
}

/* ---- Views ---- */

static frit_value reshape_back(frit_primal *p, int operand, const frit_value *g) {
    return frit_op_reshape(p->graph, *g, frit_shape_of(p->in[operand]));
}

static frit_value transpose_back(frit_primal *p, int operand, const frit_value *g) {
    (void)operand;
    return frit_op_untranspose(p->graph, *g, p->attributes->axes);
}

static frit_value slice_back(frit_primal *p, int operand, const frit_value *g) {
    if (frit_type_is_empty((*g)->type)) return NULL;
    return frit_op_unslice(p->graph, *g, frit_shape_of(p->in[operand]), p->attributes);
}

static frit_value unfold_back(frit_primal *p, int operand, const frit_value *g) {
    const frit_attributes *a = p->attributes;
    if (frit_type_is_empty((*g)->type)) return NULL;
    frit_value sum = frit_op_widen_narrow(p->graph, *g); /* to round once, and not for each tap */
    for (int i = a->axes.count - 1; i >= 0; i--) {
        int axis = (int)a->axes.items[i];
        frit_overlap how = {.axis = axis,
                            .tap_axis = sum->type.rank - 1,
                            .step = a->steps.items[i],
                            .dilation = a->dilations.items[i],
                            .start = constant(sum, 0),
                            .extent = p->in[operand]->type.shape[axis]};
        sum = frit_op_overlap_add(p->graph, sum, how);
    }
    return as_dtype(sum, (*g)->type.dtype);
}

/* ---- Joins ---- */

static frit_value pad_back(frit_primal *p, int operand, const frit_value *g) {
    frit_graph *graph = p->graph;
    const frit_attributes *a = p->attributes;
    int rank = p->in[0]->type.rank;
    if (operand == 1) {
        frit_value no = frit_op_scalar(graph, FRIT_BOOL, (frit_number){0});
        frit_value frame =
            frit_op_pad(graph, frit_op_broadcast_to(graph, no, frit_shape_of(p->in[0])),
                        like(no, 1), a->low, a->high);
        return frit_sum_over(choose(frame, *g, like(*g, 0)), frit_axes_range(graph, 0, rank));
    }
    frit_expr low[FRIT_MAX_RANK], high[FRIT_MAX_RANK];
    bool may_crop = false;
    for (int axis = 0; axis < rank; axis++) {
        may_crop |= a->low.items[axis]->range.min < 0 || a->high.items[axis]->range.min < 0;
        low[axis] = frit_expr_times(a->low.items[axis], -1);
        high[axis] = frit_expr_times(a->high.items[axis], -1);
    }
    if (may_crop)
        return frit_op_pad(graph, *g, like(*g, 0), (frit_extents){rank, low},
                           (frit_extents){rank, high});
    frit_attributes inside = {.shape = frit_shape_of(p->in[0]),
                              .starts = a->low,
                              .steps = frit_integers_filled(graph, rank, 1)};
    return frit_emit(graph, FRIT_OP_SLICE, 1, g, &inside);
}

static frit_value concat_back(frit_primal *p, int operand, const frit_value *g) {
    int axis = (int)p->attributes->axis;
    if (!p->memo) {
        frit_expr *starts = FRIT_NEW(p->graph->arena, frit_expr, p->count);
        starts[0] = constant(*g, 0);
        for (int i = 1; i < p->count; i++)
            starts[i] = frit_expr_add(starts[i - 1], p->in[i - 1]->type.shape[axis]);
        p->memo = starts;
    }
    const frit_expr *starts = p->memo;
    return frit_op_slice_axis(p->graph, *g, axis, starts[operand], p->in[operand]->type.shape[axis],
                              1);
}

/* ---- Gathers and scatters ---- */

frit_value frit_scatter_onto(frit_value x, frit_value indices, frit_value updates, int64_t axis,
                             const char *combine) {
    return frit_emit(x->node->graph, FRIT_OP_SCATTER, 3, (frit_value[]){x, indices, updates},
                     &(frit_attributes){.axis = axis, .combine = combine});
}

static frit_value take_back(frit_primal *p, int operand, const frit_value *g) {
    return frit_scatter_onto(frit_zeros_like(p->in[operand]), p->in[1], *g, p->attributes->axis,
                             "add");
}

static frit_value scatter_add_back(frit_primal *p, int operand, const frit_value *g) {
    return operand ? frit_op_take(p->graph, *g, p->in[1], p->attributes->axis) : *g;
}

/* Of the updates with one index, only the last was kept: the one whose number a scatter leaves. */
static frit_value scatter_set_back(frit_primal *p, int operand, const frit_value *g) {
    frit_graph *graph = p->graph;
    frit_value indices = p->in[1];
    int axis = (int)p->attributes->axis, rank = indices->type.rank;
    if (!operand) return frit_scatter_onto(*g, indices, frit_zeros_like(p->in[2]), axis, "set");
    frit_expr count = frit_expr_product(graph->pool, rank, indices->type.shape);
    frit_value numbers = frit_op_reshape(graph, frit_op_iota(graph, (frit_extents){1, &count}, 0),
                                         frit_shape_of(indices));
    frit_value line = frit_op_zeros(graph, FRIT_I64, (frit_extents){1, &(*g)->type.shape[axis]});
    line = frit_scatter_onto(line, indices, numbers, 0, "set");
    frit_value is_last = BOTH(EQUAL, frit_op_take(graph, line, indices, 0), numbers);
    frit_value taken = frit_op_take(graph, *g, indices, axis);
    is_last = frit_op_broadcast(graph, is_last, frit_shape_of(taken),
                                frit_axes_range(graph, axis, axis + rank));
    return choose(is_last, taken, like(taken, 0));
}

/* ---- Products ---- */

/* One operand of a dot, with its axes by their roles. */
typedef struct factor {
    frit_value value;
    frit_integers batch, summed, free;
    frit_integers in_result; /* where the free ones went */
} factor;

static factor factor_of(const frit_primal *p, int operand) {
    const frit_attributes *a = p->attributes;
    factor f = {.value = p->in[operand],
                .batch = operand ? a->right_batch : a->left_batch,
                .summed = operand ? a->right_sum : a->left_sum};
    f.free = frit_axes_except(p->graph, frit_integers_join(p->graph, f.batch, f.summed),
                              f.value->type.rank);
    int first = operand ? p->out[0]->type.rank - f.free.count : f.batch.count;
    f.in_result = frit_axes_range(p->graph, first, first + f.free.count);
    return f;
}

/* The summed axes of `own`, in the order in which `other` has their partners. */
static frit_integers partners(frit_graph *graph, const factor *own, const factor *other) {
    int64_t *axes = FRIT_NEW(graph->arena, int64_t, own->summed.count);
    for (int i = 0; i < own->summed.count; i++) {
        int place = 0;
        for (int j = 0; j < own->summed.count; j++)
            place += other->summed.items[j] < other->summed.items[i];
        axes[place] = own->summed.items[i];
    }
    return (frit_integers){own->summed.count, axes};
}

/* The side that gives the operand its last axis goes on the right, so that the product is formed in
 * the operand's own layout. */
static frit_value dot_back(frit_primal *p, int operand, const frit_value *g) {
    frit_graph *graph = p->graph;
    factor own = factor_of(p, operand), other = factor_of(p, !operand);
    int right = own.free.count && own.free.items[own.free.count - 1] == own.value->type.rank - 1;
    frit_value sides[2];
    frit_integers batch[2], summed[2], gives[2];
    sides[right] = *g;
    batch[right] = frit_axes_range(graph, 0, own.batch.count);
    summed[right] = other.in_result;
    gives[right] = own.free;
    sides[!right] = frit_op_conj(graph, other.value);
    batch[!right] = other.batch;
    summed[!right] = other.free;
    gives[!right] = partners(graph, &own, &other);
    frit_attributes a = {.left_batch = batch[0],
                         .right_batch = batch[1],
                         .left_sum = summed[0],
                         .right_sum = summed[1]};
    frit_integers order =
        frit_integers_join(graph, own.batch, frit_integers_join(graph, gives[0], gives[1]));
    return frit_op_untranspose(graph, frit_emit(graph, FRIT_OP_DOT, 2, sides, &a), order);
}

/* ---- The table ---- */

#define LINEAR(transpose)                                                                          \
    { .is_linear = true, .cotangent = (transpose) }

static const frit_derivative rules[FRIT_OP_COUNT] = {
    [FRIT_OP_RESHAPE] = LINEAR(reshape_back),
    [FRIT_OP_TRANSPOSE] = LINEAR(transpose_back),
    [FRIT_OP_BROADCAST] = LINEAR(broadcast_back),
    [FRIT_OP_SLICE] = LINEAR(slice_back),
    [FRIT_OP_UNFOLD] = LINEAR(unfold_back),
    [FRIT_OP_PAD] = LINEAR(pad_back),
    [FRIT_OP_CONCAT] = LINEAR(concat_back),
    [FRIT_OP_TAKE] = LINEAR(take_back),
    [FRIT_OP_SCATTER] = LINEAR(scatter_add_back),
    [FRIT_OP_SCAN] = LINEAR(running_sum_back),
    [FRIT_OP_REDUCE_SUM] = LINEAR(sum_back),
    [FRIT_OP_DOT] = {.tangent = frit_tangent_of_product, .cotangent = dot_back},
};

const frit_derivative *frit_linear_rule(const frit_node *node) {
    static const frit_derivative setting = LINEAR(scatter_set_back);
    if (!rules[node->op].cotangent) return NULL;
    if (!(node->attributes.given & FRIT_HAS(COMBINE))) return &rules[node->op];
    frit_primitive combine = frit_combiner_named(node->attributes.combine);
    if (combine == FRIT_COMBINE_SET) return &setting;
    return combine == FRIT_OP_ADD ? &rules[node->op] : NULL;
}
