/* The extensions that share a capacity are in place all together, or not at all. Any that is not
 * is bound like another tensor, and so is copied through the context if need be. */
#include "runtime/extensions.h"

/* The positions of `axis` that the strides leave room for, if they are of that kind. */
static int64_t capacity_of(const frit_strided *memory, int axis) {
    const frit_tensor *tensor = &memory->tensor;
    int64_t position = frit_dtypes[tensor->dtype].size;
    for (int inner = axis + 1; inner < tensor->rank; inner++) position *= tensor->shape[inner];
    for (int outer = axis - 1; outer >= 0 && position; outer--)
        if (tensor->shape[outer] > 1) return memory->strides[outer] / position;
    return tensor->shape[axis];
}

/* Whether it is the start of a row-major array that is this long along `axis`. */
static bool has_capacity(const frit_strided *memory, int axis, int64_t capacity) {
    const frit_tensor *tensor = &memory->tensor;
    int64_t stride = frit_dtypes[tensor->dtype].size;
    for (int i = tensor->rank - 1; i >= 0; i--)
        if ((tensor->shape[i] > 1 && memory->strides[i] != stride) ||
            __builtin_mul_overflow(stride, i == axis ? capacity : tensor->shape[i], &stride))
            return false;
    return capacity >= tensor->shape[axis] && memory->aligned;
}

static bool is_in_place(const frit_context *context, const frit_extension_entry *entry,
                        int64_t capacity) {
    const frit_socket *output = &context->outputs.sockets[entry->output];
    const frit_strided *start = &context->inputs.sockets[entry->input].memory,
                       *whole = &output->memory;
    if (!output->bound || frit_dtype_is_packed(whole->tensor.dtype)) return false;
    if (context->team.call.gpu &&
        !(output->on_device && context->inputs.sockets[entry->input].on_device))
        return false;
    if (!whole->bytes) return true;
    return has_capacity(whole, entry->axis, capacity) &&
           !frit_claims_meet(&context->outputs.claims, whole->span, entry->output) &&
           (!start->bytes || (start->tensor.data == whole->tensor.data &&
                              has_capacity(start, entry->axis, capacity)));
}

void frit_context_find_capacities(frit_context *context) {
    if (context->program->allowances.symbols.count) return; /* a run may need its inputs twice */
    const frit_extension_entry *first = context->needs.extensions,
                               *end = first ? first + context->needs.extension_count : NULL;
    int64_t *capacities = context->team.call.capacities;
    for (const frit_extension_entry *entry = first; entry != end; entry++)
        capacities[entry->capacity] = 1;
    for (const frit_extension_entry *entry = first; entry != end; entry++) {
        const frit_socket *output = &context->outputs.sockets[entry->output];
        int64_t own = output->bound ? capacity_of(&output->memory, entry->axis) : 0;
        if (own > capacities[entry->capacity]) capacities[entry->capacity] = own;
    }
    for (const frit_extension_entry *entry = first; entry != end; entry++)
        if (!is_in_place(context, entry, capacities[entry->capacity]))
            capacities[entry->capacity] = 0;
    for (const frit_extension_entry *entry = first; entry != end; entry++)
        context->inputs.sockets[entry->input].extended =
            context->outputs.sockets[entry->output].extended = capacities[entry->capacity] > 0;
}
