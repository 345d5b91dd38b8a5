/* A quick order for many tensors: the step that looks best is taken, until one tensor is left. */
#include "base/table.h"
#include "ops/einsum/order.h"

/* Where many tensors have one label, each is offered only to the latest few of them. */
enum { MOST_PARTNERS = 8 };

typedef struct offer {
    int urgency; /* comes before the score */
    double score;
    int a, b;
} offer;

typedef struct search {
    frit_network *network;
    int formula; /* of the score, from 0 to 3 */
    bool sweeps; /* one tensor takes in its neighbours in turn, as suits chains and lattices */
    int blur;    /* of the scores, since in a regular network much hangs on how ties fall */
    FRIT_LIST(offer) heap; /* the best first; an offer stays when its tensors are gone */
} search;

static bool precedes(offer x, offer y) {
    return x.urgency != y.urgency ? x.urgency > y.urgency : x.score < y.score;
}

static void push(search *s, offer added) {
    FRIT_PUSH(s->network->arena, &s->heap, added);
    offer *heap = s->heap.items;
    int at = s->heap.count - 1;
    for (; at > 0 && precedes(added, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
}

static offer pop(search *s) {
    offer *heap = s->heap.items, best = heap[0], moved = heap[--s->heap.count];
    int at = 0;
    for (int child = 1; child < s->heap.count; at = child, child = 2 * at + 1) {
        if (child + 1 < s->heap.count && precedes(heap[child + 1], heap[child])) child++;
        if (!precedes(heap[child], moved)) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return best;
}

/* Lower is better: a small result, from large tensors. */
static double score(const search *s, int a, int b) {
    const frit_network_tensor *tensors = s->network->tensors.items;
    double result = frit_network_result_size(s->network, a, b);
    double removed = tensors[a].size + tensors[b].size;
    double plain = s->formula == 3 ? result / removed : result - 0.5 * s->formula * removed;
    uint64_t hash = frit_hash_word(frit_hash_word((uint64_t)s->blur, (uint64_t)a), (uint64_t)b);
    return plain * (1 + s->blur * (double)(hash % 1024) / 4096);
}

/* Offers the newest tensor to those that share a label with it. No other step changes a score. */
static void offer_newest(search *s) {
    const frit_network *network = s->network;
    const frit_network_tensor *tensors = network->tensors.items;
    int b = network->tensors.count - 1;
    int urgency = s->sweeps ? network->tensors.count - network->live_count : 0;
    for (int i = 0; i < tensors[b].labels.count; i++) {
        frit_tensor_numbers holders = network->holders[tensors[b].labels.items[i]];
        for (int back = 2; back <= holders.count && back <= MOST_PARTNERS + 1; back++) {
            int a = holders.items[holders.count - back];
            push(s, (offer){urgency, score(s, a, b), a, b});
        }
    }
}

static int smallest_but(const frit_network *network, int excluded) {
    const frit_network_tensor *tensors = network->tensors.items;
    int smallest = -1;
    for (int i = 0; i < network->tensors.count; i++)
        if (tensors[i].is_live && i != excluded &&
            (smallest < 0 || tensors[i].size < tensors[smallest].size))
            smallest = i;
    return smallest;
}

/* Once no tensors share a label, the two smallest are multiplied. */
static offer next_step(search *s) {
    const frit_network_tensor *tensors = s->network->tensors.items;
    while (s->heap.count) {
        offer best = pop(s);
        if (tensors[best.a].is_live && tensors[best.b].is_live) return best;
    }
    int smallest = smallest_but(s->network, -1);
    return (offer){.a = smallest, .b = smallest_but(s->network, smallest)};
}

frit_network frit_network_greedy(frit_arena *arena, const frit_network *operands, int rule) {
    frit_network network =
        frit_network_new(arena, operands->label_count, operands->sizes, operands->output);
    search s = {&network, .formula = rule % 4, .sweeps = rule / 4 % 2, .blur = rule / 8};
    for (int i = 0; i < operands->tensors.count; i++) {
        frit_network_add(&network, operands->tensors.items[i].labels);
        offer_newest(&s);
    }
    while (network.live_count > 1) {
        offer step = next_step(&s);
        frit_network_contract(&network, step.a, step.b);
        offer_newest(&s);
    }
    return network;
}
