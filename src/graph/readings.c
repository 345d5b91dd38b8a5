#include "graph/readings.h"

#include "scalar/interval.h"

int frit_extent_awaits(const frit_graph *graph, frit_expr extent) {
    int last = -1;
    for (int i = 0; i < graph->readings.count; i++)
        if (graph->readings.items[i]->attributes.value == extent) return i;
    for (int i = 0; i < extent->count && graph->readings.count; i++) {
        int awaited = frit_extent_awaits(graph, extent->operands[i]);
        if (awaited > last) last = awaited;
    }
    return last;
}

bool frit_value_awaits(frit_value value) {
    for (int axis = 0; axis < value->type.rank; axis++)
        if (frit_extent_awaits(value->node->graph, value->type.shape[axis]) >= 0) return true;
    return false;
}

/* ---- Ceilings, by arithmetic on intervals whose ends are extents. An extent such as n - k is
 * largest where k is least, so the bounds cannot simply stand in for the symbols. ---- */

static frit_interval combine(frit_expr a, const frit_interval *operands) {
    if (a->dtype == FRIT_BOOL)
        return (frit_interval){frit_expr_bool(a->pool, false), frit_expr_bool(a->pool, true)};
    if (a->op == FRIT_SCALAR_SELECT) return frit_interval_hull(operands[1], operands[2]);
    return frit_interval_binary(a->op, operands[0], operands[1]);
}

static void remember(frit_table *known, frit_expr a, frit_interval found) {
    frit_table_put_pointer(known, a, FRIT_COPY(known->arena, frit_interval, &found, 1));
}

static frit_interval interval_of(frit_table *known, frit_expr a) {
    const frit_interval *remembered = frit_table_find_pointer(known, a);
    if (remembered) return *remembered;
    frit_interval operands[] = {{a, a}, {a, a}, {a, a}};
    bool varies = false;
    for (int i = 0; i < a->count; i++) {
        operands[i] = interval_of(known, a->operands[i]);
        varies |= operands[i].low != a->operands[i] || operands[i].high != a->operands[i];
    }
    frit_interval found = varies ? combine(a, operands) : (frit_interval){a, a};
    remember(known, a, found);
    return found;
}

frit_expr frit_extent_ceiling(const frit_graph *graph, frit_expr extent) {
    if (!graph->readings.count) return extent;
    frit_table known = {.arena = frit_arena_child(graph->arena)};
    frit_expr zero = frit_expr_index(graph->pool, 0);
    for (int i = 0; i < graph->readings.count; i++) {
        const frit_attributes *reading = &graph->readings.items[i]->attributes;
        frit_expr bound = interval_of(&known, reading->bound).high;
        remember(&known, reading->value, (frit_interval){zero, frit_expr_max(bound, zero)});
    }
    frit_expr high = interval_of(&known, extent).high;
    frit_arena_free(known.arena);
    return high == extent ? extent : frit_expr_max(high, zero);
}

frit_type frit_type_ceiling(const frit_graph *graph, frit_type type) {
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, type.rank);
    for (int axis = 0; axis < type.rank; axis++)
        shape[axis] = frit_extent_ceiling(graph, type.shape[axis]);
    return (frit_type){type.dtype, type.rank, shape};
}
