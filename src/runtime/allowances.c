#include "runtime/allowances.h"

#include "graph/control.h"
#include "graph/readings.h"

enum { FIRST_SIZE = 16 };

static void add_conditions(frit_allowances *found, frit_arena *arena, const frit_graph *graph) {
    for (int i = 0; i < graph->requirements.count; i++)
        FRIT_PUSH(arena, &found->conditions, graph->requirements.items[i].condition);
}

frit_allowances frit_allowances_of(const frit_graph *graph) {
    frit_arena *arena = graph->arena;
    frit_allowances found = {.can_repeat = true};
    for (int tag = 0; tag < graph->pool->symbols.count; tag++)
        if (frit_symbol_is_allowance(graph, graph->pool->symbols.items[tag]))
            FRIT_PUSH(arena, &found.symbols, graph->pool->symbols.items[tag]);
    if (!found.symbols.count) return found;
    add_conditions(&found, arena, graph);
    frit_node_list nodes = frit_graph_all_nodes(graph, arena);
    for (int i = 0; i < nodes.count; i++) {
        frit_primitive op = nodes.items[i]->op;
        found.can_repeat &= op != FRIT_OP_WRITE && op != FRIT_OP_PRINT && op != FRIT_OP_EXTERNAL;
        FRIT_EACH_REGION(region, nodes.items[i]) add_conditions(&found, arena, region);
    }
    return found;
}

void frit_allowances_start(const frit_allowances *allowances, int64_t *sizes) {
    for (int i = 0; i < allowances->symbols.count; i++)
        sizes[allowances->symbols.items[i]->tag] = FIRST_SIZE;
}

static bool holds(frit_expr condition, const int64_t *sizes) {
    int64_t truth;
    return frit_expr_evaluate(condition, sizes, &truth) && truth;
}

/* Doubles one size until the condition holds. If it never does, the size is left as it was. */
static bool enlarge_for(frit_expr condition, int64_t *sizes, int tag) {
    int64_t before = sizes[tag];
    while (sizes[tag] < FRIT_MAX_ELEMENTS) {
        sizes[tag] *= 2;
        if (holds(condition, sizes)) return true;
    }
    sizes[tag] = before;
    return false;
}

bool frit_allowances_enlarge(const frit_allowances *allowances, int64_t *sizes) {
    bool any = false;
    for (int i = 0; i < allowances->conditions.count; i++) {
        frit_expr condition = allowances->conditions.items[i];
        for (int j = 0; j < allowances->symbols.count && !holds(condition, sizes); j++)
            any |= enlarge_for(condition, sizes, allowances->symbols.items[j]->tag);
    }
    return any;
}
