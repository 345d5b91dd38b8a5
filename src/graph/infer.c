#include "graph/infer.h"

#include <inttypes.h>

#include "graph/control.h"
#include "graph/externals.h"
#include "graph/weights.h"

/* A rule's view of one node. It sets the dtype, which starts as x's, and appends the extents. */
typedef struct inference {
    frit_graph *graph;
    const frit_node *node;
    const frit_attributes *attributes;
    frit_type x, y; /* of the first two operands */
    frit_dtype dtype;
    frit_expr_list shape;
} inference;

typedef void inference_rule(inference *in);
typedef uint32_t axis_set;

/* Operators and operands of an extent, written out in full. Each op can double that number, and
 * with it the time to print or evaluate the extent. */
enum { LONGEST_EXTENT = 100000 };

#define REFUSE(in, ...) frit_raise((in)->graph->error, FRIT_ERROR_ARGUMENT, __VA_ARGS__)

/* A macro, so that the message is written only when it is needed. */
#define REQUIRE(in, condition, ...)                                                                \
    do {                                                                                           \
        frit_expr needed = (condition);                                                            \
        if (!frit_expr_is(needed, true))                                                           \
            frit_infer_require((in)->graph, (in)->node, needed,                                    \
                               frit_format((in)->graph->arena, __VA_ARGS__));                      \
    } while (0)

void frit_infer_require(frit_graph *graph, const frit_node *node, frit_expr condition,
                        const char *message) {
    if (frit_expr_is(condition, false))
        frit_raise(graph->error, FRIT_ERROR_ARGUMENT, "%s", message);
    frit_graph_require(graph, condition, "%s: %s", frit_ops[node->op].name, message);
}

static const char *type_text(const inference *in, frit_type type) {
    return frit_type_text(in->graph->arena, type);
}

static const char *extent_text(const inference *in, frit_expr extent) {
    return frit_expr_text(in->graph->arena, extent);
}

static frit_expr constant(const inference *in, int64_t value) {
    return frit_expr_index(in->graph->pool, value);
}

/* ---- The result ---- */

static frit_type result_of(const inference *in) {
    return (frit_type){in->dtype, in->shape.count, in->shape.items};
}

static void append(inference *in, frit_expr extent) {
    if (in->shape.count == FRIT_MAX_RANK)
        frit_raise(in->graph->error, FRIT_ERROR_UNSUPPORTED, "the result has more than %d axes",
                   FRIT_MAX_RANK);
    FRIT_PUSH(in->graph->arena, &in->shape, extent);
}

static void append_all_but(inference *in, frit_type type, axis_set left_out) {
    for (int axis = 0; axis < type.rank; axis++)
        if (!(left_out >> axis & 1)) append(in, type.shape[axis]);
}

/* For an extent that no operand vouches for. */
static void append_checked(inference *in, frit_expr extent) {
    REQUIRE(in, frit_expr_le(constant(in, 0), extent), "the extent %s of axis %d is negative",
            extent_text(in, extent), in->shape.count);
    append(in, extent);
}

/* What is left of `budget` after writing out an extent; negative if it is not enough. */
static int spend_on(frit_expr extent, int budget) {
    for (int i = 0; i < extent->count && budget >= 0; i++)
        budget = spend_on(extent->operands[i], budget - 1);
    return budget;
}

void frit_infer_check_size(const frit_graph *graph, frit_type type) {
    int64_t known[FRIT_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < type.rank; axis++) {
        frit_expr extent = type.shape[axis];
        if (frit_expr_is_constant(extent)) known[count++] = extent->number.integer;
        if (spend_on(extent, LONGEST_EXTENT) < 0)
            frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED,
                       "the extent of axis %d has more than %d terms", axis, LONGEST_EXTENT);
    }
    if (frit_element_count(count, known) < 0)
        frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED, "%s has more than 2^48 elements",
                   frit_type_text(graph->arena, type));
}

static void append_given_shape(inference *in) {
    frit_extents shape = in->attributes->shape;
    for (int axis = 0; axis < shape.count; axis++) append_checked(in, shape.items[axis]);
    frit_infer_check_size(in->graph, result_of(in));
}

/* ---- Common checks ---- */

static void check_dtype(const inference *in, frit_type type) {
    if (!frit_dtype_is(type.dtype, frit_ops[in->node->op].dtypes))
        REFUSE(in, "not defined for %s", type_text(in, type));
}

