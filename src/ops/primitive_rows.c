/* The primitives as named ops. Each builder only supplies defaults, and leaves the work to the
 * typed builders. */
#include <limits.h>

#include "graph/externals.h"
#include "ops/arrangements.h"
#include "ops/bitcast.h"
#include "ops/checks.h"
#include "ops/complex.h"
#include "ops/constants.h"
#include "ops/places.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/rows.h"
#include "ops/shapes.h"

static frit_value emit(call *c) {
    return results_of(c, frit_emit_node(c->graph, c->op->primitive, c->count, c->in, &c->a, NULL));
}

static frit_value read_extent(call *c) {
    if (!c->a.bound) c->a.bound = frit_expr_index(c->graph->pool, FRIT_MAX_ELEMENTS);
    return emit(c);
}

static frit_value pointwise(call *c) {
    if (c->count == 1) return frit_op_unary(c->graph, c->op->primitive, c->in[0]);
    return frit_op_binary(c->graph, c->op->primitive, c->in[0], c->in[1]);
}

static frit_value where(call *c) {
    return frit_op_where(c->graph, c->in[0], c->in[1], c->in[2]);
}

static frit_value fused(call *c) {
    return frit_op_fma(c->graph, c->in);
}

static frit_value bitcast(call *c) {
    return frit_op_bitcast(c->graph, c->in[0], c->a.dtype);
}

static frit_value from_parts(call *c) {
    return frit_op_complex(c->graph, c->in[0], c->in[1]);
}

static frit_value iota(call *c) {
    c->a.axis = frit_axis_resolve(c->graph, "iota", c->a.axis, c->a.shape.count);
    return emit(c);
}

static frit_value reshape(call *c) {
    c->a.shape = frit_shape_complete(c->graph, c->in[0], c->a.shape);
    return emit(c);
}

static frit_value transpose(call *c) {
    frit_integers axes = GIVEN(c, AXES) ? c->a.axes : frit_axes_reversed(c->graph, rank_of(c));
    c->a.axes = frit_axes_resolve(c->graph, "transpose", axes, rank_of(c));
    return emit(c);
}

static frit_value broadcast(call *c) {
    if (!GIVEN(c, AXES)) return frit_op_broadcast_to(c->graph, c->in[0], c->a.shape);
    c->a.axes = frit_axes_resolve(c->graph, "broadcast", c->a.axes, c->a.shape.count);
    return emit(c);
}

static frit_value slice(call *c) {
    if (!GIVEN(c, STARTS)) c->a.starts = frit_extents_filled(c->graph, rank_of(c), 0);
    if (!GIVEN(c, STEPS)) c->a.steps = frit_integers_filled(c->graph, rank_of(c), 1);
    return emit(c);
}

static frit_value unfold(call *c) {
    c->a.axes = frit_axes_resolve(c->graph, "unfold", c->a.axes, rank_of(c));
    if (!GIVEN(c, STEPS)) c->a.steps = frit_integers_filled(c->graph, c->a.axes.count, 1);
    if (!GIVEN(c, DILATIONS)) c->a.dilations = frit_integers_filled(c->graph, c->a.axes.count, 1);
    return emit(c);
}

static frit_value pad(call *c) {
    frit_value x = c->in[0], fill = c->count > 1 ? c->in[1] : frit_op_scalar_like(c->graph, x, 0);
    frit_value operands[] = {x, frit_op_convert(c->graph, fill, x->type.dtype)};
    if (GIVEN(c, INTERIOR))
        operands[0] = frit_op_pad_interior(c->graph, x, operands[1], c->a.interior);
    if (!GIVEN(c, LOW)) c->a.low = frit_extents_filled(c->graph, rank_of(c), 0);
    if (!GIVEN(c, HIGH)) c->a.high = frit_extents_filled(c->graph, rank_of(c), 0);
    return frit_emit(c->graph, FRIT_OP_PAD, 2, operands, &c->a);
}

static frit_value concat(call *c) {
    c->a.axis = frit_axis_resolve(c->graph, "concat", c->a.axis, rank_of(c));
    c->in = frit_op_promote(c->graph, FRIT_BOOL, c->count, c->in);
    return emit(c);
}

