/* The order in which a network is contracted. */
#ifndef FRIT_OPS_EINSUM_ORDER_H
#define FRIT_OPS_EINSUM_ORDER_H

#include "ops/einsum/network.h"

/* Contracts a network that has only its operands, down to one tensor. */
void frit_network_order(frit_network *network);

/* The same, by one of many greedy rules, which are numbered from 0. It makes a copy in `arena`. */
frit_network frit_network_greedy(frit_arena *arena, const frit_network *operands, int rule);

/* Takes the steps nearest to `root` that have at most `width` tensors below them, and puts them in
 * the cheapest order of all. That takes 3^width trials. Steps may no longer follow their sources.
 */
void frit_network_improve(frit_network *network, int root, int width);

#endif
