/* model.h and main.c, the two files that people read. */
#include <inttypes.h>
#include <string.h>

#include "base/embedded.h"
#include "export/shipment.h"
#include "graph/readings.h"
#include "runtime/message.h"

static const char *number(frit_arena *arena, int64_t value) {
    return frit_format(arena, "%" PRId64, value);
}

static bool is_read(const frit_graph *graph, int tag) {
    return frit_symbol_is_read(graph, graph->pool->symbols.items[tag]);
}

/* ---- model.h ---- */

static const char *element_type(frit_dtype dtype) {
    frit_dtype part = frit_dtype_part(dtype);
    if (frit_dtype_is_narrow(part))
        part = frit_dtype_of(FRIT_KIND_UNSIGNED, frit_dtypes[part].size);
    return frit_c_element_type(part);
}

static const char *note_on_elements(frit_dtype dtype) {
    if (dtype == FRIT_BOOL) return ", each 0 or 1";
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX)) return ", each a real and an imaginary part";
    if (frit_dtype_is_packed(dtype)) return ", packed from the lowest bits of each byte up";
    return frit_dtype_is_narrow(dtype) ? ", as their bits" : "";
}

/* An output that does not grow from its input may be that input's memory. */
static const char *note_on_place(const frit_shipment *shipment, int member) {
    frit_extension_list list = shipment->editions.items[0].module->extensions;
    for (int i = 0; i < list.count; i++)
        if (!list.items[i].grows &&
            shipment->graph->inputs.count + list.items[i].output->slot == member)
            return frit_format(shipment->arena, "; may be in place, at %s",
                               shipment->members.items[list.items[i].input->slot].identifier);
    return "";
}

static const char *members_text(const frit_shipment *shipment, bool of_inputs) {
    frit_arena *arena = shipment->arena;
    frit_text text = {.arena = arena};
    for (int i = 0; i < shipment->members.count; i++) {
        const frit_member *member = &shipment->members.items[i];
        if (member->is_input != of_inputs) continue;
        frit_type type = member->port.value->type;
        const char *remark = frit_format(
            arena, "%s: %s%s%s%s%s", frit_quoted(arena, member->port.name),
            frit_type_text(arena, type), note_on_elements(type.dtype), note_on_place(shipment, i),
            of_inputs && member->is_written ? "; a run changes it" : "",
            frit_value_awaits(member->port.value) ? "; its room is the bytes of its description"
                                                  : "");
        frit_text_print(&text, "    %s%s *%s; /* %s */\n", member->is_written ? "" : "const ",
                        element_type(type.dtype), member->identifier, frit_c_remark(arena, remark));
    }
    return text.length ? text.bytes : "    void *none; /* so pass NULL */\n";
}

static void print_capacity(frit_text *text, const frit_shipment *shipment, int tag) {
    frit_text_print(text, "    /* 0; or else each pair below is the start of one array, which has "
                          "room for this many\n"
                          "     * positions along the axis. A run then writes only the new ones.");
    frit_extension_list extensions = shipment->editions.items[0].module->extensions;
    const frit_member *inputs = shipment->members.items,
                      *outputs = inputs + shipment->graph->inputs.count;
    FRIT_EACH(const frit_extension, each, extensions)
        if (each->capacity->tag == tag)
            frit_text_print(text, "\n     *     %s and %s, along axis %d",
                            inputs[each->input->slot].identifier,
                            outputs[each->output->slot].identifier, each->axis);
    frit_text_print(text, " */\n    int64_t %s;\n", shipment->capacities[tag]);
}

static const char *sizes_text(const frit_shipment *shipment) {
    const frit_graph *graph = shipment->graph;
    frit_arena *arena = shipment->arena;
    frit_text text = {.arena = arena};
    for (int tag = 0; tag < graph->pool->symbols.count; tag++) {
        frit_expr symbol = graph->pool->symbols.items[tag];
        frit_text_print(&text, "    int64_t %s; /* %s", shipment->symbols[tag],
                        frit_c_remark(arena, frit_quoted(arena, symbol->name)));
        int64_t limit = frit_stated_limit(graph, symbol);
        if (limit >= 0) frit_text_print(&text, ", at most %" PRId64, limit);
        frit_text_print(&text, "%s */\n",
                        frit_extent_awaits(graph, symbol) >= 0 ? "; a run sets it, from data"
                        : is_read(graph, tag) ? "; only a branch or a loop knows it, so ignore it"
                                              : "");
    }
    for (int tag = 0; tag < FRIT_MAX_CAPACITIES; tag++)
        if (shipment->capacities[tag]) print_capacity(&text, shipment, tag);
    return text.length ? text.bytes
                       : "    int64_t none; /* every shape is fixed, so pass NULL */\n";
}

