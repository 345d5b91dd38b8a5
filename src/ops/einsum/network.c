#include "ops/einsum/network.h"

frit_network frit_network_new(frit_arena *arena, int label_count, const double *sizes,
                              frit_labels output) {
    return (frit_network){arena, label_count, sizes, output,
                          .holders = FRIT_NEW(arena, frit_tensor_numbers, label_count)};
}

double frit_network_size(const frit_network *network, frit_labels labels) {
    double size = 1;
    for (int i = 0; i < labels.count; i++) size *= network->sizes[labels.items[i]];
    return size;
}

int frit_network_live(const frit_network *network, int place) {
    for (int number = 0;; number++)
        if (network->tensors.items[number].is_live && place-- == 0) return number;
}

int frit_network_add(frit_network *network, frit_labels labels) {
    int number = network->tensors.count;
    FRIT_PUSH(network->arena, &network->tensors,
              (frit_network_tensor){labels, frit_network_size(network, labels), .sources = {-1, -1},
                                    .is_live = true});
    for (int i = 0; i < labels.count; i++)
        FRIT_PUSH(network->arena, &network->holders[labels.items[i]], number);
    network->live_count++;
    return number;
}

static void retire(frit_network *network, int number) {
    frit_network_tensor *tensor = &network->tensors.items[number];
    for (int i = 0; i < tensor->labels.count; i++) {
        frit_tensor_numbers *holders = &network->holders[tensor->labels.items[i]];
        int kept = 0;
        for (int h = 0; h < holders->count; h++)
            if (holders->items[h] != number) holders->items[kept++] = holders->items[h];
        holders->count = kept;
    }
    tensor->is_live = false;
    network->live_count--;
}

/* Whether the label outlasts a step, of whose two tensors `holding` have it. */
static bool outlasts(const frit_network *network, int label, int holding) {
    return network->holders[label].count > holding || frit_labels_have(network->output, label);
}

double frit_network_result_size(const frit_network *network, int a, int b) {
    frit_labels left = network->tensors.items[a].labels, right = network->tensors.items[b].labels;
    double size = 1;
    for (int i = 0; i < left.count; i++)
        if (outlasts(network, left.items[i], 1 + frit_labels_have(right, left.items[i])))
            size *= network->sizes[left.items[i]];
    for (int i = 0; i < right.count; i++)
        if (!frit_labels_have(left, right.items[i]) && outlasts(network, right.items[i], 1))
            size *= network->sizes[right.items[i]];
    return size;
}

int frit_network_contract(frit_network *network, int a, int b) {
    frit_arena *arena = network->arena;
    frit_labels left = network->tensors.items[a].labels, right = network->tensors.items[b].labels;
    frit_labels all = frit_labels_join(arena, left, frit_labels_except(arena, right, left));
    retire(network, a);
    retire(network, b);
    frit_labels kept = {0};
    for (int i = 0; i < all.count; i++)
        if (outlasts(network, all.items[i], 0)) FRIT_PUSH(arena, &kept, all.items[i]);
    int number = frit_network_add(network, kept);
    frit_network_tensor *result = &network->tensors.items[number];
    result->sources[0] = a;
    result->sources[1] = b;
    result->multiplications = frit_network_size(network, all);
    return number;
}

frit_tensor_numbers frit_network_steps(const frit_network *network) {
    frit_tensor_numbers steps = {0};
    int root = network->tensors.count - 1;
    if (frit_network_is_step(network, root)) FRIT_PUSH(network->arena, &steps, root);
    for (int i = 0; i < steps.count; i++) {
        const int *sources = network->tensors.items[steps.items[i]].sources;
        for (int side = 0; side < 2; side++)
            if (frit_network_is_step(network, sources[side]))
                FRIT_PUSH(network->arena, &steps, sources[side]);
    }
    return steps;
}

frit_order_cost frit_network_cost(const frit_network *network) {
    frit_order_cost cost = {0};
    for (int number = 0; number < network->tensors.count; number++) {
        cost.multiplications += network->tensors.items[number].multiplications;
        cost.elements += network->tensors.items[number].size;
    }
    return cost;
}
