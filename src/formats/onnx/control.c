/* Operators that hold graphs. */
#include "formats/onnx/node.h"

static const Frit__Onnx__Graph *branch_of(frit_onnx_node *node, const char *name) {
    const Frit__Onnx__Graph *branch = frit_onnx_subgraph(node, name);
    if (branch->n_outputs != (size_t)node->output_count)
        FRIT_ONNX_INVALID(node, "it has %d outputs, but its %s has %zu", node->output_count, name,
                          branch->n_outputs);
    return branch;
}

/* Only the branch that is taken is built: the other may make no sense at these ranks. */
static frit_value branch(frit_onnx_node *node) {
    const Frit__Onnx__Graph *branches[] = {branch_of(node, "else_branch"),
                                           branch_of(node, "then_branch")};
    frit_onnx_scalar_input(node, 0, FRIT_BOOL);
    frit_expr condition = frit_onnx_known_input(node, 0).items[0];
    if (!frit_expr_is_constant(condition))
        FRIT_ONNX_UNSUPPORTED(node, "a condition that depends on symbols is not supported");
    const frit_onnx_binding *outputs =
        frit_onnx_import_subgraph(node->importer, branches[frit_expr_is(condition, true)], 0, NULL);
    for (int i = 0; i < node->output_count; i++) frit_onnx_give_any(node, i, outputs[i]);
    return node->outputs[0];
}

/* clang-format off */
const frit_onnx_operator frit_onnx_control[] = {
    {"If", branch, FRIT_KIND_BOOL, 0},
    {0},
};
/* clang-format on */
