/* Kernels for GPUs, in the macros that each of dialects/ defines. The driver is C as ever, and its
 * function for a kernel only launches that. */
#include <inttypes.h>

#include "backend/emitter.h"

typedef struct interface {
    frit_text parameters, opening; /* of the kernel */
    frit_text addresses, numbers;  /* that its launch passes */
    int address_count, number_count;
} interface;

static void add_address(interface *face, const char *kind, const char *type, const char *name,
                        const char *address) {
    frit_text_print(&face->parameters, "%s\n    %s(%s, %s)", face->address_count++ ? "," : "", kind,
                    type, name);
    frit_text_print(&face->opening, "    OPEN_%s(%s, %s);\n", kind, type, name);
    frit_text_print(&face->addresses, "%s, ", address);
}

/* What is written is not `restrict`, which would let a compiler move its loads across a barrier. */
static void add_buffer(interface *face, frit_kernel_source *source, frit_function *entry,
                       frit_named_buffer named, int number) {
    const frit_buffer *buffer = named.buffer;
    const char *type = frit_c_element_type(buffer->dtype);
    if (buffer->storage == FRIT_IN_SHARED || buffer->storage == FRIT_IN_PRIVATE) {
        int64_t size = frit_buffer_size(entry->module->pool, buffer)->range.max;
        frit_text_print(&face->opening, "    %s%s b%d[%" PRId64 "] __attribute__((aligned(16)));\n",
                        buffer->storage == FRIT_IN_SHARED ? "SHARED " : "", type, number,
                        size > 0 ? size : 1);
        return;
    }
    add_address(face, named.written ? "BUFFER" : "READ_ONLY", type,
                frit_format(entry->text.arena, "b%d", number), frit_c_pass(source, entry, buffer));
}

static void write_body(frit_function *function, const frit_kernel *kernel) {
    if (kernel->heeds_faults && function->module->can_fault)
        frit_c_line(function, "if (status[0]) return;");
    if (!frit_expr_is_constant(kernel->row))
        frit_c_line(function, "const int64_t i%d = GROUP;", kernel->row->tag);
    frit_c_line(function, "const int64_t i%d = THREAD;", kernel->thread->tag);
    frit_c_registers(function, kernel);
    frit_c_block(function, &kernel->body);
    if (function->has_barrier) frit_c_line(function, "LAST_BARRIER;");
}

static void add_number(interface *face, const char *name, const char *value) {
    frit_text_print(&face->parameters, ",\n    int64_t %s", name);
    frit_text_print(&face->numbers, "%s, ", value);
    face->number_count++;
}

/* The last line before the launch is the head of a loop. */
static void repeat_launch(interface *face, frit_function *entry, frit_expr counter) {
    frit_c_line(entry, "for (int64_t launch = 0; launch < %s; launch++)",
                frit_c_lone_value(entry, counter->extent));
    add_number(face, frit_format(entry->text.arena, "i%d", counter->tag), "launch");
}

frit_kernel_source frit_gpu_kernel(frit_arena *arena, frit_prelude *host, frit_prelude *device,
                                   const frit_module *module, const frit_kernel *kernel) {
    frit_function loops = frit_function_new(device, module),
                  entry = frit_function_new(host, module);
    interface face = {{.arena = arena}, {.arena = arena}, {.arena = arena}, {.arena = arena}, 0, 0};
    frit_kernel_source source = {0};
    loops.text.arena = entry.text.arena = arena;
    write_body(&loops, kernel);
    add_address(&face, "BUFFER", "int64_t", "status", "call->gpu->status");
    for (int i = 0; i < loops.buffers.count; i++)
        add_buffer(&face, &source, &entry, loops.buffers.items[i], i);
    for (int i = 0; i < loops.numbers.count; i++)
        add_number(&face, frit_format(arena, "n%d", i),
                   frit_c_lone_value(&entry, loops.numbers.items[i]));
    if (kernel->launch && kernel->launch->extent) repeat_launch(&face, &entry, kernel->launch);
    int threads = (int)kernel->thread->extent->number.integer;
    source.qualifier = frit_format(arena, "KERNEL(%d) ", threads);
    source.loops = frit_format(arena, "%s) {\n%s%s", face.parameters.bytes, face.opening.bytes,
                               frit_text_string(&loops.text));
    source.offsets = frit_text_string(&entry.text);
    source.passed =
        frit_format(arena, "%d, last, %d, %d,\n        (void *[]){%s}, (int64_t[]){%s0}", threads,
                    face.address_count, face.number_count, face.addresses.bytes,
                    frit_text_string(&face.numbers));
    return source;
}

const char *frit_gpu_name_kernel(frit_prelude *device, frit_kernel_source source, int number) {
    frit_text_print(&device->text, "%skernel_%d(%s}\n\n", source.qualifier, number, source.loops);
    return frit_format(device->text.arena,
                       "void frit_kernel_%d(frit_call *call, void *const *buffers, char *scratch, "
                       "int64_t first, int64_t last) {\n"
                       "    const int64_t *size = call->sizes;\n"
                       "%s"
                       "    call->gpu->launch(call, &(frit_dispatch){%d, %s});\n"
                       "}\n\n",
                       number, source.offsets, number, source.passed);
}
