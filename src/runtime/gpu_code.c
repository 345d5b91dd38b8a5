#include "runtime/gpu_code.h"

#include <string.h>

#include "runtime/cache.h"
#include "runtime/replicas.h"
#include "runtime/sizes.h"

typedef struct building {
    frit_device *device;
    const char *source;
} building;

static frit_bytes build(frit_arena *arena, void *data) {
    const building *job = data;
    return job->device->driver->build(arena, job->device, job->source);
}

static void **load_kernels(frit_arena *arena, frit_arena *work, frit_device *device,
                           const frit_choices *choices, const frit_code *code) {
    const frit_driver *driver = device->driver;
    frit_bytes bytes = {code->device_source, strlen(code->device_source)};
    if (!code->kernel_count) return NULL;
    if (code->needs_f64 && !device->has_f64)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_UNSUPPORTED,
                   "the program computes in f64, which %s lacks", device->model);
    if (driver->build)
        bytes = frit_cache_provide_bytes(work, choices->cache, driver->builder(work, device),
                                         code->device_source, build,
                                         &(building){device, code->device_source});
    return driver->load(arena, device, bytes, code->kernel_count);
}

static void send_constant(frit_gpu_code *gpu, frit_arena *arena, const frit_plan *plan,
                          const frit_buffer *buffer, const frit_weights *weights) {
    const frit_node *node = buffer->node;
    frit_weight_entry *entry =
        node->op == FRIT_OP_WEIGHT ? frit_weights_find(weights, node->attributes.name) : NULL;
    if (entry && entry->replaceable) {
        gpu->constants[buffer->slot] =
            frit_replica_address(frit_arena_error(arena), entry, gpu->device);
        return;
    }
    frit_tensor tensor =
        entry ? frit_weight_tensor(entry) : frit_type_at_sizes(node->results->type, NULL);
    size_t bytes = frit_tensor_bytes(&tensor);
    void *address = gpu->constants[buffer->slot] = frit_device_allocate(
        frit_is_read_when_running(buffer) ? arena : plan->arena, gpu->device, bytes);
    frit_device_move(frit_arena_error(arena), (frit_queue){.device = gpu->device}, FRIT_UPLOAD,
                     address, entry ? tensor.data : node->attributes.values, bytes);
    if (entry && entry->source) frit_file_evict(entry->source->file, entry->source->part);
}

frit_gpu_code *frit_gpu_code_load(frit_arena *arena, frit_device *device,
                                  const frit_choices *choices, const frit_module *module,
                                  const frit_code *code, const frit_weights *weights) {
    const frit_plan *plan = module->run.plan;
    frit_gpu_code *gpu = FRIT_NEW(arena, frit_gpu_code, 1);
    *gpu = (frit_gpu_code){
        .device = device,
        .kernels = load_kernels(arena, module->arena, device, choices, code),
        .constants = FRIT_NEW(arena, void *, plan->constants.count),
        .status_words = FRIT_FIRST_CONDITION + plan->control_count,
        .can_fault = module->can_fault,
        .is_straight = !plan->calls.count && plan->control_count == plan->offer_count &&
                       !plan->graph->readings.count,
    };
    for (int id = 0; id < plan->buffers.count; id++) {
        const frit_buffer *buffer = plan->buffers.items[id];
        if (buffer->storage == FRIT_IN_CONSTANT && buffer->readers.count)
            send_constant(gpu, arena, plan, buffer, weights);
    }
    return gpu;
}
