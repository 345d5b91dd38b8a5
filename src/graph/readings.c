#include "graph/readings.h"

#include <string.h>

#include "scalar/interval.h"

static const char allowance_stem[] = "allowance";

static frit_expr new_symbol(frit_graph *graph, const char *stem, int number) {
    for (;; number++) {
        int known = graph->pool->symbols.count;
        frit_expr symbol =
            frit_expr_symbol(graph->pool, frit_format(graph->arena, "%s%d", stem, number));
        if (symbol->tag == known) return symbol;
    }
}

frit_expr frit_graph_read_extent(frit_graph *graph, frit_value size, frit_expr bound,
                                 const char *stem) {
    if (!bound) bound = frit_expr_index(graph->pool, FRIT_MAX_ELEMENTS);
    for (int i = 0; i < graph->readings.count; i++) {
        const frit_node *earlier = graph->readings.items[i];
        if (earlier->operands[0] == size && earlier->attributes.bound == bound)
            return earlier->attributes.value;
    }
    frit_attributes reading = {.value = new_symbol(graph, stem, graph->readings.count),
                               .bound = bound};
    frit_emit_node(graph, FRIT_OP_READ_EXTENT, 1, &size, &reading, NULL);
    return reading.value;
}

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

bool frit_symbol_is_read(const frit_graph *graph, frit_expr symbol) {
    for (int i = 0; i < graph->inner_readings.count; i++)
        if (graph->inner_readings.items[i]->attributes.value == symbol) return true;
    return frit_extent_awaits(graph, symbol) >= 0;
}

frit_expr frit_graph_new_allowance(frit_graph *graph) {
    return new_symbol(graph, allowance_stem, 0);
}

bool frit_symbol_is_allowance(const frit_graph *graph, frit_expr symbol) {
    if (strncmp(symbol->name, allowance_stem, strlen(allowance_stem)) != 0) return false;
    for (int i = 0; i < graph->inputs.count; i++) {
        frit_type type = graph->inputs.items[i].value->type;
        for (int axis = 0; axis < type.rank; axis++)
            if (type.shape[axis] == symbol) return false;
    }
    return !frit_symbol_is_read(graph, symbol);
}

bool frit_value_awaits(frit_value value) {
    return frit_type_epoch(value->node->graph, value->type) > 0;
}

int frit_extent_epoch(const frit_graph *graph, frit_expr extent) {
    return frit_extent_awaits(graph, extent) + 1;
}

int frit_type_epoch(const frit_graph *graph, frit_type type) {
    int last = 0;
    for (int axis = 0; axis < type.rank; axis++) {
        int epoch = frit_extent_epoch(graph, type.shape[axis]);
        if (epoch > last) last = epoch;
    }
    return last;
}

/* ---- Ceilings, by arithmetic on intervals whose ends are extents. An extent such as n - k is
 * largest where k is least, so the bounds cannot simply stand in for the symbols. ---- */

typedef struct survey {
    frit_survey intervals; /* first, so that its function can find the rest */
    const frit_graph *graph;
    frit_expr extent, high;
} survey;

static frit_interval interval_of_symbol(frit_survey *job, frit_expr symbol) {
    const frit_graph *graph = ((survey *)job)->graph;
    int place = frit_extent_awaits(graph, symbol);
    if (place < 0) return (frit_interval){symbol, symbol};
    frit_expr zero = frit_expr_index(graph->pool, 0);
    frit_expr high = frit_interval_of(job, graph->readings.items[place]->attributes.bound).high;
    for (int i = 0; i < graph->requirements.count; i++) {
        frit_expr condition = graph->requirements.items[i].condition;
        if (condition->op == FRIT_SCALAR_LE && condition->operands[0] == symbol &&
            frit_extent_awaits(graph, condition->operands[1]) < place)
            high = frit_expr_min(high, frit_interval_of(job, condition->operands[1]).high);
    }
    return (frit_interval){zero, frit_expr_max(high, zero)};
}

/* One that is past the limit even where the other symbols are 1 is dropped, since sums of such
 * would overflow. */
static void find_ceiling(void *data) {
    survey *job = data;
    frit_pool *pool = job->graph->pool;
    frit_expr high = frit_expr_max(frit_interval_of(&job->intervals, job->extent).high,
                                   frit_expr_index(pool, 0));
    int64_t least, *ones = FRIT_NEW(job->intervals.known.arena, int64_t, pool->symbols.count);
    for (int tag = 0; tag < pool->symbols.count; tag++) ones[tag] = 1;
    if (frit_expr_evaluate(high, ones, &least) && least < FRIT_MAX_ELEMENTS) job->high = high;
}

frit_expr frit_extent_ceiling(const frit_graph *graph, frit_expr extent) {
    if (frit_extent_awaits(graph, extent) < 0) return extent;
    frit_error *error = frit_arena_error(graph->pool->arena);
    survey job = {{{.arena = frit_arena_child(graph->arena)}, interval_of_symbol},
                  graph,
                  extent,
                  frit_expr_index(graph->pool, FRIT_MAX_ELEMENTS + FRIT_ALIGNMENT)};
    if (!frit_try(error, find_ceiling, &job)) {
        if (error->status != FRIT_ERROR_UNSUPPORTED) frit_raise_again(error);
        frit_error_clear(error);
    }
    frit_arena_free(job.intervals.known.arena);
    return job.high;
}

frit_type frit_type_ceiling(const frit_graph *graph, frit_type type) {
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, type.rank);
    for (int axis = 0; axis < type.rank; axis++)
        shape[axis] = frit_extent_ceiling(graph, type.shape[axis]);
    return (frit_type){type.dtype, type.rank, shape};
}
