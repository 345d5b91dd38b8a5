#include "runtime/program.h"

#include <stdlib.h>

#include "derive/derive.h"
#include "graph/readings.h"
#include "runtime/message.h"
#include "runtime/prebuilt.h"
#include "runtime/replicas.h"
#include "runtime/sizes.h"

/* Copying the graph has checked the types of the weights that have data. */
static frit_weight_entry *find_weight(frit_arena *arena, const frit_node *node) {
    frit_weight_entry *entry = frit_weights_find(node->graph->weights, node->attributes.name);
    if (entry) return entry;
    frit_raise(frit_arena_error(arena), FRIT_ERROR_ARGUMENT, "%s%sweight: %s has no data",
               FRIT_ORIGIN(node->origin), frit_quoted(arena, node->attributes.name));
}

static const frit_type *largest_outputs(const frit_graph *graph) {
    frit_type *types = FRIT_NEW(graph->arena, frit_type, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++)
        types[i] = frit_type_ceiling(graph, graph->outputs.items[i].value->type);
    return types;
}

static frit_table names_of(frit_arena *arena, frit_port_list ports) {
    frit_table names = {.arena = arena};
    for (int i = 0; i < ports.count; i++)
        frit_table_put_name(&names, ports.items[i].name, &ports.items[i]);
    return names;
}

static void take_inputs(frit_program *program) {
    const frit_graph *graph = program->graph;
    for (int i = 0; i < graph->inputs.count; i++)
        FRIT_PUSH(graph->arena, &program->inputs, graph->inputs.items[i]);
    frit_value_list written = frit_written_weights(graph, graph->arena);
    for (int i = 0; i < written.count; i++) {
        frit_weight_entry *entry = find_weight(graph->arena, written.items[i]->node);
        FRIT_PUSH(graph->arena, &program->loose, (frit_loose_weight){entry, program->inputs.count});
        FRIT_PUSH(graph->arena, &program->inputs, (frit_port){entry->name, written.items[i]});
        if (entry->replaceable) continue;
        frit_weights_thaw(graph->weights, &program->error, entry);
        entry->only_for_writing = true;
    }
}

typedef FRIT_LIST(frit_weight_entry *) entries;

/* Adds those that are only read to those that are written. */
static void list_loose_weights(frit_program *program, frit_arena *work, entries used) {
    frit_table listed = {.arena = work};
    for (int i = 0; i < program->loose.count; i++)
        frit_table_put_pointer(&listed, program->loose.items[i].entry, program);
    for (int i = 0; i < used.count; i++) {
        if (!used.items[i]->replaceable || frit_table_find_pointer(&listed, used.items[i]))
            continue;
        frit_table_put_pointer(&listed, used.items[i], program);
        FRIT_PUSH(program->arena, &program->loose, (frit_loose_weight){used.items[i], -1});
    }
}

/* Here, and not for the first context, too little memory can be named. */
static void reserve_replicas(frit_program *program) {
    for (int i = 0; i < program->loose.count; i++)
        (void)frit_replica_address(&program->error, program->loose.items[i].entry,
                                   program->native->gpu->device);
}

typedef struct request {
    frit_program *program;
    const frit_graph *graph;
    frit_choices choices;
} request;

static void build(void *data) {
    request *asked = data;
    frit_program *program = asked->program;
    frit_arena *arena = program->arena, *work = frit_arena_child(arena);
    frit_choices *choices = &asked->choices;
    choices->threads = frit_thread_count(&program->error, choices->threads);
    program->choices = (frit_choices){
        .device = choices->device,
        .settings = choices->settings,
        .cache = choices->cache ? frit_format(arena, "%s", choices->cache) : NULL,
        .threads = choices->threads,
    };

    frit_graph *graph = frit_pipeline_run(arena, asked->graph, choices, FRIT_STAGE_GRAPH).graph;
    program->graph = graph = frit_settle_derivatives(graph);
    if (!program->graph->outputs.count && !program->graph->effects.count)
        frit_raise(&program->error, FRIT_ERROR_ARGUMENT, "the graph has no outputs");
    frit_node_list nodes = frit_graph_all_nodes(program->graph, work);
    program->symbolic_shapes = frit_symbolic_shapes(graph);
    program->shapes_by_epoch = frit_shapes_by_epoch(graph);
    program->allowances = frit_allowances_of(graph);
    program->largest_outputs = largest_outputs(graph);
    program->input_names = names_of(arena, graph->inputs);
    program->output_names = names_of(arena, graph->outputs);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == FRIT_OP_EXTERNAL)
            frit_external_of(&program->error, nodes.items[i]);
    entries used = {0};
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == FRIT_OP_WEIGHT)
            FRIT_PUSH(work, &used, find_weight(work, nodes.items[i]));
    take_inputs(program);
    list_loose_weights(program, work, used);

    if (choices->device.driver && (choices->library || choices->targets))
        frit_raise(&program->error, FRIT_ERROR_ARGUMENT,
                   "%s is for the cpu, and the device is a GPU",
                   choices->library ? "an exported library" : "a target");
    if (!choices->device.is_reference)
        program->native = choices->library
                              ? frit_prebuilt_create(arena, graph, choices)
                              : frit_native_create(arena, graph, asked->graph, choices);
    if (choices->device.driver) reserve_replicas(program);
    for (int i = 0; i < used.count; i++) {
        if (!program->native) frit_weight_tensor(used.items[i]); /* copy it now, if it needs that */
        used.items[i]->in_use = true;
    }
    frit_arena_free(work);
}

frit_program *frit_program_create(frit_error *error, const frit_graph *graph,
                                  const frit_choices *choices) {
    frit_program *program = calloc(1, sizeof *program);
    if (program) program->arena = frit_arena_new(&program->error);
    if (!program || !program->arena) {
        free(program);
        frit_raise(error, FRIT_ERROR_MEMORY, "out of memory");
    }
    program->references = 1;
    program->turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (frit_try(&program->error, build, &(request){program, graph, *choices})) return program;
    frit_error_set(error, program->error.status, "%s", program->error.message);
    frit_program_release(program);
    frit_raise_again(error);
}

void frit_program_release(frit_program *program) {
    if (!program || atomic_fetch_sub(&program->references, 1) > 1) return;
    frit_arena_free(program->arena);
    free(program);
}

static void release(void *program) {
    frit_program_release(program);
}

frit_program *frit_program_in(frit_arena *owner, const frit_graph *graph,
                              const frit_choices *choices) {
    frit_program *program = frit_program_create(frit_arena_error(owner), graph, choices);
    frit_arena_defer(owner, release, program);
    return program;
}

void frit_program_hold(const frit_program *program, frit_arena *holder) {
    frit_program *counted = (frit_program *)program;
    counted->references++;
    frit_arena_defer(holder, release, counted);
}

frit_needs frit_program_measure(frit_arena *arena, const frit_program *program,
                                const int64_t *sizes) {
    frit_needs needs = {0};
    frit_sizes_check(arena, program->graph, program->symbolic_shapes, sizes);
    if (program->native && program->native->prebuilt) {
        frit_prebuilt_measure(program->native->prebuilt, sizes, &needs);
    } else if (program->native) {
        program->native->measure(sizes, &needs);
    }
    return needs;
}
