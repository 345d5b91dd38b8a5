/* A tensor network while it is contracted, two tensors at a time. It holds no values.
 *
 * Tensors are numbered: the operands first, and then the result of each step. A step sums over the
 * labels that no other live tensor has, nor the output. In the end the steps form a tree, whose
 * root is the last tensor. */
#ifndef FRIT_OPS_EINSUM_NETWORK_H
#define FRIT_OPS_EINSUM_NETWORK_H

#include "ops/einsum/labels.h"

typedef struct frit_network_tensor {
    frit_labels labels; /* distinct */
    double size;
    double multiplications; /* of the step that gives it; 0 for an operand */
    int sources[2];         /* -1 for an operand */
    bool is_live;           /* no step has used it yet */
} frit_network_tensor;

typedef FRIT_LIST(int) frit_tensor_numbers;

/* Fewer multiplications are better, and if those are equal, fewer elements in the results. */
typedef struct frit_order_cost {
    double multiplications, elements;
} frit_order_cost;

typedef struct frit_network {
    frit_arena *arena;
    int label_count;
    const double *sizes; /* by label, and at least 1 */
    frit_labels output;
    frit_tensor_numbers *holders; /* by label: the live tensors that have it, oldest first */
    FRIT_LIST(frit_network_tensor) tensors;
    int live_count;
} frit_network;

/* A network with no tensors yet. It keeps `sizes` and `output`. */
frit_network frit_network_new(frit_arena *arena, int label_count, const double *sizes,
                              frit_labels output);

/* These return the new tensor's number. */
int frit_network_add(frit_network *network, frit_labels labels);
int frit_network_contract(frit_network *network, int a, int b);

/* The size of what that step would give. */
double frit_network_result_size(const frit_network *network, int a, int b);

double frit_network_size(const frit_network *network, frit_labels labels);

/* The number of the tensor at this place among the live ones. */
int frit_network_live(const frit_network *network, int place);

/* The results of the steps, each before its sources. */
frit_tensor_numbers frit_network_steps(const frit_network *network);

frit_order_cost frit_network_cost(const frit_network *network);

static inline bool frit_network_is_step(const frit_network *network, int number) {
    return network->tensors.items[number].sources[0] >= 0;
}

static inline bool frit_order_cost_less(frit_order_cost a, frit_order_cost b) {
    return a.multiplications != b.multiplications ? a.multiplications < b.multiplications
                                                  : a.elements < b.elements;
}

#endif