static void check_same_dtype(const inference *in, frit_type a, frit_type b) {
    if (a.dtype != b.dtype)
        REFUSE(in, "%s and %s differ in dtype", type_text(in, a), type_text(in, b));
}

static int check_axis(const inference *in, int64_t axis, frit_type type) {
    if (axis < 0 || axis >= type.rank)
        REFUSE(in, "%s has no axis %" PRId64, type_text(in, type), axis);
    return (int)axis;
}

/* Adds axes of `type` to a set that must not have them yet. */
static axis_set claim_axes(const inference *in, axis_set claimed, frit_integers axes,
                           frit_type type) {
    for (int i = 0; i < axes.count; i++) {
        int axis = check_axis(in, axes.items[i], type);
        if (claimed >> axis & 1)
            REFUSE(in, "axis %d of %s is named twice", axis, type_text(in, type));
        claimed |= (axis_set)1 << axis;
    }
    return claimed;
}

static axis_set claim_increasing_axes(const inference *in, frit_type type) {
    frit_integers axes = in->attributes->axes;
    axis_set claimed = claim_axes(in, 0, axes, type);
    for (int i = 1; i < axes.count; i++)
        if (axes.items[i] < axes.items[i - 1]) REFUSE(in, "axes must increase");
    return claimed;
}

static void check_length(const inference *in, const char *name, int length, int wanted) {
    if (length != wanted) REFUSE(in, "%s has length %d, and should have %d", name, length, wanted);
}

static void check_stride(const inference *in, const char *name, int64_t stride, int64_t lowest) {
    if (stride == 0 || stride < lowest || stride > FRIT_MAX_ELEMENTS)
        REFUSE(in, "a %s cannot be %" PRId64, name, stride);
}

/* Proofs take an index not to overflow, but a run computes only shapes and requirements with
 * checks. So a part of a position that could overflow goes into a requirement that holds for any
 * value. */
static void check_computable(const inference *in, frit_expr part) {
    frit_range range = part->range;
    bool grows = part->op == FRIT_SCALAR_ADD || part->op == FRIT_SCALAR_MUL;
    if (!grows || (range.min != INT64_MIN && range.max != INT64_MAX)) {
        for (int i = 0; i < part->count; i++) check_computable(in, part->operands[i]);
        return;
    }
    frit_expr end = constant(in, range.max == INT64_MAX ? INT64_MAX : INT64_MIN);
    REQUIRE(in, frit_expr_or(frit_expr_eq(part, end), frit_expr_ne(part, end)), "%s overflows",
            extent_text(in, part));
}

/* Requires two axes to be of one extent, and returns its more telling spelling. */
static frit_expr match_axes(const inference *in, frit_type a, int a_axis, frit_type b, int b_axis) {
    frit_expr first = a.shape[a_axis];
    frit_expr second = b.shape[b_axis];
    REQUIRE(in, frit_expr_eq(first, second), "axis %d of %s and axis %d of %s differ", a_axis,
            type_text(in, a), b_axis, type_text(in, b));
    return frit_expr_is_constant(second) ? second : first;
}

/* ---- Sources ---- */

static void infer_declared(inference *in) {
    in->dtype = in->attributes->dtype;
    append_given_shape(in);
}

static bool has_type(const frit_tensor *tensor, frit_type type) {
    if (tensor->dtype != type.dtype || tensor->rank != type.rank) return false;
    for (int axis = 0; axis < type.rank; axis++)
        if (!frit_expr_is(type.shape[axis], tensor->shape[axis])) return false;
    return true;
}

/* Compiled code reads a packed weight as its bytes. */
static bool are_bytes_of(const frit_tensor *tensor, frit_type type) {
    return frit_dtype_is_packed(tensor->dtype) && type.dtype == FRIT_U8 && type.rank == 1 &&
           frit_expr_is(type.shape[0], (int64_t)frit_tensor_bytes(tensor));
}

static void infer_weight(inference *in) {
    infer_declared(in);
    const char *name = in->attributes->name;
    frit_type type = result_of(in);
    if (!frit_type_is_static(type))
        REFUSE(in, "\"%s\" needs a shape without symbols, unlike %s", name, type_text(in, type));
    const frit_weight_entry *entry = frit_weights_find(in->graph->weights, name);
    if (entry && !has_type(&entry->tensor, type) && !are_bytes_of(&entry->tensor, type))
        REFUSE(in, "\"%s\" is %s, not %s", name,
               frit_tensor_type_text(in->graph->arena, &entry->tensor), type_text(in, type));
}

