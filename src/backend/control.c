/* Branches and loops. A region is a function like the entry points, and the step that runs it
 * points the call at the region's inputs, outputs and workspace. So slices are read and stacked
 * where they lie, and a carried value is updated in place, or else goes to and fro between its
 * result and a spare. */
#include "graph/control.h"

#include "backend/emitter.h"
#include "graph/readings.h"

/* One control step, whose buffers are its operands, results and spares, and last the room. */
typedef struct control {
    frit_function *function;
    const frit_host_call *call;
    const frit_node *node;
    int first_result, carried;
} control;

static const char *bytes_of(const control *c, frit_value value) {
    frit_type type = value->type;
    frit_expr count = frit_expr_product(c->node->graph->pool, type.rank, type.shape);
    return frit_c_lone_value(c->function, frit_expr_times(count, frit_dtypes[type.dtype].size));
}

static frit_value input_of(const control *c, int index) {
    return c->node->region->inputs.items[index].value;
}

static const char *region_name(const control *c, int region) {
    return frit_format(c->function->text.arena, "region_%d_%d%s", c->call->number, region,
                       c->function->prelude->scope);
}

void frit_c_guards(frit_function *function, const frit_plan *region, int epoch) {
    for (int i = 0; i < region->guards.count; i++) {
        frit_guard guard = region->guards.items[i];
        if (frit_extent_epoch(region->graph, guard.condition) != epoch) continue;
        frit_c_line(function, "call->fault = %d;", guard.fault + 1);
        frit_c_line(function, "if (!%s) return;", frit_c_guarded_value(function, guard.condition));
        frit_c_line(function, "call->fault = 0;");
    }
}

/* ---- Carried values ---- */

static void write_copy(const control *c, int carried) {
    const char *bytes = bytes_of(c, input_of(c, carried));
    int result = c->first_result + carried;
    frit_c_line(c->function, "%sbuffers[%d], in[%d], %s);",
                frit_drives_gpu(c->function) ? "call->gpu->copy(call, " : "copy_bytes(", result,
                carried, bytes);
}

static bool is_in_place(const control *c, int carried) {
    return c->call->regions[0]->in_place[carried];
}

static void start_carried(const control *c) {
    for (int k = 0; k < c->carried; k++) {
        if (!is_in_place(c, k)) continue;
        write_copy(c, k);
        frit_c_line(c->function, "in[%d] = buffers[%d];", k, c->first_result + k);
    }
}

/* `odd` is true in the iterations that write the results, and false in those that write spares. */
static void write_iteration(const control *c, const char *odd) {
    int first = frit_first_yielded(c->node), spare = c->first_result + c->node->result_count;
    for (int k = 0; k < c->carried; k++)
        if (!is_in_place(c, k))
            frit_c_line(c->function, "out[%d] = buffers[%s ? %d : %d];", first + k, odd,
                        c->first_result + k, spare++);
    frit_c_line(c->function, "%s(call);", region_name(c, 0));
    for (int k = 0; k < c->carried; k++)
        if (!is_in_place(c, k)) frit_c_line(c->function, "in[%d] = out[%d];", k, first + k);
}

static void end_loop(const control *c) {
    c->function->indent--;
    frit_c_line(c->function, "}");
}

static void finish_carried(const control *c) {
    for (int k = 0; k < c->carried; k++)
        if (!is_in_place(c, k)) write_copy(c, k);
}

/* ---- The ops ---- */

static void write_branch(const control *c) {
    frit_c_fetch(c->function, c->node->operands[0]->type.dtype, "holds", "buffers[0]");
    frit_c_line(c->function, "if (!call->fault) (holds ? %s : %s)(call);", region_name(c, 0),
                region_name(c, 1));
}

