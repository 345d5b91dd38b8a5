#include "runtime/native.h"

#include "eval/eval.h"
#include "runtime/library.h"
#include "runtime/prebuilt.h"
#include "runtime/prepare.h"
#include "runtime/sizes.h"
#include "runtime/stopwatch.h"

/* What a message needs from a node that can fault, once its graph is gone. */
typedef struct frit_fault_site {
    frit_node node;   /* only the op, the origin and the message */
    frit_expr extent; /* of the axis that a `take` indexes; or the symbol that is read */
} frit_fault_site;

/* Likewise what the host needs to do a node. */
typedef struct frit_call_site {
    frit_node node;   /* without its operands and results, but for their numbers */
    frit_types types; /* of those */
} frit_call_site;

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
        } else if (node->op == FRIT_OP_READ_EXTENT) {
            site->extent = frit_rewrite(into_pool, node->attributes.value);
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
    native->calls_user = nodes.count > 0;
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
    frit_team *team;
    const frit_host *host;
    frit_error *error;
    const int64_t *sizes;
    const frit_call_site *site; /* of the call being made */
    void *const *buffers;
    int epoch; /* that room is being made for */
} service;

/* The host gets copies of a GPU's tensors, unless a kernel before it has faulted. */
static void serve_gpu(const service *job, frit_tensor *tensors) {
    const frit_node *node = &job->site->node;
    frit_call *call = &job->team->call;
    frit_station *station = frit_station_of(call);
    if (!frit_station_is_sound(call)) return;
    frit_arena *arena = frit_arena_renew(&station->visit, station->arena);
    int count = node->operand_count + node->result_count;
    for (int i = 0; i < count; i++) {
        size_t bytes = frit_tensor_bytes(&tensors[i]);
        tensors[i].data = frit_allocate_data(arena, bytes);
        if (i < node->operand_count)
            frit_device_move(job->error, station->queue, FRIT_DOWNLOAD, tensors[i].data,
                             job->buffers[i], bytes);
    }
    frit_host_serve(job->host, job->error, node, tensors, job->sizes);
    for (int i = node->operand_count; i < count; i++)
        frit_device_move(job->error, station->queue, FRIT_UPLOAD, job->buffers[i], tensors[i].data,
                         frit_tensor_bytes(&tensors[i]));
}

static void serve(void *data) {
    const service *job = data;
    const frit_node *node = &job->site->node;
    frit_tensor tensors[FRIT_MAX_HOST_TENSORS];
    for (int i = 0; i < node->operand_count + node->result_count; i++) {
        tensors[i] = frit_type_at_sizes(job->site->types.items[i], job->sizes);
        tensors[i].data = job->buffers[i];
    }
    if (job->native->gpu) {
        serve_gpu(job, tensors);
    } else {
        frit_host_serve(job->host, job->error, node, tensors, job->sizes);
    }
}

/* An error stops here, since it must not unwind through generated code. */
static void call_host(frit_call *call, int64_t number, void *const *buffers) {
    service *job = call->host_state;
    job->site = &job->native->calls[number];
    job->buffers = buffers;
    if (!frit_try(job->error, serve, job)) call->fault = -1;
}

static void make_room(void *data) {
    const service *job = data;
    job->host->grow(job->host->learner, job->epoch);
}

static void grow(frit_call *call, int64_t epoch) {
    service *job = call->host_state;
    job->epoch = (int)epoch;
    if (!frit_try(job->error, make_room, job)) call->fault = -1;
}

static void raise_fault(const frit_native *native, const frit_call *call, const frit_host *host,
                        frit_error *error) {
    if (!call->fault) return;
    if (call->fault < 0) frit_raise_again(error);

    FRIT_ASSERT(error, call->fault > 0 && call->fault <= native->fault_count);
    const frit_fault_site *site = &native->faults[call->fault - 1];
    if (site->node.op == FRIT_OP_CHECK) frit_raise_check_fault(error, &site->node);
    int64_t extent = 0;
    (void)frit_expr_evaluate(site->extent, call->sizes, &extent);
    if (site->node.op == FRIT_OP_READ_EXTENT) {
        if (host && host->learn)
            host->learn(host->learner, site->extent, extent); /* names the requirement */
        frit_raise(error, FRIT_ERROR_UNSUPPORTED, "an extent overflows once \"%s\" is read",
                   site->extent->name);
    }
    frit_raise_index_fault(error, &site->node, call->fault_value, extent);
}

static void take_steps(void *data) {
    const service *job = data;
    if (job->team->stopwatch) {
        frit_stopwatch_run(job->team, job->native->run);
    } else {
        job->native->run(&job->team->call);
    }
}

void frit_native_run(const frit_native *native, frit_team *team, const frit_host *host,
                     frit_error *error) {
    service job = {
        .native = native, .team = team, .host = host, .error = error, .sizes = team->call.sizes};
    team->call.host = call_host;
    team->call.grow = host->grow ? grow : NULL;
    team->call.host_state = &job;
    team->call.constants = native->constants;
    team->call.prepared = native->prepared;
    team->call.fault = 0;
    if (native->prebuilt) {
        frit_prebuilt_run(native->prebuilt, team, error);
    } else if (native->gpu) {
        frit_station_run(team, native->run, native->counts);
    } else if (native->calls_user) {
        take_steps(&job);
    } else {
        frit_team_gather(team, take_steps, &job);
    }
    team->call.host_state = NULL;
    raise_fault(native, &team->call, host, error);
}

