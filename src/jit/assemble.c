/* A batch as a graph, with symbols for the numbers that vary. */
#include <stdlib.h>

#include "derive/named.h"
#include "graph/parse.h"
#include "graph/readings.h"
#include "jit/stream.h"
#include "runtime/sizes.h"

typedef struct assembly {
    frit_graph *graph;
    frit_pattern pattern;
    int next; /* among the numbers */
    frit_value *values;
    int value_count;
    frit_value tables[FRIT_DTYPE_COUNT];
    int next_scalar;
} assembly;

static frit_expr symbol_for(const frit_graph *graph, int place) {
    return frit_expr_symbol(graph->pool, frit_format(graph->arena, "n%d", place));
}

/* A symbol is never negative, and the form fixes each number's sign. */
static frit_expr next_number(assembly *job) {
    int64_t number = job->pattern.numbers[job->next];
    int symbol = job->pattern.symbols[job->next++];
    if (symbol < 0) return frit_expr_index(job->graph->pool, number);
    return frit_expr_times(symbol_for(job->graph, symbol), number < 0 ? -1 : 1);
}

static frit_value add_input(frit_graph *graph, frit_dtype dtype, int rank, const frit_expr *shape) {
    frit_attributes attributes = {.name = frit_format(graph->arena, "x%d", graph->inputs.count),
                                  .dtype = dtype,
                                  .shape = {rank, shape}};
    return frit_emit(graph, FRIT_OP_INPUT, 0, NULL, &attributes);
}

static void add_tables(assembly *job, const frit_numbers *scalars) {
    for (int dtype = 0; dtype < FRIT_DTYPE_COUNT; dtype++) {
        if (!scalars->has[dtype]) continue;
        frit_expr extent = frit_expr_index(job->graph->pool, frit_numbers_extent(scalars, dtype));
        job->tables[dtype] = add_input(job->graph, dtype, 1, &extent);
    }
}

static void add_array(assembly *job, const frit_batch *batch, const frit_array *array) {
    if (array->depot != batch->depot) {
        int place = batch->scalars.places.items[job->next_scalar++];
        job->values[job->value_count++] = frit_numbers_read(job->tables[array->dtype], place);
        return;
    }
    frit_expr shape[FRIT_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) shape[axis] = next_number(job);
    job->values[job->value_count++] = add_input(job->graph, array->dtype, array->rank, shape);
}

static void add_step(assembly *job, const frit_recorded *step) {
    frit_graph *graph = job->graph;
    const frit_signature *signature = step->signature;
    frit_attributes attributes = frit_parse_attributes(graph, signature->attributes);
    FRIT_EACH_ATTRIBUTE(id, attributes.given) {
        frit_extents extents = frit_attribute_numbers(&attributes, id);
        for (int i = 0; i < extents.count; i++) ((frit_expr *)extents.items)[i] = next_number(job);
    }
    frit_value *operands = FRIT_NEW(graph->arena, frit_value, signature->operand_count);
    for (int i = 0; i < signature->operand_count; i++)
        operands[i] = job->values[step->arrays[i]->number];
    frit_value_list results =
        frit_build_op(graph, signature->op, signature->operand_count, operands, &attributes);
    for (int i = 0; i < signature->result_count; i++) {
        if (results.items[i]->type.rank != signature->results[i].rank)
            frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED, "%s: its rank depends on sizes",
                            signature->op);
        job->values[job->value_count++] = results.items[i];
    }
}

frit_graph *frit_batch_graph(frit_arena *arena, const frit_batch *batch, frit_pattern pattern,
                             frit_word_list *extra_inputs) {
    frit_graph *graph = frit_graph_create(arena, frit_pool_new(arena));
    int count = batch->inputs.count;
    for (int i = 0; i < batch->steps.count; i++)
        count += batch->steps.items[i]->signature->result_count;
    assembly job = {graph, pattern, .values = FRIT_NEW(arena, frit_value, count)};
    add_tables(&job, &batch->scalars);
    for (int i = 0; i < batch->inputs.count; i++) add_array(&job, batch, batch->inputs.items[i]);
    for (int place = job.next; place < pattern.count; place++) {
        if (pattern.symbols[place] != place) continue;
        add_input(graph, FRIT_BOOL, 2,
                  (frit_expr[]){symbol_for(graph, place), frit_expr_index(graph->pool, 0)});
        FRIT_PUSH(arena, extra_inputs, place);
    }
    for (int i = 0; i < batch->steps.count; i++) {
        graph->origin = frit_format(arena, "#%d", i);
        add_step(&job, batch->steps.items[i]);
    }
    graph->origin = NULL;
    for (int i = 0; i < batch->outputs.count; i++)
        frit_graph_add_output(graph, frit_format(arena, "y%d", i),
                              job.values[batch->outputs.items[i]->number]);
    return graph;
}

void frit_batch_graph_check(const frit_graph *graph, const frit_batch *batch,
                            frit_pattern pattern) {
    int64_t *sizes = FRIT_NEW(graph->arena, int64_t, graph->pool->symbols.count);
    for (int place = 0; place < pattern.count; place++)
        if (pattern.symbols[place] == place)
            sizes[symbol_for(graph, place)->tag] = llabs(pattern.numbers[place]);
    frit_sizes_check(graph->arena, graph, (frit_value_list){0}, sizes);
    for (int i = 0; i < batch->outputs.count; i++) {
        frit_value value = graph->outputs.items[i].value;
        frit_tensor recorded = frit_array_tensor(batch->outputs.items[i]);
        frit_tensor built = frit_type_at_sizes(value->type, sizes);
        if (!frit_value_awaits(value) && !frit_tensors_alike(&built, &recorded))
            frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED, "a shape depends on which are known");
    }
}