static void write_while(const control *c) {
    frit_function *function = c->function;
    frit_c_fetch(function, c->node->operands[0]->type.dtype, "starts", "buffers[0]");
    if (frit_drives_gpu(function)) {
        frit_c_line(function, "out[0] = call->gpu->status + %d;",
                    FRIT_FIRST_CONDITION + c->call->number);
    } else {
        frit_c_line(function, "out[0] = &(%s){0};",
                    frit_c_element_type(c->node->region->outputs.items[0].value->type.dtype));
    }
    frit_c_line(function, "for (int odd = 1; starts && !call->fault; odd = !odd) {");
    function->indent++;
    write_iteration(c, "odd");
    frit_c_fetch(function, c->node->region->outputs.items[0].value->type.dtype, "goes_on",
                 "out[0]");
    frit_c_line(function, "if (!goes_on) break;");
    end_loop(c);
}

static void write_slice(const control *c, const char *side, int place, int buffer,
                        frit_value slice) {
    const char *bytes = bytes_of(c, slice);
    frit_c_line(c->function, "%s[%d] = (char *)buffers[%d] + %s * (%s);", side, place, buffer,
                c->node->attributes.descending ? "(left - 1)" : "(length - left)", bytes);
}

/* The last iteration writes the results, so that nothing is left to copy. */
static void write_loop(const control *c) {
    const frit_graph *region = c->node->region;
    frit_c_line(c->function, "const int64_t length = %s;",
                frit_c_lone_value(c->function, c->node->attributes.length));
    frit_c_line(c->function, "for (int64_t left = length; left > 0 && !call->fault; left--) {");
    c->function->indent++;
    for (int i = c->carried; i < region->inputs.count; i++)
        if (frit_input_is_sliced(c->node, i)) write_slice(c, "in", i, i, input_of(c, i));
    for (int r = c->carried; r < region->outputs.count; r++)
        write_slice(c, "out", r, c->first_result + r, region->outputs.items[r].value);
    write_iteration(c, "left % 2");
    end_loop(c);
}

static void write_offer(const control *c) {
    frit_c_offer(c->function, c->call, region_name(c, 0));
}

static void write_pointers(const control *c, const char *name, int first, int count) {
    frit_text list = {.arena = c->function->text.arena};
    for (int i = first; i < first + count; i++) frit_text_print(&list, "buffers[%d], ", i);
    frit_c_line(c->function, "void *%s[] = {%s0};", name, frit_text_string(&list));
}

static void write_step(const control *c) {
    frit_function *function = c->function;
    const frit_node *node = c->node;
    frit_c_open_step(function, "control", c->call->number);
    frit_c_line(function, "const int64_t *size = call->sizes;");
    frit_c_line(function, "(void)size;");
    frit_c_line(function, "void *const *inputs = call->inputs, *const *outputs = call->outputs;");
    frit_c_line(function, "char *workspace = call->workspace;");
    write_pointers(c, "in", frit_first_passed(node), node->region->inputs.count);
    write_pointers(c, "out", c->first_result - frit_first_yielded(node),
                   node->region->outputs.count);
    frit_c_line(function, "call->inputs = in, call->outputs = out, call->workspace = buffers[%d];",
                c->call->buffers.count - 1);
    start_carried(c);
    (frit_call_is_offer(c->call)  ? write_offer
     : node->op == FRIT_OP_BRANCH ? write_branch
     : node->op == FRIT_OP_WHILE  ? write_while
                                  : write_loop)(c);
    finish_carried(c);
    frit_c_line(function, "call->inputs = inputs, call->outputs = outputs;");
    frit_c_line(function, "call->workspace = workspace, call->step = %d;", c->call->next_step);
    frit_text_print(&function->text, "}\n\n");
}

void frit_c_control(frit_function *function, const frit_launch *launch) {
    const frit_host_call *call = launch->kernel->host;
    control c = {function, call, call->node, call->node->operand_count,
                 frit_carried_count(call->node)};
    for (int r = 0; r < call->region_count; r++) {
        frit_c_own_steps(function, launch->regions[r]);
        frit_text_print(&function->text, "static void %s(frit_call *call) {\n", region_name(&c, r));
        frit_c_line(function, "call->step = %d;", call->regions[r]->first_step);
        frit_c_routine(function, &launch->kernel->regions[r], launch->regions[r]);
    }
    write_step(&c);
}
