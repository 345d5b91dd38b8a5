/* Operators that make tensors out of constants and shapes. */
#include <math.h>

#include "formats/onnx/extents.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

static frit_tensor listed(frit_dtype dtype, size_t count, const void *items) {
    return (frit_tensor){dtype, 1, {(int64_t)count}, (void *)items};
}

static frit_tensor constant_tensor(frit_onnx_node *node) {
    const Frit__Onnx__Attribute *given = frit_onnx_attribute(node, "value", FRIT_ONNX_TENSOR);
    if (given) return frit_onnx_tensor(node->importer, given->tensor);
    given = frit_onnx_attribute(node, "value_float", FRIT_ONNX_REAL);
    if (given) return (frit_tensor){.dtype = FRIT_F32, .data = (void *)&given->real};
    given = frit_onnx_attribute(node, "value_int", FRIT_ONNX_INTEGER);
    if (given) return (frit_tensor){.dtype = FRIT_I64, .data = (void *)&given->integer};
    given = frit_onnx_attribute(node, "value_floats", FRIT_ONNX_REALS);
    if (given) return listed(FRIT_F32, given->n_reals, given->reals);
    given = frit_onnx_attribute(node, "value_ints", FRIT_ONNX_INTEGERS);
    if (given) return listed(FRIT_I64, given->n_integers, given->integers);
    given = frit_onnx_attribute(node, "sparse_value", FRIT_ONNX_SPARSE_TENSOR);
    if (given && given->sparse_tensor)
        return frit_onnx_sparse_tensor(node->importer, given->sparse_tensor);
    FRIT_ONNX_UNSUPPORTED(node, "only constants of numbers are supported");
}

static frit_value constant(frit_onnx_node *node) {
    return frit_onnx_constant(node->importer, node->source->outputs[0], constant_tensor(node));
}

static frit_value constant_of_shape(frit_onnx_node *node) {
    const Frit__Onnx__Attribute *given = frit_onnx_attribute(node, "value", FRIT_ONNX_TENSOR);
    frit_tensor fill =
        given ? frit_onnx_tensor(node->importer, given->tensor) : listed(FRIT_F32, 1, &(float){0});
    if (frit_element_count(fill.rank, fill.shape) != 1)
        FRIT_ONNX_INVALID(node, "the attribute value must have one element");
    fill.rank = 0;
    return frit_op_broadcast_to(node->graph, frit_op_literal(node->graph, &fill),
                                frit_onnx_extents_input(node, 0));
}

static int clamped_axis(int64_t axis, int rank) {
    if (axis < 0) return axis < -rank ? 0 : (int)axis + rank;
    return axis > rank ? rank : (int)axis;
}

static frit_value shape(frit_onnx_node *node) {
    frit_type type = frit_onnx_input(node, 0)->type;
    int start = clamped_axis(frit_onnx_integer(node, "start", 0), type.rank);
    int end = clamped_axis(frit_onnx_integer(node, "end", type.rank), type.rank);
    return frit_op_extents(node->graph, end > start
                                            ? (frit_extents){end - start, type.shape + start}
                                            : (frit_extents){0});
}

static frit_value size(frit_onnx_node *node) {
    frit_type type = frit_onnx_input(node, 0)->type;
    return frit_op_extent(node->graph, frit_expr_product(node->graph->pool, type.rank, type.shape));
}

enum { START, LIMIT, DELTA };

/* An index, or a float that is a whole number and so may meet a symbol; NULL for any other. */
static frit_expr as_index(frit_onnx_node *node, frit_value bound) {
    frit_expr known = frit_onnx_known_scalar(node->importer, bound);
    return known ? frit_onnx_whole(known) : NULL;
}

static frit_expr count_of_indices(frit_onnx_node *node, const frit_expr *bounds) {
    frit_expr zero = frit_expr_index(node->graph->pool, 0), delta = bounds[DELTA];
    frit_graph_require(node->graph, frit_expr_ne(delta, zero), "delta must not be 0");
    frit_expr span = frit_expr_sub(bounds[LIMIT], bounds[START]);
    frit_expr toward_zero = frit_expr_select(frit_expr_lt(delta, zero), frit_expr_plus(delta, 1),
                                             frit_expr_plus(delta, -1));
    return frit_expr_max(frit_expr_div(frit_expr_add(span, toward_zero), delta), zero);
}

