/* How each step of a contracted network is laid out as a product of matrices. */
#ifndef FRIT_OPS_EINSUM_LAYOUT_H
#define FRIT_OPS_EINSUM_LAYOUT_H

#include "ops/einsum/network.h"

/* result[batch, rows, columns] = left[batch, rows, summed] times right[batch, summed, columns] */
typedef struct frit_einsum_step {
    int result, left, right; /* tensors of the network */
    frit_labels batch, rows, columns, summed;
} frit_einsum_step;

typedef FRIT_LIST(frit_einsum_step) frit_einsum_steps;

/* Each step comes after those that give its operands. */
frit_einsum_steps frit_network_lay_out(const frit_network *network);

#endif