static void infer_literal(inference *in) {
    infer_declared(in);
    if (in->dtype != FRIT_BOOL) return;
    const uint8_t *values = in->attributes->values;
    for (int i = frit_attributes_value_count(in->attributes, in->graph->error); i-- > 0;)
        if (values[i] > 1) REFUSE(in, "a bool holds %d, and must hold 0 or 1", values[i]);
}

static void infer_iota(inference *in) {
    in->dtype = FRIT_I64;
    append_given_shape(in);
    check_axis(in, in->attributes->axis, result_of(in));
}

static void infer_extent(inference *in) {
    in->dtype = FRIT_I64;
}

/* ---- Pointwise ---- */

static void check_same_type(const inference *in, frit_type a, frit_type b) {
    if (!frit_type_equal(a, b)) REFUSE(in, "%s and %s differ", type_text(in, a), type_text(in, b));
}

static void check_bitcast(inference *in) {
    frit_dtype to = in->attributes->dtype;
    if (frit_dtype_is(to, FRIT_KIND_BOOL | FRIT_KIND_COMPLEX) || frit_dtype_is_packed(to) ||
        frit_dtypes[to].bits != frit_dtypes[in->x.dtype].bits)
        REFUSE(in, "the bits of %s cannot be read as %s", type_text(in, in->x),
               frit_dtypes[to].name);
}

static void infer_pointwise(inference *in) {
    const frit_op_info *info = &frit_ops[in->node->op];
    if (in->node->op == FRIT_OP_BITCAST) check_bitcast(in);
    for (int i = 1; i < in->node->operand_count; i++) {
        frit_type other = in->node->operands[i]->type;
        check_dtype(in, other);
        check_same_type(in, in->x, other);
    }
    if (info->traits & FRIT_COMPARES) in->dtype = FRIT_BOOL;
    if (info->attributes & FRIT_HAS(DTYPE)) in->dtype = in->attributes->dtype;
    append_all_but(in, in->x, 0);
}

static void infer_part(inference *in) {
    infer_pointwise(in);
    in->dtype = frit_dtype_part(in->x.dtype);
}

static void infer_complex(inference *in) {
    infer_pointwise(in);
    in->dtype = frit_dtype_of(FRIT_KIND_COMPLEX, 2 * frit_dtypes[in->x.dtype].size);
    if (!in->dtype) REFUSE(in, "not defined for %s", type_text(in, in->x));
}

static void infer_where(inference *in) {
    frit_type condition = {FRIT_BOOL, in->y.rank, in->y.shape};
    check_same_type(in, in->y, in->node->operands[2]->type);
    if (!frit_type_equal(in->x, condition))
        REFUSE(in, "the condition is %s, and should be %s", type_text(in, in->x),
               type_text(in, condition));
    in->dtype = in->y.dtype;
    append_all_but(in, in->y, 0);
}

/* ---- Views ---- */

static frit_expr element_count(const inference *in, frit_type type) {
    return frit_expr_product(in->graph->pool, type.rank, type.shape);
}

static void infer_reshape(inference *in) {
    append_given_shape(in);
    REQUIRE(in, frit_expr_eq(element_count(in, in->x), element_count(in, result_of(in))),
            "%s and %s differ in their number of elements", type_text(in, in->x),
            type_text(in, result_of(in)));
}

static void infer_transpose(inference *in) {
    frit_integers axes = in->attributes->axes;
    check_length(in, "axes", axes.count, in->x.rank);
    claim_axes(in, 0, axes, in->x);
    for (int i = 0; i < axes.count; i++) append(in, in->x.shape[axes.items[i]]);
}

static void infer_broadcast(inference *in) {
    frit_integers axes = in->attributes->axes;
    append_given_shape(in);
    frit_type result = result_of(in);
    check_length(in, "axes", axes.count, in->x.rank);
    claim_increasing_axes(in, result);
    for (int axis = 0; axis < axes.count; axis++) {
        frit_expr extent = in->x.shape[axis];
        frit_expr fits = frit_expr_eq(extent, result.shape[axes.items[axis]]);
        REQUIRE(in, frit_expr_or(fits, frit_expr_eq(extent, constant(in, 1))),
                "axis %d of %s does not stretch to axis %" PRId64 " of %s", axis,
                type_text(in, in->x), axes.items[axis], type_text(in, result));
    }
}

