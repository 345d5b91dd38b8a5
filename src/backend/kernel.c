/* Kernels as C. The loops go in a function whose buffers are `restrict` parameters, which is the
 * one place where C compilers trust that word; a second function has the signature of the ABI. */
#include "backend/emitter.h"

/* A constant or a name, for what is used many times. */
static const char *settled_value(frit_function *function, frit_expr a) {
    return (frit_expr_is_constant(a) ? frit_c_value
                                     : frit_c_named_value)(function, frit_c_alone(function, a));
}

static void write_body(frit_function *function, const frit_block *block) {
    function->indent++;
    frit_c_block(function, block);
    function->indent--;
}

static void write_loop(frit_function *function, const frit_statement *loop) {
    const char *begin = frit_c_lone_value(function, loop->begin);
    const char *end = settled_value(function, loop->end);
    int tag = loop->subject->tag;
    if (loop->unroll)
        frit_c_line(function, "#pragma %sunroll %d", frit_is_on_gpu(function) ? "" : "GCC ",
                    loop->unroll);
    frit_c_line(function, "for (int64_t i%d = %s; i%d < %s; i%d++) {", tag, begin, tag, end, tag);
    write_body(function, &loop->body);
    frit_c_line(function, "}");
}

static void write_branch(frit_function *function, const frit_statement *branch) {
    if (frit_expr_is(branch->subject, true)) {
        frit_c_line(function, "{");
    } else {
        frit_c_line(function, "if (%s) {", frit_c_lone_value(function, branch->subject));
    }
    write_body(function, &branch->body);
    if (branch->otherwise.count) frit_c_line(function, "} else {");
    write_body(function, &branch->otherwise);
    frit_c_line(function, "}");
}

static void write_assignments(frit_function *function, frit_assignments assignments) {
    const char **values = FRIT_NEW(function->text.arena, const char *, assignments.count);
    frit_c_start_statement(function);
    for (int i = 0; i < assignments.count; i++) {
        frit_listing_count(&function->listing, assignments.items[i].value);
        frit_expr place = assignments.items[i].place;
        for (int j = 0; j < place->count; j++)
            frit_listing_count(&function->listing, place->operands[j]);
    }
    for (int i = 0; i < assignments.count; i++)
        values[i] = (assignments.count > 1 ? frit_c_named_value
                                           : frit_c_value)(function, assignments.items[i].value);
    for (int i = 0; i < assignments.count; i++)
        frit_c_store(function, assignments.items[i].place, values[i]);
}

static void write_fault(frit_function *function, const frit_statement *fault) {
    bool on_gpu = frit_is_on_gpu(function);
    frit_c_line(function, "%s = %s;", on_gpu ? "status[1]" : "call->fault_value",
                frit_c_lone_value(function, fault->subject));
    frit_c_line(function, "%s = %d;", on_gpu ? "status[0]" : "call->fault", fault->fault + 1);
    if (!on_gpu) frit_c_line(function, "return;");
}

static void write_statement(frit_function *function, const frit_statement *statement) {
    switch (statement->kind) {
    case FRIT_LOOP: write_loop(function, statement); break;
    case FRIT_BRANCH: write_branch(function, statement); break;
    case FRIT_LET:
        frit_c_line(function, "const int64_t i%d = %s;", statement->subject->tag,
                    frit_c_lone_value(function, statement->begin));
        break;
    case FRIT_ASSIGN: write_assignments(function, statement->assignments); break;
    case FRIT_PREFETCH:
        frit_c_line(function, "__builtin_prefetch(&%s, 0, 2);",
                    frit_c_element(function, frit_c_alone(function, statement->subject)));
        break;
    case FRIT_FAULT: write_fault(function, statement); break;
    case FRIT_EXCHANGE:
        frit_c_line(function, "r%d = EXCHANGE(r%d, %d);", statement->subject->tag,
                    statement->begin->tag, (int)statement->end->number.integer);
        break;
    case FRIT_BARRIER:
        frit_c_line(function, "BARRIER;");
        function->has_barrier = true;
        break;
    }
}

