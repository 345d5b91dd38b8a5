/* Convolution and attention as graphs of cuDNN's operations. */
#include "device/cudnn.h"

typedef struct drawing {
    frit_arena *arena;
    const frit_offered *offer;
    frit_operations operations;
    int64_t last_number;
} drawing;

typedef enum whereabouts { ON_DEVICE, ON_CHIP, ON_HOST } whereabouts;

static int type_of(int64_t dtype) {
    switch (dtype) {
    case FRIT_F16: return FRIT_CUDNN_DATA_HALF;
    case FRIT_BF16: return FRIT_CUDNN_DATA_BFLOAT16;
    case FRIT_F64: return FRIT_CUDNN_DATA_DOUBLE;
    default: return FRIT_CUDNN_DATA_FLOAT;
    }
}

static void *tensor(frit_arena *arena, const frit_view *view, int64_t number, whereabouts place) {
    return FRIT_DESCRIBE(arena, TENSOR, FRIT_ONE(TENSOR_UNIQUE_ID, INT64, int64_t, number),
                         FRIT_ONE(TENSOR_DATA_TYPE, DATA_TYPE, int, type_of(view->dtype)),
                         FRIT_MANY(TENSOR_DIMENSIONS, INT64, view->rank, view->shape),
                         FRIT_MANY(TENSOR_STRIDES, INT64, view->rank, view->strides),
                         FRIT_ONE(TENSOR_BYTE_ALIGNMENT, INT64, int64_t, FRIT_OFFERED_ALIGNMENT),
                         FRIT_ONE(TENSOR_IS_VIRTUAL, BOOLEAN, bool, place == ON_CHIP),
                         FRIT_ONE(TENSOR_IS_BY_VALUE, BOOLEAN, bool, place == ON_HOST));
}

static void *offered(const drawing *d, int64_t index) {
    return tensor(d->arena, &d->offer->tensors[index], index + 1, ON_DEVICE);
}

static void add(drawing *d, void *operation) {
    FRIT_PUSH(d->arena, &d->operations, operation);
}

/* `y` is NULL for a function of one operand. */
static void *apply(drawing *d, int mode, void *x, void *y, void *result) {
    void *how =
        FRIT_DESCRIBE(d->arena, POINTWISE, FRIT_ONE(POINTWISE_MODE, POINTWISE_MODE, int, mode),
                      FRIT_ONE(POINTWISE_MATH_PREC, DATA_TYPE, int, FRIT_CUDNN_DATA_FLOAT));
    add(d, FRIT_DESCRIBE(
               d->arena, OPERATION_POINTWISE, FRIT_PART(OPERATION_POINTWISE_PW_DESCRIPTOR, how),
               FRIT_PART(OPERATION_POINTWISE_XDESC, x), FRIT_PART(OPERATION_POINTWISE_BDESC, y),
               FRIT_PART(OPERATION_POINTWISE_YDESC, result)));
    return result;
}

/* ---- Convolution ---- */

static void draw_convolution(drawing *d) {
    static const float singles[] = {1, 0};
    static const double doubles[] = {1, 0};
    const frit_offered *offer = d->offer;
    int64_t spatial = offer->tensors[0].rank - 2;
    bool is_double = offer->tensors[0].dtype == FRIT_F64;
    void *sliding = FRIT_DESCRIBE(
        d->arena, CONVOLUTION,
        FRIT_ONE(CONVOLUTION_COMP_TYPE, DATA_TYPE, int, type_of(is_double ? FRIT_F64 : FRIT_F32)),
        FRIT_ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, int, FRIT_CUDNN_CROSS_CORRELATION),
        FRIT_MANY(CONVOLUTION_SPATIAL_DIMS, INT64, 1, &spatial),
        FRIT_MANY(CONVOLUTION_PRE_PADDINGS, INT64, spatial, offer->low),
        FRIT_MANY(CONVOLUTION_POST_PADDINGS, INT64, spatial, offer->high),
        FRIT_MANY(CONVOLUTION_DILATIONS, INT64, spatial, offer->dilations),
        FRIT_MANY(CONVOLUTION_FILTER_STRIDES, INT64, spatial, offer->steps));
    void *x = offered(d, 0), *filters = offered(d, 1), *result = offered(d, 2);
    bool widens = offer->tensors[2].dtype != offer->tensors[0].dtype;
    void *y = widens ? tensor(d->arena, &offer->tensors[2], ++d->last_number, ON_CHIP) : result;
    add(d,
        FRIT_DESCRIBE(
            d->arena, OPERATION_CONVOLUTION_FORWARD, FRIT_PART(OPERATION_CONVOLUTION_FORWARD_X, x),
            FRIT_PART(OPERATION_CONVOLUTION_FORWARD_W, filters),
            FRIT_PART(OPERATION_CONVOLUTION_FORWARD_Y, y),
            FRIT_PART(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, sliding),
            FRIT_MANY(OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, !is_double, singles),
            FRIT_MANY(OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, !is_double, singles + 1),
            FRIT_MANY(OPERATION_CONVOLUTION_FORWARD_ALPHA, DOUBLE, is_double, doubles),
            FRIT_MANY(OPERATION_CONVOLUTION_FORWARD_BETA, DOUBLE, is_double, doubles + 1)));
    /* Only the engines that fuse give a result that is wider than the operands. */
    if (widens) apply(d, FRIT_CUDNN_POINTWISE_IDENTITY, y, NULL, result);
}