/* Whether `count` positions, `step` apart from `first` on, are all below `extent`. */
static frit_expr is_inside(const inference *in, frit_expr first, frit_expr count, int64_t step,
                           frit_expr extent) {
    frit_expr zero = constant(in, 0);
    frit_expr last = frit_expr_add(first, frit_expr_times(frit_expr_plus(count, -1), step));
    frit_expr inside = frit_expr_and(frit_expr_le(zero, step > 0 ? first : last),
                                     frit_expr_lt(step > 0 ? last : first, extent));
    return frit_expr_or(inside, frit_expr_eq(count, zero));
}

static void infer_slice(inference *in) {
    const frit_attributes *given = in->attributes;
    check_length(in, "shape", given->shape.count, in->x.rank);
    check_length(in, "starts", given->starts.count, in->x.rank);
    check_length(in, "steps", given->steps.count, in->x.rank);
    append_given_shape(in);
    for (int axis = 0; axis < in->x.rank; axis++) {
        frit_expr start = given->starts.items[axis];
        frit_expr count = given->shape.items[axis];
        int64_t step = given->steps.items[axis];
        check_stride(in, "step", step, -FRIT_MAX_ELEMENTS);
        if (frit_type_is_empty(result_of(in))) continue;
        check_computable(in, start);
        REQUIRE(in, is_inside(in, start, count, step, in->x.shape[axis]),
                "%s elements from %s in steps of %" PRId64 " leave axis %d of %s",
                extent_text(in, count), extent_text(in, start), step, axis, type_text(in, in->x));
    }
}

static void infer_unfold(inference *in) {
    const frit_attributes *given = in->attributes;
    claim_axes(in, 0, given->axes, in->x);
    check_length(in, "window", given->window.count, given->axes.count);
    check_length(in, "steps", given->steps.count, given->axes.count);
    check_length(in, "dilations", given->dilations.count, given->axes.count);
    append_all_but(in, in->x, 0);
    for (int i = 0; i < given->axes.count; i++) {
        frit_expr window = given->window.items[i];
        check_stride(in, "step", given->steps.items[i], 1);
        check_stride(in, "dilation", given->dilations.items[i], 1);
        REQUIRE(in, frit_expr_le(constant(in, 1), window), "the window %s is less than 1",
                extent_text(in, window));
        frit_expr reach = frit_expr_times(frit_expr_plus(window, -1), given->dilations.items[i]);
        frit_expr *extent = &in->shape.items[given->axes.items[i]];
        frit_expr last_start = frit_expr_plus(frit_expr_sub(*extent, reach), -1);
        frit_expr count = frit_expr_plus(frit_expr_over(last_start, given->steps.items[i]), 1);
        *extent = frit_expr_max(count, constant(in, 0));
        append(in, window);
    }
}

/* ---- Joins and gathers ---- */

/* No extent vouches for an amount that the other side cancels, and positions are moved by it. */
static void check_shift(const inference *in, int axis) {
    const int64_t farthest = (int64_t)1 << 62;
    frit_expr low = in->attributes->low.items[axis];
    if (frit_expr_is_constant(low)) return;
    check_computable(in, low);
    REQUIRE(in,
            frit_expr_and(frit_expr_le(constant(in, -farthest), low),
                          frit_expr_le(low, constant(in, farthest))),
            "axis %d moves by %s, which is more than 2^62 places", axis, extent_text(in, low));
}

static void infer_pad(inference *in) {
    const frit_attributes *given = in->attributes;
    check_same_dtype(in, in->x, in->y);
    if (in->y.rank != 0) REFUSE(in, "the fill is %s, and should have rank 0", type_text(in, in->y));
    check_length(in, "low", given->low.count, in->x.rank);
    check_length(in, "high", given->high.count, in->x.rank);
    for (int axis = 0; axis < in->x.rank; axis++) {
        frit_expr frame = frit_expr_add(given->low.items[axis], given->high.items[axis]);
        append_checked(in, frit_expr_add(in->x.shape[axis], frame));
        check_shift(in, axis);
    }
}