void frit_c_block(frit_function *function, const frit_block *block) {
    for (int i = 0; i < block->count; i++) write_statement(function, block->items[i]);
}

void frit_c_registers(frit_function *function, const frit_kernel *kernel) {
    for (int i = 0; i < kernel->registers.count; i++) {
        frit_expr local = kernel->registers.items[i];
        frit_c_line(function, "%s r%d;", frit_c_type(function->prelude, local->dtype, local->lanes),
                    local->tag);
    }
}

static void write_rows(frit_function *function, const frit_kernel *kernel) {
    frit_c_registers(function, kernel);
    if (frit_expr_is_constant(kernel->row)) {
        frit_c_block(function, &kernel->body);
        return;
    }
    const char *rows = settled_value(function, kernel->row->extent),
               *each = settled_value(function, kernel->rows_per_task);
    int tag = kernel->row->tag;
    frit_c_line(function, "for (int64_t i%d = first * %s; i%d < last * %s && i%d < %s; i%d++) {",
                tag, each, tag, each, tag, rows, tag);
    write_body(function, &kernel->body);
    frit_c_line(function, "}");
}

const char *frit_c_pass(frit_kernel_source *source, frit_function *entry,
                        const frit_buffer *buffer) {
    frit_arena *arena = entry->text.arena;
    if (buffer->storage == FRIT_IN_SCRATCH)
        return frit_format(arena, "(void *)(scratch + %s)",
                           frit_c_lone_value(entry, buffer->offset));
    FRIT_PUSH(entry->module->arena, &source->arguments, buffer);
    return frit_format(arena, "buffers[%d]", source->arguments.count - 1);
}

frit_kernel_source frit_c_kernel(frit_arena *arena, frit_prelude *prelude,
                                 const frit_module *module, const frit_kernel *kernel) {
    frit_function loops = frit_function_new(prelude, module),
                  entry = frit_function_new(prelude, module);
    frit_text parameters = {.arena = arena}, arguments = {.arena = arena};
    frit_kernel_source source = {.qualifier = kernel->is_crowded ? "CROWDED " : ""};
    loops.text.arena = entry.text.arena = arena;
    write_rows(&loops, kernel);
    for (int i = 0; i < loops.buffers.count; i++) {
        const frit_buffer *buffer = loops.buffers.items[i].buffer;
        frit_text_print(&parameters, ",\n    %s%s *restrict b%d",
                        loops.buffers.items[i].written ? "" : "const ",
                        frit_c_element_type(buffer->dtype), i);
        frit_text_print(&arguments, ", %s", frit_c_pass(&source, &entry, buffer));
    }
    source.loops = frit_format(arena, "%s) {\n%s", frit_text_string(&parameters),
                               frit_text_string(&loops.text));
    source.offsets = frit_text_string(&entry.text);
    source.passed = frit_text_string(&arguments);
    return source;
}

const char *frit_c_name_kernel(const frit_prelude *prelude, frit_kernel_source source, int number) {
    frit_arena *arena = prelude->text.arena;
    const char *name = frit_format(arena, "%d%s", number, prelude->scope);
    return frit_format(
        arena,
        "%sstatic void loops_%s(frit_call *call, const int64_t *restrict size, "
        "int64_t first, int64_t last%s}\n\n"
        "%svoid frit_kernel_%s(frit_call *call, void *const *buffers, char *scratch, "
        "int64_t first, int64_t last) {\n"
        "    const int64_t *size = call->sizes;\n"
        "%s"
        "    loops_%s(call, size, first, last%s);\n"
        "}\n\n",
        source.qualifier, name, source.loops, *prelude->scope ? "static " : "", name,
        source.offsets, name, source.passed);
}
