/* The steps of an export, in order. */

#include <string.h>

#include "base/embedded.h"
#include "derive/derive.h"
#include "export/shipment.h"
#include "graph/readings.h"
#include "runtime/library.h"
#include "runtime/message.h"
#include "runtime/prebuilt.h"
#include "runtime/program.h"

static _Noreturn void refuse(const frit_graph *graph, const frit_node *node, const char *reason) {
    frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED, "%s%s%s", FRIT_ORIGIN(node->origin), reason);
}

/* One as large as 2^24 says only that the size fits a float, unless it is the user's own. */
static bool has_bound(const frit_graph *graph, const frit_choices *choices,
                      const frit_attributes *reading) {
    for (int i = 0; i < choices->limits.count; i++)
        if (strcmp(choices->limits.items[i].symbol, reading->value->name) == 0) return true;
    return frit_extent_ceiling(graph, reading->bound)->range.min < FRIT_MAX_ELEMENTS ||
           frit_extent_ceiling(graph, reading->value)->range.min < 1 << 24;
}

static void check_allowances(const frit_graph *graph) {
    frit_expr_list allowances = frit_allowances_of(graph).symbols;
    if (!allowances.count) return;
    frit_text flags = {.arena = graph->arena};
    for (int i = 0; i < allowances.count; i++)
        frit_text_print(&flags, " --shape %s=SIZE", allowances.items[i]->name);
    frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED,
               "an extent in a branch or a loop has no bound, but exported code allocates nothing; "
               "fix each allowance, as with%s",
               frit_text_string(&flags));
}

static void check_graph(const frit_graph *graph, const frit_choices *choices) {
    frit_arena *arena = graph->arena;
    if (!graph->outputs.count && !graph->effects.count)
        frit_raise(graph->error, FRIT_ERROR_ARGUMENT, "the graph has no outputs");
    frit_node_list nodes = frit_graph_all_nodes(graph, arena);
    for (int i = 0; i < nodes.count; i++) {
        const frit_node *node = nodes.items[i];
        if (node->op == FRIT_OP_PRINT)
            refuse(graph, node, "print: exported code prints nothing; make the tensor an output");
        if (node->op == FRIT_OP_EXTERNAL)
            refuse(graph, node,
                   frit_format(arena,
                               "exported code cannot call the external op %s; export the parts "
                               "before and after it as two programs",
                               frit_quoted(arena, node->attributes.name)));
    }
    check_allowances(graph);
    for (int i = 0; i < graph->readings.count; i++) {
        frit_expr symbol = graph->readings.items[i]->attributes.value;
        if (!has_bound(graph, choices, &graph->readings.items[i]->attributes))
            refuse(graph, graph->readings.items[i],
                   frit_format(arena,
                               "the extent %s comes from data and has no bound, but exported code "
                               "allocates nothing; state its largest size, as with --limit %s=SIZE",
                               frit_quoted(arena, symbol->name), symbol->name));
    }
}

/* All have one namespace, which the command line of main.c needs. */
static void name_members(frit_shipment *shipment) {
    frit_arena *arena = shipment->arena;
    const frit_graph *graph = shipment->graph;
    frit_table taken = {.arena = arena};
    for (int i = 0; i < graph->inputs.count + graph->outputs.count; i++) {
        bool is_input = i < graph->inputs.count;
        frit_port port =
            is_input ? graph->inputs.items[i] : graph->outputs.items[i - graph->inputs.count];
        const char *identifier =
            frit_c_identifier(&taken, port.name, is_input ? "input" : "output");
        FRIT_PUSH(
            arena, &shipment->members,
            (frit_member){port, identifier, is_input, !is_input || frit_last_write(port.value)});
    }
    shipment->symbols = FRIT_NEW(arena, const char *, graph->pool->symbols.count);
    for (int tag = 0; tag < graph->pool->symbols.count; tag++)
        shipment->symbols[tag] =
            frit_c_identifier(&taken, graph->pool->symbols.items[tag]->name, "size");
    frit_extension_list extensions = shipment->editions.items[0].module->extensions;
    for (int i = 0; i < extensions.count; i++) {
        const char **identifier = &shipment->capacities[extensions.items[i].capacity->tag];
        if (extensions.items[i].grows && !*identifier)
            *identifier = frit_c_identifier(&taken, "capacity", "size");
    }
}

static void raise_to(int64_t *most, frit_expr constant) {
    if (constant->number.integer > *most) *most = constant->number.integer;
}