static void infer_concat(inference *in) {
    int along = check_axis(in, in->attributes->axis, in->x);
    append_all_but(in, in->x, 0);
    for (int i = 1; i < in->node->operand_count; i++) {
        frit_type next = in->node->operands[i]->type;
        check_same_dtype(in, in->x, next);
        if (next.rank != in->x.rank)
            REFUSE(in, "%s and %s differ in rank", type_text(in, in->x), type_text(in, next));
        for (int axis = 0; axis < next.rank; axis++)
            if (axis != along)
                in->shape.items[axis] = match_axes(in, result_of(in), axis, next, axis);
        in->shape.items[along] = frit_expr_add(in->shape.items[along], next.shape[along]);
    }
}

static void infer_take(inference *in) {
    int along = check_axis(in, in->attributes->axis, in->x);
    if (in->y.dtype != FRIT_I32 && in->y.dtype != FRIT_I64)
        REFUSE(in, "the indices are %s, and should be i32 or i64", type_text(in, in->y));
    for (int axis = 0; axis < along; axis++) append(in, in->x.shape[axis]);
    append_all_but(in, in->y, 0);
    for (int axis = along + 1; axis < in->x.rank; axis++) append(in, in->x.shape[axis]);
}

/* ---- Scatters, scans and sorts ---- */

static void check_combiner(const inference *in, bool may_set) {
    frit_primitive op = frit_combiner_named(in->attributes->combine);
    frit_text name = {.arena = in->graph->arena};
    frit_text_name(&name, in->attributes->combine);
    if (op == FRIT_OP_COUNT || (op == FRIT_COMBINE_SET && !may_set))
        REFUSE(in, "combine is %s, and should be %sadd, mul, min or max", name.bytes,
               may_set ? "set, " : "");
    if (!frit_dtype_is(in->x.dtype, frit_ops[op].dtypes))
        REFUSE(in, "%s is not defined for %s", name.bytes, type_text(in, in->x));
}

static void infer_scatter(inference *in) {
    check_combiner(in, true);
    infer_take(in);
    frit_type updates = in->node->operands[2]->type, wanted = result_of(in);
    frit_expr fits = frit_expr_bool(in->graph->pool,
                                    updates.dtype == wanted.dtype && updates.rank == wanted.rank);
    for (int axis = 0; axis < updates.rank && !frit_expr_is(fits, false); axis++)
        fits = frit_expr_and(fits, frit_expr_eq(updates.shape[axis], wanted.shape[axis]));
    REQUIRE(in, fits, "the updates are %s, and should be %s", type_text(in, updates),
            type_text(in, wanted));
    in->shape = (frit_expr_list){0};
    append_all_but(in, in->x, 0);
}

static void infer_along_axis(inference *in) {
    check_axis(in, in->attributes->axis, in->x);
    if (in->node->op == FRIT_OP_SCAN) check_combiner(in, false);
    if (in->node->op == FRIT_OP_ARGSORT) in->dtype = FRIT_I64;
    append_all_but(in, in->x, 0);
}

/* ---- Reductions and contractions ---- */

static void infer_reduce(inference *in) {
    append_all_but(in, in->x, claim_increasing_axes(in, in->x));
}

static frit_expr match_pair(const inference *in, frit_integers left, frit_integers right, int i) {
    return match_axes(in, in->x, (int)left.items[i], in->y, (int)right.items[i]);
}

static void infer_dot(inference *in) {
    const frit_attributes *given = in->attributes;
    check_same_dtype(in, in->x, in->y);
    check_length(in, "right_batch", given->right_batch.count, given->left_batch.count);
    check_length(in, "right_sum", given->right_sum.count, given->left_sum.count);
    axis_set left = claim_axes(in, 0, given->left_batch, in->x);
    axis_set right = claim_axes(in, 0, given->right_batch, in->y);
    left = claim_axes(in, left, given->left_sum, in->x);
    right = claim_axes(in, right, given->right_sum, in->y);
    for (int i = 0; i < given->left_sum.count; i++)
        match_pair(in, given->left_sum, given->right_sum, i);
    for (int i = 0; i < given->left_batch.count; i++)
        append(in, match_pair(in, given->left_batch, given->right_batch, i));
    append_all_but(in, in->x, left);
    append_all_but(in, in->y, right);
}

/* ---- The rules: an op's own, or else its family's ---- */

