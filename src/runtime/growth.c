#include "runtime/growth.h"

#include "graph/readings.h"
#include "runtime/mirrors.h"
#include "runtime/sizes.h"

enum { MOST_BYTES_AHEAD = 1 << 30 };

static void *reserve_output(frit_context *context, int index, frit_type type) {
    frit_tensor tensor = frit_type_at_sizes(type, context->sizes);
    return frit_room_reserve(&context->outputs.sockets[index].store, context->arena,
                             frit_tensor_bytes(&tensor));
}

void *frit_context_place_awaited(frit_context *context, int index) {
    if (context->host.grow) return NULL;
    return reserve_output(context, index, context->program->largest_outputs[index]);
}

/* ---- During a run ---- */

typedef struct growth {
    frit_context *context;
    int epoch;
} growth;

static void make_room(void *data) {
    const growth *job = data;
    frit_context *context = job->context;
    const frit_program *program = context->program;
    frit_side *outputs = &context->outputs;
    for (int i = 0; i < outputs->count; i++) {
        frit_type type = outputs->ports[i].value->type;
        if (frit_type_epoch(program->graph, type) != job->epoch) continue;
        outputs->data[i] = reserve_output(context, i, type);
        if (context->team.call.gpu)
            frit_mirror_output(context, i, outputs->sockets[i].store.capacity);
    }
    if (!program->native) return;
    frit_needs needs;
    program->native->measure_epoch(context->sizes, job->epoch, &needs);
    frit_team_enlarge(&context->team, context->arena, needs.workspace, needs.scratch);
}

static void grow(void *learner, int epoch) {
    frit_context *context = learner;
    const frit_program *program = context->program;
    frit_sizes_check_limits(context->arena, program->graph, program->shapes_by_epoch[epoch],
                            context->sizes);
    if (!frit_try(&context->error, make_room, &(growth){context, epoch}))
        frit_raise_at_reading(context->arena, program->graph, epoch - 1, context->sizes);
}

static void learn(void *learner, frit_expr symbol, int64_t size) {
    frit_context *context = learner;
    const frit_graph *graph = context->program->graph;
    int epoch = frit_extent_epoch(graph, symbol);
    context->sizes[symbol->tag] = size;
    frit_sizes_check_epoch(context->arena, graph, epoch, context->sizes);
    if (context->host.grow) grow(context, epoch);
}

/* ---- Before it ---- */

static bool bounds_are_moderate(frit_context *context) {
    const frit_program *program = context->program;
    if (!program->native || !frit_shapes_fit(program->symbolic_shapes, context->sizes))
        return false;
    program->native->measure(context->sizes, &context->needs);
    double bytes = (double)context->needs.workspace + (double)context->needs.scratch;
    for (int i = 0; i < context->outputs.count; i++) {
        frit_tensor largest = frit_type_at_sizes(program->largest_outputs[i], context->sizes);
        if (context->outputs.sockets[i].awaits) bytes += (double)frit_tensor_bytes(&largest);
    }
    return bytes <= MOST_BYTES_AHEAD;
}

void frit_context_foresee(frit_context *context) {
    const frit_program *program = context->program;
    if (!program->graph->readings.count || (program->native && program->native->prebuilt)) {
        context->needs = frit_program_measure(context->arena, program, context->sizes);
        return;
    }
    frit_sizes_check(context->arena, program->graph, program->shapes_by_epoch[0], context->sizes);
    context->host.learner = context;
    context->host.learn = learn;
    context->host.grow = bounds_are_moderate(context) ? NULL : grow;
    if (context->host.grow && program->native)
        program->native->measure_epoch(context->sizes, 0, &context->needs);
}
