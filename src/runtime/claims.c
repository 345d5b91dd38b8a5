#include "runtime/claims.h"

/* Shell's sort, since qsort() may allocate. */
static void sort_by_start(frit_claim *items, int count) {
    int gap = 1;
    while (gap < count / 3) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3)
        for (int i = gap; i < count; i++) {
            frit_claim moved = items[i];
            int at = i;
            for (; at >= gap && items[at - gap].span.begin > moved.span.begin; at -= gap)
                items[at] = items[at - gap];
            items[at] = moved;
        }
}

void frit_claims_arrange(frit_claims *claims) {
    sort_by_start(claims->items, claims->count);
    uintptr_t furthest = 0, runner_up = 0;
    int leader = -1;
    FRIT_EACH(frit_claim, each, *claims) {
        uintptr_t end = each->span.end, lesser = end < furthest ? end : furthest;
        if (each->owner != leader && lesser > runner_up) runner_up = lesser;
        if (end > furthest) furthest = end, leader = each->owner;
        *each = (frit_claim){each->span, each->owner, leader, furthest, runner_up};
    }
}

bool frit_claims_meet(const frit_claims *claims, frit_span span, int except) {
    int before = 0; /* how many start before the span ends */
    for (int end = claims->count; before < end;) {
        int middle = before + (end - before) / 2;
        if (claims->items[middle].span.begin < span.end) {
            before = middle + 1;
        } else {
            end = middle;
        }
    }
    if (!before) return false;
    const frit_claim *last = &claims->items[before - 1];
    return span.begin < (last->leader == except ? last->runner_up : last->furthest);
}