static inference_rule *const op_rules[FRIT_OP_COUNT] = {
    [FRIT_OP_ABS] = infer_part,
    [FRIT_OP_IMAG] = infer_part,
    [FRIT_OP_COMPLEX] = infer_complex,
    [FRIT_OP_INPUT] = infer_declared,
    [FRIT_OP_WEIGHT] = infer_weight,
    [FRIT_OP_LITERAL] = infer_literal,
    [FRIT_OP_IOTA] = infer_iota,
    [FRIT_OP_EXTENT] = infer_extent,
    [FRIT_OP_WHERE] = infer_where,
    [FRIT_OP_RESHAPE] = infer_reshape,
    [FRIT_OP_TRANSPOSE] = infer_transpose,
    [FRIT_OP_BROADCAST] = infer_broadcast,
    [FRIT_OP_SLICE] = infer_slice,
    [FRIT_OP_UNFOLD] = infer_unfold,
    [FRIT_OP_PAD] = infer_pad,
    [FRIT_OP_CONCAT] = infer_concat,
    [FRIT_OP_TAKE] = infer_take,
};

static inference_rule *const family_rules[FRIT_FAMILY_COUNT] = {
    [FRIT_FAMILY_POINTWISE] = infer_pointwise, [FRIT_FAMILY_SCATTER] = infer_scatter,
    [FRIT_FAMILY_SCAN] = infer_along_axis,     [FRIT_FAMILY_SORT] = infer_along_axis,
    [FRIT_FAMILY_REDUCE] = infer_reduce,       [FRIT_FAMILY_CONTRACT] = infer_dot,
};

static frit_types infer_one_result(inference *in) {
    frit_primitive op = in->node->op;
    inference_rule *rule = op_rules[op] ? op_rules[op] : family_rules[frit_ops[op].family];
    FRIT_ASSERT(in->graph->error, rule);
    rule(in);
    frit_infer_check_size(in->graph, result_of(in));
    frit_type type = result_of(in);
    return (frit_types){1, FRIT_COPY(in->graph->arena, frit_type, &type, 1)};
}

static frit_types infer_region(const inference *in) {
    const frit_node *node = in->node;
    const frit_graph *region = node->region;
    if (region->inputs.count != node->operand_count)
        REFUSE(in, "the number of operands is %d, and the region takes %d", node->operand_count,
               region->inputs.count);
    for (int i = 0; i < node->operand_count; i++) {
        frit_type taken = region->inputs.items[i].value->type;
        if (!frit_type_equal(node->operands[i]->type, taken))
            REFUSE(in, "operand %d is %s, and the region takes %s", i,
                   type_text(in, node->operands[i]->type), type_text(in, taken));
    }
    frit_type *types = FRIT_NEW(in->graph->arena, frit_type, region->outputs.count);
    for (int i = 0; i < region->outputs.count; i++) types[i] = region->outputs.items[i].value->type;
    return (frit_types){region->outputs.count, types};
}

static void check_reading(const inference *in) {
    const frit_attributes *given = in->attributes;
    if (in->x.dtype != FRIT_I64 || in->x.rank != 0)
        REFUSE(in, "the size is %s, and should be i64[]", type_text(in, in->x));
    if (given->value->op != FRIT_SCALAR_SYMBOL)
        REFUSE(in, "the value is %s, and should be a symbol", extent_text(in, given->value));
    REQUIRE(in, frit_expr_le(constant(in, 0), given->bound), "the bound %s is negative",
            extent_text(in, given->bound));
    if (frit_expr_is(given->bound, FRIT_MAX_ELEMENTS))
        REQUIRE(in, frit_expr_lt(given->value, given->bound), "the size is 2^48 or more");
}

/* The host and the caller's memory see whole elements. */
static void check_unpacked(const inference *in, frit_type type) {
    check_dtype(in, type);
    if (frit_dtype_is_packed(type.dtype) && in->node->op != FRIT_OP_SINK)
        REFUSE(in, "not defined for %s, which is packed", type_text(in, type));
}

static frit_types infer_external(inference *in) {
    frit_types types = frit_types_unpack(in->graph->arena, in->attributes->types);
    if (!types.count) REFUSE(in, "%s needs at least 1 result", in->attributes->name);
    if (in->node->operand_count + types.count > FRIT_MAX_HOST_TENSORS)
        frit_raise(in->graph->error, FRIT_ERROR_UNSUPPORTED,
                   "%s has more than %d operands and results", in->attributes->name,
                   FRIT_MAX_HOST_TENSORS);
    for (int i = 0; i < types.count; i++) {
        frit_type type = types.items[i];
        check_unpacked(in, type);
        in->dtype = type.dtype;
        in->shape.count = 0;
        for (int axis = 0; axis < type.rank; axis++) append_checked(in, type.shape[axis]);
        frit_infer_check_size(in->graph, result_of(in));
    }
    return types;
}

