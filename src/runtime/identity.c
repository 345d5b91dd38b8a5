/* An identity is frit's own build, the settings, the text of the graph that was scheduled, and all
 * that the runtime takes from the plan to serve the code. */
#include "runtime/identity.h"

#include <link.h>
#include <string.h>

#include "base/file.h"
#include "graph/print.h"

/* ---- frit's build ---- */

static const char landmark = 0; /* in whichever library or executable holds frit */

static size_t aligned(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

static frit_bytes build_id_in(const char *notes, size_t length, size_t alignment) {
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= length;) {
        memcpy(&note, notes + at, sizeof note);
        const char *name = notes + at + sizeof note;
        size_t contents = aligned(at + sizeof note + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && memcmp(name, "GNU", 4) == 0)
            return (frit_bytes){notes + contents, note.n_descsz};
        at = aligned(contents + note.n_descsz, alignment);
    }
    return (frit_bytes){0};
}

static int search_object(struct dl_phdr_info *object, size_t size, void *found) {
    (void)size;
    const ElfW(Phdr) *segments = object->dlpi_phdr;
    uintptr_t place = (uintptr_t)&landmark - object->dlpi_addr;
    bool holds_frit = false;
    for (int i = 0; i < object->dlpi_phnum; i++)
        holds_frit |=
            segments[i].p_type == PT_LOAD && place - segments[i].p_vaddr < segments[i].p_memsz;
    frit_bytes *id = found;
    for (int i = 0; holds_frit && i < object->dlpi_phnum && !id->length; i++) {
        if (segments[i].p_type != PT_NOTE) continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
        const char *notes = (const char *)(object->dlpi_addr + segments[i].p_vaddr);
        *id = build_id_in(notes, segments[i].p_memsz, segments[i].p_align == 8 ? 8 : 4);
    }
    return holds_frit;
}

/* ---- The plan ---- */

/* A region's guard is in no graph. */
static void print_nodes(frit_text *text, const char *title, frit_node_list nodes,
                        frit_node_list order, const frit_table *places) {
    frit_text_print(text, "\n%s", title);
    for (int i = 0; i < nodes.count; i++) {
        const frit_node *const *place = frit_table_find_pointer(places, nodes.items[i]);
        frit_text_print(text, " %td", place ? place - order.items : -1);
    }
}

/* Whether each is frozen, and which steps of preparing read it. */
static void print_constants(frit_text *text, const frit_plan *plan) {
    for (int id = 0; id < plan->buffers.count; id++) {
        const frit_buffer *buffer = plan->buffers.items[id];
        if (buffer->storage != FRIT_IN_CONSTANT || !buffer->readers.count) continue;
        frit_text_print(text, "\n%d %d:", buffer->slot, buffer->frozen);
        for (int i = 0; i < buffer->readers.count; i++) {
            const frit_nest *nest = buffer->readers.items[i];
            frit_text_print(text, " %d", nest->frozen ? nest->step->position : -1);
        }
    }
}

/* The graph's text leaves out those that its ops imply, and so their order. */
static void print_guards(frit_text *text, const frit_plan *plan) {
    for (int i = 0; i < plan->guards.count; i++)
        frit_text_print(text, "\n%d %s", plan->guards.items[i].fault,
                        frit_expr_text(plan->arena, plan->guards.items[i].condition));
    for (int i = 0; i < plan->run.steps.count; i++) {
        const frit_host_call *call = &plan->run.steps.items[i]->nests.items[0]->host;
        for (int r = 0; r < call->region_count; r++) print_guards(text, call->regions[r]);
    }
}

const char *frit_plan_identity(const frit_plan *plan) {
    frit_bytes build = {0};
    (void)dl_iterate_phdr(search_object, &build);
    if (!build.length) return NULL;
    frit_text text = {.arena = plan->arena};
    for (size_t i = 0; i < build.length; i++)
        frit_text_print(&text, "%02x", (uint8_t)build.data[i]);
    frit_settings_print(&text, &plan->settings);
    for (int tag = 0; tag < plan->pool->symbols.count; tag++)
        frit_text_quote(&text, plan->pool->symbols.items[tag]->name);
    frit_graph_print(&text, plan->graph);

    frit_node_list order = frit_graph_all_nodes(plan->graph, plan->arena);
    frit_table places = {.arena = plan->arena};
    for (int i = 0; i < order.count; i++)
        frit_table_put_pointer(&places, order.items[i], &order.items[i]);
    print_nodes(&text, "faults", plan->faults, order, &places);
    print_nodes(&text, "calls", plan->calls, order, &places);
    print_nodes(&text, "constants", plan->constants, order, &places);
    print_constants(&text, plan);
    print_guards(&text, plan);
    frit_text_print(&text, "\nsteps %d %d", plan->prepare.steps.count, plan->run.steps.count);
    return text.bytes;
}
