/* Ops that only move elements: views, joins and gathers. Views and joins copy a box of elements
 * from one strided layout to another. */
#include "eval/family.h"

/* Offsets and strides are in elements. They wrap, since along an axis of one element or none, a
 * step may be any number at all. */
typedef struct layout {
    void *data;
    uint64_t offset;
    uint64_t strides[FRIT_MAX_RANK];
} layout;

static layout dense(const frit_tensor *tensor) {
    layout result = {.data = tensor->data};
    uint64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        result.strides[axis] = stride;
        stride *= tensor->shape[axis];
    }
    return result;
}

/* Only the dtype and the shape of `box` are used. */
static void copy_box(const frit_tensor *box, layout to, layout from) {
    int64_t position[FRIT_MAX_RANK] = {0};
    for (int64_t left = frit_tensor_count(box); left > 0; left--) {
        frit_element_copy(box->dtype, to.data, (int64_t)to.offset, from.data, (int64_t)from.offset);
        for (int axis = box->rank - 1; axis >= 0; axis--) {
            int64_t move = position[axis] + 1 < box->shape[axis] ? 1 : -position[axis];
            position[axis] += move;
            to.offset += move * to.strides[axis];
            from.offset += move * from.strides[axis];
            if (move == 1) break;
        }
    }
}

/* ---- Views ---- */

static layout transposed(const frit_tensor *x, const int64_t *axes) {
    layout source = dense(x), view = {.data = x->data};
    for (int axis = 0; axis < x->rank; axis++) view.strides[axis] = source.strides[axes[axis]];
    return view;
}

static layout broadcast(const frit_tensor *x, const int64_t *axes) {
    layout source = dense(x), view = {.data = x->data};
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] != 1) view.strides[axes[axis]] = source.strides[axis];
    return view;
}

static layout sliced(const frit_application *application) {
    const frit_attributes *attributes = &application->node->attributes;
    layout view = dense(application->operands);
    for (int axis = 0; axis < attributes->starts.count; axis++) {
        int64_t start = frit_evaluate_extent(application, attributes->starts.items[axis]);
        view.offset += start * view.strides[axis];
        view.strides[axis] *= attributes->steps.items[axis];
    }
    return view;
}

static layout unfolded(const frit_tensor *x, const frit_attributes *attributes) {
    layout view = dense(x);
    for (int i = 0; i < attributes->axes.count; i++) {
        int64_t axis = attributes->axes.items[i];
        view.strides[x->rank + i] = view.strides[axis] * attributes->dilations.items[i];
        view.strides[axis] *= attributes->steps.items[i];
    }
    return view;
}

static layout reshaped(const frit_tensor *x, const frit_tensor *result) {
    layout view = dense(result);
    view.data = x->data;
    return view;
}

static layout view_of(const frit_application *application) {
    const frit_attributes *attributes = &application->node->attributes;
    const frit_tensor *x = application->operands;
    switch (application->node->op) {
    case FRIT_OP_TRANSPOSE: return transposed(x, attributes->axes.items);
    case FRIT_OP_BROADCAST: return broadcast(x, attributes->axes.items);
    case FRIT_OP_SLICE: return sliced(application);
    case FRIT_OP_UNFOLD: return unfolded(x, attributes);
    default: return reshaped(x, application->results);
    }
}

void frit_evaluate_view(const frit_application *application) {
    copy_box(application->results, dense(application->results), view_of(application));
}

frit_tensor frit_tensor_transposed(frit_arena *arena, const frit_tensor *x, const int64_t *axes) {
    int64_t shape[FRIT_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) shape[axis] = x->shape[axes[axis]];
    frit_tensor result = frit_tensor_new(arena, x->dtype, x->rank, shape);
    copy_box(&result, dense(&result), transposed(x, axes));
    return result;
}

/* ---- Joins ---- */

/* Copies x into the result with its first element at `corner`, leaving out what falls outside. */
static void paste(const frit_tensor *result, const frit_tensor *x, const int64_t *corner) {
    frit_tensor box = *x;
    layout to = dense(result), from = dense(x);
    for (int axis = 0; axis < x->rank; axis++) {
        if (corner[axis] >= result->shape[axis] || corner[axis] <= -x->shape[axis]) return;
        int64_t first = corner[axis] > 0 ? corner[axis] : 0;
        int64_t end = corner[axis] + x->shape[axis];
        box.shape[axis] = (end < result->shape[axis] ? end : result->shape[axis]) - first;
        to.offset += first * to.strides[axis];
        from.offset += (first - corner[axis]) * from.strides[axis];
    }
    copy_box(&box, to, from);
}

static void pad(const frit_application *application) {
    const frit_tensor *result = application->results;
    frit_extents low = application->node->attributes.low;
    int64_t corner[FRIT_MAX_RANK] = {0};
    for (int axis = 0; axis < low.count; axis++)
        corner[axis] = frit_evaluate_extent(application, low.items[axis]);
    copy_box(result, dense(result), (layout){.data = application->operands[1].data});
    paste(result, &application->operands[0], corner);
}

static void concat(const frit_application *application) {
    int64_t axis = application->node->attributes.axis;
    int64_t corner[FRIT_MAX_RANK] = {0};
    for (int i = 0; i < application->node->operand_count; i++) {
        paste(application->results, &application->operands[i], corner);
        corner[axis] += application->operands[i].shape[axis];
    }
}

void frit_evaluate_join(const frit_application *application) {
    (application->node->op == FRIT_OP_PAD ? pad : concat)(application);
}

/* ---- Gathers ---- */

int64_t frit_evaluate_index(const frit_application *application, int64_t i, int64_t extent) {
    const frit_tensor *indices = &application->operands[1];
    int64_t index = frit_number_load(indices->dtype, indices->data, i).integer;
    if (index < -extent || index >= extent)
        frit_raise_index_fault(frit_arena_error(application->scratch), application->node, index,
                               extent);
    return index < 0 ? index + extent : index;
}

void frit_evaluate_gather(const frit_application *application) {
    const frit_tensor *x = &application->operands[0], *indices = &application->operands[1];
    int axis = (int)application->node->attributes.axis;
    int64_t extent = x->shape[axis], index_count = frit_tensor_count(indices);
    int64_t inner_count = (int64_t)dense(x).strides[axis];
    int64_t outer_count = inner_count ? frit_element_count(axis, x->shape) : 0;

    for (int64_t i = 0; i < index_count; i++) {
        int64_t index = frit_evaluate_index(application, i, extent);
        for (int64_t outer = 0; outer < outer_count; outer++)
            for (int64_t inner = 0; inner < inner_count; inner++)
                frit_element_copy(x->dtype, application->results->data,
                                  (outer * index_count + i) * inner_count + inner, x->data,
                                  (outer * extent + index) * inner_count + inner);
    }
}
