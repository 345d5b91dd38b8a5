/* The cheapest order of a few tensors, by dynamic programming over their subsets.
 *
 * However a subset is contracted, the same labels have been summed and the same ones remain. A step
 * multiplies once for each element of its result and each value of the labels that it sums, which
 * are those summed in the whole but in neither part. So a step's cost takes no loop over labels. */
#include <stdlib.h>

#include "ops/einsum/order.h"

typedef struct subset {
    double size, summed; /* the products of the sizes of the labels that remain, and of the rest */
    frit_order_cost cost;
    unsigned part; /* one of the two that its last step contracts; 0 for a single tensor */
} subset;

/* A part of the tree. A set of its leaves has a bit for each. */
typedef struct window {
    frit_network *network;
    frit_arena *scratch;
    frit_tensor_numbers leaves, steps; /* the first step is the root */
    frit_labels labels;
    unsigned *holders; /* for each of `labels`, a set; with one bit more if the root has it */
    subset *subsets;
    int rebuilt; /* how many of the steps */
} window;

/* Grows downwards, by the costliest step first. */
static void find_leaves(window *w, int root, int width) {
    const frit_network_tensor *tensors = w->network->tensors.items;
    FRIT_PUSH(w->scratch, &w->leaves, root);
    while (w->leaves.count < width) {
        int *costliest = w->leaves.items;
        for (int *leaf = costliest; leaf < w->leaves.items + w->leaves.count; leaf++)
            if (tensors[*leaf].multiplications > tensors[*costliest].multiplications)
                costliest = leaf;
        int opened = *costliest;
        if (!frit_network_is_step(w->network, opened)) return;
        *costliest = tensors[opened].sources[0];
        FRIT_PUSH(w->scratch, &w->leaves, tensors[opened].sources[1]);
        FRIT_PUSH(w->scratch, &w->steps, opened);
    }
}

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void find_holders(window *w, int root) {
    const frit_network_tensor *tensors = w->network->tensors.items;
    for (int i = 0; i < w->leaves.count; i++)
        w->labels = frit_labels_join(w->scratch, w->labels, tensors[w->leaves.items[i]].labels);
    w->labels = frit_labels_distinct(w->scratch, w->labels);
    w->holders = FRIT_NEW(w->scratch, unsigned, w->labels.count);
    for (int i = 0; i <= w->leaves.count; i++) {
        frit_labels held = tensors[i < w->leaves.count ? w->leaves.items[i] : root].labels;
        for (int axis = 0; axis < held.count; axis++)
            w->holders[frit_label_place(w->labels, held.items[axis], 0)] |= 1U << i;
    }
}

static void measure(const window *w, unsigned set) {
    subset *measured = &w->subsets[set];
    measured->size = measured->summed = 1;
    for (int i = 0; i < w->labels.count; i++) {
        double *product = w->holders[i] & ~set ? &measured->size : &measured->summed;
        if (w->holders[i] & set) *product *= w->network->sizes[w->labels.items[i]];
    }
}

static double step_cost(const subset *subsets, unsigned set, unsigned part) {
    return subsets[set].size *
           (subsets[set].summed / (subsets[part].summed * subsets[set ^ part].summed));
}

/* Of two equal orders, the one that leaves the later tensors to the last is as it was written. */
static bool is_better(const subset *whole, frit_order_cost cost, unsigned part) {
    if (!whole->part || frit_order_cost_less(cost, whole->cost)) return true;
    return !frit_order_cost_less(whole->cost, cost) &&
           __builtin_ctz(part) > __builtin_ctz(whole->part);
}

/* The part never has the set's first tensor, so each split is tried once. */
static void split_best(subset *subsets, unsigned set) {
    subset *whole = &subsets[set];
    unsigned others = set & (set - 1);
    for (unsigned part = others; part; part = (part - 1) & others) {
        frit_order_cost a = subsets[part].cost, b = subsets[set ^ part].cost;
        frit_order_cost cost = {a.multiplications + b.multiplications +
                                    step_cost(subsets, set, part),
                                a.elements + b.elements + whole->size};
        if (!is_better(whole, cost, part)) continue;
        whole->cost = cost;
        whole->part = part;
    }
}

/* Writes the best steps for a set over the old ones, and returns the number of the last. */
static int rebuild(window *w, unsigned set) {
    unsigned part = w->subsets[set].part;
    if (!part) return w->leaves.items[__builtin_ctz(set)];
    int number = w->steps.items[w->rebuilt++];
    frit_network_tensor *step = &w->network->tensors.items[number];
    step->labels.count = 0;
    for (int i = 0; i < w->labels.count; i++)
        if (w->holders[i] & set && w->holders[i] & ~set)
            FRIT_PUSH(w->network->arena, &step->labels, w->labels.items[i]);
    step->size = w->subsets[set].size;
    step->multiplications = step_cost(w->subsets, set, part);
    step->sources[0] = rebuild(w, set ^ part);
    step->sources[1] = rebuild(w, part);
    return number;
}

void frit_network_improve(frit_network *network, int root, int width) {
    window w = {network, .scratch = frit_arena_child(network->arena)};
    find_leaves(&w, root, width);
    qsort(w.leaves.items, (size_t)w.leaves.count, sizeof(int), ascending);
    find_holders(&w, root);
    unsigned all = (1U << w.leaves.count) - 1;
    w.subsets = FRIT_NEW(w.scratch, subset, all + 1);
    for (unsigned set = 1; set <= all; set++) {
        measure(&w, set);
        split_best(w.subsets, set);
    }
    rebuild(&w, all);
    frit_arena_free(w.scratch);
}
