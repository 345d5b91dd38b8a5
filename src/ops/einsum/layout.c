/* A product reads its left operand where it lies, packs its right one into panels, and has its
 * columns in vectors. Each step puts on the left whichever tensor makes that cheaper. Rows and
 * columns keep the order that they have in memory, so that both operands are read in sequence. */
#include "ops/einsum/layout.h"

#include <math.h>

/* A panel's usual width; and about how many multiplications take as long as starting a row, as
 * copying an element, and as copying one that is not in a vector. */
enum { PANEL = 8, ROW = 100, COPY = 12, TURN = 36 };

typedef struct planner {
    const frit_network *network;
    frit_labels *orders; /* by tensor: its labels as they lie in memory */
} planner;

/* Whether a tensor whose labels lie in this order has whole panels of the columns side by side. */
static bool has_panels(const planner *p, frit_labels order, frit_labels columns) {
    double run = 1;
    for (int back = 1; back <= columns.count; back++) {
        int label = columns.items[columns.count - back];
        if (order.items[order.count - back] != label) return fmod(run, PANEL) == 0;
        run *= p->network->sizes[label];
    }
    return true;
}

/* The columns of the last step are in the output's order, so that it is written in place. */
static frit_einsum_step step_of(const planner *p, int result, int side) {
    frit_arena *arena = p->network->arena;
    const frit_network_tensor *made = &p->network->tensors.items[result];
    frit_einsum_step step = {result, .left = made->sources[side], .right = made->sources[!side]};
    frit_labels x = p->orders[step.left], y = p->orders[step.right];
    step.batch = frit_labels_among(arena, frit_labels_among(arena, x, y), made->labels);
    step.rows = frit_labels_except(arena, x, y);
    step.columns = frit_labels_except(arena, y, x);
    step.summed = frit_labels_except(arena, x, made->labels);
    if (made->is_live) step.columns = frit_labels_among(arena, p->network->output, step.columns);
    return step;
}

/* What the step costs beyond its multiplications. */
static double overhead(const planner *p, frit_einsum_step step) {
    const frit_network_tensor *tensors = p->network->tensors.items, *made = &tensors[step.result];
    double columns = frit_network_size(p->network, step.columns);
    double idle = made->multiplications * (ceil(columns / PANEL) * PANEL / columns - 1);
    double packing = has_panels(p, p->orders[step.right], step.columns) ? COPY : TURN;
    bool turns_output = made->is_live && !has_panels(p, p->network->output, step.columns);
    return idle + ROW * made->size / columns + packing * tensors[step.right].size +
           (turns_output ? TURN * made->size : 0);
}

frit_einsum_steps frit_network_lay_out(const frit_network *network) {
    frit_arena *arena = network->arena;
    planner p = {network, FRIT_NEW(arena, frit_labels, network->tensors.count)};
    for (int i = 0; i < network->tensors.count; i++) p.orders[i] = network->tensors.items[i].labels;
    frit_tensor_numbers results = frit_network_steps(network);
    frit_einsum_steps steps = {0};
    for (int i = results.count - 1; i >= 0; i--) {
        frit_einsum_step step = step_of(&p, results.items[i], 0);
        frit_einsum_step swapped = step_of(&p, results.items[i], 1);
        if (overhead(&p, swapped) < overhead(&p, step)) step = swapped;
        p.orders[step.result] =
            frit_labels_join(arena, frit_labels_join(arena, step.batch, step.rows), step.columns);
        FRIT_PUSH(arena, &steps, step);
    }
    return steps;
}