static frit_value count_of_reals(frit_onnx_node *node, const frit_value *bounds) {
    frit_graph *graph = node->graph;
    frit_value span =
        frit_op_convert(graph, frit_op_sub(graph, bounds[LIMIT], bounds[START]), FRIT_F64);
    frit_value count = frit_op_unary(graph, FRIT_OP_CEIL, frit_op_div(graph, span, bounds[DELTA]));
    frit_value size = frit_op_unary(graph, FRIT_OP_ABS, count);
    frit_onnx_check(node, frit_op_with_scalar(graph, FRIT_OP_LESS, size, INFINITY),
                    "the range has no end");
    return frit_op_convert(graph, frit_op_with_scalar(graph, FRIT_OP_MAXIMUM, count, 0), FRIT_I64);
}

/* Distances are unsigned, so that they hold between any two integers. */
static frit_value count_of_integers(frit_onnx_node *node, const frit_value *bounds) {
    frit_graph *graph = node->graph;
    frit_onnx_check(node, frit_op_with_scalar(graph, FRIT_OP_NOT_EQUAL, bounds[DELTA], 0),
                    "delta must not be 0");
    frit_value falls = frit_op_with_scalar(graph, FRIT_OP_LESS, bounds[DELTA], 0);
    frit_value low = frit_op_where(graph, falls, bounds[LIMIT], bounds[START]);
    frit_value high = frit_op_where(graph, falls, bounds[START], bounds[LIMIT]);
    frit_value distance = frit_op_sub(graph, frit_op_convert(graph, high, FRIT_U64),
                                      frit_op_convert(graph, low, FRIT_U64));
    frit_value stride =
        frit_op_unary(graph, FRIT_OP_ABS, frit_op_convert(graph, bounds[DELTA], FRIT_I64));
    frit_value last = frit_op_binary(graph, FRIT_OP_DIV_TRUNC,
                                     frit_op_with_scalar(graph, FRIT_OP_SUB, distance, 1),
                                     frit_op_convert(graph, stride, FRIT_U64));
    last = frit_op_convert(
        graph, frit_op_with_scalar(graph, FRIT_OP_MINIMUM, last, (double)FRIT_MAX_ELEMENTS),
        FRIT_I64);
    return frit_op_where(graph, frit_op_greater(graph, high, low),
                         frit_op_with_scalar(graph, FRIT_OP_ADD, last, 1),
                         frit_op_scalar_like(graph, last, 0));
}

static frit_expr range_count(frit_onnx_node *node, const frit_value *bounds) {
    frit_expr known[3];
    for (int i = 0; i < 3; i++) known[i] = as_index(node, bounds[i]);
    bool is_real = frit_dtype_is_real(bounds[START]->type.dtype);
    if (known[START] && known[LIMIT] && known[DELTA]) return count_of_indices(node, known);
    if (is_real) return frit_onnx_read(node, count_of_reals(node, bounds), NULL);
    bool counts_to_limit = known[START] && frit_expr_is(known[START], 0) && known[DELTA] &&
                           frit_expr_is(known[DELTA], 1);
    return frit_onnx_read(node,
                          counts_to_limit ? frit_op_convert(node->graph, bounds[LIMIT], FRIT_I64)
                                          : count_of_integers(node, bounds),
                          NULL);
}

/* 16-bit floats are computed in float32, whatever `stash_type` says. */
static frit_value range(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_onnx_attribute(node, "stash_type", FRIT_ONNX_INTEGER);
    frit_dtype dtype = frit_onnx_input(node, 0)->type.dtype;
    frit_value bounds[3];
    for (int i = 0; i < 3; i++) bounds[i] = frit_onnx_scalar_input(node, i, dtype);
    frit_expr count = range_count(node, bounds);
    frit_value positions =
        frit_op_convert(graph, frit_op_iota(graph, (frit_extents){1, &count}, 0), dtype);
    return frit_op_add(graph, frit_op_mul(graph, positions, bounds[DELTA]), bounds[START]);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_sources[] = {
    {"Constant",        constant,          0,                              0},
    {"ConstantOfShape", constant_of_shape, FRIT_KIND_SIGNED,               0},
    {"Shape",           shape,             FRIT_EVERY,                     0},
    {"Size",            size,              FRIT_EVERY,                     0},
    {"Range",           range,             FRIT_KIND_SIGNED | FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