/* ---- Loading ---- */

/* Contexts may have streams of their own, so this waits. */
static void prepare_on_gpu(frit_native *native, frit_arena *arena, frit_team *team,
                           frit_entry_function *entry, size_t bytes) {
    frit_queue queue = frit_station_of(&team->call)->queue;
    team->call.prepared = native->prepared = frit_device_allocate(arena, queue.device, bytes);
    frit_station_run(team, entry, (frit_counts){0});
    if (!team->call.fault) queue.device->driver->wait(frit_arena_error(arena), queue);
}

static void prepare_on_cpu(frit_native *native, frit_arena *arena, frit_team *team,
                           frit_entry_function *entry, size_t bytes, frit_preparation preparation) {
    team->call.constants = native->constants = preparation.constants;
    team->call.prepared = native->prepared = frit_allocate_data(arena, bytes);
    frit_preparation_run(&preparation, team, entry);
}

/* Preparing depends on no symbol, so any sizes will do. */
static void prepare(frit_native *native, frit_arena *arena, const frit_plan *plan,
                    const frit_weights *weights, frit_entry_function *entry, int threads) {
    frit_team team = {.call.sizes = FRIT_NEW(plan->arena, int64_t, plan->pool->symbols.count)};
    for (int i = 0; i < plan->pool->symbols.count; i++) team.call.sizes[i] = 1;
    frit_needs needs = {0};
    native->measure(team.call.sizes, &needs);
    if (native->gpu) frit_station_new(plan->arena, native->gpu, &team);
    frit_team_equip(&team, plan->arena, threads, needs.prepare_workspace, needs.prepare_scratch);
    if (native->gpu) {
        prepare_on_gpu(native, arena, &team, entry, (size_t)needs.prepared);
    } else {
        prepare_on_cpu(native, arena, &team, entry, (size_t)needs.prepared,
                       frit_preparation_of(arena, plan, weights));
    }
    raise_fault(native, &team.call, NULL, frit_arena_error(arena));
}

/* Returns the library that launches them. */
static void *load_kernels(frit_native *native, frit_arena *arena, frit_device *device,
                          const frit_choices *choices, const frit_plan *plan,
                          const frit_weights *weights) {
    const frit_module *module = frit_lower(plan);
    frit_code code = frit_generate_c(module);
    native->gpu = frit_gpu_code_load(arena, device, choices, module, &code, weights);
    native->counts = (frit_counts){plan->pool->symbols.count, plan->graph->inputs.count,
                                   plan->graph->outputs.count};
    return frit_library_of_code(arena, choices, &code);
}

frit_native *frit_native_create(frit_arena *arena, frit_graph *copy, const frit_graph *graph,
                                const frit_choices *choices) {
    frit_pool *pool = copy->pool;
    const frit_target *target = choices->settings.target;
    frit_place place = choices->device;
    frit_device *device =
        place.driver ? place.driver->open(frit_arena_error(arena), place.number) : NULL;
    if (!device && !frit_target_runs_here(target))
        frit_raise(frit_arena_error(arena), FRIT_ERROR_UNSUPPORTED,
                   "this processor cannot run code for the target %s; its own is %s", target->name,
                   frit_target_native()->name);

    frit_native *native = FRIT_NEW(arena, frit_native, 1);
    frit_arena *work = frit_arena_child(arena);
    frit_pipeline made = frit_pipeline_run(work, graph, choices, FRIT_STAGE_PLAN);
    frit_expr_list symbols = made.graph->pool->symbols;
    FRIT_ASSERT(frit_arena_error(arena), symbols.count == pool->symbols.count);
    for (int tag = 0; tag < symbols.count; tag++)
        FRIT_ASSERT(frit_arena_error(arena),
                    symbols.items[tag]->hash == pool->symbols.items[tag]->hash);
    frit_rewriter into_pool = frit_rewriter_into(work, pool);
    keep_faults(native, arena, &into_pool, made.plan->faults);
    keep_calls(native, copy, &into_pool, made.plan->calls);
    void *library = device ? load_kernels(native, arena, device, choices, made.plan, graph->weights)
                           : frit_library_of_plan(arena, choices, made.plan);

    frit_entry_function *prepare_entry;
    frit_library_find(arena, library, "frit_entry_measure", &native->measure);
    if (copy->readings.count)
        frit_library_find(arena, library, "frit_entry_measure_epoch", &native->measure_epoch);
    frit_library_find(arena, library, "frit_entry_prepare", &prepare_entry);
    frit_library_find(arena, library, "frit_entry_run", &native->run);
    prepare(native, arena, made.plan, graph->weights, prepare_entry, choices->threads);
    frit_arena_free(work);
    return native;
}
