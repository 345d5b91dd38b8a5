/* The transposes here are views, which a product reads through as it packs.
 *
 * A tensor may have more labels than a value has axes. Such a wide tensor is a value of any shape
 * whose elements are in the row-major order of its labels. */
#include "ops/einsum/steps.h"

#include "ops/axes.h"
#include "ops/einsum/layout.h"
#include "ops/pointwise.h"
#include "ops/products.h"
#include "ops/shapes.h"

typedef struct tensor {
    frit_value value;
    frit_labels labels;
} tensor;

typedef frit_einsum_step step;

typedef struct emitter {
    frit_graph *graph;
    frit_arena *arena;
    const frit_expr *extents;
} emitter;

frit_integers frit_labelled_axes(frit_graph *graph, frit_labels labels, frit_labels wanted) {
    int64_t *axes = FRIT_NEW(graph->arena, int64_t, wanted.count);
    for (int i = 0; i < wanted.count; i++) {
        int from = 0;
        for (int before = 0; before < i; before++)
            if (wanted.items[before] == wanted.items[i]) from = (int)axes[before] + 1;
        axes[i] = frit_label_place(labels, wanted.items[i], from);
    }
    return (frit_integers){wanted.count, axes};
}

frit_extents frit_labelled_shape(frit_graph *graph, const frit_expr *extents, frit_labels labels) {
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, labels.count);
    for (int i = 0; i < labels.count; i++) shape[i] = extents[labels.items[i]];
    return (frit_extents){labels.count, shape};
}

static frit_labels joined(const emitter *e, frit_labels a, frit_labels b, frit_labels c) {
    return frit_labels_join(e->arena, frit_labels_join(e->arena, a, b), c);
}

static frit_value transposed(const emitter *e, tensor x, frit_labels order) {
    return frit_op_transpose(e->graph, x.value, frit_labelled_axes(e->graph, x.labels, order));
}

/* ---- Wide tensors ---- */

static bool is_wide(frit_labels labels) {
    return labels.count > FRIT_MAX_RANK;
}

static frit_labels between(frit_labels labels, int first, int end) {
    return (frit_labels){labels.items + first, end - first, end - first};
}

/* x with an axis for each group of its labels. */
static frit_value grouped(const emitter *e, frit_value x, int count, const frit_labels *groups) {
    frit_expr shape[FRIT_MAX_RANK];
    for (int i = 0; i < count; i++) {
        frit_extents parts = frit_labelled_shape(e->graph, e->extents, groups[i]);
        shape[i] = frit_expr_product(e->graph->pool, parts.count, parts.items);
    }
    return frit_op_reshape(e->graph, x, (frit_extents){count, shape});
}

/* Brings forward one run of labels at a time, which takes four axes. */
static frit_value reordered_by_runs(const emitter *e, tensor x, frit_labels order) {
    for (int done = 0, length; done < order.count; done += length) {
        int first = frit_label_place(x.labels, order.items[done], 0);
        for (length = 1; first + length < order.count; length++)
            if (x.labels.items[first + length] != order.items[done + length]) break;
        if (first == done) continue;
        frit_labels parts[] = {between(x.labels, 0, done), between(x.labels, done, first),
                               between(x.labels, first, first + length),
                               between(x.labels, first + length, order.count)};
        x.value = frit_op_move_axis(e->graph, grouped(e, x.value, 4, parts), 2, 1);
        x.labels = joined(e, between(order, 0, done + length), parts[1], parts[3]);
    }
    return x.value;
}

static frit_value as_matrices(const emitter *e, tensor x, frit_labels batch, frit_labels rows,
                              frit_labels columns) {
    frit_labels order = joined(e, batch, rows, columns);
    return grouped(e, is_wide(order) ? reordered_by_runs(e, x, order) : transposed(e, x, order), 3,
                   (frit_labels[]){batch, rows, columns});
}

static frit_value wide_product(const emitter *e, step s, tensor x, tensor y, frit_labels result) {
    frit_value left = as_matrices(e, x, s.batch, s.rows, s.summed);
    frit_value right = as_matrices(e, y, s.batch, s.summed, s.columns);
    frit_value product = frit_op_matmul(e->graph, left, right);
    if (is_wide(result)) return product;
    return frit_op_reshape(e->graph, product, frit_labelled_shape(e->graph, e->extents, result));
}

/* ---- Steps ---- */

static frit_value spread(const emitter *e, tensor x, frit_labels result) {
    frit_labels order = frit_labels_among(e->arena, result, x.labels);
    return frit_op_broadcast(e->graph, transposed(e, x, order),
                             frit_labelled_shape(e->graph, e->extents, result),
                             frit_labelled_axes(e->graph, result, order));
}

static frit_value dot(const emitter *e, step s, tensor x, tensor y) {
    frit_labels left = joined(e, s.batch, s.rows, s.summed);
    frit_labels right = joined(e, s.batch, s.summed, s.columns);
    frit_integers batch = frit_axes_range(e->graph, 0, s.batch.count);
    frit_attributes attributes = {.left_batch = batch,
                                  .right_batch = batch,
                                  .left_sum = frit_labelled_axes(e->graph, left, s.summed),
                                  .right_sum = frit_labelled_axes(e->graph, right, s.summed)};
    frit_value rows = transposed(e, x, left);
    return frit_op_dot(e->graph, rows, transposed(e, y, right), attributes);
}

static tensor emit_step(const emitter *e, step s, tensor x, tensor y) {
    frit_labels result = joined(e, s.batch, s.rows, s.columns);
    if (is_wide(x.labels) || is_wide(y.labels) || is_wide(result))
        return (tensor){wide_product(e, s, x, y, result), result};
    if (s.summed.count) return (tensor){dot(e, s, x, y), result};
    frit_value left = spread(e, x, result);
    return (tensor){frit_op_mul(e->graph, left, spread(e, y, result)), result};
}

frit_value frit_emit_network(frit_graph *graph, const frit_network *network,
                             const frit_expr *extents, int count, const frit_value *operands) {
    emitter e = {graph, graph->arena, extents};
    tensor *tensors = FRIT_NEW(e.arena, tensor, network->tensors.count);
    for (int i = 0; i < count; i++)
        tensors[i] = (tensor){operands[i], network->tensors.items[i].labels};
    frit_einsum_steps steps = frit_network_lay_out(network);
    for (int i = 0; i < steps.count; i++) {
        step s = steps.items[i];
        tensors[s.result] = emit_step(&e, s, tensors[s.left], tensors[s.right]);
    }
    return transposed(&e, tensors[network->tensors.count - 1], network->output);
}