static int highest_rank(const frit_shipment *shipment) {
    int rank = 1;
    for (int i = 0; i < shipment->members.count; i++)
        if (shipment->members.items[i].port.value->type.rank > rank)
            rank = shipment->members.items[i].port.value->type.rank;
    return rank;
}

const char *frit_header_text(const frit_shipment *shipment) {
    frit_arena *arena = shipment->arena;
    frit_room_needed runs = {0}, both = shipment->preparing;
    bool is_fixed = frit_most_for_runs(shipment, &runs) && frit_most_for_runs(shipment, &both);
    const frit_hole holes[] = {
        {"sizes", sizes_text(shipment)},
        {"inputs", members_text(shipment, true)},
        {"outputs", members_text(shipment, false)},
        {"input_count", number(arena, shipment->graph->inputs.count)},
        {"output_count", number(arena, shipment->graph->outputs.count)},
        {"max_rank", number(arena, highest_rank(shipment))},
        {"prepared_bytes", number(arena, shipment->prepared_bytes)},
        {"fixed", is_fixed ? "yes" : ""},
        {"workspace", number(arena, shipment->pointers_bytes + both.buffers)},
        {"scratch", number(arena, FRIT_ALIGNMENT + both.scratch)},
        {"run_workspace", number(arena, shipment->pointers_bytes + runs.buffers)},
        {"run_scratch", number(arena, FRIT_ALIGNMENT + runs.scratch)},
        {NULL, NULL},
    };
    return frit_fill(shipment, frit_text_of_model_h, holes);
}

/* ---- main.c ---- */

typedef struct example {
    frit_text usage, bindings, deliveries;
} example;

static void add_usage(example *made, const char *line) {
    const char *literal = frit_c_string(made->usage.arena, line);
    frit_text_print(&made->usage, "    \"  %.*s\\n\"\n", (int)strlen(literal) - 2, literal + 1);
}

static void add_file(example *made, const char *name, const char *role, frit_type type) {
    frit_arena *arena = made->usage.arena;
    add_usage(made, frit_format(arena, "%-15s %s %s", frit_format(arena, "%s=FILE", name), role,
                                frit_type_text(arena, type)));
}

static void add_member(example *made, const frit_member *member, int index) {
    const char *name = member->identifier, *side = member->is_input ? "input" : "output";
    add_file(made, name, side, member->port.value->type);
    if (member->is_input) {
        frit_text_print(&made->bindings,
                        "    inputs.%s = read_input(&sizes, %d, argument(\"%s\", NULL));\n", name,
                        index, name);
    } else {
        frit_text_print(&made->bindings, "    outputs.%s = allocate(describe(&sizes, %d).bytes);\n",
                        name, index);
    }
    if (!member->is_written) return;
    const char *result = member->is_input ? frit_format(made->usage.arena, "%s.new", name) : name;
    if (member->is_input) add_file(made, result, "output", member->port.value->type);
    frit_text_print(&made->bindings, "    paths[%d] = argument(\"%s\", NULL);\n", index, result);
    frit_text_print(&made->deliveries, "    deliver(&sizes, %d, %ss.%s, paths[%d]);\n", index, side,
                    name, index);
}

const char *frit_example_text(const frit_shipment *shipment) {
    frit_arena *arena = shipment->arena;
    example made = {{.arena = arena}, {.arena = arena}, {.arena = arena}};
    for (int tag = 0; tag < shipment->graph->pool->symbols.count; tag++) {
        const char *name = shipment->symbols[tag];
        if (is_read(shipment->graph, tag)) continue;
        add_usage(&made, frit_format(arena, "%s=SIZE", name));
        frit_text_print(&made.bindings, "    sizes.%s = count_of(\"%s\", 0, INT64_MAX);\n", name,
                        name);
    }
    for (int i = 0; i < shipment->members.count; i++)
        add_member(&made, &shipment->members.items[i], i);
    const frit_hole holes[] = {
        {"usage", frit_text_string(&made.usage)},
        {"bindings", frit_text_string(&made.bindings)},
        {"deliveries", frit_text_string(&made.deliveries)},
        {"inputs", shipment->graph->inputs.count ? "yes" : ""},
        {"writes", shipment->trained.count || made.deliveries.length ? "yes" : ""},
        {"members", shipment->graph->inputs.count || made.deliveries.length ? "yes" : ""},
        {NULL, NULL},
    };
    return frit_fill(shipment, frit_text_of_main_c, holes);
}