static frit_value take(call *c) {
    return frit_op_take_bounded(c->graph, c->in[0], c->in[1], c->a.axis,
                                frit_bounds_named(c->graph, "take", c->a.bounds));
}

static frit_value scatter(call *c) {
    return frit_op_scatter_bounded(c->graph, c->in[0], c->in[1], c->in[2], c->a.axis,
                                   GIVEN(c, COMBINE) ? c->a.combine : "set",
                                   frit_bounds_named(c->graph, "scatter", c->a.bounds));
}

static frit_value along_axis(call *c) {
    c->a.axis = axis_or_last(c);
    if (!GIVEN(c, COMBINE)) c->a.combine = "add";
    return emit(c);
}

static frit_value reduce(call *c) {
    return frit_op_reduce(c->graph, c->op->primitive, c->in[0], axes_or_all(c), c->a.keep_axes);
}

static frit_value dot(call *c) {
    return frit_op_dot(c->graph, c->in[0], c->in[1], c->a);
}

static frit_value print(call *c) {
    if (!GIVEN(c, MESSAGE)) c->a.message = "";
    return emit(c);
}

static frit_value external(call *c) {
    return results_of(c, frit_emit_external(c->graph, c->count, c->in, c->a));
}

/* Integers and bools take no gradient. */
static frit_value put_grad(call *c) {
    frit_value x = c->in[0];
    c->result_count = 0;
    if (frit_dtype_is(x->type.dtype, FRIT_BITS)) return NULL;
    frit_value operands[] = {
        x, frit_op_conform(c->graph, "put_grad", "the gradient", c->in[1], x->type)};
    return frit_emit_node(c->graph, FRIT_OP_PUT_GRAD, 2, operands, NULL, NULL)->results;
}

static frit_value needs_region(call *c) {
    frit_graph_fail(c->graph, FRIT_ERROR_ARGUMENT,
                    "%s: it needs a region, which the text form or frit_apply_regions() can give",
                    c->op->name);
}

#define TYPED (HAS(DTYPE) | HAS(SHAPE))
#define DOT_AXES (HAS(LEFT_BATCH) | HAS(RIGHT_BATCH) | HAS(LEFT_SUM) | HAS(RIGHT_SUM))

