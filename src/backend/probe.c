#include "backend/probe.h"

#include "backend/emitter.h"

enum { ROUNDS = 4096, STREAMS = 4, STREAM_BYTES = 1 << 18 };

typedef struct probe {
    frit_text text;
    const char *type, *load, *store, *muladd;
    int lanes;
} probe;

/* The sums start from memory and end there, so the C compiler can neither merge nor drop them. */
static void open_kernel(probe *code, const char *name, int sums) {
    frit_text_print(&code->text,
                    "__attribute__((visibility(\"default\"))) void frit_probe_%s(frit_call *call, "
                    "void *const *buffers, char *scratch, int64_t first, int64_t last) {\n"
                    "    const float *data = buffers[0];\n",
                    name);
    for (int i = 0; i < sums; i++)
        frit_text_print(&code->text, "    %s r%d = %s(data + %d);\n", code->type, i, code->load,
                        i * code->lanes);
}

static void close_kernel(probe *code, int sums) {
    frit_text_print(&code->text, "    }\n    %s((float *)scratch, r0", code->store);
    for (int i = 1; i < sums; i++) frit_text_print(&code->text, " + r%d", i);
    frit_text_print(&code->text, ");\n}\n\n");
}

static void write_arithmetic(probe *code, int chains) {
    open_kernel(code, "arithmetic", chains + 1);
    frit_text_print(&code->text, "    for (int64_t i = first * %d; i < last * %d; i++) {\n", ROUNDS,
                    ROUNDS);
    for (int i = 0; i < chains; i++)
        frit_text_print(&code->text, "        r%d = %s(r%d, r%d, r%d);\n", i, code->muladd, i,
                        chains, chains);
    close_kernel(code, chains);
}

/* A core keeps more reads in flight over several streams than over one. */
static void write_memory(probe *code) {
    int length = STREAM_BYTES / (int)sizeof(float);
    open_kernel(code, "memory", STREAMS);
    frit_text_print(&code->text,
                    "    for (int64_t task = first; task < last; task++)\n"
                    "    for (int64_t i = 0; i < %d; i += %d) {\n",
                    length, code->lanes);
    for (int i = 0; i < STREAMS; i++)
        frit_text_print(&code->text, "        r%d += %s(data + (task * %d + %d) * %d + i);\n", i,
                        code->load, STREAMS, i, length);
    close_kernel(code, STREAMS);
}

frit_probes frit_generate_probes(frit_arena *arena, const frit_target *target) {
    frit_prelude prelude = frit_prelude_new(arena, target);
    int lanes = target->vector_bytes / (int)sizeof(float);
    int chains = target->vector_registers * 3 / 4;
    probe code = {.text = {.arena = arena}, .lanes = lanes};
    code.type = frit_c_type(&prelude, FRIT_F32, lanes);
    code.load = frit_c_helper(&prelude, "load", FRIT_F32, lanes);
    code.store = frit_c_helper(&prelude, "store", FRIT_F32, lanes);
    code.muladd = frit_c_helper(&prelude, "muladd", FRIT_F32, lanes);
    write_arithmetic(&code, chains);
    write_memory(&code);
    frit_probes probes = {.code.prelude = prelude.text.bytes,
                          .task_flops = (int64_t)2 * ROUNDS * chains * lanes,
                          .task_bytes = (int64_t)STREAMS * STREAM_BYTES};
    FRIT_PUSH(arena, &probes.code.parts, code.text.bytes);
    return probes;
}