static void add_edition(frit_shipment *shipment, const frit_graph *original,
                        const frit_target *target) {
    frit_arena *arena = shipment->arena;
    frit_choices choices = *shipment->choices;
    choices.settings.target = target;
    frit_pipeline made = frit_pipeline_run(arena, original, &choices, FRIT_STAGE_KERNELS);
    frit_edition edition = {
        .plan = made.plan, .module = made.module, .scope = frit_format(arena, "_%s", target->name)};
    edition.section = frit_generate_section(made.module, edition.scope);
    /* Another frit may place the prepared weights otherwise, even for the same code. */
    edition.stamp = frit_hash_string(frit_hash_string(0, FRIT_VERSION), shipment->weights_stamp);
    edition.stamp = frit_hash_string(edition.stamp, edition.section.text);
    shipment->id = frit_hash_word(shipment->id, edition.stamp);
    FRIT_PUSH(arena, &shipment->editions, edition);

    raise_to(&shipment->preparing.buffers, made.module->prepare.largest.bytes);
    raise_to(&shipment->preparing.scratch, frit_most_scratch(made.module, &made.module->prepare));
    if (made.plan->constants.count > shipment->most_constants)
        shipment->most_constants = made.plan->constants.count;
}

/* The size of model.c's frit_pointers, which checks it. */
static int64_t room_for_pointers(const frit_shipment *shipment) {
    int64_t count =
        shipment->most_constants + shipment->trained.count + 2 * shipment->members.count + 4;
    return (8 * count + FRIT_ALIGNMENT - 1) / FRIT_ALIGNMENT * FRIT_ALIGNMENT;
}

static frit_shipment pack(frit_arena *arena, const frit_graph *original,
                          const frit_choices *choices) {
    frit_graph *graph = frit_pipeline_run(arena, original, choices, FRIT_STAGE_GRAPH).graph;
    frit_shipment shipment = {
        .arena = arena, .choices = choices, .graph = frit_settle_derivatives(graph)};
    check_graph(shipment.graph, choices);
    shipment.trained = frit_written_weights(shipment.graph, arena);
    frit_ship_weights(&shipment);
    for (int i = 0; i < frit_target_count; i++)
        if (choices->targets >> i & 1 || &frit_targets[i] == choices->settings.target)
            add_edition(&shipment, original, &frit_targets[i]);
    name_members(&shipment);
    frit_place_prepared(&shipment);
    shipment.pointers_bytes = room_for_pointers(&shipment);
    return shipment;
}

static frit_article build_library(const frit_shipment *shipment, const char *header,
                                  const char *source) {
    frit_arena *arena = shipment->arena;
    const frit_hole holes[] = {{"header", header},
                               {"source", source},
                               {"format", frit_prebuilt_format(arena)},
                               {"strict", shipment->choices->settings.strict ? "1" : "0"},
                               {NULL, NULL}};
    frit_code code = {.prelude = ""};
    FRIT_PUSH(arena, &code.parts, frit_fill(shipment, frit_text_of_library_c, holes));
    frit_bytes built =
        frit_library_bytes(arena, shipment->choices, frit_target_named("portable"), &code);
    return (frit_article){1, FRIT_COPY(arena, frit_bytes, &built, 1)};
}

void frit_export_folder(frit_text *report, const frit_graph *graph, const frit_choices *choices,
                        const char *folder) {
    frit_arena *arena = frit_arena_child(report->arena);
    if (choices->device.is_reference || choices->device.driver)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_ARGUMENT,
                   "only code for the cpu can be exported");
    frit_folder_check(arena, folder, choices->shared);
    frit_shipment shipment = pack(arena, graph, choices);
    const char *header = frit_header_text(&shipment), *source = frit_source_text(&shipment);
    frit_article articles[FRIT_ARTICLE_COUNT] = {
        [FRIT_WEIGHTS_FILE] = {shipment.weights_parts.count, shipment.weights_parts.items},
        [FRIT_EXAMPLE_FILE] = frit_sealed(arena, frit_example_text(&shipment)),
        [FRIT_HEADER_FILE] = frit_sealed(arena, header),
        [FRIT_SOURCE_FILE] =
            frit_sealed(arena, frit_format(arena, "#include \"model.h\"\n\n%s", source)),
    };
    if (choices->shared) articles[FRIT_LIBRARY_FILE] = build_library(&shipment, header, source);
    frit_folder_fill(report, folder, articles);
    frit_arena_free(arena);
}
