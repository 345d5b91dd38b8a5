/* Few tensors get the cheapest order of all. Many get the best of several greedy orders, each part
 * of which is then improved in turn. */
#include "ops/einsum/order.h"

enum { FEW = 12, RULES = 32, WIDTH = 8, PASSES = 3 };

static int best_rule(const frit_network *operands) {
    int best = 0;
    frit_order_cost least = {0};
    for (int rule = 0; rule < RULES; rule++) {
        frit_arena *scratch = frit_arena_child(operands->arena);
        frit_network tried = frit_network_greedy(scratch, operands, rule);
        frit_order_cost cost = frit_network_cost(&tried);
        frit_arena_free(scratch);
        if (rule > 0 && !frit_order_cost_less(cost, least)) continue;
        best = rule;
        least = cost;
    }
    return best;
}

void frit_network_order(frit_network *network) {
    int operands = network->tensors.count;
    *network =
        frit_network_greedy(network->arena, network, operands > FEW ? best_rule(network) : 0);
    int last = network->tensors.count - 1;
    for (int pass = 0; pass < PASSES && operands > FEW; pass++)
        for (int root = operands; root <= last; root++) frit_network_improve(network, root, WIDTH);
    frit_network_improve(network, last, FEW);
}
