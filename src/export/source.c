/* model.c: the code that frit runs itself, once for each target, between two templates. */
#include <inttypes.h>
#include <string.h>

#include "base/embedded.h"
#include "export/shipment.h"
#include "graph/readings.h"

/* For each flag of a target: the arguments of has_feature(), and the bits of XCR0 that it needs. */
static const struct {
    const char *flag, *place;
    unsigned state;
} features[] = {
    {"-mfma", "1, 0, ECX, 12", 0x06},      {"-mf16c", "1, 0, ECX, 29", 0x06},
    {"-mavx2", "7, 0, EBX, 5", 0x06},      {"-mavx512f", "7, 0, EBX, 16", 0xe6},
    {"-mavx512dq", "7, 0, EBX, 17", 0xe6}, {"-mavx512bw", "7, 0, EBX, 30", 0xe6},
    {"-mavx512vl", "7, 0, EBX, 31", 0xe6},
};

/* When the code can be built, for the preprocessor. */
static const char *architecture_of(const frit_edition *edition) {
    frit_instruction_set set = edition->module->target->instructions;
    return set == FRIT_PORTABLE ? "1"
           : set == FRIT_NEON   ? "defined(__aarch64__)"
                                : "defined(__x86_64__)";
}

static void write_processor_test(frit_text *text, const frit_edition *edition) {
    frit_text_print(text, "static int runs_here%s(void) {\n", edition->scope);
    unsigned state = 0;
    for (const char *const *flag = edition->module->target->compiler_flags; *flag; flag++) {
        int i = 0;
        while (i < FRIT_COUNT(features) && strcmp(features[i].flag, *flag) != 0) i++;
        FRIT_ASSERT(frit_arena_error(text->arena), i < FRIT_COUNT(features));
        frit_text_print(text, "    if (!has_feature(%s)) return 0; /* %s */\n", features[i].place,
                        *flag + 2);
        state |= features[i].state;
    }
    frit_text_print(text, "    return %s;\n}\n\n",
                    state ? frit_format(text->arena, "system_keeps(0x%02x)", state) : "1");
}

/* Only these functions may use the target's instructions. */
static void write_section(frit_text *text, const frit_edition *edition) {
    frit_text sets = {.arena = text->arena};
    for (const char *const *flag = edition->module->target->compiler_flags; *flag; flag++)
        frit_text_print(&sets, "%s%s", sets.length ? "," : "", *flag + 2);
    if (sets.length)
        frit_text_print(
            text,
            "#ifdef __clang__\n"
            "#pragma clang attribute push(__attribute__((target(\"%s\"))), apply_to = function)\n"
            "#else\n#pragma GCC push_options\n#pragma GCC target(\"%s\")\n#endif\n\n",
            sets.bytes, sets.bytes);
    frit_text_print(text, "%s\n", edition->section.text);
    if (sets.length)
        frit_text_print(text, "#ifdef __clang__\n#pragma clang attribute pop\n"
                              "#else\n#pragma GCC pop_options\n#endif\n\n");
}

static void write_variant(frit_text *text, const frit_edition *edition) {
    const char *scope = edition->scope;
    frit_text_print(
        text,
        "#if %s\n"
        "    {\"%s\", 0x%016" PRIx64 "u, runs_here%s, frit_entry_measure%s,\n"
        "     frit_entry_prepare%s, frit_entry_run%s, explain_fault%s, constants%s, %d, %" PRId64
        "},\n"
        "#endif\n",
        architecture_of(edition), edition->module->target->name, edition->stamp, scope, scope,
        scope, scope, scope, scope, edition->plan->constants.count, edition->packed);
}

static void write_editions(frit_text *text, const frit_shipment *shipment) {
    frit_text variants = {.arena = text->arena};
    for (int i = 0; i < shipment->editions.count; i++) {
        const frit_edition *edition = &shipment->editions.items[i];
        frit_text_print(text, "/* ---- The code for %s ---- */\n\n#if %s\n",
                        edition->module->target->name, architecture_of(edition));
        write_section(text, edition);
        write_processor_test(text, edition);
        frit_write_constants(text, shipment, edition);
        frit_text_print(text, "#endif\n\n");
        write_variant(&variants, edition);
    }
    frit_text_print(text, "static const frit_variant variants[] = {\n%s    {.run = NULL}};\n\n",
                    variants.bytes);
}

static const char *symbol_rows(const frit_graph *graph) {
    frit_text rows = {.arena = graph->arena};
    for (int tag = 0; tag < graph->pool->symbols.count; tag++) {
        frit_expr symbol = graph->pool->symbols.items[tag];
        frit_text_print(&rows, "{%s, %d}, ", frit_c_string(rows.arena, symbol->name),
                        frit_symbol_is_read(graph, symbol));
    }
    return frit_text_string(&rows);
}

static const char *capacity_places(const frit_shipment *shipment) {
    frit_text places = {.arena = shipment->arena};
    for (int i = 0, next = shipment->graph->pool->symbols.count; i < FRIT_MAX_CAPACITIES; i++)
        frit_text_print(&places, "%s%d", i ? ", " : "", shipment->capacities[i] ? next++ : -1);
    return places.bytes;
}

static const char *numbers(const frit_shipment *shipment) {
    const struct {
        const char *name;
        int64_t value;
    } all[] = {
        {"SYMBOL_COUNT", shipment->graph->pool->symbols.count},
        {"TRAINED_COUNT", shipment->trained.count},
        {"MOST_CONSTANTS", shipment->most_constants},
        {"POINTERS_BYTES", shipment->pointers_bytes},
        {"PREPARE_BUFFERS", shipment->preparing.buffers},
        {"PREPARE_SCRATCH", shipment->preparing.scratch},
        {"DATA_BYTES", shipment->data_bytes},
    };
    frit_text text = {.arena = shipment->arena};
    for (int i = 0; i < FRIT_COUNT(all); i++)
        frit_text_print(&text, "#define %s %" PRId64 "\n", all[i].name, all[i].value);
    return text.bytes;
}

const char *frit_source_text(const frit_shipment *shipment) {
    frit_arena *arena = shipment->arena;
    frit_text text = {.arena = arena}, architectures = {.arena = arena};
    int most_arguments = 1;
    for (int i = 0; i < shipment->editions.count; i++) {
        const frit_edition *edition = &shipment->editions.items[i];
        frit_text_print(&architectures, "%s%s", i ? " || " : "", architecture_of(edition));
        if (edition->section.most_arguments > most_arguments)
            most_arguments = edition->section.most_arguments;
    }
    const frit_hole holes[] = {
        {"architectures", architectures.bytes},
        {"opening", frit_c_opening},
        {"interpreter", frit_c_interpreter(arena, most_arguments)},
        {"exported", frit_text_of_exported},
        {"crew", frit_text_of_crew},
        {"checksum", frit_text_of_checksum},
        {"numbers", numbers(shipment)},
        {"symbols", symbol_rows(shipment->graph)},
        {"capacities", capacity_places(shipment)},
        {"stamp", shipment->weights_stamp},
        {NULL, NULL},
    };
    frit_text_print(&text, "%s", frit_fill(shipment, frit_text_of_opening_c, holes));
    frit_write_sizes(&text, shipment);
    frit_write_trained(&text, shipment);
    write_editions(&text, shipment);
    frit_text_print(&text, "%s", frit_fill(shipment, frit_text_of_closing_c, holes));
    return text.bytes;
}
