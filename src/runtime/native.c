#include "runtime/native.h"

#include <string.h>

#include "eval/eval.h"
#include "graph/weights.h"
#include "runtime/library.h"
#include "runtime/sizes.h"
#include "runtime/stopwatch.h"

/* What a message needs from a node that can fault, once its graph is gone. */
typedef struct frit_fault_site {
    frit_node node;   /* only the op, the origin and the message */
    frit_expr extent; /* of the axis that a `take` indexes */
} frit_fault_site;

/* Likewise what the host needs to do a node. */
typedef struct frit_call_site {
    frit_node node;   /* without its operands and results, but for their numbers */
    frit_types types; /* of those */
} frit_call_site;

static void keep_constants(frit_native *native, frit_arena *arena, const frit_weights *weights,
                           frit_node_list nodes) {
    native->constants = FRIT_NEW(arena, void *, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        const frit_node *node = nodes.items[i];
        if (node->op == FRIT_OP_WEIGHT) {
            native->constants[i] = frit_weights_find(weights, node->attributes.name)->tensor.data;
            continue;
        }
        frit_tensor literal = frit_type_at_sizes(node->results[0].type, NULL);
        size_t bytes = frit_tensor_bytes(&literal);
        native->constants[i] = frit_allocate_data(arena, bytes);
        if (bytes) memcpy(native->constants[i], node->attributes.values, bytes);
    }
}

static void keep_faults(frit_native *native, frit_arena *arena, frit_rewriter *into_pool,
                        frit_node_list nodes) {
    native->faults = FRIT_NEW(arena, frit_fault_site, nodes.count);
    native->fault_count = nodes.count;
    for (int i = 0; i < nodes.count; i++) {
        const frit_node *node = nodes.items[i];
        frit_fault_site *site = &native->faults[i];
        site->node.op = node->op;
        if (node->origin) site->node.origin = frit_format(arena, "%s", node->origin);
        if (node->op == FRIT_OP_CHECK) {
            site->node.attributes.message = frit_format(arena, "%s", node->attributes.message);
        } else {
            frit_expr extent = node->operands[0]->type.shape[node->attributes.axis];
            site->extent = frit_rewrite(into_pool, extent);
        }
    }
}

static void keep_calls(frit_native *native, frit_graph *copy, frit_rewriter *into_pool,
                       frit_node_list nodes) {
    frit_arena *arena = copy->arena;
    native->calls = FRIT_NEW(arena, frit_call_site, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        const frit_node *node = nodes.items[i];
        frit_attributes attributes = node->attributes;
        attributes.seen = frit_types_seen(node->graph->arena, node);
        attributes.given |= FRIT_HAS(SEEN);
        frit_node bare = {.op = node->op,
                          .graph = copy,
                          .operand_count = node->operand_count,
                          .result_count = node->result_count,
                          .attributes = frit_attributes_copy(arena, &attributes, into_pool),
                          .origin = node->origin ? frit_format(arena, "%s", node->origin) : NULL};
        native->calls[i] = (frit_call_site){bare, frit_types_unpack(arena, bare.attributes.seen)};
    }
}

/* ---- Running ---- */

typedef struct service {
    const frit_native *native;
    const frit_host *host;
    frit_error *error;
    const int64_t *sizes;
    const frit_call_site *site; /* of the call being made */
    void *const *buffers;
} service;

static void serve(void *data) {
    const service *job = data;
    const frit_node *node = &job->site->node;
    frit_tensor tensors[FRIT_MAX_HOST_TENSORS];
    for (int i = 0; i < node->operand_count + node->result_count; i++) {
        tensors[i] = frit_type_at_sizes(job->site->types.items[i], job->sizes);
        tensors[i].data = job->buffers[i];
    }
    frit_host_serve(job->host, job->error, node, tensors, job->sizes);
}

/* An error stops here, since it must not unwind through generated code. */
static void call_host(frit_call *call, int64_t number, void *const *buffers) {
    service *job = call->host_state;
    job->site = &job->native->calls[number];
    job->buffers = buffers;
    if (!frit_try(job->error, serve, job)) call->fault = -1;
}

