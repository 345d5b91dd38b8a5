/* The steps that read extents. Each is a function of the driver, and is launched like a kernel of
 * one task. It needs no host, unless that has chosen to let memory grow. */
#include "graph/readings.h"

#include <inttypes.h>

#include "backend/emitter.h"

/* Collects the sums and products in `a` that might overflow, innermost first. */
static void find_risks(frit_table *seen, frit_expr a, frit_expr_list *risks) {
    if (frit_table_find_pointer(seen, a)) return;
    frit_table_put_pointer(seen, a, a);
    for (int i = 0; i < a->count; i++) find_risks(seen, a->operands[i], risks);
    if ((a->op == FRIT_SCALAR_ADD || a->op == FRIT_SCALAR_MUL) &&
        (a->range.min == INT64_MIN || a->range.max == INT64_MAX))
        FRIT_PUSH(seen->arena, risks, a);
}

const char *frit_c_guarded_value(frit_function *function, frit_expr a) {
    frit_expr_list risks = {0};
    find_risks(&(frit_table){.arena = function->text.arena}, a, &risks);
    frit_c_alone(function, a);
    for (int i = 0; i < risks.count; i++) {
        frit_expr risk = risks.items[i];
        const char *left = frit_c_named_value(function, risk->operands[0]);
        const char *right = frit_c_named_value(function, risk->operands[1]);
        frit_c_line(function, "if (__builtin_%s_overflow(%s, %s, &(int64_t){0})) return;",
                    risk->op == FRIT_SCALAR_ADD ? "add" : "mul", left, right);
    }
    return frit_c_named_value(function, a);
}

/* The fault is set beforehand, so that each way out but the last reports it. A region checks its
 * own requirements, and has all the room that it can need. */
void frit_c_reading(frit_function *function, const frit_host_call *reading) {
    const frit_graph *graph = function->module->graph;
    const frit_attributes *given = &reading->node->attributes;
    int epoch = frit_extent_epoch(graph, given->value); /* 0 in a region */
    frit_c_open_step(function, "read", reading->number);
    frit_c_line(function, "int64_t *size = call->sizes;");
    frit_c_fetch(function, FRIT_I64, "given", "buffers[0]");
    frit_c_line(function, "if (call->fault) return;");
    frit_c_line(function, "call->fault = %d;", reading->number + 1);
    frit_c_line(function, "call->fault_value = given;");
    const char *bound = frit_c_guarded_value(function, given->bound);
    if (given->bound->range.max > FRIT_MAX_ELEMENTS)
        frit_c_line(function, "if (%s > %" PRId64 ") return;", bound, FRIT_MAX_ELEMENTS);
    frit_c_line(function, "size[%d] = given < 0 ? 0 : given > %s ? %s : given;", given->value->tag,
                bound, bound);
    for (int i = 0; epoch && i < graph->requirements.count; i++) {
        frit_expr condition = graph->requirements.items[i].condition;
        if (frit_extent_epoch(graph, condition) == epoch)
            frit_c_line(function, "if (!%s) return;", frit_c_guarded_value(function, condition));
    }
    frit_c_line(function, "call->fault = 0;");
    if (epoch) frit_c_line(function, "if (call->grow) call->grow(call, %d);", epoch);
    frit_text_print(&function->text, "}\n\n");
}

static frit_expr scratch_of_epoch(const frit_module *module, int epoch) {
    frit_expr_list bytes = {0};
    for (int i = 0; i < module->run.kernels.count; i++) {
        frit_expr own = module->run.kernels.items[i].scratch_bytes;
        if (frit_extent_epoch(module->graph, own) == epoch) FRIT_PUSH(module->arena, &bytes, own);
    }
    return frit_expr_largest(module->pool, bytes.count, bytes.items);
}

static void write_need(frit_function *function, const char *field, frit_expr bytes) {
    frit_c_line(function, "needs->%s = %s;", field, frit_c_lone_value(function, bytes));
}

void frit_c_measure_epoch(frit_function *function) {
    const frit_module *module = function->module;
    frit_c_open_entry(function, "measure_epoch",
                      "const int64_t *size, int64_t epoch, frit_needs *needs");
    frit_c_extensions(function);
    for (int epoch = 0; epoch < module->run.epochs.count; epoch++) {
        const frit_pile *pile = &module->run.epochs.items[epoch];
        frit_c_levels(function, pile);
        frit_c_line(function, "if (epoch == %d) {", epoch);
        function->indent++;
        write_need(function, "workspace", pile->bytes);
        write_need(function, "scratch", scratch_of_epoch(module, epoch));
        frit_c_line(function, "return;");
        function->indent--;
        frit_c_line(function, "}");
    }
    frit_text_print(&function->text, "}\n");
}