static frit_types infer_effect(inference *in) {
    for (int i = 0; i < in->node->operand_count; i++)
        check_unpacked(in, in->node->operands[i]->type);
    if (in->node->op == FRIT_OP_EXTERNAL) return infer_external(in);
    if (in->node->op == FRIT_OP_READ_EXTENT) check_reading(in);
    if (in->node->op == FRIT_OP_WRITE) {
        check_same_type(in, in->x, in->y);
        if (!frit_has_memory(in->node->operands[1]))
            REFUSE(in, "the destination must be an input or a weight");
    }
    return (frit_types){0};
}

static frit_types infer_derivative(const inference *in) {
    const frit_node *node = in->node;
    if (node->op == FRIT_OP_PUT_GRAD) {
        check_same_type(in, in->x, in->y);
        if (!node->operands[1]->node->awaits_cotangent)
            REFUSE(in, "the gradient is made from no `get_grad`; for zero, leave the put out");
        return (frit_types){0};
    }
    frit_type *types = FRIT_NEW(in->graph->arena, frit_type, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) types[i] = node->operands[i]->type;
    return (frit_types){node->operand_count, types};
}

frit_types frit_infer_types(frit_graph *graph, const frit_node *node) {
    inference in = {.graph = graph, .node = node, .attributes = &node->attributes};
    if (node->operand_count > 0) in.x = node->operands[0]->type;
    if (node->operand_count > 1) in.y = node->operands[1]->type;
    if (node->operand_count > 0) check_dtype(&in, node->op == FRIT_OP_WHERE ? in.y : in.x);
    in.dtype = in.x.dtype;
    switch (frit_node_family(node)) {
    case FRIT_FAMILY_EFFECT:
    case FRIT_FAMILY_HOST: return infer_effect(&in);
    case FRIT_FAMILY_DERIVATIVE: return infer_derivative(&in);
    case FRIT_FAMILY_REGION: return infer_region(&in);
    case FRIT_FAMILY_CONTROL: return frit_infer_control(graph, node);
    default: return infer_one_result(&in);
    }
}

/* ---- Form ---- */

static void check_operands(const frit_node *node) {
    frit_error *error = node->graph->error;
    int wanted = frit_ops[node->op].operand_count;
    if (wanted == FRIT_MANY && node->operand_count < 1)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "takes at least 1 operand");
    if (wanted != FRIT_MANY && node->operand_count != wanted)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "takes %d operand%s, not %d", wanted,
                   wanted == 1 ? "" : "s", node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        if (!node->operands[i] || node->operands[i]->node->graph != node->graph)
            frit_raise(error, FRIT_ERROR_ARGUMENT, "operand %d is not a value of this graph", i);
}

static void check_region(const frit_node *node, const frit_graph *region) {
    const frit_graph *graph = node->graph;
    if (region == graph || region->pool != graph->pool)
        frit_raise(graph->error, FRIT_ERROR_ARGUMENT,
                   "the region must be another graph with the same pool");
    for (int i = 0; i < region->effects.count; i++) {
        frit_primitive op = region->effects.items[i]->op;
        if (op == FRIT_OP_WRITE || (op == FRIT_OP_READ_EXTENT && !frit_node_is_control(node)))
            frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED, "a region cannot hold a `%s`",
                       frit_ops[op].name);
    }
    if (region->nesting >= FRIT_MAX_NESTING)
        frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED, "regions nest more than %d deep",
                   FRIT_MAX_NESTING);
}

static void check_regions(const frit_node *node) {
    static const char *const counts[] = {"no region", "a region", "two regions"};
    int count = 0, wanted = frit_op_region_count(node->op);
    FRIT_EACH_REGION(region, node) count++;
    if (count != wanted)
        frit_raise(node->graph->error, FRIT_ERROR_ARGUMENT, "takes %s", counts[wanted]);
    FRIT_EACH_REGION(region, node) check_region(node, region);
}

void frit_node_check_form(const frit_node *node) {
    check_operands(node);
    check_regions(node);
    frit_attributes_check(&node->attributes, node->graph->pool);
}
