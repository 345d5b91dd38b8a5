#include "runtime/mirrors.h"

#include "runtime/replicas.h"
#include "runtime/sizes.h"

static void set_up_side(frit_context *context, frit_side *side, const frit_queue *queue) {
    side->addresses = FRIT_NEW(context->arena, void *, side->count);
    for (int i = 0; i < side->count; i++) side->sockets[i].mirror.queue = queue;
}

void frit_mirrors_set_up(frit_context *context) {
    const frit_program *program = context->program;
    frit_station *station = frit_station_new(context->arena, program->native->gpu, &context->team);
    set_up_side(context, &context->inputs, &station->queue);
    set_up_side(context, &context->outputs, &station->queue);
    context->team.call.inputs = context->inputs.addresses;
    context->team.call.outputs = context->outputs.addresses;
    context->leases = FRIT_NEW(context->arena, frit_lease *, program->loose.count);
    for (int i = 0; i < program->loose.count; i++)
        context->leases[i] =
            frit_lease_new(context->arena, program->loose.items[i].entry, station->queue.device);
}

void frit_mirrors_set_stream(frit_context *context, void *stream) {
    frit_station *station = frit_station_of(&context->team.call);
    if (station && station->queue.stream != stream)
        for (int i = 0; i < context->program->loose.count; i++)
            frit_lease_finish(&context->error, context->leases[i]);
    frit_queue_set_stream(&context->error, station ? &station->queue : NULL, stream);
}

void *frit_place_on_device(frit_context *context, const frit_side *side, int index) {
    const frit_socket *socket = &side->sockets[index];
    const frit_strided *memory = &socket->memory;
    frit_device *device = socket->mirror.queue->device;
    const char *name = side->ports[index].name;
    if (memory->bytes && !memory->dense && !socket->extended)
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "%s \"%s\" is on the device, so it must be dense and row-major, or an aligned "
                   "cache that this program can grow in place",
                   side->noun, name);
    if (memory->bytes && device->driver->holds &&
        !device->driver->holds(device, memory->tensor.data, memory->span.end - memory->span.begin))
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "%s \"%s\" does not lie within memory of the device", side->noun, name);
    return memory->tensor.data;
}

static bool is_usable(const frit_socket *socket, bool is_in_the_way) {
    return frit_is_on_device(socket) &&
           (socket->extended || (socket->memory.aligned && !is_in_the_way));
}

static void send_input(frit_context *context, int index) {
    frit_side *inputs = &context->inputs;
    frit_socket *socket = &inputs->sockets[index];
    inputs->addresses[index] = inputs->data[index];
    bool must_stay = socket->written && context->rehearses;
    if (is_usable(socket, must_stay || frit_input_may_change(context, index))) return;
    inputs->addresses[index] =
        frit_room_reserve(&socket->mirror, context->arena, socket->memory.bytes);
    frit_device_move(&context->error, *socket->mirror.queue,
                     frit_is_on_device(socket) ? FRIT_WITHIN_DEVICE : FRIT_UPLOAD,
                     inputs->addresses[index], inputs->data[index], socket->memory.bytes);
}

void frit_mirror_output(frit_context *context, int index, size_t bytes) {
    frit_side *outputs = &context->outputs;
    frit_socket *socket = &outputs->sockets[index];
    outputs->addresses[index] =
        is_usable(socket, frit_claims_meet(&outputs->claims, socket->memory.span, index))
            ? outputs->data[index]
            : frit_room_reserve(&socket->mirror, context->arena, bytes);
}

static void send_weight(frit_context *context, int index) {
    int input = context->program->loose.items[index].input;
    bool writes = input >= 0 && frit_writes_replicas(context);
    void *address = frit_lease_use(&context->error, context->leases[index],
                                   frit_station_of(&context->team.call)->queue.stream, writes);
    if (writes) context->inputs.addresses[input] = address;
}

void frit_mirrors_send_inputs(frit_context *context) {
    for (int i = 0; i < frit_socketed_inputs(context); i++) send_input(context, i);
}

void frit_mirrors_send(frit_context *context) {
    for (int i = 0; i < context->program->loose.count; i++) send_weight(context, i);
    for (int i = 0; i < context->outputs.count; i++)
        if (context->outputs.data[i]) /* or else it is given room during the run */
            frit_mirror_output(context, i, frit_tensor_bytes(&context->outputs.tensors[i]));
}

static void bring_back(frit_context *context, const frit_side *side, int index) {
    const frit_socket *socket = &side->sockets[index];
    frit_tensor tensor = frit_type_at_sizes(side->ports[index].value->type, context->sizes);
    frit_device_move(&context->error, *socket->mirror.queue,
                     frit_is_on_device(socket) ? FRIT_WITHIN_DEVICE : FRIT_DOWNLOAD,
                     side->data[index], side->addresses[index], frit_tensor_bytes(&tensor));
}

void frit_mirrors_bring_back(frit_context *context) {
    for (int i = 0; i < context->outputs.count; i++) bring_back(context, &context->outputs, i);
    for (int i = 0; i < frit_socketed_inputs(context); i++) {
        const frit_socket *socket = &context->inputs.sockets[i];
        if (socket->written && !(context->rehearses && frit_is_on_device(socket)))
            bring_back(context, &context->inputs, i);
    }
}