static void enter(const frit_native *native, frit_entry_function *entry, frit_team *team,
                  frit_error *error) {
    frit_call *call = &team->call;
    call->constants = native->constants;
    call->prepared = native->prepared;
    call->fault = 0;
    if (team->stopwatch) {
        frit_stopwatch_run(team, entry);
    } else {
        entry(call);
    }
    if (!call->fault) return;
    if (call->fault < 0) frit_raise(error, error->status, "%s", error->message);

    FRIT_ASSERT(error, call->fault > 0 && call->fault <= native->fault_count);
    const frit_fault_site *site = &native->faults[call->fault - 1];
    if (site->node.op == FRIT_OP_CHECK) frit_raise_check_fault(error, &site->node);
    int64_t extent = 0;
    (void)frit_expr_evaluate(site->extent, call->sizes, &extent);
    frit_raise_index_fault(error, &site->node, call->fault_value, extent);
}

void frit_native_run(const frit_native *native, frit_team *team, const frit_host *host,
                     frit_error *error) {
    service job = {.native = native, .host = host, .error = error, .sizes = team->call.sizes};
    team->call.host = call_host;
    team->call.host_state = &job;
    enter(native, native->run, team, error);
    team->call.host_state = NULL;
}

/* ---- Loading ---- */

/* Preparing depends on no symbol, so any sizes will do. */
static void prepare(frit_native *native, frit_entry_function *entry, frit_arena *arena,
                    int symbol_count, int threads) {
    frit_arena *work = frit_arena_child(arena);
    int64_t *sizes = FRIT_NEW(work, int64_t, symbol_count);
    for (int i = 0; i < symbol_count; i++) sizes[i] = 1;
    frit_needs needs = {0};
    native->measure(sizes, &needs);
    native->prepared = frit_allocate_data(arena, (size_t)needs.prepared);

    frit_team team = {.call.sizes = sizes};
    frit_team_equip(&team, work, threads, needs.prepare_workspace, needs.prepare_scratch);
    enter(native, entry, &team, frit_arena_error(arena));
    frit_arena_free(work);
}

frit_native *frit_native_create(frit_arena *arena, frit_graph *copy, const frit_graph *graph,
                                const frit_choices *choices) {
    frit_pool *pool = copy->pool;
    const frit_target *target = choices->settings.target;
    if (!frit_target_runs_here(target))
        frit_raise(frit_arena_error(arena), FRIT_ERROR_UNSUPPORTED,
                   "this processor cannot run code for the target %s; its own is %s", target->name,
                   frit_target_native()->name);

    frit_native *native = FRIT_NEW(arena, frit_native, 1);
    frit_arena *work = frit_arena_child(arena);
    frit_pipeline made = frit_pipeline_run(work, graph, choices, FRIT_STAGE_SOURCE);
    frit_expr_list symbols = made.graph->pool->symbols;
    FRIT_ASSERT(frit_arena_error(arena), symbols.count == pool->symbols.count);
    for (int tag = 0; tag < symbols.count; tag++)
        FRIT_ASSERT(frit_arena_error(arena),
                    symbols.items[tag]->hash == pool->symbols.items[tag]->hash);
    frit_rewriter into_pool = frit_rewriter_into(work, pool);
    keep_constants(native, arena, graph->weights, made.plan->constants);
    keep_faults(native, arena, &into_pool, made.plan->faults);
    keep_calls(native, copy, &into_pool, made.plan->calls);
    void *library = frit_library_load(arena, choices, &made.code);
    frit_arena_free(work);

    frit_entry_function *prepare_entry;
    frit_library_find(arena, library, "frit_entry_measure", &native->measure);
    frit_library_find(arena, library, "frit_entry_prepare", &prepare_entry);
    frit_library_find(arena, library, "frit_entry_run", &native->run);
    prepare(native, prepare_entry, arena, pool->symbols.count, choices->threads);
    return native;
}
