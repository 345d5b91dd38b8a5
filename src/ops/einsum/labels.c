#include "ops/einsum/labels.h"

static frit_labels filtered(frit_arena *arena, frit_labels a, frit_labels b, bool among) {
    frit_labels kept = {0};
    for (int i = 0; i < a.count; i++)
        if (frit_labels_have(b, a.items[i]) == among) FRIT_PUSH(arena, &kept, a.items[i]);
    return kept;
}

frit_labels frit_labels_among(frit_arena *arena, frit_labels a, frit_labels b) {
    return filtered(arena, a, b, true);
}

frit_labels frit_labels_except(frit_arena *arena, frit_labels a, frit_labels b) {
    return filtered(arena, a, b, false);
}

frit_labels frit_labels_join(frit_arena *arena, frit_labels a, frit_labels b) {
    frit_labels both = {0};
    for (int i = 0; i < a.count; i++) FRIT_PUSH(arena, &both, a.items[i]);
    for (int i = 0; i < b.count; i++) FRIT_PUSH(arena, &both, b.items[i]);
    return both;
}

frit_labels frit_labels_distinct(frit_arena *arena, frit_labels a) {
    frit_labels distinct = {0};
    for (int i = 0; i < a.count; i++)
        if (!frit_labels_have(distinct, a.items[i])) FRIT_PUSH(arena, &distinct, a.items[i]);
    return distinct;
}