/* ---- Attention. cuDNN knows it by these very steps. ---- */

/* A new tensor with so many columns for each query. */
static void *between(drawing *d, int64_t dtype, int64_t columns) {
    const int64_t *q = d->offer->tensors[0].shape;
    frit_view view = {
        dtype, 4, {q[0], q[1], q[2], columns}, {q[1] * q[2] * columns, q[2] * columns, columns, 1}};
    return tensor(d->arena, &view, ++d->last_number, ON_CHIP);
}

static void *new_scores(drawing *d, int64_t dtype) {
    return between(d, dtype, d->offer->tensors[1].shape[3]);
}

static void *multiply(drawing *d, void *x, void *y, void *result) {
    void *how = FRIT_DESCRIBE(d->arena, MATMUL,
                              FRIT_ONE(MATMUL_COMP_TYPE, DATA_TYPE, int, FRIT_CUDNN_DATA_FLOAT));
    add(d, FRIT_DESCRIBE(d->arena, OPERATION_MATMUL, FRIT_PART(OPERATION_MATMUL_DESC, how),
                         FRIT_PART(OPERATION_MATMUL_ADESC, x), FRIT_PART(OPERATION_MATMUL_BDESC, y),
                         FRIT_PART(OPERATION_MATMUL_CDESC, result)));
    return result;
}

static void *reduce_rows(drawing *d, int combine, void *x) {
    void *result = between(d, FRIT_F32, 1);
    void *how = FRIT_DESCRIBE(d->arena, REDUCTION,
                              FRIT_ONE(REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, int, combine),
                              FRIT_ONE(REDUCTION_COMP_TYPE, DATA_TYPE, int, FRIT_CUDNN_DATA_FLOAT));
    add(d, FRIT_DESCRIBE(d->arena, OPERATION_REDUCTION, FRIT_PART(OPERATION_REDUCTION_DESC, how),
                         FRIT_PART(OPERATION_REDUCTION_XDESC, x),
                         FRIT_PART(OPERATION_REDUCTION_YDESC, result)));
    return result;
}

static void draw_attention(drawing *d) {
    enum { Q, K, V, MASK };
    const frit_view one = {FRIT_F32, 4, {1, 1, 1, 1}, {1, 1, 1, 1}};
    void *scale = tensor(d->arena, &one, ++d->last_number, ON_HOST);
    void *scores = multiply(d, offered(d, Q), offered(d, K), new_scores(d, FRIT_F32));
    scores = apply(d, FRIT_CUDNN_POINTWISE_MUL, scores, scale, new_scores(d, FRIT_F32));
    if (d->offer->count > MASK)
        scores =
            apply(d, FRIT_CUDNN_POINTWISE_ADD, scores, offered(d, MASK), new_scores(d, FRIT_F32));
    void *top = reduce_rows(d, FRIT_CUDNN_REDUCE_TENSOR_MAX, scores);
    scores = apply(d, FRIT_CUDNN_POINTWISE_SUB, scores, top, new_scores(d, FRIT_F32));
    void *powers = apply(d, FRIT_CUDNN_POINTWISE_EXP, scores, NULL, new_scores(d, FRIT_F32));
    void *total = reduce_rows(d, FRIT_CUDNN_REDUCE_TENSOR_ADD, powers);
    /* Each row's logsumexp is not wanted, but is part of what it looks for. */
    void *logarithm = apply(d, FRIT_CUDNN_POINTWISE_LOG, total, NULL, between(d, FRIT_F32, 1));
    apply(d, FRIT_CUDNN_POINTWISE_ADD, top, logarithm, between(d, FRIT_F32, 1));
    void *shares = apply(d, FRIT_CUDNN_POINTWISE_DIV, powers, total,
                         new_scores(d, d->offer->tensors[Q].dtype));
    multiply(d, shares, offered(d, V), offered(d, d->offer->count));
}

frit_operations frit_cudnn_operations(frit_arena *owner, const frit_offered *offer) {
    drawing d = {owner, offer, {0}, offer->count + 1};
    (offer->kind == FRIT_OFFER_ATTENTION ? draw_attention : draw_convolution)(&d);
    return d.operations;
}