/* clang-format off */
/* A plain pointwise op or a reduction needs no row. */
static const named_op primitives[FRIT_OP_COUNT] = {
    [FRIT_OP_INPUT]     = {USE("name=\"..\" dtype=.. shape=[..]", 0, 0, HAS(NAME) | TYPED, 0, emit)},
    [FRIT_OP_WEIGHT]    = {USE("name=\"..\" dtype=.. shape=[..]", 0, 0, HAS(NAME) | TYPED, 0, emit)},
    [FRIT_OP_LITERAL]   = {USE("dtype=.. shape=[..] values=[..]", 0, 0, TYPED | HAS(VALUES), 0, emit)},
    [FRIT_OP_IOTA]      = {USE("shape=[..] axis=0", 0, 0, HAS(SHAPE), HAS(AXIS), iota)},
    [FRIT_OP_EXTENT]    = {USE("value=..", 0, 0, HAS(VALUE), 0, emit)},
    [FRIT_OP_CONVERT]   = {USE("x dtype=..", 1, 1, HAS(DTYPE), 0, emit)},
    [FRIT_OP_BITCAST]   = {USE("x dtype=..", 1, 1, HAS(DTYPE), 0, bitcast)},
    [FRIT_OP_COMPLEX]   = {USE("x, y", 2, 2, 0, 0, from_parts)},
    [FRIT_OP_WHERE]     = {USE("condition, x, y", 3, 3, 0, 0, where)},
    [FRIT_OP_FMA]       = {USE("x, y, z", 3, 3, 0, 0, fused)},
    [FRIT_OP_RESHAPE]   = {USE("x shape=[..]", 1, 1, HAS(SHAPE), 0, reshape)},
    [FRIT_OP_TRANSPOSE] = {USE("x axes=reversed", 1, 1, 0, HAS(AXES), transpose)},
    [FRIT_OP_BROADCAST] = {USE("x shape=[..] axes=last", 1, 1, HAS(SHAPE), HAS(AXES), broadcast)},
    [FRIT_OP_SLICE]     = {USE("x shape=[..] starts=[0..] steps=[1..]", 1, 1,
                               HAS(SHAPE), HAS(STARTS) | HAS(STEPS), slice)},
    [FRIT_OP_UNFOLD]    = {USE("x axes=[..] window=[..] steps=[1..] dilations=[1..]", 1, 1,
                               HAS(AXES) | HAS(WINDOW), HAS(STEPS) | HAS(DILATIONS), unfold)},
    [FRIT_OP_PAD]       = {USE("x[, fill] low=[0..] high=[0..] interior=[0..]", 1, 2,
                               0, HAS(LOW) | HAS(HIGH) | HAS(INTERIOR), pad)},
    [FRIT_OP_CONCAT]    = {USE("x, ... axis=0", 1, INT_MAX, 0, HAS(AXIS), concat)},
    [FRIT_OP_TAKE]      = {USE("x, indices axis=0 bounds=error", 2, 2,
                               0, HAS(AXIS) | HAS(BOUNDS), take)},
    [FRIT_OP_SCATTER]   = {USE("x, indices, updates axis=0 combine=set bounds=error", 3, 3,
                               0, HAS(AXIS) | HAS(COMBINE) | HAS(BOUNDS), scatter)},
    [FRIT_OP_SCAN]      = {USE("x axis=-1 combine=add", 1, 1, 0, HAS(AXIS) | HAS(COMBINE), along_axis)},
    [FRIT_OP_ARGSORT]   = {USE("x axis=-1 descending=false", 1, 1,
                               0, HAS(AXIS) | HAS(DESCENDING), along_axis)},
    [FRIT_OP_DOT]       = {USE("x, y left_batch=[] right_batch=[] left_sum=[] right_sum=[]", 2, 2,
                               0, DOT_AXES, dot)},
    [FRIT_OP_CHECK]     = {USE("condition message=\"..\"", 1, 1, HAS(MESSAGE), 0, emit)},
    [FRIT_OP_WRITE]     = {USE("x, y", 2, 2, 0, 0, emit)},
    [FRIT_OP_SINK]      = {USE("x, ...", 1, INT_MAX, 0, 0, emit)},
    [FRIT_OP_PRINT]     = {USE("x message=\"\"", 1, 1, 0, HAS(MESSAGE), print)},
    [FRIT_OP_READ_EXTENT] = {USE("size value=.. bound=2^48", 1, 1, HAS(VALUE), HAS(BOUND), read_extent)},
    [FRIT_OP_EXTERNAL]  = {USE("x, ... name=\"..\" types=ruled", 1, INT_MAX, HAS(NAME), HAS(TYPES), external)},
    [FRIT_OP_GET_GRAD]  = {USE("x", 1, 1, 0, 0, emit)},
    [FRIT_OP_PUT_GRAD]  = {USE("x, gradient", 2, 2, 0, 0, put_grad)},
    [FRIT_OP_EXOGENOUS_LIKE] = {USE("x, ...", 1, INT_MAX, 0, 0, emit)},
    [FRIT_OP_COMPOSITE] = {USE("x, ... name=\"..\" {region}", 0, INT_MAX,
                               0, ~(frit_attribute_set)0, needs_region)},
    [FRIT_OP_BRANCH]    = {USE("condition, x, ... {region} else {region}", 1, INT_MAX, 0, 0, needs_region)},
    [FRIT_OP_WHILE]     = {USE("condition, x, ... {region}", 1, INT_MAX, 0, 0, needs_region)},
    [FRIT_OP_LOOP]      = {USE("x, ... length=.. carried=0 descending=false {region}", 1, INT_MAX,
                               HAS(LENGTH), HAS(CARRIED) | HAS(DESCENDING), needs_region)},
};
/* clang-format on */

named_op frit_primitive_row(frit_primitive primitive) {
    const frit_op_info *info = &frit_ops[primitive];
    int count = info->operand_count;
    named_op op = primitives[primitive];
    if (info->family == FRIT_FAMILY_REDUCE) {
        op = (named_op){USE("x axes=all", 1, 1, 0, HAS(AXES), reduce)};
    } else if (!op.build) {
        op = (named_op){USE(count == 1 ? "x" : "x, y", count, count, 0, 0, pointwise)};
    }
    op.name = info->name;
    op.meaning = info->meaning;
    op.primitive = primitive;
    op.keeps_halves = true;
    return op;
}
