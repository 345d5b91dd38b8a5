#include "eval/host.h"

static int64_t size_read(frit_error *error, const frit_node *node, const frit_tensor *tensor,
                         const int64_t *sizes) {
    int64_t size = *(const int64_t *)tensor->data, bound;
    if (!frit_expr_evaluate(node->attributes.bound, sizes, &bound) || bound > FRIT_MAX_ELEMENTS)
        frit_raise(error, FRIT_ERROR_UNSUPPORTED, "the bound of an extent is more than 2^48");
    return size < 0 ? 0 : size > bound ? bound : size;
}

void frit_host_serve(const frit_host *host, frit_error *error, const frit_node *node,
                     const frit_tensor *tensors, const int64_t *sizes) {
    frit_invocation call = {.error = error,
                            .operand_count = node->operand_count,
                            .result_count = node->result_count,
                            .tensors = tensors};
    const char *name = frit_ops[node->op].name;
    if (node->op == FRIT_OP_EXTERNAL) {
        const frit_external *external = frit_external_of(error, node);
        name = external->name;
        external->function(&call, external->data);
    } else if (node->op == FRIT_OP_PRINT && host && host->printer) {
        host->printer(&call, node->attributes.message, host->printer_data);
    } else if (node->op == FRIT_OP_READ_EXTENT && host) {
        host->learn(host->learner, node->attributes.value, size_read(error, node, tensors, sizes));
    }
    if (call.failed) frit_raise_within(error, "%s%s%s: ", FRIT_ORIGIN(node->origin), name);
}
