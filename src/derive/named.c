#include "derive/named.h"

#include <limits.h>
#include <string.h>

#include "derive/derive.h"
#include "graph/externals.h"

static frit_value_list grad(frit_graph *graph, int count, const frit_value *in) {
    return frit_derive_grad(graph, in[0], (frit_values){count - 1, in + 1});
}

static frit_value_list vjp(frit_graph *graph, int count, const frit_value *in) {
    return frit_derive_vjp(graph, (frit_values){1, in}, in + 1, (frit_values){count - 2, in + 2});
}

static frit_value_list jvp(frit_graph *graph, int count, const frit_value *in) {
    if (count % 2 == 0)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "jvp: the last x has no tangent");
    frit_value_list inputs = {0}, tangents = {0};
    for (int i = 1; i < count; i += 2) {
        FRIT_PUSH(graph->arena, &inputs, in[i]);
        FRIT_PUSH(graph->arena, &tangents, in[i + 1]);
    }
    return frit_derive_jvp(graph, (frit_values){1, in}, (frit_values){inputs.count, inputs.items},
                           tangents.items);
}

static frit_value_list stop_gradient(frit_graph *graph, int count, const frit_value *in) {
    (void)count;
    frit_value_list results = {0};
    FRIT_PUSH(graph->arena, &results, frit_op_stop_gradient(graph, in[0]));
    return results;
}

typedef struct row {
    frit_op_description is;
    frit_value_list (*build)(frit_graph *graph, int count, const frit_value *in);
} row;

/* clang-format off */
static const row rows[] = {
    {{"grad", "composition", "loss, x, ...",
      "For each x, the gradient of a real loss of rank 0", 2, INT_MAX}, grad},
    {{"vjp", "composition", "y, cotangent, x, ...",
      "For each x, its cotangent, given that of y: reverse mode", 3, INT_MAX}, vjp},
    {{"jvp", "composition", "y, x, tangent, ...",
      "The tangent of y, given one for each x: forward mode", 3, INT_MAX}, jvp},
    {{"stop_gradient", "composition", "x",
      "x, as a value that no derivative passes through", 1, 1}, stop_gradient},
};
/* clang-format on */

int frit_catalogue_count(void) {
    return frit_named_op_count() + FRIT_COUNT(rows);
}

frit_op_description frit_catalogue_op(int index) {
    int below = frit_named_op_count();
    return index < below ? frit_named_op(index) : rows[index - below].is;
}

frit_value_list frit_build_op(frit_graph *graph, const char *name, int operand_count,
                              const frit_value *operands, const frit_attributes *attributes) {
    bool has_attributes = attributes && attributes->given;
    if (frit_external_find(graph, name)) {
        if (has_attributes)
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: an external op takes no attributes",
                            name);
        frit_attributes named = {.given = FRIT_HAS(NAME), .name = name};
        return frit_build_named(graph, "external", operand_count, operands, &named);
    }
    for (const row *op = rows; op < rows + FRIT_COUNT(rows); op++) {
        if (strcmp(op->is.name, name) != 0) continue;
        if (has_attributes || operand_count < op->is.fewest || operand_count > op->is.most)
            frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: its form is `%s %s`", name, name,
                            op->is.signature);
        return op->build(graph, operand_count, operands);
    }
    return frit_build_named(graph, name, operand_count, operands, attributes);
}
