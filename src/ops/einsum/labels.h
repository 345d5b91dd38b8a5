/* The labels of a tensor's axes, as small numbers. Lists are short, so they are searched. */
#ifndef FRIT_OPS_EINSUM_LABELS_H
#define FRIT_OPS_EINSUM_LABELS_H

#include "base/arena.h"

typedef FRIT_LIST(int) frit_labels;

/* The first place of `label` from `from` on, or -1. */
static inline int frit_label_place(frit_labels labels, int label, int from) {
    for (int place = from; place < labels.count; place++)
        if (labels.items[place] == label) return place;
    return -1;
}

static inline bool frit_labels_have(frit_labels labels, int label) {
    return frit_label_place(labels, label, 0) >= 0;
}

/* These return new lists, in the order of `a`. */
frit_labels frit_labels_among(frit_arena *arena, frit_labels a, frit_labels b);
frit_labels frit_labels_except(frit_arena *arena, frit_labels a, frit_labels b);
frit_labels frit_labels_join(frit_arena *arena, frit_labels a, frit_labels b);
frit_labels frit_labels_distinct(frit_arena *arena, frit_labels a);

#endif
